"""Ask the members block by block, and only about the samples that are still open."""

from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from .._ballots import Ballots, TieBreak
from .._ballots.operations import approximate_total_of, join_members
from .._utils.types import ALL, Array
from ..combiners._base import Combiner
from ..combiners._counting import count_ballots
from ..combiners._training.statistics import leader_and_lead

# Returns the ballots of some members for some samples.
AskMembers = Callable[[slice, Array], Ballots]
# `predict` asks the members in about this many blocks, with a look after each.
_N_BLOCKS = 16
# A lead must be this share of the weight more than enough: far beyond rounding.
_SLACK = 1e-3


class BlockResult(NamedTuple):
    """What `ask_in_blocks` found after one more block of members."""

    settled: Array  # the rows that need no more members
    leaders: Array  # their leading columns
    still_open: Array
    asked: list[tuple[Array, Ballots]]  # for each block so far: its rows and ballots

    def ballots_on(self, rows: Array) -> Ballots:
        """Join all blocks' ballots on `rows`, which every block must have voted on."""
        parts = [
            ballots.take(np.searchsorted(block_rows, rows))
            for block_rows, ballots in self.asked
        ]
        return join_members(parts)


def ask_in_blocks(
    ask: AskMembers,
    n_samples: int,
    ends: Iterable[int],
    points_of: Callable[[Ballots, slice], Array],
    judge: Callable[[Array, int], tuple[Array, Array]],
) -> Iterator[BlockResult]:
    """Ask the members block by block about the undecided rows; yield after each block.

    `ends` is the cumulative number of members after each block. `points_of` totals one
    block's ballots per class. `judge(points, block_index)` returns each undecided row's
    leading class, and whether the row is now decided. Stops once all rows are decided.
    """
    rows = np.arange(n_samples)
    asked = []
    start = 0
    points: Any = 0.0
    for block_index, end in enumerate(ends):
        ballots = ask(slice(start, end), rows)
        asked.append((rows, ballots.take(ALL)))  # a copy that caches nothing
        points = points + points_of(ballots, slice(start, end))
        leader, is_settled = judge(points, block_index)
        yield BlockResult(
            rows[is_settled], leader[is_settled], rows[~is_settled], asked
        )
        if is_settled.all():
            return
        rows = rows[~is_settled]
        points = points.compress(~is_settled, axis=0)
        start = end


class _UnboundedScores(Exception):
    """A score is above 1, so nothing limits what the next member may cast."""


def find_winners(
    ask: AskMembers, n_samples: int, weights: Array, combiner: Combiner, ties: TieBreak
) -> tuple[Array, Array]:
    """Return each sample's winning column, and whether it is rejected.

    The combiner must have an `early_stop`. A sample is settled once the members
    still to come cannot overturn its leader; the others get a full count.
    """
    early_stop = combiner.early_stop
    total_weight = weights.sum()
    ends = _block_ends(weights, early_stop.quota)

    def points_of(ballots: Ballots, _: slice) -> Array:
        if ballots.score_range[1] > 1:
            raise _UnboundedScores
        return approximate_total_of(ballots, early_stop.points)

    def judge(points: Array, block: int) -> tuple[Array, Array]:
        leader, lead = leader_and_lead(points)
        is_settled = lead > weights[ends[block] :].sum() + _SLACK * total_weight
        if early_stop.quota:
            best = points[np.arange(len(points)), leader]
            is_settled &= best > (early_stop.quota + _SLACK) * total_weight
        # Every member sees one row, so that a broken one cannot go unnoticed.
        is_settled[0] = False
        return leader, is_settled

    winner, rejected = np.zeros(n_samples, np.intp), np.zeros(n_samples, bool)
    try:
        for look in ask_in_blocks(ask, n_samples, ends, points_of, judge):
            winner[look.settled] = look.leaders
        rows, ballots = look.still_open, look.ballots_on(look.still_open)
        del look  # frees the ballots on the settled rows
    except _UnboundedScores:
        rows = np.arange(n_samples)
        ballots = ask(ALL, rows)
    outcome = count_ballots(ballots, combiner, ties)
    winner[rows], rejected[rows] = outcome.winner, outcome.rejected
    return winner, rejected


def _block_ends(weights: Array, quota: float) -> list[int]:
    """Return the cumulative number of members at the end of each block."""
    # Nothing is certain before more than half of the weight has voted.
    is_too_early = weights.cumsum() <= max(quota, 0.5) * weights.sum()
    n_members = len(weights)
    first_end = int(is_too_early.sum()) + 1
    return [*range(first_end, n_members, ceil(n_members / _N_BLOCKS)), n_members]
