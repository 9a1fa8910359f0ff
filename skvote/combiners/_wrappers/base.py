"""What combiners that wrap another have in common."""

from collections.abc import Iterator

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.kernels import normalise_rows
from ..._utils.types import Array
from .._base import Combiner, ranking_scores, reads_features
from .._trained.base import TrainedCombiner, align_to_training, positions_in_training


class Wrapper(TrainedCombiner):
    """A combiner that has another one do the counting.

    By default `combiner_` counts, on the same ballots. Its winners, rejections,
    explanation and learnt weights all become the wrapper's own.
    """

    combiner_: Combiner
    _picks_without_tally = True

    @property
    def _inner(self) -> Combiner:
        return self.combiner_

    @property
    def _reads_features(self) -> bool:  # type: ignore[override]
        return reads_features(self._inner)

    def _inner_ballots(self, ballots: Ballots) -> Ballots:
        """Return the ballots that the inner combiner counts."""
        return ballots

    def _tally(self, ballots: Ballots) -> Array:
        return self._inner.tally(self._inner_ballots(ballots))

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        ballots = self._inner_ballots(self.match_ballots(ballots))
        return self._inner.hold_elections(ballots, ties)

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        ballots = self._inner_ballots(self.match_ballots(ballots))
        ballots = align_to_training(self._inner, ballots)
        return ranking_scores(self._inner, ballots, ties)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        ballots = align_to_training(self._inner, self._inner_ballots(ballots))
        return self._inner.explain_steps(ballots, ties)

    @property
    def member_weights(self) -> Array | None:
        """The inner combiner's learnt weights, in this one's order of members."""
        learnt = self._inner.member_weights
        names = getattr(self, "members_", None)
        if learnt is None or names is None:
            return learnt
        # A frozen inner combiner may know the members in another order.
        return learnt[positions_in_training(self._inner, names)]


class Delegate(Wrapper):
    """A wrapper that exposes the learnt weights of `combiner_` as `weights_`."""

    @property
    def weights_(self) -> Array:
        """Each member's learnt weight, if the combiner inside has such."""
        learnt = self.member_weights
        return self.combiner_.weights_ if learnt is None else normalise_rows(learnt)
