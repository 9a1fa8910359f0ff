"""Give each column of a saved frame its role: a class's scores, or none."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..._utils.types import Array
from .assumptions import Assumptions
from .frames import Frame, as_numbers, is_graded, n_distinct, number_values, text_in
from .rows import looks_like_id


def score_columns(
    member: Any, frame: Frame, classes: Array | None, assumed: Assumptions
) -> dict[Any, Array]:
    """Return the columns that hold a member's scores, as numbers."""
    numbers = {name: as_numbers(values) for name, values in frame.columns.items()}
    if classes is None:
        picked = list(numbers)
    else:
        picked = named_after(classes, numbers) or _lone_probability(frame, classes)
    text = [name for name in picked if numbers[name] is None]
    usable: Any = {name: own for name, own in numbers.items() if own is not None}
    if not picked:
        raise ValueError(
            f"The member {member!r} has none of the classes among its columns "
            f"{list(numbers)[:12]}. Rename its columns to their classes; for predicted "
            f"labels, use Ballots.from_labels."
        )
    if text:
        advice = "" if classes is not None else _how_to_state(text[0], usable)
        raise ValueError(text_in(member, text[0], frame.columns[text[0]], advice))
    scores = {name: usable.pop(name) for name in picked}
    if classes is None and len(scores) > 1:
        _check_all_are_classes(member, scores, assumed)
    elif classes is not None and len(scores) < len(classes):
        _refuse_misspelt_class(member, scores, usable, classes)
    graded = _graded_columns(frame)
    if graded and not set(graded) & set(scores) and len(scores) == 1:
        assumed.note(
            "whole numbers",
            f"The column {picked[0]!r} of member {member!r} is taken as its scores, "
            f"although it holds whole numbers and {graded[0]!r} does not.",
            "Drop the one that is not the model's output.",
        )
    return scores


def named_after(classes: Array, names: Iterable[Any]) -> list[Any]:
    """Return the names that are classes. A CSV file turns those into text."""
    known = {*classes.tolist(), *map(str, classes.tolist())}
    return [name for name in names if name in known or str(name) in known]


def are_probabilities(columns: Iterable[Array], tolerance: float | None = None) -> bool:
    """Return True if each row sums to 1: as it is, in percent, or as logarithms."""
    table = np.column_stack(list(columns))
    table = table[~np.isnan(table).any(axis=1) & table.any(axis=1)]  # those who voted
    if tolerance is None:  # enough for two decimals
        tolerance = np.clip(0.005 * table.shape[1], 0.011, 0.05)
    if (table < 0).any():
        table = np.exp(table.clip(max=10))
    totals = table.sum(axis=1)
    return any((abs(totals / whole - 1) <= tolerance).all() for whole in (1, 100))


def _check_all_are_classes(
    member: Any, scores: dict[Any, Array], assumed: Assumptions
) -> None:
    if are_probabilities(scores.values()):
        return
    if strangers := _beside_probabilities(scores):
        name, rest = strangers[0], [n for n in scores if n not in strangers]
        raise ValueError(
            f"The column {name!r} of member {member!r}, which has {scores[name][0]:g} "
            "in row 0, is no class: the other columns are probabilities on their own. "
            + _how_to_state(name, rest)
        )
    assumed.note(
        "classes",
        f"The rows of member {member!r} do not sum to 1, and every column is taken as "
        f"a class: {list(scores)[:12]}.",
        "List the classes in classes=, and name any column of ids with sample=. For "
        "predicted labels, use Ballots.from_labels.",
    )


def _beside_probabilities(scores: dict[Any, Array]) -> list[Any]:
    """Return the columns without which the others are probabilities."""
    whole = [name for name, own in scores.items() if not is_graded(own)]
    graded = [own for name, own in scores.items() if name not in whole]
    if len(graded) > 1 and are_probabilities(graded, 1e-3):
        return [name for name in whole if scores[name].any()]
    if len(graded) == 1 and _within_unit(graded[0]):
        return [name for name in whole if not _within_unit(scores[name])]
    excess = sum(scores.values()) - np.array(1)
    if len(scores) > 2 and len(excess) > 2:  # with fewer, that may well be chance
        return [n for n, own in scores.items() if np.allclose(own, excess, atol=1e-3)]
    return []


def _how_to_state(name: Any, others: Collection[Any]) -> str:
    shown = (
        [0, 1] if len(others) == 1 else list(others) if len(others) <= 12 else "[...]"
    )
    return (
        f"If it names the samples, pass sample={name!r}; or else pick the scores with "
        f"classes={shown}. For predicted labels, use Ballots.from_labels."
    )


def _graded_columns(frame: Frame) -> list[Any]:
    named = frame.columns.items()
    return [name for name, own in named if is_graded(own) and not looks_like_id(name)]


def _lone_probability(frame: Frame, classes: Array) -> list[Any]:
    """Return the one column with fractions; without any, the one with numbers.

    If there are several, it is the one within [0, 1].
    """
    numbers = {name: as_numbers(values) for name, values in frame.columns.items()}
    usable = {
        n: v for n, v in numbers.items() if v is not None and not looks_like_id(n)
    }
    found = _graded_columns(frame) or list(usable)
    if len(found) > 1:
        found = [n for n in found if n in usable and _within_unit(usable[n])]
    return found if len(found) == 1 and len(classes) == 2 else []


def _refuse_misspelt_class(
    member: Any, scores: dict[Any, Array], others: dict[Any, Array], classes: Array
) -> None:
    """Refuse a frame that lacks a class, while a column of scores is left out."""
    suspects = [n for n, v in others.items() if is_graded(v) and not looks_like_id(n)]
    if len(classes) == 2:  # one column is enough, unless another completes it
        own = list(scores.values())
        suspects = [n for n in suspects if are_probabilities([*own, others[n]])]
    elif are_probabilities(scores.values(), 1e-6):
        return
    if suspects:
        found = set(map(str, scores))
        lacking = next(label for label in classes.tolist() if str(label) not in found)
        raise ValueError(
            f"The member {member!r} has no column for the class {lacking!r}, while its "
            f"column {suspects[0]!r} is not among the classes. Check the spelling, or "
            "drop that column."
        )


def _within_unit(values: Array) -> bool:
    return not ((values < 0) | (values > 1)).any()


def column_of_labels(spare: Frame, classes: Array) -> Any:
    """Return the name of a column that may say which of two classes a row is about."""
    for name, values in spare.columns.items():
        if (n_values := n_distinct(values)) <= 2 and not looks_like_id(name):
            found = number_values(values)[1] if values.dtype != object else values[:99]
            are_classes = len(named_after(classes, map(_plain, found))) == len(found)
            two_words = n_values == 2 < len(values) and as_numbers(values) is None
            if are_classes or two_words:
                return name
    return None


def _plain(cell: Any) -> Any:
    return cell if np.isscalar(cell) else str(cell)


def are_the_classes(labels: Array, frame: Frame) -> bool:
    """Return True if no column of a frame is plausibly a class beyond these labels."""
    numbers = {name: as_numbers(values) for name, values in frame.columns.items()}
    usable = {name: own for name, own in numbers.items() if own is not None}
    named = named_after(labels, usable)
    others = [name for name in usable if name not in named and not looks_like_id(name)]
    if not others or (not named and _lone_probability(frame, labels)):
        return True
    if not named or are_probabilities(usable[name] for name in [*named, *others]):
        return False
    lone = len(named) == 1 and len(labels) == 2
    return lone or are_probabilities((usable[name] for name in named), 1e-3)
