"""When totals are tied, and which class then goes first."""

import zlib
from dataclasses import dataclass

import numpy as np

from .._utils.checks import check_option
from .._utils.types import Array
from .ballots import Ballots
from .operations import holds_labels, row_facts, without_absent_members
from .row_hashes import splitmix64

# Relative. Far above the rounding of a float64 sum over thousands of members.
TOLERANCE = 1e-11
# Stands in for an infinite score, with room left to weight it and add it up.
_MAX_SCORE = 1e200


def leader_mask(totals: Array) -> Array:
    """Return a mask of each row's highest totals, within rounding tolerance."""
    return totals >= _lowest_tied_with(totals.max(axis=1, keepdims=True))


def dense_ranks(totals: Array) -> Array:
    """Return dense ranks per row, 0 for the highest total; near-equal totals tie."""
    order = np.argsort(-totals, axis=1)
    descending = np.take_along_axis(totals, order, axis=1)
    is_new_rank = descending[:, 1:] < _lowest_tied_with(descending[:, :-1])
    ranks = np.zeros(totals.shape, dtype=np.intp)
    np.put_along_axis(ranks, order[:, 1:], is_new_rank.cumsum(axis=1), axis=1)
    return ranks


def _lowest_tied_with(totals: Array) -> Array:
    """Return the lowest value that still counts as tied with each total."""
    return totals * (1 - TOLERANCE * np.sign(totals))


def clearly_exceeds(value: Array, bound: Array | float, scale: Array) -> Array:
    """Return where `value > bound` by more than the rounding error at `scale`."""
    return value > bound + TOLERANCE * scale


def has_multiple(mask: Array) -> Array:
    """Return which rows mark more than one class."""
    return mask.sum(axis=1) > 1


@dataclass(frozen=True)
class TieBreak:
    """One order of the classes for each sample, used at every step of a count.

    Parameters
    ----------
    method : {"first", "confidence", "random"}, default="first"
        As ``tie_break`` in `vote`.
    seed : int, default=0
        For "random".

    Examples
    --------
    >>> from skvote import Ballots
    >>> from skvote.combiners import TieBreak
    >>> ballots = Ballots([[[0.2, 0.3, 0.5]]])
    >>> TieBreak("confidence").first(ballots.scores[0] < 0.4, ballots)
    array([1])
    """

    method: str = "first"
    seed: int = 0

    def __post_init__(self) -> None:
        check_option(self.method, "tie_break", ("first", "confidence", "random"))

    def first(self, candidates: Array, ballots: Ballots) -> Array:
        """Return each sample's tie-break winner among the `candidates` mask."""
        return self._keep_by_priority(candidates, ballots, sign=1).argmax(axis=1)

    def last(self, candidates: Array, ballots: Ballots) -> Array:
        """Return each sample's tie-break loser among the `candidates` mask."""
        backwards = self._keep_by_priority(candidates, ballots, sign=-1)[:, ::-1]
        return candidates.shape[1] - 1 - backwards.argmax(axis=1)

    def sort(self, places: Array, ballots: Ballots) -> Array:
        """Return each sample's columns sorted by ascending `places`, breaking ties."""
        if self.method == "first":
            return places.argsort(axis=1, kind="stable")
        return np.lexsort([dense_ranks(self._priority(ballots)), places])

    def _keep_by_priority(
        self, candidates: Array, ballots: Ballots, sign: int
    ) -> Array:
        """Narrow the `candidates` mask to each sample's highest tie-break priority.

        With `sign` -1, keep the lowest instead. The "first" method keeps them all, for
        the caller to choose by position. Masks have shape (n_samples, n_classes).
        """
        if self.method == "first":
            return candidates
        rows = np.flatnonzero(has_multiple(candidates))
        if not len(rows):
            return candidates
        priority = sign * self._priority(ballots.take(rows))
        narrowed = candidates.copy()
        narrowed[rows] &= leader_mask(np.where(candidates[rows], priority, -np.inf))
        return narrowed

    def _priority(self, ballots: Ballots) -> Array:
        """Return a number per sample and class; the higher one wins a tie."""
        if self.method == "random":
            return _draw_lots(without_absent_members(ballots), self.seed)
        # The method is "confidence", so the priority is the total score.
        if holds_labels(ballots):  # their votes are that total, and need no tensor
            return ballots.votes
        # Rules that use only order accept infinite scores, such as log(0).
        return ballots.total(np.clip(ballots.scores, -_MAX_SCORE, _MAX_SCORE))


def _draw_lots(ballots: Ballots, seed: int) -> Array:
    """Return a pseudo-random priority per sample and class, for breaking ties.

    It depends on the seed and the *set* of rankings, and for a table on the sample's
    id. So it is the same for any batching or member order, and whether duplicate
    ballots are repeated or given as weights.
    """
    # The seed fills the high 32 bits, and the class index the low ones.
    class_indices = np.arange(ballots.shape[2], dtype=np.uint64)
    class_salts = splitmix64(class_indices + np.uint64(seed << 32))
    sample_hashes = _hash_distinct_rankings(ballots, class_salts)
    if row_facts(ballots).are_from_a_table:  # labels give few distinct rankings
        ids = (str(key).encode() for key in ballots.samples.tolist())
        sample_hashes += splitmix64(np.fromiter(map(zlib.crc32, ids), np.uint64))
    return splitmix64(sample_hashes[:, None] + class_salts).astype(np.float64)


def _hash_distinct_rankings(ballots: Ballots, class_salts: Array) -> Array:
    """Return a uint64 per sample that hashes the set of its present members' rankings.

    `class_salts` holds one pseudo-random uint64 per class.
    """
    # One hash per member and sample. Setting it to 0 leaves it out of the sum.
    hashes = splitmix64(np.einsum("mnc,c->mn", ballots.places, class_salts))
    hashes *= ballots.weights > 0
    hashes.sort(axis=0)
    differs_from_previous = hashes[1:] != hashes[:-1]
    hashes[1:] *= differs_from_previous  # equal rankings count once
    return hashes.sum(axis=0)
