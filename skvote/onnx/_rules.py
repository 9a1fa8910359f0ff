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


def build_tally(combiner: Combiner, votes: Votes, weights: Array) -> Tensor:
    """Return per-class totals under `combiner`, proportional to the support.

    `weights` has a weight for each member of `votes`.
    """
    # Exactly these types: a subclass may count in its own way.
    if type(combiner) not in _TALLY_BUILDERS:
        raise ValueError(
            f"The combiner {combiner_name(combiner)!r} cannot be exported to ONNX. The "
            "export covers auto, sum, plurality, product, borda, blend, selection, "
            "stacking, and Decide around these."
        )
    totals = _TALLY_BUILDERS[type(combiner)](combiner, votes, weights)
    if not isinstance(combiner, ClassLearner) or not unlearnt_classes(combiner).any():
        return totals
    # Use the sum rule on rows where it picks a class the combiner was not trained on.
    graph = votes.graph
    sum_totals = votes.mean_points(confidences, weights)
    sum_winner = graph.argmax(snap_near_ties(graph, sum_totals))
    picks_unlearnt = graph.op("Gather", unlearnt_classes(combiner)[:, None], sum_winner)
    return graph.op("Where", picks_unlearnt, sum_totals, totals)


def snap_near_ties(
    graph: Graph, totals: Tensor, tolerance: float = _TIE_TOLERANCE
) -> Tensor:
    """Set totals within the relative `tolerance` of the row maximum to that maximum.

    This restores the ties that the members' rounding to float32 has broken.
    """
    best = graph.row_max(totals)
    slack = graph.op("Mul", graph.op("Abs", best), tolerance)
    tied = graph.op("Greater", totals, graph.op("Sub", best, slack))
    return graph.op("Where", tied, best, totals)


def _product_tally(product: ProductRule, votes: Votes, weights: Array) -> Tensor:
    """Build ProductRule's tally: the weighted geometric mean of the confidences."""
    mean_log = votes.mean_points(LogConfidence(product.floor), weights)
    geometric_mean = votes.graph.op("Exp", mean_log)
    # The logarithms reach log(floor) in size, and their rounding grows with that.
    tolerance = -np.log(product.floor) * _TIE_TOLERANCE
    return snap_near_ties(votes.graph, geometric_mean, tolerance)


def _selection_tally(
    selection: EnsembleSelection, votes: Votes, weights: Array
) -> Tensor:
    """Build EnsembleSelection's tally: the wrapped combiner's, with learnt weights."""
    # These multiply the members' weights. Reorder them from training to `votes`.
    factors = selection.weights_[votes.positions_for(selection).argsort()]
    inner = selection.wrapped_rules()[0]
    return build_tally(inner, votes, with_learnt_factors(weights, factors))


def _blend_tally(blend: Blend, votes: Votes, weights: Array) -> Tensor:
    """Build Blend's tally: the softmax of offsets plus a weighted sum of terms.

    Two terms are the members' mean probabilities (the mixture) and its logarithm. The
    rest are log probabilities, whose slopes are the `exponents`: one term per member,
    or per kind of model in a forest (trees, networks, ...), or one for a whole bag.
    """
    graph = votes.graph
    positions = votes.positions_for(blend)  # the formula is in the order of training
    formula = blend_formula(blend, weights[positions])
    if formula.kinds is None:
        kind_means = None
        mixture = votes.mean_points(probabilities, formula.weights[positions.argsort()])
    else:  # a forest's blend has a coefficient per kind
        kind_means = _mean_probabilities_by_kind(votes, weights, formula)
        kind_shares = formula.weights / formula.weights.sum()
        mixture = graph.weighted_sum(kind_means, kind_shares)
    terms = [graph.log_plus(mixture, formula.floor), mixture]
    log_slope, linear_slope = formula.slopes
    slopes = [log_slope, linear_slope * LINEAR_TERM_SCALE]
    if blend.pooled_:  # a bag's members share one coefficient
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
    """Return the weighted mean probabilities of each kind of model in a forest.

    `formula.kinds` has the index of each member's kind, such as tree or network. A kind
    whose members all have weight 0 gets the mean of the whole forest.
    """
    means = []
    n_kinds = len(formula.weights)
    for kind in range(n_kinds):
        kind_weights = weights * (formula.kinds == kind)
        if not kind_weights.any():
            kind_weights = weights
        means.append(votes.mean_points(probabilities, kind_weights))
    return means


def _stacking_tally(stacking: Stacking, votes: Votes, weights: Array) -> Tensor:
    """Build Stacking's tally: its classifier's scores on standardised ballots."""
    from skl2onnx.common.data_types import DoubleTensorType

    graph, formula = votes.graph, stacking_formula(stacking)
    blocks = _stacking_features(stacking, formula, votes, weights)
    centred = graph.op("Sub", graph.hstack(blocks), formula.mean)
    standardised = graph.op("Div", centred, formula.scale)
    n_features = len(blocks) * len(stacking.classes_)
    parts = [Input(standardised, DoubleTensorType([None, n_features]))]
    if stacking.passthrough:  # the classifier also sees X
        parts.append(votes.X_matrix)
    inputs = {"X": as_matrix(graph, parts)}
    classifier = stacking.estimator_
    reader = ClassifierReader("stacked classifier", classifier, stacking.classes_)
    return cast_ballot(graph, reader, inputs).scores


def _stacking_features(
    stacking: Stacking, formula: StackingFormula, votes: Votes, weights: Array
) -> list[Tensor]:
    """Return the inputs of Stacking's classifier, in blocks of a column per class.

    If it is `pooled_`, each block is a mean over the members, of what one function in
    `formula.pooled` gives them. Otherwise each is one member's margins or confidences.
    """
    if stacking.pooled_:
        return [votes.mean_points(points, weights) for points in formula.pooled]
    members = votes.positions_for(stacking)[formula.voters]  # those that it reads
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


def _kernel_tally(stacker: KernelStacker, votes: Votes, weights: Array) -> Tensor:
    """Build KernelStacker's tally: a kernel regression on the ballots, clipped at 0.

    It is linear in the Gaussian similarity of the ballots to each stored landmark.
    """
    graph, formula = votes.graph, kernel_formula(stacker)
    if stacker.pooled_:  # it reads means over the members, and no single ballot
        blocks = [votes.mean_points(points, weights) for points in formula.pooled]
    else:
        members = votes.positions_for(stacker)[formula.voters]  # those that it reads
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
            if mean is None:
                mean = votes.mean_points(probabilities, weights)
            values = mean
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
    corrected: CorrectedBlend, votes: Votes, weights: Array
) -> Tensor:
    """Build the tally of a Blend that a KernelStacker corrects, as "auto" may fit.

    It is a softmax that is linear in both log supports, and in the kernel's support.
    """
    if "local" in corrected.parts_:  # a third part, found only in old pickles
        raise ValueError(
            "This 'auto' was fitted by skvote 0.1 and searches stored rows, so it "
            "cannot be exported to ONNX. Fit it again."
        )
    graph = votes.graph
    blend_support, kernel_support = (
        graph.normalise_rows(build_tally(part, votes, weights))
        for part in corrected.parts_.values()
    )
    terms = [
        graph.log_plus(blend_support, BLEND_FLOOR),
        graph.log_plus(kernel_support, KERNEL_FLOOR),
        graph.op("Mul", kernel_support, LINEAR_TERM_SCALE),
    ]
    logits = graph.weighted_sum(terms, corrected.correction_.slopes_)
    return graph.softmax(graph.op("Add", logits, corrected.correction_.offsets_))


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
