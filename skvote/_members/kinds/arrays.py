"""Small numerical helpers that several kinds of member share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array, issparse
from scipy.special import expit

from ..._ballots.kernels import normalise_rows
from ..._utils.types import Array, Data

# This floor keeps float64 `exp` well clear of underflow, which is slow.
_LOWEST_LOGIT = -300
# Binary logits are clipped to this size, so that neither probability rounds to 0.
_LARGEST_BINARY_LOGIT = 30
_ROUNDS_OF_CAPPING = 4


class ClassStatistics(NamedTuple):
    """What discriminant analysis needs to know about the training rows."""

    sizes: Array  # each class's total weight
    means: Array  # shape (n_classes, n_features)
    # Each row minus its class's mean, times the square root of its weight. So
    # `residuals.T @ residuals` is the weighted within-class scatter matrix.
    residuals: Array


def softmax(logits: Array) -> Array:
    """Map (n_classes, n_samples) logits in place to (n_samples, n_classes) softmax."""
    logits -= logits.max(axis=0)
    odds = np.exp(np.maximum(logits, _LOWEST_LOGIT), out=logits)
    odds /= odds.sum(axis=0)
    return odds.T


def class_means(X: Data, truth: Array, weight: Array) -> tuple[Array, Array]:
    """Return each class's total weight, and its weighted mean row of X.

    `truth` has each row's class index.
    """
    sizes = np.bincount(truth, weight)
    share_of_class = (weight / sizes[truth]).astype(X.dtype)
    # Shape (n_samples, n_classes), with each row's share in the column of its class.
    shares = csr_array((share_of_class, truth, np.arange(len(truth) + 1)))
    means: Any = shares.T @ X
    return sizes, (means.toarray() if issparse(means) else means).astype(np.float64)


def between_class_scatter(sizes: Array, means: Array) -> Array:
    """Return each column's between-class sum of squares, given `class_means`."""
    overall_mean = sizes @ means / sizes.sum()
    return sizes @ (means - overall_mean) ** 2


def class_statistics(X: Array, truth: Array, weight: Array) -> ClassStatistics:
    """Return the classes' sizes and means, and the rows' deviations from the means."""
    sizes, means = class_means(X, truth, weight)
    residuals = (X - means[truth]) * np.sqrt(weight)[:, None]
    return ClassStatistics(sizes, means, residuals)


def draw_informative_columns(
    X: Data, truth: Array, weight: Array, n_columns: int, rng: RandomState
) -> Array:
    """Draw up to `n_columns` sorted columns, favouring those whose class means differ.

    `truth` has each row's class index.
    """
    if X.shape[1] <= n_columns:
        return np.arange(X.shape[1])
    separation = between_class_scatter(*class_means(X, truth, weight))
    # Every column keeps some chance: it may help in combination with others.
    baseline = separation.mean() / 10
    probabilities = normalise_rows(separation + baseline + 1e-12)  # so none is 0
    return np.sort(rng.choice(X.shape[1], n_columns, replace=False, p=probabilities))


def one_hot_targets(truth: Array, n_classes: int) -> Array:
    """Return one-hot targets, (n_logits, n_rows), for the class indices `truth`.

    Each class has a logit, except that of two classes only the second has one.
    """
    one_hot = (truth == np.arange(n_classes)[:, None]).astype(np.float64)
    return one_hot[1:] if n_classes == 2 else one_hot


def logits_to_probabilities(logits: Array) -> Array:
    """Map (n_logits, n_samples) logits to (n_samples, n_classes) probabilities.

    A single logit is for the second of two classes. Several are overwritten.
    """
    if len(logits) > 1:
        return softmax(logits)
    second = expit(logits[0].clip(-_LARGEST_BINARY_LOGIT, _LARGEST_BINARY_LOGIT))
    return np.array([1 - second, second]).T


def capped_quantiles(values: Array, levels: Array) -> Array:
    """Return the distinct quantiles at `levels`, capping frequent values' counts.

    No value counts for much more than the rows between two quantiles. Without the cap,
    nearly all quantiles of a mostly zero column would be 0.
    """
    distinct, counts = np.unique(values, return_counts=True)
    capped_counts = counts
    # Capping lowers the total count, and so the cap itself. A few rounds are enough.
    for _ in range(_ROUNDS_OF_CAPPING):
        cap = max(1, capped_counts.sum() / len(levels))
        capped_counts = counts.clip(max=cap)
    cumulative = capped_counts.cumsum()
    positions = np.searchsorted(cumulative, levels * cumulative[-1])
    return distinct[np.unique(positions)]
