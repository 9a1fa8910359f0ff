"""Class labels: keep their values, and find their columns."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .types import Array

# A message cuts its lists short, so that it stays readable.
N_SHOWN = 12
N_CLASSES_SHOWN = 20


def as_labels(values: Any, name: str) -> Array:
    """Return labels as an array, without merging or re-typing any of them.

    They must be all strings or all numbers. Errors call them `name`.
    """
    is_array_like = hasattr(values, "__array__")
    # Left to itself, numpy would turn the list [1, "a"] into strings.
    labels = np.asarray(values, dtype=None if is_array_like else object)
    if labels.dtype.kind in "OT":  # objects, or numpy's variable-width strings
        items = labels.ravel().tolist()
        label_types = set(map(type, items))
        if all(issubclass(label_type, str) for label_type in label_types):
            # An array keeps its strings as objects; a list gets numpy's string dtype.
            return labels.astype(object if is_array_like else str)
        _check_all_numbers(label_types, name)
        labels = lossless_array(items).reshape(labels.shape)
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise ValueError(f"Input {name} contains NaN: labels must not be missing.")
    return labels


def _check_all_numbers(label_types: set[type], name: str) -> None:
    """Raise unless every type among the labels called `name` is a real number."""
    if all(issubclass(label_type, Real | np.bool_) for label_type in label_types):
        return
    type_names = sorted(label_type.__name__ for label_type in label_types)
    raise ValueError(
        f"Unknown label type: {name} must be all strings or all numbers, "
        f"with none missing; found {', '.join(type_names)}."
    )


def lossless_array(items: list[Any]) -> Array:
    """Return the items in numpy's choice of dtype, or as objects if it alters any."""
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    array = np.array(items)
    exact = all(
        stored == item or item != item  # NaN differs from itself
        for stored, item in zip(array.tolist(), items, strict=True)
    )
    return array if exact else np.array(items, dtype=object)


def check_target(y: ArrayLike | None) -> Array:
    """Return y as one class label per sample."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        raise ValueError("y must hold one label per sample, not a sparse matrix.")
    labels = as_labels(y, "y")
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise ValueError(
            f"y must hold one label per sample; got shape {labels.shape}. For "
            "multilabel targets, wrap the ensemble in MultiOutputClassifier."
        )
    labels = column_or_1d(labels, warn=True)
    if labels.dtype.kind == "f":
        assert_all_finite(labels, input_name="y")
        if type_of_target(labels) == "continuous":
            raise ValueError("Unknown label type: continuous. y must hold classes.")
    return labels


def check_classes(classes: ArrayLike) -> Array:
    """Return a read-only copy of distinct labels."""
    checked = as_labels(classes, "classes").copy()
    if checked.ndim != 1 or len(set(checked.tolist())) < len(checked):
        raise ValueError(f"classes must list each label once; got {classes!r}.")
    checked.flags.writeable = False
    return checked


def union_of_labels(label_sets: Iterable[Any], name: str) -> Array:
    """Return every label of the sets once, sorted. Errors call the sets `name`."""
    arrays = [as_labels(labels, name) for labels in label_sets]
    if len({array.dtype for array in arrays}) <= 1:
        return np.unique(np.concatenate(arrays))
    # `concatenate` would cast to one dtype, which can change labels or merge them.
    all_labels = [label for array in arrays for label in array.tolist()]
    return np.unique(as_labels(all_labels, name))


def label_positions(labels: ArrayLike, classes: Array, owner: str) -> Array:
    """Return the position of each label in `classes`, which need not be sorted.

    The error for an unknown label starts with `owner`, the source of the labels.
    """
    labels = np.asarray(labels)
    position = {label: i for i, label in enumerate(classes.tolist())}
    try:
        columns = list(map(position.__getitem__, labels.ravel().tolist()))
    except KeyError as error:
        raise ValueError(
            f"{owner} has the label {error.args[0]!r}, which is not among the "
            f"classes {np.array2string(classes, threshold=N_CLASSES_SHOWN)}."
        ) from None
    return np.array(columns, dtype=np.intp).reshape(labels.shape)


def class_index_dtype(n_classes: int) -> np.dtype[Any]:
    """Return the smallest dtype that holds every integer from -1 to `n_classes`."""
    return np.min_scalar_type(-n_classes - 1)


def is_auto(value: Any) -> bool:
    """Return True for the string "auto". Unlike ==, this is safe for arrays."""
    return isinstance(value, str) and value == "auto"


def escape_unprintable(text: str) -> str:
    """Escape line breaks and control characters, so that a label stays on its line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def same_labels(a: Any, b: Any) -> bool:
    """Return True if two sequences have the same labels in the same order."""
    # Compare as lists: numpy 1.24 warns when comparing strings with numbers.
    return a is b or np.asarray(a).tolist() == np.asarray(b).tolist()


def check_same_names(actual: list[Any], expected: list[Any], rule: str) -> None:
    """Raise if `actual` and `expected` differ as sets; `rule` starts the message."""
    actual_set, expected_set = set(actual), set(expected)
    differences = {
        "missing": [name for name in expected if name not in actual_set],
        "new": [name for name in actual if name not in expected_set],
    }
    listed = [
        f"{what}: {names[:N_SHOWN]}" for what, names in differences.items() if names
    ]
    if listed:
        raise ValueError(f"{rule}, but some are {'; '.join(listed)}.")


def short_listing(items: list[str]) -> str:
    """Join items with commas, and cut a long list short."""
    more = len(items) - N_SHOWN
    return ", ".join(items[:N_SHOWN]) + (f" and {more} more" if more > 0 else "")


def is_among(labels: Array, classes: Array) -> Array:
    """Return a mask of the labels in `classes`. Unlike `np.isin`, 1 is not "1"."""
    distinct, codes = np.unique(labels, return_inverse=True)
    known = set(classes.tolist())
    return np.array([label in known for label in distinct.tolist()], dtype=bool)[codes]
