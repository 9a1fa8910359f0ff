"""Weight members by their accuracy on held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._ballots.points import first_choices
from .._utils.types import Array
from ..combiners._training.evidence import Evidence

# The weight of a member no better than chance. Positive, so that some member votes.
_MIN_WEIGHT = 1e-3


def is_oob(weights: Any) -> bool:
    """Return True for the string "oob". Unlike ==, this is safe for arrays."""
    return isinstance(weights, str) and weights == "oob"


def weigh_by_accuracy(evidence: Evidence) -> tuple[Array, Evidence]:
    """Return a weight per member, and the evidence with leave-one-out weights.

    The weight is ``log(p / (1 - p)) + log(n_classes - 1)`` for accuracy p, as in SAMME
    (Zhu, Zou, Rosset and Hastie, 2009). In the returned evidence (the held-out
    ballots), each row's weights are computed from the other rows only, so that scores
    on the evidence are not optimistic.
    """
    ballots, voted = evidence.ballots, evidence.presence
    n_classes = ballots.shape[2]
    correct = voted * evidence.for_true_class(first_choices)

    def log_odds(n_correct: Array, n_votes: Array) -> Array:
        # Add one pseudo-row per class, guessed at chance, to keep the odds finite.
        n_wrong = np.maximum(n_votes - n_correct, 0) + n_classes - 1
        odds = (n_correct + 1) * max(n_classes - 1, 1) / np.maximum(n_wrong, 1)
        return np.maximum(np.log(odds), _MIN_WEIGHT)

    n_correct = correct.sum(axis=1, keepdims=True)
    n_votes = voted.sum(axis=1, keepdims=True)
    leave_one_out_weights = log_odds(n_correct - correct, n_votes - voted) * (
        ballots.weights > 0
    )
    weighted_evidence = replace(
        evidence, ballots=ballots.with_weights(leave_one_out_weights)
    )
    return log_odds(n_correct, n_votes)[:, 0], weighted_evidence
