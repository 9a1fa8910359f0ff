"""What a fit left behind changes only when the user asks for that."""

import pickle
from copy import deepcopy
from io import StringIO

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skvote import vote
from skvote.combiners import Abstain, Blend, Combiner, Decide, SumRule
from skvote.combiners._base import BY_NAME
from tests.helpers import bag, both_estimators, committee

TREE = DecisionTreeClassifier(max_depth=4, max_features=8)


def through_joblib(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model")


COPIES = pytest.mark.parametrize(
    "copied",
    [
        lambda model, _: model,
        lambda model, _: deepcopy(model),
        lambda model, _: pickle.loads(pickle.dumps(model)),
        through_joblib,
    ],
    ids=["itself", "deepcopy", "pickle", "joblib"],
)


@both_estimators
@COPIES
def test_setting_the_same_parameters_changes_nothing(make, copied, digits, tmp_path):
    X, X_test, y, y_test = digits
    blend = Blend().fit(make(TREE).fit(X, y).ballots(X_test), np.roll(y_test, 1))
    model = copied(make(TREE, combiner=blend).fit(X, y), tmp_path)
    expected = make(TREE, combiner="blend").fit(X, y).predict_proba(X_test)
    saved = model.get_params(deep=False)
    assert_array_equal(model.set_params(**saved).predict_proba(X_test), expected)
    model.set_params(combiner="sum").set_params(**saved)
    assert_array_equal(model.predict_proba(X_test), expected)


@both_estimators
def test_a_combiner_that_the_user_trained_enters_only_frozen(make, digits):
    X, X_test, y, y_test = digits
    model = make(TREE).fit(X, y)
    blend = Blend().fit(ballots := model.ballots(X_test), np.roll(y_test, 1))
    with pytest.raises(NotFittedError, match="FrozenEstimator"):
        model.set_params(combiner=blend).predict(X_test)
    model.set_params(combiner=FrozenEstimator(blend))
    assert_allclose(model.predict_proba(X_test), vote(ballots, blend).support)


@both_estimators
@COPIES
def test_costs_from_a_file(make, copied, iris, tmp_path):
    text = StringIO("true,a,b,c\na,0,1,1\nb,9,0,9\nc,1,1,0")
    costs, (X, y) = pd.read_csv(text, index_col=0), iris
    y = np.array(list("abc"))[y]
    model = copied(make(combiner=Decide("blend", costs=costs)).fit(X, y), tmp_path)
    cheapest = (model.predict_proba(X) @ costs.to_numpy()).argmin(axis=1)
    assert_array_equal(model.predict(X), model.classes_[cheapest])


def test_a_trained_combiner_refuses_new_settings(iris):
    X, y = iris
    model, costs = bag().fit(X, y), [[0, 1, 1], [9, 0, 9], [1, 1, 0]]
    decide = Decide("blend", costs=1 - np.eye(3)).fit(model.ballots(X), y)
    model.set_params(combiner=FrozenEstimator(decide))
    with pytest.raises(ValueError, match="inner estimator"):
        model.set_params(combiner__costs=costs)
    decide.set_params(costs=costs)
    for count in (model.predict, lambda X: vote(model.ballots(X), decide)):
        with pytest.raises(NotFittedError, match="changed since its fit"):
            count(X)


@both_estimators
@COPIES
def test_weights_are_read_as_they_stand(make, copied, iris, tmp_path):
    weights = np.array([1.0, 2, 3])
    model = make(n_estimators=3, weights=weights).fit(*iris)
    weights[0] = 9
    model = copied(model, tmp_path)
    assert model.weights_.tolist() == [9, 2, 3]
    model.weights = [0, 1, 0]
    assert model.weights_.tolist() == [0, 1, 0]
    model = make(n_estimators=3, weights=np.ones(3)).fit(*iris)
    model.weights *= [0, 2, 0]
    assert model.weights_.tolist() == [0, 2, 0]


@pytest.mark.parametrize("form", [lambda b: b, lambda b: b.scores], ids=["", "array"])
def test_abstain_trained_by_hand_refuses_another_way_of_asking(form, digits):
    X, X_test, y, y_test = digits
    model = bag(TREE, 17).fit(X, y)
    abstain = Abstain(max_error=0.1).fit(form(model.ballots(X_test)), y_test)
    before = model.set_params(combiner=FrozenEstimator(abstain)).predict(X)
    assert_array_equal(
        model.set_params(response_method="predict_proba").predict(X), before
    )
    with pytest.raises(NotFittedError, match="response_method='predict'"):
        model.set_params(response_method="predict").predict(X)
    abstain.fit(form(model.ballots(X_test)), y_test)
    assert (model.predict(X) == y).any()


def test_abstain_trained_on_labels_refuses_margins(digits):
    X, X_test, y, y_test = digits
    model = committee(SVC(), response_method="predict").fit(X, y)
    abstain = Abstain(max_error=0.1).fit(model.ballots(X_test), y_test)
    model.set_params(combiner=FrozenEstimator(abstain))
    with pytest.raises(NotFittedError, match="response_method='auto'"):
        model.set_params(response_method="auto").predict(X)


@pytest.fixture
def names_restored():
    before = dict(BY_NAME)
    yield
    BY_NAME.clear()
    BY_NAME.update(before)


@pytest.mark.parametrize(
    ("name", "rule"), [("sum", "sum"), ("blend", "blend"), ("sum", "selection")]
)
def test_a_name_that_is_taken_warns_and_spares_fitted_models(
    name, rule, iris, names_restored
):
    X, y = iris
    model = bag(GaussianNB(), combiner=rule).fit(X, y)
    stored, expected = pickle.dumps(model), model.predict(X)
    with pytest.warns(UserWarning, match=f"{name!r} already stands for"):

        class Mine(Combiner, name=name):
            def tally(self, ballots):
                return -ballots.votes

    for fitted in (model, pickle.loads(stored), model.prune()):
        assert_array_equal(fitted.predict(X), expected)
    assert bag(GaussianNB(), combiner=Mine()).fit(X, y).score(X, y) < 0.1


def test_defining_a_class_again_is_no_clash(iris, names_restored):
    def define(sign):
        class Mine(SumRule, name="mine"):
            def tally(self, ballots):
                return sign * ballots.votes

    define(1)
    model = bag(combiner="mine").fit(*iris)
    define(-1)
    assert pickle.loads(pickle.dumps(model)).score(*iris) < 0.1
