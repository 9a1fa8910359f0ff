"""Measure what each of the user's columns is worth to a member, on held-out rows."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array, issparse, vstack

from ..._utils.types import Array, Data
from .arrays import between_class_scatter, class_means

# With more columns than this, several are shuffled together as a group.
_MOST_GROUPS = 48
# These bound the rows that are predicted: for one group, and for all groups together.
_MOST_ROWS, _MOST_PREDICTIONS = 400, 4000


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
    `sources` maps each encoded feature of X to its input column, and `truth` has each
    row's class index. To bound the work, many columns are shuffled in random groups.
    """
    columns, column_of_feature = np.unique(sources, return_inverse=True)
    importances = np.zeros(columns[-1] + 1, np.float32)
    if len(truth) < 2:  # nothing to shuffle
        return importances
    n_groups = min(len(columns), _MOST_GROUPS)
    group_of_column = rng.permutation(len(columns)) % n_groups
    n_rows = min(_MOST_ROWS, _MOST_PREDICTIONS // n_groups)
    rows = rng.permutation(len(truth))[:n_rows]

    # One copy of the rows per group of columns, and a last, unshuffled baseline.
    is_shuffled = group_of_column[column_of_feature] == np.arange(n_groups + 1)[:, None]
    donors = np.roll(rows, 1)  # each row takes its shuffled values from another row
    copies = _stack_shuffled_copies(X[rows], X[donors], is_shuffled)
    probabilities = predict_proba(copies).reshape(n_groups + 1, len(rows), -1)
    losses = _brier_scores(probabilities, truth[rows], weight[rows])
    increase_of_group = losses[:-1] - losses[-1]

    # A group's columns share its increase by how well each separates the classes.
    separation: Array = np.ones(len(columns))
    if len(columns) > n_groups:
        separation = _class_separation(X, truth, weight, column_of_feature)
    separation_of_group = np.bincount(group_of_column, separation)
    share_of_group = separation / separation_of_group[group_of_column]
    importances[columns] = increase_of_group[group_of_column] * share_of_group
    return importances


def _brier_scores(probabilities: Array, truth: Array, weight: Array) -> Array:
    """Return the mean Brier score of each copy of some rows, less a constant 1.

    `probabilities` has shape (n_copies, n_rows, n_classes).
    """
    of_true_class = probabilities[:, np.arange(len(truth)), truth]
    row_scores = (probabilities**2).sum(axis=2) - 2 * of_true_class
    # `np.average` would raise if all weights were 0.
    return np.average(row_scores, axis=1, weights=weight + 1e-12)


def _class_separation(
    X: Data, truth: Array, weight: Array, column_of_feature: Array
) -> Array:
    """Return each input column's between-class scatter, summed over its features."""
    _, renumbered_truth = np.unique(truth, return_inverse=True)  # a class may be absent
    # Each 1e-12 avoids 0 / 0: in the mean of a class whose weights are all 0, and where
    # the caller takes shares among columns that all have no scatter.
    sizes, means = class_means(X, renumbered_truth, weight + 1e-12)
    return np.bincount(column_of_feature, between_class_scatter(sizes, means)) + 1e-12


def _stack_shuffled_copies(X: Data, shuffled_X: Data, masks: Array) -> Data:
    """Stack one copy of X per mask, with the masked features taken from `shuffled_X`.

    `masks` has shape (n_copies, n_features).
    """
    if not issparse(X):
        # `np.where` gives the shape (n_copies, n_rows, n_features).
        return np.vstack(np.where(masks[:, None], shuffled_X, X))
    copies = [_masked(X, ~mask) + _masked(shuffled_X, mask) for mask in masks]
    return vstack(copies, "csr")


def _masked(X: Data, is_kept: Array) -> Data:
    """Return the CSR matrix X with 0 in the columns that are not kept."""
    return csr_array((X.data * is_kept[X.indices], X.indices, X.indptr), X.shape)
