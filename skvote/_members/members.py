"""Fitted estimators, and what it takes to get their ballots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from .._utils.types import Array, Estimator
from .._utils.unwrapping import unfrozen, unwrap_member
from .borrowed import BorrowedMember

T = TypeVar("T")


class DerivedCache:
    """A cache of values derived from the members. Pickling empties the cache."""

    @cached_property
    def found(self) -> dict[Any, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False)
class Members:
    """An ensemble's fitted members, and the settings that turn them into ballots.

    The first four fields have one item for each member.
    """

    estimators: Sequence[Estimator]
    names: Array  # strings in a committee; in a bag, the numbers of the draws
    columns: Sequence[Array | None]  # of X; None: all
    weights: Array
    classes: Array
    response_method: str
    reject_label: Any = "auto"
    skips_weightless: bool = False  # then a member of weight 0 gets a blank ballot
    # A forest's members cycle through these kinds of model, such as "boosted".
    kinds: tuple[str, ...] = ()
    # This cache is shared by copies with other weights or voting settings.
    prepared: DerivedCache = field(default_factory=DerivedCache)

    @property
    def are_named(self) -> bool:
        """Whether they are a committee's members, and not a bag's."""
        return isinstance(self.names[0], str)

    @property
    def are_interchangeable(self) -> bool:
        """Whether members differ only by chance, as a bag's or a random forest's do."""
        cache = self.prepared.found
        if "are_interchangeable" not in cache:
            is_bag = not self.are_named  # a bag numbers its members
            all_from_a_bag = is_bag or all(map(_is_borrowed_from_bag, self.estimators))
            cache["are_interchangeable"] = all_from_a_bag
        return bool(cache["are_interchangeable"])

    def take(self, kept: Array) -> Self:
        """Return the members at these positions."""
        return replace(
            self,
            estimators=tuple(self.estimators[i] for i in kept),
            names=self.names[kept],
            columns=tuple(self.columns[i] for i in kept),
            weights=self.weights[kept],
            prepared=DerivedCache(),
        )

    def fast_path_data(self, prepare: Callable[[Self], T]) -> T | None:
        """Return `prepare(self)`, the data for a fast prediction path; compute it once.

        Fast paths give probabilities. So return None if the members vote otherwise.
        """
        if self.response_method not in ("auto", "predict_proba"):
            return None
        cache = self.prepared.found
        if prepare not in cache:
            cache[prepare] = prepare(self)
        return cache[prepare]

    def convert_models(
        self, convert: Callable[[Estimator], Any]
    ) -> list[tuple[Any, Any]] | None:
        """Return `(convert(model), its columns of X)` for the model in each member.

        `convert` gives the form that a fast prediction path needs, or None for a model
        that it does not support. The result is None if that holds for any member, or if
        any member's ballot is not just its model's probabilities for all classes.
        """
        pairs = []
        class_list = self.classes.tolist()
        for model, columns in zip(self.estimators, self.columns, strict=True):
            labels = None  # a wrapper may have other labels than its model's `classes_`
            converted = convert(model)
            if converted is None:  # try the model inside any wrappers
                inner = unwrap_member(model, columns)
                if inner.adjusts_scores or not inner.may_bypass:
                    return None
                model, columns, labels = inner.model, inner.columns, inner.labels
                converted = convert(model)
            if converted is None:
                return None
            if labels is None:
                labels = model.classes_
            if labels is not self.classes and labels.tolist() != class_list:
                return None
            pairs.append((converted, columns))
        return pairs

    def positions_to_ask(self, which: slice) -> Sequence[int]:
        """Return the members that must predict, as positions in the slice `which`.

        That is all of them, unless `skips_weightless` spares those of weight 0.
        """
        weights = self.weights[which]
        if self.skips_weightless:
            return np.flatnonzero(weights).tolist()
        return range(len(weights))


def _is_borrowed_from_bag(member: Estimator) -> bool:
    """Return True for a member that was taken out of a fitted bag or forest."""
    model = unfrozen(member)
    # The members of AdaBoost, the only other source, are `decisive`.
    return isinstance(model, BorrowedMember) and not model.decisive
