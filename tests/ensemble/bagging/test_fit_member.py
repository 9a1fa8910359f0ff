"""Members and labels of every kind."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from tests.helpers import (
    bag,
    both_estimators,
    committee,
    ignore_convergence,
)


@both_estimators
@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"]])
@pytest.mark.parametrize(
    "kind", [LogisticRegression(), DecisionTreeClassifier(max_depth=1)]
)
def test_class_weight_favours_the_named_class(make, labels, kind):
    X, y = np.random.RandomState(0).normal(size=(200, 2)), np.tile(labels, 100)
    model = make(kind.set_params(class_weight={labels[0]: 20})).fit(X, y)
    assert np.mean(model.predict(X) == labels[0]) > 0.9


@both_estimators
@pytest.mark.parametrize("combiner", ["borda", "naive_bayes"])
@pytest.mark.parametrize("n_rare", [1, 2])
@pytest.mark.parametrize(
    "member",
    [
        SVC(),
        LinearSVC(),
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        XGBClassifier(n_estimators=5, n_jobs=1),
        LGBMClassifier(n_estimators=20, min_child_samples=5, n_jobs=1, verbose=-1),
    ],
    ids=lambda member: type(member).__name__,
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names.*LGBM")
def test_a_rare_class(make, combiner, n_rare, member, iris):
    X, y = (part[50 - n_rare :] for part in iris)
    model = make(member, combiner=combiner).fit(X, y)
    assert model.score(X, y) > 0.88
    assert all(len(member.classes_) == 3 for member in model.estimators_)


@both_estimators
@ignore_convergence
def test_an_mlp_with_a_last_minibatch_of_one_row(make, digits):
    X, y = digits[0][:201], digits[2][:201]
    model = make(MLPClassifier((16,), learning_rate_init=0.02, max_iter=100)).fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("labels", [["b", "a", "b"], ["c", "a", "b"], [7, -2, 30]])
@pytest.mark.parametrize(
    "member",
    [
        DecisionTreeClassifier(),
        LogisticRegression(max_iter=1000),
        LogisticRegression(solver="newton-cg"),
    ],
)
def test_a_member_equals_a_plain_fit_on_its_bag(member, labels, iris):
    X, y = iris[0], np.array(labels)[iris[1]]
    model = bag(member, 2).fit(X, pd.Series(y))
    for fitted, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        rows, counts = np.unique(drawn, return_counts=True)
        plain = clone(fitted).fit(X[rows], y[rows], sample_weight=counts)
        assert_array_equal(fitted.predict_proba(X), plain.predict_proba(X))
        assert fitted.predict(X).tolist() == plain.predict(X).tolist()


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.mean(axis=0) < X,
        lambda X: (10 * X).astype(np.uint8),
        lambda X: np.asfortranarray(X, dtype=np.float16),
        lambda X: np.where(X == 5.1, np.nan, X),
        lambda X: pd.DataFrame(X, columns=list("abcd")),
    ],
)
def test_a_tree_reads_its_bag_as_in_a_plain_fit(convert, iris):
    X, y = convert(iris[0]), iris[1]
    model = bag(None, 1, bootstrap=False).fit(X, y)
    [fitted] = model.estimators_
    plain = clone(fitted).fit(X, y)
    assert vars(fitted).keys() == vars(plain).keys()
    for field in ("feature", "threshold", "missing_go_to_left", "value"):
        assert_array_equal(getattr(fitted.tree_, field), getattr(plain.tree_, field))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow, on the way
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e39, -1e39])
def test_a_tree_still_refuses_what_float32_cannot_hold(value, iris):
    X, y = iris
    X[7, 1] = value
    with pytest.raises(ValueError, match="infinity or a value too large"):
        bag(None, 1, bootstrap=False).fit(X, y)


def test_a_member_that_refuses_a_single_class_names_its_label():
    with pytest.raises(ValueError, match=r"only one class.*cat"):
        bag(LogisticRegression()).fit(np.eye(4), ["cat"] * 4)


@both_estimators
def test_the_reject_label_is_whole_among_one_letter_labels(make, iris):
    X, y = iris[0], np.array(list("abc"))[iris[1]]
    stump = DecisionTreeClassifier(max_depth=1, splitter="random")
    model = make(stump, combiner="majority").fit(X, y)
    model.set_params(combiner__threshold=1.0)
    assert "rejected" in model.predict(X)
    assert model.score(X, y) == np.mean(model.predict(X) == y)


@pytest.mark.parametrize(
    "member",
    [SVC(kernel="linear", class_weight="balanced"), committee(KNeighborsClassifier())],
)
def test_rows_are_repeated_where_counts_would_not_act_as_copies(member, iris):
    X, y = (part[50:110] for part in iris)
    auto, repeat = (
        bag(member, stratify="balanced", duplicates=d).fit(X, y)
        for d in ("auto", "repeat")
    )
    assert_array_equal(auto.predict_proba(X), repeat.predict_proba(X))


@both_estimators
def test_a_member_that_can_predict_only_once_fitted(make, iris):
    assert (
        make(StackingClassifier([("nb", GaussianNB())], cv=2)).fit(*iris).score(*iris)
        > 0.9
    )
