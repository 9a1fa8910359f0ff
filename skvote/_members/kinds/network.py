"""A small neural network, for classes with smooth, curved boundaries."""

from itertools import pairwise

import numpy as np
from numpy.random import RandomState

from ..._utils.types import Array
from .arrays import draw_informative_columns, softmax
from .base import ForestMember, Sample
from .layout import Rows, dense_columns

_HIDDEN_SIZES, _BATCH_SIZE = (96, 48), 128
_LEARNING_RATE, _WEIGHT_DECAY = 0.006, 0.03
# How fast Adam's averages follow the gradient and its square: 1 - beta_1, 1 - beta_2.
_MEAN_RATE, _MEAN_SQUARE_RATE = 0.1, 0.01
# A network is tested on its fold after each round of steps. These bound its work.
_STEPS_IN_ROUND, _MOST_ROUNDS, _PATIENCE = 25, 40, 4
_DEFAULT_ROUNDS = 3  # without held-out rows
_MOST_COLUMNS, _MOST_TEST_ROWS = 256, 3000
# The weights jitter from step to step, so a moving average is kept, at this rate.
_AVERAGING_RATE = 0.08
INPUT_BOUND = 3.0  # no input lies further from 0 than this


class NetworkMember(ForestMember):
    """Two hidden layers, trained by Adam, and stopped on its own fold."""

    kind, takes_folds = "network", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Train in rounds, and keep the weights with the lowest loss on `test`."""
        values, truth, weight = train.rows.bounded, train.truth, train.weight
        self.columns_ = draw_informative_columns(
            values, truth, weight, _MOST_COLUMNS, rng
        )
        X = self._inputs(train.rows).astype(np.float32)
        test_rows = rng.permutation(len(test.truth))[:_MOST_TEST_ROWS]
        X_test = self._inputs(test.rows)[test_rows].astype(np.float32)
        # Its `rows` are not cut down to match, since `log_loss` does not read them.
        test_subset = Sample(test.rows, test.truth[test_rows], test.weight[test_rows])

        trainer = _Trainer([X.shape[1], *_HIDDEN_SIZES, len(self.classes_)], rng)
        row_probabilities = weight / weight.sum()
        most_rounds = _MOST_ROUNDS if len(test_rows) else _DEFAULT_ROUNDS
        best_loss, best_round = np.inf, 0
        for round_id in range(most_rounds):
            trainer.train_one_round(X, truth, row_probabilities, rng)
            layers = trainer.averaged_layers()
            loss = test_subset.log_loss(_probabilities(layers, X_test))
            if loss <= best_loss:
                self.layers_, best_loss, best_round = layers, loss, round_id
            elif round_id - best_round >= _PATIENCE:
                break

    def probabilities(self, rows: Rows) -> Array:
        # In float64, a row gets the same result in any batch.
        return _probabilities(self.layers_, self._inputs(rows))

    def _inputs(self, rows: Rows) -> Array:
        """Return the selected features, squashed smoothly to within `INPUT_BOUND`."""
        values = dense_columns(rows.bounded, self.columns_).astype(np.float64)
        return values / np.sqrt(1 + (values / INPUT_BOUND) ** 2)


def _probabilities(layers: list[Array], X: Array) -> Array:
    """Return the network's class probabilities for the rows of X."""
    logits = _forward_pass(layers, X)[-1]
    return softmax(logits.T)


def _forward_pass(layers: list[Array], X: Array) -> list[Array]:
    """Return X and the output of each layer. A layer's last row has its biases."""
    outputs = [X]
    for layer in layers:
        output = outputs[-1] @ layer[:-1]
        output += layer[-1]
        if layer is not layers[-1]:
            np.maximum(output, 0, out=output)  # ReLU
        outputs.append(output)
    return outputs


class _Trainer:
    """Adam with weight decay (Loshchilov and Hutter, 2019), on one flat array."""

    def __init__(self, layer_sizes: list[int], rng: RandomState) -> None:
        """Draw the initial weights; `layer_sizes` runs from inputs to logits."""
        # Each layer is one matrix, with an extra last row for its biases.
        self.shapes = [(n_in + 1, n_out) for n_in, n_out in pairwise(layer_sizes)]
        initial_weights = [
            rng.uniform(-1, 1, shape).ravel() / shape[0] ** 0.5 for shape in self.shapes
        ]
        self.weights = np.concatenate(initial_weights).astype(np.float32)
        self.averaged = self.weights.copy()  # the moving average of the weights
        self.gradient = np.zeros_like(self.weights)
        # Adam's moving averages of the gradient and of its square.
        self.mean_gradient = np.zeros_like(self.weights)
        self.mean_square = np.zeros_like(self.weights)
        self.n_steps = 0
        # Backpropagation works on these views of the flat arrays.
        self.layers = self._as_layers(self.weights)
        self.layer_gradients = self._as_layers(self.gradient)

    def averaged_layers(self) -> list[Array]:
        """Return a copy of the weights' moving average, with one matrix per layer."""
        return self._as_layers(self.averaged.copy())

    def train_one_round(
        self, X: Array, truth: Array, row_probabilities: Array, rng: RandomState
    ) -> None:
        """Take a fixed number of steps, each on a minibatch drawn with replacement."""
        shape = _STEPS_IN_ROUND, _BATCH_SIZE
        for rows in rng.choice(len(X), shape, p=row_probabilities):
            self._backpropagate(X[rows], truth[rows])
            self._take_adam_step()

    def _backpropagate(self, X: Array, truth: Array) -> None:
        """Set `gradient` to that of the log loss on X, whose classes are `truth`."""
        *inputs, logits = _forward_pass(self.layers, X)
        # The loss's derivative by the current layer's outputs, starting at the logits.
        errors = softmax(logits.T)
        errors[np.arange(len(truth)), truth] -= 1
        for i in reversed(range(len(inputs))):
            gradient = self.layer_gradients[i]  # its last row is for the biases
            np.matmul(inputs[i].T, errors, out=gradient[:-1])
            errors.sum(axis=0, out=gradient[-1])
            if i > 0:
                is_relu_active = inputs[i] > 0
                errors = errors @ self.layers[i][:-1].T * is_relu_active

    def _take_adam_step(self) -> None:
        """Move the weights against `gradient`, and update their moving average."""
        self.n_steps += 1
        # Adding a little keeps dead neurons' averages from underflowing, which is slow.
        self.mean_gradient += _MEAN_RATE * (self.gradient - self.mean_gradient) + 1e-12
        squared = self.gradient**2
        self.mean_square += _MEAN_SQUARE_RATE * (squared - self.mean_square) + 1e-12
        # Both averages start at 0, so they are too small by these factors.
        mean_bias = 1 - (1 - _MEAN_RATE) ** self.n_steps
        mean_square_bias = 1 - (1 - _MEAN_SQUARE_RATE) ** self.n_steps
        step_size = _LEARNING_RATE * mean_square_bias**0.5 / mean_bias
        self.weights *= 1 - _LEARNING_RATE * _WEIGHT_DECAY
        self.weights -= step_size * self.mean_gradient / np.sqrt(self.mean_square)
        self.averaged += _AVERAGING_RATE * (self.weights - self.averaged)

    def _as_layers(self, flat: Array) -> list[Array]:
        """Return a view of the flat array for each layer."""
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        return [
            part.reshape(shape)
            for part, shape in zip(np.split(flat, ends[:-1]), self.shapes, strict=True)
        ]
