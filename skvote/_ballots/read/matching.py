"""Put y, weights, costs and priors in order: by label if they have labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._utils.checks import check_weights
from ..._utils.data import is_frame
from ..._utils.labels import check_same_names, check_target
from ..._utils.types import Array
from ..parts import Ids, index_of, non_default_ids
from .frames import Table, as_objects, coded, or_none, without_float_damage
from .labels import as_written, spellings
from .rows import ids_from_columns


def align_by_label(
    values: Any, keys: Ids | list[Any] | None, name: str, needs_ids: bool = False
) -> Any:
    """Reorder a dict, Series or frame to follow `keys`; pass unlabelled values through.

    If `keys` is a list, such as members or classes, every key needs a value. If it is
    the samples' `Ids`, an id without a value gets None. If it is None, nothing is
    reordered. With `needs_ids`, unlabelled values raise. Errors call the values `name`.
    """
    if is_frame(values) and not isinstance(keys, list):
        table = Table.of(values, name)
        column = _lone_column(table, keys.names if keys else ())
        if keys is not None and len(table.columns) > 1:
            ids, rows = ids_from_columns(table, list(keys.names))
            cells = coded(table.columns[column][rows]).cells()
            return _looked_up(cells, ids, keys, name)
        values = table.columns[column].to_native()
    if keys is None:
        return values
    if isinstance(values, Mapping):
        return _looked_up(
            as_objects(values.values()), Ids(as_objects(values)), keys, name
        )
    index = index_of(values) if getattr(values, "ndim", 0) == 1 else None
    if needs_ids and values is not None:
        assert isinstance(keys, Ids)
        # An unnamed index that merely counts the rows may equal the ids by chance.
        if index is None or not (
            index.names == keys.names
            or (non_default_ids(index) and index.keys() == keys.keys())
        ):
            names = list(keys.names)
            raise ValueError(
                f"These ballots were joined by {names}, so their rows may not be in "
                f"the order of {name}. Give {name} with its ids: as a frame of {names} "
                "and one other column, as a Series whose index has that name, or as a "
                "dict."
            )
    if index is None or not _is_labelled(index, keys, name):
        return values
    return _looked_up(as_objects(values.tolist()), index, keys, name)


def _lone_column(table: Table, ids: Any) -> Any:
    """Return the name of a table's only column besides those in `ids`."""
    rest = [name for name in table.columns if name not in ids]
    if len(rest) != 1:
        raise ValueError(
            f"{table.owner} must have one column besides any ids, but has {rest[:12]}. "
            "To match it by ids, read the outputs with sample=, and name its ids as "
            "the first member does."
        )
    return rest[0]


def _is_labelled(index: Ids, keys: Ids | list[Any], name: str) -> bool:
    """Return True if a Series must be aligned by its index rather than by position.

    Raise if both are plausible.
    """
    index_keys = index.keys()
    is_default_index = non_default_ids(index) is None
    if isinstance(keys, list):
        wanted = keys
        is_named = not is_default_index
    else:
        wanted = keys.keys()
        is_named = index.names == keys.names
        # An unnamed index is trusted only if the lengths rule out positions.
        if None in index.names:
            is_named &= len(index_keys) != len(wanted) and not is_default_index
    if index_keys == wanted or is_named:
        return index_keys != wanted
    shared_keys = set(spellings(index_keys)) & set(spellings(wanted))
    if len(shared_keys) == len(index_keys) or (shared_keys and not is_default_index):
        names = getattr(keys, "names", ("name",))
        suggestion = "a dict" if None in names else f"{name}.rename_axis({list(names)})"
        raise ValueError(
            f"{name} could be matched by its index, or by position. For the index, "
            f"pass {suggestion}; for positions, pass {name}.to_numpy()."
        )
    return False


def _looked_up(values: Array, index: Ids, keys: Ids | list[Any], name: str) -> Any:
    """Return values, which are labelled by `index`, in the order of `keys`."""
    index_keys = index.keys()
    wanted = keys if isinstance(keys, list) else keys.keys()
    # Headers read from a file are text, so try parsing them as integers or booleans.
    if not set(index_keys) & set(wanted):
        index_keys = as_written(index_keys)
    row_of = {key: row for row, key in enumerate(index_keys)}
    if len(row_of) < len(index_keys):
        raise ValueError(f"{name} must have each label or id at most once.")
    if isinstance(keys, list):
        check_same_names(
            index_keys, keys, f"{name} must have one value for each of {keys[:12]}"
        )
        return [values[row_of[key]] for key in keys]
    rows = np.array([row_of.get(key, -1) for key in wanted])
    if (rows < 0).all():
        raise ValueError(f"{name} has none of the samples' ids, such as {wanted[0]!r}.")
    return or_none(values, rows)


def member_weights(
    weights: Any, members: Any, shape: tuple[int, ...], joined_by: Ids | None = None
) -> Array:
    """Validate weights, and align them to `members` and to the ids `joined_by`.

    The result has shape (n_members, 1) or (n_members, n_samples).
    """
    if is_frame(weights):
        raise ValueError("weights must be a list, an array, a dict or a Series.")
    if weights is None:
        weights = np.ones(shape[0])
    if not isinstance(weights, np.ndarray):
        weights = align_by_label(weights, list(members), "weights")
    if (
        joined_by is not None
        and np.iterable(weights)
        and any(map(np.iterable, weights))
    ):
        weights = [
            align_by_label(row, joined_by, "Each member's weights", needs_ids=True)
            for row in weights
        ]
    return check_weights(weights, "weights", shape[:1], shape[:2]).reshape(shape[0], -1)


def align_square_table(table: Any, labels: list[Any], name: str) -> Any:
    """Reorder the rows and columns of a square table, such as costs, by `labels`."""
    if is_frame(table):
        columns = Table.of(table, name).columns
        has_row_labels = non_default_ids(index_of(table)) is not None
        if not has_row_labels and as_written(list(columns)) != as_written(labels):
            raise ValueError(
                f"The rows of {name} have no labels, so its columns must be "
                f"{labels[:12]}, in that order; got {list(columns)[:12]}. Or give it "
                "an index of labels."
            )
        by_column = align_by_label(
            {header: column.to_native() for header, column in columns.items()},
            labels,
            name,
        )
        return np.transpose(
            [align_by_label(column, labels, name) for column in by_column]
        )
    rows = align_by_label(table, labels, name)
    if not isinstance(table, Mapping):
        return rows
    if not all(isinstance(row, Mapping) or index_of(row) for row in rows):
        raise ValueError(
            f"{name} names its rows, so it must name its columns too: "
            "{row: {column: value}}."
        )
    return [align_by_label(row, labels, f"Each row of {name}") for row in rows]


def known_labels(y: Any, sample: Any = None) -> tuple[Array, Array]:
    """Return the non-missing labels of `y`, and a mask of the rows that have one.

    If `y` is a frame, `sample` names its id columns, which are ignored.
    """
    if isinstance(y, Mapping):
        y = list(y.values())
    elif is_frame(y):
        table = Table.of(y, "y")
        id_columns = (
            next(iter(sample.values())) if isinstance(sample, Mapping) else sample
        )
        y = table.columns[_lone_column(table, table.names(id_columns))]
    if y is None or np.isscalar(y) or len(getattr(y, "shape", [1])) != 1:
        y = check_target(y)
    labels = without_float_damage(coded(y), "y")
    is_known = labels.codes >= 0
    if not is_known.any():
        return labels.values, is_known
    return check_target(labels.values.tolist())[labels.codes[is_known]], is_known
