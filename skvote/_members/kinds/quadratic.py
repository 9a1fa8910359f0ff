"""A quadratic discriminant, for classes that differ in their spread."""

import numpy as np
from numpy.random import RandomState

from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import Array
from .arrays import ClassStatistics, class_statistics, draw_informative_columns, softmax
from .base import ForestMember, Sample
from .layout import Rows, dense_columns

_QUADRATIC_COLUMNS = 32  # this bounds its work, however wide X is
# Added to each variance, so that columns which barely vary do not decide alone.
_QUADRATIC_RIDGE = 1e-2
# Rows are predicted in chunks that fit the CPU cache, unless those would be tiny.
_CACHE_BYTES, _SHORTEST_CHUNK = 2**19, 64


class QuadraticMember(ForestMember):
    """Quadratic discriminant analysis, shrunk towards the pooled covariance."""

    kind = "quadratic"

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Fit one Gaussian per class, and store each as a whitening transform."""
        X, truth, weight = train.rows.bounded, train.truth, train.weight
        columns = draw_informative_columns(X, truth, weight, _QUADRATIC_COLUMNS, rng)
        statistics = class_statistics(dense_columns(X, columns), truth, weight)
        covariances = _shrunk_covariances(statistics, truth)
        # One triangular matrix per class, which makes that class's covariance identity.
        whiten = np.linalg.inv(np.linalg.cholesky(covariances))
        whitened_means = np.einsum("cij,cj->ci", whiten, statistics.means)
        # A triangular matrix's determinant is the product of its diagonal.
        log_determinants = np.log(np.einsum("cii->ci", whiten)).sum(axis=1)

        self.columns_ = columns
        # `coef_` times a row with a 1 appended gives the row's whitened difference
        # from each class's mean.
        self.coef_ = np.c_[whiten.reshape(-1, len(columns)), -whitened_means.ravel()]
        # The log prior and the log of the Gaussian's peak density, up to a constant.
        self.intercept_ = np.log(statistics.sizes) + log_determinants

    def probabilities(self, rows: Rows) -> Array:
        """Return class posteriors, from each class's squared Mahalanobis distance."""
        X = rows.bounded
        n_rows = X.shape[0]
        n_classes, n_features = len(self.classes_), len(self.columns_)
        inputs = np.ones((n_rows, n_features + 1))  # the last column stays 1
        inputs[:, :-1] = dense_columns(X, self.columns_)
        distances = np.empty((n_classes, n_rows))
        bytes_per_row = FLOAT64_BYTES * n_classes * n_features  # of `whitened`
        chunk_size = max(_SHORTEST_CHUNK, _CACHE_BYTES // bytes_per_row)
        for start in range(0, n_rows, chunk_size):
            chunk = slice(start, start + chunk_size)
            # The rows' whitened differences from each class's mean.
            whitened = (self.coef_ @ inputs[chunk].T).reshape(n_classes, n_features, -1)
            np.einsum("ckn,ckn->cn", whitened, whitened, out=distances[:, chunk])
        return softmax(self.intercept_[:, None] - distances / 2)


def _shrunk_covariances(statistics: ClassStatistics, truth: Array) -> Array:
    """Return each class's covariance matrix, shrunk towards the pooled covariance.

    `truth` has each row's class index. The smaller a class, the more it is shrunk.
    """
    sizes, residuals = statistics.sizes, statistics.residuals
    n_features = residuals.shape[1]
    class_ends = np.bincount(truth).cumsum()
    residuals_by_class = np.split(residuals[truth.argsort()], class_ends[:-1])
    scatter = np.array([rows.T @ rows for rows in residuals_by_class])
    n_prior_rows = n_features / 2  # the weight of the pooled covariance
    scatter += n_prior_rows * scatter.sum(axis=0) / sizes.sum()
    covariances = scatter / (sizes + n_prior_rows)[:, None, None]
    covariances += _QUADRATIC_RIDGE * np.eye(n_features)
    return covariances
