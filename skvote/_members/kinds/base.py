"""What all kinds of member share."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import RandomState
from sklearn.base import BaseEstimator, ClassifierMixin

from ..._utils.types import Array, Data
from .importances import permutation_importances
from .layout import Layout, Rows

# Tuning on fewer held-out rows than this would overfit those rows.
_FEWEST_TO_CHOOSE_ON = 30


class Sample(NamedTuple):
    """Labelled rows. A weight counts as that many copies of its row."""

    rows: Rows
    truth: Array
    weight: Array
    groups: Array | None = None

    def log_loss(self, probabilities: Array) -> float:
        """Return the weighted mean log loss; 0 if there are no rows."""
        likelihood = probabilities[np.arange(len(self.truth)), self.truth]
        return float(
            -self.weight @ np.log(likelihood + 1e-9) / (self.weight.sum() or 1)
        )


class ForestMember(ClassifierMixin, BaseEstimator):
    """A member of the forest. Each kind writes `learn` and `probabilities`."""

    kind: ClassVar[str]
    # Whether members of this kind train on cross-validation folds, not random draws.
    takes_folds: ClassVar[bool] = False

    def __init__(
        self, layout: Layout | None = None, random_state: int | None = None
    ) -> None:
        self.layout = layout
        self.random_state = random_state

    def fit(
        self,
        X: Data,
        y: Array,
        sample_weight: Any = None,
        held_out: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the member, and compute permutation importances on held-out rows.

        `held_out` is a tuple (X, y, sample_weight), or None.
        """
        self.classes_, truth = np.unique(y, return_inverse=True)
        self.n_features_in_ = X.shape[1]
        rng = RandomState(self.random_state)
        self.layout_ = layout = self.layout or Layout.plain(X.shape[1])
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        X_test, y_test, test_weight = held_out or (X[:0], y[:0], weight[:0])
        test_truth = np.searchsorted(self.classes_, y_test)
        test = Sample(Rows(X_test, layout), test_truth, test_weight)
        if len(y_test) < _FEWEST_TO_CHOOSE_ON:
            test = Sample(Rows(X[:0], layout), truth[:0], weight[:0])
        self.learn(Sample(Rows(X, layout), truth, weight, groups), test, rng)
        self.importances_ = permutation_importances(
            self.predict_proba, X_test, test_truth, test_weight, layout.sources, rng
        )
        return self

    def predict(self, X: Data) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Data) -> Array:
        return self.probabilities(Rows(X, self.layout_))

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Fit on `train`, using `test` to tune at most one hyperparameter.

        If `test` has no rows, that hyperparameter gets a moderate default.
        """
        raise NotImplementedError

    def probabilities(self, rows: Rows) -> Array:
        """Return the classes' probabilities, with a row for each sample."""
        raise NotImplementedError
