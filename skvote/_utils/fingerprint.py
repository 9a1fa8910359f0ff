"""Hash data by its values, and settings with the versions of the code in them."""

import hashlib
import io
import pickle
import sys
from pathlib import PurePath
from types import FunctionType
from typing import Any, NamedTuple

import joblib
import numpy as np
from joblib.hashing import NumpyHasher
from scipy.sparse import issparse

from .data import column_as_array, columns_of_frame

_CANNOT_PICKLE = (
    pickle.PicklingError,
    AttributeError,
    TypeError,
    ValueError,
    RecursionError,
)
# A longer list is taken for data, which joblib would walk item by item in Python.
_LONG_LIST = 100
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Identity(NamedTuple):
    """What tells one model's settings from another's."""

    digest: str
    # Whether all code in them is from installed, versioned packages. Other code may
    # read anything, so equal digests then mean equal models only within one call.
    is_valid_across_calls: bool


def fingerprint(*data: Any) -> str | None:
    """Hash data, whatever its layout in memory; None if it cannot be pickled."""
    try:
        return str(joblib.hash(_values_of(data), coerce_mmap=True))
    except _CANNOT_PICKLE:
        return None


def identify(*settings: Any) -> Identity | None:
    """Hash estimator settings into an `Identity`; None if they cannot be pickled."""
    hasher = _SettingsHasher()
    try:
        return Identity(hasher.hash(settings), hasher.is_valid_across_calls)
    except _CANNOT_PICKLE:
        return None


def installed_version(module: str) -> str | None:
    """Return the version of the installed package that a module is part of, if any."""
    name = module.partition(".")[0]
    package = sys.modules.get(name)
    file = getattr(package, "__file__", None)
    if name == "skvote" or _INSTALL_FOLDERS.intersection(PurePath(file or "").parts):
        return getattr(package, "__version__", None)
    # Check the path too: a user's file may shadow a standard library module.
    is_in_python_install = file is None or file.startswith(
        (sys.base_prefix, sys.base_exec_prefix)
    )
    return (
        sys.version
        if name in sys.stdlib_module_names and is_in_python_install
        else None
    )


class _SettingsHasher(NumpyHasher):
    """joblib's hasher, which also notes where each function and class comes from."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self.is_valid_across_calls = True

    def save(self, obj: Any) -> None:
        """Hash one object, respecting dict order and ignoring frozenset order."""
        if isinstance(obj, FunctionType | type):
            self.save_global(obj)
        elif type(obj) is dict and len(obj) > 1:  # joblib would ignore the order
            super().save(list(obj.items()))
        elif isinstance(obj, frozenset):  # joblib sorts only plain sets
            super().save(set(obj))
        else:
            super().save(obj)

    def save_global(self, obj: Any, name: str | None = None) -> None:
        """Hash a function or class by its module, package version and name.

        Unversioned code is hashed by `id` instead, which is valid for this call only.
        """
        name = name or obj.__qualname__
        module = pickle.whichmodule(obj, name)  # type: ignore[attr-defined]
        version = installed_version(module)
        # A lambda or a nested function has no name that says what it does.
        if version is None or "<" in name or _has_code_of_its_own(obj):
            self.is_valid_across_calls = False
            super().save(id(obj))
        else:
            super().save(f"{module} {version} {name}")


def _has_code_of_its_own(function: Any) -> bool:
    """Return True if a function's code is defined outside any versioned package.

    This detects a user's wrapper that has copied a library function's name.
    """
    written_in = getattr(function, "__globals__", {}).get("__name__")
    return written_in is not None and installed_version(written_in) is None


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
