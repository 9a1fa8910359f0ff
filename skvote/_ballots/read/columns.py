"""Tell a saved frame's scores from its other columns, such as ids."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._utils.types import Array
from ..parts import Ids, index_of, looks_like_id, real_ids


def score_columns(member: Any, frame: Any, classes: Array | None) -> list[Any]:
    """Return the names of the columns that hold a member's scores."""
    names = list(frame.columns)
    if len(set(names)) < len(names):
        raise ValueError(f"The columns of member {member!r} must list each label once.")
    if classes is None:
        if odd := _not_scores(frame):
            rest = [name for name in names if name not in odd]
            shown = [0, 1] if len(rest) == 1 else rest if len(rest) <= 12 else "[...]"
            raise ValueError(
                f"The column {odd[0]!r} of member {member!r} does not look like a "
                "class's scores. Name the classes, as in Ballots(outputs, classes="
                f"{shown}); vote takes classes= too. A column of ids then names the "
                "samples."
            )
        return names
    known = {*classes.tolist(), *map(str, classes.tolist())}
    picked = [name for name in names if name in known or str(name) in known]
    if not picked and len(classes) == 2:  # one probability, under any name
        picked = [name for name in names if name not in _not_scores(frame)]
        picked = picked if len(picked) == 1 else []
    if not picked:
        raise ValueError(
            f"The member {member!r} has none of the classes among its columns "
            f"{names[:12]}. Rename its columns to their classes."
        )
    return picked


def ids_of_each(outputs: Sequence[Any], picked: Sequence[Any]) -> list[Ids | None]:
    """Return the ids that each output comes with: a left-over column, or an index."""
    spare = [_id_columns(o, own) for o, own in zip(outputs, picked, strict=True)]
    if not any(spare):
        return list(map(index_of, outputs))

    def ids_in(output: Any, names: list[Any]) -> Ids | None:
        def unlikeliness(name: Any) -> tuple[Any, ...]:
            repeats = len(set(np.asarray(output[name]).tolist())) < len(output)
            n_lacking = sum(name not in others for others in spare)
            return repeats, _is_row_number(name), n_lacking, not looks_like_id(name)

        if not names:
            return real_ids(index_of(output))
        name = min(names, key=unlikeliness)
        values = np.array(output[name])
        if _is_row_number(name) and real_ids(Ids(values)) is None:
            shared = all(name in others for others in spare)
            return Ids(values, (name,)) if shared else real_ids(index_of(output))
        return Ids(values, (name,))

    return list(map(ids_in, outputs, spare))


def _id_columns(frame: Any, picked: list[Any] | None) -> list[Any]:
    def can_be_ids(name: Any) -> bool:
        if not looks_like_id(name):
            return _identifies(frame[name]) and not real_ids(index_of(frame))
        values = np.asarray(frame[name])
        return len(values) == 1 or bool((values != values[0]).any())

    spare = [] if picked is None else [n for n in frame.columns if n not in picked]
    return list(filter(can_be_ids, spare))


def _is_row_number(name: Any) -> bool:
    """Tell the names that pandas and polars give to an index that they write out."""
    return bool(re.fullmatch(r"index|level_\d|Unnamed: \d+|row_nr|", str(name)))


def _identifies(column: Any) -> bool:
    values = np.asarray(column)
    return values.dtype.kind != "f" and 2 < len(values) == len(set(values.tolist()))


def _not_scores(frame: Any) -> list[Any]:
    """Return the columns that hold text, ids, labels or the like."""
    odd, numbers = [], {}
    for name in frame.columns:
        values = np.asarray(frame[name])
        try:
            numbers[name] = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
        except (TypeError, ValueError):
            odd.append(name)
            continue
        # "id" is also the code of a language, so the name alone is not enough.
        distinct = values.dtype.kind != "f" and len(set(values.tolist())) == len(values)
        if values.dtype.kind in "mM" or (
            looks_like_id(name) and (distinct or numbers[name].max(initial=0) > 1)
        ):
            odd.append(name)
            del numbers[name]
    whole = [
        name for name, values in numbers.items() if (values == values.round()).all()
    ]
    graded = [values for name, values in numbers.items() if name not in whole]
    in_unit = {n for n, v in numbers.items() if ((v >= 0) & (v <= 1)).all()}
    complete = len(graded) > 1 and np.allclose(sum(graded), 1, atol=1e-2)
    all_graded_in_unit = bool(graded) and in_unit >= numbers.keys() - set(whole)
    for name in whole:
        others_in_unit = len(numbers) > 1 and in_unit >= numbers.keys() - {name}
        is_label = np.asarray(frame[name]).dtype.kind != "f" or len(frame) > 2
        if (
            (complete and is_label and numbers[name].any())
            or (len(graded) == 1 and _is_binary_label(frame[name]))
            or (all_graded_in_unit and name not in in_unit)
            or ((graded or others_in_unit) and _identifies(frame[name]))
        ):
            odd.append(name)
    if len(numbers) > 2 and len(frame) > 2 and not odd:
        # The others sum to 1 without it, as beside a column "confidence".
        excess = sum(numbers.values()) - 1
        odd = [n for n, v in numbers.items() if v.all() and np.allclose(v, excess)][:1]
    return odd


def _is_binary_label(column: Any) -> bool:
    values = np.asarray(column)
    return values.dtype.kind in "biu" and set(values.tolist()) == {0, 1}
