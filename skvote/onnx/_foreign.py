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
from ._graph import Graph
from ._inputs import Inputs

# Each library's module of converters in onnxmltools.
_BOOSTERS = {"lightgbm": "LightGbm", "xgboost": "XGBoost"}


def converted(
    graph: Graph, model: Estimator, inputs: Inputs, **wanted: Any
) -> list[str]:
    """Add a model to the graph through skl2onnx, and return its outputs.

    The options `wanted` override those that the user gave for the model's class.
    """
    from skl2onnx import convert_sklearn

    parts = list(predicting_estimators(model))
    for part in parts:
        _register_if_booster(part)
    if is_from_library(parts[-1], "lightgbm") and isinstance(
        model, CalibratedClassifierCV
    ):
        raise ValueError(
            "CalibratedClassifierCV around an LGBMClassifier cannot be exported. Use "
            "the booster alone, and let combiner='blend' calibrate it."
        )
    if is_from_library(model, "xgboost"):
        # XGBoost's converter supports only unnamed numeric columns, so edit a copy.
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
        booster.feature_names = booster.feature_types = None
    user_options = graph.container.options or {}
    options: Any = {
        key: class_options
        for key, class_options in user_options.items()
        if isinstance(key, type)
    }
    if wanted:
        options[id(model)] = options.get(type(model), {}) | wanted
    # skl2onnx refuses the newer versions of this domain, which onnxmltools would claim.
    versions = dict(graph.container.target_opset_all)
    versions["ai.onnx.ml"] = min(versions.get("ai.onnx.ml", 3), 3)
    types = [(name, tensor_type) for name, (_, tensor_type) in inputs.items()]
    with naming_converter(model):
        onnx_model = convert_sklearn(
            model, initial_types=types, target_opset=versions, options=options
        )
    return graph.splice(onnx_model, [tensor for tensor, _ in inputs.values()])


@contextmanager
def naming_converter(model: Estimator) -> Iterator[None]:
    """Re-raise a third-party converter's crash as a ValueError naming `model`."""
    try:
        yield
    except (NameError, LookupError, TypeError, AttributeError) as error:
        parts = [type(part).__name__ for part in nested_estimators(model)]
        raise ValueError(
            f"skl2onnx has no working converter for this {' with '.join(parts[:6])} "
            f"({error!r}). Take out the wrapper or step that it fails on."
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
    except RuntimeError:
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
