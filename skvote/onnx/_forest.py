"""The forest's encoder in ONNX."""

from collections import Counter

import numpy as np

from .._utils.types import Array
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
from ._graph import Graph, Tensor
from ._inputs import Input, Inputs, float_input
from ._parsers import categories_without_a_number, parse_column


def encode_features(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> Inputs:
    """Add the nodes for `encoder.transform`, and return the encoded matrix as "X"."""
    free_text_columns = [encoder.names_[words.column] for words in encoder.words_]
    if free_text_columns:
        raise ValueError(
            f"The forest reads the words in {free_text_columns}, which ONNX cannot "
            "do. Before fit, drop those columns, or give them a categorical dtype."
        )
    # Each of these has a value per output feature.
    parser_indices, forms, arguments, centres, scales = encoder.features_
    parsed = graph.take_columns(_parse_inputs(graph, encoder, inputs), parser_indices)
    unscaled = _derive_features(graph, parsed, forms, arguments.astype(np.float64))
    centred = graph.op("Sub", unscaled, centres.astype(np.float64))
    scaled = graph.op("Div", centred, scales.astype(np.float64))
    imputed = graph.op("Where", graph.is_nan(scaled), 0.0, scaled)
    features = _compress_outliers(graph, imputed, is_exempt=forms == CODE)
    return {"X": float_input(graph.to_float(features), len(forms))}


def _derive_features(
    graph: Graph, numbers: Tensor, forms: Array, arguments: Array
) -> Tensor:
    """Turn each column j of `numbers` into the feature that `forms[j]` names.

    CYCLE is the number modulo `arguments[j]`. IS_CATEGORY indicates that it equals
    `arguments[j]`, and IS_MISSING that it is NaN. Other forms keep the number.
    """
    periods = np.where(forms == CYCLE, arguments, 1.0)
    n_periods = graph.op("Floor", graph.op("Div", numbers, periods))
    # Compute each form for all columns, then keep it in the columns that want it.
    by_form = {
        CYCLE: graph.op("Sub", numbers, graph.op("Mul", n_periods, periods)),
        IS_CATEGORY: graph.op("Equal", numbers, arguments),
        IS_MISSING: graph.is_nan(numbers),
    }
    features = numbers
    for form, values in by_form.items():
        has_form = forms == form
        if has_form.any():
            features = graph.op("Where", has_form, graph.to_double(values), features)
    return features


def _compress_outliers(graph: Graph, features: Tensor, is_exempt: Array) -> Tensor:
    """Let values beyond the limit grow only as limit * (1 + log(|value| / limit)).

    The sign is kept. `is_exempt` is a mask of the columns to leave as they are.
    """
    magnitudes = graph.op("Min", graph.op("Abs", features), LARGEST)
    log_ratio = graph.op("Log", graph.op("Div", magnitudes, OUTLIER_LIMIT))
    unsigned = graph.op("Mul", graph.op("Add", log_ratio, 1.0), OUTLIER_LIMIT)
    compressed = graph.op("Mul", unsigned, graph.op("Sign", features))
    limits = np.where(is_exempt, np.inf, OUTLIER_LIMIT)
    is_outlier = graph.op("Greater", magnitudes, limits)
    return graph.op("Where", is_outlier, compressed, features)


def _parse_inputs(graph: Graph, encoder: TableEncoder, inputs: Inputs) -> Tensor:
    """Return a float64 matrix of X, with a column for each of the encoder's parsers."""
    parts, parsers = list(inputs.values()), encoder.parsers_
    if len(parts) == len(encoder.names_):  # an input per column, as for a DataFrame
        _refuse_quantities_in_text(encoder, parts)
        _refuse_text_categories_as_numbers(encoder, parts)
        return graph.hstack(
            parse_column(graph, parser, parts[parser.column]) for parser in parsers
        )
    has_text = any(part.is_text for part in parts)
    if has_text or any(type(parser) is not NumberParser for parser in parsers):
        raise ValueError(
            "A forest with categories or times needs a DataFrame to be exported."
        )
    matrix = graph.hstack(graph.to_double(part.tensor) for part in parts)
    return graph.take_columns(matrix, [parser.column for parser in parsers])


def _refuse_quantities_in_text(encoder: TableEncoder, columns: list[Input]) -> None:
    """Raise if the graph would have to parse numbers or times out of text.

    That is so for a text input, and for a column that was parsed in two formats, such
    as day-first and month-first: one numeric input cannot stand for both.
    """
    n_formats = Counter(
        parser.column
        for parser in encoder.parsers_
        if not isinstance(parser, CategoryParser)
    )
    names = [
        encoder.names_[column]
        for column, count in n_formats.items()
        if columns[column].is_text or count > 1
    ]
    if names:
        raise ValueError(
            f"The forest reads the text in {names} as numbers or times, in a way that "
            "one numeric input cannot serve. Before fit, convert those columns, as "
            "with pandas.to_numeric or to_datetime; or give them a categorical dtype."
        )


def _refuse_text_categories_as_numbers(
    encoder: TableEncoder, columns: list[Input]
) -> None:
    """Raise if a numeric input had categories in `fit` that no number stands for."""
    example_by_name = {}
    for parser in encoder.parsers_:
        if not isinstance(parser, CategoryParser) or columns[parser.column].is_text:
            continue
        if categories := categories_without_a_number(parser):
            example_by_name[encoder.names_[parser.column]] = categories[0]
    if example_by_name:
        raise ValueError(
            f"The columns {list(example_by_name)} had text in fit, such as "
            f"{list(example_by_name.values())}, that no number tells apart. Convert "
            "them before fit; or give them a categorical dtype before fit."
        )
