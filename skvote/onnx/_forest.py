"""The forest's encoder in ONNX."""

import numpy as np

from ..ensemble._forest.encoder import (
    CODE,
    CYCLE,
    FAR,
    GAP,
    LARGEST,
    MARK,
    TableEncoder,
)
from ..ensemble._forest.readings import Category, Number
from ._graph import Graph
from ._inputs import Input, Inputs, is_text
from ._readings import numbers_of, unreachable_by_number


def encoded(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> Inputs:
    """Do what `encoder.transform` would do."""
    from skl2onnx.common.data_types import FloatTensorType

    prose = [encoder.names_[words.column] for words in encoder.words_]
    if prose:
        raise ValueError(
            f"The forest reads the words in {prose}, which ONNX cannot do. Before fit, "
            "drop those columns, or give them a categorical dtype."
        )
    readings, forms, arguments, centres, scales = encoder.features_
    numbers = graph.columns(_numbers(graph, encoder, inputs), readings)
    arguments = arguments.astype(np.float64)
    cycles = np.where(forms == CYCLE, arguments, 1.0)
    whole = graph.op("Floor", graph.op("Div", numbers, cycles))
    features = numbers
    by_form = {
        CYCLE: graph.op("Sub", numbers, graph.op("Mul", whole, cycles)),
        MARK: graph.op("Equal", numbers, arguments),
        GAP: graph.is_nan(numbers),
    }
    for form, formed in by_form.items():
        has_form = forms == form
        if has_form.any():
            features = graph.op("Where", has_form, graph.to_double(formed), features)
    features = graph.op("Sub", features, centres.astype(np.float64))
    features = graph.op("Div", features, scales.astype(np.float64))
    features = graph.op("Where", graph.is_nan(features), 0.0, features)
    sizes = graph.op("Min", graph.op("Abs", features), LARGEST)
    closer = graph.op("Add", graph.op("Log", graph.op("Div", sizes, FAR)), 1.0)
    closer = graph.op("Mul", graph.op("Mul", closer, FAR), graph.op("Sign", features))
    features = graph.op(
        "Where",
        graph.op("Greater", sizes, np.where(forms == CODE, np.inf, FAR)),
        closer,
        features,
    )
    return {"X": (graph.to_float(features), FloatTensorType([None, len(forms)]))}


def _numbers(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> str:
    """Return a column of numbers for each reading."""
    columns = list(inputs.values())
    readings = encoder.readings_
    if len(columns) != len(encoder.names_):
        if any(map(is_text, columns)) or not all(type(r) is Number for r in readings):
            raise ValueError(
                "A forest with categories or times needs a DataFrame to be exported."
            )
        matrix = graph.op(
            "Concat", *(graph.to_double(tensor) for tensor, _ in columns), axis=1
        )
        return graph.columns(matrix, [reading.column for reading in readings])
    _refuse_columns(encoder, columns)
    numbers = [
        numbers_of(graph, reading, columns[reading.column]) for reading in readings
    ]
    return graph.op("Concat", *numbers, axis=1)


def _refuse_columns(encoder: TableEncoder, columns: list[Input]) -> None:
    """Name the columns that the graph could not read as Python does."""
    parsed, merged, seen = {}, {}, set()
    for reading in encoder.readings_:
        name = encoder.names_[reading.column]
        has_text = is_text(columns[reading.column])
        if not isinstance(reading, Category):
            # One input cannot serve two styles, as of day-first and month-first.
            if has_text or reading.column in seen:
                parsed[name] = reading
            seen.add(reading.column)
        elif not has_text and (lost := unreachable_by_number(reading)):
            merged[name] = lost[0]
    if parsed:
        raise ValueError(
            f"The forest reads the text in {list(parsed)} as numbers or times, in a "
            "way that one numeric input cannot serve. Before fit, convert those "
            "columns, as with pandas.to_numeric or to_datetime; or give them a "
            "categorical dtype."
        )
    if merged:
        raise ValueError(
            f"The columns {list(merged)} had text in fit, such as "
            f"{list(merged.values())}, that no number tells apart. Convert them before "
            "fit; or give them a categorical dtype before fit."
        )
