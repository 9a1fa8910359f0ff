"""Predict the true class from training rows whose ballots look alike."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from sklearn.utils import gen_batches

from ..._ballots import Ballots
from ..._ballots.kernels import one_hot
from ..._ballots.operations import in_chunks
from ..._ballots.points import Points, probabilities
from ..._utils.types import Array
from .._fixed.confidences import LogConfidence
from .._fixed.ranks import scaled_ranks
from .._training.evidence import Evidence
from .base import TrainedCombiner, are_interchangeable, side_by_side

_POOLED = (probabilities, LogConfidence(floor=1e-15), scaled_ranks)
# Rows are compared with only this many, so time grows linearly (Nystrom's method).
_N_LANDMARKS = 300
_ROWS_IN_CACHE = 512
_PENALTIES = np.array([0.03, 0.1, 0.3, 1, 3, 10])


class KernelStacker(TrainedCombiner, built_in=True):
    """Kernel ridge regression from ballots to classes. It undoes shared biases."""

    tally_name = "By rows with similar ballots"

    def learn(self, evidence: Evidence) -> None:
        """Scale the ballots' features, pick landmarks and fit the ridge regression."""
        self.pooled_ = are_interchangeable(evidence.ballots)
        self._voters_ = evidence.ballots.weights.any(axis=1)
        n_members, _, n_classes = evidence.ballots.shape
        n_features = (len(_POOLED) if self.pooled_ else n_members) * n_classes
        evidence = evidence.affordable(max(n_features, _N_LANDMARKS))
        ballots, counts = evidence.ballots, evidence.counts
        points = np.vstack([self._points(chunk) for chunk in in_chunks(ballots)])
        row_shares = counts / counts.sum()
        self._centre_ = row_shares @ points
        points -= self._centre_
        # Pooled columns differ in their units; members' probabilities do not.
        variance = row_shares @ points**2
        if not self.pooled_:
            variance = variance.mean()
        self._scale_ = (2 * points.shape[1] * (variance + 1e-12)) ** -0.5
        points *= self._scale_
        self._landmarks_ = _distinct_sample(points)
        targets = one_hot(evidence.truth, ballots.shape[2])
        self._priors_ = row_shares @ targets
        root_counts = np.sqrt(counts)[:, None]
        self._coef_ = _ridge(
            _similarity(points, self._landmarks_) * root_counts,
            _similarity(self._landmarks_, self._landmarks_),
            (targets - self._priors_) * root_counts,
            counts.sum(),
        )

    def _points(self, ballots: Ballots) -> Array:
        """Return the coordinates by which samples are compared, a row for each."""
        if self.pooled_:
            return np.hstack([ballots.mean_of(points) for points in _POOLED])
        # The mean of those present stands in for an absent member.
        present = ballots.weights[:, :, None] > 0
        mean = ballots.mean_of(probabilities)
        filled = np.where(present, probabilities(ballots), mean)[self._voters_]
        return side_by_side(np.sqrt(filled))

    def _tally(self, ballots: Ballots) -> Array:
        """Return the regression's prediction for each class, clipped at 0."""
        *_, centre, scale, landmarks, coef, priors = kernel_formula(self)
        points = (self._points(ballots) - centre) * scale
        batches = gen_batches(len(points), _ROWS_IN_CACHE)
        totals = np.vstack(
            [_similarity(points[batch], landmarks) @ coef for batch in batches]
        )
        return (totals + priors).clip(0)


class KernelFormula(NamedTuple):
    """What a trained `KernelStacker` computes."""

    pooled: tuple[Points, ...]  # the points whose means are read, if members are pooled
    voters: Any  # or else, a mask of the members that it reads
    centre: Array  # taken off a row's points, which are then multiplied by `scale`
    scale: Array
    landmarks: Array
    coef: Array  # from the similarity to each landmark, to each class
    priors: Array  # added to the result


def kernel_formula(stacker: KernelStacker) -> KernelFormula:
    """Return a fitted kernel stacker's coefficients."""
    return KernelFormula(
        _POOLED,
        stacker._voters_,
        stacker._centre_,
        stacker._scale_,
        stacker._landmarks_,
        stacker._coef_,
        stacker._priors_,
    )


def _distinct_sample(points: Array) -> Array:
    """Return the landmarks: a fixed random choice of points, no two alike."""
    shuffled = np.random.RandomState(0).permutation(len(points))
    drawn = points[shuffled[: 2 * _N_LANDMARKS]]
    distinct = {point.tobytes(): point for point in drawn.round(9)}
    return np.array(list(distinct.values())[:_N_LANDMARKS])


def _similarity(points: Array, landmarks: Array) -> Array:
    """Return ``exp(-distance**2)``, without the copies that `rbf_kernel` makes."""
    # With the squared lengths as two more columns, one product gives the distances.
    point_squares = np.einsum("nd,nd->n", points, points)
    landmark_squares = np.einsum("nd,nd->n", landmarks, landmarks)
    left = np.column_stack([points, point_squares, np.ones_like(point_squares)])
    right = np.column_stack(
        [2 * landmarks, -np.ones_like(landmark_squares), -landmark_squares]
    )
    exponent = left @ right.T
    return np.exp(exponent, out=exponent)


def _ridge(
    similarity: Array, among_landmarks: Array, targets: Array, n_rows: float
) -> Array:
    """Return the ridge coefficients of the landmarks, for the best penalty.

    Generalised cross-validation picks the penalty (Golub, Heath and Wahba, 1979).
    """
    metric = among_landmarks + 1e-6 * np.eye(len(among_landmarks))
    eigenvalues, eigenvectors = eigh(similarity.T @ similarity, metric)
    eigenvalues = eigenvalues.clip(0)
    projected_targets = eigenvectors.T @ (similarity.T @ targets)
    penalised = eigenvalues + _PENALTIES[:, None]
    explained = (
        (2 * penalised - eigenvalues)
        / penalised**2
        @ (projected_targets**2).sum(axis=1)
    )
    residual_dof = n_rows - (eigenvalues / penalised).sum(axis=1)
    gcv_errors = ((targets**2).sum() - explained) / residual_dof**2
    return eigenvectors @ (projected_targets / penalised[gcv_errors.argmin(), :, None])
