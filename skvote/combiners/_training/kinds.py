"""Average a forest's members by kind, that is, by model type."""

from dataclasses import dataclass, replace

import numpy as np

from ..._ballots import Ballots
from ..._ballots.ballots import unchecked_ballots
from ..._ballots.operations import member_facts
from ..._ballots.points import confidences
from ..._utils.types import Array
from .evidence import Evidence


def kind_names(ballots: Ballots) -> Array | None:
    """Return the name of each member's model type, or None outside a forest."""
    if not (kind_cycle := member_facts(ballots).kinds):
        return None
    return np.take(kind_cycle, ballots.members.astype(int), mode="wrap")


class NoPool:
    """Stands in for a `KindPool` outside a forest, and leaves the members unpooled."""

    def voices(self, ballots: Ballots) -> Ballots:
        return ballots

    def evidence_of_voices(self, evidence: Evidence) -> Evidence:
        return evidence

    def spread_over_members(self, weights: Array) -> Array:
        return weights


@dataclass(frozen=True, eq=False)
class KindPool:
    """Pools a forest's members by kind, so that a combiner can weigh the kinds."""

    kinds: Array  # each member's kind as a number, in the order of the kinds' names
    n_kinds: int

    def voices(self, ballots: Ballots) -> Ballots:
        """Return each model type's mean ballot, or the overall mean if it is absent."""
        in_kind = self.kinds == np.arange(self.n_kinds)[:, None]
        if ballots.shape[1] == 1:  # for one row, one product is faster than the loop
            totals = (in_kind * ballots.weights.T @ ballots.confidences[:, 0])[:, None]
        else:
            totals = np.zeros((self.n_kinds, *ballots.shape[1:]))
            for total, members in zip(totals, in_kind, strict=True):
                if members.any():
                    total += ballots.take_members(members).total_of(confidences)
        total_mass = np.einsum("knc->kn", totals)[..., None]
        if not total_mass.all():
            totals = np.where(total_mass > 0, totals, totals.sum(axis=0))
            total_mass = np.where(total_mass > 0, total_mass, total_mass.sum(axis=0))
        return unchecked_ballots(totals / total_mass.clip(1e-300), ballots.classes)

    def evidence_of_voices(self, evidence: Evidence) -> Evidence:
        """Return evidence with one member per model type, subsampled to fit memory."""
        n_classes = evidence.ballots.shape[2]
        evidence = evidence.affordable((2 + self.n_kinds) * n_classes)
        return replace(evidence, ballots=self.voices(evidence.ballots))

    def spread_over_members(self, weights: Array) -> Array:
        """Share each kind's weight equally among its members."""
        return (weights / np.bincount(self.kinds))[self.kinds]


def pool_for(ballots: Ballots) -> KindPool | NoPool:
    """Return a `KindPool` for a forest's ballots, and a `NoPool` for any others."""
    if (names := kind_names(ballots)) is None:
        return NoPool()
    distinct, kinds = np.unique(names, return_inverse=True)
    return KindPool(kinds, len(distinct))


def pooled_by_kind(ballots: Ballots, weights: Array) -> tuple[Ballots, Array] | None:
    """Return each model type's mean ballot and total weight; None outside a forest."""
    if (names := kind_names(ballots)) is None:
        return None
    distinct, kinds = np.unique(names, return_inverse=True)
    means = KindPool(kinds, len(distinct)).voices(ballots).scores
    named_means = unchecked_ballots(means, ballots.classes, distinct.tolist())
    return named_means, np.bincount(kinds, weights)
