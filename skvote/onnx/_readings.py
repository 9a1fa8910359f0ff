"""The forest's readings of a column in ONNX."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from ..ensemble._forest.readings import DAY, Category, Reading, Time, plain
from ._graph import Graph
from ._inputs import Input, is_text

# The graph knows a zone's changes of offset from 1900 to 2100.
_FIRST_DAY, _LAST_DAY = -25_567, 47_482


def numbers_of(
    graph: Graph, reading: Reading, given: Input, others: list[Reading]
) -> str:
    """Do what `reading.numbers` would do. `others` are all that its column has."""
    if is_text(given):
        assert isinstance(reading, Category)
        return _codes_of_text(graph, reading, given[0])
    tensor = graph.to_double(given[0])
    times = next((other for other in others if isinstance(other, Time)), None)
    if times is not None and True in times.had_zone:
        tensor = _by_the_clocks_of(graph, times.clocks, tensor)
    if not isinstance(reading, Category):
        return tensor
    gap = float(reading.read(None))
    return graph.op(
        "Where", graph.is_nan(tensor), gap, _codes_of_numbers(graph, reading, tensor)
    )


def _codes_of_text(graph: Graph, category: Category, tensor: str) -> str:
    """Look text up in a list of spellings, since ONNX cannot trim or fold it."""
    spellings = {" " * length for length in range(65)} | {"\t"}
    for known in category.codes:
        bare = known.strip()
        for text in (bare, bare.lower(), bare.upper(), bare.title(), bare.capitalize()):
            spellings |= {known, text, f" {text}", f"{text} ", f" {text} "}
    codes = {text: category.read(plain(text)) for text in sorted(spellings)}
    known_codes = {t: code for t, code in codes.items() if code != category.unknown}
    return _look_up(
        graph,
        tensor,
        "keys_strings",
        known_codes or {"": category.unknown},
        category.unknown,
    )


def _codes_of_numbers(graph: Graph, category: Category, tensor: str) -> str:
    """Look whole numbers up exactly, and fractions as float32, as `key_of` does."""
    whole, fractions = {0: category.unknown}, {0.5: category.unknown}
    for key in category.codes_by_key:
        if category.dates and isinstance(key, str) and key.endswith(" seconds"):
            whole[round(1000 * float(key.split()[0]))] = category.codes_by_key[key]
        elif not (isinstance(key, str) or category.dates):
            if key == int(key):
                whole[int(key)] = int(category.read(key))
            else:
                fractions[key] = category.codes_by_key[key]
    if category.dates:
        tensor = graph.op("Round", graph.op("Mul", tensor, 1000.0))
    as_whole = _look_up(
        graph, graph.to_integer(tensor), "keys_int64s", whole, category.unknown
    )
    as_fraction = _look_up(
        graph, graph.to_float(tensor), "keys_floats", fractions, category.unknown
    )
    is_whole = graph.op("Equal", graph.op("Floor", tensor), tensor)
    return graph.op("Where", is_whole, as_whole, as_fraction)


def _look_up(
    graph: Graph, tensor: str, field: str, codes: dict[Any, Any], unknown: int
) -> str:
    fields: Any = {field: list(codes), "values_int64s": list(map(int, codes.values()))}
    found = graph.op(
        "LabelEncoder",
        tensor,
        op_domain="ai.onnx.ml",
        op_version=2,
        default_int64=unknown,
        **fields,
    )
    return graph.to_double(found)


def _by_the_clocks_of(graph: Graph, zone: tzinfo, seconds: str) -> str:
    """Turn seconds since 1970 in UTC into those that a zone's clocks show."""

    def offset(moment: float) -> float:
        local = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(0, moment)).astimezone(
            zone
        )
        return (local.utcoffset() or timedelta()).total_seconds()

    def first_change(day: float) -> float:
        return day + bisect_left(
            range(int(DAY)), True, key=lambda s: offset(day + s) != offset(day)
        )

    days = DAY * np.arange(_FIRST_DAY, _LAST_DAY)
    offsets = np.array([offset(day) for day in days.tolist()])
    shifted = graph.op("Add", seconds, offsets[0])
    if not len(changes := np.flatnonzero(np.diff(offsets))):
        return shifted
    moments = [first_change(day) for day in days[changes].tolist()]
    is_before = graph.to_double(graph.op("Less", seconds, np.array(moments)))
    has_passed = graph.op("Sub", 1.0, is_before)
    steps = np.diff(offsets)[changes, None]
    return graph.op("Add", shifted, graph.op("MatMul", has_passed, steps))
