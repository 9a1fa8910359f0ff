"""An export that is checked against the model."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.resolve import last_step, steps_of
from .._utils.types import Array, Data, Estimator
from ..combiners._wrappers.decide import Decide
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._counting_context import members_and_rule
from ._register import onnx_labels
from ._run import convert_and_run

_LARGEST_GAP = 1e-3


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
        the inputs: one for each named column of a DataFrame, in order and with odd
        characters respelt; or else "X". Numbers are float64, unless all are float32.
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
    exported, labels, found = convert_and_run(model, X, options)
    gaps = _gaps(found, support)
    columns = (labels[:, None] == onnx_labels(ensemble)).argmax(axis=1)
    turned = ensemble.classes_[columns] != predicted
    wrong = (gaps > _LARGEST_GAP) | (turned & ~_could_win(ensemble, support, columns))
    if wrong.any():
        raise ValueError(
            f"The export differs from the model on {wrong.sum()} of {len(wrong)} rows. "
            f"Probabilities differ by up to {gaps.max():.2g}, and labels on "
            f"{turned.sum()} rows. " + _cause(model, X, options)
        )
    return exported


def _gaps(found: Array, support: Array) -> Array:
    """Return each row's largest difference; NaN counts as the most possible."""
    return np.nan_to_num(np.abs(found - support), nan=1).max(axis=1)


def _could_win(ensemble: BaseVotingClassifier, support: Array, columns: Array) -> Array:
    """Mark the rows on which these columns are within the tolerance of winning."""
    rule = members_and_rule(ensemble)[1]
    gains = rule.gains_ if isinstance(rule, Decide) else np.eye(support.shape[1])
    expected, rows = support @ gains, np.arange(len(support))
    best = expected.argmax(axis=1)
    leeway = _LARGEST_GAP * np.abs(gains.T[best] - gains.T[columns]).sum(axis=1)
    return expected[rows, best] - expected[rows, columns] <= leeway


def _cause(model: Estimator, X: Data, options: dict[str, Any]) -> str:
    """Export each member on its own, and say which differ."""
    *before, ensemble = steps_of(model)
    for step in before:
        X = step.transform(X)
    if before:  # any types that the user gave are those of the first step's inputs
        options = options | {"initial_types": None}

    def gap(part: Estimator) -> float:
        return _gaps(convert_and_run(part, X, options)[2], part.predict_proba(X)).max()

    if before and gap(ensemble) <= _LARGEST_GAP:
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
    if gaps[worst] <= _LARGEST_GAP:
        return (
            "The combiner magnifies the members' rounding to float32, which is largest "
            f"in member {worst!r}. Try another combiner, or leave that member out."
        )
    return (
        f"On its own, member {worst!r} differs most, by up to {gaps[worst]:.2g}. "
        "Members work in float32, so scale X before the ensemble and not inside them. "
        "Boosters need dense X without category columns. If neither helps, prune that "
        "member."
    )
