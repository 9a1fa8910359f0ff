"""Give a model in ONNX the columns, and the form of X, that it expects."""

from collections.abc import Collection
from typing import Any, NamedTuple

from .._utils.types import Array, Estimator
from ._graph import Graph, Tensor


class Input(NamedTuple):
    """A tensor that holds some or all of the columns of X."""

    tensor: Tensor
    type: Any  # as skl2onnx declares it, such as FloatTensorType([None, 4])

    @property
    def is_text(self) -> bool:
        """Whether the tensor holds strings."""
        return "String" in type(self.type).__name__


# By the names that a model knows: an input per column of a frame, or one named "X".
Inputs = dict[str, Input]


def float_input(tensor: Tensor, n_columns: int) -> Input:
    """Pair a float32 matrix with its skl2onnx type."""
    from skl2onnx.common.data_types import FloatTensorType

    return Input(tensor, FloatTensorType([None, n_columns]))


def as_matrix(graph: Graph, parts: Collection[Input]) -> Input:
    """Join numeric inputs, such as a frame's columns, into one float32 matrix."""
    n_columns = sum(part.type.shape[1] for part in parts)
    matrix = graph.hstack(graph.to_float(part.tensor) for part in parts)
    return float_input(matrix, n_columns)


def inputs_for_model(
    graph: Graph, inputs: Inputs, model: Estimator, columns: Array | None
) -> Inputs:
    """Return a model's `columns` of X (None for all), as a float32 matrix if possible.

    Inputs stay separate if any is text. They also do if the model selects columns with
    a ColumnTransformer, unless `columns` must first be cut out of a single input.
    """
    selected = list(inputs.items())
    matrix_columns = columns  # those still to be taken once the inputs are joined
    if len(inputs) > 1 and columns is not None:  # each input is one column
        selected, matrix_columns = [selected[i] for i in columns], None
    parts = [part for _, part in selected]
    has_text = any(part.is_text for part in parts)
    # A nested ColumnTransformer shows by its parameter `transformers`.
    selects_columns = any(key.endswith("__transformers") for key in model.get_params())
    if has_text or (selects_columns and matrix_columns is None):
        return dict(selected)
    matrix = as_matrix(graph, parts)
    if matrix_columns is None:
        return {"X": matrix}
    submatrix = graph.take_columns(matrix.tensor, matrix_columns)
    return {"X": float_input(submatrix, len(matrix_columns))}
