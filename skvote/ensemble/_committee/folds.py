"""The folds on which a committee's members cast ballots on rows new to them."""

from typing import Any

import numpy as np

from ..._utils.checks import is_integer
from ..._utils.types import Array
from ...combiners._training.folds import (
    DEFAULT_N_FOLDS,
    Fold,
    even_folds,
    make_folds,
    rows_of_missing_classes,
    without_copies_of_test_rows,
)
from .._fitting.data import FitInput


def committee_folds(cv: Any, data: FitInput, excluded_rows: Array | None) -> list[Fold]:
    """Return the folds that the `cv` parameter gives, without `excluded_rows`.

    Folds that have no test rows, or that lose all classes but one, are dropped.
    """
    truth = data.truth
    if cv is None or is_integer(cv):
        splits = _stratified_folds(truth, data.holdout_groups, cv or DEFAULT_N_FOLDS)
    else:
        splits = cv
    folds = make_folds(splits, data.X, truth, data.groups)
    folds = without_copies_of_test_rows(folds, data.holdout_groups)
    if excluded_rows is not None:
        folds = [_without_rows(fold, excluded_rows) for fold in folds]
    # Few classifiers can be fitted on a single class.
    min_classes = min(2, len(np.unique(truth)))
    folds = [
        Fold(train, test)
        for train, test in folds
        if len(test) and len(np.unique(truth[train])) >= min_classes
    ]
    if not folds:
        raise ValueError(
            f"cv leaves no row out of {len(truth)} sample(s) to test on. There may be "
            "too few rows or groups, or cv may be a generator that is used up."
        )
    return folds


def _stratified_folds(y: Array, groups: Array | None, n_folds: int) -> list[Fold]:
    """Return stratified folds that each train on every class, however rare it is.

    For each class that a fold's training rows lack, one of its test rows moves to
    training, with the rest of that row's group.
    """
    group_ids = np.arange(len(y)) if groups is None else groups
    folds = []
    for train, test in even_folds(y, groups, n_folds):
        needed_rows = rows_of_missing_classes(train, y, candidates=test)
        is_moved = np.isin(group_ids[test], group_ids[needed_rows])
        folds.append(Fold(np.concatenate([train, test[is_moved]]), test[~is_moved]))
    return folds


def _without_rows(fold: Fold, rows: Array) -> Fold:
    train, test = fold
    return Fold(train[~np.isin(train, rows)], test[~np.isin(test, rows)])
