"""Greedy selection agrees with a plain loop over scikit-learn's metrics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import accuracy_score, log_loss
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, vote
from skvote._ballots.operations import with_member_facts
from skvote.combiners import EnsembleSelection
from tests.helpers import bag

RNG = np.random.RandomState(0)
Y = RNG.randint(3, size=80)
SCORES = softmax(np.eye(3)[Y] + RNG.randn(5, 80, 3) * RNG.rand(5, 1, 1) * 3, axis=2)
MEANS = {
    "sum": lambda picked: picked.mean(axis=0),
    "product": lambda picked: softmax(np.log(picked).mean(axis=0), axis=1),
}


def plain_selection(rule, metric, max_members):
    picks, best, best_picks = [], -np.inf, []
    while len(picks) < min(100, len(best_picks) + 20):
        allowed = sorted(set(picks)) if len(set(picks)) == max_members else range(5)
        scores = {m: metric(MEANS[rule](SCORES[[*picks, m]])) for m in allowed}
        picks.append(max(scores, key=scores.get))
        if scores[picks[-1]] > best + 1e-12:
            best, best_picks = scores[picks[-1]], list(picks)
    return np.bincount(best_picks, minlength=5) / len(best_picks)


@pytest.mark.parametrize(
    ("rule", "scoring", "max_members"),
    [
        ("sum", None, None),
        ("sum", None, 2),
        ("product", None, 3),
        ("sum", "accuracy", 4),
    ],
)
def test_against_a_plain_reference(rule, scoring, max_members):
    weight = 1 + np.arange(80) % 3

    def metric(support):
        if scoring is None:
            return -log_loss(Y, support, sample_weight=weight)
        return accuracy_score(Y, support.argmax(axis=1), sample_weight=weight)

    expected = plain_selection(rule, metric, max_members)
    chosen = EnsembleSelection(rule, scoring, max_members).fit(SCORES, Y, weight)
    assert_allclose(chosen.weights_, expected)
    assert_allclose(
        vote(SCORES, chosen).support, vote(SCORES, rule, weights=expected).support
    )


def test_the_quick_path_agrees_with_the_scorer():
    quick, slow = (EnsembleSelection(scoring=s) for s in (None, "neg_log_loss"))
    assert_allclose(quick.fit(SCORES, Y).weights_, slow.fit(SCORES, Y).weights_)


@pytest.mark.parametrize(("rule", "scoring"), [("sum", None), ("borda", "f1_macro")])
def test_out_of_bag_members_are_picked_once(rule, scoring):
    ballots = Ballots(SCORES, weights=np.random.RandomState(1).rand(5, 80) < 0.4)
    ballots = with_member_facts(ballots, are_interchangeable=True)
    weights = EnsembleSelection(rule, scoring, 3).fit(ballots, Y).weights_
    assert_allclose(weights[weights > 0], [1 / 3] * 3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rule": "stacking"}, "rule must be a fixed rule"),
        ({"max_members": 0}, "max_members"),
        ({"scoring": lambda *_: np.nan}, "NaN for every member"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        EnsembleSelection(**params).fit(SCORES, Y)


@pytest.mark.parametrize("n_classes", [2, 30, 100])
def test_in_a_bag_it_is_no_worse_than_the_sum_rule(n_classes):
    rng = np.random.RandomState(0)
    y = np.arange(5000) % n_classes
    X = rng.normal(size=(n_classes, 12))[y] + rng.normal(0, 0.7, (5000, 12))
    model = bag(DecisionTreeClassifier(max_depth=3), 30, combiner="selection")
    selected = model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert selected > model.set_params(combiner="sum").score(X[2000:], y[2000:]) - 0.01
