"""Recognise data again, and reuse members that were fitted on it."""

import hashlib
import io
import os
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import joblib
import numpy as np
import sklearn
from scipy.sparse import issparse
from sklearn.utils.validation import check_memory

from .._utils.data import take_column
from .._utils.settings import same_settings

T = TypeVar("T")

# Raise this when a change alters what is stored, or which members are fitted.
_CACHE_FORMAT = 3


def recall(memory: Any, compute: Callable[[], T], key: Callable[[], Any]) -> T:
    """Return `compute()`, from `memory` if it has been computed for this key."""
    if memory is None:
        return compute()
    if isinstance(memory, SharedFits):
        return memory.recall(compute, key())
    if isinstance(memory, os.PathLike):
        memory = os.fspath(memory)
    memory = check_memory(memory)
    digest = joblib.hash((_CACHE_FORMAT, sklearn.__version__, key()), coerce_mmap=True)
    return memory.cache(_fitted_members, ignore=["compute"])(digest, compute)


def remember(memory: Any, value: Any, key: Callable[[], Any]) -> None:
    """Store a value, for `recall` to find."""
    recall(memory, lambda: value, key)


def recall_if_known(memory: Any, key: Callable[[], Any]) -> Any:
    """Return what `recall` has stored under a key; None if there is nothing."""

    def give_up() -> None:  # `memory` need have no other method than `cache`
        raise _NotKnown

    try:
        return recall(memory, give_up, key)
    except _NotKnown:
        return None


class _NotKnown(Exception):
    """Ends a look-up without storing anything."""


class SharedFits:
    """A `memory` in RAM, for clones that differ in nothing but their combiner."""

    def __init__(self) -> None:
        self._known: list[tuple[Any, Any]] = []

    def recall(self, compute: Callable[[], T], key: Any) -> T:
        """Return `compute()`, or what it returned before for an equal key."""
        for known, result in self._known:
            if same_settings(known, key):
                return result
        self._known.append((key, compute()))
        return self._known[-1][1]

    def __sklearn_clone__(self) -> "SharedFits":
        return self


def _fitted_members(digest: str, compute: Callable[[], T]) -> T:
    return compute()


def fingerprint(*values: Any) -> str:
    """Hash data by content, whatever its layout in memory."""
    return str(joblib.hash(_content(values), coerce_mmap=True))


def _content(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_content(item) for item in value]
    if isinstance(value, dict):
        return {key: _content(item) for key, item in value.items()}
    if issparse(value):
        value = value.tocsr()
        return value.shape, value.data, value.indices, value.indptr
    if isinstance(value, np.ma.MaskedArray):
        return _content((value.data, np.ma.getmaskarray(value)))
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return _content(value.tolist())
        return np.ascontiguousarray(value)
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        columns = [take_column(value, i) for i in range(value.shape[1])]
        return _content((list(value.columns), getattr(value, "index", None), *columns))
    if hasattr(value, "dtype") and hasattr(value, "to_list"):  # a series or an index
        categories = list(getattr(value.dtype, "categories", ()))
        array, ordered = np.asarray(value), getattr(value.dtype, "ordered", False)
        content = (str(value.dtype), categories, array)
        # Gaps turn a column into floats, which loses large integers and kinds of gap.
        converted = array.dtype.kind == "f" and not isinstance(value.dtype, np.dtype)
        if ordered or (converted and np.isnan(array).any()):
            return _content((*content, ordered, value.to_list()))
        return _content(content)
    if isinstance(value, list):
        # joblib would walk a long list in Python. Fast mode ignores object identity.
        pickler = pickle.Pickler(pickled := io.BytesIO())
        pickler.fast = True
        pickler.dump(value)
        return hashlib.sha256(pickled.getbuffer()).hexdigest()
    return value


def digest_of(*values: Any) -> str | None:
    """Return the `fingerprint`, or None if the values cannot be pickled."""
    try:
        return fingerprint(*values)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        return None


def for_cache(digest: str | None) -> str:
    """Return a digest, which a cache cannot do without."""
    if digest is None:
        raise ValueError("memory needs X and fit parameters that can be pickled.")
    return digest
