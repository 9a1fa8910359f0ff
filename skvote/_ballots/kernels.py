"""The arithmetic of counting, as plain functions on arrays.

Tensors have shape (n_members, n_samples, n_classes), and `weights` has shape
(n_members, n_samples). `keys` is any tensor that is higher for a preferred class.
"""

import numpy as np
from scipy.stats import rankdata

from .._utils.limits import check_working_memory
from .._utils.types import ALL, Array, Index

# From this many classes, ballots are ranked by sorting: places outgrow a byte.
_MIN_CLASSES_TO_SORT = 128
# Stands in for infinity where that would go wrong. Differences of two stay finite.
NEAR_INFINITY = 1e300
# A relative margin that survives rounding, yet changes no probability noticeably.
_ARGMAX_MARGIN = 1e-12


def with_fast_layout(tensor: Array) -> Array:
    """Return the same tensor, laid out in memory so that numpy's inner loops are long.

    Comparing or reducing over a few classes is several times faster when the
    classes are the outermost axis in memory.
    """
    _, n_samples, n_classes = tensor.shape
    if n_samples <= n_classes:
        return np.ascontiguousarray(tensor)
    return np.ascontiguousarray(tensor.transpose(2, 0, 1)).transpose(1, 2, 0)


def take_keeping_layout(tensor: Array, index: Index, axis: int) -> Array:
    """Select members (axis 0) or samples (axis 1), keeping the layout in memory."""
    if axis == 0:
        return tensor[index]
    if isinstance(index, slice):
        return tensor[:, index]
    classes_are_outermost = tensor.strides[1] < tensor.strides[-1]
    if classes_are_outermost:  # as `with_fast_layout` leaves them
        return tensor.transpose(2, 0, 1).take(index, axis=2).transpose(1, 2, 0)
    return tensor[:, index]


def count_true(mask: Array, axis: int) -> Array:
    """Count along an axis, in the smallest integers that cannot overflow."""
    dtype = np.min_scalar_type(mask.shape[axis])
    return np.add.reduce(mask.view(np.uint8), axis=axis, dtype=dtype)


def ascending_places(order: Array) -> Array:
    """Give each ballot's classes the places 1, 3, 5 and so on, from worst to best.

    `order` holds the values to rank by, such as scores: higher is better. Tied classes
    get the mean of their places, which the steps of 2 keep a small unsigned integer.
    Both tensors have shape (n_members, n_samples, n_classes).
    """
    if order.shape[2] >= _MIN_CLASSES_TO_SORT:
        return _places_by_sorting(order)
    return _places_by_comparing_pairs(order)


def _places_by_sorting(keys: Array) -> Array:
    """Return the places 1, 3, 5, ... of `keys` along axis 2; ties get their mean."""
    dtype = np.min_scalar_type(2 * keys.shape[2])
    # scipy 1.11 misranks rows that hold both infinities.
    finite = keys.astype(np.float64, copy=False).clip(-NEAR_INFINITY, NEAR_INFINITY)
    return (2 * rankdata(finite, axis=2) - 1).astype(dtype)


def _places_by_comparing_pairs(keys: Array) -> Array:
    """Return the places 1, 3, 5, ... of `keys` along axis 2; ties get their mean.

    The places must fit in a byte.
    """
    n_classes = keys.shape[2]
    by_class = np.ascontiguousarray(keys.transpose(2, 0, 1))
    # From the middle place, a class gains 1 per class below it and loses 1 per class
    # above it. Comparing all pairs at one offset at once keeps numpy's inner loop long.
    places = np.full(by_class.shape, n_classes, dtype=np.uint8)
    for offset in range(1, n_classes):
        later, earlier = by_class[offset:], by_class[:-offset]
        gain = (later > earlier).view(np.uint8)
        gain -= (later < earlier).view(np.uint8)  # -1 wraps around, as the sums do
        places[offset:] += gain
        places[:-offset] -= gain
    return with_fast_layout(places.transpose(1, 2, 0))


def normalise_rows(values: Array) -> Array:
    """Scale non-negative rows to sum to 1; a row of zeros becomes uniform."""
    total = values.sum(axis=-1, keepdims=True)
    if (total > 0).all():
        return np.divide(values, total, dtype=np.float64, order="C")
    uniform = np.full(values.shape, 1 / values.shape[-1])
    return np.divide(values, total, out=uniform, where=total > 0)


def with_learnt_factors(weights: Array, factors: Array) -> Array:
    """Multiply each member's weights by its factor, which a combiner has learnt.

    `weights` has shape (n_members,) or (n_members, n_samples). A sample that would be
    left without any weight keeps the weights that it had.
    """
    scaled = (weights.T * factors).T
    return np.where(scaled.any(axis=0), scaled, weights)


def make_winner_argmax(probabilities: Array, winner: Array) -> Array:
    """Make `winner` the argmax of each row by raising its probability, in place."""
    [rows] = (probabilities.argmax(axis=1) != winner).nonzero()
    if not len(rows):
        return probabilities
    just_above_highest = probabilities[rows].max(axis=1) * (1 + _ARGMAX_MARGIN)
    probabilities[rows, winner[rows]] = just_above_highest
    probabilities[rows] = normalise_rows(probabilities[rows])
    return probabilities


def one_hot(columns: Array, n_classes: int) -> Array:
    """Return a mask with a new last axis of `n_classes`, True at each given column."""
    return columns[..., None] == np.arange(n_classes)


def is_one_shared_weight(weights: Array) -> bool:
    """Return True if `weights` is a broadcast scalar, as equal weights are stored."""
    return not any(weights.strides)


def weighted_sum(values: Array, weights: Array) -> Array:
    """Add up a tensor over the members: shape (n_samples, n_classes)."""
    if values.dtype == bool and is_one_shared_weight(weights):
        return count_true(values, axis=0) * weights[0, :1]
    return np.einsum("mn,mnc->nc", weights, values)


def first_choice_totals_among(places: Array, weights: Array, standing: Array) -> Array:
    """Total the weight of first choices, as if only the `standing` classes existed.

    `standing` is a mask and, like the result, has shape (n_samples, n_classes).
    """
    # Places are positive, so 0 puts the other classes last.
    standing_places = places * with_fast_layout(standing[None])
    is_top = standing_places == standing_places.max(axis=2, keepdims=True)
    return np.einsum("mn,mnc->nc", weights / count_true(is_top, axis=2), is_top)


def duel_margins(
    keys: Array, weights: Array, champion: Array, rivals: Index = ALL
) -> Array:
    """Return the weight preferring `champion` to each rival, minus the reverse.

    `keys`, of shape (n_members, n_samples, n_classes), is higher for a preferred class.
    `champion` holds one class index per sample, and `rivals` selects classes. The
    result has shape (n_samples, n_rivals).
    """
    samples = np.arange(len(champion))
    champion_keys = np.ascontiguousarray(keys[:, samples, champion])[:, :, None]
    rival_keys = keys[:, :, rivals]
    weight_for = weighted_sum(champion_keys > rival_keys, weights)
    weight_against = weighted_sum(champion_keys < rival_keys, weights)
    return weight_for - weight_against


def duel_table(keys: Array, weights: Array) -> Array:
    """Return, at ``[i, a, b]``, the weight that prefers class a to b for sample i.

    `keys`, of shape (n_members, n_samples, n_classes), is higher for a preferred class.
    If `weights` is one broadcast number, the table counts members, in small integers.
    """
    n_classes = keys.shape[2]
    check_pairwise_fits(n_classes)
    preferences = (keys[:, :, a, None] > keys for a in range(n_classes))
    if is_one_shared_weight(weights):
        totals = [count_true(prefers_a, axis=0) for prefers_a in preferences]
    else:
        totals = [weighted_sum(prefers_a, weights) for prefers_a in preferences]
    # Stack as [a, b, i], then move the samples to the front without a copy.
    return np.stack([totals_for_a.T for totals_for_a in totals]).transpose(2, 0, 1)


def check_pairwise_fits(n_classes: int) -> None:
    """Raise if even one sample's pairwise table exceeds `working_memory`."""
    what = f"One sample's pairwise table for {n_classes} classes"
    advice = "Use a rule that needs no such table, like 'borda' or 'sum'"
    check_working_memory((n_classes, n_classes), what, advice)
