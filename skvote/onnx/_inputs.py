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
    """Return a model's columns of the inputs, as one float32 matrix if possible.

    Inputs stay separate if any is text, or if the model selects columns itself with a
    ColumnTransformer.
    """
    named_inputs = list(inputs.items())
    if len(named_inputs) > 1 and columns is not None:
        named_inputs, columns = [named_inputs[i] for i in columns], None
    has_text = any(is_text(typed_tensor) for _, typed_tensor in named_inputs)
    has_column_transformer = any(
        key.endswith("__transformers") for key in model.get_params()
    )
    if has_text or (has_column_transformer and columns is None):
        return dict(named_inputs)
    matrix, tensor_type = as_matrix(
        graph, [typed_tensor for _, typed_tensor in named_inputs]
    )
    if columns is not None:
        matrix = graph.columns(matrix, columns)
        tensor_type = type(tensor_type)([None, len(columns)])
    return {"X": (matrix, tensor_type)}
