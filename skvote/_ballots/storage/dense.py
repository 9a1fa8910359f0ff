"""Store ballots with every score written out."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..._utils.types import Array, Index
from ..kernels import (
    ascending_places,
    count_true,
    take_keeping_layout,
    with_fast_layout,
)
from .base import Storage, cached_read_only, read_only


class DenseStorage(Storage):
    """Every score written out."""

    def __init__(
        self, scores: Array, order: Array | None = None, places: Array | None = None
    ) -> None:
        """Hold tensors of shape (n_members, n_samples, n_classes).

        `order` holds values to rank by where the scores alone cannot serve: margins,
        whose softmax saturates, and -inf for classes that a member does not know.
        """
        self.scores, self.order = read_only(scores), read_only(order)
        self.shape = scores.shape
        if places is not None:  # the ranks are known already, so fill their cache
            self.places = read_only(places)

    @property
    def _values_to_rank(self) -> Array:
        return self.scores if self.order is None else self.order

    @cached_read_only
    def score_range(self) -> tuple[float, float]:
        return self.scores.min(initial=0), self.scores.max(initial=0)

    @cached_read_only
    def first_choices(self) -> Array:
        top = self.sort_keys == self.sort_keys.max(axis=2, keepdims=True)
        return top * (1 / count_true(top, axis=2))[:, :, None]

    @cached_read_only
    def places(self) -> Array:
        """Rank each ballot's classes, in chunks of samples if the tensor is large."""
        values = self._values_to_rank
        if values.nbytes <= self.chunk_bytes:
            return ascending_places(values)
        by_chunk = [ascending_places(values[:, rows]) for rows in self.chunks()]
        return with_fast_layout(np.concatenate(by_chunk, axis=1))

    @cached_read_only
    def sort_keys(self) -> Array:
        # Use the ranks only if they are already cached.
        if "places" in vars(self):
            return self.places
        return with_fast_layout(self._values_to_rank)

    def take(self, index: Index, axis: int) -> Self:
        """Select members (axis 0) or samples (axis 1), with any cached `places`."""
        order, places = self.order, vars(self).get("places")
        return type(self)(
            scores=take_keeping_layout(self.scores, index, axis),
            order=None if order is None else take_keeping_layout(order, index, axis),
            places=None if places is None else take_keeping_layout(places, index, axis),
        )

    def join(self, others: Sequence[Self], axis: int) -> Self:
        """Append more members (axis 0) or more samples (axis 1)."""
        storages = [self, *others]
        scores = np.concatenate([storage.scores for storage in storages], axis)
        if all(storage.order is None for storage in storages):
            return type(self)(scores)
        # Some rank by other values than their scores, so keep such values for all.
        order = np.concatenate([storage._values_to_rank for storage in storages], axis)
        return type(self)(scores, order)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.scores, self.order)
