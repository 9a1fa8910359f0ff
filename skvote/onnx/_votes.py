"""All members' ballots in ONNX: what `Ballots` is to a rule."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._ballots.points import Points, confidences, first_choices, probabilities
from .._members.inspection import check_members_are_known
from .._members.members import Members
from .._members.sources.classifiers import ClassifierSource
from .._members.sources.forest import as_plain_tree
from .._utils.labels import label_positions
from .._utils.types import Array
from ..combiners._fixed.confidences import LogConfidence
from ..combiners._fixed.ranks import scaled_ranks
from ..combiners._trained.base import positions_in_training
from ..combiners._trained.blend import MIXTURE_FLOOR, smoothed_log
from ._graph import Graph
from ._inputs import Input, Inputs, as_matrix
from ._members import Ballot, cast_ballot
from ._trees import total_of_trees


class Votes:
    """The members' ballots as ONNX tensors, each converted once and on demand."""

    def __init__(self, graph: Graph, inputs: Inputs, members: Members) -> None:
        self.graph, self.members = graph, members
        self._inputs = inputs
        self._readers = ClassifierSource(members).readers
        self._ballots: dict[int, Ballot] = {}

    @cached_property
    def matrix(self) -> Input:
        """X as one matrix of numbers."""
        return as_matrix(self.graph, list(self._inputs.values()))

    def positions_for(self, rule: Any) -> Array:
        """Return the members' indices, in the order that `rule` was trained on."""
        check_members_are_known(rule, self.members.names, self.members.classes)
        return positions_in_training(rule, self.members.names).argsort()

    def among_absent(self, names: Array, kept: Array) -> "Votes":
        """Return Votes over all `names`, with weight 0 for those not in `kept`."""
        source = np.zeros(len(names), dtype=int)  # any member stands in for the absent
        source[kept] = range(len(kept))
        if set(names[kept]) == set(self.members.names):  # a frozen order may differ
            source[kept] = label_positions(
                names[kept], self.members.names, "The combiner"
            )
        members = self.members.take(source)
        weights = members.weights * np.isin(range(len(names)), kept)
        members = replace(members, names=names, weights=weights)
        return Votes(self.graph, self._inputs, members)

    def mean_of(self, points: Points, weights: Array) -> str:
        """Return the weighted mean over members of the per-class scores `points`.

        If all voting members are plain trees, they share a single ONNX node.
        """
        graph = self.graph
        voters = np.flatnonzero(weights)
        shares = weights[voters] / weights.sum()
        trees = self.members.take(voters).convert_each(as_plain_tree)
        if trees is None:
            return graph.weighted_sum(
                [self.points_of(i, points) for i in voters.tolist()], shares
            )
        # Equal weights become 1, so that float32 adds up whole votes exactly.
        largest_share = shares.max()
        n_classes = len(self.members.classes)
        weighted = [
            (*tree, share / largest_share)
            for tree, share in zip(trees, shares, strict=True)
        ]
        total = total_of_trees(graph, self.matrix[0], weighted, points, n_classes)
        return graph.op("Mul", total, largest_share)

    def points_of(self, member: int, points: Points) -> str:
        """Return the per-class scores that the function `points` gives one member."""
        graph = self.graph
        scores, order = self._ballot(member)
        if points is confidences:
            return scores
        if points is probabilities:
            return graph.shares(scores)
        if points is smoothed_log:
            return graph.op("Log", graph.op("Add", graph.shares(scores), MIXTURE_FLOOR))
        if isinstance(points, LogConfidence):
            return graph.op("Log", graph.op("Max", scores, float(points.floor)))
        if points is first_choices:
            return graph.shares(graph.leaders(order))
        assert points is scaled_ranks
        # Compute ranks, scaled to [0, 1], from pairwise wins minus losses.
        candidates, rivals = (
            graph.op("Unsqueeze", order, np.array([axis], np.int64)) for axis in (1, 2)
        )
        pairwise_signs = graph.op("Sign", graph.op("Sub", candidates, rivals))
        net_wins = graph.op(
            "ReduceSum", pairwise_signs, np.array([1], np.int64), keepdims=0
        )
        step = 1 / max(1, 2 * (len(self.members.classes) - 1))
        return graph.op("Add", graph.op("Mul", graph.to_double(net_wins), step), 0.5)

    def _ballot(self, member: int) -> Ballot:
        if member not in self._ballots:
            reader, columns = self._readers[member], self.members.columns[member]
            self._ballots[member] = cast_ballot(
                self.graph, reader, self._inputs, columns
            )
        return self._ballots[member]
