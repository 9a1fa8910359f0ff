"""Turn probabilities into the decision that the user needs."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.kernels import normalise_rows
from ..._ballots.ties import has_multiple, leader_mask
from ..._utils.checks import warn
from ..._utils.labels import short_listing
from ..._utils.types import Array
from .._base import (
    Combiner,
    contains_rule,
    is_ready_to_count,
    needs_training,
)
from .._names import get_combiner
from .._trained.base import TrainedCombiner
from .._trained.blend import Blend
from .._trained.corrected import CorrectedBlend
from .._training.by_class import read_costs, read_priors
from .._training.calibration import Calibration
from .._training.confusion import ConfusionScorer
from .._training.evidence import Evidence
from .._training.factors import tune_factors
from .._training.scoring import resolve_scorer
from .._training.statistics import TINY
from .._wording import format_standings
from .base import Delegate
from .best_of import BestOf
from .pruned import with_pruned_inner

# Serves a row whose only supported classes have a prior of 0.
LEAST_SUPPORT = 1e-300
# Stands for an infinite cost, which would give NaN beside a probability of 0.
_LARGEST_COST = 1e200
# Tuning warns if all classes but one are predicted this many times too rarely.
_UNDERPREDICTION_LIMIT = 20


class Decide(Delegate, built_in=True):
    """Pick the class of least expected cost, or of the best score, under any priors.

    It learns from the evidence that the ensemble has anyway, and fits no member. Its
    support is a calibrated probability, moved only by `priors`. So the winner need not
    be the class with the most support.

    For `scoring`, it averages the errors that occurred in cross-validation with those
    that the probabilities foretell; the latter count half when the rarest class has 300
    rows. First it chooses the power of the classes' shares by which the probabilities
    are divided. Then each of the 20 rarest classes may move its own factor, if that
    raises the score by both counts. The scorer gets neither X nor your number of rows.
    Precision or recall alone is highest when nearly every row gets one class; `Decide`
    finds that, and warns.

    Parameters
    ----------
    combiner : Combiner or str, default="auto"
        What gives the support. Unless that is "auto" or "blend", it is calibrated
        first.
    scoring : str or callable, default=None
        A scorer of labels, such as "f1" or "balanced_accuracy", that depends only on
        how often each class is taken for each. A factor per class is tuned for it.
    costs : array-like of shape (n_classes, n_classes), default=None
        ``costs[true, predicted]``, with the classes in sorted order; or labelled, as
        a DataFrame or ``{true: {predicted: cost}}``. ``inf`` means never. Give this
        or `scoring`, not both.
    priors : array-like of shape (n_classes,), Series or dict, default=None
        The classes' shares in use, if they differ from those in training; sorted or
        labelled, like `costs`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The members' learnt weights, if `combiner_` has any.
    combiner_ : Combiner
        The combiner, trained if it learns.
    threshold_ : float or None
        With two classes, ``classes_[1]`` wins where its support is above this.
    factors_ : ndarray of shape (n_classes,)
        Without `costs`, the class with the highest support times its factor wins.
    gains_ : ndarray of shape (n_classes, n_classes)
        In every case, the class with the highest ``support @ gains_`` wins.

    Examples
    --------
    Missing a "yes" costs ten times as much as a false alarm.

    >>> from skvote import vote
    >>> from skvote.combiners import Decide
    >>> decide = Decide("sum", costs=[[0, 1], [10, 0]])
    >>> decide = decide.fit({"model": [0.1, 0.8]}, ["no", "yes"], positive="yes")
    >>> round(decide.threshold_, 3), vote({"model": [0.05, 0.2]}, decide).winner
    (0.091, array(['no', 'yes'], dtype='<U3'))
    """

    _calibration_: Calibration | None = None
    _shift_: Array  # each class's prior, divided by its share in training

    def __init__(
        self,
        combiner: Combiner | str = "auto",
        *,
        scoring: str | Callable[..., float] | None = None,
        costs: Any = None,
        priors: Any = None,
    ) -> None:
        self.combiner = combiner
        self.scoring = scoring
        self.costs = costs
        self.priors = priors

    def learn(self, evidence: Evidence) -> None:
        """Train the inner combiner, calibrate its support, and tune it for `scoring`.

        Tuning finds a factor for each class, by which its support is multiplied.
        """
        classes = evidence.ballots.classes
        self.combiner_ = evidence.train(get_combiner(self.combiner))
        self._shift_ = self._prior_ratios(evidence)
        self.factors_ = np.ones(len(classes))
        self._costs_ = None if self.costs is None else read_costs(self.costs, classes)
        self._calibration_ = None
        needs_calibration = not _calibrates_itself(self.combiner_)
        needs_tuning = self.scoring is not None
        if len(classes) > 1 and (needs_calibration or needs_tuning):
            held_out, support = self._held_out_support(evidence)
            if needs_calibration:
                calibration = Calibration.fit(support, held_out.truth, held_out.counts)
                self._calibration_ = calibration
                support = calibration(support)
            if needs_tuning:
                self.factors_ = self._tuned_factors(held_out, support)
        self.threshold_ = self._binary_threshold() if len(classes) == 2 else None

    def _held_out_support(self, evidence: Evidence) -> tuple[Evidence, Array]:
        """Return the rows that the inner combiner decides, and its support on them.

        The support is out of fold, except from a `BestOf` that cross-validated only a
        sample of the rows. Rejected rows are left out.
        """
        inner = self.combiner_
        if isinstance(inner, TrainedCombiner) and needs_training(inner):
            outcome = inner._out_of_fold_outcome(evidence)  # may reuse earlier folds
        else:
            outcome = evidence.cross_validate(inner)
        rows = np.flatnonzero(~outcome.rejected)
        if not len(rows):
            raise ValueError(f"Decide has no row to learn from: {inner!r} rejects all.")
        return evidence.take(rows), outcome.support[rows]

    def _prior_ratios(self, evidence: Evidence) -> Array:
        """Return each class's share in `priors`, divided by its share in training."""
        classes = evidence.ballots.classes
        if self.priors is None:
            return np.ones(len(classes))
        class_sizes = np.bincount(
            evidence.truth, weights=evidence.counts, minlength=len(classes)
        )
        priors = read_priors(self.priors, classes)
        is_missing = (class_sizes == 0) & (priors > 0)
        if is_missing.any():
            label = classes[is_missing].tolist()[0]
            raise ValueError(
                f"Training has no row of the class {label!r}, so its probability "
                "cannot be moved to a prior. Add such rows, or set its share in priors "
                "to 0."
            )
        # A class with neither rows nor a prior gets 0, and not 0 / 0.
        return priors / normalise_rows(class_sizes).clip(TINY)

    def _tuned_factors(self, evidence: Evidence, support: Array) -> Array:
        """Return the factor on each class's support that maximises `scoring`.

        `support` is held-out and calibrated, with a row for each row of `evidence`.
        """
        # Reweight the rows and the support, as if the classes occurred as in `priors`.
        prior_ratios = self._shift_
        weight = evidence.counts * prior_ratios[evidence.truth]
        has_weight = weight > 0
        if not has_weight.any():
            raise ValueError(
                "Decide has no decided row of a class with a positive prior."
            )
        shifted_support = normalise_rows(support[has_weight] * prior_ratios)
        classes = evidence.ballots.classes
        scorer = ConfusionScorer(self.scoring, classes)
        truth = evidence.truth[has_weight]
        factors = tune_factors(shifted_support, truth, weight[has_weight], scorer)
        winner = (shifted_support * factors).argmax(axis=1)
        self._warn_if_one_class_dominates(winner, truth, classes)
        return factors

    def _warn_if_one_class_dominates(
        self, winner: Array, truth: Array, classes: Array
    ) -> None:
        """Warn if one class wins nearly all the rows, though many are of other classes.

        `winner` and `truth` hold an index into `classes` for each row.
        """
        commonest_winner = np.bincount(winner).argmax()
        n_won_by_others = np.sum(winner != commonest_winner)
        n_truly_others = np.sum(truth != commonest_winner)
        if _UNDERPREDICTION_LIMIT * n_won_by_others < n_truly_others:
            warn(
                f"Tuned for scoring={self.scoring!r}, nearly every row gets class "
                f"{classes[commonest_winner]}. Use a score that counts the errors on "
                "every class, such as 'f1' or 'balanced_accuracy'."
            )

    def _binary_threshold(self) -> float:
        """Return the support above which the second of two classes wins.

        It is NaN if the two errors together cost nothing, or less.
        """
        gains = self.gains_  # indexed by [true class, predicted class]
        false_positive_cost = gains[0, 0] - gains[0, 1]
        false_negative_cost = gains[1, 1] - gains[1, 0]
        total_cost = false_positive_cost + false_negative_cost
        return float(false_positive_cost / total_cost) if total_cost > 0 else np.nan

    @property
    def gains_(self) -> Array:
        """Gains by true and predicted class; the highest ``support @ gains_`` wins."""
        if self._costs_ is None:
            return np.diag(self.factors_)
        costs = self._costs_.clip(max=_LARGEST_COST)  # as inf times 0 would be NaN
        # Measured from the cheapest, so that one huge cost rounds no other away.
        return costs.min(axis=1, keepdims=True) - costs

    def _outcome_and_gains(
        self, ballots: Ballots, ties: TieBreak
    ) -> tuple[Outcome, Array]:
        """Return the inner combiner's outcome, and the expected gain of each class.

        The outcome's support is calibrated and moved to the priors. The gains, of shape
        (n_samples, n_classes), equal that support times `gains_`.
        """
        outcome = super().pick_winners(ballots, ties)
        support = outcome.support
        if self._calibration_ is not None:
            support = self._calibration_(support)
        prior_ratios = self._shift_
        if (prior_ratios != 1).any():
            # `LEAST_SUPPORT` keeps priors of 0 from taking all of a row's support.
            support = normalise_rows((support + LEAST_SUPPORT) * prior_ratios)
        if self._costs_ is None:
            gain = support * self.factors_  # `gains_` is diagonal
        else:
            gain = support @ self.gains_
        return outcome._replace(support=support), gain

    def _tally(self, ballots: Ballots) -> Array:
        _, gain = self._outcome_and_gains(ballots, TieBreak())
        return gain

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        _, gain = self._outcome_and_gains(ballots, ties)
        return gain

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        """Return an `Outcome` in which each sample's highest expected gain wins."""
        outcome, gain = self._outcome_and_gains(ballots, ties)
        is_leader = leader_mask(gain)
        best_by_gain = ties.first(is_leader, ballots)
        # Among equal gains, the inner combiner may have a winner for its own reasons.
        keeps_inner_winner = is_leader[np.arange(len(is_leader)), outcome.winner]
        winner = np.where(keeps_inner_winner, outcome.winner, best_by_gain)
        tied = has_multiple(is_leader) & ~outcome.rejected
        return outcome._replace(winner=winner, tied=tied)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        yield from super().explain_steps(ballots, ties)
        outcome, gain = self._outcome_and_gains(ballots, ties)
        classes = ballots.classes
        has_new_priors = (self._shift_ != 1).any()
        if has_new_priors or self._calibration_ is not None:
            title = "Under the priors" if has_new_priors else "Calibrated"
            yield f"{title}: {format_standings(outcome.support[0], classes)}"
        if self._costs_ is not None:
            # A support of 0 would give NaN with an infinite cost.
            cost = outcome.support[0].clip(LEAST_SUPPORT) @ self._costs_
            cheapest_first = [
                f"{classes[column]} {cost[column]:.6g}" for column in cost.argsort()
            ]
            yield f"Expected cost: {short_listing(cheapest_first)}"
        elif self.scoring is not None:
            yield f"Times the tuned factors: {format_standings(gain[0], classes)}"
        if self.threshold_ is not None:
            yield f"Threshold for {classes[1]}: {self.threshold_:.3g}"

    @property
    def member_weights(self) -> Array | None:
        # Stated again, since a class with its own `pick_winners` inherits none.
        return super().member_weights

    def keep_members(self, kept: Array) -> Self:
        return with_pruned_inner(self, kept)

    @property
    def learns_from_a_sample(self) -> bool:
        return get_combiner(self.combiner).learns_from_a_sample

    def wrapped_rules(self) -> list[Combiner]:
        return [get_combiner(self.combiner)]

    def check_settings(self, classes: Array) -> None:
        if self.needs_new_rows:  # as it does if it wraps an Abstain
            raise ValueError(
                "Decide would change the winners of Abstain, and so void its promise. "
                "Use one or the other."
            )
        if contains_rule(get_combiner(self.combiner), Decide):
            raise ValueError(
                "Decide cannot hold another Decide. Give one all the aims."
            )
        if self.scoring is not None and self.costs is not None:
            raise ValueError("Decide takes scoring or costs, not both.")
        # Once trained, predictions use only what was learnt from these parameters,
        # and a new fit validates them as it reads them.
        if not is_ready_to_count(self):
            self._check_costs_priors_and_scoring(classes)

    def _check_costs_priors_and_scoring(self, classes: Array) -> None:
        """Parse each of the three that is given, only to raise if it is invalid."""
        if self.costs is not None:
            read_costs(self.costs, classes)
        if self.priors is not None:
            read_priors(self.priors, classes)
        if self.scoring is not None and len(classes) > 1:  # one class needs no tuning
            resolve_scorer(self.scoring)
            ConfusionScorer(self.scoring, classes)


def _calibrates_itself(combiner: Combiner) -> bool:
    """Return True if the training of a combiner has already calibrated its support.

    That of a blend has, also where `BestOf` chose it, unless either is frozen and so
    was trained on other rows.
    """
    if not needs_training(combiner):
        return False
    chosen = combiner.combiner_ if type(combiner) is BestOf else combiner
    return type(chosen) in (Blend, CorrectedBlend) and needs_training(chosen)


def calibration_and_prior_factors(decide: Decide) -> tuple[Calibration | None, Array]:
    """Return the support's calibration, and the factors that the priors put on it."""
    return decide._calibration_, decide._shift_
