"""Read a long table in which each sample has its own candidates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.checks import check_option
from ..._utils.types import Array
from .frames import Coded, as_numbers, joined
from .labels import settled
from .matching import member_weights
from .options import ReadOptions
from .table import LongTable


class CandidateLists(NamedTuple):
    """Who listed what: one entry for each vote, sorted by sample and member."""

    sample: Array  # sample, member and label are positions among the sorted values
    member: Array
    label: Array
    merit: Array  # higher is better
    weight: Array  # the member's
    row: Array  # in the table
    long: LongTable
    names: Array  # of the members

    def describe(self, entry: int) -> str:
        """Return an entry's member, sample and label as text for an error message."""
        row = self.row[entry]
        label = [
            column.values[column.codes[[row]]].tolist()[0] for column in self.long.label
        ]
        return (
            f"{self.long.where(row)} lists {label[0] if len(label) == 1 else label!r}"
        )

    def frame(self, entries: Array, place: Array, support: Array) -> Any:
        """Build the result of `fuse` from entries, in the input's frame library.

        Rows are sorted by sample. A sample with no entry gets one row, with a null
        label and support 0.
        """
        long = self.long
        samples = _codes(long.sample)
        is_unanswered = np.ones(samples.max() + 1, dtype=bool)
        is_unanswered[self.sample[entries]] = False
        unanswered_rows = Coded(samples, is_unanswered).rows()[is_unanswered]
        rows = np.r_[self.row[entries], unanswered_rows]
        order = np.argsort(samples[rows], kind="stable")
        rows = rows[order]
        is_blank = order >= len(entries)
        new_columns = {
            "place": np.r_[place, np.ones(len(unanswered_rows), int)][order],
            "support": np.r_[support, np.zeros(len(unanswered_rows))][order],
        }
        names = [*long.names["sample"], *long.names["label"]]
        if clashing_names := new_columns.keys() & set(names):
            raise ValueError(
                f"The result has its own column {clashing_names.pop()!r}; rename yours."
            )
        columns = []
        for name, coded_column in zip(names, [*long.sample, *long.label], strict=True):
            # A missing label (code -1) takes row 0 as a placeholder.
            first_rows = np.append(coded_column.rows(), 0)
            column = long.table.column(name, "")[first_rows[coded_column.codes[rows]]]
            if column.dtype.is_float() and coded_column.values.dtype.kind == "i":
                column = column.cast(nw.Int64)  # undo the cast that nulls caused
            column = nw.maybe_reset_index(column)
            if name in long.names["label"] and len(unanswered_rows):
                column = _with_nulls(column, is_blank)
            columns.append(column)
        backend = column.implementation
        columns += [
            nw.new_series(name, values, backend=backend)
            for name, values in new_columns.items()
        ]
        # Unlike `from_dict`, this keeps time zones.
        frames = [column.to_frame() for column in columns]
        return nw.concat(frames, how="horizontal").to_native()


def _with_nulls(column: Any, is_null: Array) -> Any:
    """Put nulls into a series, without turning its integers into floats."""
    native = column.to_native()
    if hasattr(native, "convert_dtypes") and native.dtype.kind in "iub":
        column = nw.from_native(native.convert_dtypes(), series_only=True)  # no floats
    rows = np.flatnonzero(is_null).tolist()
    null_of_its_type = column.head(1).shift(1)
    return column.scatter(rows, null_of_its_type[[0] * len(rows)])


def read_lists(
    long: LongTable, rank: Any, score: Any, weights: Any, missing: Any, match: Any
) -> CandidateLists:
    """Return a long table's weighted votes, sorted by sample and member.

    Rows with no label or zero weight are dropped. The arguments are those of `fuse`.
    """
    if rank is not None and score is not None:
        raise ValueError("Give rank or score, not both: they could disagree.")
    if any(rank in names or score in names for names in long.names.values()):
        raise ValueError("rank and score must not name the column of another role.")
    sample = _codes(long.sample)
    members = joined(long.member)
    options = ReadOptions(missing=missing, match=match)
    long = long._replace(
        label=[settled(column, options, long.where, sample) for column in long.label]
    )
    label = _codes(long.label)
    rows = np.flatnonzero(label >= 0)
    weight = _weights(weights, members.values.tolist())[members.codes]
    rows = rows[weight[rows] > 0]
    rows = rows[np.argsort((sample * len(members.values) + members.codes)[rows])]
    merit = np.zeros(len(rows))
    for role, name, sign in (("rank", rank, -1), ("score", score, 1)):
        if name is not None:
            merit = sign * _finite(long, long.table.column(name, role), rows)
    return CandidateLists(
        sample[rows],
        members.codes[rows],
        label[rows],
        merit,
        weight[rows],
        rows,
        long,
        members.values,
    )


def scaled_scores(lists: CandidateLists, scale: str | None) -> tuple[Array, str | None]:
    """Return the entries' scores under `scale`, and a deferred error message or None.

    The message is for rules that need confidences, if the scores cannot serve as such.
    """
    if scale is not None:
        check_option(scale, "scale", ("minmax", "raw"))
    if scale == "minmax":
        is_list_start = np.r_[
            True, (np.diff(lists.sample) | np.diff(lists.member)) != 0
        ]
        starts = np.flatnonzero(is_list_start)
        list_of_entry = is_list_start.cumsum() - 1
        low = np.minimum.reduceat(lists.merit, starts)[list_of_entry]
        high = np.maximum.reduceat(lists.merit, starts)[list_of_entry]
        spread = np.where(high > low, high - low, 1)
        return np.where(high > low, (lists.merit - low) / spread, 1.0), None
    advice = (
        "Pass scale='minmax' to stretch each list from 0 to 1, or use a rule that "
        "needs only their order, such as 'rrf'."
    )
    if scale is None:
        return lists.merit, (
            "This rule compares the members' scores, which may be on different scales. "
            f"If they are on one, pass scale='raw'. {advice}"
        )
    lowest = int(lists.merit.argmin())
    error_message = f"{lists.describe(lowest)} with a negative score. {advice}"
    return lists.merit, error_message if lists.merit[lowest] < 0 else None


def _codes(columns: list[Coded]) -> Array:
    """Return one code per row, equal for equal rows; -1 if any value is missing."""
    return joined(columns, with_values=False).codes


def _finite(long: LongTable, column: Any, rows: Array) -> Array:
    """Return some rows of a column as floats, and refuse any that is not finite."""

    def where(entry: int) -> str:
        return f"{long.where(rows[entry])} in column {column.name!r},"

    numbers = as_numbers(column[rows], [], where)
    if (bad_entries := np.flatnonzero(~np.isfinite(numbers))).size:
        raise ValueError(
            f"{where(bad_entries[0])} has {numbers[bad_entries[0]]}, where a finite "
            "number is needed."
        )
    return numbers


def _weights(weights: Any, names: list[Any]) -> Array:
    """Return the weight of each member in `names`; all 1 if `weights` is None."""
    if weights is not None:
        if not isinstance(weights, Mapping) and not hasattr(weights, "iloc"):
            raise ValueError(
                f"weights must be a dict by name, for the members {names[:12]}."
            )
        # A member may have skipped all of these samples.
        weights = {name: weight for name, weight in weights.items() if name in names}
    return member_weights(weights, names, (len(names),))[:, 0]
