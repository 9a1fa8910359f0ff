"""Expand a table into sparse features, so that a linear model can fit curves."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from ..._utils.data import reproducible_subsample
from ..._utils.types import Array, Data
from .arrays import capped_quantiles

N_KNOTS = 9
_MOST_ROWS = 10_000
# With more numeric features than this, splines would cost more than they add.
_MOST_SPLINED = 200
# Values have a spread of about 1. Beside the splines, they are to count for less.
_VALUE_SCALE = 0.3


class WideDesign(NamedTuple):
    """A sparse design matrix: values, linear splines, one-hot categories and words.

    The splines are hat functions that peak at a feature's quantiles, the knots. A value
    activates the two hats on either side of it.
    """

    uncoded: Array  # the features that are taken as they are
    scale: float  # the factor for the uncoded features
    splined: Array  # the features that also get a spline
    knots: Array  # shape (len(splined), N_KNOTS); infinite beyond a feature's last
    starts: Array  # the column of each categorical feature's first indicator
    width: int  # the number of columns, without the words

    @classmethod
    def fit(cls, values: Data, uncoded: Array, n_codes: Array) -> Self:
        """Choose the spline knots from the training `values`, and lay out the columns.

        `uncoded` lists the numeric features of `values`. `n_codes` has the number of
        categories of each categorical feature. The columns are the numeric features,
        then N_KNOTS for each spline, and then one for each category.
        """
        knots = _knots_by_feature(values, uncoded)
        n_numeric_columns = len(uncoded) + N_KNOTS * len(knots)
        one_hot_bounds = n_numeric_columns + np.r_[0, n_codes.cumsum()]
        return cls(
            uncoded=uncoded,
            scale=1.0 if issparse(values) else _VALUE_SCALE,  # sparse: used as it is
            splined=np.array(list(knots), int),
            knots=np.reshape(list(knots.values()), (-1, N_KNOTS)),
            starts=one_hot_bounds[:-1],
            width=int(one_hot_bounds[-1]),
        )

    def __call__(self, values: Data, codes: Array, words: Data) -> Data:
        """Return the sparse float64 design matrix; sparse `values` are not expanded.

        The arguments hold the same rows' numeric features, integer category codes, and
        sparse text features (or None).
        """
        if issparse(values):
            return csr_array(values, dtype=np.float64)
        n_rows, n_linear = len(values), len(self.uncoded)
        lower_knot, fraction = self._locate_between_knots(values)
        linear = self.scale * values.take(self.uncoded, axis=1).astype(np.float64)
        # Every row stores the same four blocks of cells: the linear terms, the splines'
        # weights on the knots below and above each value, and a 1 for each category.
        cells = np.concatenate(
            [linear, 1 - fraction, fraction, np.ones(codes.shape)], axis=1
        )
        column_blocks = [
            np.repeat(np.arange(n_linear)[None], n_rows, axis=0),
            n_linear + lower_knot,
            n_linear + lower_knot + 1,
            self.starts + codes,  # `starts`: each feature's first one-hot column
        ]
        columns = np.concatenate(column_blocks, axis=1, dtype=np.int32).ravel()
        indptr = cells.shape[1] * np.arange(n_rows + 1, dtype=np.int32)
        design = csr_array((cells.ravel(), columns, indptr), (n_rows, self.width))
        return design if words is None else hstack([design, words], "csr")

    def _locate_between_knots(self, values: Array) -> tuple[Array, Array]:
        """Return each splined value's lower knot, and its share of the way to the next.

        Both have shape (n_rows, n_splined). `knots`, of shape (n_splined, N_KNOTS), has
        each splined feature's ascending quantiles, padded with infinity. A lower knot
        is given as a flat index into it: spline * N_KNOTS + knot.
        """
        numbers = values.take(self.splined, axis=1).astype(np.float64)
        # Without the two end knots, a value beyond them falls in the nearest interval.
        inner_knots = self.knots.T[1:-1, None]  # shape (N_KNOTS - 2, 1, n_splined)
        n_knots_below = (numbers > inner_knots).sum(axis=0, dtype=np.uint8)
        lower_knot = N_KNOTS * np.arange(len(self.splined)) + n_knots_below
        low, high = self.knots.take(lower_knot), self.knots.take(lower_knot + 1)
        fraction = np.minimum(np.maximum((numbers - low) / (high - low), 0), 1)
        return lower_knot, fraction


def _knots_by_feature(values: Data, features: Array) -> dict[int, Array]:
    """Map each of the `features` that is worth a spline to its N_KNOTS knots.

    The knots are its distinct quantiles, padded with infinity.
    """
    if issparse(values) or len(features) > _MOST_SPLINED:
        return {}
    sample = values[reproducible_subsample(len(values), _MOST_ROWS)]
    levels = np.linspace(0, 1, N_KNOTS)
    knots = {}
    for feature in features.tolist():
        quantiles = capped_quantiles(sample[:, feature], levels)
        if len(quantiles) > 2:  # two knots give only a straight line
            padding = np.full(N_KNOTS - len(quantiles), np.inf)
            knots[feature] = np.r_[quantiles, padding]
    return knots
