"""What the votes alone show about a panel: who echoes whom, and which leads are clear.

`votes` is sparse, with a row for each sample and a column for each member and class.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ..._ballots.kernels import normalise_rows
from ..._utils.data import reproducible_subsample
from ..._utils.types import Array

# Comparing members may take this many steps per vote; further samples are left out.
_STEPS_PER_VOTE = 50
# The fewest samples on which a member, or a pair of members, can be judged.
_FEWEST_SHARED = 10
# Agreement counts as copying beyond this many standard errors, and beyond this part of
# the way from what the members' skill explains to total agreement.
_ERRORS_FOR_COPIES = 3
_INNOCENT_EXCESS = 0.3
# A lead of this many standard errors is clear.
_ERRORS_FOR_A_LEAD = 1.5


class Panel(NamedTuple):
    """Dawid-Skene's safeguards against members who err together."""

    independence: Array  # each member's factor, below 1 for near copies
    say: Array  # its factor in a lead, below 1 if it hardly agrees with anyone
    keeps_leads: bool = False  # only where members err together
    parts: Any = (1.0,)  # of the support: for the usual posterior, then for `others`
    others: Any = ()  # sets of confusion matrices that known labels speak for
    is_checked: Any = None  # the members whose votes others, or labels, often judge

    @classmethod
    def of(cls, votes: Any, n_classes: int, is_labelled: Array) -> Self:
        """Estimate each member's independence and reliability from the sparse votes."""
        independence, skill = _independence_and_skill(votes, n_classes)
        is_judged = (_n_voters(votes) > 1) | is_labelled
        judged_by_class = (votes.T @ is_judged.astype(float)).reshape(-1, n_classes)
        n_judged = judged_by_class.sum(axis=1)
        lead_factors = (2 * skill / skill.mean()).clip(0, 1)
        return cls(independence, lead_factors, is_checked=n_judged >= _FEWEST_SHARED)

    def unchecked_rows(self, votes: Any, n_classes: int) -> Array:
        """Mark the samples whose only voter has too few checked votes to overrule."""
        if self.is_checked is None or self.is_checked.all():
            return np.zeros(votes.shape[0], dtype=bool)
        is_checked = with_newcomers(self.is_checked, votes.shape[1] // n_classes) > 0.5
        has_checked_voter = votes @ np.repeat(is_checked, n_classes) > 0
        return (_n_voters(votes) == 1) & ~has_checked_voter

    def discounted(self, votes: Any, n_classes: int) -> Any:
        """Return the votes, scaled so that near-duplicate members share one vote."""
        factors = with_newcomers(self.independence, votes.shape[1] // n_classes)
        votes = votes.copy()
        votes.data *= factors[votes.indices // n_classes]
        return votes

    def clear_leads(self, votes: Any, n_classes: int) -> tuple[Array, Array]:
        """Return the vote totals by class, and the rows whose lead is significant.

        `votes` must already be scaled by `discounted`.
        """
        n_members = votes.shape[1] // n_classes
        lead_factors = with_newcomers(self.say, n_members)
        independence = with_newcomers(self.independence, n_members)
        totals = totals_by_class(votes, lead_factors)
        # Copies vary together, so their variance is that of the one vote they share.
        variances = totals_by_class(votes.power(2), lead_factors / independence)
        rows = np.arange(len(totals))
        leader = totals.argmax(axis=1)
        others = totals.copy()
        others[rows, leader] = -1
        second = others.argmax(axis=1)
        lead = totals[rows, leader] - totals[rows, second]
        standard_error = np.sqrt(variances[rows, leader] + variances[rows, second])
        return totals, np.flatnonzero(
            (lead > 0) & (lead >= _ERRORS_FOR_A_LEAD * standard_error)
        )

    def keeping_leads(self, votes: Any, support: Array) -> Array:
        """Set `support` to the vote shares where it overturns a significant lead."""
        if not self.keeps_leads:
            return support
        totals, clear_rows = self.clear_leads(votes, support.shape[1])
        overturned_rows = clear_rows[
            support[clear_rows].argmax(axis=1) != totals[clear_rows].argmax(axis=1)
        ]
        support[overturned_rows] = normalise_rows(totals[overturned_rows])
        return support


def _n_voters(votes: Any) -> Array:
    """Count each sample's members. Repeated votes are parts of one."""
    return np.ravel(votes.sum(axis=1)).round()


def with_newcomers(known: Array, n_members: int) -> Array:
    """Pad per-member values to `n_members`, giving new members the mean value."""
    if n_members == len(known):
        return known
    mean = known.mean(axis=0, keepdims=True)
    return np.concatenate([known, mean.repeat(n_members - len(known), axis=0)])


def _independence_and_skill(votes: Any, n_classes: int) -> tuple[Array, Array]:
    """Return each member's independence factor and skill, both from 0 to 1.

    Independent members agree beyond chance by the product of their skills. Pairs that
    agree far more are near copies: k exact ones each get 1 / k.
    """
    n_members = votes.shape[1] // n_classes
    first, second, agreement, n_shared, are_identical = _agreements(
        votes, n_members, n_classes
    )
    if not len(first):
        return np.ones(n_members), np.ones(n_members)
    # Two members who nearly always agree may be experts or copies. Other pairs tell.
    informativeness = n_shared * (1.02 - agreement.clip(0, 1)) ** 2
    typical_skill = np.sqrt(np.average(agreement, weights=informativeness).clip(0.01))
    skill = np.full(n_members, typical_skill)
    pair_weights = informativeness
    # Iteratively reweighted least squares: pairs that agree too much lose weight.
    for _ in range(30):
        numerator = np.bincount(
            first, pair_weights * agreement * skill[second], n_members
        )
        denominator = np.bincount(first, pair_weights * skill[second] ** 2, n_members)
        skill = (
            skill
            + ((numerator + 1e-9 * typical_skill) / (denominator + 1e-9)).clip(0, 1)
        ) / 2
        explained = skill[first] * skill[second]
        pair_weights = informativeness / (
            1 + ((agreement - explained).clip(0) / 0.05) ** 2
        )
    error = np.where(are_identical, 0.0, 1 / np.sqrt(n_shared))
    excess = agreement - explained - _ERRORS_FOR_COPIES * error
    excess /= (1 - explained).clip(0.05)
    copy_degree = ((excess - _INNOCENT_EXCESS) / (1 - _INNOCENT_EXCESS)).clip(0, 1)
    return 1 / (1 + np.bincount(first, copy_degree, n_members)), skill


def _agreements(votes: Any, n_members: int, n_classes: int) -> list[Array]:
    """Measure the agreement of each pair of members that share enough samples.

    Return five arrays with an entry per pair: the first member, the second member,
    their agreement beyond chance, the effective number of shared samples, and whether
    their votes are identical. Large inputs are subsampled.
    """
    n_steps = max(1.0, (np.diff(votes.indptr) ** 2.0).sum())
    share = max(_STEPS_PER_VOTE * votes.nnz, 10**6) / n_steps
    votes = votes[
        reproducible_subsample(votes.shape[0], 1 + int(share * votes.shape[0]))
    ].tocoo()
    member, label = np.divmod(votes.col, n_classes)
    row_and_label = votes.row.astype(np.int64) * n_classes + label
    _, answer = np.unique(row_and_label, return_inverse=True)

    def overlap(key: Array) -> Any:
        """Count, for each pair of members, their votes that have the same key."""
        shape = key.max(initial=0) + 1, n_members
        table = csr_array((votes.data, (key, member)), shape)
        return table.T @ table

    shared_counts = overlap(votes.row)
    agreement_counts = overlap(answer)
    pairs = shared_counts.tocoo()
    has_enough_rows = (pairs.row != pairs.col) & (pairs.data >= _FEWEST_SHARED)
    first, second, n_shared = (
        pairs.row[has_enough_rows],
        pairs.col[has_enough_rows],
        pairs.data[has_enough_rows],
    )
    if not len(first):
        return [first] * 5
    class_counts = np.bincount(votes.col, votes.data, votes.shape[1]).reshape(
        n_members, -1
    )
    sameness = np.linalg.norm(class_counts, axis=1) / class_counts.sum(axis=1).clip(
        1e-300
    )
    chance = sameness[first] * sameness[second]
    n_alike = np.ravel(agreement_counts.tocsr()[first, second])
    n_cast = class_counts.sum(axis=1)
    are_identical = n_alike >= np.maximum(n_cast[first], n_cast[second])
    excess_agreement = n_alike - n_shared * chance
    n_shared = n_shared * (1 - chance)  # the rows on which chance would part them
    is_informative = n_shared >= 1
    per_pair = (
        first,
        second,
        excess_agreement / n_shared.clip(1),
        n_shared,
        are_identical,
    )
    return [values[is_informative] for values in per_pair]


def totals_by_class(votes: Any, factors: Array) -> Array:
    """Add up each sample's votes, each times its member's factor."""
    n_classes = votes.shape[1] // len(factors)
    cells = votes.tocoo()
    member, label = np.divmod(cells.col, n_classes)
    row_and_label = cells.row.astype(np.intp) * n_classes + label
    totals = np.bincount(
        row_and_label, cells.data * factors[member], votes.shape[0] * n_classes
    )
    return totals.reshape(-1, n_classes).astype(np.float64, copy=False)


def chance_of_one_error(votes: Any, belief: Array) -> float:
    """Return how often two members who are both wrong give the same answer."""
    totals = totals_by_class(votes, np.ones(votes.shape[1] // belief.shape[1]))
    total_belief = belief.sum(axis=1, keepdims=True)
    n_wrong = totals.sum(axis=1)[:, None] - totals
    n_agreeing_pairs = ((total_belief - belief) * (totals * (totals - 1)).clip(0)).sum()
    n_wrong_pairs = (belief * (n_wrong * (n_wrong - 1)).clip(0)).sum()
    return float((n_agreeing_pairs + 1) / (n_wrong_pairs + max(1, belief.shape[1] - 1)))
