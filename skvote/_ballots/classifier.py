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
from .kernels import one_hot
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
    """Calls a fitted classifier, and says which class each column is for."""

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
        has_same_classes = member_classes is None or same_labels(
            member_classes, classes
        )
        self.columns = (
            None
            if has_same_classes
            else label_positions(member_classes, classes, f"The {name}")
        )
        self.n_known = len(classes if member_classes is None else member_classes)
        if self.method == "decision_function" and self.n_known > 2:
            self._refuse_one_versus_one()

    @property
    def uses_first_method(self) -> bool:
        """Whether it calls the method that "auto" would choose."""
        return self.method == self._choose_method("auto")

    def read(self, X: Data) -> Output:
        """Return the classifier's scores on X. The classifier may overwrite X.

        Labels become one-hot scores. Margins get a softmax, and are kept as the
        `order`.
        """
        with naming_member(self.name, "polling"):
            output = np.asarray(getattr(self.estimator, self.method)(X))
        n_samples = n_rows(X)
        order = None
        if self.method == "predict":
            scores = self._from_labels(self._shaped(output, (n_samples,)))
        elif self.method == "predict_proba":
            scores = self._shaped(output, (n_samples, self.n_known))
        else:
            if self.n_known == 2 and output.size == n_samples:
                output = np.column_stack([np.zeros(n_samples), output.ravel()])
            order = self._shaped(output, (n_samples, self.n_known)).astype(np.float64)
            scores = softmax(order.clip(-1e300, 1e300), axis=1)
        return Output(self.columns, scores, order)

    def _from_labels(self, labels: Array) -> Array:
        """Return predicted labels as one-hot scores; a rejection is all zeros."""
        member_classes = (
            self.classes if self.columns is None else self.classes[self.columns]
        )
        # A rejection gets a column of its own, which is then left off the ballot.
        parts = predicting_estimators(self.estimator)
        reject_labels = [getattr(part, "reject_label", "auto") for part in parts]
        reject_labels.append(self.reject_label)
        seen_reject_labels = {
            auto_reject_label(member_classes) if is_auto(label) else label
            for label in reject_labels
        }
        seen_reject_labels = (seen_reject_labels & set(labels.tolist())) - set(
            self.classes.tolist()
        )
        allowed = (
            np.array([*member_classes.tolist(), *seen_reject_labels], dtype=object)
            if seen_reject_labels
            else member_classes
        )
        columns = label_positions(labels, allowed, f"A prediction of the {self.name}")
        return one_hot(columns, self.n_known)

    def _shaped(self, output: Array, shape: tuple[int, ...]) -> Array:
        """Reshape `output` to `shape`; raise if it differs by more than a last 1."""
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
        if _scores_pairs(self.estimator):
            raise ValueError(
                f"The {self.name} has decision_function_shape='ovo', which scores "
                "pairs of classes. Use 'ovr', or response_method='predict'."
            )


def _scores_pairs(estimator: Estimator) -> bool:
    """Return True if an estimator's margins come from a one-versus-one SVM."""
    for part in predicting_estimators(estimator):
        if isinstance(part, OneVsOneClassifier | OneVsRestClassifier):
            return False  # the SVMs inside these see two classes each
        if getattr(part, "decision_function_shape", None) == "ovo":
            return True
    return False
