"""Find the factors on the classes' probabilities that give the best score."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ..._ballots.kernels import one_hot
from ..._utils.types import Array
from .calibration import Calibration

# Probabilities are divided by the classes' shares to one of these powers.
_POWERS = (0, 0.25, 0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.5, -0.5)
# A class's own factor is then moved by these steps, on a logarithmic scale.
_STEPS = (2, 0.6, 0.2, 0.06)
_MOST_MOVES = 4  # of each size, in one direction
_MOST_CLASSES = 20  # only so many of the rarest classes are moved
# With this many rows in the rarest class, true labels count as much as expected ones.
_ROWS_FOR_HALF_TRUST = 300


def tune_factors(
    support: Array, truth: Array, weight: Array, score: Callable[[Array], float]
) -> Array:
    """Return the factor on each class's probability that maximises `score`.

    `score` takes a confusion matrix. Scores on rare classes are noisy, so the true
    labels are mixed with calibrated probabilities. The search first tries powers of the
    class frequencies, then adjusts one class at a time.
    """
    n_rows, n_classes = support.shape
    sizes = np.bincount(truth, minlength=n_classes)
    observed = one_hot(truth, n_classes) * weight[:, None]
    log_support = np.log(support + 1e-12)
    calibration = Calibration.fit(support, truth, weight / weight.mean())
    expected = calibration(support) * weight[:, None]
    min_class_size = sizes[sizes > 0].min()
    trust = min_class_size / (min_class_size + _ROWS_FOR_HALF_TRUST)
    smoothed = trust * observed + (1 - trust) * expected

    def score_of(offsets: Array, labels: Array = smoothed) -> float:
        """Score the predictions made with these offsets on the log support."""
        winner = (log_support + offsets).argmax(axis=1)
        entries = np.ones(n_rows), (winner, np.arange(n_rows))
        confusion = (csr_array(entries, (n_classes, n_rows)) @ labels).T
        return np.nan_to_num(score(confusion), nan=-np.inf)

    # A class without rows gets the factor of the commonest class.
    totals = observed.sum(axis=0)
    rarity = -np.log(np.where(totals > 0, totals, totals.max()) / totals.max())
    best_offsets = max((power * rarity for power in _POWERS), key=score_of)
    rarest_first = [
        column for column in totals.argsort(kind="stable") if totals[column]
    ]
    # Only the factors' ratios matter, so the commonest class stays where it is.
    for column in rarest_first[:-1][:_MOST_CLASSES]:
        moved = _climb(best_offsets, column, score_of)
        # Keep a move only if the true labels and the expected ones both call for it.
        if (moved != best_offsets).any() and all(
            score_of(moved, labels) > score_of(best_offsets, labels)
            for labels in (observed, expected)
        ):
            best_offsets = moved
    return np.exp(best_offsets - best_offsets.min())


def _climb(offsets: Array, column: int, score_of: Callable[[Array], float]) -> Array:
    """Move one offset up or down, in ever smaller steps, while the score rises."""
    direction = np.zeros(len(offsets))
    direction[column] = 1
    best_score = score_of(offsets)
    for step in _STEPS:
        score_before_step = best_score
        for move in (step * direction, -step * direction):
            for _ in range(_MOST_MOVES):
                new_score = score_of(offsets + move)
                if new_score <= best_score:
                    break
                offsets = offsets + move
                best_score = new_score
            if best_score > score_before_step:  # the other way leads back
                break
    return offsets
