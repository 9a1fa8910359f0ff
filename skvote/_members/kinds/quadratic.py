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
        values = dense_columns(X, self.columns_)
        width = len(self.columns_)
        sizes, means, residuals = by_class(values, truth, weight)
        ends = np.bincount(truth).cumsum()[:-1]
        scatter = np.array(
            [
                of_class.T @ of_class
                for of_class in np.split(residuals[truth.argsort()], ends)
            ]
        )
        borrowed = width / 2  # rows' worth of the shape that all classes share
        scatter += borrowed * scatter.sum(axis=0) / sizes.sum()
        spread = scatter / (sizes + borrowed)[:, None, None]
        spread += _QUADRATIC_RIDGE * np.eye(width)
        whiten = np.linalg.inv(np.linalg.cholesky(spread))
        # `coef_` times a row with a 1 appended gives the row's whitened difference
        # from each class's mean.
        centres = np.einsum("cij,cj->ci", whiten, means)
        self.coef_ = np.c_[whiten.reshape(-1, width), -centres.ravel()]
        self.intercept_ = np.log(sizes) + np.log(np.einsum("cii->ci", whiten)).sum(
            axis=1
        )

    def probabilities(self, rows: Rows) -> Array:
        X = rows.bounded
        inputs = np.ones((X.shape[0], len(self.columns_) + 1))
        inputs[:, :-1] = dense_columns(X, self.columns_)
        distances = np.empty((len(self.classes_), len(inputs)))
        step = max(64, _CACHE_BYTES // (8 * len(self.coef_)))
        for start in range(0, len(inputs), step):
            run = slice(start, start + step)
            whitened = self.coef_ @ inputs[run].T
            whitened = whitened.reshape(len(distances), len(self.columns_), -1)
            np.einsum("ckn,ckn->cn", whitened, whitened, out=distances[:, run])
        return softmax(self.intercept_[:, None] - distances / 2)
