"""Folds and held-out rows keep groups whole, and classes in training."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold

from skvote.combiners._training.folds import (
    assign_folds,
    calibration_mask,
    even_folds,
    group_codes,
    has_multirow_group,
    make_folds,
    random_group_mask,
    without_copies_of_test_rows,
)

Y = np.r_[0, 1, 2, np.random.RandomState(0).randint(3, size=44)]
X = np.zeros((len(Y), 1))


def as_lists(folds):
    return [(list(train), list(test)) for train, test in folds]


def test_groups_are_numbered_from_zero():
    assert group_codes(["z", "b", "z"], 3).tolist() == [1, 0, 1]


@pytest.mark.parametrize("groups", [[1, 2], [1, 2, 3, 4], [[1], [2], [3]]])
def test_groups_need_one_value_per_row(groups):
    with pytest.raises(ValueError, match=r"groups must have shape \(3,\)"):
        group_codes(groups, 3)


@pytest.mark.parametrize("groups", [[1, np.nan, 2], ["a", None, "b"]])
def test_no_group_may_be_missing(groups):
    with pytest.raises(ValueError, match="none missing"):
        group_codes(groups, 3)


def test_one_shared_group_is_noticed():
    assert has_multirow_group(np.array([0, 1, 2, 1]))
    assert not has_multirow_group(np.array([0, 3, 2, 1]))
    assert not has_multirow_group(None)


@pytest.mark.parametrize("n_folds", [2, 5])
def test_even_folds_are_those_of_stratified_k_fold(n_folds):
    expected = StratifiedKFold(n_folds).split(X, Y)
    assert as_lists(even_folds(Y, None, n_folds)) == as_lists(expected)


def test_groups_are_dealt_out_as_single_rows_are():
    rows = np.random.RandomState(0).permutation(np.tile(np.arange(len(Y)), 3))
    found = assign_folds(Y[rows], 10 * rows, 4)
    assert_array_equal(found, assign_folds(Y, None, 4)[rows])


def test_folds_without_training_or_test_rows_are_left_out():
    y = np.array([0, 0, 1, 1])
    assert as_lists(even_folds(y, y, 5)) == [([2, 3], [0, 1]), ([0, 1], [2, 3])]
    assert even_folds(y, np.zeros(4, int), 5) == []


@pytest.mark.parametrize(
    ("cv", "groups", "splitter"),
    [
        (None, None, StratifiedKFold(5)),
        (3, np.arange(47), StratifiedKFold(3)),
        (3, np.arange(47) // 2, StratifiedGroupKFold(3)),
    ],
)
def test_a_number_of_folds_means_stratified_ones(cv, groups, splitter):
    shared = groups if isinstance(splitter, StratifiedGroupKFold) else None
    expected = splitter.split(X, Y, shared)
    assert as_lists(make_folds(cv, X, Y + 0.5, groups)) == as_lists(expected)


def test_given_folds_are_checked():
    first, second = np.arange(3), np.arange(3, 5)
    folds = make_folds([(first, second), (first, second[:0])], X, Y, None)
    assert as_lists(folds) == [([0, 1, 2], [3, 4])]
    with pytest.raises(ValueError, match="rows that it trains on"):
        make_folds([(first, second - 1)], X, Y, None)
    with pytest.raises(ValueError, match="same group"):
        make_folds(KFold(2), X, Y, np.arange(47) % 5)


def test_copies_of_test_rows_leave_the_training_rows():
    folds = [(np.arange(3), np.arange(3, 5))]
    found = without_copies_of_test_rows(folds, np.array([0, 1, 2, 1, 3]))
    assert as_lists(found) == [([0, 2], [3, 4])]


@pytest.mark.parametrize(("share", "n_groups"), [(0.28, 7), (0.29, 8), (1, 24)])
def test_a_share_of_whole_groups_is_rounded_up_but_is_never_all(share, n_groups):
    mask = random_group_mask(np.arange(50) // 2, share, 0)
    assert_array_equal(mask[::2], mask[1::2])
    assert mask.sum() == 2 * n_groups


@pytest.mark.parametrize(("n_rows", "limit"), [(100, 3), (4200, 10)])
def test_three_rows_or_one_in_200_may_return_to_training(n_rows, limit):
    drawn = random_group_mask(np.arange(n_rows), 0.5, 0)
    lone_rows = np.flatnonzero(drawn)[: limit + 1]
    truth = np.zeros(n_rows, int)
    truth[lone_rows[:-1]] = 1 + np.arange(limit)
    assert_array_equal(calibration_mask(truth, None, 0.5, 0), drawn & (truth == 0))
    truth[lone_rows[-1]] = 1 + limit
    with pytest.raises(ValueError, match=f"all rows of {limit + 1} class"):
        calibration_mask(truth, None, 0.5, 0)


def test_one_whole_group_returns_for_a_class_that_training_lacks():
    groups = np.arange(40) // 2
    drawn = random_group_mask(groups, 0.5, 0)
    rows = np.flatnonzero(drawn)
    truth = np.zeros(40, int)
    truth[rows[[0, 2]]] = 1
    returned = drawn & ~calibration_mask(truth, groups, 0.5, 0)
    assert_array_equal(np.flatnonzero(returned), rows[:2])
