"""Share out the parameters of `fit` among a committee's members."""

import inspect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

from ..._utils.types import Estimator
from .._fitting.data import FitInput


def params_by_member(
    committee: Estimator, members: dict[str, Estimator], data: FitInput
) -> dict[str, dict[str, Any]]:
    """Return the parameters for each member's ``fit``.

    A key ``name__param`` goes to that member alone, unless `name` is also a step of
    every member's pipeline. Other keys go to all members, or follow metadata routing.
    """
    shared = dict(data.params)
    own_params: dict[str, dict[str, Any]] = defaultdict(dict)
    if data.sample_weight is not None:
        shared["sample_weight"] = data.sample_weight
    for key in data.params:
        name, _, param = key.partition("__")
        is_for_step = _is_for_step_of_all(key, members.values())
        if param and name in committee.named_estimators and not is_for_step:
            own_params[name][param] = shared.pop(key)
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(committee, "fit", **shared, **data.routable_groups)
        return {name: dict(routed[name]["fit"]) | own_params[name] for name in members}
    if "sample_weight" in shared:
        for name, member in members.items():
            _check_takes_weights(name, member)
    return {name: shared | own_params[name] for name in members}


def _is_for_step_of_all(key: str, members: Iterable[Estimator]) -> bool:
    """Return True if `key` is ``step__param``, and all members have such a step.

    A key with more parts is read as ``member__step__param``, so gives False.
    """
    step, _, param = key.partition("__")
    all_have_step = all(
        step in getattr(member, "named_steps", ()) for member in members
    )
    return all_have_step and "__" not in param


def _check_takes_weights(name: str, member: Estimator) -> None:
    """Raise if the member is a pipeline or its `fit` takes no `sample_weight`."""
    parameters = inspect.signature(member.fit).parameters
    takes_kwargs = any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )
    takes_weights = "sample_weight" in parameters or takes_kwargs
    is_pipeline = hasattr(member, "steps")
    if is_pipeline or not takes_weights:
        # Use the type of error that the member's own `fit` would raise.
        error_type = ValueError if is_pipeline else TypeError
        raise error_type(
            f"The member {name!r} ({type(member).__name__}) takes no sample_weight. "
            "Give the weights only to those that do, as fit(X, y, name__sample_weight"
            "=w), or name__step__sample_weight for a pipeline; or use metadata routing."
        )
