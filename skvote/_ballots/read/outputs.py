"""Read any saved outputs: as labels if they can be nothing else, or else as scores."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.data import is_frame
from ..._utils.types import Array
from ..facts import ReadingStyle
from ..parts import BallotParts, split_names
from .frames import Table, coded
from .labels import class_positions, hold_labels
from .matching import member_weights
from .scores import read_scores
from .stated import Stated
from .table import read_labels, read_table

MEMBER = "member"  # the level or column by which `Ballots.to_frame` tells members apart


def read_outputs(
    outputs: Any,
    stated: Stated,
    weights: Any,
    expected: Array | None = None,
    style: ReadingStyle | None = None,
) -> BallotParts:
    """Return ballots. A trained combiner gives its classes and its `style`."""
    if is_frame(outputs):
        table = Table.of(outputs, "the table")
        if _is_from_to_frame(table, stated):
            ids = [name for name in table.levels if name != MEMBER]
            outputs, stated = (
                _split_by_member(table),
                _filled(stated, Stated(sample=ids or None)),
            )
        elif style is not None and style.of_labels:
            stated = _filled(stated, _roles_in(table, style.stated))
            return _read_as_labels(outputs, stated, weights)
    names, each = split_names(outputs)
    if style is not None:
        by_member = (
            dict(zip(names or range(len(each)), each, strict=True))
            if isinstance(each, list | tuple)
            else {}
        )
        stated = _filled(stated, _still_applying(style.stated, by_member))
    were_labels = style is not None and style.of_labels and _columns_of(each, stated)
    if were_labels or _are_labels(each, stated):
        return _read_as_labels(outputs, stated, weights)
    if stated.member is not None or stated.label is not None:
        raise ValueError(
            "member= and label= are for a table of labels, and this is none."
        )
    return read_scores(outputs, stated, weights, expected, style)


def _read_as_labels(outputs: Any, stated: Stated, weights: Any) -> BallotParts:
    parts = (read_table if is_frame(outputs) else read_labels)(outputs, stated)
    shape = parts.storage.shape
    return parts._replace(
        weights=member_weights(weights, parts.members, shape, parts.joined_by)
    )


def _filled(stated: Stated, usual: Any) -> Stated:
    """Take each argument that is not stated from the usual ones."""
    pairs = zip(stated, usual or Stated(), strict=True)
    return Stated(*(other if given is None else given for given, other in pairs))


def _still_applying(then: Stated | None, outputs: Mapping[Any, Any]) -> Stated:
    """Return the statements of a training, without those on what these outputs lack."""
    then, members = then or Stated(), list(outputs)
    said: Any = {
        name: {member: value[member] for member in members if member in value}
        for name, value in then._asdict().items()
        if isinstance(value, Mapping)
    }
    then = then._replace(**said)
    if not outputs or not all(map(is_frame, outputs.values())):
        return then._replace(sample=None, score=None)
    each = then.by_member(members)
    for member, frame in outputs.items():
        table = Table.of(frame, "")
        if table.every.keys() & set(table.names(each[member].sample)):
            return then
    return then._replace(sample=None)


def _roles_in(table: Table, then: Stated) -> Stated:
    """Return the statements of a training, without the columns that a table lacks."""
    roles = {role: getattr(then, role) for role in ("sample", "member", "label")}
    lacking: Any = {
        role: None
        for role, given in roles.items()
        if not table.every.keys() & set(table.names(given))
    }
    return then._replace(**lacking)


def _is_from_to_frame(table: Table, stated: Stated) -> bool:
    """Return True for a column or level of members, beside ids and probabilities."""
    if MEMBER not in table.every or stated.label is not None:
        return False
    others = table.columns.keys() - {MEMBER, *table.names(stated.sample)}
    return all(table.columns[name].dtype.is_float() for name in others)


def _split_by_member(table: Table) -> dict[Any, Any]:
    """Return each member's rows of a frame that `Ballots.to_frame` made."""
    members = coded(table.column(MEMBER, MEMBER))
    columns = {name: column for name, column in table.every.items() if name != MEMBER}
    frames = [nw.maybe_reset_index(column).to_frame() for column in columns.values()]
    frame = nw.concat(frames, how="horizontal")
    return {
        members.values.tolist()[code]: nw.maybe_reset_index(
            frame[np.flatnonzero(members.codes == code)]
        ).to_native()
        for code in members.rows().argsort()
    }


def _columns_of(outputs: Any, stated: Stated) -> list[Any]:
    """Return the one column of each member; none if some member has several."""
    if is_frame(outputs):
        table = Table.of(outputs, "the table")
        ids = table.names(stated.sample)
        return [column for name, column in table.columns.items() if name not in ids]
    if not isinstance(outputs, list | tuple):
        return list(outputs) if getattr(outputs, "ndim", 0) == 2 else []
    samples = (
        stated.sample.values()
        if isinstance(stated.sample, Mapping)
        else [stated.sample]
    )
    columns = []
    for output in outputs:
        if is_frame(output):
            table = Table.of(output, "")
            ids = [name for sample in samples for name in table.names(sample)]
            rest = [column for name, column in table.columns.items() if name not in ids]
            if len(rest) != 1:
                return []
            [output] = rest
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


def _are_labels(outputs: Any, stated: Stated) -> bool:
    """Return True for words, and for numbers that are all -1 and 1."""
    if stated.label is not None:
        return is_frame(outputs)
    about_scores = stated.score, stated.positive, stated.scale
    if any(said is not None for said in about_scores):
        return False
    columns = _columns_of(outputs, stated)
    if columns and stated.handle_unknown == "ignore":  # a stray may well be a fraction
        return all(
            hold_labels([c], stated.missing) or _has_a_class(c, stated) for c in columns
        )
    return hold_labels(columns, stated.missing)


def _has_a_class(column: Any, stated: Stated) -> bool:
    """Return True if some text in a column is one of the stated classes."""
    texts = [value for value in coded(column).values if isinstance(value, str)]
    classes = np.array([] if stated.classes is None else stated.classes, object)
    return bool((class_positions(texts, classes, "loose") >= 0).any())
