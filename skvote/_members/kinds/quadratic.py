"""A quadratic discriminant, for classes that differ in their spread."""

import numpy as np
from numpy.random import RandomState

from ..._utils.types import Array
from .arrays import by_class, promising_columns, softmax
from .base import ForestMember, Sample
from .layout import Rows, dense_columns

_QUADRATIC_COLUMNS = 32  # this bounds its work, however wide X is
# Added to each variance, so that columns which barely vary do not decide alone.
_QUADRATIC_RIDGE = 1e-2
_CACHE_BYTES = 2**19


class QuadraticMember(ForestMember):
    """Quadratic discriminant analysis, shrunk towards the pooled covariance."""

    kind = "quadratic"

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Fit one Gaussian per class, and store each as a whitening transform."""
        X, truth, weight = train.rows.bounded, train.truth, train.weight
        self.columns_ = promising_columns(X, truth, weight, _QUADRATIC_COLUMNS, rng)
        values = dense_columns(X, self.columns_)
        n_features = len(self.columns_)
        sizes, means, residuals = by_class(values, truth, weight)
        ends = np.bincount(truth).cumsum()[:-1]
        scatter = np.array(
            [
                class_residuals.T @ class_residuals
                for class_residuals in np.split(residuals[truth.argsort()], ends)
            ]
        )
        n_prior_rows = n_features / 2  # the weight of the pooled covariance
        scatter += n_prior_rows * scatter.sum(axis=0) / sizes.sum()
        covariances = scatter / (sizes + n_prior_rows)[:, None, None]
        covariances += _QUADRATIC_RIDGE * np.eye(n_features)
        whiten = np.linalg.inv(np.linalg.cholesky(covariances))
        # `coef_` times a row with a 1 appended gives the row's whitened difference
        # from each class's mean.
        centres = np.einsum("cij,cj->ci", whiten, means)
        self.coef_ = np.c_[whiten.reshape(-1, n_features), -centres.ravel()]
        self.intercept_ = np.log(sizes) + np.log(np.einsum("cii->ci", whiten)).sum(
            axis=1
        )

    def probabilities(self, rows: Rows) -> Array:
        """Return class posteriors, from each class's squared Mahalanobis distance."""
        X = rows.bounded
        inputs = np.ones((X.shape[0], len(self.columns_) + 1))
        inputs[:, :-1] = dense_columns(X, self.columns_)
        distances = np.empty((len(self.classes_), len(inputs)))
        chunk_size = max(64, _CACHE_BYTES // (8 * len(self.coef_)))
        for start in range(0, len(inputs), chunk_size):
            chunk = slice(start, start + chunk_size)
            whitened = self.coef_ @ inputs[chunk].T
            whitened = whitened.reshape(len(distances), len(self.columns_), -1)
            np.einsum("ckn,ckn->cn", whitened, whitened, out=distances[:, chunk])
        return softmax(self.intercept_[:, None] - distances / 2)
