"""What one fit leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._members.members import Members
from .._utils.settings import same_settings
from .._utils.types import Array
from ..combiners._base import Combiner
from ..combiners._names import get_combiner
from ..combiners._trained.base import TrainedCombiner
from ..combiners._training.evidence import Evidence
from ..combiners._wrappers.pruned import for_members


@dataclass(frozen=True, eq=False)
class Given:
    """The parameters `combiner` and `weights`, as a fit found them.

    While a parameter is still the object that is kept here, the fit's result stands
    for it, so the caller is free to edit or train that object for other ends.
    """

    objects: Mapping[str, Any]
    combiner: Combiner | None  # an untrained copy, also if it was given by name
    training: Mapping[str, Any]  # what the user had taught it by then

    @classmethod
    def of(cls, parameter: Any, combiner: Combiner, weights: Any) -> Self:
        """Note the parameters; `combiner` is what the first one stands for."""
        objects = {"combiner": parameter, "weights": weights}
        return cls(objects, clone(combiner), training_of(combiner))

    def holds(self, name: str, value: Any) -> bool:
        """Return True if `value` is the very object that this parameter was."""
        return name in self.objects and self.objects[name] is value

    def after_setting(self, params: Mapping[str, Any]) -> Self:
        """Forget any object that is set again, so that edits to it take effect."""
        edited = {name for name in params if self.holds(name, params[name])}
        if "combiner" in edited and self._is_unchanged(params["combiner"]):
            edited.remove("combiner")
        kept = {name: old for name, old in self.objects.items() if name not in edited}
        return replace(self, objects=kept)

    def _is_unchanged(self, parameter: Any) -> bool:
        combiner = get_combiner(parameter)
        now, then = training_of(combiner), self.training
        if type(combiner) is not type(self.combiner) or now.keys() != then.keys():
            return False
        return all(_is_same(now[name], then[name]) for name in now)


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The members, and how their votes are counted. A change makes a new record."""

    members: Members  # with the weights and the response method of the fit
    given: Given
    seed: int
    trained: Combiner | None = None  # the trained copy of `given.combiner`
    weights_are_learnt: bool = False
    recipe: Any = None  # how a bag made its members, to redraw them or add more
    is_pruned: bool = False
    # What a combiner would learn from, and its rows of X. Kept only on request.
    evidence: tuple[Evidence, Array] | None = None

    def trained_for(
        self, combiner: Combiner, response_method: str, weights: Array
    ) -> Combiner | None:
        """Return the trained combiner if it was made for these settings, else None."""
        members = self.members
        then = [self.given.combiner, members.response_method, members.weights]
        applies = same_settings(then, [combiner, response_method, weights])
        return self.trained if applies else None

    def take(self, kept: Array) -> Self:
        """Return the record of only the members at these positions."""
        trained = self.trained
        if trained is not None:
            trained = for_members(trained, self.members.names, kept)
        members = self.members.take(kept)
        return replace(self, members=members, trained=trained, is_pruned=True)


class KeepEvidence(TrainedCombiner):
    """As an ensemble's combiner, asks it to record the evidence and train nothing."""


def training_of(combiner: Combiner) -> dict[str, Any]:
    """Return the attributes that training has set."""
    return {name: value for name, value in vars(combiner).items() if name.endswith("_")}


def _is_same(a: Any, b: Any) -> bool:
    # A pickle keeps the identity of objects, but not always of numbers and arrays.
    by_value = np.isscalar(a) or isinstance(a, np.ndarray)
    return a is b or (by_value and np.array_equal(a, b))
