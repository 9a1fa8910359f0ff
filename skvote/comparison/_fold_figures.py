"""What one set of members, on one set of rows, says about each combiner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.kernels import count_true
from .._ballots.operations import (
    holds_labels,
    in_chunks,
    top_class_indices,
    with_score_facts,
)
from .._utils.checks import warn
from .._utils.types import Array
from ..combiners._base import Combiner, is_ready_to_count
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
        """Score each combiner, and each member alone, on the ballots of `trial`.

        `counted` has outcomes that are already computed. Other combiners are cross-
        validated on the ballots if they still need training. `in_blocks` also scores
        blocks of rows, to estimate the spread when there are no folds.
        """
        scorer = trial.scorer
        ballots = trial.context.ballots
        known_outcomes = dict(counted or {})
        ready = {
            name: combiner
            for name, combiner in combiners.items()
            if name not in known_outcomes and is_ready_to_count(combiner)
        }
        known_outcomes |= trial.context.count(ready)
        outcomes = {
            name: known_outcomes[name]
            if name in known_outcomes
            else trial.cross_validate(combiner)
            for name, combiner in combiners.items()
        }
        solo_scores = member_scores(ballots, scorer)
        choices = top_class_indices(ballots)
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
            member_scores=solo_scores,
            member_score=_weighted_mean(
                [solo_scores.get(name, np.nan) for name in ballots.members], n_votes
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
    """Return the weighted mean of the scores that are not NaN; NaN if all are."""
    scores = np.array(scores)
    is_valid = ~np.isnan(scores)
    if not is_valid.any():
        return np.nan
    return float(np.average(scores[is_valid], weights=weights[is_valid]))


def _duels(choices: Array, scorer: OutcomeScorer, outcome: Outcome) -> Array:
    """Compare each member with the combined outcome; return shape (3, n_members).

    Among the samples that a member answered, the rows count those that only the member
    got right, those that only the combiner got right, and all.
    """
    answered, rule_is_right = choices >= 0, scorer.hits(outcome)
    member_is_right = answered & (choices == scorer.truth)
    masks = (
        member_is_right & ~rule_is_right,
        answered & ~member_is_right & rule_is_right,
        answered,
    )
    return np.array([mask.sum(axis=1) for mask in masks])


def score_or_nan(scorer: OutcomeScorer, name: str, outcome: Outcome) -> float:
    """Score an outcome; warn and return NaN if the scorer fails on rejections."""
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
    """Return the share of ballots that score one class and tie all the others last."""
    if holds_labels(ballots):  # labels are one-hot by nature, so are not counted
        return 0.0
    n_one_hot = 0
    for chunk in in_chunks(ballots):
        is_last = chunk.sort_keys == chunk.sort_keys.min(axis=2, keepdims=True)
        scores_one_class = count_true(chunk.scores > 0, axis=2) == 1
        others_tie_last = count_true(is_last, axis=2) == chunk.shape[2] - 1
        n_one_hot += int(
            (scores_one_class & others_tie_last & (chunk.weights > 0)).sum()
        )
    return n_one_hot / int(np.count_nonzero(ballots.weights))
