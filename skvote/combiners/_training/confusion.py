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
        self.scoring = scoring
        self.classes = classes
        self.scorer = get_scorer(scoring)
        # Try the scorer on a small table, where each class is also taken for the next.
        right = np.arange(len(classes))
        cells = np.tile(right, 2), np.r_[right, np.roll(right, 1)]
        times = np.r_[5 + right % 3, 1 + right % 2]
        try:
            of_repeats = self._score(*(labels.repeat(times) for labels in cells))
        except (TypeError, IndexError) as error:
            raise ValueError(
                f"Decide cannot use scoring={scoring!r} ({error}). It needs a scorer "
                "that does not read X, such as make_scorer(metric)."
            ) from error
        if np.isnan(of_repeats):
            raise ValueError(f"scoring={scoring!r} gives NaN, so it cannot be tuned.")
        try:
            weighted = self._score(*cells, sample_weight=times)
        except TypeError:
            weighted = np.nan
        # A metric may take the weights and drop them, so they must be seen to matter.
        weights_matter = not np.isclose(self._score(*cells), of_repeats)
        self.heeds_weights = weights_matter and np.isclose(weighted, of_repeats)

    def __call__(self, confusion: Array) -> float:
        """Return the score of a table of (true, predicted)."""
        true, predicted = np.nonzero(confusion)
        cells = confusion[true, predicted]
        if self.heeds_weights:
            return self._score(true, predicted, sample_weight=cells)
        times = np.round(cells * _ROWS_WITHOUT_WEIGHTS / cells.sum()).astype(int)
        return self._score(true.repeat(times), predicted.repeat(times))

    def _score(self, true: Array, predicted: Array, **params: Any) -> float:
        model = _OnlyLabels(self.classes, predicted, self.scoring)
        no_X = np.empty((len(true), 0))
        # Without routing, the weights reach the metric whatever it has requested.
        no_routing = config_context(enable_metadata_routing=False)
        # The search passes through rules that never predict some class.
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
