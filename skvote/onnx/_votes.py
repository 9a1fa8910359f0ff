"""All members' ballots in ONNX: what `Ballots` is to a combiner."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._ballots.points import Points, confidences, first_choices, probabilities
from .._members.inspection import check_members_are_known
from .._members.members import Members
from .._members.sources.classifiers import ClassifierSource
from .._members.sources.forest import as_probability_tree
from .._utils.labels import label_positions
from .._utils.types import Array
from ..combiners._fixed.confidences import LogConfidence
from ..combiners._fixed.ranks import scaled_ranks
from ..combiners._trained.base import positions_in_training
from ..combiners._trained.blend import MIXTURE_FLOOR, smoothed_log
from ._graph import Graph, Tensor
from ._inputs import Input, Inputs, as_matrix
from ._members import Ballot, cast_ballot
from ._trees import WeightedTree, sum_tree_points


class Votes:
    """The members' ballots as ONNX tensors, each converted once and on demand."""

    def __init__(self, graph: Graph, inputs: Inputs, members: Members) -> None:
        self.graph, self.members = graph, members
        self._inputs = inputs
        self._readers = ClassifierSource(members).readers
        self._ballots: dict[int, Ballot] = {}

    @cached_property
    def X_matrix(self) -> Input:
        """The ensemble's inputs as one float32 matrix."""
        return as_matrix(self.graph, list(self._inputs.values()))

    def positions_for(self, combiner: Any) -> Array:
        """Return the members' indices, in the order that `combiner` was trained on."""
        check_members_are_known(combiner, self.members.names, self.members.classes)
        return positions_in_training(combiner, self.members.names).argsort()

    def with_absent_members(self, names: Array, kept: Array) -> "Votes":
        """Return these votes padded to the members that a combiner was trained on.

        `names` lists all of those, and `kept` has the indices in it of the members that
        are still here. The others get weight 0.
        """
        current_index = np.zeros(len(names), dtype=int)  # any will do for the absent
        if set(names[kept]) == set(self.members.names):  # match by name, in any order
            by_name = label_positions(names[kept], self.members.names, "The combiner")
            current_index[kept] = by_name
        else:  # the names differ, so match by position
            current_index[kept] = range(len(kept))
        members = self.members.take(current_index)
        is_kept = np.isin(range(len(names)), kept)
        padded = replace(members, names=names, weights=members.weights * is_kept)
        return Votes(self.graph, self._inputs, padded)

    def mean_points(self, points: Points, weights: Array) -> Tensor:
        """Return the members' weighted mean of the per-class values given by `points`.

        If all members with a weight are decision trees, they share a single ONNX node.
        """
        voters = np.flatnonzero(weights)
        shares = weights[voters] / weights.sum()
        voting_members = self.members.take(voters)
        trees_and_columns = voting_members.convert_models(as_probability_tree)
        if trees_and_columns is None:  # some member is not a tree
            tensors = [self.member_points(i, points) for i in voters.tolist()]
            return self.graph.weighted_sum(tensors, shares)
        # Equal weights become 1, so that float32 adds up whole votes exactly.
        largest_share = shares.max()
        trees = [
            WeightedTree(tree, columns, weight=share / largest_share)
            for (tree, columns), share in zip(trees_and_columns, shares, strict=True)
        ]
        X, n_classes = self.X_matrix.tensor, len(self.members.classes)
        total = sum_tree_points(self.graph, X, trees, points, n_classes)
        return self.graph.op("Mul", total, largest_share)

    def member_points(self, member: int, points: Points) -> Tensor:
        """Return the per-class values that `points` gives the member at this index.

        A Python function cannot be converted, so each known one is rebuilt in ONNX.
        """
        graph = self.graph
        scores, order = self._cached_ballot(member)
        if points is confidences:
            return scores
        if points is probabilities:
            return graph.normalise_rows(scores)
        if points is smoothed_log:
            return graph.log_plus(graph.normalise_rows(scores), MIXTURE_FLOOR)
        if isinstance(points, LogConfidence):
            return graph.op("Log", graph.op("Max", scores, float(points.floor)))
        if points is first_choices:
            return graph.normalise_rows(graph.max_indicator(order))
        assert points is scaled_ranks
        return _scale_ranks(graph, order, len(self.members.classes))

    def _cached_ballot(self, member: int) -> Ballot:
        """Return the ballot of the member at this index; add its nodes on first use."""
        if member not in self._ballots:
            reader, columns = self._readers[member], self.members.columns[member]
            ballot = cast_ballot(self.graph, reader, self._inputs, columns)
            self._ballots[member] = ballot
        return self._ballots[member]


def _scale_ranks(graph: Graph, order: Tensor, n_classes: int) -> Tensor:
    """Rank the classes in each row of `order`, from 0 for the lowest to 1 for the top.

    Tied classes share their mean rank, since ranks come from pairwise comparisons.
    """
    # These broadcast to shape (n_samples, n_classes as rivals, n_classes).
    candidates = graph.op("Unsqueeze", order, np.array([1], np.int64))
    rivals = graph.op("Unsqueeze", order, np.array([2], np.int64))
    win_or_loss = graph.op("Sign", graph.op("Sub", candidates, rivals))
    net_wins = graph.to_double(graph.sum_over(win_or_loss, axis=1))
    # Net wins run from -(n_classes - 1) to n_classes - 1. Map that range to [0, 1].
    scale = 1 / max(1, 2 * (n_classes - 1))
    return graph.op("Add", graph.op("Mul", net_wins, scale), 0.5)
