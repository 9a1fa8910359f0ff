"""Read labels: a list or a column for each member, or a long table of single votes."""

from collections import Counter
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from ..._utils.data import is_frame
from ..._utils.labels import N_SHOWN
from ..._utils.types import ALL, Array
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
from .frames import (
    Factorized,
    Table,
    as_nonempty_table,
    combine_columns,
    factorize,
    restore_integers,
)
from .labels import encode_votes, with_markers_as_missing
from .long_table import LongTable, read_long_table
from .messages import describe_ballot
from .options import ReadOptions
from .rows import check_lengths, ids_from_columns, match_rows
from .spelling import parse_bools_or_ints, undecorated_texts

_MIN_VOTES_TO_CHECK = 2  # a single vote may differ from all others by chance
_N_EXAMPLES = 3  # of a suspect column's values, in an error message


def read_labels(labels: Any, options: ReadOptions) -> BallotParts:
    """Read one sequence or single-column frame of labels per member into ballots."""
    names, outputs = split_names_and_outputs(labels)
    if is_frame(outputs):
        raise ValueError(
            "from_labels takes one output per member, not a single frame. For a frame "
            "with a column for each member, or a vote in each row, use "
            "Ballots.from_table."
        )
    if names is None:
        by_member = dict(enumerate(outputs))
    else:
        # A dict may give each member's label for a single sample without a list.
        is_one_sample = all(np.isscalar(output) or output is None for output in outputs)
        sequences = [[label] for label in outputs] if is_one_sample else outputs
        by_member = dict(zip(names, sequences, strict=True))
    tables, ids = match_rows(by_member, options.by_member(list(by_member)))
    if not tables:
        raise ValueError(
            "labels must have shape (n_members, n_samples), with a member."
        )
    columns = {}
    for member, output in tables.items():
        column = _only_column(member, output)
        owner = f"The member {member!r}"
        columns[member] = _factorize_labels(column, options.missing, owner)
    check_lengths({member: len(column.codes) for member, column in columns.items()})
    is_joined = options.sample is not None
    facts = RowFacts(are_from_a_table=is_joined, are_joined=is_joined)
    are_named = names is not None
    return _ballots_from_columns(columns, ids, facts, options, are_named=are_named)


def _only_column(member: Any, output: Any) -> Any:
    """Return a member's output as one column; raise if it has any other shape."""
    if isinstance(output, Table):
        if len(output.columns) != 1:
            raise ValueError(
                f"The member {member!r} must have one column of labels, but has "
                f"{list(output.columns)[:N_SHOWN]}. Name a column of ids, as with "
                f"sample={next(iter(output.columns), 'id')!r}, and drop any others."
            )
        [column] = output.columns.values()
        return column
    is_sequence = not isinstance(output, str | Mapping | Set) and np.iterable(output)
    if not is_sequence or getattr(output, "ndim", 1) != 1:
        raise ValueError(
            "labels must have shape (n_members, n_samples). For dicts by sample, "
            "use Ballots.from_table(pandas.DataFrame(labels))."
        )
    return output


def read_table(native: Any, options: ReadOptions) -> BallotParts:
    """Read a frame of labels into ballots.

    It has one vote to a row if `options.label` is given, or else a column per member.
    """
    sample, member, label = options.sample, options.member, options.label
    if label is None:
        return _read_wide(native, options)
    long = read_long_table(
        native, sample, member, label, options.missing, options.match
    )
    return _ballots_from_long_table(long, options)


def _ballots_from_long_table(long: LongTable, options: ReadOptions) -> BallotParts:
    """Build ballots from one vote to a row, with samples in order of appearance."""
    class_of_row, classes = _encode_long_table_votes(long, options)
    samples, members = combine_columns(long.sample), combine_columns(long.member)
    codes_by_appearance = samples.first_rows().argsort()
    position_of_code = codes_by_appearance.argsort()  # the inverse permutation
    is_vote = class_of_row >= 0
    storage = LabelStorage.from_votes(
        members.codes[is_vote],
        position_of_code[samples.codes[is_vote]],
        class_of_row[is_vote],
        shape=(len(members.values), len(samples.values), len(classes)),
    )
    return new_ballot_parts(
        storage,
        classes,
        members.values.tolist(),
        ids=Ids(samples.values[codes_by_appearance], tuple(long.names["sample"])),
        member_facts=MemberFacts(are_named=True, silent_ones_are_omitted=True),
        row_facts=RowFacts(are_from_a_table=True, are_joined=True),
        score_facts=ScoreFacts(output_format=_output_format_of(options)),
    )


def _encode_long_table_votes(long: LongTable, options: ReadOptions) -> Factorized:
    """Return each row's class index, and the classes: tuples, for several columns."""
    columns = long.label
    if long.has_missing_labels:  # a marker such as "N/A" may have made numbers text
        columns = [_parse_text_labels(column) for column in columns]
    if len(columns) == 1:
        return encode_votes(columns[0], options, long.describe_row)
    without_classes = options._replace(classes=None)  # one column is not a whole label
    return combine_columns(
        [encode_votes(column, without_classes, long.describe_row) for column in columns]
    )


def _read_wide(native: Any, options: ReadOptions) -> BallotParts:
    """Read a frame with a row for each sample and a column for each member."""
    sample, member = options.sample, options.member
    table = as_nonempty_table(native)
    if sample is None:
        ids = non_default_ids(index_of(native)) or Ids(np.arange(native.shape[0]))
        rows_with_id = None  # all rows
        non_id_columns = table.columns
    else:
        ids, rows_with_id = ids_from_columns(table, sample)
        non_id_columns = table.columns_except(ids.names)
    if isinstance(member, str):
        raise ValueError(
            "A long table needs label= as well as member=. For a wide one, list the "
            f"members' columns: member=[{member!r}, ...]."
        )
    columns = {}
    for name in non_id_columns if member is None else table.as_names(member):
        column = table.column(name, "member")
        if rows_with_id is not None:
            column = column[rows_with_id]
        owner = f"The column {name!r}"
        columns[name] = _factorize_labels(column, options.missing, owner)
    if not columns:
        raise ValueError("table must have at least one row, and one column of labels.")
    if member is None and options.classes is None and len(columns) > 1:
        _check_all_are_members(columns, sample)
    facts = RowFacts(are_from_a_table=True)
    return _ballots_from_columns(columns, ids, facts, options, are_named=True)


def _check_all_are_members(columns: Mapping[Any, Factorized], sample: Any) -> None:
    """Raise if a column of a wide table seems to hold ids or other data, not votes.

    `sample` is the user's argument; the error suggests it if it is None.
    """
    suspects = _columns_with_mostly_unshared_labels(columns)
    if not suspects:
        return
    name = suspects[0]
    others = [other for other in columns if other not in suspects]
    examples = columns[name].values[:_N_EXAMPLES].tolist()
    ids_advice = ""
    if sample is None:
        ids_advice = f"If it names the samples, pass sample={name!r}. "
    raise ValueError(
        f"The column {name!r} has values such as {examples}, which the other "
        f"columns mostly lack. {ids_advice}To say which columns vote, pass "
        f"member={others or list(columns)}, or all of them. If each row is one "
        "vote, pass sample=, member= and label=."
    )


def _columns_with_mostly_unshared_labels(
    columns: Mapping[Any, Factorized],
) -> list[Any]:
    """Return the names of columns in which most cells hold a label no other has."""
    labels = {
        name: undecorated_texts(column.values.tolist())
        for name, column in columns.items()
    }
    n_columns_with = Counter(text for texts in labels.values() for text in set(texts))
    names = []
    for name, column in columns.items():
        is_shared = np.array([n_columns_with[text] > 1 for text in labels[name]], bool)
        votes = column.codes[column.codes >= 0]
        n_shared = is_shared[votes].sum()
        if len(votes) >= _MIN_VOTES_TO_CHECK and 2 * n_shared < len(votes):
            names.append(name)
    return names


def _factorize_labels(column: Any, missing: Any, owner: str) -> Factorized:
    """Factorize one member's labels, undoing type changes caused by missing values.

    `missing` lists the labels that mean no vote. Errors call the column `owner`.
    """
    labels = with_markers_as_missing(factorize(column), missing)
    if (labels.codes < 0).any():
        labels = _parse_text_labels(labels)
    return restore_integers(labels, owner)


def _parse_text_labels(column: Factorized) -> Factorized:
    """Parse text labels as integers or booleans, if all of them can be.

    This is for a column with missing values: a single marker such as "N/A" makes a file
    reader load the whole column as text.
    """
    values = column.values.tolist()
    if not values or not all(isinstance(value, str) for value in values):
        return column
    parsed = factorize(parse_bools_or_ints(values))
    return column.recode(parsed.codes, parsed.values)


def _ballots_from_columns(
    columns: Mapping[Any, Factorized],
    ids: Ids | None,
    row_facts: RowFacts,
    options: ReadOptions,
    *,
    are_named: bool,
) -> BallotParts:
    """Build ballots from one column of labels per member, and the samples' `ids`.

    The keys of `columns` are the members' names if `are_named`, or else positions.
    """
    members = list(columns)
    # Each of these has one element per vote.
    member, sample, labels = _stack_columns(list(columns.values()))

    def where(vote: int) -> str:
        row = int(sample[vote])
        sample_id = row if ids is None else ids.take([row]).keys()[0]
        return describe_ballot(members[member[vote]], sample_id) + ","

    class_of_vote, classes = encode_votes(labels, options, where)
    n_samples = len(columns[members[0]].codes)
    shape = len(members), n_samples, len(classes)
    # Unknown labels that are ignored have class -1, and are not stored.
    known_votes = ALL if (class_of_vote >= 0).all() else class_of_vote >= 0
    storage = LabelStorage.from_votes(
        member[known_votes], sample[known_votes], class_of_vote[known_votes], shape
    )
    return new_ballot_parts(
        storage,
        classes,
        members if are_named else None,
        ids=ids,
        row_facts=row_facts,
        score_facts=ScoreFacts(output_format=_output_format_of(options)),
    )


class _StackedVotes(NamedTuple):
    """All members' votes, one after another. Each field has one element per vote."""

    member: Array
    sample: Array
    labels: Factorized


def _stack_columns(columns: list[Factorized]) -> _StackedVotes:
    """Stack the non-missing cells of one column per member, with shared label codes."""
    values = [column.values for column in columns]
    if len({array.dtype for array in values}) > 1:  # numpy would re-type the labels
        values = [array.astype(object) for array in values]
    all_values = factorize(np.concatenate(values))
    n_values = [len(array) for array in values]
    offsets = np.cumsum(n_values) - n_values  # of each member's part of `all_values`

    rows = [np.flatnonzero(column.codes >= 0) for column in columns]
    member = np.repeat(np.arange(len(columns), dtype=np.int32), list(map(len, rows)))
    sample = np.concatenate(rows, dtype=np.int32)
    own_codes = np.concatenate([column.codes[column.codes >= 0] for column in columns])
    # Turn each index into a member's own labels into one into all members' labels.
    shared_codes = all_values.codes[own_codes + offsets[member]]
    return _StackedVotes(member, sample, Factorized(shared_codes, all_values.values))


def _output_format_of(options: ReadOptions) -> OutputFormat:
    """Record the options by which a trained combiner is to read later label tables."""
    # Later tables may have new labels, unless such labels are to be ignored.
    if options.handle_unknown != "ignore":
        options = options._replace(classes=None)
    return OutputFormat(has_headers=False, options=options, of_labels=True)
