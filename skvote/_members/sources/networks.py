"""Ballots from logistic regressions and MLPs, computed from their coefficients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.utils import check_array

from ..._ballots.storage.base import Storage
from ..._ballots.storage.dense import DenseStorage
from ..._ballots.storage.logits import store_softmax
from ..._utils.data import (
    as_float_matrix,
    column_names,
    is_numeric_2d_ndarray,
    with_dense_columns,
)
from ..._utils.types import Array, Data, Estimator
from ..members import Members
from .base import BallotSource

_ZERO = np.zeros((), np.float32)  # quicker than a Python number, on one row
# Each one overwrites its argument.
_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "identity": lambda values: values,
    "logistic": lambda values: expit(values, out=values),
    "tanh": lambda values: np.tanh(values, out=values),
    "relu": lambda values: np.maximum(values, _ZERO, out=values),
}


class Network(NamedTuple):
    """A member's own arrays, never copies. A logistic regression has one layer."""

    weights: list[Array]  # each of shape (n_inputs, n_outputs)
    biases: list[Array]
    feature_names: Array | None
    activation: str = "identity"

    def write_logits(self, values: Array, out: Array) -> None:
        """Run the forward pass, and write the logits to `out`.

        `values` has shape (n_features, n_samples), and `out` (n_outputs, n_samples).
        """
        # The hidden layers.
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            values = weight.T.dot(values)
            values += bias[:, None]
            _ACTIVATIONS[self.activation](values)
        np.add(self.weights[-1].T.dot(values), self.biases[-1][:, None], out)


def as_network(model: Estimator) -> Network | None:
    """Return the model's layers, if they are known to give its `predict_proba`."""
    names = getattr(model, "feature_names_in_", None)
    # Exactly these types: a subclass may predict in its own way.
    if type(model) is MLPClassifier and model.activation in _ACTIVATIONS:
        if model.out_activation_ != "softmax" and model.n_outputs_ != 1:
            return None  # multilabel
        network = Network(model.coefs_, model.intercepts_, names, model.activation)
    elif type(model) is LogisticRegression and _is_binary_or_multinomial(model):
        network = Network([model.coef_.T], [model.intercept_], names)
    else:
        return None
    return network if _has_usual_last_layer(network, len(model.classes_)) else None


def _is_binary_or_multinomial(model: LogisticRegression) -> bool:
    """Return True if the probabilities are surely the sigmoid or softmax of logits."""
    # Older scikit-learn has other ways to fit and to normalise several classes.
    if getattr(model, "multi_class", "auto") not in ("auto", "deprecated"):
        return False
    return model.solver != "liblinear" or len(model.classes_) == 2


def _has_usual_last_layer(network: Network, n_classes: int) -> bool:
    """Return True for a dense last layer with a logit per class, or one if binary."""
    weight, bias = network.weights[-1], network.biases[-1]
    if not (isinstance(weight, np.ndarray) and isinstance(bias, np.ndarray)):
        return False
    # A model of one class must not pass: its one logit would be taken as binary.
    n_logits = 1 if n_classes == 2 else max(2, n_classes)
    return weight.shape[1:] == (n_logits,)


def _networks_of(members: Members) -> list[tuple[Network, Any]] | None:
    """Return each member's layers and columns of X; None unless all are networks."""
    return members.convert_models(as_network)


def network_source(members: Members, X: Data) -> "NetworkSource | None":
    """Return a source that computes the members' ballots on a dense X, if it can."""
    networks = members.fast_path_data(_networks_of)
    if networks is None or not _members_match_columns(networks, X):
        return None
    return NetworkSource(members, networks)


def _members_match_columns(networks: list[tuple[Network, Any]], X: Data) -> bool:
    """Return True if validating X once can replace each member's own validation.

    `networks` has each member's layers and its columns of X, or None for all. Each
    member's number and names of features must match its columns.
    """
    n_features = X.shape[-1] if hasattr(X, "shape") else np.size(X[0])
    names, subsets = column_names(X), [columns for _, columns in networks]
    # Validating all of X would refuse a NaN or text in a column that no member uses.
    all_use_subsets = all(columns is not None for columns in subsets)
    if all_use_subsets and len(np.unique(np.concatenate(subsets))) < n_features:
        return False
    for network, columns in networks:
        n_inputs = n_features if columns is None else len(columns)
        if len(network.weights[0]) != n_inputs:
            return False
        if names and network.feature_names is not None:
            member_names = names if columns is None else [names[i] for i in columns]
            if member_names != network.feature_names.tolist():
                return False
    return True


class NetworkSource(BallotSource):
    """Converts and checks X once for all members, and ranks without a softmax."""

    tensors_per_batch = 2
    is_cheap = True

    def __init__(self, members: Members, networks: list[tuple[Network, Any]]) -> None:
        super().__init__(members)
        self._networks = networks

    @property
    def bytes_per_sample(self) -> int:
        return super().bytes_per_sample // 2  # the second tensor is only temporary

    def prepare(self, X: Data) -> Data:
        """Convert X to finite floats, of the precision that it has."""
        if not is_numeric_2d_ndarray(X):
            # `check_array` refuses text. NaN is left to `as_float_matrix`.
            X = with_dense_columns(X)
            X = check_array(X, ensure_all_finite=False, input_name="X")
        return as_float_matrix(X, (np.float64, np.float32), allow_nan=False)

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Compute the logits of the members `which`, and store them as ballots."""
        networks = self._networks[which]
        n_classes = len(self.members.classes)
        weight_dtypes = {network.weights[0].dtype for network, _ in networks}
        dtype = np.result_type(X, *weight_dtypes)
        # With samples along the last axis, all later steps have long inner loops.
        logits = np.zeros((n_classes, len(networks), len(X)), dtype)
        # A binary model has one logit, which is for the second class.
        outputs = logits[1:] if n_classes == 2 else logits
        transposed = X.T.astype(dtype, "C")
        for i in self.members.positions_to_ask(which):
            network, columns = networks[i]
            inputs = transposed if columns is None else transposed[columns]
            network.write_logits(inputs, outputs[:, i])
        if n_classes > 2:
            return store_softmax(logits.transpose(1, 2, 0)), present
        # Turn that one logit into both classes' probabilities, in place.
        expit(logits[1], out=logits[1])
        logits[0] = 1 - logits[1]
        return DenseStorage(logits.astype(np.float64).transpose(1, 2, 0)), present
