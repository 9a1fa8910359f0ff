"""Put members' outputs, each in its own columns, under one list of classes."""

from typing import NamedTuple

import numpy as np

from .._utils.types import ALL, Array, Index


class Output(NamedTuple):
    """One member's output, in its own columns."""

    columns: Array | None  # each one's index among all classes; None if they match
    scores: Array  # (n_samples, n_columns)
    order: Array | None = None  # values to rank by instead of the scores: margins


class AlignedOutputs:
    """Members' outputs, aligned to one list of classes; see `DenseStorage`."""

    def __init__(self, n_members: int, n_samples: int, classes: Array) -> None:
        self.classes = classes
        self.scores = np.zeros((n_members, n_samples, len(classes)))
        self.order: Array | None = None

    def add(self, member: int, output: Output, rows: Index = ALL) -> None:
        """Record a member's output for some rows, under the shared classes.

        A class that the member does not know gets score 0, and ranks below all others.
        `self.order` holds the values to rank by, once the scores cannot serve as such.
        """
        columns, scores, order = output
        has_all_classes = columns is None or len(columns) == len(self.classes)
        scores_give_ranking = order is None and has_all_classes
        if self.order is None and not scores_give_ranking:
            self.order = self.scores.copy()  # the outputs so far rank by their scores
        self.scores[member, rows] = self._widen(scores, columns, fill=0.0)
        if self.order is not None:
            rank_by = scores if order is None else order
            self.order[member, rows] = self._widen(rank_by, columns, fill=-np.inf)

    def add_share(self, member: int, output: Output, rows: Index, share: Array) -> None:
        """Add a member's scores to `rows`, each times its `share`, to build a mean."""
        scores = self._widen(output.scores, output.columns, fill=0.0)
        self.scores[member, rows] += share[:, None] * scores

    def _widen(self, values: Array, columns: Array | None, fill: float) -> Array:
        """Place `values` at `columns` among all classes; others get `fill`."""
        if columns is None:
            return values
        wide = np.full((len(values), len(self.classes)), fill)
        wide[:, columns] = values
        return wide
