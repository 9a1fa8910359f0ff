import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingCommitteeClassifier as Committee
from tests.helpers import Spy, calls_during

NAMES = np.array(list("qwertyuiop"))


def test_members_are_parameters(iris):
    given = [
        ("nb", GaussianNB()),
        ("knn", KNeighborsClassifier()),
        ("tree", DecisionTreeClassifier()),
    ]
    model = Committee(given).set_params(
        nb="drop", tree=GaussianNB(), knn__n_neighbors=3, tree__var_smoothing=0.1
    )
    assert model.get_params()["knn__n_neighbors"] == 3
    assert isinstance(given[0][1], GaussianNB)
    model.fit(*iris)
    assert model.named_estimators_.nb == "drop"
    assert model.estimators_ == [
        model.named_estimators_.knn,
        model.named_estimators_.tree,
    ]
    assert model.named_estimators_.tree.var_smoothing == 0.1


def test_frozen_members_are_never_refitted_or_lost(iris):
    spy = Spy().fit(iris[0][::2], iris[1][::2])
    model = Committee(
        [("spy", FrozenEstimator(spy)), ("knn", KNeighborsClassifier())],
        assume_unseen=True,
    )
    search = GridSearchCV(clone(model), {"combiner": ["borda", "stacking"]}, cv=2)
    assert calls_during("n_fits", lambda: search.fit(iris[0][1::2], iris[1][1::2])) == 0
    assert search.best_estimator_.named_estimators_.spy.estimator is spy


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": []}, "estimators"),
        ({"estimators": [GaussianNB()]}, "pairs"),
        ({"estimators": [("a", "drop")]}, "dropped"),
        ({"estimators": [("a", GaussianNB())] * 2}, "distinct"),
        ({"estimators": [("cv", GaussianNB())]}, "not parameters"),
        ({"estimators": [("a", "tree")]}, "'a' of estimators"),
        ({"estimators": [("a", FrozenEstimator(GaussianNB()))]}, "not fitted"),
        (
            {
                "estimators": [
                    ("a", FrozenEstimator(GaussianNB().fit([[0], [1]], ["x", "y"])))
                ]
            },
            "all strings or all numbers",
        ),
        ({"cv": 1}, "cv"),
        ({"cv": "prefit"}, "FrozenEstimator"),
        ({"cv": [(np.arange(150),) * 2], "combiner": "bks"}, "rows that it trains on"),
    ],
)
def test_bad_committees(options, message, iris):
    with pytest.raises(ValueError, match=message):
        Committee(**{"estimators": [("a", GaussianNB())], **options}).fit(*iris)


@pytest.mark.parametrize(
    "peer",
    [
        RandomForestClassifier(9, min_samples_leaf=3),
        ExtraTreesClassifier(9),
        BaggingClassifier(max_features=0.5, bootstrap_features=True),
        BaggingClassifier(KNeighborsClassifier(3), max_samples=12, max_features=0.5),
        BaggingClassifier(LinearSVC(), 5),
    ],
    ids=["forest", "extra", "subspaces", "missing classes", "labels only"],
)
def test_sum_recounts_forests_and_bags(peer, digits):
    X, X_test = (pd.DataFrame(part).add_prefix("x") for part in digits[:2])
    peer.set_params(random_state=0).fit(X, NAMES[digits[2]])
    model = Committee.from_ensemble(peer)
    assert_allclose(model.predict_proba(X_test), peer.predict_proba(X_test), atol=1e-11)
    clear = ~model.elect(X_test).tied
    assert_array_equal(model.predict(X_test)[clear], peer.predict(X_test)[clear])
    refitted = clone(model).fit(X_test, NAMES[digits[3]])
    assert_array_equal(refitted.predict(X_test), model.predict(X_test))
    for misuse in (model.predict, lambda X: clone(model).fit(X, NAMES[digits[3]])):
        with pytest.raises(ValueError, match="same order"):
            misuse(X_test.iloc[:, ::-1])


@pytest.mark.parametrize("n_estimators", [1, 2, 30])
@pytest.mark.parametrize("depth", [1, 3, None])
@pytest.mark.parametrize("rows", [slice(None), slice(50, None)])
def test_plurality_recounts_adaboost(n_estimators, depth, rows, iris):
    X, y = iris[0][rows], NAMES[iris[1]][rows]
    peer = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=depth),
        n_estimators=n_estimators,
        random_state=0,
    ).fit(X, y)
    new = X + np.random.RandomState(0).normal(0, 0.5, X.shape)
    assert_array_equal(
        Committee.from_ensemble(peer, "plurality").predict(new), peer.predict(new)
    )


def test_a_recount_trains_its_combiner_only_in_fit(digits):
    X, X_test, y, y_test = digits
    model = Committee.from_ensemble(
        RandomForestClassifier(5, random_state=0).fit(X, y),
        "naive_bayes",
        assume_unseen=True,
    )
    with pytest.raises(NotFittedError, match="not been trained"):
        model.predict(X_test)
    assert model.fit(X_test[:600], y_test[:600]).score(X_test[600:], y_test[600:]) > 0.8


def test_other_ensembles_are_refused():
    with pytest.raises(TypeError, match="joins a committee whole"):
        Committee.from_ensemble(HistGradientBoostingClassifier())
    with pytest.raises(NotFittedError):
        Committee.from_ensemble(RandomForestClassifier())
