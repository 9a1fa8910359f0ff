"""Turn a table into the finite, evenly scaled matrix that the forest's members take."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import csr_array, hstack, issparse, vstack
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, gen_batches

from ..._ballots.read import cells_by_column
from ..._members.kinds import Layout
from ..._utils.data import is_frame, n_rows, rows_within_memory, take_columns, take_rows
from ..._utils.stored import Stored
from ..._utils.types import Array, Data
from .choosing_parsers import FEW_VALUES, parsers_for
from .parsers import DAY, CategoryParser, NumberParser, Parser, TimeParser
from .words import Words

_BATCH_BYTES = 2**24
_CYCLES = DAY, 7 * DAY, 365.2425 * DAY
# With many categories, only those with this share of the rows get an indicator.
_COMMON = 0.02
_MOST_WITHOUT_CODE = 4  # with more categories, a column also gets a CODE feature
# Scaled values beyond FAR grow only by their logarithm, and stop growing at LARGEST.
OUTLIER_LIMIT = 100.0
LARGEST = 1e300
_WIDEST_SPREAD = 10  # a scale is at most this many times the usual deviation
# The forms of a feature: the value itself, its phase in a cycle, an indicator of one
# category (MARK) or of missing values (GAP), or a category's integer code, which is
# neither centred nor scaled.
VALUE, CYCLE, IS_CATEGORY, IS_MISSING, CODE = range(5)


class Feature(NamedTuple):
    """One column of the encoded matrix. Missing values are imputed with `centre`."""

    parser: int
    form: int
    argument: float = 0.0  # the length of the cycle, or the code that is marked
    centre: float = 0.0
    scale: float = 1.0


class TableEncoder(Stored, TransformerMixin, BaseEstimator):
    """Encodes numbers, text, categories and times as a numeric matrix, without y.

    Each column of X gives some `parsers_` (ways to convert a cell to a number), and
    each reading gives some features. Each field of `features_` is an array with an
    entry per feature. The text features of `words_` come after those.
    """

    names_: list[Any]
    has_text_: list[bool]  # for each column: whether it is text, and spells no quantity
    parsers_: list[Parser]
    features_: Any
    words_: list[Words]

    def fit(self, X: Data, y: Any = None) -> Self:
        """Learn how to parse and scale each column. Sparse X is only max-abs scaled."""
        self.keeps_sparse_ = issparse(X)
        self.parsers_ = []
        self.words_ = []
        self.names_ = list(
            nw.from_native(X).columns if is_frame(X) else range(X.shape[1])
        )
        self.has_text_ = [False] * len(self.names_)
        if self.keeps_sparse_:
            max_abs = abs(_checked_sparse(X)).max(axis=0).toarray().ravel()
            self.parsers_ = [NumberParser(i, is_typed=True) for i in range(X.shape[1])]
            features = [
                Feature(i, VALUE, scale=size or 1) for i, size in enumerate(max_abs)
            ]
        else:
            features = []
            for column in range(len(self.names_)):
                features.extend(self._learn(X, column))
        if not features:  # members need one, even if no column varies
            self.parsers_ = [CategoryParser(0, {})]
            features = [Feature(0, CODE)]
        self.set_features(features)
        return self

    def _learn(self, X: Data, column: int) -> Iterator[Feature]:
        """Learn how to parse one column, and yield its non-constant features.

        This also updates `parsers_`, `words_` and `has_text_`.
        """
        X_column = take_columns(X, np.array([column]))
        dtypes = nw.from_native(X_column).schema.dtypes() if is_frame(X) else [None]
        is_categorical = dtypes[0] in (nw.Categorical, nw.Enum)
        with self._naming(column):
            [cells] = cells_by_column(X_column)
            parsers = parsers_for(column, cells, is_categorical)
            first_parser = parsers[0]
            self.has_text_[column] = (
                isinstance(first_parser, CategoryParser) and not first_parser.quantity
            )
            may_be_prose = isinstance(first_parser, CategoryParser) and not (
                is_categorical or isinstance(first_parser.quantity, TimeParser)
            )
            if may_be_prose and len(cells) > FEW_VALUES:
                words = Words.of(column, cells)
                if words is not None:
                    self.words_.append(words)
            for parser in parsers:
                numbers = parser.numbers(cells)
                position = len(self.parsers_)
                if features := _features_of(parser, position, numbers):
                    self.parsers_.append(parser)
                    yield from features

    def set_features(self, features: list[Feature]) -> None:
        """Keep the features as arrays, so that all are computed at once."""
        fields: Any = map(np.array, zip(*features, strict=True))
        self.features_ = Feature(*fields)
        is_plain = [
            parser == NumberParser(parser.column, is_typed=True)
            for parser in self.parsers_
        ]
        self._is_plain_ = np.array(is_plain)
        self._columns_ = np.array([parser.column for parser in self.parsers_])

    @property
    def sources_(self) -> Array:
        """The column of X that each feature comes from."""
        of_words = [np.full(len(words.terms), words.column) for words in self.words_]
        return np.concatenate([self._columns_[self.features_.parser], *of_words])

    def layout_of(self, encoded: Data) -> Layout:
        """Describe the features to the members, given the encoded training rows."""
        parsers, forms = self.features_.parser, self.features_.form
        categories: Any = self.parsers_
        code_features = np.flatnonzero(forms == CODE).tolist()
        n_codes = {i: categories[parsers[i]].unknown + 1 for i in code_features}
        uncoded_features = np.flatnonzero(~np.isin(parsers, parsers[code_features]))
        return Layout.of(encoded, self.sources_, len(forms), n_codes, uncoded_features)

    def transform(self, X: Data) -> Data:
        """Encode X as a float32 matrix.

        The result is sparse if there are text features, or if X is sparse both here and
        in `fit`.
        """
        if issparse(X) and self.keeps_sparse_:
            X = _checked_sparse(X)
            X.data = _compress_outliers(X.data / self.features_.scale[X.indices])
            return X.astype(np.float32)
        n_samples = n_rows(X)
        n_features = len(self.features_.form)
        batch_size = rows_within_memory(
            _BATCH_BYTES, 8 * n_features + 40 * len(self.names_)
        )
        if n_samples <= batch_size:
            return self._encoded(X)
        batches = [
            self._encoded(take_rows(X, rows))
            for rows in gen_batches(n_samples, batch_size)
        ]
        return vstack(batches, "csr") if self.words_ else np.concatenate(batches)

    def _encoded(self, X: Data) -> Data:
        """Encode one batch of rows: the features, and then any words."""
        cells = cells_by_column(X.toarray() if issparse(X) else X)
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
        parsers, forms, arguments, centres, scales = self.features_
        values = self._numbers(cells)[parsers]
        for form in (CYCLE, IS_CATEGORY, IS_MISSING):
            if (has_form := forms == form).any():
                values[has_form] = _unscaled_feature(
                    values[has_form], form, arguments[has_form, None]
                )
        values -= centres[:, None]
        values /= scales[:, None]
        values[np.isnan(values)] = 0
        return _compress_outliers(values, forms[:, None] != CODE).T.astype(
            np.float32, order="C"
        )

    def _numbers(self, cells: Array) -> Array:
        """Convert the cells to numbers, in an array of shape (readings, samples)."""
        numbers = np.empty((len(self.parsers_), cells.shape[1]))
        needs_parsing = np.ones(len(numbers), dtype=bool)
        # Fast path: convert all the numeric columns in one step.
        with suppress(TypeError, ValueError, OverflowError):
            numbers[self._is_plain_] = cells[self._columns_[self._is_plain_]]
            needs_parsing = ~self._is_plain_
        for i in np.flatnonzero(needs_parsing).tolist():
            parser = self.parsers_[i]
            with self._naming(parser.column):
                numbers[i] = parser.numbers(cells[parser.column])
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


def _compress_outliers(values: Array, where: Any = True) -> Array:
    """Compress values beyond `OUTLIER_LIMIT` logarithmically, in place."""
    if (is_outlier := (abs(values) > OUTLIER_LIMIT) & where).any():
        magnitudes = abs(values[is_outlier]).clip(max=LARGEST)
        values[is_outlier] = (
            np.sign(values[is_outlier])
            * OUTLIER_LIMIT
            * (1 + np.log(magnitudes / OUTLIER_LIMIT))
        )
    return values


def _checked_sparse(X: Data) -> Data:
    return check_array(X, "csr", dtype=np.float64, copy=True, input_name="sparse X")


def _features_of(parser: Parser, position: int, numbers: Array) -> list[Feature]:
    """Return the non-constant features of one parsed column.

    Categories give indicators, and an integer code if there are many. Other columns
    give the value, a missing-value indicator and, for dates, phases in cycles.
    """
    if isinstance(parser, CategoryParser):
        category_sizes = np.bincount(numbers.astype(np.intp))
        # One indicator is enough for two categories.
        indicated_codes = np.arange(1 if len(category_sizes) == 2 else parser.unknown)
        if len(category_sizes) > FEW_VALUES:
            indicated_codes = indicated_codes[
                category_sizes[indicated_codes] >= _COMMON * len(numbers)
            ]
        forms = [(IS_CATEGORY, float(code)) for code in indicated_codes]
    else:
        # If the data span at most one period, the phase only repeats the value.
        span = 0
        if isinstance(parser, TimeParser):
            span = np.fmax.reduce(numbers) - np.fmin.reduce(numbers)
        cycles = [length for length in _CYCLES if span > length]
        forms = [
            (VALUE, 0.0),
            *((CYCLE, length) for length in cycles),
            (IS_MISSING, 0.0),
        ]
    features = []
    for form, argument in forms:
        centre, scale = _centre_and_scale(_unscaled_feature(numbers, form, argument))
        if scale > 0:
            features.append(Feature(position, form, argument, centre, scale))
    if isinstance(parser, CategoryParser) and len(category_sizes) > _MOST_WITHOUT_CODE:
        features.append(Feature(position, CODE))
    return features


def _unscaled_feature(numbers: Array, form: int, argument: Any) -> Array:
    """Return the unscaled feature: the value, its phase, or an indicator."""
    if form == CYCLE:
        return numbers - np.floor(numbers / argument) * argument
    if form == VALUE:
        return numbers
    if form == IS_CATEGORY:
        return (numbers == argument).astype(float)
    return np.isnan(numbers).astype(float)


def _centre_and_scale(values: Array) -> tuple[float, float]:
    """Return a centre and a scale that are robust to outliers; scale 0 if constant.

    The distinct values set the scale, since a code for "missing" may fill most cells.
    """
    finite = values[np.isfinite(values)]
    distinct = np.unique(finite)
    if len(distinct) < 2:
        return float(distinct.sum()), float(np.isinf(values).any())
    distinct_median = distinct[len(distinct) // 2]
    deviation = np.quantile(
        abs(distinct[distinct != distinct_median] - distinct_median),
        0.5,
        method="lower",
    )
    centre = np.median(finite)
    if abs(centre - distinct_median) > OUTLIER_LIMIT * deviation:
        centre = distinct_median
    # The standard deviation in units of `deviation`, clipped to avoid overflow.
    spread = ((finite - centre) / deviation).clip(-1e9, 1e9).std()
    return float(centre), float(deviation * min(_WIDEST_SPREAD, spread))
