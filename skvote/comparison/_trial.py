"""Pair the ballots of a fitted model, or saved outputs, with the true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from .._ballots import Ballots, Outcome
from .._utils.labels import check_target
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner, seeded_combiner
from ..combiners._counting import count_ballots
from ..combiners._trained.base import align_to_training, read_as_in_training
from ..combiners._training.labelled import (
    LabelledSamples,
    read_labelled,
    read_with_classes_of_y,
)
from ..combiners._training.scoring import OutcomeScorer
from ..ensemble._counting_context import CountingContext, context_of
from ..ensemble._pipelines import as_last_step_sees
from ._models import ensemble_in


@dataclass(frozen=True)
class Trial:
    """Ballots on rows that the members were not trained on, with their scorer."""

    context: CountingContext
    scorer: OutcomeScorer
    groups: Array | None = None

    @classmethod
    def of_model(
        cls, model: Estimator, X: Data, y: Any, scoring: Any, params: Any = None
    ) -> Self:
        """Build a Trial from a fitted ensemble's (or pipeline's) ballots on X."""
        if y is None:
            raise ValueError("Scoring an ensemble needs the true labels: pass y=.")
        y = check_target(y)
        check_consistent_length(X, y)
        context = context_of(ensemble_in(model), as_last_step_sees(model, X))
        return cls(context, context.scorer(scoring, y, X, params))

    @classmethod
    def of_labelled(
        cls,
        labelled: LabelledSamples,
        scoring: Any,
        context: CountingContext | None = None,
    ) -> Self:
        """Build a Trial from labelled ballots.

        Without a `context`, drop rows with no votes, and use `vote`'s defaults.
        """
        has_votes = labelled.ballots.total_weight[:, 0] > 0
        if context is None and not has_votes.all():
            labelled = labelled.take(np.flatnonzero(has_votes))
        context = context or CountingContext(labelled.ballots)
        weight = labelled.sample_weight
        params = {} if weight is None else {"sample_weight": weight}
        scorer = context.scorer(scoring, labelled.y, X=None, params=params)
        return cls(context, scorer, labelled.groups)

    @classmethod
    def of(
        cls, subject: Any, X: Data, y: Any, scoring: Any, rules: Sequence[Combiner]
    ) -> Self:
        """Build a Trial from a fitted model and X, or from saved outputs."""
        if not are_outputs(subject, X):
            return cls.of_model(subject, X, y, scoring)
        y = labels_for_outputs(X, y)
        ballots = read_saved(subject, y, rules)
        for rule in rules:  # a trained one may know more classes than a table has
            ballots = align_to_training(rule, ballots)
        return cls.of_labelled(read_labelled(ballots, y)[0], scoring)

    def cross_validate(self, combiner: Combiner) -> Outcome:
        """Return the combiner's cross-validated outcome for every row."""
        ballots, ties = self.context.ballots, self.context.ties
        weight = self.scorer.params.get("sample_weight")
        labelled = LabelledSamples(ballots, self.scorer.y, weight, self.groups)
        evidence = labelled.teachable()
        combiner = seeded_combiner(combiner, ties.seed)
        cv_outcome = evidence.cross_validate(combiner, ties)
        has_known_label = labelled.among_classes()
        if has_known_label.all():
            return cv_outcome
        # Rows whose label is not a class are never trained on, so a combiner trained on
        # all the other rows can count them.
        outcome = count_ballots(ballots, evidence.train(combiner), ties)
        return outcome.overrule(has_known_label, cv_outcome)


def are_outputs(subject: Any, X: Any) -> bool:
    """Return True for saved outputs, and False for an estimator, which must have X."""
    if hasattr(subject, "fit") and X is None:
        raise ValueError("An estimator needs X; only saved outputs go without.")
    return not hasattr(subject, "fit")


def labels_for_outputs(X: Any, y: Any) -> Any:
    """Return the labels for saved outputs, which may have been passed as y or as X."""
    if X is not None and (y is not None or len(getattr(X, "shape", [1])) != 1):
        raise ValueError("Saved outputs take no X: pass the true labels as y=.")
    return X if y is None else y


def read_saved(outputs: Any, y: Any, rules: Sequence[Combiner]) -> Ballots:
    """Read saved outputs that will be counted by these rules, and scored against y."""
    if y is None:
        raise ValueError("Scoring saved outputs needs the true labels: pass y=.")
    if len(rules) == 1 and hasattr(rules[0], "classes_"):
        return read_as_in_training(rules[0], outputs, {})
    return read_with_classes_of_y(outputs, y, {})
