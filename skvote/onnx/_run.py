"""Convert a model for inputs like X, and run the result in ONNX Runtime."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import TargetEncoder

from .._ballots.read import cells_of
from .._utils.checks import require
from .._utils.data import column_names, take_columns
from .._utils.resolve import last_step
from .._utils.types import Array, Data, Estimator
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._forest.readings import Number, Seconds, Time, plain, text_of


def convert_and_run(
    model: Estimator, X: Data, options: dict[str, Any]
) -> tuple[Any, Array, Array]:
    """Return the ONNX model, and its labels and probabilities on X."""
    from onnx.helper import tensor_dtype_to_np_dtype
    from skl2onnx import to_onnx

    arrays = _as_arrays(X, _integer_columns(model))
    types = options.get("initial_types") or [
        (n, _type_of(a)) for n, a in arrays.items()
    ]
    by_part = _without_zipmap(options.get("options") or {}, last_step(model))
    exported = to_onnx(model, **options | {"initial_types": types, "options": by_part})
    feed = {}
    for declared, values in zip(
        exported.graph.input, _in_order(arrays, types), strict=True
    ):
        kind = declared.type.tensor_type
        shape = [len(values), -1][: len(kind.shape.dim)]
        dtype = tensor_dtype_to_np_dtype(kind.elem_type)
        feed[declared.name] = np.asarray(values, dtype).reshape(shape)
    session = require("onnxruntime", "onnx").InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return exported, *session.run(None, feed)[:2]


def _as_arrays(X: Data, integers: set[str]) -> dict[str, Array]:
    """Return each named column of a frame, or else all of X under the name "X"."""
    if not column_names(X):
        cells = X.toarray() if issparse(X) else np.asarray(X)
        return {"X": _to_feed(cells, "X" in integers)}
    schema = nw.from_native(X, eager_only=True).schema
    # skl2onnx would cut floats to the type of an integer column that comes before them.
    is_single = all(dtype == nw.Float32 for dtype in schema.values())
    arrays = {}
    for i, name in enumerate(schema):
        [cells] = cells_of(take_columns(X, np.array([i])))
        fed = _to_feed(cells, name in integers)[:, None]
        arrays[name] = (
            fed.astype(np.float32 if is_single else np.float64)
            if fed.dtype.kind == "f"
            else fed
        )
    return arrays


def _to_feed(cells: Array, as_integers: bool) -> Array:
    """Return what a user would feed: text with "" for a null, or numbers with NaN."""
    if cells.dtype.kind in "OU":
        values = cells.ravel().tolist()
        known = [value for value in map(plain, values) if value is not None]
        for reading in (Number(0), Time(0), Seconds(0)):
            if all(isinstance(value, reading.types) for value in known):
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


def _type_of(values: Array) -> Any:
    from skl2onnx.common import data_types as types

    shape = [None, *values.shape[1:]]
    if values.dtype.kind in "OU":
        return types.StringTensorType(shape)
    if values.dtype == np.int64:
        return types.Int64TensorType(shape)
    is_single = values.dtype == np.float32
    return (types.FloatTensorType if is_single else types.DoubleTensorType)(shape)


def _in_order(arrays: dict[str, Array], types: list[tuple[str, Any]]) -> list[Array]:
    """Match the arrays to the inputs, which the user may have declared."""
    names = [name for name, _ in types]
    if set(names) <= arrays.keys():
        return [arrays[name] for name in names]
    return (
        [np.hstack(list(arrays.values()))] if len(names) == 1 else list(arrays.values())
    )


def _without_zipmap(options: dict[Any, Any], ensemble: Estimator) -> dict[Any, Any]:
    """Ask for a plain matrix, in either of the forms that skl2onnx's options take."""
    plain = {"zipmap": False}
    if options and all(isinstance(key, str) for key in options):
        return options | plain
    own = options.get(type(ensemble), {}) | options.get(id(ensemble), {})
    return options | {id(ensemble): own | plain}
