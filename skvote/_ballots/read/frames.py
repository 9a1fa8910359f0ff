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


class Frame(NamedTuple):
    """Columns by name, and a pandas index if there was one."""

    columns: dict[Any, Array]
    row_index: Ids | None

    @classmethod
    def of(cls, table: Any, owner: str, convert: Any = np.asarray) -> Self:
        """Take a DataFrame apart. A Series is a frame of one column."""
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


def text_in(member: Any, name: Any, values: Array) -> str:
    """Describe the first cell of a column that is no number."""
    row = next(i for i in range(len(values)) if as_numbers(values[i : i + 1]) is None)
    cell = values[row : row + 1].tolist()[0]
    found = f"The column {name!r} of member {member!r} has {cell!r} in row {row}"
    if _DECORATED_NUMBER.fullmatch(str(cell)):
        return (
            f"{found}, which is text. Read the file's decimal commas or percent signs "
            "as numbers first, as with pandas.read_csv(decimal=',')."
        )
    return f"{found}, which is not a score."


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
