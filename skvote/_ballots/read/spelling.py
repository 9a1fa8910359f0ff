"""Decide which values are different spellings of the same label or id."""

import re
from collections.abc import Callable
from typing import Any
from unicodedata import normalize

import numpy as np

from ..._utils.checks import check_option
from ..._utils.types import Array
from .frames import Factorized
from .messages import VARIANTS_ADVICE, Where

# Quotes and brackets that may surround an answer: closing -> opening character.
_OPENED_BY = dict(
    zip(")]}>*`'\"\u201d\u2019\xbb", "([{<*`'\"\u201c\u2018\xab", strict=True)
)
_ENDS_DECORATED = re.compile(f"[.{re.escape(''.join(_OPENED_BY))}]$", re.MULTILINE)


def normalised_text(value: Any) -> str:
    """Return a value as normalised text, ignoring type, case and outer spaces."""
    if isinstance(value, str):
        return normalize("NFKC", value).strip().casefold()
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).casefold()


def normalised_texts(values: list[Any]) -> list[str]:
    """Return each value's `normalised_text`, with a fast path for ASCII strings."""
    if set(map(type, values)) == {str} and "".join(values).isascii():
        return list(map(str.lower, map(str.strip, values)))
    return list(map(normalised_text, values))


def undecorated_texts(values: list[Any]) -> list[str]:
    """Return `normalised_texts`, less any final full stop, quotes or brackets."""
    normalised = normalised_texts(values)
    is_decorated = _ENDS_DECORATED.search("\n".join(normalised))
    return list(map(_strip_decoration, normalised)) if is_decorated else normalised


def _strip_decoration(text: str) -> str:
    """Strip a final full stop, and matching quotes or brackets, layer by layer."""
    start, end = 0, len(text)
    while end - start > 1:
        is_enclosed = _OPENED_BY.get(text[end - 1]) == text[start]
        if text[end - 1] == "." and text[end - 2] != ".":
            end -= 1
        # The brackets of "(0, 1)" are part of the answer.
        elif is_enclosed and not (text[start] in "([{" and "," in text):
            start, end = start + 1, end - 1
        else:
            break
    inner = text[start:end].strip()
    return inner if any(map(str.isalnum, inner)) else text  # "***" may be a rating


def parse_bools_or_ints(texts: list[Any]) -> list[Any]:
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


def merge_spelling_variants(
    column: Factorized,
    match: str | None,
    where: Where,
    *,
    row_groups: Array | int = 0,
    normalise: Callable[[list[Any]], list[str]] = normalised_texts,
) -> Factorized:
    """Give one code to values that `normalise` makes equal, such as "Cat" and "cat ".

    That is for `match="loose"`. "exact" keeps such variants apart, and None raises,
    locating the cell by `where(row)`. If `row_groups` gives each row a group number,
    only rows of the same group are compared.
    """
    if match is not None:
        check_option(match, "match", ("loose", "exact"))
    if match == "exact" or column.values.dtype != object:
        return column
    values = column.values.tolist()
    normalised = normalise(values)
    has_no_variants = normalised == values or len(set(normalised)) == len(normalised)
    if has_no_variants:
        return column
    codes = _codes_of_preferred_variants(column, normalised, row_groups)
    if match is None and (codes != column.codes).any():
        row = np.flatnonzero(codes != column.codes)[0]
        raise ValueError(
            f"{where(row)} has {values[column.codes[row]]!a}, and another has "
            f"{values[codes[row]]!a}. {VARIANTS_ADVICE}"
        )
    is_used = np.isin(np.arange(len(values)), codes)
    return Factorized(codes, column.values).keep_values(is_used)


def _codes_of_preferred_variants(
    column: Factorized, normalised: list[str], row_groups: Array | int
) -> Array:
    """Return the column's codes, with each set of spelling variants reduced to one.

    Cells are variants if their values have the same text in `normalised`, and their
    rows the same number in `row_groups`. A number is preferred, then the text with the
    fewest extra characters, then the most frequent, then the first in sorted order.
    """
    id_of_text = {text: i for i, text in enumerate(normalised)}
    text_ids = np.array([id_of_text[text] for text in normalised])
    n_extra_characters = [
        len(value) - len(text) + 1 if isinstance(value, str) else 0  # numbers first
        for value, text in zip(column.values, normalised, strict=True)
    ]
    rows = np.flatnonzero(column.codes >= 0)
    old_codes = column.codes[rows]
    # Encode each row's (group, text id) pair as one integer.
    variant_set = (row_groups * len(normalised) + text_ids[column.codes])[rows]
    # The last key sorts first, so each set starts with its preferred variant.
    order = np.lexsort(
        [
            old_codes,
            -np.bincount(old_codes)[old_codes],
            np.array(n_extra_characters)[old_codes],
            variant_set,
        ]
    )
    _, set_starts, set_of_row = np.unique(
        variant_set[order], return_index=True, return_inverse=True
    )
    preferred_codes = old_codes[order[set_starts]]
    codes = column.codes.copy()
    codes[rows[order]] = preferred_codes[set_of_row]
    return codes


def class_positions(values: list[Any], classes: Array, match: str | None) -> Array:
    """Return each value's index in `classes`, or -1 if it matches no class.

    An equal class comes first, then the only class that is spelt alike. `match` says
    what is alike: None ignores type, case and outer spaces, "loose" also ignores
    enclosing punctuation, and "exact" takes text as it is.
    """

    def spelling(value: Any) -> str:
        if match == "exact" and isinstance(value, str):
            return value
        if match == "loose":
            [value] = undecorated_texts([value])
        [parsed] = parse_bools_or_ints([value])  # so that "1.0" matches 1
        return normalised_text(parsed)

    labels = classes.tolist()
    by_label = {label: i for i, label in enumerate(labels)}
    by_spelling: dict[str, int] = {}  # -1 for a spelling that several classes share
    for i, text in enumerate(map(spelling, labels)):
        by_spelling[text] = -1 if text in by_spelling else i
    positions = [
        by_label.get(value, by_spelling.get(spelling(value), -1)) for value in values
    ]
    return np.array(positions, np.intp)
