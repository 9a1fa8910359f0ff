"""One classifier's ballot in ONNX."""

from typing import Any, NamedTuple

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
from ._foreign import convert_with_skl2onnx
from ._graph import Graph, Tensor
from ._inputs import Inputs, float_input, inputs_for_model
from ._kinds import member_probabilities
from ._lightgbm import lightgbm_features, lightgbm_probabilities
from ._trees import WeightedTree, averaged_trees, sum_tree_points

# The value in `Ballot.order` of a class that a member does not know: below any margin.
_RANKED_LAST = -1e30
# skl2onnx cannot export the `decision_function` of these.
_WITHOUT_MARGINS = (
    OneVsOneClassifier | OneVsRestClassifier | QuadraticDiscriminantAnalysis
)


class Ballot(NamedTuple):
    """One member's ballots, as two tensors of shape (n_samples, n_classes)."""

    scores: Tensor  # float64; probabilities, or a one-hot label
    order: Tensor  # float32; what ranks the classes: the margins, or else the scores


def cast_ballot(
    graph: Graph, reader: ClassifierReader, inputs: Inputs, columns: Array | None = None
) -> Ballot:
    """Add the nodes for one member's ballot over all of the ensemble's classes.

    `reader` holds the member and the prediction method that it votes by. The member
    sees only `columns` of the inputs; None means all.
    """
    with naming_member(reader.name, "exporting"):
        ballot = _build_ballot(graph, reader.estimator, reader.method, inputs, columns)
    return _expand_to_all_classes(graph, ballot, reader)


def _build_ballot(
    graph: Graph, member: Estimator, method: str, inputs: Inputs, columns: Array | None
) -> Ballot:
    """Return a member's ballot over its own classes, by the converter that suits it.

    `method` names its prediction method, and `columns` are the ones of X that it sees.
    """
    unwrapped = unwrap_member(member, columns)
    if unwrapped.adjusts_scores:  # only the wrapper of AdaBoost's members does
        raise ValueError("The members of AdaBoost cannot be exported to ONNX.")
    model, columns = unwrapped.model, unwrapped.columns
    if isinstance(model, FoldMean):  # it averages one model per CV fold
        return _fold_mean_ballot(graph, model, method, inputs)
    # This converter keeps LightGBM's float64 thresholds, but gives no margins.
    if is_from_library(model, "lightgbm") and method != "decision_function":
        X = lightgbm_features(graph, model, inputs, columns)
        probabilities = lightgbm_probabilities(graph, model, X)
        return _ballot_from_probabilities(graph, probabilities, model, method)
    inputs = inputs_for_model(graph, inputs, model, columns)
    if isinstance(model, ForestMember):
        probabilities = member_probabilities(graph, model, inputs["X"].tensor)
        return _ballot_from_scores(graph, probabilities)
    if type(model) is Pipeline:
        transformed, last_step = _apply_transformers(graph, model, inputs)
        return _build_ballot(graph, last_step, method, transformed, columns=None)
    if trees := averaged_trees(model):  # skl2onnx would misroute missing values
        X, n_classes = inputs["X"].tensor, len(model.classes_)
        equally_weighted = map(WeightedTree, trees)
        total = sum_tree_points(graph, X, equally_weighted, confidences, n_classes)
        probabilities = graph.normalise_rows(total)
        return _ballot_from_probabilities(graph, probabilities, model, method)
    return _ballot_by_skl2onnx(graph, model, method, inputs)


def _ballot_from_probabilities(
    graph: Graph, probabilities: Tensor, model: Estimator, method: str
) -> Ballot:
    """Return a model's probabilities as a ballot; one-hot if `method` is "predict"."""
    if method != "predict":
        return _ballot_from_scores(graph, probabilities)
    identity = np.eye(len(model.classes_))
    one_hot = graph.op("Gather", identity, graph.argmax(probabilities))
    return _ballot_from_scores(graph, one_hot)


def _ballot_from_scores(graph: Graph, scores: Tensor) -> Ballot:
    return Ballot(scores=graph.to_double(scores), order=graph.to_float(scores))


def _ballot_from_margins(graph: Graph, margins: Tensor) -> Ballot:
    scores = graph.softmax(graph.to_double(margins))
    return Ballot(scores, order=graph.to_float(margins))


def _apply_transformers(
    graph: Graph, pipeline: Pipeline, inputs: Inputs
) -> tuple[Inputs, Estimator]:
    """Convert a pipeline's transformers; return their output and the last step."""
    *transformers, last_step = flat_steps(pipeline)
    if not transformers:
        return inputs, last_step
    preprocessing = make_pipeline(*map(unfrozen, transformers))
    outputs = convert_with_skl2onnx(graph, preprocessing, inputs)
    matrix = graph.hstack(map(graph.to_float, outputs))
    return {"X": float_input(matrix, last_step.n_features_in_)}, last_step


def _fold_mean_ballot(
    graph: Graph, model: FoldMean, method: str, inputs: Inputs
) -> Ballot:
    """Combine the ballots of a member's per-fold models, as `FoldMean` does.

    Probabilities and margins are averaged. For "predict", the commonest label wins.
    """
    ballots = [
        cast_ballot(graph, reader, inputs, columns)
        for reader, columns in zip(model.readers(method), model.columns_, strict=True)
    ]
    if method == "decision_function":
        return _ballot_from_margins(graph, _mean_margins(graph, ballots))
    total = graph.op("Sum", *(ballot.scores for ballot in ballots))
    if method == "predict":
        # Bonuses of 1/2, 1/3, ... give ties to the earliest fold, yet outweigh no vote.
        bonuses = [
            graph.op("Div", ballot.scores, float(divisor))
            for divisor, ballot in enumerate(ballots, start=2)
        ]
        earliest_bonus = graph.op("Max", *bonuses)  # for each class
        total = graph.max_indicator(graph.op("Add", total, earliest_bonus))
    return _ballot_from_scores(graph, graph.normalise_rows(total))


def _mean_margins(graph: Graph, ballots: list[Ballot]) -> Tensor:
    """Return each class's mean margin, over the ballots of the models that know it."""
    margins = [graph.to_double(ballot.order) for ballot in ballots]
    # An unknown class has the margin _RANKED_LAST, give or take rounding to float32.
    cutoff = _RANKED_LAST / 2
    knows_class = [
        graph.to_double(graph.op("Greater", margin, cutoff)) for margin in margins
    ]
    known_margins = [
        graph.op("Mul", margin, is_known)
        for margin, is_known in zip(margins, knows_class, strict=True)
    ]
    total, count = graph.op("Sum", *known_margins), graph.op("Sum", *knows_class)
    return graph.op("Div", total, count)


def _ballot_by_skl2onnx(
    graph: Graph, model: Estimator, method: str, inputs: Inputs
) -> Ballot:
    """Return the ballot of a model that is left to skl2onnx's own converters."""
    uses_margins = _should_export_margins(model, method)
    options = {"zipmap": False}  # scores as a matrix, not as a dict per row
    if uses_margins:
        options["raw_scores"] = True
    if type(model) is LinearSVC:  # it gives margins anyway, and takes no such options
        options = {}
    label, scores = convert_with_skl2onnx(graph, model, inputs, **options)[:2]
    if method == "predict":
        one_hot = _one_hot(graph, label, np.asarray(model.classes_))
        return _ballot_from_scores(graph, one_hot)
    if not uses_margins:
        return _ballot_from_scores(graph, scores)
    if len(model.classes_) == 2:
        # Binary margins become two columns: 0, and the positive class's margin.
        positive_twice = graph.take_columns(graph.to_float(scores), [-1, -1])
        scores = graph.op("Mul", positive_twice, np.array([0, 1], np.float32))
    return _ballot_from_margins(graph, scores)


def _should_export_margins(model: Estimator, method: str) -> bool:
    """Return whether to ask skl2onnx for margins; raise if it cannot give them."""
    if method != "decision_function":
        # skl2onnx gets this model's margins right, but not its binary probabilities.
        return type(model) is LinearDiscriminantAnalysis and method != "predict"
    # The converter of such an SVM gives probabilities, even if asked for margins.
    is_svm_with_probabilities = getattr(model, "probability", False) is True
    if is_svm_with_probabilities or isinstance(model, _WITHOUT_MARGINS):
        raise ValueError(
            f"skl2onnx cannot export the margins of {model!r}. Let it vote by "
            "probabilities, or by labels with response_method='predict'."
        )
    return True


def _expand_to_all_classes(
    graph: Graph, ballot: Ballot, reader: ClassifierReader
) -> Ballot:
    """Align a member's ballot to the ensemble's classes, ranking unknown ones last."""
    positions = reader.columns  # of the member's classes among the ensemble's
    if positions is None:  # they are the same
        return ballot
    n_classes = len(reader.classes)
    is_known = np.isin(np.arange(n_classes), positions)
    source_columns = np.zeros(n_classes, dtype=int)  # any will do for unknown classes
    source_columns[positions] = range(reader.n_known)

    def expand(tensor: Tensor, fill_value: Any) -> Tensor:
        aligned = graph.take_columns(tensor, source_columns)
        return graph.op("Where", is_known, aligned, fill_value)

    scores = expand(ballot.scores, fill_value=0.0)
    order = expand(ballot.order, fill_value=np.float32(_RANKED_LAST))
    return Ballot(scores, order)


def _one_hot(graph: Graph, label: Tensor, classes: Array) -> Tensor:
    """Return the one-hot encoding of the predicted `label` tensor over `classes`."""
    if isinstance(classes[0], str):
        keys = {"keys_strings": classes.tolist()}
    else:
        keys = {"keys_int64s": classes.astype(int).tolist()}
    class_index = graph.op(
        "LabelEncoder",
        graph.op("Reshape", label, np.array([-1], np.int64)),
        op_domain="ai.onnx.ml",
        op_version=2,
        values_int64s=list(range(len(classes))),
        **keys,
    )
    return graph.op("Gather", np.eye(len(classes), dtype=np.float32), class_index)
