"""Turn a member's numbers into confidences, by the scale that they are on."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import rankdata

from ..._utils.checks import check_option
from ..._utils.types import Array

SCALES = ("logits", "counts", "percent", "raw")
# With fewer rows, a single column of logits may lie in [0, 1] by chance.
_ENOUGH_TO_TELL = 20
# The largest share of a row's sum that may have been lost by rounding.
_MOST_ROUNDED_AWAY = 0.4
STATE_SCALE = (
    "Say what they are: scale='logits' takes their softmax, 'counts' divides them by "
    "the row's sum, and 'raw' counts them as they are."
)


def totals_of(values: Array) -> Array:
    """Return each row's sum, or NaN if it holds a negative number."""
    with np.errstate(invalid="ignore"):
        totals = np.einsum("nc->n", values)
    if not values.min(initial=0) >= 0:
        totals[(values < 0).any(axis=1)] = np.nan
    return totals


def whole_of(values: Array) -> tuple[float, Array]:
    """Return what most rows sum to, 1 or 100, and the rows that do not."""
    totals = totals_of(values)
    n_columns = values.shape[1]
    tolerance = min(max(0.005 * n_columns, 0.011), 0.05)  # enough for two decimals
    mostly_percent = 2 * np.count_nonzero(totals > 10) > len(totals)
    whole = 100.0 if mostly_percent else 1.0
    faults = np.flatnonzero(~(abs(totals / whole - 1) <= tolerance))
    if not len(faults):
        return whole, faults
    for step in (whole / 10, whole / 100):  # the values may be rounded to such steps
        if np.allclose(values / step, np.round(values / step), rtol=0, atol=1e-4):
            # Rounding moves each value by up to half a step, but never a 0 upwards.
            excess = (totals[faults] - whole) / step
            most_down = min(n_columns / 2, _MOST_ROUNDED_AWAY * whole / step)
            most_up = np.count_nonzero(values[faults], axis=1) / 2 + 1e-3
            return whole, faults[~((excess <= most_up) & (-excess <= most_down + 1e-3))]
    return whole, faults


def are_probabilities(values: Array) -> bool:
    """Return True if there are rows, and logits would hardly look like them."""
    if values.shape[1] == 1:
        return len(values) >= _ENOUGH_TO_TELL and 0 <= values.min() <= values.max() <= 1
    return len(values) > 0 and not len(whole_of(values)[1])


def from_columns(values: Array, scale: Any, votes: Array) -> tuple[Array, Any, Any]:
    """Put several columns on their scale, and check the rows that `votes` marks.

    Return the scores; values that rank the classes more finely, or None; and the first
    row that cannot serve as confidences, or None.
    """
    if scale is not None:
        check_option(scale, "The scale of several columns", SCALES)
    if scale == "raw":
        return values, None, None
    if scale == "logits":
        return softmax(values.clip(-1e300, 1e300), axis=1), values, None
    rows = np.flatnonzero(votes)
    if scale == "counts":
        totals = totals_of(values)
        whole: Any = np.where(totals > 0, totals, 1)[:, None]
        faults = rows[~np.isfinite(totals[rows])]
    else:
        whole, faults = whole_of(values if len(rows) == len(values) else values[rows])
        faults = rows[faults]
    if len(faults):
        return values, None, faults[0]
    if scale is None and whole == 1:
        return values, None, None
    return values / whole, None, None


def from_one_column(values: Array, scale: Any, votes: Array) -> Array:
    """Return the probability of the class that a single column is about."""
    if scale is not None:
        check_option(
            scale, "The scale of a single column", ("logits", "percent", "ranks")
        )
    if scale == "ranks":
        ranks = np.full_like(values, 0.5)
        n_votes = votes.sum()
        if n_votes > 1:
            ranks[votes] = (rankdata(values[votes], axis=0) - 1) / (n_votes - 1)
        return ranks
    if scale == "logits":
        return expit(values)
    return values / 100 if scale == "percent" else values
