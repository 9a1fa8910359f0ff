"""Ask the members block by block, and only about the samples that still need them."""

from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from .._ballots import Ballots, TieBreak
from .._ballots.joining import join_members
from .._ballots.operations import approximate_total_of
from .._utils.types import ALL, Array
from ..combiners._base import Combiner
from ..combiners._counting import count_ballots
from ..combiners._training.statistics import leader_and_lead

# Returns the ballots of some members for some samples.
AskMembers = Callable[[slice, Array], Ballots]
# `predict` asks the members in about this many blocks, and may stop after each.
_N_BLOCKS = 16
# A lead must be this share of the weight more than enough: far beyond rounding.
_ROUNDING_SLACK = 1e-3


class BlockResult(NamedTuple):
    """What `ask_in_blocks` found after one more block of members."""

    stopped_rows: Array  # those that need no more members
    leaders: Array  # the leading class index of each stopped row
    remaining_rows: Array
    blocks: list[tuple[Array, Ballots]]  # for each block so far: its rows and ballots

    def ballots_on(self, rows: Array) -> Ballots:
        """Join all blocks' ballots on `rows`, which every block must have voted on."""
        by_block = [
            ballots.take(np.searchsorted(block_rows, rows))
            for block_rows, ballots in self.blocks
        ]
        return join_members(by_block)


def ask_in_blocks(
    ask: AskMembers,
    n_samples: int,
    ends: Iterable[int],
    points_of: Callable[[Ballots, slice], Array],
    judge: Callable[[Array, int], tuple[Array, Array]],
) -> Iterator[BlockResult]:
    """Ask the members block by block, dropping each row as soon as it can stop.

    Yield a result after each block, until no rows remain. The callbacks are:

    - `ask(members, rows)`: the ballots of a slice of the members on some rows.
    - `points_of(ballots, members)`: their total points, of shape (n_rows, n_classes).
    - `judge(points, block_index)`: given the points so far, each row's leading class
      and whether the row can stop.

    `ends` is the cumulative number of members after each block.
    """
    rows = np.arange(n_samples)
    blocks = []  # for each block so far: the rows that it was asked about, and ballots
    start = 0
    points: Any = 0.0
    for block_index, end in enumerate(ends):
        members = slice(start, end)
        ballots = ask(members, rows)
        # Keep a shallow copy, so that what `points_of` caches on `ballots` is freed.
        blocks.append((rows, ballots.take(ALL)))
        points = points + points_of(ballots, members)
        leader, can_stop = judge(points, block_index)
        remaining_rows = rows[~can_stop]
        yield BlockResult(rows[can_stop], leader[can_stop], remaining_rows, blocks)
        if can_stop.all():
            return
        rows = remaining_rows
        points = points.compress(~can_stop, axis=0)
        start = end


class _UnboundedScores(Exception):
    """A score is above 1, so nothing limits what the next member may cast."""


def find_winners(
    ask: AskMembers, n_samples: int, weights: Array, combiner: Combiner, ties: TieBreak
) -> tuple[Array, Array]:
    """Return each sample's winning class index, and whether it is rejected.

    `ask(members, rows)` returns ballots, and `weights` holds one weight per member. The
    combiner must have an `early_stop`. A sample stops early once the members still to
    come cannot overturn its leader; the others get a full count.
    """
    early_stop = combiner.early_stop
    ends = _block_ends(weights, early_stop.quota)
    total_weight = weights.sum()

    def points_of(ballots: Ballots, _members: slice) -> Array:
        _, highest_score = ballots.score_range
        if highest_score > 1:  # a member could then add more than its weight
            raise _UnboundedScores
        return approximate_total_of(ballots, early_stop.points)

    def judge(points: Array, block_index: int) -> tuple[Array, Array]:
        weight_to_come = weights[ends[block_index] :].sum()
        return _certain_leaders(points, weight_to_come, total_weight, early_stop.quota)

    winner, rejected = np.zeros(n_samples, np.intp), np.zeros(n_samples, bool)
    try:
        for block in ask_in_blocks(ask, n_samples, ends, points_of, judge):
            winner[block.stopped_rows] = block.leaders
        # The first row never stops, so the last block leaves at least that to count.
        rows_to_count = block.remaining_rows
        ballots = block.ballots_on(rows_to_count)
        del block  # frees the ballots on the stopped rows
    except _UnboundedScores:  # no lead is safe, so count every row in full
        rows_to_count = np.arange(n_samples)
        ballots = ask(ALL, rows_to_count)
    outcome = count_ballots(ballots, combiner, ties)
    winner[rows_to_count], rejected[rows_to_count] = outcome.winner, outcome.rejected
    return winner, rejected


def _certain_leaders(
    points: Array, weight_to_come: float, total_weight: float, quota: float
) -> tuple[Array, Array]:
    """Return each row's leading class, and whether it may stop as the certain winner.

    `points` are the totals so far, of shape (n_rows, n_classes). Each later member can
    add at most its weight to a class. A winner needs over `quota` of the total weight.
    """
    leader, lead = leader_and_lead(points)
    can_stop = lead > weight_to_come + _ROUNDING_SLACK * total_weight
    if quota:
        leader_points = points[np.arange(len(points)), leader]
        can_stop &= leader_points > (quota + _ROUNDING_SLACK) * total_weight
    # Every member sees one row, so that a broken one cannot go unnoticed.
    can_stop[0] = False
    return leader, can_stop


def _block_ends(weights: Array, quota: float) -> list[int]:
    """Split the members into blocks to ask in turn; return the index after each block.

    `quota` is the share of the total weight that a winner needs, or 0.
    """
    # Nothing is certain before more than half of the weight has voted.
    is_too_early = weights.cumsum() <= max(quota, 0.5) * weights.sum()
    n_members = len(weights)
    first_end = int(is_too_early.sum()) + 1
    block_size = ceil(n_members / _N_BLOCKS)
    return [*range(first_end, n_members, block_size), n_members]
