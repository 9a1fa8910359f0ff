"""Ballots from scikit-learn's decision trees, read directly from their leaves."""

import numpy as np
from sklearn.utils import assert_all_finite

from ..._ballots.storage.base import Storage
from ..._ballots.storage.compact import CompactStorage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import as_float_matrix, rows_within_memory
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import ALL, Array, Data, Index
from ..kinds.compact_tree import values_at
from ..members import Members
from .base import BATCH_BYTES, BallotSource
from .forest import Forest, LeafTable, TreeInput, forest_of

_WORTH_SORTING = 2000  # rows times trees
# A compact ballot is stored as an int32 row of the leaf table, and a float64 weight.
_STORED_BYTES_PER_TREE = 4 + FLOAT64_BYTES
# About what it takes to read and count one row in compact storage.
_WORKING_BYTES_PER_TREE, _WORKING_BYTES_PER_CLASS = 16, 32


def tree_source(members: Members, n_samples: int) -> "TreeSource | None":
    """Return a source that reads the members as trees, on dense X, if they all are."""
    forest = members.fast_path_data(forest_of)
    return None if forest is None else TreeSource(members, forest, n_samples)


class TreeSource(BallotSource):
    """Converts and checks X once for all trees. Many rows get compact storage."""

    def __init__(self, members: Members, forest: Forest, n_samples: int) -> None:
        """Choose between dense ballots and indices into a table of the leaves."""
        super().__init__(members)
        self._forest, self._trees = forest, forest.trees
        # The table pays only if there are more ballots to cast than leaves. A single
        # row has its own shortcut, in `read`.
        n_ballots, n_leaves = n_samples * len(forest.trees), forest.n_nodes / 2
        use_leaf_table = n_samples > 1 and n_ballots > n_leaves
        self._leaf_table = forest.leaf_table if use_leaf_table else None

    @property
    def bytes_per_sample(self) -> int:
        if self._leaf_table is None:
            return super().bytes_per_sample
        return _STORED_BYTES_PER_TREE * len(self._trees)

    def most_rows(self, X: Data) -> int:
        """Return how many rows fit in a batch: more, if the leaf table is used."""
        if self._leaf_table is None:
            return super().most_rows(X)
        n_features = X.shape[1] if hasattr(X, "shape") else len(X[0])
        bytes_per_row = (
            _WORKING_BYTES_PER_TREE * len(self._trees)
            + _WORKING_BYTES_PER_CLASS * len(self.members.classes)
            + FLOAT64_BYTES * n_features
        )
        return rows_within_memory(BATCH_BYTES, bytes_per_row)

    def prepare(self, X: Data) -> Data:
        """Convert X to float32, and validate it once for all trees."""
        X = as_float_matrix(X, (np.float32,), allow_nan=True)
        if not self._forest.allows_nan:
            assert_all_finite(X, input_name="X")
        # The compiled code would read past the end of a row that is too short.
        unmet_widths = self._forest.expected_widths - {X.shape[1]}
        if unmet_widths:
            width = next(iter(unmet_widths))
            raise ValueError(f"X has {X.shape[1]} features, not {width}.")
        return X

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Return the probabilities at the leaves that X reaches, in the trees `which`.

        The mask of who votes, `present`, is returned as it is: a tree rejects no row.
        """
        if self._leaf_table is not None:
            return self._read_compact(X, which, self._leaf_table), present
        if len(X) == 1 and which is ALL:
            packed = self._forest.packed  # walks all trees at once, but not past a NaN
            if packed is not None and not np.isnan(X).any():
                scores = packed.probabilities(X[0])[:, None]  # (n_trees, 1, n_classes)
                return DenseStorage(scores), present
        return self._read_dense(X, which), present

    def _read_dense(self, X: Array, which: slice) -> DenseStorage:
        """Apply the trees `which` one by one, and store their probabilities in full."""
        trees = self._trees[which]
        scores = np.zeros((len(trees), len(X), len(self.members.classes)))
        for i in self.members.positions_to_ask(which):
            tree, tree_input = trees[i]
            scores[i] = values_at(tree, tree.apply(_tree_features(X, tree_input)))
        return DenseStorage(scores)

    def _read_compact(
        self, X: Array, which: slice, leaf_table: LeafTable
    ) -> CompactStorage:
        """Apply the trees `which`; store each ballot as an index into `leaf_table`."""
        trees, asked = self._trees[which], self.members.positions_to_ask(which)
        ballot_id_of_node = leaf_table.table_rows[which]  # an array for each tree
        ballot_ids = np.zeros((len(trees), len(X)), np.int32)
        is_worth_sorting = len(X) * len(asked) > _WORTH_SORTING
        order: Index = ALL  # the original position of each row of X
        for i in asked:
            tree, tree_input = trees[i]
            leaves = tree.apply(_tree_features(X, tree_input))
            ballot_ids[i][order] = ballot_id_of_node[i].take(leaves)
            if is_worth_sorting and order is ALL:
                # Sort X by the first tree's leaves. Rows that share one take like paths
                # through the other trees, so the processor predicts their branches.
                index_dtype = np.min_scalar_type(tree.node_count)  # allows a radix sort
                order = np.argsort(leaves.astype(index_dtype), kind="stable")
                X = X.take(order, axis=0)
        return CompactStorage(leaf_table.table, ballot_ids)


def _tree_features(X: Array, tree_input: TreeInput) -> Array:
    """Return what one tree splits on: X, some of its columns, or sums of them."""
    if tree_input is None:
        return X
    return tree_input(X) if callable(tree_input) else X.take(tree_input, axis=1)
