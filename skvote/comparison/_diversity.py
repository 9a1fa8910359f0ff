"""How members differ, as plain functions on their choices and their ballots."""

import numpy as np
from scipy.sparse import csr_array

from .._ballots import Ballots
from .._ballots.operations import in_chunks
from .._utils.types import Array

MEASURES = ("disagreement", "double_fault", "q", "kappa")


def pairwise(answers: Array, measure: str) -> Array:
    """Compare all pairs of members on the samples that both of them answered.

    `answers` is -1 for a gap. For "double_fault" and "q" it is 1 if right, 0 if wrong.
    """
    present = csr_array(answers >= 0, dtype=float)
    n_shared = (present @ present.T).toarray()
    # For each answer, the share of samples on which both gave it, and the first did.
    both, first = [], []
    by_chance = np.zeros(n_shared.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        for answer in range(max(2, answers.max() + 1)):
            gave = csr_array(answers == answer, dtype=float)
            both.append((gave @ gave.T).toarray() / n_shared)
            first.append((gave @ present.T).toarray() / n_shared)
            by_chance += first[-1] * first[-1].T
        if measure == "disagreement":
            return np.maximum(1 - sum(both), 0)
        if measure == "double_fault":
            return both[0]
        if measure == "kappa":
            return (sum(both) - by_chance) / (1 - by_chance)
        only_first = first[1] - both[1]
        alike, unlike = both[0] * both[1], only_first * only_first.T
        return (alike - unlike) / (alike + unlike)


def kendall_w(ballots: Ballots) -> float:
    """Return the mean over samples of the members' concordance on the classes' order.

    Samples count if they have two ballots or more, and one of those has a preference.
    """
    by_chunk = []
    for chunk in in_chunks(ballots):
        present = chunk.weights > 0
        centred = (chunk.ranks - (chunk.shape[2] + 1) / 2) * present[:, :, None]
        # Mid-ranks spread less than distinct ones: that is the correction for ties.
        most = present.sum(axis=0) * (centred**2).sum(axis=(0, 2))
        counted = (present.sum(axis=0) > 1) & (most > 0)
        by_chunk.append((centred.sum(axis=0) ** 2).sum(axis=1)[counted] / most[counted])
    values = np.concatenate(by_chunk)
    return float(values.mean()) if len(values) else np.nan
