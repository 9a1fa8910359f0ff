"""Let a trained combiner serve an ensemble that has lost some of its members."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..._ballots import Ballots
from ..._ballots.reindexing import pad_with_absent_members
from ..._utils.types import Array
from .._base import Combiner, is_ready_to_count, is_trainable
from .._trained.base import positions_in_training
from .._training.evidence import Evidence
from .base import Wrapper

W = TypeVar("W", bound=Wrapper)


def restrict_to_members(combiner: Combiner, members: Array, kept: Array) -> Combiner:
    """Return a version of `combiner` that counts the ballots of only some members.

    `members` has the names of all the members, and `kept` the positions of those that
    remain. A fixed rule counts any members, so it is returned as it is.
    """
    if len(kept) == len(members) or not is_trainable(combiner):
        return combiner
    # The combiner may have been trained on the members in another order.
    training_positions = positions_in_training(combiner, members)
    training_names = members[training_positions.argsort()]
    kept_positions = training_positions[kept]
    pruned = combiner.keep_members(kept_positions)  # None if it cannot drop members
    return pruned or WithAbsentMembers(combiner, training_names, kept_positions)


class WithAbsentMembers(Wrapper, built_in=True):
    """Pads ballots with absent members, so that `combiner` sees all its `members`."""

    member_weights = None  # the inner combiner's weights are for more members

    def __init__(self, combiner: Combiner, members: Array, kept: Array) -> None:
        self.combiner = combiner
        self.members = members
        self.kept = kept

    @property
    def _inner(self) -> Combiner:
        return self.combiner

    def _inner_ballots(self, ballots: Ballots) -> Ballots:
        return pad_with_absent_members(ballots, self.members, self.kept)

    def keep_members(self, kept: Array) -> Combiner:
        return restrict_to_members(self.combiner, self.members, self.kept[kept])

    def learn(self, evidence: Evidence) -> None:
        padded = replace(evidence, ballots=self._inner_ballots(evidence.ballots))
        self.combiner = padded.train(self.combiner)

    def __sklearn_is_fitted__(self) -> bool:
        return is_ready_to_count(self.combiner)

    def wrapped_rules(self) -> list[Combiner]:
        return [self.combiner]


def with_pruned_inner(wrapper: W, kept: Array) -> W:
    """Return a copy of a wrapper whose `combiner_` counts only the members `kept`.

    `kept` holds their positions among the members that the wrapper was trained on.
    """
    pruned = wrapper._copy_for_members(kept)
    names = getattr(wrapper, "members_", None)
    members = np.arange(wrapper.n_members_) if names is None else names
    pruned.combiner_ = restrict_to_members(wrapper.combiner_, members, kept)
    return pruned
