"""Give a model in ONNX the columns, and the form of X, that it expects."""

from collections.abc import Sequence
from typing import Any

from .._utils.types import Array, Estimator
from ._graph import Graph

# A tensor's name, and its type in skl2onnx.
Input = tuple[str, Any]
Inputs = dict[str, Input]  # by the names that a model knows


def is_text(typed_tensor: Input) -> bool:
    """Return True for an input of strings."""
    _, kind = typed_tensor
    return "String" in type(kind).__name__


def as_matrix(graph: Graph, inputs: Sequence[Input]) -> Input:
    """Join numeric inputs, such as a frame's columns, into one float32 matrix."""
    from skl2onnx.common.data_types import FloatTensorType

    width = sum(kind.shape[1] for _, kind in inputs)
    joined = graph.op("Concat", *(graph.to_float(name) for name, _ in inputs), axis=1)
    return joined, FloatTensorType([None, width])


def inputs_for(
    graph: Graph, inputs: Inputs, model: Estimator, columns: Array | None
) -> Inputs:
    """Return a model's columns of the inputs, as one float32 matrix where possible.

    Text, and a frame that the model picks columns from, stay as they came.
    """
    named = list(inputs.items())
    if len(named) > 1 and columns is not None:
        named, columns = [named[i] for i in columns], None
    has_text = any(is_text(typed_tensor) for _, typed_tensor in named)
    picks_columns = any(key.endswith("__transformers") for key in model.get_params())
    if has_text or (picks_columns and columns is None):
        return dict(named)
    matrix, kind = as_matrix(graph, [typed_tensor for _, typed_tensor in named])
    if columns is not None:
        matrix = graph.columns(matrix, columns)
        kind = type(kind)([None, len(columns)])
    return {"X": (matrix, kind)}
