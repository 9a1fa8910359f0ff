"""Parsers: ways to convert each cell of a column to a number, independently."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from math import isnan, nan
from numbers import Real
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import numpy as np

from ..._ballots.read import is_missing, normalised_text
from ..._utils.types import Array
from .text_formats import (
    parse_date,
    parse_number,
    parse_seconds,
    seconds_since_midnight,
)

DAY = 86_400.0
_EPOCH = date(1970, 1, 1).toordinal()
_LONGEST_VALUE = 64  # longer text is no number or date
ROUNDED_BELOW = 2.0**24  # below this, float32 holds every whole number
BOOLEANS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Parser:
    """One way to convert the cells of a column of X to numbers."""

    column: int

    def numbers(self, cells: Array) -> Array:
        """Return a number for each cell, or NaN for a missing value."""
        values = cells.tolist()
        number_of = {cell: self.read(to_builtin(cell)) for cell in set(values)}
        return np.fromiter(map(number_of.get, values), np.float64, len(values))

    def read(self, cell: Any) -> float:
        """Convert one cell, already normalised by `to_builtin`, to a number."""
        raise NotImplementedError


@dataclass(frozen=True)
class QuantityParser(Parser):
    """Converts a number, a duration or a date, given as such or spelt as text."""

    types: ClassVar[Any]  # the Python types of such a value
    plural_name: ClassVar[str]  # of such values, for error messages
    text_formats: ClassVar[tuple[str, ...]] = ("",)  # the ways of spelling one
    # True if the column had only `types` in `fit`. Other types but text are refused.
    had_native_type: bool = False
    text_format: str | None = None  # the one that the column had in `fit`

    def read(self, cell: Any) -> float:
        """Convert a cell to a number; NaN if it is missing or cannot be parsed.

        If the column held no text in `fit`, refuse a value of another Python type.
        """
        if self.had_native_type and not isinstance(cell, self.types | str | None):
            raise TypeError(f"it held {self.plural_name} in fit, but now has {cell!r}")
        value = self.parse_cell(cell)
        return nan if value is None else self.to_number(value)

    def parse_cell(self, cell: Any) -> Any:
        """Return the number, duration or date in a cell, or None.

        The column's own text format is tried first, and then all of them in turn.
        """
        if self.text_format:
            value = self.parse_cell_as(self.text_format, cell)
            if value is not None:
                return value
        values = (self.parse_cell_as(option, cell) for option in self.text_formats)
        return _first_not_none(values)

    def parse_cell_as(self, text_format: str, cell: Any) -> Any:
        """Return the number, duration or date that a cell spells in a format, or None.

        A cell that is such a value already is returned as it is.
        """
        if isinstance(cell, self.types):
            return cell
        text = cell_text(cell).strip()
        if not 0 < len(text) <= _LONGEST_VALUE:
            return None
        return self.parse_text(text, text_format)

    def parse_text(self, text: str, text_format: str) -> Any:
        """Return the value that text spells, or None."""
        raise NotImplementedError

    def to_number(self, value: Any) -> float:
        """Turn a parsed value into a number."""
        return float(value)


@dataclass(frozen=True)
class NumberParser(QuantityParser):
    """A number, or a boolean as 0 or 1. Its text format is its decimal mark."""

    types = Real
    plural_name = "numbers"
    text_formats = (".", ",")

    def numbers(self, cells: Array) -> Array:
        """Convert a column of native numbers in one step."""
        return super().numbers(cells) if cells.dtype == object else cells.astype(float)

    def parse_text(self, text: str, text_format: str) -> float | None:
        """Parse a number whose decimal mark is `text_format`, or "true" or "false"."""
        if text_format == ".":
            # `float` comes first, so as to agree with the encoder's fast path.
            with suppress(ValueError):
                return float(text)
        return BOOLEANS.get(text.lower(), parse_number(text, text_format))


@dataclass(frozen=True)
class DurationParser(QuantityParser):
    """A duration, or a time of day, in seconds."""

    types = timedelta | time
    plural_name = "durations or times of day"

    def parse_text(self, text: str, text_format: str) -> float | None:
        """Parse text such as "2:30 PM" or "3 days 01:00:00"."""
        return parse_seconds(text)

    def to_number(self, value: Any) -> float:
        """Return a value in seconds; parsed text is in seconds already."""
        if isinstance(value, time):
            return seconds_since_midnight(value)
        return float(value.total_seconds() if isinstance(value, timedelta) else value)


@dataclass(frozen=True)
class TimeParser(QuantityParser):
    """A date and time, as seconds since 1970 in the column's local time."""

    types = date
    plural_name = "dates"
    text_formats = ("mdy", "dmy", "ymd")
    zone: str | tzinfo = "UTC"  # the column's time zone, by name if it has one
    # The values of `has_time_zone` that occurred in `fit`.
    has_zone_values: tuple[bool, ...] = (False, True)

    @property
    def time_zone(self) -> tzinfo:
        """The column's time zone, as a `tzinfo`."""
        if isinstance(self.zone, str):
            return UTC if self.zone == "UTC" else ZoneInfo(self.zone)
        return self.zone

    def parse_cell(self, cell: Any) -> Any:
        """Parse a cell; raise if `fit` saw no text and day and month are ambiguous."""
        if self.had_native_type and isinstance(cell, str):
            month_first = self.parse_cell_as("mdy", cell)
            day_first = self.parse_cell_as("dmy", cell)
            if month_first and day_first and month_first != day_first:
                raise ValueError(
                    f"it held dates in fit, and {cell!r} may start with the month or "
                    "the day. Parse it first, as with pandas.to_datetime(dayfirst=...)"
                )
        return super().parse_cell(cell)

    def parse_text(self, text: str, text_format: str) -> datetime | None:
        """Parse text such as "2023-07-14", "Jul 14, 2023" or "14/7/23 2:30 PM"."""
        return parse_date(text, text_format)

    def to_number(self, value: date) -> float:
        """Return the seconds since 1970, as the clocks in the column's zone show them.

        Raise if `value` has a time zone and no time had one in `fit`, or the reverse.
        """
        has_zone = has_time_zone(value)
        if has_zone not in self.has_zone_values:
            zone_in_fit, zone_now = ("no", "one") if has_zone else ("a", "none")
            raise ValueError(
                f"its times had {zone_in_fit} time zone in fit, but {value} has "
                f"{zone_now}. Give both a zone or neither, as with pandas' "
                "dt.tz_localize"
            )
        if not isinstance(value, datetime):
            return DAY * (value.toordinal() - _EPOCH)
        # Converting the zone could overflow in years 1 and 9999, which mean "never".
        can_convert = has_zone and MINYEAR < value.year < MAXYEAR
        local = value.astimezone(self.time_zone) if can_convert else value
        return DAY * (local.toordinal() - _EPOCH) + seconds_since_midnight(local)


@dataclass(frozen=True)
class CategoryParser(Parser):
    """Converts a value to its integer code. All unknown values share the last code."""

    codes: dict[str, int]  # by `cell_text`
    # The column's other parser. Through it, 4.99 finds "$4.99", and a date its text.
    quantity: QuantityParser | None = None
    codes_by_key: dict[Any, int] = field(init=False)  # by `lookup_key`
    codes_by_amount: dict[float, int] = field(init=False)  # by `quantity`'s number

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes_by_key", self._codes_by(lookup_key))
        object.__setattr__(self, "codes_by_amount", self._codes_by(self._amount_of))

    def _codes_by(self, key_for: Callable[[str], Any]) -> dict[Any, int]:
        """Index the codes by `key_for(text)`. An ambiguous key counts as unknown."""
        by_key: dict[Any, int] = {}
        for text, code in self.codes.items():
            if (key := key_for(text)) is not None:
                by_key[key] = self.unknown_code if key in by_key else code
        return by_key

    @property
    def unknown_code(self) -> int:
        """The code of any value that is not known."""
        return len(self.codes)

    def read(self, cell: Any) -> float:
        """Return the code of a cell's category, or the code for unknown values.

        The cell is matched by its exact text, then by its normalised text, and then by
        the amount that it stands for, so that 4.99 finds "$4.99".
        """
        code = self.codes.get(cell_text(cell))
        if code is None:
            code = self.codes_by_key.get(lookup_key(cell))
        if code is None and self.codes_by_amount:
            # Do not match text by its number alone: "7 lb" is not "7 kg".
            if isinstance(cell, str) and isinstance(self.quantity, NumberParser):
                return self.unknown_code
            code = self.codes_by_amount.get(self._amount_of(cell))
        return self.unknown_code if code is None else code

    def _amount_of(self, cell: Any) -> Any:
        """Return a cell's rounded number under `quantity`; None if it has none."""
        amount = self.quantity.read(cell) if self.quantity else nan
        return None if isnan(amount) else _round_to_float32(amount)


def lookup_key(cell: Any) -> Any:
    """Return a key shared by all types and spelling variants of the same value.

    That is a number for cells such as True, 1.0 and "1,0", and else normalised text.
    """
    text = normalised_text(cell_text(cell))
    number = BOOLEANS.get(text)
    if number is None and len(text) <= _LONGEST_VALUE:
        if re.fullmatch(r"[-+]?\d+", text):
            return int(text)  # exactly, however long
        number = _first_not_none(
            parse_number(text, decimal_mark, bare=True) for decimal_mark in ".,"
        )
    if number is not None:
        return _round_to_float32(number)  # a table may have stored it as float32
    # With missing values, pandas writes the bin (0, 5] as (0.0, 5.0].
    return re.sub(r"\.0\b", "", text) if text.startswith(("(", "[")) else text


def _round_to_float32(number: float) -> float:
    """Round a small fraction to float32, in which it may have been stored."""
    return float(np.float32(number)) if abs(number) < ROUNDED_BELOW else number


def to_builtin(cell: Any) -> Any:
    """Convert a NumPy or Decimal cell to a built-in type; None if it is missing."""
    if isinstance(cell, np.generic):
        # For a date or duration finer than microseconds, `item` gives an integer.
        if cell.dtype.kind in "Mm":
            cell = cell.astype(f"{cell.dtype.kind}8[us]")
        cell = cell.item()
    if isinstance(cell, complex):
        raise ValueError("Complex data not supported")
    if is_missing(cell):
        return None
    if isinstance(cell, Decimal):
        return int(cell) if cell.is_finite() and cell == int(cell) else float(cell)
    return cell


def cell_text(cell: Any) -> str:
    """Return a cell as text: the same for 1, 1.0 and True, and "" for None."""
    if isinstance(cell, str) or cell is None:
        return cell or ""
    is_whole = isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer())
    return str(int(cell) if is_whole else cell)


def has_time_zone(value: date) -> bool:
    """Return True if `value` has a time zone."""
    return getattr(value, "tzinfo", None) is not None


def _first_not_none(values: Iterable[Any]) -> Any:
    """Return the first value that is not None, or else None."""
    return next((value for value in values if value is not None), None)
