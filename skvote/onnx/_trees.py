"""Add up the points of many decision trees in a single ONNX node."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from .._ballots.ballots import unchecked_ballots
from .._ballots.points import Points
from .._members.kinds.compact_tree import rounded_down, values_at
from .._members.sources.forest import SKLEARN_TREE_TYPES
from .._utils.types import Array, Estimator
from ._graph import Graph, Tensor


class WeightedTree(NamedTuple):
    """A fitted decision tree, as one term of a sum."""

    model: Estimator
    columns: Array | None = None  # of X, which it was fitted on; None means all
    weight: float = 1.0


def averaged_trees(model: Estimator) -> list[Estimator]:
    """Return the trees that a decision tree or forest averages; [] for other models."""
    # Exactly these types: a subclass may predict in its own way.
    if type(model) in (RandomForestClassifier, ExtraTreesClassifier):
        return model.estimators_
    return [model] if type(model) in SKLEARN_TREE_TYPES else []


def sum_tree_points(
    graph: Graph,
    X: Tensor,
    trees: Iterable[WeightedTree],
    points: Points,
    n_classes: int,
) -> Tensor:
    """Return the weighted sum of the points that the trees give each class, in float64.

    `points` maps a leaf's class probabilities to a value per class, such as its rank.
    """
    attributes: dict[str, Any] = defaultdict(list)
    for tree_id, (model, columns, weight) in enumerate(trees):
        leaves = _leaf_attributes(model.tree_, tree_id, points, weight)
        nodes = _node_attributes(model.tree_, tree_id, columns)
        for name, values in (nodes | leaves).items():
            attributes[name] += values.tolist()
    totals = graph.op(
        "TreeEnsembleRegressor",
        X,
        op_domain="ai.onnx.ml",
        op_version=1,
        n_targets=n_classes + 1,
        **attributes,
    )
    totals = graph.to_double(totals)
    # Each leaf's minimum went to an extra column, to keep it sparse. Add that back.
    above_minimum = graph.take_columns(totals, range(n_classes))
    return graph.op("Add", above_minimum, graph.take_columns(totals, [n_classes]))


def _leaf_attributes(
    tree: Any, tree_id: int, points: Points, weight: float
) -> dict[str, Array]:
    """Return the weighted points of a `tree_`'s leaves, for a TreeEnsembleRegressor.

    Only nonzero values are listed. To make those few, a leaf's minimum is subtracted
    from each class's points, and goes to one extra output after the classes.
    """
    leaf_ids = np.flatnonzero(tree.children_left < 0)
    probabilities = values_at(tree, leaf_ids).clip(0)  # shape (n_leaves, n_classes)
    # `points` takes ballots, so treat the leaves as the samples of a single member.
    ballots = unchecked_ballots(probabilities[None])
    leaf_points = np.asarray(points(ballots), np.float64)[0]
    minimum = leaf_points.min(axis=1, keepdims=True)
    values = weight * np.hstack([leaf_points - minimum, minimum])
    leaf, output = values.nonzero()
    return {
        "target_treeids": np.full(len(leaf), tree_id),
        "target_nodeids": leaf_ids[leaf],
        "target_ids": output,
        "target_weights": values[leaf, output],
    }


def _node_attributes(
    tree: Any, tree_id: int, columns: Array | None
) -> dict[str, Array]:
    """Return the nodes of a `tree_` as the attributes of a TreeEnsembleRegressor.

    `columns` maps the tree's features to the columns of X; None if they are the same.
    """
    # A leaf has negative indices for its feature and children, where ONNX wants 0.
    features = tree.feature.clip(0)
    return {
        "nodes_treeids": np.full(tree.node_count, tree_id),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(tree.children_left < 0, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": features if columns is None else np.take(columns, features),
        "nodes_values": rounded_down(tree.threshold),  # to float32
        "nodes_truenodeids": tree.children_left.clip(0),
        "nodes_falsenodeids": tree.children_right.clip(0),
        "nodes_missing_value_tracks_true": tree.missing_go_to_left,
    }
