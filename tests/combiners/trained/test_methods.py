"""Each trained combiner on a small example that can be followed by hand."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from skvote import Ballots, vote
from skvote.combiners import (
    BehaviorKnowledgeSpace,
    BestOf,
    DecisionTemplates,
    DempsterShafer,
    DynamicSelection,
    NaiveBayes,
    Stacking,
)
from tests.helpers import TRAINED

# One training row per class, so these are the templates.
TEMPLATES = np.array(
    [[[0.6, 0.4], [0.3, 0.7]], [[0.8, 0.2], [0.4, 0.6]], [[0.5, 0.5], [0.1, 0.9]]]
)
PROFILE = [[[0.3, 0.7]], [[0.6, 0.4]], [[0.5, 0.5]]]


def test_naive_bayes():
    votes, y = [[0, 0, 1, 1, 1], [0, 1, 1, 1, 0]], [0, 0, 0, 1, 1]
    combiner = NaiveBayes().fit(Ballots.from_labels(votes), y)
    # For the votes (1, 0): prior, then each member's (count + 1) / (rows + 2).
    joint = np.array([3 / 5 * 2 / 5 * 2 / 5, 2 / 5 * 3 / 4 * 2 / 4])
    assert_allclose(
        vote(Ballots.from_labels([[1], [0]]), combiner).support[0], joint / joint.sum()
    )


def test_naive_bayes_equals_scikit_learns():
    rng = np.random.RandomState(0)
    votes, y = rng.randint(4, size=(5, 200)), rng.randint(4, size=200)
    ballots = Ballots.from_labels(votes)
    ours = vote(ballots, NaiveBayes(0.5).fit(ballots, y)).support
    assert_allclose(
        ours, CategoricalNB(alpha=0.5).fit(votes.T, y).predict_proba(votes.T)
    )


def test_decision_templates():
    combiner = DecisionTemplates().fit(TEMPLATES, [0, 1])
    # Squared distances per member: .18, .08, 0 to class 0, and 0, .08, .32 to class 1.
    assert_allclose(combiner.tally(Ballots(PROFILE)), [[1 - 0.26 / 6, 1 - 0.40 / 6]])


def test_templates_ignore_absent_members():
    scores = [[[0.9, 0.1], [0.1, 0.9], [0.7, 0.3]], [[0.6, 0.4], [0.2, 0.8], [0, 1]]]
    ballots = Ballots(scores, weights=[[1, 1, 1], [1, 1, 0]])
    templates = DecisionTemplates().fit(ballots, [0, 1, 0]).templates_
    assert_allclose(templates[:, 0], [[0.8, 0.2], [0.6, 0.4]])


def test_dempster_shafer():
    closeness = 1 / (1 + np.array([[0.18, 0], [0.08, 0.08], [0, 0.32]]))
    p = closeness / closeness.sum(axis=1, keepdims=True)
    q = 1 - p[:, ::-1]
    belief = (p * q / (1 - p * (1 - q))).prod(axis=0)
    support = vote(PROFILE, DempsterShafer().fit(TEMPLATES, [0, 1])).support[0]
    assert_allclose(support, belief / belief.sum())
    assert_allclose(support, [0.556, 0.444], atol=1e-3)


def test_behavior_knowledge_space():
    ballots = Ballots.from_labels([list("aaab"), list("bbbb")], classes=list("abc"))
    combiner = BehaviorKnowledgeSpace(fallback="majority").fit(ballots, list("ccab"))
    election = vote(Ballots.from_labels([list("abcc"), list("bbca")]), combiner)
    assert election.winner.tolist() == ["c", "b", "c", "rejected"]
    assert_allclose(election.support[0], [1 / 3, 0, 2 / 3])
    assert "never occurred" in election.explain(2)


@pytest.mark.parametrize("combiner", [BehaviorKnowledgeSpace(), Stacking(pool=False)])
def test_some_combiners_need_every_member(combiner):
    with pytest.raises(ValueError, match="absent"):
        combiner.fit(Ballots(TEMPLATES, weights=[[1, 0], [0, 1], [1, 1]]), [0, 1])


def test_stacking_is_a_classifier_on_the_ballots():
    rng = np.random.RandomState(0)
    scores, y = rng.dirichlet([1, 1, 1], (2, 90)), rng.randint(3, size=90)
    expected = (
        LogisticRegression().fit(np.hstack(scores), y).predict_proba(np.hstack(scores))
    )
    assert_allclose(
        vote(scores, Stacking().fit(scores, y)).support, expected, atol=1e-6
    )


@pytest.mark.parametrize(
    "learner", [MLPClassifier(solver="lbfgs", random_state=0), LinearSVC()]
)
def test_stacking_takes_any_classifier(learner):
    ballots, y = Ballots.from_labels([list("aabbcc") * 5]), list("bbccaa") * 5
    assert vote(ballots, Stacking(learner).fit(ballots, y)).winner.tolist() == y


@pytest.mark.parametrize(("competence", "winner"), [("overall", 0), ("class", 1)])
def test_dynamic_selection(competence, winner):
    # Of the four nearest rows, member 0 has three right, but only two of the three
    # that it calls 0. Member 1 has two right, and the one that it calls 1.
    y = [0, 1, 1, 0, 0]
    votes = np.eye(3)[[[0, 1, 0, 0, 1], [0, 1, 2, 2, 0]]]
    known = Ballots(votes, features=[[0], [1], [2], [3], [99]])
    combiner = DynamicSelection(4, competence).fit(known, y)
    sample = Ballots(np.eye(3)[[[0], [1]]], features=[[1.4]])
    assert vote(sample, combiner).winner == [winner]
    with pytest.raises(ValueError, match="features"):
        vote(sample.scores, combiner)


def test_dynamic_selection_without_features_looks_among_the_ballots():
    # The first member is right when it is sure, the second when the first is not.
    scores = [[[0.99, 0.01], [0.6, 0.4]], [[0.1, 0.9], [0.1, 0.9]]]
    combiner = DynamicSelection(1).fit(scores, [0, 1])
    assert combiner.space_ == "ballots"
    new = [[[0.9, 0.1], [0.65, 0.35]], [[0.0, 1.0], [0.4, 0.6]]]
    assert_array_equal(vote(new, combiner).winner, [0, 1])


def test_best_of_needs_evidence_to_leave_the_sum_rule():
    def choice(n_rows_plurality_gains):
        y = np.arange(200) % 2
        right = np.eye(2)[y]
        scores = np.stack([0.2 * right + 0.4, 0.2 * right + 0.4, right])
        spoilt = np.linspace(0, 199, n_rows_plurality_gains).astype(int)
        scores[2, spoilt] = 1 - scores[2, spoilt]
        return BestOf(["sum", "plurality"]).fit(scores, y)

    assert choice(1).scores_ == {"sum": 0.995, "plurality": 1.0}
    assert (choice(1).best_, choice(30).best_) == ("sum", "plurality")


def test_best_of_follows_its_scorer():
    y = np.arange(100) % 2
    scores = np.stack([0.2 * np.eye(2)[y] + 0.4] * 3)
    assert (
        BestOf(["sum", "plurality"], "neg_log_loss").fit(scores, y).best_ == "plurality"
    )


@pytest.mark.parametrize("name", TRAINED)
def test_vote_refuses_an_untrained_combiner(name):
    with pytest.raises(NotFittedError, match="has to be trained"):
        vote(PROFILE, name)


def test_other_members_are_refused():
    with pytest.raises(ValueError, match="trained on 3 members"):
        vote(PROFILE[:2], NaiveBayes().fit(TEMPLATES, [0, 1]))


def test_a_plain_array_takes_its_classes_from_the_training_labels():
    combiner = DecisionTemplates().fit(TEMPLATES, ["cat", "dog"])
    assert vote(PROFILE, combiner).winner == ["cat"]


def test_dynamic_selection_stores_about_a_byte_for_each_vote():
    rng = np.random.RandomState(0)
    ballots = Ballots(rng.rand(17, 5000, 10), features=rng.rand(5000, 1))
    stored = pickle.dumps(DynamicSelection().fit(ballots, rng.randint(10, size=5000)))
    assert len(stored) < 3 * 17 * 5000
