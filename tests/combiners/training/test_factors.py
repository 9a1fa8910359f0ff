"""The search for the classes' factors, and the tables and costs that guide it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import f1_score, make_scorer

from skvote.combiners._training.by_class import read_costs, read_priors
from skvote.combiners._training.confusion import ConfusionScorer
from skvote.combiners._training.factors import _hill_climb, _soften_labels, tune_factors


@pytest.mark.parametrize("peak", [-7.3, -0.5, 0, 0.13, 3.1])
def test_a_climb_ends_within_half_of_its_smallest_step_from_the_peak(peak):
    start = np.array([1.0, 0, 2])
    found = _hill_climb(start, 1, lambda offsets: -abs(offsets[1] - peak))
    assert_allclose(found, [1, peak, 2], atol=0.031)
    assert start[1] == 0


def calibrated_rows(n_rows):
    rng = np.random.RandomState(0)
    logits = rng.randn(n_rows, 3) + np.array([1, 0, -1])
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(logits, axis=1), truth


@pytest.mark.parametrize("gains", [[1, 3, 9], [1, 1, 4], [1, 0.3, 1]])
def test_on_calibrated_support_the_factors_gain_nearly_as_much_as_bayes_rule(gains):
    support, truth = calibrated_rows(6000)
    factors = tune_factors(
        support, truth, np.ones(6000), lambda table: table.diagonal() @ gains
    )
    assert factors.min() == 1
    plain, tuned, best = (
        (support * gains)[np.arange(6000), (support * each).argmax(axis=1)].mean()
        for each in (1, factors, gains)
    )
    assert tuned - plain > 0.8 * (best - plain)


def test_true_labels_count_for_a_quarter_with_100_rows_in_the_rarest_class():
    support, _ = calibrated_rows(300)
    truth, weight = np.repeat([0, 2], [200, 100]), np.linspace(1, 5, 300)
    observed, expected, smoothed = _soften_labels(support, truth, weight)
    assert_allclose(observed, np.eye(3)[truth] * weight[:, None])
    assert_allclose(expected.sum(axis=1), weight)
    assert_allclose(smoothed, observed / 4 + expected * 3 / 4)
    assert_allclose(_soften_labels(support, truth, 7 * weight).expected, 7 * expected)


@pytest.mark.parametrize(
    ("scoring", "heeds_weights"),
    [
        ("f1", True),
        (make_scorer(lambda y, p: f1_score(y, p)), False),
        (make_scorer(lambda y, p, sample_weight=None: f1_score(y, p)), False),
    ],
)
def test_a_table_scores_the_same_with_or_without_weights(scoring, heeds_weights):
    scorer = ConfusionScorer(scoring, np.array([1, 0]))
    assert scorer.heeds_weights == heeds_weights
    # 0.3 true positives, 0.1 false negatives and 0.2 false positives.
    assert scorer(np.array([[0.3, 0.1], [0.2, 1.4]])) == pytest.approx(0.6 / 0.9)


def test_priors_and_costs_are_given_in_sorted_order():
    classes = np.array(["c", "a", "b"])
    assert_allclose(read_priors([1, 2, 5], classes), [5 / 8, 1 / 8, 2 / 8])
    costs = read_costs([[0, 1, 2], [3, 0, 4], [5, 6, 0]], classes)
    assert costs.tolist() == [[0, 5, 6], [2, 0, 1], [4, 3, 0]]
