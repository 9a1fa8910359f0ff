"""Store ballots as logits, and take their softmax only if a rule needs it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ..._utils.types import Array, Index
from ..kernels import ascending_places, take_keeping_layout, weighted_sum
from ..points import Points, confidences
from .base import cached_read_only, read_only
from .dense import DenseStorage


def store_softmax(logits: Array) -> DenseStorage:
    """Return storage for the softmax of `logits`, computed lazily if that is safe."""
    # Logits that differ by more than this may give probabilities that round to 0. Those
    # would tie where the logits do not, so the logits could not stand in for them.
    max_difference = -np.log(np.finfo(logits.dtype).tiny)
    limit = max_difference / 2  # so any two within +/- limit are close enough
    if -limit < logits.min() and logits.max() < limit:
        return LogitStorage(logits)
    return DenseStorage(softmax(logits, axis=2).astype(np.float64, copy=False))


class LogitStorage(DenseStorage):
    """Logits of moderate size, which rank the classes as their softmax does."""

    chunk_bytes = 2 * 2**20
    score_range = (0.0, 1.0)

    def __init__(self, logits: Array) -> None:
        self.logits = read_only(logits)
        self.shape = logits.shape

    @property
    def _values_to_rank(self) -> Array:
        return self.logits

    @cached_read_only
    def scores(self) -> Array:
        scores = np.exp(self.logits)
        scores *= 1 / scores.sum(axis=2, keepdims=True)
        return scores.astype(np.float64, copy=False)

    @cached_read_only
    def places(self) -> Array:
        """Rank in float32 for speed, then re-rank tied ballots at full precision."""
        # Copy the places, in the same layout, because cached ones are read-only.
        places = DenseStorage(self.logits.astype(np.float32)).places.copy(order="K")
        is_tied = _has_tied_places(places)
        if is_tied.any():
            # Rank the tied ballots as if they were the samples of a single member.
            places[is_tied] = ascending_places(self.logits[is_tied][None])[0]
        return places

    def approximate_total_of(self, points: Points, ballots: Any) -> Array:
        """Return `total_of`, with the softmax in float32 if it totals confidences."""
        if points is not confidences:
            return self.total_of(points, ballots)
        # The exponential is most of the work, and four times as fast in float32.
        exps = np.empty_like(self.logits, dtype=np.float32)
        np.subtract(self.logits, self.logits.max(axis=2, keepdims=True), out=exps)
        np.exp(exps, out=exps)
        # Dividing the weights by the softmax's denominator saves a pass over `exps`.
        return weighted_sum(exps, ballots.weights / exps.sum(axis=2))

    def log_confidences(self, floor: float, ballots: Any) -> Array:
        """Return the log-softmax of the logits, clipped below at `log(floor)`."""
        exps = np.exp(self.logits, dtype=np.float64)
        log_sums = np.log(exps.sum(axis=2, keepdims=True))
        logs = np.subtract(self.logits, log_sums, out=exps)  # reuse the memory
        return np.maximum(logs, np.log(floor), out=logs)

    def take(self, index: Index, axis: int) -> Self:
        """Select members (axis 0) or samples (axis 1), with any cached `places`."""
        taken = type(self)(take_keeping_layout(self.logits, index, axis))
        if "places" in vars(self):
            taken.places = take_keeping_layout(self.places, index, axis)
        return taken

    def join(self, others: Sequence[DenseStorage], axis: int) -> Any:
        parts: list[Any] = [self, *others]
        if all(isinstance(part, LogitStorage) for part in others):
            return LogitStorage(np.concatenate([part.logits for part in parts], axis))
        return DenseStorage(self.scores).join(others, axis)

    def __reduce__(self) -> tuple[Any, ...]:
        return DenseStorage, (self.scores,)


def _has_tied_places(places: Array) -> Array:
    """Return which ballots give two classes the same place: (n_members, n_samples).

    Without ties a ballot's places are 1, 3, 5 and so on, in some order. Tied classes
    share the mean of their places, which always lowers the sum of the squares.
    """
    n_classes = places.shape[2]
    untied_sum_of_squares = sum(place**2 for place in range(1, 2 * n_classes, 2))
    dtype = np.min_scalar_type(untied_sum_of_squares)
    sum_of_squares = np.einsum("mnc,mnc->mn", places, places, dtype=dtype)
    return sum_of_squares < untied_sum_of_squares
