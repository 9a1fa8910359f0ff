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
from .stated import Stated

# What often stands for no vote, as `spelling` gives it.
_LIKE_GAPS = {"-1", "-99", "-999", "?", "??", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_LIKE_GAPS |= {".", "na", "n/a", "n.a", "<na>", "nan", "none", "null", "missing"}
_LIKE_GAPS |= {"abstain", "rejected", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"}
# What a language model may put around its answer, by the last character.
_OPENED_BY = dict(
    zip(")]}>*`'\"\u201d\u2019\xbb", "([{<*`'\"\u201c\u2018\xab", strict=True)
)
_ENDS_DECORATED = re.compile(f"[.{re.escape(''.join(_OPENED_BY))}]$", re.MULTILINE)
_LIKE_A_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)? ?%?|-?inf")
_MOST_STRAYS = 200  # the most answers outside the classes that an error lists
_N_FIRST_CELLS = 20  # checked before a whole column is read
_ABOUT_TWINS = (
    "They differ only by case, outer spaces, Unicode form, type or punctuation around "
    "them. Pass match='loose' to join such twins, or match='exact' to keep them apart."
)
# Describes the cell in a row, for a message.
Where = Callable[[int], str]


def spelling(value: Any) -> str:
    """Return a value without what a file or a typist may change: type, case, spaces."""
    if isinstance(value, str):
        return normalize("NFKC", value).strip().casefold()
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).casefold()


def spellings(values: list[Any]) -> list[str]:
    """Return each value's `spelling`, quickly for the usual ids: plain ASCII text."""
    if set(map(type, values)) == {str} and "".join(values).isascii():
        return list(map(str.lower, map(str.strip, values)))
    return list(map(spelling, values))


def answers_in(values: list[Any]) -> list[str]:
    """Return `spellings` without a final full stop, or quotes and the like around."""
    spelt = spellings(values)
    is_decorated = _ENDS_DECORATED.search("\n".join(spelt))
    return list(map(_undecorated, spelt)) if is_decorated else spelt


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
    """Return text as the integers or booleans that it spells, if all of it does."""
    spelt = [spelling(text).removesuffix(".0") for text in texts]
    if set(spelt) <= {"true", "false"}:
        return [text == "true" for text in spelt]
    # "007" is a code, not a number.
    if all(
        word.removeprefix("-").isdecimal() and str(int(word)) == word for word in spelt
    ):
        return list(map(int, spelt))
    return texts


def marks_of(missing: Any) -> list[Any]:
    """Return the argument `missing` as a list."""
    if missing is None:
        return []
    return [missing] if np.isscalar(missing) else list(missing)


def without_marks(column: Coded, missing: Any) -> Coded:
    """Turn the cells that `missing` lists into gaps."""

    def text(value: Any) -> str:  # case matters: "NA" may be a gap, and "Na" sodium
        return value.strip() if isinstance(value, str) else spelling(value)

    if not (marks := set(map(text, marks_of(missing)))):
        return column
    is_kept = (text(value) not in marks for value in column.values.tolist())
    return column.only(np.fromiter(is_kept, bool))


def hold_labels(columns: list[Any], missing: Any) -> bool:
    """Return True if columns hold words, or just -1 and 1, rather than scores."""
    texts: set[str] = set()
    for column in columns:
        # The first cells show most scores for what they are, without reading the rest.
        for cells in (column[:_N_FIRST_CELLS], column):
            values = without_marks(coded(cells), missing).values.tolist()
            texts |= set(map(spelling, values))
            if any(map(_is_fraction, texts)):
                return False
    words = {text for text in texts if not _LIKE_A_NUMBER.fullmatch(text)}
    return texts == {"-1", "1"} or bool(words - _LIKE_GAPS - {"true", "false"})


def _is_fraction(text: str) -> bool:
    return bool(_LIKE_A_NUMBER.fullmatch(text)) and not text.lstrip("+-").isdigit()


def settled(column: Coded, stated: Stated, where: Where, within: Any = 0) -> Coded:
    """Return labels with one code for each answer, or refuse the doubtful ones.

    Doubtful are labels that may mean no vote, such as "N/A", and twins: labels that
    are spelt alike. One error reports both.
    """
    faults = []
    missing = stated.missing
    values = column.values.tolist()
    spelt = answers_in(values)
    if stated.match == "loose" and (listed := set(answers_in(marks_of(missing)))):
        column = column.only(np.array([text not in listed for text in spelt], bool))
        values = column.values.tolist()
        spelt = answers_in(values)
    is_missing_empty = missing is not None and not marks_of(missing)
    all_are_labels = is_missing_empty or set(spelt) == {"-1", "1"}
    if not all_are_labels and not _LIKE_GAPS.isdisjoint(spelt):
        is_mark = np.array([text in _LIKE_GAPS for text in spelt])
        marks = [value for value, is_one in zip(values, is_mark, strict=True) if is_one]
        faults.append(
            f"{where(column.rows()[is_mark.argmax()])} has {marks[0]!r}. If that means "
            f"no vote, pass missing={marks_of(missing) + marks}. If it is a label, "
            "leave only nulls as gaps and pass missing=[]; or state classes=."
        )
        column = column.only(~is_mark)
    try:
        column = with_one_spelling(column, stated.match, where, within, answers_in)
    except ValueError as error:
        faults.append(str(error))
    if faults:
        raise ValueError("\n".join(faults))
    return column


def with_one_spelling(
    column: Coded,
    match: str | None,
    where: Where,
    within: Any = 0,
    spell: Callable[[list[Any]], list[str]] = spellings,
) -> Coded:
    """Give values that are spelt alike one code, or refuse them, as `match` says.

    Only rows with the same number in `within` are compared.
    """
    if match is not None:
        check_option(match, "match", ("loose", "exact"))
    if match == "exact" or column.values.dtype != object:
        return column
    values = column.values.tolist()
    spelt = spell(values)
    if spelt == values or len(set(spelt)) == len(spelt):
        return column
    kind_of = {text: i for i, text in enumerate(spelt)}
    rows = np.flatnonzero(column.codes >= 0)
    old_codes = column.codes[rows]
    kinds = np.array([kind_of[text] for text in spelt])
    group = (within * len(values) + kinds[column.codes])[rows]
    # A number is preferred, then text with the least around it, then the commonest.
    padding = [
        len(value) - len(text) + 1 if isinstance(value, str) else 0
        for value, text in zip(values, spelt, strict=True)
    ]
    order = np.lexsort(
        [
            old_codes,
            -np.bincount(old_codes)[old_codes],
            np.array(padding)[old_codes],
            group,
        ]
    )
    _, first, place = np.unique(group[order], return_index=True, return_inverse=True)
    codes = column.codes.copy()
    codes[rows[order]] = old_codes[order[first]][place]
    if match is None and (codes != column.codes).any():
        row = np.flatnonzero(codes != column.codes)[0]
        raise ValueError(
            f"{where(row)} has {values[column.codes[row]]!a}, and another has "
            f"{values[codes[row]]!a}. {_ABOUT_TWINS}"
        )
    return Coded(codes, column.values).only(np.isin(np.arange(len(values)), codes))


def class_positions(values: list[Any], classes: Array, match: str | None) -> Array:
    """Return the class that each value is, or else the one that it spells, or -1."""

    def key(value: Any) -> str:
        is_kept = match == "exact" and isinstance(value, str)
        if match == "loose":
            [value] = answers_in([value])
        return value if is_kept else spelling(as_written([value])[0])

    labels = classes.tolist()
    exact = {label: i for i, label in enumerate(labels)}
    spelt: dict[str, int] = {}  # -1 for a spelling that several classes share
    for i, label in enumerate(labels):
        spelt[key(label)] = -1 if key(label) in spelt else i
    positions = [exact.get(value, spelt.get(key(value), -1)) for value in values]
    return np.array(positions, np.intp)


def _among_classes(column: Coded, stated: Stated, where: Where) -> Coded:
    """Code labels by the stated classes. Refuse other labels, or make them gaps."""
    classes = check_classes(stated.classes)
    values = column.values.tolist()
    positions = class_positions(values, classes, stated.match)
    is_stray = positions < 0
    rows = column.rows()
    faults = []
    if is_stray.any() and stated.match is None:
        loosely = class_positions(values, classes, "loose")
        if (twins := np.flatnonzero(is_stray & (loosely >= 0))).size:
            faults.append(
                f"{where(rows[twins[0]])} has {values[twins[0]]!r}, and the classes "
                f"have {classes.tolist()[loosely[twins[0]]]!r}. {_ABOUT_TWINS}"
            )
            is_stray[twins] = False
    if is_stray.any() and stated.handle_unknown != "ignore":
        counts = np.bincount(column.codes[column.codes >= 0], minlength=len(values))
        strays = sorted(np.flatnonzero(is_stray), key=lambda i: -counts[i])
        listed = [f"{values[i]!r:.40} ({counts[i]})" for i in strays[:_MOST_STRAYS]]
        faults.append(
            f"{where(rows[strays[0]])} has {values[strays[0]]!r:.80}, which is not "
            f"among the classes {classes.tolist()[:20]}. There are {len(strays)} such "
            f"answers, here with their counts: {', '.join(listed)}. To count them as "
            "no vote, pass handle_unknown='ignore', or list them in missing=."
        )
    if faults:
        raise ValueError("\n".join(faults))
    return Coded(np.append(positions, -1)[column.codes], classes)


def votes_of(column: Coded, stated: Stated, where: Where) -> Coded:
    """Code a column of labels by the classes. Apply `without_marks` to it first."""
    if stated.handle_unknown is not None:
        check_option(stated.handle_unknown, "handle_unknown", ("error", "ignore"))
    if stated.classes is not None:
        return _among_classes(column, stated, where)
    if stated.handle_unknown == "ignore":
        raise ValueError("handle_unknown='ignore' needs classes=, the known answers.")
    if not len(column.values):
        raise ValueError("There is no vote at all: every label is missing.")
    column = settled(column, stated, where)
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


def foreign_labels(y: Array, classes: Array, are_votes: bool) -> None:
    """Refuse true labels that are no class, if they may be gaps or another coding.

    `are_votes` says that the classes are just the labels that members voted for. A true
    label may then well be absent from the classes, and a class absent from y.
    """
    labels = np.unique(y).tolist()
    known = classes.tolist()
    class_set = set(known)
    foreign = [label for label in labels if label not in class_set]
    if not foreign:
        return
    spelt = _LIKE_GAPS | set(map(spelling, known))
    doubtful = [label for label in foreign if spelling(label) in spelt]
    may_be_shifted = not class_set <= set(labels)
    if are_votes:
        are_numbers = isinstance(known[0], Real) and isinstance(labels[0], Real)
        steps = (-1, 1) if are_numbers else ()
        may_be_shifted &= any(
            {label + step for label in labels} <= class_set for step in steps
        )
    if doubtful or may_be_shifted or len(foreign) == len(labels):
        raise ValueError(
            f"y has the label {[*doubtful, *foreign][0]!r}, which is not among the "
            f"classes {known[:20]}. Spell y as the classes are, or name those with "
            "Ballots(outputs, classes=[...]), and their columns with score=[...]. "
            "Where a label is unknown, give None."
        )
