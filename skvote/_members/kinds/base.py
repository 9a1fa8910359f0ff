"""What all kinds of member share."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import RandomState
from sklearn.base import BaseEstimator, ClassifierMixin

from ..._utils.types import Array, Data
from .importances import permutation_importances
from .layout import Layout, Rows

# Tuning on fewer held-out rows than this would overfit those rows.
_FEWEST_TO_TUNE_ON = 30


class Sample(NamedTuple):
    """Labelled rows. A weight counts as that many copies of its row."""

    rows: Rows
    truth: Array  # each row's class index
    weight: Array
    groups: Array | None = None  # an integer per row; folds keep a group together

    def log_loss(self, probabilities: Array) -> float:
        """Return the weighted mean log loss; 0 if there are no rows."""
        likelihood = probabilities[np.arange(len(self.truth)), self.truth]
        total_loss = -self.weight @ np.log(likelihood + 1e-9)  # avoid log(0)
        return float(total_loss / (self.weight.sum() or 1))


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
        sample_weight: Array | None = None,
        held_out: tuple[Data, Array, Array] | None = None,
        groups: Array | None = None,
    ) -> Self:
        """Fit the member on the encoded X, and compute its permutation importances.

        `self.layout` describes the features of X; if None, all are taken as numeric.
        `held_out` is the (X, y, sample_weight) of other rows, for tuning and for the
        importances. Rows that share a number in `groups` stay in one inner fold.
        """
        self.classes_, truth = np.unique(y, return_inverse=True)
        self.n_features_in_ = X.shape[1]
        self.layout_ = layout = self.layout or Layout.all_numeric(X.shape[1])
        weight = np.ones(len(y)) if sample_weight is None else sample_weight

        X_test, y_test, test_weight = held_out or (X[:0], y[:0], weight[:0])
        test_truth = np.searchsorted(self.classes_, y_test)
        if len(y_test) >= _FEWEST_TO_TUNE_ON:
            test = Sample(Rows(X_test, layout), test_truth, test_weight)
        else:  # an empty sample turns tuning off
            test = Sample(Rows(X[:0], layout), truth[:0], weight[:0])

        rng = RandomState(self.random_state)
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
