import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, vote
from tests.helpers import FIXED, bag, random_election


@pytest.mark.parametrize("seed", range(6))
def test_views(seed):
    scores, weights = random_election(seed)
    ballots = Ballots(scores, weights=weights * 0.3)
    assert_array_equal(ballots.ranks, rankdata(-scores, axis=2))
    prefers = scores[..., None] > scores[..., None, :]
    assert_allclose(
        ballots.pairwise, (prefers * ballots.weights[..., None, None]).sum(axis=0)
    )
    assert_array_equal(
        ballots.first_choices > 0, scores == scores.max(axis=2, keepdims=True)
    )
    assert_allclose(ballots.first_choices.sum(axis=2), 1)


@pytest.mark.parametrize("n_samples", [1, 130])
@pytest.mark.parametrize("n_classes", [1, 2, 127, 128])
def test_ranks_at_the_limits_of_a_byte(n_samples, n_classes):
    values = np.r_[-np.inf, np.inf, -0.0, np.arange(200)]
    scores = np.random.RandomState(0).choice(values, (3, n_samples, n_classes))
    scores[0, 0], scores[1, 0] = np.arange(n_classes), -np.arange(n_classes)
    assert_array_equal(
        Ballots(scores, classes=range(n_classes)).ranks,
        rankdata(-scores.clip(-999, 999), axis=2),
    )


def test_ballots_are_read_only_and_leave_the_callers_arrays_alone():
    scores, weights = np.ones((2, 3, 4)), np.ones(2)
    ballots = Ballots(scores, weights=weights)
    scores[0], weights[0] = 5, 5
    assert ballots.scores.max() == ballots.weights.max() == 1
    for name in ("scores", "weights", "ranks", "classes"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(ballots, name)[0] = 0
    with pytest.raises(AttributeError, match="read-only"):
        ballots.scores = scores


def test_rankings_for_several_samples_may_be_incomplete():
    ballots = Ballots.from_rankings([[[3], [1, 2]], [[], [2, 3, 1]]])
    assert_array_equal(ballots.classes, [1, 2, 3])
    assert_array_equal(
        ballots.ranks, [[[2.5, 2.5, 1], [1, 2, 3]], [[2, 2, 2], [3, 1, 2]]]
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_aligned_by_column(frame):
    frames = [frame({"b": [0.0], "a": [1.0]}), frame({"c": [0.8], "b": [0.2]})]
    election = vote(frames, weights=[1, 3], classes=list("abc"))
    assert election.classes.tolist() == ["a", "b", "c"]
    assert_allclose(election.support, [[0.25, 0.15, 0.6]])
    assert_array_equal(
        Ballots(frames, classes=list("abc")).ranks[:, 0], [[1, 2, 3], [3, 2, 1]]
    )


def test_nan_is_fine_only_from_an_absent_member():
    scores = [[[0.2, 0.8]], [[np.nan, -1]]]
    assert vote(scores, weights=[1, 0]).winner == [1]
    with pytest.raises(
        ValueError, match="member 1, for sample 0 in column 0, has no score"
    ):
        vote(scores, "borda")


def test_negative_scores_give_order_but_no_confidence():
    log_scores = [[[0.3, 0.7]], [[-np.inf, -0.1]]]
    assert vote(log_scores, "borda", tie_break="confidence").winner == [1]
    for rule in ("sum", "product", "min", "median", "pandemonium"):
        with pytest.raises(ValueError, match=r"member 1.*scale='logits'"):
            vote(log_scores, rule)


def test_a_pairwise_table_that_cannot_fit_is_refused():
    scores = np.random.RandomState(0).rand(3, 2, 500)
    with config_context(working_memory=1):
        assert len(vote(scores, "stv").winner) == 2
        with pytest.raises(ValueError, match=r"working_memory of 1 MiB.*'borda'"):
            vote(scores, "condorcet")


ONES = np.ones((2, 3, 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ballots(ONES[0]), "n_members, n_samples, n_classes"),
        (lambda: Ballots([ONES[0], ONES[0, :, :1]]), "same shape"),
        (
            lambda: Ballots(ONES, classes=["a"]),
            "2 columns without names, for the classes",
        ),
        (lambda: Ballots(ONES, classes=["a", "a"]), "each label once"),
        (lambda: Ballots(ONES, classes=["a", 1]), "all strings or all numbers"),
        (lambda: Ballots(ONES, weights=[1, 1, 1]), "weights must have shape"),
        (lambda: Ballots(ONES, weights=[1, -1]), "negative"),
        (lambda: Ballots(ONES, weights=[1, np.nan]), "NaN"),
        (lambda: Ballots(ONES, weights=[0, 0]), "all zero"),
        (lambda: Ballots.from_labels([[1, 2], [1]]), "needs the same samples"),
        (
            lambda: Ballots.from_labels([[1, 2]], classes=[1]),
            "has 2, which is not among",
        ),
        (lambda: Ballots.from_rankings([["a", "a"]]), "twice"),
        (
            lambda: Ballots([pd.DataFrame(ONES[0]), pd.DataFrame(ONES[0])[::-1]]),
            "rows of member 1",
        ),
    ],
)
def test_bad_ballots_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def dense_and_compact(iris):
    model = bag(DecisionTreeClassifier(max_depth=2), weights=[1, 2, 3, 4, 5])
    compact = model.fit(*iris).ballots(iris[0])
    return Ballots(compact.scores, weights=compact.weights, features=iris[0]), compact


@pytest.mark.parametrize(
    "rows", [slice(3, 90, 7), [70, 0, 70], np.arange(150) > 99, []]
)
@pytest.mark.parametrize("members", [slice(1, 3), [4, 0], np.arange(5) % 2 == 0])
def test_parts_of_ballots(rows, members, iris):
    for whole in dense_and_compact(iris):
        part = whole.take(rows).take_members(members)
        for name in ("scores", "weights", "ranks", "first_choices"):
            expected = getattr(whole, name)[members][:, rows]
            assert_array_equal(getattr(part, name), expected)
        assert_array_equal(part.features, iris[0][rows])
        assert_array_equal(part.members, np.arange(5)[members])
        expected = np.einsum("mn,mnc->nc", part.weights, part.scores**2)
        assert_allclose(part.total_of(lambda ballots: ballots.scores**2), expected)


def test_pickles_hold_only_data_and_open_read_only(iris):
    for ballots in dense_and_compact(iris):
        fresh = pickle.dumps(ballots)
        for rule in FIXED:
            vote(ballots, rule)
        assert len(pickle.dumps(ballots)) == len(fresh)
        opened = pickle.loads(fresh)
        for name in ("scores", "classes", "members", "weights", "features"):
            assert_array_equal(getattr(opened, name), getattr(ballots, name))
            assert not getattr(opened, name).flags.writeable


def test_a_part_does_not_follow_the_callers_index(iris):
    rows = np.array([0, 1])
    part = dense_and_compact(iris)[0].take(rows)
    rows += 10
    assert_array_equal(part.features, iris[0][:2])
