"""Decide which cells are votes, and for which class."""

import re
from numbers import Real
from typing import Any

import numpy as np

from ..._utils.checks import check_option
from ..._utils.labels import N_CLASSES_SHOWN, as_labels, check_classes
from ..._utils.types import Array
from .frames import Factorized, factorize
from .messages import VARIANTS_ADVICE, Where
from .options import ReadOptions
from .spelling import (
    class_positions,
    merge_spelling_variants,
    normalised_text,
    undecorated_texts,
)

# Common markers of a missing value, normalised by `normalised_text`.
_NULL_LIKE = {"-1", "-99", "-999", "?", "??", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_NULL_LIKE |= {".", "na", "n/a", "n.a", "<na>", "nan", "none", "null", "missing"}
_NULL_LIKE |= {"abstain", "rejected", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"}
_LIKE_A_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)? ?%?|-?inf")
_MAX_UNKNOWN_LISTED = 200  # the most answers outside the classes that an error lists
_N_FIRST_CELLS = 20  # checked before a whole column is read


def as_marker_list(missing: Any) -> list[Any]:
    """Return the argument `missing`, the values that mean no vote, as a list."""
    if missing is None:
        return []
    return [missing] if np.isscalar(missing) else list(missing)


def with_markers_as_missing(column: Factorized, missing: Any) -> Factorized:
    """Return the column with the values listed in `missing`, such as "NA", as nulls."""

    def text(value: Any) -> str:  # case matters: "NA" may be missing, "Na" sodium
        return value.strip() if isinstance(value, str) else normalised_text(value)

    if not (missing_markers := set(map(text, as_marker_list(missing)))):
        return column
    is_kept = (text(value) not in missing_markers for value in column.values.tolist())
    return column.keep_values(np.fromiter(is_kept, bool))


def look_like_labels(columns: list[Any], missing: Any) -> bool:
    """Return True if the columns hold labels, and cannot be scores.

    Labels are words, or just -1 and 1, with no fraction among them. Other integers and
    booleans could be scores. Values listed in `missing` are ignored.
    """
    texts: set[str] = set()
    for column in columns:
        # Check the first cells first: a fraction there saves reading the whole column.
        for cells in (column[:_N_FIRST_CELLS], column):
            values = with_markers_as_missing(factorize(cells), missing).values.tolist()
            texts |= set(map(normalised_text, values))
            if any(map(_is_fraction, texts)):
                return False
    words = {text for text in texts if not _LIKE_A_NUMBER.fullmatch(text)}
    return texts == {"-1", "1"} or bool(words - _NULL_LIKE - {"true", "false"})


def _is_fraction(text: str) -> bool:
    """Return True if text looks like a number but is not a plain integer."""
    return bool(_LIKE_A_NUMBER.fullmatch(text)) and not text.lstrip("+-").isdigit()


def resolve_ambiguous_labels(
    column: Factorized, options: ReadOptions, where: Where, row_groups: Array | int = 0
) -> Factorized:
    """Merge spelling variants as `options.match` says; raise for ambiguous labels.

    Ambiguous labels are those that may mean no vote, such as "N/A", and spelling
    variants when `match` is None. One error reports both, locating cells by
    `where(row)`. If `row_groups` gives each row a group number, variants are sought
    only within a group.
    """
    markers = as_marker_list(options.missing)
    if options.match == "loose" and markers:
        column = _with_marker_variants_as_missing(column, markers)
    errors = []
    null_like_codes = _null_like_codes(column, options.missing)
    if null_like_codes:
        null_like = column.values[null_like_codes].tolist()
        errors.append(
            f"{where(column.first_rows()[null_like_codes[0]])} has {null_like[0]!r}. "
            f"If that means no vote, pass missing={markers + null_like}. If it is a "
            "label, pass missing=[], so that only nulls are no vote; or state classes=."
        )
        # Drop them, so that they are not reported as spelling variants too.
        all_codes = np.arange(len(column.values))
        column = column.keep_values(~np.isin(all_codes, null_like_codes))
    try:
        column = merge_spelling_variants(
            column,
            options.match,
            where,
            row_groups=row_groups,
            normalise=undecorated_texts,
        )
    except ValueError as error:
        errors.append(str(error))
    if errors:
        raise ValueError("\n".join(errors))
    return column


def _with_marker_variants_as_missing(
    column: Factorized, markers: list[Any]
) -> Factorized:
    """Return the column with any spelling of the missing-value `markers` as nulls."""
    marker_texts = set(undecorated_texts(markers))
    texts = undecorated_texts(column.values.tolist())
    is_kept = np.array([text not in marker_texts for text in texts], bool)
    return column.keep_values(is_kept)


def _null_like_codes(column: Factorized, missing: Any) -> list[int]:
    """Return the codes of the labels that may mean no vote, such as "N/A" or -999."""
    texts = undecorated_texts(column.values.tolist())
    # With missing=[], or if the labels are just -1 and 1, no label means "no vote".
    is_missing_empty = missing is not None and not as_marker_list(missing)
    if is_missing_empty or set(texts) == {"-1", "1"}:
        return []
    if _NULL_LIKE.isdisjoint(texts):  # the usual case, and quicker than the loop
        return []
    return [code for code, text in enumerate(texts) if text in _NULL_LIKE]


def encode_votes(column: Factorized, options: ReadOptions, where: Where) -> Factorized:
    """Return a column of labels with the classes as its values, and -1 for no vote.

    The classes are `options.classes`, or else the labels that occur. Apply
    `with_markers_as_missing` first. `where(row)` locates a cell in errors.
    """
    if options.handle_unknown is not None:
        check_option(options.handle_unknown, "handle_unknown", ("error", "ignore"))
    if options.classes is not None:
        return _encode_by_given_classes(column, options, where)
    if options.handle_unknown == "ignore":
        raise ValueError("handle_unknown='ignore' needs classes=, the known answers.")
    column = resolve_ambiguous_labels(column, options, where)
    if not len(column.values):
        raise ValueError("There is no vote at all: every label is missing.")
    _check_label_types(column, where)
    # Strings and numbers get a native dtype; others, such as dates, stay objects.
    if column.values.dtype == object and isinstance(column.values[0], str | Real):
        return column._replace(values=as_labels(column.values.tolist(), "labels"))
    return column


def _check_label_types(column: Factorized, where: Where) -> None:
    """Raise if a column of labels mixes text with numbers, or has a fraction."""
    values = column.values.tolist()
    for code, value in enumerate(values):
        if isinstance(value, str) != isinstance(values[0], str):  # numbers sort first
            row = column.first_rows()[code]
            raise ValueError(
                f"{where(row)} has the text {value!r}, and another the number "
                f"{values[0]!r}. If the text means no vote, list it in missing=; or "
                "else give all labels one type."
            )
        if isinstance(value, float) and not value.is_integer():
            row = column.first_rows()[code]
            raise ValueError(
                f"{where(row)} has the fraction {value!r}. Probabilities go to Ballots "
                "itself. If it is a label, list the labels in classes=."
            )


def _encode_by_given_classes(
    column: Factorized, options: ReadOptions, where: Where
) -> Factorized:
    """Encode labels as indices into `options.classes`.

    Unknown labels raise, or become missing if `handle_unknown="ignore"`. If `match` is
    None, a label that matches a class only loosely always raises.
    """
    classes = check_classes(options.classes)
    values = column.values.tolist()
    positions = class_positions(values, classes, options.match)
    is_unknown = positions < 0
    errors = []
    if is_unknown.any() and options.match is None:
        loose_positions = class_positions(values, classes, "loose")
        if (variants := np.flatnonzero(is_unknown & (loose_positions >= 0))).size:
            code = variants[0]
            errors.append(
                f"{where(column.first_rows()[code])} has {values[code]!r}, and the "
                f"classes have {classes.tolist()[loose_positions[code]]!r}. "
                f"{VARIANTS_ADVICE}"
            )
            is_unknown[variants] = False
    if is_unknown.any() and options.handle_unknown != "ignore":
        errors.append(_unknown_labels_message(column, is_unknown, classes, where))
    if errors:
        raise ValueError("\n".join(errors))
    return column.recode(positions, classes)


def _unknown_labels_message(
    column: Factorized, is_unknown: Array, classes: Array, where: Where
) -> str:
    """Return an error message that lists the unknown labels, most frequent first.

    `is_unknown` has one element for each distinct value of the column.
    """
    values = column.values.tolist()
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(values))
    unknown = sorted(np.flatnonzero(is_unknown), key=lambda i: -counts[i])
    listed = [f"{values[i]!r:.40} ({counts[i]})" for i in unknown[:_MAX_UNKNOWN_LISTED]]
    commonest = unknown[0]
    return (
        f"{where(column.first_rows()[commonest])} has {values[commonest]!r:.80}, which "
        f"is not among the classes {classes.tolist()[:N_CLASSES_SHOWN]}. There are "
        f"{len(unknown)} such answers, here with their counts: {', '.join(listed)}. To "
        "count them as no vote, pass handle_unknown='ignore', or list them in missing=."
    )


def check_labels_outside_classes(
    y: Array, classes: Array, classes_are_from_votes: bool
) -> None:
    """Raise if labels in `y` outside `classes` suggest missing values or miscoding.

    If `classes_are_from_votes`, they are only the labels that members voted for. A true
    label may then be absent from `classes`, and a class absent from `y`.
    """
    labels = np.unique(y).tolist()
    class_list = classes.tolist()
    class_set = set(class_list)
    unknown = [label for label in labels if label not in class_set]
    if not unknown:
        return
    # A label is suspect if it is spelt like a missing value, or like a class.
    suspect_texts = _NULL_LIKE | set(map(normalised_text, class_list))
    suspects = [label for label in unknown if normalised_text(label) in suspect_texts]
    # An unknown label together with an unused class suggests, e.g., 1-based labels.
    may_be_shifted = not class_set <= set(labels)
    # Among votes that is normal, unless a shift by 1 explains every label.
    if classes_are_from_votes:
        are_numbers = isinstance(class_list[0], Real) and isinstance(labels[0], Real)
        shifted = ({label + offset for label in labels} for offset in (-1, 1))
        may_be_shifted &= are_numbers and any(map(class_set.issuperset, shifted))
    if suspects or may_be_shifted or len(unknown) == len(labels):
        raise ValueError(
            f"y has the label {(suspects or unknown)[0]!r}, which is not among the "
            f"classes {class_list[:N_CLASSES_SHOWN]}. Spell y as the classes are, or "
            "name those with Ballots(outputs, classes=[...]), and their columns with "
            "score=[...]. Where a label is unknown, give None."
        )
