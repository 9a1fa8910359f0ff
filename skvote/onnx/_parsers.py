"""The forest's readings of a column in ONNX."""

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
from ._graph import Graph
from ._inputs import Input, is_text

# The graph knows a zone's changes of offset from 1900 to 2100.
_FIRST_DAY, _LAST_DAY = -25_567, 47_482
_MOST_SPACES = 64  # the longest blank text that the graph knows


def numbers_of(graph: Graph, parser: Parser, column: Input) -> str:
    """Add the nodes that convert a column to numbers, as `reading.numbers` does."""
    if is_text(column):
        assert isinstance(parser, CategoryParser)
        return _codes_of_text(graph, parser, column[0])
    tensor = graph.to_double(column[0])
    quantity = parser.quantity if isinstance(parser, CategoryParser) else parser
    if isinstance(quantity, TimeParser) and True in quantity.had_zone:
        tensor = _to_local_time(graph, quantity.clocks, tensor)
    if not isinstance(parser, CategoryParser):
        return tensor
    missing_code = float(parser.read(None))
    return graph.op(
        "Where",
        graph.is_nan(tensor),
        missing_code,
        _codes_of_numbers(graph, parser, tensor),
    )


def _codes_of_text(graph: Graph, category: CategoryParser, tensor: str) -> str:
    """Map text to category codes by lookup, as ONNX cannot strip or case-fold."""
    codes = codes_by_spelling(category) or {"": category.unknown}
    return graph.look_up(tensor, "keys_strings", codes, category.unknown)


def codes_by_spelling(category: CategoryParser) -> dict[str, float]:
    """Return the category code of each case and whitespace variant to export."""
    spellings = {" " * length for length in range(_MOST_SPACES + 1)} | {
        "\t",
        "True",
        "False",
    }
    for category_text in category.codes:
        stripped = category_text.strip()
        for text in (
            stripped,
            stripped.lower(),
            stripped.upper(),
            stripped.title(),
            stripped.capitalize(),
        ):
            spellings |= {category_text, text, f" {text}", f"{text} ", f" {text} "}
    codes = {text: category.read(to_builtin(text)) for text in sorted(spellings)}
    return {text: code for text, code in codes.items() if code != category.unknown}


def unreachable_by_number(category: CategoryParser) -> list[str]:
    """Return the categories that no numeric input would be mapped to."""
    reached = {*_numbers_known_to(category).values(), category.codes.get("")}
    return [text for text, code in category.codes.items() if code not in reached]


def _numbers_known_to(category: CategoryParser) -> dict[float, int]:
    """Return the code of each number that stands for a known category."""
    if category.quantity and not isinstance(category.quantity, NumberParser):
        return category.codes_by_amount  # it is fed seconds
    keys = [*category.codes_by_amount, *category.codes_by_key]
    return {key: int(category.read(key)) for key in keys if not isinstance(key, str)}


def _codes_of_numbers(graph: Graph, category: CategoryParser, tensor: str) -> str:
    """Map a numeric tensor to category codes.

    Small numbers are matched in float32, as in `CategoryParser`. Large numbers are
    matched as integer thousandths.
    """
    unknown = category.unknown
    small_codes, large_codes = (
        {float(ROUNDED_BELOW): unknown},
        {0: unknown},
    )  # ONNX needs a key
    for number, code in _numbers_known_to(category).items():
        if abs(number) < ROUNDED_BELOW:
            small_codes[float(number)] = code
        elif abs(number) < 2**53:
            large_codes[round(1000.0 * number)] = code
    thousandths = graph.to_integer(graph.op("Round", graph.op("Mul", tensor, 1000.0)))
    return graph.op(
        "Where",
        graph.op("Less", graph.op("Abs", tensor), ROUNDED_BELOW),
        graph.look_up(graph.to_float(tensor), "keys_floats", small_codes, unknown),
        graph.look_up(thousandths, "keys_int64s", large_codes, unknown),
    )


def _to_local_time(graph: Graph, zone: tzinfo, seconds: str) -> str:
    """Convert UTC seconds since 1970 to local wall-clock seconds in `zone`.

    ONNX has no time zones, so the graph lists every change of the zone's UTC offset.
    """

    def offset(moment: float) -> float:
        in_utc = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=moment)
        local = in_utc.astimezone(zone)
        return (local.utcoffset() or timedelta()).total_seconds()

    def first_change(day: float) -> float:
        return day + bisect_left(
            range(int(DAY)),
            True,
            key=lambda second: offset(day + second) != offset(day),
        )

    days = DAY * np.arange(_FIRST_DAY, _LAST_DAY)
    offsets = np.array([offset(day) for day in days.tolist()])
    shifted = graph.op("Add", seconds, offsets[0])
    changes = np.flatnonzero(np.diff(offsets))
    if not len(changes):
        return shifted
    moments = [first_change(day) for day in days[changes].tolist()]
    is_before = graph.to_double(graph.op("Less", seconds, np.array(moments)))
    has_passed = graph.op("Sub", 1.0, is_before)
    steps = np.diff(offsets)[changes, None]
    return graph.op("Add", shifted, graph.op("MatMul", has_passed, steps))
