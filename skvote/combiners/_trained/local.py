"""Lean towards the members that do well near a sample."""

import numpy as np

from ..._ballots import Ballots
from ..._ballots.points import first_choices, probabilities
from ..._utils.types import Array
from .._training.evidence import Evidence
from .._training.neighbours import Neighbours, features_of
from .base import TrainedCombiner

# The search slows down as the stored rows grow in number, so only this many are kept.
_MOST_ROWS = 4000
_N_NEIGHBORS, _SHARPNESS = 10, 10.0


class LocalWeights(Neighbours, TrainedCombiner, built_in=True):
    """A soft `DynamicSelection`: a member's weight grows with its accuracy nearby."""

    tally_name = "Mean, weighted by accuracy nearby"

    def learn(self, evidence: Evidence) -> None:
        evidence = evidence.affordable(0).at_most(_MOST_ROWS)
        self._index_rows(features_of(evidence.ballots), _N_NEIGHBORS)
        right = evidence.for_true_class(first_choices)
        self._tries_ = evidence.presence.T.astype(np.float32, order="C")
        self._hits_ = (right.T * self._tries_).astype(np.float32, order="C")

    def _tally(self, ballots: Ballots) -> Array:
        near = self._nearest(features_of(ballots))
        hits = self._hits_[near].sum(axis=1, dtype=np.float64).T
        tries = self._tries_[near].sum(axis=1, dtype=np.float64).T
        # One made-up row, on which a member is as good as all, damps small counts.
        accuracy = (hits + hits.sum(axis=0) / tries.sum(axis=0)) / (tries + 1)
        weights = ballots.weights * np.exp(_SHARPNESS * accuracy)
        return ballots.with_weights(weights).mean_of(probabilities)
