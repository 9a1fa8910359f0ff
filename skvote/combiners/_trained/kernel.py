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

# Of a bag's members, only the means of these points are read.
_POOLED_POINTS = (probabilities, LogConfidence(floor=1e-15), scaled_ranks)
# Rows are compared with only this many, so time grows linearly (Nystrom's method).
_N_LANDMARKS = 300
_LANDMARK_DECIMALS = 9
_BATCH_SIZE = 512  # so that a batch's similarities stay in the processor's cache
_PENALTIES = np.array([0.03, 0.1, 0.3, 1, 3, 10])
_VARIANCE_FLOOR = 1e-12  # for a constant column
_JITTER = 1e-6  # keeps the landmarks' kernel matrix positive definite


class KernelStacker(TrainedCombiner, built_in=True):
    """Kernel ridge regression from ballots to classes. It undoes shared biases."""

    tally_name = "By rows with similar ballots"

    def learn(self, evidence: Evidence) -> None:
        """Regress the true class on the similarity of ballots to some landmark rows."""
        self.pooled_ = are_interchangeable(evidence.ballots)
        self._voters_ = evidence.ballots.weights.any(axis=1)
        n_members, _, n_classes = evidence.ballots.shape
        n_coordinates = (len(_POOLED_POINTS) if self.pooled_ else n_members) * n_classes
        # Subsample, so that the coordinates and the similarities each fit in memory.
        evidence = evidence.affordable(max(n_coordinates, _N_LANDMARKS))
        chunks = in_chunks(evidence.ballots)
        coordinates = np.vstack([self._coordinates(chunk) for chunk in chunks])
        self._standardise_in_place(coordinates, evidence.counts)
        self._landmarks_ = _draw_landmarks(coordinates)
        targets = one_hot(evidence.truth, n_classes)
        self._fit_regression(coordinates, targets, evidence.counts)

    def _standardise_in_place(self, coordinates: Array, counts: Array) -> None:
        """Learn and apply a centre and a scale, with each row weighted by its count.

        Afterwards the mean squared distance between two rows is 1.
        """
        row_shares = counts / counts.sum()
        self._centre_ = row_shares @ coordinates
        coordinates -= self._centre_
        variance = row_shares @ coordinates**2
        if not self.pooled_:  # outside a bag, the columns are alike and share one scale
            variance = variance.mean()
        n_columns = coordinates.shape[1]
        self._scale_ = (2 * n_columns * (variance + _VARIANCE_FLOOR)) ** -0.5
        coordinates *= self._scale_

    def _fit_regression(
        self, coordinates: Array, targets: Array, counts: Array
    ) -> None:
        """Regress one-hot `targets`, less their mean, on similarity to landmarks."""
        self._priors_ = (counts / counts.sum()) @ targets
        # Scaling a row by the root of its count weights its squared error by the count.
        root_counts = np.sqrt(counts)[:, None]
        self._coef_ = _fit_kernel_ridge(
            row_kernel=_similarity(coordinates, self._landmarks_) * root_counts,
            landmark_kernel=_similarity(self._landmarks_, self._landmarks_),
            targets=(targets - self._priors_) * root_counts,
            n_rows=counts.sum(),
        )

    def _coordinates(self, ballots: Ballots) -> Array:
        """Return the coordinates by which samples are compared, a row for each."""
        if self.pooled_:  # a bag's members are interchangeable: read only their means
            return np.hstack([ballots.mean_of(points) for points in _POOLED_POINTS])
        # The mean of those present stands in for an absent member.
        is_present = ballots.weights[:, :, None] > 0
        mean = ballots.mean_of(probabilities)
        filled = np.where(is_present, probabilities(ballots), mean)
        filled = filled[self._voters_]  # only the members that voted in training
        return side_by_side(np.sqrt(filled))  # roots give the Hellinger distance

    def _tally(self, ballots: Ballots) -> Array:
        """Return the regression's prediction for each class, clipped at 0."""
        coordinates = (self._coordinates(ballots) - self._centre_) * self._scale_
        deviations_from_priors = np.vstack(
            [
                _similarity(coordinates[batch], self._landmarks_) @ self._coef_
                for batch in gen_batches(len(coordinates), _BATCH_SIZE)
            ]
        )
        return (deviations_from_priors + self._priors_).clip(0)


class KernelFormula(NamedTuple):
    """What a trained `KernelStacker` computes."""

    pooled: tuple[Points, ...]  # the points whose means are read, if members are pooled
    voters: Any  # or else, a mask of the members that it reads
    centre: Array  # taken off a row's coordinates, which are then multiplied by `scale`
    scale: Array
    landmarks: Array
    coef: Array  # from the similarity to each landmark, to each class
    priors: Array  # added to the result


def kernel_formula(stacker: KernelStacker) -> KernelFormula:
    """Return a fitted kernel stacker's coefficients."""
    return KernelFormula(
        pooled=_POOLED_POINTS,
        voters=stacker._voters_,
        centre=stacker._centre_,
        scale=stacker._scale_,
        landmarks=stacker._landmarks_,
        coef=stacker._coef_,
        priors=stacker._priors_,
    )


def _draw_landmarks(rows: Array) -> Array:
    """Return a reproducible random sample of distinct rows, to compare others with."""
    shuffled = np.random.RandomState(0).permutation(len(rows))
    drawn = rows[shuffled[: 2 * _N_LANDMARKS]]  # with spares, as duplicates drop out
    # Rows that differ only by rounding errors make one landmark.
    distinct = {row.tobytes(): row for row in drawn.round(_LANDMARK_DECIMALS)}
    return np.array(list(distinct.values())[:_N_LANDMARKS])


def _similarity(rows: Array, landmarks: Array) -> Array:
    """Return ``exp(-distance**2)``, without the copies that `rbf_kernel` makes."""
    # With the squared lengths as two more columns, one product gives the exponent:
    # 2 * row @ landmark - |row|**2 - |landmark|**2.
    row_squares = np.einsum("nd,nd->n", rows, rows)
    landmark_squares = np.einsum("nd,nd->n", landmarks, landmarks)
    left = np.column_stack([rows, row_squares, np.ones_like(row_squares)])
    right = np.column_stack(
        [2 * landmarks, -np.ones_like(landmark_squares), -landmark_squares]
    )
    exponent = left @ right.T
    return np.exp(exponent, out=exponent)


def _fit_kernel_ridge(
    row_kernel: Array, landmark_kernel: Array, targets: Array, n_rows: float
) -> Array:
    """Return ridge coefficients, (n_landmarks, n_classes), for the best penalty.

    `row_kernel` is each row's similarity to each landmark, and `landmark_kernel` that
    among the landmarks. `n_rows` is the rows' total weight. The penalty is picked by
    generalised cross-validation (Golub, Heath and Wahba, 1979).
    """
    # In this eigenbasis the ridge is diagonal, so all penalties are solved at once.
    penalty_matrix = landmark_kernel + _JITTER * np.eye(len(landmark_kernel))
    eigenvalues, eigenvectors = eigh(row_kernel.T @ row_kernel, penalty_matrix)
    eigenvalues = eigenvalues.clip(0)
    projected_targets = eigenvectors.T @ (row_kernel.T @ targets)
    penalised = eigenvalues + _PENALTIES[:, None]  # (n_penalties, n_landmarks)
    # How far the fit lowers the squared error, per unit of squared projection.
    error_reduction = (2 * penalised - eigenvalues) / penalised**2
    explained = error_reduction @ (projected_targets**2).sum(axis=1)
    residual_dof = n_rows - (eigenvalues / penalised).sum(axis=1)
    gcv_errors = ((targets**2).sum() - explained) / residual_dof**2
    best = gcv_errors.argmin()
    return eigenvectors @ (projected_targets / penalised[best, :, None])
