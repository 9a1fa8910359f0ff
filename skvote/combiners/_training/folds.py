"""Split rows into folds, however rare a class is."""

import warnings
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from ..._utils.checks import is_integer
from ..._utils.limits import check_size
from ..._utils.types import Array, Data

# The share of the rows that is held out for a combiner that needs rows of its own.
HOLD_OUT_ONE_IN = 4


class Fold(NamedTuple):
    """The positions of the rows to train on, and of those to test on."""

    train: Array
    test: Array


def group_codes(groups: ArrayLike | None, n_samples: int) -> Array | None:
    """Return each row's group as a number from 0."""
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape != (n_samples,):
        raise ValueError(f"groups must have shape ({n_samples},); got {labels.shape}.")
    try:
        if (labels == labels).all():
            return np.unique(labels, return_inverse=True)[1]
    except TypeError:  # None, or values that do not compare
        pass
    raise ValueError("groups must be values of one kind, with none missing.")


def has_multirow_group(groups: Array | None) -> bool:
    """Return True if some group, numbered from 0, has more than one row."""
    return groups is not None and groups.max() + 1 < len(groups)


def assign_folds(y: Array, groups: Array | None, n_folds: int) -> Array:
    """Return each row's fold: whole groups, with classes spread evenly.

    A class's rows go to the folds in runs, as in an unshuffled `StratifiedKFold`,
    which would warn about or refuse small classes.
    """
    if groups is not None:
        _, first_row, group = np.unique(groups, return_index=True, return_inverse=True)
        return assign_folds(y[first_row], None, n_folds)[group]
    by_class = np.argsort(y, kind="stable")
    in_turn = np.arange(len(y)) % n_folds
    fold = np.empty_like(in_turn)
    fold[by_class] = in_turn[np.lexsort((in_turn, y[by_class]))]
    return fold


def even_folds(y: Array, groups: Array | None, n_folds: int) -> list[Fold]:
    """Return those folds of `assign_folds` that have both training and test rows."""
    n_folds = min(n_folds, len(y))
    n_bytes = 9 * n_folds * len(y)  # a position and a mask's byte, per row and fold
    check_size(n_bytes, f"Listing the rows of {n_folds:,} folds", "Use fewer")
    number = assign_folds(y, groups, n_folds)
    tested = [number == i for i in range(n_folds)]
    mixed = [mask for mask in tested if mask.any() and not mask.all()]
    return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in mixed]


def rows_of_missing_classes(rows: Array, truth: Array, candidates: Array) -> Array:
    """Return the first of the candidate rows of each class that `rows` lacks."""
    lacking = candidates[~np.isin(truth[candidates], truth[rows])]
    return lacking[np.unique(truth[lacking], return_index=True)[1]]


def make_folds(cv: Any, X: Data, y: Array, groups: Array | None) -> list[Fold]:
    """Return the folds that a user's `cv` stands for, apart from any with no test.

    A number gives stratified folds. No fold may part a group.
    """
    rows = np.arange(len(y))
    if cv is None or is_integer(cv):
        stratified = (
            StratifiedGroupKFold if has_multirow_group(groups) else StratifiedKFold
        )
        cv = stratified(5 if cv is None else cv)
        y = np.unique(y, return_inverse=True)[1]
    with warnings.catch_warnings():  # a splitter that ignores groups is refused below
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = check_cv(cv).split(X, y, groups)
        folds = [Fold(rows[train], rows[test]) for train, test in splits]
    if any(_parts(rows, fold) for fold in folds):
        raise ValueError("cv must not test on rows that it trains on.")
    if groups is not None and any(_parts(groups, fold) for fold in folds):
        raise ValueError(
            "cv trains and tests on rows of the same group. Give it a number of folds, "
            "or a splitter that keeps groups whole, such as StratifiedGroupKFold()."
        )
    return [fold for fold in folds if len(fold.test)]


def without_copies_of_test_rows(folds: list[Fold], units: Array | None) -> list[Fold]:
    """Drop each fold's training rows that share a unit with one of its test rows."""
    if units is None:
        return folds
    return [
        Fold(train[~np.isin(units[train], units[test])], test) for train, test in folds
    ]


def _parts(unit: Array, fold: Fold) -> bool:
    """Return True if a fold has rows of one unit on both sides."""
    return bool(np.isin(unit[fold.test], unit[fold.train]).any())


def set_aside(truth: Array, units: Array | None, share: float, seed: int) -> Array:
    """Mark rows to hold out for a guarantee, leaving the members some of each class.

    The rows must be like any new ones, so the draw ignores the classes, and only a few
    rows may be given back afterwards.
    """
    unit = np.arange(len(truth)) if units is None else units
    aside = random_share(unit, share, seed)
    lost = rows_of_missing_classes(np.flatnonzero(~aside), truth, np.flatnonzero(aside))
    given_back = np.isin(unit, unit[lost])
    if given_back.sum() > max(3, 0.005 * aside.sum()):
        raise ValueError(
            f"The rows that are held out for calibration would take all rows of "
            f"{len(lost)} class(es), which the members could then never predict. Fit "
            "on all rows, freeze the model, and calibrate it on new ones."
        )
    return aside & ~given_back


def random_share(unit: Array, share: float, seed: int) -> Array:
    """Mark the rows of a random share of the units, but never all."""
    units = np.random.RandomState([seed, 2]).permutation(np.unique(unit))
    return np.isin(unit, units[:-1][: ceil(share * len(units) - 1e-9)])
