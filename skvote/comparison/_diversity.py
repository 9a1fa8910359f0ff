"""How members differ, as plain functions on their choices and their ballots."""

import numpy as np
from scipy.sparse import csr_array

from .._ballots import Ballots
from .._ballots.operations import in_chunks
from .._utils.types import Array

MEASURES = ("disagreement", "double_fault", "q", "kappa")


def pairwise(answers: Array, measure: str) -> Array:
    """Return a diversity measure for each pair of members, on their shared samples.

    `answers` has shape (n_members, n_samples), and is -1 where a member did not vote.
    For "double_fault" and "q" it is 1 if right and 0 if wrong.
    """
    present = csr_array(answers >= 0, dtype=float)
    n_shared = (present @ present.T).toarray()
    # Per answer and pair (i, j): the fraction of shared samples on which both members
    # gave that answer, and on which member i did.
    both_gave, first_gave = [], []
    chance_agreement = np.zeros(n_shared.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        for answer in range(max(2, answers.max() + 1)):
            gave = csr_array(answers == answer, dtype=float)
            both_gave.append((gave @ gave.T).toarray() / n_shared)
            first_gave.append((gave @ present.T).toarray() / n_shared)
            chance_agreement += first_gave[-1] * first_gave[-1].T
        if measure == "disagreement":
            return np.maximum(1 - sum(both_gave), 0)
        if measure == "double_fault":
            return both_gave[0]
        if measure == "kappa":
            return (sum(both_gave) - chance_agreement) / (1 - chance_agreement)
        only_first = first_gave[1] - both_gave[1]
        concordant, discordant = both_gave[0] * both_gave[1], only_first * only_first.T
        return (concordant - discordant) / (concordant + discordant)


def kendall_w(ballots: Ballots) -> float:
    """Return Kendall's W of the members' class rankings, averaged over samples.

    Samples with fewer than two ballots, or with only all-tied ballots, are skipped.
    """
    by_chunk = []
    for chunk in in_chunks(ballots):
        is_present = chunk.weights > 0
        centred = (chunk.ranks - (chunk.shape[2] + 1) / 2) * is_present[:, :, None]
        # Mid-ranks spread less than distinct ones: that is the correction for ties.
        max_spread = is_present.sum(axis=0) * (centred**2).sum(axis=(0, 2))
        is_counted = (is_present.sum(axis=0) > 1) & (max_spread > 0)
        by_chunk.append(
            (centred.sum(axis=0) ** 2).sum(axis=1)[is_counted] / max_spread[is_counted]
        )
    values = np.concatenate(by_chunk)
    return float(values.mean()) if len(values) else np.nan
