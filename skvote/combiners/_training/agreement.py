"""Estimate from agreement alone how skilled members are, and which are near copies.

`votes` is sparse, with a row per sample and the columns ``member * n_classes + class``.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from ..._utils.data import reproducible_subsample
from ..._utils.types import Array
from .statistics import TINY

# The fewest samples on which a member, or a pair of members, can be judged.
MIN_SAMPLES_TO_JUDGE = 10

# The budget for comparing pairs of votes; samples beyond it are left out.
_COMPARISONS_PER_VOTE = 50
_MIN_COMPARISONS = 10**6

# For the fit of the members' skills.
_N_ITERATIONS = 30
_AGREEMENT_CEILING = 1.02  # above 1, so that a pair that always agrees still counts
_MIN_MEAN_AGREEMENT = 0.01  # keeps the starting skill positive
_PRIOR_WEIGHT = 1e-9
_EXCESS_AT_HALF_WEIGHT = 0.05

# Agreement counts as copying beyond this many standard errors, and beyond this part of
# the way from what the members' skills explain to total agreement.
_STANDARD_ERRORS_FOR_COPIES = 3
_TOLERATED_EXCESS = 0.3
_MIN_UNEXPLAINED = 0.05  # between two experts, that way is too short to measure by


class _MemberPairs(NamedTuple):
    """How far members agree. Each array has a value for each ordered pair of them."""

    first: Array
    second: Array
    agreement: Array  # like Cohen's kappa: 0 by chance, and 1 if they always agree
    n_effective: Array  # the shared samples on which chance would have them disagree
    are_identical: Array  # whether they cast the same votes on the same samples


def independence_and_skill(votes: csr_array, n_classes: int) -> tuple[Array, Array]:
    """Return each member's independence and skill, both from 0 to 1, without labels.

    Independent members agree beyond chance by the product of their skills. Pairs that
    agree far more are near copies: k exact ones each have the independence 1 / k.
    """
    n_members = votes.shape[1] // n_classes
    pairs = _measure_agreement(_subsample_for_speed(votes).tocoo(), n_classes)
    if pairs is None:
        return np.ones(n_members), np.ones(n_members)
    skill = _fit_skill(pairs, n_members)
    n_copies = np.bincount(pairs.first, _degree_of_copying(pairs, skill), n_members)
    return 1 / (1 + n_copies), skill


def _subsample_for_speed(votes: csr_array) -> csr_array:
    """Subsample the rows, so that comparing all pairs of their votes stays cheap."""
    n_samples = votes.shape[0]
    votes_per_sample = np.diff(votes.indptr)
    n_comparisons = max(1.0, (votes_per_sample**2.0).sum())
    budget = max(_COMPARISONS_PER_VOTE * votes.nnz, _MIN_COMPARISONS)
    n_kept = 1 + int(budget / n_comparisons * n_samples)
    return votes[reproducible_subsample(n_samples, n_kept)]


def _measure_agreement(votes: coo_array, n_classes: int) -> _MemberPairs | None:
    """Compare all pairs of members that share enough samples; None if none does.

    `votes` has a row per sample and the columns ``member * n_classes + class``.
    """
    shared = _count_matching_votes(votes, n_classes, key=votes.row).tocoo()
    is_comparable = (shared.row != shared.col) & (shared.data >= MIN_SAMPLES_TO_JUDGE)
    if not is_comparable.any():
        return None
    first, second = shared.row[is_comparable], shared.col[is_comparable]
    n_shared = shared.data[is_comparable]
    n_agreed = np.ravel(_count_agreements(votes, n_classes)[first, second])

    column_totals = np.bincount(votes.col, votes.data, votes.shape[1])
    class_counts = column_totals.reshape(-1, n_classes)  # a row per member
    n_votes = class_counts.sum(axis=1)
    chance = _chance_agreement(class_counts, first, second)
    # As in Cohen's kappa: agreements beyond chance, over the most there could be.
    n_effective = n_shared * (1 - chance)
    agreement = (n_agreed - n_shared * chance) / n_effective.clip(1)
    are_identical = n_agreed >= np.maximum(n_votes[first], n_votes[second])
    pairs = _MemberPairs(first, second, agreement, n_effective, are_identical)

    is_informative = n_effective >= 1
    if not is_informative.any():
        return None
    return _MemberPairs(*(values[is_informative] for values in pairs))


def _count_matching_votes(votes: coo_array, n_classes: int, key: Array) -> csr_array:
    """Count, for each two members, the pairs of their votes that have the same key.

    `key` has an integer for each stored vote. The result is (n_members, n_members).
    """
    member = votes.col // n_classes
    shape = key.max(initial=0) + 1, votes.shape[1] // n_classes
    votes_by_key = csr_array((votes.data, (key, member)), shape)
    return votes_by_key.T @ votes_by_key


def _count_agreements(votes: coo_array, n_classes: int) -> csr_array:
    """Count, for each two members, the samples to which they gave the same class."""
    sample_and_class = votes.row.astype(np.int64) * n_classes + votes.col % n_classes
    _, key = np.unique(sample_and_class, return_inverse=True)
    return _count_matching_votes(votes, n_classes, key).tocsr()


def _chance_agreement(class_counts: Array, first: Array, second: Array) -> Array:
    """Return an upper bound on how often members `first` and `second` agree by chance.

    `class_counts` is (n_members, n_classes). Chance agreement is the dot product of two
    members' class shares, which is at most the product of their norms.
    """
    norms = np.linalg.norm(class_counts, axis=1) / class_counts.sum(axis=1).clip(TINY)
    return norms[first] * norms[second]


def _fit_skill(pairs: _MemberPairs, n_members: int) -> Array:
    """Return each member's skill, fitted so that a pair's product is its agreement.

    The method is iteratively reweighted least squares. Pairs that agree more than their
    skills explain lose weight, so that copies do not pass for experts.
    """
    first, second, agreement = pairs.first, pairs.second, pairs.agreement
    # Two members who nearly always agree may be experts or copies. Other pairs tell.
    base_weights = pairs.n_effective * (_AGREEMENT_CEILING - agreement.clip(0, 1)) ** 2
    mean_agreement = np.average(agreement, weights=base_weights)
    typical_skill = np.sqrt(mean_agreement.clip(_MIN_MEAN_AGREEMENT))
    skill = np.full(n_members, typical_skill)
    weights = base_weights
    for _ in range(_N_ITERATIONS):
        # Regress each member's agreements on its partners' skills. Every pair is listed
        # both ways round, and the prior gives a member in no pair the typical skill.
        products = np.bincount(first, weights * agreement * skill[second], n_members)
        squares = np.bincount(first, weights * skill[second] ** 2, n_members)
        slope = (products + _PRIOR_WEIGHT * typical_skill) / (squares + _PRIOR_WEIGHT)
        skill = (skill + slope.clip(0, 1)) / 2  # a full step would oscillate
        excess = (agreement - skill[first] * skill[second]).clip(0)
        weights = base_weights / (1 + (excess / _EXCESS_AT_HALF_WEIGHT) ** 2)
    return skill


def _degree_of_copying(pairs: _MemberPairs, skill: Array) -> Array:
    """Rate each pair from 0, if skill explains its agreement, to 1 for exact copies."""
    explained = skill[pairs.first] * skill[pairs.second]
    # Allow for sampling error, unless the two cast the same votes on the same samples.
    standard_error = np.where(pairs.are_identical, 0.0, 1 / np.sqrt(pairs.n_effective))
    excess = pairs.agreement - explained - _STANDARD_ERRORS_FOR_COPIES * standard_error
    excess /= (1 - explained).clip(_MIN_UNEXPLAINED)  # 1 is now total agreement
    return ((excess - _TOLERATED_EXCESS) / (1 - _TOLERATED_EXCESS)).clip(0, 1)
