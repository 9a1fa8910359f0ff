"""Measure what each of the user's columns is worth to a member, on held-out rows."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array, issparse, vstack

from ..._utils.types import Array, Data
from .arrays import between_classes, class_means

# These bound the work: beyond so many columns, several are shuffled together.
_MOST_GROUPS, _MOST_TRIALS, _MOST_ROWS = 48, 4000, 400


def permutation_importances(
    predict_proba: Callable[[Data], Array],
    X: Data,
    truth: Array,
    weight: Array,
    sources: Array,
    rng: RandomState,
) -> Array:
    """Return the increase in the Brier score when each input column is shuffled.

    Unlike impurity-based importances, this is about 0 for noise of any cardinality.
    `sources` maps each encoded feature of X to its input column.
    """
    columns, column_of = np.unique(sources, return_inverse=True)
    importances = np.zeros(columns[-1] + 1, np.float32)
    if len(truth) < 2:
        return importances
    n_groups = min(len(columns), _MOST_GROUPS)
    group = rng.permutation(len(columns)) % n_groups
    rows = rng.permutation(len(truth))[: min(_MOST_ROWS, _MOST_TRIALS // n_groups)]
    # One copy of the rows per group of columns, and a last, unshuffled baseline.
    is_shuffled = group[column_of] == np.arange(n_groups + 1)[:, None]
    shuffled_copies = _mixed(X[rows], X[np.roll(rows, 1)], is_shuffled)
    support = predict_proba(shuffled_copies).reshape(n_groups + 1, len(rows), -1)
    brier = (support**2).sum(axis=2) - 2 * support[:, np.arange(len(rows)), truth[rows]]
    losses = np.average(brier, axis=1, weights=weight[rows] + 1e-12)
    # Divide a group's increase among its columns by their between-class variance.
    contrast: Array = np.ones(len(columns))
    if len(columns) > n_groups:
        _, class_codes = np.unique(truth, return_inverse=True)
        sizes, means = class_means(X, class_codes, weight + 1e-12)
        contrast = np.bincount(column_of, between_classes(sizes, means)) + 1e-12
    share = contrast / np.bincount(group, contrast)[group]
    importances[columns] = (losses[:-1] - losses[-1])[group] * share
    return importances


def _mixed(rows: Data, other_rows: Data, from_other: Array) -> Data:
    """Stack one copy of `rows` per mask, with masked features from `other_rows`."""
    if not issparse(rows):
        return np.vstack(np.where(from_other[:, None], other_rows, rows))

    def only(X: Data, is_kept: Array) -> Data:
        return csr_array((X.data * is_kept[X.indices], X.indices, X.indptr), X.shape)

    return vstack(
        [only(rows, ~mask) + only(other_rows, mask) for mask in from_other], "csr"
    )
