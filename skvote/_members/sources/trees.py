"""Ballots from scikit-learn's decision trees, read directly from their leaves."""

import numpy as np
from sklearn.utils import assert_all_finite

from ..._ballots.storage.base import Storage
from ..._ballots.storage.compact import CompactStorage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import as_float_matrix, rows_within_memory
from ..._utils.types import ALL, Array, Data, Index
from ..kinds import Projection
from ..kinds.compact_tree import values_at
from ..members import Members
from .base import BATCH_BYTES, BallotSource
from .forest import Forest, forest_of

_WORTH_SORTING = 2000  # rows times trees


def tree_source(members: Members, n_samples: int) -> "TreeSource | None":
    """Return a source that reads the members as trees, on dense X, if they all are."""
    forest = members.shortcut(forest_of)
    return None if forest is None else TreeSource(members, forest, n_samples)


class TreeSource(BallotSource):
    """Converts and checks X once for all trees. Many rows get compact storage."""

    def __init__(self, members: Members, forest: Forest, n_samples: int) -> None:
        super().__init__(members)
        self._forest, self._trees = forest, forest.trees
        # For few rows, a table of all leaves would be larger than dense ballots.
        use_leaf_table = (
            n_samples > 1 and 2 * n_samples * len(forest.trees) > forest.n_nodes
        )
        self._leaves = forest.leaves if use_leaf_table else None

    @property
    def bytes_per_sample(self) -> int:
        is_compact = self._leaves is not None
        return 12 * len(self._trees) if is_compact else super().bytes_per_sample

    def most_rows(self, X: Data) -> int:
        """Allow longer batches in compact storage, which takes less memory."""
        if self._leaves is None:
            return super().most_rows(X)
        n_features = X.shape[1] if hasattr(X, "shape") else len(X[0])
        bytes_per_row = (
            16 * len(self._trees) + 32 * len(self.members.classes) + 8 * n_features
        )
        return rows_within_memory(BATCH_BYTES, bytes_per_row)

    def prepare(self, X: Data) -> Data:
        """Convert X to float32, and validate it once for all trees."""
        X = as_float_matrix(X, (np.float32,), allow_nan=True)
        if not self._forest.allows_nan:
            assert_all_finite(X, input_name="X")
        # The compiled code would read past the end of a row that is too short.
        other_widths = self._forest.widths - {X.shape[1]}
        if other_widths:
            width = next(iter(other_widths))
            raise ValueError(f"X has {X.shape[1]} features, not {width}.")
        return X

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Return the probabilities at the leaves that the rows of X reach.

        One row uses the packed trees if possible. Otherwise the storage holds indices
        into the leaf table, or dense probabilities if there is no table.
        """
        trees, asked = self._trees[which], self.members.positions_to_ask(which)
        shape = (len(trees), len(X), len(self.members.classes))
        if len(X) == 1 and which is ALL and self._leaves is None:
            packed = self._forest.packed
            if packed is not None and not np.isnan(X).any():
                return DenseStorage(packed.probabilities(X[0])[:, None]), present
        if self._leaves is None:
            scores = np.zeros(shape)
            for i in asked:
                tree, columns = trees[i]
                scores[i] = values_at(tree, tree.apply(_inputs(X, columns)))
            return DenseStorage(scores), present
        entries = np.zeros(shape[:2], np.int32)
        entry_of_node = self._leaves.entry_of_node[which]
        order: Index = ALL
        for i in asked:
            tree, columns = trees[i]
            leaves = tree.apply(_inputs(X, columns))
            entries[i][order] = entry_of_node[i].take(leaves)
            if order is ALL and len(X) * len(asked) > _WORTH_SORTING:
                # Rows that share a leaf take like paths through the other trees. In
                # that order the processor predicts the branches, and is much quicker.
                index_dtype = np.min_scalar_type(tree.node_count)  # allows a radix sort
                order = np.argsort(leaves.astype(index_dtype), kind="stable")
                X = X.take(order, axis=0)
        return CompactStorage(self._leaves.table, entries), present


def _inputs(X: Array, columns: Array | Projection | None) -> Array:
    """Return what one tree splits on: X, some of its columns, or sums of them."""
    if columns is None:
        return X
    return columns(X) if callable(columns) else X.take(columns, axis=1)
