"""Members without weight are not asked, and can be dropped with no change."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingCommitteeClassifier, vote
from skvote.combiners import Blend, Combiner, EnsembleSelection
from tests.helpers import TRAINED, Spy, bag, both_estimators, calls_during, committee


class Contrary(Spy):
    def predict_proba(self, X):
        return np.roll(super().predict_proba(X), 1, axis=1)


def mixed(**params):
    members = [("bad", Contrary()), ("nb", GaussianNB()), ("svm", SVC())]
    return VotingCommitteeClassifier(members, **params)


@pytest.mark.parametrize(
    "params",
    [{"weights": [0, 1, 2]}, *({"combiner": c} for c in ("blend", "selection"))],
    ids=str,
)
def test_a_member_without_weight_is_not_polled(params, iris):
    X, y = iris
    model = mixed(**params).fit(X, y)
    for method in (model.predict, model.predict_proba, model.elect):
        assert calls_during("n_polled", lambda: method(X)) == 0  # noqa: B023
    assert model.ballots(X).scores[0].any()
    assert_allclose(
        model.predict_proba(X), vote(model.ballots(X), model.combiner_).support
    )
    assert "bad" not in model.prune().named_estimators_


@both_estimators
@pytest.mark.parametrize("combiner", TRAINED)
def test_pruning_by_default_changes_no_prediction(make, combiner, iris):
    X, y = iris
    tree = DecisionTreeClassifier(max_depth=2, max_features=1)
    model = make(tree, 5, combiner=combiner, weights=[1, 0, 2, 0, 1]).fit(X, y)
    before = model.predict_proba(X)
    pruned = pickle.loads(pickle.dumps(model.prune().prune()))
    assert len(pruned.estimators_) <= 3
    assert_allclose(pruned.predict_proba(X), before, atol=1e-12)
    assert_array_equal(pruned.predict(X), model.predict(X))
    assert_array_equal(model.predict_proba(X), before)
    assert "Winner" in pruned.elect(X).explain(0)
    assert clone(pruned).fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize(
    ("make", "combiner"),
    [(bag, "blend"), (bag, "auto"), (bag, "dcs"), (committee, "naive_bayes")],
)
def test_members_that_are_pruned_away_are_absent(make, combiner, iris):
    X, y = iris
    tree = DecisionTreeClassifier(max_depth=2, max_features=1)
    model = make(tree, 5, combiner=combiner).fit(X, y)
    expected = vote(model.ballots(X), model.combiner_, weights=[1, 0, 1, 1, 0]).support
    pruned = model.prune([0, 1, 2, 3]).prune([0, 2, 3])
    assert_allclose(pruned.predict_proba(X), expected, atol=1e-12)


def test_a_stacker_that_needs_a_member_says_so(iris):
    with pytest.raises(ValueError, match="needs every member"):
        committee(combiner="stacking").fit(*iris).prune(["m0"])


def test_selection_shrinks_a_bag(iris):
    model = bag(None, 40, combiner=EnsembleSelection(max_members=4)).fit(*iris)
    small = model.prune()
    assert len(small) == len(small.combiner_.weights_) == 4
    assert len(pickle.dumps(small)) < len(pickle.dumps(model)) / 4
    X = np.tile(iris[0], (3, 1))
    assert_array_equal(small.predict(X), model.predict(X))


def test_a_blend_trained_on_members_in_another_order(iris):
    X, y = iris
    model = mixed().fit(X, y)
    blend = Blend().fit(model.ballots(X).take_members([2, 0, 1]), y)
    expected = vote(model.ballots(X), blend).support
    model.set_params(combiner=FrozenEstimator(blend))
    assert_allclose(model.predict_proba(X), expected)
    heaviest = blend.members_[blend.weights_.argmax()]
    assert f"Learnt weights: {heaviest} " in model.elect(X).explain(0)
    pruned = model.prune()
    assert_allclose(pruned.predict_proba(X), expected)
    pruned.set_params(**pruned.get_params(deep=False))
    assert_allclose(pruned.predict_proba(X), expected)


def test_a_users_rule_still_gets_every_score(iris):
    class Unweighted(Combiner):
        def tally(self, ballots):
            return ballots.scores.prod(axis=0)

    model = committee(combiner=Unweighted(), weights=[1, 0, 1]).fit(*iris)
    assert model.score(*iris) > 0.9


@pytest.mark.parametrize("member", [None, SVC(), DummyClassifier()])
def test_a_committee_of_a_bags_members(member, iris):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), np.array(list("xyz"))[iris[1]]
    model = bag(member, max_features=2, weights=[1, 2, 0, 1, 3], tie_break="random")
    borrowed = VotingCommitteeClassifier.from_ensemble(model.fit(X, y), "borda")
    assert_array_equal(
        borrowed.predict(X), model.set_params(combiner="borda").predict(X)
    )
    assert_allclose(borrowed.ballots(X).scores, model.ballots(X).scores)
    assert (
        len(
            borrowed.set_params(combiner="blend", assume_unseen=True)
            .fit(X, y)
            .combiner_.weights_
        )
        == 5
    )
    with pytest.raises(ValueError, match="same order"):
        borrowed.predict(X[list("dcba")])


def test_a_bag_of_text_models_keeps_its_input():
    texts, y = ["good day", "bad day", "good night", "bad night"] * 5, [1, 0] * 10
    model = bag(make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, y)
    assert VotingCommitteeClassifier.from_ensemble(model).predict(texts).tolist() == y


def test_a_bare_number_is_not_taken_for_a_position(iris):
    with pytest.raises(ValueError, match=r"pass range\(3\)"):
        bag().fit(*iris).prune(3)
