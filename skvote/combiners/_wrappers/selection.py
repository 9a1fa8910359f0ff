"""Pick members one at a time, by what each adds to those already picked."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.kernels import normalise_rows, with_learnt_factors
from ..._ballots.operations import in_chunks, mean_weights, rank_in_advance
from ..._ballots.points import confidences
from ..._utils.checks import check_integer
from ..._utils.types import Array
from .._base import Combiner
from .._counting import count_ballots
from .._fixed.confidences import SumRule
from .._names import get_fixed_rule
from .._trained.base import are_interchangeable, is_complete
from .._training.evidence import Evidence
from .._training.scoring import OutcomeScorer, resolve_scorer
from .._wording import learnt_weights
from .base import Wrapper

# Picking ends after this many rounds, or this many in a row without a better score.
_MOST_ROUNDS = 100
_PATIENCE = 20
# Takes how often each member has been picked, and the positions of some candidates.
# Returns, for each candidate, the score if that one is picked next.
_Trial = Callable[[Array, Array], Array]


class EnsembleSelection(Wrapper, name="selection", built_in=True):
    """Add, again and again, the member that improves the score most.

    A member may be picked many times, and its weight is its share of the picks. The
    best round counts, so members that add nothing get weight 0. An ensemble does not
    poll those, and its ``prune`` drops them. In a bag, a member is
    picked at most once, since unequal weights would only fit the luck of its draw;
    and all are kept, if that is allowed and they score higher (by default, err less).

    It runs for up to 100 rounds, or until 20 in a row bring no gain. Wherever members
    are absent, a row may have very few voters, so its log loss raises any lower
    probability to ``0.1 / n_classes``.

    Parameters
    ----------
    rule : Combiner or str, default="sum"
        The fixed rule under which the picked members vote.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name; log loss by default. The defaults are by
        far the quickest, as anything else holds an election per member and round.
    max_members : int, default=None
        The most members that may get weight.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Each member's share of the picks. It multiplies any weight that was given.

    References
    ----------
    R. Caruana, A. Niculescu-Mizil, G. Crew and A. Ksikes, "Ensemble selection from
    libraries of models", ICML 2004.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skvote import VotingEnsembleClassifier
    >>> from skvote.combiners import EnsembleSelection
    >>> X, y = load_wine(return_X_y=True)
    >>> five = EnsembleSelection(max_members=5)
    >>> model = VotingEnsembleClassifier(n_estimators=50, combiner=five, random_state=0)
    >>> len(model.fit(X, y).prune())
    5
    """

    learns_from_a_sample = True

    def __init__(
        self,
        rule: Combiner | str = "sum",
        scoring: str | Callable[..., float] | None = None,
        max_members: int | None = None,
    ) -> None:
        self.rule = rule
        self.scoring = scoring
        self.max_members = max_members

    @property
    def _inner(self) -> Combiner:
        return get_fixed_rule(self.rule, "rule")

    def learn(self, evidence: Evidence) -> None:
        """Greedily add the member that scores best, and keep the best round's picks."""
        evidence = evidence.affordable(4 * evidence.ballots.shape[0])
        has_fast_path = type(self._inner) is SumRule and self.scoring is None
        trial = _mean_trial(evidence) if has_fast_path else self._any_trial(evidence)
        voters = np.flatnonzero(evidence.presence.any(axis=1))
        picks = np.zeros(evidence.ballots.shape[0])
        once_each = are_interchangeable(evidence.ballots)
        best_score = -np.inf
        best_picks = picks
        rounds_since_best = 0
        n_rounds = max(_MOST_ROUNDS, min(self.max_members or 0, len(voters)))
        for _ in range(n_rounds):
            picked = np.flatnonzero(picks)
            candidates = picked if len(picked) == self.max_members else voters
            if once_each:
                candidates = np.setdiff1d(candidates, picked)
            if not len(candidates):
                break
            scores = trial(picks, candidates)
            if np.isnan(scores).all():
                raise ValueError(f"scoring={self.scoring!r} gave NaN for every member.")
            picks[candidates[np.nanargmax(scores.round(12))]] += 1
            rounds_since_best += 1
            if np.nanmax(scores) > best_score + 1e-12 or not best_picks.any():
                best_score = np.nanmax(scores)
                best_picks = picks.copy()
                rounds_since_best = 0
            elif rounds_since_best == _PATIENCE:
                break
        may_keep_all = not self.max_members or self.max_members >= len(voters)
        if once_each and may_keep_all:
            all_picked = np.isin(np.arange(len(picks)), voters).astype(float)
            # Picking fits the luck of the draws, so it must not cost any score.
            score = partial(self._score, evidence, evidence.scorer(self.scoring))
            if score(all_picked) > score(best_picks):
                best_picks = all_picked
        self.weights_ = normalise_rows(best_picks)
        self._given_ = mean_weights(evidence.ballots)

    def _any_trial(self, evidence: Evidence) -> _Trial:
        """Return a function that scores each candidate member by a full election."""
        scorer = evidence.scorer(self.scoring)
        floor = _floor(evidence.ballots)
        rank_in_advance(evidence.ballots)

        def score(picks: Array) -> float:
            if self.scoring is not None:
                return self._score(evidence, scorer, picks)
            outcome, _ = self._count(evidence.ballots, picks)
            return -float(evidence.counts @ evidence.losses(outcome, floor))

        def trial(picks: Array, candidates: Array) -> Array:
            positions = np.arange(len(picks))
            return np.array(
                [score(picks + (positions == member)) for member in candidates]
            )

        return trial

    def _count(self, ballots: Ballots, picks: Array) -> tuple[Outcome, Array]:
        """Return the picked members' outcome, and where any of them voted."""
        picked = ballots.take_members(picks > 0)
        picked = picked.with_weights(picked.weights * picks[picks > 0, None])
        voted = picked.total_weight[:, 0] > 0
        return count_ballots(picked, self._inner, TieBreak()), voted

    def _score(self, evidence: Evidence, scorer: OutcomeScorer, picks: Array) -> float:
        """Return the score of the picked members, weighted by their pick counts."""
        outcome, voted = self._count(evidence.ballots, picks)
        # Where no picked member voted yet, a scorer gets a guess and no rejection.
        return scorer.score(outcome._replace(rejected=outcome.rejected & voted))

    def _for_inner(self, ballots: Ballots) -> Ballots:
        return ballots.with_weights(with_learnt_factors(ballots.weights, self.weights_))

    @property
    def member_weights(self) -> Array:
        return normalise_rows(self.weights_ * self._given_)

    def keep_members(self, kept: Array) -> Self:
        pruned = self._copy_for(kept)
        pruned.weights_ = normalise_rows(self.weights_[kept])
        pruned._given_ = self._given_[kept]
        return pruned

    def wrapped_rules(self) -> list[Combiner]:
        return [self._inner]

    def check_settings(self, classes: Array) -> None:
        resolve_scorer(self.scoring)
        if self.max_members is not None:
            check_integer(self.max_members, "max_members", 1)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        yield learnt_weights(self.weights_, ballots.members)
        yield from super().explain_steps(ballots, ties)


def _floor(ballots: Ballots) -> float:
    """Return the value at which probabilities are clipped in the log loss.

    Out of bag, few members vote on a row, so zeros would dominate the loss and favour
    the members that voted least. The floor stays well below 1 / n_classes, so that weak
    members can still be told apart.
    """
    return 1e-15 if is_complete(ballots) else 0.1 / ballots.shape[2]


def _mean_trial(evidence: Evidence) -> _Trial:
    """Return a fast function that scores candidate members under the sum rule.

    The score is the negative log loss, which needs only the true class's confidence.
    """
    ballots = evidence.ballots
    floor = _floor(ballots)
    true_class_mass = ballots.weights * evidence.for_true_class(confidences)
    totals = [chunk.confidences.sum(axis=2) for chunk in in_chunks(ballots)]
    total_mass = ballots.weights * np.hstack(totals)

    def trial(picks: Array, candidates: Array) -> Array:
        total = picks @ total_mass + total_mass[candidates]
        chance = np.full(total.shape, 1 / ballots.shape[2])
        np.divide(
            picks @ true_class_mass + true_class_mass[candidates],
            total,
            out=chance,
            where=total > 0,
        )
        return np.log(chance.clip(floor)) @ evidence.counts

    return trial
