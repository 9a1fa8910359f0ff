"""Find the factors on the classes' probabilities that give the best score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._ballots.kernels import one_hot
from ..._utils.types import Array
from .calibration import Calibration

# Probabilities are divided by the classes' shares to one of these powers.
_POWERS = (0, 0.25, 0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.5, -0.5)
# A class's own factor is then moved by these steps, on a logarithmic scale.
_STEPS = (2, 0.6, 0.2, 0.06)
_MAX_MOVES = 4  # of each size, in one direction
_MAX_CLASSES_MOVED = 20  # the rarest ones
# With this many rows in the rarest class, true labels count as much as expected ones.
_ROWS_FOR_EQUAL_MIX = 300
_SUPPORT_FLOOR = 1e-12  # keeps the logarithm finite


class _SoftLabels(NamedTuple):
    """Three ways to share each row's weight among the classes: (n_rows, n_classes)."""

    observed: Array  # all to the true class
    expected: Array  # by calibrated probability
    smoothed: Array  # a mix of those two


def tune_factors(
    support: Array, truth: Array, weight: Array, score: Callable[[Array], float]
) -> Array:
    """Return the factor on each class's support that maximises `score`.

    `score` takes a confusion matrix. The search is over the factors' logarithms, called
    offsets. It first tries powers of the class frequencies, then one class at a time.
    `truth` is each row's class, and `weight` its weight. The smallest factor is 1.
    """
    log_support = np.log(support + _SUPPORT_FLOOR)
    labels = _soften_labels(support, truth, weight)

    def score_offsets(offsets: Array, against: Array = labels.smoothed) -> float:
        """Score, against soft labels, the predictions that these offsets lead to."""
        predicted = (log_support + offsets).argmax(axis=1)
        return np.nan_to_num(score(_confusion_matrix(against, predicted)), nan=-np.inf)

    class_sizes = labels.observed.sum(axis=0)
    rarity = _log_rarity(class_sizes)
    offsets = max((power * rarity for power in _POWERS), key=score_offsets)
    for column in _classes_to_move(class_sizes):
        moved = _hill_climb(offsets, column, score_offsets)
        # Keep a move only if the true labels and the expected ones both call for it.
        if (moved != offsets).any() and all(
            score_offsets(moved, against) > score_offsets(offsets, against)
            for against in (labels.observed, labels.expected)
        ):
            offsets = moved
    return np.exp(offsets - offsets.min())


def _soften_labels(support: Array, truth: Array, weight: Array) -> _SoftLabels:
    """Return the weighted true labels, calibrated probabilities, and a mix of the two.

    Scores on rare classes are noisy. So the fewer rows the rarest class has, the more
    of the mix comes from the probabilities.
    """
    observed = one_hot(truth, support.shape[1]) * weight[:, None]
    calibration = Calibration.fit(support, truth, weight / weight.mean())
    expected = calibration(support) * weight[:, None]
    rows_per_class = np.bincount(truth)
    n_rarest = rows_per_class[rows_per_class > 0].min()
    observed_share = n_rarest / (n_rarest + _ROWS_FOR_EQUAL_MIX)
    smoothed = observed_share * observed + (1 - observed_share) * expected
    return _SoftLabels(observed, expected, smoothed)


def _confusion_matrix(soft_labels: Array, predicted: Array) -> Array:
    """Add up the rows of `soft_labels` by predicted class: [true, predicted]."""
    n_rows, n_classes = soft_labels.shape
    cells = predicted, np.arange(n_rows)
    is_predicted = csr_array((np.ones(n_rows), cells), shape=(n_classes, n_rows))
    return (is_predicted @ soft_labels).T


def _log_rarity(class_sizes: Array) -> Array:
    """Return ``log(largest size / size)`` for each class, or 0 for one without rows."""
    largest = class_sizes.max()
    return -np.log(np.where(class_sizes > 0, class_sizes, largest) / largest)


def _classes_to_move(class_sizes: Array) -> Array:
    """Return the classes whose factors are tuned one by one, rarest first."""
    by_size = class_sizes.argsort(kind="stable")
    with_rows = by_size[class_sizes[by_size] > 0]
    # Only the factors' ratios matter, so the commonest class stays where it is.
    return with_rows[:-1][:_MAX_CLASSES_MOVED]


def _hill_climb(offsets: Array, column: int, score: Callable[[Array], float]) -> Array:
    """Return `offsets` with one column moved, in shrinking steps, while `score` rises.

    `offsets` has the logarithm of each class's factor. It is not changed in place.
    """
    direction = np.zeros(len(offsets))
    direction[column] = 1
    best_score = score(offsets)
    for step in _STEPS:
        score_before_step = best_score
        for move in (step * direction, -step * direction):
            for _ in range(_MAX_MOVES):
                new_score = score(offsets + move)
                if new_score <= best_score:
                    break
                offsets = offsets + move
                best_score = new_score
            if best_score > score_before_step:  # the other way leads back
                break
    return offsets
