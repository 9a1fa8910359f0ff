"""What one set of members, on one set of rows, says about each combiner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.kernels import count_true
from .._ballots.operations import choices_of, holds_labels, in_chunks, with_score_facts
from .._utils.checks import warn
from .._utils.types import Array
from ..combiners._base import Combiner, is_ready
from ..combiners._counting import count_ballots
from ..combiners._fixed.confidences import SumRule
from ..combiners._training.scoring import OutcomeScorer
from ._trial import Trial

RATES = ("error", "reject", "tie")


@dataclass(frozen=True)
class FoldFigures:
    """The figures of one fold."""

    scores: dict[str, float]
    rates: dict[str, Array]  # in the order of RATES
    member_scores: dict[Any, float]  # by name; NaN where the scorer failed
    member_score: float  # their mean, by the samples that each answered
    members: Array
    complete: set[Any]  # the members that answered every sample
    duels: dict[str, Array]  # see `_duels`
    one_hot: float  # the share of ballots that name one class and rank no others
    blocks: dict[str, Array] | None = None  # scores on blocks of rows, if no folds

    @classmethod
    def of(
        cls,
        trial: Trial,
        combiners: Mapping[str, Combiner],
        counted: Mapping[str, Outcome] | None = None,
        in_blocks: bool = False,
    ) -> "FoldFigures":
        """Score each combiner, and each member alone.

        A combiner that is neither `counted` nor ready is cross-validated on the
        ballots. Blocks of rows stand in for folds where a trial is the only one.
        """
        scorer = trial.scorer
        ballots = trial.context.ballots
        known = dict(counted or {})
        ready = {
            name: combiner
            for name, combiner in combiners.items()
            if name not in known and is_ready(combiner)
        }
        known |= trial.context.count(ready)
        outcomes = {
            name: known[name] if name in known else trial.cross_validate(combiner)
            for name, combiner in combiners.items()
        }
        alone = member_scores(ballots, scorer)
        choices = choices_of(ballots)
        n_votes = np.count_nonzero(choices >= 0, axis=1)
        blocks = None
        if in_blocks:
            blocks = {
                name: scorer.block_scores(outcome, trial.groups)
                for name, outcome in outcomes.items()
            }
        return cls(
            scores={
                name: score_or_nan(scorer, name, outcome)
                for name, outcome in outcomes.items()
            },
            rates={
                name: rates_of(scorer, outcome) for name, outcome in outcomes.items()
            },
            member_scores=alone,
            member_score=_weighted_mean(
                [alone.get(name, np.nan) for name in ballots.members], n_votes
            ),
            members=ballots.members,
            complete=set(
                ballots.members[n_votes == np.count_nonzero(ballots.total_weight)]
            ),
            duels={
                name: _duels(choices, scorer, outcome)
                for name, outcome in outcomes.items()
            },
            one_hot=_one_hot_share(ballots),
            blocks=blocks,
        )


def _weighted_mean(scores: Any, weights: Array) -> float:
    scores = np.array(scores)
    possible = ~np.isnan(scores)
    if not possible.any():
        return np.nan
    return float(np.average(scores[possible], weights=weights[possible]))


def _duels(choices: Array, scorer: OutcomeScorer, outcome: Outcome) -> Array:
    """Count, by member: samples only it gets right, only the rule does, and answers."""
    answered, hits = choices >= 0, scorer.hits(outcome)
    right = answered & (choices == scorer.truth)
    masks = right & ~hits, answered & ~right & hits, answered
    return np.array([mask.sum(axis=1) for mask in masks])


def score_or_nan(scorer: OutcomeScorer, name: str, outcome: Outcome) -> float:
    """Score an outcome. A scorer that cannot take rejections spoils only that rule."""
    try:
        return scorer.score(outcome)
    except ValueError as error:
        if not outcome.rejected.any():
            raise
        warn(
            f"The scorer cannot handle the samples that {name!r} rejects, so that "
            f"score is NaN. Give the rule a fallback. The scorer said: {error}",
            UndefinedMetricWarning,
        )
        return np.nan


def rates_of(scorer: OutcomeScorer, outcome: Outcome) -> Array:
    """Return the shares of samples that were wrong, rejected and tied."""
    wrong = ~scorer.hits(outcome) & ~outcome.rejected
    return np.array([wrong.mean(), outcome.rejected.mean(), outcome.tied.mean()])


def member_scores(ballots: Ballots, scorer: OutcomeScorer) -> dict[Any, float]:
    """Score each member alone, on the rows on which it voted."""
    scores = {}
    ballots = with_score_facts(ballots, unscaled=None)  # alone, any scale will do
    for member in np.flatnonzero(ballots.weights.any(axis=1)):
        alone = ballots.take_members(slice(member, member + 1))
        outcome = count_ballots(alone, SumRule(), TieBreak())
        rows = np.flatnonzero(~outcome.rejected) if outcome.rejected.any() else None
        scores[ballots.members[member]] = scorer.score_if_possible(outcome, rows)
    return scores


def _one_hot_share(ballots: Ballots) -> float:
    if holds_labels(ballots):  # raters have no graded ballots to offer
        return 0.0
    one_hot = 0
    for chunk in in_chunks(ballots):
        last = chunk.sort_keys == chunk.sort_keys.min(axis=2, keepdims=True)
        certain = count_true(chunk.scores > 0, axis=2) == 1
        unranked = count_true(last, axis=2) == chunk.shape[2] - 1
        one_hot += int((certain & unranked & (chunk.weights > 0)).sum())
    return one_hot / int(np.count_nonzero(ballots.weights))
