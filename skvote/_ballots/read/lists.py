"""Read a long table in which each sample has its own candidates."""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.checks import check_weights, require
from ..._utils.types import Array
from ..parts import Ids, in_order_of
from .assumptions import Assumptions, like_gaps
from .frames import Frame, as_numbers, as_values
from .rows import as_integers, complete_column, id_columns
from .table import CLEAN_IDS, TableRoles, check_table, long_columns


class Lists(NamedTuple):
    """Who listed what, sorted by sample and member. The first five go row by row."""

    sample: Array  # a position in `ids`
    member: Array  # in `names`
    label: Array  # in `labels`
    merit: Array  # higher is better
    weight: Array  # the member's
    ids: Ids
    names: list[Any]
    labels: Array

    def describe(self, row: int) -> str:
        """Say where a row is, in the user's terms."""
        [key] = self.ids.values[[self.sample[row]]].tolist()
        [label] = self.labels[[self.label[row]]].tolist()
        return (
            f"member {self.names[self.member[row]]!r}, sample {key!r}, label {label!r}"
        )


def read_lists(
    table: Any, roles: TableRoles, rank: Any, score: Any, weights: Any
) -> Lists:
    """Read a pandas or polars frame; the arguments are those of `fuse`."""
    check_table(table)
    if rank is not None and score is not None:
        raise ValueError("Give rank or score, not both: they could disagree.")
    frame = Frame.of(table, "the table", as_values)
    if roles.label in frame.columns:  # or else `long_columns` says so
        frame = _with_a_label(frame, roles.label)
    ids, members, labels = long_columns(frame, roles)
    merit = _merits(frame, roles, rank, score)
    (sample, keys), (member, names), (label, labels) = map(
        _numbered, (ids.values, members, labels)
    )
    with Assumptions() as assumed:
        weight = _weights(weights, names.tolist(), member, assumed)[member]
        rows = np.flatnonzero(weight)
        rows = rows[np.argsort((sample * len(names) + member)[rows], kind="stable")]
        lists = Lists(
            sample[rows],
            member[rows],
            label[rows],
            merit[rows],
            weight[rows],
            Ids(keys, ids.names),
            names.tolist(),
            labels,
        )
        assumed.note_look_alikes(lists.names, "members", CLEAN_IDS)
        assumed.note_look_alikes(keys.tolist(), "ids", CLEAN_IDS)
        _note_doubtful_labels(lists, assumed)
        return lists


def _numbered(values: Array) -> tuple[Array, Array]:
    """Return a code for each value, and the distinct values in sorted order."""
    return require("pandas", "pandas").factorize(values, sort=True)


def _with_a_label(frame: Frame, label: Any) -> Frame:
    """Leave out the rows whose label is None, NaN, NA or empty text."""
    labels = frame.columns[label]
    given = require("pandas", "pandas").notna(labels)
    if labels.dtype == object:
        given[given] = labels[given] != ""
    if given.all():
        return frame
    if not given.any():
        raise ValueError("There is no vote at all: every label is missing.")
    kept = frame.take(given)
    return kept._replace(columns={n: as_integers(c) for n, c in kept.columns.items()})


def _merits(frame: Frame, roles: TableRoles, rank: Any, score: Any) -> Array:
    if rank is None and score is None:
        return np.zeros(frame.n_rows)
    role, name, sign = ("score", score, 1) if rank is None else ("rank", rank, -1)
    if name in [*id_columns(roles.sample, frame), roles.member, roles.label]:
        raise ValueError(f"sample, member, label and {role} must all differ.")
    numbers = as_numbers(complete_column(frame, name, role, "the table"))
    if numbers is None or not np.isfinite(numbers).all():
        raise ValueError(f"The column {name!r} must hold finite numbers, as {role}s.")
    return sign * numbers


def _weights(
    weights: Any, names: list[Any], member: Array, assumed: Assumptions
) -> Array:
    if weights is None:
        return np.ones(len(names))
    by_name = hasattr(weights, "keys")
    if not by_name and (np.diff(np.unique(member, return_index=True)[1]) < 0).any():
        what = f"The weights are taken to follow the sorted members, {names[:12]}."
        assumed.note("weights", what, "Pass them as a dict by name.")
    return check_weights(in_order_of(names, weights), "weights", (len(names),))


def _note_doubtful_labels(lists: Lists, assumed: Assumptions) -> None:
    labels = lists.labels.tolist()
    if marks := like_gaps(labels):
        what = f"The label {marks[0]!r} is taken as a candidate."
        assumed.note("gaps", what, "If it means no vote, drop those rows.")
    if lists.labels.dtype != object:
        return
    # Labels that look alike do harm only as candidates for the same sample.
    plain = [str(label).strip().casefold() for label in labels]
    if len(set(plain)) < len(plain):
        pairs = (
            require("pandas", "pandas")
            .DataFrame({"sample": lists.sample, "label": lists.label})
            .drop_duplicates()
        )
        pairs["plain"] = np.array(plain, dtype=object)[pairs["label"]]
        alike = pairs["label"][pairs.duplicated(["sample", "plain"], keep=False)]
        assumed.note_look_alikes(
            lists.labels[alike.unique()].tolist(), "labels", CLEAN_IDS
        )
