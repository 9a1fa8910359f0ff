"""The fitted state of an ensemble."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._ballots import Ballots
from .._members.members import Members
from .._utils.settings import same_settings
from .._utils.types import Array
from ..combiners._base import Combiner
from ..combiners._wrappers.pruned import restrict_to_members
from ._fitting.store import JobResults


@dataclass(frozen=True, eq=False)
class FitRecord:
    """An immutable record of the fitted members, their weights and the combiner."""

    members: Members  # with the weights and the response method of the fit
    seed: int
    weights_are_learnt: bool = False
    trained: Combiner | None = None  # the combiner, if `fit` trained it
    untrained: Combiner | None = None  # `trained` as it was before training
    recipe: Any = None  # a bag's `Recipe`, to redraw its members or add more
    # The results of fitting and voting jobs, which a warm start may reuse.
    work: JobResults = field(default_factory=JobResults)
    ballots: Ballots | None = None  # a warm-start committee's `oof_ballots_`

    def trained_for(
        self, combiner: Combiner, response_method: str, weights: Array
    ) -> Combiner | None:
        """Return the copy of `combiner` that `fit` trained, or None if there is none.

        It counts only if it was trained with this response method and these weights.
        """
        members = self.members
        fit_settings = [self.untrained, members.response_method, members.weights]
        is_match = same_settings(fit_settings, [combiner, response_method, weights])
        return self.trained if is_match else None

    def take(self, kept: Array) -> Self:
        """Return a new record with only the members at the positions `kept`."""
        members = self.members.take(kept)
        combiner = self.trained
        if combiner is not None:
            combiner = restrict_to_members(combiner, self.members.names, kept)
        return replace(
            self,
            members=members,
            trained=combiner,
            work=self.work.of_members(members.names.tolist()),
            ballots=None if self.ballots is None else self.ballots.take_members(kept),
        )
