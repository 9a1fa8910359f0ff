"""Give ballots the members and classes, in the order, that a combiner expects."""

from typing import cast

import numpy as np

from .._utils.labels import check_same_names, is_among, label_positions, same_labels
from .._utils.types import ALL, Array
from .ballots import Ballots
from .joining import join_folds
from .operations import holds_labels, member_names_of, with_features_and_ids
from .storage.dense import DenseStorage
from .storage.labels import LabelStorage


def in_training_order(
    ballots: Ballots,
    names: Array | None,
    classes: Array,
    owner: str,
    may_lack_members: bool = False,
) -> Ballots:
    """Reorder members and classes to match those that a combiner was trained on.

    `names` are its members', or None if they had none. Errors call it `owner`. Members
    may be missing only from a long table, or if `may_lack_members`. Label ballots gain
    those members, as absent, and the classes that nobody chose.
    """
    parts = ballots._parts
    if names is None or member_names_of(ballots) is None:
        names = parts.members  # match the members by position
    present, wanted = parts.members.tolist(), names.tolist()
    if present == wanted and same_labels(parts.classes, classes):
        return ballots
    may_be_absent = may_lack_members or parts.member_facts.silent_ones_are_omitted
    accounted_for = present + wanted if may_be_absent else present
    requirement = f"{owner} needs the members that it was trained on"
    check_same_names(accounted_for, wanted, requirement)
    member_positions = label_positions(parts.members, names, owner="The ballots")
    if holds_labels(ballots):
        return _reindex_label_ballots(ballots, names, member_positions, classes)
    with_members_in_order = ballots.take_members(member_positions.argsort())
    return _reorder_classes(with_members_in_order, classes)


def _reindex_label_ballots(
    ballots: Ballots, names: Array, member_positions: Array, classes: Array
) -> Ballots:
    """Spread label ballots over the members `names` and over `classes`.

    `member_positions` is each present member's index in `names`. The rest cast no vote.
    """
    parts = ballots._parts
    class_columns = label_positions(parts.classes, classes, owner="The table")
    # An added member may have weight 1: in label storage, having no vote is absence.
    weights = np.ones((len(names), parts.weights.shape[1]))
    weights[member_positions] = parts.weights
    shape = len(names), ballots.shape[1], len(classes)
    old_storage = cast(LabelStorage, parts.storage)
    storage = old_storage.reindex(member_positions, class_columns, shape)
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


def with_classes(ballots: Ballots, classes: Array) -> Ballots:
    """Re-index label ballots to `classes`, which must include every voted label."""
    parts = ballots._parts
    n_members, n_samples, n_old_classes = ballots.shape
    # A dropped class has no votes to move, so its new column is left at 0.
    new_columns = np.zeros(n_old_classes, np.intp)
    is_kept = is_among(parts.classes, classes)
    new_columns[is_kept] = label_positions(parts.classes[is_kept], classes, "The table")
    shape = n_members, n_samples, len(classes)
    old_storage = cast(LabelStorage, parts.storage)
    storage = old_storage.reindex(np.arange(n_members), new_columns, shape)
    return Ballots(parts._replace(storage=storage, classes=classes))


def pad_with_absent_members(
    ballots: Ballots, members: Array, positions: Array
) -> Ballots:
    """Expand the ballots of the members that pruning kept to all `members`.

    `positions` gives the index in `members` of each one kept. The others get uniform
    scores and weight 0.
    """
    if ballots.shape[0] != len(positions):
        raise ValueError(
            f"This combiner was pruned to {len(positions)} members, but these ballots "
            f"have {ballots.shape[0]}."
        )
    kept_names = members[positions]
    kept = in_training_order(ballots, kept_names, ballots.classes, owner="The combiner")
    parts = kept._parts
    _, n_samples, n_classes = kept.shape
    scores = np.full((len(members), n_samples, n_classes), 1 / n_classes)
    scores[positions] = kept.scores
    weights = np.zeros((len(members), n_samples))
    weights[positions] = kept.weights
    order = None
    if parts.storage.order is not None:  # values, such as margins, to rank by instead
        order = scores.copy()
        order[positions] = parts.storage.order
    storage = DenseStorage(scores, order)
    return Ballots(parts._replace(storage=storage, members=members, weights=weights))
