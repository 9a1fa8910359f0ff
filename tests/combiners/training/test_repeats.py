"""Where repeated rows begin to count as copies, oversampling or a table of counts."""

from contextlib import nullcontext

import numpy as np
import pytest

from skvote.combiners._training.repeats import (
    groups_of_count_table,
    refuse_oversampled,
    refuse_repeats_under_guarantee,
)


def table(*classes):
    """Return X and y. Each class is a list of how often each of its rows occurs."""
    copies = np.concatenate(classes)
    labels = np.repeat(list("abc")[: len(classes)], [len(rows) for rows in classes])
    return np.arange(len(copies)).repeat(copies)[:, None] * 1.0, labels.repeat(copies)


def test_a_guarantee_bears_a_quarter_of_repeats():
    refuse_repeats_under_guarantee(*table([1] * 50, [2] * 25))
    with pytest.raises(ValueError, match=r"26% of the rows.*arange\(100\)"):
        refuse_repeats_under_guarantee(*table([1] * 48, [2] * 26))


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (([1] * 100, [2] * 26 + [1] * 48), "52% of the rows of class 'b'"),
        (([1] * 100, [2] * 25 + [1] * 50), None),
        # Beside the commonest row, it takes 20 repeated ones.
        (([80] + [2] * 10, [1] * 100), "100% of the rows of class 'a'"),
        (([81, 19], [1] * 100), None),
        # The other class must have under 5% of repeats,
        (([2] * 50, [4] + [1] * 96), "class 'a'"),
        (([2] * 50, [5] + [1] * 95), None),
        # and nine tenths of the largest size.
        (([2] * 50, [1] * 90), "class 'a'"),
        (([2] * 50, [1] * 89), None),
    ],
)
def test_oversampling_is_a_repeated_class_beside_a_large_clean_one(classes, message):
    with pytest.raises(ValueError, match=message) if message else nullcontext():
        refuse_oversampled(*table(*classes))


def test_a_count_table_repeats_rows_but_only_with_other_labels():
    X = np.array([[7.0], [7], [3], [5], [3]])
    groups = groups_of_count_table(X, np.array([0, 1, 0, 0, 1]))
    assert groups.tolist() == [0, 0, 1, 2, 1]
    assert groups_of_count_table(X, np.array([0, 1, 0, 0, 0])) is None
    assert groups_of_count_table(X[1:4], np.array([0, 1, 0])) is None
