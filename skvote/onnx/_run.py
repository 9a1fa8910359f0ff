"""Convert a model for inputs like X, and run the result in ONNX Runtime."""

from typing import Any

import numpy as np

from .._utils.checks import import_extra
from .._utils.data import take_rows
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import last_step
from ..ensemble._pipelines import as_last_step_sees
from ._feed import arrays_for, respelt


def convert_and_run(
    model: Estimator, X: Data, options: dict[str, Any]
) -> tuple[Any, Array, Array]:
    """Return the ONNX model, and its labels and probabilities on X."""
    from skl2onnx import to_onnx

    arrays = arrays_for(model, X)
    types = options.get("initial_types") or [
        (name, _type_of(values)) for name, values in arrays.items()
    ]
    row = as_last_step_sees(model, take_rows(X, slice(1)))
    by_part = _with_own_options(options.get("options") or {}, last_step(model), row)
    exported = to_onnx(model, **options | {"initial_types": types, "options": by_part})
    feed = (
        _as_declared(arrays, types, exported)
        if options.get("initial_types")
        else respelt(arrays)
    )
    session = import_extra("onnxruntime", "onnx").InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return exported, *session.run(None, feed)[:2]


def _type_of(values: Array) -> Any:
    """Return the skl2onnx tensor type of an array, for any number of rows."""
    from skl2onnx.common import data_types as types

    shape = [None, *values.shape[1:]]
    if values.dtype.kind in "OU":
        return types.StringTensorType(shape)
    if values.dtype == np.int64:
        return types.Int64TensorType(shape)
    is_float32 = values.dtype == np.float32
    return (types.FloatTensorType if is_float32 else types.DoubleTensorType)(shape)


def _as_declared(
    arrays: dict[str, Array], types: Any, exported: Any
) -> dict[str, Array]:
    """Return the arrays in the shapes and types that the user has declared."""
    from onnx.helper import tensor_dtype_to_np_dtype

    feed = {}
    for declared, values in zip(
        exported.graph.input, _in_order(arrays, types), strict=True
    ):
        tensor_type = declared.type.tensor_type
        shape = [len(values), -1][: len(tensor_type.shape.dim)]
        dtype = tensor_dtype_to_np_dtype(tensor_type.elem_type)
        feed[declared.name] = np.asarray(values, dtype).reshape(shape)
    return feed


def _in_order(arrays: dict[str, Array], types: list[tuple[str, Any]]) -> list[Array]:
    """Return one array per declared input: by name, stacked, or else by position."""
    names = [name for name, _ in types]
    if set(names) <= arrays.keys():
        return [arrays[name] for name in names]
    if len(names) == 1:
        return [np.hstack(list(arrays.values()))]
    return list(arrays.values())


def _with_own_options(
    options: dict[Any, Any], ensemble: Estimator, row: Data
) -> dict[Any, Any]:
    """Add the ensemble's converter options: no ZipMap, and a sample input `row`.

    skl2onnx accepts options keyed by model, or a flat dict for the last step.
    """
    own_options = {"zipmap": False, "row": [row]}
    if options and all(isinstance(key, str) for key in options):
        return options | own_options
    for_ensemble = options.get(type(ensemble), {}) | options.get(id(ensemble), {})
    return options | {id(ensemble): for_ensemble | own_options}
