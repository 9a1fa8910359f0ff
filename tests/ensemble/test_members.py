"""Members and labels of every kind."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from skvote import VotingCommitteeClassifier
from tests.helpers import (
    bag,
    both_estimators,
    committee,
    ignore_convergence,
    scripted_committee,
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


@both_estimators
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("member", [LinearSVC(), SVC(), SGDClassifier()])
@ignore_convergence
def test_margins_give_order_and_their_softmax_confidence(make, n_classes, member, iris):
    X, y = (part[-50 * n_classes :] for part in iris)
    X = X * (1000 if isinstance(member, SGDClassifier) else 1)  # saturates the softmax
    model = make(member, combiner="borda").fit(X, y)
    margins = np.array([m.decision_function(X) for m in model.estimators_])
    if n_classes == 2:
        margins = np.stack([0 * margins, margins], axis=2)
    ranks = rankdata(-margins, axis=2)
    assert_array_equal(model.ballots(X).ranks, ranks)
    assert_allclose(model.ballots(X).scores, softmax(margins, axis=2))
    assert_array_equal(
        model.predict(X), model.classes_[ranks.sum(axis=0).argmin(axis=1)]
    )


@both_estimators
@pytest.mark.parametrize("wrap", [lambda m: m, make_pipeline])
def test_one_versus_one_margins_are_refused(make, wrap, iris):
    model = make(wrap(SVC(decision_function_shape="ovo")))
    with pytest.raises(ValueError, match="decision_function_shape='ovo'"):
        model.fit(*iris)
    assert model.set_params(response_method="predict").fit(*iris).score(*iris) > 0.9


class Broken(GaussianNB):
    def predict_proba(self, X):
        return super().predict_proba(X) * np.nan


@both_estimators
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_nan_names_the_member_even_when_the_others_agree(make, method, iris):
    model = make(GaussianNB(), 9).fit(*iris)
    model.estimators_[8] = Broken().fit(*iris)
    with pytest.raises(ValueError, match=r"member ('m8'|8) gave NaN"):
        getattr(model, method)(np.tile(iris[0][:1], (200, 1)))


class ColumnOfLabels(GaussianNB):
    def predict(self, X):
        return super().predict(X)[:, None]


@both_estimators
def test_predictions_as_a_column(make, iris):
    column, flat = (
        make(m, response_method="predict").fit(*iris)
        for m in (ColumnOfLabels(), GaussianNB())
    )
    assert_array_equal(column.predict_proba(iris[0]), flat.predict_proba(iris[0]))


def test_scores_above_one_are_used_as_given():
    scores = np.tile([0.9, 0.1], (5, 100, 1))
    scores[4] = [10, 90]
    model, X = scripted_committee(scores)
    assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2, 3]])
def test_frozen_members_that_know_different_classes(labels, iris):
    X, y = iris[0], np.array(labels)[iris[1]]
    left, right = GaussianNB().fit(X[:100], y[:100]), GaussianNB().fit(X[50:], y[50:])
    members = [("left", FrozenEstimator(left)), ("right", FrozenEstimator(right))]
    model = VotingCommitteeClassifier(members, weights=[1, 2]).fit(X[:100], y[:100])
    expected = np.pad(left.predict_proba(X), [(0, 0), (0, 1)]) + 2 * np.pad(
        right.predict_proba(X), [(0, 0), (1, 0)]
    )
    assert model.classes_.tolist() == labels
    assert_allclose(model.predict_proba(X), expected / 3)
    assert model.predict(X)[-20] == labels[2]
    assert (model.ballots(X).ranks[0, :, 2] == 3).all()


BIG = 2**53


@both_estimators
@pytest.mark.parametrize(
    "member", [GaussianNB(), DecisionTreeClassifier(), LogisticRegression()]
)
@pytest.mark.parametrize(
    ("pair", "contain"),
    [
        ([False, True], np.array),
        ([False, True], lambda y: pd.Series(y, dtype="boolean")),
        (["x", "y"], pd.Categorical),
        (["x", "y"], lambda y: pd.Series(y, dtype="string")),
        (["x", "y"], lambda y: pl.Series(y, dtype=pl.Categorical)),
        ([3, 7], lambda y: pd.Series(y, dtype="category")),
        ([3, 7], lambda y: np.array(y, dtype=object)),
        ([BIG, BIG + 1], lambda y: pd.Series(y, dtype="Int64")),
        ([BIG, BIG + 1], pl.Series),
        ([BIG, BIG + 1], list),
    ],
)
def test_labels_keep_their_values(make, member, pair, contain, iris):
    y = [pair[0]] * 50 + [pair[1]] * 50
    predicted = (
        make(member).fit(iris[0][:100], contain(y)).predict(iris[0][:100]).tolist()
    )
    assert predicted == y
    assert type(predicted[0]) is type(pair[0])


@pytest.mark.parametrize("labels", [["b", "a", "b"], ["c", "a", "b"], [7, -2, 30]])
@pytest.mark.parametrize(
    "member",
    [
        DecisionTreeClassifier(),
        LogisticRegression(max_iter=1000),
        LogisticRegression(solver="sag", tol=0.1),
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
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1.5, 2.2, 0.1], "continuous"),
        ([[0, 1], [1, 1], [0, 0], [1, 0]], "multilabel"),
        ([0, 1, np.nan, 1], "missing"),
        (["a", "b", None, "a"], "missing"),
        (["a", "b", np.nan, "a"], "missing"),
        (["a", "b", 1, "a"], "all strings or all numbers"),
        (pd.Series([0, 1, None, 1], dtype="Int64"), "missing"),
        (pl.Series(["a", "b", None, "a"]), "missing"),
        ([0, 1, 0], "inconsistent"),
    ],
)
def test_bad_labels(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(np.eye(4), y)


@both_estimators
def test_the_reject_label_is_whole_among_one_letter_labels(make, iris):
    X, y = iris[0], np.array(list("abc"))[iris[1]]
    model = make(DecisionTreeClassifier(max_depth=1), combiner="majority").fit(X, y)
    model.set_params(combiner__threshold=1.0, weights=None)
    model.estimators_[0] = GaussianNB().fit(X, y[::-1])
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


def test_frozen_members_that_seem_to_know_encoded_labels_are_reported(iris):
    members = [("nb", FrozenEstimator(GaussianNB().fit(*iris)))]
    with pytest.warns(UserWarning, match="encoded labels"):
        VotingCommitteeClassifier(members).fit(iris[0], iris[1] + 1)
