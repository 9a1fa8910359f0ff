"""Find every reading that fits a column. The members find out which is of use."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ..._ballots.read import spelling
from ..._utils.types import Array
from .readings import (
    BOOLEANS,
    Category,
    Number,
    Quantity,
    Reading,
    Seconds,
    Time,
    has_time_zone,
    plain,
    text_of,
)

# In a column with more values than this, one that occurs once is taken for an id.
FEW_VALUES = 32
_MOST_TRIED = 1000  # of a column's distinct values


def readings_of(column: int, cells: Array, is_categorical: bool) -> list[Reading]:
    """Return the readings of a column, given its position and its cells."""
    if cells.dtype != object:
        return [Number(column, is_typed=True)]
    counts = Counter[Any]()
    for cell, count in Counter(cells.tolist()).items():
        counts[plain(cell)] += count
    values = [value for value in counts if value is not None]
    kinds = set(map(type, values))
    for quantity in (Number, Seconds, Time):
        typed = quantity(column, is_typed=True)
        if all(issubclass(kind, typed.types) for kind in kinds):
            reading = _with_zone(typed, values)
            if is_categorical:
                return [_category(column, counts, replace(reading, is_typed=False))]
            return [reading]
    if is_categorical:
        return [_category(column, counts, None)]

    # As numbers, the words "true" and "false" would add nothing to their category.
    tried = [value for value in values if spelling(value) not in BOOLEANS]
    tried.sort(key=lambda value: (-counts[value], text_of(value)))
    tried = tried[:: 1 + len(tried) // _MOST_TRIED]
    weights = np.array([counts[value] for value in tried])
    quantities = [
        _with_zone(reading, values)
        for kind in (Time, Seconds, Number)
        for reading in _best_fitting(kind(column), tried, weights)
    ]
    return [
        _category(column, counts, quantities[0] if quantities else None),
        *quantities,
    ]


def _category(column: int, counts: Counter[Any], quantity: Quantity | None) -> Category:
    """Return the reading of a column as categories, the commonest first."""
    by_text = Counter[str]()
    for value, count in counts.items():
        by_text[text_of(value)] += count
    least = 2 if len(by_text) > FEW_VALUES else 1
    known = sorted((-count, text) for text, count in by_text.items() if count >= least)
    return Category(column, {text: i for i, (_, text) in enumerate(known)}, quantity)


def _best_fitting(
    reading: Quantity, values: list[Any], counts: Array
) -> list[Quantity]:
    """Return a reading for each style that reads the most values, if most are read.

    Of two styles that read all values alike, only the first counts.
    """
    if not values:
        return []
    parsed = [
        [reading.value_in(style, cell) for cell in values] for style in reading.styles
    ]
    is_read = np.array([[value is not None for value in row] for row in parsed])
    n_read = is_read.sum(axis=1)
    best = is_read[n_read.argmax()]
    if max(best.mean(), np.average(best, weights=counts)) <= 0.5:
        return []
    return [
        replace(reading, style=style)
        for i, style in enumerate(reading.styles)
        if n_read[i] == n_read.max() and parsed[i] not in parsed[:i]
    ]


def _with_zone(reading: Quantity, values: list[Any]) -> Quantity:
    """Tell a reading of times which zone they have. Text and several zones give UTC."""
    if not isinstance(reading, Time):
        return reading
    times = [time for time in map(reading.value_of, values) if time is not None]
    had_zone = tuple(sorted(set(map(has_time_zone, times))))
    zones = {
        str(value.tzinfo): value.tzinfo for value in values if has_time_zone(value)
    }
    if len(zones) != 1:
        return replace(reading, had_zone=had_zone)
    [(name, zone)] = zones.items()
    is_named = name == "UTC" or hasattr(zone, "key") or getattr(zone, "zone", None)
    return replace(reading, had_zone=had_zone, zone=name if is_named else zone)
