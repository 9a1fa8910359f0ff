"""The forest's parsers, which turn a column into numbers, in ONNX."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from ..ensemble._forest.parsers import (
    DAY,
    ROUNDED_BELOW,
    CategoryParser,
    NumberParser,
    Parser,
    TimeParser,
    to_builtin,
)
from ._graph import Graph, Tensor
from ._inputs import Input

# The graph knows a zone's changes of offset from 1900 to 2100.
_FIRST_DAY, _LAST_DAY = -25_567, 47_482  # in days since 1970
_MOST_SPACES = 64  # the longest blank text that the graph knows
_THOUSANDTHS = 1000.0  # per unit
_EXACT_BELOW = 2**53  # float64 holds every integer up to here


def parse_column(graph: Graph, parser: Parser, column: Input) -> Tensor:
    """Add the nodes that convert a column to float64, as `parser.numbers` does.

    Categories become their codes. Times, fed as UTC seconds, become local seconds.
    """
    if column.is_text:
        assert isinstance(parser, CategoryParser)
        return _codes_of_text(graph, parser, column.tensor)
    numbers = graph.to_double(column.tensor)
    # Categories may themselves be numbers or times, with a parser for those.
    value_parser = parser.quantity if isinstance(parser, CategoryParser) else parser
    # Only times that had a zone in `fit` need a shift.
    if isinstance(value_parser, TimeParser) and any(value_parser.has_zone_values):
        numbers = _to_local_time(graph, value_parser.time_zone, numbers)
    if not isinstance(parser, CategoryParser):
        return numbers
    is_missing, missing_code = graph.is_nan(numbers), float(parser.read(None))
    codes = _codes_of_numbers(graph, parser, numbers)
    return graph.op("Where", is_missing, missing_code, codes)


def _codes_of_text(graph: Graph, parser: CategoryParser, tensor: Tensor) -> Tensor:
    """Map text to category codes by lookup, as ONNX cannot strip or case-fold."""
    codes = codes_by_spelling(parser) or {"": parser.unknown_code}  # ONNX needs a key
    return graph.look_up(tensor, "keys_strings", codes, parser.unknown_code)


def codes_by_spelling(parser: CategoryParser) -> dict[str, float]:
    """Return the category code of each spelling that the graph is to recognise.

    The parser ignores case and surrounding spaces, which ONNX cannot. So this tries the
    common variants of each category, and keeps those that the parser knows.
    """
    # Blank text stands for a missing value, and "True" and "False" for 1 and 0.
    blanks = {" " * length for length in range(_MOST_SPACES + 1)} | {"\t"}
    spellings = blanks | {"True", "False"}
    for category in parser.codes:
        spellings.add(category)
        for change_case in (str, str.lower, str.upper, str.title, str.capitalize):
            text = change_case(category.strip())
            spellings |= {text, f" {text}", f"{text} ", f" {text} "}
    codes = {text: parser.read(to_builtin(text)) for text in sorted(spellings)}
    return {text: code for text, code in codes.items() if code != parser.unknown_code}


def categories_without_a_number(parser: CategoryParser) -> list[str]:
    """Return the categories that no numeric input would be mapped to."""
    missing_code = parser.codes.get("")  # NaN is mapped to it
    reached = {*_codes_by_number(parser).values(), missing_code}
    return [text for text, code in parser.codes.items() if code not in reached]


def _codes_by_number(parser: CategoryParser) -> dict[float, int]:
    """Return the code of each number that stands for a known category."""
    are_times = parser.quantity and not isinstance(parser.quantity, NumberParser)
    if are_times:  # the graph gets dates and durations as seconds: their "amount"
        return parser.codes_by_amount
    # A category is known by the amount that it spells, and by a key: a number or text.
    keys = [*parser.codes_by_amount, *parser.codes_by_key]
    return {key: int(parser.read(key)) for key in keys if not isinstance(key, str)}


def _codes_of_numbers(graph: Graph, parser: CategoryParser, numbers: Tensor) -> Tensor:
    """Map a float64 tensor to category codes.

    ONNX cannot look up float64. So small numbers are matched in float32, as in
    `CategoryParser`, and large ones as integer thousandths. Huge ones are unknown.
    """
    unknown_code = parser.unknown_code
    # ONNX refuses an empty table, so each starts with a dummy key.
    small_table = {float(ROUNDED_BELOW): unknown_code}
    large_table = {0: unknown_code}
    for number, code in _codes_by_number(parser).items():
        if abs(number) < ROUNDED_BELOW:
            small_table[float(number)] = code
        elif abs(number) < _EXACT_BELOW:
            large_table[round(_THOUSANDTHS * number)] = code
    scaled = graph.op("Mul", numbers, _THOUSANDTHS)
    thousandths = graph.to_integer(graph.op("Round", scaled))
    is_small = graph.op("Less", graph.op("Abs", numbers), ROUNDED_BELOW)
    as_float32 = graph.to_float(numbers)
    small_codes = graph.look_up(as_float32, "keys_floats", small_table, unknown_code)
    large_codes = graph.look_up(thousandths, "keys_int64s", large_table, unknown_code)
    return graph.op("Where", is_small, small_codes, large_codes)


def _to_local_time(graph: Graph, zone: tzinfo, seconds: Tensor) -> Tensor:
    """Convert UTC seconds since 1970 to local wall-clock seconds in `zone`.

    ONNX has no time zones, so the graph lists every change of the zone's UTC offset.
    """
    midnights = DAY * np.arange(_FIRST_DAY, _LAST_DAY)
    offsets = np.array([_utc_offset(zone, moment) for moment in midnights.tolist()])
    at_first_offset = graph.op("Add", seconds, offsets[0])
    daily_changes = np.diff(offsets)
    change_days = np.flatnonzero(daily_changes)
    if not len(change_days):
        return at_first_offset
    moments = [_moment_of_change(zone, day) for day in midnights[change_days].tolist()]
    # Add up the changes that have passed. The masks have shape (n_samples, n_changes).
    is_before = graph.to_double(graph.op("Less", seconds, np.array(moments)))
    has_passed = graph.op("Sub", 1.0, is_before)
    total_change = graph.op("MatMul", has_passed, daily_changes[change_days, None])
    return graph.op("Add", at_first_offset, total_change)


def _utc_offset(zone: tzinfo, moment: float) -> float:
    """Return the zone's offset in seconds, at a moment in UTC seconds since 1970."""
    in_utc = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=moment)
    return (in_utc.astimezone(zone).utcoffset() or timedelta()).total_seconds()


def _moment_of_change(zone: tzinfo, day_start: float) -> float:
    """Bisect a day for the first second at which the zone's UTC offset has changed.

    `day_start` and the result are in UTC seconds since 1970.
    """
    old_offset = _utc_offset(zone, day_start)

    def has_changed(second: int) -> bool:
        return _utc_offset(zone, day_start + second) != old_offset

    return day_start + bisect_left(range(int(DAY)), True, key=has_changed)
