"""Check the shape and column names of X, and y. Members validate the values in X."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._ballots.read import cells_by_column
from .._members.sources.forest import SKLEARN_TREE_TYPES
from .._utils.checks import is_integer
from .._utils.data import (
    as_sliceable,
    column_names,
    holds_tokens,
    is_numeric_2d_ndarray,
    is_ragged,
    n_rows,
    take_rows,
)
from .._utils.limits import check_memory_limit
from .._utils.types import Data, Estimator

_ROWS_SEARCHED_FOR_TEXT = 100
# A tree stores a float64 per class at each node, and has about two nodes per leaf.
_BYTES_PER_LEAF_AND_CLASS = 16
# A greater depth would not tighten the bound on leaves, and 2**depth could be huge.
_MAX_DEPTH_COUNTED = 62


class ChecksX:
    """Mixin that validates X for estimators that accept whatever their members do."""

    def _check_X(self, X: Data, *, reset: bool) -> Data:
        """Validate the shape and column names of X, and return X in a sliceable form.

        With ``reset=True``, as in `fit`, record the columns. Otherwise compare them
        with the recorded ones.
        """
        if not reset and self._can_skip_checks(X):
            return X
        X = as_sliceable(X)
        self._check_dimensions(X)
        # Rows of strings may be lists of tokens, whose length can differ from fit,
        # unless a member picks its columns by position.
        allows_any_width = not reset and holds_tokens(X) and not self._slices_columns()
        if not (is_ragged(X) or allows_any_width):  # ragged rows have no one width
            validate_data(self, X, reset=reset, skip_check_array=True)
        names = column_names(X)
        if reset:
            self._pairwise_ = get_tags(self).input_tags.pairwise
            self._column_names_ = names
            self._was_sparse_ = issparse(X)
        elif names and self._column_names_ and names != self._column_names_:
            # In older scikit-learn, validate_data misses this for newer polars frames.
            raise ValueError(
                "X must have the same columns in the same order as in fit."
            )
        # A precomputed kernel gets indexed by rows and by columns, as an array.
        return np.asarray(X) if self._pairwise_ and not issparse(X) else X

    def _check_dimensions(self, X: Data) -> None:
        """Raise if X has no rows or no columns, or is 1-D though `fit` got a table."""
        if not n_rows(X):
            raise ValueError("X has 0 samples, but at least 1 is required.")
        if getattr(X, "shape", ())[1:] == (0,):  # no columns
            check_array(np.zeros(X.shape))  # raises scikit-learn's standard error
        if hasattr(self, "n_features_in_") and getattr(X, "ndim", 2) == 1:
            check_array(X, dtype=None)  # raises, with advice on how to reshape

    def _can_skip_checks(self, X: Data) -> bool:
        """Return True if X clearly has the same columns as in `fit`, and is not empty.

        This fast path matters because the full checks are slow relative to predicting
        one row.
        """
        if hasattr(self, "feature_names_in_"):
            has_same_names = column_names(X) == self.feature_names_in_.tolist()
            # A data frame that holds a precomputed kernel must become an array.
            is_usable = has_same_names and hasattr(X, "shape") and not self._pairwise_
        else:
            is_usable = is_numeric_2d_ndarray(X)
        return (
            is_usable
            and len(X) > 0
            and X.shape[1] == getattr(self, "n_features_in_", None)
        )

    def _check_fitted(self) -> None:
        """Raise NotFittedError if the estimator is not fitted."""
        # Try a cheap test first: check_is_fitted collects the tags of all members.
        if not hasattr(self, "classes_"):
            check_is_fitted(self)

    def _slices_columns(self) -> bool:
        """Return True if any member is given only selected columns of X."""
        return False


def refuse_ids_as_labels(
    n_classes: int, n_samples: int, templates: list[Estimator], n_copies: int
) -> None:
    """Raise an error if y looks like row ids and fitting would need too much memory.

    y looks like ids if it averages at most two rows per class. `templates` are the
    member estimators, each of which is fitted `n_copies` times.
    """
    if 2 * n_classes < n_samples:
        return
    trees = [template for template in templates if type(template) in SKLEARN_TREE_TYPES]
    n_leaves = sum(_max_leaves(tree, n_samples) for tree in trees) * n_copies
    # Count at least one leaf per class, as an estimate for models that are not trees.
    n_bytes = _BYTES_PER_LEAF_AND_CLASS * n_classes * max(n_classes, n_leaves)
    task = f"Fitting {n_classes:,} classes on {n_samples:,} rows"
    check_memory_limit(n_bytes, task, "Check that y holds classes, not ids")


def _max_leaves(tree: Estimator, n_samples: int) -> int:
    """Return an upper bound on the number of leaves that `tree` can grow."""
    bounds = [n_samples]
    if is_integer(tree.max_leaf_nodes):
        bounds.append(tree.max_leaf_nodes)
    if is_integer(tree.max_depth):
        bounds.append(2 ** min(int(tree.max_depth), _MAX_DEPTH_COUNTED))
    leaf_size = tree.min_samples_leaf
    if isinstance(leaf_size, Real) and float(leaf_size) > 0:
        root_size = n_samples if is_integer(leaf_size) else 1  # a float is a fraction
        bounds.append(int(root_size / float(leaf_size)))
    return min(bounds)


def text_column_behind(error: Exception, X: Data) -> Any:
    """Return the name of the text column of X that caused `error`, or None.

    The column is identified from the error message and the first rows of X.
    """
    if issparse(X) or len(getattr(X, "shape", ())) != 2:
        return None
    names = column_names(X) or range(X.shape[1])
    message = str(error)
    columns = cells_by_column(take_rows(X, slice(_ROWS_SEARCHED_FOR_TEXT)))
    for name, cells in zip(names, columns, strict=True):
        texts = [cell for cell in cells.tolist() if isinstance(cell, str)]
        if not texts:
            continue
        # scikit-learn's message quotes the cell that it could not convert to float.
        if "float" in message and any(repr(text) in message for text in texts):
            return name
        # Boosting libraries list the columns as "name: dtype".
        if "dtype" in message and f"{name}: " in message:
            return name
    return None
