"""A forest's members are averaged by model type."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skvote import Ballots
from skvote._ballots.operations import with_member_facts
from skvote.combiners import Evidence
from skvote.combiners._training import evidence
from skvote.combiners._training.kinds import means_and_weights_by_kind, pool_for


def forest_ballots(scores, weights=None):
    """Return ballots whose even members are trees, and whose odd ones are linear."""
    return with_member_facts(Ballots(scores, weights=weights), kinds=("tree", "linear"))


@pytest.mark.parametrize("rows", [[0], [1], [2], [0, 1, 2]])
def test_a_kind_gives_its_weighted_mean_or_if_absent_that_of_all(rows):
    rng = np.random.RandomState(0)
    scores, weights = rng.dirichlet(np.ones(4), (5, 3)), rng.rand(5, 3)
    weights[1::2, 1] = weights[::2, 2] = 0
    ballots = forest_ballots(scores, weights).take(np.array(rows))
    means, totals = means_and_weights_by_kind(ballots, np.arange(5.0))
    assert means.members.tolist() == ["linear", "tree"]
    assert totals.tolist() == [1 + 3, 0 + 2 + 4]
    for found, members in zip(means.scores, ([1, 3], [0, 2, 4]), strict=True):
        for mean, row in zip(found, rows, strict=True):
            voters = members if weights[members, row].any() else slice(None)
            expected = np.average(scores[voters, row], 0, weights[voters, row])
            assert_allclose(mean, expected)


def test_members_share_the_weight_of_their_kind():
    pool = pool_for(forest_ballots(np.full((5, 1, 2), 0.5)))
    found = pool.spread_over_members(np.array([0.7, 0.3]))
    assert_allclose(found, [0.1, 0.35, 0.1, 0.35, 0.1])


def test_the_sample_leaves_room_for_a_term_per_kind_and_two_more(monkeypatch):
    ballots = forest_ballots(np.full((2, 300, 5), 0.2))
    monkeypatch.setattr(evidence, "_SAMPLE_BYTES", 120 * (4 * 5 * 8))
    pooled = pool_for(ballots).average_evidence(Evidence(ballots, np.zeros(300, int)))
    assert pooled.ballots.shape == (2, 120, 5)
