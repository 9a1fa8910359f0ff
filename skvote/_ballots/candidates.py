"""Ballots for samples that each have their own candidates, numbered from 0."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils.data import rows_within_memory
from .._utils.limits import check_memory_limit
from .._utils.types import Array
from .ballots import Ballots
from .facts import ScoreFacts
from .kernels import ascending_places, normalise_rows
from .parts import BallotParts, new_ballot_parts
from .read import CandidateLists
from .storage.dense import DenseStorage

_BATCH_BYTES = 4 * 2**20
# At its peak, ranking holds about eight float64 arrays as large as the ballots.
_PEAK_BYTES_PER_SCORE = 8 * 8


class Contest(NamedTuple):
    """Some samples with equally many candidates."""

    entries: Array  # (n_samples, n_candidates): an entry of the lists for each
    ballots: Ballots


def contests_of(
    lists: CandidateLists, scores: Array | None, fault: str | None
) -> Iterator[Contest]:
    """Yield ballots for batches of samples that have equally many candidates.

    `scores` has each entry's confidence, or is None to use Borda points. `fault` is the
    error message for rules that need confidences, or None if the scores are usable.
    Samples are never padded with candidates, since that would change the ranks.
    """
    candidate, n_candidates = _number_within(lists.sample, lists.label)
    voter, n_voters = _number_within(lists.sample, lists.member)
    # Padding with absent voters is harmless, so round up to a power of 2 to share
    # batches.
    n_padded_voters = 2 ** np.ceil(np.log2(n_voters.clip(1))).astype(int)
    # Encode each (n_candidates, n_padded_voters) pair as one integer.
    shape_key = (n_candidates * (n_padded_voters.max() + 1) + n_padded_voters)[
        lists.sample
    ]
    by_shape = np.argsort(shape_key, kind="stable")
    for same_shape in np.split(
        by_shape, np.flatnonzero(np.diff(shape_key[by_shape])) + 1
    ):
        samples, position = np.unique(lists.sample[same_shape], return_inverse=True)
        height, width = n_voters[samples].max(), n_candidates[samples[0]]
        what = f"A sample with {height:,} members and {width:,} candidates"
        check_memory_limit(
            _PEAK_BYTES_PER_SCORE * height * width, what, "Shorten its lists"
        )
        batch_size = rows_within_memory(_BATCH_BYTES, 8 * height * width)
        for start in range(0, len(samples), batch_size):
            part = slice(*np.searchsorted(position, [start, start + batch_size]))
            rows, batch = same_shape[part], samples[start : start + batch_size]
            cells = voter[rows], position[part] - start, candidate[rows]
            entries = np.empty((len(batch), width), dtype=np.intp)
            entries[cells[1:]] = rows
            parts = _ballots(lists, rows, cells, (height, *entries.shape), scores)
            unscaled = dict.fromkeys(range(height), fault) if fault else None
            facts = ScoreFacts(unscaled=unscaled)
            yield Contest(entries, Ballots(parts._replace(score_facts=facts)))


def _number_within(sample: Array, codes: Array) -> tuple[Array, Array]:
    """Renumber `codes` from 0 within each sample, keeping their order.

    Return the new codes, and the number of distinct codes in each sample.
    """
    n_codes = codes.max() + 1
    pairs, pair_index = np.unique(sample * n_codes + codes, return_inverse=True)
    counts = np.bincount(pairs // n_codes)
    return pair_index - (counts.cumsum() - counts)[sample], counts


def _ballots(
    lists: CandidateLists,
    rows: Array,
    cells: tuple[Array, ...],
    shape: tuple[int, ...],
    entry_scores: Array | None,
) -> BallotParts:
    """Build one batch's ballots from the entries of `lists` at the indices `rows`.

    `cells` gives each entry's (voter, sample, candidate) position in a `shape` tensor.
    """
    order = np.full(shape, -np.inf)
    order[cells] = lists.merit[rows]
    weights = np.zeros(shape[:2])
    weights[cells[:2]] = lists.weight[rows]
    is_listed = order > -np.inf
    if np.count_nonzero(is_listed) < len(rows):
        flat = np.ravel_multi_index(cells, shape)
        duplicate_entry = rows[(np.bincount(flat)[flat] > 1).argmax()]
        raise ValueError(
            f"{lists.describe(duplicate_entry)} twice. Keep one of those rows; "
            "or, if they are separate runs, make each run a member."
        )
    places = ascending_places(order)
    if entry_scores is not None:
        scores = np.zeros(shape)
        scores[cells] = entry_scores[rows]
    else:  # 1 point for the last on a member's list, 2 for the one before, and so on
        n_unlisted = shape[2] - is_listed.sum(axis=2, keepdims=True)
        scores = normalise_rows(is_listed * ((places + 1.0) / 2 - n_unlisted))
    parts = new_ballot_parts(
        DenseStorage(scores, order, places), np.arange(shape[2]), None
    )
    return parts._replace(weights=weights)
