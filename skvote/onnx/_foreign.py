"""Copy into the graph what skl2onnx, or onnxmltools, makes of a model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from typing import Any

from sklearn.calibration import CalibratedClassifierCV

from .._utils.checks import import_extra
from .._utils.settings import is_from_library
from .._utils.types import Estimator
from .._utils.unwrapping import nested_estimators, predicting_estimators
from ._graph import Graph, Tensor
from ._inputs import Inputs

# Each library's module of converters in onnxmltools.
_BOOSTERS = {"lightgbm": "LightGbm", "xgboost": "XGBoost"}
_NEWEST_ML_OPSET = 3  # the last version of "ai.onnx.ml" that skl2onnx accepts
_MOST_NAMED = 6  # nested estimators in an error message


def convert_with_skl2onnx(
    graph: Graph, model: Estimator, inputs: Inputs, **overrides: Any
) -> list[Tensor]:
    """Convert a model with skl2onnx, copy it into the graph, and return its outputs.

    `overrides` are converter options, which win over the user's for the model's class.
    """
    from skl2onnx import convert_sklearn

    parts = list(predicting_estimators(model))
    for part in parts:
        _register_if_booster(part)
    ends_in_lightgbm = is_from_library(parts[-1], "lightgbm")
    if ends_in_lightgbm and isinstance(model, CalibratedClassifierCV):
        raise ValueError(
            "CalibratedClassifierCV around an LGBMClassifier cannot be exported. Use "
            "the booster alone, and let combiner='blend' calibrate it."
        )
    if is_from_library(model, "xgboost"):
        model = _convertible_xgboost_copy(model)
    options = _converter_options(graph, model, overrides)
    opsets = dict(graph.container.target_opset_all)
    # onnxmltools would claim a version that is too new for skl2onnx.
    ml_opset = opsets.get("ai.onnx.ml", _NEWEST_ML_OPSET)
    opsets["ai.onnx.ml"] = min(ml_opset, _NEWEST_ML_OPSET)
    types = [(name, model_input.type) for name, model_input in inputs.items()]
    with _explain_converter_crash(model):
        onnx_model = convert_sklearn(
            model, initial_types=types, target_opset=opsets, options=options
        )
    tensors = [model_input.tensor for model_input in inputs.values()]
    return graph.splice(onnx_model, tensors)


def _convertible_xgboost_copy(model: Estimator) -> Estimator:
    """Return an equivalent XGBoost model that onnxmltools can convert, or raise."""
    model = deepcopy(model)
    booster = model.get_booster()
    has_categories = "c" in (booster.feature_types or ())
    if has_categories or model.booster in ("dart", "gblinear"):
        raise ValueError(
            "XGBoost cannot be exported with category columns, or with "
            "booster='dart' or 'gblinear'."
        )
    settings = json.loads(booster.save_config())["learner"]["gradient_booster"]
    if settings["gbtree_model_param"]["num_parallel_tree"] != "1":
        raise ValueError(
            "XGBRFClassifier and XGBoost with num_parallel_tree cannot be exported."
        )
    if model.objective == "multi:softmax":  # it has the very same probabilities
        model.set_params(objective="multi:softprob")
    # The converter supports only unnamed numeric columns.
    booster.feature_names = booster.feature_types = None
    return model


def _converter_options(
    graph: Graph, model: Estimator, overrides: dict[str, Any]
) -> dict[Any, Any]:
    """Return skl2onnx's options for `model`: the user's by class, and `overrides`.

    skl2onnx keys options by an estimator's class, or by its `id`.
    """
    user_options = graph.container.options or {}
    options: dict[Any, Any] = {
        key: value for key, value in user_options.items() if isinstance(key, type)
    }
    if overrides:
        options[id(model)] = options.get(type(model), {}) | overrides
    return options


@contextmanager
def _explain_converter_crash(model: Estimator) -> Iterator[None]:
    """Re-raise a third-party converter's crash as a ValueError naming `model`."""
    try:
        yield
    except (NameError, LookupError, TypeError, AttributeError) as error:
        names = [type(part).__name__ for part in nested_estimators(model)]
        description = " with ".join(names[:_MOST_NAMED])
        raise ValueError(
            f"skl2onnx has no working converter for this {description} ({error!r}). "
            "Take out the wrapper or step that it fails on."
        ) from error


def _register_if_booster(model: Estimator) -> None:
    """Register onnxmltools' converter for a LightGBM or XGBoost model, if needed."""
    from skl2onnx import get_model_alias, update_registered_converter
    from skl2onnx.common.shape_calculator import (
        calculate_linear_classifier_output_shapes,
    )

    library = next((name for name in _BOOSTERS if is_from_library(model, name)), None)
    if library is None:
        return
    try:
        get_model_alias(type(model))  # the user may have registered another converter
    except RuntimeError:  # there is none yet
        import_extra("onnxmltools", "onnx")
        package = f"onnxmltools.convert.{library}.operator_converters"
        converters = import_module(f"{package}.{_BOOSTERS[library]}")
        update_registered_converter(
            type(model),
            f"{library}{type(model).__name__}",
            calculate_linear_classifier_output_shapes,
            getattr(converters, f"convert_{library}"),
            options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
        )
