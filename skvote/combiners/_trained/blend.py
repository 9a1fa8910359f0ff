"""Weigh the members and calibrate their probabilities."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots, TieBreak
from ..._ballots.kernels import normalise_rows, with_learnt_factors
from ..._ballots.operations import in_chunks
from ..._ballots.points import cacheable, probabilities
from ..._utils.types import Array
from .._training.blend_solvers import fit_mixture, fit_softmax
from .._training.evidence import Evidence
from .._training.kinds import KindPool, NoPool, pool_for, pooled_by_kind
from .._wording import kinds_with_weights, learnt_weights
from .base import TrainedCombiner, are_interchangeable, is_complete

# Added before a logarithm, so that one member's zero is no veto.
MEMBER_FLOOR = 0.01
MIXTURE_FLOOR = 1e-5
# Puts a probability on about the scale of its logarithm, for the penalty's sake.
LINEAR_TERM_SCALE = 3.0


@cacheable
def smoothed_log(ballots: Ballots) -> Array:
    """Give each class the logarithm of its probability."""
    return np.log(probabilities(ballots) + MIXTURE_FLOOR)


class Blend(TrainedCombiner, name="blend", built_in=True):
    """Learn how much to trust each member, and give calibrated probabilities.

    First it finds the weighted mean of the members' probabilities that has the
    lowest log loss. The result is the softmax of a weighted sum: of that mean, its
    logarithm, each member's own logarithm, and an offset for each class. No weight is
    negative, so a member's support for a class never counts against it. On few rows,
    a penalty keeps the result near the plain mean.

    Members of a bag differ only by chance. From their ballots it therefore learns
    only how to pool and calibrate them. In a forest it weighs the kinds of member,
    each by its members' mean.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Each member's part in the result; they sum to 1. An ensemble does not poll
        a member whose weight is 0.
    members_ : ndarray of shape (n_members,) or None
        The members' names, in that order.
    pooled_ : bool
        Whether the members are a bag's, and so all get the same weight.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import Blend
    >>> outputs = {"sharp": [0.1, 0.8] * 50, "contrary": [0.9, 0.3] * 50}
    >>> blend = Blend().fit(outputs, ["no", "yes"] * 50, positive="yes")
    >>> blend.weights_
    array([1., 0.])
    >>> vote({"sharp": [0.7], "contrary": [0.1]}, blend).winner
    array(['yes'], dtype='<U3')
    """

    tally_name = "Blended probability"
    learns_from_a_sample = True
    _pool_: KindPool | NoPool = NoPool()

    def learn(self, evidence: Evidence) -> None:
        """Fit the members' mixture weights, then the softmax that calibrates them."""
        self._pool_ = pool_for(evidence.ballots)
        evidence = self._pool_.evidence_of_voices(evidence)
        self.pooled_ = are_interchangeable(evidence.ballots)
        self._complete_ = is_complete(evidence.ballots)
        n_members, _, n_classes = evidence.ballots.shape
        n_terms = 3 if self.pooled_ else 2 + n_members  # as in `_terms`
        evidence = evidence.affordable(n_terms * n_classes)
        ballots, truth, counts = evidence.ballots, evidence.truth, evidence.counts
        self._factors_ = np.ones(ballots.shape[0])
        if not self.pooled_:
            likelihood = evidence.for_true_class(probabilities)
            # If members can be absent, any member may be the only voter on a sample, so
            # every factor must stay positive.
            min_factor = 0.0 if self._complete_ else 0.01
            self._factors_ = fit_mixture(
                likelihood, ballots.weights, counts, min_factor
            )
        terms = np.concatenate(
            [self._terms(chunk) for chunk in in_chunks(ballots)], axis=2
        )
        slopes, self._offsets_ = fit_softmax(terms, truth, counts)
        self._slopes_, self._exponents_ = slopes[:2], slopes[2:]
        contributions = self._factors_
        if not self.pooled_:
            mixture_shares = normalise_rows(
                self._factors_ * ballots.weights.mean(axis=1)
            )
            contributions = (
                mixture_shares * max(self._slopes_.sum(), 1e-9) + self._exponents_
            )
            self._factors_ = self._factors_ * (mixture_shares > 0)
        self.weights_ = normalise_rows(self._pool_.spread_over_members(contributions))

    def _mixture(self, ballots: Ballots) -> Array:
        """Return the members' mean probabilities, under the learnt weights."""
        if self.pooled_:
            return ballots.mean_of(probabilities)
        weights = with_learnt_factors(ballots.weights, self._factors_)
        return ballots.with_weights(weights).mean_of(probabilities)

    def _floor(self, present: Array, n_classes: int) -> Any:
        """Return what is added to the mixture before its logarithm is taken."""
        if not self.pooled_:
            return MIXTURE_FLOOR
        # With few voters, as out of bag, a zero is weak evidence: raise the floor.
        return 0.1 / n_classes**0.5 / present.sum(axis=0)

    def _exponent_scale(self, present: Array) -> Any:
        """Return the factor that scales up the exponents to offset absent members."""
        # Rescale only if the same members voted on every training row.
        if self.pooled_ or not self._complete_:
            return 1.0
        present_total = self._exponents_ @ present
        return self._exponents_.sum() / np.where(present_total > 0, present_total, 1)

    def _terms(self, ballots: Ballots) -> Array:
        """Return the softmax's input terms, of shape (n_terms, n_classes, n_samples).

        The terms are the log of the mixture, the scaled mixture, and each member's log
        probabilities (or their mean, if the members are pooled).
        """
        n_members, n_samples, n_classes = ballots.shape
        mixture = self._mixture(ballots).T
        present = ballots.weights > 0
        n_terms = 3 if self.pooled_ else 2 + n_members
        terms = np.empty((n_terms, n_classes, n_samples))
        terms[1] = LINEAR_TERM_SCALE * mixture
        terms[0] = np.log(mixture + self._floor(present, n_classes))
        if self.pooled_:
            terms[2] = ballots.mean_of(smoothed_log).T
        else:
            np.add(probabilities(ballots).swapaxes(1, 2), MEMBER_FLOOR, out=terms[2:])
            np.log(terms[2:], out=terms[2:])
            terms[2:] *= present[:, None]
        return terms

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's probability."""
        ballots = self._pool_.voices(ballots)
        terms = self._terms(ballots)
        from_members = np.tensordot(self._exponents_, terms[2:], axes=1)
        from_members *= self._exponent_scale(ballots.weights > 0)
        logits = np.tensordot(self._slopes_, terms[:2], axes=1) + from_members
        return softmax(logits + self._offsets_[:, None], axis=0).T

    @property
    def member_weights(self) -> Array:
        return self.weights_

    def keep_members(self, kept: Array) -> Self:
        pruned = self._copy_for(kept)
        pruned.weights_ = normalise_rows(self.weights_[kept])
        if isinstance(self._pool_, KindPool):  # the numbers are by kind, and stay
            pruned._pool_ = replace(self._pool_, kinds=self._pool_.kinds[kept])
            return pruned
        pruned._factors_ = self._factors_[kept]
        if not self.pooled_:
            exponents = self._exponents_[kept]
            scale = 1.0
            if self._complete_ and exponents.any():  # make up for the dropped members
                scale = self._exponents_.sum() / exponents.sum()
            pruned._exponents_ = exponents * scale
        return pruned

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        if pooled := pooled_by_kind(ballots, self.weights_):
            yield from kinds_with_weights(*pooled)
        elif not self.pooled_:
            yield learnt_weights(self.weights_, ballots.members)
        yield from super().explain_steps(ballots, ties)


class BlendFormula(NamedTuple):
    """What a trained `Blend` computes, when members' weights do not vary by sample."""

    weights: Array  # in the mixture
    floor: float  # added to the mixture before its logarithm
    slopes: Array  # of that logarithm, and of the stretched mixture
    exponents: Array  # of each member's logarithm; if pooled, of their mean
    offsets: Array
    kinds: Any  # if not None, the above are for the means of these kinds of member


def blend_formula(blend: Blend, weights: Array) -> BlendFormula:
    """Return a fitted blend's coefficients, for members with the given weights."""
    kinds = blend._pool_.kinds if isinstance(blend._pool_, KindPool) else None
    if kinds is not None:
        weights = np.ones(len(blend._factors_))
    present = weights > 0
    exponent_scale = 1 if blend.pooled_ else present * blend._exponent_scale(present)
    return BlendFormula(
        with_learnt_factors(weights, blend._factors_),
        float(blend._floor(present, len(blend.classes_))),
        blend._slopes_,
        blend._exponents_ * exponent_scale,
        blend._offsets_,
        kinds,
    )
