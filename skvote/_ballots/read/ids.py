"""Match true labels, weights or groups to the samples of some ballots."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._utils.checks import warn
from ..._utils.data import take_column
from ..._utils.types import Array
from ..ballots import Ballots
from ..parts import Ids, index_of, real_ids
from .frames import Frame, as_values, is_frame
from .rows import stated_ids


def by_sample(values: Any, ballots: Ballots, name: str) -> Any:
    """Return the values in the order of the samples, if both come with ids.

    A sample that has no value gets None.
    """
    origin, ids = ballots._parts.origin, ballots._parts.ids
    ids = ids if origin.table else real_ids(ids)
    if isinstance(values, Mapping):
        keys = (ids or Ids(ballots.samples)).keys()
        given = Ids(np.fromiter(values, dtype=object))
        return _looked_up(np.fromiter(values.values(), object), given, keys, name)
    if ids is not None and is_frame(values) and set(ids.names) < set(values.columns):
        given, rest = stated_ids(Frame.of(values, name, as_values), ids.names, name)
        if len(rest.columns) > 1:
            raise ValueError(f"{name} must have one column besides the ids.")
        [column] = rest.columns.values()
        return _looked_up(column, given, ids.keys(), name)
    values = lone_column(values, name)
    own = index_of(values)
    if own is None or ids is None or (own_keys := own.keys()) == (keys := ids.keys()):
        return values
    known = set(own_keys)
    n_found = sum(key in known for key in keys)
    complete, same_length = n_found == len(keys), len(own_keys) == len(keys)
    doubt = (
        f"The index of {name} does not plainly match the ballots' samples. Give {name} "
        "an index that holds each sample's id once, and name it as the ids are named, "
        f"or pass {name}.to_numpy() to match by position."
    )
    if real_ids(own) is None:  # an index that merely counts the rows
        if same_length and not complete and not origin.omits_silent_members:
            return values
    elif n_found and len(known) == len(own_keys):
        # Numbers under another name may be left over from a split of other rows.
        may_be_stale = own.names != ids.names and own.values.dtype.kind in "iu"
        ids_count_rows = not origin.table and not real_ids(Ids(ids.values))
        only_overlaps = not complete and n_found < len(known)
        if may_be_stale and (ids_count_rows or only_overlaps):
            warn(f"{doubt} It was matched by id.")
        return _looked_up(as_values(values), own, keys, name)
    elif n_found:
        raise ValueError(doubt)
    if origin.table or not same_length:
        raise ValueError(doubt)
    warn(f"{doubt} It was matched by position.")
    return values


def lone_column(values: Any, name: str) -> Any:
    """Return the column of a frame that has just one; anything else as it is."""
    if not is_frame(values):
        return values
    if len(values.columns) != 1:
        raise ValueError(
            f"{name} must hold one value per sample, but has the columns "
            f"{list(values.columns)[:12]}. To match it by a column of ids, read the "
            "outputs with Ballots(..., sample=), and give that column the same name."
        )
    return take_column(values, 0)


def _looked_up(values: Array, ids: Ids, wanted: list[Any], name: str) -> Array:
    row_of = {key: row for row, key in enumerate(ids.keys())}
    if len(row_of) < len(values):
        raise ValueError(f"{name} must have each sample's id at most once.")
    rows = np.array([row_of.get(key, -1) for key in wanted])
    if (rows < 0).all():
        raise ValueError(f"{name} has none of the samples' ids, such as {wanted[0]!r}.")
    found = values[rows]
    if (rows < 0).any():
        found = found.astype(object)
        found[rows < 0] = None
    return found
