"""The interface behind which ballots are stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ..._utils.data import rows_within_memory
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import Array, Index
from ..kernels import weighted_sum
from ..points import Points

T = TypeVar("T")
# The most memory for one chunk's tables of all pairs of classes.
_DUEL_BYTES = 16 * 2**20


def read_only(value: T) -> T:
    """Make an array read-only, and return it. Anything else is left alone."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


class cached_read_only(Generic[T]):
    """A read-only attribute that is computed on first use.

    `functools.cached_property` would do, but in Python 3.11 it holds one lock
    for all instances, and threads that count different rows would queue on it.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:  # looked up on the class
            return self  # type: ignore[return-value]
        value = read_only(self.compute(instance))
        # The instance's attribute hides this descriptor, so it is not called again.
        vars(instance)[self.compute.__name__] = value
        return value


class Storage(ABC):
    """Holds what each member gave each class. `Ballots` documents the attributes."""

    shape: tuple[int, ...]  # (n_members, n_samples, n_classes)
    chunk_bytes = 4 * 2**20  # of scores counted in one go: they fit a processor's cache
    scores: Any
    order: Array | None = None  # values to rank by, where the scores alone cannot
    score_range: Any
    first_choices: Any
    places: Any
    sort_keys: Any

    @abstractmethod
    def take(self, index: Index, axis: int) -> Self:
        """Select members (axis 0) or samples (axis 1)."""

    @abstractmethod
    def join(self, others: Sequence[Self], axis: int) -> Self:
        """Append more members (axis 0) or more samples (axis 1)."""

    @property
    def bytes_per_sample(self) -> int:
        """The memory that one sample's ballots take, as they are stored."""
        return FLOAT64_BYTES * self.shape[0] * self.shape[2]

    def zero_absent_weights(self, weights: Array) -> Array:
        """Return the weights, with 0 wherever a member cast no vote on a sample."""
        return weights

    def total_weight(self, weights: Array) -> Array:
        """Add up the weights of the members who voted, for each sample or for all."""
        return weights.sum(axis=0)

    def total_of(self, points: Points, ballots: Any) -> Array:
        """Return the sum of `points(ballots)` over members; `ballots` wraps `self`."""
        return weighted_sum(points(ballots), ballots.weights)

    def approximate_total_of(self, points: Points, ballots: Any) -> Array:
        """Return `total_of`, perhaps sooner and only to the precision of float32."""
        return self.total_of(points, ballots)

    def log_confidences(self, floor: float, ballots: Any) -> Array:
        """Return `Ballots.log_confidences`; `ballots` wraps `self`."""
        return np.log(np.maximum(ballots.confidences, floor))

    def merge_equal(self, weights: Array) -> tuple[Self, Array]:
        """Merge identical ballots and add their weights; by default merge nothing."""
        return self, weights

    def chunks(self, duels: bool = False) -> list[slice]:
        """Return slices of the samples that are small enough to count at once.

        With `duels`, leave room for an (n_classes, n_classes) table for each sample.
        """
        n_members, n_samples, n_classes = self.shape
        score_bytes = FLOAT64_BYTES * n_members * n_classes
        size = rows_within_memory(self.chunk_bytes, score_bytes)
        if duels:
            table_bytes = FLOAT64_BYTES * n_classes**2
            size = min(size, rows_within_memory(_DUEL_BYTES, table_bytes))
        return [slice(start, start + size) for start in range(0, n_samples, size)]
