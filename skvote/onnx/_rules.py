"""Each combiner's tally in ONNX."""

from collections.abc import Callable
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
from ..combiners._names import combiner_name
from ..combiners._trained.base import ClassLearner, unlearnt_classes
from ..combiners._trained.blend import (
    LINEAR_TERM_SCALE,
    MEMBER_FLOOR,
    BlendFormula,
    blend_formula,
    smoothed_log,
)
from ..combiners._trained.corrected import BLEND_FLOOR, KERNEL_FLOOR, CorrectedBlend
from ..combiners._trained.kernel import KernelStacker, kernel_formula
from ..combiners._trained.stacking import (
    LOG_OF_SOFTMAX,
    StackingFormula,
    stacking_formula,
)
from ._graph import Graph, Tensor
from ._inputs import Input, as_matrix
from ._members import cast_ballot
from ._votes import Votes

# Totals this close, in relative terms, are tied: the members work in float32.
_TIE_TOLERANCE = 1e-6


def build_tally(rule: Combiner, votes: Votes, weights: Array) -> Tensor:
    """Return a tensor of per-class totals under `rule`, proportional to the support.

    `weights` has a weight for each member of `votes`.
    """
    # Exactly these types: a subclass may count in its own way.
    if type(rule) not in _TALLY_BUILDERS:
        raise ValueError(
            f"The combiner {combiner_name(rule)!r} cannot be exported to ONNX. The "
            "export covers auto, sum, plurality, product, borda, blend, selection, "
            "stacking, and Decide around these."
        )
    totals = _TALLY_BUILDERS[type(rule)](rule, votes, weights)
    if not isinstance(rule, ClassLearner) or not unlearnt_classes(rule).any():
        return totals
    # Use the sum rule on rows where it picks a class the combiner was not trained on.
    graph = votes.graph
    sum_totals = votes.mean_points(confidences, weights)
    sum_winner = graph.argmax(snap_near_ties(graph, sum_totals))
    picks_unlearnt = graph.op("Gather", unlearnt_classes(rule)[:, None], sum_winner)
    return graph.op("Where", picks_unlearnt, sum_totals, totals)


def snap_near_ties(
    graph: Graph, totals: Tensor, tolerance: float = _TIE_TOLERANCE
) -> Tensor:
    """Set totals within the relative `tolerance` of the row maximum to that maximum."""
    best = graph.row_max(totals)
    slack = graph.op("Mul", graph.op("Abs", best), tolerance)
    tied = graph.op("Greater", totals, graph.op("Sub", best, slack))
    return graph.op("Where", tied, best, totals)


def _product_tally(rule: ProductRule, votes: Votes, weights: Array) -> Tensor:
    """Build ProductRule's tally: the weighted geometric mean of the confidences."""
    mean_log = votes.mean_points(LogConfidence(rule.floor), weights)
    geometric_mean = votes.graph.op("Exp", mean_log)
    # The logarithms reach log(floor) in size, and their rounding grows with that.
    tolerance = -np.log(rule.floor) * _TIE_TOLERANCE
    return snap_near_ties(votes.graph, geometric_mean, tolerance)


def _selection_tally(rule: EnsembleSelection, votes: Votes, weights: Array) -> Tensor:
    """Build EnsembleSelection's tally: the wrapped rule with the learnt weights."""
    # The learnt weights are in the order of training; put them in that of `votes`.
    learnt = rule.weights_[votes.positions_for(rule).argsort()]
    inner_rule = rule.wrapped_rules()[0]
    return build_tally(inner_rule, votes, with_learnt_factors(weights, learnt))


def _blend_tally(rule: Blend, votes: Votes, weights: Array) -> Tensor:
    """Build Blend's tally: the softmax of offsets plus a weighted sum of terms.

    The terms are the members' mean probabilities (the mixture), its logarithm, and the
    logarithms for each member, for each kind of member, or averaged over a bag.
    """
    graph = votes.graph
    positions = votes.positions_for(rule)  # the formula is in the order of training
    formula = blend_formula(rule, weights[positions])
    if formula.kinds is None:
        kind_means = None
        mixture = votes.mean_points(probabilities, formula.weights[positions.argsort()])
    else:  # a forest's blend has a coefficient per kind of member
        kind_means = _mean_probabilities_by_kind(votes, weights, formula)
        kind_shares = formula.weights / formula.weights.sum()
        mixture = graph.weighted_sum(kind_means, kind_shares)
    terms = [graph.log_plus(mixture, formula.floor), mixture]
    slopes = [formula.slopes[0], formula.slopes[1] * LINEAR_TERM_SCALE]
    if rule.pooled_:  # a bag's members share one coefficient
        terms.append(votes.mean_points(smoothed_log, weights))
        slopes.append(formula.exponents[0])
    else:
        for i in np.flatnonzero(formula.exponents):
            if kind_means is None:
                own_probabilities = votes.member_points(positions[i], probabilities)
            else:
                own_probabilities = kind_means[i]
            terms.append(graph.log_plus(own_probabilities, MEMBER_FLOOR))
            slopes.append(formula.exponents[i])
    logits = graph.op("Add", graph.weighted_sum(terms, slopes), formula.offsets)
    return graph.softmax(logits)


def _mean_probabilities_by_kind(
    votes: Votes, weights: Array, formula: BlendFormula
) -> list[Tensor]:
    """Return the weighted mean probabilities of each kind of member in a forest.

    A kind whose members all have weight 0 gets the mean of the whole forest.
    """
    means = []
    for kind in range(len(formula.weights)):
        kind_weights = weights * (formula.kinds == kind)
        if not kind_weights.any():
            kind_weights = weights
        means.append(votes.mean_points(probabilities, kind_weights))
    return means


def _stacking_tally(rule: Stacking, votes: Votes, weights: Array) -> Tensor:
    """Build Stacking's tally: its classifier's scores on standardised ballots."""
    from skl2onnx.common.data_types import DoubleTensorType

    graph, formula = votes.graph, stacking_formula(rule)
    blocks = _stacking_features(rule, formula, votes, weights)
    centred = graph.op("Sub", graph.hstack(blocks), formula.mean)
    standardised = graph.op("Div", centred, formula.scale)
    n_features = len(blocks) * len(rule.classes_)
    parts = [Input(standardised, DoubleTensorType([None, n_features]))]
    if rule.passthrough:  # the classifier also sees X
        parts.append(votes.X_matrix)
    inputs = {"X": as_matrix(graph, parts)}
    reader = ClassifierReader("stacked classifier", rule.estimator_, rule.classes_)
    return cast_ballot(graph, reader, inputs).scores


def _stacking_features(
    rule: Stacking, formula: StackingFormula, votes: Votes, weights: Array
) -> list[Tensor]:
    """Return the inputs of Stacking's classifier, in blocks of a column per class.

    If it pools the members, each block is a mean over them. Otherwise each is one
    member's margins or confidences.
    """
    if rule.pooled_:
        return [votes.mean_points(points, weights) for points in formula.pooled]
    members = votes.positions_for(rule)[formula.voters]
    if set(members) != set(np.flatnonzero(weights)):
        raise ValueError("Unpooled Stacking needs the members that it was trained on.")
    margin_flags = formula.has_margins[formula.voters]
    blocks = []
    for member, has_margins in zip(members, margin_flags, strict=True):
        if has_margins:
            blocks.append(_centred_margins(votes, member))
        else:
            blocks.append(votes.member_points(member, confidences))
    return blocks


def _centred_margins(votes: Votes, member: int) -> Tensor:
    """Recover a member's margins, centred on 0, by undoing the softmax."""
    n_classes = len(votes.members.classes)
    centring = np.eye(n_classes) - 1 / n_classes
    log_probabilities = votes.member_points(member, LOG_OF_SOFTMAX)
    return votes.graph.op("MatMul", log_probabilities, centring)


def _kernel_tally(rule: KernelStacker, votes: Votes, weights: Array) -> Tensor:
    """Build KernelStacker's tally: a kernel regression on the ballots, clipped at 0.

    It is linear in the Gaussian similarity of the ballots to each stored landmark.
    """
    graph, formula = votes.graph, kernel_formula(rule)
    if rule.pooled_:
        blocks = [votes.mean_points(points, weights) for points in formula.pooled]
    else:
        members = votes.positions_for(rule)[formula.voters]
        blocks = _root_probabilities(votes, members, weights)
    centred = graph.op("Sub", graph.hstack(blocks), formula.centre)
    features = graph.op("Mul", centred, formula.scale)
    similarities = _gaussian_kernel(graph, features, formula.landmarks)
    totals = graph.op("MatMul", similarities, formula.coef)
    return graph.op("Max", graph.op("Add", totals, formula.priors), 0.0)


def _root_probabilities(votes: Votes, members: Array, weights: Array) -> list[Tensor]:
    """Return the square roots of the probabilities of the members at these indices.

    The mean of all members stands in for one of weight 0.
    """
    mean = None  # built only if it is needed
    roots = []
    for member in members:
        if weights[member]:
            values = votes.member_points(member, probabilities)
        else:
            values = mean = mean or votes.mean_points(probabilities, weights)
        roots.append(votes.graph.op("Sqrt", values))
    return roots


def _gaussian_kernel(graph: Graph, X: Tensor, landmarks: Array) -> Tensor:
    """Return exp(-|x - landmark|^2), of shape (n_samples, n_landmarks)."""
    # -|x - landmark|^2 = 2 x.landmark - (|x|^2 + |landmark|^2)
    squared_norms = graph.row_sum(graph.op("Mul", X, X))
    both_squared_norms = graph.op("Add", squared_norms, (landmarks**2).sum(axis=1))
    twice_products = graph.op("MatMul", X, 2 * landmarks.T)
    return graph.op("Exp", graph.op("Sub", twice_products, both_squared_norms))


def _corrected_blend_tally(
    rule: CorrectedBlend, votes: Votes, weights: Array
) -> Tensor:
    """Build the tally of a blend that a second combiner corrects, as "auto" may fit.

    It is a softmax that is linear in both log supports, and in the second support.
    """
    if "local" in rule.parts_:
        raise ValueError(
            "This 'auto' was fitted by skvote 0.1 and searches stored rows, so it "
            "cannot be exported to ONNX. Fit it again."
        )
    graph = votes.graph
    blend_support, second_support = (
        graph.normalise_rows(build_tally(part, votes, weights))
        for part in rule.parts_.values()
    )
    terms = [
        graph.log_plus(blend_support, BLEND_FLOOR),
        graph.log_plus(second_support, KERNEL_FLOOR),
        graph.op("Mul", second_support, LINEAR_TERM_SCALE),
    ]
    logits = graph.weighted_sum(terms, rule.correction_.slopes_)
    return graph.softmax(graph.op("Add", logits, rule.correction_.offsets_))


_TALLY_BUILDERS: dict[type[Combiner], Callable[[Any, Votes, Array], Tensor]] = {
    SumRule: lambda _, votes, weights: votes.mean_points(confidences, weights),
    Plurality: lambda _, votes, weights: votes.mean_points(first_choices, weights),
    BordaCount: lambda _, votes, weights: votes.mean_points(scaled_ranks, weights),
    ProductRule: _product_tally,
    EnsembleSelection: _selection_tally,
    Blend: _blend_tally,
    Stacking: _stacking_tally,
    KernelStacker: _kernel_tally,
    CorrectedBlend: _corrected_blend_tally,
}
