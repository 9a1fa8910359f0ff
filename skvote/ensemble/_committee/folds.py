"""Fit a committee's members on folds, to get ballots on rows that are new to them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..._ballots.read.classifier import naming_member
from ..._utils.checks import is_integer
from ..._utils.coded_labels import fit_on_labels
from ..._utils.data import copy_X_for_member, take_block, take_params
from ..._utils.folds import Fold, even_folds, make_folds, rows_of_missing_classes
from ..._utils.types import Array, Estimator
from .._column_settings import narrow_validation_sets
from .._fit_input import FitInput


def committee_folds(cv: Any, data: FitInput, truth: Array) -> list[Fold]:
    """Return the training and test rows from which a combiner gets its evidence."""
    if cv is None or is_integer(cv):
        # A fit must not fail or warn for a class that is too rare to stratify.
        even = even_folds(truth, data.groups, cv or 5)
        cv = [_with_every_class(*fold, truth, data.groups) for fold in even]
    folds = make_folds(cv, data.X, truth, data.groups)
    # Few classifiers can be fitted on a single class.
    needed = min(2, len(np.unique(truth)))
    folds = [fold for fold in folds if len(np.unique(truth[fold.train])) >= needed]
    if not folds:
        raise ValueError(
            f"cv leaves no row out of {len(truth)} sample(s) to train the combiner "
            "or the weights on."
        )
    return folds


def _with_every_class(
    train: Array, test: Array, truth: Array, groups: Array | None
) -> tuple[Array, Array]:
    """Move a row, or its group, of each class that training lacks."""
    unit = np.arange(len(truth)) if groups is None else groups
    moved = np.isin(unit[test], unit[rows_of_missing_classes(train, truth, test)])
    return np.concatenate([train, test[moved]]), test[~moved]


def fit_one(
    data: FitInput, job: tuple[str, Estimator, dict[str, Any], Array | None]
) -> Estimator:
    """Fit a copy of a member on some rows; None is all."""
    name, template, params, rows = job
    if rows is None:
        X, rows = copy_X_for_member(data.X, None), np.arange(len(data.y))
    else:
        X = take_block(data.X, rows, rows, data.pairwise)
    params = take_params(params, rows, len(data.y))
    if data.pairwise:
        params = narrow_validation_sets(params, rows)
    with naming_member(f"member {name!r}", "fitting"):
        return fit_on_labels(clone(template), X, data.y[rows], params)
