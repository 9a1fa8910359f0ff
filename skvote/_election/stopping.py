"""Ask the members block by block, and only about the samples that are still open."""

from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from .._ballots import Ballots, TieBreak
from .._ballots.operations import join_members, rough_total_of
from .._utils.types import ALL, Array
from ..combiners._base import Combiner
from ..combiners._counting import count_ballots
from ..combiners._training.statistics import leader_and_lead

# Returns the ballots of some members for some samples.
Ask = Callable[[slice, Array], Ballots]
# `predict` asks the members in about this many blocks, with a look after each.
_N_BLOCKS = 16
# A lead must be this share of the weight more than enough: far beyond rounding.
_SLACK = 1e-3


class Look(NamedTuple):
    """What `poll` found after one more block of members."""

    settled: Array  # the rows that need no more members
    leaders: Array  # their leading columns
    still_open: Array
    asked: list[tuple[Array, Ballots]]  # for each block so far: its rows and ballots

    def ballots_on(self, rows: Array) -> Ballots:
        """Join the ballots so far on rows about which every block was asked."""
        parts = [
            ballots.take(np.searchsorted(block_rows, rows))
            for block_rows, ballots in self.asked
        ]
        return join_members(parts)


def poll(
    ask: Ask,
    n_samples: int,
    ends: Iterable[int],
    points_of: Callable[[Ballots, slice], Array],
    judge: Callable[[Array, int], tuple[Array, Array]],
) -> Iterator[Look]:
    """Yield a `Look` after each block, until no row is open or all members have voted.

    `ends` has the number of members asked after each block. `points_of` scores a
    block's ballots. From the points so far and the block's number, `judge` returns
    each open row's leader, and whether that row is settled.
    """
    rows = np.arange(n_samples)
    asked = []
    start = 0
    points: Any = 0.0
    for number, end in enumerate(ends):
        ballots = ask(slice(start, end), rows)
        asked.append((rows, ballots.take(ALL)))  # a copy that caches nothing
        points = points + points_of(ballots, slice(start, end))
        leader, settled = judge(points, number)
        yield Look(rows[settled], leader[settled], rows[~settled], asked)
        if settled.all():
            return
        rows = rows[~settled]
        points = points.compress(~settled, axis=0)
        start = end


class _UnboundedScores(Exception):
    """A score is above 1, so nothing limits what the next member may cast."""


def find_winners(
    ask: Ask, n_samples: int, weights: Array, combiner: Combiner, ties: TieBreak
) -> tuple[Array, Array]:
    """Return each sample's winning column, and whether it is rejected.

    The combiner must have an `early_stop`. A sample is settled once the members
    still to come cannot overturn its leader; the others get a full count.
    """
    promise = combiner.early_stop
    total = weights.sum()
    ends = _block_ends(weights, promise.quota)

    def points_of(ballots: Ballots, _: slice) -> Array:
        if ballots.score_range[1] > 1:
            raise _UnboundedScores
        return rough_total_of(ballots, promise.points)

    def judge(points: Array, block: int) -> tuple[Array, Array]:
        leader, lead = leader_and_lead(points)
        settled = lead > weights[ends[block] :].sum() + _SLACK * total
        if promise.quota:
            best = points[np.arange(len(points)), leader]
            settled &= best > (promise.quota + _SLACK) * total
        # Every member sees one row, so that a broken one cannot go unnoticed.
        settled[0] = False
        return leader, settled

    winner, rejected = np.zeros(n_samples, np.intp), np.zeros(n_samples, bool)
    try:
        for look in poll(ask, n_samples, ends, points_of, judge):
            winner[look.settled] = look.leaders
        rows, ballots = look.still_open, look.ballots_on(look.still_open)
        del look  # frees the ballots on the settled rows
    except _UnboundedScores:
        rows = np.arange(n_samples)
        ballots = ask(ALL, rows)
    rest = count_ballots(ballots, combiner, ties)
    winner[rows], rejected[rows] = rest.winner, rest.rejected
    return winner, rejected


def _block_ends(weights: Array, quota: float) -> list[int]:
    """Return how many members have been asked after each block."""
    # Nothing is certain before more than half of the weight has voted.
    too_few = weights.cumsum() <= max(quota, 0.5) * weights.sum()
    n_members = len(weights)
    first = int(too_few.sum()) + 1
    return [*range(first, n_members, ceil(n_members / _N_BLOCKS)), n_members]
