"""Published elections, and inputs on which rules commonly go wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import Ballots, vote
from skvote.combiners import Amendment, BordaCount, Majority, ProductRule
from tests.helpers import FIXED, bag


def ranked(classes, **weighted_rankings):
    rankings = [list(ranking) for ranking in weighted_rankings]
    weights = list(weighted_rankings.values())
    return Ballots.from_rankings(rankings, classes=list(classes), weights=weights)


TENNESSEE = ranked("MNCK", MNCK=42, NCKM=26, CKNM=15, KCNM=17)
# W. D. Smith, after J. Malkevitch
FIVE_WINNERS = ranked("ABCDEF", ADECBF=4, BEDFCA=3, CBEDFA=2, DCFAEB=1, FCEDBA=1)
# After L. Kuncheva
FIXED_RULES = (
    np.array([[1, 5, 4], [0, 0, 10], [4, 3, 4], [2, 7, 1], [1, 8, 2]])[:, None] / 10
)
CYCLE = ranked("ABC", ABC=1, BCA=1, CAB=1)


@pytest.mark.parametrize(
    ("ballots", "winners"),
    [
        (
            TENNESSEE,
            {
                "plurality": "M",
                "majority": "rejected",
                "runoff": "N",
                "amendment": "N",
                "condorcet": "N",
                "borda": "N",
                "stv": "K",
            },
        ),
        (
            FIVE_WINNERS,
            {
                "plurality": "A",
                "runoff": "B",
                "stv": "C",
                "borda": "D",
                "condorcet": "E",
            },
        ),
        (
            Ballots(FIXED_RULES, scale="raw"),
            {"sum": 1, "median": 1, "product": 2, "min": 2, "pandemonium": 2},
        ),
    ],
)
def test_known_winners(ballots, winners):
    assert {rule: vote(ballots, rule).winner[0] for rule in winners} == winners


def test_tennessees_borda_points():
    assert_array_equal(BordaCount().tally(TENNESSEE), [[126, 194, 173, 107]])


def test_averaging_against_plurality():
    scores = np.array([[1, 5, 3, 1], [5, 3, 1, 1], [4, 4, 1, 1]])[:, None] / 10
    by_sum, by_plurality = vote(scores, "sum"), vote(scores, "plurality")
    assert by_sum.winner == [1]
    assert_allclose(by_sum.support, [[1 / 3, 0.4, 1 / 6, 0.1]])
    assert (by_plurality.winner[0], by_plurality.tied[0]) == (0, True)
    assert vote(scores, "majority").rejected[0]


@pytest.mark.parametrize("agenda", ["ABC", "BCA", "CAB", "ACB", "BAC", "CBA"])
def test_the_last_on_the_agenda_wins_a_cycle(agenda):
    assert vote(CYCLE, Amendment(list(agenda))).winner == [agenda[-1]]


def test_condorcet_ties_a_cycle():
    election = vote(CYCLE, "condorcet")
    assert election.tied[0]
    assert_allclose(election.support, 1 / 3)


def test_product_and_borda_over_trees(digits):
    X, X_test, y, y_test = digits
    model = bag(n_estimators=100, combiner="product").fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(0.94, abs=0.02)
    borda, plurality = (
        model.set_params(combiner=c).predict(X_test) for c in ("borda", "plurality")
    )
    assert_array_equal(borda, plurality)


@pytest.mark.parametrize(("n_members", "dtype"), [(600, np.float64), (100, np.float32)])
def test_product_does_not_underflow(n_members, dtype):
    ballot = np.array([0.1, 0.1, 0.11, 0.1], dtype=dtype)
    assert np.prod(np.full(n_members, ballot[2])) == 0
    election = vote(np.tile(ballot, (n_members, 1, 1)), "product", scale="raw")
    assert election.winner == [2]
    assert_allclose(election.support[0], ballot / ballot.sum(), rtol=1e-6)


def test_borda_shares_points_among_equal_scores():
    ballots = Ballots([[[0.3, 0.3, 0.2, 0.1, 0.1]]])
    assert_array_equal(BordaCount().tally(ballots), [[3.5, 3.5, 2, 0.5, 0.5]])
    assert_allclose(vote(ballots, "borda").support, [[0.35, 0.35, 0.2, 0.05, 0.05]])


@pytest.mark.parametrize("rule", [rule for rule in FIXED if rule != "min"])
def test_weights_are_honoured(rule):
    scores = [[[0.8, 0.2]], [[0.8, 0.2]], [[0.3, 0.7]]]
    assert vote(scores, rule).winner == [0]
    assert vote(scores, rule, weights=[1, 1, 9]).winner == [1]


@pytest.mark.parametrize("rule", ["sum", "product", "min", "median", "pandemonium"])
def test_small_real_differences_are_not_ties(rule):
    for scores in ([0.5, 0.5 + 1e-9], [1e-13, 2e-13]):
        election = vote([[scores]] * 3, rule, scale="raw")
        assert (election.winner[0], election.tied[0]) == (1, False)


@pytest.mark.parametrize(
    ("threshold", "winners"),
    [(0.5, [0, 0, -1]), (0.75, [0, -1, -1]), (1.0, [0, -1, -1]), (0.25, [0, 0, 0])],
)
def test_majority_thresholds(threshold, winners):
    ballots = Ballots.from_labels(
        [[0, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 2]], weights=[0.1] * 4
    )
    assert_array_equal(vote(ballots, Majority(threshold)).winner, winners)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Majority(1.5), "threshold"),
        (Majority(fallback="nope"), "fallback must be"),
        (Majority(fallback="stacking"), "fallback must be a fixed rule"),
        (ProductRule(0), "floor"),
        (Amendment(["A", "B"]), "agenda must list every class"),
        (Amendment(["A", "B", "Z"]), "agenda has the label 'Z'"),
        ("bordo", "'borda', 'condorcet'"),
        (BordaCount, "Combiner instance"),
    ],
)
def test_bad_rules_are_named(rule, message):
    with pytest.raises(ValueError, match=message):
        vote(CYCLE, rule)
