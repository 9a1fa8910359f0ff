"""Look at fitted members: what their ballots would lose, and what they rely on."""

from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .._ballots.ballots import unchecked_ballots
from .._ballots.classifier import ClassifierReader
from .._utils.data import copy_X_for_member, n_rows, take_rows
from .._utils.labels import short_listing
from .._utils.settings import is_from_library
from .._utils.types import Array, Data
from .._utils.unwrapping import predicting_estimators, unwrap_member
from ..combiners._base import Combiner, rule_and_wrapped_rules
from ..combiners._names import get_combiner
from ..combiners._trained.base import TrainedCombiner, align_to_training
from ..combiners._wrappers.decide import Decide
from .members import Members
from .sources.classifiers import ClassifierSource

_WITH_THRESHOLD = FixedThresholdClassifier | TunedThresholdClassifierCV
# Any other classifier of these libraries predicts the class that scores highest.
_LIBRARIES = ("sklearn", "skvote", "lightgbm", "xgboost", "catboost", "imblearn")
# A user-defined predict is tested on about this many rows. It has a threshold if it
# differs from the top-scoring class on more than this fraction of the rows.
_ROWS_TRIED, _MOST_OVERRULED = 200, 0.02


def check_fitted_members(members: Members, X: Data) -> None:
    """Raise if a member cannot vote, or has a threshold that voting would ignore."""
    readers = ClassifierSource(members).readers
    if members.response_method != "auto":
        return
    to_check = readers if members.are_named else readers[:1]  # a bag's are all alike
    pairs = zip(to_check, members.columns, strict=False)
    names = [
        reader.name for reader, columns in pairs if _has_threshold(reader, columns, X)
    ]
    if names:
        raise ValueError(
            f"The {short_listing(names)} has a decision threshold of its own, which "
            "ballots made of scores ignore. Set response_method='predict' to vote by "
            "its predictions, or 'predict_proba' to vote by its scores."
        )


def _has_threshold(reader: ClassifierReader, columns: Array | None, X: Data) -> bool:
    """Return True if a member's `predict` can differ from its top-scoring class.

    Known estimators are judged by their parameters. A user-defined `predict` is tested
    on a sample of X.
    """
    parts = list(predicting_estimators(reader.estimator))
    if reader.method == "predict" or not parts:
        return False
    for part in parts:
        if isinstance(part, _WITH_THRESHOLD):
            by_margin = part.response_method == "decision_function"
            default_threshold = (
                0.5 if reader.method == "predict_proba" and not by_margin else 0
            )
            return getattr(part, "threshold", None) not in ("auto", default_threshold)
        if is_from_library(part, "skvote") and hasattr(part, "combiner"):
            rules = rule_and_wrapped_rules(get_combiner(part.combiner))
            objectives = [
                (rule.costs, rule.scoring) for rule in rules if isinstance(rule, Decide)
            ]
            return any(
                objective is not None for pair in objectives for objective in pair
            )
        predict = getattr(type(part), "predict", None)
        if predict and not predict.__module__.startswith(_LIBRARIES):
            break
    else:
        return False
    # A user-defined predict may use any logic, so compare it with the scores.
    sample = take_rows(X, np.arange(0, n_rows(X), 1 + n_rows(X) // _ROWS_TRIED))
    scores = reader.read(copy_X_for_member(sample, columns)).scores
    predicted = np.ravel(reader.estimator.predict(copy_X_for_member(sample, columns)))
    is_predicted = predicted[:, None].astype(object) == reader.estimator.classes_
    is_outscored = is_predicted & (scores < scores.max(axis=1, keepdims=True))
    return bool(is_outscored.any(axis=1).mean() > _MOST_OVERRULED)


def mean_importances(members: Members, n_features: int) -> Array:
    """Return the weighted mean of `feature_importances_`, in the columns of X."""
    importances = np.zeros((len(members.names), n_features))
    model_types = set()
    resolved = map(unwrap_member, members.estimators, members.columns)
    for member_importances, (model, columns, *_) in zip(
        importances, resolved, strict=True
    ):
        columns = np.arange(n_features) if columns is None else columns
        np.add.at(member_importances, columns, model.feature_importances_)
        model_types.add(type(model))
    if len(model_types) > 1:  # libraries differ in scale: LightGBM counts splits
        importances /= importances.sum(axis=1, keepdims=True).clip(1e-300)
    return np.average(importances, axis=0, weights=members.weights)


def check_members_are_known(combiner: Combiner, names: Any, classes: Array) -> None:
    """Raise if `combiner` was trained on other member names or classes."""
    if isinstance(combiner, TrainedCombiner):
        dummy_scores = np.ones((len(names), 1, len(classes)))
        are_named = isinstance(names[0], str)
        # `align_to_training` does the check, so run it on placeholder ballots.
        align_to_training(
            combiner,
            unchecked_ballots(dummy_scores, classes, names if are_named else None),
        )
