"""Dawid-Skene's safeguards: near copies share one vote, and clear leads stand.

`votes` is sparse, with a row per sample and the columns ``member * n_classes + class``.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ..._ballots.kernels import normalise_rows
from ..._utils.types import Array
from .agreement import MIN_SAMPLES_TO_JUDGE, independence_and_skill

_STANDARD_ERRORS_FOR_A_CLEAR_LEAD = 1.5


class Panel(NamedTuple):
    """Dawid-Skene's safeguards against members who err together.

    Pickles hold this class, so its name and its fields are fixed.
    """

    # Each member's factor on its votes, below 1 for near copies.
    independence: Array
    # Each member's factor in a lead, below 1 if it hardly agrees with anyone.
    say: Array
    # Whether a clear lead in the vote overrules the posterior.
    keeps_leads: bool = False
    # The models' weights in the support: the main model's, then those of `others`.
    parts: Array | tuple[float] = (1.0,)
    # The confusion matrices of each simpler model, if any labels were known.
    others: Sequence[Array] = ()
    # Marks the members with enough votes beside another member's, or beside a label.
    # None in old pickles.
    is_checked: Array | None = None

    @classmethod
    def from_votes(cls, votes: csr_array, n_classes: int, is_labelled: Array) -> Self:
        """Estimate each member's independence and skill from unweighted votes.

        `is_labelled` marks the samples whose true class is known.
        """
        independence, skill = independence_and_skill(votes, n_classes)
        # In a clear lead, a member with half the mean skill or more counts in full.
        lead_factors = (2 * skill / skill.mean()).clip(0, 1)
        # A vote can be judged only against another vote, or against a label.
        can_be_judged = (_n_voters(votes) > 1) | is_labelled
        judged_by_class = (votes.T @ can_be_judged.astype(float)).reshape(-1, n_classes)
        is_checked = judged_by_class.sum(axis=1) >= MIN_SAMPLES_TO_JUDGE
        return cls(independence, say=lead_factors, is_checked=is_checked)

    def has_lone_unchecked_voter(self, votes: csr_array, n_classes: int) -> Array:
        """Mark the samples with one voter, of whom the fit learnt too little.

        Too few of an unchecked member's votes stood beside another vote or a label. Its
        confusion matrix is thus a mere guess, so its lone vote stands.
        """
        if self.is_checked is None or self.is_checked.all():
            return np.zeros(votes.shape[0], dtype=bool)
        n_members = votes.shape[1] // n_classes
        # A new member counts as checked if most of the known ones are.
        is_checked = pad_with_mean(self.is_checked, n_members) > 0.5
        has_checked_voter = votes @ np.repeat(is_checked, n_classes) > 0
        return (_n_voters(votes) == 1) & ~has_checked_voter

    def discount_copies(self, votes: csr_array, n_classes: int) -> csr_array:
        """Return the votes, scaled so that near-duplicate members share one vote."""
        factors = pad_with_mean(self.independence, votes.shape[1] // n_classes)
        discounted = votes.copy()
        discounted.data *= factors[discounted.indices // n_classes]
        return discounted

    def find_clear_leads(self, votes: csr_array, n_classes: int) -> tuple[Array, Array]:
        """Return the vote totals by class, and the rows whose lead is significant.

        A lead is the highest total less the next. Members of low skill count for less
        in the totals (`say`). `votes` must already be scaled by `discount_copies`.
        """
        n_members = votes.shape[1] // n_classes
        lead_factors = pad_with_mean(self.say, n_members)
        independence = pad_with_mean(self.independence, n_members)
        totals = totals_by_class(votes, lead_factors)
        # Copies vary together, so their variance is that of the one vote they share.
        variances = totals_by_class(votes.power(2), lead_factors / independence)
        rows = np.arange(len(totals))
        leader = totals.argmax(axis=1)
        without_leader = totals.copy()
        without_leader[rows, leader] = -1
        runner_up = without_leader.argmax(axis=1)
        lead = totals[rows, leader] - totals[rows, runner_up]
        standard_error = np.sqrt(variances[rows, leader] + variances[rows, runner_up])
        is_significant = lead >= _STANDARD_ERRORS_FOR_A_CLEAR_LEAD * standard_error
        return totals, np.flatnonzero((lead > 0) & is_significant)

    def restore_clear_leads(self, votes: csr_array, support: Array) -> None:
        """Overwrite `support` with the vote shares where it overturns a clear lead.

        This applies only if the fit found that the members err together.
        """
        if not self.keeps_leads:
            return
        totals, clear_rows = self.find_clear_leads(votes, support.shape[1])
        leader = totals[clear_rows].argmax(axis=1)
        overturned_rows = clear_rows[support[clear_rows].argmax(axis=1) != leader]
        support[overturned_rows] = normalise_rows(totals[overturned_rows])


def _n_voters(votes: csr_array) -> Array:
    """Count each sample's voters, given votes that add up to 1 for each voter."""
    return np.ravel(votes.sum(axis=1)).round()


def pad_with_mean(per_member: Array, n_members: int) -> Array:
    """Pad per-member values to `n_members`: members new since the fit get the mean."""
    n_new = n_members - len(per_member)
    if not n_new:
        return per_member
    mean = per_member.mean(axis=0, keepdims=True)
    return np.concatenate([per_member, mean.repeat(n_new, axis=0)])


def totals_by_class(votes: csr_array, member_factors: Array) -> Array:
    """Add up the votes, each times its member's factor: (n_samples, n_classes).

    `votes` has a row per sample and the columns ``member * n_classes + class``.
    """
    n_classes = votes.shape[1] // len(member_factors)
    cells = votes.tocoo()
    member, voted_class = np.divmod(cells.col, n_classes)
    flat_index = cells.row.astype(np.intp) * n_classes + voted_class
    size = votes.shape[0] * n_classes
    totals = np.bincount(flat_index, cells.data * member_factors[member], size)
    return totals.reshape(-1, n_classes).astype(np.float64, copy=False)
