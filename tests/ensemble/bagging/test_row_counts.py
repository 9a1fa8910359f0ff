"""Counts stand in for copies of a row only where they give as good a member."""

import warnings
from inspect import signature

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import (
    train_test_split,
)
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

from skvote import VotingCommitteeClassifier
from tests.helpers import (
    bag,
    ignore_convergence,
    lightgbm,
    xgboost,
)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "member", [HistGradientBoostingClassifier(max_iter=30), lightgbm(n_estimators=30)]
)
def test_boosters_learn_from_few_rows(member, iris):
    X, X_test, y, y_test = train_test_split(
        *iris, train_size=51, stratify=iris[1], random_state=0
    )
    peer = BaggingClassifier(member, 10, random_state=0).fit(X, y).score(X_test, y_test)
    assert bag(member, 10).fit(X, y).score(X_test, y_test) > max(0.8, peer - 0.08)


@ignore_convergence
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "member",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(min_samples_leaf=10),
        DecisionTreeClassifier(min_samples_split=0.2),
        DecisionTreeClassifier(class_weight="balanced", max_depth=3),
        ExtraTreesClassifier(3, min_samples_leaf=3),
        RandomForestClassifier(3),
        GradientBoostingClassifier(n_estimators=2, subsample=0.5),
        AdaBoostClassifier(DecisionTreeClassifier(min_samples_leaf=30), n_estimators=3),
        HistGradientBoostingClassifier(max_iter=2),
        MLPClassifier((4,), max_iter=3),
        SGDClassifier(loss="log_loss", max_iter=3),
        LogisticRegression(tol=1e-10, max_iter=1000),
        GaussianNB(var_smoothing=1e-14),
        lightgbm(),
        xgboost(subsample=0.5),
    ],
    ids=repr,
)
def test_a_member_is_what_a_plain_fit_on_its_repeated_rows_gives(member):
    X, y = make_classification(400, 6, n_informative=4, random_state=0)
    model = bag(member, 2).fit(X, y)
    for fitted, rows in zip(model, model.estimators_samples_, strict=True):
        plain = clone(fitted).fit(X[rows], y[rows])
        assert_allclose(fitted.predict_proba(X), plain.predict_proba(X), atol=1e-5)


def test_a_model_of_unknown_kind_gets_repeated_rows(iris):
    class Unknown(KNeighborsClassifier):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y)

    assert bag(Unknown()).fit(*iris)[0].n_samples_fit_ == 150


def test_a_member_that_cross_validates_works_on_five_rows_of_a_class(iris):
    X, y = iris
    model = bag(CalibratedClassifierCV(DecisionTreeClassifier()), 9).fit(
        X[::10], y[::10]
    )
    assert model.score(X, y) > 0.7


def every_classifier():
    for name, kind in all_estimators("classifier"):
        needed = [
            p for p in signature(kind).parameters.values() if p.default is p.empty
        ]
        # A bag has one label to a row, and no use for a frozen model.
        if name not in ("ClassifierChain", "MultiOutputClassifier", "FrozenEstimator"):
            inner = LogisticRegression()
            given = {
                p.name: [("a", inner)] if p.name == "estimators" else inner
                for p in needed
            }
            with warnings.catch_warnings(action="ignore"):  # some are deprecated
                model = kind(**given)
            quick = {"n_estimators": 3, "max_iter": 20, "Cs": 3, "radius": 100}
            if name.startswith("Label"):
                quick["gamma"] = 0.1
            if name == "SelfTrainingClassifier":
                quick["estimator"] = inner
            if name == "LogisticRegression":
                quick["max_iter"] = 1000
            own = model.get_params(deep=False)
            yield model.set_params(**{k: v for k, v in quick.items() if k in own})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "member", list(every_classifier()), ids=lambda m: type(m).__name__
)
def test_the_shortcuts_give_what_the_plain_path_gives(member, routing):
    X, y = make_classification(
        150, 6, n_informative=4, n_redundant=0, flip_y=0.1, random_state=0
    )
    X = np.round(3 * (X - X.min()))
    how = {"response_method": "predict"} if "Tuned" in repr(member) else {}
    with config_context(enable_metadata_routing=routing):
        quick, plain = (
            bag(member, 2, duplicates=d, **how).fit(X, y) for d in ("auto", "repeat")
        )
        # A Pipeline hides a member from every shortcut.
        hidden = [
            (str(i), FrozenEstimator(make_pipeline(m))) for i, m in enumerate(plain)
        ]
        asked = VotingCommitteeClassifier(hidden, **how).fit(X, y)
        assert_allclose(quick.ballots(X).scores, asked.ballots(X).scores, atol=1e-6)


@pytest.mark.parametrize("kind", [LogisticRegression, DecisionTreeClassifier])
def test_weights_that_are_routed_under_an_alias_reach_the_member(kind, iris):
    X, y = iris
    with config_context(enable_metadata_routing=True):
        member = kind().set_fit_request(sample_weight="w")
        auto, repeat = (
            bag(member, duplicates=d).fit(X / 9, y, w=1.0 * (y > 0))
            for d in ("auto", "repeat")
        )
    assert_allclose(auto.predict_proba(X / 9), repeat.predict_proba(X / 9))
    assert 0 not in auto.predict(X / 9)


@pytest.mark.parametrize("max_features", [1.0, 0.5])
def test_a_draw_may_miss_a_category(max_features):
    X, y = load_digits(return_X_y=True)
    ours = bag(CategoricalNB(), 10, max_features=max_features).fit(X, y)
    peer = BaggingClassifier(CategoricalNB(), max_features=max_features, random_state=0)
    assert ours.score(X, y) > peer.fit(X, y).score(X, y) - 0.015


def test_a_subclass_gets_repeated_rows(iris):
    class Centred(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            self.n_rows_ = len(X)
            return super().fit(X - X.mean(axis=0), y, sample_weight)

    assert bag(Centred()).fit(*iris)[0].n_rows_ == 150
