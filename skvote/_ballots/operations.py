"""What the rest of the package does with whole `Ballots`, and users need not."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._utils.labels import class_index_dtype, same_labels
from .._utils.limits import FLOAT64_BYTES
from .._utils.types import Array
from .ballots import Ballots
from .facts import MemberFacts, OutputFormat, RowFacts, ScoreFacts
from .parts import Ids, non_default_ids
from .points import Points
from .read import ReadOptions, aligned_member_weights, read_outputs
from .storage.dense import DenseStorage
from .storage.labels import LabelStorage


def as_ballots(
    outputs: Any,
    options: dict[str, Any],
    expected_classes: Array | None = None,
    output_format: OutputFormat | None = None,
) -> Ballots:
    """Return `outputs` as `Ballots`, reading them unless they already are.

    `options` holds keyword arguments of `Ballots`; existing `Ballots` accept only new
    weights. A trained combiner passes its classes as `expected_classes`, and the
    `output_format` of its training outputs, which supplies defaults for the options.
    """
    given = {name: value for name, value in options.items() if value is not None}
    weights = given.pop("weights", None)
    if unknown := given.keys() - ReadOptions._fields:
        raise TypeError(f"{sorted(unknown)} must be among {list(ReadOptions._fields)}.")
    if not isinstance(outputs, Ballots):
        read_options = ReadOptions(**given)
        parts = read_outputs(
            outputs, read_options, weights, expected_classes, output_format
        )
        return Ballots(parts)
    if same_labels(given.get("classes"), outputs.classes):
        del given["classes"]  # repeating their own classes is harmless
    if given:
        raise ValueError(f"These Ballots are read already: give {list(given)} to them.")
    return outputs if weights is None else _with_user_weights(outputs, weights)


def _with_user_weights(ballots: Ballots, weights: Any) -> Ballots:
    """Return the ballots with a user's weights, aligned by id if their rows were."""
    if (ids := ballots._parts.joined_by) is None:
        return ballots.with_weights(weights)
    # The join may have moved the rows, and `with_weights` takes an array by position.
    aligned = aligned_member_weights(weights, ballots.members, ballots.shape, ids)
    is_one_per_member = aligned.shape[1] == 1
    return ballots.with_weights(aligned[:, 0] if is_one_per_member else aligned)


def without_absent_members(ballots: Ballots) -> Ballots:
    """Shrink label ballots to those who voted on each sample, renumbered from 0.

    Their scores then stay small when written out, however many members there are. But
    who voted is lost, and every weight becomes 1. So ballots with a weight of 0, which
    marks an absent member, are returned unchanged; as are ballots of scores.
    """
    parts = ballots._parts
    if not isinstance(parts.storage, LabelStorage) or not parts.weights.all():
        return ballots
    storage = parts.storage.without_absent_members()
    equal_weights = np.ones((storage.shape[0], 1))
    return Ballots(parts._replace(storage=storage, weights=equal_weights))


def with_features_and_ids(ballots: Ballots, features: Any, ids: Ids | None) -> Ballots:
    """Return the same ballots, with these features and ids."""
    return Ballots(ballots._parts._replace(features=lambda: features, ids=ids))


def ranked_class_mask(ballots: Ballots) -> Any:
    """Return a mask of the classes that each ballot ranks, or True if all are."""
    order = ballots._parts.storage.order
    return True if order is None else order > -np.inf


def in_chunks(ballots: Ballots, duels: bool = False) -> Iterable[Ballots]:
    """Split ballots by sample into chunks that are small enough to count at once.

    With `duels`, leave room for an (n_classes, n_classes) table for each sample.
    """
    if ballots.shape[1] == 1:  # the quick path for a single row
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
    A value is the class's share of the member's one vote; in the second, times weight.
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
    # An absent member, of weight 0, must not count in the unweighted matrix either.
    unweighted_matrix = csr_array((share * (weighted > 0), cells), shape)
    return unweighted_matrix, csr_array((weighted, cells), shape)


def top_class_indices(ballots: Ballots) -> Array:
    """Return each member's top class index, or -1 if absent: (n_members, n_samples)."""
    signed_dtype = class_index_dtype(ballots.shape[2])
    by_chunk = []
    for chunk in in_chunks(ballots):
        top_class = chunk.sort_keys.argmax(axis=2)
        by_chunk.append(np.where(chunk.weights > 0, top_class, -1).astype(signed_dtype))
    return np.hstack(by_chunk)


def with_weight_factors(ballots: Ballots, factors: Array) -> Ballots:
    """Return the same ballots, with each member's weights times its factor."""
    weights = ballots._parts.weights * factors[:, None]
    return Ballots(ballots._parts._replace(weights=weights))
