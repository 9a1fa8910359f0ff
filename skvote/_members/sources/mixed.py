"""Ballots from the forest's members: its trees directly, and the others beside them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._ballots.storage.base import Storage
from ..._ballots.storage.compact import BallotTable, CompactStorage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import rows_within
from ..._utils.types import ALL, Array, Data
from ..kinds import ObliqueTree, Projection
from ..known_range import KnownRange
from ..members import Members
from .base import BATCH_BYTES, BallotSource
from .forest import TREES, Forest
from .trees import TreeSource


class _Split(NamedTuple):
    is_tree: Array
    trees: Members
    forest: Forest
    known_range: KnownRange | None


def _split(members: Members) -> _Split | None:
    """Find the trees. They get X, and to its right X within the known range."""
    ranges = (getattr(member, "known_range", None) for member in members.estimators)
    known_range = next(filter(None, ranges), None)
    shift = 0 if known_range is None else len(known_range.low)
    trees: list[tuple[Any, Any]] = []
    is_tree = []
    for member in members.estimators:
        if type(member) is ObliqueTree:
            columns, directions = member.projection_
            trees.append((member.estimator_, Projection(columns + shift, directions)))
        elif type(member) in TREES:
            trees.append((member, None))
        is_tree.append(type(member) in (ObliqueTree, *TREES))
    if not trees:
        return None
    own = members.take(np.flatnonzero(is_tree))
    return _Split(np.array(is_tree), own, Forest(trees, members.classes), known_range)


def mixed_source(members: Members, n_samples: int) -> "MixedSource | None":
    """Return a source for a forest's members, on its encoded and dense X."""
    found = members.shortcut(_split) if members.kinds else None
    return None if found is None else MixedSource(members, found, n_samples)


class MixedSource(BallotSource):
    """Adds the ballots of the members that are no trees to the trees' storage."""

    def __init__(self, members: Members, split: _Split, n_samples: int) -> None:
        super().__init__(members)
        self._is_tree, skips = split.is_tree, members.skips_weightless
        trees = replace(
            split.trees, weights=members.weights[split.is_tree], skips_weightless=skips
        )
        self._known_range = split.known_range
        self._trees = TreeSource(trees, split.forest, n_samples)

    @property
    def bytes_per_sample(self) -> int:
        n_floats = np.count_nonzero(~self._is_tree) * (len(self.members.classes) + 2)
        return self._trees.bytes_per_sample + 8 * int(n_floats)

    def most_rows(self, X: Data) -> int:
        by_ballots = rows_within(BATCH_BYTES, 2 * self.bytes_per_sample)
        return min(by_ballots, self._trees.most_rows(X))

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        is_tree, n_classes = self._is_tree[which], len(self.members.classes)
        among_trees = which
        if which is not ALL:
            start, stop, _ = which.indices(len(self._is_tree))
            among_trees = slice(*(self._is_tree[:end].sum() for end in (start, stop)))
        others, asked = np.flatnonzero(~is_tree), self.members.asked(which)
        scores, estimators = (
            np.zeros((len(others), len(X), n_classes)),
            self.members.estimators[which],
        )
        within = X
        if self._known_range is not None:
            within = self._known_range(X)
            X = np.concatenate([X, within], axis=1)
        for own, i in zip(scores, others.tolist(), strict=True):
            if i in asked:
                own[:] = estimators[i].probabilities(within)
        trees, _ = self._trees.read(X, among_trees, None, n_jobs)
        if not isinstance(trees, CompactStorage):
            joined = np.empty((len(is_tree), len(X), n_classes))
            joined[is_tree], joined[others] = trees.scores, scores
            return DenseStorage(joined), present
        leaves = trees.table.ballots.scores[0]
        table = np.concatenate([leaves, scores.reshape(-1, n_classes)])
        entries = np.empty((len(is_tree), len(X)), np.int32)
        entries[is_tree] = trees.entries
        entries[others] = np.arange(len(leaves), len(table)).reshape(-1, len(X))
        return CompactStorage(
            BallotTable(table, self.members.classes), entries
        ), present
