"""Measure how far the members differ on each sample."""

import numpy as np
from scipy.special import entr

from .._ballots import Ballots
from .._ballots.kernels import normalise_rows
from .._ballots.operations import holds_labels, in_chunks
from .._ballots.points import cacheable, probabilities
from .._utils.types import Array


@cacheable
def entropy_terms(ballots: Ballots) -> Array:
    """Give each class its part in the ballot's entropy."""
    return entr(probabilities(ballots))


def disagreement_of(ballots: Ballots) -> Array:
    """Return the entropy of the mean ballot minus the mean entropy, per sample.

    A sample without votes gets NaN.
    """
    disagreement = np.full(ballots.shape[1], np.nan)
    rows_with_votes = np.flatnonzero(ballots.total_weight)
    if len(rows_with_votes):
        chunks = in_chunks(ballots.take(rows_with_votes))
        by_chunk = [_disagreement_by_class(chunk).sum(axis=1) for chunk in chunks]
        disagreement[rows_with_votes] = np.concatenate(by_chunk)
    return disagreement.clip(0)  # rounding may give tiny negative values


def _disagreement_by_class(ballots: Ballots) -> Array:
    """Return each class's part in the disagreement: shape (n_samples, n_classes)."""
    if holds_labels(ballots):
        return entr(normalise_rows(ballots.votes))
    return entr(ballots.mean_of(probabilities)) - ballots.mean_of(entropy_terms)
