"""Turn any rule's support into probabilities."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from ..._utils.types import Array
from .._trained.blend import LINEAR_TERM_SCALE
from .blend_solvers import fit_softmax

SUPPORT_FLOOR = 1e-4  # keeps the logarithm finite


class Calibration(NamedTuple):
    """Maps support to probabilities, by a softmax of the support and its logarithm."""

    slopes: Array
    offsets: Array

    @classmethod
    def fit(cls, support: Array, truth: Array, counts: Array) -> Self:
        """Fit to each row's true class; `counts` is how many times the row counts."""
        return cls(*fit_softmax(_softmax_terms(support), truth, counts))

    def __call__(self, support: Array) -> Array:
        """Return the calibrated probabilities: (n_samples, n_classes)."""
        logits = np.tensordot(self.slopes, _softmax_terms(support), axes=1).T
        logits += self.offsets
        return softmax(logits, axis=1)


def _softmax_terms(support: Array) -> Array:
    """Stack the log support and the scaled support: (2, n_classes, n_samples)."""
    return np.stack([np.log(support.T + SUPPORT_FLOOR), LINEAR_TERM_SCALE * support.T])
