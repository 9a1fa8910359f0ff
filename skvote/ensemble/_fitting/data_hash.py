"""Hash data by its values, so that a fit can recognise the data of an earlier one."""

import hashlib
import io
import pickle
from typing import Any

import joblib
import numpy as np
from scipy.sparse import issparse

from ..._utils.data import column_as_array, columns_of_frame
from ..._utils.settings_hash import PICKLING_ERRORS

# A longer list is taken for data, which joblib would walk item by item in Python.
_LONG_LIST = 100


def hash_data(*data: Any) -> str | None:
    """Hash data, whatever its layout in memory; None if it cannot be pickled."""
    try:
        return str(joblib.hash(_values_of(data), coerce_mmap=True))
    except PICKLING_ERRORS:
        return None


def _values_of(value: Any) -> Any:
    """Convert data to a canonical form for hashing, independent of memory layout."""
    if isinstance(value, tuple):
        return [_values_of(item) for item in value]
    if isinstance(value, dict):
        return {key: _values_of(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) > _LONG_LIST:
        return _hash_list(value)
    if issparse(value):
        value = value.tocsr()
        value = value if value.has_sorted_indices else value.sorted_indices()
        index_dtype = np.int32 if max(value.nnz, *value.shape) < 2**31 else np.int64
        positions = (
            array.astype(index_dtype, copy=False)
            for array in (value.indices, value.indptr)
        )
        return value.shape, value.data, *positions
    if isinstance(value, np.ma.MaskedArray):
        return _values_of((value.data, np.ma.getmaskarray(value)))
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return _hash_list(value.tolist())
        return np.ascontiguousarray(value)
    if hasattr(value, "to_pydict"):  # a pyarrow table
        return _values_of((str(value.schema), value.to_pydict()))
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        columns = columns_of_frame(value)
        names = _hash_list(list(value.columns))
        index = getattr(value, "index", None)
        return _values_of((names, index, *columns))
    if hasattr(value, "dtype") and hasattr(value, "to_list"):
        return _values_of(_parts_of_series(value))
    return value


def _parts_of_series(series: Any) -> tuple[Any, ...]:
    """Return what identifies a series: its dtype, categories and values."""
    # polars shares categories between Categorical columns, so the dtype lists none.
    dtype_categories: Any = getattr(series.dtype, "categories", None)
    categories = (
        dtype_categories.to_list() if hasattr(dtype_categories, "to_list") else []
    )
    array = column_as_array(series)
    ordered = getattr(series.dtype, "ordered", False)
    parts = str(series.dtype), _hash_list(categories), array
    # Missing values force a cast to float, which rounds large integers and merges null
    # with NaN.
    is_cast_to_float = array.dtype.kind == "f" and not isinstance(
        series.dtype, np.dtype
    )
    if ordered or (is_cast_to_float and np.isnan(array).any()):
        return *parts, ordered, _hash_list(series.to_list())
    return parts


def _hash_list(items: Any) -> str:
    """Return the SHA-256 digest of the pickled items."""
    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled)
    pickler.fast = True  # so that equal items give equal bytes, shared or not
    pickler.dump(items)
    return hashlib.sha256(pickled.getbuffer()).hexdigest()
