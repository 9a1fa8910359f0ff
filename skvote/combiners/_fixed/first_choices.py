"""Rules that count only each member's first choice."""

from collections.abc import Iterator

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.points import first_choices
from ..._ballots.ties import clearly_exceeds
from ..._utils.checks import check_range
from ..._utils.types import Array
from .._base import Combiner, EarlyStop, is_undecided
from .._names import get_fixed_rule


class Plurality(Combiner, name="plurality", built_in=True):
    """The class with the most first choices wins.

    The support is the share of the vote.

    Examples
    --------
    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import Plurality
    >>> ballots = Ballots.from_labels([["a"], ["b"], ["b"], ["c"]])
    >>> vote(ballots, Plurality()).support
    array([[0.25, 0.5 , 0.25]])
    """

    early_stop = EarlyStop(first_choices)

    def tally(self, ballots: Ballots) -> Array:
        """Return the weight of each class's first choices."""
        return ballots.votes

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        yield from ()  # every explanation starts with the first choices


class Majority(Combiner, name="majority", built_in=True):
    """The leading class wins if enough members put it first.

    Otherwise the sample is rejected, or left to another rule. The support is the
    share of the vote, or the fallback's support where the fallback decides.

    Parameters
    ----------
    threshold : float, default=0.5
        The share of the weight that the first choices must strictly exceed.
        1.0 asks for a unanimous vote.
    fallback : Combiner or str, default=None
        The fixed rule that decides where no class has enough votes.

    Examples
    --------
    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import Majority
    >>> ballots = Ballots.from_labels([["a", "a"], ["a", "b"], ["b", "c"]])
    >>> vote(ballots, Majority()).winner
    array(['a', 'rejected'], dtype='<U8')
    """

    fallback_note = "No class has that, so {} decides"

    def __init__(
        self, threshold: float = 0.5, fallback: Combiner | str | None = None
    ) -> None:
        self.threshold = threshold
        self.fallback = fallback

    @property
    def early_stop(self) -> EarlyStop:
        """A leader past the threshold wins."""
        return EarlyStop(first_choices, quota=self.threshold)

    def tally(self, ballots: Ballots) -> Array:
        """Return the weight of each class's first choices."""
        return ballots.votes

    def find_undecided(
        self, ballots: Ballots, ties: TieBreak, picked: Outcome
    ) -> Array:
        """Mark samples whose leader is neither unanimous nor above the threshold."""
        leader_votes = self.tally(ballots).max(axis=1)
        total = ballots.total_weight[:, 0]
        is_unanimous = ~clearly_exceeds(total, leader_votes, scale=total)
        has_enough = clearly_exceeds(leader_votes, self.threshold * total, scale=total)
        return ~(has_enough | is_unanimous)

    def rule_for_undecided(self) -> Combiner | None:
        if self.fallback is None:
            return None
        return get_fixed_rule(self.fallback, "fallback")

    def check_settings(self, classes: Array) -> None:
        check_range(self.threshold, "threshold", 0, 1)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        needed = self.threshold * ballots.total_weight.item()
        yield f"Needed: {'all' if self.threshold == 1 else 'more than'} {needed:.6g}"
        if self.fallback is not None and is_undecided(self, ballots, ties):
            yield from super().explain_steps(ballots, ties)
