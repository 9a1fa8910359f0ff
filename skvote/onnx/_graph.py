"""Write ONNX nodes briefly. A tensor is known by its name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# Type numbers from the ONNX standard.
_FLOAT, _INT64, _DOUBLE = 1, 7, 11
# From this version of the standard, ReduceSum takes its axes as an input.
_OLDEST_OPSET = 13


class Graph:
    """Adds nodes to the model that skl2onnx is building."""

    def __init__(self, scope: Any, container: Any) -> None:
        if container.target_opset < _OLDEST_OPSET:
            raise ValueError(f"skvote needs target_opset={_OLDEST_OPSET} or later.")
        self.scope, self.container = scope, container
        self.row: Any = None  # one sample of the ensemble's input, if known
        self.shared: dict[Any, str] = {}  # tensors that several members use

    def op(
        self, kind: str, *inputs: Any, output: str | None = None, **fields: Any
    ) -> str:
        """Add a node of operator type `kind`, and return its output's name.

        String inputs are tensor names; other inputs become constants. `fields` are the
        node's attributes.
        """
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = output or self.scope.get_unique_variable_name(kind)
        name = self.scope.get_unique_operator_name(kind)
        self.container.add_node(kind, names, [output], name=name, **fields)
        return output

    def _constant(self, value: Any) -> str:
        from onnx.numpy_helper import from_array

        return self.op("Constant", value=from_array(np.asarray(value)))

    def splice(self, model: Any, inputs: Sequence[str]) -> list[str]:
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

    def to_float(self, tensor: str, output: str | None = None) -> str:
        """Convert to float32, in which members work."""
        return self.op("Cast", tensor, to=_FLOAT, output=output)

    def to_double(self, tensor: str) -> str:
        """Convert to float64, in which votes are counted."""
        return self.op("Cast", tensor, to=_DOUBLE)

    def to_integer(self, tensor: str) -> str:
        """Convert to int64."""
        return self.op("Cast", tensor, to=_INT64)

    def is_nan(self, tensor: str) -> str:
        """Mark NaN, also in float64, for which ONNX Runtime may lack IsNaN."""
        return self.op("Not", self.op("Equal", tensor, tensor))

    def look_up(
        self, tensor: str, field: str, codes: dict[Any, Any], unknown: int
    ) -> str:
        """Map each value to its float64 code in `codes`, or else to `unknown`.

        `field` is the LabelEncoder attribute for the keys, such as "keys_strings".
        """
        fields: Any = {
            field: list(codes),
            "values_int64s": list(map(int, codes.values())),
        }
        fields |= {"op_domain": "ai.onnx.ml", "op_version": 2, "default_int64": unknown}
        return self.to_double(self.op("LabelEncoder", tensor, **fields))

    def columns(self, matrix: str, columns: Any) -> str:
        """Select columns, which may repeat."""
        return self.op("Gather", matrix, np.asarray(columns, np.int64), axis=1)

    def row_sum(self, matrix: str) -> str:
        """Return each row's sum, as a column."""
        return self.op("ReduceSum", matrix, np.array([1], np.int64))

    def row_max(self, matrix: str) -> str:
        """Return each row's maximum, as a column."""
        if self.container.target_opset < 18:
            return self.op("ReduceMax", matrix, axes=[1])
        return self.op("ReduceMax", matrix, np.array([1], np.int64))

    def shares(self, matrix: str) -> str:
        """Scale each row to sum to 1."""
        return self.op("Div", matrix, self.row_sum(matrix))

    def argmax(self, matrix: str) -> str:
        """Return each row's argmax; ties go to the first column."""
        return self.op("ArgMax", self.to_float(matrix), axis=1, keepdims=0)

    def leaders(self, matrix: str) -> str:
        """Give each row's highest columns 1.0, and the others 0.0."""
        return self.to_double(self.op("Equal", matrix, self.row_max(matrix)))

    def weighted_sum(self, tensors: Sequence[str], weights: Any) -> str:
        """Add up float64 tensors, each times its weight."""
        pairs = zip(tensors, weights, strict=True)
        return self.op(
            "Sum", *(self.op("Mul", tensor, float(weight)) for tensor, weight in pairs)
        )
