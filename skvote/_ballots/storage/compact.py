"""Store each ballot as a row number in a table of the ballots that can occur."""

from collections.abc import Sequence
from math import prod
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ..._utils.limits import check_memory_limit
from ..._utils.types import Array, Index
from ..ballots import Ballots, unchecked_ballots
from ..kernels import longer_axis_inside
from ..points import Points, confidences, first_choices, is_cacheable, places
from .base import Storage, cached_read_only, frozen


class BallotTable:
    """The ballots that can occur, with the points that each gives, computed once."""

    def __init__(self, scores: Array, classes: Array) -> None:
        self.ballots = unchecked_ballots(scores[None], classes)
        self._points: dict[Points, Array] = {}

    def lookup(self, points: Points) -> Array:
        """Return the points of every ballot: shape (n_ballots, n_classes)."""
        if not is_cacheable(points):
            return np.asarray(points(self.ballots))[0]
        if points not in self._points:
            self._points[points] = np.ascontiguousarray(points(self.ballots)[0])
        return self._points[points]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ballots.scores[0], self.ballots.classes)


class CompactStorage(Storage):
    """For members, such as trees, that choose their ballots from a fixed list.

    `entries`, of shape (n_members, n_samples), holds one integer for a whole ballot.
    Ranking is done once per row of the table, and adding up needs no tensor.
    """

    chunk_bytes = 16 * 2**20  # most rules never write these scores out

    def __init__(self, table: BallotTable, entries: Array) -> None:
        self.table = table
        self.entries = frozen(entries)
        self.shape = (*entries.shape, table.ballots.shape[2])
        self.score_range = table.ballots.score_range

    @cached_read_only
    def scores(self) -> Array:
        return self._written_out(confidences)

    @cached_read_only
    def first_choices(self) -> Array:
        return self._written_out(first_choices)

    @cached_read_only
    def places(self) -> Array:
        return longer_axis_inside(self._written_out(places))

    @cached_read_only
    def sort_keys(self) -> Array:
        return self.places

    def take(self, index: Index, axis: int) -> Self:
        entries = self.entries[:, index] if axis else self.entries[index]
        return type(self)(self.table, entries)

    def join(self, others: Sequence[Self], axis: int) -> Self:
        """Concatenate storages along `axis`, merging their tables if those differ."""
        parts = (self, *others)
        table = self.table
        entries = [part.entries for part in parts]
        if any(part.table is not table for part in others):
            table_scores = [part.table.ballots.scores[0] for part in parts]
            offsets = np.cumsum([0, *map(len, table_scores[:-1])]).tolist()
            entries = [
                part_entries + offset
                for part_entries, offset in zip(entries, offsets, strict=True)
            ]
            table = BallotTable(np.concatenate(table_scores), table.ballots.classes)
        return type(self)(table, np.concatenate(entries, axis))

    def total_of(self, points: Points, ballots: Ballots) -> Array:
        return self._weight_by_entry(ballots.weights) @ self.table.lookup(points)

    def merge_equal(self, weights: Array) -> tuple[Self, Array]:
        """Merge each sample's identical ballots into one with their summed weight.

        Samples with fewer distinct ballots are padded with ballots of weight 0.
        """
        entry_weights = self._weight_by_entry(weights)
        entry_weights.sum_duplicates()
        n_distinct = np.diff(entry_weights.indptr)
        is_used = np.arange(n_distinct.max()) < n_distinct[:, None]
        entries, merged_weights = (
            np.zeros(is_used.shape, np.int32),
            np.zeros(is_used.shape),
        )
        entries[is_used], merged_weights[is_used] = (
            entry_weights.indices,
            entry_weights.data,
        )
        return type(self)(self.table, entries.T), merged_weights.T.copy()

    @property
    def bytes_per_sample(self) -> int:
        return self.shape[0] * self.entries.itemsize

    def _written_out(self, points: Points) -> Array:
        """Return every ballot's points: shape (n_members, n_samples, n_classes)."""
        table = self.table.lookup(points)
        what = "Writing out {} members' ballots on {} samples and {} classes"
        n_bytes = table.itemsize * prod(self.shape)
        check_memory_limit(
            n_bytes, what.format(*self.shape), "Take fewer samples at once"
        )
        return table.take(self.entries, axis=0)

    def _weight_by_entry(self, weights: Array) -> csr_array:
        """Return each sample's weight on each table row: (n_samples, n_entries).

        Members that cast the same ballot appear as duplicate entries, not yet summed.
        """
        n_members, n_samples, _ = self.shape
        indptr = np.arange(n_samples + 1, dtype=self.entries.dtype) * n_members
        csr_parts = (weights.T.flatten(), self.entries.T.flatten(), indptr)
        return csr_array(csr_parts, shape=(n_samples, self.table.ballots.shape[1]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.table, self.entries)
