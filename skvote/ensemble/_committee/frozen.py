"""Match members that were fitted elsewhere to the columns and labels of `fit`."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._members.borrowed import BorrowedMember
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._utils.data import take_rows
from ..._utils.labels import label_positions, same_labels, union_of_labels
from ..._utils.types import Array, Data, Estimator
from ..._utils.unwrapping import ids_of_frozen_classifiers, nested_estimators


def frozen_column_positions(member: Estimator, X_names: list[str]) -> Array | None:
    """Return the positions of a frozen member's columns among X's column names.

    Return None, meaning all of X, if the member's column names are unknown, are just
    those of X, or are not all in X.
    """
    fitted_on = _frozen_column_names(member, X_names)
    if not fitted_on or fitted_on == X_names or not set(fitted_on) <= set(X_names):
        return None
    return label_positions(fitted_on, np.array(X_names), "A frozen member")


def check_missing_columns(members: Members, X: Data, X_names: list[str]) -> None:
    """Raise if a frozen member cannot predict without a column that X lacks.

    `X_names` are X's column names. A member may ignore some of the columns that it was
    fitted on, so it is tried on one row.
    """
    source = ClassifierSource(members)
    for i, member in enumerate(members.estimators):
        missing_columns = set(_frozen_column_names(member, X_names)) - set(X_names)
        if missing_columns:
            first_row, this_member = take_rows(X, slice(1)), slice(i, i + 1)
            source.ballots(first_row, this_member)  # raises if it needs one of them


def _frozen_column_names(member: Estimator, X_names: list[str]) -> list[str]:
    """Return the columns that a frozen member was fitted on, spelt as in `X_names`.

    The list is empty if the member is not frozen, or if it or X has no column names.
    """
    if not isinstance(member, FrozenEstimator) or not X_names:
        return []
    if isinstance(member.estimator, BorrowedMember):
        return []  # made by `from_ensemble`; it selects its own columns
    # LightGBM stores a name with underscores for its spaces. An exact match wins.
    spelling_in_X = {name.replace(" ", "_"): name for name in X_names}
    spelling_in_X |= {name: name for name in X_names}
    fitted_on = getattr(member.estimator, "feature_names_in_", ())
    return [spelling_in_X.get(name, name) for name in fitted_on]


def add_frozen_classes(y_labels: Array, frozen_models: list[Estimator]) -> Array:
    """Return the sorted union of the labels in y and the frozen models' classes."""
    frozen_classes = [
        model.classes_ for model in frozen_models if hasattr(model, "classes_")
    ]
    for classes in frozen_classes:
        _refuse_encoded_labels(np.asarray(classes), y_labels)
    description = "y and the frozen members' classes"
    return union_of_labels([y_labels, *frozen_classes], description)


def _refuse_encoded_labels(classes: Array, y_labels: Array) -> None:
    """Raise if a frozen member's `classes` look like integer codes for `y_labels`."""
    in_member, in_y = set(classes.tolist()), set(y_labels.tolist())
    looks_encoded = same_labels(classes, np.arange(len(classes)))
    # If one set contains the other, y or the member may just lack some classes.
    each_has_labels_of_its_own = in_member - in_y and in_y - in_member
    if looks_encoded and each_has_labels_of_its_own:
        raise ValueError(
            f"A frozen member knows the classes {classes}, but y has {y_labels}. "
            "Classes are matched by label, so if it saw encoded labels, encode y too. "
            "If these really are other classes, give y some rows of each that it knows."
        )


def check_unseen(ensemble: Estimator) -> None:
    """Raise if a frozen model in `ensemble` may have been fitted on the rows of `fit`.

    The user rules that out with ``assume_unseen=True`` on an estimator that holds it.
    """
    assuming_unseen = [
        part for part in nested_estimators(ensemble) if vars(part).get("assume_unseen")
    ]
    all_frozen = ids_of_frozen_classifiers(ensemble)
    declared_safe = ids_of_frozen_classifiers(assuming_unseen)
    if all_frozen - declared_safe:
        raise ValueError(
            "This would learn from a frozen model's votes, which mislead on any rows "
            "that it was fitted on. Use new rows, and say so with assume_unseen=True "
            "on the committee or cascade that holds it. Or unfreeze the model; or "
            "train a combiner on out-of-fold outputs, and freeze that too."
        )
