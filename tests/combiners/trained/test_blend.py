"""Blends give the probabilities that a known model of the members implies."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

from skvote import Ballots, VotingCommitteeClassifier, vote
from skvote._ballots.operations import with_member_facts
from skvote.combiners import BestOf, Blend, get_combiner


def observers(noises, n_samples=4000, n_classes=3, seed=0):
    """Return log likelihoods from independent noisy views, and the true classes.

    Their sum is the log of the exact posterior, up to a constant.
    """
    rng = np.random.RandomState(seed)
    y = rng.randint(n_classes, size=n_samples)
    noises = np.array(noises)[:, None, None]
    views = np.eye(n_classes)[y] + noises * rng.randn(len(noises), n_samples, n_classes)
    return views / noises**2, y


@pytest.mark.parametrize("name", ["blend", "auto"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_comes_close_to_the_exact_posterior(name, n_classes):
    (train, y), (test, y_test) = (
        observers([1, 1.5, 3], n_classes=n_classes, seed=seed) for seed in (0, 1)
    )
    overconfidence = np.array([1, 0.5, 3])[:, None, None]
    rule = get_combiner(name).fit(softmax(train * overconfidence, axis=2), y)
    scores, exact = softmax(test * overconfidence, axis=2), softmax(test.sum(0), axis=1)
    best = log_loss(y_test, exact)
    assert log_loss(y_test, vote(scores, rule).support) < 1.01 * best
    assert log_loss(y_test, vote(scores).support) > 1.05 * best
    assert abs(vote(scores, rule).support - exact).mean() < 0.02


def test_the_mixture_finds_the_members_true_shares():
    rng = np.random.RandomState(0)
    scores = rng.dirichlet(np.full(4, 0.2), (3, 10_000))
    chances = np.tensordot([0.7, 0.3, 0.0], scores, 1)
    y = (chances.cumsum(axis=1) < rng.rand(10_000, 1)).sum(axis=1)
    assert_allclose(Blend().fit(scores, y).weights_, [0.7, 0.3, 0], atol=0.04)


def test_a_member_that_counts_only_by_its_logarithm_has_weight():
    # A timid member adds nothing to a mixture, though its evidence is as good.
    logits, y = observers([1, 1])
    scores = softmax(logits * np.array([1, 0.3])[:, None, None], axis=2)
    assert Blend().fit(scores, y).weights_[1] > 0.3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gaps", [False, True])
def test_more_support_for_a_class_never_counts_against_it(seed, gaps):
    logits, y = observers([1, 2, 2], 300, seed=seed)
    scores = softmax(logits * np.array([(-1) ** seed, -1, -1])[:, None, None], axis=2)
    weights = np.random.RandomState(seed).rand(3, 300) < (0.7 if gaps else 1)
    ballots = with_member_facts(
        Ballots(scores, weights=weights), are_interchangeable=gaps
    )
    blend = Blend().fit(ballots, y)
    assert blend.pooled_ == gaps
    before = vote(scores, blend).support[:, 0]
    for member in range(3):
        raised = scores.copy()
        raised[member] = (raised[member] + [1, 0, 0]) / 2
        assert (vote(raised, blend).support[:, 0] >= before - 1e-12).all()


def test_members_with_gaps_are_told_apart():
    logits, y = observers([0.5, 3, 3])
    scores = softmax(logits, axis=2)
    present = np.random.RandomState(0).rand(3, len(y)) < 0.6
    named = Ballots(dict(zip("abc", scores, strict=True)), weights=present)
    assert Blend().fit(named, y).weights_[0] > 0.4
    assert Blend().fit(Ballots(scores, weights=present), y).weights_[0] > 0.4


def test_percentages_and_repeated_rows_give_the_same_blend():
    logits, y = observers([1, 2], 200)
    scores, counts = softmax(logits, axis=2), np.arange(200) % 3
    weighted = Blend().fit(scores, y, counts / counts.sum())
    repeated = Blend().fit(100 * scores.repeat(counts, axis=1), y.repeat(counts))
    assert_allclose(
        vote(scores, weighted).support, vote(scores, repeated).support, 1e-4
    )


def test_a_dozen_rows_do_no_harm():
    logits, y = observers([1, 1, 1])
    scores = softmax(logits, axis=2)
    blends = [
        Blend().fit(scores[:, i : i + 12], y[i : i + 12]) for i in range(0, 120, 12)
    ]
    losses = [log_loss(y, vote(scores, blend).support) for blend in blends]
    assert np.mean(losses) < log_loss(y, scores.mean(axis=0))


@pytest.mark.parametrize("gaps", [False, True])
def test_auto_undoes_a_bias_that_all_members_share(gaps):
    def biased(seed):
        logits, y = observers([0.3] * 5, 600, 4, seed)
        return softmax(logits[:, :, [1, 0, 2, 3]] / 5, axis=2), y

    (train, y), (test, y_test) = biased(0), biased(1)
    weights = np.random.RandomState(0).rand(5, 600) < (0.5 if gaps else 1)
    auto = BestOf().fit(Ballots(train, weights=weights), y)
    election = vote(test, auto)
    assert auto.best_ == "corrected_blend"
    assert np.mean(election.winner == y_test) > 0.97
    assert log_loss(y_test, election.support) < 0.1
    assert "similar ballots" in election.explain(0)


def test_auto_neither_keeps_nor_needs_the_features():
    logits, y = observers([0.3] * 5, 600, 4)
    scores = softmax(logits[:, :, [1, 0, 2, 3]] / 5, axis=2)
    rng = np.random.RandomState(0)
    weights, x = rng.rand(5, 600) < 0.5, rng.rand(600, 50)
    given, spared = (
        BestOf().fit(Ballots(scores, weights=weights, features=f), y) for f in (x, None)
    )
    assert given.best_ == "corrected_blend"
    assert len(pickle.dumps(given)) == len(pickle.dumps(spared))
    assert_array_equal(vote(scores, given).support, vote(scores, spared).support)


def test_a_scorer_of_the_users_may_prefer_a_fixed_rule():
    logits, y = observers([1.5, 1.5], 8000, 2)
    kept = (y == 0) | (np.arange(len(y)) % 10 == 0)
    scores, y = softmax(logits, axis=2)[:, kept], y[kept]
    assert BestOf(scoring="balanced_accuracy").fit(scores, y).best_ == "sum"
    assert "blend" in BestOf().fit(scores, y).best_


def test_a_sample_with_only_weightless_members_still_gets_a_winner():
    outputs = {"sharp": [0.1, 0.8] * 50, "contrary": [0.9, 0.3] * 50}
    for name in ("blend", "selection"):
        rule = get_combiner(name).fit(outputs, [0, 1] * 50)
        assert_array_equal(rule.weights_, [1, 0])
        assert_array_equal(vote(outputs, rule, weights=[0, 1]).winner[:2], [1, 0])


def test_unnamed_raters_with_gaps_are_told_apart():
    logits, y = observers([0.3, 3, 3], 600)
    gaps = np.random.RandomState(0).rand(3, 600) < 0.05
    ballots = Ballots.from_labels(np.ma.array(logits.argmax(axis=2), mask=gaps))
    assert Blend().fit(ballots, y).weights_[0] > 0.6


def test_learnt_weights_follow_the_members_names_in_a_committee(iris):
    X, y = iris
    members = {"sharp": GaussianNB().fit(X, y), "blind": DummyClassifier().fit(X, y)}
    saved = {name: member.predict_proba(X) for name, member in members.items()}
    blend = Blend().fit(saved, y)
    reordered = [(name, FrozenEstimator(members[name])) for name in ("blind", "sharp")]
    committee = VotingCommitteeClassifier(reordered, combiner=FrozenEstimator(blend))
    assert_allclose(committee.fit(X, y).predict_proba(X), vote(saved, blend).support)
