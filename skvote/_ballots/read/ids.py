"""Match a Series of labels, weights or groups to the samples of some ballots."""

from typing import Any

import numpy as np

from ..._utils.checks import warn
from ..ballots import Ballots
from ..parts import Ids, index_of, real_ids


def by_sample(values: Any, ballots: Ballots, name: str, gaps: bool = False) -> Any:
    """Return the values in the order of the samples, if both come with ids.

    With `gaps`, a sample that has no value gets None.
    """
    origin, ids, own = ballots._parts.origin, ballots._parts.ids, index_of(values)
    is_table = origin.table
    ids = ids if is_table else real_ids(ids)
    if own is None or ids is None or own.keys() == ids.keys():
        return values
    position = {key: i for i, key in enumerate(own.keys())}
    rows = np.array([position.get(key, -1) for key in ids.keys()])  # noqa: SIM118
    found, same_length = rows >= 0, len(values) == len(rows)
    has_ids = real_ids(own) is not None
    doubt = (
        f"The index of {name} does not plainly match the ballots' samples. Give {name} "
        "an index that holds each sample's id once, and name it as the ids are named, "
        f"or pass {name}.to_numpy() to match by position."
    )
    if (
        same_length
        and not has_ids
        and not found.all()
        and not origin.omits_silent_members
    ):
        return values  # an index that merely counts the rows
    complete = found.any() if gaps else found.all()
    if has_ids and complete and len(position) == len(values):
        if not is_table and own.names != ids.names and not real_ids(Ids(ids.values)):
            warn(f"{doubt} It was matched by id.")  # it may be left over from a split
        matched = np.asarray(values.astype(object) if gaps else values)[rows]
        return np.where(found, matched, np.array(None)) if gaps else matched
    if is_table or not same_length or (has_ids and found.any()):
        raise ValueError(doubt)
    warn(f"{doubt} It was matched by position.")
    return values
