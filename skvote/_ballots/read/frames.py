"""A pandas or polars frame as plain columns."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np

from ..._utils.data import take_column
from ..._utils.types import Array, Index
from ..parts import Ids, index_of

# A number as a spreadsheet may write it, which pandas and polars then keep as text.
_DECORATED_NUMBER = re.compile(r" *-?\d*(,\d+([eE][-+]?\d+)?|[\d.,]+ ?%) *")
_FRACTION = re.compile(r" *-?\d*\.\d+([eE][-+]?\d+)? *")
# The headers that pandas and polars give to an index that was written without one.
NO_HEADER = ("Unnamed: 0", "")


class Frame(NamedTuple):
    """Columns by name, and a pandas index if there was one."""

    columns: dict[Any, Array]
    row_index: Ids | None

    @classmethod
    def of(cls, table: Any, owner: str, convert: Any = None) -> Self:
        """Take a DataFrame apart. A Series is a frame of one column."""
        convert = convert or as_array
        if not hasattr(table, "columns"):
            return cls({table.name: convert(table)}, index_of(table))
        names = list(table.columns)
        if len(set(names)) < len(names):
            raise ValueError(f"The columns of {owner} must list each label once.")
        # By position, since pandas takes the names False and True for a mask.
        columns = {name: convert(take_column(table, i)) for i, name in enumerate(names)}
        return cls(columns, index_of(table))

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def take(self, rows: Index) -> "Frame":
        index = None if self.row_index is None else self.row_index.take(rows)
        return Frame({name: own[rows] for name, own in self.columns.items()}, index)

    def without(self, names: Collection[Any]) -> "Frame":
        kept = {name: own for name, own in self.columns.items() if name not in names}
        return Frame(kept, self.row_index)

    def empty_rows(self) -> Array:
        """Mark the rows that have nothing in any column."""
        empty = np.ones(self.n_rows, dtype=bool)
        for values in self.columns.values():
            empty[empty] = gaps_in(values[empty])
        return empty

    def without_empty_rows(self) -> "Frame":
        empty = self.empty_rows()
        return self.take(~empty) if empty.any() else self


def is_frame(output: Any) -> bool:
    """Return True for a DataFrame."""
    return hasattr(output, "columns")


def as_array(column: Any) -> Array:
    """Return a column in a native dtype, unless a gap would round its integers."""
    values = np.asarray(column)
    was_whole = values.dtype.kind == "f" and "int" in str(column.dtype).lower()
    return as_values(column) if was_whole else values


def as_values(column: Any) -> Array:
    """Return a column as an array, without rounding, and with None where masked."""
    if np.ma.isMaskedArray(column):
        return np.array(column.tolist(), dtype=object)
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return np.asarray(column)
    if not hasattr(column, "to_list"):
        return np.array(column, dtype=object)
    native = np.asarray(column)  # a list would cut times to microseconds
    return native if native.dtype.kind == "M" else np.array(column.to_list(), object)


def is_gap(value: Any) -> bool:
    """Return True for None, NaN and pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def gaps_in(values: Array) -> Array:
    """Mark the cells that are None, NaN or NA."""
    if values.dtype != object:
        return values != values
    return np.fromiter(map(is_gap, values), bool, len(values))


def as_numbers(values: Array) -> Array | None:
    """Return a column as floats, with NaN for gaps; None if it holds anything else."""
    if values.dtype.kind in "mM":
        return None
    if values.dtype == object:
        values = np.where(gaps_in(values), np.nan, values)
    try:
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        return None


def text_in(member: Any, name: Any, values: Array, advice: str = "") -> str:
    """Describe a column's first cell that is no number. `advice` is for pure text."""
    row = next(i for i in range(len(values)) if as_numbers(values[i : i + 1]) is None)
    cell = values[row : row + 1].tolist()[0]
    found = f"The column {name!r} of member {member!r} has {cell!r} in row {row}"
    if _DECORATED_NUMBER.fullmatch(str(cell)):
        return (
            f"{found}, which is text. Read the file's decimal commas or percent signs "
            "as numbers first, as with pandas.read_csv(decimal=',')."
        )
    return (
        f"{found}, which is not a score. {'' if is_graded(values) else advice}".strip()
    )


def is_graded(values: Array) -> bool:
    """Return True for a column with fractions, even if some fault has made it text."""
    if (numbers := as_numbers(values)) is not None:
        return bool((numbers[np.isfinite(numbers)] % 1).any())
    cells = map(str, values[:100])
    return any(_DECORATED_NUMBER.fullmatch(c) or _FRACTION.fullmatch(c) for c in cells)


def number_values(values: Array) -> tuple[Array, list[Any]]:
    """Return a code for each value, and the values by their first appearance."""
    if values.dtype.kind in "biufUS":
        distinct, first, codes = np.unique(values, True, True)
        order = first.argsort()
        return order.argsort()[codes], distinct[order].tolist()
    items = list(values)
    code = {value: i for i, value in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(code.__getitem__, items), np.intp, len(items)), list(code)


def n_distinct(values: Array) -> int:
    """Count a column's different values."""
    try:
        return len(number_values(values)[1])
    except TypeError:  # cells such as lists
        return len(set(map(repr, values)))
