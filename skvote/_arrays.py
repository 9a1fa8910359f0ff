"""Array kernels for tensors of shape (n_members, n_samples, n_classes)."""

import numpy as np
from scipy.stats import rankdata
from sklearn import get_config

from ._typing import Array, Index

# From this many classes, ballots are ranked by sorting: places outgrow a byte.
_SORT_FROM = 128


def rows_within(budget: float, bytes_per_row: float) -> int:
    """Return how many rows fit in `budget` bytes and in `working_memory`."""
    limit = min(budget, get_config()["working_memory"] * 2**20)
    return max(1, int(limit // bytes_per_row))


def longer_axis_inside(tensor: Array) -> Array:
    """Return the same tensor, stored so that numpy's inner loops are long.

    Comparing or reducing over a few classes is several times faster when the
    classes are the outermost axis in memory.
    """
    _, n_samples, n_classes = tensor.shape
    if n_samples <= n_classes:
        return np.ascontiguousarray(tensor)
    return np.ascontiguousarray(tensor.transpose(2, 0, 1)).transpose(1, 2, 0)


def take_samples(tensor: Array, samples: Index) -> Array:
    """Index the second axis, and keep the order in memory."""
    if isinstance(samples, slice):
        return tensor[:, samples]
    if tensor.strides[1] < tensor.strides[-1]:
        return tensor.transpose(2, 0, 1).take(samples, axis=2).transpose(1, 2, 0)
    return tensor[:, samples]


def count_true(mask: Array, axis: int) -> Array:
    """Count along an axis, in the smallest integers that cannot overflow."""
    dtype = np.min_scalar_type(mask.shape[axis])
    return np.add.reduce(mask.view(np.uint8), axis=axis, dtype=dtype)


def ascending_places(order: Array) -> Array:
    """Return `2 * (n_classes - mid-rank) + 1`: whole, small and above zero."""
    n_classes = order.shape[2]
    if n_classes >= _SORT_FROM:
        dtype = np.min_scalar_type(2 * n_classes)
        return (2 * rankdata(order, axis=2) - 1).astype(dtype)
    by_class = np.ascontiguousarray(order.transpose(2, 0, 1))
    places = np.full(by_class.shape, n_classes, dtype=np.uint8)
    # All pairs of classes that lie equally far apart meet in one long inner loop.
    for gap in range(1, n_classes):
        later, earlier = by_class[gap:], by_class[:-gap]
        gain = (later > earlier).view(np.uint8)
        gain -= (later < earlier).view(np.uint8)  # -1 wraps around, as the sums do
        places[gap:] += gain
        places[:-gap] -= gain
    return longer_axis_inside(places.transpose(1, 2, 0))


def shares(values: Array) -> Array:
    """Scale non-negative rows to sum to 1; a row of zeros becomes uniform."""
    total = values.sum(axis=-1, keepdims=True)
    uniform = np.full(values.shape, 1 / values.shape[-1])
    return np.divide(values, total, out=uniform, where=total > 0)


def lift(probabilities: Array, winner: Array) -> Array:
    """Raise each row's winner just above the rest, where it is not the argmax."""
    rows = np.flatnonzero(probabilities.argmax(axis=1) != winner)
    probabilities[rows, winner[rows]] = probabilities[rows].max(axis=1) * (1 + 1e-12)
    probabilities[rows] = shares(probabilities[rows])
    return probabilities
