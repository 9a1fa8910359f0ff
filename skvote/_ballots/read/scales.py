"""Turn a member's numbers into confidences, by the scale that they are on."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import rankdata

from ..._utils.checks import check_option
from ..._utils.types import Array

SCALES = ("logits", "counts", "percent", "raw")
# With fewer rows, a single column of logits may lie in [0, 1] by chance.
_MIN_ROWS_TO_DETECT = 20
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
    """Return the expected row sum, 1 or 100, and the rows that do not sum to it.

    Deviations that rounding of the values can explain are accepted.
    """
    totals = totals_of(values)
    n_columns = values.shape[1]
    tolerance = min(max(0.005 * n_columns, 0.011), 0.05)  # enough for two decimals
    mostly_percent = 2 * np.count_nonzero(totals > 10) > len(totals)
    row_total = 100.0 if mostly_percent else 1.0
    bad_rows = np.flatnonzero(~(abs(totals / row_total - 1) <= tolerance))
    if not len(bad_rows):
        return row_total, bad_rows
    for step in (
        row_total / 10,
        row_total / 100,
    ):  # the values may be rounded to such steps
        if np.allclose(values / step, np.round(values / step), rtol=0, atol=1e-4):
            # Rounding moves each value by up to half a step, but never a 0 upwards.
            excess = (totals[bad_rows] - row_total) / step
            max_shortfall = min(n_columns / 2, _MOST_ROUNDED_AWAY * row_total / step)
            max_excess = np.count_nonzero(values[bad_rows], axis=1) / 2 + 1e-3
            return row_total, bad_rows[
                ~((excess <= max_excess) & (-excess <= max_shortfall + 1e-3))
            ]
    return row_total, bad_rows


def are_probabilities(values: Array) -> bool:
    """Return True if the values are clearly probabilities or percent, not logits."""
    if values.shape[1] == 1:
        return (
            len(values) >= _MIN_ROWS_TO_DETECT
            and 0 <= values.min() <= values.max() <= 1
        )
    return len(values) > 0 and not len(whole_of(values)[1])


def from_columns(values: Array, scale: Any, votes: Array) -> tuple[Array, Any, Any]:
    """Convert one member's score columns from `scale` to confidences.

    Return the scores; values that rank the classes more finely, or None; and the first
    row that is invalid on that scale, or None. Only rows that the mask `votes` marks
    are checked. If one is invalid, the values are returned unconverted.
    """
    if scale is not None:
        check_option(scale, "The scale of several columns", SCALES)
    if scale == "raw":
        return values, None, None
    if scale == "logits":
        return softmax(values.clip(-1e300, 1e300), axis=1), values, None
    voting_rows = np.flatnonzero(votes)
    if scale == "counts":
        totals = totals_of(values)
        row_total: Any = np.where(totals > 0, totals, 1)[:, None]
        bad_rows = voting_rows[~np.isfinite(totals[voting_rows])]
    else:
        row_total, bad_rows = whole_of(
            values if len(voting_rows) == len(values) else values[voting_rows]
        )
        bad_rows = voting_rows[bad_rows]
    if len(bad_rows):
        return values, None, bad_rows[0]
    if scale is None and row_total == 1:
        return values, None, None
    return values / row_total, None, None


def from_one_column(values: Array, scale: Any, votes: Array) -> Array:
    """Convert a single score column from `scale` to its class's probability.

    For "ranks", only rows that the mask `votes` marks are ranked; the others get 0.5.
    """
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
