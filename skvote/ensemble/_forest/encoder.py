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
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.stored import Stored
from ..._utils.types import Array, Data
from .choosing_parsers import FEW_VALUES, parsers_for
from .parsers import DAY, CategoryParser, NumberParser, Parser, TimeParser
from .words import Words

_BATCH_BYTES = 2**24
_BYTES_PER_CELL = 40  # roughly, for a Python object and a pointer to it
_CYCLES = DAY, 7 * DAY, 365.2425 * DAY  # a day, a week and a year, in seconds
# With many categories, only those with this share of the rows get an indicator.
_LEAST_SHARE_FOR_INDICATOR = 0.02
_MOST_WITHOUT_CODE = 4  # with more categories, a column also gets a CODE feature
# Scaled values beyond this limit grow only by their logarithm, and stop at LARGEST.
OUTLIER_LIMIT = 100.0
LARGEST = 1e300
_WIDEST_SPREAD = 10  # a scale is at most this many median absolute deviations
_SAFE_TO_SQUARE = 1e9  # far from overflow, and far beyond _WIDEST_SPREAD
# The forms of a feature: the value itself, its phase in a cycle, an indicator of one
# category or of missing values, or a category's integer code, which is neither centred
# nor scaled.
VALUE, CYCLE, IS_CATEGORY, IS_MISSING, CODE = range(5)


class Feature(NamedTuple):
    """One column of the encoded matrix. Missing values are imputed with `centre`."""

    parser: int  # the position in `parsers_` of the parser that feeds it
    form: int
    argument: float = 0.0  # for CYCLE, the cycle's length; for IS_CATEGORY, the code
    centre: float = 0.0
    scale: float = 1.0


class TableEncoder(Stored, TransformerMixin, BaseEstimator):
    """Encodes numbers, text, categories and times as a numeric matrix, without y.

    Each column of X gives some `parsers_` (ways to convert a cell to a number), and
    each parser gives some features. Each field of `features_` is an array with one
    element per feature. The text features of `words_` come after those.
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
        names = nw.from_native(X).columns if is_frame(X) else range(X.shape[1])
        self.names_ = list(names)
        self.has_text_ = [False] * len(self.names_)
        if self.keeps_sparse_:
            features = self._learn_sparse_columns(X)
        else:
            features = []
            for column in range(len(self.names_)):
                features.extend(self._learn_column(X, column))
        if not features:  # no column varies, but members need a feature: add a constant
            self.parsers_ = [CategoryParser(column=0, codes={})]
            features = [Feature(parser=0, form=CODE)]
        self.set_features(features)
        return self

    def _learn_sparse_columns(self, X: Data) -> list[Feature]:
        """Set a number parser for each column, and return max-abs scaled features."""
        max_abs = abs(_checked_sparse(X)).max(axis=0).toarray().ravel()
        self.parsers_ = [
            NumberParser(i, had_native_type=True) for i in range(X.shape[1])
        ]
        return [Feature(i, VALUE, scale=scale or 1) for i, scale in enumerate(max_abs)]

    def _learn_column(self, X: Data, column: int) -> list[Feature]:
        """Learn one column's parsers and any words; return its varying features."""
        X_column = take_columns(X, np.array([column]))
        is_categorical = is_frame(X) and _has_categorical_dtype(X_column)
        with self._naming_column_in_errors(column):
            [cells] = cells_by_column(X_column)
            parsers = parsers_for(column, cells, is_categorical)
            if isinstance(parsers[0], CategoryParser):  # if there is one, it is first
                quantity = parsers[0].quantity  # what else the text spells, if anything
                self.has_text_[column] = quantity is None
                may_be_prose = not (is_categorical or isinstance(quantity, TimeParser))
                if may_be_prose:
                    self._learn_words(column, cells)
            return self._add_parsers(parsers, cells)

    def _learn_words(self, column: int, cells: Array) -> None:
        """Add a column's vocabulary to `words_`, if the column holds free text."""
        if len(cells) > FEW_VALUES and (words := Words.learn(column, cells)):
            self.words_.append(words)

    def _add_parsers(self, parsers: list[Parser], cells: Array) -> list[Feature]:
        """Return the varying features of `cells`; add their parsers to `parsers_`."""
        all_features = []
        for parser in parsers:
            numbers = parser.numbers(cells)
            parser_index = len(self.parsers_)
            if isinstance(parser, CategoryParser):
                features = _category_features(parser, parser_index, numbers)
            else:
                features = _quantity_features(parser, parser_index, numbers)
            if features:
                self.parsers_.append(parser)
                all_features.extend(features)
        return all_features

    def set_features(self, features: list[Feature]) -> None:
        """Store the features, and facts about `parsers_`, as arrays for `transform`."""
        # One Feature whose fields are arrays, so that all are computed at once.
        fields: Any = map(np.array, zip(*features, strict=True))
        self.features_ = Feature(*fields)
        # Columns that held numbers, and no text, can be converted without parsing.
        is_numeric = [
            parser == NumberParser(parser.column, had_native_type=True)
            for parser in self.parsers_
        ]
        self._parser_is_numeric_ = np.array(is_numeric)
        self._parser_columns_ = np.array([parser.column for parser in self.parsers_])

    @property
    def sources_(self) -> Array:
        """The column of X that each feature comes from."""
        of_values = self._parser_columns_[self.features_.parser]
        of_words = [np.full(len(words.terms), words.column) for words in self.words_]
        return np.concatenate([of_values, *of_words])

    def layout_of(self, encoded: Data) -> Layout:
        """Describe the features to the members, given the encoded training rows.

        The Layout tells which features are categories' codes, and which are words.
        """
        parser_indices, forms = self.features_.parser, self.features_.form
        code_features = np.flatnonzero(forms == CODE).tolist()
        n_codes = {}
        for feature in code_features:
            parser = self.parsers_[parser_indices[feature]]
            assert isinstance(parser, CategoryParser)
            n_codes[feature] = parser.unknown_code + 1  # that is the last code
        # Mark the codes, and the indicators that repeat what a code says.
        is_coded = np.isin(parser_indices, parser_indices[code_features])
        uncoded = np.flatnonzero(~is_coded)
        n_values = len(forms)  # the features that come before the words
        return Layout.from_encoded(encoded, self.sources_, n_values, n_codes, uncoded)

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
        n_features, n_columns = len(self.features_.form), len(self.names_)
        row_bytes = FLOAT64_BYTES * n_features + _BYTES_PER_CELL * n_columns
        batch_size = rows_within_memory(_BATCH_BYTES, row_bytes)
        if n_samples <= batch_size:
            return self._encode_batch(X)
        batches = [
            self._encode_batch(take_rows(X, rows))
            for rows in gen_batches(n_samples, batch_size)
        ]
        return vstack(batches, "csr") if self.words_ else np.concatenate(batches)

    def _encode_batch(self, X: Data) -> Data:
        """Encode one batch of rows: the scaled features, then any words' tf-idf."""
        cells = cells_by_column(X.toarray() if issparse(X) else X)
        values = self._scaled_features(cells)
        if not self.words_:
            return values
        blocks = [csr_array(values)]
        for words in self.words_:
            with self._naming_column_in_errors(words.column):
                blocks.append(words.transform(cells[words.column]))
        return hstack(blocks, "csr")

    def _scaled_features(self, cells: Array) -> Array:
        """Turn (columns, samples) cells into a scaled (samples, features) matrix."""
        parser_indices, forms, arguments, centres, scales = self.features_
        values = self._parse_cells(cells)[parser_indices]  # (features, samples)
        for form in (CYCLE, IS_CATEGORY, IS_MISSING):  # the others keep the number
            if (has_form := forms == form).any():
                values[has_form] = _unscaled_feature(
                    values[has_form], form, arguments[has_form, None]
                )
        values -= centres[:, None]
        values /= scales[:, None]
        values[np.isnan(values)] = 0  # which imputes the centre
        _compress_outliers(values, where=forms[:, None] != CODE)
        return values.T.astype(np.float32, order="C")

    def _parse_cells(self, cells: Array) -> Array:
        """Turn (columns, samples) cells into numbers, of shape (parsers, samples)."""
        numbers = np.empty((len(self.parsers_), cells.shape[1]))
        needs_parsing = np.ones(len(numbers), dtype=bool)
        # Fast path: convert all numeric columns at once. If that fails, parse them too.
        is_numeric = self._parser_is_numeric_
        with suppress(TypeError, ValueError, OverflowError):
            numbers[is_numeric] = cells[self._parser_columns_[is_numeric]]
            needs_parsing = ~is_numeric
        for i in np.flatnonzero(needs_parsing).tolist():
            parser = self.parsers_[i]
            with self._naming_column_in_errors(parser.column):
                numbers[i] = parser.numbers(cells[parser.column])
        return numbers

    @contextmanager
    def _naming_column_in_errors(self, column: int) -> Iterator[None]:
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


def _compress_outliers(values: Array, where: Array | bool = True) -> Array:
    """Compress values beyond `OUTLIER_LIMIT` logarithmically, in place; return them."""
    is_outlier = (abs(values) > OUTLIER_LIMIT) & where
    if is_outlier.any():
        magnitudes = abs(values[is_outlier]).clip(max=LARGEST)
        factors = 1 + np.log(magnitudes / OUTLIER_LIMIT)
        values[is_outlier] = np.sign(values[is_outlier]) * OUTLIER_LIMIT * factors
    return values


def _checked_sparse(X: Data) -> Data:
    return check_array(X, "csr", dtype=np.float64, copy=True, input_name="sparse X")


def _has_categorical_dtype(one_column_frame: Data) -> bool:
    dtype = nw.from_native(one_column_frame).schema.dtypes()[0]
    return dtype in (nw.Categorical, nw.Enum)


def _category_features(
    parser: CategoryParser, parser_index: int, codes: Array
) -> list[Feature]:
    """Return indicators for a column's categories and, if they are many, their code.

    `codes` holds the category of each training row.
    """
    category_sizes = np.bincount(codes.astype(np.intp))
    n_categories = len(category_sizes)
    n_indicators = 1 if n_categories == 2 else len(parser.codes)  # one tells two apart
    indicated = np.arange(n_indicators)  # the codes that get an indicator
    if n_categories > FEW_VALUES:
        least_size = _LEAST_SHARE_FOR_INDICATOR * len(codes)
        indicated = indicated[category_sizes[indicated] >= least_size]
    indicators = [Feature(parser_index, IS_CATEGORY, float(code)) for code in indicated]
    features = _fit_scaling(indicators, codes)
    if n_categories > _MOST_WITHOUT_CODE:
        features.append(Feature(parser_index, CODE))
    return features


def _quantity_features(
    parser: Parser, parser_index: int, numbers: Array
) -> list[Feature]:
    """Return a column's value, any phases of a date, and a missing-value indicator.

    `numbers` holds the parsed training rows. Constant features are left out.
    """
    phases = []
    if isinstance(parser, TimeParser):
        # If the data span at most one cycle, the phase only repeats the value.
        span = np.fmax.reduce(numbers) - np.fmin.reduce(numbers)  # ignoring NaN
        cycles = [length for length in _CYCLES if span > length]
        phases = [Feature(parser_index, CYCLE, length) for length in cycles]
    value, is_missing = Feature(parser_index, VALUE), Feature(parser_index, IS_MISSING)
    return _fit_scaling([value, *phases, is_missing], numbers)


def _fit_scaling(features: list[Feature], numbers: Array) -> list[Feature]:
    """Centre and scale the features of a parsed column, and drop constant ones."""
    fitted = []
    for feature in features:
        centre, scale = _centre_and_scale(
            _unscaled_feature(numbers, feature.form, feature.argument)
        )
        if scale > 0:
            fitted.append(feature._replace(centre=centre, scale=scale))
    return fitted


def _unscaled_feature(numbers: Array, form: int, argument: Array | float) -> Array:
    """Turn parsed numbers into a feature: the value, its phase, or an indicator.

    `argument` is the length of the cycle, or the code of the indicated category.
    """
    if form == CYCLE:
        return numbers - np.floor(numbers / argument) * argument
    if form == VALUE:
        return numbers
    if form == IS_CATEGORY:
        return (numbers == argument).astype(float)
    return np.isnan(numbers).astype(float)  # IS_MISSING


def _centre_and_scale(values: Array) -> tuple[float, float]:
    """Return a centre and a scale that are robust to outliers; scale 0 if constant.

    They are the median and the standard deviation, both limited by the distinct values,
    since a placeholder for "missing", such as -999, may fill most cells.
    """
    finite = values[np.isfinite(values)]
    distinct = np.unique(finite)
    if len(distinct) < 2:
        only_value = float(distinct.sum())  # 0 if there is none
        scale = 1.0 if np.isinf(values).any() else 0.0  # infinity is a value, too
        return only_value, scale
    distinct_median = distinct[len(distinct) // 2]
    deviation = _median_deviation(distinct, distinct_median)
    centre = np.median(finite)
    if abs(centre - distinct_median) > OUTLIER_LIMIT * deviation:
        centre = distinct_median
    # The standard deviation, as a multiple of `deviation` so that it cannot overflow.
    relative = ((finite - centre) / deviation).clip(-_SAFE_TO_SQUARE, _SAFE_TO_SQUARE)
    spread = relative.std()
    return float(centre), float(deviation * min(_WIDEST_SPREAD, spread))


def _median_deviation(values: Array, centre: float) -> float:
    """Return the median distance to `centre` of the values that differ from it."""
    distances = abs(values[values != centre] - centre)
    return np.quantile(distances, 0.5, method="lower")
