"""Turn each column of a table into one column of numbers."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from ..._ballots.parts import Ids
from ..._ballots.read import is_gap
from ..._utils.data import column_names, columns_of_frame, is_frame, take_rows
from ..._utils.types import Array, Data

NUMBER, TIME, DURATION, CATEGORY = "number", "time", "duration", "category"
_TYPES: dict[str, Any] = {
    DURATION: timedelta | np.timedelta64,
    NUMBER: Real | Decimal | np.bool_,
    TIME: date | np.datetime64,
}
# Up to this many rows, pandas gives all cells at once sooner than column by column.
_FEW_ROWS = 200


class Column(NamedTuple):
    """How one of the user's columns is read."""

    name: Any
    role: str
    codes: dict[str, int]  # of a category's values, from the commonest; "" is a gap

    def numbers(self, cells: Array) -> Array:
        """Return numbers, with NaN for gaps. Times and durations are in seconds."""
        if self.role == CATEGORY:
            values, unknown = cells.tolist(), len(self.codes)
            code = {v: self.codes.get(_text(v), unknown) for v in set(values)}
            return np.fromiter(map(code.get, values), np.float64, len(values))
        try:
            return _as_numbers(cells, self.role)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The column {self.name!r} must hold a {self.role} in each cell, as "
                f"in fit: {error}."
            ) from None


def cells_of(X: Data, in_one: bool = True) -> Any:
    """Return X's columns: as a list of arrays, or if `in_one` allows as one's rows."""
    if not is_frame(X):
        table = np.asarray(X)
        if table.dtype.kind == "U":  # numpy makes text of the numbers beside any text
            table = np.asarray(X, dtype=object)
        return table.T
    if in_one and hasattr(X, "iloc") and len(X) <= _FEW_ROWS:
        return X.to_numpy(dtype=object).T
    return [_cells(own) for own in columns_of_frame(X)]


def _cells(column: Any) -> Array:
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return column.to_numpy()
    column = nw.from_native(column, series_only=True)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column.to_numpy()
    return np.fromiter(column.to_list(), object, len(column))


def learn_columns(X: Data) -> list[Column]:
    """Decide how to read each column. Refuse one that cannot be read."""
    names, stated = list(range(len(table := cells_of(X)))), []
    if is_frame(X):
        schema = nw.from_native(X, eager_only=True).schema
        names = list(schema)
        stated = [n for n, own in schema.items() if own in (nw.Categorical, nw.Enum)]
    columns = []
    for name, cells in zip(names, table, strict=True):
        role, codes = CATEGORY if name in stated else _role(name, cells), {}
        if role == CATEGORY:
            counts: Counter[str] = Counter()
            for value, n in Counter(cells.tolist()).items():
                counts[_text(value)] += n
            # A value that occurs once, such as an id, tells nothing about other rows.
            order = sorted((-n, text) for text, n in counts.items() if n > 1)
            codes = {text: code for code, (_, text) in enumerate(order)}
        columns.append(Column(name, role, codes))
    return columns


def _role(name: Any, cells: Array) -> str:
    if cells.dtype.kind in "biufMm":
        return {"M": TIME, "m": DURATION}.get(cells.dtype.kind, NUMBER)
    given = [cell for cell in cells.tolist() if not is_gap(cell)]
    roles = set()
    for kind in set(map(type, given)):
        fitting = [role for role, types in _TYPES.items() if issubclass(kind, types)]
        if not (fitting or issubclass(kind, str | bytes)):
            raise (ValueError if kind is complex else TypeError)(
                f"{'Complex data not supported. ' * (kind is complex)}The column "
                f"{name!r} holds a {kind.__name__}. Each cell of this argument must be "
                "a string, a number, a boolean, a date or a duration."
            )
        roles.add(fitting[0] if fitting else CATEGORY)
    if CATEGORY not in roles and len(roles) < 2:
        return roles.pop() if roles else NUMBER
    # One blank makes a file's column of measurements text. Whole numbers may be codes.
    texts = set(map(_text, given))
    fractions = [text for text in texts if _is_fraction(text)]
    if 2 * len(fractions) <= len(texts):
        return CATEGORY
    try:
        _as_numbers(cells, NUMBER)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The column {name!r} mostly holds numbers such as {min(fractions)}, but "
            f"{error}. Make such cells missing values, or give the column a "
            "categorical dtype."
        ) from None
    return NUMBER


def _is_fraction(text: str) -> bool:
    whole, point, rest = text.removeprefix("-").partition(".")
    return bool(point) and (whole + rest).isdecimal()


def _text(cell: Any) -> str:
    """Return a category as text, which is the same for 1, 1.0 and "1"."""
    if is_gap(cell):
        return ""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return str(int(cell) if is_whole else cell)


def _as_numbers(cells: Array, role: str) -> Array:
    if cells.dtype == object:
        given = (None if is_gap(cell) else cell for cell in cells.tolist())
        cells = np.fromiter(given, object, len(cells))
    if role == NUMBER:
        if cells.dtype.kind in "Mm":
            raise TypeError("it has times")
        return cells.astype(np.float64)
    if cells.dtype.kind in "biuf" and not np.isnan(cells).all():
        raise TypeError("it has numbers")
    if role == DURATION:
        return cells.astype("timedelta64[us]") / np.timedelta64(1, "s")
    if cells.dtype == object:  # `Ids` brings any time zone to UTC
        known = np.flatnonzero(cells != None)  # noqa: E711
        cells[known] = Ids(cells[known]).keys()
    since = cells.astype("datetime64[us]") - np.datetime64(0, "us")
    return since / np.timedelta64(1, "s")


def text_column_behind(error: Exception, X: Data) -> Any:
    """Return the name of a column of text that a member's error is about, or None."""
    if issparse(X) or len(getattr(X, "shape", ())) != 2:
        return None
    names, message = column_names(X) or range(X.shape[1]), str(error)
    for name, cells in zip(names, cells_of(take_rows(X, slice(100))), strict=True):
        if texts := [cell for cell in cells.tolist() if isinstance(cell, str)]:
            # scikit-learn quotes a cell, and boosters list the columns and their types.
            quoted = "float" in message and any(repr(own) in message for own in texts)
            if quoted or ("dtype" in message and f"{name}: " in message):
                return name
    return None
