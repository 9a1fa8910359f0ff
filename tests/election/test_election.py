import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy
from sklearn import config_context
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, vote
from skvote.combiners import BestOf, Majority, ProductRule, Stacking
from tests.helpers import FIXED, TIE_BREAKS, bag, random_election

TENNESSEE = Ballots.from_rankings(
    [list(r) for r in ("MNCK", "NCKM", "CKNM", "KCNM")],
    classes=list("MNCK"),
    weights=[42, 26, 15, 17],
)
SPLIT = [[[1, 0], [1, 0]], [[1, 0], [0, 1]]]  # the second sample has no majority


@pytest.mark.parametrize(
    ("classes", "label", "expected"),
    [
        (["a", "b"], "auto", "rejected"),
        (["a", "b"], "no idea", "no idea"),
        ([0, 1], "auto", -1),
        ([-1, -4], "auto", -5),
        ([0, 1], 0.5, 0.5),
        ([True, False], "auto", -1),
        (np.array([200, 1], dtype=np.uint8), "auto", -1),
        (np.array([2**63 + 1, 1], dtype=np.uint64), "auto", -1),
        ([2**53 + 1, 1], 0.5, 0.5),
    ],
)
def test_reject_label_and_classes_stay_whole(classes, label, expected):
    winner = vote(SPLIT, "majority", classes=classes, reject_label=label).winner
    assert winner.tolist() == [np.array(classes).tolist()[0], expected]


@pytest.mark.parametrize(
    ("classes", "label"),
    [([0, 1], 1), ([0, 1], "none"), (["a", "b"], -1), (["ok", "rejected"], "auto")],
)
def test_bad_reject_labels_are_refused(classes, label):
    with pytest.raises(ValueError, match="reject_label"):
        vote(SPLIT, "majority", classes=classes, reject_label=label)


def test_a_class_may_be_called_rejected_under_other_rules():
    assert vote(SPLIT, classes=["rejected", "ok"]).winner[0] == "rejected"


@pytest.mark.parametrize("rule", FIXED)
def test_a_sample_with_no_member_present_is_rejected(rule):
    election = vote(SPLIT, rule, weights=[[1, 0], [1, 0]])
    assert election.winner.tolist() == [0, -1]
    assert "no member" in election.explain(1)


@pytest.mark.parametrize(
    ("rule", "lines"),
    [
        (
            "stv",
            [
                "C is eliminated",
                "Transfers: K 15",
                "Round 2: M 42, K 32, N 26",
                "Round 3: K 58, M 42",
            ],
        ),
        ("runoff", ["Finalists: M and N", "Final: N beats M, 58 to 42"]),
        ("amendment", ["Duel 1: N beats M, 58 to 42", "Duel 3: N beats K, 68 to 32"]),
        ("condorcet", ["C beats K, 83 to 17", "Points: N 3, C 2, K 1, M 0"]),
        (
            "borda",
            ["Points: N 194, C 173, M 126, K 107", "Winner: N (no tie-break decided)"],
        ),
        ("majority", ["Needed: more than 50", "Rejected: no class has enough votes"]),
        (Majority(fallback="borda"), ["No class has that, so BordaCount() decides"]),
    ],
)
def test_explain(rule, lines):
    text = vote(TENNESSEE, rule).explain(0).splitlines()
    assert text[1] == "First choices: M 42, N 26, K 17, C 15"
    assert set(lines) <= set(text)


@pytest.mark.parametrize("tie_break", TIE_BREAKS)
@pytest.mark.parametrize("rule", FIXED)
def test_explain_reports_every_tie_break(rule, tie_break):
    scores, weights = random_election(2, n_samples=15)
    election = vote(scores, rule, weights=weights, tie_break=tie_break, scale="raw")
    said = [f"{tie_break!r} tie-break" in election.explain(i) for i in range(15)]
    assert said == election.tied.tolist()


def test_explain_is_of_the_rule_as_it_was():
    rule = ProductRule(0.1)
    election = vote(SPLIT, rule)
    rule.set_params(floor=0.2)
    assert "floor=0.1" in election.explain(-1)
    with pytest.raises(IndexError, match="no sample 2"):
        election.explain(2)


def test_vote_can_reweigh_ballots_but_not_relabel_them():
    assert vote(TENNESSEE, "plurality", weights=[1, 1, 2, 1]).winner == ["C"]
    with pytest.raises(ValueError, match="classes"):
        vote(TENNESSEE, classes=list("WXYZ"))


def test_an_ensembles_election_is_stored_without_its_members(iris):
    election = bag(GaussianNB(), combiner="stv").fit(*iris).elect(iris[0])
    stored = pickle.dumps(election)
    assert b"GaussianNB" not in stored
    assert pickle.loads(stored).explain(70) == election.explain(70)


def test_a_label_cannot_forge_a_line():
    classes = ["a\nWinner: b", "b\u2028"]
    lines = vote(SPLIT, "stv", classes=classes).explain(0).splitlines()
    assert lines[-1] == r"Winner: a\nWinner: b (no tie-break decided)"
    assert sum(line.startswith("Winner") for line in lines) == 1


@pytest.mark.parametrize(
    ("rule", "reads_rows"),
    [
        ("sum", False),
        ("auto", False),
        ("stacking", False),
        ("dcs", True),
        (Stacking(passthrough=True), True),
        (BestOf(["dcs"]), True),
    ],
)
def test_a_stored_election_holds_the_rows_only_if_its_rule_reads_them(
    rule, reads_rows, iris
):
    X = iris[0][:5] + np.pi / 100
    election = bag(combiner=rule).fit(*iris).elect(X)
    stored = pickle.dumps(election)
    assert (X[3, 2].tobytes() in stored) == reads_rows
    assert pickle.loads(stored).explain(3) == election.explain(3)


def test_disagreement_agrees_with_scipy():
    rng = np.random.RandomState(0)
    scores, weights = rng.dirichlet(np.ones(3), (4, 50)), rng.randint(3, size=(4, 50))
    weights[:, 0], weights[0, 1:] = 0, 1
    scores[:, 1] = 0.2, 0.3, 0.5
    found = vote(scores, "borda", weights=weights).disagreement
    share = weights[:, 1:] / weights[:, 1:].sum(axis=0)
    mean = np.einsum("mn,mnc->nc", share, scores[:, 1:])
    each = entropy(scores[:, 1:], axis=2)
    assert_allclose(
        found[1:], entropy(mean, axis=1) - (share * each).sum(0), atol=1e-12
    )
    assert np.isnan(found[0])
    labels = Ballots.from_labels([["a", "a"], ["a", "b"], ["a", "b"]])
    assert_allclose(vote(labels).disagreement, [0, entropy([1, 2])])


def test_an_ensembles_disagreement_is_that_of_its_ballots(digits):
    X, X_test, y, _ = digits
    model = bag(DecisionTreeClassifier(max_depth=4)).fit(X, y)
    with config_context(working_memory=0.05):
        found = model.elect(X_test).disagreement
    assert_allclose(found, vote(model.ballots(X_test).scores).disagreement, atol=1e-12)
