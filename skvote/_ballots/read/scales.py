"""Turn a member's numbers into confidences, by the scale that they are on."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from ..._utils.checks import check_option
from ..._utils.types import Array

SCALES = ("logits", "counts", "percent", "raw")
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


def whole_of(totals: Array, n_columns: int) -> tuple[float, Array]:
    """Return what most rows sum to, 1 or 100, and the rows that do not."""
    tolerance = min(max(0.005 * n_columns, 0.011), 0.05)  # enough for two decimals
    whole = 100.0 if 2 * np.count_nonzero(totals > 10) > len(totals) else 1.0
    return whole, np.flatnonzero(~(abs(totals / whole - 1) <= tolerance))


def from_columns(values: Array, scale: Any, votes: Array) -> tuple[Array, Any, Any]:
    """Return scores, their order if that is finer, and a row that is no confidence.

    Only the rows that `votes` marks are looked at.
    """
    if scale is not None:
        check_option(scale, "scale", SCALES)
    if scale == "raw":
        return values, None, None
    if scale == "logits":
        return softmax(values.clip(-1e300, 1e300), axis=1), values, None
    totals, rows = totals_of(values), np.flatnonzero(votes)
    if scale == "counts":
        whole: Any = np.where(totals > 0, totals, 1)[:, None]
        faults = rows[~np.isfinite(totals[rows])]
    else:
        whole, faults = whole_of(totals[rows], values.shape[1])
        faults = rows[faults]
    if len(faults):
        return values, None, faults[0]
    return values if scale is None and whole == 1 else values / whole, None, None


def from_one_column(values: Array, scale: Any) -> Array:
    """Return the probability of the class that a single column is about."""
    if scale is not None:
        check_option(scale, "The scale of a single column", ("logits", "percent"))
    if scale == "logits":
        return expit(values)
    return values / 100 if scale == "percent" else values
