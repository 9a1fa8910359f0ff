import numpy as np
import pytest

from skvote import vote
from skvote.combiners import (
    Amendment,
    Combiner,
    EarlyStop,
    Majority,
    SumRule,
)
from skvote.testing import check_combiner
from tests.helpers import FIXED, TRAINED


@pytest.mark.parametrize(
    "combiner", [*FIXED, *TRAINED, Majority(1.0), Majority(fallback="amendment")]
)
def test_built_in_combiners_pass(combiner):
    check_combiner(combiner)


def test_a_rule_that_names_classes():
    check_combiner(Amendment(list("zyx")), classes=list("xyz"))


class Rule(Combiner):
    def __init__(self, count=None):
        self.count = count

    def tally(self, ballots):
        return self.count(ballots)


@pytest.mark.parametrize(
    ("check", "count"),
    [
        ("batches", lambda b: b.total(b.scores) / b.scores.sum(axis=(0, 1)).clip(1)),
        ("unanimity", lambda b: b.total(b.ranks)),
        ("member_order", lambda b: b.scores[0]),
        ("class_order", lambda b: b.total(b.scores.argsort().argsort())),
        ("absence", lambda b: b.scores.sum(axis=0)),
        ("weights_as_copies", lambda b: b.total(b.scores * b.weights[..., None])),
    ],
)
def test_faulty_rules_fail_the_right_check(check, count):
    with pytest.raises(AssertionError, match=f"fails the '{check}' check"):
        check_combiner(Rule(count))


def test_a_false_promise_fails():
    rule = Rule(lambda b: -b.total(b.ranks))

    class Hasty(Rule):
        early_stop = EarlyStop(lambda b: b.first_choices)

    check_combiner(rule)
    with pytest.raises(AssertionError, match="early_stop"):
        check_combiner(Hasty(rule.count))


def test_a_subclass_counts_by_its_own_tally():
    class Contrary(SumRule):
        def tally(self, ballots):
            return -ballots.total(ballots.scores)

    assert Contrary.early_stop is None
    assert vote([[[0.9, 0.1]]], Contrary()).winner == [1]


@pytest.mark.parametrize(
    ("count", "message"),
    [
        (lambda b: b.scores, "must return shape"),
        (lambda b: b.scores[0] * np.nan, "NaN"),
    ],
)
def test_a_bad_tally_is_refused(count, message):
    with pytest.raises(ValueError, match=message):
        vote([[[0.9, 0.1]]], Rule(count))
