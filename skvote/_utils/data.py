"""Slice X without changing its container."""

import re
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.utils import _safe_indexing, check_array

from .types import ALL, Array, Data, Index

# Validation data, and lists of columns or classes, may be as long as X by chance.
_NEVER_PER_SAMPLE = re.compile(
    r"(^|_)(e?val|valid|validation)(_|$)|^feature_(name|weights)$"
    r"|^(cat|categorical|text|embedding)_features?$|^callbacks$"
)


def as_sliceable(X: Data) -> Data:
    """Return X in a form that supports row indexing, converting only if needed."""
    if issparse(X):
        return X.tocsr()
    if isinstance(X, tuple):
        return list(X)
    is_collection = hasattr(X, "__array__") or hasattr(X, "__len__")
    if isinstance(X, str | bytes | Mapping) or not is_collection:
        raise TypeError(f"X must hold one item per sample; got {type(X).__name__}.")
    return X if hasattr(X, "__getitem__") else np.asarray(X)


def n_rows(X: Data) -> int:
    """Count the samples."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def is_frame(X: Any) -> bool:
    """Return True for a frame of pandas, polars, pyarrow or the like."""
    kind = type(X)  # pandas is asked about first, since narwhals takes a while
    return hasattr(kind, "columns") and (hasattr(kind, "iloc") or is_into_dataframe(X))


def column_names(X: Data) -> list[str]:
    """Return the names of a frame's columns, if they are all strings."""
    if hasattr(X, "iloc"):  # pandas itself is quicker, which matters for one row
        names = X.columns.tolist() if X.ndim == 2 else []
    else:
        names = nw.from_native(X).columns if is_frame(X) else []
    return names if all(isinstance(name, str) for name in names) else []


def is_ragged(X: Data) -> bool:
    """Return True for rows of unequal length, such as lists of tokens."""
    if not isinstance(X, list) or not isinstance(X[0], list | tuple | np.ndarray):
        return False
    return len(set(map(len, X))) > 1


def holds_tokens(X: Data) -> bool:
    """Return True if X is a list of rows of strings."""
    if not isinstance(X, list) or not isinstance(X[0], list | tuple):
        return False
    return all(isinstance(item, str) for item in X[0])


def take_rows(X: Data, rows: Index) -> Data:
    """Select rows of an array, sparse matrix, frame or list, keeping its type."""
    by_position = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
    if by_position and is_numeric_2d_ndarray(X) and X.flags.c_contiguous:
        return X.take(rows, axis=0)  # for short rows, several times as quick as X[rows]
    is_pandas = hasattr(X, "iloc")
    if hasattr(X, "ndim") and not is_pandas:  # a dense or sparse array
        return X[rows]
    if is_frame(X) and not is_pandas:
        positions = np.arange(len(X))[rows]
        return nw.from_native(X)[positions].to_native()
    return _safe_indexing(X, rows)


def take_columns(X: Data, columns: Array) -> Data:
    """Select features, into a new container."""
    if isinstance(X, list):
        return [[row[i] for i in columns] for row in X]
    if not is_frame(X):
        return X[:, columns]
    frame = nw.from_native(X, eager_only=True)
    names = np.fromiter(frame.columns, object)[columns].tolist()
    if len(set(names)) == len(names):
        return frame[:, columns.tolist()].to_native()
    # Frames cannot hold a name twice, so a column drawn again gets a suffix.
    repeats = [names[:i].count(name) for i, name in enumerate(names)]
    renamed = [
        frame.get_column(name).alias(f"{name}__{repeat}" if repeat else str(name))
        for name, repeat in zip(names, repeats, strict=True)
    ]
    return frame.select(renamed).to_native()


def copy_X_for_member(X: Data, columns: Array | None) -> Data:
    """Return a copy of X, or of its `columns`, that a member may safely overwrite."""
    if columns is not None:
        return take_columns(X, columns)
    if isinstance(X, np.ndarray):
        return X.copy(order="K")  # in the same memory layout
    return X.copy() if hasattr(X, "copy") else X


def take_params(
    params: Mapping[str, Any], rows: Array, n_samples: int
) -> dict[str, Any]:
    """Return the fit parameters, with those that are per sample cut down to `rows`."""
    taken = dict(params)
    for name, value in params.items():
        if _is_per_sample(name, value, n_samples):
            taken[name] = take_rows(as_sliceable(value), rows)
    return taken


def _is_per_sample(name: str, value: Any, n_samples: int) -> bool:
    """Return True if the fit parameter `name` holds one value for each sample."""
    name_without_steps = name.split("__")[-1]
    if _NEVER_PER_SAMPLE.search(name_without_steps):  # such as X_val or cat_features
        return False
    is_sequence = isinstance(value, list | tuple) or getattr(value, "shape", ()) != ()
    return is_sequence and n_rows(value) == n_samples


def numeric_or_none(X: Data) -> Any:
    """Return a float copy of X with infinities as NaN; None if X is not numeric."""
    try:
        matrix = check_array(
            X, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
        cell_types = set(map(type, matrix.flat)) if matrix.dtype == object else set()
        is_number_or_object = matrix.dtype.kind in "biufO"
        # `astype` would read a string such as "1" as a number.
        if not is_number_or_object or str in cell_types:
            return None
        matrix = matrix.astype(np.float64)
    except (TypeError, ValueError):
        return None
    values = matrix.data if issparse(matrix) else matrix
    values[np.isinf(values)] = np.nan
    return matrix


def with_dense_columns(X: Data) -> Data:
    """Densify a pandas frame of sparse columns; return anything else unchanged."""
    return X.sparse.to_dense() if hasattr(X, "sparse") else X


def is_numeric_2d_ndarray(X: Data) -> bool:
    """Return True for a two-dimensional numpy array of real numbers."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"


def as_float_matrix(X: Data, dtypes: tuple[type, ...], allow_nan: bool) -> Array:
    """Validate a dense X as a C-ordered matrix of one of `dtypes`.

    Any other dtype is converted to `dtypes[0]`.
    """
    values = X.to_numpy() if hasattr(X, "to_numpy") else X
    # A fast path, since check_array would take longer than predicting a row.
    if is_numeric_2d_ndarray(values):
        dtype = None if values.dtype in dtypes else dtypes[0]
        with np.errstate(over="ignore"):  # overflow gives infinity, refused below
            matrix = np.ascontiguousarray(values, dtype)
        if np.isfinite(matrix).all():
            return matrix
    finite = "allow-nan" if allow_nan else True
    X = with_dense_columns(X)
    return check_array(
        X, dtype=list(dtypes), order="C", ensure_all_finite=finite, input_name="X"
    )


def columns_of_frame(frame: Data) -> list[Any]:
    """Return a frame's columns, each as a series of its own library."""
    if hasattr(frame, "iloc"):  # narwhals refuses names that repeat
        return [column for _, column in frame.items()]
    return [column.to_native() for column in nw.from_native(frame).iter_columns()]


def column_as_array(series: Any) -> Array:
    """Return a series of any library as an array. numpy has no 128-bit integers."""
    if str(getattr(series, "dtype", "")) in ("Int128", "UInt128"):
        return np.array(series.to_list(), dtype=object)
    return np.asarray(series)


def rows_within_memory(budget: float, bytes_per_row: float) -> int:
    """Return how many rows fit in `budget` bytes and in `working_memory`."""
    limit = min(budget, get_config()["working_memory"] * 2**20)
    return max(1, int(limit // bytes_per_row))


def take_rows_for_model(X: Data, rows: Array, train: Array, pairwise: bool) -> Data:
    """Select `rows` of X, as input for a model that is fitted on the `train` rows."""
    if pairwise:  # X is a kernel or distances, with a column for each sample
        return X[rows][:, train]
    return take_rows(X, rows)


def as_index(index: Any, length: int) -> Index:
    """Return a slice as it is, and a mask or positions as an array of positions."""
    if isinstance(index, slice):
        return index
    index = np.atleast_1d(index)
    if index.dtype == bool:
        return np.arange(length)[index]  # this checks the length of the mask
    # Refuse floats, except in an empty list, to which numpy gives that dtype.
    return index.astype(np.intp, casting="safe" if index.size else "unsafe")


def reproducible_subsample(n_rows: int, most: int) -> Index:
    """Return a reproducible, sorted random subset of at most `most` row positions."""
    if n_rows <= most:
        return ALL
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:most])
