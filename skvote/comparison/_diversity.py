"""Measures of how much the members differ in their predictions and rankings."""

import numpy as np
from scipy.sparse import csr_array

from .._ballots import Ballots
from .._ballots.operations import in_chunks
from .._utils.types import Array

MEASURES = ("disagreement", "double_fault", "q", "kappa")


def pairwise_diversity(answers: Array, measure: str) -> Array:
    """Return one of `MEASURES` for each pair of members, on the samples both answered.

    `answers` has shape (n_members, n_samples), and is -1 where a member did not vote.
    Elsewhere it is 1 if right and 0 if wrong; "disagreement" and "kappa" also accept
    class indices. The result has shape (n_members, n_members).
    """
    with np.errstate(divide="ignore", invalid="ignore"):  # undefined measures are NaN
        both_gave, first_gave = _answer_shares(answers)
        if measure == "disagreement":
            return np.maximum(1 - sum(both_gave), 0)
        if measure == "kappa":
            chance_agreement = sum(share * share.T for share in first_gave)
            return np.divide(sum(both_gave) - chance_agreement, 1 - chance_agreement)
        both_wrong, both_right = both_gave
        if measure == "double_fault":
            return both_wrong
        # Yule's Q.
        only_first_right = first_gave[1] - both_right
        concordant = both_wrong * both_right
        discordant = only_first_right * only_first_right.T
        return (concordant - discordant) / (concordant + discordant)


def _answer_shares(answers: Array) -> tuple[list[Array], list[Array]]:
    """Return how often both members of a pair gave each answer, and how often one did.

    `answers` has shape (n_members, n_samples), and is -1 where a member did not vote.
    Among the samples that members i and j both answered, `both_gave[a][i, j]` is the
    share on which both answered a, and `first_gave[a][i, j]` that on which i did.
    """
    answered = csr_array(answers >= 0, dtype=float)
    n_shared = (answered @ answered.T).toarray()
    both_gave, first_gave = [], []
    n_answers = max(2, answers.max() + 1)  # 0 and 1 have tables, even if never given
    for answer in range(n_answers):
        gave = csr_array(answers == answer, dtype=float)
        both_gave.append((gave @ gave.T).toarray() / n_shared)
        first_gave.append((gave @ answered.T).toarray() / n_shared)
    return both_gave, first_gave


def kendall_w(ballots: Ballots) -> float:
    """Return Kendall's W of the members' class rankings, averaged over samples.

    Samples with fewer than two ballots, or with only all-tied ballots, are skipped.
    """
    w_by_chunk = []
    for chunk in in_chunks(ballots):
        n_classes = chunk.shape[2]
        has_voted = chunk.weights > 0
        n_voters = has_voted.sum(axis=0)
        mean_rank = (n_classes + 1) / 2
        # Shape (n_members, n_samples, n_classes); 0 for a member that did not vote.
        deviations = (chunk.ranks - mean_rank) * has_voted[:, :, None]
        # W is the spread of the classes' rank sums, over that under full agreement.
        # Mid-ranks spread less than distinct ones: that is the correction for ties.
        spread = (deviations.sum(axis=0) ** 2).sum(axis=1)
        max_spread = n_voters * (deviations**2).sum(axis=(0, 2))
        is_defined = (n_voters > 1) & (max_spread > 0)
        w_by_chunk.append(spread[is_defined] / max_spread[is_defined])
    w_by_sample = np.concatenate(w_by_chunk)
    return float(w_by_sample.mean()) if len(w_by_sample) else np.nan
