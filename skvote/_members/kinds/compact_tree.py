"""A decision tree with just what a prediction needs."""

from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array

from ..._ballots.storage.base import cached_read_only
from ..._utils.types import Array, Data


class CompactTree:
    """Stands in for a scikit-learn tree on finite float32, under the same names.

    scikit-learn keeps 64 bytes for each node, and a number for each class. This keeps
    about six bytes, and for each leaf only the classes that it has. The nodes are in
    depth-first order, so a left child follows its parent.
    """

    def __init__(self, tree: Any) -> None:
        self.n_features, self.max_depth = tree.n_features, tree.max_depth
        self.is_split = tree.children_left >= 0
        splits, leaves = np.flatnonzero(self.is_split), np.flatnonzero(~self.is_split)
        self.split_feature = _small(tree.feature[splits])
        self.split_threshold = rounded_down(tree.threshold[splits])
        self.split_right = _small(tree.children_right[splits] - splits)
        values = tree.value[leaves, 0]
        leaf, label = np.nonzero(values)
        self.n_classes = values.shape[1]
        self.labels = _small(label)
        self.n_labels = _small(np.bincount(leaf))  # in each leaf
        # A pure leaf's probability is 1, so only those of impure leaves are stored.
        self.shares = values[leaf, label][self.n_labels[leaf] > 1]

    @property
    def node_count(self) -> int:
        return len(self.is_split)

    @property
    def feature(self) -> Array:
        return self._by_node(self.split_feature, np.intp)

    @property
    def threshold(self) -> Array:
        return self._by_node(self.split_threshold, np.float64)

    @property
    def children_left(self) -> Array:
        return np.where(self.is_split, np.arange(1, self.node_count + 1), -1)

    @property
    def children_right(self) -> Array:
        return self._by_node(np.flatnonzero(self.is_split) + self.split_right, np.intp)

    @property
    def missing_go_to_left(self) -> Array:
        return np.zeros(self.node_count, np.uint8)

    def apply(self, X: Data) -> Array:
        """Return the leaf that each row ends in."""
        return self._compiled.apply(check_array(X, "csr") if issparse(X) else X)

    def values_at(self, leaves: Array) -> Array:
        """Return the class probabilities at `leaves`, (n_leaves, n_classes)."""
        entry, table = self.ballots
        entries = entry[leaves]
        impure = np.flatnonzero(entries >= self.n_classes)
        values = np.zeros((len(leaves), self.n_classes))
        values[np.arange(len(leaves)), entries.clip(max=self.n_classes - 1)] = 1
        values[impure] = table[entries[impure] - self.n_classes].toarray()
        return values

    @cached_read_only
    def ballots(self) -> tuple[Array, Any]:
        """An entry per node, and a sparse table of impure leaves' probabilities.

        A pure leaf's entry is its class. An impure leaf's entry is `n_classes` plus its
        row in the table.
        """
        is_impure = self.n_labels > 1
        ends = self.n_labels.cumsum(dtype=np.intp)
        entry = np.zeros(self.node_count, np.int32)
        impure_entries = self.n_classes - 1 + is_impure.cumsum()
        entry[~self.is_split] = np.where(
            is_impure, impure_entries, self.labels[ends - 1]
        )
        labels = self.labels[np.repeat(is_impure, self.n_labels)]
        starts = np.r_[0, self.n_labels[is_impure].cumsum(dtype=np.intp)]
        return entry, csr_array(
            (self.shares, labels, starts), (len(starts) - 1, self.n_classes)
        )

    @cached_read_only
    def _compiled(self) -> Any:
        """A scikit-learn tree with these nodes but no values, for its fast `apply`."""
        # The Tree class is private, so build one through its pickle protocol.
        tree_class, (_, *shape), state = _smallest_tree().__reduce__()
        nodes = np.zeros(self.node_count, state["nodes"].dtype)
        nodes["left_child"] = self.children_left
        nodes["right_child"] = self.children_right
        nodes["feature"], nodes["threshold"] = self.feature, self.threshold
        sizes = {"max_depth": self.max_depth, "node_count": self.node_count}
        tree = tree_class(self.n_features, *shape)
        tree.__setstate__(
            sizes | {"nodes": nodes, "values": np.zeros((len(nodes), 1, 1))}
        )
        return tree

    def _by_node(self, of_splits: Array, dtype: type) -> Array:
        """Spread one value for each split over all nodes, with -1 at the leaves."""
        values: Array = np.full(self.node_count, -1, dtype)
        values[self.is_split] = of_splits
        return values

    def __getstate__(self) -> dict[str, Any]:
        derived = "ballots", "_compiled"
        return {
            name: value for name, value in vars(self).items() if name not in derived
        }


def values_at(tree: Any, leaves: Array) -> Array:
    """Return the class probabilities at `leaves` of a compact or scikit-learn tree."""
    if isinstance(tree, CompactTree):
        return tree.values_at(leaves)
    return tree.value.take(leaves, axis=0)[:, 0]


def rounded_down(thresholds: Array) -> Array:
    """Round thresholds down to float32, which preserves splits on float32 inputs."""
    rounded = thresholds.astype(np.float32)
    lower = np.nextafter(rounded, np.float32(-np.inf))
    return np.where(rounded > thresholds, lower, rounded)


def _small(numbers: Array) -> Array:
    """Convert non-negative integers to the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


@cache
def _smallest_tree() -> Any:
    return DecisionTreeClassifier().fit([[0]], [0]).tree_
