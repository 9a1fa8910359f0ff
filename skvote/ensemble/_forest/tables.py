"""Bring the forest's X into the shape and the order of columns that it had in `fit`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from ..._utils.data import as_sliceable, take_columns
from ..._utils.labels import check_same_names
from ..._utils.types import Data


def as_table(X: Data) -> Data:
    """Return a frame, a sparse matrix or a two-dimensional array."""
    X = as_sliceable(X)
    if not hasattr(X, "shape"):  # numpy would make text of the numbers beside any text
        X = np.asarray(X, dtype=object)
    if len(X.shape) != 2:
        check_array(np.zeros(X.shape))  # raises, in scikit-learn's usual words
    return X


def with_names_of_one_type(X: Data) -> Data:
    """Convert mixed-type column names to strings, as scikit-learn requires."""
    if not hasattr(X, "iloc") or len({isinstance(name, str) for name in X.columns}) < 2:
        return X
    return X.set_axis(list(map(str, X.columns)), axis=1)


def reorder_columns(frame: Data, names: list[Any]) -> Data:
    """Reorder the columns of `frame` to `names`, comparing the names as strings."""
    if hasattr(frame, "iloc"):  # pandas
        frame_names = frame.columns.tolist()
    else:
        frame_names = nw.from_native(frame).columns
    if frame_names == names:
        return frame
    frame_names, names = list(map(str, frame_names)), list(map(str, names))
    check_same_names(frame_names, names, "X must have the columns that it had in fit")
    if len(frame_names) > len(names):
        raise ValueError("X must not have two columns of the same name.")
    position = {name: i for i, name in enumerate(frame_names)}
    return take_columns(frame, np.array([position[name] for name in names]))
