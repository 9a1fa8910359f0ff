"""Find the columns that hold each member's scores, and their classes."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._utils.labels import N_CLASSES_SHOWN, N_SHOWN, as_labels
from ..._utils.types import Array
from ..kernels import one_hot
from ..parts import Ids
from .frames import NotANumber, Table, as_numbers, factorize
from .labels import (
    as_marker_list,
    encode_votes,
    look_like_labels,
    with_markers_as_missing,
)
from .messages import (
    COLUMNS_ADVICE,
    MULTILABEL_ADVICE,
    TEXT_ADVICE,
    describe_ballot,
)
from .options import ReadOptions
from .scales import compare_row_sums
from .spelling import class_positions, merge_spelling_variants, parse_bools_or_ints


class MemberScores(NamedTuple):
    """One member's scores, in its own columns and on its own scale."""

    member: Any
    options: ReadOptions  # this member's
    ids: Ids | None  # of the samples
    values: Array  # shape (n_samples, n_columns)
    headers: list[Any] | None  # None: the columns are in the order of the classes
    is_unnamed: bool  # it came as an array, or as a Series without a name
    other_columns: dict[Any, Any]  # those of its frame that are not scores, by name

    def where(self, row: int, column: int | None = None) -> str:
        """Return the opening words of an error about a row, or one cell of it."""
        sample = int(row) if self.ids is None else self.ids.take([row]).keys()[0]
        ballot = describe_ballot(self.member, sample)
        if column is None:
            return ballot + ","
        name = self.headers[column] if self.headers else int(column)
        return f"{ballot} in column {name!r},"


def scores_from_array(
    member: Any, array: Any, options: ReadOptions, ids: Ids | None
) -> MemberScores:
    """Return a member's array or nested list as scores in unnamed columns."""
    values = as_floats(array, f"The member {member!r}")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"The member {member!r} must have shape (n_samples, n_classes), or "
            f"(n_samples,) for two classes; got {values.shape}."
        )
    columns = values.reshape(len(values), -1)
    return MemberScores(
        member, options, ids, columns, headers=None, is_unnamed=True, other_columns={}
    )


def scores_from_table(
    member: Any, table: Table, options: ReadOptions, ids: Ids | None, is_unnamed: bool
) -> MemberScores:
    """Select the score columns of a member's table, and convert them to floats.

    `is_unnamed` means that the table was a Series without a name.
    """
    names = _score_column_names(table, options, is_unnamed)
    if not names or (options.classes is not None and len(options.classes) == 1):
        raise ValueError(
            f"The member {member!r} has the columns {list(table.columns)[:N_SHOWN]}, "
            "but needs one for each of two or more classes, or a single one that "
            f"score= names. {COLUMNS_ADVICE}"
        )
    # The values are filled in last, since errors in reading them need `scores.where`.
    scores = MemberScores(
        member,
        options,
        ids,
        values=np.empty(0),
        headers=names,
        is_unnamed=is_unnamed,
        other_columns=table.columns_except(names),
    )
    values = _read_numbers(table, names, scores)
    headers = None if _are_matched_by_position(names, options) else names
    return scores._replace(values=values, headers=headers)


def _score_column_names(
    table: Table, options: ReadOptions, is_unnamed: bool
) -> list[Any]:
    """Return the names of a member's score columns; [] if they cannot be told.

    They are those that `options.score` names, else those named after the classes, else
    all. `score` does not apply to a Series without a name (`is_unnamed`).
    """
    if options.score is not None and not is_unnamed:
        return table.as_names(options.score)
    all_names = list(table.columns)
    if options.classes is None or len(all_names) <= 1:
        return all_names
    positions = class_positions(all_names, options.classes, options.match)
    names = [all_names[i] for i in np.flatnonzero(positions >= 0)]
    # A single column named after a class could hold the true labels instead.
    return names if len(names) > 1 else []


def _read_numbers(table: Table, names: list[Any], scores: MemberScores) -> Array:
    """Return the columns `names` as floats, of shape (n_samples, n_columns).

    `scores` supplies the markers of missing values, and locates a cell in errors.
    """
    markers = [str(marker) for marker in as_marker_list(scores.options.missing)]
    columns = []
    try:
        for i, name in enumerate(names):
            where = partial(scores.where, column=i)
            columns.append(as_numbers(table.column(name, "score"), markers, where))
    except NotANumber as error:
        advice = COLUMNS_ADVICE if len(table.columns) > 1 else ""
        raise ValueError(f"{error} {TEXT_ADVICE} {advice}".strip()) from None
    return np.column_stack(columns)


def _are_matched_by_position(names: list[Any], options: ReadOptions) -> bool:
    """Return True if the score columns `names` stand for the classes, in that order.

    They do if `score=` lists several, unless each of them is named after a class.
    """
    if options.score is None or len(names) == 1:
        return False
    classes = np.arange(len(names)) if options.classes is None else options.classes
    return bool(class_positions(names, classes, options.match).min() < 0)


def column_of_labels(output: Any, options: ReadOptions) -> Any:
    """Return a member's only column if it contains labels, and otherwise None."""
    if isinstance(output, Table):
        score = options.score
        names = list(output.columns) if score is None else output.as_names(score)
        if len(names) != 1:
            return None
        column = output.column(names[0], "score")
    else:
        is_sequence = isinstance(output, list | tuple | np.ndarray)
        is_flat = is_sequence and len(output) > 0 and np.ndim(output[0]) == 0
        if not is_flat:
            return None
        column = output
    return column if look_like_labels([column], options.missing) else None


def one_hot_scores(
    member: Any, labels: Any, options: ReadOptions, ids: Ids | None
) -> MemberScores:
    """Return a member's labels as one-hot scores; a row without a vote is all 0."""
    # The values are filled in last, since errors in reading them need `scores.where`.
    scores = MemberScores(
        member,
        options,
        ids,
        values=np.empty(0),
        headers=options.classes.tolist(),
        is_unnamed=False,
        other_columns={},
    )
    column = with_markers_as_missing(factorize(labels), options.missing)
    class_of_row, classes = encode_votes(column, options, scores.where)
    is_chosen = one_hot(class_of_row, len(classes))
    return scores._replace(values=is_chosen.astype(np.float64))


def find_classes(
    members: list[MemberScores], options: ReadOptions, expected_classes: Array | None
) -> Array:
    """Return `options.classes`, or else infer the classes from the members' headers.

    Without headers, use `expected_classes`, or default classes if that is None.
    """
    if options.classes is not None:
        return options.classes
    if any(map(_has_several_headers, members)):
        return _classes_from_headers(members, options.match)
    n_classes = max(2, *(scores.values.shape[1] for scores in members))
    if expected_classes is not None and len(expected_classes) != n_classes:
        raise ValueError(
            f"The labels are {expected_classes.tolist()[:N_CLASSES_SHOWN]}, but the "
            f"scores are for {n_classes} classes, without names. Give their order: "
            "Ballots(outputs, classes=[...])."
        )
    default_classes = _default_classes(n_classes, options.positive)
    return default_classes if expected_classes is None else expected_classes


def _has_several_headers(scores: MemberScores) -> bool:
    """Return True if a member's scores are in two or more named columns."""
    return scores.headers is not None and len(scores.headers) > 1


def _classes_from_headers(members: list[MemberScores], match: str | None) -> Array:
    """Return the sorted classes after which the members' score columns are named.

    Raise unless the named columns hold probabilities, and agree between members.
    """
    with_headers = list(filter(_has_several_headers, members))
    for scores in with_headers:
        _check_sums(scores)
    headers = {
        scores.member: parse_bools_or_ints(scores.headers or [])
        for scores in with_headers
    }
    member_of_header = [member for member, names in headers.items() for _ in names]
    all_headers = merge_spelling_variants(
        factorize([name for names in headers.values() for name in names]),
        match,
        where=lambda i: f"The header of member {member_of_header[i]!r}",
    )
    classes = as_labels(all_headers.values.tolist(), "The columns")
    # Unnamed columns could follow the sorted classes or the others' headers, so those
    # two orders must be the same.
    order_matters = len(with_headers) < len(members)
    for member, names in headers.items():
        if len(names) < len(classes) or (order_matters and names != classes.tolist()):
            raise ValueError(
                f"The member {member!r} has the columns {names[:N_SHOWN]}, and all "
                f"together have {classes.tolist()[:N_SHOWN]}. Rename them to their "
                "classes; or list the classes in classes=, in the order of any columns "
                "without names."
            )
    return classes


def _default_classes(n_classes: int, positive: Any) -> Array:
    """Return the classes for unnamed columns.

    These are the `positive` labels if there is one for every class. Otherwise they are
    0, 1, ..., or False and True if a `positive` label is a boolean. `positive` is the
    class of a single score column, or a dict of those by member.
    """
    labels = positive.values() if isinstance(positive, Mapping) else [positive]
    positives = set(labels) - {None}
    if len(positives) == n_classes:  # between them, the members name every class
        return as_labels(sorted(positives), "positive")
    has_boolean = any(type(label) is bool for label in positives)
    return np.arange(n_classes).astype(bool if has_boolean else int)


def _check_sums(scores: MemberScores) -> None:
    """Raise if a non-empty row of a member's scores does not sum to 1 or 100."""
    nonempty_rows = np.flatnonzero(np.nan_to_num(scores.values).any(axis=1))
    bad_rows = nonempty_rows[compare_row_sums(scores.values[nonempty_rows]).bad_rows]
    if len(bad_rows):
        row = bad_rows[0]
        shown_values = scores.values[row, :N_SHOWN].tolist()
        cells = dict(zip(scores.headers or (), shown_values, strict=False))
        raise ValueError(
            f"{scores.where(row)} has {cells}, which does not sum to 1 or 100. "
            f"So these may not be its classes. {COLUMNS_ADVICE} {MULTILABEL_ADVICE}"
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
