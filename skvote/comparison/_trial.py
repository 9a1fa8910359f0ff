"""Pair the ballots of a fitted model, or saved outputs, with the true labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from .._ballots import Outcome
from .._utils.labels import as_labels, check_target, columns_of
from .._utils.settings import seeded_copy
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner
from ..combiners._training.evidence import Evidence, read_evidence
from ..combiners._training.scoring import OutcomeScorer
from ..ensemble._counting_context import CountingContext, context_of
from ._models import as_ensemble_sees, ensemble_in


@dataclass(frozen=True)
class Trial:
    """Ballots on rows that are new to their members, and how to score a count."""

    context: CountingContext
    scorer: OutcomeScorer
    groups: Array | None = None

    @classmethod
    def of_model(
        cls, model: Estimator, X: Data, y: Any, scoring: Any, params: Any = None
    ) -> Self:
        """Ask a fitted ensemble, or a pipeline that ends in one, about X."""
        if y is None:
            raise ValueError("Scoring an ensemble needs the true labels: pass y=.")
        check_consistent_length(X, y := check_target(y))
        context = context_of(ensemble_in(model), as_ensemble_sees(model, X))
        return cls(context, context.scorer(scoring, y, X, params))

    @classmethod
    def of_evidence(
        cls, evidence: Evidence, scoring: Any, context: CountingContext | None = None
    ) -> Self:
        """Use the rows on which somebody voted; by default, count as `vote` does."""
        voted = evidence.ballots.total_weight[:, 0] > 0
        if context is None and not voted.all():
            evidence = evidence.take(np.flatnonzero(voted))
        context = context or CountingContext(evidence.ballots)
        scorer = evidence.scorer(scoring, context.reject_label)
        return cls(context, scorer, evidence.groups)

    @classmethod
    def of(cls, subject: Any, X: Data, y: Any, scoring: Any = None) -> Self:
        """Take a fitted model with X, or saved outputs without."""
        if not are_outputs(subject, X):
            return cls.of_model(subject, X, y, scoring)
        return cls.of_evidence(read_saved(subject, labels_for_outputs(X, y)), scoring)

    def cross_validate(self, combiner: Combiner) -> Outcome:
        """Count every row with a copy of the combiner that has not learnt from it."""
        ballots, ties = self.context.ballots, self.context.ties
        truth = columns_of(self.scorer.y, ballots.classes, "y")
        weight = self.scorer.params.get("sample_weight")
        evidence = Evidence(ballots, truth, weight, self.groups)
        return evidence.cross_validate(seeded_copy(combiner, ties.seed), ties)


def are_outputs(given: Any, X: Any) -> bool:
    """Return True for saved outputs, and False for an estimator, which must have X."""
    if hasattr(given, "fit") and X is None:
        raise ValueError("An estimator needs X; only saved outputs go without.")
    return not hasattr(given, "fit")


def labels_for_outputs(X: Any, y: Any) -> Any:
    """Return the labels that came with saved outputs, in the place of y or of X."""
    if X is not None and (y is not None or as_labels(X, "y").ndim != 1):
        raise ValueError("Saved outputs take no X: pass the true labels as y=.")
    return X if y is None else y


def read_saved(
    outputs: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> Evidence:
    """Pair saved outputs with their true labels."""
    if y is None:
        raise ValueError("Scoring saved outputs needs the true labels: pass y=.")
    return read_evidence(outputs, y, sample_weight, groups)
