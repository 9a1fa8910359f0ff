"""When totals are tied, and which class then goes first."""

import zlib
from dataclasses import dataclass

import numpy as np

from .._utils.checks import check_option
from .._utils.types import Array
from .ballots import Ballots
from .operations import holds_labels, row_facts, without_absent
from .row_hashes import mix

# Relative. Far above the rounding of a float64 sum over thousands of members.
TOLERANCE = 1e-11


def leaders(totals: Array) -> Array:
    """Mark each row's highest totals, rounding aside."""
    return totals >= _lowest_tied_with(totals.max(axis=1, keepdims=True))


def levels(totals: Array) -> Array:
    """Give each row's highest totals 0, the next 1, and so on, rounding aside."""
    order = np.argsort(-totals, axis=1)
    falling = np.take_along_axis(totals, order, axis=1)
    drops = falling[:, 1:] < _lowest_tied_with(falling[:, :-1])
    level = np.zeros(totals.shape, dtype=np.intp)
    np.put_along_axis(level, order[:, 1:], drops.cumsum(axis=1), axis=1)
    return level


def _lowest_tied_with(totals: Array) -> Array:
    return totals * (1 - TOLERANCE * np.sign(totals))


def exceeds(value: Array, bound: Array | float, scale: Array) -> Array:
    """Mark where a sum of about `scale` passes the bound by more than rounding."""
    return value > bound + TOLERANCE * scale


def several(mask: Array) -> Array:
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
        """Return the first of the columns that each sample's row of a mask marks."""
        return self._narrow(candidates, ballots, sign=1).argmax(axis=1)

    def last(self, candidates: Array, ballots: Ballots) -> Array:
        """Return the last of the columns that each sample's row of a mask marks."""
        backwards = self._narrow(candidates, ballots, sign=-1)[:, ::-1]
        return candidates.shape[1] - 1 - backwards.argmax(axis=1)

    def sort(self, places: Array, ballots: Ballots) -> Array:
        """Return each sample's columns by rising place, with equal places broken."""
        if self.method == "first":
            return places.argsort(axis=1, kind="stable")
        return np.lexsort([levels(self._priority(ballots)), places])

    def _narrow(self, candidates: Array, ballots: Ballots, sign: int) -> Array:
        """Keep the candidates of highest priority; with `sign` -1, of lowest."""
        if self.method == "first":
            return candidates
        rows = np.flatnonzero(several(candidates))
        if not len(rows):
            return candidates
        priority = sign * self._priority(ballots.take(rows))
        narrowed = candidates.copy()
        narrowed[rows] &= leaders(np.where(candidates[rows], priority, -np.inf))
        return narrowed

    def _priority(self, ballots: Ballots) -> Array:
        """Return a number per sample and class; the higher one wins a tie."""
        if self.method == "random":
            return _draw_lots(without_absent(ballots), self.seed)
        if holds_labels(ballots):
            return ballots.votes
        # Rules that use only order accept infinite scores, such as log(0).
        return ballots.total(np.clip(ballots.scores, -1e200, 1e200))


def _draw_lots(ballots: Ballots, seed: int) -> Array:
    """Return a number per sample and class that only the seed and rankings decide.

    Hashing the *set* of rankings keeps the draw the same whatever the batch, the
    order of the members, or whether copies are written out or given as weights.
    A table's ballots add the sample's id.
    """
    salts = np.arange(ballots.shape[2], dtype=np.uint64) + np.uint64(seed << 32)
    salts = mix(salts)
    hashes = mix(np.einsum("mnc,c->mn", ballots.places, salts))
    hashes = np.sort(hashes * (ballots.weights > 0), axis=0)
    hashes[1:] *= hashes[1:] != hashes[:-1]  # equal rankings count once
    drawn = hashes.sum(axis=0)
    if row_facts(ballots).are_from_a_table:  # labels give few distinct rankings
        ids = (str(key).encode() for key in ballots.samples.tolist())
        drawn += mix(np.fromiter(map(zlib.crc32, ids), np.uint64))
    return mix(drawn[:, None] + salts).astype(np.float64)
