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
from .._wording import format_learnt_weights
from .base import Wrapper

_USUAL_ROUND_LIMIT = 100  # a larger `max_members` raises it
_PATIENCE = 20  # picking ends after this many rounds in a row without a better score
# Scores that agree to this many decimals differ only by rounding.
_SCORE_DECIMALS = 12
_MIN_IMPROVEMENT = 1e-12
# Scoring the candidates holds about this many arrays of shape (n_members, n_samples).
_N_WORKING_ARRAYS = 4
# Takes how often each member has been picked, and the positions of some candidates.
# Returns, for each candidate, the score if that one is picked next.
_CandidateScorer = Callable[[Array, Array], Array]


class EnsembleSelection(Wrapper, name="selection", built_in=True):
    """Add, again and again, the member that improves the score most.

    A member may be picked many times, and its weight is its share of the picks. The
    best round counts, so members that add nothing get weight 0. An ensemble does not
    ask those, and its ``prune`` drops them. In a bag, a member is
    picked at most once, since unequal weights would only fit the luck of its draw;
    and all are kept, if that is allowed and they score higher (by default, err less).

    It runs for up to 100 rounds (more under a higher `max_members`), or until 20 in a
    row bring no gain. Wherever members are absent, a row may have very few voters, so
    its log loss raises any lower probability to ``0.1 / n_classes``.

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
    _given_: Array  # each member's mean weight on the training ballots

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
        n_members = evidence.ballots.shape[0]
        # Keep only as many rows as fit in memory.
        evidence = evidence.affordable(floats_per_row=_N_WORKING_ARRAYS * n_members)
        if type(self._inner) is SumRule and self.scoring is None:
            score_candidates = _sum_rule_scorer(evidence)
        else:
            score_candidates = self._election_scorer(evidence)
        voters = np.flatnonzero(evidence.presence.any(axis=1))  # members with any vote
        is_bag = are_interchangeable(evidence.ballots)
        pick_counts = self._pick_greedily(
            score_candidates, voters, n_members, with_replacement=not is_bag
        )
        may_keep_all = not self.max_members or self.max_members >= len(voters)
        if is_bag and may_keep_all:
            # A bag's members differ only by chance, so a subset may just fit noise.
            # It is kept only if it scores no worse than all the members together.
            all_once = np.isin(np.arange(n_members), voters).astype(float)
            score = partial(self._score_picks, evidence, evidence.scorer(self.scoring))
            if score(all_once) > score(pick_counts):
                pick_counts = all_once
        self.weights_ = normalise_rows(pick_counts)
        self._given_ = mean_weights(evidence.ballots)  # weights before any learning

    def _pick_greedily(
        self,
        score_candidates: _CandidateScorer,
        voters: Array,
        n_members: int,
        with_replacement: bool,
    ) -> Array:
        """Pick one member a round; return each one's count of picks at the best round.

        `voters` holds the positions of the members that may be picked.
        """
        pick_counts = np.zeros(n_members)
        best_counts = pick_counts  # the same array, until a round scores above -inf
        best_score, best_round = -np.inf, -1
        # Allow enough rounds to reach `max_members`.
        n_rounds = max(_USUAL_ROUND_LIMIT, min(self.max_members or 0, len(voters)))
        for round_number in range(n_rounds):
            candidates = self._next_candidates(pick_counts, voters, with_replacement)
            if not len(candidates):
                break
            scores = score_candidates(pick_counts, candidates)
            if np.isnan(scores).all():
                raise ValueError(f"scoring={self.scoring!r} gave NaN for every member.")
            # Rounded, so that the first candidate wins among near-equal scores.
            best_candidate = candidates[np.nanargmax(scores.round(_SCORE_DECIMALS))]
            pick_counts[best_candidate] += 1
            score = np.nanmax(scores)
            if score > best_score + _MIN_IMPROVEMENT:
                best_score, best_round = score, round_number
                best_counts = pick_counts.copy()
            elif round_number - best_round == _PATIENCE:
                break
        return best_counts

    def _next_candidates(
        self, pick_counts: Array, voters: Array, with_replacement: bool
    ) -> Array:
        """Return those of `voters` that may be picked next, within `max_members`."""
        picked = np.flatnonzero(pick_counts)
        is_full = len(picked) == self.max_members  # so no new member may join
        candidates = picked if is_full else voters
        return candidates if with_replacement else np.setdiff1d(candidates, picked)

    def _election_scorer(self, evidence: Evidence) -> _CandidateScorer:
        """Return a function that scores candidate members by a full election each.

        Given how often each member has been picked, it returns the score that each
        candidate would bring if it were picked next. This suits any rule and scoring.
        """
        scorer = evidence.scorer(self.scoring)
        floor = _probability_floor(evidence.ballots)
        rank_in_advance(evidence.ballots)  # once, and not again for each election

        def score(pick_counts: Array) -> float:
            """Return the score by `scoring`, or by default the negative log loss."""
            if self.scoring is not None:
                return self._score_picks(evidence, scorer, pick_counts)
            outcome, _ = self._count_picks(evidence.ballots, pick_counts)
            return -float(evidence.counts @ evidence.losses(outcome, floor))

        def score_candidates(pick_counts: Array, candidates: Array) -> Array:
            positions = np.arange(len(pick_counts))
            one_more_pick = (positions == member for member in candidates)
            return np.array([score(pick_counts + pick) for pick in one_more_pick])

        return score_candidates

    def _count_picks(
        self, ballots: Ballots, pick_counts: Array
    ) -> tuple[Outcome, Array]:
        """Hold the elections in which each member votes as often as it was picked.

        Return the outcome, and a mask of the samples on which any such member voted.
        """
        is_picked = pick_counts > 0
        picked = ballots.take_members(is_picked)
        picked = picked.with_weights(picked.weights * pick_counts[is_picked, None])
        has_votes = picked.total_weight[:, 0] > 0
        return count_ballots(picked, self._inner, TieBreak()), has_votes

    def _score_picks(
        self, evidence: Evidence, scorer: OutcomeScorer, pick_counts: Array
    ) -> float:
        """Return the score of the picked members, weighted by their pick counts."""
        outcome, has_votes = self._count_picks(evidence.ballots, pick_counts)
        # Where no picked member voted yet, a scorer gets a guess and no rejection.
        return scorer.score(outcome._replace(rejected=outcome.rejected & has_votes))

    def _inner_ballots(self, ballots: Ballots) -> Ballots:
        return ballots.with_weights(with_learnt_factors(ballots.weights, self.weights_))

    @property
    def member_weights(self) -> Array:
        mean_ballot_weights = self._given_
        return normalise_rows(self.weights_ * mean_ballot_weights)

    def keep_members(self, kept: Array) -> Self:
        pruned = self._copy_for_members(kept)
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
        yield format_learnt_weights(self.weights_, ballots.members)
        yield from super().explain_steps(ballots, ties)


def _probability_floor(ballots: Ballots) -> float:
    """Return the value at which probabilities are clipped in the log loss.

    Out of bag, few members vote on a row, so zeros would dominate the loss and favour
    the members that voted least. The floor stays well below 1 / n_classes, so that weak
    members can still be told apart.
    """
    return 1e-15 if is_complete(ballots) else 0.1 / ballots.shape[2]


def _sum_rule_scorer(evidence: Evidence) -> _CandidateScorer:
    """Return a fast function that scores candidate members under the sum rule.

    The score is the negative log loss, which needs only the true class's confidence,
    so no election is held.
    """
    ballots = evidence.ballots
    floor = _probability_floor(ballots)
    # Each member's weight times its confidence: shape (n_members, n_samples).
    for_true_class = ballots.weights * evidence.for_true_class(confidences)
    chunk_totals = [chunk.confidences.sum(axis=2) for chunk in in_chunks(ballots)]
    for_all_classes = ballots.weights * np.hstack(chunk_totals)

    def score_candidates(pick_counts: Array, candidates: Array) -> Array:
        """Return the negative log loss if each candidate in turn is picked next."""
        # Shape (n_candidates, n_samples): the picks so far, plus one candidate.
        total = pick_counts @ for_all_classes + for_all_classes[candidates]
        # The true class's probability is uniform on a sample without votes.
        probability = np.full(total.shape, 1 / ballots.shape[2])
        np.divide(
            pick_counts @ for_true_class + for_true_class[candidates],
            total,
            out=probability,
            where=total > 0,
        )
        return np.log(probability.clip(floor)) @ evidence.counts  # a weighted sum

    return score_candidates
