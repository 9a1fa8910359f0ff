"""Decide which cells are votes, and which of them are the same label."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from ..._utils.checks import check_option
from ..._utils.labels import as_labels, check_classes
from ..._utils.types import Array
from .frames import Coded

# What often stands for no vote, as `spelling` gives it.
_LIKE_GAPS = {"-1", "-99", "-999", "?", "??", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_LIKE_GAPS |= {".", "na", "n/a", "n.a.", "<na>", "nan", "none", "null", "missing"}
_LIKE_GAPS |= {"abstain", "rejected", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"}
# Describes the cell in a row, for a message.
Where = Callable[[int], str]


class Spelt(NamedTuple):
    """What the user says about labels; see `Ballots.from_table`."""

    classes: Any
    missing: Any
    match: str | None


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


def as_written(texts: list[Any]) -> list[Any]:
    """Return text as the integers or booleans that it spells, if all of it does."""
    spelt = [spelling(text).removesuffix(".0") for text in texts]
    if set(spelt) <= {"true", "false"}:
        return [text == "true" for text in spelt]
    # "007" is a code, not a number.
    if all(t.removeprefix("-").isdecimal() and str(int(t)) == t for t in spelt):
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
    found = (text(value) not in marks for value in column.values.tolist())
    return column.only(np.fromiter(found, bool))


def refuse_unplaced_marks(column: Coded, missing: Any, where: Where) -> None:
    """Refuse a label that may mean no vote, unless `missing` is an empty list."""
    if missing is not None and not marks_of(missing):
        return
    if not _LIKE_GAPS.isdisjoint(spelt := spellings(values := column.values.tolist())):
        found = [i for i, text in enumerate(spelt) if text in _LIKE_GAPS]
        marks = [values[i] for i in found]
        raise ValueError(
            f"{where(column.rows()[found[0]])} has {marks[0]!r}. If that means no "
            f"vote, pass missing={marks_of(missing) + marks}. If it is a label, leave "
            "only nulls as gaps and pass missing=[]; or give Ballots its classes=."
        )


def without_twins(
    column: Coded, match: str | None, where: Where, within: Any = 0
) -> Coded:
    """Give values that are spelt alike one code, or refuse them, as `match` says.

    Only rows with the same number in `within` are compared.
    """
    if match is not None:
        check_option(match, "match", ("loose", "exact"))
    if match == "exact" or column.values.dtype != object:
        return column
    values = column.values.tolist()
    spelt = spellings(values)
    if spelt == values or len(set(spelt)) == len(spelt):
        return column
    kind = {text: i for i, text in enumerate(spelt)}
    rows = np.flatnonzero(column.codes >= 0)
    own, kinds = column.codes[rows], np.array([kind[text] for text in spelt])
    group = (within * len(values) + kinds[column.codes])[rows]
    # A number is preferred, then text without outer spaces, then the commonest.
    is_worse = [isinstance(v, str) * (1 + (str(v) != str(v).strip())) for v in values]
    order = np.lexsort([own, -np.bincount(own)[own], np.array(is_worse)[own], group])
    _, first, place = np.unique(group[order], True, True)
    codes = column.codes.copy()
    codes[rows[order]] = own[order[first]][place]
    if match is None and (changed := np.flatnonzero(codes != column.codes)).size:
        row = changed[0]
        raise ValueError(
            f"{where(row)} has {values[column.codes[row]]!a}, and another has "
            f"{values[codes[row]]!a}. They differ only by case, outer spaces, Unicode "
            "form or type. Pass match='loose' to join such twins, or match='exact' to "
            "keep them apart."
        )
    return Coded(codes, column.values).only(np.isin(np.arange(len(values)), codes))


def class_positions(values: list[Any], classes: Array, match: str | None) -> Array:
    """Return the class that each value is, or else the one that it spells, or -1."""

    def key(value: Any) -> str:
        is_kept = match == "exact" and isinstance(value, str)
        return value if is_kept else spelling(as_written([value])[0])

    labels = classes.tolist()
    exact, spelt = {label: i for i, label in enumerate(labels)}, dict[str, int]()
    for i, label in enumerate(labels):
        spelt[key(label)] = -1 if key(label) in spelt else i
    return np.array([exact.get(v, spelt.get(key(v), -1)) for v in values], np.intp)


def votes_of(column: Coded, spelt: Spelt, where: Where) -> Coded:
    """Return a column of labels, whose marks are gaps already, coded by the classes."""
    classes, missing, match = spelt
    values = column.values.tolist()
    if classes is not None:
        positions = class_positions(values, classes := check_classes(classes), match)
        if (foreign := np.flatnonzero(positions < 0)).size:
            label = values[foreign[0]]
            raise ValueError(
                f"{where(column.rows()[foreign[0]])} has {label!r}, which is not among "
                f"the classes {classes.tolist()[:20]}. If it means no vote, pass "
                f"missing={[*marks_of(missing), label]}."
            )
        return Coded(np.append(positions, -1)[column.codes], classes)
    if not values:
        raise ValueError("There is no vote at all: every label is missing.")
    refuse_unplaced_marks(column, missing, where)
    column = without_twins(column, match, where)
    for row, value in zip(column.rows(), values := column.values.tolist(), strict=True):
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

    Classes that `are_votes` may well lack a true label, and have others.
    """
    labels, known = np.unique(y).tolist(), classes.tolist()
    class_set = set(known)
    if not (foreign := [label for label in labels if label not in class_set]):
        return
    spelt = _LIKE_GAPS | set(map(spelling, known))
    doubtful = [label for label in foreign if spelling(label) in spelt]
    may_be_shifted = not class_set <= set(labels)
    if are_votes:
        are_numbers = isinstance(known[0], Real) and isinstance(labels[0], Real)
        steps = (-1, 1) if are_numbers else ()
        may_be_shifted &= any({own + k for own in labels} <= class_set for k in steps)
    if doubtful or may_be_shifted or len(foreign) == len(labels):
        raise ValueError(
            f"y has the label {[*doubtful, *foreign][0]!r}, which is not among the "
            f"classes {known[:20]}. Spell y as the classes are, or name those with "
            "Ballots(outputs, classes=[...]), and their columns with score=[...]. "
            "Where a label is unknown, give None."
        )
