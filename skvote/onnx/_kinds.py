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
from .._members.kinds.boosting import LEVEL_BIT_VALUES
from .._members.kinds.known_range import ABSURD_MARGIN, FAR_MARGIN, KnownRange
from .._members.kinds.network import INPUT_BOUND
from .._members.kinds.wide_design import N_KNOTS
from .._utils.types import Array
from ._graph import Graph, Tensor
from ._trees import WeightedTree, sum_tree_points


def member_probabilities(graph: Graph, member: ForestMember, X: Tensor) -> Tensor:
    """Add the nodes for `member.predict_proba(X)`, and return their output."""
    if isinstance(member, TreeMember):
        return _tree_probabilities(graph, member, X)
    build_logits = _LOGIT_BUILDERS[type(member)]
    logits = build_logits(graph, member, X)
    if len(member.classes_) == 2 and type(member) in (BoostedMember, WideMember):
        # These give only the second class's logit. Broadcast it to [0, logit].
        logits = graph.op("Mul", logits, np.array([0.0, 1.0]))
    return graph.softmax(logits)


def _tree_probabilities(graph: Graph, member: TreeMember, X: Tensor) -> Tensor:
    """Return a tree member's probabilities; an oblique tree projects X first."""
    if isinstance(member, ObliqueTree):
        columns, directions = member.projection_
        values = _columns_in_known_range(graph, member, X, columns)
        X = graph.to_float(graph.op("MatMul", values, directions))
    n_classes = len(member.classes_)
    scores = sum_tree_points(graph, X, [WeightedTree(member)], confidences, n_classes)
    return graph.normalise_rows(scores)


def _quadratic_logits(graph: Graph, member: QuadraticMember, X: Tensor) -> Tensor:
    """Return a QuadraticMember's logits: intercept - squared whitened distance / 2."""
    values = _columns_in_known_range(graph, member, X, member.columns_)
    # The offsets from each class's mean, whitened, with the classes side by side.
    whitened = _apply_affine(graph, values, member.coef_.T)
    shape = np.array([-1, len(member.classes_), len(member.columns_)], np.int64)
    squares = graph.op("Reshape", graph.op("Mul", whitened, whitened), shape)
    squared_distances = graph.sum_over(squares, axis=2)
    return graph.op("Add", graph.op("Mul", squared_distances, -0.5), member.intercept_)


def _network_logits(graph: Graph, member: NetworkMember, X: Tensor) -> Tensor:
    """Return a NetworkMember's logits: squash the inputs, then apply ReLU layers."""
    values = _columns_in_known_range(graph, member, X, member.columns_)
    # x / sqrt(1 + (x / bound)^2) is about x near 0, and never beyond the bound.
    squared_ratio = graph.op("Div", graph.op("Mul", values, values), INPUT_BOUND**2)
    divisor = graph.op("Sqrt", graph.op("Add", squared_ratio, 1.0))
    activations = graph.op("Div", values, divisor)
    *hidden_layers, output_layer = member.layers_
    for layer in hidden_layers:
        activations = graph.op("Max", _apply_affine(graph, activations, layer), 0.0)
    return _apply_affine(graph, activations, output_layer)


def _boosted_logits(graph: Graph, member: BoostedMember, X: Tensor) -> Tensor:
    """Return a BoostedMember's logits: the intercept plus its trees' leaf values.

    The trees are symmetric: each level has one feature and one threshold.
    """
    features, thresholds, leaves = member.trees_  # the first two are (depth, n_trees)
    n_trees, n_leaves, n_logits = leaves.shape
    # Both have shape (n_samples, n_trees, depth).
    split_values = graph.take_columns(_boosted_features(graph, member, X), features.T)
    goes_right = graph.to_float(graph.op("Greater", split_values, thresholds.T))
    # The results of a tree's comparisons are the binary digits of its leaf index.
    leaf = graph.to_integer(
        graph.op("MatMul", goes_right, LEVEL_BIT_VALUES.astype(np.float32))
    )
    # The leaves of all trees form one table, with rows at tree * n_leaves + leaf.
    row_indices = graph.op("Add", leaf, n_leaves * np.arange(n_trees, dtype=np.int64))
    leaf_values = graph.op("Gather", leaves.reshape(-1, n_logits), row_indices)
    total = graph.to_double(graph.sum_over(leaf_values, axis=1))
    return graph.op("Add", total, member.intercept_)


def _boosted_features(graph: Graph, member: BoostedMember, X: Tensor) -> Tensor:
    """Return the matrix that a BoostedMember's trees split on.

    It has the member's columns of X, then each categorical feature's target encoding.
    """
    blocks = [graph.take_columns(X, member.columns_)] if len(member.columns_) else []
    if n_categorical := len(member.starts_):
        table, first_rows = member.categories_, member.starts_
        encodings = _look_up_categories(graph, member, X, table, first_rows)
        flat_shape = np.array([-1, n_categorical * table.shape[1]], np.int64)
        blocks.append(graph.op("Reshape", encodings, flat_shape))
    return graph.hstack(blocks)


def _wide_logits(graph: Graph, member: WideMember, X: Tensor) -> Tensor:
    """Return a WideMember's logits: a sum of linear, spline and category terms."""
    design, coef = member.layout_.wide, member.coef_
    # The rows of `coef` are for linear features, spline knots, categories, intercept.
    linear_columns, n_linear = design.uncoded, len(design.uncoded)
    knot_coef = coef[n_linear : n_linear + design.knots.size]
    knot_heights = knot_coef.reshape(-1, N_KNOTS, coef.shape[1])
    terms = []
    if n_linear:
        values = _columns_in_known_range(graph, member, X, linear_columns)
        terms.append(graph.op("MatMul", values, design.scale * coef[:n_linear]))
    if len(design.splined):
        terms.append(_total_spline_rise(graph, member, X, knot_heights))
    first_rows = design.starts  # in `coef`, of each categorical feature
    if len(first_rows):
        category_coef = _look_up_categories(graph, member, X, coef, first_rows)
        terms.append(graph.sum_over(category_coef, axis=1))
    # Each spline's height at its first knot is a constant, so it joins the intercept.
    intercept = coef[-1] + knot_heights[:, 0].sum(axis=0)
    return graph.op("Add", graph.op("Sum", *terms), intercept)


def _total_spline_rise(
    graph: Graph, member: WideMember, X: Tensor, knot_heights: Array
) -> Tensor:
    """Return how far a WideMember's linear splines are above their first knots, summed.

    Each segment adds its rise times the fraction of it that lies below the value.
    `knot_heights` has shape (n_splines, N_KNOTS, n_logits), and the result
    (n_samples, n_logits).
    """
    design = member.layout_.wide
    knots = design.knots  # shape (n_splines, N_KNOTS), padded with infinity
    # For each segment: its spline, and the knot at which it starts.
    spline, knot = np.nonzero(np.isfinite(knots[:, 1:]))
    start, end = knots[spline, knot], knots[spline, knot + 1]
    rises = np.diff(knot_heights, axis=1)[spline, knot]
    values = _columns_in_known_range(graph, member, X, design.splined[spline])
    fraction = graph.op("Div", graph.op("Sub", values, start), end - start)
    return graph.op("MatMul", graph.clip(fraction, 0.0, 1.0), rises)


_LOGIT_BUILDERS: dict[type, Callable[[Graph, Any, Tensor], Tensor]] = {
    BoostedMember: _boosted_logits,
    NetworkMember: _network_logits,
    QuadraticMember: _quadratic_logits,
    WideMember: _wide_logits,
}


def _apply_affine(graph: Graph, values: Tensor, layer: Array) -> Tensor:
    """Multiply by a matrix whose last row has the intercepts."""
    layer = layer.astype(np.float64)
    return graph.op("Add", graph.op("MatMul", values, layer[:-1]), layer[-1])


def _look_up_categories(
    graph: Graph, member: ForestMember, X: Tensor, table: Array, first_rows: Array
) -> Tensor:
    """Return the row of `table` for the category of each categorical feature of X.

    Feature j's category with code c has the row `first_rows[j] + c`. The result has
    shape (n_samples, n_categorical_features, table.shape[1]).
    """
    categorical_columns = member.layout_.codes
    codes = graph.to_integer(graph.take_columns(X, categorical_columns))
    row_indices = graph.op("Add", codes, first_rows.astype(np.int64))
    return graph.op("Gather", table, row_indices)


def _columns_in_known_range(
    graph: Graph, member: ForestMember, X: Tensor, columns: Array
) -> Tensor:
    """Return `columns` of X in float64, limited to the range known from `fit`."""
    known = member.layout_.known_range
    key = id(known)  # a forest's members share one range, so limit X only once
    if key not in graph.shared_tensors:
        graph.shared_tensors[key] = _limit_to_known_range(graph, known, X)
    return graph.to_double(graph.take_columns(graph.shared_tensors[key], columns))


def _limit_to_known_range(graph: Graph, known: KnownRange, X: Tensor) -> Tensor:
    """Add the nodes that limit X to the training range, as `KnownRange` does.

    Values are clipped. Unless `known.only_clips`, a far outlier is first moved to
    within `known.leeway` of an estimate from its row's other features.
    """
    low, high = known.low, known.high
    if known.only_clips:
        return graph.clip(X, low, high)
    is_varying = low < high  # a constant feature is only clipped
    is_far = graph.op("And", _is_outside(graph, known, X, FAR_MARGIN), is_varying)
    # Far outliers become 0, so that they do not spoil each other's estimates.
    inliers = graph.op("Where", is_far, np.float32(0), graph.clip(X, low, high))
    estimates = _estimate_from_correlated(graph, known, inliers)
    # An absurdly far value says nothing, so it becomes the estimate itself.
    is_absurd = _is_outside(graph, known, X, ABSURD_MARGIN)
    leeway = graph.op("Where", is_absurd, 0.0, known.leeway)
    raised = graph.op("Max", graph.to_double(X), graph.op("Sub", estimates, leeway))
    plausible = graph.op("Min", raised, graph.op("Add", estimates, leeway))
    replacements = graph.clip(graph.to_float(plausible), low, high)
    return graph.op("Where", is_far, replacements, inliers)


def _is_outside(graph: Graph, known: KnownRange, X: Tensor, margin: float) -> Tensor:
    """Return a mask of the values over `margin` range widths outside their range."""
    lowest, highest = known.limits(margin)
    is_below, is_above = graph.op("Less", X, lowest), graph.op("Greater", X, highest)
    return graph.op("Or", is_below, is_above)


def _estimate_from_correlated(graph: Graph, known: KnownRange, X: Tensor) -> Tensor:
    """Predict each feature of X by its linear regression on its partners, in float64.

    A feature's partners are the few other features that correlate most with it.
    """
    estimates: Any = known.intercepts  # an array at first, and then a tensor
    for partners, slopes in zip(known.partners.T, known.slopes.T, strict=True):
        partner_values = graph.to_double(graph.take_columns(X, partners))
        estimates = graph.op("Add", estimates, graph.op("Mul", partner_values, slopes))
    return estimates
