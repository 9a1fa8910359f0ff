"""Put y, weights, costs and priors in order: by label if they have labels."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from ..._utils.checks import check_weights
from ..._utils.data import is_frame
from ..._utils.labels import N_SHOWN, check_same_names, check_target
from ..._utils.types import Array
from ..parts import Ids, index_of, non_default_ids
from .frames import Table, as_objects, factorize, restore_integers, take_or_none
from .rows import ids_from_columns
from .spelling import normalised_texts, parse_bools_or_ints


def align_by_label(
    values: Any, keys: Ids | list[Any] | None, name: str, needs_ids: bool = False
) -> Any:
    """Reorder a dict, Series or frame to follow `keys`; pass unlabelled values through.

    If `keys` is a list, such as members or classes, every key needs a value. If it is
    the samples' `Ids`, an id without a value gets None. If it is None, nothing is
    reordered. With `needs_ids`, unlabelled values raise. Errors call the values `name`.
    """
    # A frame is aligned by its id columns, or else treated as its one Series.
    if is_frame(values) and not isinstance(keys, list):
        table = Table.from_native(values, name)
        column = _value_column_name(table, keys.names if keys else ())
        if keys is not None and len(table.columns) > 1:  # the others hold the ids
            ids, rows = ids_from_columns(table, list(keys.names))
            cells = factorize(table.columns[column][rows]).decode()
            return _reorder_by_keys(cells, ids, keys, name)
        values = table.columns[column].to_native()
    if keys is None:
        return values
    if isinstance(values, Mapping):
        dict_keys = Ids(as_objects(values))
        return _reorder_by_keys(as_objects(values.values()), dict_keys, keys, name)
    index = index_of(values) if getattr(values, "ndim", 0) == 1 else None
    if needs_ids and values is not None:
        assert isinstance(keys, Ids)
        _check_index_holds_ids(index, keys, name)
    if index is None or not _must_align_by_index(index, keys, name):
        return values
    return _reorder_by_keys(as_objects(values.tolist()), index, keys, name)


def _check_index_holds_ids(index: Ids | None, ids: Ids, name: str) -> None:
    """Raise unless `index`, that of the argument `name`, holds the samples' `ids`."""
    if index is not None:
        if index.names == ids.names:
            return
        # An unnamed index that merely counts the rows may equal the ids by chance.
        if non_default_ids(index) and index.keys() == ids.keys():
            return
    names = list(ids.names)
    raise ValueError(
        f"These ballots were joined by {names}, so their rows may not be in "
        f"the order of {name}. Give {name} with its ids: as a frame of {names} "
        "and one other column, as a Series whose index has that name, or as a dict."
    )


def _value_column_name(table: Table, id_columns: Container[Any]) -> Any:
    """Return the name of a table's only column besides `id_columns`."""
    names = list(table.columns_except(id_columns))
    if len(names) != 1:
        raise ValueError(
            f"{table.owner} must have one column besides any ids, but has "
            f"{names[:N_SHOWN]}. To match it by ids, read the outputs with sample=, "
            "and name its ids as the first member does."
        )
    return names[0]


def _must_align_by_index(index: Ids, keys: Ids | list[Any], name: str) -> bool:
    """Return True if a Series must be reordered by its `index` to follow `keys`.

    False means that it goes by position. If both are plausible, raise an error about
    the argument `name`.
    """
    index_keys = index.keys()
    wanted = keys if isinstance(keys, list) else keys.keys()
    if index_keys == wanted:
        return False
    is_default_index = non_default_ids(index) is None
    if isinstance(keys, list):  # members or classes
        holds_keys = not is_default_index
    else:  # the samples' ids
        holds_keys = index.names == keys.names
        # An unnamed index counts only if the lengths rule out positions.
        if None in index.names:
            holds_keys &= len(index_keys) != len(wanted) and not is_default_index
    if holds_keys:
        return True
    # An index that resembles the keys may still have been meant as such.
    shared_keys = set(normalised_texts(index_keys)) & set(normalised_texts(wanted))
    if len(shared_keys) == len(index_keys) or (shared_keys and not is_default_index):
        # For a list of keys, an index with any name would do.
        axis_names = ["name"] if isinstance(keys, list) else list(keys.names)
        renaming = f"{name}.rename_axis({axis_names})"
        suggestion = "a dict" if None in axis_names else renaming
        raise ValueError(
            f"{name} could be matched by its index, or by position. For the index, "
            f"pass {suggestion}; for positions, pass {name}.to_numpy()."
        )
    return False


def _reorder_by_keys(
    values: Array, index: Ids, keys: Ids | list[Any], name: str
) -> Any:
    """Return `values`, which `index` labels, in the order of `keys`.

    A list of keys must match the index exactly. With the samples' `Ids`, an id without
    a value gets None. Errors call the values `name`.
    """
    index_keys = index.keys()
    wanted = keys if isinstance(keys, list) else keys.keys()
    # Headers read from a file are text, so try parsing them as integers or booleans.
    if not set(index_keys) & set(wanted):
        index_keys = parse_bools_or_ints(index_keys)
    row_of = {key: row for row, key in enumerate(index_keys)}
    if len(row_of) < len(index_keys):
        raise ValueError(f"{name} must have each label or id at most once.")
    if isinstance(keys, list):
        requirement = f"{name} must have one value for each of {keys[:N_SHOWN]}"
        check_same_names(index_keys, keys, requirement)
        return [values[row_of[key]] for key in keys]
    rows = np.array([row_of.get(key, -1) for key in wanted])
    if (rows < 0).all():
        raise ValueError(f"{name} has none of the samples' ids, such as {wanted[0]!r}.")
    return take_or_none(values, rows)


def aligned_member_weights(
    weights: Any, members: Any, shape: tuple[int, ...], joined_by: Ids | None = None
) -> Array:
    """Validate weights, and align them to `members` and to the ids `joined_by`.

    `joined_by` is None unless the ballots' rows were joined by id. `shape` is that of
    the ballots. The result has shape (n_members, 1) or (n_members, n_samples).
    """
    if is_frame(weights):
        raise ValueError("weights must be a list, an array, a dict or a Series.")
    if weights is None:
        weights = np.ones(shape[0])
    if not isinstance(weights, np.ndarray):
        weights = align_by_label(weights, list(members), "weights")
    may_have_ids = joined_by is not None and np.iterable(weights)
    if may_have_ids and any(map(np.iterable, weights)):  # a row of weights per member
        weights = [
            align_by_label(row, joined_by, "Each member's weights", needs_ids=True)
            for row in weights
        ]
    allowed_shapes = shape[:1], shape[:2]  # one weight per member, or per ballot
    return check_weights(weights, "weights", *allowed_shapes).reshape(shape[0], -1)


def align_square_table(table: Any, labels: list[Any], name: str) -> Any:
    """Reorder the rows and columns of a square table, such as costs, by `labels`.

    A table without labels is returned as it is. Errors call the table `name`.
    """
    if is_frame(table):
        return _align_square_frame(table, labels, name)
    rows = align_by_label(table, labels, name)
    if not isinstance(table, Mapping):
        return rows
    if not all(isinstance(row, Mapping) or index_of(row) for row in rows):
        raise ValueError(
            f"{name} names its rows, so it must name its columns too: "
            "{row: {column: value}}."
        )
    return [align_by_label(row, labels, f"Each row of {name}") for row in rows]


def _align_square_frame(frame: Any, labels: list[Any], name: str) -> Array:
    """Return the frame `name` as an array whose rows and columns follow `labels`."""
    columns = Table.from_native(frame, name).columns
    headers = list(columns)
    has_no_index = non_default_ids(index_of(frame)) is None
    if has_no_index and parse_bools_or_ints(headers) != parse_bools_or_ints(labels):
        raise ValueError(
            f"The rows of {name} have no labels, so its columns must be "
            f"{labels[:N_SHOWN]}, in that order; got {headers[:N_SHOWN]}. Or give it "
            "an index of labels."
        )
    by_header = {header: column.to_native() for header, column in columns.items()}
    ordered_columns = align_by_label(by_header, labels, name)
    with_ordered_rows = [
        align_by_label(column, labels, name) for column in ordered_columns
    ]
    return np.transpose(with_ordered_rows)


def known_labels(y: Any, sample: Any = None) -> tuple[Array, Array]:
    """Return the non-missing labels of `y`, and a mask of the rows that have one.

    If `y` is a frame, `sample` names its id columns, which are ignored.
    """
    if isinstance(y, Mapping):
        y = list(y.values())
    elif is_frame(y):
        table = Table.from_native(y, "y")
        if isinstance(sample, Mapping):  # y names its ids as the first member does
            sample = next(iter(sample.values()))
        y = table.columns[_value_column_name(table, table.as_names(sample))]
    if y is None or np.isscalar(y) or len(getattr(y, "shape", [1])) != 1:
        y = check_target(y)  # flattens a column vector, and refuses the rest
    labels = restore_integers(factorize(y), "y")
    is_known = labels.codes >= 0
    if not is_known.any():
        return labels.values, is_known  # an empty array of labels
    # Check each distinct label once, then expand to one label per known row.
    distinct_labels = check_target(labels.values.tolist())
    return distinct_labels[labels.codes[is_known]], is_known
