"""Take the members out of a fitted ensemble, so that a committee can hold them."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._ballots.kernels import make_winner_argmax
from .._utils.data import take_columns
from .._utils.labels import label_positions, same_labels
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import Unwrappable, UnwrappedMember, unwrap_member

_BORROWABLE = (
    RandomForestClassifier,
    ExtraTreesClassifier,
    BaggingClassifier,
    AdaBoostClassifier,
)
_TIE_BREAKER = 1 + 1e-12  # a factor that hardly changes a probability


class BorrowedMember(Stored, Unwrappable, ClassifierMixin, BaseEstimator):
    """A fitted ensemble's member, wrapped to use the ensemble's X and labels.

    `labels` are the user's labels for the member's own classes. `features` are the
    columns of X that it takes, or None for all. A `decisive` member always ranks its
    predicted class first, as AdaBoost requires.
    """

    def __init__(
        self,
        estimator: Estimator,
        labels: Array,
        features: Array | None = None,
        decisive: bool = False,
    ) -> None:
        self.estimator = estimator
        self.labels = labels
        self.features = features
        self.decisive = decisive

    @property
    def classes_(self) -> Array:
        """The user's labels."""
        return self.labels

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Data, y: Data) -> "BorrowedMember":
        """Do nothing: the member is fitted."""
        return self

    def predict(self, X: Data) -> Array:
        """Return the user's labels."""
        return self.labels[self._predict_class_indices(self.select_columns(X))]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Data) -> Array:
        """Return probabilities; if `decisive`, the predicted class ranks first."""
        X = self.select_columns(X)
        probabilities = self.estimator.predict_proba(X)
        if not self.decisive:
            return probabilities
        probabilities = probabilities.astype(np.float64)
        predicted = self._predict_class_indices(X)
        # `make_winner_argmax` leaves a tie alone if the predicted class comes first in
        # it, but a ballot would count it as a tie. So break any tie beforehand.
        probabilities[np.arange(len(predicted)), predicted] *= _TIE_BREAKER
        return make_winner_argmax(probabilities, predicted)

    def unwrap(self, columns: Array | None) -> UnwrappedMember:
        """Return the innermost model, with its columns of X and the user's labels.

        `columns` is unused: a borrowed member gets all of X, and selects for itself.
        """
        inner = unwrap_member(self.estimator, self.features)
        # A decisive member raises the probability of the class that it predicts.
        adjusts_scores = self.decisive or inner.adjusts_scores
        return inner._replace(labels=self.labels, adjusts_scores=adjusts_scores)

    def select_columns(self, X: Data) -> Data:
        """Check X as the ensemble would, and return the columns of this member."""
        X = validate_data(
            self,
            X,
            reset=False,
            accept_sparse="csr",
            dtype=None,
            ensure_all_finite=False,
        )
        return X if self.features is None else X[:, self.features]

    def _predict_class_indices(self, X: Data) -> Array:
        """Return the position of each prediction among the member's classes."""
        predicted = np.ravel(self.estimator.predict(X))
        return label_positions(predicted, self.estimator.classes_, "A prediction")


class BagMember(BorrowedMember):
    """A member of skvote's own bag, which gets X in the user's container."""

    def predict(self, X: Data) -> Array:
        return self.estimator.predict(self.select_columns(X))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Data) -> Array:
        return self.estimator.decision_function(self.select_columns(X))

    def select_columns(self, X: Data) -> Data:
        return X if self.features is None else take_columns(X, self.features)


def borrow_members(ensemble: Estimator) -> tuple[list[BorrowedMember], Array | None]:
    """Return the members of a scikit-learn forest, bag or AdaBoost, and their weights.

    The weights are None if they are equal, as in all but AdaBoost.
    """
    _check_can_borrow_from(ensemble)
    n_members = len(ensemble.estimators_)
    all_columns = np.arange(ensemble.n_features_in_)
    # Only a bag gives its members different columns.
    subsets = getattr(ensemble, "estimators_features_", [all_columns] * n_members)
    is_adaboost = isinstance(ensemble, AdaBoostClassifier)
    members = []
    for estimator, subset in zip(ensemble.estimators_, subsets, strict=True):
        labels = _ensemble_labels(estimator, ensemble)
        features = None if np.array_equal(subset, all_columns) else subset
        member = BorrowedMember(estimator, labels, features, decisive=is_adaboost)
        copy_input_description(ensemble, member)
        members.append(member)
    # AdaBoost may have stopped early, with fewer members than weights.
    weights = ensemble.estimator_weights_[:n_members].copy() if is_adaboost else None
    return members, weights


def _check_can_borrow_from(ensemble: Estimator) -> None:
    """Raise unless `ensemble` is a fitted, single-output one of a supported type."""
    if not isinstance(ensemble, _BORROWABLE):
        raise TypeError(
            "from_ensemble takes a bag, or a random forest, extra trees or AdaBoost "
            f"classifier; got {type(ensemble).__name__}. Any other model, gradient "
            "boosting included, joins a committee whole, as a FrozenEstimator."
        )
    check_is_fitted(ensemble)
    if getattr(ensemble, "n_outputs_", 1) != 1:
        raise ValueError("from_ensemble cannot recount a multi-output forest.")


def _ensemble_labels(member: Estimator, ensemble: Estimator) -> Array:
    """Return the ensemble's label for each of its member's `classes_`."""
    if isinstance(ensemble, AdaBoostClassifier):
        labels = member.classes_
    else:  # forests and bags fit their members on class indices
        labels = ensemble.classes_[member.classes_.astype(int)]
    # Share one array, so that later checks for equal classes can compare identity.
    return ensemble.classes_ if same_labels(labels, ensemble.classes_) else labels


def copy_input_description(source: Estimator, target: Estimator) -> None:
    """Make `target` expect the columns that `source` was fitted on."""
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(source, name):
            setattr(target, name, getattr(source, name))
