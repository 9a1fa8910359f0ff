"""The outputs of any classifier become ballots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from skvote import VotingCommitteeClassifier
from tests.helpers import (
    both_estimators,
    ignore_convergence,
    scripted_committee,
)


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
    model.estimators_[8].predict_proba = Broken().fit(*iris).predict_proba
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
