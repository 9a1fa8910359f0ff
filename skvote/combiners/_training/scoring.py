"""Score a finished count with any scikit-learn scorer."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from ..._ballots import Outcome
from ..._ballots.kernels import normalise_rows
from ..._ballots.outcome import winning_labels
from ..._utils.data import take_params, take_rows
from ..._utils.labels import is_among, label_positions, union_of_labels
from ..._utils.types import Array, Data
from .folds import even_folds

# How many blocks of rows a paired test compares.
_MIN_BLOCKS = 5
_MAX_BLOCKS = 20


class _KnownPredictions(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier whose predictions on `X` are already known."""

    asked_for_labels = False

    def __init__(
        self, outcome: Outcome, classes: Array, reject_label: Any, X: Data
    ) -> None:
        self.outcome = outcome
        self.classes = classes
        self.reject_label = reject_label
        self.X = X

    @property
    def classes_(self) -> Array:
        return self.classes

    def predict(self, X: Data) -> Array:
        outcome = self._outcome_for(X)
        self.asked_for_labels = True
        return winning_labels(
            outcome.winner, outcome.rejected, self.classes, self.reject_label
        )

    def predict_proba(self, X: Data) -> Array:
        return self._outcome_for(X).support

    def predict_log_proba(self, X: Data) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _outcome_for(self, X: Data) -> Outcome:
        """Return the outcome, after checking that it is for this X."""
        if X is not self.X:
            raise ValueError("scoring must predict on the very X that it is given.")
        return self.outcome


def _classifier_giving(support: Array, classes: Array, X: Data) -> _KnownPredictions:
    """Return a stand-in for a classifier whose probabilities on `X` are `support`."""
    never = np.zeros(len(support), dtype=bool)
    outcome = Outcome(support.argmax(axis=1), support, tied=never, rejected=never)
    return _KnownPredictions(outcome, classes, reject_label="auto", X=X)


class OutcomeScorer:
    """Scores outcomes against true labels; accuracy unless `scoring` says otherwise."""

    def __init__(
        self,
        scoring: str | Callable[..., float] | None,
        classes: Array,
        y: Array,
        *,
        reject_label: Any = "auto",
        sample_weight: Array | None = None,
        X: Data = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.scorer = resolve_scorer(scoring)
        self.classes = classes
        self.y = y
        self.X = X
        self.reject_label = reject_label
        self.params = dict(params or {})
        if sample_weight is not None:
            self.params["sample_weight"] = sample_weight
        is_class = is_among(y, classes)
        if not is_class.any():
            raise ValueError("None of the labels in y is among the model's classes.")
        # Each label's column; -1, which is never predicted, if the model never saw it.
        self.truth = np.full(len(y), -1)
        self.truth[is_class] = label_positions(y[is_class], classes, "y")

    def hits(self, outcome: Outcome) -> Array:
        """Mark the samples that were decided correctly."""
        return (outcome.winner == self.truth) & ~outcome.rejected

    def score(self, outcome: Outcome, rows: Array | None = None) -> float:
        """Score an outcome of all the samples, on `rows` or by default on all."""
        scored_rows = np.arange(len(self.y)) if rows is None else rows
        params = take_params(self.params, scored_rows, len(self.y))
        if self.scorer is None:  # accuracy
            weights = params.get("sample_weight")
            return float(np.average(self.hits(outcome)[scored_rows], weights=weights))
        X = self.X if rows is None or self.X is None else take_rows(self.X, rows)
        y = self.y[scored_rows]
        model = self._as_classifier(outcome.take(scored_rows), X)
        try:
            return self._call_scorer(model, y, params)
        except ValueError:
            # Only one failure has a cure: probabilities of other classes than y's.
            if model.asked_for_labels or set(y.tolist()) == set(self.classes.tolist()):
                raise
        return self._score_on_other_classes(model, y, params)

    def _as_classifier(self, outcome: Outcome, X: Data) -> _KnownPredictions:
        """Return a stand-in for a classifier that predicts `outcome` on `X`."""
        # Scorers take the columns to be in sorted order, whatever `classes_` says.
        order = self.classes.argsort()
        sorted_position = order.argsort()  # of each class
        reordered = outcome._replace(
            winner=sorted_position[outcome.winner], support=outcome.support[:, order]
        )
        return _KnownPredictions(reordered, self.classes[order], self.reject_label, X)

    def _call_scorer(
        self, model: _KnownPredictions, y: Array, params: dict[str, Any]
    ) -> float:
        """Call the scorer, with a clear error if it does not accept `sample_weight`."""
        try:
            return float(self.scorer(model, model.X, y, **params))
        except TypeError as error:
            if "sample_weight" not in params or "'sample_weight'" not in str(error):
                raise
            raise ValueError(
                f"The rows have weights, but {self.scorer!r} takes no sample_weight. "
                "Give its metric that argument, or use another score."
            ) from error

    def _score_on_other_classes(
        self, model: _KnownPredictions, y: Array, params: dict[str, Any]
    ) -> float:
        """Score probabilities when the labels in `y` differ from the model's classes.

        A label that the model lacks gets the probability 0. For each class that `y`
        lacks, a row of weight 0 is added, which leaves a score such as log loss exact.
        If that fails, those classes' columns are dropped and the rest renormalised.
        """
        labels = union_of_labels([model.classes, y], "y")
        model_columns = label_positions(model.classes, labels, "classes")
        support = np.zeros((len(y), len(labels)))
        support[:, model_columns] = model.outcome.support
        is_in_y = np.isin(labels, y)

        # The added rows copy row 0 of X and of any parameter that is per row.
        zeros = np.zeros(np.count_nonzero(~is_in_y), np.intp)
        rows = np.r_[np.arange(len(y)), zeros]
        padded_X = None if model.X is None else take_rows(model.X, rows)
        padded_params = take_params(params, rows, len(y))
        row_weights = params.get("sample_weight", np.ones(len(y)))
        padded_params["sample_weight"] = np.r_[row_weights, zeros]
        padded_support = np.vstack([support, np.eye(len(labels))[~is_in_y]])
        padded_y = np.r_[y, labels[~is_in_y]]
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            padded = _classifier_giving(padded_support, labels, padded_X)
            score = self._call_scorer(padded, padded_y, padded_params)
            if np.isfinite(score):
                return score

        narrow_support = normalise_rows(support[:, is_in_y])
        narrow = _classifier_giving(narrow_support, labels[is_in_y], model.X)
        return self._call_scorer(narrow, y, params)

    def block_scores(self, outcome: Outcome, groups: Array | None) -> Array:
        """Score disjoint blocks of rows: independent samples for a paired test."""
        n_blocks = _MAX_BLOCKS
        if self.scorer is not None:  # unlike accuracy, many need each class in a block
            n_rarest = np.unique(self.truth, return_counts=True)[1].min()
            n_blocks = int(np.clip(n_rarest, _MIN_BLOCKS, _MAX_BLOCKS))
        blocks = even_folds(self.truth, groups, n_blocks)
        return np.array([self.score_if_possible(outcome, rows) for _, rows in blocks])

    def score_if_possible(self, outcome: Outcome, rows: Array | None) -> float:
        """Score some samples; NaN if the scorer cannot, as when they lack a class."""
        with warnings.catch_warnings(action="ignore"):
            try:
                return self.score(outcome, rows)
            except ValueError:
                return np.nan


def resolve_scorer(scoring: Any) -> Any:
    """Return one scorer, or None for accuracy."""
    if scoring is None or scoring == "accuracy":
        return None
    if not isinstance(scoring, str) and not callable(scoring):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    return get_scorer(scoring)


def scoring_name(scoring: Any) -> str:
    """Return a heading for the scores."""
    if scoring is None:
        return "accuracy"
    return scoring if isinstance(scoring, str) else "score"
