"""Match the members' rows: by stated ids, or by position if nothing speaks against."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import permutations
from typing import Any

import numpy as np

from ..._utils.labels import exact_array
from ..._utils.types import Array
from ..parts import Ids, index_of, real_ids, split_names
from .assumptions import Assumptions
from .frames import NO_HEADER, Frame, gaps_in, is_frame, n_distinct


def id_columns(sample: Any, frame: Frame) -> list[Any]:
    """Return the names that `sample` lists. A tuple may be one column's name."""
    several = isinstance(sample, list | tuple)
    if not several or (isinstance(sample, tuple) and sample in frame.columns):
        return [sample]
    if not sample:
        raise ValueError("sample must name at least one column.")
    return list(sample)


def complete_column(frame: Frame, name: Any, role: str, owner: str) -> Array:
    """Return a copy of a column, or a level of the index, that must have no gap."""
    index = frame.row_index
    if name in frame.columns:
        values = frame.columns[name]
    elif index is not None and name is not None and name in index.names:
        values = index.level(name)
    else:
        columns = list(frame.columns)[:12]
        raise ValueError(
            f"{role}={name!r} is not among the columns {columns} of {owner}."
        )
    if (gaps := gaps_in(values)).any():
        raise ValueError(
            f"In {owner}, the column {name!r} has a missing value, in row "
            f"{gaps.argmax()}. Fill it in, or drop such rows."
        )
    if values.dtype == object and set(map(type, values)) == {int}:
        return exact_array(values.tolist())
    return values.copy()


def stated_ids(frame: Frame, sample: Any, owner: str) -> tuple[Ids, Frame]:
    """Return the ids in the columns `sample`, and the columns of data beside them."""
    names, full = id_columns(sample, frame), frame.without_empty_rows()
    parts = [complete_column(full, name, "sample", owner) for name in names]
    if full is not frame:  # an empty row turns whole numbers into floats
        parts = list(map(as_integers, parts))
    values = parts[0]
    if len(parts) > 1:
        keys = zip(*(Ids(part).keys() for part in parts), strict=True)
        values = np.fromiter(keys, dtype=object)
    return Ids(values, tuple(names)), full.without([*names, *NO_HEADER])


def as_integers(values: Array) -> Array:
    """Return floats as integers if all are whole: a gap had made them floats."""
    whole = values.dtype.kind == "f" and (values == values.round()).all()
    return values.astype(np.int64) if whole and abs(values).sum() < 2**62 else values


def join_by_id(
    outputs: Mapping[Any, Any], sample: Any, convert: Any = None
) -> tuple[dict[Any, Frame], Ids]:
    """Return each member's other columns in the first member's order, and the ids."""
    joined, first = {}, None
    for member, output in outputs.items():
        owner = f"member {member!r}"
        if not is_frame(output) and index_of(output) is None:
            raise ValueError(f"sample= needs DataFrames, but {owner} gave none.")
        ids, rest = stated_ids(Frame.of(output, owner, convert), sample, owner)
        keys = ids.keys()
        row_of = dict(zip(keys, range(len(keys)), strict=True))
        if len(row_of) < len(keys):
            twice = next(key for row, key in enumerate(keys) if row_of[key] != row)
            raise ValueError(f"The {owner} has the id {twice!r} more than once.")
        first = first or (member, ids, row_of)
        leader, first_ids, wanted = first
        if row_of.keys() != wanted.keys():
            _refuse_other_ids({leader: wanted, member: row_of})
        joined[member] = rest.take(np.fromiter(map(row_of.get, wanted), np.intp))
    return joined, first_ids


def _refuse_other_ids(ids: dict[Any, Collection[Any]]) -> None:
    for has, lacks in permutations(ids):
        if absent := [key for key in ids[has] if key not in ids[lacks]]:
            raise ValueError(
                f"The member {lacks!r} lacks {len(absent)} of the ids of member "
                f"{has!r}, such as {absent[0]!r}. Every member must have the same ids, "
                "of the same type."
            )


def match_by_position(
    spare: Mapping[Any, Frame], lengths: Sequence[int], assumed: Assumptions
) -> Ids | None:
    """Refuse rows that do not line up, and return any ids that they come with.

    `spare` has each member's index, and its columns that hold no votes.
    """
    each = _ids_of_each(list(spare.values()))
    first: Any = next((own for own in each if own is not None), None)
    for member, own, length in zip(spare, each, lengths, strict=True):
        if length != lengths[0] or (own and own.keys() != first.keys()):
            by = f" ({own.names[0]!r})" if own and own.names[0] else ""
            _refuse_rows(member, f"differ from the first's in number, index or id{by}")
    ids = real_ids(first)
    identified = ids is not None and None not in each and _all_differ(ids.values)
    for member, name, cells, other in _reordered_columns(spare):
        # A column with few values may be each member's own, such as its folds.
        may_be_own = 2 * n_distinct(cells) <= len(cells)
        if not (may_be_own and (identified or _mostly_agree(cells, other))):
            why = (
                f"are in another order than an earlier member's, by the column {name!r}"
            )
            _refuse_rows(member, f"{why} (drop it, if each member has its own)")
        # Ids that agree settle it, unless they may merely count the rows.
        if not identified or real_ids(Ids(first.values)) is None:
            assumed.note(
                "rows",
                f"The rows are matched by position, although the column {name!r} is in "
                f"another order in member {member!r}.",
                "Name a column of ids with sample=, or drop that one.",
            )
    return ids


def _refuse_rows(member: Any, fault: str) -> None:
    raise ValueError(
        f"The rows of member {member!r} {fault}. Every member must have the same "
        "number of samples, in the same order; or join them by a column of ids, with "
        "sample=."
    )


def _reordered_columns(
    spare: Mapping[Any, Frame],
) -> Iterator[tuple[Any, Any, Array, Array]]:
    """Yield member, name and both orders of a column that an earlier member has too."""
    earlier: dict[Any, list[Array]] = {}
    for member, frame in spare.items():
        for name, values in frame.columns.items():
            cells, others = _comparable(values), earlier.setdefault(name, [])
            if any(_count_equal(cells, other) == len(cells) for other in others):
                continue
            for other in others:
                if _count_equal(np.sort(cells), np.sort(other)) == len(cells):
                    yield member, name, cells, other
            others.append(cells)


def _comparable(values: Array) -> Array:
    """Return cells that sort, and in which one gap equals another."""
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind in "bf":
        return np.nan_to_num(values.astype(np.float64), nan=-np.inf)
    keys = np.fromiter(Ids(values).keys(), dtype=object)
    return np.fromiter(map(hash, map(str, np.where(gaps_in(keys), "", keys))), np.int64)


def _count_equal(a: Array, b: Array) -> int:
    return int(np.count_nonzero(a == b))


def _mostly_agree(cells: Array, other: Array) -> bool:
    """Return True if two columns agree far beyond chance, as predicted labels do."""
    by_chance = ((np.unique(cells, return_counts=True)[1] / len(cells)) ** 2).sum()
    beyond_chance = _count_equal(cells, other) / len(cells) - by_chance
    return bool(beyond_chance > (1 - by_chance) / 4)


def _ids_of_each(frames: list[Frame]) -> list[Ids | None]:
    """Return what names each member's samples: a spare column, or else its index."""
    candidates = [[n for n in f.columns if _may_be_ids(f, n)] for f in frames]
    if not any(candidates):
        return [frame.row_index for frame in frames]

    def ids_in(frame: Frame, names: list[Any]) -> Ids | None:
        def doubts(name: Any) -> tuple[Any, ...]:
            repeats = not _all_differ(frame.columns[name])
            n_lacking = sum(name not in others for others in candidates)
            return repeats, is_written_index(name), n_lacking, not looks_like_id(name)

        if not names:
            return real_ids(frame.row_index)
        name = min(names, key=doubts)
        ids = Ids(frame.columns[name].copy(), (name,))
        counts_rows = is_written_index(name) and real_ids(Ids(ids.values)) is None
        if counts_rows and not all(name in others for others in candidates):
            return real_ids(frame.row_index)
        return ids

    return list(map(ids_in, frames, candidates))


def _may_be_ids(frame: Frame, name: Any) -> bool:
    values = frame.columns[name]
    if looks_like_id(name):
        return len(values) == 1 or n_distinct(values) > 1
    is_key = values.dtype.kind != "f" and len(values) > 2 and _all_differ(values)
    return is_key and not real_ids(frame.row_index)


def _all_differ(values: Array) -> bool:
    return n_distinct(values) == len(values)


def is_written_index(name: Any) -> bool:
    """Return True for the names that pandas and polars give an index in a file."""
    return bool(re.fullmatch(r"index|level_\d|Unnamed: \d+|row_nr|", str(name)))


def looks_like_id(name: Any) -> bool:
    """Return True for the usual names of a column of ids."""
    pattern = r"(?i:(.*[_ ])?(id|idx|index|uid|uuid))|.*[a-z]I[dD]"
    return is_written_index(name) or bool(re.fullmatch(pattern, str(name)))


@contextmanager
def blaming_empty_rows(outputs: Any) -> Iterator[None]:
    """If reading fails and a frame has an empty row, name that as the cause."""
    try:
        yield
    except ValueError as error:
        names, values = split_names(outputs)
        for i, output in enumerate(values if isinstance(values, list | tuple) else ()):
            member = names[i] if names else i
            empty = (
                Frame.of(output, f"member {member!r}").empty_rows()
                if is_frame(output)
                else ()
            )
            if np.any(empty):
                raise ValueError(
                    f"Row {np.argmax(empty)} of member {member!r} is empty: all its "
                    "cells are missing or NaN. Drop that row, or join the rows by a "
                    "column of ids, with sample=."
                ) from error
        raise
