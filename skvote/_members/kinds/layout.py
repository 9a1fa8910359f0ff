"""What the forest's members know about the encoded X, and the forms that they take."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from ..._ballots.storage.base import cached_read_only
from ..._utils.types import Array, Data
from .known_range import KnownRange
from .wide_design import N_KNOTS, WideDesign


@dataclass(frozen=True, eq=False)
class Layout:
    """The meaning of the encoded features, learnt without y. All members share one.

    The features of any words come last, and make X sparse.
    """

    sources: Array  # the user's column that each feature comes from
    n_values: int  # how many features come before the words
    codes: Array  # the features that are categories' codes
    n_codes: Array  # how many codes each of those has
    uncoded: Array  # the values that are neither codes, nor marks that repeat a code
    known_range: KnownRange
    wide: WideDesign

    @classmethod
    def of(
        cls,
        X: Data,
        sources: Array,
        n_values: int,
        n_codes: dict[int, int],
        uncoded: Array,
    ) -> Self:
        """Build the layout of encoded X, learning its ranges and spline knots."""
        values = _values_of(X, n_values)
        codes = np.array(list(n_codes), int)
        sizes = np.array(list(n_codes.values()), int)
        known_range = KnownRange.of(values, np.isin(np.arange(n_values), codes))
        wide = WideDesign.of(values, uncoded, sizes)
        return cls(sources, n_values, codes, sizes, uncoded, known_range, wide)

    @classmethod
    def plain(cls, n_features: int) -> Self:
        """Return a layout in which every feature is numeric and used unchanged."""
        all_features = np.arange(n_features)
        empty = np.zeros(0, int)
        highest = np.full(n_features, np.inf, np.float32)
        wide = WideDesign(
            uncoded=all_features,
            scale=1.0,
            splined=empty,
            knots=np.zeros((0, N_KNOTS)),
            starts=empty,
            width=n_features,
        )
        known_range = KnownRange.between(-highest, highest)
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

    def __init__(self, X: Data, layout: Any) -> None:
        self.X, self.layout = X, layout

    @cached_read_only
    def values(self) -> Data:
        """All features but the words. They are dense, unless the user's X is sparse."""
        return _values_of(self.X, self.layout.n_values)

    @cached_read_only
    def bounded(self) -> Data:
        """The values, within their known range, and with 0 for the codes."""
        return self.layout.known_range(self.values)

    @cached_read_only
    def codes(self) -> Array:
        """The categories' codes."""
        return dense_columns(self.values, self.layout.codes).astype(np.intp)

    @cached_read_only
    def wide(self) -> Data:
        """The many sparse features of a linear model."""
        n_values = self.layout.n_values
        words = self.X[:, n_values:] if self.X.shape[1] > n_values else None
        return self.layout.wide(self.bounded, self.codes, words)


def dense_columns(X: Data, columns: Array) -> Array:
    """Return the `columns` of X, which must be sorted, as a dense array."""
    if issparse(X):
        return X[:, columns].toarray()
    return X if len(columns) == X.shape[1] else X.take(columns, axis=1)


def _values_of(X: Data, n_values: int) -> Data:
    """Return X without its trailing word features; dense if any were dropped."""
    return X if X.shape[1] == n_values else X[:, :n_values].toarray()
