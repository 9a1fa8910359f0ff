"""The columns of a pandas, polars or pyarrow frame, with every value exact."""

from itertools import repeat
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.data import is_frame
from ..._utils.labels import lossless_array
from ..._utils.types import Array, Data
from ..parts import Ids

# What pandas and the others call the column in which pandas has saved its index.
SAVED_INDEX = "Unnamed: 0", ""


class Table(NamedTuple):
    """A frame's columns, as narwhals series. A Series is a frame of one column."""

    columns: dict[Any, Any]
    levels: dict[Any, Any]  # the named levels of a pandas index, or a saved index
    owner: str  # what a message calls it

    @classmethod
    def of(cls, native: Any, owner: str) -> Self:
        """Wrap a frame or series; `owner` is its name in error messages."""
        frame = nw.from_native(native, eager_only=True, allow_series=True)
        series = [frame] if isinstance(frame, nw.Series) else frame.iter_columns()
        index: Any = nw.maybe_get_index(frame)
        levels = {
            name: nw.from_native(index.to_frame(index=False)[name], series_only=True)
            for name in getattr(index, "names", ())
            if name is not None
        }
        columns = {column.name: column for column in series}
        first = next(iter(columns), None)
        # An index that pandas wrote to a CSV file is read back as the first column.
        if len(columns) > 1 and first in SAVED_INDEX:
            levels[first] = columns.pop(first)
        return cls(columns, levels, owner)

    @property
    def levels_and_columns(self) -> dict[Any, Any]:
        """The index levels and the columns, by name."""
        return self.levels | self.columns

    def column(self, name: Any, role: str) -> Any:
        """Return a column or index level; errors blame the argument named `role`."""
        available = self.levels_and_columns
        if name not in available:
            raise ValueError(
                f"{role}={name!r} is not among the columns {list(available)[:12]} of "
                f"{self.owner}."
            )
        return available[name]

    def names(self, argument: Any) -> list[Any]:
        """Return an argument that names one column or several, as a list."""
        is_one_name = isinstance(argument, tuple) and argument in self.columns
        are_several = (
            np.iterable(argument) and not isinstance(argument, str) and not is_one_name
        )
        return list(argument) if are_several else [argument]


def cells_by_column(X: Data) -> Array:
    """Return a frame or array as a transposed array: (n_columns, n_rows).

    The dtype is object unless all cells are integers or all are floats.
    """
    if not is_frame(X):
        table = np.asarray(X, dtype=None if hasattr(X, "dtype") else object)
        if table.dtype.kind in "Mm":  # in a finer unit, numpy would give integers
            table = table.astype(f"{table.dtype.kind}8[us]")
        return (table if table.dtype.kind in "iuf" else table.astype(object)).T
    if hasattr(X, "iloc"):  # far quicker than narwhals, which matters for one row
        kinds = {
            dtype.kind if isinstance(dtype, np.dtype) else None
            for dtype in set(X.dtypes.tolist())
        }
        return X.to_numpy(dtype=None if kinds in ({"i"}, {"f"}) else object).T
    columns = nw.from_native(X, eager_only=True).to_dict(as_series=False)
    return np.stack([as_objects(cells) for cells in columns.values()])


class Coded(NamedTuple):
    """A column as its distinct values, sorted, and each cell's position among them."""

    codes: Array  # -1 for a missing value: a null, NaN or blank text
    values: Array

    def cells(self) -> Array:
        """Decode the column, with None for missing values."""
        if (self.codes >= 0).all():
            return self.values[self.codes]
        return or_none(self.values, self.codes)

    def rows(self) -> Array:
        """Return the row in which each distinct value first occurs."""
        # The extra last slot takes code -1. Writing in reverse keeps the first row.
        first = np.zeros(len(self.values) + 1, np.intp)
        first[self.codes[::-1]] = np.arange(len(self.codes))[::-1]
        return first[:-1]

    def only(self, kept: Array) -> "Coded":
        """Keep the distinct values that `kept` marks; others become missing."""
        if kept.all():
            return self
        new_codes = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        return Coded(new_codes[self.codes], self.values[kept])


def coded(column: Any) -> Coded:
    """Factorize a series of any library, an array or a list into a `Coded` column."""
    column = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        if np.ma.isMaskedArray(column) or not isinstance(column, np.ndarray):
            return _coded_cells(column.tolist() if hasattr(column, "mask") else column)
        if column.dtype.kind in "OUT":
            return _coded_cells(column.tolist())
        is_present = column == column  # NaN and NaT differ from themselves
        return _coded_array(column[is_present], is_present)
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Datetime:
        coded_column = _coded_array(
            column.drop_nulls().to_numpy(), ~column.is_null().to_numpy()
        )
        if getattr(dtype, "time_zone", None):  # which numpy drops
            return coded_column._replace(
                values=as_objects(column[coded_column.rows()].to_list())
            )
        return coded_column
    native = column.to_native()
    # pandas factorizes text three times as fast as narwhals. Object columns are
    # excluded, since they may mix types.
    if dtype == nw.String and hasattr(native, "factorize") and native.dtype != object:
        codes, distinct = native.factorize(sort=True)
        is_not_blank = np.asarray(distinct.str.strip() != "", dtype=bool)
        return Coded(codes, np.asarray(distinct, dtype=object)).only(is_not_blank)
    return _coded_cells(column.to_list())


def _coded_array(cells: Array, is_present: Array) -> Coded:
    """Factorize a column, given the `cells` of the rows that `is_present` marks."""
    values, inverse = np.unique(cells, return_inverse=True)
    codes = np.full(len(is_present), -1)
    codes[is_present] = inverse
    # `values == values` is False for NaN and NaT, which become missing.
    return Coded(codes, values).only(values == values)


def _coded_cells(cells: Any) -> Coded:
    """Factorize a column of Python objects. Numbers sort before text."""
    try:
        distinct = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        distinct.sort(key=lambda cell: (isinstance(cell, str), cell))
    except TypeError as error:
        raise ValueError(f"Each cell must hold one label or id: {error}.") from error
    code_of = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(code_of.get, cells, repeat(-1)), np.intp)
    plain = (cell.item() if isinstance(cell, np.generic) else cell for cell in distinct)
    return Coded(codes, as_objects(plain))


def as_objects(items: Any) -> Array:
    """Return an array with one Python object for each item, even if that is a tuple."""
    return np.fromiter(items, dtype=object)


def or_none(values: Array, positions: Array) -> Array:
    """Return the values at these positions, with None for -1."""
    return as_objects([*values.tolist(), None])[positions]


def is_missing(cell: Any) -> bool:
    """Return True for a missing value: None, NaN, pandas' NA or blank text."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def without_float_damage(column: Coded, what: str) -> Coded:
    """Convert a column of whole-number floats back to integers.

    A missing value makes pandas cast integers to floats. Raise, naming `what`, if the
    floats are too large to be exact.
    """
    values = column.values
    if values.dtype == object and set(map(type, values)) in ({int}, {float}):
        values = lossless_array(values.tolist())
        column = column._replace(values=values)
    if values.dtype.kind != "f" or not np.isfinite(values).all() or (values % 1).any():
        return column
    is_inexact = abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)
    if is_inexact.any():
        raise ValueError(
            f"{what} holds floats such as {values[is_inexact][0]:.0f}, which are too "
            "large to be exact. Read that column as text, or with dtype='Int64'."
        )
    return column._replace(values=values.astype(np.int64))


def joined(columns: list[Coded], with_values: bool = True) -> Coded:
    """Combine columns into one column of tuples, missing where any part is missing.

    If `with_values` is False, the tuples are not built and only the codes are usable.
    """
    if len(columns) == 1:
        return columns[0]
    codes = np.zeros(len(columns[0].codes), np.intp)
    for column in columns:
        pair_codes = codes * len(column.values) + column.codes
        is_present = (codes >= 0) & (column.codes >= 0)
        codes, _ = _coded_array(pair_codes[is_present], is_present)
    if not with_values:
        return Coded(codes, np.empty(0))
    first_rows = Coded(codes, np.empty(codes.max() + 1)).rows()
    parts = [Ids(column.values[column.codes[first_rows]]).keys() for column in columns]
    return Coded(codes, as_objects(zip(*parts, strict=True)))


def as_numbers(column: Any, missing: list[Any], where: Any) -> Array:
    """Convert a series to floats, with NaN for nulls and for text in `missing`.

    Raise `NotANumber` for other non-numeric cells, located by `where(row)`.
    """
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.array(column.cast(nw.Float64).to_numpy(), dtype=np.float64)
    cells = coded(column)
    # The extra last slot is the NaN for code -1.
    numbers = np.full(len(cells.values) + 1, np.nan)
    bad_codes = []
    for i, cell in enumerate(cells.values.tolist()):
        try:
            numbers[i] = np.nan if str(cell).strip() in missing else float(cell)
        except (TypeError, ValueError):
            bad_codes.append(i)
    if bad_codes:
        row = int(cells.rows()[bad_codes].min())
        raise NotANumber(
            f"{where(row)} has {cells.values[cells.codes[row]]!r}, which is not a "
            "number."
        )
    return numbers[cells.codes]


class NotANumber(ValueError):
    """A cell that should be a score is text."""
