"""What a user can build from public names alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, compare_combiners, vote
from skvote.combiners import (
    Combiner,
    Majority,
    ProductRule,
    SumRule,
    TrainedCombiner,
    get_combiner,
)
from skvote.testing import check_combiner
from tests.helpers import bag, both_estimators

TREE = DecisionTreeClassifier(max_depth=2, max_features=1)


class Wary(TrainedCombiner):
    """Wraps any rule, and doubts support below its mean on the training rows."""

    reject_note = "too little support"

    def __init__(self, rule="sum", fallback=None):
        self.rule, self.fallback = rule, fallback

    def wrapped_rules(self):
        return [get_combiner(self.rule), *super().wrapped_rules()]

    def rule_for_undecided(self):
        return self.fallback and get_combiner(self.fallback)

    def learn(self, evidence):
        tried = evidence.cross_validate(get_combiner(self.rule))
        self.bar_ = tried.support.max(axis=1).mean()
        self.rule_ = evidence.train(get_combiner(self.rule))

    def tally(self, ballots):
        return self.rule_.tally(ballots)

    def pick_winners(self, ballots, ties):
        return self.rule_.hold_elections(ballots, ties)

    def find_undecided(self, ballots, ties, picked):
        return picked.support.max(axis=1) < self.bar_

    def explain_steps(self, ballots, ties):
        yield f"Bar: {self.bar_:.2f}"
        yield from super().explain_steps(ballots, ties)


@both_estimators
@pytest.mark.parametrize("rule", ["stv", "naive_bayes"])
def test_a_rule_that_learns_wraps_rejects_and_explains(make, rule, iris):
    X, y = iris
    model = make(TREE, combiner=Wary(rule)).fit(X, y)
    election = model.elect(X)
    plain = vote(model.ballots(X), model.combiner_.rule_)
    doubted = plain.support.max(axis=1) < model.combiner_.bar_
    assert 0 < doubted.sum() < len(y)
    assert_array_equal(model.predict(X), np.where(doubted, -1, plain.winner))
    lines = election.explain(doubted.argmax()).splitlines()
    assert lines[2].startswith("Bar: ")
    assert lines[-1] == "Rejected: too little support"


def test_any_rule_can_have_a_fallback(iris):
    ballots = bag(TREE).fit(*iris).ballots(iris[0])
    strict, lenient = (
        vote(ballots, Wary(fallback=f).fit(ballots, iris[1])) for f in (None, "min")
    )
    expected = np.where(strict.rejected, vote(ballots, "min").winner, strict.winner)
    assert_array_equal(lenient.winner, expected)
    assert "so MinRule() decides" in lenient.explain(strict.rejected.argmax())


def test_a_wrapper_inherits_the_needs_and_checks_of_what_it_wraps(iris):
    X, y = iris
    check_combiner(Wary("borda"))
    model = bag(TREE, 30, combiner=Wary("bks")).fit(X, y)
    assert len(set(np.concatenate(model.estimators_samples_))) < 0.8 * len(y)
    with pytest.raises(ValueError, match="floor"):
        bag(combiner=Wary(ProductRule(floor=2))).fit(X, y)
    with pytest.raises(ValueError, match="also a class"):
        bag(combiner=Wary()).fit(X, np.array(["a", "b", "rejected"])[y])
    assert compare_combiners(bag(TREE), X, y, combiners=[Wary()], cv="oob").scores


def test_a_trained_rule_is_guarded_without_any_code_of_its_own():
    scores = np.random.RandomState(0).dirichlet([1, 1], (3, 20))
    with pytest.raises(NotFittedError):
        vote(scores, Wary())
    with pytest.raises(ValueError, match="trained on 3 members"):
        vote(scores[:2], Wary().fit(scores, np.arange(20) % 2))


class ByFirstFeature(Combiner):
    def tally(self, ballots):
        return np.eye(ballots.shape[2])[(ballots.features[:, 0] > 5.8).astype(int)]


@both_estimators
@pytest.mark.parametrize("member", [TREE, GaussianNB()])
@pytest.mark.parametrize("wrap", [lambda rule: rule, lambda rule: Majority(1.0, rule)])
def test_a_rule_that_reads_the_features(make, member, wrap, iris):
    X, y = iris
    model = make(member, combiner=wrap(ByFirstFeature())).fit(X, y)
    expected = vote(Ballots(model.ballots(X).scores, features=X), model.combiner)
    assert_array_equal(model.predict(X), expected.winner)
    assert_allclose(model.predict_proba(X), expected.support, atol=1e-11)


class Contrary:
    def tally(self, ballots):
        return -ballots.total(ballots.scores)


class MixedIn(Contrary, SumRule):
    pass


class Doubting(SumRule):
    def find_undecided(self, ballots, ties, picked):
        return picked.winner == 0


@pytest.mark.parametrize(("rule", "first"), [(MixedIn(), 1), (Doubting(), -1)])
def test_a_subclass_that_counts_differently_loses_its_parents_shortcuts(
    rule, first, iris
):
    X, y = iris
    model = bag(GaussianNB(), 9, combiner=rule).fit(X[:100], y[:100])
    assert_array_equal(model.predict(X), model.elect(X).winner)
    assert model.predict(X)[0] == first


@pytest.mark.parametrize("mask", [[1], [[True]], True])
def test_a_bad_mask_of_undecided_samples_is_refused(mask):
    class Sloppy(SumRule):
        def find_undecided(self, ballots, ties, picked):
            return mask

    with pytest.raises(ValueError, match="one boolean per sample"):
        vote([[[0.9, 0.1]]], Sloppy())


def test_points_that_change_are_not_remembered(iris):
    class Approval(Combiner):
        bar = 0.1

        def approves(self, ballots):
            return ballots.scores >= self.bar

    rule, ballots = Approval(), bag(TREE).fit(*iris).ballots(iris[0])
    for rule.bar in (0.1, 0.99):
        expected = (ballots.scores >= rule.bar).sum(axis=0)
        assert_array_equal(ballots.total_of(rule.approves), expected)


def test_the_rule_that_rejects_gives_the_reason():
    class Never(SumRule):
        reject_note = "never sure"

        def find_undecided(self, ballots, ties, picked):
            return np.ones(ballots.shape[1], dtype=bool)

    split = Ballots.from_labels([[0], [1]])
    assert vote(split, Majority(fallback=Never())).explain(0).endswith("never sure")
    wrapper = Wary("majority").fit(split, [0])
    assert vote(split, wrapper).explain(0).endswith("no class has enough votes")


def test_check_combiner_supplies_features():
    check_combiner(ByFirstFeature(), skip=["unanimity", "class_order"])
