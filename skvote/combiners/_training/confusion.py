"""Apply a scorer of labels to a table of (true, predicted) counts."""

import warnings
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from ..._utils.types import Array

# A scorer that takes no weights gets a table as about this many rows.
_ROWS_WITHOUT_WEIGHTS = 10_000


class ConfusionScorer:
    """Scores a confusion table with a scikit-learn scorer of labels.

    Each cell becomes one weighted row or, if the scorer ignores weights, many rows.
    """

    def __init__(self, scoring: Any, classes: Array) -> None:
        """Check that the scorer works on labels, and detect whether it uses weights."""
        self.scoring = scoring
        self.classes = classes
        self.scorer = get_scorer(scoring)
        self.heeds_weights = self._probe_use_of_weights()

    def _probe_use_of_weights(self) -> bool:
        """Return whether the scorer treats a weight as that many repeats of a row.

        Raise if it cannot score labels alone.
        """
        # A small table with uneven counts: each class is predicted mostly as itself,
        # and sometimes as the one before it.
        columns = np.arange(len(self.classes))
        true, predicted = np.tile(columns, 2), np.r_[columns, np.roll(columns, 1)]
        counts = np.r_[5 + columns % 3, 1 + columns % 2]
        try:
            repeated_score = self._score(true.repeat(counts), predicted.repeat(counts))
        except (TypeError, IndexError) as error:
            raise ValueError(
                f"Decide cannot use scoring={self.scoring!r} ({error}). It needs a "
                "scorer that does not read X, such as make_scorer(metric)."
            ) from error
        if np.isnan(repeated_score):
            raise ValueError(
                f"scoring={self.scoring!r} gives NaN, so it cannot be tuned."
            )
        try:
            weighted_score = self._score(true, predicted, sample_weight=counts)
        except TypeError:  # it takes no weights
            weighted_score = np.nan
        # A metric may take the weights and drop them, so they must be seen to matter.
        counts_matter = not np.isclose(self._score(true, predicted), repeated_score)
        return counts_matter and bool(np.isclose(weighted_score, repeated_score))

    def __call__(self, confusion: Array) -> float:
        """Return the score of a confusion matrix, indexed as [true, predicted]."""
        true, predicted = np.nonzero(confusion)
        cell_counts = confusion[true, predicted]
        if self.heeds_weights:
            return self._score(true, predicted, sample_weight=cell_counts)
        # Otherwise repeat each cell's row in proportion to its count.
        rows_per_cell = cell_counts * _ROWS_WITHOUT_WEIGHTS / cell_counts.sum()
        n_repeats = rows_per_cell.round().astype(int)
        return self._score(true.repeat(n_repeats), predicted.repeat(n_repeats))

    def _score(self, true: Array, predicted: Array, **params: Any) -> float:
        """Apply the scorer to true and predicted class indices."""
        model = _OnlyLabels(self.classes, predicted, self.scoring)
        no_X = np.empty((len(true), 0))
        # Without routing, the weights reach the metric whatever it has requested.
        no_routing = config_context(enable_metadata_routing=False)
        # Metrics warn if a class is never predicted, as is common during tuning.
        with warnings.catch_warnings(action="ignore"), no_routing:
            return float(self.scorer(model, no_X, self.classes[true], **params))


class _OnlyLabels(ClassifierMixin, BaseEstimator):
    """Predicts the given columns' classes, and refuses to give probabilities."""

    def __init__(self, classes: Array, predicted: Array, scoring: Any) -> None:
        self.classes = classes
        self.predicted = predicted
        self.scoring = scoring

    @property
    def classes_(self) -> Array:
        return np.sort(self.classes)

    def predict(self, X: Array) -> Array:
        return self.classes[self.predicted]

    def predict_proba(self, X: Array) -> Array:
        raise ValueError(
            f"scoring={self.scoring!r} scores probabilities, which Decide leaves as "
            "they are, so there is nothing to tune. Use a scorer of labels, such as "
            "'f1'."
        )

    decision_function = predict_log_proba = predict_proba
