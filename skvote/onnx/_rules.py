"""Each combiner's tally in ONNX."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .._ballots.classifier import ClassifierReader
from .._ballots.kernels import with_learnt_factors
from .._ballots.points import confidences, first_choices, probabilities
from .._utils.types import Array
from ..combiners import (
    Blend,
    BordaCount,
    Combiner,
    EnsembleSelection,
    Plurality,
    ProductRule,
    Stacking,
    SumRule,
)
from ..combiners._fixed.confidences import LogConfidence
from ..combiners._fixed.ranks import scaled_ranks
from ..combiners._names import name_of
from ..combiners._trained.base import ClassLearner, unlearnt_classes
from ..combiners._trained.blend import (
    LINEAR_TERM_SCALE,
    MEMBER_FLOOR,
    blend_formula,
    smoothed_log,
)
from ..combiners._trained.corrected import BLEND_FLOOR, PART_FLOOR, CorrectedBlend
from ..combiners._trained.kernel import KernelStacker, kernel_formula
from ..combiners._trained.stacking import LOG_OF_SOFTMAX, stacking_formula
from ._graph import Graph
from ._inputs import as_matrix
from ._members import cast_ballot
from ._votes import Votes

# Totals this close, in relative terms, are tied: the members work in float32.
_TOLERANCE = 1e-6


def tally(rule: Any, votes: Votes, weights: Array) -> str:
    """Return a tensor of per-class totals under `rule`, proportional to the support."""
    # Exactly these types: a subclass may count in its own way.
    if type(rule) not in _TALLIES:
        raise ValueError(
            f"The combiner {name_of(rule)!r} cannot be exported to ONNX. The export "
            "covers auto, sum, plurality, product, borda, blend, selection, stacking, "
            "and Decide around these."
        )
    totals = _TALLIES[type(rule)](rule, votes, weights)
    if not isinstance(rule, ClassLearner) or not unlearnt_classes(rule).any():
        return totals
    # Use the sum rule on rows where it picks a class the combiner was not trained on.
    graph = votes.graph
    mean = votes.mean_of(confidences, weights)
    winner = graph.argmax(level_ties(graph, mean))
    by_sum_rule = graph.op("Gather", unlearnt_classes(rule)[:, None], winner)
    return graph.op("Where", by_sum_rule, mean, totals)


def level_ties(graph: Graph, totals: str, tolerance: float = _TOLERANCE) -> str:
    """Set totals within the relative `tolerance` of the row maximum to that maximum."""
    best = graph.row_max(totals)
    slack = graph.op("Mul", graph.op("Abs", best), tolerance)
    tied = graph.op("Greater", totals, graph.op("Sub", best, slack))
    return graph.op("Where", tied, best, totals)


def _product(rule: ProductRule, votes: Votes, weights: Array) -> str:
    """Build ProductRule's tally: the weighted geometric mean of the confidences."""
    mean = votes.graph.op("Exp", votes.mean_of(LogConfidence(rule.floor), weights))
    # The logarithms are large, and so is their rounding.
    return level_ties(votes.graph, mean, -np.log(rule.floor) * _TOLERANCE)


def _selection(rule: EnsembleSelection, votes: Votes, weights: Array) -> str:
    """Build EnsembleSelection's tally: the wrapped rule with the learnt weights."""
    factors = rule.weights_[votes.positions_for(rule).argsort()]
    return tally(rule.wrapped_rules()[0], votes, with_learnt_factors(weights, factors))


def _blend(rule: Blend, votes: Votes, weights: Array) -> str:
    """Build Blend's tally: the softmax of offsets plus a weighted sum of terms.

    The terms are the members' mean probabilities (the mixture), its logarithm, and the
    logarithms for each member, for each kind of member, or averaged over a bag.
    """
    graph = votes.graph
    positions = votes.positions_for(rule)
    formula = blend_formula(rule, weights[positions])
    if formula.kinds is None:
        mixture = votes.mean_of(probabilities, formula.weights[positions.argsort()])
    else:
        weights_by_kind = [
            weights * (formula.kinds == kind) for kind in range(len(formula.weights))
        ]
        kind_means = [
            votes.mean_of(
                probabilities, kind_weights if kind_weights.any() else weights
            )
            for kind_weights in weights_by_kind
        ]
        mixture = graph.weighted_sum(
            kind_means, formula.weights / formula.weights.sum()
        )
    terms = [graph.op("Log", graph.op("Add", mixture, formula.floor)), mixture]
    slopes = [formula.slopes[0], formula.slopes[1] * LINEAR_TERM_SCALE]
    if rule.pooled_:
        terms.append(votes.mean_of(smoothed_log, weights))
        slopes.append(formula.exponents[0])
    else:
        for i in np.flatnonzero(formula.exponents):
            if formula.kinds is None:
                voter_support = votes.points_of(positions[i], probabilities)
            else:
                voter_support = kind_means[i]
            terms.append(graph.op("Log", graph.op("Add", voter_support, MEMBER_FLOOR)))
            slopes.append(formula.exponents[i])
    logits = graph.op("Add", graph.weighted_sum(terms, slopes), formula.offsets)
    return graph.op("Softmax", logits, axis=1)


def _stacking(rule: Stacking, votes: Votes, weights: Array) -> str:
    """Build Stacking's tally: its classifier's scores on standardised ballots."""
    from skl2onnx.common.data_types import DoubleTensorType

    graph = votes.graph
    classes = rule.classes_
    formula = stacking_formula(rule)
    if rule.pooled_:
        feature_blocks = [votes.mean_of(points, weights) for points in formula.pooled]
    else:
        voters = votes.positions_for(rule)[formula.voters]
        if set(voters) != set(np.flatnonzero(weights)):
            raise ValueError(
                "Unpooled Stacking needs the members that it was trained on."
            )
        feature_blocks = [
            _centred_margins(votes, i)
            if has_margins
            else votes.points_of(i, confidences)
            for i, has_margins in zip(
                voters, formula.has_margins[formula.voters], strict=True
            )
        ]
    features = graph.op(
        "Sub", graph.op("Concat", *feature_blocks, axis=1), formula.mean
    )
    features = graph.op("Div", features, formula.scale)
    inputs = [(features, DoubleTensorType([None, len(feature_blocks) * len(classes)]))]
    if rule.passthrough:
        inputs.append(votes.matrix)
    matrix = as_matrix(graph, inputs)
    reader = ClassifierReader("stacked classifier", rule.estimator_, classes)
    return cast_ballot(graph, reader, {"X": matrix}).scores


def _centred_margins(votes: Votes, member: int) -> str:
    """Recover a member's margins, centred on 0, by undoing the softmax."""
    n_classes = len(votes.members.classes)
    centring = np.eye(n_classes) - 1 / n_classes
    return votes.graph.op("MatMul", votes.points_of(member, LOG_OF_SOFTMAX), centring)


def _kernel(rule: KernelStacker, votes: Votes, weights: Array) -> str:
    """Build KernelStacker's tally.

    It is the Gaussian similarity to each landmark, times `coef`, plus `priors`, clipped
    at 0.
    """
    graph = votes.graph
    pooled, voters, centre, scale, landmarks, coef, priors = kernel_formula(rule)
    if rule.pooled_:
        feature_blocks = [votes.mean_of(points, weights) for points in pooled]
    else:
        # The mean ballot replaces a member of weight 0.
        mean = cache(lambda: votes.mean_of(probabilities, weights))
        feature_blocks = [
            graph.op(
                "Sqrt", votes.points_of(i, probabilities) if weights[i] else mean()
            )
            for i in votes.positions_for(rule)[voters]
        ]
    points = graph.op("Sub", graph.op("Concat", *feature_blocks, axis=1), centre)
    points = graph.op("Mul", points, scale)
    # -|x - landmark|^2 = 2 x.landmark - |x|^2 - |landmark|^2
    squared_norms = graph.row_sum(graph.op("Mul", points, points))
    squared_norms = graph.op("Add", squared_norms, (landmarks**2).sum(axis=1))
    exponent = graph.op(
        "Sub", graph.op("MatMul", points, 2 * landmarks.T), squared_norms
    )
    totals = graph.op("MatMul", graph.op("Exp", exponent), coef)
    return graph.op("Max", graph.op("Add", totals, priors), 0.0)


def _corrected(rule: CorrectedBlend, votes: Votes, weights: Array) -> str:
    """Build CorrectedBlend's tally: a softmax over the supports of its two parts."""
    if "local" in rule.parts_:
        raise ValueError(
            "This 'auto' was fitted by skvote 0.1 and searches stored rows, so it "
            "cannot be exported to ONNX. Fit it again."
        )
    graph = votes.graph
    blend, part = (
        graph.shares(tally(part_rule, votes, weights))
        for part_rule in rule.parts_.values()
    )
    terms = [
        graph.op("Log", graph.op("Add", blend, BLEND_FLOOR)),
        graph.op("Log", graph.op("Add", part, PART_FLOOR)),
        graph.op("Mul", part, LINEAR_TERM_SCALE),
    ]
    logits = graph.weighted_sum(terms, rule.correction_.slopes_)
    return graph.op(
        "Softmax", graph.op("Add", logits, rule.correction_.offsets_), axis=1
    )


_TALLIES: dict[type[Combiner], Callable[[Any, Votes, Array], str]] = {
    SumRule: lambda _, votes, weights: votes.mean_of(confidences, weights),
    Plurality: lambda _, votes, weights: votes.mean_of(first_choices, weights),
    BordaCount: lambda _, votes, weights: votes.mean_of(scaled_ranks, weights),
    ProductRule: _product,
    EnsembleSelection: _selection,
    Blend: _blend,
    Stacking: _stacking,
    KernelStacker: _kernel,
    CorrectedBlend: _corrected,
}
