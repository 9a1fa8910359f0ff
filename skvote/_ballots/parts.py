"""What ballots are made of, once the user's input has been read and checked."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Array, Index
from .facts import MemberFacts, RowFacts, ScoreFacts
from .storage.base import Storage

# A callable that returns None and, unlike a lambda, can be pickled.
NO_FEATURES = type(None)


class Ids(NamedTuple):
    """The samples' ids, and what the index or column that held them was called."""

    values: Array
    names: tuple[Any, ...] = (None,)

    def take(self, rows: Index | list[int]) -> "Ids":
        """Return the ids of some samples."""
        return Ids(self.values[rows], self.names)

    def keys(self) -> list[Any]:
        """Return the ids as hashable Python values that compare across libraries.

        Equal times give equal keys, whatever their unit or time zone.
        """
        values = self.values
        first = values[0] if len(values) else None  # its type stands for all
        if getattr(first, "tzinfo", None):  # polars gives such times in plain UTC
            values = np.fromiter(map(_as_naive_utc, values), dtype=object)
        if isinstance(first, date):
            # Convert by way of text, which keeps the nanoseconds of a pandas Timestamp.
            texts = [str(moment) if moment else "NaT" for moment in values]
            values = np.array(texts, "datetime64")
        is_datetime64 = values.dtype.kind == "M"
        return _datetime_keys(values) if is_datetime64 else values.tolist()


def _as_naive_utc(moment: datetime | None) -> datetime | None:
    """Return a time in UTC, without a time zone; None for a missing time."""
    if moment and moment == moment:  # NaT differs from itself
        return moment.astimezone(UTC).replace(tzinfo=None)
    return None


def _datetime_keys(times: Array) -> list[Any]:
    """Return datetime64 values as `datetime`, or as text if too precise for that."""
    microseconds = times.astype("datetime64[us]")
    keys = microseconds.astype(object)
    too_precise = np.flatnonzero(times > microseconds)
    keys[too_precise] = np.datetime_as_string(times[too_precise])
    return keys.tolist()


class BallotParts(NamedTuple):
    """The fields of `Ballots`."""

    storage: Storage
    classes: Array
    members: Array
    weights: Array  # shape (n_members, 1) or (n_members, n_samples)
    features: Callable[[], Any] = NO_FEATURES  # called only if a rule looks at them
    ids: Ids | None = None  # None: positions
    member_facts: MemberFacts = MemberFacts()
    row_facts: RowFacts = RowFacts()
    score_facts: ScoreFacts = ScoreFacts()

    @property
    def joined_by(self) -> Ids | None:
        """The ids if rows were joined by id, as y and weights then must be; or None."""
        return self.ids if self.row_facts.are_joined else None


def new_ballot_parts(
    storage: Storage, classes: Any, names: Any, **fields: Any
) -> BallotParts:
    """Return the fields for `Ballots` on `storage`, with weight 1 for every member.

    `names` is None for unnamed members. `fields` sets other fields of `BallotParts`.
    """
    n_members = storage.shape[0]
    members = np.fromiter(range(n_members) if names is None else names, dtype=object)
    fields.setdefault("member_facts", MemberFacts(are_named=names is not None))
    weights = np.ones((n_members, 1))
    return BallotParts(storage, np.array(classes), members, weights, **fields)


def split_names_and_outputs(outputs: Any) -> tuple[list[Any] | None, Any]:
    """Return the names and the values of a mapping; anything else has no names."""
    if not isinstance(outputs, Mapping):
        return None, outputs
    if not outputs:
        raise ValueError("The mapping of members to their outputs is empty.")
    names = [name.item() if isinstance(name, np.generic) else name for name in outputs]
    return names, list(outputs.values())


def index_of(table: Any) -> Ids | None:
    """Return the index of a pandas object; None for anything else."""
    index: Any = getattr(table, "index", None)
    return Ids(np.array(index), tuple(index.names)) if hasattr(index, "names") else None


def non_default_ids(ids: Ids | None) -> Ids | None:
    """Return the ids, or None if they are just an unnamed default index 0, 1, ..."""
    if ids is None or ids.names != (None,) or ids.values.dtype.kind not in "iu":
        return ids
    return None if (ids.values == np.arange(len(ids.values))).all() else ids
