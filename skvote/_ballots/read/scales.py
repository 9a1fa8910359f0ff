"""Turn a member's numbers into confidences, by the scale that they are on."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import rankdata

from ..._utils.checks import check_option
from ..._utils.types import ALL, Array
from ..kernels import NEAR_INFINITY

SCALES = ("logits", "counts", "percent", "raw")
_SINGLE_COLUMN_SCALES = ("logits", "percent", "ranks")
# With fewer rows, a single column of logits may lie in [0, 1] by chance.
_MIN_ROWS_TO_DETECT = 20
# The largest share of a row's sum that may have been lost by rounding.
_MAX_SHARE_LOST_TO_ROUNDING = 0.4
# How far a row's sum may be off, relatively: enough for values with two decimals.
_TOLERANCE_PER_COLUMN = 0.005
_MIN_TOLERANCE = 0.011
_MAX_TOLERANCE = 0.05
_PERCENT_THRESHOLD = 10  # a larger row sum is nearer to 100 than to 1, by ratio
# Allowances for floating-point error, in rounding steps: of one value, and of a sum.
_VALUE_SLACK = 1e-4
_SUM_SLACK = 1e-3


def row_sums(values: Array) -> Array:
    """Return each row's sum, or NaN if it holds a negative number."""
    with np.errstate(invalid="ignore"):
        totals = np.einsum("nc->n", values)
    if not values.min(initial=0) >= 0:  # a NaN minimum may hide a negative number
        totals[(values < 0).any(axis=1)] = np.nan
    return totals


class RowSumCheck(NamedTuple):
    """What the rows of a member's scores should sum to, and which of them do not."""

    expected_sum: float  # 1 for probabilities, or 100 for percent
    bad_rows: Array


def compare_row_sums(values: Array) -> RowSumCheck:
    """Infer whether the rows should sum to 1 or to 100, and find those that do not.

    Deviations that rounding of the values can explain are accepted.
    """
    sums = row_sums(values)
    n_columns = values.shape[1]
    tolerance = max(_TOLERANCE_PER_COLUMN * n_columns, _MIN_TOLERANCE)
    tolerance = min(tolerance, _MAX_TOLERANCE)
    mostly_percent = 2 * np.count_nonzero(sums > _PERCENT_THRESHOLD) > len(sums)
    expected_sum = 100.0 if mostly_percent else 1.0
    # Negating `<=` also catches the sums that are NaN.
    bad_rows = np.flatnonzero(~(abs(sums / expected_sum - 1) <= tolerance))
    if not len(bad_rows) or (step := _rounding_step(values, expected_sum)) is None:
        return RowSumCheck(expected_sum, bad_rows)
    # From here on, amounts are in rounding steps. A value moves by up to half of one.
    excess = (sums[bad_rows] - expected_sum) / step
    # A value that is 0 cannot have been rounded up.
    max_excess = np.count_nonzero(values[bad_rows], axis=1) / 2
    # Half a step for each of many columns would excuse any shortfall, hence the cap.
    cap = _MAX_SHARE_LOST_TO_ROUNDING * expected_sum / step
    max_shortfall = min(n_columns / 2, cap)
    is_explained = excess <= max_excess + _SUM_SLACK
    is_explained &= -excess <= max_shortfall + _SUM_SLACK
    return RowSumCheck(expected_sum, bad_rows[~is_explained])


def _rounding_step(values: Array, row_sum: float) -> float | None:
    """Return a tenth or a hundredth of `row_sum`, if the values are rounded to that."""
    for step in (row_sum / 10, row_sum / 100):
        n_steps = values / step
        if np.allclose(n_steps, np.round(n_steps), rtol=0, atol=_VALUE_SLACK):
            return step
    return None


def are_probabilities(values: Array) -> bool:
    """Return True if the values are clearly probabilities or percent, not logits."""
    if values.shape[1] == 1:  # no row sums to go by, only the range
        has_enough_rows = len(values) >= _MIN_ROWS_TO_DETECT
        return has_enough_rows and 0 <= values.min() <= values.max() <= 1
    return len(values) > 0 and not compare_row_sums(values).bad_rows.size


class Converted(NamedTuple):
    """One member's scores, after an attempt to convert them to confidences."""

    scores: Array  # left unconverted if there is a bad row
    order: Array | None = None  # ranks the classes more finely than `scores` can
    first_bad_row: int | None = None  # the first that is invalid on the scale


def convert_columns(values: Array, scale: str | None, is_counted: Array) -> Converted:
    """Convert one member's (n_samples, n_columns) scores from `scale` to confidences.

    No scale means probabilities or percent. Only rows where `is_counted` are checked.
    """
    if scale is not None:
        check_option(scale, "The scale of several columns", SCALES)
    if scale == "raw":
        return Converted(values)
    if scale == "logits":
        probabilities = softmax(values.clip(-NEAR_INFINITY, NEAR_INFINITY), axis=1)
        # Rank by the logits, since the softmax may round several of them to 0.
        return Converted(probabilities, order=values)
    counted_rows = np.flatnonzero(is_counted)
    if scale == "counts":
        sums = row_sums(values)
        divisor: Any = np.where(sums > 0, sums, 1)[:, None]
        bad_rows = counted_rows[~np.isfinite(sums[counted_rows])]
    else:  # probabilities or percent
        rows = ALL if len(counted_rows) == len(values) else counted_rows  # saves a copy
        check = compare_row_sums(values[rows])
        divisor, bad_rows = check.expected_sum, counted_rows[check.bad_rows]
    if len(bad_rows):
        return Converted(values, first_bad_row=bad_rows[0])
    if scale is None and divisor == 1:  # probabilities already; saves a copy
        return Converted(values)
    return Converted(values / divisor)


def convert_single_column(values: Array, scale: str | None, is_counted: Array) -> Array:
    """Convert a single score column from `scale` to its class's probability.

    For "ranks", only rows where `is_counted` are ranked; the others get 0.5.
    """
    if scale is not None:
        check_option(scale, "The scale of a single column", _SINGLE_COLUMN_SCALES)
    if scale == "ranks":
        ranks = np.full_like(values, 0.5)
        top_rank = is_counted.sum() - 1  # counting from 0
        if top_rank > 0:
            ranks[is_counted] = (rankdata(values[is_counted], axis=0) - 1) / top_rank
        return ranks
    if scale == "logits":
        return expit(values)
    return values / 100 if scale == "percent" else values
