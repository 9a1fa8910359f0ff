"""Run a Pipeline up to its last step, which the caller then fits or asks itself."""

from typing import Any, NamedTuple, Self

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from .._utils.resolve import last_step
from .._utils.types import Array, Data, Estimator


class FitArguments(NamedTuple):
    """What an estimator's `fit` is called with."""

    X: Data
    y: Any
    params: dict[str, Any]


def fit_up_to_last_step(
    model: Estimator, X: Data, y: Any, params: dict[str, Any]
) -> tuple[Estimator, FitArguments]:
    """Fit the earlier steps of a copy of a Pipeline; any other model has none.

    Returns that copy, and what its steps pass on to the last one's ``fit``.
    """
    if not isinstance(model, Pipeline):
        return model, FitArguments(X, y, params)
    model = clone(model)
    last = last_step(model)
    recorder = _FitRecorder(last)
    with_last_step(model, recorder).fit(X, y, **params)
    return with_last_step(model, last), recorder.arguments_


def as_last_step_sees(model: Estimator, X: Data) -> Data:
    """Pass X through whatever steps come before the last."""
    if not isinstance(model, Pipeline):
        return X
    for _, step in model.steps[:-1]:
        if hasattr(step, "transform"):  # a sampler acts only in fit
            X = step.transform(X)
    return as_last_step_sees(model[-1], X)


def with_last_step(model: Estimator, last: Estimator) -> Estimator:
    """Replace a Pipeline's last step in place; for any other model, return `last`."""
    if not isinstance(model, Pipeline):
        return last
    name, inner = model.steps[-1]
    model.steps = [*model.steps[:-1], (name, with_last_step(inner, last))]
    return model


class _FitRecorder(BaseEstimator):
    """Takes an estimator's place in a pipeline, and keeps what its `fit` would get."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Data, y: Array, **params: Any) -> Self:
        self.arguments_ = FitArguments(X, y, params)
        return self

    def get_metadata_routing(self) -> Any:
        return self.estimator.get_metadata_routing()
