"""Find the columns that hold each member's scores, and their classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._utils.labels import as_labels
from ..._utils.types import Array
from ..parts import Ids
from .advice import SEPARATE_VOTES, STATE_COLUMNS, STATE_TEXT
from .frames import NotANumber, Table, as_numbers, coded
from .labels import (
    as_written,
    class_positions,
    hold_labels,
    marks_of,
    votes_of,
    with_one_spelling,
    without_marks,
)
from .scales import whole_of
from .stated import Stated


class Saved(NamedTuple):
    """One member's scores, in its own columns."""

    member: Any
    values: Array  # shape (n_samples, n_columns)
    headers: list[Any] | None  # None: the columns follow the classes
    is_bare: bool  # an array, or a Series without a name
    spare: dict[Any, Any]  # the other columns
    ids: Ids | None

    def where(self, row: int, column: int | None = None) -> str:
        """Describe a row, or one cell of it, for an error message."""
        sample = int(row) if self.ids is None else self.ids.take([row]).keys()[0]
        place = f"The member {self.member!r}, for sample {sample!r}"
        if column is None:
            return place + ","
        name = self.headers[column] if self.headers else int(column)
        return f"{place} in column {name!r},"


def pick_columns(
    member: Any, table: Any, is_bare: bool, stated: Stated, ids: Any
) -> Saved:
    """Return the columns that hold a member's scores."""
    if not isinstance(table, Table):
        values = as_floats(table, f"The member {member!r}")
        if values.ndim not in (1, 2) or not values.size:
            raise ValueError(
                f"The member {member!r} must have shape (n_samples, n_classes), or "
                f"(n_samples,) for two classes; got {values.shape}."
            )
        return Saved(member, values.reshape(len(values), -1), None, True, {}, ids)
    picked = all_names = list(table.columns)
    if stated.score is not None and not is_bare:
        picked = table.names(stated.score)
    elif stated.classes is not None and len(all_names) > 1:
        known = class_positions(all_names, stated.classes, stated.match) >= 0
        picked = [
            name for name, is_class in zip(all_names, known, strict=True) if is_class
        ]
        if len(picked) == 1:  # it could as well hold the true labels
            picked = []
    if not picked or (stated.classes is not None and len(stated.classes) == 1):
        raise ValueError(
            f"The member {member!r} has the columns {all_names[:12]}, but needs one "
            "for each of two or more classes, or a single one that score= names. "
            + STATE_COLUMNS
        )
    spare = {
        name: column for name, column in table.columns.items() if name not in picked
    }
    saved = Saved(member, np.empty(0), picked, is_bare, spare, ids)
    marks = [str(mark) for mark in marks_of(stated.missing)]
    numbers = []
    for i, name in enumerate(picked):
        try:
            column = table.column(name, "score")
            numbers.append(
                as_numbers(column, marks, lambda row, i=i: saved.where(row, i))
            )
        except NotANumber as error:
            advice = STATE_COLUMNS if len(all_names) > 1 else ""
            raise ValueError(f"{error} {STATE_TEXT} {advice}".strip()) from None
    is_in_order = stated.score is not None and len(picked) > 1
    if is_in_order:  # unless they are named after the classes, in any order
        classes = np.arange(len(picked)) if stated.classes is None else stated.classes
        is_in_order = class_positions(picked, classes, stated.match).min() < 0
    return saved._replace(
        values=np.column_stack(numbers), headers=None if is_in_order else picked
    )


def column_of_labels(table: Any, stated: Stated) -> Any:
    """Return a member's one column if that holds labels, and otherwise None."""
    if isinstance(table, Table):
        names = (
            list(table.columns) if stated.score is None else table.names(stated.score)
        )
        if len(names) != 1:
            return None
        table = table.column(names[0], "score")
    elif (
        not isinstance(table, list | tuple | np.ndarray)
        or not len(table)
        or np.ndim(table[0])
    ):
        return None
    return table if hold_labels([table], stated.missing) else None


def as_scores(member: Any, labels: Any, stated: Stated, ids: Any) -> Saved:
    """Return a member's labels as one-hot scores; a row without a vote is all 0."""
    saved = Saved(member, np.empty(0), stated.classes.tolist(), False, {}, ids)
    votes = votes_of(without_marks(coded(labels), stated.missing), stated, saved.where)
    is_chosen = votes.codes[:, None] == np.arange(len(votes.values))
    return saved._replace(values=is_chosen.astype(np.float64))


def find_classes(saved: list[Saved], stated: Stated, expected: Any) -> Array:
    """Return the stated classes, or else infer them from the members' columns."""
    if stated.classes is not None:
        return stated.classes
    headed = [output for output in saved if output.headers and len(output.headers) > 1]
    if not headed:
        width = max(2, *(output.values.shape[1] for output in saved))
        if expected is not None and len(expected) != width:
            raise ValueError(
                f"The labels are {expected.tolist()[:20]}, but the scores are for "
                f"{width} classes, without names. Give their order: Ballots(outputs, "
                "classes=[...])."
            )
        default_classes = _default_classes(width, stated.positive)
        return default_classes if expected is None else expected
    for output in headed:
        _check_sums(output)
    headers = [as_written(output.headers or []) for output in headed]
    owner = [output.member for output in headed for _ in output.headers or ()]
    distinct = with_one_spelling(
        coded([name for names in headers for name in names]),
        stated.match,
        lambda i: f"The header of member {owner[i]!r}",
    )
    classes = as_labels(distinct.values.tolist(), "The columns")
    for output, names in zip(headed, headers, strict=True):
        is_unsorted = len(headed) < len(saved) and names != classes.tolist()
        if len(names) < len(classes) or is_unsorted:
            raise ValueError(
                f"The member {output.member!r} has the columns {names[:12]}, and all "
                f"together have {classes.tolist()[:12]}. Rename them to their classes; "
                "or list the classes in classes=, in the order of any columns without "
                "names."
            )
    return classes


def _default_classes(n_classes: int, positive: Any) -> Array:
    """Return the classes of columns without names: 0, 1, ... or as `positive` hints."""
    stated_labels = positive.values() if isinstance(positive, Mapping) else [positive]
    positives = set(stated_labels) - {None}
    if len(positives) == n_classes:  # between them, the members name every class
        return as_labels(sorted(positives), "positive")
    return np.arange(n_classes).astype(bool if bool in map(type, positives) else int)


def _check_sums(saved: Saved) -> None:
    """Refuse columns that are not plainly all of a member's probabilities."""
    rows = np.flatnonzero(np.nan_to_num(saved.values).any(axis=1))
    faults = rows[whole_of(saved.values[rows])[1]]
    if len(faults):
        cells = dict(
            zip(
                saved.headers or (), saved.values[faults[0]].tolist()[:12], strict=False
            )
        )
        raise ValueError(
            f"{saved.where(faults[0])} has {cells}, which does not sum to 1 or 100. So "
            f"these may not be its classes. {STATE_COLUMNS} {SEPARATE_VOTES}"
        )


def as_floats(values: Any, owner: str) -> Array:
    """Return an array of floats, with NaN for what is masked."""
    try:
        if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
            values = np.ma.stack(values)
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{owner} must hold numbers, with the same shape for every member. For "
            "members with different classes, pass frames; for predicted labels, use "
            "Ballots.from_labels."
        ) from error
