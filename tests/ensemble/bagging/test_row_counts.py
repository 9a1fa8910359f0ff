"""Counts stand in for copies of a row only where they give as good a member."""

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import (
    train_test_split,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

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
