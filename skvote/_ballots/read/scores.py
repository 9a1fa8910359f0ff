"""Read the scores that users have saved: arrays, frames, or a mapping of them."""

from typing import Any

import numpy as np

from ..._utils.data import is_frame
from ..._utils.labels import check_classes
from ..._utils.types import Array
from ..aligning import AlignedOutputs, Output
from ..facts import OutputFormat, RowFacts, ScoreFacts
from ..parts import BallotParts, new_ballot_parts, split_names_and_outputs
from ..storage.dense import DenseStorage
from .advice import SEPARATE_VOTES
from .columns import (
    Saved,
    as_floats,
    as_scores,
    column_of_labels,
    find_classes,
    pick_columns,
)
from .labels import class_positions, markers_of
from .matching import member_weights
from .options import ReadOptions
from .rows import check_lengths, check_spare_columns, tables_of
from .scales import (
    STATE_SCALE,
    are_probabilities,
    from_columns,
    from_one_column,
    totals_of,
)


def read_scores(
    outputs: Any,
    options: ReadOptions,
    weights: Any = None,
    expected: Array | None = None,
    output_format: OutputFormat | None = None,
) -> BallotParts:
    """Read the members' scores into ballots, aligned to one list of classes.

    The scores are copied. Unnamed columns are the `expected` classes, unless others are
    stated. With a trained combiner's `output_format`, `expected` also selects a frame's
    columns.
    """
    names, outputs = split_names_and_outputs(outputs)
    outputs = _each_output(outputs, names)
    as_given = options
    by_member = dict(zip(names or range(len(outputs)), outputs, strict=True))
    if (
        output_format is not None
        and options.classes is None
        and any(map(is_frame, outputs))
    ):
        options = options._replace(classes=expected)
    if options.classes is not None:
        options = options._replace(classes=check_classes(options.classes))
    stated_for = options.by_member(list(by_member))
    id_columns = {member: stated_for[member].sample for member in stated_for}
    tables, ids = tables_of(by_member, id_columns)
    # Beside members with scores, others may answer with labels.
    label_columns = {
        member: column_of_labels(tables[member], stated_for[member])
        for member in by_member
    }
    saved_by_member = {
        member: pick_columns(
            member, tables[member], _is_bare(output), stated_for[member], ids
        )
        for member, output in by_member.items()
        if label_columns[member] is None
    }
    if output_format and output_format.has_headers and options.classes is None:
        _refuse_bare_columns(list(saved_by_member.values()), expected)
    if not saved_by_member or (
        options.handle_unknown == "ignore"
        and len(saved_by_member) == len(label_columns)
    ):
        raise ValueError(
            "score, positive and scale are for scores, and handle_unknown for labels. "
            "If all members gave labels, use Ballots.from_labels."
        )
    classes = find_classes(list(saved_by_member.values()), options, expected)
    for member in [member for member in label_columns if member not in saved_by_member]:
        stated_for[member] = stated_for[member]._replace(classes=classes, scale=None)
        saved_by_member[member] = as_scores(
            member, label_columns[member], stated_for[member], ids
        )
    saved = [saved_by_member[member] for member in by_member]
    check_lengths(
        {member_scores.member: len(member_scores.values) for member_scores in saved}
    )

    # Convert each member's scores to confidences, and align them to the classes.
    shape = len(saved), len(saved[0].values)
    is_joined = options.sample is not None
    checked_weights = member_weights(
        weights, list(by_member), shape, ids if is_joined else None
    )
    aligned = AlignedOutputs(*shape, classes)
    scale_errors = {}
    is_vote = np.zeros(shape, dtype=bool)
    for i, member_scores in enumerate(saved):
        has_weight = checked_weights[i] > 0
        is_vote[i], values = _votes(member_scores, has_weight, options.missing)
        member_scores = member_scores._replace(values=values)
        output, scale_error = _output(
            member_scores,
            classes,
            stated_for[member_scores.member],
            is_vote[i] & has_weight,
        )
        aligned.add(i, output)
        if scale_error:
            scale_errors[member_scores.member] = scale_error
    if not is_joined:
        check_spare_columns(
            {member_scores.member: member_scores.spare for member_scores in saved}
        )
    if not is_vote.any():
        raise ValueError("There is no vote at all: every row is empty, NaN or zeros.")
    aligned.scores[~is_vote] = 0
    has_blanks = not is_vote.all()
    has_headers = any(
        not member_scores.is_bare and member_scores.values.shape[1] > 1
        for member_scores in saved
    )
    output_format = OutputFormat(has_headers, as_given._replace(classes=None))
    facts = {
        "row_facts": RowFacts(are_joined=is_joined),
        "score_facts": ScoreFacts(
            have_blanks=has_blanks, unscaled=scale_errors, output_format=output_format
        ),
    }
    storage = DenseStorage(aligned.scores, aligned.order)
    parts = new_ballot_parts(storage, classes, names, ids=ids, **facts)
    return parts._replace(
        weights=checked_weights * is_vote if has_blanks else checked_weights
    )


def _each_output(outputs: Any, names: Any) -> Any:
    """Return a sequence with one output per member; raise if the shape is ambiguous."""
    if is_frame(outputs):
        raise ValueError(
            "scores must hold one output per member, not a single frame. For a column "
            "of probabilities per member, pass {name: frame[name] for name in columns} "
            "and positive=; for a table of labels, use "
            "Ballots.from_table."
        )
    is_list = isinstance(outputs, list | tuple)
    # Nested lists of numbers could as well be one member's samples and classes.
    is_vector_per_member = is_list and all(
        len(getattr(output, "shape", ())) == 1 for output in outputs
    )
    if (
        is_vector_per_member
        and names is None
        and all(np.isclose(as_floats(output, "scores").sum(), 1) for output in outputs)
    ):
        is_vector_per_member = False  # each may be one sample's probabilities
    if names is not None or (
        is_list and outputs and (is_vector_per_member or any(map(is_frame, outputs)))
    ):
        return outputs
    tensor = as_floats(outputs, "scores")
    if tensor.ndim != 3 or not tensor.size:
        raise ValueError(
            "scores must have shape (n_members, n_samples, n_classes), with at least "
            f"one of each; got {tensor.shape}. If each member gave one probability per "
            "sample, name the members: {'first': p1, 'second': p2}."
        )
    return tensor


def _is_bare(output: Any) -> bool:
    """Return True for an array, and for a Series without a name."""
    return not is_frame(output) and getattr(output, "name", None) in (None, "")


def _refuse_bare_columns(saved: list[Saved], classes: Any) -> None:
    """Raise if a member has several columns; the caller knows these are unnamed."""
    bare = [output.member for output in saved if output.values.shape[1] > 1]
    if bare:
        raise ValueError(
            "The combiner was trained on named columns, but those of member "
            f"{bare[0]!r} go by position. Give their order in classes=, of "
            f"{classes.tolist()[:20]}."
        )


def _votes(saved: Saved, has_weight: Array, missing: Any) -> tuple[Array, Array]:
    """Return a mask of the rows that are votes, and the values with 0 in other rows.

    A row with missing scores, or of several zeros, is no vote. A partly missing row
    raises if `has_weight` marks it.
    """
    values = saved.values
    numeric_markers = [
        mark for mark in markers_of(missing) if not isinstance(mark, str)
    ]
    is_missing = np.isnan(values)
    if numeric_markers:
        is_missing |= np.isin(values, numeric_markers)
    has_missing: Any = (
        is_missing.any(axis=1)
        if is_missing.any()
        else np.zeros(len(values), dtype=bool)
    )
    if has_missing.any():
        needs_all_scores = has_weight & ~is_missing.all(axis=1)
        bad_cells = np.argwhere(is_missing & needs_all_scores[:, None])
        if bad_cells.size:
            raise ValueError(
                f"{saved.where(*bad_cells[0])} has no score (NaN), although other "
                "columns do. Fill it in; or for no vote, leave the whole row empty."
            )
        values = np.where(has_missing[:, None], 0.0, values)
    is_blank = (totals_of(values) == 0) & (values.shape[1] > 1)
    return ~(has_missing | is_blank), values


def _output(
    saved: Saved, classes: Array, options: ReadOptions, is_vote: Array
) -> tuple[Output, str | None]:
    """Convert one member's scores to an `Output`, with a deferred error or None.

    The error message is for rules that need confidences, if the scores cannot serve as
    such. `is_vote` marks the rows to check.
    """
    n_columns = saved.values.shape[1]
    scale = options.scale
    columns = None
    if scale == "logits" and are_probabilities(saved.values[is_vote]):
        raise ValueError(
            f"The member {saved.member!r} has probabilities already, so they cannot be "
            "logits. Give scale as a dict of just the members that have those."
        )
    if saved.headers is not None:
        columns = class_positions(saved.headers, classes, options.match)
    if n_columns == 1 and len(classes) == 2:
        return _both_classes(saved, classes, columns, options, is_vote), None
    if columns is None or (saved.is_bare and n_columns == 1):
        columns = None
        matches_classes = n_columns == len(classes)
    else:
        matches_classes = columns.min() >= 0 and len(set(columns.tolist())) == n_columns
    scores, order, bad_row = from_columns(saved.values, scale, is_vote)
    # A member may lack a class, unless a left-over column may hold that class.
    if not matches_classes or (
        n_columns < len(classes) and saved.spare and (scale or bad_row is not None)
    ):
        description = f"{n_columns} columns without names"
        if saved.headers:
            description = f"the columns {[*saved.headers, *saved.spare][:12]}"
        raise ValueError(
            f"The member {saved.member!r} has {description}, for the classes "
            f"{classes.tolist()[:20]}. Name one column after each class that it knows."
        )
    if bad_row is None:
        return Output(columns, scores, order), None
    in_unit_interval = 0 <= saved.values.min() <= saved.values.max() <= 1
    scale_error = (
        f"{saved.where(bad_row)} has {saved.values[bad_row, :12].tolist()}, so its "
        f"scores are not {scale or 'probabilities or percent'}. "
        + (f"{SEPARATE_VOTES} Otherwise: " if in_unit_interval else "")
        + f"{STATE_SCALE} Or use a rule that needs only their order, such as 'borda'."
    )
    return Output(columns, scores, order), scale_error


def _both_classes(
    saved: Saved, classes: Array, columns: Any, options: ReadOptions, is_vote: Array
) -> Output:
    """Expand a single score column to the probabilities of both classes.

    The column's class comes from `stated.positive` or from its name. For an unnamed
    column and the classes 0 and 1, it is 1.
    """
    labels = classes.tolist()
    name = saved.headers[0] if saved.headers else None
    # The name "0" (pandas' default) or the member's own name identifies no class.
    is_named = columns is not None and columns[0] >= 0 and name != saved.member
    position = int(columns[0]) if is_named and str(name) != "0" else None
    if options.positive is not None:
        [stated_position] = class_positions([options.positive], classes, options.match)
        if stated_position < 0 or position not in (None, stated_position):
            raise ValueError(
                f"positive={options.positive!r} must be one of the classes {labels}, "
                f"and agree with the column {name!r} of member {saved.member!r}. Name "
                "both classes in classes=."
            )
        position = stated_position
    elif position is None and saved.is_bare and set(labels) == {0, 1} and not is_named:
        position = labels.index(1)
    elif position is None:
        raise ValueError(
            f"The member {saved.member!r} has one column of scores"
            f"{'' if name is None else f', {name!r}'}, and only positive= can say "
            f"which class they are for. The classes are {labels}; name others in "
            "classes=. If they are labels, use Ballots.from_labels."
        )
    probability = from_one_column(saved.values, options.scale, is_vote)
    bad_rows = np.flatnonzero(((probability < 0) | (probability > 1))[:, 0] & is_vote)
    if bad_rows.size:
        raise ValueError(
            f"{saved.where(bad_rows[0], 0)} has {saved.values[bad_rows[0], 0]:g}, "
            "which is no probability. Say what it is with scale=: 'percent', 'logits', "
            "or 'ranks' for any other score. For labels, use Ballots.from_labels."
        )
    return Output(
        None,
        np.hstack(
            [1 - probability, probability]
            if position
            else [probability, 1 - probability]
        ),
    )
