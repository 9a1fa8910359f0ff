"""The support and the winner in ONNX, through any wrapping combiners."""

from typing import Any, NamedTuple

import numpy as np

from ..combiners._trained.blend import LINEAR_TERM_SCALE
from ..combiners._training.calibration import SUPPORT_FLOOR, Calibration
from ..combiners._wrappers.best_of import BestOf
from ..combiners._wrappers.decide import (
    LEAST_SUPPORT,
    Decide,
    calibration_and_prior_factors,
)
from ..combiners._wrappers.pruned import WithAbsentMembers
from ._graph import Graph, Tensor
from ._rules import build_tally, snap_near_ties
from ._votes import Votes


class ElectionTensors(NamedTuple):
    """An election's result."""

    support: Tensor  # float64, of shape (n_samples, n_classes)
    winner: Tensor  # class indices, of shape (n_samples,)


def elect(combiner: Any, votes: Votes) -> ElectionTensors:
    """Add the nodes that compute the support and the winner under `combiner`.

    This mirrors `combiner.hold_elections`, with ties going to the first class.
    """
    graph = votes.graph
    if type(combiner) is BestOf:  # it defers to the combiner that it chose
        return elect(combiner.combiner_, votes)
    if type(combiner) is WithAbsentMembers:  # members were pruned after it was trained
        padded = votes.with_absent_members(combiner.members, combiner.kept)
        return elect(combiner.combiner, padded)
    if type(combiner) is Decide:
        inner = elect(combiner.combiner_, votes)
        return _maximise_expected_gain(graph, combiner, inner)
    totals = build_tally(combiner, votes, votes.members.weights)
    support = graph.normalise_rows(snap_near_ties(graph, totals))
    return ElectionTensors(support, graph.argmax(support))


def _maximise_expected_gain(
    graph: Graph, decide: Decide, inner: ElectionTensors
) -> ElectionTensors:
    """Return the election under `Decide`, given that under the combiner it wraps.

    The support is calibrated and adjusted to the class priors. The winner is the class
    with the highest expected gain under that support.
    """
    calibration, prior_factors = calibration_and_prior_factors(decide)
    calibrated = _calibrate(graph, inner.support, calibration)
    # Keep a row's sum above 0, even if all its supported classes have a prior of 0.
    nonzero = graph.op("Add", calibrated, LEAST_SUPPORT)
    support = graph.normalise_rows(graph.op("Mul", nonzero, prior_factors))
    expected_gains = graph.op("MatMul", support, decide.gains_)
    is_best = graph.max_indicator(snap_near_ties(graph, expected_gains))
    # Among equal gains, the inner combiner's winner (priority 2) beats the others (1).
    tie_priority = graph.op("Gather", 1 + np.eye(len(decide.classes_)), inner.winner)
    winner = graph.argmax(graph.op("Mul", is_best, tie_priority))
    return ElectionTensors(support, winner)


def _calibrate(
    graph: Graph, support: Tensor, calibration: Calibration | None
) -> Tensor:
    """Apply any calibration: a softmax that is linear in the support and its log."""
    if calibration is None:
        return support
    terms = [graph.log_plus(support, SUPPORT_FLOOR), support]
    logits = graph.weighted_sum(terms, calibration.slopes * [1, LINEAR_TERM_SCALE])
    return graph.softmax(graph.op("Add", logits, calibration.offsets))
