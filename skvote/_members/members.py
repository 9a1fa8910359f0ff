"""Fitted estimators, and what it takes to get their ballots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._utils.types import Array, Estimator
from .._utils.unwrapping import unfrozen, unwrap_member
from .borrowed import BorrowedMember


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

    The first four fields have one entry for each member.
    """

    estimators: Sequence[Estimator]
    names: Array  # strings in a committee; in a bag, the numbers of the draws
    columns: Sequence[Array | None]  # of X; None: all
    weights: Array
    classes: Array
    response_method: str
    reject_label: Any = "auto"
    skips_weightless: bool = False  # then a member of weight 0 gets a blank ballot
    kinds: tuple[str, ...] = ()  # a forest's members cycle through these model kinds
    # This cache is shared by copies with other weights or voting settings.
    prepared: DerivedCache = field(default_factory=DerivedCache)

    @property
    def are_named(self) -> bool:
        """Whether they are a committee's members, and not a bag's."""
        return isinstance(self.names[0], str)

    @property
    def are_interchangeable(self) -> bool:
        """Whether members differ only by chance, as a bag's do, even if borrowed."""
        if "alike" not in self.prepared.found:
            models = map(unfrozen, self.estimators)
            are_borrowed = (
                isinstance(model, BorrowedMember) and not model.decisive
                for model in models
            )
            self.prepared.found["alike"] = not self.are_named or all(are_borrowed)
        return bool(self.prepared.found["alike"])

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

    def shortcut(self, prepare: Callable[[Self], Any]) -> Any:
        """Return the cached `prepare(self)`, the data for a fast prediction path.

        Return None if `response_method` does not ask for probabilities.
        """
        if self.response_method not in ("auto", "predict_proba"):
            return None
        if prepare not in self.prepared.found:
            self.prepared.found[prepare] = prepare(self)
        return self.prepared.found[prepare]

    def convert_each(
        self, read: Callable[[Estimator], Any]
    ) -> list[tuple[Any, Any]] | None:
        """Return `(read(model), columns)` for each member, unwrapping as needed.

        Return None if any member rules out the fast path: `read` returns None for its
        model, or its ballot is not that model's probabilities for all classes.
        """
        pairs = []
        classes = self.classes.tolist()
        for model, columns in zip(self.estimators, self.columns, strict=True):
            labels = None
            converted = read(model)
            if converted is None:  # the model may be wrapped
                model, columns, labels, adjusts, may_bypass = unwrap_member(
                    model, columns
                )
                converted = read(model) if may_bypass and not adjusts else None
            if converted is None:
                return None
            labels = model.classes_ if labels is None else labels
            if labels is not self.classes and labels.tolist() != classes:
                return None
            pairs.append((converted, columns))
        return pairs

    def positions_to_ask(self, which: slice) -> Sequence[int]:
        """Return the members to predict with, as positions in the slice `which`."""
        weights = self.weights[which]
        if self.skips_weightless:
            return np.flatnonzero(weights).tolist()
        return range(len(weights))
