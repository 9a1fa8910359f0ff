"""A user's subclass of any wrapper is treated alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import vote
from skvote.combiners import (
    Abstain,
    BestOf,
    Blend,
    EnsembleSelection,
    Runoff,
    TrainedCombiner,
)

RNG = np.random.RandomState(0)
Y = RNG.randint(2, size=600)
RIGHT = np.abs(Y - RNG.uniform(0, 0.4, 600))
OUTPUTS = {"good": RIGHT, "noise": RNG.rand(600), "weak": (RIGHT + RNG.rand(600)) / 2}
REORDERED = {name: OUTPUTS[name] for name in ("noise", "weak", "good")}


class FirstMember(TrainedCombiner):
    def learn(self, evidence):
        pass

    def tally(self, ballots):
        return ballots.scores[0]


@pytest.mark.parametrize(
    "kind", [EnsembleSelection, BestOf, Abstain, Blend, FirstMember]
)
def test_a_fit_that_only_calls_its_parent_changes_nothing(kind):
    class Logged(kind):
        def fit(self, ballots, y):
            return super().fit(ballots, y)

    expected, own = vote(OUTPUTS, kind().fit(OUTPUTS, Y)), Logged().fit(OUTPUTS, Y)
    assert_array_equal(vote(REORDERED, own).winner, expected.winner)
    assert_allclose(vote(REORDERED, own).support, expected.support)
    if kind is not FirstMember:
        with pytest.raises(ValueError, match="trained on"):
            vote(dict(zip("abc", OUTPUTS.values(), strict=True)), own)


@pytest.mark.parametrize("kind", [EnsembleSelection, BestOf, Abstain, Runoff])
def test_a_tally_that_would_have_no_effect_is_refused(kind):
    with pytest.raises(TypeError, match="without tally"):

        class Noise(kind):
            def tally(self, ballots):
                return ballots.scores[1]


def test_a_failed_training_keeps_the_last_one():
    selection = EnsembleSelection().fit(OUTPUTS, Y)
    with pytest.raises(ValueError, match="NaN for every member"):
        selection.set_params(scoring=lambda *_: np.nan).fit({"other": RIGHT}, Y)
    assert_array_equal(vote(OUTPUTS, selection.set_params(scoring=None)).winner, Y)
