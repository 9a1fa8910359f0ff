"""Each combiner's tally in ONNX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._ballots.kernels import with_learnt_factors
from .._ballots.points import confidences, first_choices, probabilities
from .._ballots.read.classifier import ClassifierReader
from .._utils.types import Array
from ..combiners import (
    BestOf,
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
from ..combiners._trained.blend import (
    MEMBER_FLOOR,
    STRETCH,
    blend_formula,
    smoothed_log,
)
from ..combiners._trained.stacking import POOLED, stacking_formula
from ..combiners._wrappers.pruned import WithAbsentMembers
from ._graph import Graph
from ._members import as_matrix, cast_ballot, exported_model
from ._votes import Votes

# Totals this close, in relative terms, are tied: the members work in float32.
_TOLERANCE = 1e-6


def tally(rule: Any, votes: Votes, weights: Array | None = None) -> str:
    """Return totals to which the support is proportional."""
    weights = votes.members.weights if weights is None else weights
    # Exactly these types: a subclass may count in its own way.
    if type(rule) is BestOf:
        if type(rule.combiner_) not in _TALLIES:
            raise _refusal(f"'auto' chose {rule.best_!r}, which", "Fit with 'blend'")
        return tally(rule.combiner_, votes, weights)
    if type(rule) not in _TALLIES:
        raise _refusal(f"The combiner {name_of(rule)!r}", "Use another")
    return _TALLIES[type(rule)](rule, votes, weights)


def level_ties(graph: Graph, totals: str, tolerance: float = _TOLERANCE) -> str:
    """Raise the totals that are tied with a row's highest to that very value."""
    best = graph.row_max(totals)
    tied = graph.op("Greater", totals, graph.op("Mul", best, 1 - tolerance))
    return graph.op("Where", tied, best, totals)


def _refusal(what: str, advice: str) -> ValueError:
    return ValueError(
        f"{what} cannot be exported to ONNX. {advice}: the export covers sum, "
        "plurality, product, borda, blend, selection and stacking."
    )


def _product(rule: ProductRule, votes: Votes, weights: Array) -> str:
    mean = votes.graph.op("Exp", votes.mean_of(LogConfidence(rule.floor), weights))
    # The logarithms are large, and so is their rounding.
    return level_ties(votes.graph, mean, -np.log(rule.floor) * _TOLERANCE)


def _selection(rule: EnsembleSelection, votes: Votes, weights: Array) -> str:
    factors = rule.weights_[votes.positions_for(rule).argsort()]
    return tally(rule.wrapped_rules()[0], votes, with_learnt_factors(weights, factors))


def _blend(rule: Blend, votes: Votes, weights: Array) -> str:
    graph, positions = votes.graph, votes.positions_for(rule)
    formula = blend_formula(rule, weights[positions])
    mixture = votes.mean_of(probabilities, formula.weights[positions.argsort()])
    terms = [graph.op("Log", graph.op("Add", mixture, formula.floor)), mixture]
    slopes = [formula.slopes[0], formula.slopes[1] * STRETCH]
    if rule.pooled_:
        terms.append(votes.mean_of(smoothed_log, weights))
        slopes.append(formula.exponents[0])
    else:
        for i in np.flatnonzero(formula.exponents):
            own = votes.of(positions[i], probabilities)
            terms.append(graph.op("Log", graph.op("Add", own, MEMBER_FLOOR)))
            slopes.append(formula.exponents[i])
    logits = graph.op("Add", graph.weighted_sum(terms, slopes), formula.offsets)
    return graph.op("Softmax", logits, axis=1)


def _stacking(rule: Stacking, votes: Votes, weights: Array) -> str:
    from skl2onnx.common.data_types import DoubleTensorType

    graph, classes, formula = votes.graph, rule.classes_, stacking_formula(rule)
    if rule.pooled_:
        parts = [votes.mean_of(points, weights) for points in POOLED]
    else:
        voters = votes.positions_for(rule)[formula.voters]
        if set(voters) != set(np.flatnonzero(weights)):
            raise ValueError(
                "Unpooled Stacking needs the members that it was trained on."
            )
        parts = [votes.of(i, confidences) for i in voters]
    profile = graph.op("Sub", graph.op("Concat", *parts, axis=1), formula.mean)
    profile = graph.op("Div", profile, formula.scale)
    inputs = [(profile, DoubleTensorType([None, len(parts) * len(classes)]))]
    matrix = as_matrix(graph, inputs + ([votes.matrix] if rule.passthrough else []))
    reader = ClassifierReader("stacked classifier", rule.estimator_, classes)
    model, _ = exported_model(rule.estimator_, None)
    stacked = cast_ballot(graph, reader, model, {"X": matrix}).scores
    if not formula.unlearnt.any():
        return stacked
    mean = votes.mean_of(confidences, weights)
    winner = graph.argmax(level_ties(graph, mean))
    return graph.op(
        "Where", graph.op("Gather", formula.unlearnt[:, None], winner), mean, stacked
    )


def _pruned(rule: WithAbsentMembers, votes: Votes, weights: Array) -> str:
    # Of the combiners that can be exported, only pooled stacking is pruned this way.
    if type(rule.combiner) is not Stacking or not rule.combiner.pooled_:
        raise _refusal(f"The pruned combiner {name_of(rule.combiner)!r}", "Use another")
    return tally(rule.combiner, votes, weights)


_TALLIES: dict[type[Combiner], Callable[[Any, Votes, Array], str]] = {
    SumRule: lambda _, votes, weights: votes.mean_of(confidences, weights),
    Plurality: lambda _, votes, weights: votes.mean_of(first_choices, weights),
    BordaCount: lambda _, votes, weights: votes.mean_of(scaled_ranks, weights),
    ProductRule: _product,
    EnsembleSelection: _selection,
    Blend: _blend,
    Stacking: _stacking,
    WithAbsentMembers: _pruned,
}
