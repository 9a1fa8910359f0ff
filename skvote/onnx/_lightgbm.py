"""LightGBM's trees in ONNX, with their thresholds in float64 as LightGBM has them."""

from collections import defaultdict
from typing import Any

import numpy as np

from .._utils.types import Estimator
from ._graph import Graph

_NODE_FIELDS = (
    "nodes_treeids",
    "nodes_nodeids",
    "nodes_modes",
    "nodes_featureids",
    "nodes_values",
    "nodes_truenodeids",
    "nodes_falsenodeids",
    "nodes_missing_value_tracks_true",
)
_LEAF_FIELDS = "target_treeids", "target_nodeids", "target_ids", "target_weights"


def lightgbm_probabilities(graph: Graph, model: Estimator, X: str) -> str:
    """Return what `predict_proba` would, given X in float64."""
    from onnx.numpy_helper import from_array

    dump = model.booster_.dump_model()
    objective, *settings = dump.get("objective", "custom").split()
    if objective not in ("binary", "multiclass", "multiclassova"):
        raise ValueError(
            f"LightGBM with the objective {objective!r} cannot be exported."
        )
    if dump["pandas_categorical"]:
        raise ValueError(_NO_CATEGORIES)
    n_targets, trees = dump["num_tree_per_iteration"], dump["tree_info"]
    factor = float(dict(own.split(":") for own in settings).get("sigmoid", 1))
    factor /= len(trees) / n_targets if dump["average_output"] else 1
    fields: dict[str, Any] = defaultdict(list)
    for number, tree in enumerate(trees):
        _add_tree(fields, tree["tree_structure"], number, number % n_targets)
    thresholds = from_array(np.array(fields.pop("nodes_values"), np.float64))
    margins = graph.op(
        "TreeEnsembleRegressor",
        X,
        op_domain="ai.onnx.ml",
        op_version=3,
        n_targets=n_targets,
        nodes_values_as_tensor=thresholds,
        **fields,
    )
    margins = graph.op("Mul", graph.to_double(margins), factor)
    if objective == "multiclass":
        return graph.op("Softmax", margins, axis=1)
    chances = graph.op("Sigmoid", margins)
    if objective == "multiclassova":
        return chances
    return graph.op("Concat", graph.op("Sub", 1.0, chances), chances, axis=1)


_NO_CATEGORIES = (
    "LightGBM with category columns cannot be exported. Encode them as numbers before "
    "it, as with OneHotEncoder(sparse_output=False)."
)


def _add_tree(fields: dict[str, Any], root: Any, tree: int, target: int) -> None:
    def add(names: tuple[str, ...], *values: Any) -> None:
        for name, value in zip(names, values, strict=True):
            fields[name].append(value)

    nodes = [root]
    for i, node in enumerate(nodes):  # children are appended on the way
        if node.get("leaf_coeff") is not None or node.get("missing_type") == "Zero":
            raise ValueError(
                "LightGBM with linear_tree or zero_as_missing cannot be exported."
            )
        if "leaf_value" in node:
            add(_NODE_FIELDS, tree, i, "LEAF", 0, 0.0, 0, 0, 0)
            add(_LEAF_FIELDS, tree, i, target, float(node["leaf_value"]))
            continue
        if node["decision_type"] != "<=":
            raise ValueError(_NO_CATEGORIES)
        # Where fitting met no NaN, LightGBM takes it for 0.
        met_nan = node["missing_type"] == "NaN"
        nan_goes_left = node["default_left"] if met_nan else node["threshold"] >= 0
        split = "BRANCH_LEQ", node["split_feature"], node["threshold"]
        add(
            _NODE_FIELDS,
            tree,
            i,
            *split,
            len(nodes),
            len(nodes) + 1,
            int(nan_goes_left),
        )
        nodes += [node["left_child"], node["right_child"]]
