"""Rules that use each member's whole ranking of the classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._ballots import Ballots, TieBreak
from ..._ballots.kernels import first_choice_totals_among
from ..._ballots.operations import merge_equal_ballots, ranked_class_mask
from ..._ballots.points import cacheable, places
from ..._ballots.ties import clearly_exceeds, has_multiple, leader_mask
from ..._utils.checks import check_range
from ..._utils.labels import short_listing
from ..._utils.types import Array
from .._base import Combiner, EarlyStop
from .._wording import ON_THE_TIE_BREAK, format_standings
from .rounds import MAJORITY_WINS, FinalCount, RoundBased, unbeaten_rivals


@cacheable
def scaled_ranks(ballots: Ballots) -> Array:
    """Give 1 to a ballot's best class and 0 to its worst, in equal steps."""
    # Places run from 1 for the worst class to 2 * n_classes - 1 for the best.
    return (ballots.places - 1) / max(1, 2 * (ballots.shape[2] - 1))


class BordaCount(Combiner, name="borda", built_in=True):
    """The class with the best weighted mean rank wins.

    A ballot gives a class one point for each class below it, and half a point
    for each other class level with it. The support is the share of the points.

    Examples
    --------
    >>> from skvote import Ballots
    >>> from skvote.combiners import BordaCount
    >>> BordaCount().tally(Ballots([[[0.3, 0.3, 0.2, 0.1, 0.1]]]))
    array([[3.5, 3.5, 2. , 0.5, 0.5]])
    """

    early_stop = EarlyStop(scaled_ranks, slow=True)
    tally_name = "Points"

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's points."""
        # On each ballot, `places` is twice a class's points, plus 1.
        return np.maximum(ballots.total_of(places) - ballots.total_weight, 0) / 2


class ReciprocalRank(Combiner, name="rrf", built_in=True):
    """Reciprocal rank fusion: a ballot gives each class ``1 / (k + place)``.

    Places count from 1, and classes that are level share their mean place. A class
    that a member does not know, or leaves off its list, gets nothing from it. The rule
    is from Cormack, Clarke and Büttcher (2009). The support is the share of the points.

    Parameters
    ----------
    k : float, default=60
        From 0 to a million. The smaller it is, the more the first places count.

    Examples
    --------
    >>> from skvote import Ballots
    >>> from skvote.combiners import ReciprocalRank
    >>> ReciprocalRank(k=0).tally(Ballots([[[0.2, 0.5, 0.0, 0.3]]])).round(2)
    array([[0.33, 1.  , 0.25, 0.5 ]])
    """

    tally_name = "Points"

    def __init__(self, k: float = 60) -> None:
        self.k = k

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's points."""
        return ballots.total_of(ReciprocalPlaces(self.k))

    def check_settings(self, classes: Array) -> None:
        check_range(self.k, "k", 0, 1e6)


@cacheable
@dataclass(frozen=True)
class ReciprocalPlaces:
    """Gives each class on a member's list ``1 / (k + place)``."""

    k: float

    def __call__(self, ballots: Ballots) -> Array:
        return ranked_class_mask(ballots) / (self.k + ballots.ranks)


class _Round(NamedTuple):
    """One round of STV, for the samples that were undecided before it.

    Every field has a row for each of those samples.
    """

    rows: Array  # the samples' indices in the ballots
    standing: Array  # a mask of the classes that are not yet eliminated
    votes: Array  # each class's first choices, among the standing classes
    winner: Array  # -1 where another round follows
    weakest: Array  # a mask of the standing classes with the fewest votes
    dropped: Array  # the one of them that is eliminated

    @property
    def is_decided(self) -> Array:
        """A mask of the samples for which no other round follows."""
        return self.winner >= 0


class SingleTransferableVote(RoundBased, name="stv", built_in=True):
    """Drop the class with the fewest first choices and recount, until one has most.

    A class wins with more than half of the weight. This is also known as instant
    runoff. A ballot that is indifferent among the classes left is split among
    them. The support is proportional to each class's votes in its last round.

    Examples
    --------
    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import SingleTransferableVote
    >>> rankings = [list("ABC"), list("BAC"), list("CBA")]
    >>> ballots = Ballots.from_rankings(rankings, weights=[4, 3, 2])
    >>> vote(ballots, SingleTransferableVote()).winner
    array(['B'], dtype='<U1')
    """

    early_stop = MAJORITY_WINS

    def _rounds(self, ballots: Ballots, ties: TieBreak) -> Iterator[_Round]:
        """Yield each round of the count, until every sample has a winner.

        A sample is decided once a class has a majority, or only two are left.
        """
        rows = np.arange(ballots.shape[1])
        votes = ballots.votes
        # Classes without a vote have none to pass on, so they all go at once.
        standing = votes > 0
        while True:
            total = ballots.total_weight[:, 0]
            is_decided = clearly_exceeds(votes.max(axis=1), total / 2, scale=total)
            is_decided |= standing.sum(axis=1) <= 2
            is_leader = leader_mask(votes) & is_decided[:, None]
            winner = np.where(is_decided, ties.first(is_leader, ballots), -1)
            # The standing classes with the fewest votes lead in negated votes.
            weakest = leader_mask(np.where(standing, -votes, -np.inf))
            weakest &= ~is_decided[:, None]
            dropped = ties.last(weakest, ballots)
            yield _Round(rows, standing, votes, winner, weakest, dropped)

            undecided = np.flatnonzero(~is_decided)
            if not len(undecided):
                return
            if len(undecided) < len(rows):  # copy the ballots only if some rows go
                rows, ballots = rows[undecided], ballots.take(undecided)
            standing = standing[undecided]
            standing[np.arange(len(rows)), dropped[undecided]] = False
            votes = first_choice_totals_among(ballots.places, ballots.weights, standing)

    def _count_rounds(self, ballots: Ballots, ties: TieBreak) -> FinalCount:
        """Hold all elimination rounds; a class's tally is its votes in its last one.

        A sample counts as tied if its last round is a draw, or if a tie for last place
        in an earlier round could change its winner.
        """
        ballots = merge_equal_ballots(ballots)  # fewer to recount in each round
        _, n_samples, n_classes = ballots.shape
        winner = np.zeros(n_samples, dtype=np.intp)
        tally = np.zeros((n_samples, n_classes))
        is_draw = np.zeros(n_samples, dtype=bool)
        # Whether a sample had a tie for last place that may matter, and the classes'
        # votes in the first round with such a tie.
        had_tie = np.zeros(n_samples, dtype=bool)
        votes_at_tie = np.zeros((n_samples, n_classes))
        for round_ in self._rounds(ballots, ties):
            rows, votes, is_decided = round_.rows, round_.votes, round_.is_decided
            winner[rows] = round_.winner
            tally[rows] = np.where(round_.standing, votes, tally[rows])
            is_draw[rows[is_decided]] = has_multiple(leader_mask(votes[is_decided]))
            should_check = ~is_decided & ~had_tie[rows]
            newly_tied = _ties_for_last_place(round_, should_check)
            had_tie[rows[newly_tied]] = True
            votes_at_tie[rows[newly_tied]] = votes[newly_tied]
        tie_matters = had_tie & ~_wins_whoever_drops_out(ballots, winner, votes_at_tie)
        return FinalCount(winner, tally, tied=is_draw | tie_matters)

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Rank the classes by the last round they reach, then by vote share in it."""
        scores = np.zeros(ballots.shape[1:])
        for number, round_ in enumerate(self._rounds(ballots, ties), start=1):
            rows = round_.rows
            share = round_.votes / ballots.total_weight[rows]
            scores[rows] = np.where(round_.standing, number + share, scores[rows])
        return scores

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        classes = ballots.classes
        # The votes of round 1 are the first choices, which start every explanation.
        previous_votes = None
        for number, round_ in enumerate(self._rounds(ballots, ties), start=1):
            votes, standing = round_.votes[0], round_.standing[0]
            if previous_votes is None and not standing.all():
                names = [str(label) for label in classes[~standing]]
                yield f"Eliminated with no votes: {short_listing(names)}"
            if previous_votes is not None:
                gains = votes - previous_votes
                has_gained = clearly_exceeds(gains, 0, scale=ballots.total_weight[0])
                yield f"Transfers: {format_standings(gains, classes, has_gained)}"
                yield f"Round {number}: {format_standings(votes, classes, standing)}"
            if not round_.is_decided[0]:
                tie_note = ON_THE_TIE_BREAK if has_multiple(round_.weakest)[0] else ""
                yield f"{classes[round_.dropped[0]]} is eliminated{tie_note}"
            previous_votes = votes


def _ties_for_last_place(round_: _Round, should_check: Array) -> Array:
    """Return the positions, in a round's arrays, of ties for last that may matter.

    `should_check` masks the round's samples to look at. A tie is harmless if the tied
    classes together have fewer votes than the next class, since all of them are then
    eliminated in any order.
    """
    positions = np.flatnonzero(should_check)
    weakest, votes = round_.weakest[positions], round_.votes[positions]
    weakest_total = (votes * weakest).sum(axis=1)
    stronger = round_.standing[positions] & ~weakest
    next_lowest_votes = np.where(stronger, votes, np.inf).min(axis=1)
    cannot_catch_up = clearly_exceeds(next_lowest_votes, weakest_total, weakest_total)
    is_harmless = stronger.any(axis=1) & cannot_catch_up
    return positions[has_multiple(weakest) & ~is_harmless]


def _wins_whoever_drops_out(ballots: Ballots, winner: Array, votes: Array) -> Array:
    """Mark the samples that `winner` is sure to win, from a round with these `votes`.

    A class with over a third of the vote reaches the final, in any order of
    elimination. If it also beats every other class in a duel, it wins there.
    """
    total = ballots.total_weight[:, 0]
    winner_votes = votes[np.arange(len(winner)), winner]
    finalist_rows = np.flatnonzero(clearly_exceeds(winner_votes, total / 3, total))
    is_sure = np.zeros(len(winner), dtype=bool)
    if len(finalist_rows):
        rivals = unbeaten_rivals(ballots.take(finalist_rows), winner[finalist_rows])
        is_sure[finalist_rows] = ~rivals.any(axis=1)
    return is_sure
