"""One classifier's ballot in ONNX."""

from typing import NamedTuple

import numpy as np
from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from .._ballots.classifier import ClassifierReader, naming_member
from .._ballots.points import confidences
from .._members.fold_mean import FoldMean
from .._members.kinds import ForestMember
from .._utils.settings import is_from_library
from .._utils.types import Array, Estimator
from .._utils.unwrapping import flat_steps, unfrozen, unwrap_member
from ._foreign import converted
from ._graph import Graph
from ._inputs import Inputs, inputs_for
from ._kinds import probabilities_of
from ._lightgbm import lightgbm_features, lightgbm_probabilities
from ._trees import total_of_trees, trees_of

# The place in `Ballot.order` of a class that a member does not know.
_LAST = -1e30
_WITHOUT_MARGINS = (
    OneVsOneClassifier | OneVsRestClassifier | QuadraticDiscriminantAnalysis
)


class Ballot(NamedTuple):
    """Tensors of shape (n_samples, n_classes), as in `DenseStorage`."""

    scores: str  # float64
    order: str  # float32


def cast_ballot(
    graph: Graph, reader: ClassifierReader, inputs: Inputs, columns: Array | None = None
) -> Ballot:
    """Add the nodes for one member's ballot on `columns`, as `reader` computes it."""
    with naming_member(reader.name, "exporting"):
        ballot = _ballot_of(graph, reader.estimator, reader.method, inputs, columns)
    return _under_all_classes(graph, ballot, reader)


def _ballot_of(
    graph: Graph, member: Estimator, method: str, inputs: Inputs, columns: Array | None
) -> Ballot:
    """Return a member's ballot tensors, recursing into wrappers and pipelines."""
    model, columns, _, adjusts_scores, _ = unwrap_member(member, columns)
    if adjusts_scores:
        raise ValueError("The members of AdaBoost cannot be exported to ONNX.")
    if isinstance(model, FoldMean):
        pairs = zip(model.readers(method), model.columns_, strict=True)
        folds = [
            cast_ballot(graph, reader, inputs, fold_columns)
            for reader, fold_columns in pairs
        ]
        return _mean_of_folds(graph, folds, method)
    if is_from_library(model, "lightgbm") and method != "decision_function":
        X = lightgbm_features(graph, model, inputs, columns)
        return _by_method(graph, lightgbm_probabilities(graph, model, X), model, method)
    inputs = inputs_for(graph, inputs, model, columns)
    if isinstance(model, ForestMember):
        return _from_scores(graph, probabilities_of(graph, model, inputs["X"][0]))
    if type(model) is Pipeline:
        inputs, model = _through_transformers(graph, model, inputs)
        return _ballot_of(graph, model, method, inputs, None)
    if trees := trees_of(model):  # skl2onnx would misroute missing values
        weighted_trees = [(tree, None, 1.0) for tree in trees]
        n_classes = len(model.classes_)
        total = total_of_trees(
            graph, inputs["X"][0], weighted_trees, confidences, n_classes
        )
        return _by_method(graph, graph.shares(total), model, method)
    return _converted_ballot(graph, model, method, inputs)


def _by_method(graph: Graph, scores: str, model: Estimator, method: str) -> Ballot:
    """Return `scores` as a ballot, one-hot encoded if `method` is "predict"."""
    if method == "predict":
        scores = graph.op("Gather", np.eye(len(model.classes_)), graph.argmax(scores))
    return _from_scores(graph, scores)


def _through_transformers(
    graph: Graph, pipeline: Pipeline, inputs: Inputs
) -> tuple[Inputs, Estimator]:
    """Convert a pipeline's transformers; return their output and the last step."""
    from skl2onnx.common.data_types import FloatTensorType

    *before, last = flat_steps(pipeline)
    if not before:
        return inputs, last
    outputs = converted(graph, make_pipeline(*map(unfrozen, before)), inputs)
    joined = graph.op("Concat", *map(graph.to_float, outputs), axis=1)
    return {"X": (joined, FloatTensorType([None, last.n_features_in_]))}, last


def _mean_of_folds(graph: Graph, folds: list[Ballot], method: str) -> Ballot:
    """Average the fold models' ballots, as `FoldMean` does for `method`."""
    if method == "decision_function":
        margins = [graph.to_double(fold.order) for fold in folds]
        knows_class = [
            graph.to_double(graph.op("Greater", margin, _LAST / 2))
            for margin in margins
        ]
        pairs = zip(margins, knows_class, strict=True)
        total = graph.op("Sum", *(graph.op("Mul", *pair) for pair in pairs))
        return _from_margins(
            graph, graph.op("Div", total, graph.op("Sum", *knows_class))
        )
    total = graph.op("Sum", *(fold.scores for fold in folds))
    if method == "predict":  # a fractional bonus gives ties to the earliest fold
        tie_bonuses = [graph.op("Div", f.scores, i + 2.0) for i, f in enumerate(folds)]
        total = graph.leaders(graph.op("Add", total, graph.op("Max", *tie_bonuses)))
    return _from_scores(graph, graph.shares(total))


def _from_scores(graph: Graph, scores: str) -> Ballot:
    return Ballot(graph.to_double(scores), graph.to_float(scores))


def _from_margins(graph: Graph, margins: str) -> Ballot:
    scores = graph.op("Softmax", graph.to_double(margins), axis=1)
    return Ballot(scores, graph.to_float(margins))


def _converted_ballot(
    graph: Graph, model: Estimator, method: str, inputs: Inputs
) -> Ballot:
    """Return the ballot of a model that is left to skl2onnx's own converters."""
    by_margin = method == "decision_function"
    has_probabilities = getattr(model, "probability", False) is True
    if by_margin and (has_probabilities or isinstance(model, _WITHOUT_MARGINS)):
        raise ValueError(
            f"skl2onnx cannot export the margins of {model!r}. Let it vote by "
            "probabilities, or by labels with response_method='predict'."
        )
    # skl2onnx gets this model's margins right, but not its binary probabilities.
    by_margin |= type(model) is LinearDiscriminantAnalysis and method != "predict"
    options = {"zipmap": False}
    if by_margin:
        options["raw_scores"] = True
    if type(model) is LinearSVC:  # it gives margins anyway, and takes no such options
        options = {}
    label, scores = converted(graph, model, inputs, **options)[:2]
    if method == "predict":
        return _from_scores(graph, _one_hot(graph, label, np.asarray(model.classes_)))
    if not by_margin:
        return _from_scores(graph, scores)
    if len(model.classes_) == 2:
        # Binary margins become two columns: 0, and the positive class's margin.
        positive_margin = graph.columns(graph.to_float(scores), [-1, -1])
        scores = graph.op("Mul", positive_margin, np.array([0, 1], np.float32))
    return _from_margins(graph, scores)


def _under_all_classes(
    graph: Graph, ballot: Ballot, reader: ClassifierReader
) -> Ballot:
    """Align a ballot to the ensemble's classes, ranking unknown classes last."""
    if reader.columns is None:
        return ballot
    is_known = np.isin(np.arange(len(reader.classes)), reader.columns)
    source_columns = np.zeros(len(is_known), dtype=int)
    source_columns[reader.columns] = range(reader.n_known)
    return Ballot(
        graph.op("Where", is_known, graph.columns(ballot.scores, source_columns), 0.0),
        graph.op(
            "Where",
            is_known,
            graph.columns(ballot.order, source_columns),
            np.float32(_LAST),
        ),
    )


def _one_hot(graph: Graph, label: str, classes: Array) -> str:
    """Return the one-hot encoding of the predicted `label` tensor over `classes`."""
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
