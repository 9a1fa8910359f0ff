"""Find the members that split their own rows, and how to weigh a member's rows."""

from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..._utils.checks import is_integer
from ..._utils.resolve import parts_of
from ..._utils.settings import comes_from
from ..._utils.types import Estimator

# Above this many rows, scikit-learn's early_stopping="auto" means True.
_AUTO_STOPS_FROM = 10_000


def as_on_all_rows(member: Estimator, n_rows: int) -> Estimator:
    """Return a copy that stops early, or not, as it would if it got all the rows."""
    member = clone(member)
    for part in parts_of(member) if n_rows > _AUTO_STOPS_FROM else ():
        if getattr(part, "early_stopping", None) == "auto":
            part.set_params(early_stopping=True)
    return member


def n_own_parts(member: Estimator, fit_params: Mapping[str, Any]) -> int:
    """Return into how many parts a member splits each class; 0 if it splits nothing."""
    return max(_n_parts(part, fit_params) for part in parts_of(member))


def _n_parts(part: Estimator, fit_params: Mapping[str, Any]) -> int:
    settings = part.get_params(deep=False)
    if hasattr(part, "_needs_evidence"):  # skvote's own, which allow for rare classes
        return int(part._needs_evidence() or bool(settings.get("oob_score")))
    cv = settings.get("cv", "none") or 5
    if is_integer(cv):
        return int(cv)
    # Folds that are given as positions need all the rows to stay where they are.
    if hasattr(cv, "get_n_splits") and not isinstance(cv, PredefinedSplit):
        return int(getattr(cv, "n_splits", 2))
    if comes_from(part, "catboost"):  # it encodes a row's categories from other rows
        given = settings | {k.split("__")[-1]: v for k, v in fit_params.items()}
        return int(given.get("cat_features") is not None)
    stops = settings.get("early_stopping", settings.get("n_iter_no_change"))
    validates = "validation_fraction" in settings and stops and stops != "auto"
    return 2 if validates or settings.get("probability") is True else 0


def weight_parameter(member: Estimator) -> str | None:
    """Return the fit parameter that weighs a member's rows; None if it has none."""
    if get_config()["enable_metadata_routing"]:
        routing = get_routing_for_object(member)
        if isinstance(routing, MetadataRouter):
            return "sample_weight" if _routes_weights(routing) else None
    inner = [p for p in parts_of(member) if p is not member and hasattr(p, "predict")]
    names = {weight_parameter(part) for part in inner}
    if hasattr(member, "steps"):
        step, last = member.steps[-1]
        return (name := weight_parameter(last)) and f"{step}__{name}"
    if hasattr(member, "error_score"):  # a search
        return None if None in names else weight_parameter(member.estimator)
    takes = has_fit_parameter(member, "sample_weight") and names <= {"sample_weight"}
    return "sample_weight" if takes else None


def _routes_weights(router: MetadataRouter) -> bool:
    try:
        router.route_params(caller="fit", params={"sample_weight": 1.0})
    except UnsetMetadataPassedError:
        return False
    return bool(router.consumes("fit", ["sample_weight"]))
