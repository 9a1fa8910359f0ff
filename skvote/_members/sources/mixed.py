"""Ballots from the forest's members: its trees directly, and the others beside them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..._ballots.storage.base import Storage
from ..._ballots.storage.compact import BallotTable, CompactStorage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import rows_within_memory
from ..._utils.types import ALL, Array, Data
from ..kinds import ObliqueTree, Projection, Rows, TreeMember
from ..members import Members
from .base import BATCH_BYTES, BallotSource
from .forest import Forest
from .trees import TreeSource


class _Split(NamedTuple):
    is_tree: Array
    trees: Members
    forest: Forest


def _split(members: Members) -> _Split | None:
    """Separate a forest's trees from its other members; None if it has no trees.

    The trees' input is the raw feature values followed by the range-limited values.
    Oblique trees use the latter, so their columns are shifted.
    """
    is_tree = np.array(
        [isinstance(estimator, TreeMember) for estimator in members.estimators]
    )
    if not is_tree.any():
        return None
    trees = members.take(np.flatnonzero(is_tree))
    models = []
    for member in trees.estimators:
        shifted = None
        if isinstance(member, ObliqueTree):
            columns, directions = member.projection_
            shifted = Projection(columns + member.layout_.n_values, directions)
        models.append((member, shifted))
    return _Split(is_tree, trees, Forest(models, members.classes))


def mixed_source(members: Members, X: Data) -> "MixedSource | None":
    """Return a source for a forest's members, unless the user's X is sparse."""
    if not members.kinds:
        return None
    if issparse(X) and X.shape[1] == members.estimators[0].layout_.n_values:
        return None
    split = members.shortcut(_split)
    return None if split is None else MixedSource(members, split, X.shape[0])


class MixedSource(BallotSource):
    """Combines the ballots of a forest's trees with those of its other members."""

    def __init__(self, members: Members, split: _Split, n_samples: int) -> None:
        super().__init__(members)
        self._is_tree = split.is_tree
        trees = replace(
            split.trees,
            weights=members.weights[split.is_tree],
            skips_weightless=members.skips_weightless,
        )
        self._trees = TreeSource(trees, split.forest, n_samples)

    @property
    def bytes_per_sample(self) -> int:
        n_floats = np.count_nonzero(~self._is_tree) * (len(self.members.classes) + 2)
        return self._trees.bytes_per_sample + 8 * int(n_floats)

    def most_rows(self, X: Data) -> int:
        by_ballots = rows_within_memory(BATCH_BYTES, 2 * self.bytes_per_sample)
        # Non-tree members need a few hundred temporary floats per row, plus features.
        per_row = 2048 + 64 * self.members.estimators[0].layout_.n_values
        return min(by_ballots, rows_within_memory(BATCH_BYTES, per_row))

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Predict with trees and other members separately, and merge their outputs."""
        rows = Rows(X, self.members.estimators[0].layout_)
        X = np.concatenate([rows.values, rows.bounded], axis=1)
        is_tree = self._is_tree[which]
        n_classes = len(self.members.classes)
        tree_slice = which
        if which is not ALL:
            start, stop, _ = which.indices(len(self._is_tree))
            tree_slice = slice(*(self._is_tree[:end].sum() for end in (start, stop)))
        non_trees = np.flatnonzero(~is_tree)
        asked = self.members.positions_to_ask(which)
        estimators = self.members.estimators[which]
        scores = np.zeros((len(non_trees), len(X), n_classes))
        for member_scores, i in zip(scores, non_trees.tolist(), strict=True):
            if i in asked:
                member_scores[:] = estimators[i].probabilities(rows)
        tree_storage, _ = self._trees.read(X, tree_slice, None, n_jobs)
        if not isinstance(tree_storage, CompactStorage):
            joined = np.empty((len(is_tree), len(X), n_classes))
            joined[is_tree], joined[non_trees] = tree_storage.scores, scores
            return DenseStorage(joined), present
        # Keep the storage compact: append each non-tree ballot to the table of leaves.
        leaves = tree_storage.table.ballots.scores[0]
        table = np.concatenate([leaves, scores.reshape(-1, n_classes)])
        entries = np.empty((len(is_tree), len(X)), np.int32)
        entries[is_tree] = tree_storage.entries
        entries[non_trees] = np.arange(len(leaves), len(table)).reshape(-1, len(X))
        storage = CompactStorage(BallotTable(table, self.members.classes), entries)
        return storage, present
