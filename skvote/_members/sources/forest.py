"""What is derived once from a set of fitted trees, so that they answer sooner."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse, vstack
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags

from ..._ballots.storage.base import cached_read_only
from ..._ballots.storage.compact import BallotTable
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import Array, Data, Estimator
from ..kinds import Projection
from ..kinds.compact_tree import CompactTree, LeafBallots
from ..members import Members
from .base import BATCH_BYTES

# Exactly these: a subclass may predict in its own way.
SKLEARN_TREE_TYPES = (DecisionTreeClassifier, ExtraTreeClassifier)
_MOST_TABLE_BYTES = BATCH_BYTES / 2

# What a tree splits on: some columns of X, weighted sums of columns, or None for X.
TreeInput: TypeAlias = Array | Projection | None


def as_probability_tree(model: Estimator) -> Estimator:
    """Return the model if reading its leaves can replace `predict_proba`, else None."""
    if type(model) not in SKLEARN_TREE_TYPES:
        return None
    # In older scikit-learn, a monotonic tree refuses NaN although its tags allow it.
    return model if model.monotonic_cst is None else None


def forest_of(members: Members) -> "Forest | None":
    """Return the members as a forest, if they are all scikit-learn trees."""
    models = members.convert_models(as_probability_tree)
    if models is None:
        return None
    # Tags are slow to get, and support for NaN depends on the type and the splitter.
    examples = {(type(model), model.splitter): model for model, _ in models}
    tags = map(get_tags, examples.values())
    allows_nan = all(tag.input_tags.allow_nan for tag in tags)
    return Forest(models, members.classes, allows_nan)


class LeafTable(NamedTuple):
    """The ballots that all trees' leaves cast. The pure leaves of a class share one."""

    table: BallotTable
    table_rows: list[Array]  # for each tree, by node: a leaf's row in the table


class PackedTrees(NamedTuple):
    """The nodes of all trees in shared arrays, which one row walks level by level.

    Node i has its children at ``children[2 * i]`` and ``children[2 * i + 1]``. A leaf
    is its own child, so that a tree that has ended stays where it is.
    """

    roots: Array
    feature: Array
    threshold: Array
    children: Array
    ballot_of_node: Array  # each leaf's row in `ballots`
    ballots: Array  # shape (n_ballots, n_classes)
    depth: int
    projection: Data  # a sparse matrix that gives the oblique trees' features, or None

    def probabilities(self, row: Array) -> Array:
        """Return each tree's probabilities, (n_trees, n_classes), for one row of X.

        The row must have no NaN. All trees descend together, one level per step.
        """
        row = row.astype(np.float64)
        if self.projection is not None:
            # Oblique trees split on weighted sums, which go before the row's values.
            projected = self.projection @ row[: self.projection.shape[1]]
            row = np.concatenate([projected.astype(np.float32), row])
        feature, threshold, children = self.feature, self.threshold, self.children
        nodes = self.roots  # where each tree is
        for level in range(self.depth):
            goes_right = row[feature[nodes]] > threshold[nodes]
            parents = nodes
            # Node i's children are at 2 * i and 2 * i + 1. Adding is the quicker way.
            nodes = children[parents + parents + goes_right]
            # A leaf is its own child. On every fourth level, stop if no tree has moved.
            if level % 4 == 3 and nodes.tobytes() == parents.tobytes():
                break
        return self.ballots[self.ballot_of_node[nodes]]


class Forest:
    """Fitted trees, with the tables that speed up their predictions."""

    def __init__(
        self,
        models: Sequence[tuple[Estimator, TreeInput]],
        classes: Array,
        allows_nan: bool = False,
    ) -> None:
        """Take models that have a `tree_`, each with what it takes from X."""
        self.trees = [(model.tree_, tree_input) for model, tree_input in models]
        self.classes, self.allows_nan = classes, allows_nan
        self.n_nodes = sum(tree.node_count for tree, _ in self.trees)
        # How many columns X must have, according to the trees that take all of it.
        self.expected_widths = {
            tree.n_features for tree, tree_input in self.trees if tree_input is None
        }

    @cached_read_only
    def leaf_table(self) -> LeafTable | None:
        """A table of all leaves' probabilities; None if it would be too large.

        Its first n_classes rows serve all pure leaves. A row for each impure leaf
        follows, tree after tree.
        """
        n_classes = len(self.classes)
        blocks = [np.eye(n_classes)]
        ballot_ids_by_tree = []  # for each tree, by node: a leaf's row in the table
        n_impure = 0  # in the trees so far
        for tree, _ in self.trees:
            # `own_ids` has each node's row in a table of this tree alone.
            own_ids, impure_ballots = _leaf_ballots(tree, n_classes)
            is_pure = own_ids < n_classes
            ballot_ids_by_tree.append(np.where(is_pure, own_ids, own_ids + n_impure))
            n_impure += impure_ballots.shape[0]
            table_bytes = FLOAT64_BYTES * n_classes * (n_classes + n_impure)
            if table_bytes > _MOST_TABLE_BYTES:
                return None
            is_sparse = issparse(impure_ballots)
            blocks.append(impure_ballots.toarray() if is_sparse else impure_ballots)
        table = BallotTable(np.vstack(blocks), self.classes)
        return LeafTable(table, ballot_ids_by_tree)

    @cached_read_only
    def packed(self) -> PackedTrees | None:
        """All trees in shared arrays, for single rows; None if that would be slower."""
        trees = [tree for tree, _ in self.trees]
        depth = max(tree.max_depth for tree in trees)
        # One level of the packed walk takes about as long as asking one tree.
        if depth > len(trees) or self.leaf_table is None:
            return None
        table, ballot_ids_by_tree = self.leaf_table
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        positions_by_tree = _feature_positions(self.trees)
        features, children = [], []
        for tree, root, positions in zip(trees, roots, positions_by_tree, strict=True):
            # A leaf's feature is negative. Any valid one will do in its place.
            features.append(positions[tree.feature.clip(0)])
            children.append(root + _child_pairs(tree))
        return PackedTrees(
            roots=roots,
            feature=np.concatenate(features),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            children=np.concatenate(children).ravel(),
            ballot_of_node=np.concatenate(ballot_ids_by_tree),
            ballots=table.scores,
            depth=depth,
            projection=_stack_projections(_projections_of(self.trees)),
        )


def _leaf_ballots(tree: Any, n_classes: int) -> LeafBallots:
    """Return a ballot id for each node, and the probabilities of the impure leaves.

    A pure leaf's id is its class, and impure leaves are numbered from `n_classes`.
    `tree` is a compact tree, or the `tree_` of a scikit-learn classifier.
    """
    if isinstance(tree, CompactTree):
        return tree.leaf_ballots
    leaves = np.flatnonzero(tree.children_left < 0)
    probabilities = tree.value[leaves, 0]
    # The cells that are neither 0 nor 1, as flat indices: leaf * n_classes + class.
    fractional = np.flatnonzero((probabilities > 0) & (probabilities != 1))
    impure = np.unique(fractional // n_classes)
    ballot_ids = np.zeros(tree.node_count, dtype=np.int32)
    ballot_ids[leaves] = probabilities.argmax(axis=1)
    ballot_ids[leaves[impure]] = n_classes + np.arange(len(impure))
    return LeafBallots(ballot_ids, probabilities[impure])


def _child_pairs(tree: Any) -> Array:
    """Return each node's left and right child, (n_nodes, 2); a leaf is its own."""
    children = np.c_[tree.children_left, tree.children_right]
    own_index = np.arange(tree.node_count)[:, None]
    return np.where(children < 0, own_index, children)


def _projections_of(trees: list[tuple[Any, TreeInput]]) -> list[Projection]:
    return [tree_input for _, tree_input in trees if isinstance(tree_input, Projection)]


def _feature_positions(trees: list[tuple[Any, TreeInput]]) -> list[Array]:
    """Return, for each tree, where its features are in one row that all trees share.

    That row has the projected features of each oblique tree in turn, and then X.
    """
    projections = _projections_of(trees)
    start_of_X = sum(projection.directions.shape[1] for projection in projections)
    positions = []
    n_placed = 0  # the projected features so far
    for tree, tree_input in trees:
        if isinstance(tree_input, Projection):
            n_projected = tree_input.directions.shape[1]
            positions.append(n_placed + np.arange(n_projected))
            n_placed += n_projected
        elif tree_input is None:
            positions.append(start_of_X + np.arange(tree.n_features))
        else:
            positions.append(start_of_X + tree_input)
    return positions


def _stack_projections(projections: list[Projection]) -> csr_array | None:
    """Return one matrix, (n_projected, n_columns), that applies all the projections.

    Its columns are those of X, up to the last that is used. None if there are none.
    """
    if not projections:
        return None
    n_columns = max(projection.columns.max() + 1 for projection in projections)
    blocks = []
    for columns, directions in projections:
        block = csr_array(directions.T)
        # Renumber the block's columns from the projection's own to those of X.
        csr_parts = block.data, columns[block.indices], block.indptr
        blocks.append(csr_array(csr_parts, shape=(block.shape[0], n_columns)))
    return vstack(blocks, format="csr")
