"""Reject the least clear samples, so that few of the others are wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.operations import in_chunks, member_facts
from ..._utils.checks import check_option, check_range, warn
from ..._utils.types import Array
from .._base import Combiner, needs_training, rule_and_wrapped_rules
from .._names import get_combiner
from .._training.evidence import Evidence
from .._training.risk import certified_threshold, rows_to_certify
from .._training.statistics import independent_rows, leader_and_lead
from .base import Delegate
from .decide import Decide

# One group of rows in so many plans the search: more if a combiner learns from them.
_PLAN_ONE_IN = 10
_TRAIN_ONE_IN = 3


class Abstain(Delegate, built_in=True):
    """Reject as few samples as possible, for an error rate that you state.

    With probability `confidence` over the training rows, at most `max_error` of the
    accepted samples are wrong, provided that new samples are like those rows.
    The members must never have seen them: an ensemble keeps a quarter of its rows
    aside, and frozen members need new rows. If no threshold can be certified, it
    rejects everything and warns why.

    A sample is accepted if its lead, the winner's support less the runner-up's,
    reaches the threshold. Ties are always rejected.

    Parameters
    ----------
    combiner : Combiner or str, default="sum"
        What picks the winners. One that learns gets a third of the training rows.
    max_error : float, default=0.01
        The share of the accepted samples that may be wrong.
    confidence : float, default=0.9
        How sure that must be.
    per_class : bool, default=False
        Whether the promise is for the samples accepted as each class, and for all
        classes at once. That takes far more rows.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The members' learnt weights, if `combiner_` has any.
    combiner_ : Combiner
        The combiner, trained if it learns.
    threshold_ : float or ndarray of shape (n_classes,)
        The lead that a sample needs; infinite where nothing is accepted.
    coverage_ : float
        The share of samples that it is expected to accept.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skvote import VotingEnsembleClassifier
    >>> from skvote.combiners import Abstain
    >>> X, y = load_digits(return_X_y=True)
    >>> model = VotingEnsembleClassifier(combiner=Abstain(max_error=0.05))
    >>> model = model.set_params(random_state=0).fit(X, y)
    >>> round(model.combiner_.coverage_, 1)
    0.9
    """

    needs_every_member = needs_new_rows = True
    reject_note = "the lead is too small"

    def __init__(
        self,
        combiner: Combiner | str = "sum",
        max_error: float = 0.01,
        confidence: float = 0.9,
        per_class: bool = False,
    ) -> None:
        self.combiner = combiner
        self.max_error = max_error
        self.confidence = confidence
        self.per_class = per_class

    def learn(self, evidence: Evidence) -> None:
        """Train the inner combiner on some rows; certify thresholds on the others."""
        inner = get_combiner(self.combiner)
        n_rows = len(evidence.truth)
        rng = np.random.RandomState(0)
        group_ids = np.arange(n_rows) if evidence.groups is None else evidence.groups
        shuffled_groups = rng.permutation(np.unique(group_ids))
        one_in = _TRAIN_ONE_IN if needs_training(inner) else _PLAN_ONE_IN
        # These rows train the combiner and plan the search; the others only test.
        is_planning_row = np.isin(group_ids, shuffled_groups[::one_in])
        self.combiner_ = evidence.take(np.flatnonzero(is_planning_row)).train(inner)
        self._note_conditions(evidence.ballots)
        outcome = evidence.count(self.combiner_)
        lead = _lead(outcome)
        is_wrong = outcome.winner != evidence.truth
        is_test_row = (
            independent_rows(group_ids, evidence.counts, rng) & ~is_planning_row
        )
        n_strata = evidence.ballots.shape[2] if self.per_class else 1
        stratum = outcome.winner if self.per_class else np.zeros(n_rows, dtype=int)
        significance = (1 - self.confidence) / n_strata

        def certify(in_stratum: Array) -> float:
            tested = in_stratum & is_test_row
            preview = lead[in_stratum & is_planning_row]
            return certified_threshold(
                lead[tested], is_wrong[tested], preview, self.max_error, significance
            )

        thresholds = np.array(
            [certify(stratum == number) for number in range(n_strata)]
        )
        self.threshold_: Any = thresholds if self.per_class else float(thresholds[0])
        accepted = lead >= thresholds[stratum]
        weight = evidence.counts * ~is_planning_row
        self.coverage_ = float(weight @ accepted / (weight.sum() or 1))
        is_uncertified = np.isinf(thresholds)
        if is_uncertified.any() and evidence.ballots.shape[2] > 1:
            sizes = np.bincount(stratum[is_test_row], minlength=n_strata)[
                is_uncertified
            ]
            classes = (
                evidence.ballots.classes[is_uncertified] if self.per_class else None
            )
            self._warn_of_failure(classes, sizes.min(), significance)

    def _note_conditions(self, ballots: Ballots) -> None:
        """Record the response method and weights that the guarantee depends on."""
        self._note_ballots(ballots)
        self._response_method_ = member_facts(ballots).response_method
        self._had_graded_scores_ = any(
            (chunk.scores != chunk.first_choices)[chunk.weights > 0].any()
            for chunk in in_chunks(ballots)
        )
        learnt_weights = self.member_weights
        has_weight = learnt_weights is None or learnt_weights > 0
        self._voters_: Any = ballots.weights.any(axis=1) & has_weight
        weights = ballots.weights[self._voters_]
        same_on_all_rows = (weights == weights[:, :1]).all()
        self._weights_ = weights[:, :1].copy() if same_on_all_rows else None

    def _warn_of_failure(
        self, classes: Array | None, n_tested: int, doubt: float
    ) -> None:
        """Warn that no threshold was certified, for `classes` if given, and say why."""
        rejected_samples = "every sample"
        if classes is not None:
            rejected_samples += f" won by {np.array2string(classes, threshold=20)}"
        n_needed = rows_to_certify(self.max_error, doubt)
        reason = "too many were wrong, even among the clearer ones"
        if n_tested < n_needed:
            reason = f"it takes {n_needed:,} even if none is wrong"
        for_which = "" if classes is None else " for the rarest of these"
        warn(
            f"Abstain rejects {rejected_samples}, as it cannot certify "
            f"max_error={self.max_error} "
            f"at confidence={self.confidence}. It had {n_tested:,} independent rows to "
            f"test on{for_which}, and {reason}. Give it more rows, or raise max_error."
        )

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        method = member_facts(ballots).response_method
        if self._response_method_differs(method):
            raise NotFittedError(
                f"{self!r} was not trained on ballots with response_method={method!r}, "
                "so its promise does not hold for them: train it again."
            )
        return super().pick_winners(ballots, ties)

    def _response_method_differs(self, method: str | None) -> bool:
        """Return True if the response method is known to differ from training."""
        if None in (method, self._response_method_):
            return method == "predict" and self._had_graded_scores_
        return method != self._response_method_

    def find_undecided(
        self, ballots: Ballots, ties: TieBreak, picked: Outcome
    ) -> Array:
        return (_lead(picked) < self._required_lead(picked)) | self._weights_differ(
            ballots
        )

    def _weights_differ(self, ballots: Ballots) -> Array:
        """Mark, with a warning, the samples whose weights are not as in training."""
        if self._weights_ is None:  # the weights varied in training too
            return np.zeros(ballots.shape[1], dtype=bool)
        ratios = ballots.weights[self._voters_] / self._weights_
        differs = np.ptp(ratios, axis=0) > 1e-9 * ratios.max(axis=0)
        if differs.any():
            warn(
                "Abstain rejects the samples on which members are absent, or have "
                "other weights than in its training: its promise does not cover those."
            )
        return differs

    def _required_lead(self, picked: Outcome) -> Array:
        """Return the lead that each sample's winner needs, to be accepted."""
        return np.broadcast_to(self.threshold_, picked.support.shape[1])[picked.winner]

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        yield from super().explain_steps(ballots, ties)
        picked = self.pick_winners(ballots, ties)
        lead, required = _lead(picked)[0], self._required_lead(picked)[0]
        yield f"Lead: {lead:.3g}, of {required:.3g} needed"

    @property
    def member_weights(self) -> Array | None:
        # Stated again, since a class with its own `pick_winners` inherits none.
        return super().member_weights

    def keep_members(self, kept: Array) -> None:
        if self._voters_[kept].sum() < self._voters_.sum():
            raise ValueError(
                "Abstain's promise holds only for the members that it was trained "
                "with. Drop the others first, and train it again."
            )

    def wrapped_rules(self) -> list[Combiner]:
        return [get_combiner(self.combiner)]

    def check_settings(self, classes: Array) -> None:
        if any(isinstance(rule, Decide) for rule in rule_and_wrapped_rules(self)):
            raise ValueError(
                "Abstain counts every error the same, and goes by the likeliest class, "
                "so it cannot hold Decide. Use one or the other."
            )
        check_range(self.max_error, "max_error", 0, 1, inclusive=False)
        check_range(self.confidence, "confidence", 0, 1, inclusive=False)
        check_option(self.per_class, "per_class", (True, False))


def _lead(outcome: Outcome) -> Array:
    """Return each winner's lead in support; 0 for a tied or rejected sample."""
    _, lead = leader_and_lead(outcome.support)
    return lead * ~(outcome.tied | outcome.rejected)
