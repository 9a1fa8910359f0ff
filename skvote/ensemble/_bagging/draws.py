"""Draw each member's rows and columns."""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState

from ..._utils.checks import MAX_SEED, is_integer
from ..._utils.limits import check_size
from ..._utils.types import ALL, Array
from ...combiners._training.folds import (
    HOLD_OUT_ONE_IN,
    assign_folds,
    rows_of_missing_classes,
    set_aside,
)
from .._fitting.data import FitInput
from .._fitting.jobs import Draw, HeldOut

N_FOLDS = 5
_MOST_ATTEMPTS = 30  # to make a draw that misses some rows
# Each use of the seed has its own random stream. Other modules use streams 2 and 3.
_MEMBER_STREAM = 0
_HOLD_OUT_STREAM = 1
_FOLD_STREAM = 4


class _Stratum(NamedTuple):
    """Units (rows, or whole groups) from which a fixed number is drawn."""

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
    must_miss_rows: bool = False  # for members that stop on them
    # Members take these in turn. One with a number gets all rows but that fold's.
    folds: tuple[int | None, ...] = (None,)

    def draw(self, member: int) -> Draw:
        """Return a member's draw; it does not depend on how many members there are."""
        rng = RandomState([self.seed, _MEMBER_STREAM, member])
        seed = int(rng.randint(MAX_SEED))
        cycle, turn = divmod(member, len(self.folds))
        if (fold := self.folds[turn]) is not None:
            rows = self._all_but(fold, RandomState([self.seed, _FOLD_STREAM, cycle]))
            return Draw(rows, None, seed, self._weights_of(rows))
        for _ in range(_MOST_ATTEMPTS):  # with few groups, a draw may hold them all
            rows = self._rows(rng)
            if not self.must_miss_rows or self._missed_by(rows)[self.pool].any():
                break
        if self.n_columns_drawn is None:
            return Draw(rows, None, seed)
        all_columns = np.arange(self.n_features or 0)
        columns = rng.choice(
            all_columns, self.n_columns_drawn, replace=self.bootstrap_features
        )
        return Draw(rows, np.sort(columns), seed)

    def _all_but(self, fold: int, rng: RandomState) -> Array:
        """Return the rows outside a fold, and any that a class needs."""
        pool = self.pool
        unit = rng.permutation(len(self.truth))[self._held_together]
        inside = pool[assign_folds(self.truth[pool], unit[pool], N_FOLDS) != fold]
        added = rows_of_missing_classes(inside, self.truth, pool)
        return pool[np.isin(unit[pool], unit[np.r_[inside, added]])]

    def _rows(self, rng: RandomState) -> Array:
        """Draw rows, with repeats, and add some for any class that has too few."""
        drawn = [
            rng.choice(units, quota, replace=self.bootstrap, p=chances)
            for units, chances, quota in self._strata
        ]
        times = np.bincount(np.concatenate(drawn), minlength=len(self.truth))
        pool, unit = self.pool, self._unit
        class_sizes = np.bincount(self.truth[pool], times[unit[pool]])
        if not class_sizes.all():
            inside = pool[times[unit[pool]] > 0]
            added = rows_of_missing_classes(inside, self.truth, rng.permutation(pool))
            times[unit[added]] = 1
        if self.least_per_class > 1:
            times[unit[self._rows_to_add(pool, times[unit] > 0, rng)]] = 1
        return np.repeat(pool, times[unit[pool]])

    def _rows_to_add(self, pool: Array, drawn: Array, rng: RandomState) -> Array:
        """Return other rows for each class that has fewer than `least_per_class`."""
        inside = pool[drawn[pool]]
        others = rng.permutation(pool[~drawn[pool]])
        sizes = np.bincount(self.truth[inside], minlength=self.truth.max() + 1)
        short = np.flatnonzero(sizes < self.least_per_class)
        needed = self.least_per_class - sizes
        added = [
            others[self.truth[others] == label][: needed[label]] for label in short
        ]
        return np.concatenate([pool[:0], *added])

    def out_of_bag(self, n_members: int) -> Array:
        """Mark the rows of the units that each member has not seen: (members, rows)."""
        return np.array([self._missed_by(self.draw(i).rows) for i in range(n_members)])

    def left_out(self, member: int) -> HeldOut:
        """Return the rows that a member's draw missed, weighted as the draw weighs.

        Rows that no draw may hold are not among them, since they may back a promise.
        """
        rows = self.pool[self._missed_by(self.draw(member).rows)[self.pool]]
        return HeldOut(rows, self._weights_of(rows))

    def _weights_of(self, rows: Array) -> Array:
        """Return weights that do to these rows what their chances do in a draw."""
        weight = np.ones(len(rows))
        if self.sample_weight is not None:
            of_unit = _mean_by(self._unit[self.pool], self.sample_weight[self.pool])
            weight = of_unit[self._unit[rows]]
        if isinstance(self.stratify, str):  # the draws have equal classes
            truth = self.truth[rows]
            per_class = weight.sum() / max(1, len(np.unique(truth)))
            weight = weight * per_class / np.bincount(truth, weight)[truth]
        return weight

    def _missed_by(self, rows: Array) -> Array:
        """Mark the rows that have weight, and whose unit has none of these rows."""
        unit = self._held_together
        seen = np.bincount(unit[rows], minlength=len(unit))
        return (seen[unit] == 0) & (self.truth >= 0)

    @cached_property
    def held_out(self) -> Array:
        """The rows that no bag may hold. Each class keeps some for the members."""
        active = np.flatnonzero(self.truth >= 0)
        if not self.hold_out:
            return active[:0]
        rng = RandomState([self.seed, _HOLD_OUT_STREAM])
        unit = self._held_together
        if self.hold_out == "random":
            share = 1 / HOLD_OUT_ONE_IN
            return active[set_aside(self.truth[active], unit[active], share, self.seed)]
        shuffled = rng.permutation(active)
        # Groups go to folds in order of their numbers, so those are shuffled too.
        _, first, inverse = np.unique(
            unit[shuffled], return_index=True, return_inverse=True
        )
        fold = assign_folds(self.truth[shuffled], first[inverse], HOLD_OUT_ONE_IN)
        held = shuffled[fold == 0]
        wanted = np.r_[held, rows_of_missing_classes(held, self.truth, shuffled)]
        chosen = np.isin(unit[shuffled], unit[wanted])
        held = shuffled[chosen]
        needed = rows_of_missing_classes(shuffled[~chosen], self.truth, held)
        return np.sort(held[~np.isin(unit[held], unit[needed])])

    def shares_out_of_bag(self) -> Array:
        """Return the expected share that a draw leaves out, of each sizeable class."""
        left_out = np.zeros(len(self.truth))
        for drawable, chances, quota in self._strata:
            chance = 1 / len(drawable) if chances is None else chances
            if self.bootstrap:
                left_out[drawable] = (1 - chance) ** quota
            else:
                left_out[drawable] = 1 - quota * chance
        left_out = left_out.clip(1e-300)[self._unit[self.pool]]
        if self.units is not None:  # a row is out of bag only if its whole unit is
            _, first = np.unique(self._unit[self.pool], return_index=True)
            unit = self.units[self.pool]
            left_out = np.exp(np.bincount(unit[first], np.log(left_out[first]))[unit])
        truth = self.truth[self.pool]
        sizes = np.bincount(truth)
        expected = np.bincount(truth, left_out) / sizes.clip(1)
        return expected[sizes >= HOLD_OUT_ONE_IN]

    def hold_every_row(self) -> bool:
        """Return True if no row can be out of bag."""
        exhausted = all(quota == len(units) for units, _, quota in self._strata)
        return exhausted and not (self.hold_out or self.bootstrap)

    def weights_left_over(self, weight: Array | None) -> Array | None:
        """Return the part of the rows' weights that their chances cannot carry.

        A group is drawn by its mean weight, and pasting draws all rows alike. Draws
        with equal classes are meant to cancel the classes' weights.
        """
        if weight is None:
            return None
        # Rows with the same number in `alike` have the same chance.
        if self.bootstrap:
            alike = self._unit
        elif isinstance(self.stratify, str):
            alike = self.truth.clip(0)
        else:
            alike = np.zeros_like(self.truth)
        pool = self.pool
        left = np.ones(len(weight))
        left[pool] = weight[pool] / _mean_by(alike[pool], weight[pool])[alike[pool]]
        return None if np.allclose(left, 1) else left

    @cached_property
    def _unit(self) -> Array:
        """The number of what is drawn as one with each row: its group, or itself."""
        return np.arange(len(self.truth)) if self.groups is None else self.groups

    @property
    def _held_together(self) -> Array:
        """For each row, a number shared by the rows that are held out with it."""
        return self._unit if self.units is None else self.units

    @cached_property
    def pool(self) -> Array:
        """The rows that may be drawn."""
        active = np.flatnonzero(self.truth >= 0)
        return np.setdiff1d(active, self.held_out, assume_unique=True)

    @cached_property
    def _strata(self) -> list[_Stratum]:
        """What each draw takes from: one stratum for each class, or one in all."""
        pool = self.pool
        units, first, inverse = np.unique(
            self._unit[pool], return_index=True, return_inverse=True
        )
        weight = np.ones(len(units))
        if self.sample_weight is not None:
            weight = _mean_by(inverse, self.sample_weight[pool])
        size = self._size(len(units))
        if not self.stratify:
            return [self._stratum(units, weight, size)]

        truth = self.truth[pool][first]
        if (truth[inverse] != self.truth[pool]).any():
            raise ValueError("stratify needs groups that each hold a single class.")
        truth = np.unique(truth, return_inverse=True)[1]  # a class may be held out
        sizes = np.bincount(truth)
        if self.stratify == "balanced":
            per_class = size // len(sizes)
            if not self.bootstrap:
                per_class = min(per_class, *sizes)
            quotas = np.full(len(sizes), per_class)
        elif self.stratify == "undersample":
            share = 1 if is_integer(self.max_samples) else self.max_samples
            per_class = min(size // len(sizes), int(share * sizes.min()))
            quotas = np.full(len(sizes), per_class)
        else:
            quotas = _apportion(size, np.bincount(truth, weight))
            if not self.bootstrap and size == len(units):
                quotas = sizes
        return [
            self._stratum(units[truth == label], weight[truth == label], max(1, quota))
            for label, quota in enumerate(quotas)
        ]

    def _stratum(self, units: Array, weight: Array, quota: int) -> _Stratum:
        chances = None if (weight == weight[0]).all() else weight / weight.sum()
        quota = quota if self.bootstrap else min(quota, len(units))
        return _Stratum(units, chances, quota)

    def _size(self, n_units: int) -> int:
        """Return how many units to draw; an integer `max_samples` counts rows."""
        if not is_integer(self.max_samples):
            return max(1, int(self.max_samples * n_units))
        what = f"A draw of max_samples={self.max_samples:,} rows"
        check_size(16 * int(self.max_samples), what, "Draw fewer")
        if not self.bootstrap and self.max_samples > len(self.pool):
            raise ValueError(
                f"max_samples={self.max_samples} is more than the {len(self.pool)} "
                "rows that can be drawn with bootstrap=False."
            )
        return max(1, round(self.max_samples * n_units / len(self.pool)))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def encode_weighted_rows(data: FitInput) -> tuple[Array, Array]:
    """Return the classes of the rows that have weight, and `truth` for `Draws`."""
    active = ALL if data.sample_weight is None else data.sample_weight > 0
    used, codes = np.unique(data.truth[active], return_inverse=True)
    truth = np.full(len(data.y), -1, dtype=np.min_scalar_type(-len(used)))
    truth[active] = codes
    return data.labels[used], truth


def relative_weights(sample_weight: Array | None) -> Array | None:
    """Scale the positive weights to a mean of 1; None if they are all equal."""
    if sample_weight is None:
        return None
    counted = sample_weight[sample_weight > 0]
    return None if np.ptp(counted) == 0 else sample_weight / counted.mean()


def _mean_by(keys: Array, values: Array) -> Array:
    """Return the mean of the values for each integer key; 0 for an unused key."""
    return np.bincount(keys, values) / np.bincount(keys).clip(1)


def _apportion(total: int, weights: Array) -> Array:
    """Split a whole number in proportion to weights, by largest remainders."""
    exact = np.round(total * weights / weights.sum(), 9)
    whole = exact.astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: total - whole.sum()]] += 1
    return whole


def check_amount(value: Any, name: str) -> None:
    """Refuse anything but a count from 1, or a share in (0, 1]."""
    is_share = isinstance(value, Real) and not isinstance(value, int | np.integer)
    is_count = is_integer(value) and value >= 1
    if not (is_count or (is_share and 0 < value <= 1)):
        raise ValueError(
            f"{name} must be an integer of at least 1 or a float in (0, 1]; "
            f"got {value!r}."
        )
