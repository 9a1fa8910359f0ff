"""Turn a table into the finite, evenly scaled matrix that the forest's members take."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, gen_batches

from ..._utils.data import n_rows, rows_within, take_rows
from ..._utils.types import Array, Data
from .columns import CATEGORY, NUMBER, TIME, Column, cells_of, learn_columns

# Further categories get no column of their own, but can be told apart by their code.
_MOST_INDICATORS = 32
_DAY, _BATCH_BYTES = 86_400.0, 2**23
_CYCLES = _DAY, 7 * _DAY, 365.2425 * _DAY
# Scaled values beyond the first grow only by their logarithm, and up to the second.
FAR, LARGEST = 100.0, 1e300
# What a feature is of its column: the value, or its place in a cycle; or a mark of one
# category, or of gaps.
VALUE, CYCLE, MARK, GAP = range(4)


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encodes numbers, text, categories and times. It never sees y.

    Feature i comes from the column ``sources_[i]``, as ``forms_[i]`` says, with
    ``arguments_[i]`` as its cycle or category. It is then centred, where a gap is put
    at the centre, and scaled.
    """

    def fit(self, X: Data, y: Any = None) -> Self:
        self.keeps_sparse_ = issparse(X)
        found: list[tuple[Any, ...]]
        if self.keeps_sparse_:
            largest = abs(_checked_sparse(X)).max(axis=0).toarray().ravel()
            self.columns_ = [Column(i, NUMBER, {}) for i in range(X.shape[1])]
            found = [(i, VALUE, 0, 0, own or 1) for i, own in enumerate(largest)]
        else:
            self.columns_, found = learn_columns(X), []
            for i, cells in enumerate(cells_of(X)):
                numbers = self.columns_[i].numbers(cells)
                for form, argument in _features_of(self.columns_[i], numbers):
                    centre, scale = _centre_and_scale(_formed(numbers, form, argument))
                    found += [(i, form, argument, centre, scale)] * (scale > 0)
        # Members need a feature, even if no column varies.
        fields = map(np.array, zip(*found or [(0, GAP, 0, 0, 1)], strict=True))
        self.sources_, self.forms_, self.arguments_, self.centres_, self.scales_ = (
            fields
        )
        self._plain_ = np.array([own.role == NUMBER for own in self.columns_])
        return self

    def transform(self, X: Data) -> Data:
        """Return float32, which is sparse if X is, and was so in `fit`."""
        if issparse(X) and self.keeps_sparse_:
            X = _checked_sparse(X)
            X.data = _drawn_in(X.data / self.scales_[X.indices])
            return X.astype(np.float32)
        n_samples = n_rows(X)
        step = rows_within(_BATCH_BYTES, 8 * (len(self.sources_) + len(self.columns_)))
        if n_samples <= step:
            return self._encoded(X)
        encoded = np.empty((n_samples, len(self.sources_)), np.float32)
        for rows in gen_batches(n_samples, step):
            encoded[rows] = self._encoded(take_rows(X, rows))
        return encoded

    def _encoded(self, X: Data) -> Array:
        features = self._numbers(X.toarray() if issparse(X) else X)[self.sources_]
        for form in (CYCLE, MARK, GAP):
            if (own := self.forms_ == form).any():
                features[own] = _formed(features[own], form, self.arguments_[own, None])
        features -= self.centres_[:, None]
        features /= self.scales_[:, None]
        features[np.isnan(features)] = 0
        return _drawn_in(features).T.astype(np.float32, order="C")

    def _numbers(self, X: Data) -> Array:
        """Return one row of numbers for each column. Unused columns are left blank."""
        cells = cells_of(X)
        numbers = np.empty((len(cells), len(cells[0])))
        left = np.zeros(len(cells), dtype=bool)
        left[self.sources_] = True
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufO":
            with suppress(TypeError, ValueError):  # each column then has its own try
                numbers[self._plain_] = cells[self._plain_]
                left &= ~self._plain_
        for i in np.flatnonzero(left).tolist():
            numbers[i] = self.columns_[i].numbers(cells[i])
        return numbers


def _drawn_in(values: Array) -> Array:
    """Bring outliers closer, in place, and keep their order."""
    if (far := abs(values) > FAR).any():
        sizes = abs(values[far]).clip(max=LARGEST)
        values[far] = np.sign(values[far]) * FAR * (1 + np.log(sizes / FAR))
    return values


def _checked_sparse(X: Data) -> Data:
    return check_array(X, "csr", dtype=np.float64, copy=True, input_name="sparse X")


def _features_of(column: Column, numbers: Array) -> list[tuple[int, float]]:
    """Return the form and the argument of each feature that a column gives."""
    if column.role == CATEGORY:
        n_values = len(column.codes)
        is_binary = n_values == 2 and numbers.max() < 2
        marks = [(MARK, code) for code in range(1 if is_binary else n_values)]
        return [
            *marks[:_MOST_INDICATORS],
            *[(VALUE, 0)] * (n_values > _MOST_INDICATORS),
        ]
    cycles = [(CYCLE, length) for length in _CYCLES if column.role == TIME]
    return [(VALUE, 0), *cycles, (GAP, 0)]


def _formed(numbers: Array, form: int, argument: Any) -> Array:
    if form == CYCLE:
        return numbers - np.floor(numbers / argument) * argument
    if form == VALUE:
        return numbers
    return (numbers == argument if form == MARK else np.isnan(numbers)).astype(float)


def _centre_and_scale(values: Array) -> tuple[float, float]:
    """Return the median, and a spread that outliers cannot inflate; 0 if constant."""
    finite = values[np.isfinite(values)]
    centre = float(np.median(finite)) if len(finite) else 0.0
    distances = abs(finite[finite != centre] - centre)
    if not len(distances):
        return centre, float(np.isinf(values).any())
    usual = float(np.median(distances))
    return centre, usual * min(
        10, float(((finite - centre) / usual).clip(-1e9, 1e9).std())
    )
