"""Find the members that split their own rows, to stop early or to cross-validate.

A repeated row could fall on both sides of such a split. So these members get each drawn
row once, and enough rows of every class.
"""

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from ..._members.kinds import ForestMember
from ..._members.sources.forest import SKLEARN_TREE_TYPES
from ..._utils.checks import is_integer
from ..._utils.settings import is_from_library
from ..._utils.types import Estimator
from ..._utils.unwrapping import nested_estimators
from ...combiners._training.folds import DEFAULT_N_FOLDS
from .boosters import CATBOOST_COLUMNS, settings_of, stops_on_held_out_rows

# Above this many rows, scikit-learn's early_stopping="auto" means True.
_AUTO_STOPS_FROM = 10_000
_AUTO_BATCH = 200  # what batch_size="auto" means in scikit-learn's networks
_ONE_ROW_PER_SIDE = 2  # of a split into a training and a validation set


def resolve_auto_early_stopping(member: Estimator, n_rows: int) -> Estimator:
    """Return a clone in which early_stopping="auto" is True if `n_rows` is large.

    The size of the whole data then decides, and not that of a member's distinct rows.
    """
    resolved = clone(member)
    if n_rows > _AUTO_STOPS_FROM:
        for estimator in nested_estimators(resolved):
            if getattr(estimator, "early_stopping", None) == "auto":
                estimator.set_params(early_stopping=True)
    return resolved


def scale_row_settings(member: Estimator, n_distinct: int, n_drawn: int) -> None:
    """Scale `min_samples_leaf` and `batch_size` by `n_distinct / n_drawn`, in place.

    Leaves and batches of distinct rows then have as much weight as with repeated rows.
    Only estimators that have a `validation_fraction` are changed.
    """
    if type(member) in SKLEARN_TREE_TYPES or isinstance(member, ForestMember):
        return  # they have nothing to scale, and the search takes time
    for estimator in nested_estimators(member):
        settings = estimator.get_params(deep=False)
        if "validation_fraction" not in settings:
            continue
        for name in settings.keys() & {"min_samples_leaf", "batch_size"}:
            size = settings[name]
            # With few rows, keep "auto": a number larger than the rows would warn.
            if size == "auto" and n_drawn > 2 * _AUTO_BATCH:
                size = _AUTO_BATCH
            if is_integer(size):
                scaled_size = max(1, round(size * n_distinct / n_drawn))
                estimator.set_params(**{name: scaled_size})


def min_class_size_for_split(member: Estimator, fit_params: Mapping[str, Any]) -> int:
    """Return how many rows of each class a member needs to split its own rows.

    That is k for k-fold cross-validation, 2 for a single validation set, 1 for a split
    that allows for rare classes, and 0 if nothing in the member splits its rows.
    """
    estimators = nested_estimators(member)
    return max(_own_min_class_size(estimator, fit_params) for estimator in estimators)


def _own_min_class_size(estimator: Estimator, fit_params: Mapping[str, Any]) -> int:
    """Return the rows per class that an estimator's own split needs; 0 for no split.

    Estimators that are nested in it are ignored.
    """
    if is_skvote_ensemble(estimator):  # these allow for rare classes
        return 1 if _ensemble_splits_rows(estimator) else 0
    settings = estimator.get_params(deep=False)
    if "cv" in settings and (size := _min_class_size_for_cv(settings["cv"])):
        return size
    if is_from_library(estimator, "catboost"):
        return _min_class_size_for_catboost(settings_of(estimator, fit_params))
    # GradientBoostingClassifier turns early stopping on by `n_iter_no_change` alone.
    stopping = settings.get("early_stopping", settings.get("n_iter_no_change"))
    stops_early = "validation_fraction" in settings and stopping and stopping != "auto"
    calibrates = settings.get("probability") is True  # as SVC does, on internal folds
    return _ONE_ROW_PER_SIDE if stops_early or calibrates else 0


def _ensemble_splits_rows(ensemble: Estimator) -> bool:
    """Return True if a skvote ensemble holds rows out, for itself or for a member."""
    if _is_cascade(ensemble):
        return True
    templates = ensemble._templates()
    stops_early = any(stops_on_held_out_rows(template, {}) for template in templates)
    return stops_early or ensemble._holds_rows_out()


def _min_class_size_for_cv(cv: Any) -> int:
    """Return the rows per class that a `cv` parameter needs; 0 if it makes no split."""
    if cv is None or is_integer(cv):
        return int(cv or DEFAULT_N_FOLDS)
    if isinstance(cv, float):  # the share of one validation set
        return _ONE_ROW_PER_SIDE
    if hasattr(cv, "get_n_splits") and not isinstance(cv, PredefinedSplit):
        return int(getattr(cv, "n_splits", _ONE_ROW_PER_SIDE))
    # Folds that are given as positions need all the rows to stay where they are.
    return 0


def _min_class_size_for_catboost(settings: Mapping[str, Any]) -> int:
    """Return the rows per class that CatBoost's own split needs; 0 for no split."""
    if settings.get("eval_fraction"):
        return _ONE_ROW_PER_SIDE
    # CatBoost encodes a row's categories, words and embeddings from the other rows, so
    # it must get no repeats. Returning 1 ensures that, and asks for no more rows.
    encodes_columns = any(settings.get(name) is not None for name in CATBOOST_COLUMNS)
    return 1 if encodes_columns else 0


def is_skvote_ensemble(model: Estimator) -> bool:
    """Return True for a bag, a forest, a committee or a cascade.

    They are told by their attributes, since importing them here would be circular.
    """
    return hasattr(model, "_learns_from_ballots") or _is_cascade(model)


def _is_cascade(model: Estimator) -> bool:
    return is_from_library(model, "skvote") and hasattr(model, "calibration_size")
