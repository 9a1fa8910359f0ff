"""Rules that are decided by duels between two classes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..._ballots import Ballots, TieBreak
from ..._ballots.kernels import (
    check_pairwise_fits,
    count_true,
    duel_margins,
    is_one_shared_weight,
    one_hot,
)
from ..._ballots.ties import clearly_exceeds, has_multiple, leader_mask
from ..._utils.labels import as_labels, label_positions
from ..._utils.types import Array
from .._base import Combiner
from .._wording import ON_THE_TIE_BREAK, format_duel
from .rounds import MAJORITY_WINS, FinalCount, RoundBased, unbeaten_rivals

_N_LEADERS_EXPLAINED = 5


class _Duel(NamedTuple):
    """A head-to-head vote between two classes. Each field has one value per sample."""

    winner: Array
    loser: Array
    margin: Array  # the weight that prefers the winner, less that for the loser
    is_draw: Array  # if so, the tie-break chose the winner


class Amendment(RoundBased, name="amendment", built_in=True):
    """The first two classes duel, the winner meets the next, and so on.

    Classes late on the agenda are favoured. The support is proportional to each
    class's votes in its worst duel.

    Parameters
    ----------
    agenda : sequence of labels, default=None
        Every class once, in order of entry. By default the order of the classes.

    Examples
    --------
    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import Amendment
    >>> cycle = Ballots.from_rankings([list("ABC"), list("BCA"), list("CAB")])
    >>> vote(cycle, Amendment(agenda=["C", "A", "B"])).winner
    array(['B'], dtype='<U1')
    """

    early_stop = MAJORITY_WINS

    def __init__(self, agenda: Sequence[Any] | None = None) -> None:
        self.agenda = agenda

    def _duels(self, ballots: Ballots, ties: TieBreak) -> Iterator[_Duel]:
        """Yield the duels in which the winner so far meets the agenda's next class."""
        _, n_samples, n_classes = ballots.shape
        first, *challengers = self._agenda_columns(ballots.classes)
        champion = np.full(n_samples, first)
        keys = ballots.sort_keys
        for challenger in challengers:
            as_slice = slice(challenger, challenger + 1)  # selects without a copy
            # The weight that prefers the champion, less that for the challenger.
            margin = duel_margins(keys, ballots.weights, champion, as_slice)[:, 0]
            is_draw = ~clearly_exceeds(abs(margin), 0, scale=ballots.total_weight[:, 0])
            winner = np.where(margin > 0, champion, challenger)
            if is_draw.any():
                is_contender = one_hot(champion, n_classes)  # (n_samples, n_classes)
                is_contender[:, challenger] = is_draw
                winner = np.where(is_draw, ties.first(is_contender, ballots), winner)
            loser = champion + challenger - winner  # the other of the two indices
            yield _Duel(winner, loser, abs(margin), is_draw)
            champion = winner

    def _count_rounds(self, ballots: Ballots, ties: TieBreak) -> FinalCount:
        """Hold the duels in agenda order; the winner of the last one wins.

        A class's tally is the weight of the votes for it in its worst duel. A member
        that prefers neither class gives half of its weight to each.
        """
        rows = np.arange(ballots.shape[1])
        total = ballots.total_weight
        # Each class starts at the best possible margin, that of a unanimous win.
        worst_margin = np.broadcast_to(total, ballots.shape[1:]).copy()
        any_draw = np.zeros(len(rows), dtype=bool)
        winner = np.zeros_like(rows)  # a single class wins without a duel
        for winner, loser, margin, is_draw in self._duels(ballots, ties):
            worst_margin[rows, loser] = -margin
            worst_margin[rows, winner] = np.minimum(worst_margin[rows, winner], margin)
            any_draw |= is_draw
        # A draw is harmless if the winner would have beaten any class it met.
        tied = any_draw & unbeaten_rivals(ballots, winner).any(axis=1)
        votes_in_worst_duel = np.maximum(total + worst_margin, 0) / 2
        return FinalCount(winner, votes_in_worst_duel, tied)

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Score each class by the number of the duel that it lost, from 0.

        The winner lost none, and scores n_classes.
        """
        _, n_samples, n_classes = ballots.shape
        scores = np.full((n_samples, n_classes), float(n_classes))
        for number, duel in enumerate(self._duels(ballots, ties)):
            scores[np.arange(n_samples), duel.loser] = number
        return scores

    def _agenda_columns(self, classes: Array) -> Array:
        """Return the classes' columns in the order of the agenda."""
        if self.agenda is None:
            return np.arange(len(classes))
        columns = label_positions(as_labels(self.agenda, "agenda"), classes, "agenda")
        if columns.ndim != 1 or sorted(columns) != list(range(len(classes))):
            raise ValueError(f"agenda must list every class once; got {self.agenda!r}.")
        return columns

    def check_settings(self, classes: Array) -> None:
        self._agenda_columns(classes)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        for number, duel in enumerate(self._duels(ballots, ties), start=1):
            result = format_duel(ballots, duel.winner[0], duel.loser[0])
            tie_note = f", and goes on{ON_THE_TIE_BREAK}" if duel.is_draw[0] else ""
            yield f"Duel {number}: {result}{tie_note}"


class _Finalists(NamedTuple):
    """The two classes with the most first choices, for each sample."""

    first: Array
    second: Array
    is_runner_up: Array  # (n_samples, n_classes): `second`, and any class tied with it


class Runoff(RoundBased, name="runoff", built_in=True):
    """The two classes with the most first choices meet in a duel.

    The support is proportional to each class's votes in its last round.

    Examples
    --------
    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import Runoff
    >>> rankings = [list("ABC"), list("BAC"), list("CBA")]
    >>> vote(Ballots.from_rankings(rankings, weights=[4, 3, 2]), Runoff()).winner
    array(['B'], dtype='<U1')
    """

    early_stop = MAJORITY_WINS

    def _finalists(self, ballots: Ballots, ties: TieBreak) -> _Finalists:
        """Return the two classes with the most first choices, breaking any ties."""
        votes = ballots.votes.copy(order="K")
        first = ties.first(leader_mask(votes), ballots)
        votes[np.arange(len(votes)), first] = -np.inf  # leaves the runner-up leading
        is_runner_up = leader_mask(votes)
        second = ties.first(is_runner_up, ballots)
        return _Finalists(first, second, is_runner_up)

    def _count_rounds(self, ballots: Ballots, ties: TieBreak) -> FinalCount:
        """Hold the duel of the two finalists.

        Their tally is their votes in it; that of other classes is their first choices.
        """
        rows = np.arange(ballots.shape[1])
        total = ballots.total_weight  # shape (n_samples, 1)
        first, second, is_runner_up = self._finalists(ballots, ties)
        # By how much `first` would beat each class: shape (n_samples, n_classes).
        margins = duel_margins(ballots.sort_keys, ballots.weights, first)
        # The finalists split the total weight by their margin; the others have -inf.
        final_votes = np.full_like(margins, -np.inf)
        final_votes[rows, first] = (total[:, 0] + margins[rows, second]) / 2
        final_votes[rows, second] = (total[:, 0] - margins[rows, second]) / 2
        is_leader = leader_mask(final_votes)
        winner = ties.first(is_leader, ballots)

        # A tie for a place in the final matters if the winner might have missed
        # it, or might have met a class that it does not beat.
        second_ties_with_first = leader_mask(ballots.votes)[rows, second]
        could_miss_final = (winner == second) | second_ties_with_first
        is_beaten_by_first = clearly_exceeds(margins, 0, scale=total)
        could_lose = (is_runner_up & ~is_beaten_by_first).any(axis=1)
        place_tie_matters = has_multiple(is_runner_up) & (could_miss_final | could_lose)
        tied = has_multiple(is_leader) | place_tie_matters
        tally = np.where(final_votes > -np.inf, final_votes.clip(0), ballots.votes)
        return FinalCount(winner, tally, tied)

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Rank the two finalists first, and the other classes by share of the vote."""
        scores = ballots.votes / ballots.total_weight
        finalists = self._finalists(ballots, ties)
        for finalist in (finalists.first, finalists.second):
            scores[np.arange(len(scores)), finalist] = 2  # above any share of the vote
        return scores

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        finalists = self._finalists(ballots, ties)
        first, second = finalists.first[0], finalists.second[0]
        tie_note = ON_THE_TIE_BREAK if has_multiple(finalists.is_runner_up)[0] else ""
        names = ballots.classes[[first, second]]
        yield f"Finalists: {names[0]} and {names[1]}{tie_note}"
        winner = self._count_rounds(ballots, ties).winner[0]
        loser = second if winner == first else first
        yield f"Final: {format_duel(ballots, winner, loser)}"


class CondorcetCount(Combiner, name="condorcet", built_in=True):
    """Every pair of classes duels: a point for a win, half a point for a draw.

    This is also known as Copeland's method. The support is proportional to the
    points, plus up to half a point for a class's mean share of the vote in its
    duels. Time and memory grow with the square of the number of classes.

    Examples
    --------
    >>> from skvote import Ballots
    >>> from skvote.combiners import CondorcetCount
    >>> rankings = [list("ABC"), list("BAC"), list("CBA")]
    >>> CondorcetCount().tally(Ballots.from_rankings(rankings))
    array([[1., 2., 0.]])
    """

    early_stop = MAJORITY_WINS
    tally_name = "Points"

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's points."""
        # Element [sample, i, j] is about the duel of class i against class j.
        votes_for, votes_against = ballots.duels, ballots.duels.swapaxes(1, 2)
        if is_one_shared_weight(ballots.weights):
            # Equal weights give whole counts of members, so there is no rounding.
            wins = votes_for > votes_against
        else:
            total = ballots.total_weight[:, :, None]
            wins = clearly_exceeds(votes_for, votes_against, scale=total)
        n_won, n_lost = count_true(wins, axis=2), count_true(wins, axis=1)
        n_rivals = ballots.shape[2] - 1.0
        return (n_rivals + n_won - n_lost) / 2  # equals n_won + n_drawn / 2

    def tally_to_support(self, tally: Array, ballots: Ballots) -> Array:
        """Return the points, plus half of each class's mean vote share in its duels."""
        duels = ballots.duels  # [sample, i, j]: the votes for class i against class j
        n_members, _, n_classes = ballots.shape
        total_margin = duels.sum(axis=2, dtype=float) - duels.sum(axis=1, dtype=float)
        # With equal weights, `duels` counts members instead of adding up weights.
        has_equal_weights = is_one_shared_weight(ballots.weights)
        votes_per_duel = n_members if has_equal_weights else ballots.total_weight
        mean_share = (1 + total_margin / (votes_per_duel * (n_classes - 1))) / 2
        return tally + mean_share.clip(0) / 2  # rounding may take a share below 0

    def check_settings(self, classes: Array) -> None:
        check_pairwise_fits(len(classes))

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        votes_for = ballots.pairwise[0]  # [i, j]: the weight that prefers class i to j
        order = np.argsort(-self.tally(ballots)[0], kind="stable")
        if len(order) > _N_LEADERS_EXPLAINED:
            yield "Duels among the five leaders:"
        for higher, lower in combinations(order[:_N_LEADERS_EXPLAINED], 2):
            if votes_for[higher, lower] >= votes_for[lower, higher]:
                yield format_duel(ballots, higher, lower)
            else:
                yield format_duel(ballots, lower, higher)
        yield from super().explain_steps(ballots, ties)
