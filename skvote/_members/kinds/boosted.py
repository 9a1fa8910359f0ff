"""Boosted trees, for noisy tables and categories with many values."""

from itertools import islice

import numpy as np
from numpy.random import RandomState
from scipy.sparse import csr_array

from ..._utils.types import Array
from .arrays import probabilities_of, promising_columns, targets_of
from .base import ForestMember, Sample
from .boosting import Trees, grow_trees
from .layout import Rows, dense_columns

# These bound a member's work, however wide X is and however many classes there are.
_MOST_TREES, _PATIENCE, _MOST_COLUMNS, _MOST_MEANS = 400, 20, 128, 8
_MOST_LEAF_VALUES = 2500  # trees times logits
_UNTESTED_TREES = 40
# Category means are smoothed towards the overall mean with this many pseudo-rows.
_PRIOR_ROWS, _INNER_FOLDS = 10.0, 5


class BoostedMember(ForestMember):
    """Gradient-boosted trees with early stopping and target-encoded categories."""

    kind, takes_folds = "boosted", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Grow trees on `train`; keep as many as give the lowest loss on `test`."""
        rows, truth, weight, _ = train
        targets = targets_of(truth, len(self.classes_))
        uncoded = rows.layout.uncoded
        chosen = promising_columns(
            rows.values[:, uncoded], truth, weight, _MOST_COLUMNS, rng
        )
        self.columns_ = uncoded[chosen]
        category_features = self._learn_categories(train, targets, rng)
        columns = np.vstack(
            [dense_columns(rows.values, self.columns_).T, category_features]
        )
        priors = (targets @ weight + 1e-3) / (weight.sum() + 2e-3)
        self.intercept_ = np.log(priors / (1 - priors) if len(priors) == 1 else priors)

        test_inputs = self._inputs(test.rows)
        logits = np.repeat(self.intercept_[:, None], len(test.truth), axis=1)
        most_trees = min(_MOST_TREES, max(_PATIENCE, _MOST_LEAF_VALUES // len(targets)))
        tree_stream = grow_trees(columns, targets, weight, self.intercept_, rng)
        trees = []
        best_loss, n_kept = np.inf, 0
        for tree in islice(
            tree_stream, most_trees if len(test.truth) else _UNTESTED_TREES
        ):
            logits += tree.logits(test_inputs)
            trees.append(tree)
            loss = test.log_loss(probabilities_of(logits.copy()))
            if loss <= best_loss:
                best_loss, n_kept = loss, len(trees)
            elif len(trees) - n_kept >= _PATIENCE:
                break
        features, thresholds, leaves = zip(*trees[:n_kept], strict=True)
        self.trees_ = Trees(
            np.hstack(features), np.hstack(thresholds), np.vstack(leaves)
        )

    def probabilities(self, rows: Rows) -> Array:
        return probabilities_of(
            self.trees_.logits(self._inputs(rows)) + self.intercept_[:, None]
        )

    def _inputs(self, rows: Rows) -> Array:
        """Return the numeric and encoded category features, (n_features, n_rows)."""
        category_features = self.categories_[rows.codes + self.starts_].reshape(
            len(rows.codes), self.categories_.shape[1] * len(self.starts_)
        )
        return np.concatenate(
            [dense_columns(rows.values, self.columns_), category_features], axis=1
        ).T.copy()

    def _learn_categories(
        self, train: Sample, targets: Array, rng: RandomState
    ) -> Array:
        """Fit the target encoding, and return the encoded training rows.

        `categories_` stores each category's count and smoothed target means. Training
        rows get their means from other inner folds, so that their labels do not leak.
        """
        rows, _, weight, groups = train
        n_rows, n_columns = rows.codes.shape
        ends = np.r_[0, rows.layout.n_codes.cumsum()]
        self.starts_ = ends[:-1]
        category_ids = rows.codes + self.starts_
        # Encode only the most frequent classes.
        targets = targets[np.argsort(-targets @ weight, kind="stable")[:_MOST_MEANS]]
        prior = targets @ weight / weight.sum()
        csr_parts = (
            np.ones(category_ids.size),
            category_ids.ravel(),
            n_columns * np.arange(n_rows + 1),
        )
        one_hot = csr_array(csr_parts, (n_rows, ends[-1])).T

        def table_of(weight: Array) -> Array:
            counts, sums = one_hot @ weight, one_hot @ (targets * weight).T
            means = (sums + _PRIOR_ROWS * prior) / (counts + _PRIOR_ROWS)[:, None]
            return np.column_stack([one_hot @ train.weight, means]).astype(np.float32)

        self.categories_ = table_of(weight)
        encoded = np.empty((*category_ids.shape, self.categories_.shape[1]), np.float32)
        row_or_group = np.arange(n_rows) if groups is None else groups
        fold = rng.permutation(row_or_group.max() + 1)[row_or_group] % _INNER_FOLDS
        for fold_id in range(_INNER_FOLDS):
            in_fold = fold == fold_id
            from_other_folds = table_of(weight * ~in_fold)
            encoded[in_fold] = from_other_folds[category_ids[in_fold]]
        return encoded.reshape(n_rows, -1).T
