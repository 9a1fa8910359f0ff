"""A combiner that is kept only because blends stored in format 2 may hold one."""

import numpy as np

from .._ballots import Ballots
from .._ballots.points import probabilities
from .._utils.types import Array
from ..combiners._trained.base import TrainedCombiner
from ..combiners._training.neighbours import Neighbours, features_of

# How steeply a member's weight grows with its local accuracy.
_SHARPNESS = 10.0


class LocalWeights(Neighbours, TrainedCombiner, built_in=True):
    """A soft `DynamicSelection`: a member's weight grows with its accuracy nearby."""

    tally_name = "Mean, weighted by accuracy nearby"
    _reads_features = True
    # For each stored row and member: whether it voted, and whether it was right.
    _tries_: Array
    _hits_: Array

    def _tally(self, ballots: Ballots) -> Array:
        """Average the members' probabilities, weighted by accuracy on nearby rows."""
        neighbours = self._nearest(features_of(ballots))
        # Each member's record on each sample's neighbours: (n_members, n_samples).
        n_correct = self._hits_[neighbours].sum(axis=1, dtype=np.float64).T
        n_votes = self._tries_[neighbours].sum(axis=1, dtype=np.float64).T
        # Smooth small counts with one pseudo-row at the accuracy over all members.
        overall_accuracy = n_correct.sum(axis=0) / n_votes.sum(axis=0)
        accuracy = (n_correct + overall_accuracy) / (n_votes + 1)
        weights = ballots.weights * np.exp(_SHARPNESS * accuracy)
        return ballots.with_weights(weights).mean_of(probabilities)
