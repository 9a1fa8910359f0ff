"""Reject the least clear samples, so that few of the others are wrong."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.operations import in_chunks, member_facts
from ..._utils.checks import check_option, check_range, warn
from ..._utils.labels import N_CLASSES_SHOWN
from ..._utils.types import Array
from .._base import Combiner, contains_rule, needs_training
from .._names import get_combiner
from .._training.evidence import Evidence
from .._training.risk import certified_threshold, rows_to_certify
from .._training.statistics import independent_rows, leader_and_lead
from .base import Delegate
from .decide import Decide

# One group of rows in so many is set aside to choose which thresholds to test. More
# are set aside if the inner combiner must learn from them too.
_PLAN_ONE_IN = 10
_TRAIN_ONE_IN = 3
# Weights that differ by less than this share differ only by rounding.
_WEIGHT_TOLERANCE = 1e-9


class _RowResults(NamedTuple):
    """How the inner combiner did on each training row, and what the row is used for."""

    lead: Array  # the winner's support less the runner-up's
    is_wrong: Array
    threshold_index: Array  # the winning class with `per_class`, and otherwise 0
    is_planning: Array  # trains the inner combiner and chooses the thresholds to test
    is_test: Array  # tests those thresholds; at most one row of any other group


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
        Whether the guarantee is for the samples accepted as each class, and for all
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
        """Train the inner combiner on some rows; certify thresholds on the others.

        The first are the planning rows, which also choose the thresholds to test.
        """
        inner = get_combiner(self.combiner)
        n_rows = len(evidence.truth)
        rng = np.random.RandomState(0)
        group_ids = np.arange(n_rows) if evidence.groups is None else evidence.groups
        one_in = _TRAIN_ONE_IN if needs_training(inner) else _PLAN_ONE_IN
        is_planning = _draw_whole_groups(group_ids, one_in, rng)
        self.combiner_ = evidence.take(np.flatnonzero(is_planning)).train(inner)
        self._record_conditions(evidence.ballots)

        outcome = evidence.count(self.combiner_)
        # The test needs independent rows, so it takes at most one from each group.
        is_independent = independent_rows(group_ids, evidence.counts, rng)
        results = _RowResults(
            lead=_winner_lead(outcome),
            is_wrong=outcome.winner != evidence.truth,
            threshold_index=outcome.winner if self.per_class else np.zeros(n_rows, int),
            is_planning=is_planning,
            is_test=is_independent & ~is_planning,
        )
        thresholds = self._certify_thresholds(results)
        self.threshold_: Any = thresholds if self.per_class else float(thresholds[0])
        self.coverage_ = _accepted_share(results, thresholds, evidence.counts)
        # With a single class, no sample is rejected, whatever the threshold.
        if np.isinf(thresholds).any() and len(self.classes_) > 1:
            self._warn_of_uncertified(results, thresholds)

    def _significance(self, n_thresholds: int) -> float:
        """Return the significance level of each threshold, by Bonferroni's rule."""
        return (1 - self.confidence) / n_thresholds

    def _certify_thresholds(self, results: _RowResults) -> Array:
        """Return the lowest lead from which the error is shown to meet `max_error`.

        The array has one threshold, or one per class. It is infinite where none passes.
        """
        n_thresholds = len(self.classes_) if self.per_class else 1
        thresholds = np.empty(n_thresholds)
        for index in range(n_thresholds):
            uses_threshold = results.threshold_index == index
            is_test = uses_threshold & results.is_test
            planning_leads = results.lead[uses_threshold & results.is_planning]
            thresholds[index] = certified_threshold(
                results.lead[is_test],
                results.is_wrong[is_test],
                planning_leads,
                self.max_error,
                self._significance(n_thresholds),
            )
        return thresholds

    def _record_conditions(self, ballots: Ballots) -> None:
        """Record what the guarantee depends on: who voted, how, and by what weight."""
        # This sets `classes_`, which the rest of training needs.
        self._record_training_ballots(ballots)
        self._response_method_ = member_facts(ballots).response_method
        # Whether any member gave scores other than its one-hot first choice.
        self._had_graded_scores_ = any(
            (chunk.scores != chunk.first_choices)[chunk.weights > 0].any()
            for chunk in in_chunks(ballots)
        )
        learnt_weights = self.member_weights
        has_weight = True if learnt_weights is None else learnt_weights > 0
        # A mask of the members whose votes count.
        self._voters_: Any = ballots.weights.any(axis=1) & has_weight
        weights = ballots.weights[self._voters_]  # shape (n_voters, n_samples)
        same_on_all_rows = (weights == weights[:, :1]).all()
        # One weight per voter, as a column; None if the weights vary between rows.
        self._weights_ = weights[:, :1].copy() if same_on_all_rows else None

    def _warn_of_uncertified(self, results: _RowResults, thresholds: Array) -> None:
        """Warn that the infinite `thresholds` reject all their samples, and say why."""
        is_uncertified = np.isinf(thresholds)
        tested_indices = results.threshold_index[results.is_test]
        n_test_rows = np.bincount(tested_indices, minlength=len(thresholds))
        n_tested = n_test_rows[is_uncertified].min()
        n_needed = rows_to_certify(self.max_error, self._significance(len(thresholds)))
        if n_tested < n_needed:
            reason = f"it takes {n_needed:,} even if none is wrong"
        else:
            reason = "too many were wrong, even among the clearer ones"
        won_by = for_which = ""
        if self.per_class:
            classes = self.classes_[is_uncertified]
            won_by = f" won by {np.array2string(classes, threshold=N_CLASSES_SHOWN)}"
            for_which = " for the rarest of these"
        warn(
            f"Abstain rejects every sample{won_by}, as it cannot certify "
            f"max_error={self.max_error} at confidence={self.confidence}. "
            f"It had {n_tested:,} independent rows to test on{for_which}, and "
            f"{reason}. Give it more rows, or raise max_error."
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
            # With one unknown, only a change from scores to bare labels shows.
            return method == "predict" and self._had_graded_scores_
        return method != self._response_method_

    def find_undecided(
        self, ballots: Ballots, ties: TieBreak, picked: Outcome
    ) -> Array:
        """Mark samples whose lead is too small, or whose weights have changed."""
        is_too_close = _winner_lead(picked) < self._required_lead(picked)
        return is_too_close | self._weights_differ(ballots)

    def _weights_differ(self, ballots: Ballots) -> Array:
        """Mark, with a warning, the samples whose weights are not as in training."""
        training_weights = self._weights_  # shape (n_voters, 1)
        if training_weights is None:  # they varied from row to row in training too
            return np.zeros(ballots.shape[1], dtype=bool)
        # Scaling all weights alike is harmless, so only unequal ratios count.
        ratios = ballots.weights[self._voters_] / training_weights
        differs = np.ptp(ratios, axis=0) > _WEIGHT_TOLERANCE * ratios.max(axis=0)
        if differs.any():
            warn(
                "Abstain rejects the samples on which members are absent, or have "
                "other weights than in its training: its promise does not cover those."
            )
        return differs

    def _required_lead(self, picked: Outcome) -> Array:
        """Return the lead that each sample's winner needs, to be accepted."""
        n_classes = picked.support.shape[1]
        return np.broadcast_to(self.threshold_, n_classes)[picked.winner]

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        yield from super().explain_steps(ballots, ties)
        picked = self.pick_winners(ballots, ties)
        lead, required = _winner_lead(picked)[0], self._required_lead(picked)[0]
        yield f"Lead: {lead:.3g}, of {required:.3g} needed"

    @property
    def member_weights(self) -> Array | None:
        # Stated again, since a class with its own `pick_winners` inherits none.
        return super().member_weights

    def keep_members(self, kept: Array) -> None:
        """Raise unless the positions `kept` include every member whose vote counts.

        Returning None has the ensemble treat the dropped members as absent.
        """
        if self._voters_[kept].sum() < self._voters_.sum():
            raise ValueError(
                "Abstain's promise holds only for the members that it was trained "
                "with. Drop the others first, and train it again."
            )

    def wrapped_rules(self) -> list[Combiner]:
        return [get_combiner(self.combiner)]

    def check_settings(self, classes: Array) -> None:
        if contains_rule(self, Decide):
            raise ValueError(
                "Abstain counts every error the same, and goes by the likeliest class, "
                "so it cannot hold Decide. Use one or the other."
            )
        check_range(self.max_error, "max_error", 0, 1, inclusive=False)
        check_range(self.confidence, "confidence", 0, 1, inclusive=False)
        check_option(self.per_class, "per_class", (True, False))


def _draw_whole_groups(
    group_ids: Array, one_in: int, rng: np.random.RandomState
) -> Array:
    """Draw one group in every `one_in` at random, and return a mask of their rows."""
    shuffled_groups = rng.permutation(np.unique(group_ids))
    return np.isin(group_ids, shuffled_groups[::one_in])


def _accepted_share(results: _RowResults, thresholds: Array, counts: Array) -> float:
    """Return the share of rows whose lead reaches its threshold, weighted by `counts`.

    Planning rows are left out, since the inner combiner may have learnt from them. If
    that leaves none, the share is 0.
    """
    is_accepted = results.lead >= thresholds[results.threshold_index]
    weight = counts * ~results.is_planning
    return float(weight @ is_accepted / (weight.sum() or 1))


def _winner_lead(outcome: Outcome) -> Array:
    """Return each winner's lead in support; 0 for a tied or rejected sample."""
    _, lead = leader_and_lead(outcome.support)
    return lead * ~(outcome.tied | outcome.rejected)
