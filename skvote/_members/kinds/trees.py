"""Fully grown trees, which win on clean measurements."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy.sparse import issparse
from sklearn.tree import DecisionTreeClassifier

from ..._utils.types import Array, Data
from .arrays import by_class, promising_columns
from .base import ForestMember, Sample
from .compact_tree import CompactTree
from .layout import Rows, dense_columns

# These bound an oblique tree's work, however wide X is.
_OBLIQUE_COLUMNS, _DIRECTIONS = 64, 32
# Added to each variance, so that columns which barely vary do not decide alone.
_OBLIQUE_RIDGE = 1e-4


class Projection(NamedTuple):
    """Weighted sums of some columns of X."""

    columns: Array
    directions: Array  # shape (len(columns), n_projected)

    def __call__(self, X: Data) -> Array:
        values = dense_columns(X, self.columns)
        # Summed in float64, the float32 result is the same in any batch, and in ONNX.
        return (values.astype(np.float64) @ self.directions).astype(np.float32)


class TreeMember(ForestMember):
    """A decision tree, which is kept as `tree_`."""

    settings: ClassVar[dict[str, Any]]

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        X = self.inputs(train.rows)
        tree = DecisionTreeClassifier(
            criterion="entropy", random_state=self.random_state, **self.settings
        )
        tree.fit(X, train.truth, train.weight, check_input=issparse(X))
        self.tree_ = CompactTree(tree.tree_)

    def probabilities(self, rows: Rows) -> Array:
        return self.tree_.values_at(self.tree_.apply(self.inputs(rows)))

    def inputs(self, rows: Rows) -> Data:
        """Return what the tree splits on."""
        return rows.values.astype(np.float32, copy=False)


class GreedyTree(TreeMember):
    """A tree that takes the best split among most of the features."""

    kind = "greedy"
    settings: ClassVar = {"max_features": 0.7}


class RandomTree(TreeMember):
    """A tree that takes the best of some random splits."""

    kind = "random"
    settings: ClassVar = {"splitter": "random", "max_features": 0.5}


class ObliqueTree(RandomTree):
    """A tree with random splits, on linear discriminants of the columns.

    Each discriminant separates two random classes, using a random set of columns.
    """

    kind = "oblique"

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Draw random Fisher discriminants, and fit the tree on the projections."""
        X, truth, weight = train.rows.bounded, train.truth, train.weight
        columns = promising_columns(X, truth, weight, _OBLIQUE_COLUMNS, rng)
        sizes, means, residuals = by_class(dense_columns(X, columns), truth, weight)
        n_features = len(columns)
        n_directions = min(max(n_features, 6), _DIRECTIONS)
        subset_sizes = np.exp(
            rng.uniform(np.log(min(2, n_features)), np.log(n_features), n_directions)
        )
        is_used = (
            rng.rand(n_directions, n_features).argsort(axis=1)
            < subset_sizes.round()[:, None]
        )
        # Draw two classes per direction, in proportion to the square root of their
        # size.
        class_order = (
            rng.exponential(size=(n_directions, len(sizes))) / sizes**0.5
        ).argsort(axis=1)
        mean_differences = (
            means[class_order[:, 0]] - means[class_order[:, min(1, len(sizes) - 1)]]
        )
        covariances = (
            residuals.T
            @ residuals
            / sizes.sum()
            * is_used[:, None]
            * is_used[..., None]
        )
        covariances += _OBLIQUE_RIDGE * np.eye(n_features)
        directions = np.linalg.solve(
            covariances, (mean_differences * is_used)[..., None]
        )[..., 0].T
        directions /= np.linalg.norm(directions, axis=0).clip(1e-12)

        self.projection_ = Projection(columns, directions)
        super().learn(train, test, rng)

    def inputs(self, rows: Rows) -> Data:
        return self.projection_(rows.bounded)
