"""Score the combiners, and each member alone, on one set of ballots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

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


class HeadToHead(NamedTuple):
    """Each member against a combiner, in counts of the samples that it answered."""

    n_only_member_right: Array  # shape (n_members,), as are the others
    n_only_combiner_right: Array
    n_answered: Array


@dataclass(frozen=True)
class FoldFigures:
    """The scores and other statistics of the combiners and members on one test set."""

    # By the combiner's name:
    scores: dict[str, float]
    block_scores: dict[str, Array]  # on disjoint blocks of rows; empty for a fold
    rates: dict[str, Array]  # in the order of RATES
    head_to_head: dict[str, HeadToHead]
    # About the members:
    member_names: Array
    member_scores: dict[Any, float]  # by name; NaN where the scorer failed
    mean_member_score: float  # weighted by the samples that each answered
    complete_members: set[Any]  # the names of those that answered every sample
    one_hot_share: float  # of the ballots: those that name one class and rank no others

    @classmethod
    def from_trial(
        cls,
        trial: Trial,
        combiners: Mapping[str, Combiner],
        *,
        known_outcomes: Mapping[str, Outcome] | None = None,
        with_block_scores: bool = False,
    ) -> Self:
        """Score each combiner, and each member alone, on the ballots of `trial`.

        Combiners named in `known_outcomes` are not counted again. `with_block_scores`
        also scores blocks of rows, to estimate the spread when there are no folds.
        """
        scorer, ballots = trial.scorer, trial.context.ballots
        outcomes = _count_or_cross_validate(trial, combiners, known_outcomes or {})
        member_scores = score_each_member(ballots, scorer)
        choices = top_class_indices(ballots)  # -1 where a member did not vote
        n_answered = np.count_nonzero(choices >= 0, axis=1)
        n_samples_with_votes = np.count_nonzero(ballots.total_weight)
        is_complete = n_answered == n_samples_with_votes
        scores, block_scores, rates, head_to_head = {}, {}, {}, {}
        if with_block_scores:
            for name, outcome in outcomes.items():
                block_scores[name] = scorer.block_scores(outcome, trial.groups)
        for name, outcome in outcomes.items():
            scores[name] = score_or_nan(scorer, name, outcome)
            rates[name] = _error_reject_and_tie_rates(scorer, outcome)
            head_to_head[name] = _count_head_to_head(choices, scorer, outcome)
        ordered_scores = [member_scores.get(name, np.nan) for name in ballots.members]
        return cls(
            scores=scores,
            block_scores=block_scores,
            rates=rates,
            head_to_head=head_to_head,
            member_names=ballots.members,
            member_scores=member_scores,
            mean_member_score=_weighted_mean(np.array(ordered_scores), n_answered),
            complete_members=set(ballots.members[is_complete]),
            one_hot_share=_one_hot_share(ballots),
        )


def _count_or_cross_validate(
    trial: Trial,
    combiners: Mapping[str, Combiner],
    known_outcomes: Mapping[str, Outcome],
) -> dict[str, Outcome]:
    """Return each combiner's outcome on the trial's ballots, in the order given.

    Those in `known_outcomes` are reused. Fixed and trained combiners count the ballots
    directly, and untrained ones are cross-validated on them.
    """
    ready = {
        name: combiner
        for name, combiner in combiners.items()
        if name not in known_outcomes and is_ready_to_count(combiner)
    }
    outcomes = {**known_outcomes, **trial.context.count(ready)}
    for name, combiner in combiners.items():
        if name not in outcomes:
            outcomes[name] = trial.cross_validate(combiner)
    return {name: outcomes[name] for name in combiners}


def _weighted_mean(scores: Array, weights: Array) -> float:
    """Return the weighted mean of the scores that are not NaN; NaN if all are."""
    is_valid = ~np.isnan(scores)
    if not is_valid.any():
        return np.nan
    return float(np.average(scores[is_valid], weights=weights[is_valid]))


def _count_head_to_head(
    choices: Array, scorer: OutcomeScorer, outcome: Outcome
) -> HeadToHead:
    """Count where each member beats a combiner's `outcome`, and where it loses.

    `choices` has shape (n_members, n_samples): a class index, or -1 for no vote.
    """
    answered = choices >= 0
    combiner_is_right = scorer.hits(outcome)
    member_is_right = answered & (choices == scorer.truth)
    member_is_wrong = answered & ~member_is_right
    return HeadToHead(
        n_only_member_right=(member_is_right & ~combiner_is_right).sum(axis=1),
        n_only_combiner_right=(member_is_wrong & combiner_is_right).sum(axis=1),
        n_answered=answered.sum(axis=1),
    )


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


def _error_reject_and_tie_rates(scorer: OutcomeScorer, outcome: Outcome) -> Array:
    """Return the shares of samples that were wrong, rejected and tied."""
    wrong = ~scorer.hits(outcome) & ~outcome.rejected
    return np.array([wrong.mean(), outcome.rejected.mean(), outcome.tied.mean()])


def score_each_member(ballots: Ballots, scorer: OutcomeScorer) -> dict[Any, float]:
    """Return, by name, each voting member's score alone on the rows it voted on."""
    scores = {}
    # The sum rule refuses scores on an unknown scale, but one member's argmax is safe.
    ballots = with_score_facts(ballots, unscaled=None)
    for member in np.flatnonzero(ballots.weights.any(axis=1)):
        own_ballots = ballots.take_members(slice(member, member + 1))
        outcome = count_ballots(own_ballots, SumRule(), TieBreak())
        has_voted = ~outcome.rejected
        rows = None if has_voted.all() else np.flatnonzero(has_voted)  # None means all
        scores[ballots.members[member]] = scorer.score_if_possible(outcome, rows)
    return scores


def _one_hot_share(ballots: Ballots) -> float:
    """Return the share of ballots that score one class and tie all the others last."""
    if holds_labels(ballots):  # labels are one-hot by nature, so need no warning
        return 0.0
    n_classes = ballots.shape[2]
    n_one_hot = 0
    for chunk in in_chunks(ballots):
        # Sort keys give a ballot's ranking, which may be finer than its scores.
        is_last = chunk.sort_keys == chunk.sort_keys.min(axis=2, keepdims=True)
        scores_one_class = count_true(chunk.scores > 0, axis=2) == 1
        others_tie_last = count_true(is_last, axis=2) == n_classes - 1
        is_one_hot = scores_one_class & others_tie_last & (chunk.weights > 0)
        n_one_hot += int(is_one_hot.sum())
    return n_one_hot / int(np.count_nonzero(ballots.weights))
