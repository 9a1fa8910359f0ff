"""LightGBM's trees in ONNX, with their thresholds in float64 as LightGBM has them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data import is_frame
from .._utils.types import Array, Data, Estimator
from ..ensemble._forest.parsers import cell_text, to_builtin
from ._graph import Graph, Tensor
from ._inputs import Input, Inputs

_CATEGORY_SEPARATOR = "||"  # a dumped split lists its categories' codes as "1||4||5"


class _Node(NamedTuple):
    """One node of a tree. The fields are TreeEnsembleRegressor's "nodes_*" lists."""

    treeids: int
    nodeids: int
    modes: str = "LEAF"
    featureids: int = 0
    values: float = 0.0  # the threshold, or the category's code
    truenodeids: int = 0
    falsenodeids: int = 0
    missing_value_tracks_true: int = 0


class _LeafValue(NamedTuple):
    """What a leaf adds. The fields are TreeEnsembleRegressor's "target_*" lists."""

    treeids: int
    nodeids: int
    ids: int  # the output column
    weights: float  # the amount


def lightgbm_features(
    graph: Graph, model: Estimator, inputs: Inputs, columns: Array | None
) -> Tensor:
    """Return `columns` of X (None for all) as LightGBM converts them, in float64."""
    if category_lists := model.booster_.pandas_categorical:
        return _frame_with_category_codes(graph, inputs, columns, category_lists)
    X = graph.hstack(graph.to_double(part.tensor) for part in inputs.values())
    if _is_integer_array(graph.example_row):
        X = graph.to_double(graph.to_float(X))  # LightGBM casts integers to float32
    return X if columns is None else graph.take_columns(X, columns)


def _is_integer_array(X: Data) -> bool:
    if X is None or is_frame(X) or issparse(X):
        return False
    return np.asarray(X).dtype.kind in "iu"


def _frame_with_category_codes(
    graph: Graph, inputs: Inputs, columns: Array | None, category_lists: list[list[Any]]
) -> Tensor:
    """Return `columns` of a pandas frame as a float64 matrix, with categories as codes.

    `category_lists` has the categories of each category column among them, in order.
    """
    # The inputs do not show which columns had a category dtype; a row of X does.
    row, frame_columns = graph.example_row, list(inputs.values())
    if not hasattr(row, "iloc") or row.shape[1] != len(frame_columns):
        raise ValueError(
            "LightGBM's category columns must come straight from the DataFrame that is "
            "given to skvote.onnx.export, with no step or inner ensemble in between."
        )
    indices = range(len(frame_columns)) if columns is None else columns
    remaining_lists = iter(category_lists)
    features = []
    for i in indices:
        column = frame_columns[i]
        if row.dtypes.iloc[i] == "category":
            features.append(_category_codes(graph, column, next(remaining_lists)))
        else:
            features.append(graph.to_double(column.tensor))
    return graph.hstack(features)


def _category_codes(graph: Graph, column: Input, categories: list[Any]) -> Tensor:
    """Return each value's position among the categories, or NaN if it is not one."""
    keys: list[Any]
    if column.is_text:
        keys = [cell_text(to_builtin(category)) for category in categories]
        keys_attribute, values = "keys_strings", column.tensor
    elif all(float(category).is_integer() for category in categories):
        # Match these as integers, since float32 would merge large ones.
        keys = list(map(int, categories))
        no_key = np.int64(min(keys, default=0) - 1)  # for fractions and NaN
        is_whole = graph.op("Equal", graph.op("Floor", column.tensor), column.tensor)
        values = graph.op("Where", is_whole, graph.to_integer(column.tensor), no_key)
        keys_attribute = "keys_int64s"
    else:
        keys = list(map(float, categories))
        keys_attribute, values = "keys_floats", graph.to_float(column.tensor)
    positions = {key: position for position, key in enumerate(keys)}
    codes = graph.look_up(values, keys_attribute, positions, unknown=-1)
    return graph.op("Where", graph.op("Less", codes, 0.0), np.nan, codes)


def lightgbm_probabilities(graph: Graph, model: Estimator, X: Tensor) -> Tensor:
    """Return a tensor of what `model.predict_proba` would, given X in float64."""
    dump = model.booster_.dump_model()
    # The objective comes with its settings, as in "binary sigmoid:1".
    objective, *setting_texts = dump.get("objective", "custom").split()
    if objective not in ("binary", "multiclass", "multiclassova"):
        raise ValueError(
            f"LightGBM with the objective {objective!r} cannot be exported."
        )
    settings = dict(text.split(":") for text in setting_texts)
    trees, n_outputs = dump["tree_info"], dump["num_tree_per_iteration"]
    scale = float(settings.get("sigmoid", 1))
    if dump["average_output"]:  # a random forest averages over its iterations
        scale /= len(trees) / n_outputs
    margins = graph.op("Mul", _sum_of_trees(graph, X, trees, n_outputs), scale)
    if objective == "multiclass":
        return graph.softmax(margins)
    probabilities = graph.op("Sigmoid", margins)
    if objective == "multiclassova":  # one versus all
        return probabilities
    return graph.hstack([graph.op("Sub", 1.0, probabilities), probabilities])


def _sum_of_trees(
    graph: Graph, X: Tensor, trees: list[dict[str, Any]], n_outputs: int
) -> Tensor:
    """Return the summed leaf values of dumped LightGBM trees, in float64.

    The trees take turns to add to each of the result's `n_outputs` columns.
    """
    from onnx.numpy_helper import from_array

    attributes: dict[str, Any] = defaultdict(list)
    for tree_id, tree in enumerate(trees):
        root = tree["tree_structure"]
        nodes, leaves = _flatten_tree(root, tree_id, output=tree_id % n_outputs)
        _append_by_field(attributes, "nodes_", nodes)
        _append_by_field(attributes, "target_", leaves)
    # Only as a tensor can the thresholds be float64.
    thresholds = from_array(np.array(attributes.pop("nodes_values"), np.float64))
    totals = graph.op(
        "TreeEnsembleRegressor",
        X,
        op_domain="ai.onnx.ml",
        op_version=3,
        n_targets=n_outputs,
        nodes_values_as_tensor=thresholds,
        **attributes,
    )
    return graph.to_double(totals)


def _append_by_field(
    lists: dict[str, list[Any]], prefix: str, records: list[_Node] | list[_LeafValue]
) -> None:
    """Append each field of the records to the list named `prefix` + the field."""
    columns = zip(*records, strict=True)
    for field, values in zip(records[0]._fields, columns, strict=True):
        lists[prefix + field].extend(values)


def _flatten_tree(
    root: dict[str, Any], tree_id: int, output: int
) -> tuple[list[_Node], list[_LeafValue]]:
    """List the nodes and leaf values of a dumped LightGBM tree, breadth first.

    The leaves add to the column `output`. ONNX cannot test for a set of categories, so
    such a split becomes a chain of equality tests that share one left child.
    """
    nodes, leaves = [], []
    queue = [root]  # it grows during the loop; a node's id is its position in it
    for node_id, node in enumerate(queue):
        if node.get("leaf_coeff") is not None or node.get("missing_type") == "Zero":
            raise ValueError(
                "LightGBM with linear_tree or zero_as_missing cannot be exported."
            )
        if "leaf_value" in node:
            leaf_value = float(node["leaf_value"])
            nodes.append(_Node(tree_id, node_id))
            leaves.append(_LeafValue(tree_id, node_id, output, leaf_value))
            continue
        left_id = node.get("shared_left_id")  # set by an earlier test in a chain
        if left_id is None:
            left_id = len(queue)
            queue.append(node["left_child"])
        nodes.append(_split_node(node, tree_id, node_id, left_id, right_id=len(queue)))
        queue.append(_right_child(node, left_id))
    return nodes, leaves


def _split_node(
    node: dict[str, Any], tree_id: int, node_id: int, left_id: int, right_id: int
) -> _Node:
    """Convert a dumped LightGBM split. Of a set of categories, test only the first."""
    if node["decision_type"] == "<=":
        mode, threshold = "BRANCH_LEQ", node["threshold"]
        # If the feature had no NaN in training, LightGBM treats NaN as 0.
        saw_nan_in_fit = node["missing_type"] == "NaN"
        nan_goes_left = node["default_left"] if saw_nan_in_fit else threshold >= 0
    else:
        mode, nan_goes_left = "BRANCH_EQ", False
        threshold, _, _ = str(node["threshold"]).partition(_CATEGORY_SEPARATOR)
    return _Node(
        treeids=tree_id,
        nodeids=node_id,
        modes=mode,
        featureids=node["split_feature"],
        values=float(threshold),
        truenodeids=left_id,
        falsenodeids=right_id,
        missing_value_tracks_true=int(nan_goes_left),
    )


def _right_child(node: dict[str, Any], left_id: int) -> dict[str, Any]:
    """Return the dumped node for the rows that fail the first test of a split.

    If the split has more categories, that is the same split on the rest of them, which
    leads to the same left child, `left_id`.
    """
    if node["decision_type"] != "<=":
        _, _, other_categories = str(node["threshold"]).partition(_CATEGORY_SEPARATOR)
        if other_categories:
            return node | {"threshold": other_categories, "shared_left_id": left_id}
    return node["right_child"]
