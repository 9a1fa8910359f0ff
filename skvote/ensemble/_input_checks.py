"""Check X against what `fit` saw, and leave its content to the members."""

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.data import (
    as_sliceable,
    column_names,
    holds_tokens,
    is_plain_matrix,
    is_ragged,
    n_rows,
)
from .._utils.types import Data


class ChecksX:
    """Mixin for estimators that take any X that their members take."""

    def _check_X(self, X: Data, *, reset: bool) -> Data:
        if not reset and self._is_plainly_as_in_fit(X):
            return X
        X = as_sliceable(X)
        if not n_rows(X):
            raise ValueError("X has 0 samples, but at least 1 is required.")
        if hasattr(self, "n_features_in_") and getattr(X, "ndim", 2) == 1:
            check_array(X, dtype=None)  # raises, with advice on how to reshape
        # Rows of strings may be tokens, whose number is the members' business.
        free_length = not reset and holds_tokens(X) and not self._slices_columns()
        if not (is_ragged(X) or free_length):
            validate_data(self, X, reset=reset, skip_check_array=True)
        names = column_names(X)
        if reset:
            self._pairwise_ = get_tags(self).input_tags.pairwise
            self._column_names_ = names
        # Older scikit-learn does not see the names in newer polars frames.
        elif names and self._column_names_ and names != self._column_names_:
            raise ValueError(
                "X must have the same columns in the same order as in fit."
            )
        return np.asarray(X) if self._pairwise_ and not issparse(X) else X

    def _is_plainly_as_in_fit(self, X: Data) -> bool:
        """Return True if X is sure to pass the checks, which are slow for one row."""
        if not is_plain_matrix(X) or hasattr(self, "feature_names_in_"):
            return False
        return len(X) > 0 and X.shape[1] == getattr(self, "n_features_in_", None)

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):  # check_is_fitted gathers all members' tags
            check_is_fitted(self)

    def _slices_columns(self) -> bool:
        return False
