"""Draw each member's rows and columns."""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState

from ..._utils.checks import MAX_SEED, is_integer
from ..._utils.limits import check_memory_limit
from ..._utils.types import ALL, Array
from ...combiners._training.folds import (
    HOLD_OUT_ONE_IN,
    assign_folds,
    calibration_mask,
    rows_of_missing_classes,
)
from .._fitting.data import FitInput
from .._fitting.jobs import Draw, HeldOut

N_FOLDS = 5
_BYTES_PER_DRAWN_ROW = 16
_MOST_ATTEMPTS = 30  # to make a draw that misses some rows
# Each use of the seed has its own random stream. Other modules use streams 2 and 3.
_MEMBER_STREAM = 0
_HOLD_OUT_STREAM = 1
_FOLD_STREAM = 4


class _Stratum(NamedTuple):
    """Rows, or whole groups, from which `quota` are drawn."""

    units: Array
    chances: Array | None  # None: all equal
    quota: int


@dataclass(frozen=True, eq=False)
class Draws:
    """A recipe from which any member's draw can be made, and made again.

    Stored models redraw `estimators_samples_` from it, so the draws must not change
    from one release to the next. `RandomState` keeps its streams for good.
    """

    truth: Array  # each row's class, or -1 for a row of weight zero
    sample_weight: Array | None
    groups: Array | None
    max_samples: int | float
    bootstrap: bool
    stratify: bool | str
    n_features: int | None
    n_columns_drawn: int | None  # None: every column, once
    bootstrap_features: bool
    hold_out: bool | str  # True: a share of each class; "random": of all rows
    seed: int
    least_per_class: int = 1  # more, for members that split their own rows
    units: Array | None = None  # rows that are held out together, beside `groups`
    needs_out_of_bag_rows: bool = (
        False  # for members that stop early on out-of-bag rows
    )
    # Members cycle through these folds. A number means training on all rows outside
    # that fold, and None means a random draw.
    folds: tuple[int | None, ...] = (None,)

    def draw(self, member: int) -> Draw:
        """Return a member's draw; it does not depend on how many members there are."""
        rng = RandomState([self.seed, _MEMBER_STREAM, member])
        seed = int(rng.randint(MAX_SEED))
        cycle, position = divmod(member, len(self.folds))
        if (fold := self.folds[position]) is not None:
            rows = self._all_but(fold, RandomState([self.seed, _FOLD_STREAM, cycle]))
            return Draw(rows, seed=seed, weight=self._weights_of(rows))
        for _ in range(_MOST_ATTEMPTS):  # with few groups, a draw may hold them all
            rows = self._rows(rng)
            if not self.needs_out_of_bag_rows or self._missed_by(rows)[self.pool].any():
                break
        if self.n_columns_drawn is None:
            return Draw(rows, seed=seed)
        all_columns = np.arange(self.n_features or 0)
        columns = rng.choice(
            all_columns, self.n_columns_drawn, replace=self.bootstrap_features
        )
        return Draw(rows, np.sort(columns), seed)

    def _all_but(self, fold: int, rng: RandomState) -> Array:
        """Return the drawable rows outside `fold`, plus rows for any missing class."""
        pool = self.pool
        group_ids = rng.permutation(len(self.truth))[self._held_together]
        train_rows = pool[
            assign_folds(self.truth[pool], group_ids[pool], N_FOLDS) != fold
        ]
        added = rows_of_missing_classes(train_rows, self.truth, pool)
        return pool[np.isin(group_ids[pool], group_ids[np.r_[train_rows, added]])]

    def _rows(self, rng: RandomState) -> Array:
        """Draw one member's rows, and add rows for any class that has too few."""
        drawn = [
            rng.choice(units, quota, replace=self.bootstrap, p=chances)
            for units, chances, quota in self._strata
        ]
        n_draws = np.bincount(np.concatenate(drawn), minlength=len(self.truth))
        pool, group_ids = self.pool, self._unit
        class_sizes = np.bincount(self.truth[pool], n_draws[group_ids[pool]])
        if not class_sizes.all():
            drawn_rows = pool[n_draws[group_ids[pool]] > 0]
            added = rows_of_missing_classes(
                drawn_rows, self.truth, rng.permutation(pool)
            )
            n_draws[group_ids[added]] = 1
        if self.least_per_class > 1:
            n_draws[group_ids[self._rows_to_add(pool, n_draws[group_ids] > 0, rng)]] = 1
        return np.repeat(pool, n_draws[group_ids[pool]])

    def _rows_to_add(self, pool: Array, drawn: Array, rng: RandomState) -> Array:
        """Return undrawn rows that bring each class up to `least_per_class`."""
        drawn_rows = pool[drawn[pool]]
        undrawn_rows = rng.permutation(pool[~drawn[pool]])
        class_sizes = np.bincount(
            self.truth[drawn_rows], minlength=self.truth.max() + 1
        )
        short_classes = np.flatnonzero(class_sizes < self.least_per_class)
        n_needed = self.least_per_class - class_sizes
        added = [
            undrawn_rows[self.truth[undrawn_rows] == label][: n_needed[label]]
            for label in short_classes
        ]
        return np.concatenate([pool[:0], *added])

    def out_of_bag(self, n_members: int) -> Array:
        """Return a (members, rows) mask of the rows that are out of bag."""
        return np.array([self._missed_by(self.draw(i).rows) for i in range(n_members)])

    def left_out(self, member: int) -> HeldOut:
        """Return a member's out-of-bag rows and their weights, for early stopping.

        Rows in `held_out` are excluded: a combiner's guarantee may depend on no member
        having seen them.
        """
        rows = self.pool[self._missed_by(self.draw(member).rows)[self.pool]]
        return HeldOut(rows, self._weights_of(rows))

    def _weights_of(self, rows: Array) -> Array:
        """Return row weights with the same effect as the sampling probabilities."""
        weight = np.ones(len(rows))
        if self.sample_weight is not None:
            group_weights = _mean_by(
                self._unit[self.pool], self.sample_weight[self.pool]
            )
            weight = group_weights[self._unit[rows]]
        if isinstance(self.stratify, str):  # the draws have equal classes
            truth = self.truth[rows]
            weight_per_class = weight.sum() / max(1, len(np.unique(truth)))
            weight = weight * weight_per_class / np.bincount(truth, weight)[truth]
        return weight

    def _missed_by(self, rows: Array) -> Array:
        """Mark the rows of positive weight that share no group with any of `rows`."""
        group_ids = self._held_together
        n_seen = np.bincount(group_ids[rows], minlength=len(group_ids))
        return (n_seen[group_ids] == 0) & (self.truth >= 0)

    @cached_property
    def held_out(self) -> Array:
        """The rows that are excluded from every draw, kept for the combiner.

        Groups are held out whole, and every class keeps some rows for the members.
        """
        weighted_rows = np.flatnonzero(self.truth >= 0)
        if not self.hold_out:
            return weighted_rows[:0]
        rng = RandomState([self.seed, _HOLD_OUT_STREAM])
        group_ids = self._held_together
        if self.hold_out == "random":
            share = 1 / HOLD_OUT_ONE_IN
            return weighted_rows[
                calibration_mask(
                    self.truth[weighted_rows],
                    group_ids[weighted_rows],
                    share,
                    self.seed,
                )
            ]
        shuffled = rng.permutation(weighted_rows)
        # Groups go to folds in order of their numbers, so those are shuffled too.
        _, first, inverse = np.unique(
            group_ids[shuffled], return_index=True, return_inverse=True
        )
        fold = assign_folds(self.truth[shuffled], first[inverse], HOLD_OUT_ONE_IN)
        held_rows = shuffled[fold == 0]
        # Hold out rows of every class, then return any that the members need.
        wanted_rows = np.r_[
            held_rows, rows_of_missing_classes(held_rows, self.truth, shuffled)
        ]
        is_chosen = np.isin(group_ids[shuffled], group_ids[wanted_rows])
        held_rows = shuffled[is_chosen]
        returned_rows = rows_of_missing_classes(
            shuffled[~is_chosen], self.truth, held_rows
        )
        return np.sort(
            held_rows[~np.isin(group_ids[held_rows], group_ids[returned_rows])]
        )

    def shares_out_of_bag(self) -> Array:
        """Return each class's expected out-of-bag share, skipping tiny classes."""
        p_missed = np.zeros(len(self.truth))
        for drawable, chances, quota in self._strata:
            chance = 1 / len(drawable) if chances is None else chances
            if self.bootstrap:
                p_missed[drawable] = (1 - chance) ** quota
            else:
                p_missed[drawable] = 1 - quota * chance
        p_missed = p_missed.clip(1e-300)[self._unit[self.pool]]
        if self.units is not None:  # a group is out of bag only as a whole
            _, first = np.unique(self._unit[self.pool], return_index=True)
            group_ids = self.units[self.pool]
            p_missed = np.exp(
                np.bincount(group_ids[first], np.log(p_missed[first]))[group_ids]
            )
        truth = self.truth[self.pool]
        class_sizes = np.bincount(truth)
        expected = np.bincount(truth, p_missed) / class_sizes.clip(1)
        return expected[class_sizes >= HOLD_OUT_ONE_IN]

    def hold_every_row(self) -> bool:
        """Return True if no row can be out of bag."""
        draws_all = all(quota == len(units) for units, _, quota in self._strata)
        return draws_all and not (self.hold_out or self.bootstrap)

    def weights_left_over(self, weight: Array | None) -> Array | None:
        """Return the part of `weight` that sampling cannot express; None if none.

        A group is drawn by its mean weight, and sampling without replacement draws all
        rows equally. Class-balanced draws are meant to cancel the class weights.
        """
        if weight is None:
            return None
        # Rows with the same id have the same probability of being drawn.
        if self.bootstrap:
            chance_ids = self._unit
        elif isinstance(self.stratify, str):
            chance_ids = self.truth.clip(0)
        else:
            chance_ids = np.zeros_like(self.truth)
        pool = self.pool
        residual = np.ones(len(weight))
        residual[pool] = (
            weight[pool] / _mean_by(chance_ids[pool], weight[pool])[chance_ids[pool]]
        )
        return None if np.allclose(residual, 1) else residual

    @cached_property
    def _unit(self) -> Array:
        """Each row's group id, or its own index if there are no groups."""
        return np.arange(len(self.truth)) if self.groups is None else self.groups

    @property
    def _held_together(self) -> Array:
        """An id for each row; rows with the same id are held out together."""
        return self._unit if self.units is None else self.units

    @cached_property
    def pool(self) -> Array:
        """The rows that may be drawn."""
        active = np.flatnonzero(self.truth >= 0)
        return np.setdiff1d(active, self.held_out, assume_unique=True)

    @cached_property
    def _strata(self) -> list[_Stratum]:
        """The strata to sample from: one per class if stratified, else a single one."""
        pool = self.pool
        units, first_rows, inverse = np.unique(
            self._unit[pool], return_index=True, return_inverse=True
        )
        weight = np.ones(len(units))
        if self.sample_weight is not None:
            weight = _mean_by(inverse, self.sample_weight[pool])
        n_to_draw = self._size(len(units))
        if not self.stratify:
            return [self._stratum(units, weight, n_to_draw)]

        truth = self.truth[pool][first_rows]
        if (truth[inverse] != self.truth[pool]).any():
            raise ValueError("stratify needs groups that each hold a single class.")
        truth = np.unique(truth, return_inverse=True)[1]  # a class may be held out
        class_sizes = np.bincount(truth)
        if self.stratify == "balanced":
            n_per_class = n_to_draw // len(class_sizes)
            if not self.bootstrap:
                n_per_class = min(n_per_class, *class_sizes)
            quotas = np.full(len(class_sizes), n_per_class)
        elif self.stratify == "undersample":
            share = 1 if is_integer(self.max_samples) else self.max_samples
            n_per_class = min(
                n_to_draw // len(class_sizes), int(share * class_sizes.min())
            )
            quotas = np.full(len(class_sizes), n_per_class)
        else:
            quotas = _apportion(n_to_draw, np.bincount(truth, weight))
            if not self.bootstrap and n_to_draw == len(units):
                quotas = class_sizes
        return [
            self._stratum(units[truth == label], weight[truth == label], max(1, quota))
            for label, quota in enumerate(quotas)
        ]

    def _stratum(self, units: Array, weight: Array, quota: int) -> _Stratum:
        """Build a stratum that draws `quota` rows or groups in proportion to weight."""
        chances = None if (weight == weight[0]).all() else weight / weight.sum()
        quota = quota if self.bootstrap else min(quota, len(units))
        return _Stratum(units, chances, quota)

    def _size(self, n_units: int) -> int:
        """Return how many rows, or whole groups, to draw.

        An integer `max_samples` counts rows, so it is converted to groups.
        """
        if not is_integer(self.max_samples):
            return max(1, int(self.max_samples * n_units))
        description = f"A draw of max_samples={self.max_samples:,} rows"
        check_memory_limit(
            _BYTES_PER_DRAWN_ROW * int(self.max_samples), description, "Draw fewer"
        )
        if not self.bootstrap and self.max_samples > len(self.pool):
            raise ValueError(
                f"max_samples={self.max_samples} is more than the {len(self.pool)} "
                "rows that can be drawn with bootstrap=False."
            )
        return max(1, round(self.max_samples * n_units / len(self.pool)))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def encode_weighted_rows(data: FitInput) -> tuple[Array, Array]:
    """Return the labels that have positive weight, and each row's index among them.

    A row of weight zero gets the index -1.
    """
    weighted_rows = ALL if data.sample_weight is None else data.sample_weight > 0
    used_classes, codes = np.unique(data.truth[weighted_rows], return_inverse=True)
    truth = np.full(len(data.y), -1, dtype=np.min_scalar_type(-len(used_classes)))
    truth[weighted_rows] = codes
    return data.labels[used_classes], truth


def relative_weights(sample_weight: Array | None) -> Array | None:
    """Scale the positive weights to a mean of 1; None if they are all equal."""
    if sample_weight is None:
        return None
    positive_weights = sample_weight[sample_weight > 0]
    return (
        None
        if np.ptp(positive_weights) == 0
        else sample_weight / positive_weights.mean()
    )


def _mean_by(keys: Array, values: Array) -> Array:
    """Return the mean of the values for each integer key; 0 for an unused key."""
    return np.bincount(keys, values) / np.bincount(keys).clip(1)


def _apportion(total: int, weights: Array) -> Array:
    """Split a whole number in proportion to weights, by largest remainders."""
    exact_quotas = np.round(total * weights / weights.sum(), 9)
    quotas = exact_quotas.astype(int)
    quotas[
        np.argsort(quotas - exact_quotas, kind="stable")[: total - quotas.sum()]
    ] += 1
    return quotas


def check_amount(value: Any, name: str) -> None:
    """Raise unless `value` is an integer of at least 1 or a float in (0, 1]."""
    is_share = isinstance(value, Real) and not isinstance(value, int | np.integer)
    is_count = is_integer(value) and value >= 1
    if not (is_count or (is_share and 0 < value <= 1)):
        raise ValueError(
            f"{name} must be an integer of at least 1 or a float in (0, 1]; "
            f"got {value!r}."
        )
