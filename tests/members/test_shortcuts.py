"""Every shortcut gives what asking each member and counting in full gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from skvote import Ballots, VotingCommitteeClassifier, vote
from skvote.combiners import Majority, Stacking, SumRule
from tests.helpers import (
    FIXED,
    bag,
    committee,
    scripted_committee,
)


class Renamed(SumRule, name="lowest_sum"):
    def tally(self, ballots):
        return -super().tally(ballots)


@pytest.mark.parametrize("seed", range(60))
def test_random_trees_and_rules(seed, monkeypatch):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    n_classes = pick(2, 2, 5)
    y = np.arange(300) % n_classes
    X = rng.normal(size=(300, 5)) + np.eye(5)[y]
    tree = pick(DecisionTreeClassifier, ExtraTreeClassifier)(
        max_depth=pick(None, 2),
        min_samples_leaf=pick(1, 5),
        class_weight=pick(None, "balanced"),
    )
    max_features = pick(1.0, 3)
    if n_classes == 2 and max_features == 1:
        tree.set_params(monotonic_cst=pick(None, [-1, 1, 0, 0, 0]))
    rule = pick(*FIXED, Renamed(), Majority(0.7, "stv"))
    options = {"tie_break": pick("first", "confidence", "random"), "random_state": seed}
    weights = pick(None, rng.randint(4, size=9) + np.eye(9)[0])
    model = bag(
        tree, 9, max_features=max_features, combiner=rule, weights=weights, **options
    )
    model.fit(X, y)
    new = rng.normal(size=(pick(1, 70, 900), 5))
    new[rng.rand(*new.shape) < pick(0, 0.1)] = np.nan
    try:
        asked = zip(model, model.estimators_features_, strict=True)
        scores = [member.predict_proba(new[:, columns]) for member, columns in asked]
    except ValueError:
        with pytest.raises(ValueError, match="NaN"):
            model.predict(new)
        return
    plain = vote(scores, rule, weights=weights, **options)
    if tree.monotonic_cst is None:  # then the shortcut must be taken
        monkeypatch.setattr(type(tree), "predict_proba", None)
    with config_context(working_memory=pick(0.05, 1024)):
        assert_array_equal(model.predict(new), plain.winner)
        assert_allclose(model.predict_proba(new), plain.support, atol=1e-11)


def test_a_numpy_boolean_turns_pooling_off(iris):
    assert not bag(combiner=Stacking(pool=np.False_)).fit(*iris).combiner_.pooled_
    assert committee(combiner=Stacking(pool=np.True_)).fit(*iris).combiner_.pooled_


def test_early_stopping_can_be_turned_off_for_scores_above_one():
    class FullCount(SumRule):
        early_stop = None

    scores = np.tile([0.9, 0.1], (5, 100, 1))
    scores[4, 50] = [10, 90]
    model, X = scripted_committee(scores, combiner=FullCount())
    assert np.flatnonzero(model.predict(X)).tolist() == [50]


@pytest.mark.parametrize("label", ["auto", "unsure"])
@pytest.mark.parametrize("rule", ["sum", "majority", "stv"])
def test_a_member_that_rejects_is_absent(label, rule, iris):
    X, y = iris[0], np.array(list("abc"))[iris[1]]
    picky = bag(
        GaussianNB(), 3, max_features=1, combiner=Majority(1.0), reject_label=label
    )
    members = [
        (str(i), make_pipeline(clone(picky).set_params(random_state=i)))
        for i in range(4)
    ]
    model = VotingCommitteeClassifier(members, combiner=rule, response_method="predict")
    said = np.array([member.predict(X) for member in model.fit(X, y).estimators_])
    voted = np.isin(said, y)
    assert 0.1 < voted.mean() < 0.9
    expected = vote(
        Ballots.from_labels(np.where(voted, said, "a"), weights=voted), rule
    )
    assert_array_equal(model.predict(X), expected.winner)
    assert_allclose(model.predict_proba(X), expected.support)


@pytest.mark.filterwarnings("ignore:Allowing arbitrary scalar fill_value")
@pytest.mark.parametrize(
    ("member", "dtype"),
    [(DecisionTreeClassifier(), bool), (LogisticRegression(), float)],
)
def test_a_frame_of_sparse_columns(member, dtype):
    X = pd.get_dummies(pd.DataFrame({"a": list("xyz") * 20}), sparse=True, dtype=dtype)
    model = bag(member).fit(X, [0, 1, 1] * 20)
    expected = np.mean(
        [own.predict_proba(X.sparse.to_dense()) for own in model], axis=0
    )
    assert_allclose(model.predict_proba(X), expected)
