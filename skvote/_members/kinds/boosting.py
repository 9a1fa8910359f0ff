"""Gradient boosting of symmetric trees, as in CatBoost (Prokhorenkova et al., 2018).

All nodes on one level of such a tree ask the same question. So a row's leaf is a few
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
# These bound the search for one tree's questions. Its leaves use all rows and classes.
_SHARE_OF_FEATURES, _FEWEST_FEATURES, _MOST_FEATURES = 0.4, 5, 16
_MOST_ROWS, _MOST_DIRECTIONS = 20_000, 4
_CACHE_BYTES = 2**21


class Trees(NamedTuple):
    """Symmetric trees. The answers on the levels are the binary digits of a leaf."""

    # Each level asks whether its feature is above its threshold.
    features: Array  # shape (DEPTH, n_trees)
    thresholds: Array  # the same shape
    leaves: Array  # shape (n_trees, 2**DEPTH, n_logits)

    def logits(self, columns: Array) -> Array:
        """Go from shape (n_features, n_samples) to (n_logits, n_samples)."""
        n_trees, n_leaves, n_logits = self.leaves.shape
        table = self.leaves.reshape(-1, n_logits)
        starts = np.arange(0, len(table), n_leaves, dtype=np.int32)[:, None]
        logits = np.empty((n_logits, columns.shape[1]))
        step = max(1, _CACHE_BYTES // (n_trees * 4 * max(DEPTH, n_logits)))
        for start in range(0, columns.shape[1], step):
            run = slice(start, start + step)
            leaf = _leaf(columns[:, run][self.features] > self.thresholds[..., None])
            logits[:, run] = table.take(leaf + starts, axis=0).sum(axis=0).T
        return logits


def _leaf(answers: Array) -> Array:
    """Read the answers, of shape (DEPTH, ...), as binary digits."""
    return np.einsum("l,l...->...", DIGITS, answers.view(np.uint8))


def grow_trees(
    columns: Array, targets: Array, weight: Array, start: Array, rng: RandomState
) -> Iterator[Trees]:
    """Yield tree after tree, each correcting the `start` logits and earlier trees."""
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
        slopes = (targets - support) * weight  # the log loss's negative gradient
        bends = support * (1 - support) * weight  # its second derivative
        tried = rng.permutation(n_features)[:n_tried]
        rows = (
            slice(None)
            if n_rows <= _MOST_ROWS
            else np.sort(rng.randint(n_rows, size=_MOST_ROWS))
        )
        sums = _sketch(slopes[:, rows], bends[:, rows], rng)
        chosen, cuts = _questions(bins[tried][:, rows], sums, n_bins)
        features = tried[chosen]
        leaf = _leaf(bins[features] > cuts[:, None]).astype(np.intp)
        in_leaf = csr_array(
            (np.ones(n_rows), leaf, np.arange(n_rows + 1)), (n_rows, 2**DEPTH)
        )
        values = _RATE * (slopes @ in_leaf) / (bends @ in_leaf + _RIDGE / len(targets))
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
    tops = distinct = np.unique(column)
    if len(distinct) > n_bins:  # members differ in where they cut
        tops = spread_out(column, (np.arange(n_bins - 1) + rng.rand()) / (n_bins - 1))
    tops = tops[tops < distinct[-1]]
    halfway = (tops + distinct[np.searchsorted(distinct, tops) + 1]) / 2
    return np.r_[halfway, np.full(n_bins - len(halfway), np.inf)].astype(np.float32)


def _sketch(slopes: Array, bends: Array, rng: RandomState) -> Array:
    """Return what a search adds up for each row: a few slopes, and then the bend.

    Random sums of many classes' slopes find about the same splits (Iosipoi and
    Vakhrushev, 2022).
    """
    if len(slopes) > _MOST_DIRECTIONS:
        slopes = rng.randn(_MOST_DIRECTIONS, len(slopes)) @ slopes
    return np.column_stack([*slopes, bends.sum(axis=0)]).astype(np.float32)


def _questions(bins: Array, sums: Array, n_bins: int) -> tuple[Array, Array]:
    """Return the best feature and bin to cut at, level by level."""
    n_features, n_rows = bins.shape
    width = n_features * n_bins
    # Each row adds its sums to one cell for each feature: that of its bin and its node.
    cells = np.add(bins.T, n_bins * np.arange(n_features), dtype=np.int32, order="C")
    starts = n_features * np.arange(n_rows + 1, dtype=np.int32)
    marks = np.ones(cells.size, np.float32), cells.ravel(), starts
    adding = csc_array(marks, (width << (DEPTH - 1), n_rows))
    cells = adding.indices.reshape(cells.shape)  # a view: changes move the marks
    up_to = np.tri(n_bins, dtype=np.float32).T
    features, cuts = np.zeros((2, DEPTH), np.intp)
    for level in range(DEPTH):
        totals = (adding @ sums)[: width << level].T.reshape(-1, n_bins)
        sides = np.empty((2, *totals.shape), np.float32)
        left = np.matmul(totals, up_to, out=sides[0])
        np.subtract(left[:, -1:], left, out=sides[1])
        sides = sides.reshape(2, sums.shape[1], 2**level, width)
        gains = (sides[:, :-1] ** 2).sum(axis=1) / (sides[:, -1] + _RIDGE)
        features[level], cuts[level] = divmod(gains.sum(axis=(0, 1)).argmax(), n_bins)
        goes_right = bins[features[level]] > cuts[level]
        cells += (goes_right * np.int32(width << level))[:, None]
    return features, cuts
