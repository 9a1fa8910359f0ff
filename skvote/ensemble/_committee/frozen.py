"""Match members that were fitted elsewhere to the columns and labels of `fit`."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._members.borrowed import BorrowedMember
from ..._utils.labels import label_positions, same_labels
from ..._utils.types import Array, Estimator
from ..._utils.unwrapping import ids_of_frozen_classifiers, nested_estimators


def frozen_columns(member: Estimator, names: list[str]) -> list[str]:
    """Return the names of the columns on which a frozen member was fitted."""
    is_frozen = isinstance(member, FrozenEstimator)
    if not is_frozen or isinstance(member.estimator, BorrowedMember):
        return []
    # LightGBM stores a name with underscores for its spaces.
    original_names = {name.replace(" ", "_"): name for name in names}
    original_names |= {name: name for name in names}
    fitted_on = getattr(member.estimator, "feature_names_in_", ()) if names else ()
    return [original_names.get(name, name) for name in fitted_on]


def columns_by_name(member: Estimator, names: list[str]) -> Array | None:
    """Return the positions in X of a frozen member's columns; None to pass all of X."""
    fitted_on = frozen_columns(member, names)
    if not fitted_on or fitted_on == names or not set(fitted_on) <= set(names):
        return None
    return label_positions(fitted_on, np.array(names), "A frozen member")


def refuse_encoded_labels(known: Array, labels: Array) -> None:
    """Raise if a frozen member's classes look like integer codes for the labels."""
    member_labels, y_labels = set(known.tolist()), set(labels.tolist())
    looks_encoded = same_labels(known, np.arange(len(known)))
    if looks_encoded and member_labels - y_labels and y_labels - member_labels:
        raise ValueError(
            f"A frozen member knows the classes {known}, but y has {labels}. Classes "
            "are matched by label, so if it saw encoded labels, encode y too. If "
            "these really are other classes, give y some rows of each that it knows."
        )


def check_unseen(ensemble: Estimator) -> None:
    """Raise if `ensemble` has a frozen model that no `assume_unseen=True` covers."""
    assuming_unseen = [
        part for part in nested_estimators(ensemble) if vars(part).get("assume_unseen")
    ]
    if ids_of_frozen_classifiers(ensemble) - ids_of_frozen_classifiers(assuming_unseen):
        raise ValueError(
            "This would learn from a frozen model's votes, which mislead on any rows "
            "that it was fitted on. Use new rows, and say so with assume_unseen=True "
            "on the committee or cascade that holds it. Or unfreeze the model; or "
            "train a combiner on out-of-fold outputs, and freeze that too."
        )
