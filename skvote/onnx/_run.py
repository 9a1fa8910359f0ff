"""Convert a model for inputs like X, and run the result in ONNX Runtime."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from .._utils.checks import import_extra
from .._utils.data import take_rows
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import last_step, last_step_prefix
from ..ensemble._pipelines import as_last_step_sees
from ._feed import input_arrays, with_onnx_input_names


class OnnxRun(NamedTuple):
    """A converted model, and its predictions in ONNX Runtime."""

    onnx_model: Any  # an onnx.ModelProto
    labels: Array
    support: Array  # shape (n_samples, n_classes)


def convert_and_run(model: Estimator, X: Data, options: dict[str, Any]) -> OnnxRun:
    """Convert a model to ONNX, and run the result on X.

    `options` are the user's keyword arguments for `skl2onnx.to_onnx`.
    """
    from skl2onnx import to_onnx

    arrays = input_arrays(model, X)
    user_types = options.get("initial_types")
    types = user_types or [(name, _tensor_type(part)) for name, part in arrays.items()]
    # Converters get no data, so one row must show the dtypes that the ensemble sees.
    example_row = as_last_step_sees(model, take_rows(X, slice(1)))
    converter_options = _with_ensemble_options(
        options.get("options") or {}, model, example_row
    )
    arguments = options | {"initial_types": types, "options": converter_options}
    onnx_model = to_onnx(model, **arguments)
    if user_types:
        feed = _feed_as_declared(_match_to_inputs(arrays, user_types), onnx_model)
    else:
        feed = with_onnx_input_names(arrays)
    session = import_extra("onnxruntime", "onnx").InferenceSession(
        onnx_model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    labels, support = session.run(None, feed)[:2]
    return OnnxRun(onnx_model, labels, support)


def _tensor_type(values: Array) -> Any:
    """Return the skl2onnx tensor type of an array, for any number of rows."""
    from skl2onnx.common import data_types as types

    shape = [None, *values.shape[1:]]
    if values.dtype.kind in "OU":
        return types.StringTensorType(shape)
    if values.dtype == np.int64:
        return types.Int64TensorType(shape)
    if values.dtype == np.float32:
        return types.FloatTensorType(shape)
    return types.DoubleTensorType(shape)


def _feed_as_declared(arrays: list[Array], onnx_model: Any) -> dict[str, Array]:
    """Give each array the name, dtype and dimensions of the model's matching input."""
    from onnx.helper import tensor_dtype_to_np_dtype

    feed = {}
    for declared, values in zip(onnx_model.graph.input, arrays, strict=True):
        tensor_type = declared.type.tensor_type
        n_dimensions = len(tensor_type.shape.dim)
        shape = (len(values), -1)[:n_dimensions]  # a column may be declared as a vector
        dtype = tensor_dtype_to_np_dtype(tensor_type.elem_type)
        feed[declared.name] = np.asarray(values, dtype).reshape(shape)
    return feed


def _match_to_inputs(
    arrays: dict[str, Array], initial_types: list[tuple[str, Any]]
) -> list[Array]:
    """Return an array for each (name, type) that the user declared as an input.

    Match by name if possible. Otherwise a single input gets all arrays side by side,
    and several get them by position.
    """
    names = [name for name, _ in initial_types]
    if set(names) <= arrays.keys():
        return [arrays[name] for name in names]
    if len(names) == 1:
        return [np.hstack(list(arrays.values()))]
    return list(arrays.values())


def _with_ensemble_options(
    options: dict[Any, Any], model: Estimator, example_row: Data
) -> dict[Any, Any]:
    """Return the user's converter options, with those that the ensemble needs added.

    skl2onnx takes options in two forms, which cannot be mixed: keyed by a model's class
    or `id`, or by names such as "option" and "step__option".
    """
    needed = {
        "zipmap": False,  # probabilities as a matrix, not as a dict per row
        "row": example_row,  # shows the converter the original dtypes of X
    }
    if any(isinstance(key, str) for key in options):
        # A Pipeline would pass on only some bare options, so address them all.
        prefix, addressed = last_step_prefix(model), {}
        for key, value in (deepcopy(options) | needed).items():
            names_a_step = "__" in key or isinstance(value, dict)
            addressed[key if names_a_step else prefix + key] = value
        return addressed
    ensemble = last_step(model)
    for_ensemble = options.get(type(ensemble), {}) | options.get(id(ensemble), {})
    return options | {id(ensemble): for_ensemble | needed}
