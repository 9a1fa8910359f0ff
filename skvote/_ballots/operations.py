"""What the rest of the package does with whole `Ballots`, and users need not."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._utils.labels import (
    check_same_names,
    is_among,
    label_positions,
    same_labels,
    union_of_labels,
)
from .._utils.types import ALL, Array, Index
from .aligning import AlignedOutputs, Output
from .ballots import Ballots
from .facts import MemberFacts, OutputFormat, RowFacts, ScoreFacts
from .parts import Ids, non_default_ids
from .points import Points
from .read import ReadOptions, member_weights, read_outputs
from .storage.dense import DenseStorage
from .storage.labels import LabelStorage


def as_ballots(
    outputs: Any,
    options: dict[str, Any],
    expected: Any = None,
    output_format: OutputFormat | None = None,
) -> Ballots:
    """Return `outputs` as `Ballots`, reading them unless they already are.

    `options` holds keyword arguments of `Ballots`; existing `Ballots` accept only new
    weights. For `expected` and `output_format`, see `read_outputs`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    weights = options.pop("weights", None)
    if unknown := options.keys() - ReadOptions._fields:
        raise TypeError(f"{sorted(unknown)} must be among {list(ReadOptions._fields)}.")
    if not isinstance(outputs, Ballots):
        return Ballots(
            read_outputs(
                outputs, ReadOptions(**options), weights, expected, output_format
            )
        )
    if same_labels(options.get("classes"), outputs.classes):
        del options["classes"]
    if options:
        raise ValueError(
            f"These Ballots are read already: give {list(options)} to them."
        )
    if weights is None:
        return outputs
    if (ids := outputs._parts.joined_by) is not None:
        weights = member_weights(weights, outputs.members, outputs.shape, ids)
        weights = weights[:, 0] if weights.shape[1] == 1 else weights
    return outputs.with_weights(weights)


def without_absent_members(ballots: Ballots) -> Ballots:
    """Compact label ballots by dropping each sample's absent members.

    Member identities and weights are lost. Ballots of scores, and ballots with any zero
    weight, are returned unchanged.
    """
    parts = ballots._parts
    if not isinstance(parts.storage, LabelStorage) or not parts.weights.all():
        return ballots
    storage = parts.storage.packed()
    return Ballots(
        parts._replace(storage=storage, weights=np.ones((storage.shape[0], 1)))
    )


def join_members(groups: Sequence[Ballots]) -> Ballots:
    """Join the ballots that several groups of members cast on the same samples."""
    parts = [group._parts for group in groups]
    first, *others = parts
    storage = first.storage.join([part.storage for part in others], axis=0)
    members = np.concatenate([part.members for part in parts])
    width = max(part.weights.shape[1] for part in parts)
    weights = np.vstack([group.weights[:, :width] for group in groups])
    return Ballots(first._replace(storage=storage, members=members, weights=weights))


def join_samples(
    batches: Sequence[Ballots], features: Any, ids: Ids | None = None
) -> Ballots:
    """Join the same members' ballots on several batches of samples."""
    parts = batches[0]._parts._replace(features=lambda: features, ids=ids)
    if len(batches) == 1:
        return Ballots(parts)
    storage = parts.storage.join(
        [batch._parts.storage for batch in batches[1:]], axis=1
    )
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
        classes = union_of_labels(
            [fold.classes for fold in folds], "The folds' classes"
        )
    n_members = folds[0].shape[0]
    aligned = AlignedOutputs(n_members, n_samples, classes)
    weights, n_votes = np.zeros((2, n_members, n_samples))
    for fold, fold_rows in zip(folds, rows, strict=True):
        weights[:, fold_rows] += fold.weights
        n_votes[:, fold_rows] += fold.weights > 0
    folds_overlap = n_votes.max() > 1
    for fold, fold_rows in zip(folds, rows, strict=True):
        columns = label_positions(fold.classes, classes, "y")
        order = getattr(fold._parts.storage, "order", None)
        for member, scores in enumerate(fold.scores):
            output = Output(columns, scores, None if order is None else order[member])
            if folds_overlap:
                share = (fold.weights[member] > 0) / n_votes[member, fold_rows].clip(1)
                aligned.add_share(member, output, fold_rows, share)
            else:
                aligned.add(member, output, fold_rows)
    storage = DenseStorage(aligned.scores, aligned.order)
    weights = weights / n_votes.clip(1)
    parts = folds[0]._parts._replace(features=type(None), ids=None)
    return Ballots(parts._replace(storage=storage, classes=classes, weights=weights))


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
    ballots = in_training_order(
        ballots, members[positions], ballots.classes, "The combiner"
    )
    parts = ballots._parts
    _, n_samples, n_classes = ballots.shape
    scores = np.full((len(members), n_samples, n_classes), 1 / n_classes)
    scores[positions] = ballots.scores
    weights = np.zeros(scores.shape[:2])
    weights[positions] = ballots.weights
    order = None
    present_order = getattr(parts.storage, "order", None)
    if present_order is not None:
        order = scores.copy()
        order[positions] = present_order
    storage = DenseStorage(scores, order)
    return Ballots(parts._replace(storage=storage, members=members, weights=weights))


def ranked_class_mask(ballots: Ballots) -> Any:
    """Return a mask of the classes that each ballot ranks, or True if all are."""
    order = getattr(ballots._parts.storage, "order", None)
    return True if order is None else order > -np.inf


def in_chunks(ballots: Ballots, duels: bool = False) -> Iterable[Ballots]:
    """Split ballots by sample into chunks; `duels` allows for pairwise tables."""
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
    return ballots._parts.storage.rough_total_of(points, ballots)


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
    return ballots._parts.storage.bytes_per_sample + 8 * ballots.shape[0]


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
    parts: Any = ballots._parts
    if names is None or member_names_of(ballots) is None:
        names = parts.members
    present, wanted = parts.members.tolist(), names.tolist()
    if present == wanted and same_labels(parts.classes, classes):
        return ballots
    may_be_silent = may_lack_members or parts.member_facts.silent_ones_are_omitted
    optional_members = wanted if may_be_silent else []
    requirement = f"{owner} needs the members that it was trained on"
    check_same_names([*present, *optional_members], wanted, requirement)
    member_positions = label_positions(parts.members, names, "The ballots")
    if not holds_labels(ballots):
        ballots = ballots.take_members(member_positions.argsort())
        if same_labels(parts.classes, classes) or set(parts.classes) != set(classes):
            return ballots
        ordered = join_folds([ballots], [ALL], ballots.shape[1], classes)
        return with_features_and_ids(ordered, ballots.features, parts.ids)
    shape = len(names), ballots.shape[1], len(classes)
    class_columns = label_positions(parts.classes, classes, "The table")
    weights = np.ones((len(names), parts.weights.shape[1]))
    weights[member_positions] = parts.weights
    storage = parts.storage.spread_out(member_positions, class_columns, shape)
    return Ballots(
        parts._replace(storage=storage, classes=classes, members=names, weights=weights)
    )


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
    """Return present members' first choices, plain and times their weights.

    Both are sparse, with shape (n_samples, n_members * n_classes).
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
    where = sample, member * n_classes + label
    shape = n_samples, n_members * n_classes
    plain = csr_array((share * (weighted > 0), where), shape)
    return plain, csr_array((weighted, where), shape)


def top_class_indices(ballots: Ballots) -> Array:
    """Return each member's top class index, or -1 if absent: (n_members, n_samples)."""
    dtype = np.min_scalar_type(-ballots.shape[2])
    parts = []
    for chunk in in_chunks(ballots):
        first = chunk.sort_keys.argmax(axis=2)
        parts.append(np.where(chunk.weights > 0, first, -1).astype(dtype))
    return np.hstack(parts)


def with_classes(ballots: Ballots, classes: Array) -> Ballots:
    """Re-index label ballots to `classes`, which must include every voted label."""
    parts: Any = ballots._parts
    new_columns = np.zeros(ballots.shape[2], np.intp)
    is_kept = is_among(parts.classes, classes)
    new_columns[is_kept] = label_positions(parts.classes[is_kept], classes, "The table")
    shape = *ballots.shape[:2], len(classes)
    storage = parts.storage.spread_out(np.arange(shape[0]), new_columns, shape)
    return Ballots(parts._replace(storage=storage, classes=classes))


def with_weight_factors(ballots: Ballots, factors: Array) -> Ballots:
    """Return the same ballots, with each member's weights times its factor."""
    return Ballots(
        ballots._parts._replace(weights=ballots._parts.weights * factors[:, None])
    )
