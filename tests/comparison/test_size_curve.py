from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from skvote import (
    CombinerComparisonDisplay,
    EnsembleSizeDisplay,
    ensemble_size_curve,
    vote,
)
from tests.helpers import TEN, Spy, bag, both_estimators, calls_during, committee


@both_estimators
def test_small_ensembles_are_enumerated(make, digits):
    X, X_test, y, y_test = digits
    weights = np.array([1, 2, 1, 3])
    options = {"tie_break": "random", "random_state": 0}
    model = make(
        DecisionTreeClassifier(max_depth=4, max_features=5),
        4,
        weights=weights,
        **options,
    ).fit(X, y)
    curve = ensemble_size_curve(model, X_test, y_test)
    scores = np.array([member.predict_proba(X_test) for member in model.estimators_])
    for rule in TEN:
        for i, size in enumerate(curve.sizes):
            subsets = map(list, combinations(range(4), size))
            right = [
                np.mean(
                    vote(scores[s], rule, weights=weights[s], **options).winner
                    == y_test
                )
                for s in subsets
            ]
            assert curve.scores[rule][i] == pytest.approx(np.mean(right))
            assert curve.spread[rule][i] == pytest.approx(np.std(right))


def test_the_papers_1435_ensembles_share_one_poll_and_their_draws(iris):
    X, y = iris[0][::5], iris[1][::5]
    model, curves = bag(Spy(), 17, max_features=1).fit(*iris), []

    def run():
        curves.append(
            ensemble_size_curve(model, X, y, combiners={"a": "sum", "b": "sum"})
        )

    assert calls_during("n_polled", run) == 17 * len(X)
    assert curves[0].n_draws.sum() == 1435
    assert_array_equal(curves[0].scores["a"], curves[0].scores["b"])


def test_the_seed_decides_the_draws(iris):
    model = bag(Spy(), 9, max_features=1).fit(*iris)
    first, again, other = (
        ensemble_size_curve(
            model, *iris, sizes=[2, 3], n_draws=5, random_state=seed, n_jobs=n
        ).scores["sum"]
        for seed, n in [(0, 1), (0, 2), (1, 1)]
    )
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"sizes": [6]},
        {"sizes": [0]},
        {"sizes": []},
        {"n_draws": 0},
        {"combiners": ["bks"]},
    ],
)
def test_bad_options_are_named(options, iris):
    with pytest.raises(ValueError, match=next(iter(options))):
        ensemble_size_curve(bag().fit(*iris), *iris, **options)


def test_ten_curves_differ_without_colour(iris):
    _, ax = plt.subplots()
    display = EnsembleSizeDisplay.from_estimator(bag().fit(*iris), *iris, ax=ax)
    assert display.ax_ is ax
    assert len({line.get_marker() for line in display.lines_}) == 10
    assert_array_equal(display.lines_[1].get_ydata(), display.curve.scores["majority"])


def test_the_legend_keeps_odd_names(iris):
    named = {"_private": "sum", r"$\nonsense$": "borda"}
    display = ensemble_size_curve(bag().fit(*iris), *iris, combiners=named).plot(
        spread=True
    )
    display.figure_.canvas.draw()
    assert "_private" in [
        text.get_text() for text in display.ax_.get_legend().get_texts()
    ]


def test_the_comparison_plot_lists_the_best_first(iris):
    display = CombinerComparisonDisplay.from_estimator(
        bag(Spy(), max_features=1), *iris
    )
    result = display.comparison
    assert display.ax_.get_yticklabels()[0].get_text() == result.best
    assert display.baseline_.get_xdata()[0] == result.member_score


def test_a_committees_plot_has_its_best_member_and_its_mean_one(iris):
    display = CombinerComparisonDisplay.from_estimator(committee(), *iris, cv=2)
    result = display.comparison
    lines = {line.get_label(): line.get_xdata()[0] for line in display.ax_.lines}
    assert lines["single member"] == result.member_score
    assert lines[f"best member ({result.best_member[0]})"] == result.best_member[1]
