"""Evidence adds up, trains and cross-validates as plain loops over its rows do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import StratifiedKFold

from skvote import Ballots
from skvote._ballots.points import confidences
from skvote.combiners import Evidence, NaiveBayes
from skvote.combiners._training.labelled import read_labelled

rng = np.random.RandomState(0)
SCORES, TRUTH = rng.dirichlet(np.ones(3), (2, 30)), np.arange(30) % 3
WEIGHT = rng.randint(1, 4, size=30).astype(float)


def test_sums_by_class_follow_the_row_weights_and_skip_absent_members():
    weights = np.full((2, 30), 0.3)
    weights[0, :10] = 0
    evidence = Evidence(Ballots(SCORES, weights=weights), TRUTH, WEIGHT)
    expected = np.zeros((2, 3, 3))
    for member, row in np.argwhere(weights):
        expected[member, TRUTH[row]] += WEIGHT[row] * SCORES[member, row]
    assert_allclose(evidence.per_class(SCORES), expected)


def test_the_points_for_the_true_class_are_found_in_every_chunk(monkeypatch):
    monkeypatch.setattr(
        "skvote.combiners._training.evidence.in_chunks",
        lambda ballots: map(ballots.take, np.split(np.arange(30), [7, 20])),
    )
    found = Evidence(Ballots(SCORES), TRUTH).for_true_class(confidences)
    assert_allclose(found, SCORES[:, np.arange(30), TRUTH])


def test_each_fold_is_counted_by_a_combiner_trained_on_the_others():
    evidence = Evidence(Ballots(SCORES), TRUTH, WEIGHT)
    found = evidence.cross_validate(NaiveBayes())
    for train, test in StratifiedKFold(5).split(TRUTH, TRUTH):
        rule = NaiveBayes().fit(
            Ballots(SCORES[:, train]), TRUTH[train], sample_weight=WEIGHT[train]
        )
        assert_allclose(found.support[test], evidence.count(rule).support[test])


def test_a_single_group_cannot_be_cross_validated():
    evidence = Evidence(Ballots(SCORES), TRUTH, groups=np.full(30, 4))
    with pytest.raises(ValueError, match="cannot be tested on new groups"):
        evidence.cross_validate(NaiveBayes())


def test_weights_and_groups_stay_with_the_rows_whose_label_is_a_class():
    ballots = Ballots(SCORES[:, :5], classes=["a", "b", "c"])
    y = ["c", None, "other", "a", "b"]
    samples, rows = read_labelled(ballots, y, [1, 2, 3, 4, 5], list("vwxvz"))
    assert rows.tolist() == [0, 2, 3, 4]
    evidence = samples.evidence_of_known_classes()
    assert_allclose(evidence.ballots.scores, SCORES[:, [0, 3, 4]])
    assert_array_equal(evidence.truth, [2, 0, 1])
    assert_array_equal(evidence.sample_weight, [1, 4, 5])
    assert_array_equal(evidence.groups, [0, 0, 2])
