"""Pair the ballots of a fitted model, or saved outputs, with the true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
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
    """A test set for combiners: ballots on held-out rows, and a scorer for them."""

    context: CountingContext  # the ballots, with their tie-break and reject label
    scorer: OutcomeScorer  # it holds the true labels
    groups: Array | None = None  # rows that cross-validation must keep together

    @classmethod
    def from_model(
        cls,
        model: Estimator,
        X: Data,
        y: ArrayLike | None,
        scoring: Any,
        score_params: dict[str, Any] | None = None,
    ) -> Self:
        """Build a Trial from a fitted ensemble's (or pipeline's) ballots on X."""
        if y is None:
            raise ValueError("Scoring an ensemble needs the true labels: pass y=.")
        y = check_target(y)
        check_consistent_length(X, y)
        context = context_of(ensemble_in(model), as_last_step_sees(model, X))
        return cls(context, context.scorer(scoring, y, X, score_params))

    @classmethod
    def from_labelled(
        cls,
        labelled: LabelledSamples,
        scoring: Any,
        context: CountingContext | None = None,
    ) -> Self:
        """Build a Trial from ballots whose true labels are known.

        `context` holds the same ballots with an ensemble's tie-break and reject label.
        Without it, those are the defaults of `vote`, and rows with no vote are dropped.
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
    def from_model_or_outputs(
        cls,
        model_or_outputs: Any,
        X: Data,
        y: ArrayLike | None,
        *,
        scoring: Any,
        rules: Sequence[Combiner],
    ) -> Self:
        """Build a Trial from a fitted model and X, or from members' saved outputs.

        Saved outputs are aligned with the members and classes of any trained `rules`.
        """
        if not is_saved_outputs(model_or_outputs, X):
            return cls.from_model(model_or_outputs, X, y, scoring)
        y = labels_for_outputs(X, y)
        ballots = read_saved_outputs(model_or_outputs, y, rules)
        for rule in rules:  # a trained one may know more classes than a table has
            ballots = align_to_training(rule, ballots)
        labelled, _ = read_labelled(ballots, y)
        return cls.from_labelled(labelled, scoring)

    def cross_validate(self, combiner: Combiner) -> Outcome:
        """Return every row's outcome under `combiner`, trained without that row."""
        ballots, ties = self.context.ballots, self.context.ties
        sample_weight = self.scorer.params.get("sample_weight")
        labelled = LabelledSamples(ballots, self.scorer.y, sample_weight, self.groups)
        # Only rows whose label is one of the ballots' classes can be trained on.
        is_trainable_row = labelled.among_classes()
        training_set = labelled.evidence_of_known_classes()
        combiner = seeded_combiner(combiner, ties.seed)
        cv_outcome = training_set.cross_validate(combiner, ties)
        if is_trainable_row.all():
            return cv_outcome
        # The other rows are new even to a combiner trained on the whole training set.
        outcome = count_ballots(ballots, training_set.train(combiner), ties)
        return outcome.overrule(is_trainable_row, cv_outcome)


def is_saved_outputs(model_or_outputs: Any, X: Data) -> bool:
    """Return True for saved outputs, and False for an estimator, which must have X."""
    is_estimator = hasattr(model_or_outputs, "fit")
    if is_estimator and X is None:
        raise ValueError("An estimator needs X; only saved outputs go without.")
    return not is_estimator


def labels_for_outputs(X: Any, y: Any) -> Any:
    """Return the labels for saved outputs, which may have been passed as y or as X."""
    if X is None:
        return y
    could_be_labels = not hasattr(X, "shape") or len(X.shape) == 1
    if y is not None or not could_be_labels:
        raise ValueError("Saved outputs take no X: pass the true labels as y=.")
    return X


def read_saved_outputs(outputs: Any, y: Any, rules: Sequence[Combiner]) -> Ballots:
    """Convert members' saved outputs to ballots, which `rules` are going to count.

    If the only rule is a trained one, the outputs are parsed as in its training.
    Otherwise the true labels `y` help to tell the classes.
    """
    if y is None:
        raise ValueError("Scoring saved outputs needs the true labels: pass y=.")
    is_one_trained_rule = len(rules) == 1 and hasattr(rules[0], "classes_")
    if is_one_trained_rule:
        return read_as_in_training(rules[0], outputs, options={})
    return read_with_classes_of_y(outputs, y, options={})
