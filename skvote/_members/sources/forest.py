"""What is derived once from a set of fitted trees, so that they answer sooner."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse, vstack
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags

from ..._ballots.storage.base import cached_read_only
from ..._ballots.storage.compact import BallotTable
from ..._utils.types import Array, Estimator
from ..kinds import Projection
from ..kinds.compact_tree import CompactTree
from ..members import Members
from .base import BATCH_BYTES

# Exactly these: a subclass may predict in its own way.
TREES = (DecisionTreeClassifier, ExtraTreeClassifier)


def as_plain_tree(model: Estimator) -> Estimator:
    """Return the model if its leaves hold its probabilities, else None."""
    return model if type(model) in TREES and model.monotonic_cst is None else None


def forest_of(members: Members) -> "Forest | None":
    """Return the members as a forest, if they are all trees."""
    models = members.convert_each(as_plain_tree)
    if models is None:
        return None
    one_per_type = {
        (type(model), model.splitter): model for model, _ in models
    }.values()
    allows_nan = all(get_tags(model).input_tags.allow_nan for model in one_per_type)
    return Forest(models, members.classes, allows_nan)


class Leaves(NamedTuple):
    """The ballots that the leaves cast. The pure leaves of a class share one."""

    table: BallotTable
    entry_of_node: list[Array]  # for each tree: each leaf's row in the table


class PackedTrees(NamedTuple):
    """The nodes of all trees in shared arrays, which one row walks level by level.

    Node i has its children at ``children[2 * i]`` and ``children[2 * i + 1]``. A leaf
    is its own child, so that a tree that has ended stays where it is.
    """

    roots: Array
    feature: Array
    threshold: Array
    children: Array
    entry: Array  # each leaf's row in `ballots`
    ballots: Array
    depth: int
    sums: Any  # a sparse matrix that gives the oblique trees' sums, or None

    def probabilities(self, row: Array) -> Array:
        """Return each tree's probabilities, (n_trees, n_classes), for one row.

        The row must have no NaN. All trees descend together, one level per step.
        """
        node = self.roots
        row = row.astype(np.float64)
        if self.sums is not None:
            sums = self.sums @ row[: self.sums.shape[1]]
            row = np.concatenate([sums.astype(np.float32), row])
        feature, threshold, children = self.feature, self.threshold, self.children
        for level in range(self.depth):
            goes_right = row[feature[node]] > threshold[node]
            node, parent = children[node + node + goes_right], node
            # On every fourth level, stop if all trees have reached a leaf.
            if level % 4 == 3 and node.tobytes() == parent.tobytes():
                break
        return self.ballots[self.entry[node]]


class Forest:
    """Fitted trees, each with its columns of X, a `Projection`, or None for all."""

    def __init__(
        self,
        models: list[tuple[Estimator, Any]],
        classes: Array,
        allows_nan: bool = False,
    ) -> None:
        self.trees = [(model.tree_, columns) for model, columns in models]
        self.classes, self.allows_nan = classes, allows_nan
        self.n_nodes = sum(tree.node_count for tree, _ in self.trees)
        self.widths = {
            tree.n_features for tree, columns in self.trees if columns is None
        }

    @cached_read_only
    def leaves(self) -> Leaves | None:
        """A table of all leaves' probabilities; None if it would be too large."""
        n_classes = n_ballots = len(self.classes)
        ballots = [np.eye(n_classes)]
        entry_of_node = []
        for tree, _ in self.trees:
            entry, impure_values = _ballots_of(tree, n_classes)
            # The first n_classes table rows serve all pure leaves. This tree's impure
            # leaves go after those of the earlier trees.
            entry = np.where(entry < n_classes, entry, entry + (n_ballots - n_classes))
            n_ballots += impure_values.shape[0]
            if 8 * n_classes * n_ballots > BATCH_BYTES / 2:
                return None
            ballots.append(
                impure_values.toarray() if issparse(impure_values) else impure_values
            )
            entry_of_node.append(entry)
        return Leaves(BallotTable(np.vstack(ballots), self.classes), entry_of_node)

    @cached_read_only
    def packed(self) -> PackedTrees | None:
        """All trees in shared arrays; None if predicting tree by tree is faster."""
        depth = max(tree.max_depth for tree, _ in self.trees)
        # One level of the walk takes about as long as asking one tree.
        if depth > len(self.trees) or self.leaves is None:
            return None
        roots = np.cumsum([0] + [tree.node_count for tree, _ in self.trees[:-1]])
        sums, inputs = _stack_projections(self.trees)
        features, children = [], []
        for root, (tree, _), columns in zip(roots, self.trees, inputs, strict=True):
            child_pairs = np.c_[tree.children_left, tree.children_right]
            # A leaf (child index -1) becomes its own child.
            children.append(
                root
                + np.where(
                    child_pairs < 0, np.indices(child_pairs.shape)[0], child_pairs
                )
            )
            features.append(columns[tree.feature.clip(0)])
        return PackedTrees(
            roots=roots,
            feature=np.concatenate(features),
            threshold=np.concatenate([tree.threshold for tree, _ in self.trees]),
            children=np.concatenate(children).ravel(),
            entry=np.concatenate(self.leaves.entry_of_node),
            ballots=self.leaves.table.ballots.scores[0],
            depth=depth,
            sums=sums,
        )


def _ballots_of(tree: Any, n_classes: int) -> tuple[Array, Any]:
    """Return each leaf's table index, and the probabilities of the impure leaves.

    As in `CompactTree`, a pure leaf's index is its class, and impure leaves are
    numbered from `n_classes`.
    """
    if isinstance(tree, CompactTree):
        return tree.ballots
    leaves = np.flatnonzero(tree.children_left < 0)
    values = tree.value[leaves, 0]
    entry = np.zeros(tree.node_count, dtype=np.int32)
    entry[leaves] = values.argmax(axis=1)
    impure = np.unique(np.flatnonzero((values > 0) & (values != 1)) // n_classes)
    entry[leaves[impure]] = n_classes + np.arange(len(impure))
    return entry, values[impure]


def _stack_projections(trees: list[tuple[Any, Any]]) -> tuple[Any, list[Array]]:
    """Return the oblique trees' stacked projection matrix, and each tree's columns.

    The columns index a row that has all projected features first, followed by X. The
    matrix is None if no tree is oblique.
    """
    projections = [
        selection for _, selection in trees if isinstance(selection, Projection)
    ]
    n_projected = sum(projection.directions.shape[1] for projection in projections)
    width = max((projection.columns.max() + 1 for projection in projections), default=0)
    blocks, inputs = [], []
    start = 0
    for tree, selection in trees:
        if not isinstance(selection, Projection):
            columns = np.arange(tree.n_features) if selection is None else selection
            inputs.append(n_projected + columns)
            continue
        block = csr_array(selection.directions.T)
        placed = block.data, selection.columns[block.indices], block.indptr
        blocks.append(csr_array(placed, shape=(block.shape[0], width)))
        inputs.append(start + np.arange(block.shape[0]))
        start += block.shape[0]
    return vstack(blocks, format="csr") if blocks else None, inputs
