"""Find every reading that fits a column. The members find out which is of use."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ..._ballots.read import normalised_text
from ..._utils.types import Array
from .parsers import (
    BOOLEANS,
    CategoryParser,
    DurationParser,
    NumberParser,
    Parser,
    QuantityParser,
    TimeParser,
    cell_text,
    has_time_zone,
    to_builtin,
)

# In a column with more values than this, one that occurs once is taken for an id.
FEW_VALUES = 32
_MOST_TRIED = 1000  # of a column's distinct values


def parsers_for(column: int, cells: Array, is_categorical: bool) -> list[Parser]:
    """Return the ways to convert a column's cells to numbers.

    A column of native numbers, durations or dates has one reading. Any other column is
    read as categories, and also as each quantity that most of its text parses as.
    """
    if cells.dtype != object:
        return [NumberParser(column, is_typed=True)]
    counts = Counter[Any]()
    for cell, count in Counter(cells.tolist()).items():
        counts[to_builtin(cell)] += count
    values = [value for value in counts if value is not None]
    value_types = set(map(type, values))
    for quantity in (NumberParser, DurationParser, TimeParser):
        typed_reading = quantity(column, is_typed=True)
        if all(issubclass(kind, typed_reading.types) for kind in value_types):
            parser = _with_zone(typed_reading, values)
            if is_categorical:
                return [_category(column, counts, replace(parser, is_typed=False))]
            return [parser]
    if is_categorical:
        return [_category(column, counts, None)]

    # As numbers, the words "true" and "false" would add nothing to their category.
    sample = [value for value in values if normalised_text(value) not in BOOLEANS]
    sample.sort(key=lambda value: (-counts[value], cell_text(value)))
    sample = sample[:: 1 + len(sample) // _MOST_TRIED]
    weights = np.array([counts[value] for value in sample])
    quantities = [
        _with_zone(parser, values)
        for kind in (TimeParser, DurationParser, NumberParser)
        for parser in _best_fitting(kind(column), sample, weights)
    ]
    return [
        _category(column, counts, quantities[0] if quantities else None),
        *quantities,
    ]


def _category(
    column: int, counts: Counter[Any], quantity: QuantityParser | None
) -> CategoryParser:
    """Return a Category that codes the values in order of falling frequency."""
    text_counts = Counter[str]()
    for value, count in counts.items():
        text_counts[cell_text(value)] += count
    min_count = 2 if len(text_counts) > FEW_VALUES else 1
    known = sorted(
        (-count, text) for text, count in text_counts.items() if count >= min_count
    )
    return CategoryParser(
        column, {text: i for i, (_, text) in enumerate(known)}, quantity
    )


def _best_fitting(
    parser: QuantityParser, values: list[Any], counts: Array
) -> list[QuantityParser]:
    """Return the parser `parser` in each style (text format) that parses the most.

    Return [] unless over half of the distinct values, or of the rows, are parsed.
    Of formats
    that give identical results, only the first is kept.
    """
    if not values:
        return []
    parsed = [
        [parser.value_in(style, cell) for cell in values] for style in parser.styles
    ]
    is_parsed = np.array([[value is not None for value in row] for row in parsed])
    n_parsed = is_parsed.sum(axis=1)
    is_parsed_by_best = is_parsed[n_parsed.argmax()]
    if (
        max(is_parsed_by_best.mean(), np.average(is_parsed_by_best, weights=counts))
        <= 0.5
    ):
        return []
    return [
        replace(parser, style=style)
        for i, style in enumerate(parser.styles)
        if n_parsed[i] == n_parsed.max() and parsed[i] not in parsed[:i]
    ]


def _with_zone(parser: QuantityParser, values: list[Any]) -> QuantityParser:
    """Return a Time reading with the time zone of `values`; others are unchanged.

    The zone stays UTC for text, and if the values have several zones.
    """
    if not isinstance(parser, TimeParser):
        return parser
    times = [time for time in map(parser.value_of, values) if time is not None]
    had_zone = tuple(sorted(set(map(has_time_zone, times))))
    zones = {
        str(value.tzinfo): value.tzinfo for value in values if has_time_zone(value)
    }
    if len(zones) != 1:
        return replace(parser, had_zone=had_zone)
    [(name, zone)] = zones.items()
    is_named = name == "UTC" or hasattr(zone, "key") or getattr(zone, "zone", None)
    return replace(parser, had_zone=had_zone, zone=name if is_named else zone)
