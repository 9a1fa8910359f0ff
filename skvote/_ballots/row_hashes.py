"""Hash the rows of any X, so that equal ones can be found quickly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._utils.data import column_as_array, columns_of_frame, is_frame, is_ragged, n_rows
from .._utils.types import Array, Data


def splitmix64(values: Array) -> Array:
    """Scramble 64-bit integers with SplitMix64 (Steele, Lea and Flood, 2014)."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def row_hashes(X: Data) -> Array:
    """Return a 64-bit hash of each row of X; equal rows get equal hashes."""
    hashes = np.zeros(n_rows(X), np.uint64)
    if issparse(X):
        # Sum a hash of each (value, column), ignoring any zeros that are stored.
        coo = X.tocoo()
        cell_hashes = splitmix64(
            _cells_as_uint64(coo.data) + splitmix64(coo.col.astype(np.uint64))
        )
        is_nonzero = coo.data != 0
        np.add.at(hashes, coo.row[is_nonzero], cell_hashes[is_nonzero])
        return hashes
    for column in _columns_of(X):
        hashes = splitmix64(hashes + _cells_as_uint64(column))
    return hashes


def _columns_of(X: Data) -> Sequence[Any]:
    """Return the columns of X; a list of texts or ragged rows is one column."""
    if is_frame(X):
        return list(map(column_as_array, columns_of_frame(X)))
    if isinstance(X, list) and (is_ragged(X) or isinstance(X[0], str)):
        return [X]
    return list(np.asarray(X).reshape(n_rows(X), -1).T)


def _cells_as_uint64(column: Any) -> Array:
    """Return a uint64 per cell: the bits of a number or time, else a text hash."""
    kind = column.dtype.kind if isinstance(column, np.ndarray) else "O"
    is_number_or_time = kind in "biufmM"
    if is_number_or_time:
        return column.astype(np.float64 if kind == "f" else np.int64).view(np.uint64)
    texts = (cell if isinstance(cell, str) else _as_text(cell) for cell in column)
    return np.fromiter(map(hash, texts), np.int64).view(np.uint64)


def _as_text(item: Any) -> str:
    """Return a repr in which no array is cut short."""
    return repr(item.tolist() if isinstance(item, np.ndarray) else item)
