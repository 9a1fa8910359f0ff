"""Run a Pipeline up to its last step, so that the caller can handle that step."""

from typing import Any, NamedTuple, Self

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import last_step


class FitArguments(NamedTuple):
    """What an estimator's `fit` is called with."""

    X: Data
    y: Any
    params: dict[str, Any]


def fit_up_to_last_step(
    model: Estimator, X: Data, y: Any, params: dict[str, Any]
) -> tuple[Estimator, FitArguments]:
    """Clone a Pipeline, and fit all its steps except the last.

    Return the clone and the arguments that its last step's ``fit`` would receive. A
    model that is not a Pipeline is returned as is, with the given arguments.
    """
    if not isinstance(model, Pipeline):
        return model, FitArguments(X, y, params)
    model = clone(model)
    final_estimator = last_step(model)
    # Swap in a recorder for the last step during the fit, then restore the step.
    recorder = _FitRecorder(final_estimator)
    with_last_step(model, recorder).fit(X, y, **params)
    return with_last_step(model, final_estimator), recorder.arguments_


def as_last_step_sees(model: Estimator, X: Data) -> Data:
    """Transform X by all steps before the last, including those of nested Pipelines."""
    if not isinstance(model, Pipeline):
        return X
    for _, step in model.steps[:-1]:
        if hasattr(step, "transform"):  # a sampler acts only in fit
            X = step.transform(X)
    return as_last_step_sees(model[-1], X)


def with_last_step(model: Estimator, last: Estimator) -> Estimator:
    """Return `model` with `last` as its last step, or just `last` if not a Pipeline.

    The Pipeline is changed in place. If Pipelines are nested, the innermost step goes.
    """
    if not isinstance(model, Pipeline):
        return last
    *earlier_steps, (name, old_last) = model.steps
    model.steps = [*earlier_steps, (name, with_last_step(old_last, last))]
    return model


class _FitRecorder(BaseEstimator):
    """A stand-in for a pipeline's last step that records the arguments of `fit`."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Data, y: Array, **params: Any) -> Self:
        self.arguments_ = FitArguments(X, y, params)
        return self

    def get_metadata_routing(self) -> Any:
        return self.estimator.get_metadata_routing()
