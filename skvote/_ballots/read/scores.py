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

    Columns without names are the `expected` classes, unless others are stated. Those
    of a trained combiner, which gives its `style`, also pick a frame's columns.
    """
    names, outputs = split_names(outputs)
    outputs, as_given = _each_output(outputs, names), stated
    by_member = dict(zip(names or range(len(outputs)), outputs, strict=True))
    if style is not None and stated.classes is None and any(map(is_frame, outputs)):
        stated = stated._replace(classes=expected)
    if stated.classes is not None:
        stated = stated._replace(classes=check_classes(stated.classes))
    each = stated.by_member(list(by_member))
    tables, ids = tables_of(by_member, {m: said.sample for m, said in each.items()})
    # Beside members with scores, others may answer with labels.
    labels = {m: column_of_labels(tables[m], each[m]) for m in by_member}
    read = {
        member: pick_columns(
            member, tables[member], _is_bare(output), each[member], ids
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
        each[member] = each[member]._replace(classes=classes, scale=None)
        read[member] = as_scores(member, labels[member], each[member], ids)
    saved = [read[member] for member in by_member]
    check_lengths({own.member: len(own.values) for own in saved})

    shape = len(saved), len(saved[0].values)
    is_joined = stated.sample is not None
    given = member_weights(weights, list(by_member), shape, ids if is_joined else None)
    aligned, unscaled = AlignedOutputs(*shape, classes), {}
    votes = np.zeros(shape, dtype=bool)
    for i, own in enumerate(saved):
        votes[i], values = _votes(own, given[i] > 0, stated.missing)
        own = own._replace(values=values)
        output, fault = _output(
            own, classes, each[own.member], votes[i] & (given[i] > 0)
        )
        aligned.add(i, output)
        if fault:
            unscaled[own.member] = fault
    if not is_joined:
        check_spare_columns({own.member: own.spare for own in saved})
    if not votes.any():
        raise ValueError("There is no vote at all: every row is empty, NaN or zeros.")
    aligned.scores[~votes], has_blanks = 0, not votes.all()
    has_headers = any(not own.is_bare and own.values.shape[1] > 1 for own in saved)
    style = ReadingStyle(has_headers, as_given._replace(classes=None))
    facts = {
        "row_facts": RowFacts(are_joined=is_joined),
        "score_facts": ScoreFacts(
            have_blanks=has_blanks, unscaled=unscaled, style=style
        ),
    }
    storage = DenseStorage(aligned.scores, aligned.order)
    parts = new_parts(storage, classes, names, ids=ids, **facts)
    return parts._replace(weights=given * votes if has_blanks else given)


def _each_output(outputs: Any, names: Any) -> Any:
    if is_frame(outputs):
        raise ValueError(
            "scores must hold one output per member, not a single frame. For a column "
            "of probabilities per member, pass {name: frame[name] for name in columns} "
            "and positive=; for a table of labels, use "
            "Ballots.from_table."
        )
    is_list = isinstance(outputs, list | tuple)
    # Nested lists of numbers could as well be one member's samples and classes.
    is_one_each = is_list and all(len(getattr(o, "shape", ())) == 1 for o in outputs)
    if (
        is_one_each
        and names is None
        and all(np.isclose(as_floats(o, "scores").sum(), 1) for o in outputs)
    ):
        is_one_each = False  # so could one sample's probabilities
    if names is not None or (
        is_list and outputs and (is_one_each or any(map(is_frame, outputs)))
    ):
        return outputs
    if (tensor := as_floats(outputs, "scores")).ndim != 3 or not tensor.size:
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
    if bare := [own.member for own in saved if own.values.shape[1] > 1]:
        raise ValueError(
            "The combiner was trained on named columns, but those of member "
            f"{bare[0]!r} go by position. Give their order in classes=, of "
            f"{classes.tolist()[:20]}."
        )


def _votes(own: Saved, counts: Array, missing: Any) -> tuple[Array, Array]:
    """Return a mask of the rows that are votes, and the values with 0 in the others."""
    values, marks = own.values, [m for m in marks_of(missing) if not isinstance(m, str)]
    gaps = np.isnan(values) | np.isin(values, marks) if marks else np.isnan(values)
    has_gap: Any = gaps.any(axis=1) if gaps.any() else np.zeros(len(values), dtype=bool)
    if has_gap.any():
        if (found := np.argwhere(gaps & (counts & ~gaps.all(axis=1))[:, None])).size:
            raise ValueError(
                f"{own.where(*found[0])} has no score (NaN), although other columns "
                "do. Fill it in; or for no vote, leave the whole row empty."
            )
        values = np.where(has_gap[:, None], 0.0, values)
    is_blank = (totals_of(values) == 0) & (values.shape[1] > 1)
    return ~(has_gap | is_blank), values


def _output(
    own: Saved, classes: Array, stated: Stated, votes: Array
) -> tuple[Output, str | None]:
    """Return a member's ballots, and why they are no confidences, if they are not."""
    n_columns, columns, scale = own.values.shape[1], None, stated.scale
    if scale == "logits" and are_probabilities(own.values[votes]):
        raise ValueError(
            f"The member {own.member!r} has probabilities already, so they cannot be "
            "logits. Give scale as a dict of just the members that have those."
        )
    if own.headers is not None:
        columns = class_positions(own.headers, classes, stated.match)
    if n_columns == 1 and len(classes) == 2:
        return _both_classes(own, classes, columns, stated, votes), None
    if columns is None or (own.is_bare and n_columns == 1):
        columns, fits = None, n_columns == len(classes)
    else:
        fits = columns.min() >= 0 and len(set(columns.tolist())) == n_columns
    scores, order, row = from_columns(own.values, scale, votes)
    # A member may lack a class, but not while a left-over column may be for that one.
    if not fits or (
        n_columns < len(classes) and own.spare and (scale or row is not None)
    ):
        found = f"{n_columns} columns without names"
        if own.headers:
            found = f"the columns {[*own.headers, *own.spare][:12]}"
        raise ValueError(
            f"The member {own.member!r} has {found}, for the classes "
            f"{classes.tolist()[:20]}. Name one column after each class that it knows."
        )
    if row is None:
        return Output(columns, scores, order), None
    are_chances = 0 <= own.values.min() <= own.values.max() <= 1
    return Output(columns, scores, order), (
        f"{own.where(row)} has {own.values[row, :12].tolist()}, so its scores are not "
        f"{scale or 'probabilities or percent'}. "
        + (f"{SEPARATE_VOTES} Otherwise: " if are_chances else "")
        + f"{STATE_SCALE} Or use a rule that needs only their order, such as 'borda'."
    )


def _both_classes(
    own: Saved, classes: Array, columns: Any, stated: Stated, votes: Array
) -> Output:
    """Return the ballots of a single column, which is about one of two classes."""
    labels, name = classes.tolist(), own.headers[0] if own.headers else None
    # pandas calls a column 0 if it has no name, and a Series may have the member's.
    is_named = columns is not None and columns[0] >= 0 and name != own.member
    about = int(columns[0]) if is_named and str(name) != "0" else None
    if stated.positive is not None:
        [given] = class_positions([stated.positive], classes, stated.match)
        if given < 0 or about not in (None, given):
            raise ValueError(
                f"positive={stated.positive!r} must be one of the classes {labels}, "
                f"and agree with the column {name!r} of member {own.member!r}. Name "
                "both classes in classes=."
            )
        about = given
    elif about is None and own.is_bare and set(labels) == {0, 1} and not is_named:
        about = labels.index(1)
    elif about is None:
        raise ValueError(
            f"The member {own.member!r} has one column of scores"
            f"{'' if name is None else f', {name!r}'}, and only positive= can say "
            f"which class they are for. The classes are {labels}; name others in "
            "classes=. If they are labels, use Ballots.from_labels."
        )
    chance = from_one_column(own.values, stated.scale, votes)
    if (outside := np.flatnonzero(((chance < 0) | (chance > 1))[:, 0] & votes)).size:
        raise ValueError(
            f"{own.where(outside[0], 0)} has {own.values[outside[0], 0]:g}, which is "
            "no probability. Say what it is with scale=: 'percent', 'logits', or "
            "'ranks' for any other score. For labels, use Ballots.from_labels."
        )
    return Output(
        None, np.hstack([1 - chance, chance] if about else [chance, 1 - chance])
    )
