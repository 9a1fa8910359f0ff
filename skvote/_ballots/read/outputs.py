"""Read any saved outputs: as labels if they can be nothing else, or else as scores."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.data import is_frame
from ..._utils.types import Array
from ..facts import OutputFormat
from ..parts import BallotParts, split_names_and_outputs
from .frames import Table, factorize
from .labels import look_like_labels
from .matching import aligned_member_weights
from .options import ReadOptions
from .scores import read_scores
from .spelling import class_positions
from .table import read_labels, read_table

# The level or column by which `Ballots.to_frame` tells members apart.
MEMBER_COLUMN = "member"


def read_outputs(
    outputs: Any,
    options: ReadOptions,
    weights: Any,
    expected_classes: Array | None = None,
    output_format: OutputFormat | None = None,
) -> BallotParts:
    """Read members' saved outputs as labels or as scores, whichever they contain.

    `expected_classes` are those that the caller knows of, if any. A trained combiner
    also passes the `output_format` in which it read its training outputs, which
    supplies defaults for the user's `options`.
    """
    trained_on_labels = output_format is not None and output_format.of_labels
    if is_frame(outputs):
        table = Table.from_native(outputs, "the table")
        if _looks_like_ballots_frame(table, options):
            id_names = [name for name in table.levels if name != MEMBER_COLUMN]
            outputs = _split_by_member(table)
            options = _with_defaults(options, ReadOptions(sample=id_names or None))
        elif output_format is not None and trained_on_labels:  # so this is labels too
            defaults = _training_options_for_table(output_format.options, table)
            return _read_as_labels(outputs, _with_defaults(options, defaults), weights)
    names, member_outputs = split_names_and_outputs(outputs)
    if output_format is not None:
        defaults = _training_options_for_members(
            output_format.options, names, member_outputs
        )
        options = _with_defaults(options, defaults)
    # After training on labels, even columns of integers are labels.
    if trained_on_labels and _one_column_per_member(member_outputs, options):
        return _read_as_labels(outputs, options, weights)
    if _are_labels(member_outputs, options):
        return _read_as_labels(outputs, options, weights)
    if options.member is not None or options.label is not None:
        raise ValueError(
            "member= and label= are for a table of labels, and this is none."
        )
    return read_scores(outputs, options, weights, expected_classes, output_format)


def _read_as_labels(outputs: Any, options: ReadOptions, weights: Any) -> BallotParts:
    """Read a table of labels, or one label sequence per member, and set the weights."""
    read = read_table if is_frame(outputs) else read_labels
    parts = read(outputs, options)
    shape = parts.storage.shape
    return parts._replace(
        weights=aligned_member_weights(weights, parts.members, shape, parts.joined_by)
    )


def _with_defaults(options: ReadOptions, defaults: ReadOptions) -> ReadOptions:
    """Return `options`, with each one that is None taken from `defaults`."""
    pairs = zip(options, defaults, strict=True)
    values = (default if value is None else value for value, default in pairs)
    return ReadOptions(*values)


def _training_options_for_members(
    training_options: ReadOptions | None, names: list[Any] | None, outputs: Any
) -> ReadOptions:
    """Return those of the options used in training that apply to the new `outputs`.

    Options by member keep only the members in `names`, or positions if that is None.
    `sample` and `score` name columns, so they are reset unless all outputs are frames;
    `sample` also if no frame has an id column.
    """
    training_options = training_options or ReadOptions()
    is_list = isinstance(outputs, list | tuple)
    members = list(names or range(len(outputs))) if is_list else []
    for_these_members: Any = {
        name: {member: value[member] for member in members if member in value}
        for name, value in training_options._asdict().items()
        if isinstance(value, Mapping)
    }
    options = training_options._replace(**for_these_members)
    if not members or not all(map(is_frame, outputs)):
        return options._replace(sample=None, score=None)
    member_options = options.by_member(members)
    has_ids = any(
        Table.from_native(frame, owner="").has_any(member_options[member].sample)
        for member, frame in zip(members, outputs, strict=True)
    )
    return options if has_ids else options._replace(sample=None)


def _training_options_for_table(
    training_options: ReadOptions, table: Table
) -> ReadOptions:
    """Return those of the options used in training that apply to a new `table`.

    `sample`, `member` or `label` is reset if the table has none of its columns.
    """
    resets: Any = {
        role: None
        for role in ("sample", "member", "label")
        if not table.has_any(getattr(training_options, role))
    }
    return training_options._replace(**resets)


def _looks_like_ballots_frame(table: Table, options: ReadOptions) -> bool:
    """Return True if a table looks like the output of `Ballots.to_frame`.

    Such a table has a "member" column or index level, and only floats besides the ids.
    """
    if MEMBER_COLUMN not in table.levels_and_columns or options.label is not None:
        return False
    id_columns = {MEMBER_COLUMN, *table.as_names(options.sample)}
    score_columns = table.columns.keys() - id_columns
    return all(table.columns[name].dtype.is_float() for name in score_columns)


def _split_by_member(table: Table) -> dict[Any, Any]:
    """Split a `Ballots.to_frame` table into one frame per member, keyed by member."""
    members = factorize(table.levels_and_columns[MEMBER_COLUMN])
    columns = {
        name: column
        for name, column in table.levels_and_columns.items()
        if name != MEMBER_COLUMN
    }
    # Rebuild the frame, with any index levels as ordinary columns.
    frames = [nw.maybe_reset_index(column).to_frame() for column in columns.values()]
    frame = nw.concat(frames, how="horizontal")
    names = members.values.tolist()
    by_member = {}
    for code in members.first_rows().argsort():  # in order of appearance
        rows = np.flatnonzero(members.codes == code)
        by_member[names[code]] = nw.maybe_reset_index(frame[rows]).to_native()
    return by_member


def _one_column_per_member(outputs: Any, options: ReadOptions) -> list[Any]:
    """Return one column per member, ignoring ids; [] unless each has exactly one.

    `outputs` is a frame with a column per member, or has an item per member.
    """
    sample = options.sample
    if is_frame(outputs):
        table = Table.from_native(outputs, "the table")
        return list(table.columns_except(table.as_names(sample)).values())
    if not isinstance(outputs, list | tuple):
        return list(outputs) if getattr(outputs, "ndim", 0) == 2 else []
    id_arguments = list(sample.values()) if isinstance(sample, Mapping) else [sample]
    columns = []
    for output in outputs:
        if (column := _as_single_column(output, id_arguments)) is None:
            return []
        columns.append(column)
    return columns


def _as_single_column(output: Any, id_arguments: list[Any]) -> Any:
    """Return one member's output as a column, or None if it has another shape.

    Each of `id_arguments` names one or more columns of ids, which are ignored.
    """
    if is_frame(output):
        table = Table.from_native(output, owner="")
        id_names = [name for ids in id_arguments for name in table.as_names(ids)]
        columns = list(table.columns_except(id_names).values())
        return columns[0] if len(columns) == 1 else None
    if np.isscalar(output) or output is None:  # a single sample
        return [output]
    has_other_shape = hasattr(output, "shape") and len(output.shape) != 1
    if has_other_shape or not np.iterable(output):
        return None
    is_nested = isinstance(output, list | tuple) and output and np.ndim(output[0]) > 0
    return None if is_nested else output


def _are_labels(outputs: Any, options: ReadOptions) -> bool:
    """Return True if the outputs are to be read as labels rather than scores."""
    if options.label is not None:
        return is_frame(outputs)
    score_arguments = options.score, options.positive, options.scale
    if any(argument is not None for argument in score_arguments):
        return False
    columns = _one_column_per_member(outputs, options)
    # A fraction usually means scores, but here it may be an unknown label to ignore.
    # So also accept a column that contains one of the given classes.
    if columns and options.handle_unknown == "ignore":
        return all(
            look_like_labels([column], options.missing) or _has_a_class(column, options)
            for column in columns
        )
    return look_like_labels(columns, options.missing)


def _has_a_class(column: Any, options: ReadOptions) -> bool:
    """Return True if some text in a column is one of `options.classes`."""
    texts = [value for value in factorize(column).values if isinstance(value, str)]
    classes = np.array([] if options.classes is None else options.classes, object)
    return bool((class_positions(texts, classes, "loose") >= 0).any())
