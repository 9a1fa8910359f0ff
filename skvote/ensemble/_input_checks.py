"""Check X against what `fit` saw, and y; X's content is left to the members."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._ballots.read import cells_of
from .._members.sources.forest import TREES
from .._utils.checks import is_integer
from .._utils.data import (
    as_sliceable,
    column_names,
    holds_tokens,
    is_plain_matrix,
    is_ragged,
    n_rows,
    take_rows,
)
from .._utils.limits import check_size
from .._utils.types import Data, Estimator

_ROWS_SEARCHED_FOR_TEXT = 100


class ChecksX:
    """Mixin for estimators that take any X that their members take."""

    def _check_X(self, X: Data, *, reset: bool) -> Data:
        if not reset and self._is_plainly_as_in_fit(X):
            return X
        X = as_sliceable(X)
        if not n_rows(X):
            raise ValueError("X has 0 samples, but at least 1 is required.")
        if getattr(X, "shape", ())[1:] == (0,):
            check_array(np.zeros(X.shape))  # raises, in scikit-learn's usual words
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
            self._was_sparse_ = issparse(X)
        # Older scikit-learn does not see the names in newer polars frames.
        elif names and self._column_names_ and names != self._column_names_:
            raise ValueError(
                "X must have the same columns in the same order as in fit."
            )
        return np.asarray(X) if self._pairwise_ and not issparse(X) else X

    def _is_plainly_as_in_fit(self, X: Data) -> bool:
        """Return True if X is sure to pass the checks, which are slow for one row."""
        if hasattr(self, "feature_names_in_"):
            is_alike = column_names(X) == self.feature_names_in_.tolist()
            is_alike &= hasattr(X, "shape") and not self._pairwise_
        else:
            is_alike = is_plain_matrix(X)
        return (
            is_alike
            and len(X) > 0
            and X.shape[1] == getattr(self, "n_features_in_", None)
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):  # check_is_fitted gathers all members' tags
            check_is_fitted(self)

    def _slices_columns(self) -> bool:
        return False


def refuse_ids_as_labels(
    n_classes: int, n_samples: int, templates: list[Estimator], n_copies: int
) -> None:
    """Refuse so many tiny classes that a table of scores for them is huge."""
    if 2 * n_classes < n_samples:
        return
    trees = [template for template in templates if type(template) in TREES]
    n_leaves = sum(_most_leaves(tree, n_samples) for tree in trees)
    # A tree keeps a score for each class at each node, and has two nodes to a leaf.
    n_bytes = 16 * n_classes * max(n_classes, n_leaves * n_copies)
    what = f"Fitting {n_classes:,} classes on {n_samples:,} rows"
    check_size(n_bytes, what, "Check that y holds classes, not ids")


def _most_leaves(tree: Estimator, n_samples: int) -> int:
    """Return the most leaves that a tree's settings allow on this many rows."""
    bounds = [n_samples]
    if is_integer(tree.max_leaf_nodes):
        bounds.append(tree.max_leaf_nodes)
    if is_integer(tree.max_depth):
        bounds.append(2 ** min(int(tree.max_depth), 62))
    leaf_size = tree.min_samples_leaf
    if isinstance(leaf_size, Real) and float(leaf_size) > 0:
        total = n_samples if is_integer(leaf_size) else 1  # a float is a share
        bounds.append(int(total / float(leaf_size)))
    return min(bounds)


def text_column_behind(error: Exception, X: Data) -> Any:
    """Return the name of a column of text that a member's error is about, or None."""
    if issparse(X) or len(getattr(X, "shape", ())) != 2:
        return None
    names = column_names(X) or range(X.shape[1])
    message = str(error)
    columns = cells_of(take_rows(X, slice(_ROWS_SEARCHED_FOR_TEXT)))
    for name, cells in zip(names, columns, strict=True):
        if texts := [cell for cell in cells.tolist() if isinstance(cell, str)]:
            # scikit-learn quotes a cell, and boosters list the columns and their types.
            quoted = "float" in message and any(repr(text) in message for text in texts)
            if quoted or ("dtype" in message and f"{name}: " in message):
                return name
    return None
