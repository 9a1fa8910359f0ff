"""The folds on which a committee's members cast ballots on rows new to them."""

from typing import Any

import numpy as np

from ..._utils.checks import is_integer
from ..._utils.types import Array
from ...combiners._training.folds import (
    Fold,
    even_folds,
    make_folds,
    rows_of_missing_classes,
    without_copies_of_test_rows,
)
from .._fitting.data import FitInput


def committee_folds(cv: Any, data: FitInput, aside: Array | None) -> list[Fold]:
    """Return the folds for `cv`, without the rows in `aside`.

    Folds that have no test rows, or that lose all classes but one, are dropped.
    """
    truth, holdout_groups = data.truth, data.holdout_groups
    if cv is None or is_integer(cv):
        # A fit must not fail or warn for a class that is too rare to stratify.
        stratified_folds = even_folds(truth, holdout_groups, cv or 5)
        cv = [
            _with_every_class(*fold, truth, holdout_groups) for fold in stratified_folds
        ]
    folds = make_folds(cv, data.X, truth, data.groups)
    folds = without_copies_of_test_rows(folds, holdout_groups)
    if aside is not None:
        folds = [
            Fold(train[~np.isin(train, aside)], test[~np.isin(test, aside)])
            for train, test in folds
        ]
    # Few classifiers can be fitted on a single class.
    fewest_classes = min(2, len(np.unique(truth)))
    folds = [
        Fold(train, test)
        for train, test in folds
        if len(test) and len(np.unique(truth[train])) >= fewest_classes
    ]
    if not folds:
        raise ValueError(
            f"cv leaves no row out of {len(truth)} sample(s) to test on. There may be "
            "too few rows or groups, or cv may be a generator that is used up."
        )
    return folds


def _with_every_class(
    train: Array, test: Array, truth: Array, groups: Array | None
) -> tuple[Array, Array]:
    """Move a test row, or its group, to training for each class that is missing."""
    group_ids = np.arange(len(truth)) if groups is None else groups
    is_moved = np.isin(
        group_ids[test], group_ids[rows_of_missing_classes(train, truth, test)]
    )
    return np.concatenate([train, test[is_moved]]), test[~is_moved]
