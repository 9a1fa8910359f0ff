"""Match the members' rows: by stated ids, or by position if nothing speaks against."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_series

from ..._utils.data import is_frame
from ..._utils.types import Array
from ..parts import Ids, index_of, real_ids
from .frames import Table, coded, joined, without_float_damage
from .labels import spelling


def stated_ids(table: Table, sample: Any) -> tuple[Ids, Array]:
    """Return the ids in the columns `sample`, and their rows. Skip empty rows."""
    names = table.names(sample)
    if not names:
        raise ValueError("sample must name at least one column.")
    ids = joined(
        [
            without_float_damage(coded(table.column(n, "sample")), f"sample={n!r}")
            for n in names
        ]
    )
    rows, lacking = np.flatnonzero(ids.codes >= 0), np.flatnonzero(ids.codes < 0)
    for column in table.columns.values() if len(lacking) else ():
        if (filled := lacking[coded(column[lacking]).codes >= 0]).size:
            raise ValueError(
                f"Row {filled[0]} of {table.owner} has no id in {sample!r}. Fill it "
                "in, or drop the row."
            )
    if len(rows) > len(ids.values):
        [twice] = Ids(ids.values[[np.bincount(ids.codes[rows]).argmax()]]).keys()
        raise ValueError(
            f"The id {twice!r} is in several rows of {table.owner}, but each sample "
            "has one. For a table with one vote to a row, use Ballots.from_table with "
            "sample=, member= and label=."
        )
    return Ids(ids.values[ids.codes[rows]], tuple(names)), rows


def tables_of(outputs: Mapping[Any, Any], sample: Any) -> tuple[dict[Any, Any], Any]:
    """Return each member's output, as a `Table` if it is one, and the samples' ids.

    With `sample`, the tables lose those columns, and get the first member's order.
    """
    tables = {}
    for member, output in outputs.items():
        is_table = is_frame(output) or is_into_series(output)
        if sample is not None and not is_table:
            raise ValueError(f"sample= needs frames, but member {member!r} gave none.")
        tables[member] = Table.of(output, f"member {member!r}") if is_table else output
    if sample is None:
        return tables, _common_index(outputs)
    found = {member: stated_ids(table, sample) for member, table in tables.items()}
    row_of = {
        member: dict(zip(ids.keys(), rows.tolist(), strict=True))
        for member, (ids, rows) in found.items()
    }
    leader = next(iter(tables))
    for member, table in tables.items():
        for has, lacks in permutations([leader, member]):
            if absent := row_of[has].keys() - row_of[lacks].keys():
                raise ValueError(
                    f"The member {lacks!r} lacks {len(absent)} of the ids of member "
                    f"{has!r}, such as {min(absent, key=str)!r}. All need the same "
                    "ids, of the same type; for no vote, leave the rest of the row "
                    "empty."
                )
        rows = np.fromiter(map(row_of[member].get, row_of[leader]), np.intp)
        rest = table.columns.keys() - set(table.names(sample))
        columns = {n: own[rows] for n, own in table.columns.items() if n in rest}
        tables[member] = Table(columns, {}, table.owner)
    return tables, found[leader][0]


def _common_index(outputs: Mapping[Any, Any]) -> Ids | None:
    indexes = {m: own for m, out in outputs.items() if (own := index_of(out))}
    first = next(iter(indexes.values()), None)
    for member, own in indexes.items():
        if (
            first
            and len(own.values) == len(first.values)
            and own.keys() != first.keys()
        ):
            _refuse_rows(member, "have another index than an earlier member's")
    return real_ids(first)


def check_lengths(lengths: Mapping[Any, int]) -> None:
    """Refuse members with different numbers of rows, or with none."""
    first = next(iter(lengths.values()))
    for member, length in lengths.items():
        if length != first or not length:
            _refuse_rows(member, f"number {length}, and the first member's {first}")


def check_spare_columns(spare: Mapping[Any, Any]) -> None:
    """Refuse rows that differ in a left-over column that several members have."""
    earlier: dict[str, list[Any]] = {}
    for member, columns in spare.items():
        for name, column in columns.items():
            cells = Ids(coded(column).cells()).keys()
            if earlier.setdefault(spelling(name), cells) != cells:
                fault = f"differ from an earlier member's in the column {name!r}"
                _refuse_rows(member, f"{fault} (drop it if each has its own)", name)


def _refuse_rows(member: Any, fault: str, column: Any = "id") -> None:
    raise ValueError(
        f"The rows of member {member!r} {fault}. Every member needs the same samples, "
        "at least one, in the same order; or join them by a column or a named index of "
        f"ids, as with sample={column!r}."
    )
