"""Split rows into folds, however rare a class is."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from .checks import is_integer, warn
from .limits import check_size
from .types import Array, Data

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
    check_size(
        9 * n_folds * len(y), f"Listing the rows of {n_folds:,} folds", "Use fewer"
    )
    number = assign_folds(y, groups, n_folds)
    tested = [number == i for i in range(n_folds)]
    mixed = [mask for mask in tested if mask.any() and not mask.all()]
    return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in mixed]


def rows_of_missing_classes(rows: Array, truth: Array, candidates: Array) -> Array:
    """Return the first of the candidate rows of each class that `rows` lacks."""
    lacking = candidates[~np.isin(truth[candidates], truth[rows])]
    return lacking[np.unique(truth[lacking], return_index=True)[1]]


def make_folds(cv: Any, X: Data, y: Array, groups: Any) -> list[Fold]:
    """Return the folds that a user's `cv` stands for, apart from any with no test.

    A number gives stratified folds. Unlike in `check_cv`, they keep groups whole.
    """
    if cv is None or is_integer(cv):
        y = np.unique(y, return_inverse=True)[1]
        stratified = StratifiedKFold if groups is None else StratifiedGroupKFold
        cv = stratified(5 if cv is None else cv)
    rows = np.arange(len(y))
    given = check_cv(cv).split(X, y, groups)
    folds = [Fold(rows[train], rows[test]) for train, test in given]
    if any(np.isin(test, train).any() for train, test in folds):
        raise ValueError("cv must not test on rows that it trains on.")
    return [fold for fold in folds if len(fold.test)]


def set_aside(n_rows: int, groups: Array | None, share: float, seed: int) -> Array:
    """Mark a random share of the rows or groups, but never all.

    The draw must ignore the classes, even if it takes all of a rare one: only then
    are the marked rows like any new ones.
    """
    unit = np.arange(n_rows) if groups is None else groups
    units = np.random.RandomState([seed, 2]).permutation(np.unique(unit))
    return np.isin(unit, units[:-1][: ceil(share * len(units) - 1e-9)])


def warn_of_lost_classes(classes: Array, y_kept: Array) -> None:
    """Warn if some classes are not among the rows that are kept for fitting."""
    if len(lost := np.setdiff1d(classes, y_kept)):
        warn(
            f"All rows of the classes {np.array2string(lost, threshold=20)} were drawn "
            "for calibration, so the members cannot predict them. To avoid that, fit "
            "on all rows, freeze the model, and calibrate on new ones."
        )
