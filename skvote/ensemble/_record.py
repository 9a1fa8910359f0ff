"""What one fit leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._ballots import Ballots
from .._members.members import Members
from .._utils.settings import same_settings
from .._utils.types import Array
from ..combiners._base import Combiner
from ..combiners._trained.base import TrainedCombiner
from ..combiners._training.evidence import Evidence
from ..combiners._wrappers.pruned import for_members


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The members, and how their votes are counted. A change makes a new record."""

    members: Members  # with the weights and the response method of the fit
    seed: int
    weights_are_learnt: bool = False
    trained: Combiner | None = None
    untrained: Combiner | None = None  # the settings of which `trained` is a copy
    # What the parameter `combiner` had been taught, if the user gave a trained one.
    earlier_training: Mapping[str, Any] = field(default_factory=dict)
    # Which of "combiner" and "weights" the user has replaced since the fit.
    replaced: frozenset[str] = frozenset()
    recipe: Any = None  # how a bag made its members, to redraw them or add more
    is_pruned: bool = False
    # What a committee keeps for a warm start: each member's work, and their ballots.
    work: Mapping[str, Any] = field(default_factory=dict)
    ballots: Ballots | None = None
    # What a combiner would learn from, and its rows of X. Kept only on request.
    evidence: tuple[Evidence, Array] | None = None

    def with_trained(self, trained: Combiner, parameter: Combiner) -> Self:
        """Add the trained copy of the parameter `combiner`."""
        return replace(
            self,
            trained=trained,
            untrained=clone(parameter),
            earlier_training=training_of(parameter),
        )

    def trained_for(
        self, combiner: Combiner, response_method: str, weights: Array
    ) -> Combiner | None:
        """Return the trained combiner if it was made for these settings, else None."""
        then = [self.untrained, self.members.response_method, self.members.weights]
        applies = same_settings(then, [combiner, response_method, weights])
        return self.trained if applies else None

    def after_setting(self, name: str, value: Any) -> Self:
        """Note that a parameter is replaced, unless it gets back what the fit had."""
        if name == "combiner" and _has_training(value, self.earlier_training):
            return replace(self, replaced=self.replaced - {name})
        return replace(self, replaced=self.replaced | {name})

    def take(self, kept: Array) -> Self:
        """Return the record of only the members at these positions."""
        trained = self.trained
        if trained is not None:
            trained = for_members(trained, self.members.names, kept)
        members = self.members.take(kept)
        return replace(
            self,
            members=members,
            trained=trained,
            is_pruned=True,
            work={name: self.work[name] for name in members.names if name in self.work},
            ballots=None if self.ballots is None else self.ballots.take_members(kept),
        )


class RecordedParameter:
    """A parameter for which the record stands in, until the user sets it again.

    So the caller is free to edit or train the object that `fit` was given.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, estimator: Any, value: Any) -> None:
        vars(estimator)[self.name] = value
        if record := vars(estimator).get("_record_"):
            estimator._record_ = record.after_setting(self.name, value)


class KeepEvidence(TrainedCombiner):
    """As an ensemble's combiner, asks it to record the evidence and train nothing."""


def training_of(combiner: Any) -> dict[str, Any]:
    """Return the attributes that training has set; a name has none."""
    state = getattr(combiner, "__dict__", {})
    return {name: value for name, value in state.items() if name.endswith("_")}


def _has_training(combiner: Any, training: Mapping[str, Any]) -> bool:
    def is_same(a: Any, b: Any) -> bool:
        # A pickle keeps the identity of objects, but not always of numbers and arrays.
        by_value = np.isscalar(a) or isinstance(a, np.ndarray)
        return a is b or (by_value and np.array_equal(a, b))

    now = training_of(combiner)
    if not training or now.keys() != training.keys():
        return False
    return all(is_same(now[name], training[name]) for name in now)
