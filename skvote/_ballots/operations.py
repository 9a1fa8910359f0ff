"""What the rest of the package does with whole `Ballots`, and users need not."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from scipy.sparse import csr_array

from .._utils.labels import (
    check_same_names,
    is_among,
    label_positions,
    same_labels,
    union_of_labels,
)
from .._utils.limits import FLOAT64_BYTES
from .._utils.types import ALL, Array, Index
from .aligning import AlignedOutputs, Output
from .ballots import Ballots
from .facts import MemberFacts, OutputFormat, RowFacts, ScoreFacts
from .parts import NO_FEATURES, Ids, non_default_ids
from .points import Points
from .read import ReadOptions, member_weights, read_outputs
from .storage.dense import DenseStorage
from .storage.labels import LabelStorage


def as_ballots(
    outputs: Any,
    options: dict[str, Any],
    expected: Array | None = None,
    output_format: OutputFormat | None = None,
) -> Ballots:
    """Return `outputs` as `Ballots`, reading them unless they already are.

    `options` holds keyword arguments of `Ballots`; existing `Ballots` accept only new
    weights. A trained combiner passes its classes as `expected`, and as `output_format`
    how its training outputs were read, which supplies defaults for the options.
    """
    given = {name: value for name, value in options.items() if value is not None}
    weights = given.pop("weights", None)
    if unknown := given.keys() - ReadOptions._fields:
        raise TypeError(f"{sorted(unknown)} must be among {list(ReadOptions._fields)}.")
    if not isinstance(outputs, Ballots):
        read_options = ReadOptions(**given)
        parts = read_outputs(outputs, read_options, weights, expected, output_format)
        return Ballots(parts)
    if same_labels(given.get("classes"), outputs.classes):
        del given["classes"]  # repeating their own classes is harmless
    if given:
        raise ValueError(f"These Ballots are read already: give {list(given)} to them.")
    return outputs if weights is None else _with_user_weights(outputs, weights)


def _with_user_weights(ballots: Ballots, weights: Any) -> Ballots:
    """Return the ballots with a user's weights, aligned by id if their rows were."""
    # `with_weights` would take an array by position, which a join by id has changed.
    if (ids := ballots._parts.joined_by) is None:
        return ballots.with_weights(weights)
    aligned = member_weights(weights, ballots.members, ballots.shape, ids)
    is_one_per_member = aligned.shape[1] == 1
    return ballots.with_weights(aligned[:, 0] if is_one_per_member else aligned)


def without_absent_members(ballots: Ballots) -> Ballots:
    """Shrink label ballots to those who voted on each sample, renumbered from 0.

    A crowd's tensor then stays small, but member identities and weights are lost.
    Ballots of scores, and ballots with any zero weight, are returned unchanged.
    """
    parts = ballots._parts
    if not isinstance(parts.storage, LabelStorage) or not parts.weights.all():
        return ballots
    storage = parts.storage.without_absent_members()
    equal_weights = np.ones((storage.shape[0], 1))
    return Ballots(parts._replace(storage=storage, weights=equal_weights))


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
    """Join the same members' ballots on several batches of samples."""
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

    `rows[i]` gives the rows of fold i. A row in several folds gets their mean. Folds
    may have different classes; `classes` defaults to their union.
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
    counts the folds in which each member voted on each row.
    """
    n_members, n_samples = n_votes.shape
    aligned = AlignedOutputs(n_members, n_samples, classes)
    folds_overlap = n_votes.max() > 1
    for fold, fold_rows in zip(folds, rows, strict=True):
        columns = label_positions(fold.classes, classes, "y")
        order = fold._parts.storage.order
        for member, scores in enumerate(fold.scores):
            output = Output(columns, scores, None if order is None else order[member])
            if folds_overlap:
                share = (fold.weights[member] > 0) / n_votes[member, fold_rows].clip(1)
                aligned.add_share(member, output, fold_rows, share)
            else:
                aligned.add(member, output, fold_rows)
    return DenseStorage(aligned.scores, aligned.order)


def spread_over_all_rows(ballots: Ballots, rows: Array, n_samples: int) -> Ballots:
    """Spread ballots over `n_samples` rows. Nobody votes outside of `rows`."""
    if len(rows) == n_samples:
        return ballots
    return join_folds([ballots], [rows], n_samples)


def with_features_and_ids(ballots: Ballots, features: Any, ids: Ids | None) -> Ballots:
    """Return the same ballots, with these features and ids."""
    return Ballots(ballots._parts._replace(features=lambda: features, ids=ids))


def pad_with_absent_members(
    ballots: Ballots, members: Array, positions: Array
) -> Ballots:
    """Expand pruned members' ballots to all `members`, giving the others weight 0.

    `positions` gives the index in `members` of each member that has ballots.
    """
    if ballots.shape[0] != len(positions):
        raise ValueError(
            f"This combiner was pruned to {len(positions)} members, but these ballots "
            f"have {ballots.shape[0]}."
        )
    names = members[positions]
    present = in_training_order(ballots, names, ballots.classes, owner="The combiner")
    parts = present._parts
    _, n_samples, n_classes = present.shape
    scores = np.full((len(members), n_samples, n_classes), 1 / n_classes)
    scores[positions] = present.scores
    weights = np.zeros((len(members), n_samples))
    weights[positions] = present.weights
    order = None
    if parts.storage.order is not None:  # values, such as margins, to rank by instead
        order = scores.copy()
        order[positions] = parts.storage.order
    storage = DenseStorage(scores, order)
    return Ballots(parts._replace(storage=storage, members=members, weights=weights))


def ranked_class_mask(ballots: Ballots) -> Any:
    """Return a mask of the classes that each ballot ranks, or True if all are."""
    order = ballots._parts.storage.order
    return True if order is None else order > -np.inf


def in_chunks(ballots: Ballots, duels: bool = False) -> Iterable[Ballots]:
    """Split ballots by sample into chunks that are small enough to count at once.

    With `duels`, leave room for an (n_classes, n_classes) table for each sample.
    """
    if ballots.shape[1] == 1:
        return [ballots]
    chunks = ballots._parts.storage.chunks(duels)
    return [ballots] if len(chunks) == 1 else map(ballots.take, chunks)


def merge_equal_ballots(ballots: Ballots) -> Ballots:
    """Merge identical ballots by adding their weights, if the storage supports it.

    Totals are unchanged, but merged ballots no longer correspond to member names.
    """
    storage, weights = ballots._parts.storage.merge_equal(ballots.weights)
    if storage is ballots._parts.storage:
        return ballots
    return Ballots(ballots._parts._replace(storage=storage, weights=weights))


def approximate_total_of(ballots: Ballots, points: Points) -> Array:
    """Return ``ballots.total_of(points)``, to the precision of float32 at least."""
    return ballots._parts.storage.approximate_total_of(points, ballots)


def rank_in_advance(ballots: Ballots) -> None:
    """Compute and cache the ranks, so that subsets taken later reuse them."""
    if isinstance(ballots._parts.storage, DenseStorage):
        _ = ballots.places


def sample_ids_of(ballots: Ballots) -> Ids | None:
    """Return the samples' ids; None if they have only positions."""
    return non_default_ids(ballots._parts.ids)


def member_facts(ballots: Ballots) -> MemberFacts:
    """Return what is known about the members."""
    return ballots._parts.member_facts


def row_facts(ballots: Ballots) -> RowFacts:
    """Return what is known about the samples."""
    return ballots._parts.row_facts


def score_facts(ballots: Ballots) -> ScoreFacts:
    """Return what is known about the scores."""
    return ballots._parts.score_facts


def mean_weights(ballots: Ballots) -> Array:
    """Return each member's mean weight over the samples on which it is present."""
    n_votes = np.count_nonzero(ballots.weights, axis=1)
    return ballots.weights.sum(axis=1) / n_votes.clip(1)


def bytes_per_sample(ballots: Ballots) -> int:
    """Return the memory that one sample's ballots and weights take."""
    return ballots._parts.storage.bytes_per_sample + FLOAT64_BYTES * ballots.shape[0]


def holds_labels(ballots: Ballots) -> bool:
    """Return True if the ballots were read from labels."""
    return isinstance(ballots._parts.storage, LabelStorage)


def member_names_of(ballots: Ballots) -> Array | None:
    """Return the members' names; None if they have only positions."""
    return ballots.members if member_facts(ballots).are_named else None


def in_training_order(
    ballots: Ballots,
    names: Array | None,
    classes: Array,
    owner: str,
    may_lack_members: bool = False,
) -> Ballots:
    """Reorder members and classes to match those that a combiner was trained on.

    Label ballots gain the classes that nobody chose. Missing members are added as
    absent for a long table, or if `may_lack_members`. Errors call the combiner `owner`.
    """
    parts = ballots._parts
    if names is None or member_names_of(ballots) is None:
        names = parts.members  # match the members by position
    present, wanted = parts.members.tolist(), names.tolist()
    if present == wanted and same_labels(parts.classes, classes):
        return ballots
    may_be_absent = may_lack_members or parts.member_facts.silent_ones_are_omitted
    optional_members = wanted if may_be_absent else []
    requirement = f"{owner} needs the members that it was trained on"
    check_same_names([*present, *optional_members], wanted, requirement)
    member_positions = label_positions(parts.members, names, "The ballots")
    if holds_labels(ballots):
        return _reindex_label_ballots(ballots, names, member_positions, classes)
    return _reorder_classes(ballots.take_members(member_positions.argsort()), classes)


def _reindex_label_ballots(
    ballots: Ballots, names: Array, member_positions: Array, classes: Array
) -> Ballots:
    """Spread label ballots over the members `names` and over `classes`.

    `member_positions` is each present member's index in `names`. The rest cast no vote.
    """
    parts = ballots._parts
    class_columns = label_positions(parts.classes, classes, "The table")
    weights = np.ones((len(names), parts.weights.shape[1]))
    weights[member_positions] = parts.weights
    shape = len(names), ballots.shape[1], len(classes)
    labels = cast(LabelStorage, parts.storage)
    storage = labels.reindex(member_positions, class_columns, shape)
    return Ballots(
        parts._replace(storage=storage, classes=classes, members=names, weights=weights)
    )


def _reorder_classes(ballots: Ballots, classes: Array) -> Ballots:
    """Put the columns of scores in the order of `classes`, if those are their labels.

    Ballots on any other set of classes are returned unchanged.
    """
    if same_labels(ballots.classes, classes) or set(ballots.classes) != set(classes):
        return ballots
    # Joining a single fold only moves its columns, but drops the features and ids.
    ordered = join_folds([ballots], [ALL], ballots.shape[1], classes)
    return with_features_and_ids(ordered, ballots.features, ballots._parts.ids)


def with_member_facts(ballots: Ballots, **facts: Any) -> Ballots:
    """Return the same ballots, with some fields of their `MemberFacts` changed."""
    changed = member_facts(ballots)._replace(**facts)
    return Ballots(ballots._parts._replace(member_facts=changed))


def with_row_facts(ballots: Ballots, **facts: Any) -> Ballots:
    """Return the same ballots, with some fields of their `RowFacts` changed."""
    changed = row_facts(ballots)._replace(**facts)
    return Ballots(ballots._parts._replace(row_facts=changed))


def with_score_facts(ballots: Ballots, **facts: Any) -> Ballots:
    """Return the same ballots, with some fields of their `ScoreFacts` changed."""
    changed = score_facts(ballots)._replace(**facts)
    return Ballots(ballots._parts._replace(score_facts=changed))


def vote_matrices(ballots: Ballots) -> tuple[csr_array, csr_array]:
    """Return present members' first choices, unweighted and weighted.

    Both are sparse, with a row per sample and the column member * n_classes + class.
    """
    storage = ballots._parts.storage
    n_members, n_samples, n_classes = ballots.shape
    if isinstance(storage, LabelStorage):
        member, sample, label = storage.positions()
        share = storage.votes.data
        weighted = storage.weighted_shares(ballots._parts.weights)
    else:
        member, sample, label = np.nonzero(ballots.first_choices)
        share = ballots.first_choices[member, sample, label]
        weighted = share * ballots.weights[member, sample]
    cells = sample, member * n_classes + label
    shape = n_samples, n_members * n_classes
    unweighted_matrix = csr_array((share * (weighted > 0), cells), shape)
    return unweighted_matrix, csr_array((weighted, cells), shape)


def top_class_indices(ballots: Ballots) -> Array:
    """Return each member's top class index, or -1 if absent: (n_members, n_samples)."""
    signed_dtype = np.min_scalar_type(-ballots.shape[2])
    by_chunk = []
    for chunk in in_chunks(ballots):
        top_class = chunk.sort_keys.argmax(axis=2)
        by_chunk.append(np.where(chunk.weights > 0, top_class, -1).astype(signed_dtype))
    return np.hstack(by_chunk)


def with_classes(ballots: Ballots, classes: Array) -> Ballots:
    """Re-index label ballots to `classes`, which must include every voted label."""
    parts = ballots._parts
    n_members, n_samples, n_old_classes = ballots.shape
    # A dropped class has no votes to move, so its new column is left at 0.
    new_columns = np.zeros(n_old_classes, np.intp)
    is_kept = is_among(parts.classes, classes)
    new_columns[is_kept] = label_positions(parts.classes[is_kept], classes, "The table")
    shape = n_members, n_samples, len(classes)
    labels = cast(LabelStorage, parts.storage)
    storage = labels.reindex(np.arange(n_members), new_columns, shape)
    return Ballots(parts._replace(storage=storage, classes=classes))


def with_weight_factors(ballots: Ballots, factors: Array) -> Ballots:
    """Return the same ballots, with each member's weights times its factor."""
    weights = ballots._parts.weights * factors[:, None]
    return Ballots(ballots._parts._replace(weights=weights))
