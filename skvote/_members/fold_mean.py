"""One member that is made of the models of several folds."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from .._ballots.aligning import AlignedOutputs
from .._ballots.classifier import ClassifierReader
from .._utils.data import copy_X_for_member, n_rows
from .._utils.labels import union_of_labels
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import unwrap_member


def _available_if_all_folds_have(method: str) -> Any:
    """Make a method available only if every fold's model has `method`."""
    return available_if(
        lambda self: all(hasattr(model, method) for model in self.estimators_)
    )


class FoldMean(Stored, ClassifierMixin, BaseEstimator):
    """A classifier that averages the outputs of `estimators_`, one model per fold.

    The models are fitted copies of `estimator`. `columns_` lists each model's columns
    of X, which differ only for a precomputed kernel.
    """

    estimators_: list[Estimator]
    columns_: list[Array | None]
    classes_: Array

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    @classmethod
    def from_fitted(
        cls,
        template: Estimator,
        models: Sequence[Estimator],
        columns: Sequence[Array | None],
        labels: Array,
    ) -> Self:
        """Build a FoldMean from `models`, the fitted copies of `template`.

        `columns` has each model's columns of X, or None for all. `labels` gives the
        classes of any model that has no `classes_`.
        """
        mean = cls(template)
        mean.estimators_, mean.columns_ = list(models), list(columns)
        classes_by_fold = [getattr(model, "classes_", labels) for model in models]
        mean.classes_ = union_of_labels(classes_by_fold, "The folds' classes")
        return mean

    def fit(self, X: Data, y: Any) -> Self:
        """Raise TypeError: only the committee can create the folds."""
        raise TypeError("To fit a member again, fit its committee, or its estimator.")

    def predict(self, X: Data) -> Array:
        """Return the label that most folds predict; ties go to the earliest fold."""
        outputs = (
            model.predict(copy_X_for_member(X, columns))
            for model, columns in zip(self.estimators_, self.columns_, strict=True)
        )
        predictions = np.array([np.ravel(labels) for labels in outputs])
        # For each fold and sample: how many folds predict the same label.
        n_agreeing = sum((predictions == labels).astype(int) for labels in predictions)
        winning_fold = np.argmax(n_agreeing, axis=0)
        return predictions[winning_fold, np.arange(len(winning_fold))]

    @_available_if_all_folds_have("predict_proba")
    def predict_proba(self, X: Data) -> Array:
        """Return the mean probabilities; a fold gives 0 to a class that it lacks."""
        return self._aligned_outputs(X, "predict_proba").scores.mean(axis=0)

    @_available_if_all_folds_have("decision_function")
    def decision_function(self, X: Data) -> Array:
        """Return each class's mean margin, over the folds that know it."""
        # `order` has the raw margins, with -inf for a class that a fold lacks.
        margins: Any = self._aligned_outputs(X, "decision_function").order
        mean = margins.mean(axis=0, where=margins > -np.inf)
        return mean[:, 1] - mean[:, 0] if len(self.classes_) == 2 else mean

    @property
    def feature_importances_(self) -> Array:
        """The mean over the folds."""
        models = [unwrap_member(model).model for model in self.estimators_]
        return np.mean([model.feature_importances_ for model in models], axis=0)

    def readers(self, method: str) -> list[ClassifierReader]:
        """Return a reader for each fold, which calls its model's `method`."""
        return [
            ClassifierReader(f"model of fold {i}", model, self.classes_, method)
            for i, model in enumerate(self.estimators_)
        ]

    def _aligned_outputs(self, X: Data, method: str) -> AlignedOutputs:
        """Call `method` on each fold's model and align the outputs to `classes_`."""
        aligned = AlignedOutputs(len(self.estimators_), n_rows(X), self.classes_)
        for i, reader in enumerate(self.readers(method)):
            aligned.add(i, reader.read(copy_X_for_member(X, self.columns_[i])))
        return aligned
