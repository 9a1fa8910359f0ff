"""Store ballots with every score written out."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..._utils.types import Array, Index
from ..kernels import ascending_places, count_true, longer_axis_inside, take_samples
from .base import Storage, cached_read_only, frozen


class DenseStorage(Storage):
    """Every score written out.

    `order` ranks the classes where the scores alone cannot: for margins, whose
    softmax saturates, and for classes that a member does not know.
    """

    def __init__(
        self, scores: Array, order: Array | None = None, places: Array | None = None
    ) -> None:
        self.scores, self.order = frozen(scores), frozen(order)
        self.shape = scores.shape
        if places is not None:
            self.places = frozen(places)

    @property
    def _order(self) -> Array:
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
        if self._order.nbytes <= self.chunk_bytes:
            return ascending_places(self._order)
        parts = [ascending_places(self._order[:, rows]) for rows in self.chunks()]
        return longer_axis_inside(np.concatenate(parts, axis=1))

    @cached_read_only
    def sort_keys(self) -> Array:
        # Use the ranks only if they are already cached.
        if "places" in vars(self):
            return self.places
        return longer_axis_inside(self._order)

    def take(self, index: Index, axis: int) -> Self:
        select = take_samples if axis else np.ndarray.__getitem__
        arrays = self.scores, self.order, vars(self).get("places")
        taken: Any = [
            None if array is None else select(array, index) for array in arrays
        ]
        return type(self)(*taken)

    def join(self, others: Sequence[Self], axis: int) -> Self:
        parts = [self, *others]
        scores = np.concatenate([part.scores for part in parts], axis)
        if all(part.order is None for part in parts):
            return type(self)(scores)
        return type(self)(scores, np.concatenate([part._order for part in parts], axis))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.scores, self.order)
