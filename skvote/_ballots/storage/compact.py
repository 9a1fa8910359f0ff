"""Store each ballot as a row number in a table of the ballots that can occur."""

from collections.abc import Sequence
from math import prod
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ..._utils.limits import check_memory_limit
from ..._utils.types import Array, Index
from ..ballots import Ballots, unchecked_ballots
from ..kernels import with_fast_layout
from ..points import Points, confidences, first_choices, is_cacheable, places
from .base import Storage, cached_read_only, read_only


class BallotTable:
    """The ballots that can occur, with the points that each gives, computed once."""

    def __init__(self, scores: Array, classes: Array) -> None:
        # Each row of the table is held as one sample of a single member.
        self.ballots = unchecked_ballots(scores[None], classes)
        self._points: dict[Points, Array] = {}

    @property
    def scores(self) -> Array:
        """The scores of every ballot: shape (n_ballots, n_classes)."""
        return self.ballots.scores[0]

    def lookup(self, points: Points) -> Array:
        """Return what the function `points` gives each class on each ballot.

        The shape is (n_ballots, n_classes): [0] drops the axis of the single member.
        """
        if not is_cacheable(points):
            return np.asarray(points(self.ballots))[0]
        if points not in self._points:
            self._points[points] = np.ascontiguousarray(points(self.ballots)[0])
        return self._points[points]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.scores, self.ballots.classes)


class CompactStorage(Storage):
    """For members, such as trees, that choose their ballots from a fixed list.

    `entries`, of shape (n_members, n_samples), holds each ballot's row in the table.
    Ranking is done once per row of the table, and adding up needs no tensor.
    """

    chunk_bytes = 16 * 2**20  # most rules never write these scores out

    def __init__(self, table: BallotTable, entries: Array) -> None:
        self.table = table
        self.entries = read_only(entries)
        self.shape = (*entries.shape, table.ballots.shape[2])
        self.score_range = table.ballots.score_range

    @cached_read_only
    def scores(self) -> Array:
        return self._dense_points(confidences)

    @cached_read_only
    def first_choices(self) -> Array:
        return self._dense_points(first_choices)

    @cached_read_only
    def places(self) -> Array:
        return with_fast_layout(self._dense_points(places))

    @cached_read_only
    def sort_keys(self) -> Array:
        return self.places

    def take(self, index: Index, axis: int) -> Self:
        entries = self.entries[:, index] if axis else self.entries[index]
        return type(self)(self.table, entries)

    def join(self, others: Sequence[Self], axis: int) -> Self:
        """Append more members (axis 0) or more samples (axis 1).

        A storage's `entries` are row numbers in its `table` of possible ballots.
        """
        storages = (self, *others)
        if all(other.table is self.table for other in others):
            entries = [storage.entries for storage in storages]
            return type(self)(self.table, np.concatenate(entries, axis))
        # Stack the tables, and shift each storage's row numbers past the earlier ones.
        tables = [storage.table.scores for storage in storages]
        offsets = np.cumsum([0, *map(len, tables[:-1])]).tolist()
        entries = [
            storage.entries + offset
            for storage, offset in zip(storages, offsets, strict=True)
        ]
        stacked = BallotTable(np.concatenate(tables), self.table.ballots.classes)
        return type(self)(stacked, np.concatenate(entries, axis))

    def total_of(self, points: Points, ballots: Ballots) -> Array:
        return self._weight_per_table_row(ballots.weights) @ self.table.lookup(points)

    def merge_equal(self, weights: Array) -> tuple[Self, Array]:
        """Merge each sample's identical ballots into one with their summed weight.

        Return the new storage and its weights, of shape (max_distinct, n_samples).
        Samples with fewer distinct ballots are padded with ballots of weight 0.
        """
        # Sparse, with a row per sample and a column for each ballot in the table.
        weight_per_ballot = self._weight_per_table_row(weights)
        weight_per_ballot.sum_duplicates()
        n_distinct = np.diff(weight_per_ballot.indptr)
        # Shape (n_samples, max_distinct): True for a real ballot, False for padding.
        is_used = np.arange(n_distinct.max()) < n_distinct[:, None]
        entries = np.zeros(is_used.shape, np.int32)  # each ballot's index in the table
        entries[is_used] = weight_per_ballot.indices
        merged_weights = np.zeros(is_used.shape)
        merged_weights[is_used] = weight_per_ballot.data
        return type(self)(self.table, entries.T), merged_weights.T.copy()

    @property
    def bytes_per_sample(self) -> int:
        return self.shape[0] * self.entries.itemsize

    def _dense_points(self, points: Points) -> Array:
        """Return every ballot's points: shape (n_members, n_samples, n_classes)."""
        table_points = self.table.lookup(points)  # a row for each possible ballot
        what = "Writing out {} members' ballots on {} samples and {} classes"
        advice = "Take fewer samples at once"
        n_bytes = table_points.itemsize * prod(self.shape)
        check_memory_limit(n_bytes, what.format(*self.shape), advice)
        return table_points.take(self.entries, axis=0)

    def _weight_per_table_row(self, weights: Array) -> csr_array:
        """Return the weight cast for each of the table's ballots, on each sample.

        The shape is (n_samples, n_table_rows). Members that cast the same ballot are
        stored as duplicates in the sparse matrix, not yet summed.
        """
        n_members, n_samples, _ = self.shape
        n_table_rows = self.table.ballots.shape[1]
        # Each sample's row stores one weight per member, in the column of the ballot
        # that it cast, which `entries` holds.
        indptr = np.arange(n_samples + 1, dtype=self.entries.dtype) * n_members
        data, indices = weights.T.flatten(), self.entries.T.flatten()
        return csr_array((data, indices, indptr), shape=(n_samples, n_table_rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.table, self.entries)
