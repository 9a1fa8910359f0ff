"""Read the scores that users have saved: arrays, frames, or a mapping of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._utils.labels import check_classes, same_labels, union_of
from ..._utils.types import Array
from ..aligning import AlignedOutputs, Output
from ..parts import BallotParts, index_of, new_parts, split_names
from ..storage.dense import DenseStorage
from .assumptions import Assumptions
from .columns import are_the_classes, column_of_labels, score_columns
from .frames import Frame, is_frame
from .rows import id_columns, join_by_id, match_by_position

MAPPING_FORM = (
    "If each member gave the probability of the second of two classes, name the "
    "members: vote({'first': p1, 'second': p2})."
)


def read_scores(
    scores: Any, classes: Any, sample: Any, positive: Any, assumed: Assumptions
) -> BallotParts:
    """Return a copy of the members' scores, under one list of classes."""
    names, outputs = split_names(scores)
    if is_frame(outputs):
        raise ValueError(
            "scores must hold one output per member, not a single DataFrame. For a "
            "column of probabilities per member, pass dict(frame), or in polars "
            "frame.to_dict(); for a table of labels, use Ballots.from_table."
        )
    if names is not None or sample is not None or holds_frames(outputs):
        given = None if classes is None else check_classes(classes)
        return _read_each(outputs, names, given, sample, positive, assumed)
    tensor = _numbers(outputs, "scores")
    if tensor.ndim != 3 or not tensor.size:
        raise ValueError(
            "scores must have shape (n_members, n_samples, n_classes), with at least "
            f"one of each; got {tensor.shape}. {MAPPING_FORM}"
        )
    is_lone = tensor.shape[2] == 1 and (classes is None or len(classes) != 1)
    n_columns = 2 if is_lone else tensor.shape[2]
    classes = check_classes(np.arange(n_columns) if classes is None else classes)
    if len(classes) != n_columns:
        raise ValueError(
            f"classes has {len(classes)} labels for {n_columns} score columns."
        )
    about = _column_of_positive(positive, classes)
    if is_lone:
        tensor = _both_classes(tensor, 1 if about is None else about, "scores")
    return new_parts(DenseStorage(tensor), classes, None)


def holds_frames(scores: Any) -> bool:
    """Return True if the members' scores come with their own column names."""
    outputs = split_names(scores)[1]
    return isinstance(outputs, list | tuple) and any(map(is_frame, outputs))


def fits_classes(scores: Any, classes: Array, sample: Any = None) -> bool:
    """Return True unless a member's frame seems to have other classes than these."""
    if not holds_frames(scores):
        return True
    frames = [Frame.of(o, "a member") for o in split_names(scores)[1] if is_frame(o)]
    rest = [frame.without(id_columns(sample, frame)) for frame in frames]
    return all(are_the_classes(classes, frame) for frame in rest)


class _Saved(NamedTuple):
    """One member's output, with a role for each column."""

    member: Any
    values: Array  # shape (n_samples, n_columns)
    labels: list[Any] | None  # the names of those columns, if they have any
    spare: Frame  # the other columns, and the index
    from_frame: bool


def _read_each(
    outputs: Sequence[Any],
    names: Any,
    classes: Array | None,
    sample: Any,
    positive: Any,
    assumed: Assumptions,
) -> BallotParts:
    by_member = dict(zip(names or range(len(outputs)), outputs, strict=True))
    if sample is not None:
        frames, joined_ids = join_by_id(by_member, sample)
    else:
        frames = {
            member: Frame.of(output, f"member {member!r}")
            for member, output in by_member.items()
            if is_frame(output)
        }
    if names is None and len(frames) < len(outputs):
        raise ValueError("Give every member's scores as a DataFrame, or none of them.")
    saved = [
        _from_frame(member, frames[member], classes, assumed)
        if member in frames
        else _from_array(member, output)
        for member, output in by_member.items()
    ]
    for own in saved:
        if own.values.ndim != 2 or not own.values.size:
            raise ValueError(
                f"The member {own.member!r} must have shape (n_samples, n_classes), or "
                f"(n_samples,) for two classes; got {own.values.shape}."
            )
    lengths, spare = [len(s.values) for s in saved], {s.member: s.spare for s in saved}
    ids = match_by_position(spare, lengths, assumed) if sample is None else joined_ids
    if classes is None:
        classes = _find_classes(saved, names is not None, assumed)
    about = _column_of_positive(positive, classes)
    aligned = AlignedOutputs(len(saved), lengths[0], classes)
    for i, own in enumerate(saved):
        aligned.add(i, _in_columns(own, classes, about, assumed))
    storage = DenseStorage(aligned.scores, aligned.order)
    return new_parts(storage, classes, names, ids=ids)


def _from_frame(
    member: Any, frame: Frame, classes: Array | None, assumed: Assumptions
) -> _Saved:
    scores = score_columns(member, frame, classes, assumed)
    values = np.column_stack(list(scores.values()))
    return _Saved(member, values, list(scores), frame.without(scores), True)


def _from_array(member: Any, output: Any) -> _Saved:
    values = _numbers(output, f"The member {member!r}")
    title = getattr(output, "name", None)  # a Series is a frame of one column
    return _Saved(
        member,
        values[:, None] if values.ndim == 1 else values,
        None if title in (None, member) else [title],
        Frame({}, index_of(output)),
        False,
    )


def _find_classes(saved: list[_Saved], named: bool, assumed: Assumptions) -> Array:
    """Return the sorted column names; or 0, 1, 2 and so on if none are classes."""
    headers = [own.labels for own in saved if own.from_frame and own.labels]
    labels = [header for header in headers if len(header) > 1]
    lone_names = {header[0] for header in headers if len(header) == 1}
    if not labels and (named or len(lone_names) == 1):
        return np.arange(max(2, *(own.values.shape[1] for own in saved)))
    is_binary = named and len({label for header in labels for label in header}) == 2
    if not is_binary:  # then a single column is a class too
        labels = headers
    classes = union_of(map(check_classes, labels), "the columns")
    if len(labels) < len(saved) and not all(same_labels(h, classes) for h in labels):
        raise ValueError(
            "Some members have no column names, and the frames' columns are not all "
            "the same and sorted. Pass classes= in the order of the unnamed columns."
        )
    if len(labels) > 1 and len(classes) == sum(map(len, labels)):
        assumed.note(
            "no common class",
            "The members' frames have no column name in common, so every column counts "
            f"as a class of its own: {np.array2string(classes, threshold=12)}.",
            "Rename the columns to their classes, or pass classes= if this is meant.",
        )
    elif len(classes) > max(map(len, labels)):
        remedy = "Rename them, or list them in classes= if that is meant."
        assumed.note_look_alikes(classes.tolist(), "columns", remedy)
    return classes


def _column_of_positive(positive: Any, classes: Array) -> int | None:
    if positive is None:
        return None
    if len(classes) != 2 or positive not in classes.tolist():
        raise ValueError(
            f"positive={positive!r} must be one of two classes, but the classes are "
            f"{np.array2string(classes, threshold=12)}. Name both in classes=."
        )
    return classes.tolist().index(positive)


def _in_columns(
    saved: _Saved, classes: Array, positive: int | None, assumed: Assumptions
) -> Output:
    """Say where a member's columns belong. A CSV file turns their labels into text."""
    member, values, labels, *_ = saved
    position = {str(label): i for i, label in enumerate(classes.tolist())}
    position |= {label: i for i, label in enumerate(classes.tolist())}
    columns = [position.get(c, position.get(str(c))) for c in labels or [None]]
    are_classes = labels is not None and None not in columns
    knows_one_class = are_classes and positive is None and (values == 1).all()
    if values.shape[1] == 1 and len(classes) == 2 and not knows_one_class:
        named = columns[0] if are_classes else None
        about = _class_of_lone_column(saved, named, classes, positive, assumed)
        return Output(None, _both_classes(values, about, f"The member {member!r}"))
    if are_classes:
        return Output(np.array(columns), values)
    if values.shape[1] != len(classes):
        raise ValueError(
            f"The member {member!r} has {values.shape[1]} score columns, for "
            f"{len(classes)} classes. For members with different classes, pass frames."
        )
    return Output(None, values)


def _class_of_lone_column(
    saved: _Saved,
    named: int | None,
    classes: Array,
    positive: int | None,
    assumed: Assumptions,
) -> int:
    """Return which of two classes a column is about. It may be `named` after one."""
    name, labels = (saved.labels or [None])[0], classes.tolist()
    column = "The column" + ("" if name is None else f" {name!r}")
    column += f" of member {saved.member!r}"
    # pandas calls a column 0 if it has no name, and in a file that becomes "0".
    named = None if str(name) == "0" else named
    if positive is not None:
        if named not in (None, positive):
            raise ValueError(f"{column} contradicts positive={labels[positive]!r}.")
        return positive
    about = 1 if named is None else named
    is_plain = named is not None or name in (None, "", 0)
    is_plain |= name != "0" and labels in ([0, 1], ["0", "1"])
    beside = column_of_labels(saved.spare, classes)
    if not is_plain or beside is not None:
        remedy = "Say which class it is about with positive=."
        if beside is not None:
            remedy += (
                f" If it is the confidence in each row's {beside!r}, vote on those "
                "labels with Ballots.from_labels or Ballots.from_table."
            )
        what = f"{column} is taken as the probability of {labels[about]!r}."
        assumed.note("lone column", what, remedy)
    return about


def _numbers(values: Any, owner: str) -> Array:
    """Return a new array of floats, with NaN for what is masked."""
    try:
        if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
            values = np.ma.stack(values)
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{owner} must hold numbers, with the same shape for every member. For "
            "members with different classes, pass DataFrames; for predicted labels, "
            "use Ballots.from_labels."
        ) from error


def _both_classes(lone: Array, about: int, owner: str) -> Array:
    """Turn the probability of the class in column `about` into both classes'."""
    if len(outside := lone[(lone < 0) | (lone > 1)]):
        raise ValueError(
            f"{owner} has one number per sample, which must be the probability of one "
            f"of two classes, but {outside[0]:g} is outside [0, 1]. Divide percent by "
            "100, and pass margins through scipy.special.expit; for predicted labels, "
            "use Ballots.from_labels."
        )
    return np.concatenate([1 - lone, lone] if about else [lone, 1 - lone], axis=-1)
