"""Tests of significance, leads, and how much a weighted row counts."""

from typing import Any

import numpy as np
from scipy.stats import t as student

from ..._utils.types import Array

# Rows that count for more than this, on average, make an SVM crawl.
_MOST_COPIES = 10


def paired_p_value(gaps: Array, overlap: float = 0.0) -> float:
    """Return the two-sided p-value of a t-test that the differences `gaps` average 0.

    `overlap` is the test size over the training size where the gaps come from folds
    that share training rows (Nadeau and Bengio, 2003).
    """
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) < 2:
        return np.nan
    if abs(gaps.mean()) <= 1e-11:  # rounding
        return 1.0
    error = np.sqrt(gaps.var(ddof=1) * (1 / len(gaps) + overlap))
    if not error:
        return 0.0
    return float(2 * student.sf(abs(gaps.mean()) / error, len(gaps) - 1))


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
    copies = sample_weight / positive_weights.min()
    are_integers = np.allclose(copies, copies.round(), rtol=0, atol=1e-9)
    if (
        are_integers
        and positive_weights.mean() <= _MOST_COPIES * positive_weights.min()
    ):
        return copies.round()
    return sample_weight / positive_weights.mean()


def leader_and_lead(points: Array) -> tuple[Array, Array]:
    """Return each row's highest column, and its gap to the next highest.

    No entry of `points` may be negative.
    """
    rows = np.arange(len(points))
    others = points.copy()
    leader = points.argmax(axis=1)
    others[rows, leader] = 0
    return leader, points[rows, leader] - others[rows, others.argmax(axis=1)]


def independent_rows(groups: Array, weight: Array, rng: np.random.RandomState) -> Array:
    """Mark at most one row of each group, each with a chance in line with its weight.

    The marked rows are independent draws from the population that the weights describe.
    """
    order = np.argsort(groups, kind="stable")
    totals = np.bincount(groups, weight)
    # A group's rows lie end to end on a line as long as the heaviest group.
    ends = weight[order].cumsum() - (totals.cumsum() - totals)[groups[order]]
    random_position = (rng.rand(len(totals)) * totals.max())[groups[order]]
    is_drawn = np.zeros(len(groups), dtype=bool)
    is_drawn[order] = (ends - weight[order] <= random_position) & (
        random_position < ends
    )
    return is_drawn
