"""Let `SimpleImputer` take float64, for which ONNX Runtime has no Imputer node."""

from typing import Any

import numpy as np

from .._ballots.read import is_missing
from ._graph import Graph


def register_imputer() -> None:
    """Register a SimpleImputer converter that adds support for float64."""
    from skl2onnx import update_registered_converter
    from skl2onnx.shape_calculators.imputer import (
        calculate_sklearn_imputer_output_shapes as output_shapes,
    )
    from sklearn.impute import SimpleImputer

    alias = "SklearnSimpleImputer"
    update_registered_converter(SimpleImputer, alias, output_shapes, _convert_imputer)


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """Convert a SimpleImputer on float64, and leave other types to skl2onnx."""
    from skl2onnx.common.data_types import DoubleTensorType
    from skl2onnx.operator_converters.imputer_op import convert_sklearn_imputer

    imputer = operator.raw_operator
    if not isinstance(operator.inputs[0].type, DoubleTensorType):
        return convert_sklearn_imputer(scope, operator, container)
    fill_values = imputer.statistics_.astype(np.float64)
    if imputer.add_indicator or np.isnan(fill_values).any():
        raise ValueError(
            "A SimpleImputer that adds an indicator, or drops an empty column, cannot "
            "be exported. Set add_indicator=False and keep_empty_features=True."
        )
    graph = Graph(scope, container)
    X = graph.hstack(operator.input_full_names)
    if is_missing(imputer.missing_values):
        needs_fill = graph.is_nan(X)
    else:
        needs_fill = graph.op("Equal", X, np.float64(imputer.missing_values))
    output = operator.outputs[0].full_name
    graph.op("Where", needs_fill, fill_values, X, output=output)
