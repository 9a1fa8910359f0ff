"""Read the scores that users have saved: arrays, frames, or a mapping of them."""

from typing import Any

import numpy as np

from ..._utils.data import is_frame
from ..._utils.labels import check_classes
from ..._utils.types import Array
from ..aligning import AlignedOutputs, Output
from ..facts import ReadingStyle, RowFacts, ScoreFacts
from ..parts import BallotParts, new_parts, split_names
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
from .labels import class_positions, marks_of
from .matching import member_weights
from .rows import check_lengths, check_spare_columns, tables_of
from .scales import (
    STATE_SCALE,
    are_probabilities,
    from_columns,
    from_one_column,
    totals_of,
)
from .stated import Stated


def read_scores(
    outputs: Any,
    stated: Stated,
    weights: Any = None,
    expected: Array | None = None,
    style: ReadingStyle | None = None,
) -> BallotParts:
    """Return a copy of the members' scores, under one list of classes.

    Columns without names are the `expected` classes, unless others are stated. With
    a trained combiner's `style`, the `expected` classes also pick a frame's columns.
    """
    names, outputs = split_names(outputs)
    outputs = _each_output(outputs, names)
    as_given = stated
    by_member = dict(zip(names or range(len(outputs)), outputs, strict=True))
    if style is not None and stated.classes is None and any(map(is_frame, outputs)):
        stated = stated._replace(classes=expected)
    if stated.classes is not None:
        stated = stated._replace(classes=check_classes(stated.classes))
    stated_for = stated.by_member(list(by_member))
    id_columns = {member: stated_for[member].sample for member in stated_for}
    tables, ids = tables_of(by_member, id_columns)
    # Beside members with scores, others may answer with labels.
    labels = {
        member: column_of_labels(tables[member], stated_for[member])
        for member in by_member
    }
    read = {
        member: pick_columns(
            member, tables[member], _is_bare(output), stated_for[member], ids
        )
        for member, output in by_member.items()
        if labels[member] is None
    }
    if style and style.has_headers and stated.classes is None:
        _refuse_bare_columns(list(read.values()), expected)
    if not read or (stated.handle_unknown == "ignore" and len(read) == len(labels)):
        raise ValueError(
            "score, positive and scale are for scores, and handle_unknown for labels. "
            "If all members gave labels, use Ballots.from_labels."
        )
    classes = find_classes(list(read.values()), stated, expected)
    for member in [member for member in labels if member not in read]:
        stated_for[member] = stated_for[member]._replace(classes=classes, scale=None)
        read[member] = as_scores(member, labels[member], stated_for[member], ids)
    saved = [read[member] for member in by_member]
    check_lengths(
        {member_scores.member: len(member_scores.values) for member_scores in saved}
    )

    shape = len(saved), len(saved[0].values)
    is_joined = stated.sample is not None
    checked_weights = member_weights(
        weights, list(by_member), shape, ids if is_joined else None
    )
    aligned = AlignedOutputs(*shape, classes)
    unscaled = {}
    votes = np.zeros(shape, dtype=bool)
    for i, member_scores in enumerate(saved):
        has_weight = checked_weights[i] > 0
        votes[i], values = _votes(member_scores, has_weight, stated.missing)
        member_scores = member_scores._replace(values=values)
        output, fault = _output(
            member_scores,
            classes,
            stated_for[member_scores.member],
            votes[i] & has_weight,
        )
        aligned.add(i, output)
        if fault:
            unscaled[member_scores.member] = fault
    if not is_joined:
        check_spare_columns(
            {member_scores.member: member_scores.spare for member_scores in saved}
        )
    if not votes.any():
        raise ValueError("There is no vote at all: every row is empty, NaN or zeros.")
    aligned.scores[~votes] = 0
    has_blanks = not votes.all()
    has_headers = any(
        not member_scores.is_bare and member_scores.values.shape[1] > 1
        for member_scores in saved
    )
    style = ReadingStyle(has_headers, as_given._replace(classes=None))
    facts = {
        "row_facts": RowFacts(are_joined=is_joined),
        "score_facts": ScoreFacts(
            have_blanks=has_blanks, unscaled=unscaled, style=style
        ),
    }
    storage = DenseStorage(aligned.scores, aligned.order)
    parts = new_parts(storage, classes, names, ids=ids, **facts)
    return parts._replace(
        weights=checked_weights * votes if has_blanks else checked_weights
    )


def _each_output(outputs: Any, names: Any) -> Any:
    """Return a sequence with one output for each member, or refuse the shape."""
    if is_frame(outputs):
        raise ValueError(
            "scores must hold one output per member, not a single frame. For a column "
            "of probabilities per member, pass {name: frame[name] for name in columns} "
            "and positive=; for a table of labels, use "
            "Ballots.from_table."
        )
    is_list = isinstance(outputs, list | tuple)
    # Nested lists of numbers could as well be one member's samples and classes.
    is_one_each = is_list and all(
        len(getattr(output, "shape", ())) == 1 for output in outputs
    )
    if (
        is_one_each
        and names is None
        and all(np.isclose(as_floats(output, "scores").sum(), 1) for output in outputs)
    ):
        is_one_each = False  # each may be one sample's probabilities
    if names is not None or (
        is_list and outputs and (is_one_each or any(map(is_frame, outputs)))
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
    """Refuse any member with several columns, since those have no names."""
    bare = [output.member for output in saved if output.values.shape[1] > 1]
    if bare:
        raise ValueError(
            "The combiner was trained on named columns, but those of member "
            f"{bare[0]!r} go by position. Give their order in classes=, of "
            f"{classes.tolist()[:20]}."
        )


def _votes(saved: Saved, has_weight: Array, missing: Any) -> tuple[Array, Array]:
    """Return a mask of the rows that are votes, and the values with 0 in the others."""
    values = saved.values
    marks = [mark for mark in marks_of(missing) if not isinstance(mark, str)]
    gaps = np.isnan(values)
    if marks:
        gaps |= np.isin(values, marks)
    has_gap: Any = gaps.any(axis=1) if gaps.any() else np.zeros(len(values), dtype=bool)
    if has_gap.any():
        needs_all_scores = has_weight & ~gaps.all(axis=1)
        faults = np.argwhere(gaps & needs_all_scores[:, None])
        if faults.size:
            raise ValueError(
                f"{saved.where(*faults[0])} has no score (NaN), although other columns "
                "do. Fill it in; or for no vote, leave the whole row empty."
            )
        values = np.where(has_gap[:, None], 0.0, values)
    is_blank = (totals_of(values) == 0) & (values.shape[1] > 1)
    return ~(has_gap | is_blank), values


def _output(
    saved: Saved, classes: Array, stated: Stated, votes: Array
) -> tuple[Output, str | None]:
    """Return a member's ballots, and why they are no confidences, if they are not."""
    n_columns = saved.values.shape[1]
    scale = stated.scale
    columns = None
    if scale == "logits" and are_probabilities(saved.values[votes]):
        raise ValueError(
            f"The member {saved.member!r} has probabilities already, so they cannot be "
            "logits. Give scale as a dict of just the members that have those."
        )
    if saved.headers is not None:
        columns = class_positions(saved.headers, classes, stated.match)
    if n_columns == 1 and len(classes) == 2:
        return _both_classes(saved, classes, columns, stated, votes), None
    if columns is None or (saved.is_bare and n_columns == 1):
        columns = None
        fits = n_columns == len(classes)
    else:
        fits = columns.min() >= 0 and len(set(columns.tolist())) == n_columns
    scores, order, bad_row = from_columns(saved.values, scale, votes)
    # A member may lack a class, unless a left-over column may hold that class.
    if not fits or (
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
    are_chances = 0 <= saved.values.min() <= saved.values.max() <= 1
    fault = (
        f"{saved.where(bad_row)} has {saved.values[bad_row, :12].tolist()}, so its "
        f"scores are not {scale or 'probabilities or percent'}. "
        + (f"{SEPARATE_VOTES} Otherwise: " if are_chances else "")
        + f"{STATE_SCALE} Or use a rule that needs only their order, such as 'borda'."
    )
    return Output(columns, scores, order), fault


def _both_classes(
    saved: Saved, classes: Array, columns: Any, stated: Stated, votes: Array
) -> Output:
    """Return the ballots of a single column, which is about one of two classes."""
    labels = classes.tolist()
    name = saved.headers[0] if saved.headers else None
    # pandas calls a column 0 if it has no name, and a Series may have the member's.
    is_named = columns is not None and columns[0] >= 0 and name != saved.member
    position = int(columns[0]) if is_named and str(name) != "0" else None
    if stated.positive is not None:
        [stated_position] = class_positions([stated.positive], classes, stated.match)
        if stated_position < 0 or position not in (None, stated_position):
            raise ValueError(
                f"positive={stated.positive!r} must be one of the classes {labels}, "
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
    chance = from_one_column(saved.values, stated.scale, votes)
    outside = np.flatnonzero(((chance < 0) | (chance > 1))[:, 0] & votes)
    if outside.size:
        raise ValueError(
            f"{saved.where(outside[0], 0)} has {saved.values[outside[0], 0]:g}, which "
            "is no probability. Say what it is with scale=: 'percent', 'logits', or "
            "'ranks' for any other score. For labels, use Ballots.from_labels."
        )
    return Output(
        None, np.hstack([1 - chance, chance] if position else [chance, 1 - chance])
    )
