"""Gradient boosting of symmetric trees, as in CatBoost (Prokhorenkova et al., 2018).

All nodes on one level of such a tree share one split. So a row's leaf takes a few
comparisons, which numpy makes for all trees at once, even for a single row.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csc_array, csr_array

from ..._utils.types import Array
from .arrays import probabilities_of, spread_out

DEPTH = 5
DIGITS = 2 ** np.arange(DEPTH, dtype=np.uint8)
# Leaves are multiples of this, so that float32 adds them up alike in any order.
_GRAIN = 2.0**-14
_RATE, _RIDGE = 0.15, 5.0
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

    def logits(self, columns: Array) -> Array:
        """Return the sum of all trees' leaf values, of shape (n_logits, n_samples).

        `columns` has shape (n_features, n_samples). Samples are processed in chunks
        that fit the CPU cache.
        """
        n_trees, n_leaves, n_logits = self.leaves.shape
        table = self.leaves.reshape(-1, n_logits)
        tree_offsets = np.arange(0, len(table), n_leaves, dtype=np.int32)[:, None]
        logits = np.empty((n_logits, columns.shape[1]))
        chunk_size = max(1, _CACHE_BYTES // (n_trees * 4 * max(DEPTH, n_logits)))
        for start in range(0, columns.shape[1], chunk_size):
            chunk = slice(start, start + chunk_size)
            leaf = _leaf(columns[:, chunk][self.features] > self.thresholds[..., None])
            logits[:, chunk] = table.take(leaf + tree_offsets, axis=0).sum(axis=0).T
        return logits


def _leaf(goes_right: Array) -> Array:
    """Return leaf indices, given each level's comparison as a bit: (DEPTH, ...)."""
    return np.einsum("l,l...->...", DIGITS, goes_right.view(np.uint8))


def grow_trees(
    columns: Array, targets: Array, weight: Array, start: Array, rng: RandomState
) -> Iterator[Trees]:
    """Yield boosted trees without end, starting from the logits `start`.

    `columns` has shape (n_features, n_rows). Each tree is one Newton step on the log
    loss, with splits searched on a random subset of the binned features.
    """
    n_features, n_rows = columns.shape
    n_bins = int(np.clip(n_rows**0.5 / 2, 16, 255))
    edges = [_edges(column, n_bins, rng) for column in columns]
    bins = np.array(list(map(np.searchsorted, edges, columns)), np.uint8)
    n_tried = int(
        np.clip(_SHARE_OF_FEATURES * n_features, _FEWEST_FEATURES, _MOST_FEATURES)
    )
    logits = np.repeat(start[:, None], n_rows, axis=1)
    while True:
        support = probabilities_of(logits.copy()).T[-len(targets) :]
        residuals = (targets - support) * weight  # the log loss's negative gradient
        hessians = support * (1 - support) * weight  # its second derivative
        candidates = rng.permutation(n_features)[:n_tried]
        rows = (
            slice(None)
            if n_rows <= _MOST_ROWS
            else np.sort(rng.randint(n_rows, size=_MOST_ROWS))
        )
        row_stats = _sketch(residuals[:, rows], hessians[:, rows], rng)
        chosen, cuts = _best_splits(bins[candidates][:, rows], row_stats, n_bins)
        features = candidates[chosen]
        leaf = _leaf(bins[features] > cuts[:, None]).astype(np.intp)
        in_leaf = csr_array(
            (np.ones(n_rows), leaf, np.arange(n_rows + 1)), (n_rows, 2**DEPTH)
        )
        values = (
            _RATE * (residuals @ in_leaf) / (hessians @ in_leaf + _RIDGE / len(targets))
        )
        values = _GRAIN * np.round(values / _GRAIN)
        logits += values.take(leaf, axis=1)
        thresholds = [
            edges[feature][cut] for feature, cut in zip(features, cuts, strict=True)
        ]
        yield Trees(
            features[:, None],
            np.array(thresholds)[:, None],
            values.T[None].astype(np.float32),
        )


def _edges(column: Array, n_bins: int, rng: RandomState) -> Array:
    """Return each bin's upper edge, halfway to the next value. The last is infinite."""
    bin_maxima = distinct = np.unique(column)
    if len(distinct) > n_bins:  # members differ in where they cut
        bin_maxima = spread_out(
            column, (np.arange(n_bins - 1) + rng.rand()) / (n_bins - 1)
        )
    bin_maxima = bin_maxima[bin_maxima < distinct[-1]]
    halfway = (bin_maxima + distinct[np.searchsorted(distinct, bin_maxima) + 1]) / 2
    return np.r_[halfway, np.full(n_bins - len(halfway), np.inf)].astype(np.float32)


def _sketch(residuals: Array, hessians: Array, rng: RandomState) -> Array:
    """Return the split search's per-row statistics: residuals, then the hessian.

    The residuals of many classes are reduced to a few random projections, which find
    about the same splits (Iosipoi and Vakhrushev, 2022).
    """
    if len(residuals) > _MOST_DIRECTIONS:
        residuals = rng.randn(_MOST_DIRECTIONS, len(residuals)) @ residuals
    return np.column_stack([*residuals, hessians.sum(axis=0)]).astype(np.float32)


def _best_splits(bins: Array, row_stats: Array, n_bins: int) -> tuple[Array, Array]:
    """Return the best feature and bin to split at, for each level of one tree.

    `bins` has shape (n_features, n_rows), and `row_stats` comes from `_sketch`.
    """
    n_features, n_rows = bins.shape
    n_cells_per_node = n_features * n_bins
    # Each row adds its statistics to one histogram cell per feature, given by the row's
    # bin and node. One sparse product thus builds all the histograms.
    cells = np.add(bins.T, n_bins * np.arange(n_features), dtype=np.int32, order="C")
    starts = n_features * np.arange(n_rows + 1, dtype=np.int32)
    csc_parts = np.ones(cells.size, np.float32), cells.ravel(), starts
    to_histogram = csc_array(csc_parts, (n_cells_per_node << (DEPTH - 1), n_rows))
    cells = to_histogram.indices.reshape(cells.shape)  # a view, updated in place
    prefix_sum = np.tri(n_bins, dtype=np.float32).T
    features, cuts = np.zeros((2, DEPTH), np.intp)
    for level in range(DEPTH):
        histograms = (to_histogram @ row_stats)[: n_cells_per_node << level].T.reshape(
            -1, n_bins
        )
        sides = np.empty((2, *histograms.shape), np.float32)
        left = np.matmul(histograms, prefix_sum, out=sides[0])
        np.subtract(left[:, -1:], left, out=sides[1])
        sides = sides.reshape(2, row_stats.shape[1], 2**level, n_cells_per_node)
        gains = (sides[:, :-1] ** 2).sum(axis=1) / (sides[:, -1] + _RIDGE)
        features[level], cuts[level] = divmod(gains.sum(axis=(0, 1)).argmax(), n_bins)
        goes_right = bins[features[level]] > cuts[level]
        cells += (goes_right * np.int32(n_cells_per_node << level))[:, None]
    return features, cuts
