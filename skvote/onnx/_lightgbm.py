"""LightGBM's trees in ONNX, with their thresholds in float64 as LightGBM has them."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._utils.data import is_frame
from .._utils.types import Array, Estimator
from ..ensemble._forest.parsers import cell_text, to_builtin
from ._graph import Graph
from ._inputs import Input, Inputs, is_text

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


def lightgbm_features(
    graph: Graph, model: Estimator, inputs: Inputs, columns: Array | None
) -> str:
    """Return X as LightGBM converts it: in float64, with codes for categories."""
    row = graph.row
    category_lists = model.booster_.pandas_categorical
    if not category_lists:
        X = graph.op(
            "Concat",
            *(graph.to_double(tensor) for tensor, _ in inputs.values()),
            axis=1,
        )
        if (
            row is not None
            and not (is_frame(row) or issparse(row))
            and np.asarray(row).dtype.kind in "iu"
        ):
            X = graph.to_double(graph.to_float(X))  # LightGBM casts integers to float32
        return X if columns is None else graph.columns(X, columns)
    frame_columns = list(inputs.values())
    if not hasattr(row, "iloc") or row.shape[1] != len(frame_columns):
        raise ValueError(
            "LightGBM's category columns must come straight from the DataFrame that is "
            "given to skvote.onnx.export, with no step or inner ensemble in between."
        )
    features = []
    remaining_categories = iter(category_lists)
    for i in range(len(frame_columns)) if columns is None else columns:
        if row.dtypes.iloc[i] == "category":
            features.append(_codes(graph, frame_columns[i], next(remaining_categories)))
        else:
            features.append(graph.to_double(frame_columns[i][0]))
    return graph.op("Concat", *features, axis=1)


def _codes(graph: Graph, column: Input, categories: list[Any]) -> str:
    """Return each value's position among the categories, or NaN."""
    tensor, _ = column
    keys = list[Any](categories)
    if is_text(column):
        field, keys = "keys_strings", [cell_text(to_builtin(key)) for key in keys]
    elif all(float(key).is_integer() for key in keys):  # float32 would merge large ones
        field, keys = "keys_int64s", list(map(int, keys))
        is_integer = graph.op("Equal", graph.op("Floor", tensor), tensor)
        unused_key = np.int64(min(keys, default=0) - 1)
        tensor = graph.op("Where", is_integer, graph.to_integer(tensor), unused_key)
    else:
        field, keys = "keys_floats", list(map(float, keys))
        tensor = graph.to_float(tensor)
    codes = graph.look_up(
        tensor, field, {key: i for i, key in enumerate(keys)}, unknown=-1
    )
    return graph.op("Where", graph.op("Less", codes, 0.0), np.nan, codes)


def lightgbm_probabilities(graph: Graph, model: Estimator, X: str) -> str:
    """Return what `predict_proba` would, given X in float64."""
    from onnx.numpy_helper import from_array

    dump = model.booster_.dump_model()
    objective, *settings = dump.get("objective", "custom").split()
    if objective not in ("binary", "multiclass", "multiclassova"):
        raise ValueError(
            f"LightGBM with the objective {objective!r} cannot be exported."
        )
    n_targets, trees = dump["num_tree_per_iteration"], dump["tree_info"]
    factor = float(dict(setting.split(":") for setting in settings).get("sigmoid", 1))
    if dump["average_output"]:
        factor /= len(trees) / n_targets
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
    probabilities = graph.op("Sigmoid", margins)
    if objective == "multiclassova":
        return probabilities
    return graph.op(
        "Concat", graph.op("Sub", 1.0, probabilities), probabilities, axis=1
    )


def _add_tree(fields: dict[str, Any], root: Any, tree: int, target: int) -> None:
    """Append one dumped LightGBM tree to the TreeEnsembleRegressor `fields`.

    `tree` is the tree's number, and `target` the output that it adds to.
    """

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
        left = node.get("left_id", len(nodes))
        if "left_id" not in node:
            nodes.append(node["left_child"])
        right, threshold = node["right_child"], node["threshold"]
        if node["decision_type"] == "<=":
            # If the feature had no NaN in training, LightGBM treats NaN as 0.
            saw_nan_in_fit = node["missing_type"] == "NaN"
            mode = "BRANCH_LEQ"
            nan_goes_left = node["default_left"] if saw_nan_in_fit else threshold >= 0
        else:  # a set of categories becomes a chain of nodes with one left child
            threshold, _, other_categories = str(threshold).partition("||")
            mode, nan_goes_left = "BRANCH_EQ", False
            if other_categories:
                right = node | {"threshold": other_categories, "left_id": left}
        split = mode, node["split_feature"], float(threshold)
        add(_NODE_FIELDS, tree, i, *split, left, len(nodes), int(nan_goes_left))
        nodes.append(right)
