"""Tell skl2onnx what an ensemble's outputs are, and how to compute them."""

from typing import Any

import numpy as np

from .._utils.checks import import_extra
from .._utils.labels import check_same_names, same_labels
from .._utils.types import Array
from ..ensemble._bagging.estimator import VotingEnsembleClassifier
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._committee.estimator import VotingCommitteeClassifier
from ..ensemble._counting_context import members_and_combiner
from ..ensemble._forest.estimator import VotingForestClassifier
from ._elections import elect
from ._forest import encode_features
from ._graph import Graph
from ._imputer import register_imputer
from ._inputs import Input, Inputs
from ._votes import Votes

_ENSEMBLE_TYPES = (
    VotingEnsembleClassifier,
    VotingCommitteeClassifier,
    VotingForestClassifier,
)


def register() -> None:
    """Register converters with skl2onnx for the ensembles, and for SimpleImputer."""
    # The values allowed for each option; None allows any.
    options = {
        "zipmap": [True, False, "columns"],
        "output_class_labels": [False, True],
        "nocl": [False],  # skl2onnx asks for it; True would drop the labels
        "row": None,  # `export` passes one row of the ensemble's input
    }
    register_converter = import_extra("skl2onnx", "onnx").update_registered_converter
    for model_type in _ENSEMBLE_TYPES:
        alias = f"Skvote{model_type.__name__}"
        register_converter(
            model_type, alias, _declare_outputs, _convert_ensemble, options=options
        )
    alias = "SkvoteCascade"
    register_converter(
        CascadeClassifier, alias, _declare_outputs, _refuse_cascade, options=options
    )
    register_imputer()


def _declare_outputs(operator: Any) -> None:
    """Set the types and shapes of the label and probability outputs for skl2onnx."""
    from skl2onnx.common import data_types as types

    labels = onnx_labels(operator.raw_operator)
    n_rows = operator.inputs[0].type.shape[0]
    is_text = labels.dtype == object
    label_type = types.StringTensorType if is_text else types.Int64TensorType
    operator.outputs[0].type = label_type([n_rows])
    operator.outputs[1].type = types.FloatTensorType([n_rows, len(labels)])


def _convert_ensemble(scope: Any, operator: Any, container: Any) -> None:
    """Build the ONNX graph of a fitted ensemble; skl2onnx calls this converter."""
    ensemble = operator.raw_operator
    graph = Graph(scope, container)
    if ensemble.tie_break != "first":
        raise ValueError(
            f"tie_break={ensemble.tie_break!r} cannot be exported to ONNX. Set "
            "tie_break='first', which needs no refit."
        )
    # `export` passes a row of X, to show its dtypes. A direct skl2onnx call does not.
    options = container.get_options(ensemble, default_values={"row": None})
    graph.example_row = options["row"]
    members, combiner = members_and_combiner(ensemble)
    inputs = _checked_inputs(operator)
    if isinstance(ensemble, VotingForestClassifier):
        inputs = encode_features(graph, ensemble.encoder_, inputs)
    election = elect(combiner, Votes(graph, inputs, members))
    label_output, support_output = (output.full_name for output in operator.outputs)
    graph.op("Gather", onnx_labels(ensemble), election.winner, output=label_output)
    graph.to_float(election.support, output=support_output)


def onnx_labels(ensemble: BaseVotingClassifier) -> Array:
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
    """Return the inputs of the ensemble's skl2onnx operator, checked against `fit`.

    A frame's columns are matched by name, and put in the order of `fit`. For other
    inputs, only the number of features is checked.
    """
    ensemble = operator.raw_operator
    inputs = {
        variable.raw_name: Input(variable.full_name, variable.type)
        for variable in operator.inputs
    }
    names = list(getattr(ensemble, "feature_names_in_", ()))
    are_named_columns = len(inputs) > 1 and not inputs.keys().isdisjoint(names)
    if are_named_columns:
        check_same_names(list(inputs), names, "The export needs the columns of fit")
        return {name: inputs[name] for name in names}
    shapes = [part.type.shape for part in inputs.values()]
    widths = [shape[-1] if len(shape) > 1 else 1 for shape in shapes]
    are_widths_declared = all(widths)  # an open dimension is None
    n_expected = getattr(ensemble, "n_features_in_", None)
    if n_expected and are_widths_declared and sum(widths) != n_expected:
        raise ValueError(
            f"X has {sum(widths)} features, but the ensemble expects {n_expected}."
        )
    return inputs


def _refuse_cascade(scope: Any, operator: Any, container: Any) -> None:
    raise ValueError("A cascade cannot be exported to ONNX; export its estimator_.")
