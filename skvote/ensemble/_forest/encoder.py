"""Turn a table into the finite, evenly scaled matrix that the forest's members take."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import csr_array, hstack, issparse, vstack
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, gen_batches

from ..._ballots.read import cells_of
from ..._members.kinds import Layout
from ..._utils.data import is_frame, n_rows, rows_within, take_columns, take_rows
from ..._utils.stored import Stored
from ..._utils.types import Array, Data
from .fitting_readings import FEW_VALUES, readings_of
from .readings import DAY, Category, Number, Reading, Time
from .words import Words

_BATCH_BYTES = 2**24
_CYCLES = DAY, 7 * DAY, 365.2425 * DAY
# Of a column with many categories, only those with this share of the rows get a mark.
_COMMON = 0.02
_MOST_WITHOUT_CODE = 4  # with more categories, a column also gets a CODE feature
# Scaled values beyond FAR grow only by their logarithm, and stop growing at LARGEST.
FAR = 100.0
LARGEST = 1e300
_WIDEST_SPREAD = 10  # a scale is at most this many times the usual deviation
# What a feature is of its reading: the value, or its place in a cycle; a mark of one
# category, or of gaps; or a category's code, which is neither centred nor scaled.
VALUE, CYCLE, MARK, GAP, CODE = range(5)


class Feature(NamedTuple):
    """One column of the encoded matrix. A gap is put at its centre."""

    reading: int
    form: int
    argument: float = 0.0  # the length of the cycle, or the code that is marked
    centre: float = 0.0
    scale: float = 1.0


class TableEncoder(Stored, TransformerMixin, BaseEstimator):
    """Encodes numbers, text, categories and times. It never sees y.

    Each column of X gives some `readings_`, and each of those some features. The fields
    of `features_` are arrays, with an entry for each. Those of any `words_` follow.
    """

    names_: list[Any]
    has_text_: list[bool]  # for each column: whether it is text, and spells no quantity
    readings_: list[Reading]
    features_: Any
    words_: list[Words]

    def fit(self, X: Data, y: Any = None) -> Self:
        self.keeps_sparse_ = issparse(X)
        self.readings_ = []
        self.words_ = []
        self.names_ = list(
            nw.from_native(X).columns if is_frame(X) else range(X.shape[1])
        )
        self.has_text_ = [False] * len(self.names_)
        if self.keeps_sparse_:
            largest = abs(_checked_sparse(X)).max(axis=0).toarray().ravel()
            self.readings_ = [Number(i, is_typed=True) for i in range(X.shape[1])]
            features = [
                Feature(i, VALUE, scale=size or 1) for i, size in enumerate(largest)
            ]
        else:
            features = []
            for column in range(len(self.names_)):
                features.extend(self._learn(X, column))
        if not features:  # members need one, even if no column varies
            self.readings_ = [Category(0, {})]
            features = [Feature(0, CODE)]
        self.set_features(features)
        return self

    def _learn(self, X: Data, column: int) -> Iterator[Feature]:
        """Add the readings of a column that vary, and yield their features."""
        part = take_columns(X, np.array([column]))
        dtypes = nw.from_native(part).schema.dtypes() if is_frame(X) else [None]
        is_categorical = dtypes[0] in (nw.Categorical, nw.Enum)
        with self._naming(column):
            [cells] = cells_of(part)
            readings = readings_of(column, cells, is_categorical)
            first = readings[0]
            self.has_text_[column] = isinstance(first, Category) and not first.quantity
            may_be_prose = isinstance(first, Category) and not (
                is_categorical or isinstance(first.quantity, Time)
            )
            if may_be_prose and len(cells) > FEW_VALUES:
                words = Words.of(column, cells)
                if words is not None:
                    self.words_.append(words)
            for reading in readings:
                numbers = reading.numbers(cells)
                position = len(self.readings_)
                if features := _features_of(reading, position, numbers):
                    self.readings_.append(reading)
                    yield from features

    def set_features(self, features: list[Feature]) -> None:
        """Keep the features as arrays, so that all are computed at once."""
        fields: Any = map(np.array, zip(*features, strict=True))
        self.features_ = Feature(*fields)
        is_plain = [
            reading == Number(reading.column, is_typed=True)
            for reading in self.readings_
        ]
        self._is_plain_ = np.array(is_plain)
        self._columns_ = np.array([reading.column for reading in self.readings_])

    @property
    def sources_(self) -> Array:
        """The column of X that each feature comes from."""
        of_words = [np.full(len(words.terms), words.column) for words in self.words_]
        return np.concatenate([self._columns_[self.features_.reading], *of_words])

    def layout_of(self, encoded: Data) -> Layout:
        """Describe the features to the members, given the encoded training rows."""
        readings, forms = self.features_.reading, self.features_.form
        categories: Any = self.readings_
        codes = np.flatnonzero(forms == CODE).tolist()
        n_codes = {i: categories[readings[i]].unknown + 1 for i in codes}
        uncoded = np.flatnonzero(~np.isin(readings, readings[codes]))
        return Layout.of(encoded, self.sources_, len(forms), n_codes, uncoded)

    def transform(self, X: Data) -> Data:
        """Return float32, sparse if it has words, or if X is and was so in `fit`."""
        if issparse(X) and self.keeps_sparse_:
            X = _checked_sparse(X)
            X.data = _drawn_in(X.data / self.features_.scale[X.indices])
            return X.astype(np.float32)
        n_samples = n_rows(X)
        width = len(self.features_.form)
        step = rows_within(_BATCH_BYTES, 8 * width + 40 * len(self.names_))
        if n_samples <= step:
            return self._encoded(X)
        batches = [
            self._encoded(take_rows(X, rows)) for rows in gen_batches(n_samples, step)
        ]
        return vstack(batches, "csr") if self.words_ else np.concatenate(batches)

    def _encoded(self, X: Data) -> Data:
        """Encode one batch of rows: the features, and then any words."""
        cells = cells_of(X.toarray() if issparse(X) else X)
        values = self._values(cells)
        if not self.words_:
            return values
        blocks = [csr_array(values)]
        for words in self.words_:
            with self._naming(words.column):
                blocks.append(words.matrix(cells[words.column]))
        return hstack(blocks, "csr")

    def _values(self, cells: Array) -> Array:
        """Return the centred and scaled features, with a row for each sample."""
        readings, forms, arguments, centres, scales = self.features_
        values = self._numbers(cells)[readings]
        for form in (CYCLE, MARK, GAP):
            if (chosen := forms == form).any():
                values[chosen] = _formed(values[chosen], form, arguments[chosen, None])
        values -= centres[:, None]
        values /= scales[:, None]
        values[np.isnan(values)] = 0
        return _drawn_in(values, forms[:, None] != CODE).T.astype(np.float32, order="C")

    def _numbers(self, cells: Array) -> Array:
        """Return one row of numbers for each reading."""
        numbers = np.empty((len(self.readings_), cells.shape[1]))
        is_left = np.ones(len(numbers), dtype=bool)
        # Most numbers need no reading of their own, and are converted in one step.
        with suppress(TypeError, ValueError, OverflowError):
            numbers[self._is_plain_] = cells[self._columns_[self._is_plain_]]
            is_left = ~self._is_plain_
        for i in np.flatnonzero(is_left).tolist():
            reading = self.readings_[i]
            with self._naming(reading.column):
                numbers[i] = reading.numbers(cells[reading.column])
        return numbers

    @contextmanager
    def _naming(self, column: int) -> Iterator[None]:
        """Add the column's name to any error in reading its cells."""
        try:
            yield
        except (TypeError, ValueError, OverflowError) as error:
            message = f"The column {self.names_[column]!r} cannot be read: {error}."
            if "unhashable" in str(error):
                raise TypeError(
                    f"{message} Each cell of this argument must be a string, a number, "
                    "a boolean, a date or a duration."
                ) from None
            raise ValueError(message) from None


def _drawn_in(values: Array, where: Any = True) -> Array:
    """Bring outliers closer, in place, and keep their order."""
    if (far := (abs(values) > FAR) & where).any():
        sizes = abs(values[far]).clip(max=LARGEST)
        values[far] = np.sign(values[far]) * FAR * (1 + np.log(sizes / FAR))
    return values


def _checked_sparse(X: Data) -> Data:
    return check_array(X, "csr", dtype=np.float64, copy=True, input_name="sparse X")


def _features_of(reading: Reading, position: int, numbers: Array) -> list[Feature]:
    """Return those features of a reading that vary over its training `numbers`."""
    if isinstance(reading, Category):
        sizes = np.bincount(numbers.astype(np.intp))
        # Of two categories, one mark tells both apart.
        marked = np.arange(1 if len(sizes) == 2 else reading.unknown)
        if len(sizes) > FEW_VALUES:
            marked = marked[sizes[marked] >= _COMMON * len(numbers)]
        forms = [(MARK, float(code)) for code in marked]
    else:
        # Within a single turn of a cycle, the place in it only repeats the value.
        span = 0
        if isinstance(reading, Time):
            span = np.fmax.reduce(numbers) - np.fmin.reduce(numbers)
        cycles = [length for length in _CYCLES if span > length]
        forms = [(VALUE, 0.0), *((CYCLE, length) for length in cycles), (GAP, 0.0)]
    features = []
    for form, argument in forms:
        centre, scale = _centre_and_scale(_formed(numbers, form, argument))
        if scale > 0:
            features.append(Feature(position, form, argument, centre, scale))
    if isinstance(reading, Category) and len(sizes) > _MOST_WITHOUT_CODE:
        features.append(Feature(position, CODE))
    return features


def _formed(numbers: Array, form: int, argument: Any) -> Array:
    """Turn a reading's numbers into a feature of this form, before scaling."""
    if form == CYCLE:
        return numbers - np.floor(numbers / argument) * argument
    if form == VALUE:
        return numbers
    if form == MARK:
        return (numbers == argument).astype(float)
    return np.isnan(numbers).astype(float)


def _centre_and_scale(values: Array) -> tuple[float, float]:
    """Return a middle value, and a spread that outliers cannot inflate; 0 if constant.

    The distinct values set the spread, since a code for "missing" may fill most cells.
    """
    finite = values[np.isfinite(values)]
    distinct = np.unique(finite)
    if len(distinct) < 2:
        return float(distinct.sum()), float(np.isinf(values).any())
    middle = distinct[len(distinct) // 2]
    usual = np.quantile(abs(distinct[distinct != middle] - middle), 0.5, method="lower")
    centre = np.median(finite)
    if abs(centre - middle) > FAR * usual:
        centre = middle
    # The standard deviation in units of `usual`, clipped so that it cannot overflow.
    spread = ((finite - centre) / usual).clip(-1e9, 1e9).std()
    return float(centre), float(usual * min(_WIDEST_SPREAD, spread))
