"""Read a wide or a long table of labels."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..._utils.types import Array
from ..parts import BallotParts, Ids, Origin, new_parts, real_ids
from ..storage.labels import LabelStorage
from .assumptions import Assumptions
from .frames import NO_HEADER, Frame, as_values, is_frame, is_gap, number_values
from .labels import code_labels, marks_of, store_columns
from .rows import complete_column, id_columns, looks_like_id, stated_ids

_WIDE = Origin(named=True, table=True)
_LONG = Origin(named=True, table=True, omits_silent_members=True)
CLEAN_IDS = "If they are the same, clean them; if not, filter this warning."


class TableRoles(NamedTuple):
    """The columns that the user named; None for each that is left unstated."""

    sample: Any
    member: Any
    label: Any


def read_table(
    table: Any, roles: TableRoles, classes: Any, missing: Any, assumed: Assumptions
) -> BallotParts:
    """Read a pandas or polars frame; the arguments are those of `from_table`."""
    check_table(table)
    frame = Frame.of(table, "the table", as_values)
    if (roles.member is None) != (roles.label is None):
        raise ValueError(
            "A long table needs both member= and label=; a wide one neither."
        )
    read = _read_wide if roles.member is None else _read_long
    parts = read(frame, roles, classes, marks_of(missing), assumed)
    assumed.note_look_alikes(parts.members.tolist(), "members", CLEAN_IDS)
    if parts.ids is not None:
        assumed.note_look_alikes(parts.ids.values.tolist(), "ids", CLEAN_IDS)
    if classes is None:
        assumed.note_found_classes(parts.classes, marks_of(missing))
    return parts


def check_table(table: Any) -> None:
    """Refuse what is not a frame."""
    if not is_frame(table) or not hasattr(table, "shape"):
        raise TypeError(
            f"table must be a pandas or polars DataFrame; got {type(table).__name__}."
        )


def _read_wide(
    frame: Frame, roles: TableRoles, classes: Any, marks: Any, assumed: Assumptions
) -> BallotParts:
    # An index that was written to a file has no header, and is no member.
    written = [name for name in frame.columns if name in NO_HEADER]
    sample = written[0] if roles.sample is None and written else roles.sample
    if sample is None:
        ids = real_ids(frame.row_index) or Ids(np.arange(frame.n_rows))
    else:
        ids, frame = stated_ids(frame, sample, "the table")
    if not frame.n_rows:
        raise ValueError("table must have at least one row, and one column of labels.")
    if roles.sample is not None and (twice := _first_repeat(ids)) is not None:
        raise ValueError(
            f"sample={sample!r} repeats a sample, {twice!r}, but a wide table has one "
            "row for each. If a row is one vote, pass member= and label= as well."
        )
    if classes is None:
        _check_all_are_members(frame, assumed)
    storage, classes = store_columns(list(frame.columns.values()), classes, marks)
    return new_parts(storage, classes, frame.columns, ids=ids, origin=_WIDE)


def _read_long(
    frame: Frame, roles: TableRoles, classes: Any, marks: Any, assumed: Assumptions
) -> BallotParts:
    ids, member_names, labels = _long_columns(frame, roles)
    sample, _ = number_values(ids.values)
    ids = ids.take(np.unique(sample, return_index=True)[1])
    member, names = _sorted_codes(member_names)
    [label], classes = code_labels([labels], classes, marks)
    cast, shape = label >= 0, (len(names), len(ids.values), len(classes))
    storage = LabelStorage.of_votes(member[cast], sample[cast], label[cast], shape)
    return new_parts(storage, classes, names, ids=ids, origin=_LONG)


def _long_columns(frame: Frame, roles: TableRoles) -> tuple[Ids, Array, Array]:
    """Return the sample, the member and the label of each row that is not empty."""
    sample, member, label = roles
    used = [*id_columns(sample, frame), member, label]
    if len(set(used)) < len(used):
        raise ValueError("sample, member and label must all differ.")
    if label not in frame.columns:
        complete_column(frame, label, "label", "the table")  # raises
    if sample is not None:
        ids, frame = stated_ids(frame, sample, "the table")
    else:
        frame = frame.without_empty_rows()
        index = real_ids(frame.row_index)
        if index is None or (index.names == (None,) and _first_repeat(index) is None):
            raise ValueError(
                "A long table needs sample=, the column that names the samples."
            )
        ids = index
    if not frame.n_rows:
        raise ValueError("table must have at least one row, and one column of labels.")
    members = complete_column(frame, member, "member", "the table")
    return ids, members, frame.columns[label]


def _sorted_codes(values: Array) -> tuple[Array, list[Any]]:
    """Return a code for each value, and the values sorted, whatever the rows' order."""
    codes, found = number_values(values)
    order = sorted(
        range(len(found)), key=lambda i: (isinstance(found[i], str), found[i])
    )
    return np.argsort(order)[codes], [found[i] for i in order]


def _first_repeat(ids: Ids) -> Any:
    return next((key for key, n in Counter(ids.keys()).items() if n > 1), None)


def _check_all_are_members(frame: Frame, assumed: Assumptions) -> None:
    """Doubt a column whose values mostly occur in no other, as ids or texts do."""
    numbers: dict[str, int] = {}  # one for each label, whatever its column's type

    def coded(values: Array) -> Array:
        codes, found = number_values(values)
        texts = [None if is_gap(v) else str(v).removesuffix(".0") for v in found]
        own = [numbers.setdefault(text, len(numbers)) if text else -1 for text in texts]
        return np.array(own, dtype=np.int32)[codes]

    cells = np.array([coded(values) for values in frame.columns.values()])
    used = [np.unique(own[own >= 0]) for own in cells]
    n_users = np.bincount(np.concatenate(used), minlength=1)
    for name, own, labels in zip(frame.columns, cells, used, strict=True):
        given, n_alone = own[own >= 0], np.count_nonzero(n_users[labels] == 1)
        mostly_alone = 2 * np.count_nonzero(n_users[given] == 1) > len(given)
        only_outsider = n_alone == len(labels) == 2 and n_users.max() > 1
        stands_apart = (
            len(cells) > 1 and mostly_alone and (n_alone > 2 or only_outsider)
        )
        named_as_ids = looks_like_id(name) and len(labels) == frame.n_rows
        # A labelling rule may have a class to itself too, but it has gaps.
        shares_nothing = n_alone == len(labels) and len(given) == frame.n_rows > 3
        if not (stands_apart or named_as_ids or (shares_nothing and len(cells) > 2)):
            continue
        cell = frame.columns[name][own >= 0][:1].tolist()[0]
        what = f"The column {name!r}, which has values such as {cell!r},"
        remedy = (
            f"If it names the samples, pass sample={name!r}; if a row is one vote, "
            "pass sample=, member= and label=; or else drop it. If it is a member, "
            "pass classes=."
        )
        n_agreeing = np.count_nonzero(((cells == own).sum(axis=0) > 1)[own >= 0])
        if named_as_ids or (stands_apart and 10 * n_agreeing < len(given)):
            raise ValueError(
                f"{what} does not hold the other columns' labels. {remedy}"
            )
        assumed.note("member", f"{what} is taken as a member.", remedy)
