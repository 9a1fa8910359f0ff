"""Decisions agree with Bayes' rule on simulated, calibrated probabilities."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import balanced_accuracy_score, f1_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, CascadeClassifier, compare_combiners, vote
from skvote import VotingCommitteeClassifier as Committee
from skvote.combiners import Abstain, BestOf, Blend, Decide
from skvote.testing import check_combiner
from tests.helpers import Spy, bag, both_estimators, calls_during

COSTS = np.array([[0, 1, 2], [9, 0, 3], [20, 4, 1]])
LABELS = ["a", "b", "c"]
X, y = make_classification(2000, 8, weights=[0.9], class_sep=0.5, random_state=0)


def simulate(seed, n_rows, priors, strength=1.2):
    """Return exact probabilities, and the labels."""
    rng = np.random.RandomState(seed)
    truth = rng.choice(len(priors), n_rows, p=priors)
    signal = strength * np.eye(len(priors))[truth] + rng.randn(n_rows, len(priors))
    return softmax(strength * signal + np.log(priors), axis=1), truth


P, TRUTH = simulate(0, 3000, [0.8, 0.15, 0.05])
BALLOTS, NAMES = Ballots([P], classes=LABELS), np.array(LABELS)[TRUTH]


@pytest.mark.parametrize(
    "costs",
    [
        COSTS,
        pd.DataFrame(COSTS, LABELS, LABELS).iloc[[2, 0, 1], ::-1],
        pl.DataFrame(dict(zip(LABELS, COSTS.T, strict=True))),
        pd.DataFrame(COSTS, LABELS, LABELS).to_dict("index"),
    ],
)
def test_the_cheapest_class_wins_and_the_support_stays(costs):
    election = vote(BALLOTS, Decide("sum", costs=costs).fit(BALLOTS, NAMES))
    cheapest = [min(range(3), key=lambda c: p @ COSTS[:, c]) for p in election.support]
    assert_array_equal(election.winner, np.array(LABELS)[cheapest])
    assert abs(election.support - P).mean() < 0.01  # P is calibrated already
    assert f"Expected cost: {election.winner[0]} " in election.explain(0)


@pytest.mark.parametrize(
    "priors",
    [[2, 1, 1], {"c": 0.25, "a": 0.5, "b": 0.25}, pd.Series({"b": 1, "c": 1, "a": 2})],
)
@pytest.mark.parametrize("costs", [None, COSTS])
def test_priors_follow_bayes_rule(priors, costs):
    weight = 1.0 + (TRUTH == 1)
    rule = Decide("sum", priors=priors, costs=costs).fit(BALLOTS, NAMES, weight)
    calibrated = vote(BALLOTS, Decide("sum").fit(BALLOTS, NAMES, weight)).support
    joint = calibrated / np.bincount(TRUTH, weight) * [2, 1, 1]
    election = vote(BALLOTS, rule)
    assert_allclose(election.support, joint / joint.sum(axis=1, keepdims=True))
    best = joint.argmax(axis=1) if costs is None else (joint @ COSTS).argmin(axis=1)
    assert_array_equal(election.winner, np.array(LABELS)[best])


def gain(y_true, y_pred):
    return -np.sum(10 * (y_true > y_pred) + (y_true < y_pred))


@pytest.mark.parametrize("priors", [[0.93, 0.07], [0.5, 0.5], [0.2, 0.8]])
@pytest.mark.parametrize("metric", [f1_score, balanced_accuracy_score, gain])
@pytest.mark.parametrize("power", [1, 0.3])  # 0.3: far too timid
def test_a_threshold_comes_near_the_best_in_hindsight(metric, priors, power):
    p, truth = simulate(1, 4000, priors)
    # So many that the best threshold in hindsight owes little to luck.
    new, new_truth = simulate(2, 30_000, priors)
    rule = Decide("sum", scoring=make_scorer(metric)).fit(
        [p**power], truth, scale="raw"
    )
    election = vote([new**power], rule)
    assert_array_equal(election.winner, election.support[:, 1] > rule.threshold_)
    best = max(
        metric(new_truth, 1 * (new[:, 1] > t)) for t in np.linspace(0.02, 0.9, 23)
    )
    assert metric(new_truth, election.winner) > best - 0.04 * abs(best)


def test_few_rows_are_not_overfitted():
    priors = np.array([0.5, 0.25, 0.1, 0.05, 0.05, 0.05])
    new, new_truth = simulate(99, 20_000, priors)
    found = []
    for seed in range(10):
        p, truth = simulate(seed, 250, priors)
        rule = Decide("sum", scoring="balanced_accuracy").fit([p], truth)
        found.append(balanced_accuracy_score(new_truth, vote([new], rule).winner))
    ideal = balanced_accuracy_score(new_truth, (new / priors).argmax(axis=1))
    assert np.mean(found) > ideal - 0.015


def test_weights_count_as_copies_and_priors_as_weights():
    p, truth = simulate(3, 3000, [0.9, 0.1])
    plain = Decide("sum", scoring="accuracy").fit([p], truth)
    weighted = Decide("sum", scoring="accuracy").fit([p], truth, 1 + 8 * truth)
    shifted = Decide("sum", scoring="accuracy", priors=[1, 1]).fit([p], truth)
    for rule, threshold in [(plain, 0.5), (weighted, 0.1), (shifted, 0.1)]:
        assert np.mean(vote([p], rule).winner == (p[:, 1] > threshold)) > 0.95


@both_estimators
@pytest.mark.parametrize("routing", [False, True])
def test_an_ensemble_finds_the_rare_class(make, routing):
    def fitted(combiner):
        with config_context(enable_metadata_routing=routing):
            model = make(GaussianNB(), combiner=combiner)
            return model.fit(X[::2], y[::2], groups=np.arange(1000) // 3)

    plain, tuned = fitted("auto"), fitted(Decide(scoring="balanced_accuracy"))
    assert_allclose(tuned.predict_proba(X), plain.predict_proba(X), atol=1e-11)
    scores = [
        balanced_accuracy_score(y[1::2], m.predict(X[1::2])) for m in (plain, tuned)
    ]
    assert scores[1] > scores[0] + 0.02
    for same in (pickle.loads(pickle.dumps(tuned)), tuned.prune()):
        assert_array_equal(same.predict(X), tuned.elect(X).winner)


def test_with_the_other_tools():
    costs = [[0, 1], [10, 0]]
    model = bag(
        DecisionTreeClassifier(max_depth=3), 17, combiner=Decide("blend", costs=costs)
    )
    cascade = CascadeClassifier(model, risk=0.02, random_state=0).fit(X[::2], y[::2])
    assert (
        np.mean(cascade.predict(X[1::2]) != cascade.estimator_.predict(X[1::2])) < 0.04
    )
    few = cascade.estimator_.prune(range(5))
    assert_array_equal(few.predict(X), few.predict_proba(X)[:, 1] > 1 / 11)
    rules = {"plain": "blend", "decided": model.combiner}
    result = compare_combiners(
        model, X, y, combiners=rules, scoring=make_scorer(gain), cv=3
    )
    assert result.best == "decided"
    grid = {"combiner__costs": [[[0, 1], [1, 0]], costs]}
    search = GridSearchCV(model, grid, scoring=make_scorer(gain), cv=3).fit(X, y)
    assert search.best_index_ == 1
    check_combiner(Decide("blend", scoring="f1_macro"))


def test_a_frozen_blend_inside_may_know_another_order():
    members = [("blind", GaussianNB(var_smoothing=1e9)), ("nb", GaussianNB())]
    ballots = Committee(members).fit(X, y).ballots(X)
    blend = Blend().fit(ballots.take_members([1, 0]), y)
    model = Committee(members, combiner=Decide(FrozenEstimator(blend))).fit(X, y)
    assert_allclose(model.prune().predict_proba(X), model.predict_proba(X), atol=1e-11)
    assert abs(model.predict_proba(X) - vote(ballots, blend).support).mean() < 0.02


@both_estimators
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Decide(costs=COSTS), r"costs must have shape \(2, 2\)"),
        (Decide(costs=[[0, np.nan], [1, 0]]), "costs must be numbers"),
        (Decide(costs=[[0, np.inf], [np.inf, 0]]), "inf for every prediction"),
        (Decide(costs=np.eye(2)), "give gains with a minus sign"),
        (Decide(costs=[[0, 1], [1]]), "table of numbers"),
        (Decide(costs=pd.DataFrame(np.eye(2), [0, 7], [0, 1])), r"new: \[7\]"),
        (Decide(priors=[1, 1, 1]), "priors must have shape"),
        (Decide(priors=[np.nan, 1]), "priors must be finite"),
        (Decide(priors={0: 1, "x": 1}), r"missing: \[1\]; new: \['x'\]"),
        (Decide(scoring="roc_auc"), "nothing to tune"),
        (Decide(scoring="neg_log_loss"), "nothing to tune"),
        (Decide(scoring="f1", costs=np.eye(2)), "not both"),
        (Decide(costs={0: [0, 1], 1: [9, 0]}), "name its columns too"),
        (Decide(scoring=f1_score), "make_scorer"),
        (Decide(scoring=lambda model, X, y: X[:, 0].sum()), "does not read X"),
        (Decide(scoring=lambda model, X, y: np.nan), "gives NaN"),
        (Decide(Decide(), priors=[1, 1]), "another Decide"),
        (Decide(Abstain()), "Decide would change the winners of Abstain"),
        (Abstain(BestOf([Decide()])), "Abstain .* cannot hold Decide"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(make, rule, message):
    def refused():
        with pytest.raises(ValueError, match=message):
            make(Spy(), combiner=rule).fit(X, y)

    assert calls_during("n_fits", refused) == 0


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Decide("sum", scoring="recall"), "nearly every row gets class 1"),
        (Decide("sum", scoring="precision"), "nearly every row gets class 0"),
    ],
)
def test_an_aim_that_cannot_be_meant_gives_a_warning(rule, message):
    p, truth = simulate(0, 2000, [0.9, 0.1])
    with pytest.warns(UserWarning, match=message):
        rule.fit([p], truth)


def test_a_prior_for_a_class_without_rows_is_refused():
    ballots = Ballots(P[None], classes=[0, 1, 2])
    with pytest.raises(ValueError, match="no row of the class 2"):
        Decide("sum", priors=[1, 1, 1]).fit(ballots, TRUTH % 2)


@both_estimators
def test_a_lambda_that_drops_the_weights_is_tuned_all_the_same(make):
    own = make_scorer(lambda true, found, **_: f1_score(true, found))
    models = [
        make(GaussianNB(), combiner=Decide("blend", scoring=s)).fit(X, y)
        for s in (own, "f1")
    ]
    assert np.mean(models[0].predict(X) == models[1].predict(X)) > 0.98


def test_plain_costs_and_priors_go_by_the_sorted_classes():
    p, truth = simulate(0, 2000, [0.9, 0.1])
    y = np.array(["ok", "fraud"])[truth]
    ballots = Ballots([p], classes=["ok", "fraud"])
    labelled = {"fraud": {"fraud": 0, "ok": 10}, "ok": {"fraud": 1, "ok": 0}}
    for name, forms in {
        "costs": ([[0, 10], [1, 0]], labelled),
        "priors": ([0.7, 0.3], {"ok": 0.3, "fraud": 0.7}),
    }.items():
        plain, named = (
            vote(ballots, Decide("sum", **{name: own}).fit(ballots, y)).winner
            for own in forms
        )
        assert_array_equal(plain, named)
        assert np.mean(plain == "fraud") > 0.25


@pytest.mark.parametrize("inner", ["sum", "plurality", "product"])
def test_a_vote_on_undersampled_draws_is_calibrated_first(inner):
    costs = np.array([[0, 1], [4, 0]])
    model = bag(
        GaussianNB(), 9, stratify="undersample", combiner=Decide(inner, costs=costs)
    )
    model.fit(X[::2], y[::2])
    assert model.predict_proba(X[1::2])[:, 1].mean() == pytest.approx(0.1, abs=0.03)
    naive = (vote(model.ballots(X[1::2]), inner).support @ costs).argmin(axis=1)
    ours, theirs = (
        costs[y[1::2], own].mean() for own in (model.predict(X[1::2]), naive)
    )
    if inner != "plurality":  # nine such members are nearly always unanimous
        assert ours < theirs


@pytest.mark.parametrize("never", [1e12, np.inf])
def test_a_huge_cost_rounds_no_other_away(never):
    costs = np.array([[0, 1e-3, never], [2e-3, 0, never], [1e-3, 3e-3, 0]])
    election = vote(BALLOTS, Decide("sum", costs=costs).fit(BALLOTS, NAMES))
    cheapest = (election.support @ costs[:, :2]).argmin(axis=1)
    assert_array_equal(election.winner, np.array(LABELS)[cheapest])
    assert "Expected cost" in election.explain(0)


def test_a_metric_that_swallows_the_weights_is_tuned():
    def recall_at_5_percent(y_true, y_pred, **kwargs):
        return y_pred[y_true == 1].mean() * (y_pred[y_true == 0].mean() <= 0.05)

    def scorer(estimator, X, y):
        return recall_at_5_percent(y, estimator.predict(X)) * (len(X) == len(y))

    p, truth = simulate(0, 4000, [0.97, 0.03], strength=2)
    best = np.mean(p[truth == 1, 1] > np.quantile(p[truth == 0, 1], 0.95))
    for scoring in (make_scorer(recall_at_5_percent), scorer):
        winner = vote([p], Decide("sum", scoring=scoring).fit([p], truth)).winner
        assert winner[truth == 1].mean() > best - 0.05


@pytest.mark.parametrize(
    "rule",
    ["blend", "auto", "selection", "dawid_skene", Decide(), Abstain("blend", 0.3)],
)
def test_learnt_weights_have_one_place(rule):
    members = [("blind", GaussianNB(var_smoothing=1e9)), ("nb", GaussianNB())]
    balanced = make_classification(600, 8, random_state=0)
    weights = Committee(members, combiner=rule).fit(*balanced).combiner_.weights_
    assert weights.sum() == pytest.approx(1)
    assert weights[1] > weights[0]
    assert not hasattr(Decide("sum").fit(BALLOTS, NAMES), "weights_")
