"""Store ballots as logits, and take their softmax only if a rule needs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from ..._utils.types import Array, Index
from ..kernels import ascending_places, take_samples, weighted_sum
from ..points import Points, confidences
from .base import cached_read_only, frozen
from .dense import DenseStorage


def store_softmax(logits: Array) -> DenseStorage:
    """Return storage whose scores are the softmax of a tensor."""
    # Beyond this, probabilities may round to 0 and so tie, where logits do not.
    limit = -np.log(np.finfo(logits.dtype).tiny) / 2
    if -limit < logits.min() and logits.max() < limit:
        return LogitStorage(logits)
    return DenseStorage(softmax(logits, axis=2).astype(np.float64, copy=False))


class LogitStorage(DenseStorage):
    """Logits of moderate size, which rank the classes as their softmax does."""

    chunk_bytes = 2 * 2**20
    order = None
    score_range = (0.0, 1.0)

    def __init__(self, logits: Array) -> None:
        self.logits = frozen(logits)
        self.shape = logits.shape

    @property
    def _order(self) -> Array:
        return self.logits

    @cached_read_only
    def scores(self) -> Array:
        scores = np.exp(self.logits)
        scores *= 1 / scores.sum(axis=2, keepdims=True)
        return scores.astype(np.float64, copy=False)

    @cached_read_only
    def places(self) -> Array:
        """Rank in float32 for speed, then re-rank tied ballots at full precision."""
        places = DenseStorage(self.logits.astype(np.float32)).places.copy("K")
        # Tied classes share their places, which lowers the sum of the squares.
        untied_sum_of_squares = sum(
            place**2 for place in range(1, 2 * self.shape[2], 2)
        )
        sum_of_squares = np.einsum(
            "mnc,mnc->mn",
            places,
            places,
            dtype=np.min_scalar_type(untied_sum_of_squares),
        )
        if (tied := sum_of_squares < untied_sum_of_squares).any():
            places[tied] = ascending_places(self.logits[tied][None])[0]
        return places

    def rough_total_of(self, points: Points, ballots: Any) -> Array:
        if points is not confidences:
            return self.total_of(points, ballots)
        # The exponential is most of the work, and four times as fast in float32.
        scores = np.empty_like(self.logits, dtype=np.float32)
        np.subtract(self.logits, self.logits.max(axis=2, keepdims=True), out=scores)
        np.exp(scores, out=scores)
        return weighted_sum(scores, ballots.weights / scores.sum(axis=2))

    def clipped_log(self, floor: float, ballots: Any) -> Array:
        """Return the log-softmax of the logits, clipped below at `log(floor)`."""
        logs = np.exp(self.logits, dtype=np.float64)
        np.subtract(self.logits, np.log(logs.sum(axis=2, keepdims=True)), out=logs)
        return np.maximum(logs, np.log(floor), out=logs)

    def take(self, index: Index, axis: int) -> Any:
        select = take_samples if axis else np.ndarray.__getitem__
        taken = LogitStorage(select(self.logits, index))
        if "places" in vars(self):
            taken.places = select(self.places, index)
        return taken

    def join(self, others: Sequence[DenseStorage], axis: int) -> Any:
        parts: list[Any] = [self, *others]
        if all(isinstance(part, LogitStorage) for part in others):
            return LogitStorage(np.concatenate([part.logits for part in parts], axis))
        return DenseStorage(self.scores).join(others, axis)

    def __reduce__(self) -> tuple[Any, ...]:
        return DenseStorage, (self.scores,)
