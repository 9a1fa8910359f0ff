"""Weigh the members and calibrate their probabilities."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots, TieBreak
from ..._ballots.kernels import normalise_rows, with_learnt_factors
from ..._ballots.operations import in_chunks
from ..._ballots.points import cacheable, probabilities
from ..._utils.types import Array
from .._training.blend_solvers import fit_mixture, fit_softmax
from .._training.evidence import Evidence
from .._training.kinds import KindPool, NoPool, means_and_weights_by_kind, pool_for
from .._wording import describe_kinds, format_learnt_weights
from .base import TrainedCombiner, are_interchangeable, is_complete

# Added before a logarithm, so that one member's zero is no veto.
MEMBER_FLOOR = 0.01
MIXTURE_FLOOR = 1e-5
# Puts a probability on about the scale of its logarithm, for the penalty's sake.
LINEAR_TERM_SCALE = 3.0
# A bag's mixture has this floor, over its number of voters and the root of n_classes.
_BAG_FLOOR_SCALE = 0.1
_MIN_FACTOR_WITH_ABSENCES = 0.01
_MIN_MIXTURE_SLOPE = 1e-9  # so that members have weights even if every slope is 0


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
    # Averages a forest's members by kind (model type); the attributes below are then
    # by kind too. It has nothing to do with `pooled_`, which marks a bag.
    _pool_: KindPool | NoPool = NoPool()
    _complete_: bool  # whether the same members voted on every training row
    _factors_: Array  # on each member's weight in the mixture, the members' mean
    _slopes_: Array  # of the mixture's logarithm, and of the scaled mixture
    _exponents_: Array  # the slopes of the members' own log probabilities
    _offsets_: Array  # one for each class

    def learn(self, evidence: Evidence) -> None:
        """Fit the members' weights in the mixture, then a softmax that calibrates it.

        The mixture is the weighted mean of the members' probabilities.
        """
        # In a forest, the mean ballot of each model type is treated as one member.
        self._pool_ = pool_for(evidence.ballots)
        evidence = self._pool_.average_evidence(evidence)
        self.pooled_ = are_interchangeable(evidence.ballots)
        self._complete_ = is_complete(evidence.ballots)
        n_members, _, n_classes = evidence.ballots.shape
        floats_per_row = self._n_terms(n_members) * n_classes
        evidence = evidence.affordable(floats_per_row)
        ballots = evidence.ballots
        self._factors_ = self._fit_factors(evidence)
        terms = np.concatenate(
            [self._softmax_terms(chunk) for chunk in in_chunks(ballots)], axis=2
        )
        slopes, self._offsets_ = fit_softmax(terms, evidence.truth, evidence.counts)
        # Two slopes are the mixture's. The others multiply members' log probabilities.
        self._slopes_, self._exponents_ = slopes[:2], slopes[2:]
        if self.pooled_:  # a bag's members all weigh the same
            influence = np.ones(n_members)
        else:
            # A member acts through its share of the mixture, and through its own term.
            shares = normalise_rows(self._factors_ * ballots.weights.mean(axis=1))
            mixture_slope = max(self._slopes_.sum(), _MIN_MIXTURE_SLOPE)
            influence = shares * mixture_slope + self._exponents_
            self._factors_ = self._factors_ * (shares > 0)  # 0 if it never voted
        self.weights_ = normalise_rows(self._pool_.spread_over_members(influence))

    def _fit_factors(self, evidence: Evidence) -> Array:
        """Return factors on the members' weights that minimise their mean's log loss.

        If members can be absent, any may be a sample's only voter, so none gets 0.
        """
        if self.pooled_:  # a bag's members differ only by chance
            return np.ones(evidence.ballots.shape[0])
        return fit_mixture(
            likelihood=evidence.for_true_class(probabilities),
            weights=evidence.ballots.weights,
            counts=evidence.counts,
            min_factor=0.0 if self._complete_ else _MIN_FACTOR_WITH_ABSENCES,
        )

    def _mixture(self, ballots: Ballots) -> Array:
        """Return the members' mean probabilities, under the learnt weights."""
        if self.pooled_:  # no weights are learnt for a bag's members
            return ballots.mean_of(probabilities)
        weights = with_learnt_factors(ballots.weights, self._factors_)
        return ballots.with_weights(weights).mean_of(probabilities)

    def _mixture_floor(self, is_present: Array, n_classes: int) -> Array | float:
        """Return what is added to the mean probabilities before taking their log.

        `is_present` marks the members that voted, along its first axis.
        """
        if not self.pooled_:
            return MIXTURE_FLOOR
        # In a bag, the fewer the voters, as out of bag, the less a mean of 0 proves.
        return _BAG_FLOOR_SCALE / n_classes**0.5 / is_present.sum(axis=0)

    def _exponent_scale(self, is_present: Array) -> Array | float:
        """Return the factor on present members' exponents that makes up for the absent.

        An exponent multiplies a member's log probabilities. The members lie along the
        first axis of `is_present`. The factor is 1 for a bag, which has one exponent,
        and if members were absent in training too, since the fit has allowed for that.
        """
        if self.pooled_ or not self._complete_:
            return 1.0
        present_total = self._exponents_ @ is_present
        return self._exponents_.sum() / np.where(present_total > 0, present_total, 1)

    def _n_terms(self, n_members: int) -> int:
        """Count the softmax's terms: two of the mixture, and one per member or bag."""
        return 2 + (1 if self.pooled_ else n_members)

    def _softmax_terms(self, ballots: Ballots) -> Array:
        """Return the softmax's input terms, of shape (n_terms, n_classes, n_samples).

        The first two are the logarithm of the mixture (the members' mean probabilities)
        and the mixture itself, on a like scale. Each member's log probabilities follow,
        or for a bag (`pooled_`) their mean.
        """
        n_members, n_samples, n_classes = ballots.shape
        mixture = self._mixture(ballots).T
        is_present = ballots.weights > 0
        terms = np.empty((self._n_terms(n_members), n_classes, n_samples))
        terms[0] = np.log(mixture + self._mixture_floor(is_present, n_classes))
        terms[1] = LINEAR_TERM_SCALE * mixture
        if self.pooled_:
            terms[2] = ballots.mean_of(smoothed_log).T
        else:
            logs = terms[2:]  # filled in place, to spare copies of all the ballots
            np.add(probabilities(ballots).swapaxes(1, 2), MEMBER_FLOOR, out=logs)
            np.log(logs, out=logs)
            logs *= is_present[:, None]
        return terms

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's probability: the softmax of a weighted sum of terms."""
        ballots = self._pool_.average_ballots(ballots)  # by model type, in a forest
        terms = self._softmax_terms(ballots)  # (n_terms, n_classes, n_samples)
        mixture_terms, member_terms = terms[:2], terms[2:]
        from_members = np.tensordot(self._exponents_, member_terms, axes=1)
        from_members *= self._exponent_scale(ballots.weights > 0)
        logits = np.tensordot(self._slopes_, mixture_terms, axes=1) + from_members
        return softmax(logits + self._offsets_[:, None], axis=0).T

    @property
    def member_weights(self) -> Array:
        return self.weights_

    def keep_members(self, kept: Array) -> Self:
        pruned = self._copy_for_members(kept)
        pruned.weights_ = normalise_rows(self.weights_[kept])
        if isinstance(self._pool_, KindPool):
            # A forest's coefficients belong to its model types, so they all stay.
            pruned._pool_ = replace(self._pool_, kinds=self._pool_.kinds[kept])
            return pruned
        pruned._factors_ = self._factors_[kept]
        if not self.pooled_:  # outside a bag, each member has an exponent of its own
            exponents = self._exponents_[kept]
            scale = 1.0
            if self._complete_ and exponents.any():  # make up for the dropped members
                scale = self._exponents_.sum() / exponents.sum()
            pruned._exponents_ = exponents * scale
        return pruned

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        if by_model_type := means_and_weights_by_kind(ballots, self.weights_):
            yield from describe_kinds(*by_model_type)
        elif not self.pooled_:  # a bag's members all weigh the same
            yield format_learnt_weights(self.weights_, ballots.members)
        yield from super().explain_steps(ballots, ties)


class BlendFormula(NamedTuple):
    """What a trained `Blend` computes, when members' weights do not vary by sample."""

    weights: Array  # in the mixture
    floor: float  # added to the mixture before its logarithm
    slopes: Array  # of that logarithm, and of the scaled mixture
    exponents: Array  # of each member's logarithm; if pooled, of their mean
    offsets: Array
    kinds: Array | None  # in a forest, each member's kind; the above are then by kind


def blend_formula(blend: Blend, weights: Array) -> BlendFormula:
    """Return a fitted blend's coefficients, for members with the given weights.

    Its logits are `slopes` times ``log(mean + floor)`` and the scaled mean, plus
    `exponents` times the members' log probabilities, plus `offsets`. The mean is of the
    members' probabilities, under the given weights times the learnt factors.
    """
    kinds = None
    if isinstance(blend._pool_, KindPool):
        # In a forest, each kind (model type) acts as one member, of weight 1.
        kinds = blend._pool_.kinds
        weights = np.ones(len(blend._factors_))
    is_present = weights > 0
    exponents = blend._exponents_
    if not blend.pooled_:  # outside a bag, an absent member's exponent becomes 0
        exponents = exponents * (is_present * blend._exponent_scale(is_present))
    return BlendFormula(
        weights=with_learnt_factors(weights, blend._factors_),
        floor=float(blend._mixture_floor(is_present, len(blend.classes_))),
        slopes=blend._slopes_,
        exponents=exponents,
        offsets=blend._offsets_,
        kinds=kinds,
    )
