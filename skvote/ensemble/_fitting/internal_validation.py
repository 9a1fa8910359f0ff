"""Find the members that split their own rows, and how to weigh a member's rows."""

from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..._utils.checks import is_integer
from ..._utils.settings import is_from_library
from ..._utils.types import Estimator
from ..._utils.unwrapping import nested_estimators
from .boosters import CATBOOST_COLUMNS, settings_of, stops_on_held_out_rows

# Above this many rows, scikit-learn's early_stopping="auto" means True.
_AUTO_STOPS_FROM = 10_000
_AUTO_BATCH = 200  # what batch_size="auto" means in scikit-learn's networks


def as_on_all_rows(member: Estimator, n_rows: int) -> Estimator:
    """Return a clone with early_stopping="auto" set to True if `n_rows` is large."""
    member = clone(member)
    if n_rows <= _AUTO_STOPS_FROM:
        return member
    for part in nested_estimators(member):
        if getattr(part, "early_stopping", None) == "auto":
            part.set_params(early_stopping=True)
    return member


def scale_row_settings(member: Estimator, n_distinct: int, n_drawn: int) -> None:
    """Scale `min_samples_leaf` and `batch_size` by `n_distinct / n_drawn`, in place.

    Leaves and batches of distinct rows then have as much weight as with repeated rows.
    Only estimators that have a `validation_fraction` are changed.
    """
    for part in nested_estimators(member):
        settings = part.get_params(deep=False)
        for name in settings.keys() & {"min_samples_leaf", "batch_size"}:
            # A batch larger than the rows is fine under "auto", but warns as a number.
            is_auto = settings[name] == "auto" and n_drawn > 2 * _AUTO_BATCH
            size = _AUTO_BATCH if is_auto else settings[name]
            if "validation_fraction" in settings and is_integer(size):
                part.set_params(**{name: max(1, round(size * n_distinct / n_drawn))})


def n_internal_parts(member: Estimator, fit_params: Mapping[str, Any]) -> int:
    """Return the most parts in any internal split of a member; 0 for no split."""
    return max(_n_parts(part, fit_params) for part in nested_estimators(member))


def _n_parts(part: Estimator, fit_params: Mapping[str, Any]) -> int:
    """Return the number of parts in one estimator's own split, ignoring nested ones.

    0 means no split. 1 means that rows are held out, but one per class is enough.
    """
    settings = part.get_params(deep=False)
    if hasattr(part, "_needs_evidence"):  # skvote's ensembles allow for rare classes
        stops = any(
            stops_on_held_out_rows(template, {}) for template in part._templates()
        )
        return int(stops or part._holds_rows_out())
    if _is_cascade(part):
        return 1
    cv = settings.get("cv")
    if "cv" in settings and (cv is None or is_integer(cv)):
        return int(cv or 5)
    if isinstance(cv, float):  # the share of one validation set
        return 2
    # Folds that are given as positions need all the rows to stay where they are.
    if hasattr(cv, "get_n_splits") and not isinstance(cv, PredefinedSplit):
        return int(getattr(cv, "n_splits", 2))
    if is_from_library(part, "catboost"):
        all_settings = settings_of(part, fit_params)
        if all_settings.get("eval_fraction"):
            return 2
        # CatBoost encodes a row's categories, words and embeddings from the other rows.
        return int(any(all_settings.get(name) is not None for name in CATBOOST_COLUMNS))
    stops = settings.get("early_stopping", settings.get("n_iter_no_change"))
    validates = "validation_fraction" in settings and stops and stops != "auto"
    return 2 if validates or settings.get("probability") is True else 0


def weight_parameter(member: Estimator) -> str | None:
    """Return the name of the fit parameter for a member's sample weights, or None."""
    if get_config()["enable_metadata_routing"]:
        routing = get_routing_for_object(member)
        if isinstance(routing, MetadataRouter):
            return "sample_weight" if _routes_weights(routing) else None
    inner_models = [
        part
        for part in nested_estimators(member)
        if part is not member and hasattr(part, "predict")
    ]
    inner_names = {weight_parameter(part) for part in inner_models}
    if hasattr(member, "steps"):
        if any(hasattr(step, "fit_resample") for _, step in member.steps):
            return None  # a sampler would misalign the rows and their weights
        step, final_estimator = member.steps[-1]
        name = weight_parameter(final_estimator)
        return f"{step}__{name}" if name else None
    if hasattr(member, "error_score"):  # a search, which also weighs its scores
        can_weigh = None not in inner_names and not callable(member.scoring)
        return weight_parameter(member.estimator) if can_weigh else None
    forwards_weights = isinstance(member, VotingClassifier | StackingClassifier)
    takes_weights = forwards_weights or has_fit_parameter(member, "sample_weight")
    return (
        "sample_weight" if takes_weights and inner_names <= {"sample_weight"} else None
    )


def _routes_weights(router: MetadataRouter) -> bool:
    """Return True if the router passes `sample_weight` to a `fit` that requests it."""
    try:
        router.route_params(caller="fit", params={"sample_weight": 1.0})
    except UnsetMetadataPassedError:
        return False
    return bool(router.consumes("fit", ["sample_weight"]))


def balances_classes(member: Estimator) -> bool:
    """Return True if a member weighs its classes by how many rows they have."""
    return any(
        isinstance(vars(part).get("class_weight"), str)
        for part in nested_estimators(member)
    )


def groups_parameter(member: Estimator) -> str | None:
    """Return the fit parameter that passes groups to a nested ensemble, or None."""
    if hasattr(member, "steps"):
        step, final_estimator = member.steps[-1]
        resamples = any(hasattr(part, "fit_resample") for _, part in member.steps)
        name = None if resamples else groups_parameter(final_estimator)
        return f"{step}__{name}" if name else None
    is_skvote_ensemble = hasattr(member, "_needs_evidence") or _is_cascade(member)
    return "groups" if is_skvote_ensemble else None


def _is_cascade(model: Estimator) -> bool:
    return is_from_library(model, "skvote") and hasattr(model, "calibration_size")
