"""Expand a table into sparse features, so that a linear model can fit curves."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from ..._utils.data import reproducible_subsample
from ..._utils.types import Array, Data
from .arrays import spread_out

N_KNOTS = 9
_MOST_ROWS = 10_000
# With more numbers than this, splines would cost more than they add.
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
    splined: Array
    knots: Array  # shape (len(splined), N_KNOTS); infinite beyond a feature's last
    starts: Array  # the column of each category's first mark
    width: int  # without the words

    @classmethod
    def of(cls, values: Data, uncoded: Array, n_codes: Array) -> Self:
        """Choose spline knots at each feature's quantiles; sparse X gets none."""
        splined, knots = [], []
        if not issparse(values) and len(uncoded) <= _MOST_SPLINED:
            sample = values[reproducible_subsample(len(values), _MOST_ROWS)]
            levels = np.linspace(0, 1, N_KNOTS)
            for feature in uncoded.tolist():
                quantiles = spread_out(sample[:, feature], levels)
                if len(quantiles) > 2:
                    splined.append(feature)
                    knots.append(
                        np.r_[quantiles, np.full(N_KNOTS - len(quantiles), np.inf)]
                    )
        starts = len(uncoded) + N_KNOTS * len(splined) + np.r_[0, n_codes.cumsum()]
        table = np.reshape(knots, (-1, N_KNOTS))
        return cls(
            uncoded,
            1.0 if issparse(values) else _VALUE_SCALE,
            np.array(splined, int),
            table,
            starts[:-1],
            int(starts[-1]),
        )

    def __call__(self, values: Data, codes: Array, words: Data) -> Data:
        """Return the sparse float64 design matrix of these rows."""
        if issparse(values):
            return csr_array(values, dtype=np.float64)
        n_rows, n_linear, n_splined = len(values), len(self.uncoded), len(self.splined)
        numbers = values.take(self.splined, axis=1).astype(np.float64)
        is_above = numbers > self.knots.T[1:-1, None]
        lower_knot = is_above.sum(axis=0, dtype=np.uint8) + N_KNOTS * np.arange(
            n_splined
        )
        low, high = self.knots.take(lower_knot), self.knots.take(lower_knot + 1)
        fraction = np.minimum(np.maximum((numbers - low) / (high - low), 0), 1)
        linear = self.scale * values.take(self.uncoded, axis=1).astype(np.float64)
        cells = np.concatenate(
            [linear, 1 - fraction, fraction, np.ones(codes.shape)], axis=1
        )
        linear_columns = np.repeat(np.arange(n_linear)[None], n_rows, axis=0)
        column_blocks = [
            linear_columns,
            n_linear + lower_knot,
            n_linear + lower_knot + 1,
            self.starts + codes,
        ]
        columns = np.concatenate(column_blocks, axis=1, dtype=np.int32).ravel()
        indptr = cells.shape[1] * np.arange(n_rows + 1, dtype=np.int32)
        table = csr_array((cells.ravel(), columns, indptr), (n_rows, self.width))
        return table if words is None else hstack([table, words], "csr")
