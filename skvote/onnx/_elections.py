"""The support and the winner in ONNX, through any wrapping combiners."""

from typing import Any, NamedTuple

import numpy as np

from ..combiners._trained.blend import LINEAR_TERM_SCALE
from ..combiners._training.calibration import SUPPORT_FLOOR
from ..combiners._wrappers.best_of import BestOf
from ..combiners._wrappers.decide import (
    LEAST_SUPPORT,
    Decide,
    calibration_and_prior_factors,
)
from ..combiners._wrappers.pruned import WithAbsentMembers
from ._graph import Graph
from ._rules import level_ties, tally
from ._votes import Votes


class Result(NamedTuple):
    """Tensors with a row for each sample."""

    support: str  # float64
    winner: str  # a column of the support


def elect(rule: Any, votes: Votes) -> Result:
    """Add the nodes that compute the support and the winner under `rule`.

    This mirrors `rule.hold_elections`, with ties going to the first class.
    """
    graph = votes.graph
    if type(rule) is BestOf:
        return elect(rule.combiner_, votes)
    if type(rule) is WithAbsentMembers:
        return elect(rule.combiner, votes.among_absent(rule.members, rule.kept))
    if type(rule) is Decide:
        return _decided(graph, rule, elect(rule.combiner_, votes))
    support = graph.shares(level_ties(graph, tally(rule, votes, votes.members.weights)))
    return Result(support, graph.argmax(support))


def _decided(graph: Graph, rule: Decide, inner: Result) -> Result:
    """Adjust the inner combiner's support, and pick the highest expected gain."""
    support = inner.support
    calibration, shift = calibration_and_prior_factors(rule)
    if calibration is not None:
        terms = [graph.op("Log", graph.op("Add", support, SUPPORT_FLOOR)), support]
        logits = graph.weighted_sum(terms, calibration.slopes * [1, LINEAR_TERM_SCALE])
        support = graph.op(
            "Softmax", graph.op("Add", logits, calibration.offsets), axis=1
        )
    support = graph.op("Add", support, LEAST_SUPPORT)
    support = graph.shares(graph.op("Mul", support, shift))
    is_best = graph.leaders(level_ties(graph, graph.op("MatMul", support, rule.gains_)))
    # Among equal gains, the inner combiner's winner comes first.
    tie_priority = graph.op("Gather", 1 + np.eye(len(rule.classes_)), inner.winner)
    return Result(support, graph.argmax(graph.op("Mul", is_best, tie_priority)))
