"""A blend, corrected by a combiner that can see what a weighted mean cannot."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.ballots import unchecked_ballots
from ..._utils.types import Array
from .._base import reads_features
from .._counting import count_ballots
from .._training.blend_solvers import fit_softmax
from .._training.evidence import Evidence
from .base import ClassLearner, TrainedCombiner
from .blend import LINEAR_TERM_SCALE, Blend
from .kernel import KernelStacker

# Enough rows to learn a few numbers from, or to choose between two combiners.
ENOUGH_ROWS = 3000
# Added before a logarithm. The blend is calibrated, but the kernel's 0 is no veto.
BLEND_FLOOR = 1e-9
PART_FLOOR = 0.02


class CorrectedBlend(ClassLearner, built_in=True):
    """Joins the probabilities of a `Blend` with those of a `KernelStacker`.

    Attributes
    ----------
    parts_ : dict of str to Combiner
        The trained "blend" and "kernel".
    correction_ : Combiner
        What joins their support. It learns from their cross-validated results.
    """

    tally_name = "Corrected probability"

    def learn(self, evidence: Evidence) -> None:
        sample = evidence.at_most(ENOUGH_ROWS)
        self.learn_from(evidence, try_parts(sample, sample.cross_validate(Blend())))

    def learn_from(self, evidence: Evidence, tried: Evidence) -> "CorrectedBlend":
        """Train both parts on `evidence`, and the correction on `tried`.

        `tried` holds the parts' cross-validated support, as returned by `try_parts`.
        """
        self._note_ballots(evidence.ballots)
        self._note_unlearnt(evidence)
        self.correction_ = tried.train(Correction())
        parts = {"blend": Blend(), "kernel": KernelStacker()}
        self.parts_ = {name: evidence.train(part) for name, part in parts.items()}
        return self

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's probability."""
        outcomes = {
            name: count_ballots(ballots, part, TieBreak())
            for name, part in self.parts_.items()
        }
        return self.correction_.tally(_as_ballots(outcomes, ballots.classes))

    @property
    def _reads_features(self) -> bool:  # type: ignore[override]
        return any(map(reads_features, self.parts_.values()))

    @property
    def member_weights(self) -> Array:
        """The blend's weights, but never 0, since the kernel hears every member."""
        return self.parts_["blend"].weights_.clip(1e-6)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        for part in self.parts_.values():
            yield from part.explain_steps(ballots, ties)
        yield from super().explain_steps(ballots, ties)


class Correction(TrainedCombiner, built_in=True):
    """Adjusts the first member's probabilities with those of the other members."""

    def learn(self, evidence: Evidence) -> None:
        terms = self._terms(evidence.ballots)
        self.slopes_, self.offsets_ = fit_softmax(
            terms, evidence.truth, evidence.counts
        )

    def _terms(self, ballots: Ballots) -> Array:
        """Return the softmax's input terms: (n_terms, n_classes, n_samples)."""
        first, others = np.split(ballots.scores.swapaxes(1, 2).copy(), [1])
        return np.vstack(
            [
                np.log(first + BLEND_FLOOR),
                np.log(others + PART_FLOOR),
                LINEAR_TERM_SCALE * others,
            ]
        )

    def _tally(self, ballots: Ballots) -> Array:
        logits = np.tensordot(self.slopes_, self._terms(ballots), axes=1)
        return softmax(logits + self.offsets_[:, None], axis=0).T


def try_parts(evidence: Evidence, blended: Outcome) -> Evidence:
    """Return evidence whose two members are the cross-validated blend and kernel."""
    outcomes = {"blend": blended, "kernel": evidence.cross_validate(KernelStacker())}
    return replace(evidence, ballots=_as_ballots(outcomes, evidence.ballots.classes))


def _as_ballots(outcomes: dict[str, Outcome], classes: Array) -> Ballots:
    """Return ballots on which each named outcome is one member."""
    supports = np.array([outcome.support for outcome in outcomes.values()])
    return unchecked_ballots(supports, classes, list(outcomes))
