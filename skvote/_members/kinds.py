"""The forest's own members. They take its encoded X: finite, and about unit scale."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from .._ballots.kernels import shares
from .._utils.types import Array, Data
from .known_range import KnownRange

# These bound a member's work, however wide X is.
_OBLIQUE_COLUMNS, _DIRECTIONS, _QUADRATIC_COLUMNS = 64, 32, 32
# Added to each variance, so that columns which barely vary do not decide alone.
_OBLIQUE_RIDGE, _QUADRATIC_RIDGE = 1e-4, 1e-2
_CACHE_BYTES = 2**19


class Projection(NamedTuple):
    """Weighted sums of some columns of X."""

    columns: Array
    directions: Array  # shape (len(columns), n_sums)

    def __call__(self, X: Data) -> Array:
        own = _dense_columns(X, self.columns)
        # Summed in float64, the float32 result is the same in any batch, and in ONNX.
        return (own.astype(np.float64) @ self.directions).astype(np.float32)


class ForestMember(ClassifierMixin, BaseEstimator):
    """A member that computes with values, which it first brings into a known range.

    A weight counts as that many copies of a row.
    """

    feature_importances_: Array
    known_range: KnownRange | None = None

    def __init__(
        self, known_range: KnownRange | None = None, random_state: int | None = None
    ) -> None:
        self.known_range = known_range
        self.random_state = random_state

    def fit(self, X: Data, y: Array, sample_weight: Array | None = None) -> Self:
        self.classes_, truth = np.unique(y, return_inverse=True)
        self.n_features_in_ = X.shape[1]
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self.feature_importances_ = np.zeros(X.shape[1])
        self._learn(
            self._within_range(X), truth, weight, RandomState(self.random_state)
        )
        return self

    def predict(self, X: Data) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Data) -> Array:
        return self.probabilities(self._within_range(X))

    def probabilities(self, X: Data) -> Array:
        """Do `predict_proba` on rows that are within the known range already."""
        raise NotImplementedError

    def _within_range(self, X: Data) -> Data:
        return X if self.known_range is None else self.known_range(X)

    def _learn(self, X: Data, truth: Array, weight: Array, rng: RandomState) -> None:
        raise NotImplementedError


class ObliqueTree(ForestMember):
    """A tree with random splits, on linear discriminants of the columns.

    Each discriminant parts two random classes, and uses a random set of the columns.
    """

    def _learn(self, X: Data, truth: Array, weight: Array, rng: RandomState) -> None:
        columns = _promising_columns(X, truth, weight, _OBLIQUE_COLUMNS, rng)
        sizes, means, residuals = _by_class(_dense_columns(X, columns), truth, weight)
        width = len(columns)
        n_sums = min(max(width, 6), _DIRECTIONS)
        lengths = np.exp(rng.uniform(np.log(min(2, width)), np.log(width), n_sums))
        used = rng.rand(n_sums, width).argsort(axis=1) < lengths.round()[:, None]
        # Each sum gets two random classes, with chances by the roots of their sizes.
        drawn = (rng.exponential(size=(n_sums, len(sizes))) / sizes**0.5).argsort(1)
        gaps = means[drawn[:, 0]] - means[drawn[:, min(1, len(sizes) - 1)]]
        spread = residuals.T @ residuals / sizes.sum() * used[:, None] * used[..., None]
        spread += _OBLIQUE_RIDGE * np.eye(width)
        directions = np.linalg.solve(spread, (gaps * used)[..., None])[..., 0].T
        directions /= np.linalg.norm(directions, axis=0).clip(1e-12)

        self.projection_ = Projection(columns, directions)
        self.estimator_ = DecisionTreeClassifier(
            criterion="entropy",
            splitter="random",
            max_features=0.5,
            random_state=self.random_state,
        ).fit(self.projection_(X), truth, weight, check_input=False)
        own = self.estimator_.tree_.compute_feature_importances()
        self.feature_importances_[columns] = own @ shares(abs(directions.T))

    def probabilities(self, X: Data) -> Array:
        return self.estimator_.predict_proba(self.projection_(X), check_input=False)


class QuadraticMember(ForestMember):
    """One normal distribution for each class. Small classes borrow the common shape."""

    def _learn(self, X: Data, truth: Array, weight: Array, rng: RandomState) -> None:
        self.columns_ = _promising_columns(X, truth, weight, _QUADRATIC_COLUMNS, rng)
        own, width = _dense_columns(X, self.columns_), len(self.columns_)
        sizes, means, residuals = _by_class(own, truth, weight)
        ends = np.bincount(truth).cumsum()[:-1]
        scatter = np.array(
            [r.T @ r for r in np.split(residuals[truth.argsort()], ends)]
        )
        borrowed = width / 2  # rows' worth of the shape that all classes share
        scatter += borrowed * scatter.sum(axis=0) / sizes.sum()
        spread = scatter / (sizes + borrowed)[:, None, None]
        spread += _QUADRATIC_RIDGE * np.eye(width)
        whiten = np.linalg.inv(np.linalg.cholesky(spread))
        # Times a row and a 1, this gives its whitened difference from each class's
        # mean.
        centres = np.einsum("cij,cj->ci", whiten, means)
        self.coef_ = np.c_[whiten.reshape(-1, width), -centres.ravel()]
        self.intercept_ = np.log(sizes) + np.log(np.einsum("cii->ci", whiten)).sum(1)
        variances = np.einsum("cii->ci", spread)
        contrast = means.var(axis=0) / variances.mean(axis=0) + np.log(variances).var(0)
        self.feature_importances_[self.columns_] = shares(contrast)

    def probabilities(self, X: Data) -> Array:
        own = np.ones((X.shape[0], len(self.columns_) + 1))
        own[:, :-1] = _dense_columns(X, self.columns_)
        distances = np.empty((len(self.classes_), len(own)))
        step = max(64, _CACHE_BYTES // (8 * len(self.coef_)))
        for start in range(0, len(own), step):
            rows = slice(start, start + step)
            white = self.coef_ @ own[rows].T
            white = white.reshape(len(distances), len(self.columns_), -1)
            np.einsum("ckn,ckn->cn", white, white, out=distances[:, rows])
        return _softmax(self.intercept_[:, None] - distances / 2)


class LinearMember(ForestMember):
    """A logistic regression on all columns, with a fixed number of steps."""

    def _learn(self, X: Data, truth: Array, weight: Array, rng: RandomState) -> None:
        n_classes = len(self.classes_)
        self.coef_ = np.zeros((X.shape[1], n_classes))
        self.intercept_ = np.zeros(n_classes)
        if n_classes == 1:
            return
        # A member need not be the best fit: the combiner judges it as it is.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(max_iter=50).fit(X, truth, weight)
        given = slice(-len(model.coef_), None)  # of two classes, only the second
        self.coef_[:, given], self.intercept_[given] = model.coef_.T, model.intercept_
        self.feature_importances_ = shares((self.coef_**2).sum(axis=1))

    def probabilities(self, X: Data) -> Array:
        return _softmax(self.coef_.T @ X.T + self.intercept_[:, None])


def _softmax(logits: Array) -> Array:
    """Return a row for each sample. `logits` has a column for each, for speed."""
    logits -= logits.max(axis=0)
    odds = np.exp(np.maximum(logits, -300), out=logits)  # underflows would be slow
    odds /= odds.sum(axis=0)
    return odds.T


def _dense_columns(X: Data, columns: Array) -> Array:
    if issparse(X):
        return X[:, columns].toarray()
    return X if len(columns) == X.shape[1] else X.take(columns, axis=1)


def _class_means(X: Data, truth: Array, weight: Array) -> tuple[Array, Array]:
    """Return each class's weight, and its mean row."""
    sizes = np.bincount(truth, weight)
    part = (weight / sizes[truth]).astype(X.dtype)
    means: Any = csr_array((part, truth, np.arange(len(truth) + 1))).T @ X
    return sizes, (means.toarray() if issparse(means) else means).astype(np.float64)


def _by_class(X: Array, truth: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Return `_class_means`, and the rows less their means, times their root weight."""
    sizes, means = _class_means(X, truth, weight)
    return sizes, means, (X - means[truth]) * np.sqrt(weight)[:, None]


def _promising_columns(
    X: Data, truth: Array, weight: Array, most: int, rng: RandomState
) -> Array:
    """Draw at most so many columns, each by how far the classes' means differ in it."""
    if X.shape[1] <= most:
        return np.arange(X.shape[1])
    sizes, means = _class_means(X, truth, weight)
    between = sizes @ (means - sizes @ means / sizes.sum()) ** 2
    chances = shares(between + between.mean() / 10 + 1e-12)
    return np.sort(rng.choice(X.shape[1], most, replace=False, p=chances))
