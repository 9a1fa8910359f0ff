"""Read the scores that users have saved: arrays, frames, or a mapping of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._utils.checks import warn
from ..._utils.labels import check_classes, same_labels, union_of, warn_of_look_alikes
from ..._utils.types import Array
from ..aligning import AlignedOutputs, Output
from ..parts import BallotParts, looks_like_id, new_parts, shared_ids, split_names
from ..storage.dense import DenseStorage
from .columns import ids_of_each, score_columns

MAPPING_FORM = (
    "If each member gave the probability of the second of two classes, name the "
    "members: vote({'first': p1, 'second': p2})."
)


def read_scores(scores: Any, classes: Any) -> BallotParts:
    """Return a copy of the members' scores, under one list of classes."""
    names, outputs = split_names(scores)
    if hasattr(outputs, "columns"):
        raise ValueError(
            "scores must hold one output per member, not a single DataFrame. For a "
            "column of probabilities per member, pass dict(frame), or in polars "
            "frame.to_dict(); for a table of labels, use Ballots.from_table."
        )
    if names is not None or holds_frames(outputs):
        return _read_each(outputs, names, classes)
    tensor = _numbers(outputs, "scores")
    if tensor.ndim != 3 or not tensor.size:
        raise ValueError(
            "scores must have shape (n_members, n_samples, n_classes), with at least "
            f"one of each; got {tensor.shape}. {MAPPING_FORM}"
        )
    if tensor.shape[2] == 1 and (classes is None or len(classes) != 1):
        tensor = _both_classes(tensor, "scores")
    classes = np.arange(tensor.shape[2]) if classes is None else classes
    if len(classes) != tensor.shape[2]:
        raise ValueError(
            f"classes has {len(classes)} labels for {tensor.shape[2]} score columns."
        )
    return new_parts(DenseStorage(tensor), classes, None)


def holds_frames(scores: Any) -> bool:
    """Tell whether the members' scores come with their own column names."""
    outputs = split_names(scores)[1]
    return isinstance(outputs, list | tuple) and any(
        hasattr(s, "columns") for s in outputs
    )


def fits_classes(scores: Any, classes: Array) -> bool:
    """Tell whether each column of the outputs can be one of these classes, or an id."""
    if not holds_frames(scores):
        return True
    known = set(map(str, classes.tolist()))
    for output in split_names(scores)[1]:
        own = [c for c in getattr(output, "columns", ()) if not looks_like_id(c)]
        if not (len(own) == 1 and len(known) == 2) and not set(map(str, own)) <= known:
            return False
    return True


def _read_each(outputs: Sequence[Any], names: Any, classes: Any) -> BallotParts:
    members = range(len(outputs)) if names is None else names
    frames = {
        m: o for m, o in zip(members, outputs, strict=True) if hasattr(o, "columns")
    }
    if names is None and len(frames) < len(outputs):
        raise ValueError("Give every member's scores as a DataFrame, or none of them.")
    given = None if classes is None else check_classes(classes)
    picked = {m: score_columns(m, frame, given) for m, frame in frames.items()}
    values = [
        _numbers(frames[m][picked[m]] if m in frames else output, f"The member {m!r}")
        for m, output in zip(members, outputs, strict=True)
    ]
    values = [own[:, None] if own.ndim == 1 else own for own in values]
    for member, own in zip(members, values, strict=True):
        if own.ndim != 2 or not own.size:
            raise ValueError(
                f"The member {member!r} must have shape (n_samples, n_classes), or "
                f"(n_samples,) for two classes; got {own.shape}."
            )
    each = ids_of_each(outputs, [picked.get(member) for member in members])
    ids = shared_ids(members, each, list(map(len, values)))
    classes = (
        _find_classes(picked, values, names is not None) if given is None else given
    )
    _check_spelling(classes, frames, picked)

    aligned = AlignedOutputs(len(values), len(values[0]), classes)
    for i, (member, own) in enumerate(zip(members, values, strict=True)):
        title = getattr(outputs[i], "name", None)  # a Series is a frame of one column
        labels = picked.get(member, None if title in (None, member) else [title])
        aligned.add(i, _in_columns(own, labels, classes, member))
    return new_parts(
        DenseStorage(aligned.scores, aligned.order), classes, names, ids=ids
    )


def _find_classes(
    picked: dict[Any, list[Any]], values: list[Array], named: bool
) -> Array:
    """Return the sorted column names; or 0, 1, 2 and so on if none are classes."""
    labels = [own for own in picked.values() if len(own) > 1]
    singles = {own[0] for own in picked.values() if len(own) == 1}
    if not labels and (named or len(singles) == 1):
        return np.arange(max(2, *(own.shape[1] for own in values)))
    if not (named and len({label for own in labels for label in own}) == 2):
        labels = list(picked.values())  # then a single column is a class too
    classes = union_of(map(check_classes, labels), "the columns")
    n_unlabelled = sum(own.shape[1] > 1 for own in values) - sum(
        len(o) > 1 for o in labels
    )
    in_order = all(same_labels(own, classes) for own in labels)
    if (n_unlabelled or len(labels) < len(values)) and not in_order:
        raise ValueError(
            "Some members have no column names, and the frames' columns are not all "
            "the same and sorted. Pass classes= in the order of the unnamed columns."
        )
    if len(labels) > 1 and len(classes) == sum(map(len, labels)):
        warn(
            "The members' frames have no column name in common, so every column counts "
            f"as a class of its own: {np.array2string(classes, threshold=12)}. Rename "
            "the columns to their classes, or pass classes= if this is meant."
        )
    elif len(classes) > max(map(len, labels)):
        warn_of_look_alikes(classes.tolist())
    return classes


def _check_spelling(
    classes: Array, frames: dict[Any, Any], picked: dict[Any, list[Any]]
) -> None:
    """Refuse a frame that lacks a class while a column of scores is left out."""
    for member, frame in frames.items():
        found = set(map(str, picked[member]))
        lacking = [label for label in classes.tolist() if str(label) not in found]
        left_out = [
            name
            for name in frame.columns
            if name not in picked[member]
            and not looks_like_id(name)
            and np.asarray(frame[name]).dtype.kind == "f"
        ]
        is_single = len(classes) == 2 and not any(
            np.allclose(np.asarray(frame[name]) + np.asarray(frame[own]), 1, atol=0.01)
            for name in left_out
            for own in picked[member]
        )
        if lacking and left_out and not is_single:
            raise ValueError(
                f"The member {member!r} has no column for the class {lacking[0]!r}, "
                f"while its column {left_out[0]!r} is not among the classes. Check the "
                "spelling, or drop that column."
            )


def _in_columns(values: Array, labels: Any, classes: Array, member: Any) -> Output:
    """Say where a member's columns belong. A CSV file turns their labels into text."""
    position = {str(label): i for i, label in enumerate(classes.tolist())}
    position |= {label: i for i, label in enumerate(classes.tolist())}
    columns = labels and [position.get(c, position.get(str(c))) for c in labels]
    knows_one_class = columns and columns != [None] and (values == 1).all()
    if values.shape[1] == 1 and len(classes) == 2 and not knows_one_class:
        both = _both_classes(values, f"The member {member!r}")
        # pandas calls a column 0 if it has no name, so that says nothing.
        is_first = columns == [0] and str(labels[0]) != "0"
        return Output(None, both[:, ::-1] if is_first else both)
    if columns and None not in columns:
        return Output(np.array(columns), values)
    if values.shape[1] != len(classes):
        raise ValueError(
            f"The member {member!r} has {values.shape[1]} score columns, for "
            f"{len(classes)} classes. For members with different classes, pass frames."
        )
    return Output(None, values)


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


def _both_classes(second: Array, owner: str) -> Array:
    if ((second < 0) | (second > 1)).any():
        raise ValueError(
            f"{owner} has one number per sample, which must be the probability of the "
            "second of two classes, but some are outside [0, 1]. Pass margins through "
            "scipy.special.expit; for predicted labels, use Ballots.from_labels."
        )
    return np.concatenate([1 - second, second], axis=-1)
