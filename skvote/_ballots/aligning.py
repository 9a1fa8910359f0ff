"""Put members' outputs, each in its own columns, under one list of classes."""

from typing import NamedTuple

import numpy as np

from .._utils.types import ALL, Array, Index


class Output(NamedTuple):
    """One member's output, in its own columns."""

    columns: Array | None  # where they belong; None if they are the classes
    scores: Array
    order: Array | None = None


class AlignedOutputs:
    """Members' outputs, aligned to one list of classes; see `DenseStorage`."""

    def __init__(self, n_members: int, n_samples: int, classes: Array) -> None:
        self.classes = classes
        self.scores = np.zeros((n_members, n_samples, len(classes)))
        self.order: Array | None = None

    def add(self, member: int, output: Output, rows: Index = ALL) -> None:
        """Record a member's output for some rows."""
        columns, scores, order = output
        has_all_classes = columns is None or len(columns) == len(self.classes)
        # Start storing `order` once the scores alone cannot rank a member's classes.
        if self.order is None and not (order is None and has_all_classes):
            self.order = self.scores.copy()
        self.scores[member, rows] = self._widen(scores, columns, 0.0)
        if self.order is not None:
            order = scores if order is None else order
            self.order[member, rows] = self._widen(order, columns, -np.inf)

    def add_share(self, member: int, output: Output, rows: Index, share: Array) -> None:
        """Add `share` times a member's scores to `rows`, to build a weighted mean."""
        scores = self._widen(output.scores, output.columns, 0.0)
        self.scores[member, rows] += share[:, None] * scores

    def _widen(self, values: Array, columns: Array | None, unknown: float) -> Array:
        """Place `values` at `columns` among all classes; others get `unknown`."""
        if columns is None:
            return values
        wide = np.full((len(values), len(self.classes)), unknown)
        wide[:, columns] = values
        return wide
