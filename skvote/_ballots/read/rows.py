"""Match the members' rows: by their ids, or else by position where that is safe."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_series

from ..._utils.data import is_frame
from ..._utils.labels import N_SHOWN
from ..._utils.types import Array
from ..parts import Ids, index_of, non_default_ids
from .frames import (
    SAVED_INDEX,
    Factorized,
    Table,
    combine_columns,
    factorize,
    restore_integers,
)
from .options import ReadOptions
from .spelling import normalised_text


def ids_from_columns(table: Table, sample: Any) -> tuple[Ids, Array]:
    """Return the ids in the columns that `sample` names, and the rows that have one.

    Empty rows are skipped. A repeated id, or a non-empty row without an id, raises.
    """
    names = table.as_names(sample)
    if not names:
        raise ValueError("sample must name at least one column.")

    def read_column(name: Any) -> Factorized:
        column = factorize(table.column(name, "sample"))
        return restore_integers(column, f"sample={name!r}")

    ids = combine_columns([read_column(name) for name in names])
    _check_rows_are_empty(table, np.flatnonzero(ids.codes < 0), sample)
    rows = np.flatnonzero(ids.codes >= 0)
    if len(rows) > len(ids.values):
        commonest_code = np.bincount(ids.codes[rows]).argmax()
        [repeated_id] = Ids(ids.values[[commonest_code]]).keys()
        raise ValueError(
            f"The id {repeated_id!r} is in several rows of {table.owner}, but each "
            "sample has one. For a table with one vote to a row, use "
            "Ballots.from_table with sample=, member= and label=."
        )
    return Ids(ids.values[ids.codes[rows]], tuple(names)), rows


def _check_rows_are_empty(table: Table, rows_without_id: Array, sample: Any) -> None:
    """Raise if a row that has no id in the columns `sample` has any other value."""
    if not len(rows_without_id):
        return
    for column in table.columns.values():
        has_value = factorize(column[rows_without_id]).codes >= 0
        if has_value.any():
            raise ValueError(
                f"Row {rows_without_id[has_value][0]} of {table.owner} has no id in "
                f"{sample!r}. Fill it in, or drop the row."
            )


def match_rows(
    outputs: Mapping[Any, Any], member_options: Mapping[Any, ReadOptions]
) -> tuple[dict[Any, Any], Ids | None]:
    """Return the members' outputs with their rows in one order, and the samples' ids.

    Frames and series become `Table`s. If the option `sample` names id columns, the rows
    are joined by those. Otherwise they keep their order, and any index gives the ids.
    """
    id_columns = {member: options.sample for member, options in member_options.items()}
    has_ids = any(names is not None for names in id_columns.values())
    tables = {}
    for member, output in outputs.items():
        if is_frame(output) or is_into_series(output):
            tables[member] = Table.from_native(output, f"member {member!r}")
        elif has_ids:
            raise ValueError(f"sample= needs frames, but member {member!r} gave none.")
        else:
            tables[member] = output
    if has_ids:
        return _join_by_ids(tables, id_columns)
    indexes = {
        member: _saved_or_own_index(output, tables[member])
        for member, output in outputs.items()
    }
    return tables, _common_index(indexes)


def _join_by_ids(
    tables: Mapping[Any, Table], id_columns: Mapping[Any, Any]
) -> tuple[dict[Any, Table], Ids]:
    """Put every member's rows in the order of the first member's ids.

    Return the tables without their `id_columns`, and those ids.
    """
    ids_and_rows = {
        member: ids_from_columns(table, id_columns[member])
        for member, table in tables.items()
    }
    row_of_id = {
        member: dict(zip(ids.keys(), rows.tolist(), strict=True))
        for member, (ids, rows) in ids_and_rows.items()
    }
    first = next(iter(tables))
    joined = {}
    for member, table in tables.items():
        _check_has_all_ids(row_of_id, member=member, reference=first)
        _check_has_all_ids(row_of_id, member=first, reference=member)
        rows = np.fromiter(map(row_of_id[member].get, row_of_id[first]), np.intp)
        value_columns = table.columns_except(set(table.as_names(id_columns[member])))
        reordered = {name: column[rows] for name, column in value_columns.items()}
        joined[member] = Table(reordered, levels={}, owner=table.owner)
    first_ids, _ = ids_and_rows[first]
    return joined, first_ids


def _check_has_all_ids(
    row_of_id: Mapping[Any, dict[Any, int]], member: Any, reference: Any
) -> None:
    """Raise if `member` lacks a sample id that the member `reference` has."""
    if absent := row_of_id[reference].keys() - row_of_id[member].keys():
        raise ValueError(
            f"The member {member!r} lacks {len(absent)} of the ids of member "
            f"{reference!r}, such as {min(absent, key=str)!r}. All need the same "
            "ids, of the same type; for no vote, leave the rest of the row empty."
        )


def _saved_or_own_index(output: Any, table: Any) -> Ids | None:
    """Return the index that pandas saved as a CSV column, or else the output's own.

    `table` is the member's `output` as a `Table`, if it is a frame or series.
    """
    if isinstance(table, Table):
        for name in SAVED_INDEX:
            if name in table.levels:
                return Ids(factorize(table.levels[name]).decode())
    return index_of(output)


def _common_index(index_by_member: Mapping[Any, Ids | None]) -> Ids | None:
    """Return the members' shared index; None if it is absent or an unnamed 0, 1, ...

    Members without an index are ignored. Indexes of equal length must be equal.
    """
    indexes = {member: index for member, index in index_by_member.items() if index}
    if not indexes:
        return None
    first = next(iter(indexes.values()))
    for member, index in indexes.items():
        # Different lengths get a better message from `check_lengths`.
        if len(index.values) == len(first.values) and index.keys() != first.keys():
            _refuse_rows(member, "have another index than an earlier member's")
    return non_default_ids(first)


def check_lengths(lengths: Mapping[Any, int]) -> None:
    """Refuse members with different numbers of rows, or with none."""
    first = next(iter(lengths.values()))
    for member, length in lengths.items():
        if length != first or not length:
            _refuse_rows(member, f"number {length}, and the first member's {first}")


def _python_values(column: Any) -> list[Any]:
    """Return a column's cells as a list that compares alike across frame libraries."""
    return Ids(factorize(column).decode()).keys()


def check_other_columns_agree(other_columns: Mapping[Any, dict[Any, Any]]) -> None:
    """Raise unless all members' non-score columns have the same names and values.

    Such columns may be ids, so a difference suggests that the rows are misaligned.
    `other_columns` holds them as {member: {name: column}}.
    """
    cells = {
        member: {
            normalised_text(name): _python_values(column)
            for name, column in columns.items()
        }
        for member, columns in other_columns.items()
    }
    (first, expected), *others = cells.items()
    for member, actual in others:
        differing = [
            name for name in expected | actual if expected.get(name) != actual.get(name)
        ]
        if differing:
            given_names = [*other_columns[first], *other_columns[member]]
            names = [name for name in given_names if normalised_text(name) in differing]
            _refuse_rows(
                member,
                f"differ from those of {first!r} in the left-over columns "
                f"{list(dict.fromkeys(names))[:N_SHOWN]} (drop any that are no ids)",
            )


def _refuse_rows(member: Any, fault: str) -> None:
    """Raise the error for a member whose rows do not match the other members'."""
    raise ValueError(
        f"The rows of member {member!r} {fault}. Every member needs the same samples, "
        "at least one, in the same order. Or join them by their ids: sample= names the "
        "column or the index, and may be a dict by member."
    )
