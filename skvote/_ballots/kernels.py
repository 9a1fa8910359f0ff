"""The arithmetic of counting, as plain functions on arrays.

Tensors have shape (n_members, n_samples, n_classes), and `weights` has shape
(n_members, n_samples). `keys` is any tensor that is higher for a preferred class.
"""

import numpy as np
from scipy.stats import rankdata

from .._utils.limits import check_working_memory
from .._utils.types import ALL, Array, Index

# From this many classes, ballots are ranked by sorting: places outgrow a byte.
_SORT_FROM = 128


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
    """Rank each ballot's classes as `2 * (n_classes - mid-rank) + 1`.

    Higher is better. Doubling keeps the mid-ranks of ties as small unsigned integers.
    """
    n_classes = order.shape[2]
    if n_classes >= _SORT_FROM:
        dtype = np.min_scalar_type(2 * n_classes)
        # scipy 1.11 misranks rows that hold both infinities.
        finite = order.astype(np.float64, copy=False).clip(-1e300, 1e300)
        return (2 * rankdata(finite, axis=2) - 1).astype(dtype)
    by_class = np.ascontiguousarray(order.transpose(2, 0, 1))
    places = np.full(by_class.shape, n_classes, dtype=np.uint8)
    # Each class gains 1 per class it beats, and loses 1 per class that beats it.
    # Comparing all pairs at one offset together keeps numpy's inner loop long.
    for offset in range(1, n_classes):
        later, earlier = by_class[offset:], by_class[:-offset]
        gain = (later > earlier).view(np.uint8)
        gain -= (later < earlier).view(np.uint8)  # -1 wraps around, as the sums do
        places[offset:] += gain
        places[:-offset] -= gain
    return longer_axis_inside(places.transpose(1, 2, 0))


def normalise_rows(values: Array) -> Array:
    """Scale non-negative rows to sum to 1; a row of zeros becomes uniform."""
    total = values.sum(axis=-1, keepdims=True)
    if (total > 0).all():
        return np.divide(values, total, dtype=np.float64, order="C")
    uniform = np.full(values.shape, 1 / values.shape[-1])
    return np.divide(values, total, out=uniform, where=total > 0)


def with_learnt_factors(weights: Array, factors: Array) -> Array:
    """Multiply members' weights by factors, except where that would leave no vote.

    `weights` has shape (n_members,) or (n_members, n_samples).
    """
    scaled = (weights.T * factors).T
    return np.where(scaled.any(axis=0), scaled, weights)


def make_winner_argmax(probabilities: Array, winner: Array) -> Array:
    """Make `winner` the argmax of each row by raising its probability, in place."""
    [rows] = (probabilities.argmax(axis=1) != winner).nonzero()
    if not len(rows):
        return probabilities
    probabilities[rows, winner[rows]] = probabilities[rows].max(axis=1) * (1 + 1e-12)
    probabilities[rows] = normalise_rows(probabilities[rows])
    return probabilities


def one_hot(columns: Array, n_classes: int) -> Array:
    """Return score 1 in the given columns, and 0 in the others."""
    return columns[..., None] == np.arange(n_classes)


def is_broadcast_scalar(weights: Array) -> bool:
    """Return True if `weights` is a broadcast scalar, as equal weights are stored."""
    return not any(weights.strides)


def weighted_sum(values: Array, weights: Array) -> Array:
    """Add up a tensor over the members: shape (n_samples, n_classes)."""
    if values.dtype == bool and is_broadcast_scalar(weights):
        return count_true(values, axis=0) * weights[0, :1]
    return np.einsum("mn,mnc->nc", weights, values)


def first_choice_totals_among(places: Array, weights: Array, standing: Array) -> Array:
    """Count first choices among the classes that `standing` marks for each sample."""
    places = places * longer_axis_inside(standing[None])
    is_top = places == places.max(axis=2, keepdims=True)
    return np.einsum("mn,mnc->nc", weights / count_true(is_top, axis=2), is_top)


def duel_margins(
    keys: Array, weights: Array, champion: Array, rivals: Index = ALL
) -> Array:
    """Return the weight preferring `champion` to each rival, minus the reverse.

    `champion` holds one class index per sample.
    """
    samples = np.arange(len(champion))
    champion_keys = np.ascontiguousarray(keys[:, samples, champion])[:, :, None]
    rival_keys = keys[:, :, rivals]
    weight_for = weighted_sum(champion_keys > rival_keys, weights)
    weight_against = weighted_sum(champion_keys < rival_keys, weights)
    return weight_for - weight_against


def duel_table(keys: Array, weights: Array) -> Array:
    """Return, at ``[i, a, b]``, the weight that prefers class a to b for sample i.

    If all weights are equal, the table counts members instead.
    """
    check_pairwise_fits(keys.shape[2])
    preferences = (keys[:, :, column, None] > keys for column in range(keys.shape[2]))
    if is_broadcast_scalar(weights):
        rows = [count_true(prefers, axis=0) for prefers in preferences]
    else:
        rows = [weighted_sum(prefers, weights) for prefers in preferences]
    return np.stack([row.T for row in rows]).transpose(2, 0, 1)


def check_pairwise_fits(n_classes: int) -> None:
    """Raise if even one sample's pairwise table exceeds `working_memory`."""
    what = f"One sample's pairwise table for {n_classes} classes"
    advice = "Use a rule that needs no such table, like 'borda' or 'sum'"
    check_working_memory((n_classes, n_classes), what, advice)
