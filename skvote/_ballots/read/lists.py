"""Read a long table in which each sample has its own candidates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.checks import check_option
from ..._utils.labels import N_SHOWN
from ..._utils.types import Array
from .frames import (
    Factorized,
    as_numbers,
    combine_columns,
    combined_codes,
    first_occurrences,
)
from .labels import resolve_ambiguous_labels
from .long_table import LongTable
from .matching import aligned_member_weights
from .options import ReadOptions


class CandidateLists(NamedTuple):
    """The votes of a long table, sorted by sample and member.

    The arrays from `sample` to `row` have one entry per vote.
    """

    sample: Array  # sample, member and label are positions among the sorted values
    member: Array
    label: Array
    # The score, or minus the rank, so that higher is better; 0 with neither.
    preference: Array
    weight: Array  # the member's
    row: Array  # in the table
    long: LongTable
    names: Array  # of the members

    def describe(self, entry: int) -> str:
        """Return the member, sample and label of the vote at index `entry`, as text."""
        row = self.row[entry]
        cells = [column.values.item(column.codes[row]) for column in self.long.label]
        label = cells[0] if len(cells) == 1 else cells
        return f"{self.long.describe_row(row)} lists {label!r}"

    def frame(self, entries: Array, place: Array, support: Array) -> Any:
        """Build the result of `fuse`, in the input's frame library, sorted by sample.

        The arguments have one element per candidate, and so per row of the result:
        the index of a vote for it, its place and its support. A sample with no
        candidate gets one row, with a null label, place 1 and support 0.
        """
        sample_of_row = combined_codes(self.long.sample)
        n_samples = sample_of_row.max() + 1
        is_unanswered = np.ones(n_samples, dtype=bool)
        is_unanswered[self.sample[entries]] = False
        unanswered_rows = first_occurrences(sample_of_row, n_samples)[is_unanswered]
        rows = np.r_[self.row[entries], unanswered_rows]
        order = np.argsort(sample_of_row[rows], kind="stable")
        rows = rows[order]
        new_columns = {
            "place": np.r_[place, np.ones(len(unanswered_rows), int)][order],
            "support": np.r_[support, np.zeros(len(unanswered_rows))][order],
        }
        has_no_label = order >= len(entries)  # the unanswered rows were appended last
        return _result_frame(self.long, rows, has_no_label, new_columns)


def _result_frame(
    long: LongTable, rows: Array, has_no_label: Array, new_columns: dict[str, Array]
) -> Any:
    """Return a native frame of the table's sample and label columns at `rows`.

    Labels are null where `has_no_label`. `new_columns` are appended, by name.
    """
    names = [*long.names["sample"], *long.names["label"]]
    if clashing_names := new_columns.keys() & set(names):
        raise ValueError(
            f"The result has its own column {clashing_names.pop()!r}; rename yours."
        )
    columns = []
    for name, factorized in zip(names, [*long.sample, *long.label], strict=True):
        column = _take_cells(long.table.levels_and_columns[name], factorized, rows)
        if name in long.names["label"] and has_no_label.any():
            column = _with_nulls(column, has_no_label)
        columns.append(column)
    backend = columns[-1].implementation
    columns += [
        nw.new_series(name, values, backend=backend)
        for name, values in new_columns.items()
    ]
    # Unlike `from_dict`, this keeps time zones.
    frames = [column.to_frame() for column in columns]
    return nw.concat(frames, how="horizontal").to_native()


def _take_cells(
    column: nw.Series[Any], factorized: Factorized, rows: Array
) -> nw.Series[Any]:
    """Return a column's cells at `rows`, with one spelling for each value.

    `factorized` is the same column with spelling variants merged. Each value is copied
    from its first row, which keeps the column's dtype.
    """
    # The caller nulls the cells that are missing. Until then, any value stands in.
    if not len(factorized.values):
        return nw.maybe_reset_index(column[rows])
    codes = factorized.codes[rows].clip(min=0)
    cells = column[factorized.first_rows()[codes]]
    if cells.dtype.is_float() and factorized.values.dtype.kind == "i":
        cells = cells.cast(nw.Int64)  # undo the cast that nulls caused
    return nw.maybe_reset_index(cells)


def _with_nulls(column: nw.Series[Any], is_null: Array) -> nw.Series[Any]:
    """Put nulls into a series, without turning its integers into floats."""
    if column.is_null().all():  # polars then has no type to work with
        return column
    native = column.to_native()
    # In pandas, integers and booleans need a nullable dtype first.
    if hasattr(native, "convert_dtypes") and native.dtype.kind in "iub":
        column = nw.from_native(native.convert_dtypes(), series_only=True)
    rows = np.flatnonzero(is_null).tolist()
    null_of_its_type = column.head(1).shift(1)  # a series of one null
    return column.scatter(rows, null_of_its_type[[0] * len(rows)])


def read_candidate_lists(
    long: LongTable, rank: Any, score: Any, weights: Any, missing: Any, match: Any
) -> CandidateLists:
    """Return a long table's weighted votes, sorted by sample and member.

    Rows with no label or zero weight are dropped. `rank` or `score` may name a column
    that orders each member's list. `weights` is a dict by member. `missing` lists the
    labels that mean no vote, and `match` says how to treat spelling variants.
    """
    if rank is not None and score is not None:
        raise ValueError("Give rank or score, not both: they could disagree.")
    if any(rank in names or score in names for names in long.names.values()):
        raise ValueError("rank and score must not name the column of another role.")
    sample = combined_codes(long.sample)
    members = combine_columns(long.member)
    options = ReadOptions(missing=missing, match=match)
    label_columns = [
        resolve_ambiguous_labels(column, options, long.describe_row, row_groups=sample)
        for column in long.label
    ]
    long = long._replace(label=label_columns)
    label = combined_codes(label_columns)
    weight = _weights_by_name(weights, members.values.tolist())[members.codes]
    rows = np.flatnonzero((label >= 0) & (weight > 0))
    # Sort by (sample, member), encoded as one integer.
    rows = rows[np.argsort((sample * len(members.values) + members.codes)[rows])]
    # A higher preference is better. Without rank or score, all votes are tied.
    if rank is not None:
        preference = -_finite_numbers(long, long.table.column(rank, "rank"), rows)
    elif score is not None:
        preference = _finite_numbers(long, long.table.column(score, "score"), rows)
    else:
        preference = np.zeros(len(rows))
    return CandidateLists(
        sample=sample[rows],
        member=members.codes[rows],
        label=label[rows],
        preference=preference,
        weight=weight[rows],
        row=rows,
        long=long,
        names=members.values,
    )


def scaled_scores(lists: CandidateLists, scale: str | None) -> tuple[Array, str | None]:
    """Return each vote's score under `scale`, and an error message or None.

    The message is for rules that need confidences. Scores cannot serve as such with no
    scale, nor with "raw" if one of them is negative.
    """
    if scale is not None:
        check_option(scale, "scale", ("minmax", "raw"))
    if scale == "minmax":
        return _minmax_scale_each_list(lists), None
    advice = (
        "Pass scale='minmax' to stretch each list from 0 to 1, or use a rule that "
        "needs only their order, such as 'rrf'."
    )
    if scale is None:
        return lists.preference, (
            "This rule compares the members' scores, which may be on different scales. "
            f"If they are on one, pass scale='raw'. {advice}"
        )
    lowest = int(lists.preference.argmin())
    error_message = f"{lists.describe(lowest)} with a negative score. {advice}"
    return lists.preference, error_message if lists.preference[lowest] < 0 else None


def _minmax_scale_each_list(lists: CandidateLists) -> Array:
    """Stretch each member's scores for a sample from 0 to 1; all 1 if they are tied."""
    # The votes are sorted, so a list starts wherever the sample or the member changes.
    changes = (np.diff(lists.sample) != 0) | (np.diff(lists.member) != 0)
    is_list_start = np.r_[True, changes]
    starts = np.flatnonzero(is_list_start)
    list_of_vote = is_list_start.cumsum() - 1
    low = np.minimum.reduceat(lists.preference, starts)[list_of_vote]
    high = np.maximum.reduceat(lists.preference, starts)[list_of_vote]
    spread = np.where(high > low, high - low, 1)
    return np.where(high > low, (lists.preference - low) / spread, 1.0)


def _finite_numbers(long: LongTable, column: nw.Series[Any], rows: Array) -> Array:
    """Return some `rows` of a column of `long` as floats; raise unless all finite."""

    def where(i: int) -> str:
        return f"{long.describe_row(rows[i])} in column {column.name!r},"

    numbers = as_numbers(column[rows], missing=[], where=where)
    if (not_finite := np.flatnonzero(~np.isfinite(numbers))).size:
        i = not_finite[0]
        raise ValueError(
            f"{where(i)} has {numbers[i]}, where a finite number is needed."
        )
    return numbers


def _weights_by_name(weights: Any, names: list[Any]) -> Array:
    """Return the weight of each member in `names`; all 1 if `weights` is None."""
    if weights is not None:
        is_dict_or_series = isinstance(weights, Mapping) or hasattr(weights, "iloc")
        if not is_dict_or_series:
            raise ValueError(
                f"weights must be a dict by name, for the members {names[:N_SHOWN]}."
            )
        # Ignore other names: a member may have skipped all of these samples.
        weights = {name: weight for name, weight in weights.items() if name in names}
    return aligned_member_weights(weights, names, shape=(len(names),))[:, 0]
