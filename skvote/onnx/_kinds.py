"""The forest's kinds of member in ONNX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._ballots.points import confidences
from .._members.kinds import (
    BoostedMember,
    ForestMember,
    NetworkMember,
    ObliqueTree,
    QuadraticMember,
    TreeMember,
    WideMember,
)
from .._members.kinds.boosting import DIGITS
from .._members.kinds.known_range import ABSURD_MARGIN, FAR_MARGIN, KnownRange
from .._members.kinds.network import SQUASH
from .._members.kinds.wide_design import N_KNOTS
from .._utils.types import Array
from ._graph import Graph
from ._trees import total_of_trees


def probabilities_of(graph: Graph, member: ForestMember, X: str) -> str:
    """Add the nodes for `member.predict_proba(X)`, and return the output tensor."""
    if isinstance(member, TreeMember):
        return _tree(graph, member, X)
    logits = _LOGITS[type(member)](graph, member, X)
    if len(member.classes_) == 2 and type(member) in (BoostedMember, WideMember):
        # These kinds give only the second class's logit; the first's is 0.
        logits = graph.op("Mul", logits, np.array([0.0, 1.0]))
    return graph.op("Softmax", logits, axis=1)


def _tree(graph: Graph, member: TreeMember, X: str) -> str:
    """Return a tree member's probabilities; an oblique tree projects X first."""
    if isinstance(member, ObliqueTree):
        columns, directions = member.projection_
        X = graph.to_float(
            graph.op("MatMul", _bounded(graph, member, X, columns), directions)
        )
    trees = [(member, None, 1.0)]
    return graph.shares(
        total_of_trees(graph, X, trees, confidences, len(member.classes_))
    )


def _quadratic(graph: Graph, member: QuadraticMember, X: str) -> str:
    """Return a QuadraticMember's logits: intercept - squared whitened distance / 2."""
    whitened = _affine(
        graph, _bounded(graph, member, X, member.columns_), member.coef_.T
    )
    shape = np.array([-1, len(member.classes_), len(member.columns_)], np.int64)
    squares = graph.op("Reshape", graph.op("Mul", whitened, whitened), shape)
    return graph.op(
        "Add", graph.op("Mul", _sum(graph, squares, 2), -0.5), member.intercept_
    )


def _network(graph: Graph, member: NetworkMember, X: str) -> str:
    """Return a NetworkMember's logits: squash the inputs, then apply ReLU layers."""
    values = _bounded(graph, member, X, member.columns_)
    relative = graph.op("Div", graph.op("Mul", values, values), SQUASH**2)
    values = graph.op("Div", values, graph.op("Sqrt", graph.op("Add", relative, 1.0)))
    for layer in member.layers_[:-1]:
        values = graph.op("Max", _affine(graph, values, layer), 0.0)
    return _affine(graph, values, member.layers_[-1])


def _boosted(graph: Graph, member: BoostedMember, X: str) -> str:
    """Return a BoostedMember's logits: the intercept plus its trees' leaf values."""
    inputs = [graph.columns(X, member.columns_)] if len(member.columns_) else []
    if n_coded := len(member.starts_):
        category_features = _by_code(
            graph, member, X, member.categories_, member.starts_
        )
        shape = np.array([-1, n_coded * member.categories_.shape[1]], np.int64)
        inputs.append(graph.op("Reshape", category_features, shape))
    features, thresholds, leaves = member.trees_
    split_values = graph.columns(graph.op("Concat", *inputs, axis=1), features.T)
    goes_right = graph.to_float(graph.op("Greater", split_values, thresholds.T))
    # The results of a tree's comparisons are the binary digits of its leaf index.
    leaf = graph.to_integer(graph.op("MatMul", goes_right, DIGITS.astype(np.float32)))
    leaf = graph.op(
        "Add", leaf, leaves.shape[1] * np.arange(len(leaves), dtype=np.int64)
    )
    values = graph.op("Gather", leaves.reshape(-1, leaves.shape[2]), leaf)
    return graph.op("Add", graph.to_double(_sum(graph, values, 1)), member.intercept_)


def _wide(graph: Graph, member: WideMember, X: str) -> str:
    """Return a WideMember's logits: a sum of linear, spline and category terms."""
    design, coef = member.layout_.wide, member.coef_
    n_linear = len(design.uncoded)
    terms = []
    if n_linear:
        values = _bounded(graph, member, X, design.uncoded)
        terms.append(graph.op("MatMul", values, design.scale * coef[:n_linear]))
    heights = coef[n_linear : n_linear + design.knots.size].reshape(
        -1, N_KNOTS, coef.shape[1]
    )
    if len(design.splined):
        # A linear spline is its first knot's height plus, for each segment, the rise
        # times the fraction of the segment that lies below the value.
        feature, knot = np.nonzero(np.isfinite(design.knots[:, 1:]))
        low, high = design.knots[feature, knot], design.knots[feature, knot + 1]
        values = _bounded(graph, member, X, design.splined[feature])
        fraction = graph.op("Div", graph.op("Sub", values, low), high - low)
        fraction = graph.op("Min", graph.op("Max", fraction, 0.0), 1.0)
        terms.append(
            graph.op("MatMul", fraction, np.diff(heights, axis=1)[feature, knot])
        )
    if len(design.starts):
        terms.append(_sum(graph, _by_code(graph, member, X, coef, design.starts), 1))
    return graph.op(
        "Add", graph.op("Sum", *terms), coef[-1] + heights[:, 0].sum(axis=0)
    )


_LOGITS: dict[type, Callable[[Graph, Any, str], str]] = {
    BoostedMember: _boosted,
    NetworkMember: _network,
    QuadraticMember: _quadratic,
    WideMember: _wide,
}


def _affine(graph: Graph, values: str, layer: Array) -> str:
    """Multiply by a matrix whose last row has the intercepts."""
    layer = layer.astype(np.float64)
    return graph.op("Add", graph.op("MatMul", values, layer[:-1]), layer[-1])


def _sum(graph: Graph, tensor: str, axis: int) -> str:
    return graph.op("ReduceSum", tensor, np.array([axis], np.int64), keepdims=0)


def _by_code(
    graph: Graph, member: ForestMember, X: str, table: Array, starts: Array
) -> str:
    """Look up each categorical feature's row of `table`, at `starts` + its code.

    The result has shape (n_samples, n_categorical_features, table.shape[1]).
    """
    codes = graph.to_integer(graph.columns(X, member.layout_.codes))
    return graph.op("Gather", table, graph.op("Add", codes, starts.astype(np.int64)))


def _bounded(graph: Graph, member: ForestMember, X: str, columns: Array) -> str:
    """Return `columns` of X in float64, limited to the range known from `fit`."""
    known = member.layout_.known_range
    if id(known) not in graph.shared:
        graph.shared[id(known)] = _within_range(graph, known, X)
    return graph.to_double(graph.columns(graph.shared[id(known)], columns))


def _within_range(graph: Graph, known: KnownRange, X: str) -> str:
    """Add the nodes that limit X to the training range, as `KnownRange` does.

    Values are clipped. Unless `known.only_clips`, a far outlier is first pulled towards
    a linear estimate from its partner features.
    """

    def clipped(values: str) -> str:
        return graph.op("Min", graph.op("Max", values, known.low), known.high)

    def is_beyond(margin: float) -> str:
        lowest, highest = known.limits(margin)
        return graph.op(
            "Or", graph.op("Less", X, lowest), graph.op("Greater", X, highest)
        )

    if known.only_clips:
        return clipped(X)
    is_far = graph.op("And", is_beyond(FAR_MARGIN), known.low < known.high)
    inside = graph.op("Where", is_far, np.float32(0), clipped(X))
    estimates: Any = known.intercepts
    for partners, slopes in zip(known.partners.T, known.slopes.T, strict=True):
        term = graph.op("Mul", graph.to_double(graph.columns(inside, partners)), slopes)
        estimates = graph.op("Add", estimates, term)
    leeway = graph.op("Where", is_beyond(ABSURD_MARGIN), 0.0, known.leeway)
    nearest = graph.op("Max", graph.to_double(X), graph.op("Sub", estimates, leeway))
    nearest = graph.op("Min", nearest, graph.op("Add", estimates, leeway))
    return graph.op("Where", is_far, clipped(graph.to_float(nearest)), inside)
