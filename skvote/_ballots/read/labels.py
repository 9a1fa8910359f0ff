"""Decide which cells are votes, and which of them are the same label."""

import re
from collections.abc import Callable
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np

from ..._utils.checks import check_option
from ..._utils.labels import as_labels, check_classes
from ..._utils.types import Array
from .frames import Coded, coded
from .options import ReadOptions

# Common markers of a missing value, normalised by `normalised_text`.
_NULL_LIKE = {"-1", "-99", "-999", "?", "??", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_NULL_LIKE |= {".", "na", "n/a", "n.a", "<na>", "nan", "none", "null", "missing"}
_NULL_LIKE |= {"abstain", "rejected", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"}
# Quotes and brackets that may surround an answer: closing -> opening character.
_OPENED_BY = dict(
    zip(")]}>*`'\"\u201d\u2019\xbb", "([{<*`'\"\u201c\u2018\xab", strict=True)
)
_ENDS_DECORATED = re.compile(f"[.{re.escape(''.join(_OPENED_BY))}]$", re.MULTILINE)
_LIKE_A_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)? ?%?|-?inf")
_MAX_UNKNOWN_LISTED = 200  # the most answers outside the classes that an error lists
_N_FIRST_CELLS = 20  # checked before a whole column is read
_VARIANTS_ADVICE = (
    "They differ only by case, outer spaces, Unicode form, type or punctuation around "
    "them. Pass match='loose' to join such twins, or match='exact' to keep them apart."
)
# Describes the cell in a row, for a message.
Where = Callable[[int], str]


def normalised_text(value: Any) -> str:
    """Return a value as normalised text, ignoring type, case and outer spaces."""
    if isinstance(value, str):
        return normalize("NFKC", value).strip().casefold()
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).casefold()


def spellings(values: list[Any]) -> list[str]:
    """Return each value's `normalised_text`, with a fast path for ASCII strings."""
    if set(map(type, values)) == {str} and "".join(values).isascii():
        return list(map(str.lower, map(str.strip, values)))
    return list(map(normalised_text, values))


def answers_in(values: list[Any]) -> list[str]:
    """Return `spellings`, without a final full stop or enclosing quotes or brackets."""
    normalised = spellings(values)
    is_decorated = _ENDS_DECORATED.search("\n".join(normalised))
    return list(map(_undecorated, normalised)) if is_decorated else normalised


def _undecorated(text: str) -> str:
    """Strip a final full stop, and matching quotes or brackets, layer by layer."""
    start, end = 0, len(text)
    while end - start > 1:
        if text[end - 1] == "." and text[end - 2] != ".":
            end -= 1
        # The brackets of "(0, 1)" are part of the answer.
        elif _OPENED_BY.get(text[end - 1]) == text[start] and not (
            text[start] in "([{" and "," in text
        ):
            start, end = start + 1, end - 1
        else:
            break
    inner = text[start:end].strip()
    return inner if any(map(str.isalnum, inner)) else text  # "***" may be a rating


def as_written(texts: list[Any]) -> list[Any]:
    """Parse texts as booleans or integers; return them unchanged unless all parse."""
    normalised = [normalised_text(text).removesuffix(".0") for text in texts]
    if set(normalised) <= {"true", "false"}:
        return [text == "true" for text in normalised]
    # "007" is a code, not a number.
    if all(
        word.removeprefix("-").isdecimal() and str(int(word)) == word
        for word in normalised
    ):
        return list(map(int, normalised))
    return texts


def markers_of(missing: Any) -> list[Any]:
    """Return the argument `missing` as a list."""
    if missing is None:
        return []
    return [missing] if np.isscalar(missing) else list(missing)


def with_markers_as_missing(column: Coded, missing: Any) -> Coded:
    """Return the column without the values listed in `missing`."""

    def text(value: Any) -> str:  # case matters: "NA" may be missing, "Na" sodium
        return value.strip() if isinstance(value, str) else normalised_text(value)

    if not (missing_markers := set(map(text, markers_of(missing)))):
        return column
    is_kept = (text(value) not in missing_markers for value in column.values.tolist())
    return column.only(np.fromiter(is_kept, bool))


def hold_labels(columns: list[Any], missing: Any) -> bool:
    """Return True if the columns contain labels (words, or -1 and 1), not scores."""
    texts: set[str] = set()
    for column in columns:
        # Check the first cells first: a fraction there saves reading the whole column.
        for cells in (column[:_N_FIRST_CELLS], column):
            values = with_markers_as_missing(coded(cells), missing).values.tolist()
            texts |= set(map(normalised_text, values))
            if any(map(_is_fraction, texts)):
                return False
    words = {text for text in texts if not _LIKE_A_NUMBER.fullmatch(text)}
    return texts == {"-1", "1"} or bool(words - _NULL_LIKE - {"true", "false"})


def _is_fraction(text: str) -> bool:
    """Return True if text looks like a number but is not a plain integer."""
    return bool(_LIKE_A_NUMBER.fullmatch(text)) and not text.lstrip("+-").isdigit()


def settled(
    column: Coded, options: ReadOptions, where: Where, within: Any = 0
) -> Coded:
    """Merge spelling variants of labels as `stated.match` says; reject ambiguous ones.

    Ambiguous labels are those that may mean no vote, such as "N/A", and spelling
    variants when `match` is None. One error reports both. Variants are compared only
    among rows with the same group number in `within`.
    """
    errors = []
    missing = options.missing
    values = column.values.tolist()
    normalised = answers_in(values)
    if options.match == "loose" and (
        missing_markers := set(answers_in(markers_of(missing)))
    ):
        column = column.only(
            np.array([text not in missing_markers for text in normalised], bool)
        )
        values = column.values.tolist()
        normalised = answers_in(values)
    # With missing=[], or if the labels are just -1 and 1, no label means "no vote".
    is_missing_empty = missing is not None and not markers_of(missing)
    all_are_labels = is_missing_empty or set(normalised) == {"-1", "1"}
    if not all_are_labels and not _NULL_LIKE.isdisjoint(normalised):
        is_null_like = np.array([text in _NULL_LIKE for text in normalised])
        null_like_values = [
            value
            for value, is_suspect in zip(values, is_null_like, strict=True)
            if is_suspect
        ]
        errors.append(
            f"{where(column.rows()[is_null_like.argmax()])} has "
            f"{null_like_values[0]!r}. If that means no vote, pass "
            f"missing={markers_of(missing) + null_like_values}. If it is a label, "
            "leave only nulls as gaps and pass missing=[]; or state classes=."
        )
        column = column.only(~is_null_like)
    try:
        column = with_one_spelling(column, options.match, where, within, answers_in)
    except ValueError as error:
        errors.append(str(error))
    if errors:
        raise ValueError("\n".join(errors))
    return column


def with_one_spelling(
    column: Coded,
    match: str | None,
    where: Where,
    within: Any = 0,
    spell: Callable[[list[Any]], list[str]] = spellings,
) -> Coded:
    """Merge, keep or reject spelling variants: values that `spell` makes equal.

    `match="loose"` gives variants one code, "exact" keeps them apart, and None raises.
    Only rows with the same group number in `within` are compared.
    """
    if match is not None:
        check_option(match, "match", ("loose", "exact"))
    if match == "exact" or column.values.dtype != object:
        return column
    values = column.values.tolist()
    normalised = spell(values)
    if normalised == values or len(set(normalised)) == len(normalised):
        return column
    id_of_spelling = {text: i for i, text in enumerate(normalised)}
    rows = np.flatnonzero(column.codes >= 0)
    old_codes = column.codes[rows]
    spelling_ids = np.array([id_of_spelling[text] for text in normalised])
    group = (within * len(values) + spelling_ids[column.codes])[rows]
    # Choose one variant per group: prefer a number, then the text with the fewest extra
    # characters, then the most frequent.
    padding = [
        len(value) - len(text) + 1 if isinstance(value, str) else 0
        for value, text in zip(values, normalised, strict=True)
    ]
    order = np.lexsort(
        [
            old_codes,
            -np.bincount(old_codes)[old_codes],
            np.array(padding)[old_codes],
            group,
        ]
    )
    _, group_starts, group_of_row = np.unique(
        group[order], return_index=True, return_inverse=True
    )
    codes = column.codes.copy()
    codes[rows[order]] = old_codes[order[group_starts]][group_of_row]
    if match is None and (codes != column.codes).any():
        row = np.flatnonzero(codes != column.codes)[0]
        raise ValueError(
            f"{where(row)} has {values[column.codes[row]]!a}, and another has "
            f"{values[codes[row]]!a}. {_VARIANTS_ADVICE}"
        )
    return Coded(codes, column.values).only(np.isin(np.arange(len(values)), codes))


def class_positions(values: list[Any], classes: Array, match: str | None) -> Array:
    """Return each value's index in `classes`, or -1 if it matches no class.

    An exact match comes first, then an unambiguous match by normalised spelling.
    """

    def key(value: Any) -> str:
        is_verbatim = match == "exact" and isinstance(value, str)
        if match == "loose":
            [value] = answers_in([value])
        return value if is_verbatim else normalised_text(as_written([value])[0])

    labels = classes.tolist()
    index_by_label = {label: i for i, label in enumerate(labels)}
    index_by_key: dict[str, int] = {}  # -1 for a spelling that several classes share
    for i, label in enumerate(labels):
        index_by_key[key(label)] = -1 if key(label) in index_by_key else i
    positions = [
        index_by_label.get(value, index_by_key.get(key(value), -1)) for value in values
    ]
    return np.array(positions, np.intp)


def _among_classes(column: Coded, options: ReadOptions, where: Where) -> Coded:
    """Encode labels as indices into the stated classes.

    Unknown labels raise, or become missing if `handle_unknown="ignore"`. If `match` is
    None, a label that matches a class only loosely always raises.
    """
    classes = check_classes(options.classes)
    values = column.values.tolist()
    positions = class_positions(values, classes, options.match)
    is_unknown = positions < 0
    rows = column.rows()
    errors = []
    if is_unknown.any() and options.match is None:
        loose_positions = class_positions(values, classes, "loose")
        if (variants := np.flatnonzero(is_unknown & (loose_positions >= 0))).size:
            errors.append(
                f"{where(rows[variants[0]])} has {values[variants[0]]!r}, and the "
                f"classes have {classes.tolist()[loose_positions[variants[0]]]!r}. "
                f"{_VARIANTS_ADVICE}"
            )
            is_unknown[variants] = False
    if is_unknown.any() and options.handle_unknown != "ignore":
        counts = np.bincount(column.codes[column.codes >= 0], minlength=len(values))
        unknown = sorted(np.flatnonzero(is_unknown), key=lambda i: -counts[i])
        listed = [
            f"{values[i]!r:.40} ({counts[i]})" for i in unknown[:_MAX_UNKNOWN_LISTED]
        ]
        errors.append(
            f"{where(rows[unknown[0]])} has {values[unknown[0]]!r:.80}, which is not "
            f"among the classes {classes.tolist()[:20]}. There are {len(unknown)} such "
            f"answers, here with their counts: {', '.join(listed)}. To count them as "
            "no vote, pass handle_unknown='ignore', or list them in missing=."
        )
    if errors:
        raise ValueError("\n".join(errors))
    return Coded(np.append(positions, -1)[column.codes], classes)


def votes_of(column: Coded, options: ReadOptions, where: Where) -> Coded:
    """Encode a column of labels as indices into the stated or inferred classes.

    Apply `with_markers_as_missing` first. `where(row)` locates a cell in errors.
    """
    if options.handle_unknown is not None:
        check_option(options.handle_unknown, "handle_unknown", ("error", "ignore"))
    if options.classes is not None:
        return _among_classes(column, options, where)
    if options.handle_unknown == "ignore":
        raise ValueError("handle_unknown='ignore' needs classes=, the known answers.")
    if not len(column.values):
        raise ValueError("There is no vote at all: every label is missing.")
    column = settled(column, options, where)
    values = column.values.tolist()
    for row, value in zip(column.rows(), values, strict=True):
        if isinstance(value, str) != isinstance(values[0], str):
            raise ValueError(
                f"{where(row)} has the text {value!r}, and another the number "
                f"{values[0]!r}. If the text means no vote, list it in missing=; or "
                "else give all labels one type."
            )
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(
                f"{where(row)} has the fraction {value!r}. Probabilities go to Ballots "
                "itself. If it is a label, list the labels in classes=."
            )
    is_plain = column.values.dtype == object and isinstance(values[0], str | Real)
    return column._replace(values=as_labels(values, "labels")) if is_plain else column


def check_labels_outside_classes(y: Array, classes: Array, are_votes: bool) -> None:
    """Raise if labels in `y` outside `classes` suggest missing values or miscoding.

    `are_votes` means that `classes` are only the labels that members voted for. A true
    label may then be absent from `classes`, and a class absent from `y`.
    """
    labels = np.unique(y).tolist()
    known = classes.tolist()
    class_set = set(known)
    foreign = [label for label in labels if label not in class_set]
    if not foreign:
        return
    suspect_spellings = _NULL_LIKE | set(map(normalised_text, known))
    doubtful = [
        label for label in foreign if normalised_text(label) in suspect_spellings
    ]
    # An unknown label together with an unused class suggests, e.g., 1-based labels.
    may_be_shifted = not class_set <= set(labels)
    if are_votes:
        are_numbers = isinstance(known[0], Real) and isinstance(labels[0], Real)
        offsets = (-1, 1) if are_numbers else ()
        may_be_shifted &= any(
            {label + offset for label in labels} <= class_set for offset in offsets
        )
    if doubtful or may_be_shifted or len(foreign) == len(labels):
        raise ValueError(
            f"y has the label {[*doubtful, *foreign][0]!r}, which is not among the "
            f"classes {known[:20]}. Spell y as the classes are, or name those with "
            "Ballots(outputs, classes=[...]), and their columns with score=[...]. "
            "Where a label is unknown, give None."
        )
