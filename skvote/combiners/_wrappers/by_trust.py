"""Let what was learnt about members serve for answers that training never saw."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.operations import holds_labels, member_names_of, with_weight_factors
from ..._ballots.reindexing import with_classes
from ..._utils.labels import is_among, label_positions, union_of_labels
from ..._utils.types import Array
from .._base import Combiner
from .._counting import count_ballots
from .._fixed.confidences import SumRule
from .._trained.base import TrainedCombiner, align_to_training
from .._trained.blend import Blend
from .._trained.dawid_skene import DawidSkene
from .._wording import format_learnt_weights
from .selection import EnsembleSelection

# Above zero, since any member may be the only one who votes.
_MIN_WEIGHT = 1e-9


def weights_apply_to_new_labels(combiner: object) -> bool:
    """Return True if a trained combiner's `weights_` also apply to unseen labels."""
    supported_types = Blend, DawidSkene, EnsembleSelection
    return type(combiner) in supported_types and hasattr(combiner, "weights_")


def learnt_member_weights(combiner: TrainedCombiner, members: Array) -> Array:
    """Return the weight that a combiner has learnt for each name in `members`.

    No weight is zero, since any member may be the only one who votes. Only `DawidSkene`
    accepts a member that it was not trained on, which then gets the mean weight.
    """
    known_names = combiner.members_
    names = range(combiner.n_members_) if known_names is None else known_names
    weight_by_name = dict(zip(names, combiner.weights_, strict=True))
    unknown = set(members) - weight_by_name.keys()
    if unknown and not isinstance(combiner, DawidSkene):
        raise ValueError(
            f"{type(combiner).__name__} was not trained on the member "
            f"{min(unknown, key=str)!r}. Leave out its votes, or fit again."
        )
    mean_weight = combiner.weights_.mean()
    weights = np.array([weight_by_name.get(name, mean_weight) for name in members])
    return weights.clip(_MIN_WEIGHT)


def extend_to_new_labels(
    combiner: Combiner, ballots: Ballots
) -> tuple[Combiner, Ballots]:
    """Return a combiner and ballots that can count labels which training never saw.

    The combiner is wrapped so that its learnt member weights decide the samples with a
    new label, and the ballots get a column for every old and new label. Both come back
    unchanged if no label is new, if the ballots hold scores instead of labels, or if
    the combiner has no weights that apply.
    """
    if not isinstance(combiner, TrainedCombiner):
        return combiner, ballots
    if not (weights_apply_to_new_labels(combiner) and holds_labels(ballots)):
        return combiner, ballots
    if is_among(ballots.classes, combiner.classes_).all():
        return combiner, ballots
    label_sets = [combiner.classes_, ballots.classes]
    classes = union_of_labels(label_sets, "The old and new labels")
    return ByTrust(combiner), with_classes(ballots, classes)


class _KnownSamples(NamedTuple):
    """The samples on which every vote is for a label that training saw."""

    rows: Array
    ballots: Ballots  # of those rows, with the classes and members as in training


class ByTrust(Combiner, built_in=True):
    """Extends a trained combiner to labels that its training never saw.

    A sample with a vote for such a label is counted by the sum rule, with the member
    weights that `combiner` has learnt. `combiner` itself counts the other samples.
    """

    def __init__(self, combiner: TrainedCombiner) -> None:
        self.combiner = combiner

    def __repr__(self) -> str:
        return repr(self.combiner)

    def _known_samples(self, ballots: Ballots) -> _KnownSamples:
        """Select the samples with no vote for a new label, for `combiner` to count."""
        known_classes = self.combiner.classes_
        is_new_class = ~is_among(ballots.classes, known_classes)
        has_new_label = ballots.votes[:, is_new_class].any(axis=1)
        rows = np.flatnonzero(~has_new_label)
        known_ballots = with_classes(ballots.take(rows), known_classes)
        return _KnownSamples(rows, align_to_training(self.combiner, known_ballots))

    def _with_learnt_weights(self, ballots: Ballots) -> Ballots:
        """Return the ballots with each member's weight multiplied by its learnt one."""
        if self.combiner.members_ is None or member_names_of(ballots) is None:
            # Without names on both sides, members are matched by position.
            weights = self.combiner.weights_.clip(_MIN_WEIGHT)
        else:
            weights = learnt_member_weights(self.combiner, ballots.members)
        return with_weight_factors(ballots, weights)

    def _widen_to_classes(self, outcome: Outcome, classes: Array) -> Outcome:
        """Re-index an outcome of `combiner` to `classes`; new ones get no support."""
        columns = label_positions(self.combiner.classes_, classes, "The combiner")
        support = np.zeros((len(outcome.winner), len(classes)))
        support[:, columns] = outcome.support
        return outcome._replace(winner=columns[outcome.winner], support=support)

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        """Use the trained combiner, or a weighted sum on rows with a new label."""
        known = self._known_samples(ballots)
        # The sum counts all rows; the combiner then overrules it on the known ones.
        outcome = SumRule().pick_winners(self._with_learnt_weights(ballots), ties)
        if not len(known.rows):
            return outcome
        known_outcome = count_ballots(known.ballots, self.combiner, ties)
        widened = self._widen_to_classes(known_outcome, ballots.classes)
        return outcome.overrule(known.rows, widened)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        known = self._known_samples(ballots)
        weighted = self._with_learnt_weights(ballots)
        has_new_label = not len(known.rows)  # the ballots are of a single sample
        if has_new_label:
            yield "Training never saw one of these labels, so members count by weight"
            yield format_learnt_weights(weighted.weights[:, 0], ballots.members)
            yield from SumRule().explain_steps(weighted, ties)
        else:
            yield from self.combiner.explain_steps(known.ballots, ties)
