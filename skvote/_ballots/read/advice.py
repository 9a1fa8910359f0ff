"""Suggest the call that would read a refused frame. Only messages depend on this."""

import re
from typing import Any

import numpy as np

from ..parts import Ids, real_ids
from .frames import Coded, Table, coded
from .labels import as_written
from .scales import totals_of, whole_of


def call_that_reads(table: Table | None, stated: Any, text: Any = None) -> str:
    """Return advice on a table that was not read. `text` is a column that has some."""
    said = {
        name: value for name, value in stated._asdict().items() if value is not None
    }
    if table is not None:
        columns = {name: coded(own) for name, own in table.columns.items()}
        fractions = [n for n, own in columns.items() if _has_fractions(own.values)]
        if text in fractions:
            return (
                "If it means no vote, list it in missing=. Read decimal commas or "
                "percent signs as numbers first, as with pandas.read_csv(decimal=',')."
            )
        if not fractions:
            return "Name the scores with classes= or score=, or use from_labels."
        ids = [n for n in columns if n not in fractions and _are_ids(columns[n])]
        # A column that counts the rows is likely an index that was saved by the way.
        ids.sort(key=lambda n: real_ids(Ids(columns[n].cells())) is None)
        said |= {"sample": said.get("sample", ids[0])} if ids else {}
        said |= _about_scores(table, fractions, said.get("classes", ()))
    shown = (
        f"{k}={v.tolist() if isinstance(v, np.ndarray) else v!r}"
        for k, v in said.items()
    )
    return f"If this describes it, write Ballots(outputs, {', '.join(shown)})."


class ToFill(str):
    """A part of a suggested call that only the user can fill in."""

    def __repr__(self) -> str:
        return f"<{self}>"


def positive_of(labels: list[Any]) -> ToFill:
    """Return what to suggest for `positive`."""
    return ToFill(f"{labels[0]!r} or {labels[1]!r}")


def _are_ids(column: Coded) -> bool:
    return bool(len(column.values) == np.sum(column.codes >= 0) > 0)


def _has_fractions(values: Any) -> bool:
    if values.dtype.kind == "f":
        return bool((values[np.isfinite(values)] % 1).any())
    return any(re.search(r"^[ -]*0[.,]|%", str(value)) for value in values[:99])


def _about_scores(table: Table, names: list[Any], classes: Any) -> dict[str, Any]:
    labels = list(np.asarray(classes).tolist())
    if len(names) == 1:
        labels = labels if len(labels) == 2 else [0, 1]
        return {"score": names[0], "classes": labels, "positive": positive_of(labels)}
    said: dict[str, Any] = {"classes": as_written(names)}
    if len(labels) == len(names):
        said = {"score": ToFill(f"{names} in the order of the classes")}
    if all(table.columns[name].dtype.is_numeric() for name in names):
        values = np.column_stack([table.columns[name].to_numpy() for name in names])
        values = values[np.nan_to_num(values.astype(float)).any(axis=1)].astype(float)
        if len(whole_of(totals_of(values), len(names))[1]):
            said["scale"] = "logits" if (values < 0).any() else "raw"
    return said
