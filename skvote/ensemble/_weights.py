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
    ballots = evidence.ballots
    n_classes = ballots.shape[2]
    # Both have shape (n_members, n_samples). They hold the row's sample weight where
    # the member voted, and where it put the true class first (shared in a tie).
    voted = evidence.presence
    correct = voted * evidence.for_true_class(first_choices)
    n_correct = correct.sum(axis=1, keepdims=True)
    n_votes = voted.sum(axis=1, keepdims=True)
    member_weights = _samme_weight(n_correct, n_votes, n_classes)[:, 0]
    leave_one_out = _samme_weight(n_correct - correct, n_votes - voted, n_classes)
    leave_one_out *= ballots.weights > 0  # no vote, no weight
    weighted_ballots = ballots.with_weights(leave_one_out)
    return member_weights, replace(evidence, ballots=weighted_ballots)


def _samme_weight(n_correct: Array, n_votes: Array, n_classes: int) -> Array:
    """Return the log of the odds of a correct vote, relative to those of guessing."""
    # Add one pseudo-row per class, guessed at chance, to keep the odds finite.
    n_wrong = np.maximum(n_votes - n_correct, 0) + n_classes - 1
    # The two lower bounds of 1 matter only if there is a single class.
    odds = (n_correct + 1) * max(n_classes - 1, 1) / np.maximum(n_wrong, 1)
    return np.maximum(np.log(odds), _MIN_WEIGHT)
