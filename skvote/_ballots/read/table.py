"""Read labels: a list or a column for each member, or a long table of single votes."""

from collections import Counter
from collections.abc import Mapping, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._utils.data import is_frame
from ..._utils.types import ALL
from ..facts import MemberFacts, OutputFormat, RowFacts, ScoreFacts
from ..parts import (
    BallotParts,
    Ids,
    index_of,
    new_ballot_parts,
    non_default_ids,
    split_names_and_outputs,
)
from ..storage.labels import LabelStorage
from .frames import Coded, Table, coded, joined, without_float_damage
from .labels import (
    answers_in,
    as_written,
    votes_of,
    with_markers_as_missing,
    with_one_spelling,
)
from .options import ReadOptions
from .rows import check_lengths, ids_from_columns, tables_of

_MIN_VOTES_TO_CHECK = 2  # a single vote may differ from all others by chance


def read_labels(labels: Any, options: ReadOptions) -> BallotParts:
    """Read one sequence or single-column frame of labels per member into ballots."""
    names, rows = split_names_and_outputs(labels)
    if is_frame(rows):
        raise ValueError(
            "from_labels takes one output per member, not a single frame. For a frame "
            "with a column for each member, or a vote in each row, use "
            "Ballots.from_table."
        )
    by_member = dict(
        enumerate(rows) if names is None else zip(names, rows, strict=True)
    )
    if names is not None and all(np.isscalar(row) or row is None for row in rows):
        by_member = {name: [label] for name, label in by_member.items()}  # one sample
    stated_for = options.by_member(list(by_member))
    id_columns = {member: stated_for[member].sample for member in stated_for}
    tables, ids = tables_of(by_member, id_columns)
    columns = {}
    for member, output in tables.items():
        if isinstance(output, Table):
            if len(output.columns) != 1:
                raise ValueError(
                    f"The member {member!r} must have one column of labels, but has "
                    f"{list(output.columns)[:12]}. Name a column of ids, as with "
                    f"sample={next(iter(output.columns), 'id')!r}, and drop any others."
                )
            [output] = output.columns.values()
        elif (
            isinstance(output, str | Mapping | Set)
            or not np.iterable(output)
            or getattr(output, "ndim", 1) != 1
        ):
            raise ValueError(
                "labels must have shape (n_members, n_samples). For dicts by sample, "
                "use Ballots.from_table(pandas.DataFrame(labels))."
            )
        columns[member] = _cells(output, options.missing, f"The member {member!r}")
    if not columns:
        raise ValueError(
            "labels must have shape (n_members, n_samples), with a member."
        )
    check_lengths({member: len(column.codes) for member, column in columns.items()})
    is_joined = options.sample is not None
    facts = RowFacts(are_from_a_table=is_joined, are_joined=is_joined)
    return _from_columns(columns, ids, facts, options, are_named=names is not None)


def read_table(native: Any, options: ReadOptions) -> BallotParts:
    """Read a table of labels: long (a vote per row) if `label` is stated, else wide."""
    sample, member, label = options.sample, options.member, options.label
    if label is None:
        return _read_wide(native, sample, member, options)
    long = read_long(native, sample, member, label, options.missing, options.match)
    label_columns = [
        _as_before_marks(column, long.had_missing) for column in long.label
    ]
    if len(label_columns) == 1:
        votes = votes_of(label_columns[0], options, long.where)
    else:
        votes = joined(
            [
                votes_of(column, options._replace(classes=None), long.where)
                for column in label_columns
            ]
        )
    samples, members = joined(long.sample), joined(long.member)
    order = samples.rows().argsort()  # samples keep their first order
    ids = Ids(samples.values[order], tuple(long.names["sample"]))
    is_vote = votes.codes >= 0
    positions = (
        members.codes[is_vote],
        order.argsort()[samples.codes[is_vote]],
        votes.codes[is_vote],
    )
    shape = len(members.values), len(order), len(votes.values)
    facts = {
        "member_facts": MemberFacts(are_named=True, silent_ones_are_omitted=True),
        "row_facts": RowFacts(are_from_a_table=True, are_joined=True),
        "score_facts": ScoreFacts(output_format=_style_of(options)),
    }
    storage = LabelStorage.of_votes(*positions, shape)
    names = members.values.tolist()
    return new_ballot_parts(storage, votes.values, names, ids=ids, **facts)


class LongTable(NamedTuple):
    """A table with one vote to a row. Each role has one coded column, or several."""

    table: Table
    names: dict[str, list[Any]]  # of the columns, by role
    sample: list[Coded]
    member: list[Coded]
    label: list[Coded]  # values listed in `missing` have code -1
    had_missing: bool

    def where(self, row: int) -> str:
        """Return a row's member and sample as text for an error message."""

        def value(columns: list[Coded]) -> Any:
            cells = [
                Ids(column.values[column.codes[[row]]]).keys()[0] for column in columns
            ]
            return cells[0] if len(cells) == 1 else tuple(cells)

        return f"The member {value(self.member)!r}, for sample {value(self.sample)!r},"


def read_long(
    native: Any, sample: Any, member: Any, label: Any, missing: Any, match: Any
) -> LongTable:
    """Validate and factorize a long table's sample, member and label columns."""
    table = _table(native)
    if sample is None:
        sample = [name for name in table.levels if name not in (member, label)]
    roles = {"sample": sample, "member": member, "label": label}
    names = {role: table.names(argument) for role, argument in roles.items()}
    used_names = [name for role_names in names.values() for name in role_names]
    if (
        member is None
        or not all(names.values())
        or len(set(used_names)) < len(used_names)
    ):
        raise ValueError(
            "A long table needs sample=, member= and label=, which name different "
            f"columns among {list(table.columns)[:12]}."
        )
    columns = {
        role: [
            without_float_damage(
                coded(table.column(name, role)), f"The column {name!r}"
            )
            for name in role_names
        ]
        for role, role_names in names.items()
    }
    labels = [with_markers_as_missing(column, missing) for column in columns["label"]]
    is_vote = np.all([column.codes >= 0 for column in labels], axis=0)
    for role in ("sample", "member"):
        for i, (name, column) in enumerate(
            zip(names[role], columns[role], strict=True)
        ):
            if (rows_without_id := np.flatnonzero(is_vote & (column.codes < 0))).size:
                raise ValueError(
                    f"Row {rows_without_id[0]} has a label, but no {role} in the "
                    f"column {name!r}. Fill it in, or drop the row."
                )
            columns[role][i] = with_one_spelling(
                column, match, partial("Row {1} of the column {0!r}".format, name)
            )
    return LongTable(
        table, names, columns["sample"], columns["member"], labels, not is_vote.all()
    )


def _table(native: Any) -> Table:
    """Return a frame as a `Table`. Refuse an empty frame, and anything else."""
    if not is_frame(native):
        raise TypeError(
            "table must be a pandas, polars or pyarrow frame; got "
            f"{type(native).__name__}."
        )
    if 0 in native.shape:
        raise ValueError("table must have at least one row, and one column of labels.")
    return Table.of(native, "the table")


def _read_wide(
    native: Any, sample: Any, member: Any, options: ReadOptions
) -> BallotParts:
    """Read a table with a row for each sample and a column for each member."""
    table = _table(native)
    rows = None
    ids = non_default_ids(index_of(native)) or Ids(np.arange(native.shape[0]))
    if sample is not None:
        ids, rows = ids_from_columns(table, sample)
    if isinstance(member, str):
        raise ValueError(
            "A long table needs label= as well as member=. For a wide one, list the "
            f"members' columns: member=[{member!r}, ...]."
        )
    non_id_columns = [
        name for name in table.columns if sample is None or name not in ids.names
    ]
    columns = {}
    for name in non_id_columns if member is None else table.names(member):
        column = table.column(name, "member")
        columns[name] = _cells(
            column if rows is None else column[rows],
            options.missing,
            f"The column {name!r}",
        )
    if not columns:
        raise ValueError("table must have at least one row, and one column of labels.")
    if member is None and options.classes is None and len(columns) > 1:
        _check_all_are_members(columns, sample)
    return _from_columns(
        columns, ids, RowFacts(are_from_a_table=True), options, are_named=True
    )


def _check_all_are_members(columns: Mapping[Any, Coded], sample: Any) -> None:
    """Raise if most of a column's labels occur in no other column.

    Such a column probably contains ids or other data, not a member's votes.
    """
    normalised = {
        name: answers_in(column.values.tolist()) for name, column in columns.items()
    }
    n_columns_with = Counter(
        text for texts in normalised.values() for text in set(texts)
    )
    suspect_columns = []
    for name, column in columns.items():
        is_shared = np.array(
            [n_columns_with[text] > 1 for text in normalised[name]], dtype=bool
        )
        votes = column.codes[column.codes >= 0]
        if len(votes) >= _MIN_VOTES_TO_CHECK and 2 * is_shared[votes].sum() < len(
            votes
        ):
            suspect_columns.append(name)
    if suspect_columns:
        name = suspect_columns[0]
        others = [other for other in columns if other not in suspect_columns]
        example = columns[name].values[:3].tolist()
        as_ids = (
            f"If it names the samples, pass sample={name!r}. " if sample is None else ""
        )
        raise ValueError(
            f"The column {name!r} has values such as {example}, which the other "
            f"columns mostly lack. {as_ids}To say which columns vote, pass "
            f"member={others or list(columns)}, or all of them. If each row is one "
            "vote, pass sample=, member= and label=."
        )


def _cells(column: Any, missing: Any, what: str) -> Coded:
    """Factorize one member's labels, undoing type changes caused by missing values."""
    cells = with_markers_as_missing(coded(column), missing)
    return without_float_damage(
        _as_before_marks(cells, bool((cells.codes < 0).any())), what
    )


def _as_before_marks(column: Coded, has_missing: bool) -> Coded:
    """Parse text labels as integers or booleans if the column had missing values.

    A single marker such as "N/A" makes a file reader load the whole column as text.
    """
    values = column.values.tolist()
    if not (has_missing and values and all(isinstance(value, str) for value in values)):
        return column
    numbers = coded(as_written(values))
    return Coded(np.append(numbers.codes, -1)[column.codes], numbers.values)


def _from_columns(
    columns: Mapping[Any, Coded],
    ids: Ids | None,
    row_facts: RowFacts,
    options: ReadOptions,
    *,
    are_named: bool,
) -> BallotParts:
    """Build ballots from one factorized column of labels per member."""
    members = list(columns)
    coded_columns = list(columns.values())
    n_distinct = [len(column.values) for column in coded_columns]
    same_type = len({column.values.dtype for column in coded_columns}) == 1
    values = [
        column.values if same_type else column.values.astype(object)
        for column in coded_columns
    ]
    distinct = coded(np.concatenate(values))
    rows = [np.flatnonzero(column.codes >= 0) for column in coded_columns]
    member = np.repeat(
        np.arange(len(coded_columns), dtype=np.int32), list(map(len, rows))
    )
    sample = np.concatenate(rows, dtype=np.int32)
    codes = np.concatenate(
        [column.codes[column.codes >= 0] for column in coded_columns]
    )
    # Translate each member's own codes into codes shared by all members.
    codes = distinct.codes[codes + (np.cumsum(n_distinct) - n_distinct)[member]]

    def where(vote: int) -> str:
        row = int(sample[vote])
        key = row if ids is None else ids.take([row]).keys()[0]
        return f"The member {members[member[vote]]!r}, for sample {key!r},"

    votes = votes_of(Coded(codes, distinct.values), options, where)
    shape = len(coded_columns), len(coded_columns[0].codes), len(votes.values)
    # Unknown labels that are ignored have code -1, and are not stored.
    known_votes = ALL if (votes.codes >= 0).all() else votes.codes >= 0
    storage = LabelStorage.of_votes(
        member[known_votes], sample[known_votes], votes.codes[known_votes], shape
    )
    names = members if are_named else None
    facts = {
        "row_facts": row_facts,
        "score_facts": ScoreFacts(output_format=_style_of(options)),
    }
    return new_ballot_parts(storage, votes.values, names, ids=ids, **facts)


def _style_of(options: ReadOptions) -> OutputFormat:
    """Return the style in which later tables of labels are to be read."""
    # Later tables may have new labels, unless such labels are to be ignored.
    if options.handle_unknown != "ignore":
        options = options._replace(classes=None)
    return OutputFormat(has_headers=False, options=options, of_labels=True)
