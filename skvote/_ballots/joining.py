"""Join the ballots of several members, batches or folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.labels import label_positions, union_of_labels
from .._utils.types import Array, Index
from .aligning import AlignedOutputs, Output
from .ballots import Ballots
from .parts import NO_FEATURES, Ids
from .storage.dense import DenseStorage


def join_members(groups: Sequence[Ballots]) -> Ballots:
    """Join the ballots that several groups of members cast on the same samples."""
    parts = [group._parts for group in groups]
    first, *others = parts
    storage = first.storage.join([part.storage for part in others], axis=0)
    members = np.concatenate([part.members for part in parts])
    # Keep a single column of weights, unless some group has one for each sample.
    n_columns = max(part.weights.shape[1] for part in parts)
    weights = np.vstack([group.weights[:, :n_columns] for group in groups])
    return Ballots(first._replace(storage=storage, members=members, weights=weights))


def join_samples(
    batches: Sequence[Ballots], features: Any, ids: Ids | None = None
) -> Ballots:
    """Join the same members' ballots on several batches of samples.

    `features` and `ids` are those of all the samples, and replace the batches' own.
    """
    parts = batches[0]._parts._replace(features=lambda: features, ids=ids)
    if len(batches) == 1:
        return Ballots(parts)
    later_storages = [batch._parts.storage for batch in batches[1:]]
    storage = parts.storage.join(later_storages, axis=1)
    weights = np.hstack([batch.weights for batch in batches])
    return Ballots(parts._replace(storage=storage, weights=weights))


def join_folds(
    folds: Sequence[Ballots],
    rows: Sequence[Index],
    n_samples: int,
    classes: Array | None = None,
) -> Ballots:
    """Merge the folds' ballots into one set on `n_samples` rows.

    `rows[i]` gives the rows of fold i. On each row, a member gets its mean scores and
    weight over the folds in which it voted, or weight 0 if there are none. Folds may
    have different classes; `classes` defaults to their union.
    """
    if classes is None:
        fold_classes = [fold.classes for fold in folds]
        classes = union_of_labels(fold_classes, "The folds' classes")
    n_members = folds[0].shape[0]
    weight_sums, n_votes = np.zeros((2, n_members, n_samples))
    for fold, fold_rows in zip(folds, rows, strict=True):
        weight_sums[:, fold_rows] += fold.weights
        n_votes[:, fold_rows] += fold.weights > 0
    parts = folds[0]._parts._replace(
        storage=_average_fold_scores(folds, rows, classes, n_votes),
        classes=classes,
        weights=weight_sums / n_votes.clip(1),
        features=NO_FEATURES,
        ids=None,
    )
    return Ballots(parts)


def _average_fold_scores(
    folds: Sequence[Ballots], rows: Sequence[Index], classes: Array, n_votes: Array
) -> DenseStorage:
    """Return each member's mean scores over the folds, in the columns of `classes`.

    `rows[i]` gives the rows of fold i. `n_votes`, of shape (n_members, n_samples),
    counts the folds in which each member voted on each row. If the folds rank classes
    by other values than their scores, such as margins, the result keeps those too.
    """
    n_members, n_samples = n_votes.shape
    aligned = AlignedOutputs(n_members, n_samples, classes)
    folds_overlap = n_votes.max() > 1
    for fold, fold_rows in zip(folds, rows, strict=True):
        columns = label_positions(fold.classes, classes, owner="y")
        rank_by = fold._parts.storage.order
        for member, scores in enumerate(fold.scores):
            member_rank_by = None if rank_by is None else rank_by[member]
            output = Output(columns, scores, member_rank_by)
            if folds_overlap:
                has_voted = fold.weights[member] > 0
                share = has_voted / n_votes[member, fold_rows].clip(1)
                aligned.add_share(member, output, fold_rows, share)
            else:
                aligned.add(member, output, fold_rows)
    return DenseStorage(aligned.scores, aligned.order)


def spread_over_all_rows(ballots: Ballots, rows: Array, n_samples: int) -> Ballots:
    """Spread ballots over `n_samples` rows. Nobody votes outside of `rows`."""
    if len(rows) == n_samples:
        return ballots
    return join_folds([ballots], [rows], n_samples)
