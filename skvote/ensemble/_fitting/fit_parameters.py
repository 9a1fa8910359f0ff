"""Find the fit parameters through which a member takes row weights and groups."""

from collections.abc import Callable

from sklearn import get_config
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..._utils.types import Estimator
from ..._utils.unwrapping import nested_estimators
from .internal_validation import is_skvote_ensemble


def weight_parameter(member: Estimator) -> str | None:
    """Return the name of the fit parameter for a member's sample weights, or None.

    A meta-estimator has one only if the weights can reach the models inside it.
    """
    if get_config()["enable_metadata_routing"]:
        routing = get_routing_for_object(member)
        if isinstance(routing, MetadataRouter):
            return "sample_weight" if _routes_weights(routing) else None
    if hasattr(member, "steps"):
        return _pipeline_parameter(member, weight_parameter)
    inner_names = {
        weight_parameter(inner)
        for inner in nested_estimators(member)
        if inner is not member and hasattr(inner, "predict")
    }
    if hasattr(member, "error_score"):  # a parameter search
        # It also weighs its scores, and a callable scorer may take no weights.
        can_weigh = None not in inner_names and not callable(member.scoring)
        return weight_parameter(member.estimator) if can_weigh else None
    forwards_weights = isinstance(member, VotingClassifier | StackingClassifier)
    takes_weights = forwards_weights or has_fit_parameter(member, "sample_weight")
    inner_models_take_them = inner_names <= {"sample_weight"}
    return "sample_weight" if takes_weights and inner_models_take_them else None


def _routes_weights(router: MetadataRouter) -> bool:
    """Return True if the router passes `sample_weight` to a `fit` that requests it."""
    try:
        router.route_params(caller="fit", params={"sample_weight": 1.0})
    except UnsetMetadataPassedError:  # some model has not said whether it wants them
        return False
    return bool(router.consumes("fit", ["sample_weight"]))


def groups_parameter(member: Estimator) -> str | None:
    """Return the fit parameter that passes groups to a nested ensemble, or None."""
    if hasattr(member, "steps"):
        return _pipeline_parameter(member, groups_parameter)
    return "groups" if is_skvote_ensemble(member) else None


def _pipeline_parameter(
    pipeline: Estimator, parameter_of: Callable[[Estimator], str | None]
) -> str | None:
    """Return "step__name" for the last step's per-row fit parameter, or None.

    `parameter_of(estimator)` gives the name, or None if the estimator has none.
    """
    if any(hasattr(step, "fit_resample") for _, step in pipeline.steps):
        return None  # a sampler would misalign the rows and the parameter's values
    step_name, final_estimator = pipeline.steps[-1]
    name = parameter_of(final_estimator)
    return f"{step_name}__{name}" if name else None
