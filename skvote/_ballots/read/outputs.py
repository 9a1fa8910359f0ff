"""Read any saved outputs: as labels if they can be nothing else, or else as scores."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.data import is_frame
from ..._utils.types import Array
from ..facts import OutputFormat
from ..parts import BallotParts, split_names_and_outputs
from .frames import Table, coded
from .labels import class_positions, hold_labels
from .matching import member_weights
from .options import ReadOptions
from .scores import read_scores
from .table import read_labels, read_table

MEMBER = "member"  # the level or column by which `Ballots.to_frame` tells members apart


def read_outputs(
    outputs: Any,
    options: ReadOptions,
    weights: Any,
    expected: Array | None = None,
    output_format: OutputFormat | None = None,
) -> BallotParts:
    """Read members' saved outputs as labels or as scores, whichever they contain.

    A trained combiner passes its classes as `expected`, and the format of its training
    outputs as `output_format`. That format supplies defaults for the user's `options`.
    """
    if is_frame(outputs):
        table = Table.of(outputs, "the table")
        if _is_from_to_frame(table, options):
            ids = [name for name in table.levels if name != MEMBER]
            outputs = _split_by_member(table)
            options = _filled(options, ReadOptions(sample=ids or None))
        elif output_format is not None and output_format.of_labels:
            options = _filled(
                options, _without_absent_columns(table, output_format.options)
            )
            return _read_as_labels(outputs, options, weights)
    names, member_outputs = split_names_and_outputs(outputs)
    if output_format is not None:
        by_member = {}
        if isinstance(member_outputs, list | tuple):
            by_member = dict(
                zip(names or range(len(member_outputs)), member_outputs, strict=True)
            )
        options = _filled(options, _still_applying(output_format.options, by_member))
    were_labels = (
        output_format is not None
        and output_format.of_labels
        and _columns_of(member_outputs, options)
    )
    if were_labels or _are_labels(member_outputs, options):
        return _read_as_labels(outputs, options, weights)
    if options.member is not None or options.label is not None:
        raise ValueError(
            "member= and label= are for a table of labels, and this is none."
        )
    return read_scores(outputs, options, weights, expected, output_format)


def _read_as_labels(outputs: Any, options: ReadOptions, weights: Any) -> BallotParts:
    """Read a table of labels, or one label sequence per member, and set the weights."""
    read = read_table if is_frame(outputs) else read_labels
    parts = read(outputs, options)
    shape = parts.storage.shape
    return parts._replace(
        weights=member_weights(weights, parts.members, shape, parts.joined_by)
    )


def _filled(options: ReadOptions, defaults: Any) -> ReadOptions:
    """Return `options`, with each argument that is None taken from `defaults`."""
    pairs = zip(options, defaults or ReadOptions(), strict=True)
    return ReadOptions(
        *(default if value is None else value for value, default in pairs)
    )


def _still_applying(
    in_training: ReadOptions | None, outputs: Mapping[Any, Any]
) -> ReadOptions:
    """Return the reading arguments from training that apply to the new `outputs`.

    Entries for absent members are dropped. `sample` and `score` are reset unless all
    outputs are frames, and `sample` also if no frame has an id column.
    """
    in_training = in_training or ReadOptions()
    members = list(outputs)
    for_these_members: Any = {
        name: {member: value[member] for member in members if member in value}
        for name, value in in_training._asdict().items()
        if isinstance(value, Mapping)
    }
    in_training = in_training._replace(**for_these_members)
    if not outputs or not all(map(is_frame, outputs.values())):
        return in_training._replace(sample=None, score=None)
    stated_for = in_training.by_member(members)
    for member, frame in outputs.items():
        table = Table.of(frame, "")
        if table.levels_and_columns.keys() & set(
            table.names(stated_for[member].sample)
        ):
            return in_training
    return in_training._replace(sample=None)


def _without_absent_columns(table: Table, in_training: ReadOptions) -> ReadOptions:
    """Return the training arguments, without those that name only absent columns.

    `sample`, `member` or `label` is set to None if the table has none of its columns.
    """
    roles = {role: getattr(in_training, role) for role in ("sample", "member", "label")}
    lacking: Any = {
        role: None
        for role, column_names in roles.items()
        if not table.levels_and_columns.keys() & set(table.names(column_names))
    }
    return in_training._replace(**lacking)


def _is_from_to_frame(table: Table, options: ReadOptions) -> bool:
    """Return True if a table looks like the output of `Ballots.to_frame`.

    Such a table has a "member" column or index level, and only floats besides the ids.
    """
    if MEMBER not in table.levels_and_columns or options.label is not None:
        return False
    score_columns = table.columns.keys() - {MEMBER, *table.names(options.sample)}
    return all(table.columns[name].dtype.is_float() for name in score_columns)


def _split_by_member(table: Table) -> dict[Any, Any]:
    """Split a `Ballots.to_frame` table into one frame per member, keyed by member."""
    members = coded(table.column(MEMBER, MEMBER))
    columns = {
        name: column
        for name, column in table.levels_and_columns.items()
        if name != MEMBER
    }
    frames = [nw.maybe_reset_index(column).to_frame() for column in columns.values()]
    frame = nw.concat(frames, how="horizontal")
    return {
        members.values.tolist()[code]: nw.maybe_reset_index(
            frame[np.flatnonzero(members.codes == code)]
        ).to_native()
        for code in members.rows().argsort()
    }


def _columns_of(outputs: Any, options: ReadOptions) -> list[Any]:
    """Return one column per member, ignoring ids; [] unless each has exactly one."""
    if is_frame(outputs):
        table = Table.of(outputs, "the table")
        ids = table.names(options.sample)
        return [column for name, column in table.columns.items() if name not in ids]
    if not isinstance(outputs, list | tuple):
        return list(outputs) if getattr(outputs, "ndim", 0) == 2 else []
    samples = (
        options.sample.values()
        if isinstance(options.sample, Mapping)
        else [options.sample]
    )
    columns = []
    for output in outputs:
        if is_frame(output):
            table = Table.of(output, "")
            ids = [name for sample in samples for name in table.names(sample)]
            value_columns = [
                column for name, column in table.columns.items() if name not in ids
            ]
            if len(value_columns) != 1:
                return []
            [output] = value_columns
        elif np.isscalar(output) or output is None:
            output = [output]
        elif (
            len(getattr(output, "shape", [1])) != 1
            or not np.iterable(output)
            or (isinstance(output, list | tuple) and output and np.ndim(output[0]))
        ):
            return []
        columns.append(output)
    return columns


def _are_labels(outputs: Any, options: ReadOptions) -> bool:
    """Return True if the outputs are to be read as labels rather than scores."""
    if options.label is not None:
        return is_frame(outputs)
    score_arguments = options.score, options.positive, options.scale
    if any(argument is not None for argument in score_arguments):
        return False
    columns = _columns_of(outputs, options)
    # A fraction usually means scores, but here it may be an unknown label to ignore.
    # So also accept a column that contains one of the stated classes.
    if columns and options.handle_unknown == "ignore":
        return all(
            hold_labels([column], options.missing) or _has_a_class(column, options)
            for column in columns
        )
    return hold_labels(columns, options.missing)


def _has_a_class(column: Any, options: ReadOptions) -> bool:
    """Return True if some text in a column is one of the stated classes."""
    texts = [value for value in coded(column).values if isinstance(value, str)]
    classes = np.array([] if options.classes is None else options.classes, object)
    return bool((class_positions(texts, classes, "loose") >= 0).any())
