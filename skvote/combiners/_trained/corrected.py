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
KERNEL_FLOOR = 0.02
# An ensemble does not ask a member whose weight is 0.
_MIN_MEMBER_WEIGHT = 1e-6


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
        """Cross-validate the blend and the kernel on some rows, then train it all."""
        subsample = evidence.at_most(ENOUGH_ROWS)
        blend_outcome = subsample.cross_validate(Blend())
        out_of_fold = cross_validate_parts(subsample, blend_outcome)
        self.learn_from(evidence, out_of_fold)

    def learn_from(self, evidence: Evidence, out_of_fold: Evidence) -> "CorrectedBlend":
        """Train the blend and the kernel on `evidence`, and then the correction.

        `out_of_fold` has the support of the first two, from `cross_validate_parts`.
        """
        self._record_training_ballots(evidence.ballots)
        self._note_unlearnt(evidence)
        self.correction_ = out_of_fold.train(Correction())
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
        """The blend's weights, but never 0, since the kernel reads every member."""
        return self.parts_["blend"].weights_.clip(_MIN_MEMBER_WEIGHT)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        for part in self.parts_.values():
            yield from part.explain_steps(ballots, ties)
        yield from super().explain_steps(ballots, ties)


class Correction(TrainedCombiner, built_in=True):
    """Adjusts the first member's probabilities with those of the other members."""

    def learn(self, evidence: Evidence) -> None:
        """Fit a softmax of the members' probabilities to the true classes."""
        terms = self._softmax_terms(evidence.ballots)
        self.slopes_, self.offsets_ = fit_softmax(
            terms, evidence.truth, evidence.counts
        )

    def _softmax_terms(self, ballots: Ballots) -> Array:
        """Return the softmax's input terms: (n_terms, n_classes, n_samples).

        They are the logarithm of the first member, which is the blend, then the
        logarithms of the other members, and then their scaled probabilities.
        """
        scores = ballots.scores.swapaxes(1, 2).copy()  # contiguous, with samples last
        blend, others = scores[:1], scores[1:]
        log_blend = np.log(blend + BLEND_FLOOR)
        log_others = np.log(others + KERNEL_FLOOR)
        return np.vstack([log_blend, log_others, LINEAR_TERM_SCALE * others])

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's corrected probability."""
        logits = np.tensordot(self.slopes_, self._softmax_terms(ballots), axes=1)
        return softmax(logits + self.offsets_[:, None], axis=0).T


def cross_validate_parts(evidence: Evidence, blended: Outcome) -> Evidence:
    """Return evidence whose two members are the cross-validated blend and kernel.

    `blended` is the blend's out-of-fold outcome on `evidence`.
    """
    outcomes = {"blend": blended, "kernel": evidence.cross_validate(KernelStacker())}
    return replace(evidence, ballots=_as_ballots(outcomes, evidence.ballots.classes))


def _as_ballots(outcomes: dict[str, Outcome], classes: Array) -> Ballots:
    """Return ballots on which each named outcome is one member."""
    supports = np.array([outcome.support for outcome in outcomes.values()])
    return unchecked_ballots(supports, classes, list(outcomes))
