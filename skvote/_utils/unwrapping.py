"""Look through the wrappers around a member, to the model that does its work."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .types import Array, Estimator


class UnwrappedMember(NamedTuple):
    """The model inside a member's wrappers, and what those wrappers change."""

    model: Estimator  # gives the member's scores
    columns: Array | None  # of X, which that model gets; None: all
    labels: Array | None = None  # the user's, if the model knows its classes by others
    adjusts_scores: bool = False  # a wrapper changes the scores on their way out
    # Whether a shortcut may read the model without calling it. A frozen model must
    # be called, since it alone checks that X has the columns it was fitted on.
    may_bypass: bool = True


def unwrap_member(member: Estimator, columns: Array | None = None) -> UnwrappedMember:
    """Return the model inside a member's wrappers, and what those wrappers change.

    The wrappers are `FrozenEstimator`, a fitted search, and any that is `Unwrappable`.
    `columns` are the columns of X that the member gets, or None for all. The result's
    `may_bypass` is False if the member must be called, and not just its model read.
    """
    if isinstance(member, Unwrappable):
        return member.unwrap(columns)
    if isinstance(member, FrozenEstimator):
        if isinstance(member.estimator, Unwrappable):  # it sets `may_bypass` itself
            return member.estimator.unwrap(columns)
        return unwrap_member(member.estimator, columns)._replace(may_bypass=False)
    # Unlike `hasattr`, this ignores attributes that a wrapper forwards.
    if "best_estimator_" in getattr(member, "__dict__", ()):
        return unwrap_member(member.best_estimator_, columns)._replace(may_bypass=False)
    return UnwrappedMember(member, columns)


class Unwrappable:
    """Mixin for skvote's own wrappers around one model."""

    def unwrap(self, columns: Array | None) -> UnwrappedMember:
        """Return the wrapped model, given the `columns` of X that the wrapper gets."""
        raise NotImplementedError


def predicting_estimators(member: Estimator) -> Iterator[Estimator]:
    """Yield a member, then each nested estimator that its predictions come from.

    This follows wrappers, a pipeline's last step and a meta-estimator's base estimator.
    """
    while hasattr(model := unwrap_member(member).model, "get_params"):
        # Yield a wrapper too: a search's subclass may have a `predict` of its own.
        if unfrozen(member) is not model:
            yield unfrozen(member)
        yield model
        member = _inner_estimator(model)


def _inner_estimator(model: Estimator) -> Estimator | None:
    """Return a pipeline's last step or a meta-estimator's base estimator; or None."""
    params = model.get_params(deep=False)
    if params.get("steps"):
        return params["steps"][-1][1]
    if "estimator" in params:
        return params["estimator"]
    if hasattr(model, "estimators_"):  # an ensemble's `estimator_` is only a template
        return None
    return getattr(model, "estimator_", None)


def nested_estimators(value: Any) -> Iterator[Estimator]:
    """Yield each estimator in a value, at any depth, but none inside a frozen one."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        if not isinstance(value, FrozenEstimator):
            yield from nested_estimators(value.get_params(deep=False))
    elif isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from nested_estimators(item)


def ids_of_frozen_classifiers(model: Any) -> set[int]:
    """Return the `id` of each classifier that is frozen in a model, at any depth.

    Anything with `predict` counts, unless it also has `fit_predict`, as clusterers do.
    """
    frozen = (
        part.estimator
        for part in nested_estimators(model)
        if isinstance(part, FrozenEstimator)
    )
    return {
        id(inner)
        for inner in frozen
        if hasattr(inner, "predict") and not hasattr(inner, "fit_predict")
    }


def last_step(model: Estimator) -> Estimator:
    """Return the final step of a possibly nested pipeline, or the model itself."""
    while hasattr(model, "steps") and not isinstance(model, FrozenEstimator):
        model = model.steps[-1][1]
    return model


def last_step_prefix(model: Estimator) -> str:
    """Return the "step__" that names a Pipeline's last step; "" for any other model."""
    if model is last_step(model):
        return ""
    name, step = model.steps[-1]
    return f"{name}__{last_step_prefix(step)}"


def ends_frozen(model: Estimator) -> bool:
    """Return True for a frozen model, or a pipeline that ends in one."""
    return isinstance(last_step(model), FrozenEstimator)


def flat_steps(model: Estimator) -> list[Estimator]:
    """Flatten a nested Pipeline into its active steps; other models give [model]."""
    if type(model) is not Pipeline:
        return [] if model in (None, "passthrough") else [model]
    return [step for _, part in model.steps for step in flat_steps(part)]


def unfrozen(estimator: Estimator) -> Estimator:
    """Return the model inside a `FrozenEstimator`, or any other model as it is."""
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
