"""Match members that were fitted elsewhere to the columns and labels of `fit`."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._members.borrowed import BorrowedMember
from ..._utils.labels import columns_of, same_labels
from ..._utils.resolve import frozen_classifiers, parts_of
from ..._utils.types import Array, Estimator


def frozen_columns(member: Estimator, names: list[str]) -> list[str]:
    """Return the names of the columns on which a frozen member was fitted."""
    is_frozen = isinstance(member, FrozenEstimator)
    if not is_frozen or isinstance(member.estimator, BorrowedMember):
        return []
    # LightGBM stores a name with underscores for its spaces.
    spelt = {name.replace(" ", "_"): name for name in names}
    spelt |= {name: name for name in names}
    fitted_on = getattr(member.estimator, "feature_names_in_", ()) if names else ()
    return [spelt.get(name, name) for name in fitted_on]


def columns_by_name(member: Estimator, names: list[str]) -> Array | None:
    """Return where a member's own columns are in X; None if it takes X as it is."""
    fitted_on = frozen_columns(member, names)
    if not fitted_on or fitted_on == names or not set(fitted_on) <= set(names):
        return None
    return columns_of(fitted_on, np.array(names), "A frozen member")


def refuse_encoded_labels(known: Array, labels: Array) -> None:
    """Refuse a frozen member that seems to know the labels of y by their numbers."""
    of_member, of_y = set(known.tolist()), set(labels.tolist())
    looks_encoded = same_labels(known, np.arange(len(known)))
    if looks_encoded and of_member - of_y and of_y - of_member:
        raise ValueError(
            f"A frozen member knows the classes {known}, but y has {labels}. Classes "
            "are matched by label, so if it saw encoded labels, encode y too. If "
            "these really are other classes, give y some rows of each that it knows."
        )


def check_unseen(ensemble: Estimator) -> None:
    """Refuse to learn from frozen members, unless the rows are said to be new."""
    vouching = [part for part in parts_of(ensemble) if vars(part).get("assume_unseen")]
    if frozen_classifiers(ensemble) - frozen_classifiers(vouching):
        raise ValueError(
            "This would learn from a frozen model's votes, which mislead on any rows "
            "that it was fitted on. Use new rows, and say so with assume_unseen=True "
            "on the committee or cascade that holds it. Or unfreeze the model; or "
            "train a combiner on out-of-fold outputs, and freeze that too."
        )
