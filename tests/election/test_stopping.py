"""Stopping early changes no result."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context

from skvote import Ballots, vote
from skvote._election.stopping import ask_in_blocks
from skvote.combiners import Majority, ProductRule, get_combiner
from tests.helpers import (
    FIXED,
    TEN,
    TIE_BREAKS,
    Spy,
    bag,
    calls_during,
    scripted_committee,
)

VARIANTS = [Majority(0.2), Majority(0.7, "borda"), Majority(1.0), ProductRule(0.2)]


@pytest.mark.parametrize("tie_break", TIE_BREAKS)
@pytest.mark.parametrize("rule", FIXED + VARIANTS, ids=str)
def test_stopping_early_changes_no_winner_and_no_rejection(rule, tie_break):
    for seed in range(8):
        rng = np.random.RandomState(seed)
        n_members, n_classes = rng.randint(2, 20), rng.randint(2, 6)
        odds = rng.dirichlet(np.full(n_classes, 0.5), 150)
        draws = rng.choice([1, 2, 10])
        scores = (
            np.array([rng.multinomial(draws, p, n_members) for p in odds]).swapaxes(
                0, 1
            )
            / draws
        )
        weights = (
            np.r_[0.1, rng.randint(4, size=n_members - 1) / 10] if seed % 2 else None
        )
        options = {"weights": weights, "tie_break": tie_break, "random_state": seed}
        model, X = scripted_committee(scores, combiner=rule, **options)
        assert_array_equal(model.predict(X), vote(scores, rule, **options).winner)


@pytest.mark.parametrize("rule", [r for r in FIXED if get_combiner(r).early_stop])
def test_members_are_spared_once_the_result_is_certain(rule, iris):
    model = bag(Spy(), 20, combiner=rule).fit(*iris)
    assert calls_during("n_polled", lambda: model.predict(iris[0])) < 0.92 * 20 * 150


def test_members_are_spared_in_short_batches_too(iris):
    model = bag(Spy(), 20).fit(*iris)
    with config_context(working_memory=0.02):
        assert calls_during("n_polled", lambda: model.predict(iris[0])) < 0.8 * 20 * 150


def test_only_open_rows_are_put_to_later_members():
    first, others = [[0.6, 0.4], [0.9, 0.1], [0.6, 0.4]], [[0.0, 1.0]] * 3
    ballots, asked = Ballots([first, others, others]), []

    def ask(members, rows):
        asked.append(rows.tolist())
        return ballots.take_members(members).take(rows)

    def trust_the_first_if_sure(points, block):
        return points.argmax(axis=1), (points.max(axis=1) > 0.8) | (block == 1)

    blocks = ask_in_blocks(
        ask, 3, [1, 3], lambda b, _: b.total(b.scores), trust_the_first_if_sure
    )
    found = [(block.stopped_rows.tolist(), block.leaders.tolist()) for block in blocks]
    assert found == [([1], [0]), ([0, 2], [1, 1])]
    assert asked == [[0, 1, 2], [0, 2]]


def test_the_rules_that_can_stop_early_say_so():
    assert {r for r in TEN if not get_combiner(r).early_stop} == {"pandemonium"}
    assert get_combiner("median").early_stop
