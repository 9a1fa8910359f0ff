"""Split rows into folds, however rare a class is."""

import warnings
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from ..._utils.checks import is_integer
from ..._utils.limits import check_memory_limit
from ..._utils.types import Array, Data

# The share of the rows that is held out for a combiner that needs rows of its own.
HOLD_OUT_ONE_IN = 4
DEFAULT_N_FOLDS = 5  # as in scikit-learn
# So many calibration rows, or this share of them, may go back to training.
_MAX_RETURNED_ROWS = 3
_MAX_RETURNED_SHARE = 0.005
# Numbers the random stream, of those that share one seed, that draws held-out groups.
_GROUP_MASK_STREAM = 2
_ROUNDING_TOLERANCE = 1e-9  # so that a rounding error does not hold out one more group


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
        if (labels == labels).all():  # no NaN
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
    # Dealing the rows out in turn, class by class, gives each fold its share of each.
    by_class = np.argsort(y, kind="stable")
    dealt_folds = np.arange(len(y)) % n_folds
    # Sorting the fold numbers within each class then turns them into runs.
    fold = np.empty_like(dealt_folds)
    fold[by_class] = dealt_folds[np.lexsort((dealt_folds, y[by_class]))]
    return fold


def even_folds(y: Array, groups: Array | None, n_folds: int) -> list[Fold]:
    """Return those folds of `assign_folds` that have both training and test rows."""
    n_folds = min(n_folds, len(y))
    n_bytes = 9 * n_folds * len(y)  # a position and a mask's byte, per row and fold
    check_memory_limit(n_bytes, f"Listing the rows of {n_folds:,} folds", "Use fewer")
    fold_of_row = assign_folds(y, groups, n_folds)
    test_masks = [fold_of_row == i for i in range(n_folds)]
    usable_masks = [mask for mask in test_masks if mask.any() and not mask.all()]
    return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in usable_masks]


def rows_of_missing_classes(rows: Array, truth: Array, candidates: Array) -> Array:
    """Return one row from `candidates` for each class that is absent from `rows`."""
    lacking = candidates[~np.isin(truth[candidates], truth[rows])]
    return lacking[np.unique(truth[lacking], return_index=True)[1]]


def make_folds(cv: Any, X: Data, y: Array, groups: Array | None) -> list[Fold]:
    """Return the folds of a user's `cv`, without those that have no test rows.

    An integer or None gives stratified folds. Raise if a row or a group is in both the
    training and the test set of a fold.
    """
    rows = np.arange(len(y))
    if cv is None or is_integer(cv):
        is_grouped = has_multirow_group(groups)
        splitter_type = StratifiedGroupKFold if is_grouped else StratifiedKFold
        cv = splitter_type(DEFAULT_N_FOLDS if cv is None else cv)
        y = np.unique(y, return_inverse=True)[1]  # class numbers, for any type of label
    with warnings.catch_warnings():  # a splitter that ignores groups is refused below
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = check_cv(cv).split(X, y, groups)
        folds = [Fold(rows[train], rows[test]) for train, test in splits]
    if any(_overlaps(rows, fold) for fold in folds):
        raise ValueError("cv must not test on rows that it trains on.")
    if groups is not None and any(_overlaps(groups, fold) for fold in folds):
        raise ValueError(
            "cv trains and tests on rows of the same group. Give it a number of folds, "
            "or a splitter that keeps groups whole, such as StratifiedGroupKFold()."
        )
    return [fold for fold in folds if len(fold.test)]


def without_copies_of_test_rows(
    folds: list[Fold], holdout_groups: Array | None
) -> list[Fold]:
    """Drop each fold's training rows that share a group with one of its test rows."""
    if holdout_groups is None:
        return folds
    return [
        Fold(train[~np.isin(holdout_groups[train], holdout_groups[test])], test)
        for train, test in folds
    ]


def _overlaps(ids: Array, fold: Fold) -> bool:
    """Return True if any id occurs in both the training and the test rows."""
    return bool(np.isin(ids[fold.test], ids[fold.train]).any())


def calibration_mask(
    truth: Array, holdout_groups: Array | None, share: float, seed: int
) -> Array:
    """Return a mask of calibration rows that leaves every class in the training rows.

    The rows of a group stay together. Calibration rows must resemble new data, so the
    draw is not stratified, and only a few may be returned to training.
    """
    group_ids = np.arange(len(truth)) if holdout_groups is None else holdout_groups
    is_held_out = random_group_mask(group_ids, share, seed)
    # For each class that training would lack, one group returns to it.
    missing_class_rows = rows_of_missing_classes(
        np.flatnonzero(~is_held_out), truth, candidates=np.flatnonzero(is_held_out)
    )
    is_returned = np.isin(group_ids, group_ids[missing_class_rows])
    max_returned = max(_MAX_RETURNED_ROWS, _MAX_RETURNED_SHARE * is_held_out.sum())
    if is_returned.sum() > max_returned:
        raise ValueError(
            f"The rows that are held out for calibration would take all rows of "
            f"{len(missing_class_rows)} class(es), which the members could then "
            "never predict. Fit on all rows, freeze the model, and calibrate it on "
            "new ones."
        )
    return is_held_out & ~is_returned


def random_group_mask(groups: Array, share: float, seed: int) -> Array:
    """Mark the rows of a random `share` of the groups, but never of all groups."""
    rng = np.random.RandomState([seed, _GROUP_MASK_STREAM])
    shuffled_ids = rng.permutation(np.unique(groups))
    n_wanted = ceil(share * len(shuffled_ids) - _ROUNDING_TOLERANCE)
    all_but_one = shuffled_ids[:-1]
    return np.isin(groups, all_but_one[:n_wanted])
