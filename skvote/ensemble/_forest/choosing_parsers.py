"""Find every parser that fits a column. The members find out which is of use."""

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
_MAJORITY = 0.5  # a parser must parse more than this share of the values, or the rows


def parsers_for(column: int, cells: Array, is_categorical: bool) -> list[Parser]:
    """Return the ways to convert the cells of column number `column` to numbers.

    A column of native numbers, durations or dates has one parser, and so has one of a
    categorical dtype. Any other column is parsed first as categories, and also as each
    quantity (number, duration or date) that most of its text spells.
    """
    if cells.dtype != object:
        return [NumberParser(column, had_native_type=True)]
    counts = Counter[Any]()  # count first, to convert each distinct cell only once
    for cell, count in Counter(cells.tolist()).items():
        counts[to_builtin(cell)] += count
    values = [value for value in counts if value is not None]
    native_parser = _parser_for_native_values(column, values)
    if is_categorical:
        if native_parser:  # a category of another type may be unknown, but is no error
            native_parser = replace(native_parser, had_native_type=False)
        return [_category_parser(column, counts, quantity=native_parser)]
    if native_parser:
        return [native_parser]
    quantities = _parsers_for_text(column, values, counts)
    quantity = quantities[0] if quantities else None
    return [_category_parser(column, counts, quantity), *quantities]


def _parser_for_native_values(column: int, values: list[Any]) -> QuantityParser | None:
    """Return a parser if `values` are all numbers, all durations or all dates."""
    value_types = set(map(type, values))
    for parser_class in (NumberParser, DurationParser, TimeParser):
        parser = parser_class(column, had_native_type=True)
        if all(issubclass(value_type, parser.types) for value_type in value_types):
            return _with_time_zone(parser, values)
    return None


def _parsers_for_text(
    column: int, values: list[Any], counts: Counter[Any]
) -> list[QuantityParser]:
    """Return the date, duration and number parsers that parse most of a column's text.

    They are tried on a sample of the distinct `values`. `counts` has the number of rows
    of each value.
    """
    # As numbers, the words "true" and "false" would add nothing to their category.
    candidates = [value for value in values if normalised_text(value) not in BOOLEANS]
    candidates.sort(key=lambda value: (-counts[value], cell_text(value)))
    step = 1 + len(candidates) // _MOST_TRIED
    sample = candidates[::step]
    sample_counts = np.array([counts[value] for value in sample])
    return [
        _with_time_zone(parser, values)
        for parser_class in (TimeParser, DurationParser, NumberParser)
        for parser in _in_best_formats(parser_class(column), sample, sample_counts)
    ]


def _category_parser(
    column: int, counts: Counter[Any], quantity: QuantityParser | None
) -> CategoryParser:
    """Return a parser that codes the values in `counts` in order of falling frequency.

    Through any `quantity` parser, it also matches cells by the number they stand for.
    """
    text_counts = Counter[str]()
    for value, count in counts.items():
        text_counts[cell_text(value)] += count
    # Among many values, one that occurs once is taken for an id, and gets no code.
    min_count = 2 if len(text_counts) > FEW_VALUES else 1
    texts = [text for text, count in text_counts.items() if count >= min_count]
    texts.sort(key=lambda text: (-text_counts[text], text))
    codes = {text: code for code, text in enumerate(texts)}
    return CategoryParser(column, codes, quantity)


def _in_best_formats(
    parser: QuantityParser, values: list[Any], counts: Array
) -> list[QuantityParser]:
    """Return a copy of `parser` for each text format that parses the most `values`.

    `counts` has the number of rows of each value. Return [] unless a majority of the
    values, or of the rows, is parsed. Of formats that give identical results, only the
    first is kept.
    """
    if not values:
        return []
    parsed = [  # (formats, values)
        [parser.parse_cell_as(text_format, value) for value in values]
        for text_format in parser.text_formats
    ]
    is_parsed = np.array([[value is not None for value in row] for row in parsed])
    n_parsed = is_parsed.sum(axis=1)
    is_parsed_by_best = is_parsed[n_parsed.argmax()]
    share_of_values = is_parsed_by_best.mean()
    share_of_rows = np.average(is_parsed_by_best, weights=counts)
    if max(share_of_values, share_of_rows) <= _MAJORITY:
        return []
    return [
        replace(parser, text_format=text_format)
        for i, text_format in enumerate(parser.text_formats)
        if n_parsed[i] == n_parsed.max() and parsed[i] not in parsed[:i]
    ]


def _with_time_zone(parser: QuantityParser, values: list[Any]) -> QuantityParser:
    """Tell a TimeParser the time zone of `values`, and whether they have one at all.

    The zone stays UTC for text, and if the values have several zones. Any other parser
    is returned as it is.
    """
    if not isinstance(parser, TimeParser):
        return parser
    times = [time for time in map(parser.parse_cell, values) if time is not None]
    # False, True, or both if only some of the times have a zone.
    has_zone_values = tuple(sorted(set(map(has_time_zone, times))))
    zones_by_name = {
        str(value.tzinfo): value.tzinfo for value in values if has_time_zone(value)
    }
    if len(zones_by_name) != 1:
        return replace(parser, has_zone_values=has_zone_values)
    [(name, zone)] = zones_by_name.items()
    # Store the name if it can be looked up: zoneinfo has it as `key`, pytz as `zone`.
    is_named = name == "UTC" or hasattr(zone, "key") or getattr(zone, "zone", None)
    return replace(
        parser, has_zone_values=has_zone_values, zone=name if is_named else zone
    )
