"""Let what was learnt about members serve for answers that training never saw."""

from collections.abc import Iterator

import numpy as np

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.operations import (
    holds_labels,
    member_names_of,
    with_classes,
    with_weight_factors,
)
from ..._utils.labels import is_among, label_positions, union_of_labels
from ..._utils.types import Array
from .._base import Combiner
from .._counting import count_ballots
from .._fixed.confidences import SumRule
from .._trained.base import TrainedCombiner, align_to_training
from .._trained.blend import Blend
from .._trained.dawid_skene import DawidSkene
from .._wording import learnt_weights
from .selection import EnsembleSelection

_LEAST_TRUST = 1e-9


def weights_apply_to_new_labels(combiner: object) -> bool:
    """Return True if a trained combiner's `weights_` also apply to unseen labels."""
    supported_types = Blend, DawidSkene, EnsembleSelection
    return type(combiner) in supported_types and hasattr(combiner, "weights_")


def learnt_member_weights(combiner: TrainedCombiner, members: Array) -> Array:
    """Return the weights that a combiner has learnt for these members.

    No weight is zero, since any member may be the only one who votes.
    """
    names = (
        range(combiner.n_members_) if combiner.members_ is None else combiner.members_
    )
    weight_by_name = dict(zip(names, combiner.weights_, strict=True))
    unknown = set(members) - weight_by_name.keys()
    if unknown and not isinstance(combiner, DawidSkene):
        raise ValueError(
            f"{type(combiner).__name__} was not trained on the member "
            f"{min(unknown, key=str)!r}. Leave out its votes, or fit again."
        )
    mean_weight = combiner.weights_.mean()
    trust = np.array([weight_by_name.get(name, mean_weight) for name in members])
    return trust.clip(_LEAST_TRUST)


def open_to_new_labels(
    combiner: Combiner, ballots: Ballots
) -> tuple[Combiner, Ballots]:
    """Return a combiner and ballots that can count labels which training never saw.

    Both come back unchanged if no label is new, or the combiner cannot count such.
    """
    if not (
        isinstance(combiner, TrainedCombiner) and weights_apply_to_new_labels(combiner)
    ):
        return combiner, ballots
    if not holds_labels(ballots) or is_among(ballots.classes, combiner.classes_).all():
        return combiner, ballots
    classes = union_of_labels(
        [combiner.classes_, ballots.classes], "The old and new labels"
    )
    return ByTrust(combiner), with_classes(ballots, classes)


class ByTrust(Combiner, built_in=True):
    """Counts samples with a new label by learnt weights, and the rest as usual."""

    def __init__(self, combiner: TrainedCombiner) -> None:
        self.combiner = combiner

    def __repr__(self) -> str:
        return repr(self.combiner)

    def _split(self, ballots: Ballots) -> tuple[Ballots, Array, Ballots]:
        """Prepare the ballots for both the weighted sum and the trained combiner.

        Return all ballots scaled by the learnt weights, the rows that have no new
        label, and the unscaled ballots of those rows.
        """
        known_classes = self.combiner.classes_
        has_new_label = ballots.votes[:, ~is_among(ballots.classes, known_classes)].any(
            axis=1
        )
        rows = np.flatnonzero(~has_new_label)
        known_ballots = with_classes(ballots.take(rows), known_classes)
        known_ballots = align_to_training(self.combiner, known_ballots)
        is_named = (
            self.combiner.members_ is not None and member_names_of(ballots) is not None
        )
        if is_named:
            trust = learnt_member_weights(self.combiner, ballots.members)
        else:
            trust = self.combiner.weights_.clip(_LEAST_TRUST)
        return with_weight_factors(ballots, trust), rows, known_ballots

    def _columns(self, ballots: Ballots) -> Array:
        """Return the ballots' column for each class known to the combiner."""
        return label_positions(self.combiner.classes_, ballots.classes, "The combiner")

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        """Use the trained combiner, or a weighted sum on rows with a new label."""
        weighted, rows, known_ballots = self._split(ballots)
        outcome = SumRule().pick_winners(weighted, ties)
        if not len(rows):
            return outcome
        known_outcome = count_ballots(known_ballots, self.combiner, ties)
        columns = self._columns(ballots)
        support = np.zeros((len(rows), ballots.shape[2]))
        support[:, columns] = known_outcome.support
        widened = known_outcome._replace(
            winner=columns[known_outcome.winner], support=support
        )
        return outcome.overrule(rows, widened)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        weighted, rows, known_ballots = self._split(ballots)
        if len(rows):
            yield from self.combiner.explain_steps(known_ballots, ties)
        else:
            yield "Training never saw one of these labels, so members count by weight"
            yield learnt_weights(weighted.weights[:, 0], ballots.members)
            yield from SumRule().explain_steps(weighted, ties)
