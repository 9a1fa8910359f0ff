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
    markers_of,
    votes_of,
    with_markers_as_missing,
    with_one_spelling,
)
from .options import ReadOptions
from .scales import whole_of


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
    member: Any, table: Any, is_bare: bool, options: ReadOptions, ids: Any
) -> Saved:
    """Select a member's score columns from its table or array, as floats.

    The columns are those that `stated.score` names, else those named after the classes,
    else all. `is_bare` marks an array or an unnamed Series.
    """
    if not isinstance(table, Table):
        values = as_floats(table, f"The member {member!r}")
        if values.ndim not in (1, 2) or not values.size:
            raise ValueError(
                f"The member {member!r} must have shape (n_samples, n_classes), or "
                f"(n_samples,) for two classes; got {values.shape}."
            )
        return Saved(
            member,
            values.reshape(len(values), -1),
            headers=None,
            is_bare=True,
            spare={},
            ids=ids,
        )
    picked = all_names = list(table.columns)
    if options.score is not None and not is_bare:
        picked = table.names(options.score)
    elif options.classes is not None and len(all_names) > 1:
        is_class_column = (
            class_positions(all_names, options.classes, options.match) >= 0
        )
        picked = [
            name
            for name, is_class in zip(all_names, is_class_column, strict=True)
            if is_class
        ]
        # A single column named after a class could hold the true labels instead.
        if len(picked) == 1:
            picked = []
    if not picked or (options.classes is not None and len(options.classes) == 1):
        raise ValueError(
            f"The member {member!r} has the columns {all_names[:12]}, but needs one "
            "for each of two or more classes, or a single one that score= names. "
            + STATE_COLUMNS
        )
    other_columns = {
        name: column for name, column in table.columns.items() if name not in picked
    }
    saved = Saved(member, np.empty(0), picked, is_bare, other_columns, ids)
    missing_markers = [str(mark) for mark in markers_of(options.missing)]
    numbers = []
    for i, name in enumerate(picked):
        try:
            column = table.column(name, "score")
            numbers.append(
                as_numbers(
                    column, missing_markers, lambda row, i=i: saved.where(row, i)
                )
            )
        except NotANumber as error:
            advice = STATE_COLUMNS if len(all_names) > 1 else ""
            raise ValueError(f"{error} {STATE_TEXT} {advice}".strip()) from None
    match_by_position = options.score is not None and len(picked) > 1
    if match_by_position:  # unless they are named after the classes, in any order
        classes = np.arange(len(picked)) if options.classes is None else options.classes
        match_by_position = class_positions(picked, classes, options.match).min() < 0
    return saved._replace(
        values=np.column_stack(numbers), headers=None if match_by_position else picked
    )


def column_of_labels(table: Any, options: ReadOptions) -> Any:
    """Return a member's only column if it contains labels, and otherwise None."""
    if isinstance(table, Table):
        names = (
            list(table.columns) if options.score is None else table.names(options.score)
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
    return table if hold_labels([table], options.missing) else None


def as_scores(member: Any, labels: Any, options: ReadOptions, ids: Any) -> Saved:
    """Return a member's labels as one-hot scores; a row without a vote is all 0."""
    saved = Saved(
        member, np.empty(0), options.classes.tolist(), is_bare=False, spare={}, ids=ids
    )
    votes = votes_of(
        with_markers_as_missing(coded(labels), options.missing), options, saved.where
    )
    is_chosen = votes.codes[:, None] == np.arange(len(votes.values))
    return saved._replace(values=is_chosen.astype(np.float64))


def find_classes(saved: list[Saved], options: ReadOptions, expected: Any) -> Array:
    """Return the stated classes, or else infer them from the members' columns.

    If no member has several named columns, use the `expected` classes, or defaults.
    """
    if options.classes is not None:
        return options.classes
    with_headers = [
        output for output in saved if output.headers and len(output.headers) > 1
    ]
    if not with_headers:
        n_classes = max(2, *(output.values.shape[1] for output in saved))
        if expected is not None and len(expected) != n_classes:
            raise ValueError(
                f"The labels are {expected.tolist()[:20]}, but the scores are for "
                f"{n_classes} classes, without names. Give their order: "
                "Ballots(outputs, classes=[...])."
            )
        default_classes = _default_classes(n_classes, options.positive)
        return default_classes if expected is None else expected
    for output in with_headers:
        _check_sums(output)
    headers = [as_written(output.headers or []) for output in with_headers]
    member_of_header = [
        output.member for output in with_headers for _ in output.headers or ()
    ]
    distinct = with_one_spelling(
        coded([name for names in headers for name in names]),
        options.match,
        lambda i: f"The header of member {member_of_header[i]!r}",
    )
    classes = as_labels(distinct.values.tolist(), "The columns")
    for output, names in zip(with_headers, headers, strict=True):
        is_unsorted = len(with_headers) < len(saved) and names != classes.tolist()
        if len(names) < len(classes) or is_unsorted:
            raise ValueError(
                f"The member {output.member!r} has the columns {names[:12]}, and all "
                f"together have {classes.tolist()[:12]}. Rename them to their classes; "
                "or list the classes in classes=, in the order of any columns without "
                "names."
            )
    return classes


def _default_classes(n_classes: int, positive: Any) -> Array:
    """Return the classes for unnamed columns.

    These are the `positive` labels if there is one for every class. Otherwise they are
    0, 1, ..., or False and True if a `positive` label is a boolean.
    """
    stated_labels = positive.values() if isinstance(positive, Mapping) else [positive]
    positives = set(stated_labels) - {None}
    if len(positives) == n_classes:  # between them, the members name every class
        return as_labels(sorted(positives), "positive")
    return np.arange(n_classes).astype(bool if bool in map(type, positives) else int)


def _check_sums(saved: Saved) -> None:
    """Raise if a non-empty row of a member's scores does not sum to 1 or 100."""
    nonempty_rows = np.flatnonzero(np.nan_to_num(saved.values).any(axis=1))
    bad_rows = nonempty_rows[whole_of(saved.values[nonempty_rows])[1]]
    if len(bad_rows):
        cells = dict(
            zip(
                saved.headers or (),
                saved.values[bad_rows[0]].tolist()[:12],
                strict=False,
            )
        )
        raise ValueError(
            f"{saved.where(bad_rows[0])} has {cells}, which does not sum to 1 or 100. "
            f"So these may not be its classes. {STATE_COLUMNS} {SEPARATE_VOTES}"
        )


def as_floats(values: Any, owner: str) -> Array:
    """Convert to a float array with NaN for masked values; errors name `owner`."""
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
