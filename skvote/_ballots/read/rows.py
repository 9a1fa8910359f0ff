"""Match the members' rows: by stated ids, or else by position where that is safe."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_series

from ..._utils.data import is_frame
from ..._utils.types import Array
from ..parts import Ids, index_of, non_default_ids
from .frames import SAVED_INDEX, Table, coded, joined, without_float_damage
from .labels import normalised_text


def ids_from_columns(table: Table, sample: Any) -> tuple[Ids, Array]:
    """Return the ids in the columns `sample`, and the positions of their rows.

    Empty rows are skipped. A repeated id, or a non-empty row without an id, raises.
    """
    names = table.names(sample)
    if not names:
        raise ValueError("sample must name at least one column.")
    ids = joined(
        [
            without_float_damage(
                coded(table.column(name, "sample")), f"sample={name!r}"
            )
            for name in names
        ]
    )
    rows = np.flatnonzero(ids.codes >= 0)
    rows_without_id = np.flatnonzero(ids.codes < 0)
    if len(rows_without_id):
        for column in table.columns.values():
            nonempty_rows = rows_without_id[coded(column[rows_without_id]).codes >= 0]
            if nonempty_rows.size:
                raise ValueError(
                    f"Row {nonempty_rows[0]} of {table.owner} has no id in {sample!r}. "
                    "Fill it in, or drop the row."
                )
    if len(rows) > len(ids.values):
        [repeated_id] = Ids(ids.values[[np.bincount(ids.codes[rows]).argmax()]]).keys()
        raise ValueError(
            f"The id {repeated_id!r} is in several rows of {table.owner}, but each "
            "sample has one. For a table with one vote to a row, use "
            "Ballots.from_table with sample=, member= and label=."
        )
    return Ids(ids.values[ids.codes[rows]], tuple(names)), rows


def tables_of(
    outputs: Mapping[Any, Any], sample: Mapping[Any, Any]
) -> tuple[dict[Any, Any], Any]:
    """Return each member's output, with frames as `Table`s, and the samples' ids.

    If `sample` names each member's id columns, those columns are dropped and every
    table's rows are put in the first member's order.
    """
    tables = {}
    has_ids = any(names is not None for names in sample.values())
    for member, output in outputs.items():
        is_table = is_frame(output) or is_into_series(output)
        if has_ids and not is_table:
            raise ValueError(f"sample= needs frames, but member {member!r} gave none.")
        tables[member] = Table.of(output, f"member {member!r}") if is_table else output
    if not has_ids:
        return tables, _common_index(
            {member: _index_of(outputs[member], tables[member]) for member in outputs}
        )
    ids_and_rows = {
        member: ids_from_columns(tables[member], sample[member]) for member in tables
    }
    row_of = {
        member: dict(zip(ids.keys(), rows.tolist(), strict=True))
        for member, (ids, rows) in ids_and_rows.items()
    }
    first_member = next(iter(tables))
    for member, table in tables.items():
        for has, lacks in permutations([first_member, member]):
            if absent := row_of[has].keys() - row_of[lacks].keys():
                raise ValueError(
                    f"The member {lacks!r} lacks {len(absent)} of the ids of member "
                    f"{has!r}, such as {min(absent, key=str)!r}. All need the same "
                    "ids, of the same type; for no vote, leave the rest of the row "
                    "empty."
                )
        rows = np.fromiter(map(row_of[member].get, row_of[first_member]), np.intp)
        value_columns = table.columns.keys() - set(table.names(sample[member]))
        columns = {
            name: column[rows]
            for name, column in table.columns.items()
            if name in value_columns
        }
        tables[member] = Table(columns, {}, table.owner)
    return tables, ids_and_rows[first_member][0]


def _index_of(output: Any, table: Any) -> Ids | None:
    """Return an index that pandas has saved as a column, or else the output's own."""
    if isinstance(table, Table):
        for name in SAVED_INDEX:
            if name in table.levels:
                return Ids(coded(table.levels[name]).cells())
    return index_of(output)


def _common_index(index_by_member: Mapping[Any, Ids | None]) -> Ids | None:
    """Return the members' shared index, if any; raise if equal-length ones differ."""
    indexes = {member: index for member, index in index_by_member.items() if index}
    first = next(iter(indexes.values()), None)
    for member, index in indexes.items():
        if (
            first
            and len(index.values) == len(first.values)
            and index.keys() != first.keys()
        ):
            _refuse_rows(member, "have another index than an earlier member's")
    return non_default_ids(first)


def check_lengths(lengths: Mapping[Any, int]) -> None:
    """Refuse members with different numbers of rows, or with none."""
    first = next(iter(lengths.values()))
    for member, length in lengths.items():
        if length != first or not length:
            _refuse_rows(member, f"number {length}, and the first member's {first}")


def check_spare_columns(spare: Mapping[Any, Any]) -> None:
    """Raise unless all members' non-score columns have the same names and values.

    Such columns may be ids, so a difference suggests that the rows are misaligned.
    """
    cells = {
        member: {
            normalised_text(name): Ids(coded(column).cells()).keys()
            for name, column in columns.items()
        }
        for member, columns in spare.items()
    }
    (first, expected), *others = cells.items()
    for member, actual in others:
        differing = [
            name for name in expected | actual if expected.get(name) != actual.get(name)
        ]
        if differing:
            spare_names = [*spare[first], *spare[member]]
            names = [name for name in spare_names if normalised_text(name) in differing]
            _refuse_rows(
                member,
                f"differ from those of {first!r} in the left-over columns "
                f"{list(dict.fromkeys(names))[:12]} (drop any that are no ids)",
            )


def _refuse_rows(member: Any, fault: str) -> None:
    """Raise the error for a member whose rows do not match the other members'."""
    raise ValueError(
        f"The rows of member {member!r} {fault}. Every member needs the same samples, "
        "at least one, in the same order. Or join them by their ids: sample= names the "
        "column or the index, and may be a dict by member."
    )
