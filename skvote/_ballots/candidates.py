"""Ballots for samples that each have their own candidates, numbered from 0."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils.data import rows_within
from .._utils.limits import check_size
from .._utils.types import Array
from .ballots import Ballots
from .facts import ScoreFacts
from .kernels import ascending_places, shares
from .parts import BallotParts, new_parts
from .read import Lists
from .storage.dense import DenseStorage

_BATCH_BYTES = 4 * 2**20


class Contest(NamedTuple):
    """Some samples with equally many candidates."""

    entries: Array  # (n_samples, n_candidates): an entry of the lists for each
    ballots: Ballots


def contests_of(
    lists: Lists, scores: Array | None, fault: str | None
) -> Iterator[Contest]:
    """Yield all the samples in batches.

    `scores` has each entry's confidence, and `fault` says why it cannot serve as one.
    No sample is padded with candidates, since those would change a count of ranks.
    """
    candidate, n_candidates = _number_within(lists.sample, lists.label)
    voter, n_voters = _number_within(lists.sample, lists.member)
    # Absent voters change nothing, so samples with about as many share a batch.
    n_seats = 2 ** np.ceil(np.log2(n_voters.clip(1))).astype(int)
    # One number stands for each pair of n_candidates and n_seats.
    kind = (n_candidates * (n_seats.max() + 1) + n_seats)[lists.sample]
    by_kind = np.argsort(kind, kind="stable")
    for alike in np.split(by_kind, np.flatnonzero(np.diff(kind[by_kind])) + 1):
        samples, position = np.unique(lists.sample[alike], return_inverse=True)
        height, width = n_voters[samples].max(), n_candidates[samples[0]]
        what = f"A sample with {height:,} members and {width:,} candidates"
        # Ranking holds about eight arrays as large as the ballots.
        check_size(64 * height * width, what, "Shorten its lists")
        size = rows_within(_BATCH_BYTES, 8 * height * width)
        for start in range(0, len(samples), size):
            part = slice(*np.searchsorted(position, [start, start + size]))
            rows, batch = alike[part], samples[start : start + size]
            cells = voter[rows], position[part] - start, candidate[rows]
            entries = np.empty((len(batch), width), dtype=np.intp)
            entries[cells[1:]] = rows
            parts = _ballots(lists, rows, cells, (height, *entries.shape), scores)
            unscaled = dict.fromkeys(range(height), fault) if fault else None
            facts = ScoreFacts(unscaled=unscaled)
            yield Contest(entries, Ballots(parts._replace(score_facts=facts)))


def _number_within(sample: Array, codes: Array) -> tuple[Array, Array]:
    """Renumber each sample's codes from 0, in order; and count them by sample."""
    span = codes.max() + 1
    pairs, which = np.unique(sample * span + codes, return_inverse=True)
    counts = np.bincount(pairs // span)
    return which - (counts.cumsum() - counts)[sample], counts


def _ballots(
    lists: Lists,
    rows: Array,
    cells: tuple[Array, ...],
    shape: tuple[int, ...],
    entry_scores: Array | None,
) -> BallotParts:
    """Return the ballots of one batch: the entries `rows`, placed at `cells`."""
    order = np.full(shape, -np.inf)
    order[cells] = lists.merit[rows]
    weights = np.zeros(shape[:2])
    weights[cells[:2]] = lists.weight[rows]
    listed = order > -np.inf
    if np.count_nonzero(listed) < len(rows):
        flat = np.ravel_multi_index(cells, shape)
        twice = rows[(np.bincount(flat)[flat] > 1).argmax()]
        raise ValueError(
            f"{lists.describe(twice)} twice. Keep one of those rows; "
            "or, if they are separate runs, make each run a member."
        )
    places = ascending_places(order)
    if entry_scores is not None:
        scores = np.zeros(shape)
        scores[cells] = entry_scores[rows]
    else:  # 1 point for the last on a member's list, 2 for the one before, and so on
        n_unlisted = shape[2] - listed.sum(axis=2, keepdims=True)
        scores = shares(listed * ((places + 1.0) / 2 - n_unlisted))
    parts = new_parts(DenseStorage(scores, order, places), np.arange(shape[2]), None)
    return parts._replace(weights=weights)
