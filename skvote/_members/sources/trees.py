"""Ballots from scikit-learn's decision trees, read directly from their leaves."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import assert_all_finite, get_tags

from ..._ballots.storage.base import Storage
from ..._ballots.storage.compact import BallotTable, CompactStorage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import as_floats, rows_within
from ..._utils.resolve import resolve
from ..._utils.types import ALL, Array, Data, Estimator, Index
from ..members import Members
from .base import BATCH_BYTES, BallotSource

# Exactly these: a subclass may predict in its own way.
TREES = (DecisionTreeClassifier, ExtraTreeClassifier)
_WORTH_SORTING = 2000  # rows times trees


def tree_source(members: Members, n_samples: float) -> "TreeSource | None":
    """Return a source that reads the members as trees, on dense X, if they all are."""
    found = members.each_as(as_plain_tree)
    return None if found is None else TreeSource(members, found, n_samples)


def as_plain_tree(model: Estimator) -> Estimator:
    """Return the model if its leaves hold its probabilities, else None."""
    return model if type(model) in TREES and model.monotonic_cst is None else None


class TreeSource(BallotSource):
    """Converts and checks X once for all trees. Many rows get compact storage."""

    def __init__(
        self, members: Members, trees: list[tuple[Estimator, Any]], n_samples: float
    ) -> None:
        super().__init__(members)
        self._trees = [(tree.tree_, columns) for tree, columns in trees]
        self._table: BallotTable | None = None
        if n_samples > 1:
            n_nodes = sum(tree.node_count for tree, _ in self._trees)
            if 2 * n_samples * len(trees) > n_nodes:
                self._tabulate_leaves()

    def _tabulate_leaves(self) -> None:
        """List the leaves' ballots; the pure leaves of a class share one."""
        classes, n_classes = self.members.classes, len(self.members.classes)
        ballots, n_ballots = [], n_classes
        self._entry_of_node = []
        for tree, _ in self._trees:
            leaves = np.flatnonzero(tree.children_left < 0)
            values = tree.value[leaves, 0]
            entry = np.zeros(tree.node_count, dtype=np.int32)
            entry[leaves] = values.argmax(axis=1)
            mixed = np.unique(np.flatnonzero((values > 0) & (values != 1)) // n_classes)
            entry[leaves[mixed]] = n_ballots + np.arange(len(mixed))
            n_ballots += len(mixed)
            if n_ballots > rows_within(BATCH_BYTES / 2, 8 * n_classes):
                return
            ballots.append(values[mixed])
            self._entry_of_node.append(entry)
        self._table = BallotTable(np.vstack([np.eye(n_classes), *ballots]), classes)

    def is_current(self, members: Members) -> bool:
        """Return True if these members still have the very trees that it read."""
        now = members.each_as(as_plain_tree) or []
        return [model.tree_ for model, _ in now] == [tree for tree, _ in self._trees]

    @property
    def bytes_per_sample(self) -> int:
        is_compact = self._table is not None
        return 12 * len(self._trees) if is_compact else super().bytes_per_sample

    def most_rows(self, X: Data) -> int:
        """Allow longer batches in compact storage, which takes less memory."""
        if self._table is None:
            return super().most_rows(X)
        width = X.shape[1] if hasattr(X, "shape") else len(X[0])
        per_row = 16 * len(self._trees) + 32 * len(self.members.classes) + 8 * width
        return rows_within(BATCH_BYTES, per_row)

    def prepare(self, X: Data) -> Data:
        """Convert to what the trees compare, and check it for them."""
        X = as_floats(X, (np.float32,), allow_nan=True)
        if np.isnan(X).any():
            models = [resolve(member).model for member in self.members.estimators]
            kinds = {(type(tree), tree.splitter): tree for tree in models}.values()
            if not all(get_tags(tree).input_tags.allow_nan for tree in kinds):
                assert_all_finite(X, input_name="X")
        for tree, columns in self._trees:
            # The compiled code would read past the end of a row that is too short.
            width = X.shape[1] if columns is None else len(columns)
            if width != tree.n_features:
                raise ValueError(f"X has {width} features, not {tree.n_features}.")
        return X

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        trees, asked = self._trees[which], self.members.asked(which)
        shape = (len(trees), len(X), len(self.members.classes))
        if self._table is None:
            scores = np.zeros(shape)
            rows = scores[:, :, None]  # in the shape of `tree.value`
            for i in asked:
                tree, columns = trees[i]
                leaves = tree.apply(X if columns is None else X.take(columns, 1))
                tree.value.take(leaves, 0, rows[i], "clip")
            return DenseStorage(scores), present
        entries = np.zeros(shape[:2], np.int32)
        entry_of_node = self._entry_of_node[which]
        order: Index = ALL
        for i in asked:
            tree, columns = trees[i]
            leaves = tree.apply(X if columns is None else X.take(columns, 1))
            entries[i][order] = entry_of_node[i].take(leaves)
            if order is ALL and len(X) * len(asked) > _WORTH_SORTING:
                # Rows that share a leaf take like paths through the other trees. In
                # that order the processor predicts the branches, and is much quicker.
                small = np.min_scalar_type(tree.node_count)  # allows a radix sort
                order = np.argsort(leaves.astype(small), kind="stable")
                X = X.take(order, axis=0)
        return CompactStorage(self._table, entries), present
