"""A small neural network, for classes with smooth, curved boundaries."""

from itertools import pairwise

import numpy as np
from numpy.random import RandomState

from ..._utils.types import Array
from .arrays import promising_columns, softmax
from .base import ForestMember, Sample
from .layout import Rows, dense_columns

_HIDDEN, _BATCH, _RATE, _DECAY = (96, 48), 128, 0.006, 0.03
# A network is tested on its fold after each round of steps. These bound its work.
_STEPS_IN_ROUND, _MOST_ROUNDS, _PATIENCE = 25, 40, 4
_UNTESTED_ROUNDS = 3
_MOST_COLUMNS, _MOST_TESTED = 256, 3000
# The weights jitter from step to step, so a moving average is kept, at this rate.
_AVERAGING = 0.08
SQUASH = 3.0  # no input lies further from 0 than this


class NetworkMember(ForestMember):
    """Two hidden layers, trained by Adam, and stopped on its own fold."""

    kind, takes_folds = "network", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Train in rounds, and keep the weights with the lowest loss on `test`."""
        values, truth, weight = train.rows.bounded, train.truth, train.weight
        self.columns_ = promising_columns(values, truth, weight, _MOST_COLUMNS, rng)
        X = self._inputs(train.rows).astype(np.float32)
        test_rows = rng.permutation(len(test.truth))[:_MOST_TESTED]
        X_test = self._inputs(test.rows)[test_rows].astype(np.float32)
        test = Sample(test.rows, test.truth[test_rows], test.weight[test_rows])
        trainer = _Trainer([X.shape[1], *_HIDDEN, len(self.classes_)], rng)
        best_loss, best_round = np.inf, 0
        row_probabilities = weight / weight.sum()
        for round_id in range(_MOST_ROUNDS if len(test_rows) else _UNTESTED_ROUNDS):
            for rows in rng.choice(
                len(X), (_STEPS_IN_ROUND, _BATCH), p=row_probabilities
            ):
                trainer.step(X[rows], truth[rows])
            layers = trainer.averaged_layers()
            loss = test.log_loss(softmax(_outputs(layers, X_test)[-1].T))
            if loss <= best_loss:
                self.layers_, best_loss, best_round = layers, loss, round_id
            elif round_id - best_round >= _PATIENCE:
                break

    def probabilities(self, rows: Rows) -> Array:
        # In float64, a row gets the same result in any batch.
        return softmax(_outputs(self.layers_, self._inputs(rows))[-1].T)

    def _inputs(self, rows: Rows) -> Array:
        """Return the selected features, squashed smoothly into (-SQUASH, SQUASH)."""
        values = dense_columns(rows.bounded, self.columns_).astype(np.float64)
        return values / np.sqrt(1 + (values / SQUASH) ** 2)


def _outputs(layers: list[Array], X: Array) -> list[Array]:
    """Return X and the output of each layer. A layer's last row has its biases."""
    outputs = [X]
    for layer in layers:
        output = outputs[-1] @ layer[:-1]
        output += layer[-1]
        if layer is not layers[-1]:
            np.maximum(output, 0, out=output)
        outputs.append(output)
    return outputs


class _Trainer:
    """Adam with weight decay (Loshchilov and Hutter, 2019), on one flat array."""

    def __init__(self, sizes: list[int], rng: RandomState) -> None:
        self.shapes = [(n_in + 1, n_out) for n_in, n_out in pairwise(sizes)]
        initial_weights = [
            rng.uniform(-1, 1, shape).ravel() / shape[0] ** 0.5 for shape in self.shapes
        ]
        self.weights = np.concatenate(initial_weights).astype(np.float32)
        self.gradient, self.momentum, self.power = np.zeros(
            (3, len(self.weights)), np.float32
        )
        self.averaged = self.weights.copy()
        self.n_steps = 0
        self.layers = self._as_layers(self.weights)
        self.gradients = self._as_layers(self.gradient)

    def averaged_layers(self) -> list[Array]:
        return self._as_layers(self.averaged.copy())

    def step(self, X: Array, truth: Array) -> None:
        """Backpropagate the log loss of one minibatch, and take one Adam step."""
        *inputs, logits = _outputs(self.layers, X)
        errors = softmax(logits.T)
        errors[np.arange(len(truth)), truth] -= 1
        for i in reversed(range(len(inputs))):
            np.matmul(inputs[i].T, errors, out=self.gradients[i][:-1])
            errors.sum(axis=0, out=self.gradients[i][-1])
            if i:
                errors = errors @ self.layers[i][:-1].T * (inputs[i] > 0)
        self.n_steps += 1
        # Adding a little keeps dead units from underflowing, which is slow.
        self.momentum += 0.1 * (self.gradient - self.momentum) + 1e-12
        self.power += 0.01 * (self.gradient**2 - self.power) + 1e-12
        # Adam's correction for averages that start at 0 and decay by 0.99 and 0.9.
        rate = _RATE * (1 - 0.99**self.n_steps) ** 0.5 / (1 - 0.9**self.n_steps)
        self.weights *= 1 - _RATE * _DECAY
        self.weights -= rate * self.momentum / np.sqrt(self.power)
        self.averaged += _AVERAGING * (self.weights - self.averaged)

    def _as_layers(self, flat: Array) -> list[Array]:
        """Return a view of the flat array for each layer."""
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        return [
            part.reshape(shape)
            for part, shape in zip(np.split(flat, ends[:-1]), self.shapes, strict=True)
        ]
