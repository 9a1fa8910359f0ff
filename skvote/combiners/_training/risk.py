"""Thresholds that come with a guarantee. docs/guarantees.md argues why."""

from math import ceil, floor, log, log1p

import numpy as np
from scipy.stats import binom

from ..._utils.types import Array

# Thresholds keep this far from the scores that they came from, so rounding has no say.
SLACK = 1e-9
_N_CANDIDATES = 400
_COUNTLESS = 1e18  # more rows than anyone has


def rows_to_certify(max_error: float, doubt: float) -> int:
    """Return how many error-free rows certify `max_error` at significance `doubt`."""
    return ceil(min(log(doubt) / log1p(-max_error), _COUNTLESS))


def certified_threshold(
    scores: Array, wrong: Array, preview: Array, max_error: float, doubt: float
) -> float:
    """Return the lowest score from which at most `max_error` are shown to be wrong.

    The chance that this is false is at most `doubt`. `preview` holds the scores of
    other rows; only those may shape the search. Infinity means that no score passed.
    """
    candidates, levels = _plan_tests(preview, len(scores), max_error, doubt)
    n_accepted = _count_from(scores, candidates)
    n_wrong = _count_from(scores[wrong], candidates)
    p_values = binom.cdf(n_wrong, n_accepted, max_error)
    # The fallback procedure: a test that passes hands its level on to the next.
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
    preview: Array, n_rows: int, max_error: float, doubt: float
) -> tuple[Array, Array]:
    """Return descending thresholds, and each one's share of the significance `doubt`.

    The shares go to the thresholds that should accept half of the rows, a quarter, and
    so on. The search starts afresh at each, so an unlucky early error does not end it.
    """
    spaced = np.quantile(np.r_[0, preview], np.linspace(0, 1, _N_CANDIDATES))
    candidates = np.unique((spaced - SLACK).clip(SLACK))[::-1]
    expected_n_accepted = (
        _count_from(preview, candidates) * n_rows / max(1, len(preview))
    )
    min_rows = rows_to_certify(max_error, doubt)
    halves = n_rows / 2.0 ** np.arange(1, 64)
    target_sizes = halves[halves > 1.5 * min_rows].tolist() or [
        max(halves[0], 1.2 * min_rows)
    ]
    starts = np.searchsorted(expected_n_accepted, target_sizes).clip(
        max=len(candidates) - 1
    )
    n_starts = np.bincount(starts, minlength=len(candidates))
    return candidates, n_starts * doubt / len(starts)


def _count_from(scores: Array, thresholds: Array) -> Array:
    """Count the scores that reach each threshold."""
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def rows_for_risk(risk: float, largest_group: int) -> int:
    """Return the fewest rows with which `conformal_threshold` is finite."""
    return ceil(min(largest_group * (1 / risk - 1) - SLACK, _COUNTLESS))


def conformal_threshold(scores: Array, risk: float, largest_group: int) -> float:
    """Return a threshold that new scores exceed at an expected rate of at most `risk`.

    The bound assumes one more group of `largest_group` rows that all exceed it.
    """
    if len(scores) < rows_for_risk(risk, largest_group):
        return np.inf
    n_allowed = floor(risk * (len(scores) + largest_group) + SLACK) - largest_group
    return float(np.sort(scores)[-1 - max(0, n_allowed)]) + SLACK
