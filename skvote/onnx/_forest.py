"""The forest's encoder in ONNX."""

import numpy as np

from ..ensemble._forest.encoder import (
    CODE,
    CYCLE,
    IS_CATEGORY,
    IS_MISSING,
    LARGEST,
    OUTLIER_LIMIT,
    TableEncoder,
)
from ..ensemble._forest.parsers import CategoryParser, NumberParser
from ._graph import Graph
from ._inputs import Input, Inputs, is_text
from ._parsers import numbers_of, unreachable_by_number


def encoded(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> Inputs:
    """Add the nodes for `encoder.transform`, and return the encoded matrix as "X"."""
    from skl2onnx.common.data_types import FloatTensorType

    free_text_columns = [encoder.names_[words.column] for words in encoder.words_]
    if free_text_columns:
        raise ValueError(
            f"The forest reads the words in {free_text_columns}, which ONNX cannot "
            "do. Before fit, drop those columns, or give them a categorical dtype."
        )
    parsers, forms, arguments, centres, scales = encoder.features_
    numbers = graph.columns(_numbers(graph, encoder, inputs), parsers)
    arguments = arguments.astype(np.float64)
    cycles = np.where(forms == CYCLE, arguments, 1.0)
    n_cycles = graph.op("Floor", graph.op("Div", numbers, cycles))
    features = numbers
    by_form = {
        CYCLE: graph.op("Sub", numbers, graph.op("Mul", n_cycles, cycles)),
        IS_CATEGORY: graph.op("Equal", numbers, arguments),
        IS_MISSING: graph.is_nan(numbers),
    }
    for form, values in by_form.items():
        has_form = forms == form
        if has_form.any():
            features = graph.op("Where", has_form, graph.to_double(values), features)
    features = graph.op("Sub", features, centres.astype(np.float64))
    features = graph.op("Div", features, scales.astype(np.float64))
    features = graph.op("Where", graph.is_nan(features), 0.0, features)
    # Compress magnitudes beyond FAR logarithmically, except for category codes.
    magnitudes = graph.op("Min", graph.op("Abs", features), LARGEST)
    compressed = graph.op(
        "Add", graph.op("Log", graph.op("Div", magnitudes, OUTLIER_LIMIT)), 1.0
    )
    compressed = graph.op(
        "Mul", graph.op("Mul", compressed, OUTLIER_LIMIT), graph.op("Sign", features)
    )
    features = graph.op(
        "Where",
        graph.op("Greater", magnitudes, np.where(forms == CODE, np.inf, OUTLIER_LIMIT)),
        compressed,
        features,
    )
    return {"X": (graph.to_float(features), FloatTensorType([None, len(forms)]))}


def _numbers(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> str:
    """Return a matrix with one numeric column per reading (column parser)."""
    columns = list(inputs.values())
    parsers = encoder.parsers_
    if len(columns) != len(encoder.names_):
        if any(map(is_text, columns)) or not all(
            type(r) is NumberParser for r in parsers
        ):
            raise ValueError(
                "A forest with categories or times needs a DataFrame to be exported."
            )
        matrix = graph.op(
            "Concat", *(graph.to_double(tensor) for tensor, _ in columns), axis=1
        )
        return graph.columns(matrix, [parser.column for parser in parsers])
    _refuse_columns(encoder, columns)
    numbers = [numbers_of(graph, parser, columns[parser.column]) for parser in parsers]
    return graph.op("Concat", *numbers, axis=1)


def _refuse_columns(encoder: TableEncoder, columns: list[Input]) -> None:
    """Raise for columns that the graph cannot parse as the encoder does."""
    # `parsed`: columns whose text is parsed as numbers or times. `merged`: numeric
    # columns that had text categories which no number distinguishes.
    parsed, merged, seen_columns = {}, {}, set()
    for parser in encoder.parsers_:
        name = encoder.names_[parser.column]
        has_text = is_text(columns[parser.column])
        if not isinstance(parser, CategoryParser):
            # One input cannot have two formats, such as day-first and month-first.
            if has_text or parser.column in seen_columns:
                parsed[name] = parser
            seen_columns.add(parser.column)
        elif not has_text and (unreachable := unreachable_by_number(parser)):
            merged[name] = unreachable[0]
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
