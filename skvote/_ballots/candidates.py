"""Ballots for samples that each have their own candidates, numbered from 0."""

from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np

from .._utils.data import rows_within_memory
from .._utils.limits import FLOAT64_BYTES, check_memory_limit
from .._utils.types import Array
from .ballots import Ballots
from .facts import ScoreFacts
from .kernels import ascending_places, normalise_rows
from .parts import new_ballot_parts
from .read import CandidateLists
from .storage.dense import DenseStorage

# At its peak, ranking holds about eight float64 arrays as large as the ballots.
_PEAK_BYTES_PER_SCORE = 8 * FLOAT64_BYTES


class Contest(NamedTuple):
    """The ballots on a batch of samples that have equally many candidates."""

    # (n_samples, n_candidates): the index in the lists of one vote for each candidate
    candidate_votes: Array
    ballots: Ballots


class _Batch(NamedTuple):
    """Some of the lists' votes, and where they go in a tensor of ballots."""

    votes: Array  # indices in the lists
    cells: tuple[Array, Array, Array]  # each vote's voter, sample and candidate index
    shape: tuple[int, int, int]  # (n_voters, n_samples, n_candidates)


def contests_of(
    lists: CandidateLists, scores: Array | None, scale_error: str | None
) -> Iterator[Contest]:
    """Yield ballots for batches of samples that have equally many candidates.

    `scores` has the confidence of each vote in `lists`, or is None to use Borda points.
    `scale_error` is the message for a rule that needs confidences, if the scores cannot
    serve as such.
    """
    for batch in _split_into_batches(lists):
        # Note any one vote for each candidate, by which to find its label later.
        _, sample, candidate = batch.cells
        candidate_votes = np.empty(batch.shape[1:], dtype=np.intp)
        candidate_votes[sample, candidate] = batch.votes
        ballots = _build_ballots(lists, batch, scores, scale_error)
        yield Contest(candidate_votes, ballots)


def _split_into_batches(lists: CandidateLists) -> Iterator[_Batch]:
    """Split the votes into batches of whole samples that fit one small tensor."""
    # `candidate` and `voter` are per vote, and count from 0 within the vote's sample.
    # `n_candidates` and `n_voters` are per sample.
    candidate, n_candidates = _renumber_within_samples(lists.sample, lists.label)
    voter, n_voters = _renumber_within_samples(lists.sample, lists.member)
    for group in _group_votes_by_shape(lists.sample, n_voters, n_candidates):
        samples, sample_in_group = np.unique(lists.sample[group], return_inverse=True)
        max_voters = n_voters[samples].max()
        n_columns = n_candidates[samples[0]]  # the same throughout the group
        batch_size = _samples_per_batch(max_voters, n_columns)
        for start in range(0, len(samples), batch_size):
            stop = min(start + batch_size, len(samples))
            # The votes are sorted by sample, so a batch is one run of them.
            in_batch = slice(*np.searchsorted(sample_in_group, [start, stop]))
            votes = group[in_batch]
            cells = voter[votes], sample_in_group[in_batch] - start, candidate[votes]
            yield _Batch(votes, cells, shape=(max_voters, stop - start, n_columns))


def _renumber_within_samples(sample: Array, codes: Array) -> tuple[Array, Array]:
    """Renumber `codes` from 0 within each sample, keeping their order.

    Both arrays hold a non-negative integer per vote. Return each vote's new code, and
    the number of distinct codes in each sample.
    """
    n_codes = codes.max() + 1
    # Number the distinct (sample, code) pairs, encoded as sample * n_codes + code.
    pairs, pair_of_vote = np.unique(sample * n_codes + codes, return_inverse=True)
    n_distinct = np.bincount(pairs // n_codes)
    first_pair_of_sample = n_distinct.cumsum() - n_distinct
    return pair_of_vote - first_pair_of_sample[sample], n_distinct


def _group_votes_by_shape(
    sample: Array, n_voters: Array, n_candidates: Array
) -> list[Array]:
    """Return the vote indices of each group of samples that can share a tensor.

    `sample` is given per vote, and the two counts per sample. A group's samples have
    equally many candidates, since padding those would change the ranks.
    """
    # Padding with absent voters is harmless, so round up to a power of 2.
    n_padded_voters = 2 ** np.ceil(np.log2(n_voters.clip(1))).astype(int)
    # Encode each (n_candidates, n_padded_voters) pair as one integer.
    shape_of_sample = n_candidates * (n_padded_voters.max() + 1) + n_padded_voters
    shape_of_vote = shape_of_sample[sample]
    votes_by_shape = np.argsort(shape_of_vote, kind="stable")
    group_starts = np.flatnonzero(np.diff(shape_of_vote[votes_by_shape])) + 1
    return np.split(votes_by_shape, group_starts)


def _samples_per_batch(n_voters: int, n_candidates: int) -> int:
    """Return how many such samples to count at once; raise if even one is too large."""
    what = f"A sample with {n_voters:,} members and {n_candidates:,} candidates"
    n_scores = n_voters * n_candidates
    check_memory_limit(_PEAK_BYTES_PER_SCORE * n_scores, what, "Shorten its lists")
    return rows_within_memory(DenseStorage.chunk_bytes, FLOAT64_BYTES * n_scores)


def _build_ballots(
    lists: CandidateLists,
    batch: _Batch,
    vote_scores: Array | None,
    scale_error: str | None,
) -> Ballots:
    """Return a batch's votes as ballots, on which unlisted candidates come last.

    Without `vote_scores`, the scores are shares of Borda points. A rule that asks the
    ballots for confidences gets the `scale_error`, if there is one.
    """
    n_voters, n_samples, n_candidates = batch.shape
    preferences = np.full(batch.shape, -np.inf)  # higher is better
    preferences[batch.cells] = lists.preference[batch.votes]
    is_listed = preferences > -np.inf
    if np.count_nonzero(is_listed) < len(batch.votes):  # two votes share a cell
        _refuse_repeated_vote(lists, batch)
    places = ascending_places(preferences)
    if vote_scores is None:
        scores = _borda_shares(places, is_listed)
    else:
        scores = np.zeros(batch.shape)
        scores[batch.cells] = vote_scores[batch.votes]

    voter, sample, _ = batch.cells
    weights = np.zeros((n_voters, n_samples))
    weights[voter, sample] = lists.weight[batch.votes]
    errors = dict.fromkeys(range(n_voters), scale_error) if scale_error else None
    facts = ScoreFacts(unscaled=errors)
    storage = DenseStorage(scores, order=preferences, places=places)
    parts = new_ballot_parts(storage, classes=np.arange(n_candidates), names=None)
    return Ballots(parts._replace(weights=weights, score_facts=facts))


def _borda_shares(places: Array, is_listed: Array) -> Array:
    """Return each candidate's share of the Borda points of its member's list.

    The last on a list gets 1 point, the one before it 2, and an unlisted one 0.
    """
    n_unlisted = places.shape[2] - is_listed.sum(axis=2, keepdims=True)
    # Places run 1, 3, 5, ... from the worst, so (place + 1) / 2 runs 1, 2, 3, ...
    return normalise_rows(is_listed * ((places + 1.0) / 2 - n_unlisted))


def _refuse_repeated_vote(lists: CandidateLists, batch: _Batch) -> NoReturn:
    """Raise for the first candidate that one member lists twice for one sample."""
    flat_cells = np.ravel_multi_index(batch.cells, batch.shape)
    is_repeated = np.bincount(flat_cells)[flat_cells] > 1
    first_repeated = batch.votes[is_repeated.argmax()]
    raise ValueError(
        f"{lists.describe(first_repeated)} twice. Keep one of those rows; "
        "or, if they are separate runs, make each run a member."
    )
