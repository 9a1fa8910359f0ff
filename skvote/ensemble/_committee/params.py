"""Share out the parameters of `fit` among a committee's members."""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

from ..._utils.types import Estimator
from .._fitting.data import FitInput


def params_by_member(
    committee: Estimator, members: dict[str, Estimator], data: FitInput
) -> dict[str, dict[str, Any]]:
    """Return the parameters for each member's ``fit``."""
    shared = dict(data.params)
    own: dict[str, dict[str, Any]] = {name: {} for name in members}
    if data.sample_weight is not None:
        shared["sample_weight"] = data.sample_weight
    for key in data.params:
        name, _, rest = key.partition("__")
        is_step = all(name in getattr(m, "named_steps", ()) for m in members.values())
        names_a_step = is_step and "__" not in rest
        if rest and name in committee.named_estimators and not names_a_step:
            own.setdefault(name, {})[rest] = shared.pop(key)  # a dropped member's too
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(committee, "fit", **shared, **data.routable_groups)
        return {name: dict(routed[name]["fit"]) | own[name] for name in members}
    if "sample_weight" in shared:
        for name, member in members.items():
            _check_takes_weights(name, member)
    return {name: shared | own[name] for name in members}


def _check_takes_weights(name: str, member: Estimator) -> None:
    takes = inspect.signature(member.fit).parameters
    takes_anything = any(p.kind is p.VAR_KEYWORD for p in takes.values())
    if hasattr(member, "steps") or not ("sample_weight" in takes or takes_anything):
        kind = ValueError if hasattr(member, "steps") else TypeError
        raise kind(
            f"The member {name!r} ({type(member).__name__}) takes no sample_weight. "
            "Give the weights only to those that do, as fit(X, y, name__sample_weight"
            "=w), or name__step__sample_weight for a pipeline; or use metadata routing."
        )
