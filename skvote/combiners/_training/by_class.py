"""Read numbers that the user gives for each class, by label or in sorted order."""

from typing import Any

import numpy as np

from ..._ballots.kernels import normalise_rows
from ..._ballots.read import align_by_label, align_square_table
from ..._utils.checks import check_weights
from ..._utils.types import Array


def read_priors(priors: Any, classes: Array) -> Array:
    """Validate `priors`; return them in the order of `classes`, summing to 1."""
    in_sorted_order = align_by_label(priors, np.sort(classes).tolist(), "priors")
    shares = normalise_rows(check_weights(in_sorted_order, "priors", classes.shape))
    return shares[_sorted_positions(classes)]


def _sorted_positions(classes: Array) -> Array:
    """Return each class's position in sorted order."""
    return classes.argsort().argsort()


def read_costs(costs: Any, classes: Array) -> Array:
    """Validate `costs`; return ``costs[true, predicted]`` in the order of `classes`."""
    sorted_classes = np.sort(classes)  # the order of a table that has no labels
    costs = align_square_table(costs, sorted_classes.tolist(), "costs")
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be a table of numbers; got {costs!r}.") from error
    _check_cost_matrix(matrix, sorted_classes)
    positions = _sorted_positions(classes)
    return matrix[np.ix_(positions, positions)]


def _check_cost_matrix(matrix: Array, classes: Array) -> None:
    """Raise unless ``matrix[true, predicted]`` holds usable costs for `classes`."""
    expected_shape = (len(classes), len(classes))
    if matrix.shape != expected_shape:
        raise ValueError(
            f"costs must have shape {expected_shape}, as costs[true, predicted]; got "
            f"{matrix.shape}."
        )
    if not (matrix > -np.inf).all():
        raise ValueError("costs must be numbers or inf, but holds NaN or -inf.")
    if np.isinf(matrix).any(axis=0).all():
        raise ValueError(
            "costs has inf for every prediction, so none would be allowed."
        )
    # Gains given as costs show as a cheaper error in both a class's row and its column.
    row_has_cheaper_error = matrix.min(axis=1) < matrix.diagonal()
    column_has_cheaper_error = matrix.min(axis=0) < matrix.diagonal()
    looks_like_gain = row_has_cheaper_error & column_has_cheaper_error
    if looks_like_gain.any():
        label = classes[looks_like_gain].tolist()[0]
        raise ValueError(
            f"For the class {label!r}, costs has an error "
            "cost less than the right answer. It must be costs[true, predicted], and "
            "hold costs: give gains with a minus sign."
        )
