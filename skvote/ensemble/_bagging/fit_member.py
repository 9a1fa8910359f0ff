"""Fit one member on its draw."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils import check_array

from ..._ballots.read.classifier import naming_member
from ..._members.sources.trees import TREES
from ..._utils.checks import is_integer
from ..._utils.coded_labels import fit_on_labels
from ..._utils.data import take_columns, take_params, take_rows
from ..._utils.labels import as_labels
from ..._utils.settings import seeded_copy
from ..._utils.types import Array, Data, Estimator
from .._column_settings import narrow_validation_sets
from .draws import Draws

# A fitted member, and the columns of X that it uses; None for all.
FittedOnDraw = tuple[Estimator, Array | None]


class Recipe(NamedTuple):
    """All that decides a bag's members."""

    template: Estimator
    draws: Draws
    weighs_rows: bool  # a member gets distinct rows, with their counts as weights
    digest: str | None  # of the data

    def key(self) -> list[Any]:
        """Return the parts other than the data and the seed, for comparing."""
        draws = {**self.draws.__getstate__(), "seed": None}
        return [self.template, draws, self.weighs_rows]


def fit_on_draw(
    recipe: Recipe,
    classes: Array,
    X: Any,
    params: dict[str, Any],
    pairwise: bool,
    index: int,
) -> FittedOnDraw:
    """Fit the member with this number."""
    template, draws, weighs_rows, _ = recipe
    rows, columns, seed = draws.draw(index)
    weights = {}
    if weighs_rows:
        rows, counts = np.unique(rows, return_counts=True)
        weights["sample_weight"] = counts.astype(np.float64)
    else:
        rows = _enough_for_own_folds(template, rows, draws.truth)
    member = seeded_copy(template, seed, overwrite=True)
    if isinstance(member, CategoricalNB):
        _teach_all_categories(
            member, X if columns is None else take_columns(X, columns)
        )
    columns = rows if pairwise else columns
    X = take_rows(X, rows)
    X = X if columns is None else take_columns(X, columns)
    params = take_params(params, rows, len(draws.truth)) | weights
    params = params if columns is None else narrow_validation_sets(params, columns)
    how = " on its distinct rows (see duplicates=)" if weighs_rows else ""
    with naming_member(f"member {index}{how}", "fitting"):
        return _fit_member(member, X, draws.truth[rows], classes, params), columns


def _enough_for_own_folds(member: Estimator, rows: Array, truth: Array) -> Array:
    """Repeat the rows of a class that is too rare for a member's cross-validation."""
    if not isinstance(member, CalibratedClassifierCV | LogisticRegressionCV):
        return rows
    cv = 5 if member.cv is None else getattr(member.cv, "n_splits", member.cv)
    if not is_integer(cv):
        return rows
    class_sizes = np.bincount(truth[rows])[truth[rows]]
    return np.repeat(rows, np.ceil(cv / class_sizes).astype(int))


def _teach_all_categories(member: CategoricalNB, X: Data) -> None:
    """Keep a member from failing on a category that its draw happens to miss."""
    n_categories = check_array(X, dtype="int").max(axis=0) + 1
    given = 1 if member.min_categories is None else member.min_categories
    member.set_params(min_categories=np.maximum(n_categories, given))


def _fit_member(
    member: Estimator, X: Data, truth: Array, classes: Array, params: dict[str, Any]
) -> Estimator:
    """Return a member fitted on the labels `classes[truth]`.

    Members sort their labels several times over: quickly if they are integers,
    slowly if they are native strings, and far more slowly if they are objects.
    """
    # These two keep labels in `classes_` alone, unless `class_weight` names them. A
    # logistic regression also names the label when it refuses a single class.
    if type(member) in TREES and member.class_weight is None:
        _fit_tree(member, X, truth, params)
        _name_classes(member, classes)
    elif (
        type(member) is LogisticRegression
        and member.class_weight is None
        and len(classes) > 1
    ):
        _name_classes(member.fit(X, truth, **params), classes)
    else:
        boxed = classes.dtype == object
        native = as_labels(classes.tolist(), "y") if boxed else classes
        return fit_on_labels(member, X, native[truth], params)
    return member


def _name_classes(member: Estimator, classes: Array) -> None:
    known = member.classes_  # a class may be held out of all draws
    member.classes_ = classes if len(known) == len(classes) else classes[known]


def _fit_tree(tree: Estimator, X: Data, truth: Array, params: dict[str, Any]) -> None:
    """Fit a tree, and skip its input checks if X is sure to pass them."""
    plain = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf"
    largest = np.finfo(np.float32).max
    # NaN fails both comparisons: only the tree's checks find missing values.
    if plain and X.ndim == 2 and X.size and -largest <= X.min() and X.max() <= largest:
        X, params = X.astype(np.float32), {"check_input": False} | params
    tree.fit(X, truth, **params)
