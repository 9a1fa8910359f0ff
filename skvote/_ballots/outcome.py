"""The outcome of a count in column numbers, and the way back to labels."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._utils.labels import is_auto, lossless_array
from .._utils.types import Array, Index
from .kernels import make_winner_argmax, normalise_rows


class Outcome(NamedTuple):
    """What a combiner decided, with classes as column numbers.

    Parameters
    ----------
    winner : ndarray of int, shape (n_samples,)
    support : ndarray of shape (n_samples, n_classes)
    tied : ndarray of bool, shape (n_samples,)
    rejected : ndarray of bool, shape (n_samples,)
        All as in `Election`, but a rejected sample keeps its leading column.

    Examples
    --------
    >>> import numpy as np
    >>> from skvote.combiners import Outcome
    >>> Outcome.decided(np.array([1]), np.array([[1.0, 3]]), np.array([False])).support
    array([[0.25, 0.75]])
    """

    winner: Array
    support: Array
    tied: Array
    rejected: Array

    @classmethod
    def decided(cls, winner: Array, strength: Array, tied: Array) -> "Outcome":
        """Return an outcome whose support is proportional to `strength`."""
        support = make_winner_argmax(normalise_rows(strength), winner)
        return cls(winner, support, tied, rejected=np.zeros(len(winner), dtype=bool))

    @classmethod
    def void(cls, n_samples: int, n_classes: int) -> "Outcome":
        """Return an outcome in which every sample is rejected."""
        return cls(
            winner=np.zeros(n_samples, dtype=np.intp),
            support=np.full((n_samples, n_classes), 1 / n_classes),
            tied=np.zeros(n_samples, dtype=bool),
            rejected=np.ones(n_samples, dtype=bool),
        )

    @classmethod
    def concatenate(cls, outcomes: Sequence["Outcome"]) -> "Outcome":
        """Join the outcomes of successive batches."""
        if len(outcomes) == 1:
            return outcomes[0]
        return cls(*map(np.concatenate, zip(*outcomes, strict=True)))

    def take(self, rows: Index) -> "Outcome":
        """Return the outcome of some samples."""
        return Outcome(*(field[rows] for field in self))

    def overrule(self, rows: Index, other: "Outcome") -> "Outcome":
        """Replace the outcome of some samples, in place."""
        for field, replacement in zip(self, other, strict=True):
            field[rows] = replacement
        return self


def auto_reject_label(classes: Array) -> Any:
    """Return the label that ``reject_label="auto"`` stands for."""
    labels = classes.tolist()
    if isinstance(labels[0], str):
        return "rejected"
    return min(labels) - 1 if -1 in labels else -1


def resolve_reject_label(reject_label: Any, classes: Array) -> Any:
    """Resolve "auto", and check that the reject label has the classes' type.

    Return the label. Raise if it is also a class.
    """
    labels = classes.tolist()
    are_strings = isinstance(labels[0], str)
    if is_auto(reject_label):
        reject_label = auto_reject_label(classes)
    if not isinstance(reject_label, str if are_strings else Real):
        kind = "string" if are_strings else "number"
        raise ValueError(
            f"reject_label must be a {kind}, as the classes are; got {reject_label!r}."
        )
    if reject_label in labels:
        raise ValueError(
            f"reject_label {reject_label!r} is also a class; choose another label."
        )
    return reject_label


def winning_labels(
    winner: Array, rejected: Array, classes: Array, reject_label: Any
) -> Array:
    """Return the class at each `winner` index, or the reject label where `rejected`.

    The dtype is that of `classes`, unless a rejection needs a wider one.
    """
    if not rejected.any():
        return classes[winner]
    all_labels = [*classes.tolist(), resolve_reject_label(reject_label, classes)]
    if classes.dtype == object:
        labels = np.fromiter(all_labels, object)
    else:
        labels = lossless_array(all_labels)
    reject_index = len(classes)
    return labels[np.where(rejected, reject_index, winner)]
