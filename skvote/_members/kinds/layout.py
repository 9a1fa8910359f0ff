"""What the forest's members know about the encoded X, and the forms that they take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import issparse

from ..._ballots.storage.base import cached_read_only
from ..._utils.types import Array, Data
from .known_range import KnownRange
from .wide_design import N_KNOTS, WideDesign


@dataclass(frozen=True, eq=False)
class Layout:
    """The meaning of the encoded features, learnt without y. All members share one.

    The first features are the "values": numbers, indicators and categories' integer
    codes. The "words" of any text columns come last, and make X sparse.
    """

    sources: Array  # the user's column that each feature comes from
    n_values: int  # how many features come before the words
    codes: Array  # the features that are categories' codes
    n_codes: Array  # how many codes each of those has
    uncoded: Array  # the values that are neither codes, nor a coded column's indicators
    known_range: KnownRange
    wide: WideDesign

    @classmethod
    def from_encoded(
        cls,
        X: Data,
        sources: Array,
        n_values: int,
        n_codes: dict[int, int],
        uncoded: Array,
    ) -> Self:
        """Build the layout of the encoded training X, learning its ranges and splines.

        `sources` has the user's column for each feature. X has `n_values` features, and
        then one for each word of any text columns. `n_codes` maps each feature that
        holds categories as integer codes to its number of codes. `uncoded` lists those
        of the first `n_values` features that are neither codes nor their indicators.
        """
        values = _without_words(X, n_values)
        code_features = np.array(list(n_codes), int)
        code_counts = np.array(list(n_codes.values()), int)
        is_code = np.isin(np.arange(n_values), code_features)
        return cls(
            sources=sources,
            n_values=n_values,
            codes=code_features,
            n_codes=code_counts,
            uncoded=uncoded,
            known_range=KnownRange.fit(values, is_ignored=is_code),
            wide=WideDesign.fit(values, uncoded, code_counts),
        )

    @classmethod
    def all_numeric(cls, n_features: int) -> Self:
        """Return a layout that leaves X as it is: no categories, splines or limits."""
        all_features = np.arange(n_features)
        empty = np.zeros(0, int)
        infinite = np.full(n_features, np.inf, np.float32)
        wide = WideDesign(
            uncoded=all_features,
            scale=1.0,
            splined=empty,
            knots=np.zeros((0, N_KNOTS)),
            starts=empty,
            width=n_features,
        )
        known_range = KnownRange.clipping_to(-infinite, infinite)
        return cls(
            sources=all_features,
            n_values=n_features,
            codes=empty,
            n_codes=empty,
            uncoded=all_features,
            known_range=known_range,
            wide=wide,
        )

    def __sklearn_clone__(self) -> Self:
        return self


class Rows:
    """Encoded rows, with a cached view for each input format that members use."""

    def __init__(self, X: Data, layout: Layout) -> None:
        self.X, self.layout = X, layout

    @cached_read_only
    def values(self) -> Data:
        """All features but the words. They are dense, unless the user's X is sparse."""
        return _without_words(self.X, self.layout.n_values)

    @cached_read_only
    def bounded(self) -> Data:
        """The values, limited to their training range, with 0 for category codes."""
        return self.layout.known_range(self.values)

    @cached_read_only
    def codes(self) -> Array:
        """The categories' integer codes, of shape (n_rows, n_coded_columns)."""
        return dense_columns(self.values, self.layout.codes).astype(np.intp)

    @cached_read_only
    def wide(self) -> Data:
        """The linear model's sparse design matrix: see `WideDesign`."""
        n_values = self.layout.n_values
        words = self.X[:, n_values:] if self.X.shape[1] > n_values else None
        return self.layout.wide(self.bounded, self.codes, words)


def dense_columns(X: Data, columns: Array) -> Array:
    """Return the `columns` of X, which must be sorted, as a dense array."""
    if issparse(X):
        return X[:, columns].toarray()
    return X if len(columns) == X.shape[1] else X.take(columns, axis=1)


def _without_words(X: Data, n_values: int) -> Data:
    """Return X without its trailing word features; dense if any were dropped."""
    return X if X.shape[1] == n_values else X[:, :n_values].toarray()
