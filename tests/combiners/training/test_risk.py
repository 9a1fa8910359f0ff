"""The thresholds with a guarantee, against their definitions and worked examples."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skvote.combiners._training.risk import (
    _plan_tests,
    certified_threshold,
    conformal_threshold,
    rows_for_risk,
    rows_to_certify,
)

SCORES = np.arange(1, 201) / 200


@pytest.mark.parametrize(("max_error", "n_rows"), [(0.1, 29), (0.05, 59), (0.01, 299)])
def test_rows_to_certify_are_those_of_the_success_run_table(max_error, n_rows):
    assert rows_to_certify(max_error, 0.05) == n_rows


@pytest.mark.parametrize("group", [1, 3])
@pytest.mark.parametrize("percent", [5, 10, 29, 30, 70])
def test_the_conformal_threshold_is_the_lowest_within_the_risk(percent, group):
    risk, rng = Fraction(percent, 100), np.random.RandomState(0)
    sizes_with_a_threshold = []
    for n in range(1, 101):
        scores = rng.permutation(n)
        # n - 1 - score rows lie above a score, and so does all of one more group.
        safe = [s for s in range(n) if n - 1 - s + group <= risk * (n + group)]
        found = conformal_threshold(scores, float(risk), group)
        if safe:
            assert min(safe) < found < min(safe) + 1e-6
            sizes_with_a_threshold.append(n)
        else:
            assert found == np.inf
    assert rows_for_risk(float(risk), group) == sizes_with_a_threshold[0]


@pytest.mark.parametrize(
    ("n_rows", "starts"),
    [(800, [400, 200, 100, 50]), (240, [120, 60]), (60, [30]), (40, [26.4])],
)
def test_searches_start_at_halvings_of_the_rows_and_share_the_level(n_rows, starts):
    # 22 rows could pass. A start needs over 1.5 times that or, if none has, 1.2 times.
    preview = np.arange(1, 1001) / 1000
    thresholds, levels = _plan_tests(preview, n_rows, 0.1, 0.1)
    assert (np.diff(thresholds) < 0).all()
    assert_allclose(levels[levels > 0], 0.1 / len(starts))
    n_accepted = (1 - thresholds[levels > 0]) * n_rows
    assert_allclose(n_accepted, sorted(starts), atol=n_rows / 250)


def test_levels_are_handed_on_while_tests_pass():
    # Searches start at 50 and 100 rows, with 0.05 each. At 10% error, the chance of at
    # most 9 errors is 0.102 in 139 rows and 0.097 in 140; 0.05 takes 154 rows.
    ranks = np.arange(200)[::-1]
    wrong = ((ranks >= 132) & (ranks < 141)) | (ranks >= 145)
    found = certified_threshold(SCORES, wrong, SCORES, 0.1, 0.1)
    assert np.count_nonzero(found <= SCORES) == 145


def test_early_errors_cost_the_first_search_its_level_but_do_not_end_the_next():
    # With 3 errors, the chance is 0.25 in 50 rows and 0.008 in 100. With 8 errors in
    # 140 rows it is 0.053, which is above 0.05.
    ranks = np.arange(200)[::-1]
    wrong = (ranks < 3) | (ranks >= 135)
    found = certified_threshold(SCORES, wrong, SCORES, 0.1, 0.1)
    assert np.count_nonzero(found <= SCORES) == 139


def test_no_threshold_passes_where_all_is_wrong():
    assert certified_threshold(SCORES, SCORES > 0, SCORES, 0.1, 0.1) == np.inf
