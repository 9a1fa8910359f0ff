"""Rules that are decided by duels between two classes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..._ballots import Ballots, TieBreak
from ..._ballots.kernels import (
    check_pairwise_fits,
    count_true,
    duel_margins,
    is_broadcast_scalar,
    one_hot,
)
from ..._ballots.ties import clearly_exceeds, has_multiple, leader_mask
from ..._utils.labels import as_labels, label_positions
from ..._utils.types import Array
from .._base import Combiner
from .._wording import ON_THE_TIE_BREAK, duel
from .rounds import MAJORITY_WINS, RoundBased, unbeaten_rivals

_N_LEADERS_EXPLAINED = 5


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

    def _duels(
        self, ballots: Ballots, ties: TieBreak
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield each duel's winner, loser and margin, and whether it was drawn."""
        _, n_samples, n_classes = ballots.shape
        first, *challengers = self._columns(ballots.classes)
        champion = np.full(n_samples, first)
        keys = ballots.sort_keys
        for challenger in challengers:
            rival = slice(challenger, challenger + 1)
            margin = duel_margins(keys, ballots.weights, champion, rival)[:, 0]
            is_draw = ~clearly_exceeds(abs(margin), 0, ballots.total_weight[:, 0])
            winner = np.where(margin > 0, champion, challenger)
            if is_draw.any():
                pair = one_hot(champion, n_classes)
                pair[:, challenger] = is_draw
                winner = np.where(is_draw, ties.first(pair, ballots), winner)
            loser = champion + challenger - winner
            yield winner, loser, abs(margin), is_draw
            champion = winner

    def _run(self, ballots: Ballots, ties: TieBreak) -> tuple[Array, Array, Array]:
        """Run the duels in agenda order; return the winners, tally and mask of ties.

        A class's tally is the weight of the votes for it in its worst duel.
        """
        rows = np.arange(ballots.shape[1])
        total = ballots.total_weight
        worst_margin = np.broadcast_to(total, ballots.shape[1:]).copy()
        any_draw = np.zeros(len(rows), dtype=bool)
        winner = np.zeros_like(rows)
        for winner, loser, margin, is_draw in self._duels(ballots, ties):
            worst_margin[rows, loser] = -margin
            worst_margin[rows, winner] = np.minimum(worst_margin[rows, winner], margin)
            any_draw |= is_draw
        # A draw is harmless if the winner would have beaten any class it met.
        tied = any_draw & unbeaten_rivals(ballots, winner).any(axis=1)
        return winner, np.maximum(total + worst_margin, 0) / 2, tied

    def _merits(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Rank the classes by how late they are eliminated."""
        n_duels_survived = np.full(ballots.shape[1:], float(ballots.shape[2]))
        for number, (_, loser, _, _) in enumerate(self._duels(ballots, ties)):
            n_duels_survived[np.arange(len(n_duels_survived)), loser] = number
        return n_duels_survived

    def _columns(self, classes: Array) -> Array:
        """Return the classes' columns in the order of the agenda."""
        if self.agenda is None:
            return np.arange(len(classes))
        columns = label_positions(as_labels(self.agenda, "agenda"), classes, "agenda")
        if columns.ndim != 1 or sorted(columns) != list(range(len(classes))):
            raise ValueError(f"agenda must list every class once; got {self.agenda!r}.")
        return columns

    def check_settings(self, classes: Array) -> None:
        self._columns(classes)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        duels = self._duels(ballots, ties)
        for i, (winner, loser, _, drawn) in enumerate(duels, start=1):
            sequel = f", and goes on{ON_THE_TIE_BREAK}" if drawn[0] else ""
            yield f"Duel {i}: {duel(ballots, winner[0], loser[0])}{sequel}"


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

    def _finalists(self, ballots: Ballots, ties: TieBreak) -> tuple[Array, ...]:
        """Return the two finalists, and a mask of the classes tied for second place."""
        votes = ballots.votes.copy(order="K")
        first = ties.first(leader_mask(votes), ballots)
        votes[np.arange(len(votes)), first] = -np.inf
        is_runner_up = leader_mask(votes)
        return first, ties.first(is_runner_up, ballots), is_runner_up

    def _run(self, ballots: Ballots, ties: TieBreak) -> tuple[Array, Array, Array]:
        """Run the duel of the finalists; return the winners, tally and mask of ties."""
        rows = np.arange(ballots.shape[1])
        total = ballots.total_weight
        first, second, is_runner_up = self._finalists(ballots, ties)
        margins = duel_margins(ballots.sort_keys, ballots.weights, first)
        final_votes = np.full_like(margins, -np.inf)
        final_votes[rows, first] = (total[:, 0] + margins[rows, second]) / 2
        final_votes[rows, second] = (total[:, 0] - margins[rows, second]) / 2
        is_leader = leader_mask(final_votes)
        winner = ties.first(is_leader, ballots)

        # A tie for a place in the final matters if the winner might have missed
        # it, or might have met a class that it does not beat.
        in_doubt = (
            (winner == second)
            | leader_mask(ballots.votes)[rows, second]
            | (is_runner_up & ~clearly_exceeds(margins, 0, total)).any(axis=1)
        )
        tied = has_multiple(is_leader) | (has_multiple(is_runner_up) & in_doubt)
        return (
            winner,
            np.where(final_votes > -np.inf, final_votes.clip(0), ballots.votes),
            tied,
        )

    def _merits(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Rank the two finalists first, and the other classes by share of the vote."""
        merits = ballots.votes / ballots.total_weight
        for finalist in self._finalists(ballots, ties)[:2]:
            merits[np.arange(len(merits)), finalist] = 2  # above any share of the vote
        return merits

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        first, second, is_runner_up = self._finalists(ballots, ties)
        tie_note = ON_THE_TIE_BREAK if has_multiple(is_runner_up)[0] else ""
        names = ballots.classes[[first[0], second[0]]]
        yield f"Finalists: {names[0]} and {names[1]}{tie_note}"
        winner = self._run(ballots, ties)[0][0]
        yield f"Final: {duel(ballots, winner, first[0] + second[0] - winner)}"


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
        votes_for, votes_against = ballots.duels, ballots.duels.swapaxes(1, 2)
        if is_broadcast_scalar(
            ballots.weights
        ):  # whole numbers, so there is no rounding
            wins = votes_for > votes_against
        else:
            wins = clearly_exceeds(
                votes_for, votes_against, ballots.total_weight[:, :, None]
            )
        n_won, n_lost = count_true(wins, axis=2), count_true(wins, axis=1)
        return (ballots.shape[2] - 1.0 + n_won - n_lost) / 2

    def tally_to_support(self, tally: Array, ballots: Ballots) -> Array:
        """Return the points, plus half of each class's mean vote share in its duels."""
        duels = ballots.duels
        n_members, _, n_classes = ballots.shape
        margin = duels.sum(axis=2, dtype=float) - duels.sum(axis=1, dtype=float)
        total = (
            n_members if is_broadcast_scalar(ballots.weights) else ballots.total_weight
        )
        mean_share = (1 + margin / (total * (n_classes - 1))) / 2
        return tally + mean_share.clip(0) / 2

    def check_settings(self, classes: Array) -> None:
        check_pairwise_fits(len(classes))

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        table = ballots.pairwise[0]
        order = np.argsort(-self.tally(ballots)[0], kind="stable")
        if len(order) > _N_LEADERS_EXPLAINED:
            yield "Duels among the five leaders:"
        for higher, lower in combinations(order[:_N_LEADERS_EXPLAINED], 2):
            if table[higher, lower] >= table[lower, higher]:
                yield duel(ballots, higher, lower)
            else:
                yield duel(ballots, lower, higher)
        yield from super().explain_steps(ballots, ties)
