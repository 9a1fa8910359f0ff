"""Turn what `predict` takes into what ONNX Runtime takes."""

import re
from collections.abc import Iterator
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
    return with_onnx_input_names(input_arrays(model, X))


def with_onnx_input_names(arrays: dict[str, Array]) -> dict[str, Array]:
    """Rename the keys as skl2onnx renames inputs: to unique, valid identifiers."""
    renamed: dict[str, Array] = {}
    taken = {"label", "probabilities"}  # by the outputs
    for name, values in arrays.items():
        stem = re.sub(r"[^\w+]", "_", name)
        stem = re.sub(r"^(?=[0-9])", "_", stem)  # it may not start with a digit
        candidates = (f"{stem}{number or ''}" for number in count())
        unique_name = next(name for name in candidates if name not in taken)
        taken.add(unique_name)
        renamed[unique_name] = values
    return renamed


def input_arrays(model: Estimator, X: Data) -> dict[str, Array]:
    """Return X as arrays for ONNX: one per DataFrame column, or else one named "X"."""
    if not column_names(X):
        matrix = X.toarray() if issparse(X) else np.asarray(X)
        return {"X": _as_text_or_numbers(matrix, "X", KnownColumns.from_model(model))}
    first_step = flat_steps(model)[0]
    X = _with_columns_of_fit(first_step, X)
    schema = nw.from_native(X, eager_only=True).schema
    if isinstance(first_step, VotingForestClassifier):
        columns = _columns_for_forest(first_step.encoder_, X, schema)
    else:
        columns = _columns_for_other_models(KnownColumns.from_model(model), X, schema)
    # Floats share one type, since skl2onnx casts columns to an earlier column's type.
    is_all_float32 = all(dtype == nw.Float32 for dtype in schema.values())
    float_type = np.float32 if is_all_float32 else np.float64
    arrays = {}
    for name, column in zip(schema, columns, strict=True):
        is_float = column.dtype.kind == "f"
        arrays[name] = (column.astype(float_type) if is_float else column)[:, None]
    return arrays


def _columns_for_forest(
    encoder: TableEncoder, X: Data, schema: nw.Schema
) -> Iterator[Array]:
    """Yield each column of a frame as the text or numbers that a forest takes."""
    for position in range(len(schema)):
        [cells] = cells_by_column(take_columns(X, np.array([position])))
        yield _parsed_as_in_fit(encoder, position, cells)


def _columns_for_other_models(
    known: KnownColumns, X: Data, schema: nw.Schema
) -> Iterator[Array]:
    """Yield each column of a frame as text or numbers, by its dtype and its cells."""
    for position, (name, dtype) in enumerate(schema.items()):
        column = take_columns(X, np.array([position]))
        [cells] = cells_by_column(column)
        yield _as_text_or_numbers(cells, name, known, _has_text_dtype(column, dtype))


def _with_columns_of_fit(first_step: Estimator, X: Data) -> Data:
    """Return the columns of X that were seen in `fit`, in that order.

    Extra columns are dropped, because a ColumnTransformer accepts them.
    """
    names = list(getattr(first_step, "feature_names_in_", ()))
    if not names:
        return X
    wanted = [i for i, name in enumerate(column_names(X)) if name in names]
    return reorder_columns(take_columns(X, np.array(wanted, np.intp)), names)


def _parsed_as_in_fit(encoder: TableEncoder, column: int, cells: Array) -> Array:
    """Parse the cells of one column: to known spellings if text, or else to numbers.

    The type comes from the fitted encoder, since a few cells may not reveal it.
    """
    parsers = [parser for parser in encoder.parsers_ if parser.column == column]
    if not parsers:  # the graph does not look at it
        blank = np.array("", object) if encoder.has_text_[column] else 0.0
        return np.full(len(cells), blank)
    parser = parsers[0]  # a CategoryParser, if the column has one
    if encoder.has_text_[column]:
        assert isinstance(parser, CategoryParser)
        spelling_by_code = np.array([*parser.codes, _NO_CATEGORY], object)
        codes = parser.numbers(cells).astype(np.intp)
        return spelling_by_code[codes]
    value_parser: Any = parser
    if isinstance(parser, CategoryParser):  # its categories spell numbers or times
        value_parser = parser.quantity
    if isinstance(value_parser, TimeParser):  # the graph shifts times to their zone
        value_parser = replace(value_parser, zone="UTC")
    return value_parser.numbers(cells)


def _has_text_dtype(column: Data, dtype: Any) -> bool:
    """Return True if a one-column frame has a string or text-categorical dtype.

    It goes by `dtype`, the column's narwhals dtype, since all cells may be missing.
    """
    if not hasattr(column, "iloc"):  # outside pandas, categories are taken for text
        return dtype in (nw.String, nw.Categorical, nw.Enum)
    pandas_dtype = column.dtypes.iloc[0]
    categories = getattr(pandas_dtype, "categories", None)
    if categories is not None:
        are_numbers_or_times = categories.dtype.kind in "biufMm"
        return categories.empty or not are_numbers_or_times
    # narwhals may call an object column String, though it can hold anything.
    return bool(dtype == nw.String and pandas_dtype != np.dtype(object))


def _as_text_or_numbers(
    cells: Array, name: str, known: KnownColumns, has_text_dtype: bool = False
) -> Array:
    """Convert the input `name` to text ("" if missing) or numbers (NaN if missing).

    Raise for values that the graph would treat differently from the model.
    """
    # The input "X" is a whole matrix, so one encoded column says nothing of the rest.
    is_one_column = name != "X"
    is_text = has_text_dtype or (is_one_column and name in known.text)
    numbers = None if is_text else _as_numbers(cells)
    if numbers is None:
        texts = [_as_text(cell) for cell in cells.ravel().tolist()]
        _refuse_other_spellings(texts, name, known)
        return np.array(texts, dtype=object).reshape(cells.shape)
    is_fed_as_integers = name in known.fed_as_integers
    if is_fed_as_integers or (is_one_column and name in known.integer_categories):
        _refuse_fractions(numbers, name)
    if is_fed_as_integers:
        return numbers.astype(np.int64)
    return numbers if numbers.dtype == np.float32 else numbers.astype(np.float64)


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else cell_text(to_builtin(cell))


def _refuse_fractions(numbers: Array, name: str) -> None:
    """Raise unless all are whole numbers, as integer categories must be in ONNX."""
    if (numbers != np.trunc(numbers)).any():
        raise ValueError(
            f"The model knows {name!r} as integer categories, and ONNX would take a "
            "fraction or a missing value there for one of them. Give whole numbers."
        )


def _as_numbers(cells: Array) -> Array | None:
    """Return numbers, dates or durations as numbers; and None for anything else."""
    if cells.dtype.kind not in "OU":
        return cells
    values = [v for v in map(to_builtin, cells.ravel().tolist()) if v is not None]
    for parser_type in (NumberParser, TimeParser, DurationParser):
        if all(isinstance(value, parser_type.types) for value in values):
            parser = parser_type(column=0)  # any column will do
            return parser.numbers(cells.ravel().astype(object)).reshape(cells.shape)
    return None


def _refuse_other_spellings(texts: list[str], name: str, known: KnownColumns) -> None:
    """Raise for a spelling variant that a member forest accepts but ONNX would not.

    The text cannot be normalised here, since other members share the same input.
    """
    for parser in known.forest_parsers.get(name, []):
        variants = {
            text
            for text in set(texts) - parser.codes.keys()
            if parser.read(to_builtin(text)) != parser.unknown_code
        }
        # Listing the exported spellings is slow, so do it only if there is a variant.
        if variants and (unexported := variants - codes_by_spelling(parser).keys()):
            raise ValueError(
                f"A forest in the model takes {min(unexported)!r} in {name!r} for a "
                "known category, and its export would not. Spell it as in fit."
            )
