"""Look at fitted members: what their ballots would lose, and what they rely on."""

from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .._ballots.ballots import unchecked_ballots
from .._ballots.classifier import ClassifierReader
from .._utils.data import copy_X_for_member, n_rows, take_rows
from .._utils.labels import short_listing
from .._utils.settings import is_from_library
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import predicting_estimators, unwrap_member
from ..combiners._base import Combiner, rule_and_wrapped_rules
from ..combiners._names import get_combiner
from ..combiners._trained.base import TrainedCombiner, align_to_training
from ..combiners._training.statistics import TINY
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
    readers = ClassifierSource(members).readers  # raises if a member cannot vote
    if members.response_method != "auto":  # the user has chosen what to vote by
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

    The member is `reader.estimator`, and takes these `columns` of X. The outermost of
    its nested estimators that makes its own decision settles the answer.
    """
    nested = list(predicting_estimators(reader.estimator))
    if reader.method == "predict":  # then its ballots follow its predictions anyway
        return False
    for estimator in nested:
        if isinstance(estimator, _WITH_THRESHOLD):
            return _has_custom_threshold(estimator, reader.method)
        if is_from_library(estimator, "skvote") and hasattr(estimator, "combiner"):
            return _decides_by_costs_or_metric(get_combiner(estimator.combiner))
        predict = getattr(type(estimator), "predict", None)
        if predict and not predict.__module__.startswith(_LIBRARIES):
            # A user-defined predict may use any logic, so try it out.
            return _predict_overrules_scores(reader, columns, X)
    return False


def _has_custom_threshold(classifier: Estimator, voting_method: str) -> bool:
    """Return True if a threshold classifier does not cut where its scores tie.

    `voting_method` names the method that gives the scores for its ballots.
    """
    cuts_margins = classifier.response_method == "decision_function"
    cuts_probabilities = voting_method == "predict_proba" and not cuts_margins
    # Two classes tie at a probability of 0.5, or at a margin of 0.
    neutral_threshold = 0.5 if cuts_probabilities else 0
    # A tuned classifier has no `threshold` parameter, and always counts as custom.
    return getattr(classifier, "threshold", None) not in ("auto", neutral_threshold)


def _decides_by_costs_or_metric(combiner: Combiner) -> bool:
    """Return True if `combiner` is, or wraps, a `Decide` with costs or a metric."""
    return any(
        part.costs is not None or part.scoring is not None
        for part in rule_and_wrapped_rules(combiner)
        if isinstance(part, Decide)
    )


def _predict_overrules_scores(
    reader: ClassifierReader, columns: Array | None, X: Data
) -> bool:
    """Return True if, on a sample of X, a member often predicts an outscored class."""
    step = 1 + n_rows(X) // _ROWS_TRIED
    sample = take_rows(X, np.arange(0, n_rows(X), step))
    scores = reader.read(copy_X_for_member(sample, columns)).scores
    predicted = np.ravel(reader.estimator.predict(copy_X_for_member(sample, columns)))
    # Both masks have shape (n_rows, n_classes).
    is_predicted = predicted[:, None].astype(object) == reader.estimator.classes_
    is_outscored = scores < scores.max(axis=1, keepdims=True)
    share_overruled = (is_predicted & is_outscored).any(axis=1).mean()
    return bool(share_overruled > _MOST_OVERRULED)


def mean_importances(members: Members, n_features: int) -> Array:
    """Return the weighted mean of `feature_importances_`, in the columns of X."""
    importances = np.zeros((len(members.names), n_features))
    model_types = set()
    for i, member in enumerate(map(unwrap_member, members.estimators, members.columns)):
        columns = np.arange(n_features) if member.columns is None else member.columns
        # A member may have drawn the same column more than once.
        np.add.at(importances[i], columns, member.model.feature_importances_)
        model_types.add(type(member.model))
    if len(model_types) > 1:  # libraries differ in scale: LightGBM counts splits
        importances /= importances.sum(axis=1, keepdims=True).clip(TINY)
    return np.average(importances, axis=0, weights=members.weights)


def check_members_are_known(combiner: Combiner, names: Any, classes: Array) -> None:
    """Raise if `combiner` was trained on other member names or classes."""
    if not isinstance(combiner, TrainedCombiner):
        return
    are_named = isinstance(names[0], str)  # a bag's members have only numbers
    # `align_to_training` does the check, so run it on placeholder ballots.
    scores = np.ones((len(names), 1, len(classes)))
    placeholder = unchecked_ballots(scores, classes, names if are_named else None)
    align_to_training(combiner, placeholder)
