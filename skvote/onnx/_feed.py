"""Turn what `predict` takes into what ONNX Runtime takes."""

import re
from dataclasses import replace
from itertools import count
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import TargetEncoder

from .._ballots.read import cells_of
from .._utils.data import column_names, take_columns
from .._utils.resolve import steps_of
from .._utils.types import Array, Data, Estimator
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._forest.encoder import TableEncoder
from ..ensemble._forest.estimator import VotingForestClassifier
from ..ensemble._forest.readings import Category, Number, Seconds, Time, plain, text_of
from ..ensemble._forest.tables import by_name

_NO_CATEGORY = "<not a known category>"


def inputs(model: Estimator, X: Data) -> dict[str, Array]:
    """Return the dict that ONNX Runtime takes, for a model that `export` has converted.

    For a forest, it parses dates and numbers from text, and respells each category as
    the forest knows it. So the export answers as the forest does.

    Parameters
    ----------
    model : estimator
        The fitted model, as it was given to `export`.
    X : array-like or DataFrame
        Samples, as for ``model.predict``.

    Returns
    -------
    dict of str to ndarray
        By the names of the graph's inputs.

    Examples
    --------
    >>> import pandas as pd
    >>> import skvote.onnx
    >>> X = pd.DataFrame({"unit price": ["$4.50", "$1,200"], "sky": ["sun", "rain"]})
    >>> model = skvote.VotingForestClassifier(7).fit(X, [0, 1])
    >>> skvote.onnx.inputs(model, X[1:])
    {'unit_price': array([[1200.]]), 'sky': array([['rain']], dtype=object)}
    """
    return respelt(arrays_for(model, X))


def respelt(arrays: dict[str, Array]) -> dict[str, Array]:
    """Rename the inputs as skl2onnx does: to distinct identifiers."""
    found: dict[str, Array] = {}
    taken = {"label", "probabilities"}  # by the outputs
    for name, values in arrays.items():
        stem = re.sub(r"^(?=[0-9])", "_", re.sub(r"[^\w+]", "_", name))
        names = (f"{stem}{number or ''}" for number in count())
        taken.add(free := next(name for name in names if name not in taken))
        found[free] = values
    return found


def arrays_for(model: Estimator, X: Data) -> dict[str, Array]:
    """Return each named column of a frame, or else all of X under the name "X"."""
    first, integers = steps_of(model)[0], _integer_columns(model)
    if not column_names(X):
        return {
            "X": _to_feed(
                X.toarray() if issparse(X) else np.asarray(X), "X" in integers
            )
        }
    if isinstance(first, VotingForestClassifier) and hasattr(
        first, "feature_names_in_"
    ):
        X = by_name(X, first.encoder_.names_)
    schema = nw.from_native(X, eager_only=True).schema
    # skl2onnx would cut floats to the type of an integer column that comes before them.
    is_single = all(dtype == nw.Float32 for dtype in schema.values())
    arrays = {}
    for i, (name, dtype) in enumerate(schema.items()):
        [cells] = cells_of(column := take_columns(X, np.array([i])))
        if isinstance(first, VotingForestClassifier):
            fed = _for_the_forest(first.encoder_, i, cells)
        else:
            fed = _to_feed(cells, name in integers, _holds_text(column, dtype))
        if fed.dtype.kind == "f":
            fed = fed.astype(np.float32 if is_single else np.float64)
        arrays[name] = fed[:, None]
    return arrays


def _for_the_forest(encoder: TableEncoder, column: int, cells: Array) -> Array:
    """Go by what the column was in `fit`, since a few cells may not show that."""
    readings = [reading for reading in encoder.readings_ if reading.column == column]
    if not readings:  # the graph does not look at it
        blank = np.array("", object) if encoder.has_text_[column] else 0.0
        return np.full(len(cells), blank)
    first = readings[0]
    if encoder.has_text_[column]:
        assert isinstance(first, Category)
        spellings = np.array([*first.codes, _NO_CATEGORY], object)
        return spellings[first.numbers(cells).astype(np.intp)]
    quantity: Any = first.quantity if isinstance(first, Category) else first
    if isinstance(quantity, Time):  # the graph itself shifts times to their zone
        quantity = replace(quantity, zone="UTC")
    return quantity.numbers(cells)


def _holds_text(column: Data, dtype: Any) -> bool:
    """Go by the type of a frame's one column, since its cells may all be gaps."""
    if dtype in (nw.Categorical, nw.Enum):
        categories = (
            getattr(column.dtypes.iloc[0], "categories", None)
            if hasattr(column, "iloc")
            else None
        )
        return categories is None or categories.dtype.kind not in "biufMm"
    return bool(dtype == nw.String)


def _to_feed(cells: Array, as_integers: bool, is_text: bool = False) -> Array:
    """Return what a user would feed: text with "" for a null, or numbers with NaN."""
    if cells.dtype.kind in "OU":
        values = cells.ravel().tolist()
        known = [value for value in map(plain, values) if value is not None]
        for reading in (Number(0), Time(0), Seconds(0)):
            if not is_text and all(isinstance(value, reading.types) for value in known):
                cells = reading.numbers(cells.ravel().astype(object)).reshape(
                    cells.shape
                )
                break
        else:
            texts = [v if isinstance(v, str) else text_of(plain(v)) for v in values]
            return np.array(texts, dtype=object).reshape(cells.shape)
    if as_integers:
        return cells.astype(np.int64)
    return cells if cells.dtype == np.float32 else cells.astype(np.float64)


def _integer_columns(part: Any) -> set[str]:
    """Name the inputs that some `TargetEncoder` in a fitted model takes as integers."""
    if isinstance(part, TargetEncoder) and hasattr(part, "categories_"):
        names = getattr(part, "feature_names_in_", ["X"] * part.n_features_in_)
        pairs = zip(names, part.categories_, strict=True)
        return {name for name, known in pairs if known.dtype.kind in "iu"}
    if isinstance(part, BaseVotingClassifier):
        part = part.estimators_ if part.__sklearn_is_fitted__() else []
    elif isinstance(part, BaseEstimator):
        part = list(vars(part).values())
    if isinstance(part, list | tuple):
        return set().union(*map(_integer_columns, part))
    return set()
