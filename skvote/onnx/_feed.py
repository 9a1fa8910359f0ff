"""Turn what `predict` takes into what ONNX Runtime takes."""

import re
from dataclasses import replace
from itertools import count
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from .._ballots.read import cells_by_column
from .._utils.data import column_names, take_columns
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import flat_steps
from ..ensemble._forest.encoder import TableEncoder
from ..ensemble._forest.estimator import VotingForestClassifier
from ..ensemble._forest.parsers import (
    CategoryParser,
    DurationParser,
    NumberParser,
    TimeParser,
    cell_text,
    to_builtin,
)
from ..ensemble._forest.tables import reorder_columns
from ._known_columns import KnownColumns
from ._parsers import codes_by_spelling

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
    """Rename the keys as skl2onnx renames inputs: to unique, valid identifiers."""
    renamed: dict[str, Array] = {}
    taken = {"label", "probabilities"}  # by the outputs
    for name, values in arrays.items():
        stem = re.sub(r"^(?=[0-9])", "_", re.sub(r"[^\w+]", "_", name))
        candidates = (f"{stem}{number or ''}" for number in count())
        unique_name = next(name for name in candidates if name not in taken)
        taken.add(unique_name)
        renamed[unique_name] = values
    return renamed


def arrays_for(model: Estimator, X: Data) -> dict[str, Array]:
    """Return X as arrays for ONNX: one per DataFrame column, or else one named "X"."""
    first_step = flat_steps(model)[0]
    known = KnownColumns.of(model)
    if not column_names(X):
        matrix = X.toarray() if issparse(X) else np.asarray(X)
        return {"X": _to_feed(matrix, "X", known)}
    X = _with_columns_of_fit(first_step, X)
    schema = nw.from_native(X, eager_only=True).schema
    # skl2onnx would cut floats to the type of an integer column that comes before them.
    is_all_float32 = all(dtype == nw.Float32 for dtype in schema.values())
    arrays = {}
    for i, (name, dtype) in enumerate(schema.items()):
        column = take_columns(X, np.array([i]))
        [cells] = cells_by_column(column)
        if isinstance(first_step, VotingForestClassifier):
            array = _for_the_forest(first_step.encoder_, i, cells)
        else:
            array = _to_feed(cells, name, known, _has_text_dtype(column, dtype))
        if array.dtype.kind == "f":
            array = array.astype(np.float32 if is_all_float32 else np.float64)
        arrays[name] = array[:, None]
    return arrays


def _with_columns_of_fit(first_step: Estimator, X: Data) -> Data:
    """Return the columns of X that were seen in `fit`, in that order.

    Extra columns are dropped, because a ColumnTransformer accepts them.
    """
    names = list(getattr(first_step, "feature_names_in_", ()))
    if not names:
        return X
    wanted = [i for i, name in enumerate(column_names(X)) if name in names]
    return reorder_columns(take_columns(X, np.array(wanted, np.intp)), names)


def _for_the_forest(encoder: TableEncoder, column: int, cells: Array) -> Array:
    """Convert one column of X to the text or numbers that a forest's graph takes.

    The type comes from the fitted encoder, since a few cells may not reveal it.
    """
    parsers = [parser for parser in encoder.parsers_ if parser.column == column]
    if not parsers:  # the graph does not look at it
        blank = np.array("", object) if encoder.has_text_[column] else 0.0
        return np.full(len(cells), blank)
    first = parsers[0]
    if encoder.has_text_[column]:
        assert isinstance(first, CategoryParser)
        spellings = np.array([*first.codes, _NO_CATEGORY], object)
        return spellings[first.numbers(cells).astype(np.intp)]
    quantity: Any = first.quantity if isinstance(first, CategoryParser) else first
    if isinstance(quantity, TimeParser):  # the graph itself shifts times to their zone
        quantity = replace(quantity, zone="UTC")
    return quantity.numbers(cells)


def _has_text_dtype(column: Data, dtype: Any) -> bool:
    """Return True if a one-column frame has a string or text-categorical dtype.

    The dtype is used because all the values may be missing.
    """
    if not hasattr(column, "iloc"):
        return dtype in (nw.String, nw.Categorical, nw.Enum)
    pandas_dtype = column.dtypes.iloc[0]
    categories = getattr(pandas_dtype, "categories", None)
    if categories is not None:
        return categories.empty or categories.dtype.kind not in "biufMm"
    return bool(dtype == nw.String and pandas_dtype != np.dtype(object))


def _to_feed(
    cells: Array, name: str, known: KnownColumns, is_text: bool = False
) -> Array:
    """Convert cells to text ("" if missing) or numbers (NaN if missing) for ONNX.

    Raise for values that the graph would treat differently from the model.
    """
    is_text |= name != "X" and name in known.text
    numbers = None if is_text else _as_numbers(cells)
    if numbers is None:
        values = cells.ravel().tolist()
        texts = [
            value if isinstance(value, str) else cell_text(to_builtin(value))
            for value in values
        ]
        _refuse_other_spellings(texts, name, known)
        return np.array(texts, dtype=object).reshape(cells.shape)
    # In a plain array, integer categories may share the input with float columns.
    must_be_integers = name in known.fed_as_integers or (
        name != "X" and name in known.integer_categories
    )
    if must_be_integers and (numbers != np.trunc(numbers)).any():
        raise ValueError(
            f"The model knows {name!r} as integer categories, and ONNX would take a "
            "fraction or a gap there for one of them. Give whole numbers."
        )
    if name in known.fed_as_integers:
        return numbers.astype(np.int64)
    return numbers if numbers.dtype == np.float32 else numbers.astype(np.float64)


def _as_numbers(cells: Array) -> Array | None:
    """Return numbers, dates or durations as numbers; and None for anything else."""
    if cells.dtype.kind not in "OU":
        return cells
    values = [v for v in map(to_builtin, cells.ravel().tolist()) if v is not None]
    for parser in (NumberParser(0), TimeParser(0), DurationParser(0)):
        if all(isinstance(value, parser.types) for value in values):
            return parser.numbers(cells.ravel().astype(object)).reshape(cells.shape)
    return None


def _refuse_other_spellings(texts: list[str], name: str, known: KnownColumns) -> None:
    """Raise for a spelling variant that a member forest accepts but ONNX would not.

    The text cannot be normalised here, since other members share the same input.
    """
    for column_name, category in known.forests_categories:
        if column_name != name:
            continue
        codes = codes_by_spelling(category)
        for text in set(texts) - codes.keys():
            if category.read(to_builtin(text)) != category.unknown:
                raise ValueError(
                    f"A forest in the model takes {text!r} in {name!r} for a known "
                    "category, and its export would not. Spell it as in fit."
                )
