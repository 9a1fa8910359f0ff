"""Small numerical helpers that several kinds of member share."""

from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array, issparse
from scipy.special import expit

from ..._ballots.kernels import normalise_rows
from ..._utils.types import Array, Data

_ROUNDS_OF_CAPPING = 4


def softmax(logits: Array) -> Array:
    """Map (n_classes, n_samples) logits in place to (n_samples, n_classes) softmax."""
    logits -= logits.max(axis=0)
    odds = np.exp(np.maximum(logits, -300), out=logits)  # underflows would be slow
    odds /= odds.sum(axis=0)
    return odds.T


def class_means(X: Data, truth: Array, weight: Array) -> tuple[Array, Array]:
    """Return each class's total weight, and its weighted mean row of X."""
    sizes = np.bincount(truth, weight)
    share_of_class = (weight / sizes[truth]).astype(X.dtype)
    # A sparse (n_classes, n_samples) matrix of weights averages all classes at once.
    means: Any = csr_array((share_of_class, truth, np.arange(len(truth) + 1))).T @ X
    return sizes, (means.toarray() if issparse(means) else means).astype(np.float64)


def between_classes(sizes: Array, means: Array) -> Array:
    """Return each column's between-class sum of squares, given `class_means`."""
    return sizes @ (means - sizes @ means / sizes.sum()) ** 2


def by_class(X: Array, truth: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Return class weights, class means, and residuals times `sqrt(weight)`."""
    sizes, means = class_means(X, truth, weight)
    return sizes, means, (X - means[truth]) * np.sqrt(weight)[:, None]


def promising_columns(
    X: Data, truth: Array, weight: Array, most: int, rng: RandomState
) -> Array:
    """Draw up to `most` columns, favouring those in which the classes' means differ."""
    if X.shape[1] <= most:
        return np.arange(X.shape[1])
    separation = between_classes(*class_means(X, truth, weight))
    probabilities = normalise_rows(separation + separation.mean() / 10 + 1e-12)
    return np.sort(rng.choice(X.shape[1], most, replace=False, p=probabilities))


def targets_of(truth: Array, n_classes: int) -> Array:
    """Return one-hot targets, one row per class; if binary, only the second row."""
    one_hot = (truth == np.arange(n_classes)[:, None]).astype(np.float64)
    return one_hot[1:] if n_classes == 2 else one_hot


def probabilities_of(logits: Array) -> Array:
    """Apply `softmax`, or the sigmoid if there is one row of (binary) logits."""
    if len(logits) > 1:
        return softmax(logits)
    second = expit(logits[0].clip(-30, 30))
    return np.array([1 - second, second]).T


def spread_out(values: Array, levels: Array) -> Array:
    """Return the distinct quantiles at `levels`, capping frequent values' counts.

    Without the cap, nearly all quantiles of a mostly zero column would be 0.
    """
    distinct, counts = np.unique(values, return_counts=True)
    capped_counts = counts
    for _ in range(_ROUNDS_OF_CAPPING):
        capped_counts = counts.clip(max=max(1, capped_counts.sum() / len(levels)))
    cumulative = capped_counts.cumsum()
    return distinct[np.unique(np.searchsorted(cumulative, levels * cumulative[-1]))]
