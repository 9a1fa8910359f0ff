"""What one fit leaves behind."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._ballots import Ballots
from .._members.members import Members
from .._utils.settings import same_settings
from .._utils.types import Array
from ..combiners._base import Combiner
from ..combiners._wrappers.pruned import for_members
from ._fitting.store import Work


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The members, and what was learnt about them. `fit` and `prune` make new ones."""

    members: Members  # with the weights and the response method of the fit
    seed: int
    weights_are_learnt: bool = False
    trained: Combiner | None = None
    untrained: Combiner | None = None  # the settings of which `trained` is a copy
    recipe: Any = None  # a bag's `Recipe`, to redraw its members or add more
    work: Work = field(default_factory=Work)  # what a warm start may use again
    ballots: Ballots | None = None  # a warm committee's `oof_ballots_`

    def trained_for(
        self, combiner: Combiner, response_method: str, weights: Array
    ) -> Combiner | None:
        """Return the trained combiner if it was made for these settings, else None."""
        at_fit = [self.untrained, self.members.response_method, self.members.weights]
        applies = same_settings(at_fit, [combiner, response_method, weights])
        return self.trained if applies else None

    def take(self, kept: Array) -> Self:
        """Return the record of only the members at these positions."""
        trained, members = self.trained, self.members.take(kept)
        if trained is not None:
            trained = for_members(trained, self.members.names, kept)
        return replace(
            self,
            members=members,
            trained=trained,
            work=self.work.of_members(members.names.tolist()),
            ballots=None if self.ballots is None else self.ballots.take_members(kept),
        )
