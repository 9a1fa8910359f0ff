"""A decision tree with just what a prediction needs."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array

from ..._ballots.storage.base import cached_read_only
from ..._utils.types import Array, Data


class LeafBallots(NamedTuple):
    """The class probabilities at one tree's leaves, without a row for each pure leaf.

    A pure leaf has one class, which is its ballot id. An impure leaf's ballot id is
    n_classes plus its row in `impure_probabilities`.
    """

    ballot_ids: Array  # one for each node; meaningless at a split
    impure_probabilities: Data  # shape (n_impure_leaves, n_classes); dense or sparse


class CompactTree:
    """Stands in for a scikit-learn tree on finite float32, under the same names.

    scikit-learn keeps 64 bytes for each node, and a number for each class. This keeps
    about six bytes, and for each leaf only the classes that it has. The nodes are in
    depth-first order, so a left child follows its parent.
    """

    def __init__(self, tree: Any) -> None:
        """Compress the `tree_` of a fitted scikit-learn classifier."""
        self.n_features, self.max_depth = tree.n_features, tree.max_depth
        self.is_split = tree.children_left >= 0
        splits, leaves = np.flatnonzero(self.is_split), np.flatnonzero(~self.is_split)
        self.split_feature = _as_smallest_integers(tree.feature[splits])
        # Rounded down to float32, a threshold splits float32 inputs just as before.
        self.split_threshold = rounded_down(tree.threshold[splits])
        # How many nodes after each split its right child comes. Its left one is next.
        self.split_right = _as_smallest_integers(tree.children_right[splits] - splits)

        probabilities = tree.value[leaves, 0]
        self.n_classes = probabilities.shape[1]
        leaf, label = np.nonzero(probabilities)
        # The classes that occur in each leaf, leaf after leaf; and how many each has.
        self.labels = _as_smallest_integers(label)
        self.n_labels = _as_smallest_integers(np.bincount(leaf))
        # Their probabilities, except in the leaves with one class, where it is 1.
        self.shares = probabilities[leaf, label][self.n_labels[leaf] > 1]

    @property
    def node_count(self) -> int:
        return len(self.is_split)

    @property
    def feature(self) -> Array:
        return self._expand_to_nodes(self.split_feature, np.intp)

    @property
    def threshold(self) -> Array:
        return self._expand_to_nodes(self.split_threshold, np.float64)

    @property
    def children_left(self) -> Array:
        return np.where(self.is_split, np.arange(1, self.node_count + 1), -1)

    @property
    def children_right(self) -> Array:
        right_children = np.flatnonzero(self.is_split) + self.split_right
        return self._expand_to_nodes(right_children, np.intp)

    @property
    def missing_go_to_left(self) -> Array:
        return np.zeros(self.node_count, np.uint8)

    def apply(self, X: Data) -> Array:
        """Return the leaf that each row ends in."""
        return self._sklearn_tree.apply(check_array(X, "csr") if issparse(X) else X)

    def values_at(self, leaves: Array) -> Array:
        """Return the class probabilities at `leaves`, (n_leaves, n_classes)."""
        id_of_node, impure_probabilities = self.leaf_ballots
        ids, n_classes = id_of_node[leaves], self.n_classes
        values = np.zeros((len(leaves), n_classes))
        # A pure leaf's id is its class. Treat all as pure, then overwrite the others.
        values[np.arange(len(leaves)), ids.clip(max=n_classes - 1)] = 1
        impure = np.flatnonzero(ids >= n_classes)
        values[impure] = impure_probabilities[ids[impure] - n_classes].toarray()
        return values

    @cached_read_only
    def leaf_ballots(self) -> LeafBallots:
        """The leaves' class probabilities, unpacked so that a node can look them up.

        A pure leaf's ballot id is its class. Impure ones are numbered from n_classes.
        """
        is_impure = self.n_labels > 1
        # `labels` lists the classes that occur in each leaf, leaf after leaf.
        last_labels = self.labels[self.n_labels.cumsum(dtype=np.intp) - 1]
        impure_ids = self.n_classes - 1 + is_impure.cumsum()
        ballot_ids = np.zeros(self.node_count, np.int32)
        ballot_ids[~self.is_split] = np.where(is_impure, impure_ids, last_labels)

        impure_labels = self.labels[np.repeat(is_impure, self.n_labels)]
        indptr = np.r_[0, self.n_labels[is_impure].cumsum(dtype=np.intp)]
        shape = len(indptr) - 1, self.n_classes
        impure_probabilities = csr_array((self.shares, impure_labels, indptr), shape)
        return LeafBallots(ballot_ids, impure_probabilities)

    @cached_read_only
    def _sklearn_tree(self) -> Any:
        """A scikit-learn tree with these nodes but no values, for its fast `apply`."""
        # The Tree class is private, so build one through its pickle protocol.
        tree_class, (_, *output_sizes), state = _one_leaf_tree().__reduce__()
        nodes = np.zeros(self.node_count, state["nodes"].dtype)
        nodes["left_child"] = self.children_left
        nodes["right_child"] = self.children_right
        nodes["feature"], nodes["threshold"] = self.feature, self.threshold
        new_state = {
            "max_depth": self.max_depth,
            "node_count": self.node_count,
            "nodes": nodes,
            "values": np.zeros((len(nodes), 1, 1)),  # one output with one class
        }
        tree = tree_class(self.n_features, *output_sizes)
        tree.__setstate__(new_state)
        return tree

    def _expand_to_nodes(self, split_values: Array, dtype: type) -> Array:
        """Spread one value for each split over all nodes, with -1 at the leaves."""
        values: Array = np.full(self.node_count, -1, dtype)
        values[self.is_split] = split_values
        return values

    def __getstate__(self) -> dict[str, Any]:
        cached = "leaf_ballots", "_sklearn_tree"
        return {name: value for name, value in vars(self).items() if name not in cached}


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


def _as_smallest_integers(numbers: Array) -> Array:
    """Convert non-negative integers to the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


@cache
def _one_leaf_tree() -> Any:
    return DecisionTreeClassifier().fit([[0]], [0]).tree_
