"""Ask the members in stages, and stop on a sample once its leader is far ahead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.points import probabilities
from .._utils.types import ALL, Array
from ..combiners._base import Combiner
from ..combiners._counting import count_ballots
from ..combiners._fixed.confidences import SumRule
from ..combiners._training.risk import SLACK, conformal_threshold, rows_for_risk
from ..combiners._training.statistics import leader_and_lead
from ..combiners._wrappers.pruned import restrict_to_members
from .stopping import AskMembers, BlockResult, ask_in_blocks

# Each stage ends about this many times later than the one before.
_GROWTH = 1.4


@dataclass(frozen=True)
class Stages:
    """When to look at the votes so far, and what lead then settles a sample.

    The lead is in the rule's `early_stop` points, or else in probability, as a share
    of the weight that has voted. The last stage has all members, and settles all.
    """

    ends: Array  # how many members have voted after each stage
    rules: Sequence[Combiner]  # each one counts just those members
    thresholds: Array  # for all stages but the last
    weights: Array
    ties: TieBreak

    @classmethod
    def certain(
        cls, rule: Combiner, names: Array, weights: Array, ties: TieBreak
    ) -> Self:
        """Return stages that stop only where no later vote can change the result.

        Stage sizes grow geometrically. A rule without `early_stop` never stops early.
        """
        steps = _GROWTH ** np.arange(np.log(len(names)) / np.log(_GROWTH))
        ends = np.unique(np.r_[steps.round(), len(names)].astype(int))
        rules = [_for_first(rule, names, end) for end in ends]
        stages = cls(ends, rules, np.full(len(ends) - 1, np.inf), weights, ties)
        if rule.early_stop is None:
            return stages
        weight_share = stages.share_voted
        safe_lead = np.maximum(1 - weight_share, rule.early_stop.quota) / weight_share
        return replace(stages, thresholds=safe_lead + SLACK)

    @property
    def share_voted(self) -> Array:
        """The share of the weight that has voted, after all stages but the last."""
        return self.weights.cumsum()[self.ends[:-1] - 1] / self.weights.sum()

    def rehearse(self, ask: AskMembers, n_samples: int) -> tuple[Array, Array]:
        """Run all stages on all samples, to collect data for `calibrated`.

        Return the lead after each stage, and a mask of where stopping there would
        change the final result. Both have shape (n_stages - 1, n_samples).
        """
        ballots = ask(ALL, np.arange(n_samples))
        leads, results = np.empty((2, len(self.ends), n_samples))
        points: Any = 0.0
        for stage, block in enumerate(map(slice, [0, *self.ends], self.ends)):
            points = points + self._points(ballots.take_members(block), block)
            _, leads[stage] = self._lead(points, block.stop)
            so_far = ballots.take_members(slice(block.stop))
            outcome = count_ballots(so_far, self.rules[stage], self.ties)
            results[stage] = np.where(outcome.rejected, -1, outcome.winner)
        return leads[:-1], results[:-1] != results[-1]

    def calibrated(
        self, leads: Array, wrong: Array, risk: float, group_size: int, alike: bool
    ) -> Self:
        """Lower the thresholds as far as a `risk` of changing the result allows.

        `leads` and `wrong` come from `rehearse`. Each stage gets its own conformal
        threshold if there are enough rows and the members are not `alike`
        (interchangeable). Otherwise one threshold is shared, scaled to each stage.
        """
        if not len(leads):
            return self
        risk_per_stage = risk / len(leads)
        if not alike and leads.shape[1] >= rows_for_risk(risk_per_stage, group_size):
            thresholds: Any = [
                conformal_threshold(wrong_leads, risk_per_stage, group_size)
                for wrong_leads in leads * wrong
            ]
        else:
            # For interchangeable members, a lead's sampling error scales with `spread`.
            spread = np.sqrt((1 - self.share_voted).clip(SLACK) / self.share_voted)
            scaled_leads = leads / spread[:, None]
            # A sample can stop only at a stage where its scaled lead is a new high.
            harmful = wrong & (
                scaled_leads >= np.maximum.accumulate(scaled_leads) - SLACK
            )
            worst = (scaled_leads * harmful).max(axis=0)
            thresholds = conformal_threshold(worst, risk, group_size) * spread
        return replace(self, thresholds=np.minimum(self.thresholds, thresholds))

    def without_idle(self) -> Self:
        """Drop the early stages whose threshold no lead can exceed."""
        kept = np.flatnonzero(np.r_[self.thresholds < 1, True])
        rules = [self.rules[i] for i in kept.tolist()]
        thresholds = self.thresholds[kept[:-1]]
        return replace(self, ends=self.ends[kept], rules=rules, thresholds=thresholds)

    def winners(self, ask: AskMembers, n_samples: int) -> tuple[Array, Array, Array]:
        """Return each sample's winning column, rejection flag and members asked."""
        winner, n_asked = np.zeros((2, n_samples), dtype=np.intp)
        rejected = np.zeros(n_samples, dtype=bool)
        early_stop = self.rules[-1].early_stop
        # Without a quota the leader wins, so an early stop needs no count.
        leader_wins = early_stop and not early_stop.quota
        for stage, look in self._stops(ask, n_samples):
            rows = look.settled
            n_asked[rows] = self.ends[stage]
            if leader_wins and stage < len(self.thresholds):
                winner[rows] = look.leaders
            else:
                outcome = self._count(stage, look)
                winner[rows], rejected[rows] = outcome.winner, outcome.rejected
        return winner, rejected, n_asked

    def _stops(
        self, ask: AskMembers, n_samples: int
    ) -> Iterator[tuple[int, BlockResult]]:
        """Yield the index and the result of each stage that settles some rows."""
        # Every lead exceeds -1, so the last stage settles all remaining rows.
        required_leads = [*self.thresholds, -1]

        def judge(points: Array, stage: int) -> tuple[Array, Array]:
            leader, lead = self._lead(points, self.ends[stage])
            return leader, lead > required_leads[stage]

        looks = ask_in_blocks(ask, n_samples, self.ends, self._points, judge)
        return ((stage, look) for stage, look in enumerate(looks) if len(look.settled))

    def _count(self, stage: int, look: BlockResult) -> Outcome:
        """Count the votes so far on the rows that this stage settled."""
        ballots = look.ballots_on(look.settled)
        return count_ballots(ballots, self.rules[stage], self.ties)

    def _points(self, ballots: Ballots, members: slice) -> Array:
        """Return the total points that one block of members gives each class."""
        if (early_stop := self.rules[-1].early_stop) is not None:
            return ballots.total_of(early_stop.points)
        return ballots.with_weights(self.weights[members]).total_of(probabilities)

    def _lead(self, points: Array, n_asked: int) -> tuple[Array, Array]:
        """Return each leader, and its lead as a share of the weight that has voted."""
        leader, lead = leader_and_lead(points)
        return leader, np.minimum(lead / self.weights[:n_asked].sum(), 1)


def _for_first(rule: Combiner, names: Array, n_members: int) -> Combiner:
    """Restrict `rule` to the first `n_members`; use the sum rule if that fails."""
    try:
        return restrict_to_members(rule, names, np.arange(n_members))
    except ValueError:  # the rule cannot count without the later members
        return SumRule()
