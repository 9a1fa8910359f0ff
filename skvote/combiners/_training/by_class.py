"""Read numbers that the user gives for each class, by position or by label."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._ballots.kernels import shares
from ..._ballots.parts import index_of, real_ids
from ..._ballots.read.frames import is_frame
from ..._utils.checks import check_weights
from ..._utils.labels import check_same_names
from ..._utils.types import Array


def read_priors(priors: Any, classes: Array) -> Array:
    """Return the classes' shares, scaled to sum to 1."""
    given = _in_class_order(priors, classes, "priors")
    return shares(check_weights(given, "priors", classes.shape))


def read_costs(costs: Any, classes: Array) -> Array:
    """Return the matrix of ``costs[true, predicted]``."""
    if is_frame(costs):
        costs = _as_nested_dicts(costs, classes)
    if isinstance(costs, Mapping):
        by_row = _in_class_order(costs, classes, "costs")
        if not all(isinstance(r, Mapping) or _labels_of(r, classes) for r in by_row):
            raise ValueError(
                "costs names the true classes, so it must name the predicted ones "
                "too: {true: {predicted: cost}}."
            )
        costs = [_in_class_order(row, classes, "each row of costs") for row in by_row]
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be a table of numbers; got {costs!r}.") from error
    if matrix.shape != (expected := (len(classes),) * 2):
        raise ValueError(
            f"costs must have shape {expected}, as costs[true, predicted]; got "
            f"{matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("costs must be finite, but holds NaN or infinity.")
    return matrix


def _as_nested_dicts(frame: Any, classes: Array) -> dict[Any, dict[Any, Any]]:
    predicted, rows = list(frame.columns), np.asarray(frame)
    # Rows without labels of their own are in the order of the columns.
    true = _labels_of(frame, classes) or predicted
    if rows.shape != (len(set(true)), len(set(predicted))):
        raise ValueError(
            f"costs must have one row and one column for each class; got {rows.shape}."
        )
    cells = [dict(zip(predicted, row, strict=True)) for row in rows]
    return dict(zip(true, cells, strict=True))


def _labels_of(values: Any, classes: Array) -> list[Any] | None:
    """Return a pandas index, unless it counts the rows and is not the classes."""
    if (index := index_of(values)) is None:
        return None
    labels = index.keys()
    return labels if real_ids(index) or set(labels) == set(classes.tolist()) else None


def _in_class_order(values: Any, classes: Array, name: str) -> Any:
    """Return a mapping or a labelled Series as a list; anything else as it is."""
    labels = classes.tolist()
    if given := _labels_of(values, classes):
        if len(set(given)) < len(given):
            raise ValueError(f"{name} must name each class once.")
        values = dict(zip(given, np.asarray(values), strict=True))
    if not isinstance(values, Mapping):
        return values
    check_same_names(list(values), labels, f"{name} must name each class")
    return [values[label] for label in labels]
