"""Fully grown trees, which win on clean measurements."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy.sparse import issparse
from sklearn.tree import DecisionTreeClassifier

from ..._utils.types import Array, Data
from .arrays import ClassStatistics, class_statistics, draw_informative_columns
from .base import ForestMember, Sample
from .compact_tree import CompactTree
from .layout import Rows, dense_columns

# These bound an oblique tree's work, however wide X is.
_OBLIQUE_COLUMNS, _MOST_DIRECTIONS = 64, 32
_FEWEST_DIRECTIONS = 6  # so that a narrow X still gives the tree a choice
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
        """Grow a full tree on `train`, and keep a compact copy. Nothing is tuned."""
        X = self.inputs(train.rows)
        tree = DecisionTreeClassifier(
            criterion="entropy", random_state=self.random_state, **self.settings
        )
        # Dense inputs are finite float32 already. Sparse ones need converting to CSC.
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
        columns = draw_informative_columns(X, truth, weight, _OBLIQUE_COLUMNS, rng)
        statistics = class_statistics(dense_columns(X, columns), truth, weight)
        self.projection_ = Projection(columns, _draw_discriminants(statistics, rng))
        super().learn(train, test, rng)

    def inputs(self, rows: Rows) -> Data:
        return self.projection_(rows.bounded)


def _draw_discriminants(statistics: ClassStatistics, rng: RandomState) -> Array:
    """Return Fisher discriminants as unit vectors, of shape (n_features, n_directions).

    Each separates two random classes, using a random subset of the features.
    """
    sizes, means, residuals = statistics
    n_features = means.shape[1]
    n_directions = min(max(n_features, _FEWEST_DIRECTIONS), _MOST_DIRECTIONS)
    is_used = _draw_feature_subsets(n_directions, n_features, rng)
    first_class, second_class = _draw_class_pairs(n_directions, sizes, rng)

    # Solve `covariance @ direction = mean_difference` for all directions at once.
    # An unused feature is zeroed on both sides, so its coefficient becomes 0.
    mean_differences = (means[first_class] - means[second_class]) * is_used
    pooled_covariance = residuals.T @ residuals / sizes.sum()
    covariances = pooled_covariance * is_used[:, None] * is_used[..., None]
    covariances += _OBLIQUE_RIDGE * np.eye(n_features)
    directions = np.linalg.solve(covariances, mean_differences[..., None])[..., 0].T
    directions /= np.linalg.norm(directions, axis=0).clip(1e-12)  # equal means give 0
    return directions


def _draw_feature_subsets(n_subsets: int, n_features: int, rng: RandomState) -> Array:
    """Return a random (n_subsets, n_features) mask, with log-uniform subset sizes."""
    log_sizes = rng.uniform(np.log(min(2, n_features)), np.log(n_features), n_subsets)
    random_ranks = rng.rand(n_subsets, n_features).argsort(axis=1)
    return random_ranks < np.exp(log_sizes).round()[:, None]


def _draw_class_pairs(
    n_pairs: int, class_sizes: Array, rng: RandomState
) -> tuple[Array, Array]:
    """Return the first and the second class of random pairs, favouring large classes.

    A class's chance is in proportion to the square root of its size.
    """
    n_classes = len(class_sizes)
    # Sorting exponential draws divided by weights samples without replacement.
    keys = rng.exponential(size=(n_pairs, n_classes)) / class_sizes**0.5
    drawn = keys.argsort(axis=1)
    second = min(1, n_classes - 1)  # a lone class is paired with itself
    return drawn[:, 0], drawn[:, second]
