"""Average a forest's members by kind, that is, by model type."""

from dataclasses import dataclass, replace

import numpy as np

from ..._ballots import Ballots
from ..._ballots.ballots import unchecked_ballots
from ..._ballots.operations import member_facts
from ..._ballots.points import confidences
from ..._utils.types import Array
from .evidence import Evidence
from .statistics import TINY


def kind_names(ballots: Ballots) -> Array | None:
    """Return the name of each member's model type, or None outside a forest."""
    if not (kind_cycle := member_facts(ballots).kinds):
        return None
    # A forest numbers its members, and gives them its model types in turn.
    return np.take(kind_cycle, ballots.members.astype(int), mode="wrap")


class NoPool:
    """Stands in for a `KindPool` outside a forest, and averages nothing."""

    def average_ballots(self, ballots: Ballots) -> Ballots:
        return ballots

    def average_evidence(self, evidence: Evidence) -> Evidence:
        return evidence

    def spread_over_members(self, weights: Array) -> Array:
        return weights


@dataclass(frozen=True, eq=False)
class KindPool:
    """Averages a forest's members by kind, so that a combiner can weigh the kinds."""

    kinds: Array  # each member's kind as a number, in the order of the kinds' names
    n_kinds: int

    def average_ballots(self, ballots: Ballots) -> Ballots:
        """Return ballots with one member per kind (model type): that kind's mean.

        Where no member of a kind voted, the mean of all members stands in for it.
        """
        totals = self._total_by_kind(ballots)
        total_mass = np.einsum("knc->kn", totals)[..., None]  # the sum over classes
        if not total_mass.all():
            totals = np.where(total_mass > 0, totals, totals.sum(axis=0))
            total_mass = np.where(total_mass > 0, total_mass, total_mass.sum(axis=0))
        return unchecked_ballots(totals / total_mass.clip(TINY), ballots.classes)

    def _total_by_kind(self, ballots: Ballots) -> Array:
        """Total weighted confidences by model type: (n_kinds, n_samples, n_classes)."""
        in_kind = self.kinds == np.arange(self.n_kinds)[:, None]  # (kinds, members)
        if ballots.shape[1] == 1:  # for one row, one product is faster than the loop
            return ((in_kind * ballots.weights.T) @ ballots.confidences[:, 0])[:, None]
        totals = np.zeros((self.n_kinds, *ballots.shape[1:]))
        for total, members in zip(totals, in_kind, strict=True):
            if members.any():
                total += ballots.take_members(members).total_of(confidences)
        return totals

    def average_evidence(self, evidence: Evidence) -> Evidence:
        """Return evidence with a member per model type, subsampled to fit in memory."""
        n_classes = evidence.ballots.shape[2]
        # Leave room for the inputs of `Blend`'s softmax: one per kind, and two more.
        subsample = evidence.affordable((2 + self.n_kinds) * n_classes)
        return replace(subsample, ballots=self.average_ballots(subsample.ballots))

    def spread_over_members(self, weights: Array) -> Array:
        """Share each kind's weight equally among its members."""
        return (weights / np.bincount(self.kinds))[self.kinds]


def _group_by_kind(ballots: Ballots) -> tuple[KindPool, list[str]] | None:
    """Return an averager by model type and the types' names; None outside a forest."""
    if (names := kind_names(ballots)) is None:
        return None
    distinct_names, kinds = np.unique(names, return_inverse=True)
    return KindPool(kinds, len(distinct_names)), distinct_names.tolist()


def pool_for(ballots: Ballots) -> KindPool | NoPool:
    """Return an averager of ballots by model type; outside a forest, a no-op."""
    if (grouped := _group_by_kind(ballots)) is None:
        return NoPool()
    pool, _ = grouped
    return pool


def means_and_weights_by_kind(
    ballots: Ballots, weights: Array
) -> tuple[Ballots, Array] | None:
    """Return each model type's mean ballot and total weight; None outside a forest."""
    if (grouped := _group_by_kind(ballots)) is None:
        return None
    pool, names = grouped
    means = pool.average_ballots(ballots).scores
    named_means = unchecked_ballots(means, ballots.classes, names)
    return named_means, np.bincount(pool.kinds, weights)
