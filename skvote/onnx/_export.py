"""An export that is checked against the model."""

from copy import copy
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from .._ballots.read import cells_by_column, is_missing
from .._members.fold_mean import FoldMean
from .._utils.data import column_names, copy_X_for_member, take_rows
from .._utils.settings import is_from_library
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import (
    flat_steps,
    last_step,
    predicting_estimators,
    unwrap_member,
)
from ..combiners._wrappers.decide import Decide
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._counting_context import members_and_combiner
from ..ensemble._forest.estimator import VotingForestClassifier
from ._known_columns import KnownColumns
from ._register import onnx_labels
from ._run import OnnxRun, convert_and_run

_TOLERANCE = 1e-3  # how far an exported probability may be from the model's
_MISSING_TEXT = (
    "The column {!r} is text with missing values, which ONNX cannot hold. Fill them "
    "with a word, such as 'missing', before fit."
)


def export(model: Estimator, X: Data, **options: Any) -> Any:
    """Convert a model to ONNX, and return the result only if it agrees on X.

    In ONNX Runtime, each probability must be within 0.001 of the model's. Each label
    must be the model's, unless a change of that size could change the winner.

    Parameters
    ----------
    model : estimator
        A fitted bag, forest or committee, or a Pipeline that ends in one.
    X : array-like or DataFrame
        Rows like those that will be served, with any missing values. They also set
        the inputs: one for each named column of a DataFrame, or else "X". `inputs`
        makes what to feed them.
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
    ensemble = last_step(model)
    if not isinstance(ensemble, BaseVotingClassifier):
        raise TypeError(
            "export takes a bag or a committee, alone or at the end of a Pipeline; got "
            f"{type(ensemble).__name__}. Of a search or a cascade, export the "
            "best_estimator_ or estimator_."
        )
    check_is_fitted(ensemble)
    support, predicted = model.predict_proba(X), model.predict(X)
    _refuse_sparse_xgboost(model, X, parent_got_sparse=False)
    # An encoder may have seen missing text in `fit`, even if this X has none.
    text_with_missing = KnownColumns.from_model(model).text_with_missing
    if text_with_missing:
        raise ValueError(_MISSING_TEXT.format(min(text_with_missing)))
    try:
        run = convert_and_run(model, X, options)
    except Exception as error:
        if cause := _missing_text_message(model, X):
            raise ValueError(f"The export failed ({error!r}). {cause}") from error
        raise
    if mismatch := _describe_mismatch(run, ensemble, support, predicted):
        cause = _missing_text_message(model, X) or _explain_mismatch(model, X, options)
        raise ValueError(f"{mismatch} {cause}")
    return run.onnx_model


def _describe_mismatch(
    run: OnnxRun, ensemble: BaseVotingClassifier, support: Array, predicted: Array
) -> str:
    """Say how far `run` is from the model's `support` and `predicted` labels.

    Return "" if they agree within the tolerance.
    """
    errors = _row_errors(run.support, support)
    # For each row, the index of the class that ONNX predicts.
    onnx_winner = (run.labels[:, None] == onnx_labels(ensemble)).argmax(axis=1)
    label_differs = ensemble.classes_[onnx_winner] != predicted
    is_near_tie = _wins_within_tolerance(ensemble, support, onnx_winner)
    is_wrong = (errors > _TOLERANCE) | (label_differs & ~is_near_tie)
    if not is_wrong.any():
        return ""
    return (
        f"The export differs from the model on {is_wrong.sum()} of {len(is_wrong)} "
        f"rows. Probabilities differ by up to {errors.max():.2g}, and labels on "
        f"{label_differs.sum()} rows."
    )


def _refuse_sparse_xgboost(model: Estimator, X: Data, parent_got_sparse: bool) -> None:
    """Raise if an XGBoost model inside `model` receives sparse input.

    XGBoost treats the zeros of sparse input as missing values, and ONNX does not.
    `model` ends in a voting ensemble or, in a recursive call, in an XGBoost model.
    `parent_got_sparse` is whether the enclosing ensemble got sparse X, now or in `fit`.
    """
    if isinstance(model, FoldMean):  # it averages copies of one model, one per CV fold
        model = model.estimators_[0]
    *transformers, last = flat_steps(unwrap_member(model).model)
    for step in transformers:
        X = step.transform(X)
    is_sparse = issparse(X) or (parent_got_sparse and not transformers)
    if isinstance(last, BaseVotingClassifier):
        is_sparse |= getattr(last, "_was_sparse_", False)  # in `fit`
        members, _ = members_and_combiner(last)
        for i in np.flatnonzero(members.weights).tolist():
            *_, innermost = predicting_estimators(members.estimators[i])
            if is_from_library(innermost, "xgboost"):
                row = copy_X_for_member(take_rows(X, slice(1)), members.columns[i])
                _refuse_sparse_xgboost(members.estimators[i], row, is_sparse)
    elif is_sparse:
        raise ValueError(
            "XGBoost takes the zeros of sparse X for missing values, and ONNX does "
            "not. Fit it on dense X, as from OneHotEncoder(sparse_output=False)."
        )


def _missing_text_message(model: Estimator, X: Data) -> str:
    """Return an error message for a text column with missing values, or "".

    Only a forest can export such a column.
    """
    if not column_names(X) or isinstance(flat_steps(model)[0], VotingForestClassifier):
        return ""
    for name, cells in zip(column_names(X), cells_by_column(X), strict=True):
        values = cells.tolist()
        has_text = any(isinstance(value, str) for value in values)
        if has_text and any(map(is_missing, values)):
            return _MISSING_TEXT.format(name)
    return ""


def _row_errors(onnx_support: Array, support: Array) -> Array:
    """Return each row's largest absolute difference, counting NaN as 1."""
    return np.nan_to_num(np.abs(onnx_support - support), nan=1).max(axis=1)


def _wins_within_tolerance(
    ensemble: BaseVotingClassifier, support: Array, candidate: Array
) -> Array:
    """Return, per row, whether the class index `candidate[row]` wins or nearly does.

    Nearly means that moving each class's `support` by the tolerance could make it win.
    """
    _, combiner = members_and_combiner(ensemble)
    # Indexed by [true class, predicted class]. The identity picks the highest support.
    identity = np.eye(support.shape[1])
    gains = combiner.gains_ if isinstance(combiner, Decide) else identity
    expected_gain = support @ gains
    rows, best = np.arange(len(support)), expected_gain.argmax(axis=1)
    shortfall = expected_gain[rows, best] - expected_gain[rows, candidate]
    largest_change = _TOLERANCE * np.abs(gains.T[best] - gains.T[candidate]).sum(axis=1)
    return shortfall <= largest_change


def _explain_mismatch(model: Estimator, X: Data, options: dict[str, Any]) -> str:
    """Return a message that says why the export differs from the model.

    The ensemble, and then each member, is exported alone to locate the difference.
    """
    *transformers, ensemble = flat_steps(model)
    if transformers:
        for step in transformers:
            X = step.transform(X)
        # Any types that the user gave describe X before it was transformed.
        options = options | {"initial_types": None}
        if _largest_export_error(ensemble, X, options) <= _TOLERANCE:
            return (
                "The ensemble alone agrees, so the cause is in the steps before it. If "
                "X is float32, try float64."
            )
    name, error = _least_faithful_member(ensemble, X, options)
    if error <= _TOLERANCE:
        return (
            "The combiner magnifies the members' rounding to float32, which is largest "
            f"in member {name!r}. Try another combiner, or leave that member out."
        )
    return (
        f"On its own, member {name!r} differs most, by up to {error:.2g}. "
        "Members work in float32, so scale X before the ensemble and not inside them. "
        "If that does not help, its converter is not faithful: drop that member."
    )


def _least_faithful_member(
    ensemble: BaseVotingClassifier, X: Data, options: dict[str, Any]
) -> tuple[Any, float]:
    """Export each member alone; return the name and error of the one that errs most."""
    members, _ = members_and_combiner(ensemble)
    names = members.names.tolist()
    # With one member left, the sum rule returns that member's own probabilities.
    with_sum_rule = copy(ensemble).set_params(combiner="sum")
    errors = {
        names[i]: _largest_export_error(with_sum_rule.prune([i]), X, options)
        for i in np.flatnonzero(members.weights).tolist()
    }
    return max(errors.items(), key=lambda pair: pair[1])


def _largest_export_error(model: Estimator, X: Data, options: dict[str, Any]) -> float:
    """Export `model`, and return the most that any probability on X changes by it."""
    run = convert_and_run(model, X, options)
    return _row_errors(run.support, model.predict_proba(X)).max()
