"""What rules that count in rounds have in common."""

from typing import NamedTuple

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.kernels import duel_margins, one_hot
from ..._ballots.points import first_choices
from ..._ballots.ties import clearly_exceeds
from ..._utils.types import Array
from .._base import Combiner, EarlyStop

MAJORITY_WINS = EarlyStop(first_choices, quota=0.5)


class FinalCount(NamedTuple):
    """The result of a count in rounds, for each sample."""

    winner: Array  # the class index
    tally: Array  # shape (n_samples, n_classes)
    tied: Array  # whether a tie-break in any round could change the winner


class RoundBased(Combiner):
    """A rule that counts in rounds, and so may have to break ties on the way."""

    _picks_without_tally = True

    def tally(self, ballots: Ballots) -> Array:
        """Return the weight behind each class when it dropped out or won."""
        return self._count_rounds(ballots, TieBreak()).tally

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        """Return an `Outcome` with the winners of the last round."""
        count = self._count_rounds(ballots, ties)
        return Outcome.decided(count.winner, count.tally, count.tied)

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Return how long each class stayed in; a fraction orders those that tie."""
        raise NotImplementedError

    def _count_rounds(self, ballots: Ballots, ties: TieBreak) -> FinalCount:
        """Hold all the rounds, and return their result."""
        raise NotImplementedError


def unbeaten_rivals(ballots: Ballots, champion: Array) -> Array:
    """Mark the other classes that each sample's champion would not beat in a duel."""
    margins = duel_margins(ballots.sort_keys, ballots.weights, champion)
    beaten = clearly_exceeds(margins, 0, scale=ballots.total_weight)
    return ~(beaten | one_hot(champion, ballots.shape[2]))
