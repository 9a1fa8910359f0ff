"""Every rule against the slow reference, and the axioms that it should keep."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.metrics import roc_auc_score

from skvote import Ballots, vote
from skvote._ballots.ties import _draw_lots
from skvote._utils.checks import draw_seed
from skvote.combiners import Majority
from tests import reference
from tests.helpers import FIXED, TIE_BREAKS, random_election

every_rule = pytest.mark.parametrize("rule", FIXED)
every_tie_break = pytest.mark.parametrize("tie_break", TIE_BREAKS)


@every_rule
@every_tie_break
def test_agrees_with_the_reference(rule, tie_break):
    for seed in range(18):
        tenths, weights = random_election(seed)
        # Tenths and thirds have no exact float, so ties here need the tolerance.
        ballots = Ballots(tenths * 0.1, weights=weights / 3, scale="raw")
        lots = _draw_lots(ballots, draw_seed(7))
        expected, rankings = [], []
        for i, cast in enumerate(reference.elections(tenths, weights)):
            order = {
                "first": list(range(tenths.shape[2])),
                "confidence": reference.confidence_order(cast),
                "random": np.argsort(-lots[i]).tolist(),
            }[tie_break]
            expected.append(reference.RULES[rule](cast, order))
            rankings.append(reference.ranking(rule, cast, order))
        election = vote(ballots, rule, tie_break=tie_break, random_state=7)
        assert_array_equal(election.winner, expected)
        assert_array_equal(election.top(tenths.shape[2]), rankings)
        decided = ~election.rejected
        assert_array_equal(
            election.support.argmax(axis=1)[decided], election.winner[decided]
        )
        assert election.support.min() >= 0
        assert_allclose(election.support.sum(axis=1), 1, rtol=1e-13)


@every_rule
def test_tied_marks_where_another_order_elects_another_class(rule):
    marked, decisive = [], []
    for seed in range(24):
        tenths, weights = random_election(seed, n_samples=12)
        tenths = tenths[:, :, :4]
        tenths[~tenths.any(axis=2)] = 1
        orders = list(map(list, permutations(range(tenths.shape[2]))))
        marked += vote(tenths / 10, rule, weights=weights, scale="raw").tied.tolist()
        for cast in reference.elections(tenths, weights):
            decisive.append(len({reference.RULES[rule](cast, o) for o in orders}) > 1)
    marked, decisive = np.array(marked), np.array(decisive)
    assert marked[decisive].all()
    allowance = 0.1 if rule in ("amendment", "stv") else 0
    assert np.mean(marked & ~decisive) <= allowance


@pytest.mark.parametrize("rule", ["borda", "condorcet", "stv", "runoff"])
def test_many_classes_agree_with_the_reference(rule):
    tenths = np.random.RandomState(0).randint(40, size=(5, 2, 140))
    weights = np.array([1, 2, 1, 3, 1])
    casts = reference.elections(tenths, weights)
    expected = [reference.RULES[rule](cast, list(range(140))) for cast in casts]
    assert_array_equal(vote(tenths / 10, rule, weights=weights).winner, expected)


@pytest.mark.parametrize("rule", ["plurality", "condorcet", "amendment", "stv"])
def test_counts_do_not_overflow_with_many_members(rule):
    labels = np.array([0] * 200 + [1] * 300)[:, None]
    assert vote(Ballots.from_labels(labels), rule).winner == [1]


@every_rule
def test_unanimity(rule):
    scores = np.random.RandomState(0).dirichlet(np.ones(5), (6, 50))
    favourite = np.arange(50) % 5
    scores[:, np.arange(50), favourite] += 1
    assert_array_equal(vote(scores / 2, rule).winner, favourite)


@every_rule
@every_tie_break
def test_member_order_and_batch_change_nothing(rule, tie_break):
    options = {"tie_break": tie_break, "random_state": 0, "scale": "raw"}
    for seed in range(6):
        tenths, weights = random_election(seed, n_samples=15)
        scores = tenths / 10
        weights = (
            np.broadcast_to(weights.reshape(len(scores), -1), scores.shape[:2]) / 7
        )
        whole = vote(scores, rule, weights=weights, **options)
        backwards = vote(
            scores[::-1, ::-1], rule, weights=weights[::-1, ::-1], **options
        )
        assert_array_equal(backwards.winner[::-1], whole.winner)
        with config_context(working_memory=0.0005):  # a row at a time
            alone = vote(scores, rule, weights=weights, **options)
        assert_array_equal(alone.winner, whole.winner)
        assert_allclose(alone.support, whole.support, atol=1e-11)


@pytest.mark.parametrize("rule", [rule for rule in FIXED if rule != "amendment"])
def test_renaming_classes_changes_no_clear_winner(rule):
    for seed in range(12):
        tenths, weights = random_election(seed)
        order = np.random.RandomState(seed).permutation(tenths.shape[2])
        options = {"weights": weights, "scale": "raw"}
        plain = vote(tenths / 10, rule, **options)
        renamed = vote(tenths[..., order] / 10, rule, classes=order, **options)
        assert_array_equal(renamed.winner[~plain.tied], plain.winner[~plain.tied])


@pytest.mark.parametrize("rule", ["condorcet", "amendment"])
def test_a_condorcet_winner_wins(rule):
    scores = np.random.RandomState(0).rand(7, 300, 5)
    beats = (scores[..., None] > scores[..., None, :]).sum(axis=0) > 3
    rows, winners = np.nonzero(beats.sum(axis=2) == 4)
    assert len(rows) > 100
    assert_array_equal(vote(scores, rule).winner[rows], winners)


@pytest.mark.parametrize(
    "rule", ["majority", "amendment", "runoff", "condorcet", "borda", "stv"]
)
def test_two_classes_give_pluralitys_auc(rule):
    rng = np.random.RandomState(0)
    y = rng.randint(2, size=400)
    p = np.round(0.4 + 0.2 * y + rng.uniform(-0.4, 0.4, (8, 400)), 1)
    scores = np.stack([1 - p, p], axis=2)
    ours, plurality = (
        roc_auc_score(y, vote(scores, r).support[:, 1]) for r in (rule, "plurality")
    )
    assert ours == pytest.approx(plurality, abs=1e-12)


@every_rule
def test_support_is_graded_even_for_one_hot_ballots(rule):
    labels = np.random.RandomState(0).randint(2, size=(7, 200))
    assert len(np.unique(vote(Ballots.from_labels(labels), rule).support)) >= 6


def test_random_ties_are_uniform_over_samples_and_over_seeds():
    rankings = np.random.RandomState(0).rand(3, 3000, 6)
    four_way_tie = np.concatenate([np.full((3, 3000, 4), 2.0), rankings], axis=2)
    over_rows = vote(
        four_way_tie, "plurality", tie_break="random", random_state=0
    ).winner
    one = four_way_tie[:, :1]
    over_seeds = [
        vote(one, "plurality", tie_break="random", random_state=s).winner[0]
        for s in range(600)
    ]
    for winners in (over_rows, over_seeds):
        assert_allclose(np.bincount(winners) / len(winners), [0.25] * 4, atol=0.06)


def test_majority_with_a_fallback_is_one_rule_or_the_other():
    tenths, weights = random_election(4)
    strict, borda, both = (
        vote(tenths / 10, rule, weights=weights)
        for rule in ("majority", "borda", Majority(fallback="borda"))
    )
    assert 0 < strict.rejected.sum() < len(strict.rejected)
    assert_array_equal(
        both.winner, np.where(strict.rejected, borda.winner, strict.winner)
    )
    assert not both.rejected.any()
