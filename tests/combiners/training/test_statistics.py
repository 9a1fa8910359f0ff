"""The tests of significance and the row counts, against scipy and worked examples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skvote.combiners._training.statistics import (
    holm_adjusted,
    independent_rows,
    leader_and_lead,
    paired_p_value,
    standard_error,
    weights_as_counts,
)

DIFFERENCES = np.array([0.03, -0.01, 0.04, 0.02, 0.05, 0.0])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_p_value_is_that_of_a_t_test_on_the_finite_differences(sign):
    found = paired_p_value(sign * np.r_[np.nan, DIFFERENCES, np.inf])
    assert found == pytest.approx(stats.ttest_1samp(DIFFERENCES, 0).pvalue)


def test_overlapping_folds_widen_the_variance():
    # 1/6 + 1/2 is four times 1/6, so the statistic is halved.
    t = stats.ttest_1samp(DIFFERENCES, 0).statistic / 2
    assert paired_p_value(DIFFERENCES, 0.5) == pytest.approx(2 * stats.t.sf(t, 5))


@pytest.mark.parametrize(
    ("differences", "expected"),
    [([0.25] * 4, 0), ([0.0] * 4, 1), ([1e-16] * 4, 1), ([0.25, np.nan], np.nan)],
)
def test_differences_without_spread(differences, expected):
    assert_array_equal(paired_p_value(np.array(differences)), expected)


def test_the_standard_error_is_that_of_the_finite_scores():
    found = standard_error(np.r_[DIFFERENCES, np.nan])
    assert found == pytest.approx(stats.sem(DIFFERENCES))
    assert np.isnan(standard_error(np.array([0.5, np.nan])))


def test_holm_steps_down_and_skips_what_was_not_tested():
    # In rising order, the factors are 4, 3, 2 and 1; b may not fall below c.
    p_values = {"a": 0.01, "b": 0.04, "untested": np.nan, "c": 0.03, "d": 0.005}
    expected = {"d": 0.02, "a": 0.03, "c": 0.06, "b": 0.06}
    assert holm_adjusted(p_values) == pytest.approx(expected)
    assert holm_adjusted({"a": 0.6, "b": 0.7}) == {"a": 1, "b": 1}


@pytest.mark.parametrize("unit", [0.001, 1, 700])
@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([1, 0, 3, 2], [1, 0, 3, 2]),
        ([1, 18], [1, 18]),
        ([1, 24], [0.08, 1.92]),  # whole numbers, but with a mean above 10
        ([2, 0, 3], [0.8, 0, 1.2]),
    ],
)
def test_weights_become_the_same_counts_in_any_unit(weights, expected, unit):
    assert_allclose(weights_as_counts(unit * np.array(weights)), expected)


def test_a_lead_is_over_the_runner_up():
    points = np.array([[1.0, 5, 3], [4, 4, 1], [0, 0, 2]])
    leader, lead = leader_and_lead(points)
    assert (leader.tolist(), lead.tolist()) == ([1, 0, 2], [2, 0, 2])
    assert points[0, 1] == 5


def test_a_group_gives_at_most_one_row_with_a_chance_by_weight():
    n = 4000  # copies of three groups, of which the heaviest weighs 5
    groups = (3 * np.arange(n)[:, None] + [1, 0, 1, 2, 0, 1]).ravel()
    weight = np.array([3, 1, 0, 0.5, 2, 2])
    drawn = independent_rows(groups, np.tile(weight, n), np.random.RandomState(0))
    assert np.bincount(groups[drawn]).max() == 1
    assert_allclose(drawn.reshape(n, 6).mean(axis=0), weight / 5, atol=0.025)
