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
        return str(joblib.hash(_canonical_form(data), coerce_mmap=True))
    except PICKLING_ERRORS:
        return None


def _canonical_form(value: Any) -> Any:
    """Convert data to a canonical form for hashing, independent of memory layout."""
    if isinstance(value, tuple):
        return [_canonical_form(item) for item in value]
    if isinstance(value, dict):
        return {key: _canonical_form(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) > _LONG_LIST:
        return _hash_list(value)
    if issparse(value):
        return _parts_of_sparse(value)
    if isinstance(value, np.ma.MaskedArray):
        return _canonical_form((value.data, np.ma.getmaskarray(value)))
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return _hash_list(value.tolist())
        return np.ascontiguousarray(value)
    if hasattr(value, "to_pydict"):  # a pyarrow table
        return _canonical_form((str(value.schema), value.to_pydict()))
    if hasattr(value, "columns") and hasattr(value, "dtypes"):  # a data frame
        columns = columns_of_frame(value)
        names = _hash_list(list(value.columns))
        index = getattr(value, "index", None)
        return _canonical_form((names, index, *columns))
    if hasattr(value, "dtype") and hasattr(value, "to_list"):  # a series or an index
        return _canonical_form(_parts_of_series(value))
    return value


def _parts_of_sparse(matrix: Any) -> tuple[Any, ...]:
    """Return a sparse matrix's shape and CSR arrays, in one order and index dtype."""
    csr = matrix.tocsr()
    if not csr.has_sorted_indices:
        csr = csr.sorted_indices()
    fits_int32 = max(csr.nnz, *csr.shape) <= np.iinfo(np.int32).max
    index_dtype = np.int32 if fits_int32 else np.int64
    indices = csr.indices.astype(index_dtype, copy=False)
    indptr = csr.indptr.astype(index_dtype, copy=False)
    return csr.shape, csr.data, indices, indptr


def _parts_of_series(series: Any) -> tuple[Any, ...]:
    """Return what identifies a series: its dtype, categories and values."""
    # polars shares categories between Categorical columns, so the dtype lists none.
    categories: Any = getattr(series.dtype, "categories", None)
    category_list = categories.to_list() if hasattr(categories, "to_list") else []
    array = column_as_array(series)
    parts = str(series.dtype), _hash_list(category_list), array
    # The name of a categorical dtype does not tell whether it is ordered.
    is_ordered = getattr(series.dtype, "ordered", False)
    # Missing values force a cast to float, which rounds large integers and merges null
    # with NaN. Then the exact values are hashed too.
    may_be_cast = array.dtype.kind == "f" and not isinstance(series.dtype, np.dtype)
    if is_ordered or (may_be_cast and np.isnan(array).any()):
        return *parts, is_ordered, _hash_list(series.to_list())
    return parts


def _hash_list(items: Any) -> str:
    """Return the SHA-256 digest of the pickled items."""
    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled)
    pickler.fast = True  # so that equal items give equal bytes, shared or not
    pickler.dump(items)
    return hashlib.sha256(pickled.getbuffer()).hexdigest()
