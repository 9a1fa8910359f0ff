"""Add up the points of many decision trees in a single ONNX node."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from .._ballots.ballots import unchecked_ballots
from .._ballots.points import Points
from .._members.kinds.compact_tree import rounded_down, values_at
from .._members.sources.forest import TREES
from .._utils.types import Array, Estimator
from ._graph import Graph


def trees_of(model: Estimator) -> list[Estimator]:
    """Return the trees that a decision tree or forest averages; [] for other models."""
    # Exactly these types: a subclass may predict in its own way.
    if type(model) in (RandomForestClassifier, ExtraTreesClassifier):
        return model.estimators_
    return [model] if type(model) in TREES else []


def total_of_trees(
    graph: Graph,
    X: str,
    trees: Iterable[tuple[Any, Array | None, float]],
    points: Points,
    n_classes: int,
) -> str:
    """Return the weighted sum, over trees, of the per-class scores at their leaves.

    `trees` yields (model, columns, weight), and `points` maps a leaf's probabilities to
    scores. To keep the leaves sparse, each leaf's minimum is subtracted and summed in
    an extra column.
    """
    fields: dict[str, list[Any]] = defaultdict(list)
    for tree_id, (model, columns, weight) in enumerate(trees):
        tree = model.tree_
        leaves = np.flatnonzero(tree.children_left < 0)
        ballots = unchecked_ballots(values_at(tree, leaves)[None].clip(0))
        leaf_points = np.asarray(points(ballots), np.float64)[0]
        lowest = leaf_points.min(axis=1, keepdims=True)
        leaf_points = weight * np.hstack([leaf_points - lowest, lowest])
        leaf, column = leaf_points.nonzero()
        targets = {
            "target_treeids": np.full(len(leaf), tree_id),
            "target_nodeids": leaves[leaf],
            "target_ids": column,
            "target_weights": leaf_points[leaf, column],
        }
        for name, values in (_nodes(tree, columns, tree_id) | targets).items():
            fields[name] += values.tolist()
    totals = graph.op(
        "TreeEnsembleRegressor",
        X,
        op_domain="ai.onnx.ml",
        op_version=1,
        n_targets=n_classes + 1,
        **fields,  # type: ignore[arg-type]
    )
    totals = graph.to_double(totals)
    above_minimum = graph.columns(totals, range(n_classes))
    return graph.op("Add", above_minimum, graph.columns(totals, [n_classes]))


def _nodes(tree: Any, columns: Array | None, number: int) -> dict[str, Array]:
    """Return one tree's nodes as the attributes of a TreeEnsembleRegressor."""
    features = tree.feature.clip(0)
    return {
        "nodes_treeids": np.full(tree.node_count, number),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(tree.children_left < 0, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": features if columns is None else np.take(columns, features),
        "nodes_values": rounded_down(tree.threshold),
        "nodes_truenodeids": tree.children_left.clip(0),
        "nodes_falsenodeids": tree.children_right.clip(0),
        "nodes_missing_value_tracks_true": tree.missing_go_to_left,
    }
