"""The forest's encoder and its own members in ONNX."""

from typing import Any

import numpy as np

from .._members.kinds import LinearMember, Projection, QuadraticMember
from ..ensemble._forest.columns import CATEGORY, Column
from ..ensemble._forest.encoder import CYCLE, FAR, GAP, LARGEST, MARK, TableEncoder
from ._graph import Graph
from ._inputs import Input, Inputs, is_text


def encoded(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> Inputs:
    """Do what `encoder.transform` would do."""
    from skl2onnx.common.data_types import FloatTensorType

    given, columns = list(inputs.values()), encoder.columns_
    sources = encoder.sources_
    if len(given) == len(columns):
        used, sources = np.unique(sources, return_inverse=True)
        each = [_numbers(graph, columns[i], given[i]) for i in used.tolist()]
    elif any(map(is_text, given)) or any(own.role == CATEGORY for own in columns):
        raise ValueError("A forest with categories needs a DataFrame to be exported.")
    else:
        each = [graph.to_double(name) for name, _ in given]
    numbers = graph.columns(graph.op("Concat", *each, axis=1), sources)
    forms, arguments = encoder.forms_, encoder.arguments_.astype(np.float64)
    cycles = np.where(forms == CYCLE, arguments, 1.0)
    whole = graph.op("Floor", graph.op("Div", numbers, cycles))
    features = numbers
    for form, formed in {
        CYCLE: graph.op("Sub", numbers, graph.op("Mul", whole, cycles)),
        MARK: graph.op("Equal", numbers, arguments),
        GAP: _is_nan(graph, numbers),
    }.items():
        if (own := forms == form).any():
            features = graph.op("Where", own, graph.to_double(formed), features)
    features = graph.op("Sub", features, encoder.centres_.astype(np.float64))
    features = graph.op("Div", features, encoder.scales_.astype(np.float64))
    features = graph.op("Where", _is_nan(graph, features), 0.0, features)
    sizes = graph.op("Min", graph.op("Abs", features), LARGEST)
    closer = graph.op("Add", graph.op("Log", graph.op("Div", sizes, FAR)), 1.0)
    closer = graph.op("Mul", graph.op("Mul", closer, FAR), graph.op("Sign", features))
    features = graph.op("Where", graph.op("Greater", sizes, FAR), closer, features)
    return {"X": (graph.to_float(features), FloatTensorType([None, len(forms)]))}


def _is_nan(graph: Graph, tensor: str) -> str:
    return graph.op("Not", graph.op("Equal", tensor, tensor))


def _numbers(graph: Graph, column: Column, given: Input) -> str:
    """Do what `column.numbers` would do."""
    if column.role != CATEGORY:
        if is_text(given):
            raise ValueError(
                f"To export, convert the column {column.name!r} from text to "
                f"{column.role}s."
            )
        return graph.to_double(given[0])
    codes, unknown = column.codes, float(len(column.codes))
    gap = float(codes.get("", unknown))
    keys: dict[str, Any]
    if is_text(given):
        tensor, keys = given[0], {"keys_strings": [*codes] or [""]}
        values = list(map(float, codes.values())) or [gap]
    else:
        known = {float(text): code for text, code in codes.items() if text}
        tensor, keys = graph.to_float(given[0]), {"keys_floats": [*known] or [0.0]}
        values = list(map(float, known.values())) or [unknown]
    fields: Any = keys | {"values_floats": values, "default_float": unknown}
    found = graph.op(
        "LabelEncoder", tensor, op_domain="ai.onnx.ml", op_version=2, **fields
    )
    found = graph.to_double(found)
    return (
        found
        if is_text(given)
        else graph.op("Where", _is_nan(graph, tensor), gap, found)
    )


def projected(graph: Graph, projection: Projection, X: str) -> str:
    """Do what the projection would do."""
    own = graph.columns(X, projection.columns)
    sums = graph.op("MatMul", graph.to_double(own), projection.directions)
    return graph.to_float(sums)


def logits_of(graph: Graph, member: LinearMember | QuadraticMember, X: str) -> str:
    """Return what the member takes the softmax of."""
    if isinstance(member, LinearMember):
        total = graph.op("MatMul", graph.to_double(X), member.coef_)
    else:
        own = graph.to_double(graph.columns(X, member.columns_))
        white = graph.op("MatMul", own, member.coef_[:, :-1].T)
        white = graph.op("Add", white, member.coef_[:, -1])
        shape = np.array([-1, len(member.classes_), len(member.columns_)], np.int64)
        squares = graph.op("Reshape", graph.op("Mul", white, white), shape)
        total = graph.op("ReduceSum", squares, np.array([2], np.int64), keepdims=0)
        total = graph.op("Mul", total, -0.5)
    return graph.op("Add", total, member.intercept_)
