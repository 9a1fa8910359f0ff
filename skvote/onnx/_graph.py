"""Write ONNX nodes briefly."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

# ONNX refers to a tensor by its name. Its values exist only when the graph runs.
Tensor = str

# Type numbers from the ONNX standard.
_FLOAT, _INT64, _DOUBLE = 1, 7, 11
# From this version of the standard, ReduceSum takes its axes as an input.
_OLDEST_OPSET = 13
_REDUCE_MAX_AXES_OPSET = 18  # and from this one, so does ReduceMax


class Graph:
    """Adds nodes to the model that skl2onnx is building."""

    def __init__(self, scope: Any, container: Any) -> None:
        if container.target_opset < _OLDEST_OPSET:
            raise ValueError(f"skvote needs target_opset={_OLDEST_OPSET} or later.")
        self.scope = scope  # skl2onnx's source of unique names
        self.container = container  # skl2onnx's collection of nodes
        self.example_row: Any = None  # one row of the ensemble's input, if known
        self.shared_tensors: dict[Any, Tensor] = {}  # built once for several members

    def op(
        self,
        op_type: str,
        *inputs: Any,
        output: Tensor | None = None,
        **attributes: Any,
    ) -> Tensor:
        """Add a node for an ONNX operator, and return its output.

        Inputs that are not tensors become constants. `output` names the result.
        """
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = output or self.scope.get_unique_variable_name(op_type)
        name = self.scope.get_unique_operator_name(op_type)
        self.container.add_node(op_type, names, [output], name=name, **attributes)
        return output

    def _constant(self, value: Any) -> Tensor:
        from onnx.numpy_helper import from_array

        return self.op("Constant", value=from_array(np.asarray(value)))

    def splice(self, model: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Copy in a whole ONNX model, feed it these inputs, and return its outputs."""
        from onnx.compose import add_prefix
        from onnx.helper import get_attribute_value

        prefix = self.scope.get_unique_variable_name("member") + "_"
        graph = add_prefix(model, prefix).graph
        versions = {opset.domain: opset.version for opset in model.opset_import}
        for name, declared in zip(inputs, graph.input, strict=True):
            self.op("Identity", name, output=declared.name)
        for tensor in graph.initializer:
            self.op("Constant", output=tensor.name, value=tensor)
        for node in graph.node:
            self.container.add_node(
                node.op_type,
                list(node.input),
                list(node.output),
                node.domain,
                versions[node.domain],
                self.scope.get_unique_operator_name(prefix + node.op_type),
                **{field.name: get_attribute_value(field) for field in node.attribute},
            )
        return [output.name for output in graph.output]

    def to_float(self, tensor: Tensor, output: Tensor | None = None) -> Tensor:
        """Convert to float32, in which members work."""
        return self.op("Cast", tensor, to=_FLOAT, output=output)

    def to_double(self, tensor: Tensor) -> Tensor:
        """Convert to float64, in which votes are counted."""
        return self.op("Cast", tensor, to=_DOUBLE)

    def to_integer(self, tensor: Tensor) -> Tensor:
        """Convert to int64."""
        return self.op("Cast", tensor, to=_INT64)

    def is_nan(self, tensor: Tensor) -> Tensor:
        """Return a NaN mask, also in float64, for which ONNX Runtime may lack IsNaN."""
        return self.op("Not", self.op("Equal", tensor, tensor))

    def look_up(
        self, tensor: Tensor, keys_attribute: str, codes: dict[Any, Any], unknown: int
    ) -> Tensor:
        """Map each value to its code in `codes`, or else to `unknown`, as float64.

        `keys_attribute` tells ONNX's LabelEncoder the type of the keys: it is
        "keys_strings", "keys_int64s" or "keys_floats".
        """
        attributes: dict[str, Any] = {
            keys_attribute: list(codes),
            "values_int64s": list(map(int, codes.values())),
            "default_int64": unknown,
        }
        encoded = self.op(
            "LabelEncoder", tensor, op_domain="ai.onnx.ml", op_version=2, **attributes
        )
        return self.to_double(encoded)

    def take_columns(self, matrix: Tensor, columns: Any) -> Tensor:
        """Select columns, which may repeat."""
        return self.op("Gather", matrix, np.asarray(columns, np.int64), axis=1)

    def hstack(self, matrices: Iterable[Tensor]) -> Tensor:
        """Join matrices side by side."""
        return self.op("Concat", *matrices, axis=1)

    def clip(self, tensor: Tensor, low: Any, high: Any) -> Tensor:
        """Limit values to [low, high]. Unlike with ONNX's Clip, those may be arrays."""
        return self.op("Min", self.op("Max", tensor, low), high)

    def log_plus(self, tensor: Tensor, floor: float) -> Tensor:
        """Return log(tensor + floor), which stays finite at 0."""
        return self.op("Log", self.op("Add", tensor, floor))

    def softmax(self, logits: Tensor) -> Tensor:
        """Return the softmax of each row."""
        return self.op("Softmax", logits, axis=1)

    def sum_over(self, tensor: Tensor, axis: int) -> Tensor:
        """Sum over an axis, and drop that axis."""
        return self.op("ReduceSum", tensor, np.array([axis], np.int64), keepdims=0)

    def row_sum(self, matrix: Tensor) -> Tensor:
        """Return each row's sum, as a column."""
        return self.op("ReduceSum", matrix, np.array([1], np.int64))

    def row_max(self, matrix: Tensor) -> Tensor:
        """Return each row's maximum, as a column."""
        if self.container.target_opset < _REDUCE_MAX_AXES_OPSET:
            return self.op("ReduceMax", matrix, axes=[1])
        return self.op("ReduceMax", matrix, np.array([1], np.int64))

    def normalise_rows(self, matrix: Tensor) -> Tensor:
        """Scale each row to sum to 1."""
        return self.op("Div", matrix, self.row_sum(matrix))

    def argmax(self, matrix: Tensor) -> Tensor:
        """Return each row's argmax; ties go to the first column."""
        return self.op("ArgMax", self.to_float(matrix), axis=1, keepdims=0)

    def max_indicator(self, matrix: Tensor) -> Tensor:
        """Give each row's highest columns 1.0, and the others 0.0."""
        return self.to_double(self.op("Equal", matrix, self.row_max(matrix)))

    def weighted_sum(
        self, tensors: Sequence[Tensor], weights: Iterable[float]
    ) -> Tensor:
        """Add up float64 tensors, each times its weight."""
        pairs = zip(tensors, weights, strict=True)
        terms = [self.op("Mul", tensor, float(weight)) for tensor, weight in pairs]
        return self.op("Sum", *terms)
