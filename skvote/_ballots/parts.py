"""What ballots are made of, once the user's input has been read and checked."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from .._utils.labels import check_classes
from .._utils.types import Array, Index
from .storage.base import Storage


class Ids(NamedTuple):
    """The samples' ids, and what the index or column that held them was called."""

    values: Array
    names: tuple[Any, ...] = (None,)

    def take(self, rows: Index) -> "Ids":
        return Ids(self.values[rows], self.names)

    def keys(self) -> list[Any]:
        """Return the ids as plain values; a date is the same in any unit."""
        first = self.values[0] if len(self.values) else None
        is_date = isinstance(first, date) and not getattr(first, "tzinfo", None)
        if is_date or self.values.dtype.kind == "M":
            return self.values.astype("datetime64[us]").tolist()
        return self.values.tolist()


class Origin(NamedTuple):
    """What is known about where ballots came from."""

    named: bool = False  # the members have names, and not just positions
    saved: bool = True  # read from the user's outputs, and not cast by an ensemble
    response_method: str | None = None  # how an ensemble asked its members
    table: bool = False  # the rows have ids, and a class that nobody chose is left out
    omits_silent_members: bool = False  # as a long table does


class BallotParts(NamedTuple):
    """The fields of `Ballots`."""

    storage: Storage
    classes: Array
    members: Array
    weights: Array  # shape (n_members, 1) or (n_members, n_samples)
    features: Callable[[], Any] = type(None)  # called only if a rule looks at them
    ids: Ids | None = None  # None: positions
    origin: Origin = Origin()


def new_parts(storage: Storage, classes: Any, names: Any, **fields: Any) -> BallotParts:
    """Return parts with equal weights; `names` is None for unnamed members."""
    n_members = storage.shape[0]
    members = np.fromiter(range(n_members) if names is None else names, dtype=object)
    fields.setdefault("origin", Origin(named=names is not None))
    weights = np.ones((n_members, 1))
    return BallotParts(storage, check_classes(classes), members, weights, **fields)


def split_names(outputs: Any) -> tuple[list[Any] | None, Any]:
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


def real_ids(ids: Ids | None) -> Ids | None:
    """Return the ids, unless they are an unnamed index that merely counts the rows."""
    if ids is None or ids.names != (None,) or ids.values.dtype.kind not in "iu":
        return ids
    return None if (ids.values == np.arange(len(ids.values))).all() else ids


def shared_ids(names: Iterable[Any], ids: Sequence[Any], lengths: Sequence[int]) -> Any:
    """Return the ids that members agree on. An entry of None has no say in that."""
    first: Any = next((own for own in ids if own is not None), None)
    for name, own, length in zip(names, ids, lengths, strict=True):
        if length != lengths[0] or (own and own.keys() != first.keys()):
            by = f" ({own.names[0]!r})" if own and own.names[0] else ""
            raise ValueError(
                f"The rows of member {name!r} differ from the first member's in "
                f"number, index or id{by}. Every member must have the same number of "
                "samples, in the same order: sort by id."
            )
    return real_ids(first)


def looks_like_id(name: Any) -> bool:
    """Tell the usual names of a column of ids, and of an index saved as CSV."""
    pattern = r"(.*[_ ])?(id|idx|index|uid|uuid)|unnamed: \d+|level_\d|row_nr|"
    return isinstance(name, str) and bool(re.fullmatch(pattern, name.lower()))
