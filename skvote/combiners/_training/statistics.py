"""Tests of significance, leads, and how much a weighted row counts."""

from typing import Any

import numpy as np
from scipy.stats import t as student

from ..._utils.types import Array

# Keeps a divisor from being 0, and changes no other.
TINY = 1e-300
# Rows that count for more than this, on average, make an SVM crawl.
_MAX_MEAN_COUNT = 10
# What rounding errors may do to a mean score, and to a ratio of weights.
SCORE_TOLERANCE = 1e-11
_INTEGER_TOLERANCE = 1e-9


def paired_p_value(differences: Array, overlap: float = 0.0) -> float:
    """Return the two-sided p-value of a t-test that paired `differences` average 0.

    If they come from folds that share training rows, `overlap` is the test size over
    the training size, which widens the variance (Nadeau and Bengio, 2003).
    """
    finite = differences[np.isfinite(differences)]
    if len(finite) < 2:
        return np.nan
    if abs(finite.mean()) <= SCORE_TOLERANCE:
        return 1.0
    error_of_mean = np.sqrt(finite.var(ddof=1) * (1 / len(finite) + overlap))
    if not error_of_mean:
        return 0.0
    t_statistic = abs(finite.mean()) / error_of_mean
    return float(2 * student.sf(t_statistic, df=len(finite) - 1))


def standard_error(scores: Array) -> float:
    """Return the standard error of the mean of the finite scores."""
    scores = scores[np.isfinite(scores)]
    return float(scores.std(ddof=1) / len(scores) ** 0.5) if len(scores) > 1 else np.nan


def holm_adjusted(p_values: dict[Any, float]) -> dict[Any, float]:
    """Adjust p-values for their number, by Holm's step-down method."""
    tested = [name for name, p_value in p_values.items() if not np.isnan(p_value)]
    names = sorted(tested, key=p_values.__getitem__)
    scaled = [p_values[name] * (len(names) - i) for i, name in enumerate(names)]
    adjusted = np.maximum.accumulate(scaled).clip(max=1)
    return dict(zip(names, adjusted.tolist(), strict=True))


def weights_as_counts(sample_weight: Array | None) -> Array | None:
    """Rescale sample weights to row counts, so that priors keep a consistent strength.

    Small integer multiples of the lowest weight become those integers. Otherwise the
    positive weights are scaled to a mean of 1.
    """
    if sample_weight is None:
        return None
    positive_weights = sample_weight[sample_weight > 0]
    lowest, mean = positive_weights.min(), positive_weights.mean()
    counts = sample_weight / lowest
    are_integers = np.allclose(counts, counts.round(), rtol=0, atol=_INTEGER_TOLERANCE)
    if are_integers and mean <= _MAX_MEAN_COUNT * lowest:
        return counts.round()
    return sample_weight / mean


def leader_and_lead(points: Array) -> tuple[Array, Array]:
    """Return the column of each row's highest value, and its lead over the next.

    No value in `points` may be negative.
    """
    rows = np.arange(len(points))
    leader = points.argmax(axis=1)
    without_leader = points.copy()
    without_leader[rows, leader] = 0
    runner_up = without_leader.argmax(axis=1)
    return leader, points[rows, leader] - without_leader[rows, runner_up]


def independent_rows(groups: Array, weight: Array, rng: np.random.RandomState) -> Array:
    """Mark at most one row of each group, with a chance in proportion to its weight.

    The marked rows are independent draws from the population that the weights describe.
    `groups` are numbered from 0.
    """
    # Lay each group's rows end to end from 0, as intervals as long as their weights.
    order = np.argsort(groups, kind="stable")
    group_weights = np.bincount(groups, weight)
    weight_before_group = group_weights.cumsum() - group_weights
    ends = weight[order].cumsum() - weight_before_group[groups[order]]
    starts = ends - weight[order]
    # Draw one position per group, over the length of the heaviest, so that a weight has
    # the same chance in any group. In a light group it may lie beyond the last row.
    position = (rng.rand(len(group_weights)) * group_weights.max())[groups[order]]
    is_drawn = np.zeros(len(groups), dtype=bool)
    is_drawn[order] = (starts <= position) & (position < ends)
    return is_drawn
