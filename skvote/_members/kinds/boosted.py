"""Boosted trees, for noisy tables and categories with many values."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array

from ..._utils.types import Array, Data
from .arrays import draw_informative_columns, logits_to_probabilities, one_hot_targets
from .base import ForestMember, Sample
from .boosting import Trees, grow_trees, join_trees
from .layout import Rows, dense_columns

# These bound a member's work, however wide X is and however many classes there are.
_MOST_TREES, _MOST_COLUMNS, _MOST_ENCODED_CLASSES = 400, 128, 8
_MOST_LEAF_VALUES = 2500  # trees times logits
_PATIENCE = 20  # boosting stops after this many trees without a lower held-out loss
_DEFAULT_TREES = 40  # without held-out rows
# Added to each class's weight, so that no initial logit is infinite.
_PSEUDO_WEIGHT = 1e-3
# A category's class shares are smoothed towards the prior with this many pseudo-rows.
_PRIOR_ROWS = 10.0
_INNER_FOLDS = 5


class BoostedMember(ForestMember):
    """Gradient-boosted trees with early stopping and target-encoded categories."""

    kind, takes_folds = "boosted", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Grow trees on `train`; keep as many as give the lowest loss on `test`."""
        rows, truth, weight = train.rows, train.truth, train.weight
        targets = one_hot_targets(truth, len(self.classes_))  # (n_logits, n_rows)
        numeric = rows.layout.uncoded  # the features that are not from categories
        chosen = draw_informative_columns(
            rows.values[:, numeric], truth, weight, _MOST_COLUMNS, rng
        )
        self.columns_ = numeric[chosen]
        encoded = self._fit_target_encoding(train, targets, rng)
        inputs = np.vstack([dense_columns(rows.values, self.columns_).T, encoded])
        self.intercept_ = _prior_logits(targets, weight)
        tree_stream = grow_trees(inputs, targets, weight, self.intercept_, rng)
        self.trees_ = join_trees(self._take_trees_while_improving(tree_stream, test))

    def probabilities(self, rows: Rows) -> Array:
        logits = self.trees_.logits(self._inputs(rows)) + self.intercept_[:, None]
        return logits_to_probabilities(logits)

    def _take_trees_while_improving(
        self, tree_stream: Iterator[Trees], test: Sample
    ) -> list[Trees]:
        """Return the first trees of the stream, up to the lowest log loss on `test`.

        If `test` is empty, its loss is always 0, and a default number is taken.
        """
        most_trees = _DEFAULT_TREES
        if len(test.truth):
            n_logits = len(self.intercept_)  # a leaf has a value for each
            n_affordable = _MOST_LEAF_VALUES // n_logits
            most_trees = min(_MOST_TREES, max(_PATIENCE, n_affordable))
        inputs = self._inputs(test.rows)
        logits = np.repeat(self.intercept_[:, None], len(test.truth), axis=1)
        trees = []
        best_loss, best_n_trees = np.inf, 0
        for tree in islice(tree_stream, most_trees):
            trees.append(tree)
            logits += tree.logits(inputs)
            loss = test.log_loss(logits_to_probabilities(logits.copy()))
            if loss <= best_loss:
                best_loss, best_n_trees = loss, len(trees)
            elif len(trees) - best_n_trees >= _PATIENCE:
                break
        return trees[:best_n_trees]

    def _inputs(self, rows: Rows) -> Array:
        """Return the numeric and target-encoded features, as (n_features, n_rows)."""
        n_rows, n_categorical = rows.codes.shape
        n_encoded = n_categorical * self.categories_.shape[1]
        # A category's row in `categories_` is its code plus its feature's start.
        encoded = self.categories_[rows.codes + self.starts_].reshape(n_rows, n_encoded)
        numeric = dense_columns(rows.values, self.columns_)
        return np.concatenate([numeric, encoded], axis=1).T.copy()

    def _fit_target_encoding(
        self, train: Sample, targets: Array, rng: RandomState
    ) -> Array:
        """Fit `categories_`, and return the encoded training rows: (n_encoded, n_rows).

        `targets` is one-hot, of shape (n_logits, n_rows). `categories_` has a row for
        each category: its count, then its smoothed share of each of the most frequent
        classes. `starts_` has each categorical feature's first row in it. Training rows
        get their shares from other inner folds, so that their labels do not leak.
        """
        weight, n_rows = train.weight, len(train.truth)
        bounds = np.r_[0, train.rows.layout.n_codes.cumsum()]
        self.starts_ = bounds[:-1]
        category_ids = train.rows.codes + self.starts_  # (n_rows, n_categorical)
        indicators = _indicator_matrix(category_ids, n_categories=bounds[-1])
        counts = indicators @ weight
        most_frequent_first = np.argsort(-targets @ weight, kind="stable")
        kept_targets = targets[most_frequent_first[:_MOST_ENCODED_CLASSES]]
        prior = kept_targets @ weight / weight.sum()

        def encoding_table(weight_in_shares: Array) -> Array:
            sums = indicators @ (kept_targets * weight_in_shares).T
            totals = indicators @ weight_in_shares
            shares = (sums + _PRIOR_ROWS * prior) / (totals + _PRIOR_ROWS)[:, None]
            return np.column_stack([counts, shares]).astype(np.float32)

        self.categories_ = encoding_table(weight)
        encoded = np.empty((*category_ids.shape, self.categories_.shape[1]), np.float32)
        fold_of_row = _draw_inner_folds(n_rows, train.groups, rng)
        for fold in range(_INNER_FOLDS):
            in_fold = fold_of_row == fold
            from_other_folds = encoding_table(weight * ~in_fold)
            encoded[in_fold] = from_other_folds[category_ids[in_fold]]
        return encoded.reshape(n_rows, -1).T


def _prior_logits(targets: Array, weight: Array) -> Array:
    """Return the logits that predict the classes' frequencies in one-hot `targets`."""
    priors = (targets @ weight + _PSEUDO_WEIGHT) / (weight.sum() + 2 * _PSEUDO_WEIGHT)
    is_binary = len(priors) == 1
    return np.log(priors / (1 - priors) if is_binary else priors)


def _indicator_matrix(category_ids: Array, n_categories: int) -> Data:
    """One-hot encode (n_rows, n_features) ids as a sparse (n_categories, n_rows)."""
    n_rows, n_features = category_ids.shape
    indptr = n_features * np.arange(n_rows + 1)
    csr_parts = np.ones(category_ids.size), category_ids.ravel(), indptr
    return csr_array(csr_parts, (n_rows, n_categories)).T


def _draw_inner_folds(n_rows: int, groups: Array | None, rng: RandomState) -> Array:
    """Return a random fold for each row, the same for all rows of a group."""
    group_of_row = np.arange(n_rows) if groups is None else groups
    fold_of_group = rng.permutation(group_of_row.max() + 1) % _INNER_FOLDS
    return fold_of_group[group_of_row]
