"""Turn one member's score columns into its confidences in the classes."""

import numpy as np

from ..._utils.labels import N_CLASSES_SHOWN, N_SHOWN
from ..._utils.types import Array
from ..aligning import Output
from .columns import MemberScores
from .labels import as_marker_list
from .messages import MULTILABEL_ADVICE, SCALE_ADVICE
from .scales import are_probabilities, convert_columns, convert_single_column, row_sums
from .spelling import class_positions


def find_votes(scores: MemberScores, has_weight: Array) -> tuple[Array, Array]:
    """Return a mask of the rows that are votes, and the values with 0 in other rows.

    A row with missing scores, or of several zeros, is no vote. A partly missing row
    raises, unless `has_weight` is False for it.
    """
    values = scores.values
    markers = as_marker_list(scores.options.missing)
    is_missing = np.isnan(values)
    if numeric_markers := [marker for marker in markers if not isinstance(marker, str)]:
        is_missing |= np.isin(values, numeric_markers)
    has_missing = np.zeros(len(values), dtype=bool)
    if is_missing.any():  # far quicker than testing row by row
        has_missing |= is_missing.any(axis=1)
        needs_all_scores = has_weight & ~is_missing.all(axis=1)
        bad_cells = np.argwhere(is_missing & needs_all_scores[:, None])
        if bad_cells.size:
            raise ValueError(
                f"{scores.where(*bad_cells[0])} has no score (NaN), although other "
                "columns do. Fill it in; or for no vote, leave the whole row empty."
            )
        values = np.where(has_missing[:, None], 0.0, values)
    # In a single column, 0 is a vote for the other class.
    is_blank = (row_sums(values) == 0) & (values.shape[1] > 1)
    return ~(has_missing | is_blank), values


def to_confidences(
    scores: MemberScores, classes: Array, is_counted: Array
) -> tuple[Output, str | None]:
    """Match a member's columns to `classes`, and convert its scores to confidences.

    Only rows where `is_counted` are checked. Scores that do not fit their scale still
    rank the classes, so they are returned unconverted, with an error message for the
    rules that need confidences. Otherwise the second result is None.
    """
    values, options = scores.values, scores.options
    if options.scale == "logits" and are_probabilities(values[is_counted]):
        raise ValueError(
            f"The member {scores.member!r} has probabilities already, so they cannot "
            "be logits. Give scale as a dict of just the members that have those."
        )
    class_of_column = None  # None: the columns are in the order of the classes
    if scores.headers is not None:
        class_of_column = class_positions(scores.headers, classes, options.match)
    is_single_column = values.shape[1] == 1
    if is_single_column and len(classes) == 2:
        positive = _class_of_single_column(scores, classes, class_of_column)
        probabilities = _binary_probabilities(scores, positive, is_counted)
        return Output(columns=None, scores=probabilities), None
    if is_single_column and scores.is_unnamed:
        class_of_column = None  # the header of an unnamed Series is only a placeholder
    converted = convert_columns(values, options.scale, is_counted)
    bad_row = converted.first_bad_row
    # With no scale, a row is bad unless it sums to 1 or 100.
    sums_are_complete = not options.scale and bad_row is None
    _check_columns_fit_classes(scores, classes, class_of_column, sums_are_complete)
    output = Output(class_of_column, converted.scores, converted.order)
    return output, None if bad_row is None else _scale_error_message(scores, bad_row)


def _check_columns_fit_classes(
    scores: MemberScores,
    classes: Array,
    class_of_column: Array | None,
    sums_are_complete: bool,
) -> None:
    """Raise unless each of a member's score columns is for a class of its own.

    `class_of_column` has -1 for a column of no class, and is None for unnamed columns.
    `sums_are_complete` means that the scores, as given, sum to 1 or 100 in every row.
    """
    n_columns = scores.values.shape[1]
    if class_of_column is None:
        columns_fit = n_columns == len(classes)
    else:
        are_distinct = len(set(class_of_column.tolist())) == n_columns
        columns_fit = are_distinct and class_of_column.min() >= 0
    # A member may lack a class, unless that class's scores could be in a column that
    # was not read. Complete sums rule that out.
    lacks_a_class = n_columns < len(classes)
    may_hide_a_class = lacks_a_class and scores.other_columns and not sums_are_complete
    if columns_fit and not may_hide_a_class:
        return
    description = f"{n_columns} columns without names"
    if scores.headers:
        names = [*scores.headers, *scores.other_columns]
        description = f"the columns {names[:N_SHOWN]}"
    raise ValueError(
        f"The member {scores.member!r} has {description}, for the classes "
        f"{classes.tolist()[:N_CLASSES_SHOWN]}. Name one column after each class that "
        "it knows."
    )


def _scale_error_message(scores: MemberScores, bad_row: int) -> str:
    """Return the error message for a row of scores that does not fit their scale."""
    values = scores.values
    scale = scores.options.scale or "probabilities or percent"
    advice = SCALE_ADVICE
    if 0 <= values.min() <= values.max() <= 1:  # each column could be a probability
        advice = f"{MULTILABEL_ADVICE} Otherwise: {advice}"
    return (
        f"{scores.where(bad_row)} has {values[bad_row, :N_SHOWN].tolist()}, so its "
        f"scores are not {scale}. {advice} Or use a rule that needs only their order, "
        "such as 'borda'."
    )


def _class_of_single_column(
    scores: MemberScores, classes: Array, class_of_column: Array | None
) -> int:
    """Return which of two `classes` a member's only score column is for, as an index.

    The option `positive` says so, or else the column's name: `class_of_column` holds
    the index of the class that it matches, or -1. For an unnamed column and the classes
    0 and 1, it is class 1.
    """
    labels, options = classes.tolist(), scores.options
    name = scores.headers[0] if scores.headers else None
    matched = -1 if class_of_column is None else int(class_of_column[0])
    # The member's own name identifies no class, and nor does "0", pandas' default.
    is_named_as_class = matched >= 0 and name != scores.member
    class_by_name = matched if is_named_as_class and str(name) != "0" else None
    if options.positive is not None:
        [class_by_option] = class_positions([options.positive], classes, options.match)
        if class_by_option < 0 or class_by_name not in (None, class_by_option):
            raise ValueError(
                f"positive={options.positive!r} must be one of the classes {labels}, "
                f"and agree with the column {name!r} of member {scores.member!r}. Name "
                "both classes in classes=."
            )
        return class_by_option
    if class_by_name is not None:
        return class_by_name
    if scores.is_unnamed and set(labels) == {0, 1} and not is_named_as_class:
        return labels.index(1)
    shown_name = "" if name is None else f", {name!r}"
    raise ValueError(
        f"The member {scores.member!r} has one column of scores{shown_name}, and only "
        f"positive= can say which class they are for. The classes are {labels}; name "
        "others in classes=. If they are labels, use Ballots.from_labels."
    )


def _binary_probabilities(
    scores: MemberScores, positive: int, is_counted: Array
) -> Array:
    """Expand a single score column to both classes' probabilities: (n_samples, 2).

    The column is for the class at index `positive`. Only rows where `is_counted` are
    checked.
    """
    probability = convert_single_column(scores.values, scores.options.scale, is_counted)
    is_out_of_range = ((probability < 0) | (probability > 1))[:, 0]
    if (bad_rows := np.flatnonzero(is_out_of_range & is_counted)).size:
        row = bad_rows[0]
        raise ValueError(
            f"{scores.where(row, 0)} has {scores.values[row, 0]:g}, "
            "which is no probability. Say what it is with scale=: 'percent', 'logits', "
            "or 'ranks' for any other score. For labels, use Ballots.from_labels."
        )
    if positive == 1:
        return np.hstack([1 - probability, probability])
    return np.hstack([probability, 1 - probability])
