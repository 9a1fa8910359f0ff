"""Give XGBoost the labels 0, 1, 2 and so on, which are the only ones it takes."""

import operator
import sys
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags

from ..._utils.labels import label_positions, same_labels
from ..._utils.settings import is_from_library
from ..._utils.stored import Stored
from ..._utils.types import Array, Data, Estimator
from ..._utils.unwrapping import Unwrappable, UnwrappedMember

_MODULES_NOT_TO_WRAP = (
    "skvote",
    "sklearn.frozen",
    "sklearn.multiclass",
    "sklearn.ensemble._bagging",
)


class CodedLabels(Stored, Unwrappable, ClassifierMixin, BaseEstimator):
    """A model that is fitted on class numbers, and answers in the user's labels.

    Any attribute that it lacks is read from `estimator`.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Data, y: Array, sample_weight: Any = None, **params: Any) -> Self:
        """Fit on class numbers, which the validation sets get as well."""
        self.classes_, class_numbers = np.unique(y, return_inverse=True)
        if eval_set := params.get("eval_set"):
            params["eval_set"] = [
                (X_eval, label_positions(y_eval, self.classes_, "eval_set"))
                for X_eval, y_eval in eval_set
            ]
        self.estimator.fit(X, class_numbers, sample_weight=sample_weight, **params)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set the inner model's parameters, as a search around it expects."""
        self.estimator.set_params(**params)
        return self

    def get_metadata_routing(self) -> Any:
        """Request what the inner model requests."""
        return self.estimator.get_metadata_routing()

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def predict(self, X: Data) -> Array:
        """Return the user's labels."""
        return self.classes_[self.estimator.predict(X)]

    def unwrap(self, columns: Array | None) -> UnwrappedMember:
        """Return the inner model, with the user's labels."""
        return UnwrappedMember(self.estimator, columns, getattr(self, "classes_", None))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)


def fit_on_labels(
    model: Estimator, X: Data, y: Array, params: dict[str, Any]
) -> Estimator:
    """Fit a model on any labels, with the fit parameters `params`, and return it.

    XGBoost takes only the labels 0, 1, 2 and so on. For others, each of its classifiers
    is wrapped in `CodedLabels`, so the result may be a wrapper of `model`.
    """
    if "xgboost" in sys.modules:
        labels = np.unique(y)
        if not same_labels(labels, range(len(labels))):
            model = _wrap_xgboost(model)
    model.fit(X, y, **params)
    return model


def _wrap_xgboost(value: Any) -> Any:
    """Recursively wrap each XGBoost classifier within `value` in `CodedLabels`.

    Estimators are modified in place. A container is copied only if an item changes.
    """
    if is_from_library(value, "xgboost") and hasattr(value, "predict_proba"):
        return CodedLabels(value)
    if type(value) in (list, tuple):
        items = list(map(_wrap_xgboost, value))
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if type(value) is dict:  # a search's grid
        old_items = list(value.values())
        items = _wrap_xgboost(old_items)  # the same list, if no item changes
        return value if items is old_items else dict(zip(value, items, strict=True))
    # Some models encode the labels themselves, or are fitted already.
    is_exempt = type(value).__module__.startswith(_MODULES_NOT_TO_WRAP)
    if isinstance(value, BaseEstimator) and not is_exempt:
        for name, old in value.get_params(deep=False).items():
            new = _wrap_xgboost(old)
            if new is not old:
                setattr(value, name, new)
    return value
