"""The columns of a pandas, polars or pyarrow frame, with every value exact."""

from collections.abc import Container, Iterable
from itertools import repeat
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.data import is_frame
from ..._utils.labels import N_SHOWN, lossless_array
from ..._utils.types import Array, Data
from ..parts import Ids
from .messages import Where

# What pandas and the others call the column in which pandas has saved its index.
SAVED_INDEX = "Unnamed: 0", ""


class Table(NamedTuple):
    """A frame's columns, as narwhals series. A Series is a frame of one column."""

    columns: dict[Any, Any]
    levels: dict[Any, Any]  # the named levels of a pandas index, or a saved index
    owner: str  # what a message calls it

    @classmethod
    def from_native(cls, native: Any, owner: str) -> Self:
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
                f"{role}={name!r} is not among the columns {list(available)[:N_SHOWN]} "
                f"of {self.owner}."
            )
        return available[name]

    def as_names(self, argument: Any) -> list[Any]:
        """Return an argument that names one column or several, as a list of names."""
        is_one_name = isinstance(argument, tuple) and argument in self.columns
        are_several = (
            np.iterable(argument) and not isinstance(argument, str) and not is_one_name
        )
        return list(argument) if are_several else [argument]

    def has_any(self, argument: Any) -> bool:
        """Return True if `argument` names at least one column or index level."""
        return bool(self.levels_and_columns.keys() & set(self.as_names(argument)))

    def columns_except(self, names: Container[Any]) -> dict[Any, Any]:
        """Return the columns that are not among `names`, by name."""
        columns = self.columns.items()
        return {name: column for name, column in columns if name not in names}


def as_nonempty_table(native: Any) -> Table:
    """Return a frame as a `Table`. Refuse an empty frame, and anything else."""
    if not is_frame(native):
        raise TypeError(
            "table must be a pandas, polars or pyarrow frame; got "
            f"{type(native).__name__}."
        )
    if 0 in native.shape:
        raise ValueError("table must have at least one row, and one column of labels.")
    return Table.from_native(native, "the table")


def cells_by_column(X: Data) -> Array:
    """Return a frame or array as a transposed array: (n_columns, n_rows).

    The dtype is object unless all cells are integers or all are floats.
    """
    if not is_frame(X):
        array = np.asarray(X, dtype=None if hasattr(X, "dtype") else object)
        # Times in a unit finer than microseconds would become integers as objects.
        if array.dtype.kind in "Mm":
            array = array.astype(f"{array.dtype.kind}8[us]")
        return (array if array.dtype.kind in "iuf" else array.astype(object)).T
    if hasattr(X, "iloc"):  # pandas is far quicker than narwhals for a single row
        dtype_kinds = {
            dtype.kind if isinstance(dtype, np.dtype) else None
            for dtype in set(X.dtypes.tolist())
        }
        return X.to_numpy(dtype=None if dtype_kinds in ({"i"}, {"f"}) else object).T
    columns = nw.from_native(X, eager_only=True).to_dict(as_series=False)
    return np.stack([as_objects(cells) for cells in columns.values()])


class Factorized(NamedTuple):
    """A column as its distinct values, sorted, and each cell's position among them."""

    codes: Array  # -1 for a missing value: a null, NaN or blank text
    values: Array

    def decode(self) -> Array:
        """Return the column's cells, with None for missing values."""
        if (self.codes >= 0).all():
            return self.values[self.codes]
        return take_or_none(self.values, self.codes)

    def keys_at(self, rows: Array | list[int]) -> list[Any]:
        """Return the cells at `rows` as Python values that compare across libraries."""
        return Ids(self.values[self.codes[rows]]).keys()

    def first_rows(self) -> Array:
        """Return the row in which each distinct value first occurs."""
        return first_occurrences(self.codes, len(self.values))

    def recode(self, new_codes: Array, new_values: Array) -> "Factorized":
        """Return a column of `new_values`, in which code i becomes `new_codes[i]`."""
        # Code -1 picks the appended -1, so missing values stay missing.
        return Factorized(np.append(new_codes, -1)[self.codes], new_values)

    def keep_values(self, is_kept: Array) -> "Factorized":
        """Keep the distinct values where `is_kept` is True; others become missing."""
        if is_kept.all():
            return self
        new_codes = np.where(is_kept, is_kept.cumsum() - 1, -1)
        return self.recode(new_codes, self.values[is_kept])


def first_occurrences(codes: Array, n_codes: int) -> Array:
    """Return the row in which each code from 0 to `n_codes - 1` first occurs."""
    # The extra last element takes code -1. Writing in reverse keeps the first row.
    first = np.zeros(n_codes + 1, np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[:-1]


def factorize(column: Any) -> Factorized:
    """Split a series, an array or a list into its distinct values and their codes."""
    column = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(column, nw.Series):
        return _factorize_series(column)
    if np.ma.isMaskedArray(column) or not isinstance(column, np.ndarray):
        # `tolist` turns masked cells into None.
        cells = column.tolist() if hasattr(column, "mask") else column
        return _factorize_objects(cells)
    if column.dtype.kind in "OUT":  # objects or strings
        return _factorize_objects(column.tolist())
    is_present = column == column  # NaN and NaT differ from themselves
    return _factorize_array(column[is_present], is_present)


def _factorize_series(column: nw.Series[Any]) -> Factorized:
    """Factorize a narwhals series, in the fastest way that keeps its values exact."""
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Datetime:
        factorized = _factorize_array(
            column.drop_nulls().to_numpy(), ~column.is_null().to_numpy()
        )
        if getattr(dtype, "time_zone", None):  # which numpy drops
            zoned_times = column[factorized.first_rows()].to_list()
            return factorized._replace(values=as_objects(zoned_times))
        return factorized
    native = column.to_native()
    # pandas factorizes text three times as fast as narwhals. Object columns are
    # excluded, since they may mix types.
    if dtype == nw.String and hasattr(native, "factorize") and native.dtype != object:
        codes, distinct = native.factorize(sort=True)
        is_not_blank = np.asarray(distinct.str.strip() != "", dtype=bool)
        texts = np.asarray(distinct, dtype=object)
        return Factorized(codes, texts).keep_values(is_not_blank)
    return _factorize_objects(column.to_list())


def _factorize_array(cells: Array, is_present: Array) -> Factorized:
    """Factorize a column, given only the `cells` of the rows where `is_present`."""
    values, inverse = np.unique(cells, return_inverse=True)
    codes = np.full(len(is_present), -1)
    codes[is_present] = inverse
    # `values == values` is False for NaN and NaT, which become missing.
    return Factorized(codes, values).keep_values(values == values)


def _factorize_objects(cells: Any) -> Factorized:
    """Factorize a column of Python objects. Numbers sort before text."""
    try:
        distinct = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        distinct.sort(key=lambda cell: (isinstance(cell, str), cell))
    except TypeError as error:
        raise ValueError(f"Each cell must hold one label or id: {error}.") from error
    code_of = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(code_of.get, cells, repeat(-1)), np.intp)  # -1 if missing
    python_values = (
        cell.item() if isinstance(cell, np.generic) else cell for cell in distinct
    )
    return Factorized(codes, as_objects(python_values))


def as_objects(items: Iterable[Any]) -> Array:
    """Return an array with one Python object for each item, even if that is a tuple."""
    return np.fromiter(items, dtype=object)


def take_or_none(values: Array, positions: Array) -> Array:
    """Return the values at these positions, with None for -1."""
    return as_objects([*values.tolist(), None])[positions]


def is_missing(cell: Any) -> bool:
    """Return True for a missing value: None, NaN, pandas' NA or blank text."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def restore_integers(column: Factorized, owner: str) -> Factorized:
    """Convert a column of whole-number floats back to integers.

    A missing value makes pandas cast integers to floats. Raise, naming `owner`, if the
    floats are too large to be exact.
    """
    values = column.values
    if values.dtype == object and set(map(type, values)) in ({int}, {float}):
        values = lossless_array(values.tolist())
        column = column._replace(values=values)
    if values.dtype.kind != "f" or not np.isfinite(values).all() or (values % 1).any():
        return column
    n_significant_bits = np.finfo(values.dtype).nmant + 1
    is_inexact = abs(values) >= 2.0**n_significant_bits
    if is_inexact.any():
        raise ValueError(
            f"{owner} holds floats such as {values[is_inexact][0]:.0f}, which are too "
            "large to be exact. Read that column as text, or with dtype='Int64'."
        )
    return column._replace(values=values.astype(np.int64))


def combined_codes(columns: list[Factorized]) -> Array:
    """Return each row's index among the distinct rows; -1 if any value is missing."""
    if len(columns) == 1:
        return columns[0].codes
    codes = np.zeros(len(columns[0].codes), np.intp)
    for column in columns:
        pair_codes = codes * len(column.values) + column.codes
        is_present = (codes >= 0) & (column.codes >= 0)
        # Renumber from 0 after each column, so that the codes cannot overflow.
        codes = _factorize_array(pair_codes[is_present], is_present).codes
    return codes


def combine_columns(columns: list[Factorized]) -> Factorized:
    """Combine columns into one column of tuples, missing where any part is missing.

    A single column is returned as it is.
    """
    if len(columns) == 1:
        return columns[0]
    codes = combined_codes(columns)
    first_rows = first_occurrences(codes, codes.max() + 1)
    parts = [column.keys_at(first_rows) for column in columns]
    return Factorized(codes, as_objects(zip(*parts, strict=True)))


def as_numbers(column: nw.Series[Any], missing: list[str], where: Where) -> Array:
    """Convert a series to floats, with NaN for nulls and for text in `missing`.

    Raise `NotANumber` for other non-numeric cells, located by `where(row)`.
    """
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.array(column.cast(nw.Float64).to_numpy(), dtype=np.float64)
    cells = factorize(column)
    # The extra last element is the NaN for code -1.
    numbers = np.full(len(cells.values) + 1, np.nan)
    bad_codes = []
    for i, cell in enumerate(cells.values.tolist()):
        try:
            numbers[i] = np.nan if str(cell).strip() in missing else float(cell)
        except (TypeError, ValueError):
            bad_codes.append(i)
    if bad_codes:
        row = int(cells.first_rows()[bad_codes].min())
        raise NotANumber(
            f"{where(row)} has {cells.values[cells.codes[row]]!r}, which is not a "
            "number."
        )
    return numbers[cells.codes]


class NotANumber(ValueError):
    """A cell that should be a score is text."""
