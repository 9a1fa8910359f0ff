"""Read a wide or a long table of labels."""

from collections import Counter
from typing import Any

import numpy as np

from ..._utils.labels import exact_array, warn_of_look_alikes
from ..._utils.types import Array
from ..parts import (
    BallotParts,
    Ids,
    Origin,
    index_of,
    looks_like_id,
    new_parts,
    real_ids,
)
from ..storage.labels import LabelStorage
from .labels import as_values, code_labels, is_gap, number_values, store_columns

_WIDE = Origin(named=True, table=True)
_LONG = Origin(named=True, table=True, omits_silent_members=True)


def read_table(
    table: Any, sample: Any, member: Any, label: Any, classes: Any, missing: Any
) -> BallotParts:
    """Read a pandas or polars frame; the arguments are those of `from_table`."""
    if not hasattr(table, "columns") or not hasattr(table, "shape"):
        raise TypeError(
            f"table must be a pandas or polars DataFrame; got {type(table).__name__}."
        )
    names, roles = (
        list(table.columns),
        {"sample": sample, "member": member, "label": label},
    )
    for role, name in roles.items():
        if name is not None and name not in names:
            raise ValueError(f"{role}={name!r} is not among the columns {names[:12]}.")
    used = [name for name in roles.values() if name is not None]
    if len(set(names)) < len(names) or len(set(used)) < len(used):
        raise ValueError("The columns, and sample, member and label, must all differ.")
    if (member is None) != (label is None):
        raise ValueError(
            "A long table needs both member= and label=; a wide one neither."
        )
    if not len(table) or names in ([], [sample]):
        raise ValueError("table must have at least one row, and one column of labels.")
    if missing is None or np.isscalar(missing):
        missing = [] if missing is None else [missing]

    ids = real_ids(index_of(table))
    if sample is not None:
        ids = Ids(_complete(table[sample], sample), (sample,))
    if member is None:
        columns = {name: as_values(table[name]) for name in names if name != sample}
        parts = _read_wide(columns, ids, sample is not None, classes, missing)
    elif ids is None or (ids.names == (None,) and not _repeats(ids)):
        raise ValueError(
            "A long table needs sample=, the column that names the samples."
        )
    else:
        votes = _complete(table[member], member), as_values(table[label])
        parts = _read_long(ids, *votes, classes, missing)
    if classes is None:
        warn_of_look_alikes(parts.classes.tolist())
    return parts


def _read_wide(
    columns: dict[Any, Array],
    ids: Ids | None,
    by_column: bool,
    classes: Any,
    missing: Any,
) -> BallotParts:
    ids = ids or Ids(np.arange(len(next(iter(columns.values())))))
    if by_column and _repeats(ids):
        raise ValueError(
            f"The column {ids.names[0]!r} repeats a sample, but a wide table has one "
            "row for each. If a row is one vote, pass member= and label= as well."
        )
    if classes is None:
        _refuse_other_columns(columns)
    storage, classes = store_columns(list(columns.values()), classes, missing)
    return new_parts(storage, classes, columns, ids=ids, origin=_WIDE)


def _read_long(
    ids: Ids, members: Array, labels: Array, classes: Any, missing: Any
) -> BallotParts:
    sample, _ = number_values(ids.values)
    ids = ids.take(np.unique(sample, return_index=True)[1])
    member, names = number_values(members)
    # Sorted, so that the order of the rows cannot matter.
    order = sorted(
        range(len(names)), key=lambda i: (isinstance(names[i], str), names[i])
    )
    member, names = np.argsort(order)[member], [names[i] for i in order]
    [label], classes = code_labels([labels], classes, missing)
    cast, shape = label >= 0, (len(names), len(ids.values), len(classes))
    storage = LabelStorage.of_votes(member[cast], sample[cast], label[cast], shape)
    return new_parts(storage, classes, names, ids=ids, origin=_LONG)


def _repeats(ids: Ids) -> bool:
    return len(number_values(ids.values)[1]) < len(ids.values)


def _complete(column: Any, name: Any) -> Array:
    values = as_values(column).copy()
    if any(map(is_gap, number_values(values)[1])):
        raise ValueError(f"The column {name!r} has a missing value; drop those rows.")
    if values.dtype == object and set(map(type, values)) == {int}:
        return exact_array(values.tolist())
    return values


def _refuse_other_columns(columns: dict[Any, Array]) -> None:
    """Refuse a column of ids or text, or a long table, posing as members."""
    used = {
        name: {
            str(v).removesuffix(".0") for v in number_values(own)[1] if not is_gap(v)
        }
        for name, own in columns.items()
    }
    n_users = Counter(label for labels in used.values() for label in labels)
    n_rows, sizes = len(next(iter(columns.values()))), sorted(map(len, used.values()))
    usual = max(1, sizes[(len(sizes) - 1) // 2])
    for name, labels in used.items():
        n_shared = sum(n_users[label] > 1 for label in labels)
        many = len(labels) > 3 * usual + 1 and n_shared < len(labels) / 2
        alone = len(used) > 1 and not n_shared and len(labels) > 1
        alone &= len(labels) > 2 or max(n_users.values(), default=0) > 1
        all_differ = len(labels) == n_rows
        if (
            many
            or alone
            or (all_differ and (looks_like_id(name) or n_rows > 2 * usual))
        ):
            raise ValueError(
                f"The column {name!r} does not look like a member's labels. If it "
                f"names the samples, pass sample={name!r}; if a row is one vote, pass "
                "sample=, member= and label=; or else drop it. If it is a member, pass "
                "classes=."
            )
