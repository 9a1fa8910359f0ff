"""Turn each column of a table into one column of numbers."""

import re
from collections import Counter
from collections.abc import Hashable
from datetime import date, datetime, timedelta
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
    CATEGORY: str | bytes,
}
_NUMBER = re.compile(r" *-?\d*\.?\d+ *")
# Only the first form, ISO's, is read. The others are refused: they may be ambiguous.
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{4}"
    r"|\d\d?/\d\d?/\d\d)([ T]\d\d?:|$)"
)
_MOST_CODES = 50
# Up to this many rows, pandas gives all cells at once sooner than column by column.
_FEW_ROWS = 200


class Column(NamedTuple):
    """How one of the user's columns is read."""

    name: Any
    role: str
    codes: dict[str, int]  # of a category's values, from the commonest; "" is a gap
    is_text: bool | None = None  # whether those were text; None if only some were

    def numbers(self, cells: Array) -> Array:
        """Return numbers, with NaN for gaps. Times and durations are in seconds."""
        try:
            if self.role != CATEGORY:
                return _as_numbers(cells, self.role)
            values = cells.tolist()
            code = {value: self._code(value) for value in set(values)}
            return np.fromiter(map(code.get, values), np.float64, len(values))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The column {self.name!r} must hold a {self.role} in each cell, as "
                f"in fit: {error}."
            ) from None

    def _code(self, value: Any) -> int:
        code = self.codes.get(text := _text(value))
        # A value of another type may be a known one, as 11 for "011".
        if code is None and text and self.is_text == (not isinstance(value, str)):
            raise TypeError(f"{value!r} is unknown, and of another type than those")
        return len(self.codes) if code is None else code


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
    return [
        _column(name, cells, _role(name, cells, name in stated))
        for name, cells in zip(names, table, strict=True)
    ]


def _column(name: Any, cells: Array, role: str) -> Column:
    if role != CATEGORY:
        return Column(name, role, {})
    values, counts = Counter(cells.tolist()), Counter[str]()
    for value, n in values.items():
        counts[_text(value)] += n
    # A value that occurs once, such as an id, tells nothing about other rows.
    order = sorted((-n, text) for text, n in counts.items() if n > 1)
    codes = {text: code for code, (_, text) in enumerate(order)}
    are_text = {isinstance(v, str) for v in values if not is_gap(v)}
    return Column(name, role, codes, are_text.pop() if len(are_text) == 1 else None)


def _role(name: Any, cells: Array, is_categorical: bool) -> str:
    roles = roles_in(cells)
    if roles in ({TIME}, {DURATION}):
        return roles.pop()
    if is_categorical and all(isinstance(cell, Hashable) for cell in cells):
        return CATEGORY
    if odd := roles - {NUMBER, TIME, DURATION, CATEGORY}:
        raise (ValueError if "complex" in odd else TypeError)(
            f"{'Complex data not supported. ' * ('complex' in odd)}The column {name!r} "
            f"holds a {min(odd)}. Each cell of this argument must be a string, a "
            "number, a boolean, a date or a duration."
        )
    return NUMBER if roles <= {NUMBER} else _role_of_text(name, cells)


def roles_in(cells: Array) -> set[str]:
    """Return the roles that the cells' types suit, or the name of any other type."""
    if cells.dtype.kind in "biufMm":
        return {{"M": TIME, "m": DURATION}.get(cells.dtype.kind, NUMBER)}
    kinds = {type(cell) for cell in cells.tolist() if not is_gap(cell)}
    return {
        next((role for role, own in _TYPES.items() if issubclass(k, own)), k.__name__)
        for k in kinds
    }


def _role_of_text(name: Any, cells: Array) -> str:
    """Find the dates that a file leaves as text, and numbers that a blank made text."""
    texts = set(map(_text, set(cells.tolist()))) - {""}
    dates = [text for text in texts if _DATE.match(text)]
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    # Whole numbers may be codes, unless a few odd cells have made text of very many.
    has_blanks = any(isinstance(cell, str) and not cell.strip() for cell in cells)
    n_odd = len(texts) - len(numbers) + has_blanks
    if not (0 < n_odd <= 2 and len(numbers) > _MOST_CODES):
        numbers = [text for text in numbers if "." in text]
    role, found = (TIME, dates) if len(dates) > len(numbers) else (NUMBER, numbers)
    if 2 * len(found) <= len(texts):
        return CATEGORY
    try:
        _as_numbers(cells, role)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The column {name!r} mostly holds {role}s such as {min(found)}, but "
            f"{error}. Convert it, as with pandas.to_datetime or to_numeric; or give "
            "it a categorical dtype."
        ) from None
    return role


def _text(cell: Any) -> str:
    """Return a category as text, which is the same for 1, 1.0, True and "1"."""
    if is_gap(cell):
        return ""
    is_whole = isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer())
    return str(int(cell) if is_whole else cell)


def _as_numbers(cells: Array, role: str) -> Array:
    if cells.dtype == object:
        given = (None if is_gap(cell) else cell for cell in cells.tolist())
        cells = np.fromiter(given, object, len(cells))
    if role == NUMBER:
        if cells.dtype.kind in "Mm":
            raise TypeError("it has times")
        return cells.astype(np.float64)
    if NUMBER in roles_in(cells) and not all(map(is_gap, cells.tolist())):
        raise TypeError("it has numbers")
    if role == DURATION:
        return cells.astype("timedelta64[us]") / np.timedelta64(1, "s")
    if cells.dtype == object:  # `Ids` brings any time zone to UTC
        known = np.flatnonzero(cells != None)  # noqa: E711
        times = (
            datetime.fromisoformat(c) if isinstance(c, str) else c for c in cells[known]
        )
        cells[known] = Ids(np.fromiter(times, object)).keys()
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
