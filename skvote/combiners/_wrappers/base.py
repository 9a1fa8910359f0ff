"""What combiners that wrap another have in common."""

from collections.abc import Iterator

from ..._ballots import Ballots, Outcome, TieBreak
from ..._utils.types import Array
from .._base import Combiner, merits_under
from .._trained.base import TrainedCombiner, known_positions, on_entry


class Wrapper(TrainedCombiner):
    """A combiner that has another one do the counting.

    By default that is `combiner_`, on the same ballots. Its winners, rejections,
    explanation and learnt weights all become the wrapper's own.
    """

    combiner_: Combiner

    @property
    def _inner(self) -> Combiner:
        return self.combiner_

    def _for_inner(self, ballots: Ballots) -> Ballots:
        """Return the ballots that the inner combiner counts."""
        return ballots

    def _tally(self, ballots: Ballots) -> Array:
        return self._inner.tally(self._for_inner(ballots))

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        if type(self).tally is TrainedCombiner.tally:
            return self._inner_outcome(ballots, ties)
        # A user's subclass decides the samples whose tally it changes.
        own = super().pick_winners(ballots, ties)
        if ballots.shape[0] != self.n_members_:  # it reshapes the ballots as well
            return own
        changed = (self.tally(ballots) != super().tally(ballots)).any(axis=1)
        return self._inner_outcome(ballots, ties).overrule(changed, own.take(changed))

    def _inner_outcome(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        ballots = self._for_inner(self.match_ballots(ballots))
        return self._inner.hold_elections(ballots, ties)

    def _merits(self, ballots: Ballots, ties: TieBreak) -> Array:
        if (type(self).tally, type(self)._tally) != (Wrapper.tally, Wrapper._tally):
            return super()._merits(ballots, ties)  # it has a tally of its own
        ballots = on_entry(self._inner, self._for_inner(self.match_ballots(ballots)))
        return merits_under(self._inner, ballots, ties)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        ballots = on_entry(self._inner, self._for_inner(ballots))
        return self._inner.explain_steps(ballots, ties)

    @property
    def member_weights(self) -> Array | None:
        learnt, names = self._inner.member_weights, getattr(self, "members_", None)
        if learnt is None or names is None:
            return learnt
        return learnt[known_positions(self._inner, names)]  # it may be frozen
