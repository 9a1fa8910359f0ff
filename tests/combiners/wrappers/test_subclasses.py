"""A user's subclass of any wrapper is treated alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import Ballots, vote
from skvote.combiners import Abstain, BestOf, Blend, EnsembleSelection, TrainedCombiner
from tests.helpers import flawless_members

pytestmark = flawless_members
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


@pytest.mark.parametrize("kind", [EnsembleSelection, BestOf, Abstain])
def test_a_tally_of_its_own_is_honoured(kind):
    class Noise(kind):
        def tally(self, ballots):
            return ballots.scores[1]

    outputs = {"noise": OUTPUTS["noise"], "good": RIGHT}
    election = vote(outputs, Noise().fit(outputs, Y))
    assert_allclose(election.support[:, 1], RIGHT)
    assert election.rejected.mean() < 0.1


def test_the_promise_of_abstain_is_about_that_tally():
    class Contrary(Abstain):
        def tally(self, ballots):
            return super().tally(ballots)[:, ::-1]

    with pytest.warns(UserWarning, match="cannot certify"):
        contrary = Contrary().fit(OUTPUTS, Y)
    assert vote(OUTPUTS, contrary).rejected.all()


def test_a_subclass_may_show_a_wrapper_only_some_members():
    class FirstTwo(EnsembleSelection):
        def fit(self, ballots, y):
            return super().fit(ballots.take_members([0, 1]), y)

        def tally(self, ballots):
            return super().tally(ballots.take_members([0, 1]))

    ballots = Ballots(OUTPUTS)
    assert_array_equal(vote(ballots, FirstTwo().fit(ballots, Y)).winner, Y)


def test_a_failed_training_keeps_the_last_one():
    selection = EnsembleSelection().fit(OUTPUTS, Y)
    with pytest.raises(ValueError, match="NaN for every member"):
        selection.set_params(scoring=lambda *_: np.nan).fit({"other": RIGHT}, Y)
    assert_array_equal(vote(OUTPUTS, selection).winner, Y)
