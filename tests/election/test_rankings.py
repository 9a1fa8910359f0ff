"""`top` beyond the fixed rules, and finding a sample to explain."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB

from skvote import Ballots, vote
from skvote.combiners import BestOf, Combiner, Decide, Majority, ReciprocalRank
from tests.helpers import bag

RNG = np.random.RandomState(0)
SCORES, Y = RNG.dirichlet(np.ones(5), (4, 200)), RNG.randint(5, size=200)


class Lowest(Combiner):
    def tally(self, ballots):
        return -1e4 * ballots.scores.sum(axis=0)  # most of its support rounds to 0


def test_a_custom_rule_goes_by_its_tally():
    assert_array_equal(vote(SCORES, Lowest()).top(5), SCORES.sum(axis=0).argsort())


def test_fallbacks_and_wrappers_keep_the_order_of_the_rule_that_decides():
    stv, plurality = (vote(SCORES, rule).top(5) for rule in ("stv", "plurality"))
    left = vote(SCORES, "majority").rejected[:, None]
    found = vote(SCORES, Majority(fallback="stv")).top(5)
    assert_array_equal(found, np.where(left, stv, plurality))
    assert_array_equal(vote(SCORES, BestOf(["stv"]).fit(SCORES, Y)).top(5), stv)
    costs = RNG.uniform(1, 9, (5, 5)) * (1 - np.eye(5))
    decided = vote(SCORES, Decide("sum", costs=costs).fit(SCORES, Y))
    assert_array_equal(decided.top(5), (decided.support @ costs).argsort())


@pytest.mark.parametrize("combiner", ["sum", "auto", "selection"])
def test_an_ensemble_ranks_in_batches_and_after_pickling(combiner):
    X, y = (part[:400] for part in load_digits(return_X_y=True))
    model = bag(GaussianNB(var_smoothing=1), combiner=combiner).fit(X, y)
    expected = model.classes_[np.argsort(-model.predict_proba(X))[:, :3]]
    with config_context(working_memory=0.05):
        assert_array_equal(model.elect(X).top(3), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model.elect(X))).top(3), expected)


def test_rejected_samples_and_bad_k():
    election = vote(Ballots.from_labels([["a", None], ["b", None], ["b", None]]))
    assert election.top(2).tolist() == [["b", "a"], ["rejected", "rejected"]]
    for k, message in [(0, "k must"), (3, "more than the 2 classes")]:
        with pytest.raises(ValueError, match=message):
            election.top(k)


def test_rrf_gives_nothing_to_a_class_that_is_not_listed():
    ballots = Ballots.from_rankings([["b"], ["c", "a", "b"]])
    assert_allclose(
        ReciprocalRank().tally(ballots), [[1 / 62, 1 / 61 + 1 / 63, 1 / 61]]
    )


@pytest.mark.parametrize(
    "ids", [[1, 0], ["x", "y"], pd.to_datetime(["2026-01-02", "2026-01-01"])]
)
def test_explain_finds_a_sample_by_its_id(ids):
    frame = pd.DataFrame({"id": ids, "cat": [0.9, 0.25], "dog": [0.1, 0.75]})
    election = vote({"net": frame}, sample="id")
    for key in (ids[1], election.samples[1]):
        assert election.explain(sample=key) == election.explain(1)
    assert "By member: net dog (0.75)" in election.explain(1)
    with pytest.raises(KeyError, match="No samples have the id 7"):
        election.explain(sample=7)
    with pytest.raises(TypeError, match="either a position"):
        election.explain(0, sample=ids[0])
