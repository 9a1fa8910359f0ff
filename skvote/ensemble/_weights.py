"""Weigh members by their accuracy on rows that they never saw."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._ballots.points import first_choices
from .._utils.types import Array
from ..combiners._training.evidence import Evidence

# What a member no better than chance keeps, so that somebody always votes.
_TOKEN_WEIGHT = 1e-3


def is_oob(weights: Any) -> bool:
    """Return True for the string "oob". Unlike ==, this is safe for arrays."""
    return isinstance(weights, str) and weights == "oob"


def weigh_by_accuracy(evidence: Evidence) -> tuple[Array, Evidence]:
    """Return each member's weight, and the evidence weighted without hindsight.

    The weight is ``log(p / (1 - p)) + log(n_classes - 1)`` for accuracy p, as in
    SAMME (Zhu, Zou, Rosset and Hastie, 2009). On each row of the evidence it is
    worked out from the other rows, so that scores on the evidence stay honest.
    """
    ballots, tried = evidence.ballots, evidence.presence
    n_classes = ballots.shape[2]
    right = tried * evidence.for_true_class(first_choices)

    def log_odds(hits: Array, tries: Array) -> Array:
        # One made-up row per class, guessed at random, keeps the odds finite.
        misses = np.maximum(tries - hits, 0) + n_classes - 1
        odds = (hits + 1) * max(n_classes - 1, 1) / np.maximum(misses, 1)
        return np.maximum(np.log(odds), _TOKEN_WEIGHT)

    hits = right.sum(axis=1, keepdims=True)
    tries = tried.sum(axis=1, keepdims=True)
    per_row = log_odds(hits - right, tries - tried) * (ballots.weights > 0)
    weighted = replace(evidence, ballots=ballots.with_weights(per_row))
    return log_odds(hits, tries)[:, 0], weighted
