"""Gradient boosting of symmetric trees, as in CatBoost (Prokhorenkova et al., 2018).

All nodes on one level of such a tree share one split. So a row's leaf takes a few
comparisons, which numpy makes for all trees at once, even for a single row.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csc_array, csr_array

from ..._utils.types import Array, Index
from .arrays import capped_quantiles, logits_to_probabilities

DEPTH = 5
# The place value of each level's bit in a leaf's index.
LEVEL_BIT_VALUES = 2 ** np.arange(DEPTH, dtype=np.uint8)
_ROUNDING_STEP = 2.0**-14  # leaf values are multiples of this
_LEARNING_RATE, _RIDGE = 0.15, 5.0
_FEWEST_BINS, _MOST_BINS = 16, 255  # a bin's index must fit in a byte
# These bound the search for one tree's splits. Its leaves use all rows and classes.
_SHARE_OF_FEATURES, _FEWEST_FEATURES, _MOST_FEATURES = 0.4, 5, 16
_MOST_ROWS, _MOST_DIRECTIONS = 20_000, 4
_CACHE_BYTES = 2**21


class Trees(NamedTuple):
    """Symmetric trees, whose per-level comparisons are the bits of the leaf index."""

    # Each level tests whether its feature is above its threshold.
    features: Array  # shape (DEPTH, n_trees)
    thresholds: Array  # the same shape
    leaves: Array  # shape (n_trees, 2**DEPTH, n_logits)

    def logits(self, inputs: Array) -> Array:
        """Return the sum of all trees' leaf values, of shape (n_logits, n_samples).

        `inputs` has shape (n_features, n_samples). Samples are processed in chunks
        that fit the CPU cache.
        """
        n_trees, n_leaves, n_logits = self.leaves.shape
        n_samples = inputs.shape[1]
        table = self.leaves.reshape(-1, n_logits)  # row: tree * n_leaves + leaf
        tree_offsets = np.arange(0, len(table), n_leaves, dtype=np.int32)[:, None]
        bytes_per_sample = 4 * n_trees * max(DEPTH, n_logits)  # in float32
        chunk_size = max(1, _CACHE_BYTES // bytes_per_sample)
        thresholds = self.thresholds[..., None]
        logits = np.empty((n_logits, n_samples))
        for start in range(0, n_samples, chunk_size):
            chunk = slice(start, start + chunk_size)
            # Each sample's leaf in each tree, of shape (n_trees, chunk_size).
            leaf = _leaf_indices(inputs[:, chunk][self.features] > thresholds)
            logits[:, chunk] = table.take(leaf + tree_offsets, axis=0).sum(axis=0).T
        return logits


class _BinnedFeatures(NamedTuple):
    """Features rounded into a few ordered bins, between which a tree may split."""

    bins: Array  # each value's bin, of shape (n_features, n_rows)
    edges: Array  # each bin's upper edge, of shape (n_features, n_bins)


def join_trees(parts: Sequence[Trees]) -> Trees:
    """Put all the trees into shared arrays, so that they predict together."""
    return Trees(
        features=np.hstack([part.features for part in parts]),
        thresholds=np.hstack([part.thresholds for part in parts]),
        leaves=np.vstack([part.leaves for part in parts]),
    )


def _leaf_indices(goes_right: Array) -> Array:
    """Return leaf indices, given each level's comparison as a bit: (DEPTH, ...)."""
    return np.einsum("l,l...->...", LEVEL_BIT_VALUES, goes_right.view(np.uint8))


def grow_trees(
    inputs: Array, targets: Array, weight: Array, intercept: Array, rng: RandomState
) -> Iterator[Trees]:
    """Yield boosted trees one at a time, without end; each is a Newton step.

    `inputs` has shape (n_features, n_rows), and the one-hot `targets` (n_logits,
    n_rows). Every row starts with the logits `intercept`. The loss is the log loss.
    """
    binned = _bin_features(inputs, rng)
    logits = np.repeat(intercept[:, None], inputs.shape[1], axis=1)
    while True:
        # With two classes, only the second has a row in `targets`.
        predicted = logits_to_probabilities(logits.copy()).T[-len(targets) :]
        residuals = (targets - predicted) * weight  # the log loss's negative gradient
        hessians = predicted * (1 - predicted) * weight  # its second derivative

        features, last_left_bins = _choose_splits(binned, residuals, hessians, rng)
        goes_right = binned.bins[features] > last_left_bins[:, None]
        leaf_of_row = _leaf_indices(goes_right).astype(np.intp)
        leaf_values = _newton_step(leaf_of_row, residuals, hessians)
        logits += leaf_values.take(leaf_of_row, axis=1)
        yield Trees(
            features=features[:, None],
            thresholds=binned.edges[features, last_left_bins][:, None],
            leaves=leaf_values.T[None].astype(np.float32),
        )


def _bin_features(inputs: Array, rng: RandomState) -> _BinnedFeatures:
    """Bin `inputs`, of shape (n_features, n_rows); more rows get more bins."""
    n_rows = inputs.shape[1]
    n_bins = int(np.clip(n_rows**0.5 / 2, _FEWEST_BINS, _MOST_BINS))
    edges = np.array([_bin_edges(values, n_bins, rng) for values in inputs])
    bins = np.array(list(map(np.searchsorted, edges, inputs)), np.uint8)
    return _BinnedFeatures(bins, edges)


def _bin_edges(values: Array, n_bins: int, rng: RandomState) -> Array:
    """Return the upper edges of `n_bins` bins for one feature, padded with infinity.

    An edge lies halfway between its bin's largest value and the next larger value.
    """
    distinct = np.unique(values)
    if len(distinct) <= n_bins:
        bin_maxima = distinct
    else:
        # A random offset makes the members differ in where they may split.
        levels = (np.arange(n_bins - 1) + rng.rand()) / (n_bins - 1)
        bin_maxima = capped_quantiles(values, levels)
    bin_maxima = bin_maxima[bin_maxima < distinct[-1]]  # the last bin has no edge
    next_larger = distinct[np.searchsorted(distinct, bin_maxima) + 1]
    edges = (bin_maxima + next_larger) / 2
    return np.r_[edges, np.full(n_bins - len(edges), np.inf)].astype(np.float32)


def _newton_step(leaf_of_row: Array, residuals: Array, hessians: Array) -> Array:
    """Return a tree's leaf values, (n_logits, n_leaves): a damped Newton step each.

    `residuals` and `hessians`, of shape (n_logits, n_rows), are the loss's negative
    gradient and its second derivative.
    """
    n_logits, n_rows = residuals.shape
    csr_parts = np.ones(n_rows), leaf_of_row, np.arange(n_rows + 1)
    is_in_leaf = csr_array(csr_parts, (n_rows, 2**DEPTH))
    # The logits share the ridge, which the split search adds to their summed hessians.
    curvatures = hessians @ is_in_leaf + _RIDGE / n_logits
    steps = _LEARNING_RATE * (residuals @ is_in_leaf) / curvatures
    # Round, so that float32 adds up the trees' leaf values alike in any order.
    return _ROUNDING_STEP * np.round(steps / _ROUNDING_STEP)


def _choose_splits(
    binned: _BinnedFeatures, residuals: Array, hessians: Array, rng: RandomState
) -> tuple[Array, Array]:
    """Return, for each level of one tree, its feature and the last bin that goes left.

    The search uses a random subset of the features and, if there are many, of the rows.
    """
    n_features, n_rows = binned.bins.shape
    n_bins = binned.edges.shape[1]
    n_tried = np.clip(_SHARE_OF_FEATURES * n_features, _FEWEST_FEATURES, _MOST_FEATURES)
    candidates = rng.permutation(n_features)[: int(n_tried)]
    rows: Index = slice(None)
    if n_rows > _MOST_ROWS:
        rows = np.sort(rng.randint(n_rows, size=_MOST_ROWS))
    row_stats = _row_statistics(residuals[:, rows], hessians[:, rows], rng)
    candidate_bins = binned.bins[candidates][:, rows]
    chosen, last_left_bins = _best_splits(candidate_bins, row_stats, n_bins)
    return candidates[chosen], last_left_bins


def _row_statistics(residuals: Array, hessians: Array, rng: RandomState) -> Array:
    """Return what the split search adds up: each row's residuals, then its hessian.

    The arguments have shape (n_logits, n_rows), and the result (n_rows, n_stats). The
    residuals of many classes are reduced to a few random projections, which find about
    the same splits (Iosipoi and Vakhrushev, 2022).
    """
    if len(residuals) > _MOST_DIRECTIONS:
        residuals = rng.randn(_MOST_DIRECTIONS, len(residuals)) @ residuals
    return np.column_stack([*residuals, hessians.sum(axis=0)]).astype(np.float32)


def _best_splits(bins: Array, row_stats: Array, n_bins: int) -> tuple[Array, Array]:
    """Return each level's best feature and last bin that goes left, chosen greedily.

    `bins` has shape (n_features, n_rows). `row_stats`, of shape (n_rows, n_stats), has
    each row's residuals and then its hessian.
    """
    n_features, n_rows = bins.shape
    to_histograms = _histogram_matrix(bins, n_bins)
    # A view of each row's cells, which are numbered (node * n_features + feature) *
    # n_bins + bin. Updating it moves the rows to other nodes without a new matrix.
    cells = to_histograms.indices.reshape(n_rows, n_features)
    prefix_sum = np.tri(n_bins, dtype=np.float32).T
    features, last_left_bins = np.zeros((2, DEPTH), np.intp)
    for level in range(DEPTH):
        n_nodes = 2**level
        n_cells = n_nodes * n_features * n_bins
        histograms = (to_histograms @ row_stats)[:n_cells]
        gains = _split_gains(histograms, n_nodes, prefix_sum)
        features[level], last_left_bins[level] = divmod(gains.argmax(), n_bins)
        goes_right = bins[features[level]] > last_left_bins[level]
        # A left child keeps its parent's number; a right child's is n_nodes higher.
        cells += (goes_right * np.int32(n_cells))[:, None]
    return features, last_left_bins


def _histogram_matrix(bins: Array, n_bins: int) -> csc_array:
    """Return a 0/1 matrix, (n_cells, n_rows), whose product sums rows into histograms.

    `bins` has shape (n_features, n_rows). A row has a 1 in one cell for each feature:
    feature * n_bins + bin. Those are the root's cells. The later cells are empty, and
    leave room for all nodes of the deepest level that is split.
    """
    n_features, n_rows = bins.shape
    cells = np.add(bins.T, n_bins * np.arange(n_features), dtype=np.int32, order="C")
    indptr = n_features * np.arange(n_rows + 1, dtype=np.int32)
    csc_parts = np.ones(cells.size, np.float32), cells.ravel(), indptr
    most_nodes = 2 ** (DEPTH - 1)
    return csc_array(csc_parts, (most_nodes * n_features * n_bins, n_rows))


def _split_gains(histograms: Array, n_nodes: int, prefix_sum: Array) -> Array:
    """Return the gain from splitting all nodes after each bin: (n_features * n_bins,).

    `histograms`, of shape (n_nodes * n_features * n_bins, n_stats), has sums of
    residuals, and of hessians in its last column. Multiplying by the triangular matrix
    `prefix_sum` gives cumulative sums over the bins.
    """
    n_stats, n_bins = histograms.shape[1], len(prefix_sum)
    by_bin = histograms.T.reshape(-1, n_bins)
    # The sums on the left of each split, and those on its right.
    sides = np.empty((2, *by_bin.shape), np.float32)
    left = np.matmul(by_bin, prefix_sum, out=sides[0])
    np.subtract(left[:, -1:], left, out=sides[1])
    sums = sides.reshape(2, n_stats, n_nodes, -1)  # last axis: feature * n_bins + bin
    residual_sums, hessian_sums = sums[:, :-1], sums[:, -1]
    gains = (residual_sums**2).sum(axis=1) / (hessian_sums + _RIDGE)
    return gains.sum(axis=(0, 1))  # over both sides and all nodes
