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
    """One normal distribution for each class. Small classes borrow the common shape."""

    kind = "quadratic"

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        X, truth, weight = train.rows.bounded, train.truth, train.weight
        self.columns_ = promising_columns(X, truth, weight, _QUADRATIC_COLUMNS, rng)
        own, width = dense_columns(X, self.columns_), len(self.columns_)
        sizes, means, residuals = by_class(own, truth, weight)
        ends = np.bincount(truth).cumsum()[:-1]
        scatter = np.array(
            [r.T @ r for r in np.split(residuals[truth.argsort()], ends)]
        )
        borrowed = width / 2  # rows' worth of the shape that all classes share
        scatter += borrowed * scatter.sum(axis=0) / sizes.sum()
        spread = scatter / (sizes + borrowed)[:, None, None]
        spread += _QUADRATIC_RIDGE * np.eye(width)
        whiten = np.linalg.inv(np.linalg.cholesky(spread))
        # Times a row and a 1, this gives its whitened difference from each class's
        # mean.
        centres = np.einsum("cij,cj->ci", whiten, means)
        self.coef_ = np.c_[whiten.reshape(-1, width), -centres.ravel()]
        self.intercept_ = np.log(sizes) + np.log(np.einsum("cii->ci", whiten)).sum(1)

    def probabilities(self, rows: Rows) -> Array:
        X = rows.bounded
        own = np.ones((X.shape[0], len(self.columns_) + 1))
        own[:, :-1] = dense_columns(X, self.columns_)
        distances = np.empty((len(self.classes_), len(own)))
        step = max(64, _CACHE_BYTES // (8 * len(self.coef_)))
        for start in range(0, len(own), step):
            run = slice(start, start + step)
            white = self.coef_ @ own[run].T
            white = white.reshape(len(distances), len(self.columns_), -1)
            np.einsum("ckn,ckn->cn", white, white, out=distances[:, run])
        return softmax(self.intercept_[:, None] - distances / 2)
