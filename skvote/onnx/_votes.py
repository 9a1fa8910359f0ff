"""All members' ballots in ONNX: what `Ballots` is to a rule."""

from functools import cached_property
from typing import Any

import numpy as np

from .._ballots.points import Points, confidences, first_choices, probabilities
from .._members.inspection import check_members_are_known
from .._members.members import Members
from .._members.sources.classifiers import ClassifierSource
from .._members.sources.trees import as_plain_tree
from .._utils.types import Array
from ..combiners._fixed.confidences import LogConfidence
from ..combiners._fixed.ranks import scaled_ranks
from ..combiners._trained.base import known_positions
from ..combiners._trained.blend import MIXTURE_FLOOR, smoothed_log
from ._graph import Graph
from ._members import (
    Ballot,
    Input,
    as_matrix,
    cast_ballot,
    exported_model,
    select_columns,
)
from ._trees import total_of_trees


class Votes:
    """Converts each member once, and only if a rule needs it."""

    def __init__(
        self, graph: Graph, inputs: dict[str, Input], members: Members
    ) -> None:
        self.graph, self.members = graph, members
        self._inputs = inputs
        self._readers = ClassifierSource(members).readers
        self._ballots: dict[int, Ballot] = {}

    @cached_property
    def matrix(self) -> Input:
        """X as one matrix of numbers."""
        return as_matrix(self.graph, list(self._inputs.values()))

    def positions_for(self, rule: Any) -> Array:
        """Return the members in the order in which a trained combiner knows them."""
        check_members_are_known(rule, self.members.names, self.members.classes)
        return known_positions(rule, self.members.names).argsort()

    def mean_of(self, points: Points, weights: Array) -> str:
        """Return the weighted mean of the points that the members' ballots give."""
        asked, graph = np.flatnonzero(weights), self.graph
        shares = weights[asked] / weights.sum()
        if (trees := self.members.each_as(as_plain_tree)) is None:
            return graph.weighted_sum(
                [self.of(i, points) for i in asked.tolist()], shares
            )
        # Equal weights become 1, so that float32 adds up whole votes exactly.
        unit, n_classes = shares.max(), len(self.members.classes)
        weighted = [(*trees[i], s / unit) for i, s in zip(asked, shares, strict=True)]
        total = total_of_trees(graph, self.matrix[0], weighted, points, n_classes)
        return graph.op("Mul", total, unit)

    def of(self, member: int, points: Points) -> str:
        """Return the points that one member's ballot gives."""
        graph, (scores, order) = self.graph, self._ballot(member)
        if points is confidences:
            return scores
        if points is probabilities:
            return graph.shares(scores)
        if points is smoothed_log:
            return graph.op("Log", graph.op("Add", graph.shares(scores), MIXTURE_FLOOR))
        if isinstance(points, LogConfidence):
            return graph.op("Log", graph.op("Max", scores, float(points.floor)))
        if points is first_choices:
            top = graph.op("Equal", order, graph.row_max(order))
            return graph.shares(graph.to_double(top))
        assert points is scaled_ranks
        own, rivals = (
            graph.op("Unsqueeze", order, np.array([axis], np.int64)) for axis in (1, 2)
        )
        duels = graph.op("Sign", graph.op("Sub", own, rivals))
        net_wins = graph.op("ReduceSum", duels, np.array([1], np.int64), keepdims=0)
        step = 1 / max(1, 2 * (len(self.members.classes) - 1))
        return graph.op("Add", graph.op("Mul", graph.to_double(net_wins), step), 0.5)

    def _ballot(self, member: int) -> Ballot:
        if member not in self._ballots:
            members = self.members
            model, columns = exported_model(
                members.estimators[member], members.columns[member]
            )
            inputs = self._inputs_for(model, columns)
            self._ballots[member] = cast_ballot(
                self.graph, self._readers[member], model, inputs
            )
        return self._ballots[member]

    def _inputs_for(self, model: Any, columns: Array | None) -> dict[str, Input]:
        """Give texts, and a frame that the model picks columns from, as they came."""
        named = list(self._inputs.items())
        if len(named) > 1 and columns is not None:
            named = [named[i] for i in columns]
        has_text = any("String" in type(kind).__name__ for _, (_, kind) in named)
        picks = any(key.endswith("__transformers") for key in model.get_params())
        if has_text or (picks and (len(self._inputs) > 1 or columns is None)):
            return dict(named)
        if len(named) < len(self._inputs):
            return {"X": as_matrix(self.graph, [own for _, own in named])}
        return {"X": select_columns(self.graph, self.matrix, columns)}
