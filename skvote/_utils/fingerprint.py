"""Hash data by its values, and the user's functions and classes by their code."""

import hashlib
import io
import pickle
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from joblib.hashing import NumpyHasher
from scipy.sparse import issparse

from .data import columns_of_frame
from .users_code import contents_of, is_users_own

_CANNOT_PICKLE = (
    pickle.PicklingError,
    AttributeError,
    TypeError,
    ValueError,
    RecursionError,
)
# A longer list is taken for data, which joblib would walk item by item in Python.
_LONG_LIST = 100


class Identity(NamedTuple):
    """What tells one model's settings from another's."""

    digest: str  # covers the versions of the libraries that it uses
    code: list[Any]  # the user's own functions and classes in it, in a fixed order


def fingerprint(*values: Any) -> str | None:
    """Hash values, whatever their layout in memory; None if they cannot be pickled."""
    return _Hasher([], set()).digest(values)


def identify(*values: Any) -> Identity | None:
    """Return the identity of values that hold models; None if they have no hash."""
    hasher = _Hasher([], set())
    if (digest := hasher.digest(values)) is None:
        return None
    versions = {
        name: str(getattr(sys.modules.get(name), "__version__", ""))
        for name in sorted(hasher.libraries)
    }
    return Identity(str(fingerprint(digest, versions)), hasher.code)


class _Hasher(NumpyHasher):
    """joblib's hasher, which knows a function or class only by its name."""

    def __init__(self, code: list[Any], libraries: set[str]) -> None:
        super().__init__(coerce_mmap=True)
        self.code, self.libraries = code, libraries

    def digest(self, value: Any) -> str | None:
        try:
            return str(self.hash(_values_of(value)))
        except _CANNOT_PICKLE:
            return None

    def save(self, obj: Any) -> None:
        if isinstance(obj, FunctionType | type):
            obj = self._code_of(obj)
        elif isinstance(obj, ModuleType):
            obj = obj.__name__
        elif callable(obj) and hasattr(obj, "cache_info"):  # from `functools.cache`
            obj = [obj.__wrapped__]
        elif type(obj) is dict and len(obj) > 1:  # joblib would ignore the order
            obj = list(obj.items())
        elif isinstance(obj, frozenset):  # joblib sorts only plain sets
            obj = set(obj)
        elif hasattr(obj, "shape"):
            obj = _values_of(obj)
        super().save(obj)

    def _code_of(self, obj: Any) -> Any:
        if not is_users_own(obj):
            self.libraries.add(str(obj.__module__).partition(".")[0])
            return obj
        if obj in self.code:
            return self.code.index(obj)
        self.code.append(obj)
        return _CodeHasher(self.code, self.libraries).hash(contents_of(obj))


class _CodeHasher(_Hasher):
    """Passes over what code uses but cannot be pickled, such as a lock or a file."""

    def save(self, obj: Any) -> None:
        with suppress(*_CANNOT_PICKLE):
            super().save(obj)


def _values_of(value: Any) -> Any:
    """Return data in one form, whatever its layout; and anything else as it is."""
    if isinstance(value, tuple):
        return [_values_of(item) for item in value]
    if isinstance(value, dict):
        return {key: _values_of(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) > _LONG_LIST:
        return _hash_list(value)
    if issparse(value):
        value = value.tocsr()
        value = value if value.has_sorted_indices else value.sorted_indices()
        small = np.int32 if max(value.nnz, *value.shape) < 2**31 else np.int64
        where = (a.astype(small, copy=False) for a in (value.indices, value.indptr))
        return value.shape, value.data, *where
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
        names, index = _hash_list(list(value.columns)), getattr(value, "index", None)
        return _values_of((names, index, *columns))
    if hasattr(value, "dtype") and hasattr(value, "to_list"):
        return _values_of(_parts_of_series(value))
    return value


def _parts_of_series(series: Any) -> tuple[Any, ...]:
    # A polars Categorical has no list of its own: all its columns share one.
    own: Any = getattr(series.dtype, "categories", None)
    categories = own.to_list() if hasattr(own, "to_list") else []
    array, ordered = np.asarray(series), getattr(series.dtype, "ordered", False)
    parts = str(series.dtype), _hash_list(categories), array
    # Gaps turn a column into floats, which loses large integers and kinds of gap.
    converted = array.dtype.kind == "f" and not isinstance(series.dtype, np.dtype)
    if ordered or (converted and np.isnan(array).any()):
        return *parts, ordered, _hash_list(series.to_list())
    return parts


def _hash_list(items: Any) -> str:
    pickler = pickle.Pickler(pickled := io.BytesIO())
    pickler.fast = True  # so that equal items give equal bytes, shared or not
    pickler.dump(items)
    return hashlib.sha256(pickled.getbuffer()).hexdigest()
