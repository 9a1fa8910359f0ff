"""Match members that were fitted elsewhere to the columns and labels of `fit`."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._members.borrowed import BorrowedMember
from ..._utils.checks import warn
from ..._utils.labels import columns_of, same_labels
from ..._utils.types import Array, Estimator


def frozen_columns(member: Estimator, names: list[str]) -> list[str]:
    """Return the names of the columns on which a frozen member was fitted."""
    is_frozen = isinstance(member, FrozenEstimator)
    if not is_frozen or isinstance(member.estimator, BorrowedMember):
        return []
    # LightGBM stores a name with underscores for its spaces.
    spelt = {name.replace(" ", "_"): name for name in names} | {n: n for n in names}
    own = getattr(member.estimator, "feature_names_in_", ()) if names else ()
    return [spelt.get(name, name) for name in own]


def columns_by_name(member: Estimator, names: list[str]) -> Array | None:
    """Return where a member's own columns are in X; None if it takes X as it is."""
    own = frozen_columns(member, names)
    if not own or own == names or not set(own) <= set(names):
        return None
    return columns_of(own, np.array(names), "A frozen member")


def warn_if_encoded(known: list[Array], labels: Array) -> None:
    codes = np.arange(len(labels))
    all_coded = known and all(same_labels(classes, codes) for classes in known)
    if all_coded and not same_labels(labels, codes):
        warn(
            f"The frozen members know the classes {codes}, but y has {labels}. Classes "
            "are matched by label, so if the members saw encoded labels, encode y too.",
        )
