"""One classifier's ballot in ONNX, from the converter that skl2onnx has for it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import LinearSVC

from .._ballots import Ballots
from .._ballots.kernels import one_hot
from .._ballots.points import confidences
from .._ballots.read.classifier import ClassifierReader, naming_member
from .._members.sources.trees import as_plain_tree
from .._utils.resolve import last_step, resolve
from .._utils.types import Array, Estimator
from ._graph import Graph
from ._trees import total_of_trees

# A tensor's name, and its type in skl2onnx.
Input = tuple[str, Any]
_WITHOUT_MARGINS = (
    OneVsOneClassifier | OneVsRestClassifier | QuadraticDiscriminantAnalysis
)


class Ballot(NamedTuple):
    """Tensors of shape (n_samples, n_classes), as in `DenseStorage`."""

    scores: str  # float64
    order: str  # float32


def as_matrix(graph: Graph, inputs: Sequence[Input]) -> Input:
    """Join numeric inputs, such as a frame's columns, into one float32 matrix."""
    from skl2onnx.common.data_types import FloatTensorType

    width = sum(kind.shape[1] for _, kind in inputs)
    joined = graph.op("Concat", *(graph.to_float(name) for name, _ in inputs), axis=1)
    return joined, FloatTensorType([None, width])


def select_columns(graph: Graph, matrix: Input, columns: Array | None) -> Input:
    """Return a member's own columns."""
    if columns is None:
        return matrix
    return graph.columns(matrix[0], columns), type(matrix[1])([None, len(columns)])


def exported_model(member: Estimator, columns: Array | None) -> tuple[Estimator, Any]:
    """Return the model to convert for a member, and its columns."""
    resolved = resolve(member, columns)
    if resolved.adjusts_scores:
        raise ValueError("The members of AdaBoost cannot be exported to ONNX.")
    return resolved.model, resolved.columns


def cast_ballot(
    graph: Graph, reader: ClassifierReader, model: Estimator, inputs: dict[str, Input]
) -> Ballot:
    """Do what `reader` would do. `inputs` go by the names that the model knows."""
    last = last_step(model)
    by_margin = reader.method == "decision_function"
    # skl2onnx gets this model's margins right, but not its binary probabilities.
    by_margin |= type(last) is LinearDiscriminantAnalysis and reader.method != "predict"
    if as_plain_tree(model) is not None:  # skl2onnx would misroute missing values
        points = _own_prediction if reader.method == "predict" else confidences
        trees = [(model, None, 1.0)]
        scores = total_of_trees(graph, inputs["X"][0], trees, points, reader.n_known)
    else:
        with naming_member(reader.name, "exporting"):
            label, scores = _convert(graph, model, last, inputs, by_margin)
        if reader.method == "predict":
            scores = _one_hot(graph, label, np.asarray(model.classes_))
    order = graph.to_float(scores)
    if by_margin and reader.n_known == 2:
        order = graph.op(
            "Mul", graph.columns(order, [-1, -1]), np.array([0, 1], np.float32)
        )
    scores = graph.to_double(order)
    if by_margin:
        scores = graph.op("Softmax", scores, axis=1)
    return _under_all_classes(graph, Ballot(scores, order), reader)


def _convert(
    graph: Graph,
    model: Estimator,
    last: Estimator,
    inputs: dict[str, Input],
    by_margin: bool,
) -> list[str]:
    """Return the label and the scores of a model whose last step is `last`."""
    from skl2onnx import convert_sklearn

    has_probabilities = getattr(last, "probability", False) is True
    if by_margin and (has_probabilities or isinstance(last, _WITHOUT_MARGINS)):
        raise ValueError(
            f"skl2onnx cannot export the margins of {last!r}. Let it vote by "
            "probabilities, or by labels with response_method='predict'."
        )
    given = graph.container.options or {}
    options = {key: own for key, own in given.items() if isinstance(key, type)}
    # LinearSVC gives margins anyway, and takes no such options.
    if type(last) is not LinearSVC:
        wanted = {"zipmap": False} | ({"raw_scores": True} if by_margin else {})
        options[id(last)] = options.get(type(last), {}) | wanted  # type: ignore[index]
    converted = convert_sklearn(
        model,
        initial_types=[(name, kind) for name, (_, kind) in inputs.items()],
        target_opset=graph.container.target_opset_all,
        options=options,
    )
    return graph.splice(converted, [tensor for tensor, _ in inputs.values()])[:2]


def _under_all_classes(graph: Graph, own: Ballot, reader: ClassifierReader) -> Ballot:
    """Reorder the columns, and put the classes that the member lacks last."""
    if reader.columns is None:
        return own
    known = np.isin(np.arange(len(reader.classes)), reader.columns)
    source = np.zeros(len(known), dtype=int)
    source[reader.columns] = range(reader.n_known)
    return Ballot(
        graph.op("Where", known, graph.columns(own.scores, source), 0.0),
        graph.op("Where", known, graph.columns(own.order, source), np.float32(-1e30)),
    )


def _own_prediction(ballots: Ballots) -> Array:
    return one_hot(ballots.scores.argmax(axis=2), ballots.shape[2])


def _one_hot(graph: Graph, label: str, classes: Array) -> str:
    is_text = isinstance(classes[0], str)
    keys = (
        {"keys_strings": classes.tolist()}
        if is_text
        else {"keys_int64s": classes.astype(int).tolist()}
    )
    column = graph.op(
        "LabelEncoder",
        graph.op("Reshape", label, np.array([-1], np.int64)),
        op_domain="ai.onnx.ml",
        op_version=2,
        values_int64s=list(range(len(classes))),
        **keys,
    )
    return graph.op("Gather", np.eye(len(classes), dtype=np.float32), column)
