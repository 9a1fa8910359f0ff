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
# A category's mean is drawn towards the mean of all, as by this many rows.
_PRIOR_ROWS, _INNER_FOLDS = 10.0, 5


class BoostedMember(ForestMember):
    """Boosted trees, stopped on its own fold. A category is its count and its means."""

    kind, takes_folds = "boosted", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        rows, truth, weight, _ = train
        targets = targets_of(truth, len(self.classes_))
        uncoded = rows.layout.uncoded
        chosen = promising_columns(
            rows.values[:, uncoded], truth, weight, _MOST_COLUMNS, rng
        )
        self.columns_ = uncoded[chosen]
        learnt = self._learn_categories(train, targets, rng)
        columns = np.vstack([dense_columns(rows.values, self.columns_).T, learnt])
        shares = (targets @ weight + 1e-3) / (weight.sum() + 2e-3)
        self.intercept_ = np.log(shares / (1 - shares) if len(shares) == 1 else shares)

        test_inputs = self._inputs(test.rows)
        logits = np.repeat(self.intercept_[:, None], len(test.truth), axis=1)
        most_trees = min(_MOST_TREES, max(_PATIENCE, _MOST_LEAF_VALUES // len(targets)))
        growing = grow_trees(columns, targets, weight, self.intercept_, rng)
        trees = []
        best_loss, n_kept = np.inf, 0
        for tree in islice(growing, most_trees if len(test.truth) else _UNTESTED_TREES):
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
        """Return a row for each feature that the trees split on."""
        described = self.categories_[rows.codes + self.starts_].reshape(
            len(rows.codes), self.categories_.shape[1] * len(self.starts_)
        )
        return np.concatenate(
            [dense_columns(rows.values, self.columns_), described], axis=1
        ).T.copy()

    def _learn_categories(
        self, train: Sample, targets: Array, rng: RandomState
    ) -> Array:
        """Keep each category's count and means. Return those of the training rows.

        A training row gets them from other groups of rows, or its label would show.
        """
        rows, _, weight, groups = train
        n_rows, n_columns = rows.codes.shape
        ends = np.r_[0, rows.layout.n_codes.cumsum()]
        self.starts_ = ends[:-1]
        places = rows.codes + self.starts_
        targets = targets[np.argsort(-targets @ weight, kind="stable")[:_MOST_MEANS]]
        prior = targets @ weight / weight.sum()
        cells = np.ones(places.size), places.ravel(), n_columns * np.arange(n_rows + 1)
        marks = csr_array(cells, (n_rows, ends[-1])).T

        def table_of(weight: Array) -> Array:
            counts, sums = marks @ weight, marks @ (targets * weight).T
            means = (sums + _PRIOR_ROWS * prior) / (counts + _PRIOR_ROWS)[:, None]
            return np.column_stack([marks @ train.weight, means]).astype(np.float32)

        self.categories_ = table_of(weight)
        described = np.empty((*places.shape, self.categories_.shape[1]), np.float32)
        unit = np.arange(n_rows) if groups is None else groups
        fold = rng.permutation(unit.max() + 1)[unit] % _INNER_FOLDS
        for number in range(_INNER_FOLDS):
            in_fold = fold == number
            from_other_folds = table_of(weight * ~in_fold)
            described[in_fold] = from_other_folds[places[in_fold]]
        return described.reshape(n_rows, -1).T
