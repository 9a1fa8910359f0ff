"""Combine votes by looking up what they meant before."""

import numpy as np

from ..._ballots import Ballots, Outcome, TieBreak
from ..._utils.types import Array
from .._base import Combiner
from .._names import get_fixed_rule
from .._training.evidence import Evidence
from .base import TrainedCombiner, is_complete, side_by_side


class BehaviorKnowledgeSpace(TrainedCombiner, name="bks", built_in=True):
    """The class that was most often true for this very tuple of votes wins.

    It suits a few members and much data, as the number of tuples grows fast. It
    learns from rows on which every member voted, so a bag holds a quarter of its
    rows out for it. Weights only say who is present, except in the fallback.

    Parameters
    ----------
    fallback : Combiner or str, default="sum"
        The fixed rule that decides tuples not seen in training.

    Attributes
    ----------
    counts_ : ndarray of shape (n_tuples, n_classes)
        How often each class was true for each tuple seen.

    References
    ----------
    Y. S. Huang and C. Y. Suen, "The behavior-knowledge space method for
    combination of multiple classifiers", CVPR 1993.

    Examples
    --------
    Here the truth is 1 just when the two members disagree.

    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import BehaviorKnowledgeSpace
    >>> ballots = Ballots.from_labels([[0, 0, 1, 1], [0, 1, 0, 1]])
    >>> vote(ballots, BehaviorKnowledgeSpace().fit(ballots, [0, 1, 1, 0])).winner
    array([0, 1, 1, 0])
    """

    tally_name = "True classes after these votes in training"
    fallback_note = "These votes never occurred in training, so {} decides"
    needs_every_member = True
    _tuples_: Array  # the sorted keys of the tuples seen, one for each row of `counts_`

    def __init__(self, fallback: Combiner | str = "sum") -> None:
        self.fallback = fallback

    def learn(self, evidence: Evidence) -> None:
        """Count how often each class is true for each distinct tuple of votes."""
        if not is_complete(evidence.ballots):
            raise ValueError(
                "BehaviorKnowledgeSpace needs every member's vote on each row, but "
                "some members are absent from some rows, as in out-of-bag ballots."
            )
        keys = _vote_keys(evidence.ballots)
        self._tuples_, tuple_index = np.unique(keys, return_inverse=True)
        row_weights = evidence.presence.max(axis=0)  # the sample weights, or ones
        self.counts_ = np.zeros((len(self._tuples_), evidence.ballots.shape[2]))
        np.add.at(self.counts_, (tuple_index, evidence.truth), row_weights)

    def _training_counts(self, ballots: Ballots) -> Array:
        """Return how often each class was true in training after each sample's votes.

        The counts are all 0 for a tuple of votes that never occurred.
        """
        keys = _vote_keys(ballots)
        # Without the last known key, a key beyond it still gets an index in bounds.
        tuple_index = np.searchsorted(self._tuples_[:-1], keys)
        is_seen = self._tuples_[tuple_index] == keys
        return self.counts_[tuple_index] * is_seen[:, None]

    def _tally(self, ballots: Ballots) -> Array:
        """Return the class counts for known votes, and else the fallback's tally."""
        counts = self._training_counts(ballots)
        is_seen = counts.any(axis=1, keepdims=True)
        return np.where(is_seen, counts, self.rule_for_undecided().tally(ballots))

    def find_undecided(
        self, ballots: Ballots, ties: TieBreak, picked: Outcome
    ) -> Array:
        return self._training_counts(ballots).sum(axis=1) == 0

    def rule_for_undecided(self) -> Combiner:
        return get_fixed_rule(self.fallback, "fallback")


def _vote_keys(ballots: Ballots) -> Array:
    """Pack each sample's first choices, ties included, into a sortable byte string."""
    chosen = (ballots.first_choices > 0) & (ballots.weights > 0)[:, :, None]
    packed = np.ascontiguousarray(np.packbits(side_by_side(chosen), axis=1))
    return packed.view(f"S{packed.shape[1]}")[:, 0]
