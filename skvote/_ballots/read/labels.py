"""Read members' predicted labels, with any gaps."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from ..._utils.labels import as_labels, check_classes, columns_of
from ..._utils.types import Array
from ..parts import BallotParts, Ids, Origin, index_of, new_parts, split_names
from ..storage.labels import LabelStorage
from .assumptions import Assumptions
from .frames import Frame, as_values, is_frame, is_gap, number_values
from .rows import join_by_id, match_by_position
from .scores import MAPPING_FORM

# A number as a program would write it; "007" and "1.10" are codes.
_NUMBER = re.compile(r" *-?(0|[1-9]\d*)(\.0|\.\d*[1-9])? *")


def read_labels(
    labels: Any, classes: Any, sample: Any, missing: Any, assumed: Assumptions
) -> BallotParts:
    """Read one row of labels per member, or a mapping of names to such rows."""
    names, rows = split_names(labels)
    if is_frame(rows):
        assumed.note(
            "frame",
            "from_labels takes each row of this DataFrame as a member.",
            "If its rows are samples or single votes, use Ballots.from_table.",
        )
        rows = np.asarray(rows)
    by_member = dict(
        enumerate(rows) if names is None else zip(names, rows, strict=True)
    )
    ids: Ids | None
    if sample is None:
        columns = [
            _lone_column(m, Frame.of(row, f"member {m!r}", as_values))
            if is_frame(row)
            else as_values(row)
            for m, row in by_member.items()
        ]
    else:
        frames, ids = join_by_id(by_member, sample, as_values)
        columns = [_lone_column(member, frame) for member, frame in frames.items()]
    if not columns or any(own.ndim != 1 or not len(own) for own in columns):
        raise ValueError(
            "labels must have shape (n_members, n_samples), with at least one of each."
        )
    if sample is None:
        spare = {member: Frame({}, index_of(row)) for member, row in by_member.items()}
        ids = match_by_position(spare, list(map(len, columns)), assumed)
    is_table = sample is not None
    marks = marks_of(missing) if is_table or missing is not None else None
    storage, found = store_columns(columns, classes, marks)
    if classes is None:
        assumed.note_found_classes(found, marks_of(missing))
        if getattr(rows, "dtype", None) == np.dtype(object):
            found = as_labels(found.astype(object), "labels")
    origin = Origin(named=names is not None, table=is_table)
    return new_parts(storage, found, names, ids=ids, origin=origin)


def _lone_column(member: Any, frame: Frame) -> Array:
    names = list(frame.columns)
    if len(names) != 1:
        raise ValueError(
            f"The member {member!r} must have one column of labels, but has "
            f"{names[:12]}. Name a column of ids with sample=, and drop any others."
        )
    return frame.columns[names[0]]


def marks_of(missing: Any) -> list[Any]:
    """Return the argument `missing` as a list."""
    if missing is None:
        return []
    return [missing] if np.isscalar(missing) else list(missing)


def code_labels(
    columns: Sequence[Array],
    classes: Any,
    missing: Collection[Any] | None,
    owner: str = "A member",
) -> tuple[list[Array], Array]:
    """Return each label's position among the classes, or -1 for a gap; and the classes.

    `missing` is None for plain lists. For tables it lists further gaps; empty text is
    then a gap too, and text that spells a number is that number, if others are numbers.
    """
    numbered = [number_values(column) for column in columns]
    found = [_python(value) for _, values in numbered for value in values]
    if missing is not None:
        found = _clean_cells(found, classes, missing)
    gaps = np.array([is_gap(value) for value in found], dtype=bool)
    labels = [value for value, gap in zip(found, gaps, strict=True) if not gap]
    if all(value == int(value) for value in labels if _is_finite_float(value)):
        if gaps.any() or missing is not None:  # a gap turns whole numbers into floats
            labels = [int(v) if _is_finite_float(v) else v for v in labels]
    elif classes is None and _look_like_probabilities(labels):
        raise ValueError(
            f"These labels look like probabilities. {MAPPING_FORM} If they are "
            "classes, list them in classes=."
        )
    if classes is None and not labels:
        raise ValueError("There is no vote at all: every label is missing.")
    if missing is not None:
        _refuse_stray_text(labels)
    if {column.dtype.kind for column in columns} in ({"S"}, {"M"}):  # bytes, dates
        checked = np.array(labels, dtype=np.result_type(*columns))
    else:
        checked = as_labels(labels, "labels")
    if classes is None:
        classes, dtypes = np.unique(checked), {column.dtype for column in columns}
        if len(dtypes) == 1 and not gaps.any() and (kind := dtypes.pop()).kind in "iu":
            classes = classes.astype(kind)
    classes = check_classes(classes)
    position = np.full(len(found), -1)
    position[~gaps] = columns_of(checked, classes, owner)
    starts = np.cumsum([0, *(len(values) for _, values in numbered)])
    pairs = zip(starts, numbered, strict=False)
    return [position[start + codes] for start, (codes, _) in pairs], classes


def store_columns(
    columns: Sequence[Array], classes: Any, missing: Collection[Any] | None
) -> tuple[LabelStorage, Array]:
    """Store one column of labels per member."""
    coded, classes = code_labels(columns, classes, missing)
    voted = [np.flatnonzero(codes >= 0) for codes in coded]
    member = np.repeat(np.arange(len(coded), dtype=np.int32), list(map(len, voted)))
    label = np.concatenate([codes[codes >= 0] for codes in coded], dtype=np.int32)
    shape = len(coded), len(coded[0]), len(classes)
    sample = np.concatenate(voted, dtype=np.int32)
    del coded, voted
    return LabelStorage.of_votes(member, sample, label, shape), classes


def _python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_finite_float(value: Any) -> bool:
    return isinstance(value, float) and bool(np.isfinite(value))


def _look_like_probabilities(labels: list[Any]) -> bool:
    in_unit = all(isinstance(v, int | float) and 0 <= v <= 1 for v in labels)
    return in_unit and not set(labels) <= {0, 0.5, 1}


def _refuse_stray_text(labels: list[Any]) -> None:
    texts = [label for label in labels if isinstance(label, str)]
    if texts and len(texts) < len(labels):
        stray = min(texts, key=lambda text: bool(_NUMBER.fullmatch(text)))
        raise ValueError(
            f"The table mixes text, such as {stray!r}, with other labels. If that "
            f"means no vote, pass missing=[{stray!r}]; or else give all one type."
        )


def _clean_cells(cells: list[Any], classes: Any, missing: Collection[Any]) -> list[Any]:
    texts = list(map(str, missing))
    marks = {*missing, *texts, *map(_number, filter(_NUMBER.fullmatch, texts))}

    def is_absent(cell: Any) -> bool:
        return is_gap(cell) or cell in marks or not str(cell).strip()

    # One "?" makes a reader take a whole column of numbers as text.
    had_mark = any(isinstance(cell, str) and cell in marks for cell in cells)
    cells = [None if is_absent(cell) else cell for cell in cells]
    known = [
        *cells,
        *(() if classes is None else as_labels(classes, "classes").tolist()),
    ]
    if (had_mark and classes is None) or any(isinstance(v, Real) for v in known):
        with suppress(ValueError):
            return [_number(cell) if isinstance(cell, str) else cell for cell in cells]
    return cells


def _number(text: str) -> int | float:
    if text in ("True", "False", "true", "false"):
        return text.lower() == "true"
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return float(text) if "." in text else int(text)
