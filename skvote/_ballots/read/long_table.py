"""Check and factorize a long table: one with a sample, member and label to a row."""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.labels import N_SHOWN
from ..._utils.types import Array
from .frames import Factorized, Table, as_nonempty_table, factorize, restore_integers
from .labels import with_markers_as_missing
from .messages import describe_ballot
from .spelling import merge_spelling_variants


class LongTable(NamedTuple):
    """A table with one vote to a row.

    Each of the roles "sample", "member" and "label" has one column, or several.
    """

    table: Table
    names: dict[str, list[Any]]  # of the columns, by role
    sample: list[Factorized]
    member: list[Factorized]
    label: list[Factorized]  # values listed in `missing` have code -1
    has_missing_labels: bool

    def describe_row(self, row: int) -> str:
        """Name a row's member and sample, as the opening clause of an error message."""

        def id_in(columns: list[Factorized]) -> Any:
            keys = [column.keys_at([row])[0] for column in columns]
            return keys[0] if len(keys) == 1 else tuple(keys)

        return describe_ballot(id_in(self.member), id_in(self.sample)) + ","


def read_long_table(
    native: Any, sample: Any, member: Any, label: Any, missing: Any, match: Any
) -> LongTable:
    """Validate and factorize a frame that has one vote to a row.

    `sample`, `member` and `label` each name one column of `native`, or several.
    `missing` lists the labels that mean no vote. `match` says how to treat ids that
    differ only in spelling.
    """
    table = as_nonempty_table(native)
    names = _column_names_by_role(table, sample, member, label)

    def read_column(name: Any, role: str) -> Factorized:
        column = factorize(table.column(name, role))
        if role == "label":
            column = with_markers_as_missing(column, missing)
        return restore_integers(column, f"The column {name!r}")

    columns = {
        role: [read_column(name, role) for name in names[role]] for role in names
    }
    is_vote = np.all([column.codes >= 0 for column in columns["label"]], axis=0)
    for role in ("sample", "member"):
        columns[role] = [
            _checked_id_column(column, name, role, is_vote, match)
            for name, column in zip(names[role], columns[role], strict=True)
        ]
    return LongTable(
        table,
        names,
        sample=columns["sample"],
        member=columns["member"],
        label=columns["label"],
        has_missing_labels=not is_vote.all(),
    )


def _column_names_by_role(
    table: Table, sample: Any, member: Any, label: Any
) -> dict[str, list[Any]]:
    """Return the column names that each argument gives; raise if any lack or overlap.

    `sample` defaults to the levels of the index that have no other role.
    """
    if sample is None:
        sample = [name for name in table.levels if name not in (member, label)]
    arguments = {"sample": sample, "member": member, "label": label}
    names = {role: table.as_names(argument) for role, argument in arguments.items()}
    all_names = [name for role_names in names.values() for name in role_names]
    is_complete = member is not None and all(names.values())
    if not is_complete or len(set(all_names)) < len(all_names):
        raise ValueError(
            "A long table needs sample=, member= and label=, which name different "
            f"columns among {list(table.columns)[:N_SHOWN]}."
        )
    return names


def _checked_id_column(
    column: Factorized, name: Any, role: str, is_vote: Array, match: str | None
) -> Factorized:
    """Return a column of ids with spelling variants merged; raise if a vote has no id.

    `name` and `role`, "sample" or "member", describe the column in errors.
    """
    if (rows_without_id := np.flatnonzero(is_vote & (column.codes < 0))).size:
        raise ValueError(
            f"Row {rows_without_id[0]} has a label, but no {role} in the "
            f"column {name!r}. Fill it in, or drop the row."
        )
    return merge_spelling_variants(
        column, match, where=lambda row: f"Row {row} of the column {name!r}"
    )
