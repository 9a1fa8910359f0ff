"""Notice equal rows under an error guarantee, after oversampling, or as counts.

Apart from these three cases, rows are taken to be independent unless `groups` is given.

X cannot show whether equal rows are copies, or will recur in new data. So where the
difference matters, the user is asked.
"""

import numpy as np

from ..._ballots.row_hashes import row_hashes
from ..._utils.types import Array, Data

_MAX_REPEATED_SHARE_UNDER_GUARANTEE = 0.25
# Oversampling leaves the original majority class with under this share of repeats.
_MAX_REPEATED_SHARE_OF_MAJORITY = 0.05
# Oversampling evens out the classes, so any class this near the largest in size
# may be the original majority.
_NEARLY_LARGEST = 0.9
# A few repeats are no sign of oversampling.
_MIN_OVERSAMPLED_ROWS = 20
_ADVICE_ON_GROUPS = (
    "If they are copies, as after a join, pass groups= with one value for all copies "
    "of a row. If such rows will also recur in new data, pass groups=np.arange({})."
)


def first_equal_row(X: Data, y: Array | None = None) -> Array:
    """Return for each row the index of the first with the same X and, if given, y."""
    hashes = row_hashes(X)
    if y is not None:  # adding the class number tells equal rows of two classes apart
        hashes += np.unique(y, return_inverse=True)[1].astype(np.uint64)
    _, first, hash_index = np.unique(hashes, return_index=True, return_inverse=True)
    return first[hash_index]


def refuse_repeats_under_guarantee(X: Data, y: Array) -> None:
    """Raise if too many rows are duplicates for an error guarantee to hold."""
    first = first_equal_row(X, y)
    share = np.mean(first != np.arange(len(first)))
    if share > _MAX_REPEATED_SHARE_UNDER_GUARANTEE:
        raise ValueError(
            f"{share:.0%} of the rows repeat an earlier one, and a promised error rate "
            f"needs independent rows. {_ADVICE_ON_GROUPS.format(len(first))}"
        )


def refuse_oversampled(X: Data, y: Array) -> None:
    """Raise if a class looks oversampled, since held-out rows would then be copies.

    The sign is a class of mostly repeated rows beside a large class with almost none.
    """
    labels, truth, sizes = np.unique(y, return_inverse=True, return_counts=True)
    first = first_equal_row(X, truth)
    n_copies = np.bincount(first)[first]  # of each row, itself included
    # From here on, each array has a value per class.
    n_repeated = np.bincount(truth, weights=n_copies > 1)
    max_copies = np.zeros_like(sizes)
    np.maximum.at(max_copies, truth, n_copies)
    repeated_shares = n_repeated / sizes
    # A class's commonest row is left out, since one row may recur naturally.
    has_many_repeats = n_repeated - max_copies >= _MIN_OVERSAMPLED_ROWS
    is_oversampled = (repeated_shares > 0.5) & has_many_repeats
    is_large = sizes >= _NEARLY_LARGEST * sizes.max()
    is_original = is_large & (repeated_shares < _MAX_REPEATED_SHARE_OF_MAJORITY)
    if is_oversampled.any() and is_original.any():
        oversampled_class = is_oversampled.argmax()
        raise ValueError(
            f"{repeated_shares[oversampled_class]:.0%} of the rows of class "
            f"{labels.tolist()[oversampled_class]!r} "
            "are repeats, and hardly any of another, large class are, as after "
            "oversampling. Held-out rows would then not be new to the members. Fit on "
            "the original rows, with stratify='balanced' in a bag or a forest, or with "
            f"the combiner Decide. Or state what the rows are. "
            f"{_ADVICE_ON_GROUPS.format(len(y))}"
        )


def groups_of_count_table(X: Data, y: Array) -> Array | None:
    """Return an id per distinct row of X if the data is a table of counts, else None.

    In such a table, rows of X repeat, but only with different labels. A member trained
    on one copy would vote against a held-out copy, so the copies must stay together.
    """
    rows, first = np.arange(len(y)), first_equal_row(X)
    if (first == rows).all():  # no row repeats
        return None
    if (first_equal_row(X, y) != rows).any():  # a row repeats with the same label
        return None
    return np.unique(first, return_inverse=True)[1]
