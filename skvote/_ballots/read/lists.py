"""Read a long table in which each sample has its own candidates.

The work is left to pandas, which `fuse` needs anyway, and which is quick with text.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.checks import check_weights, require
from ..._utils.types import Array
from ..parts import in_order_of
from .assumptions import Assumptions, like_gaps
from .frames import as_numbers, as_values
from .rows import as_integers, id_columns
from .table import CLEAN_IDS, TableRoles, check_table


class Lists(NamedTuple):
    """Who listed what, sorted by sample and member. The first five go row by row."""

    sample: Array  # a position in `ids`
    member: Array  # in `names`
    label: Array  # in `labels`
    merit: Array  # higher is better
    weight: Array  # the member's
    ids: Any  # a pandas DataFrame; this and the next two are sorted
    names: list[Any]
    labels: Any  # a pandas Index

    def describe(self, row: int) -> str:
        """Say where a row is, in the user's terms."""
        [key] = self.ids.iloc[[self.sample[row]]].to_dict("records")
        [label] = self.labels[[self.label[row]]].tolist()
        return f"member {self.names[self.member[row]]!r}, sample {key}, label {label!r}"


def read_lists(
    table: Any, roles: TableRoles, rank: Any, score: Any, weights: Any
) -> Lists:
    """Read a pandas or polars frame; the arguments are those of `fuse`."""
    if rank is not None and score is not None:
        raise ValueError("Give rank or score, not both: they could disagree.")
    check_table(table)
    keys = id_columns(roles.sample, table)
    used = [("sample", key) for key in keys]
    used += [("member", roles.member), ("label", roles.label)]
    used += [pair for pair in (("rank", rank), ("score", score)) if pair[1] is not None]
    votes = _votes(_columns(table, used), roles.label)
    member, names = _numbered(votes[roles.member])
    label, labels = _numbered(votes[roles.label])
    merit = np.zeros(len(votes))
    if rank is not None or score is not None:
        merit = _numbers(votes[score]) if rank is None else -_numbers(votes[rank])
    with Assumptions() as assumed:
        sample, ids = _samples(votes[keys], assumed)
        weight = _weights(weights, names.tolist(), member, assumed)[member]
        rows = np.flatnonzero(weight)
        rows = rows[np.argsort((sample * len(names) + member)[rows])]
        lists = Lists(
            sample[rows],
            member[rows],
            label[rows],
            merit[rows],
            weight[rows],
            ids,
            names.tolist(),
            labels,
        )
        assumed.note_look_alikes(lists.names, "members", CLEAN_IDS)
        _note_doubtful_labels(lists, assumed)
        return lists


def _columns(table: Any, used: list[tuple[str, Any]]) -> Any:
    """Return a pandas frame of the columns, or levels of the index, that have roles."""
    pandas, columns = require("pandas", "pandas"), {}
    is_pandas = isinstance(table, pandas.DataFrame)
    for role, name in used:
        if name in columns:
            raise ValueError(
                f"{name!r} has two roles, but the columns must all differ."
            )
        if list(table.columns).count(name) == 1:
            own = table[name].array if is_pandas else _from_polars(table[name])
        elif is_pandas and name is not None and name in table.index.names:
            own = table.index.get_level_values(name).array
        else:
            raise ValueError(
                f"{role}={name!r} must name one of the columns "
                f"{list(table.columns)[:12]}."
            )
        # Ties go by the values, and not by the order of any categories.
        columns[name] = own.astype(object) if own.dtype == "category" else own
    return pandas.DataFrame(columns).infer_objects()


def _from_polars(column: Any) -> Array:
    has_zone = getattr(column.dtype, "time_zone", None)  # which numpy would drop
    return np.array(column.to_list(), dtype=object) if has_zone else as_values(column)


def _votes(frame: Any, label: Any) -> Any:
    """Return the rows that have a label; those must have all else too."""
    given = frame[label].notna()
    if frame[label].dtype.kind == "O":
        given &= frame[label].astype(str).str.strip() != ""
    if not given.any():
        raise ValueError("There is no vote at all: every label is missing.")
    votes = frame if given.all() else frame[given].copy()
    for name in votes:
        if (gaps := votes[name].isna()).any():
            raise ValueError(
                f"In the table, the column {name!r} has a missing value, in row "
                f"{gaps.idxmax()}. Fill it in, or drop such rows."
            )
        if votes[name].dtype.kind == "f" and frame[name].hasnans:
            votes[name] = as_integers(votes[name].to_numpy(float))
    return votes


def _numbered(column: Any) -> tuple[Array, Any]:
    """Return a code for each value, and the distinct values in sorted order."""
    try:
        return column.factorize(sort=True)
    except TypeError as error:
        raise ValueError(
            f"The column {column.name!r} must hold single values that can be sorted: "
            f"{error}."
        ) from error


def _samples(keys: Any, assumed: Assumptions) -> tuple[Array, Any]:
    """Return a code for each row's sample, and the distinct ids in sorted order."""
    sample = np.zeros(len(keys), dtype=np.intp)
    for name in keys:
        codes, found = _numbered(keys[name])
        assumed.note_look_alikes(list(map(str, found.tolist())), "ids", CLEAN_IDS)
        _, first, sample = np.unique(
            sample * len(found) + codes, return_index=True, return_inverse=True
        )
    return sample, keys.iloc[first]


def _numbers(column: Any) -> Array:
    numbers = as_numbers(np.asarray(column))
    if numbers is None or not np.isfinite(numbers).all():
        raise ValueError(f"The column {column.name!r} must hold finite numbers.")
    return numbers


def _weights(
    weights: Any, names: list[Any], member: Array, assumed: Assumptions
) -> Array:
    if weights is None:
        return np.ones(len(names))
    if hasattr(weights, "keys"):  # a member may have skipped all of these samples
        weights = {name: w for name, w in weights.items() if name in names}
    elif (np.diff(np.unique(member, return_index=True)[1]) < 0).any():
        what = f"The weights are taken to follow the sorted members, {names[:12]}."
        assumed.note("weights", what, "Pass them as a dict by name.")
    return check_weights(in_order_of(names, weights), "weights", (len(names),))


def _note_doubtful_labels(lists: Lists, assumed: Assumptions) -> None:
    if marks := like_gaps(lists.labels.tolist()):
        what = f"The label {marks[0]!r} is taken as a candidate."
        assumed.note("gaps", what, "If it means no vote, drop those rows.")
    if lists.labels.dtype.kind != "O":  # no text
        return
    plain, distinct = lists.labels.astype(str).str.strip().str.lower().factorize()
    if len(distinct) < len(plain):
        # Labels that look alike do harm only as candidates for the same sample.
        sample, label = np.divmod(
            np.unique(lists.sample * len(plain) + lists.label), len(plain)
        )
        _, group, sizes = np.unique(
            sample * len(plain) + plain[label], return_inverse=True, return_counts=True
        )
        alike = lists.labels[np.unique(label[sizes[group] > 1])]
        assumed.note_look_alikes(list(map(str, alike)), "labels", CLEAN_IDS)
