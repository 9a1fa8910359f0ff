"""Thresholds that come with a guarantee. docs/guarantees.md argues why."""

from math import ceil, floor, log, log1p

import numpy as np
from scipy.stats import binom

from ..._utils.types import Array

# Thresholds keep this far from the scores that they came from, to allow for rounding.
ROUNDING_MARGIN = 1e-9
_N_CANDIDATES = 400
_MAX_ROWS = 1e18  # more rows than anyone has
_MAX_HALVINGS = 63  # enough to bring any number of rows below 1
# A search starts only where it expects this many times the fewest rows that could pass.
# If half of the rows are too few for that, the smaller margin applies.
_START_MARGIN = 1.5
_SMALL_START_MARGIN = 1.2


def rows_to_certify(max_error: float, significance: float) -> int:
    """Return how many error-free rows certify `max_error` at this `significance`."""
    return ceil(min(log(significance) / log1p(-max_error), _MAX_ROWS))


def certified_threshold(
    scores: Array, wrong: Array, preview: Array, max_error: float, significance: float
) -> float:
    """Return the lowest threshold with a certified error rate of at most `max_error`.

    A row is accepted if its score reaches the threshold, and `wrong` marks the errors.
    `significance` is the highest allowed chance that the certificate is false.
    `preview` holds the scores of other rows, which alone may choose the thresholds to
    test. Infinity means that none passed.
    """
    candidates, levels = _plan_tests(preview, len(scores), max_error, significance)
    n_accepted = _count_reaching(scores, candidates)
    n_wrong = _count_reaching(scores[wrong], candidates)
    p_values = binom.cdf(n_wrong, n_accepted, max_error)
    # Wiens's fallback procedure, from the highest threshold down: a test that passes
    # hands its significance level on to the next. One with no level cannot pass.
    lowest = np.inf
    level = 0.0
    for candidate, allotted, p_value in zip(candidates, levels, p_values, strict=True):
        level += allotted
        if level and p_value <= level:
            lowest = float(candidate)
        else:
            level = 0.0
    return lowest


def _plan_tests(
    preview: Array, n_rows: int, max_error: float, significance: float
) -> tuple[Array, Array]:
    """Return descending thresholds, and each one's share of `significance`.

    `preview` holds scores like those of the `n_rows` that will be tested. The shares go
    to the thresholds that should accept half of the rows, a quarter, and so on. The
    search starts afresh at each, so an unlucky early error does not end it.
    """
    # The 0 adds a loosest threshold, even to an empty preview. Each threshold lies just
    # below its quantile, to allow for rounding, but above 0.
    quantiles = np.quantile(np.r_[0, preview], np.linspace(0, 1, _N_CANDIDATES))
    candidates = np.unique((quantiles - ROUNDING_MARGIN).clip(ROUNDING_MARGIN))[::-1]
    n_accepted_in_preview = _count_reaching(preview, candidates)
    expected_n_accepted = n_accepted_in_preview * n_rows / max(1, len(preview))
    min_rows = rows_to_certify(max_error, significance)
    start_sizes = _start_sizes(n_rows, min_rows)
    last = len(candidates) - 1
    starts = np.searchsorted(expected_n_accepted, start_sizes).clip(max=last)
    n_starts = np.bincount(starts, minlength=len(candidates))
    return candidates, n_starts * significance / len(starts)


def _start_sizes(n_rows: int, min_rows: int) -> list[float]:
    """Return the numbers of accepted rows at which a search for a threshold starts.

    They are half of `n_rows`, a quarter and so on, while well above `min_rows`, the
    fewest with which a test can pass. There is always at least one.
    """
    halvings = n_rows / 2.0 ** np.arange(1, _MAX_HALVINGS + 1)
    large_enough = halvings[halvings > _START_MARGIN * min_rows].tolist()
    return large_enough or [max(halvings[0], _SMALL_START_MARGIN * min_rows)]


def _count_reaching(scores: Array, thresholds: Array) -> Array:
    """Count the scores that reach each threshold."""
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def rows_for_risk(risk: float, largest_group: int) -> int:
    """Return the fewest rows with which `conformal_threshold` is finite."""
    return ceil(min(largest_group * (1 / risk - 1) - ROUNDING_MARGIN, _MAX_ROWS))


def conformal_threshold(scores: Array, risk: float, largest_group: int) -> float:
    """Return a threshold that new scores exceed at an expected rate of at most `risk`.

    The bound assumes one more group of `largest_group` rows that all exceed it.
    """
    if len(scores) < rows_for_risk(risk, largest_group):
        return np.inf
    n_allowed_above = floor(risk * (len(scores) + largest_group) + ROUNDING_MARGIN)
    n_scores_above = max(0, n_allowed_above - largest_group)
    return float(np.sort(scores)[-1 - n_scores_above]) + ROUNDING_MARGIN
