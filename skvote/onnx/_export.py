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
from ..ensemble._counting_context import members_and_rule
from ..ensemble._forest.estimator import VotingForestClassifier
from ._known_columns import KnownColumns
from ._register import onnx_labels
from ._run import convert_and_run

_TOLERANCE = 1e-3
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
    _refuse_sparse_xgboost(model, X, is_sparse=False)
    text_with_missing = KnownColumns.of(model).text_with_missing
    if text_with_missing:
        raise ValueError(_MISSING_TEXT.format(min(text_with_missing)))
    try:
        exported, labels, onnx_support = convert_and_run(model, X, options)
    except Exception as error:
        if cause := _missing_text_message(model, X):
            raise ValueError(f"The export failed ({error!r}). {cause}") from error
        raise
    errors = _row_errors(onnx_support, support)
    columns = (labels[:, None] == onnx_labels(ensemble)).argmax(axis=1)
    label_differs = ensemble.classes_[columns] != predicted
    is_wrong = (errors > _TOLERANCE) | (
        label_differs & ~_could_win(ensemble, support, columns)
    )
    if is_wrong.any():
        raise ValueError(
            f"The export differs from the model on {is_wrong.sum()} of "
            f"{len(is_wrong)} rows. "
            f"Probabilities differ by up to {errors.max():.2g}, and labels on "
            f"{label_differs.sum()} rows. "
            + (_missing_text_message(model, X) or _explain_mismatch(model, X, options))
        )
    return exported


def _refuse_sparse_xgboost(model: Estimator, X: Data, is_sparse: bool) -> None:
    """Raise if an XGBoost model inside `model` receives sparse input.

    XGBoost treats the zeros of sparse input as missing values, and ONNX does not.
    `is_sparse` tells whether the enclosing ensemble's input was sparse.
    """
    if isinstance(model, FoldMean):
        model = model.estimators_[0]
    *before, last = flat_steps(unwrap_member(model).model)
    for step in before:
        X = step.transform(X)
    is_sparse = issparse(X) or (is_sparse and not before)
    if isinstance(last, BaseVotingClassifier):
        is_sparse |= getattr(last, "_was_sparse_", False)
        members = members_and_rule(last)[0]
        for i in np.flatnonzero(members.weights).tolist():
            if is_from_library(
                [*predicting_estimators(members.estimators[i])][-1], "xgboost"
            ):
                member_row = copy_X_for_member(
                    take_rows(X, slice(1)), members.columns[i]
                )
                _refuse_sparse_xgboost(members.estimators[i], member_row, is_sparse)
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
        if any(isinstance(value, str) for value in values) and any(
            map(is_missing, values)
        ):
            return _MISSING_TEXT.format(name)
    return ""


def _row_errors(onnx_support: Array, support: Array) -> Array:
    """Return each row's largest absolute difference, counting NaN as 1."""
    return np.nan_to_num(np.abs(onnx_support - support), nan=1).max(axis=1)


def _could_win(ensemble: BaseVotingClassifier, support: Array, columns: Array) -> Array:
    """Return, per row, whether class `columns[row]` wins within the tolerance."""
    rule = members_and_rule(ensemble)[1]
    gains = rule.gains_ if isinstance(rule, Decide) else np.eye(support.shape[1])
    expected, rows = support @ gains, np.arange(len(support))
    best = expected.argmax(axis=1)
    leeway = _TOLERANCE * np.abs(gains.T[best] - gains.T[columns]).sum(axis=1)
    return expected[rows, best] - expected[rows, columns] <= leeway


def _explain_mismatch(model: Estimator, X: Data, options: dict[str, Any]) -> str:
    """Return a message that says why the export differs from the model.

    The ensemble, and then each member, is exported alone to locate the difference.
    """
    *transformers, ensemble = flat_steps(model)
    for step in transformers:
        X = step.transform(X)
    if (
        transformers
    ):  # any types that the user gave are those of the first step's inputs
        options = options | {"initial_types": None}

    def max_error(part: Estimator) -> float:
        return _row_errors(
            convert_and_run(part, X, options)[2], part.predict_proba(X)
        ).max()

    if transformers and max_error(ensemble) <= _TOLERANCE:
        return (
            "The ensemble alone agrees, so the cause is in the steps before it. If X "
            "is float32, try float64."
        )
    members = members_and_rule(ensemble)[0]
    with_sum_rule = copy(ensemble).set_params(combiner="sum")
    member_errors = {
        members.names.tolist()[i]: max_error(with_sum_rule.prune([i]))
        for i in np.flatnonzero(members.weights).tolist()
    }
    worst = max(member_errors, key=member_errors.__getitem__)
    if member_errors[worst] <= _TOLERANCE:
        return (
            "The combiner magnifies the members' rounding to float32, which is largest "
            f"in member {worst!r}. Try another combiner, or leave that member out."
        )
    return (
        f"On its own, member {worst!r} differs most, by up to "
        f"{member_errors[worst]:.2g}. "
        "Members work in float32, so scale X before the ensemble and not inside them. "
        "If that does not help, its converter is not faithful: drop that member."
    )
