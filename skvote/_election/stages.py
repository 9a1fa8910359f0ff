"""Ask the members in stages, and stop on a sample once its leader is far ahead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.points import probabilities
from .._utils.types import ALL, Array
from ..combiners._base import Combiner
from ..combiners._counting import count_ballots
from ..combiners._fixed.confidences import SumRule
from ..combiners._training.risk import (
    ROUNDING_MARGIN,
    conformal_threshold,
    rows_for_risk,
)
from ..combiners._training.statistics import leader_and_lead
from ..combiners._wrappers.pruned import restrict_to_members
from .stopping import AskMembers, BlockResult, ask_in_blocks

# Each stage ends about this many times later than the one before.
_GROWTH = 1.4


class StagedResult(NamedTuple):
    """What asking in stages gave for each sample."""

    winner: Array  # a class index
    rejected: Array
    n_asked: Array  # how many members voted before the sample stopped


@dataclass(frozen=True)
class Stages:
    """A cascade's stages: after how many members a sample may stop, and on what lead.

    A lead is the top class's margin over the runner-up, as a share of the weight that
    has voted. It is in the rule's `early_stop` points, or else in probability. The last
    stage has all members, and every sample that is left stops there.
    """

    ends: Array  # how many members have voted after each stage
    rules: Sequence[Combiner]  # each one counts just those members
    thresholds: Array  # the lead to exceed in order to stop; none for the last stage
    weights: Array  # one per member, in the order in which they are asked
    ties: TieBreak

    @classmethod
    def with_safe_thresholds(
        cls, rule: Combiner, names: Array, weights: Array, ties: TieBreak
    ) -> Self:
        """Return stages that stop only where no later vote can change the result.

        `names` and `weights` are the members', in the order in which they are asked.
        A rule without `early_stop` never stops early.
        """
        ends = _geometric_ends(len(names))
        rules = [_rule_for_first_members(rule, names, end) for end in ends]
        never_stop = np.full(len(ends) - 1, np.inf)
        stages = cls(ends, rules, thresholds=never_stop, weights=weights, ties=ties)
        if rule.early_stop is None:
            return stages
        # A safe lead exceeds both the weight still to come and the winner's quota.
        # Those are shares of all the weight, but a lead is a share of what has voted.
        share_voted = stages.share_voted
        safe_lead = np.maximum(1 - share_voted, rule.early_stop.quota) / share_voted
        return replace(stages, thresholds=safe_lead + ROUNDING_MARGIN)

    @property
    def share_voted(self) -> Array:
        """The share of the weight that has voted, after all stages but the last."""
        return self.weights.cumsum()[self.ends[:-1] - 1] / self.weights.sum()

    def measure_leads(self, ask: AskMembers, n_samples: int) -> tuple[Array, Array]:
        """Run all stages on all samples, to collect data for `calibrated`.

        Return the lead after each stage, and a mask of where stopping there would
        change the final result. Both have shape (n_stages - 1, n_samples).
        """
        ballots = ask(ALL, np.arange(n_samples))
        # A winner is a class index, or -1 for a rejection.
        leads, winners = np.empty((2, len(self.ends), n_samples))
        points: Any = 0.0  # the totals so far, of shape (n_samples, n_classes)
        for stage, (start, end) in enumerate(pairwise([0, *self.ends])):
            members = slice(start, end)
            points = points + self._total_points(ballots.take_members(members), members)
            _, leads[stage] = self._leader_and_lead(points, n_asked=end)
            ballots_so_far = ballots.take_members(slice(end))
            outcome = count_ballots(ballots_so_far, self.rules[stage], self.ties)
            winners[stage] = np.where(outcome.rejected, -1, outcome.winner)
        changes_result = winners[:-1] != winners[-1]
        return leads[:-1], changes_result

    def calibrated(
        self,
        leads: Array,
        changes_result: Array,
        risk: float,
        group_size: int,
        are_interchangeable: bool,
    ) -> Self:
        """Lower the thresholds as far as a `risk` of changing the result allows.

        `leads` and `changes_result` have shape (n_stages - 1, n_rows): each calibration
        row's lead after each stage, and whether stopping there changes its result.
        `group_size` is the size of the largest group of dependent rows. If the members
        `are_interchangeable`, the stages share a threshold.
        """
        n_early_stages, n_rows = leads.shape
        if not n_early_stages:
            return self
        risk_per_stage = risk / n_early_stages
        # The stages also share a threshold if the rows are too few for one each.
        if are_interchangeable or n_rows < rows_for_risk(risk_per_stage, group_size):
            thresholds: Any = self._shared_thresholds(
                leads, changes_result, risk, group_size
            )
        else:
            harmful_leads = leads * changes_result  # 0 where stopping does no harm
            thresholds = [
                conformal_threshold(of_stage, risk_per_stage, group_size)
                for of_stage in harmful_leads
            ]
        return replace(self, thresholds=np.minimum(self.thresholds, thresholds))

    def _shared_thresholds(
        self, leads: Array, changes_result: Array, risk: float, group_size: int
    ) -> Array:
        """Calibrate one conformal threshold for all early stages, and scale it to each.

        Both arrays have shape (n_stages - 1, n_rows): the top class's lead after each
        stage, and whether stopping there changes the result. `risk` bounds the expected
        share of changed results, for dependent rows in groups of up to `group_size`.
        """
        # A lead's standard error is proportional to this, if the members who have voted
        # are a random sample of all, drawn without replacement.
        share_to_come = (1 - self.share_voted).clip(ROUNDING_MARGIN)  # avoid 1 / 0
        error_scale = np.sqrt(share_to_come / self.share_voted)
        scaled = leads / error_scale[:, None]
        # A sample can stop only at a stage where its scaled lead is a new high.
        is_new_high = scaled >= np.maximum.accumulate(scaled) - ROUNDING_MARGIN
        is_harmful_stop = changes_result & is_new_high
        highest_harmful_lead = (scaled * is_harmful_stop).max(axis=0)
        return conformal_threshold(highest_harmful_lead, risk, group_size) * error_scale

    def without_unused_stages(self) -> Self:
        """Drop the early stages at which no sample can ever stop."""
        can_stop = self.thresholds < 1  # a lead is a share, so it is at most 1
        kept = np.flatnonzero(np.append(can_stop, True))  # the last stage always stays
        rules = [self.rules[i] for i in kept.tolist()]
        thresholds = self.thresholds[can_stop]
        return replace(self, ends=self.ends[kept], rules=rules, thresholds=thresholds)

    def winners(self, ask: AskMembers, n_samples: int) -> StagedResult:
        """Elect each sample's winner from the members asked up to its stopping stage.

        `ask(members, rows)` returns the ballots of a slice of the members on some rows.
        """
        winner, n_asked = np.zeros((2, n_samples), dtype=np.intp)
        rejected = np.zeros(n_samples, dtype=bool)
        early_stop = self.rules[-1].early_stop
        # If the rule defines `early_stop` points, and asks for no quota of the weight,
        # the leader in points wins. A row that stops early then needs no count.
        leader_wins = early_stop and not early_stop.quota
        blocks = ask_in_blocks(
            ask, n_samples, self.ends, points_of=self._total_points, judge=self._judge
        )
        for stage, block in enumerate(blocks):
            rows = block.stopped_rows
            if not len(rows):
                continue
            n_asked[rows] = self.ends[stage]
            is_early_stage = stage < len(self.thresholds)
            if leader_wins and is_early_stage:
                winner[rows] = block.leaders
            else:
                outcome = self._count_stopped_rows(stage, block)
                winner[rows], rejected[rows] = outcome.winner, outcome.rejected
        return StagedResult(winner, rejected, n_asked)

    def _judge(self, points: Array, stage: int) -> tuple[Array, Array]:
        """Return each row's leading class, and whether its lead lets it stop here.

        `points` are the totals so far, of shape (n_rows, n_classes).
        """
        leader, lead = self._leader_and_lead(points, n_asked=self.ends[stage])
        is_early_stage = stage < len(self.thresholds)
        # Every lead exceeds -1, so all remaining rows stop at the last stage.
        threshold = self.thresholds[stage] if is_early_stage else -1
        return leader, lead > threshold

    def _count_stopped_rows(self, stage: int, block: BlockResult) -> Outcome:
        """Count the votes so far on the rows that stopped at this stage."""
        ballots = block.ballots_on(block.stopped_rows)
        return count_ballots(ballots, self.rules[stage], self.ties)

    def _total_points(self, ballots: Ballots, members: slice) -> Array:
        """Return the total points that one block of members gives each class."""
        if (early_stop := self.rules[-1].early_stop) is not None:
            return ballots.total_of(early_stop.points)
        return ballots.with_weights(self.weights[members]).total_of(probabilities)

    def _leader_and_lead(self, points: Array, n_asked: int) -> tuple[Array, Array]:
        """Return each leader, and its lead as a share of the weight that has voted."""
        leader, lead = leader_and_lead(points)
        return leader, np.minimum(lead / self.weights[:n_asked].sum(), 1)


def _geometric_ends(n_members: int) -> Array:
    """Return how many members have voted after each stage: 1, 2, 3, 4, 5, 8, ... all.

    The counts are the rounded powers of `_GROWTH` below `n_members`, then `n_members`.
    """
    max_exponent = np.log(n_members) / np.log(_GROWTH)
    powers = _GROWTH ** np.arange(max_exponent)
    return np.unique(np.append(powers.round(), n_members).astype(int))


def _rule_for_first_members(rule: Combiner, names: Array, n_members: int) -> Combiner:
    """Restrict `rule` to the first `n_members`; use the sum rule if that fails."""
    try:
        return restrict_to_members(rule, names, np.arange(n_members))
    except ValueError:  # the rule cannot count without the later members
        return SumRule()
