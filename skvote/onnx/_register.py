"""Tell skl2onnx what an ensemble's outputs are, and how to compute them."""

from typing import Any

import numpy as np

from .._utils.checks import import_extra
from .._utils.labels import check_same_names, same_labels
from .._utils.types import Array
from ..ensemble._bagging.estimator import VotingEnsembleClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._committee.estimator import VotingCommitteeClassifier
from ..ensemble._counting_context import members_and_rule
from ..ensemble._forest.estimator import VotingForestClassifier
from ._elections import elect
from ._forest import encoded
from ._graph import Graph
from ._imputer import register_imputer
from ._inputs import Inputs
from ._votes import Votes


def register() -> None:
    """Register the ensembles, with the options of skl2onnx's own classifiers."""
    options: Any = {
        "zipmap": [True, False, "columns"],
        "output_class_labels": [False, True],
    }
    options["nocl"] = [False]  # skl2onnx asks for it; True would drop the labels
    options["row"] = None  # `export` passes a list with one sample row
    register_converter = import_extra("skl2onnx", "onnx").update_registered_converter
    for ensemble_type in (
        VotingEnsembleClassifier,
        VotingCommitteeClassifier,
        VotingForestClassifier,
    ):
        register_converter(
            ensemble_type,
            f"Skvote{ensemble_type.__name__}",
            _declare_outputs,
            _convert,
            options=options,
        )
    register_converter(
        CascadeClassifier,
        "SkvoteCascade",
        _declare_outputs,
        _refuse_cascade,
        options=options,
    )
    register_imputer()


def _declare_outputs(operator: Any) -> None:
    """Set the types and shapes of the label and probability outputs for skl2onnx."""
    from skl2onnx.common import data_types as types

    labels = onnx_labels(operator.raw_operator)
    n_rows = operator.inputs[0].type.shape[0]
    label_type = (
        types.StringTensorType if labels.dtype == object else types.Int64TensorType
    )
    operator.outputs[0].type = label_type([n_rows])
    operator.outputs[1].type = types.FloatTensorType([n_rows, len(labels)])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Build the ONNX graph of a fitted ensemble; skl2onnx calls this converter."""
    ensemble = operator.raw_operator
    graph = Graph(scope, container)
    if ensemble.tie_break != "first":
        raise ValueError(
            f"tie_break={ensemble.tie_break!r} cannot be exported to ONNX. Set "
            "tie_break='first', which needs no refit."
        )
    [graph.row] = container.get_options(ensemble, {"row": [None]})["row"]
    members, rule = members_and_rule(ensemble)
    inputs = _checked_inputs(operator)
    if isinstance(ensemble, VotingForestClassifier):
        inputs = encoded(graph, ensemble.encoder_, inputs)
    result = elect(rule, Votes(graph, inputs, members))
    label, support = (output.full_name for output in operator.outputs)
    graph.op("Gather", onnx_labels(ensemble), result.winner, output=label)
    graph.to_float(result.support, output=support)


def onnx_labels(ensemble: Any) -> Array:
    """Return the classes as text or as integers, which is all that ONNX has."""
    is_text = isinstance(ensemble.classes_[0], str)
    labels = ensemble.classes_.astype(object if is_text else np.int64)
    is_time = ensemble.classes_.dtype.kind in "Mm"
    if is_time or not same_labels(labels, ensemble.classes_):
        raise ValueError(
            f"ONNX labels are text or int64, and cannot be {ensemble.classes_}."
        )
    return labels


def _checked_inputs(operator: Any) -> Inputs:
    """Return the inputs by name, with a frame's columns in the order of `fit`."""
    ensemble = operator.raw_operator
    inputs = {
        variable.raw_name: (variable.full_name, variable.type)
        for variable in operator.inputs
    }
    names = list(getattr(ensemble, "feature_names_in_", ()))
    if len(inputs) > 1 and inputs.keys() & set(names):
        check_same_names(list(inputs), names, "The export needs the columns of fit")
        return {name: inputs[name] for name in names}
    widths = [
        kind.shape[-1] if len(kind.shape) > 1 else 1 for _, kind in inputs.values()
    ]
    expected = getattr(ensemble, "n_features_in_", None)
    if expected and all(widths) and sum(widths) != expected:
        raise ValueError(
            f"X has {sum(widths)} features, but the ensemble expects {expected}."
        )
    return inputs


def _refuse_cascade(scope: Any, operator: Any, container: Any) -> None:
    raise ValueError("A cascade cannot be exported to ONNX; export its estimator_.")
