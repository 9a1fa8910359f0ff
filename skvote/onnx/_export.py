"""An export that is checked against the model."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from .._utils.checks import require
from .._utils.resolve import last_step, steps_of
from .._utils.types import Array, Data, Estimator
from ..combiners._wrappers.decide import Decide
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._counting_context import members_and_rule
from ._register import onnx_labels

_TOLERANCE = 1e-3


def export(model: Estimator, X: Data, **options: Any) -> Any:
    """Convert a model to ONNX, and return the result only if it agrees on X.

    In ONNX Runtime, each probability must be within 0.001 of the model's. Each label
    must be the model's, unless a change of that size could turn the election.

    Parameters
    ----------
    model : estimator
        A fitted bag or committee, or a Pipeline that ends in one.
    X : array-like or DataFrame
        Rows like those that will be served, with any missing values. They also set
        the inputs: one for each column of a pandas DataFrame, or else "X".
    **options
        For `skl2onnx.to_onnx`, such as `target_opset` or `options`.

    Returns
    -------
    onnx.ModelProto
        Its outputs are the labels, and a matrix of probabilities for `classes_`.

    Raises
    ------
    ValueError
        If the two disagree. The message names the member that differs.

    Examples
    --------
    >>> import skvote.onnx
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = skvote.VotingEnsembleClassifier(combiner="auto").fit(X, y)
    >>> [output.name for output in skvote.onnx.export(model, X).graph.output]
    ['label', 'probabilities']
    """
    if not isinstance(ensemble := last_step(model), BaseVotingClassifier):
        raise TypeError(
            "export takes a bag or a committee, alone or at the end of a Pipeline; got "
            f"{type(ensemble).__name__}. Of a search or a cascade, export the "
            "best_estimator_ or estimator_."
        )
    check_is_fitted(ensemble)
    support, predicted = model.predict_proba(X), model.predict(X)
    exported, labels, found = _convert_and_run(model, X, options)
    gaps = _gaps(found, support)
    columns = (labels[:, None] == onnx_labels(ensemble)).argmax(axis=1)
    turned = ensemble.classes_[columns] != predicted
    wrong = (gaps > _TOLERANCE) | (turned & ~_could_win(ensemble, support, columns))
    if wrong.any():
        raise ValueError(
            f"The export differs from the model on {wrong.sum()} of {len(wrong)} rows: "
            f"probabilities by up to {gaps.max():.2g}, and {turned.sum()} labels. "
            + _cause(model, X, options)
        )
    return exported


def _convert_and_run(
    model: Estimator, X: Data, options: dict[str, Any]
) -> tuple[Any, Array, Array]:
    """Return the ONNX model, and its labels and probabilities on X."""
    from onnx.helper import tensor_dtype_to_np_dtype
    from skl2onnx import to_onnx

    if not hasattr(X, "iloc"):
        X = X.toarray() if issparse(X) else np.asarray(X)
    plain = {id(last_step(model)): {"zipmap": False}}
    by_part = (options.get("options") or {}) | plain
    exported = to_onnx(model, X[:1], **options | {"options": by_part})
    declared = exported.graph.input
    parts = [X] if len(declared) == 1 else [X[[name]] for name in X]
    feed = {}
    for own, part in zip(declared, parts, strict=True):
        kind = own.type.tensor_type
        shape = [-1] + [axis.dim_value for axis in kind.shape.dim[1:]]
        dtype = tensor_dtype_to_np_dtype(kind.elem_type)
        feed[own.name] = np.asarray(part, dtype).reshape(shape)
    runtime = require("onnxruntime", "onnx")
    session = runtime.InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return exported, *session.run(None, feed)[:2]


def _gaps(found: Array, support: Array) -> Array:
    """Return each row's largest difference; NaN counts as the most possible."""
    return np.nan_to_num(np.abs(found - support), nan=1).max(axis=1)


def _could_win(ensemble: BaseVotingClassifier, support: Array, columns: Array) -> Array:
    """Mark the rows on which these columns are within the tolerance of winning."""
    rule = members_and_rule(ensemble)[1]
    gains = rule.gains_ if isinstance(rule, Decide) else np.eye(support.shape[1])
    expected, rows = support @ gains, np.arange(len(support))
    best = expected.argmax(axis=1)
    leeway = _TOLERANCE * np.abs(gains.T[best] - gains.T[columns]).sum(axis=1)
    return expected[rows, best] - expected[rows, columns] <= leeway


def _cause(model: Estimator, X: Data, options: dict[str, Any]) -> str:
    """Export each member on its own, and say which differ."""
    *before, ensemble = steps_of(model)
    for step in before:
        X = step.transform(X)
    if before:  # any types that the user gave are those of the first step's inputs
        options = options | {"initial_types": None}

    def gap(part: Estimator) -> float:
        return _gaps(_convert_and_run(part, X, options)[2], part.predict_proba(X)).max()

    if before and gap(ensemble) <= _TOLERANCE:
        return (
            "The ensemble alone agrees, so the cause is in the steps before it. If X "
            "is float32, try float64."
        )
    members = members_and_rule(ensemble)[0]
    gaps = {
        members.names.tolist()[i]: gap(ensemble.prune([i]).set_params(combiner="sum"))
        for i in np.flatnonzero(members.weights).tolist()
    }
    worst = max(gaps, key=gaps.__getitem__)
    if gaps[worst] <= _TOLERANCE:
        return (
            "The combiner magnifies the members' rounding to float32, which is largest "
            f"in member {worst!r}. Try another combiner, or leave that member out."
        )
    others = [name for name in gaps if name != worst and gaps[name] > _TOLERANCE]
    return (
        f"On its own, member {worst!r} differs by up to {gaps[worst]:.2g}"
        + (f", and so do {others} by less" if others else "")
        + ". Replace it, or leave it out with prune."
    )
