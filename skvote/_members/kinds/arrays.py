"""Small sums that several kinds of member need."""

from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array, issparse
from scipy.special import expit

from ..._ballots.kernels import shares
from ..._utils.types import Array, Data

_ROUNDS_OF_CAPPING = 4


def softmax(logits: Array) -> Array:
    """Turn (n_classes, n_samples) logits, in place, into a row for each sample."""
    logits -= logits.max(axis=0)
    odds = np.exp(np.maximum(logits, -300), out=logits)  # underflows would be slow
    odds /= odds.sum(axis=0)
    return odds.T


def class_means(X: Data, truth: Array, weight: Array) -> tuple[Array, Array]:
    """Return each class's weight, and its mean row."""
    sizes = np.bincount(truth, weight)
    part = (weight / sizes[truth]).astype(X.dtype)
    means: Any = csr_array((part, truth, np.arange(len(truth) + 1))).T @ X
    return sizes, (means.toarray() if issparse(means) else means).astype(np.float64)


def between_classes(sizes: Array, means: Array) -> Array:
    """Return how far the classes' means lie apart, in each column."""
    return sizes @ (means - sizes @ means / sizes.sum()) ** 2


def by_class(X: Array, truth: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Return `class_means`, and the rows less their means, times their root weight."""
    sizes, means = class_means(X, truth, weight)
    return sizes, means, (X - means[truth]) * np.sqrt(weight)[:, None]


def promising_columns(
    X: Data, truth: Array, weight: Array, most: int, rng: RandomState
) -> Array:
    """Draw up to `most` columns, favouring those in which the classes' means differ."""
    if X.shape[1] <= most:
        return np.arange(X.shape[1])
    separation = between_classes(*class_means(X, truth, weight))
    chances = shares(separation + separation.mean() / 10 + 1e-12)
    return np.sort(rng.choice(X.shape[1], most, replace=False, p=chances))


def targets_of(truth: Array, n_classes: int) -> Array:
    """Return a row of 0 and 1 for each class; of two classes, only for the second."""
    marks = (truth == np.arange(n_classes)[:, None]).astype(np.float64)
    return marks[1:] if n_classes == 2 else marks


def probabilities_of(logits: Array) -> Array:
    """Do `softmax`, but take a single row of logits for the second of two classes."""
    if len(logits) > 1:
        return softmax(logits)
    second = expit(logits[0].clip(-30, 30))
    return np.array([1 - second, second]).T


def spread_out(values: Array, levels: Array) -> Array:
    """Return the distinct quantiles at these levels, and give no value many of them.

    Plain quantiles of a column that is mostly 0 would say little about the rest.
    """
    distinct, counts = np.unique(values, return_counts=True)
    sizes = counts
    for _ in range(_ROUNDS_OF_CAPPING):
        sizes = counts.clip(max=max(1, sizes.sum() / len(levels)))
    ends = sizes.cumsum()
    return distinct[np.unique(np.searchsorted(ends, levels * ends[-1]))]
