"""Warn of evidence from which a combiner would learn the wrong thing."""

from typing import Any

import numpy as np

from ..._ballots import Ballots
from ..._ballots.operations import (
    bytes_per_sample,
    choices_of,
    holds_labels,
    in_chunks,
    origin_of,
)
from ..._utils.checks import warn
from ..._utils.data import fixed_sample, row_keys
from ..._utils.labels import listing
from ..._utils.statistics import standard_error
from ..._utils.types import Array, Data
from .evidence import Evidence, affordable_rows

# The checks of members look at no more rows than this.
_MOST_ROWS = 5000
# With fewer rows than these, the finding could well be chance.
_ROWS_FOR_CHANCE, _ROWS_FOR_COPIES, _ROWS_FOR_FLAWLESS = 10, 20, 100
_MOST_ARE_COPIES = 0.8


def check_evidence(evidence: Evidence, fitted_elsewhere: Array | None = None) -> None:
    """Run every check, unless these ballots are part of some that have had them.

    `fitted_elsewhere` marks the members that may have seen the rows; by default all.
    An ensemble says which, and looks for copies in all of its X with `warn_of_copies`.
    """
    ballots = evidence.ballots
    if origin_of(ballots).checked:
        return
    if fitted_elsewhere is None:
        fitted_elsewhere = np.full(ballots.shape[0], not origin_of(ballots).out_of_fold)
        if evidence.groups is None and (X := _rows_behind(evidence)) is not None:
            warn_of_copies(X, evidence.y)
    rows = np.flatnonzero(ballots.total_weight)
    if evidence.groups is not None:  # the tests need independent rows
        rows = rows[np.unique(evidence.groups[rows], return_index=True)[1]]
    n_rows = min(_MOST_ROWS, affordable_rows(bytes_per_sample(ballots)))
    sample = evidence.take(rows[fixed_sample(len(rows), n_rows)])
    _warn_if_worse_than_chance(sample)
    _warn_if_flawless(sample, fitted_elsewhere)


def _warn_if_worse_than_chance(evidence: Evidence) -> None:
    """Warn if a class gets less support where it is true than it gets overall."""
    if len(evidence.truth) < _ROWS_FOR_CHANCE:
        return
    mean = np.vstack([c.mean_of(_bounded_scores) for c in in_chunks(evidence.ballots)])
    against_truth = (mean.mean(axis=0) - mean)[np.arange(len(mean)), evidence.truth]
    if against_truth.mean() <= 4 * standard_error(against_truth) + 1e-12:
        return
    cause = (
        "Check which class each column is about (positive=, classes=), and that y is "
        "in the order of the samples."
        if origin_of(evidence.ballots).saved
        else "That happens when a fold lacks in training what it has in testing, as "
        "with LeaveOneOut: use stratified folds. A frozen member may know other labels."
    )
    start = "The members are worse than chance"
    warn(
        f"{start}: they favour wrong classes more than chance would. A combiner may "
        f"learn to ignore them, or invert the votes. {cause} {_to_silence(start)}"
    )


def _bounded_scores(ballots: Ballots) -> Array:
    return ballots.scores.clip(-1e9, 1e9)


def _warn_if_flawless(evidence: Evidence, suspects: Array) -> None:
    """Warn if a suspect is never wrong, while sound members often are."""
    if not suspects.any() or len(evidence.truth) < _ROWS_FOR_FLAWLESS:
        return
    choices = choices_of(evidence.ballots)
    n_votes = (choices >= 0).sum(axis=1)
    n_wrong = n_votes - (choices == evidence.truth).sum(axis=1)
    error = n_wrong / n_votes.clip(1)
    by_guessing = 1 - np.bincount(evidence.truth).max() / len(evidence.truth)
    sound = (n_wrong > 0) & (error < 0.9 * by_guessing)
    # A forest may miss a few of its own rows, so "flawless" allows 1 in 200.
    nearly_flawless = (error <= 0.005) & (n_votes == len(evidence.truth))
    sound &= ~(nearly_flawless & suspects)
    if not sound.any():
        return
    far_ahead = np.maximum(30 * n_wrong, 5) <= np.median(n_wrong[sound])
    if not (flawless := suspects & nearly_flawless & far_ahead).any():
        return
    names = listing([repr(name) for name in evidence.ballots.members[flawless]])
    start = "A member is flawless"
    warn(
        f"{start} on these rows, or nearly, while others err on "
        f"{np.median(error[sound]):.0%} of them: {names}. If it was fitted on them, "
        "the combiner will trust it too much. Use rows that are new to every member. "
        f"{_to_silence(start)}"
    )


def _to_silence(start: str) -> str:
    return (
        f"If the data really is so, call warnings.filterwarnings('ignore', {start!r})."
    )


def warn_of_copies(X: Data, y: Array | None) -> None:
    """Warn if nearly all rows, of any one class, have a copy. Groups would say so."""
    keys = row_keys(X)
    labels, truth = np.unique(
        np.zeros(len(keys)) if y is None else y, return_inverse=True
    )
    distinct, counts = np.unique(np.c_[keys, truth], return_counts=True, axis=0)
    if len(counts) < _ROWS_FOR_COPIES:  # so few kinds of row repeat by nature
        return
    # Coarse features repeat by nature too, but then in rows of different classes.
    _, kind, n_classes = np.unique(distinct[:, 0], False, True, True)
    # For each class, and last for all together: the rows, and those of two sorts.
    n_rows, n_repeated, n_in_several_classes = (
        np.r_[np.bincount(distinct[:, 1], weight), weight.sum()]
        for weight in (counts, counts * (counts > 1), counts * (n_classes[kind] > 1))
    )
    copied = (n_repeated >= _MOST_ARE_COPIES * n_rows) & (
        2 * n_in_several_classes < n_rows
    )
    copied &= n_rows >= _ROWS_FOR_COPIES
    if not copied.any():
        return
    where = "" if copied[-1] else f" of the class {labels.tolist()[copied.argmax()]!r}"
    warn(
        f"Nearly all rows{where} are copies of other rows, as after oversampling. A "
        "copy is no new evidence, so what is learnt or promised will be too hopeful. "
        "Give copies the same number in groups=, or oversample inside the members. If "
        "the rows really are independent, pass groups=np.arange(n_samples)."
    )


def _rows_behind(evidence: Evidence) -> Any:
    """Return what tells samples apart: their features, or else their ballots.

    Coarse ballots, such as labels, are equal for different samples, and give None.
    """
    ballots = evidence.ballots
    if ballots.features is not None or holds_labels(ballots):
        return ballots.features
    chunks = (chunk.scores.swapaxes(0, 1) for chunk in in_chunks(ballots))
    keys = np.concatenate(list(map(row_keys, chunks)))
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    n_pairs = len(np.unique(np.c_[keys, evidence.truth], axis=0))
    # Equal ballots on different samples would often differ in their true class.
    one_class_each = len(first) >= 0.99 * n_pairs
    is_fine = len(first) >= _ROWS_FOR_COPIES and one_class_each
    # Sure members give many rows one ballot: it is the other ballots that tell.
    repeated_by_class = np.bincount(evidence.truth[first], counts > 1)
    distinct_by_class = np.bincount(evidence.truth[first])
    repeats = repeated_by_class >= np.maximum(0.75 * distinct_by_class, 10)
    return keys[:, None] if is_fine and repeats.any() else None
