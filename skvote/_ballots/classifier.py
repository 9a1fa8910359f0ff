"""Turn a fitted classifier's output into a ballot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from .._utils.checks import RESPONSE_METHODS, check_option
from .._utils.data import n_rows
from .._utils.labels import is_auto, label_positions, same_labels
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import predicting_estimators
from .aligning import Output
from .kernels import NEAR_INFINITY, one_hot
from .outcome import auto_reject_label


def check_response_method(response_method: Any) -> None:
    """Refuse an unknown `response_method`."""
    check_option(response_method, "response_method", ("auto", *RESPONSE_METHODS))


@contextmanager
def naming_member(name: str, activity: str) -> Iterator[None]:
    """Add a note with the member's name and `activity` to any exception raised."""
    try:
        yield
    except Exception as error:
        error.add_note(f"Raised while {activity} {name}.")
        raise


class ClassifierReader:
    """Calls a fitted classifier, and says which class each column is for.

    `classes` are those of the whole election, of which the classifier may know only
    some. `name` is what errors call the classifier.
    """

    def __init__(
        self,
        name: str,
        estimator: Estimator,
        classes: Array,
        response_method: str = "auto",
        reject_label: Any = "auto",
    ) -> None:
        self.name, self.estimator, self.classes = name, estimator, classes
        self.reject_label = reject_label
        self.method = self._choose_method(response_method)
        member_classes: Any = getattr(estimator, "classes_", None)
        if member_classes is None and self.method != "predict":
            raise ValueError(f"The {name} has no classes_ to label its scores with.")
        known_classes = classes if member_classes is None else member_classes
        # The index in `classes` of each class that it knows; None if they are the same.
        self.columns: Array | None = None
        if not same_labels(known_classes, classes):
            self.columns = label_positions(known_classes, classes, f"The {name}")
        self.n_known = len(known_classes)
        if self.method == "decision_function" and self.n_known > 2:
            self._refuse_one_versus_one()

    @property
    def uses_first_method(self) -> bool:
        """Whether it calls the method that "auto" would choose."""
        return self.method == self._choose_method("auto")

    def read(self, X: Data) -> Output:
        """Return the classifier's scores for the classes it knows. It may overwrite X.

        Labels become one-hot scores. Margins get a softmax, and are returned too, since
        they still rank the classes where their softmax rounds to 0.
        """
        with naming_member(self.name, "polling"):
            output = np.asarray(getattr(self.estimator, self.method)(X))
        n_samples = n_rows(X)
        if self.method == "predict":
            labels = self._check_shape(output, (n_samples,))
            return Output(self.columns, self._one_hot_scores(labels))
        shape = n_samples, self.n_known
        if self.method == "predict_proba":
            return Output(self.columns, self._check_shape(output, shape))
        if self.n_known == 2 and output.size == n_samples:
            # A binary classifier gives only the second class's margin over the first.
            output = np.column_stack([np.zeros(n_samples), output.ravel()])
        margins = self._check_shape(output, shape).astype(np.float64)
        scores = softmax(margins.clip(-NEAR_INFINITY, NEAR_INFINITY), axis=1)
        return Output(self.columns, scores, order=margins)

    def _one_hot_scores(self, labels: Array) -> Array:
        """Return predicted labels as one-hot scores; a rejection is all zeros.

        There is a column for each class that the classifier knows, in its own order.
        """
        known = self.classes if self.columns is None else self.classes[self.columns]
        allowed = known
        if rejections := self._reject_labels_among(labels, known):
            # These get columns after the known classes, which `one_hot` leaves out.
            allowed = np.array([*known.tolist(), *rejections], dtype=object)
        positions = label_positions(labels, allowed, f"A prediction of the {self.name}")
        return one_hot(positions, self.n_known)

    def _reject_labels_among(self, labels: Array, known_classes: Array) -> set[Any]:
        """Return those predicted `labels` that mean a rejection, and are no class.

        The classifier, or any estimator inside it, may have its own `reject_label`.
        """
        estimators = predicting_estimators(self.estimator)
        settings = [getattr(inner, "reject_label", "auto") for inner in estimators]
        reject_labels = {
            auto_reject_label(known_classes) if is_auto(setting) else setting
            for setting in [*settings, self.reject_label]
        }
        return (reject_labels & set(labels.tolist())) - set(self.classes.tolist())

    def _check_shape(self, output: Array, shape: tuple[int, ...]) -> Array:
        """Return `output` in `shape`. It may have an extra last axis of length 1."""
        if output.shape not in (shape, (*shape, 1)):
            raise ValueError(
                f"The {self.name}'s {self.method} returned shape {output.shape}, "
                f"where {shape} was expected."
            )
        return output.reshape(shape)

    def _choose_method(self, response_method: str) -> str:
        """Return the name of the method to call; for "auto", the first available."""
        wanted = RESPONSE_METHODS if response_method == "auto" else (response_method,)
        for method in wanted:
            if hasattr(self.estimator, method):
                return method
        raise ValueError(
            f"response_method={response_method!r}, but the {self.name} "
            f"({type(self.estimator).__name__}) has no such method."
        )

    def _refuse_one_versus_one(self) -> None:
        """Raise if `decision_function` scores pairs of classes instead of classes."""
        # With three classes there are three pairs, so the shape gives no hint.
        if _has_one_versus_one_margins(self.estimator):
            raise ValueError(
                f"The {self.name} has decision_function_shape='ovo', which scores "
                "pairs of classes. Use 'ovr', or response_method='predict'."
            )


def _has_one_versus_one_margins(estimator: Estimator) -> bool:
    """Return True if an estimator's margins come from a one-versus-one SVM."""
    for part in predicting_estimators(estimator):
        if isinstance(part, OneVsOneClassifier | OneVsRestClassifier):
            return False  # the SVMs inside these see two classes each
        if getattr(part, "decision_function_shape", None) == "ovo":
            return True
    return False
