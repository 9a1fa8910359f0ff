"""Decide which rows belong together: stated groups, and copies of one row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .row_hashes import hashes_by_block
from .types import Array, Data

# Any number of repeats is put down to chance if a new row would have this many twins.
_TWINS_BY_CHANCE = 0.2
# Groups that share a copy become one, unless that would hold over this share of all.
_LARGEST_CHAIN = 0.25


@dataclass(frozen=True, eq=False)
class Together:
    """The rows that no split may part. Nothing is searched until it is asked for."""

    X: Data
    truth: Array  # each row's class, as a number from 0
    groups: Array | None  # as stated, and numbered from 0

    @classmethod
    def of(cls, X: Data, y: Array, groups: ArrayLike | None) -> Self:
        """Take the labels and the groups as the user gives them."""
        return cls(X, np.unique(y, return_inverse=True)[1], group_codes(groups, len(y)))

    @cached_property
    def original(self) -> Array | None:
        """For each row, the first row of which it is a copy; None if there is no copy.

        Groups of one row each are the user's word that all rows are independent.
        """
        if self.X is None or self._are_all_stated_apart:
            return None
        return _find_copies(hashes_by_block(self.X), self.truth)

    @property
    def is_copy(self) -> Array:
        """A mask of the rows that repeat an earlier one."""
        rows = np.arange(len(self.truth))
        return rows != (rows if self.original is None else self.original)

    @cached_property
    def units(self) -> Array | None:
        """A number from 0 that rows share if they belong together; None if none do."""
        if self.original is None:
            return None if self._are_all_stated_apart else self.groups
        if self.groups is None:
            last = np.zeros(len(self.original), np.intp)
            np.maximum.at(last, self.original, np.arange(len(last)))
            return np.unique(last[self.original], return_inverse=True)[1]
        groups = self.groups.astype(np.int32)  # which is all that scipy 1.11 takes
        links = np.ones(len(groups)), (groups, groups[self.original])
        graph = coo_array(links, shape=(self.groups.max() + 1,) * 2)
        joined = connected_components(graph, directed=False)[1][self.groups]
        if np.bincount(joined).max() <= _LARGEST_CHAIN * len(joined):
            return joined
        # Each copy then moves to the group of its original.
        return np.unique(self.groups[self.original], return_inverse=True)[1]

    @property
    def _are_all_stated_apart(self) -> bool:
        return self.groups is not None and self.groups.max() == len(self.groups) - 1


def group_codes(groups: ArrayLike | None, n_samples: int) -> Array | None:
    """Return each row's group as a number from 0."""
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape != (n_samples,):
        raise ValueError(f"groups must have shape ({n_samples},); got {labels.shape}.")
    try:
        if (labels == labels).all():
            return np.unique(labels, return_inverse=True)[1]
    except TypeError:  # None, or values that do not compare
        pass
    raise ValueError("groups must be values of one kind, with none missing.")


def _find_copies(blocks: Array, truth: Array) -> Array | None:
    """Return each row's original, given hashes of shape (n_blocks, n_samples)."""
    _, first, kind = np.unique(blocks.sum(axis=0), True, True)
    rows, original = np.arange(len(truth)), first[kind]
    # Equal rows of different classes are different samples that look alike.
    is_mixed = np.bincount(kind, truth != truth[original]) > 0
    original = np.where(is_mixed[kind], rows, original)
    if (original == rows).all():
        return None
    return None if _chance_explains(blocks[:, first], kind, truth, first) else original


def _chance_explains(blocks: Array, kind: Array, truth: Array, first: Array) -> bool:
    """Return True if rows repeat no more than the columns' coarseness would make them.

    `kind` numbers the distinct rows, whose hashes and positions are `blocks`, `first`.
    """
    times = np.bincount(kind)
    # Chance that makes many pairs also makes triples. Doubling some rows does not.
    # (By Cauchy-Schwarz, the factor would be 1.5; the rest allows for small counts.)
    _, singles, pairs, triples, *_ = np.bincount(times, minlength=4).tolist()
    if pairs**2 > 3 * (singles + 5) * (triples + 5):
        return False
    # Chance would not repeat most rows of one class, and hardly any of a larger one.
    n_kinds = np.bincount(truth[first])
    repeated = np.bincount(truth[first], times > 1) / n_kinds.clip(1)
    if (
        repeated.max() > 0.5
        and repeated[n_kinds.argmax()] < 0.02
        and n_kinds.max() >= 50
    ):
        return False
    twins = _twins_by_chance(blocks)
    expected, n_repeats = twins * len(kind), len(kind) - len(first)
    return bool(twins >= _TWINS_BY_CHANCE or n_repeats <= expected + 2 * expected**0.5)


def _twins_by_chance(blocks: Array) -> float:
    """Estimate how many of these distinct rows a new row would equal by chance.

    If distinct rows often agree on their left columns, and often on their right ones,
    then some will agree on both. That is tried for each place to cut between blocks.
    """
    left, whole = blocks.cumsum(axis=0), blocks.sum(axis=0)
    both = max(_agreement(part) * _agreement(whole - part) for part in left)
    return blocks.shape[1] * both


def _agreement(hashes: Array) -> float:
    """Return the share of equal pairs. One made-up pair makes few rows look coarse."""
    counts, n = np.unique(hashes, return_counts=True)[1], len(hashes)
    return float((counts @ (counts - 1) + 2) / (n * (n - 1) + 2))
