"""Draw each member's rows and columns."""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState

from ..._utils.checks import MAX_SEED, is_integer
from ..._utils.labels import class_index_dtype
from ..._utils.limits import check_memory_limit
from ..._utils.types import ALL, Array
from ...combiners._training.folds import (
    HOLD_OUT_ONE_IN,
    assign_folds,
    calibration_mask,
    rows_of_missing_classes,
)
from ...combiners._training.statistics import TINY
from .._fitting.data import FitInput
from .._fitting.jobs import Draw, HeldOut

N_FOLDS = 5
_BYTES_PER_DRAWN_ROW = 16
_MOST_ATTEMPTS = 30  # to make a draw that misses some rows
# Each use of the seed here has its own random stream. Other modules use 2 and 3.
_MEMBER_STREAM = 0
_HOLD_OUT_STREAM = 1
_FOLD_STREAM = 4


class _Stratum(NamedTuple):
    """Sampling units (rows, or whole groups), of which each member draws `quota`."""

    units: Array
    probabilities: Array | None  # None: all equal
    quota: int


@dataclass(frozen=True, eq=False)
class Draws:
    """A sampling scheme from which any member's draw can be made, and made again.

    What is drawn is a sampling unit: a row or, with `groups`, a whole group.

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
    # Whether rows are kept from all members, for the combiner. True means a share of
    # each class, and "random" a share of all rows.
    hold_out: bool | str
    seed: int
    least_per_class: int = 1  # more, for members that split their own rows
    # Rows with the same id are drawn one by one, but are held out, or out of bag, only
    # together. With None, that holds for each sampling unit.
    holdout_groups: Array | None = None
    needs_out_of_bag_rows: bool = False  # for members that stop early on them
    # Members cycle through these folds. A number means training on all rows outside
    # that fold, and None means a random draw.
    folds: tuple[int | None, ...] = (None,)

    def draw(self, member: int) -> Draw:
        """Return the rows, columns and seed for the member with this number.

        They do not depend on how many members there are. If `folds` gives the member a
        fold, it gets the rows outside that fold, with weights, and no random sample.
        """
        rng = RandomState([self.seed, _MEMBER_STREAM, member])
        seed = int(rng.randint(MAX_SEED))
        cycle, position = divmod(member, len(self.folds))
        if (fold := self.folds[position]) is not None:
            # The members of one cycle through `folds` share one split of the rows.
            split_rng = RandomState([self.seed, _FOLD_STREAM, cycle])
            rows = self._rows_outside_fold(fold, split_rng)
            return Draw(rows, seed=seed, weight=self._sampling_weights(rows))
        for _ in range(_MOST_ATTEMPTS):  # with few groups, a draw may hold them all
            rows = self._sample_rows(rng)
            if not self.needs_out_of_bag_rows:
                break
            if self._is_out_of_bag(rows)[self.drawable_rows].any():
                break
        return Draw(rows, self._sample_columns(rng), seed)

    def _rows_outside_fold(self, fold: int, rng: RandomState) -> Array:
        """Split the drawable rows into stratified folds, and return all but `fold`.

        A class that lies wholly in `fold` gets one of its rows, or groups, added.
        """
        rows = self.drawable_rows
        # Groups go to folds in order of their ids, so renumber them at random.
        group_ids = rng.permutation(len(self.truth))[self._holdout_ids]
        is_outside = assign_folds(self.truth[rows], group_ids[rows], N_FOLDS) != fold
        train_rows = rows[is_outside]
        added_rows = rows_of_missing_classes(train_rows, self.truth, candidates=rows)
        train_groups = group_ids[np.r_[train_rows, added_rows]]
        return rows[np.isin(group_ids[rows], train_groups)]

    def _sample_rows(self, rng: RandomState) -> Array:
        """Draw one member's rows, with repeats; top up any class that has too few."""
        drawn_units = [  # a unit is a row, or a whole group
            rng.choice(units, quota, replace=self.bootstrap, p=probabilities)
            for units, probabilities, quota in self._strata
        ]
        # Indexed by unit, so `n_draws[unit_of[rows]]` is how often each row is drawn.
        n_draws = np.bincount(np.concatenate(drawn_units), minlength=len(self.truth))
        rows, unit_of = self.drawable_rows, self._sampling_unit_ids
        class_sizes = np.bincount(self.truth[rows], weights=n_draws[unit_of[rows]])
        if not class_sizes.all():
            drawn_rows = rows[n_draws[unit_of[rows]] > 0]
            added_rows = rows_of_missing_classes(
                drawn_rows, self.truth, candidates=rng.permutation(rows)
            )
            n_draws[unit_of[added_rows]] = 1
        if self.least_per_class > 1:
            added_rows = self._rows_to_add(rows, is_drawn=n_draws[unit_of] > 0, rng=rng)
            n_draws[unit_of[added_rows]] = 1
        return np.repeat(rows, n_draws[unit_of[rows]])

    def _rows_to_add(self, rows: Array, is_drawn: Array, rng: RandomState) -> Array:
        """Pick undrawn `rows` that bring each class up to `least_per_class` rows.

        `is_drawn` is a mask over all rows of X.
        """
        drawn_rows = rows[is_drawn[rows]]
        undrawn_rows = rng.permutation(rows[~is_drawn[rows]])
        n_classes = self.truth.max() + 1
        class_sizes = np.bincount(self.truth[drawn_rows], minlength=n_classes)
        n_needed = self.least_per_class - class_sizes
        added = [
            undrawn_rows[self.truth[undrawn_rows] == label][: n_needed[label]]
            for label in np.flatnonzero(n_needed > 0)
        ]
        return np.concatenate(added) if added else rows[:0]

    def _sample_columns(self, rng: RandomState) -> Array | None:
        """Draw one member's columns, sorted; None if it gets every column once."""
        if self.n_columns_drawn is None:
            return None
        assert self.n_features is not None
        all_columns = np.arange(self.n_features)
        columns = rng.choice(
            all_columns, self.n_columns_drawn, replace=self.bootstrap_features
        )
        return np.sort(columns)

    def out_of_bag(self, n_members: int) -> Array:
        """Return a (members, rows) mask of the rows that are out of bag."""
        masks = [self._is_out_of_bag(self.draw(i).rows) for i in range(n_members)]
        return np.array(masks)

    def early_stopping_rows(self, member: int) -> HeldOut:
        """Return a member's out-of-bag rows and their weights, for early stopping.

        Rows that are held out for the combiner are excluded: its guarantee may depend
        on no member having seen them.
        """
        drawable = self.drawable_rows
        rows = drawable[self._is_out_of_bag(self.draw(member).rows)[drawable]]
        return HeldOut(rows, self._sampling_weights(rows))

    def _sampling_weights(self, rows: Array) -> Array:
        """Return weights for `rows` with the same effect as the sampling probabilities.

        They are for rows that are used without being sampled, such as validation rows.
        """
        weight = np.ones(len(rows))
        if self.sample_weight is not None:
            # A group is drawn whole, by the mean weight of its rows.
            drawable, unit_of = self.drawable_rows, self._sampling_unit_ids
            unit_weights = _mean_by(unit_of[drawable], self.sample_weight[drawable])
            weight = unit_weights[unit_of[rows]]
        if self._balances_classes:
            truth = self.truth[rows]
            weight_per_class = weight.sum() / max(1, len(np.unique(truth)))
            class_totals = np.bincount(truth, weights=weight)
            weight = weight * weight_per_class / class_totals[truth]
        return weight

    def _is_out_of_bag(self, drawn_rows: Array) -> Array:
        """Mask the rows of positive weight that share no group with a drawn row."""
        group_ids = self._holdout_ids
        n_drawn_by_group = np.bincount(group_ids[drawn_rows], minlength=len(group_ids))
        return (n_drawn_by_group[group_ids] == 0) & (self.truth >= 0)

    @cached_property
    def held_out(self) -> Array:
        """The rows that are excluded from every draw, kept for the combiner.

        Groups are held out whole, and every class keeps some rows for the members.
        """
        rows = np.flatnonzero(self.truth >= 0)  # those of positive weight
        if not self.hold_out:
            return rows[:0]
        truth, group_ids = self.truth, self._holdout_ids
        if self.hold_out == "random":  # a share of all rows, and not of each class
            is_held_out = calibration_mask(
                truth[rows], group_ids[rows], 1 / HOLD_OUT_ONE_IN, self.seed
            )
            return rows[is_held_out]
        rng = RandomState([self.seed, _HOLD_OUT_STREAM])
        return _stratified_hold_out(rng.permutation(rows), truth, group_ids)

    def shares_out_of_bag(self) -> Array:
        """Return the expected share of each class's rows that is out of one bag.

        Classes too small to have rows held out are skipped.
        """
        p_out_of_bag = self._out_of_bag_probabilities()
        truth = self.truth[self.drawable_rows]
        class_sizes = np.bincount(truth)
        shares = np.bincount(truth, weights=p_out_of_bag) / class_sizes.clip(1)
        return shares[class_sizes >= HOLD_OUT_ONE_IN]

    def _out_of_bag_probabilities(self) -> Array:
        """Return each drawable row's probability of being out of one member's bag."""
        p_undrawn = np.zeros(len(self.truth))  # by unit: a row, or a whole group
        for units, probabilities, quota in self._strata:
            p_picked = 1 / len(units) if probabilities is None else probabilities
            if self.bootstrap:
                p_undrawn[units] = (1 - p_picked) ** quota
            else:
                p_undrawn[units] = 1 - quota * p_picked
        p_undrawn.clip(min=TINY, out=p_undrawn)  # for the logarithm below
        unit_ids = self._sampling_unit_ids[self.drawable_rows]
        if self.holdout_groups is None:
            return p_undrawn[unit_ids]
        # A hold-out group is out of bag only if none of its units is drawn, so multiply
        # their probabilities.
        units, first_rows = np.unique(unit_ids, return_index=True)
        group_ids = self.holdout_groups[self.drawable_rows]
        log_p_by_group = np.bincount(group_ids[first_rows], np.log(p_undrawn[units]))
        return np.exp(log_p_by_group[group_ids])

    def leave_no_row_out(self) -> bool:
        """Return True if no row can be out of bag."""
        draws_all = all(quota == len(units) for units, _, quota in self._strata)
        return draws_all and not (self.hold_out or self.bootstrap)

    def residual_weights(self, weight: Array | None) -> Array | None:
        """Return the factor of each row's `weight` that sampling cannot express.

        A group is drawn by its mean weight, and sampling without replacement draws all
        rows equally. Class-balanced draws are meant to cancel the class weights. Return
        None if every factor is 1.
        """
        if weight is None:
            return None
        # Rows with the same key have the same probability of being drawn.
        if self.bootstrap:
            keys = self._sampling_unit_ids
        elif self._balances_classes:
            keys = self.truth.clip(0)
        else:
            keys = np.zeros_like(self.truth)
        rows = self.drawable_rows
        residual = np.ones(len(weight))
        mean_weight_by_key = _mean_by(keys[rows], weight[rows])
        residual[rows] = weight[rows] / mean_weight_by_key[keys[rows]]
        return None if np.allclose(residual, 1) else residual

    @property
    def _balances_classes(self) -> bool:
        """Whether a draw takes equally many sampling units from each class."""
        return self.stratify in ("balanced", "undersample")

    @cached_property
    def _sampling_unit_ids(self) -> Array:
        """Each row's sampling unit: its group's id, or else its own index."""
        return np.arange(len(self.truth)) if self.groups is None else self.groups

    @property
    def _holdout_ids(self) -> Array:
        """An id for each row; rows with the same id are held out together."""
        if self.holdout_groups is None:
            return self._sampling_unit_ids
        return self.holdout_groups

    @cached_property
    def drawable_rows(self) -> Array:
        """The rows that have positive weight and are not held out."""
        weighted_rows = np.flatnonzero(self.truth >= 0)
        return np.setdiff1d(weighted_rows, self.held_out, assume_unique=True)

    @cached_property
    def _strata(self) -> list[_Stratum]:
        """The units (rows, or whole groups) to draw from, by class if stratified."""
        rows = self.drawable_rows
        units, first_row_of_unit, unit_of_row = np.unique(
            self._sampling_unit_ids[rows], return_index=True, return_inverse=True
        )
        unit_weights = np.ones(len(units))
        if self.sample_weight is not None:
            unit_weights = _mean_by(unit_of_row, self.sample_weight[rows])
        n_to_draw = self._n_units_to_draw(len(units))
        if not self.stratify:
            return [self._make_stratum(units, unit_weights, n_to_draw)]

        unit_classes = self.truth[rows][first_row_of_unit]
        if (unit_classes[unit_of_row] != self.truth[rows]).any():
            raise ValueError("stratify needs groups that each hold a single class.")
        # Renumber the classes from 0, since one may be wholly held out.
        unit_classes = np.unique(unit_classes, return_inverse=True)[1]
        quotas = self._class_quotas(n_to_draw, unit_classes, unit_weights)
        strata = []
        for label, quota in enumerate(quotas.clip(min=1)):
            in_class = unit_classes == label
            stratum = self._make_stratum(units[in_class], unit_weights[in_class], quota)
            strata.append(stratum)
        return strata

    def _class_quotas(
        self, n_to_draw: int, unit_classes: Array, unit_weights: Array
    ) -> Array:
        """Split `n_to_draw` units (rows, or whole groups) among the classes.

        Balanced classes get equal quotas, and others get quotas by their total weight.
        """
        class_sizes = np.bincount(unit_classes)
        if not self._balances_classes:
            if not self.bootstrap and n_to_draw == len(unit_classes):
                return class_sizes  # every unit is drawn once
            return _apportion(n_to_draw, np.bincount(unit_classes, unit_weights))
        n_per_class = n_to_draw // len(class_sizes)
        if self.stratify == "undersample":
            share = 1 if is_integer(self.max_samples) else self.max_samples
            n_per_class = min(n_per_class, int(share * class_sizes.min()))
        elif not self.bootstrap:  # no class can give more than it has
            n_per_class = min(n_per_class, class_sizes.min())
        return np.full(len(class_sizes), n_per_class)

    def _make_stratum(self, units: Array, weight: Array, quota: int) -> _Stratum:
        """Build a stratum that draws `quota` rows or groups in proportion to weight."""
        probabilities = None if (weight == weight[0]).all() else weight / weight.sum()
        feasible_quota = quota if self.bootstrap else min(quota, len(units))
        return _Stratum(units, probabilities, feasible_quota)

    def _n_units_to_draw(self, n_units: int) -> int:
        """Return how many of the `n_units` rows, or whole groups, a member draws.

        An integer `max_samples` counts rows, so it is converted to groups.
        """
        if not is_integer(self.max_samples):
            return max(1, int(self.max_samples * n_units))
        description = f"A draw of max_samples={self.max_samples:,} rows"
        n_bytes = _BYTES_PER_DRAWN_ROW * int(self.max_samples)
        check_memory_limit(n_bytes, description, "Draw fewer")
        n_rows = len(self.drawable_rows)
        if not self.bootstrap and self.max_samples > n_rows:
            raise ValueError(
                f"max_samples={self.max_samples} is more than the {n_rows} "
                "rows that can be drawn with bootstrap=False."
            )
        return max(1, round(self.max_samples * n_units / n_rows))

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone, without the cached properties."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def encode_weighted_rows(data: FitInput) -> tuple[Array, Array]:
    """Return the labels that have positive weight, and each row's index among them.

    A row of weight zero gets the index -1.
    """
    weighted_rows = ALL if data.sample_weight is None else data.sample_weight > 0
    used_classes, codes = np.unique(data.truth[weighted_rows], return_inverse=True)
    truth = np.full(len(data.y), -1, dtype=class_index_dtype(len(used_classes)))
    truth[weighted_rows] = codes
    return data.labels[used_classes], truth


def relative_weights(sample_weight: Array | None) -> Array | None:
    """Scale the positive weights to a mean of 1; None if they are all equal."""
    if sample_weight is None:
        return None
    positive_weights = sample_weight[sample_weight > 0]
    if np.ptp(positive_weights) == 0:
        return None
    return sample_weight / positive_weights.mean()


def _stratified_hold_out(shuffled: Array, truth: Array, group_ids: Array) -> Array:
    """Pick one in `HOLD_OUT_ONE_IN` of each class's rows, keeping groups whole.

    `shuffled` holds the candidate rows in random order. `truth` and `group_ids` cover
    all rows. Every class is held out, unless that leaves none of it for training.
    """
    # Groups go to folds in order of their ids, so number them by first appearance.
    _, first_position, group_of = np.unique(
        group_ids[shuffled], return_index=True, return_inverse=True
    )
    fold = assign_folds(truth[shuffled], first_position[group_of], HOLD_OUT_ONE_IN)
    fold_rows = shuffled[fold == 0]

    # Hold out the first fold, and one group of each class that it lacks.
    added_rows = rows_of_missing_classes(fold_rows, truth, candidates=shuffled)
    is_held = np.isin(group_ids[shuffled], group_ids[np.r_[fold_rows, added_rows]])
    held_rows = shuffled[is_held]

    # Give back one group of each class that has no rows left for training.
    returned_rows = rows_of_missing_classes(shuffled[~is_held], truth, held_rows)
    is_returned = np.isin(group_ids[held_rows], group_ids[returned_rows])
    return np.sort(held_rows[~is_returned])


def _mean_by(keys: Array, values: Array) -> Array:
    """Return the mean of the values for each integer key; 0 for an unused key."""
    return np.bincount(keys, values) / np.bincount(keys).clip(1)


def _apportion(total: int, weights: Array) -> Array:
    """Split a whole number in proportion to weights, by largest remainders."""
    # Round, so that floating-point error cannot take a quota below a whole number.
    exact_quotas = np.round(total * weights / weights.sum(), decimals=9)
    quotas = exact_quotas.astype(int)
    by_falling_remainder = np.argsort(quotas - exact_quotas, kind="stable")
    n_left_over = total - quotas.sum()
    quotas[by_falling_remainder[:n_left_over]] += 1
    return quotas


def check_count_or_share(value: Any, name: str) -> None:
    """Raise unless `value` is an integer of at least 1 or a float in (0, 1]."""
    is_share = isinstance(value, Real) and not isinstance(value, int | np.integer)
    is_count = is_integer(value) and value >= 1
    if not (is_count or (is_share and 0 < value <= 1)):
        raise ValueError(
            f"{name} must be an integer of at least 1 or a float in (0, 1]; "
            f"got {value!r}."
        )
