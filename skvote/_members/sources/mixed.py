"""Ballots from the forest's members: its trees directly, and the others beside them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..._ballots.storage.base import Storage
from ..._ballots.storage.compact import BallotTable, CompactStorage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import rows_within_memory
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import ALL, Array, Data
from ..kinds import ObliqueTree, Projection, Rows, TreeMember
from ..members import Members
from .base import BATCH_BYTES, BallotSource
from .forest import Forest
from .trees import TreeSource

# About what the members other than trees need for temporary arrays, for each row.
_WORKING_BYTES_PER_ROW, _WORKING_BYTES_PER_FEATURE = 2048, 64


class _TreeSubset(NamedTuple):
    """Those of a forest's members that are single trees."""

    is_tree: Array  # a mask over all members
    members: Members
    forest: Forest


def _find_trees(members: Members) -> _TreeSubset | None:
    """Return the single trees among a forest's members; None if there are none."""
    is_tree = np.array([isinstance(model, TreeMember) for model in members.estimators])
    if not is_tree.any():
        return None
    trees = members.take(np.flatnonzero(is_tree))
    models = [(tree, _shifted_projection(tree)) for tree in trees.estimators]
    return _TreeSubset(is_tree, trees, Forest(models, members.classes))


def _shifted_projection(tree: TreeMember) -> Projection | None:
    """Return an oblique tree's projection, for the input that all trees share.

    That input has the raw features, and then the same features limited to their
    training range. Oblique trees project the latter. Other trees get None.
    """
    if not isinstance(tree, ObliqueTree):
        return None
    columns, directions = tree.projection_
    return Projection(columns + tree.layout_.n_values, directions)


def mixed_source(members: Members, X: Data) -> "MixedSource | None":
    """Return a fast source of ballots for the members of a `VotingForestClassifier`.

    Return None for other members, or if the user's X, before encoding, is sparse.
    """
    is_voting_forest = bool(members.kinds)
    if not is_voting_forest:
        return None
    # The encoded X is also sparse if the user's X has text columns. Then it has a
    # feature for each word, after the `n_values` other features.
    if issparse(X) and X.shape[1] == members.estimators[0].layout_.n_values:
        return None
    trees = members.fast_path_data(_find_trees)
    return None if trees is None else MixedSource(members, trees, X.shape[0])


class MixedSource(BallotSource):
    """Combines the ballots of a forest's trees with those of its other members."""

    def __init__(self, members: Members, trees: _TreeSubset, n_samples: int) -> None:
        """Set up a source for the `trees` among `members`, for so many samples."""
        super().__init__(members)
        self._is_tree = trees.is_tree
        # `trees` is cached, and so may have been found under other weights.
        tree_members = replace(
            trees.members,
            weights=members.weights[trees.is_tree],
            skips_weightless=members.skips_weightless,
        )
        self._tree_source = TreeSource(tree_members, trees.forest, n_samples)

    @property
    def bytes_per_sample(self) -> int:
        n_others = int(np.count_nonzero(~self._is_tree))
        # Each other member has its scores, a weight, and a row number in the table.
        n_floats = n_others * (len(self.members.classes) + 2)
        return self._tree_source.bytes_per_sample + FLOAT64_BYTES * n_floats

    def most_rows(self, X: Data) -> int:
        """Return how many rows fit in a batch, with ballots and working space."""
        n_features = self.members.estimators[0].layout_.n_values  # all but text's words
        working_bytes = _WORKING_BYTES_PER_ROW + _WORKING_BYTES_PER_FEATURE * n_features
        ballot_bytes = 2 * self.bytes_per_sample  # merging them makes a copy
        return min(
            rows_within_memory(BATCH_BYTES, ballot_bytes),
            rows_within_memory(BATCH_BYTES, working_bytes),
        )

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Predict with trees and other members separately, and merge their outputs."""
        rows = Rows(X, self.members.estimators[0].layout_)  # all members share a layout
        # Oblique trees read the range-limited values, and the other trees the raw ones.
        tree_X = np.concatenate([rows.values, rows.bounded], axis=1)
        other_scores = self._predict_with_others(rows, which)
        which_trees = ALL if which is ALL else self._as_slice_of_trees(which)
        from_trees, _ = self._tree_source.read(
            tree_X, which_trees, present=None, n_jobs=n_jobs
        )
        is_tree = self._is_tree[which]
        if isinstance(from_trees, CompactStorage):
            classes = self.members.classes
            return _merge_compact(from_trees, other_scores, is_tree, classes), present
        scores = np.empty((len(is_tree), *other_scores.shape[1:]))
        scores[is_tree], scores[~is_tree] = from_trees.scores, other_scores
        return DenseStorage(scores), present

    def _predict_with_others(self, rows: Rows, which: slice) -> Array:
        """Return the probabilities of the members in `which` that are not trees.

        The shape is (n_others, n_rows, n_classes). A member that is not asked gets 0.
        """
        others = np.flatnonzero(~self._is_tree[which]).tolist()
        asked = self.members.positions_to_ask(which)
        estimators = self.members.estimators[which]
        scores = np.zeros((len(others), rows.X.shape[0], len(self.members.classes)))
        for member_scores, i in zip(scores, others, strict=True):
            if i in asked:
                member_scores[:] = estimators[i].probabilities(rows)
        return scores

    def _as_slice_of_trees(self, which: slice) -> slice:
        """Convert a slice of all members to one that counts only the trees."""
        start, stop, _ = which.indices(len(self._is_tree))
        return slice(self._is_tree[:start].sum(), self._is_tree[:stop].sum())


def _merge_compact(
    from_trees: CompactStorage, other_scores: Array, is_tree: Array, classes: Array
) -> CompactStorage:
    """Return all members' ballots, by appending the others' to the trees' leaf table.

    `other_scores` has shape (n_others, n_rows, n_classes). The mask `is_tree` says in
    which order the trees and the others come.
    """
    n_others, n_rows, n_classes = other_scores.shape
    leaf_scores = from_trees.table.scores  # shape (n_leaf_ballots, n_classes)
    table = np.concatenate([leaf_scores, other_scores.reshape(-1, n_classes)])
    ballot_ids = np.empty((len(is_tree), n_rows), np.int32)  # indices into `table`
    ballot_ids[is_tree] = from_trees.entries
    appended_ids = np.arange(len(leaf_scores), len(table))
    ballot_ids[~is_tree] = appended_ids.reshape(n_others, n_rows)
    return CompactStorage(BallotTable(table, classes), ballot_ids)
