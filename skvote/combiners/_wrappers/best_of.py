"""Choose a combiner by its score."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.operations import rank_in_advance
from ..._utils.stored import State
from ..._utils.types import Array
from .._base import Combiner, EarlyStop
from .._fixed.confidences import SumRule
from .._names import named_combiners
from .._trained.blend import Blend
from .._trained.corrected import (
    ENOUGH_ROWS,
    CorrectedBlend,
    Correction,
    cross_validate_parts,
)
from .._training.evidence import Evidence
from .._training.scoring import OutcomeScorer, resolve_scorer
from .._training.statistics import paired_p_value
from .base import Delegate
from .pruned import with_pruned_inner

# The chance, over all challengers together, of leaving the baseline for noise.
_SIGNIFICANCE = 0.05
# The fall in total log loss for which the slower, larger corrected blend is worth it.
_MIN_LOSS_REDUCTION = 0.5
# A row's support is held about this many times: once for each candidate.
_N_SUPPORT_COPIES = 6
_CORRECTED_BLEND = "corrected_blend"
_FIXED_RULES = ("sum", "product", "borda", "plurality")
_Candidates = Sequence[Combiner | str] | Mapping[str, Combiner | str]


class BestOf(Delegate, name="auto", built_in=True):
    """Choose a combiner by how it does on rows that it did not learn from.

    By default it takes `Blend`, or that blend corrected by a kernel stacker, if
    that lowers the log loss on up to 3,000 of the rows. Both give calibrated
    probabilities, keep no rows of X, and can be exported to ONNX.

    The correction is kernel ridge regression on the ballots, built on 300 of the rows.
    It can undo a bias that all members share, but asks every member, and so predicts
    more slowly.

    Given `combiners` or `scoring`, the score on all rows decides. The better of the
    sum rule and `Blend`, where they are candidates, stays unless another beats it in
    a one-sided paired t-test on blocks of rows, at 5% divided by the number of
    challengers. The best of those that pass is chosen.

    Members are never refitted. Trained combiners are tested by 5-fold
    cross-validation on the ballots.

    Parameters
    ----------
    combiners : list or dict, default=None
        The candidates, as objects or names. By default "blend" and "corrected_blend";
        with `scoring`, also "sum", "product", "borda" and "plurality".
    scoring : str or callable, default=None
        A scikit-learn scorer or its name. Given `combiners`, accuracy is the default.

    Attributes
    ----------
    best_ : str
        The name of the chosen combiner.
    weights_ : ndarray of shape (n_members,)
        The members' learnt weights, if `combiner_` has any.
    combiner_ : Combiner
        That combiner, trained on all the ballots.
    scores_ : dict of str to float
        Each candidate's score on rows that it did not learn from; by default
        the negative log loss.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import VotingEnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier(combiner="auto", random_state=0).fit(X, y)
    >>> model.combiner_.best_
    'blend'
    """

    def __init__(
        self,
        combiners: _Candidates | None = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.combiners = combiners
        self.scoring = scoring

    def _candidates(self) -> dict[str, Combiner]:
        """Return the combiners to choose from, by name.

        The defaults leave out the corrected blend, which `learn` adds itself so as to
        reuse the blend's cross-validation.
        """
        if self.combiners is not None:
            return named_combiners(self.combiners)
        if self.scoring is None:
            return named_combiners(["blend"])
        return named_combiners([*_FIXED_RULES, "blend"])

    def learn(self, evidence: Evidence) -> None:
        """Cross-validate the candidates, choose one and train it."""
        by_log_loss = self.combiners is None and self.scoring is None
        if self.learns_from_a_sample:  # so keep only as many rows as fit in memory
            n_classes = evidence.ballots.shape[2]
            evidence = evidence.affordable(floats_per_row=_N_SUPPORT_COPIES * n_classes)
        cv_evidence = evidence.at_most(ENOUGH_ROWS) if by_log_loss else evidence
        candidates = self._candidates()
        rank_in_advance(cv_evidence.ballots)  # once, and not again for each fold
        outcomes = {
            name: cv_evidence.cross_validate(rule) for name, rule in candidates.items()
        }
        if self.combiners is None:
            # The corrected blend mixes the support of two parts: blend and kernel.
            part_evidence = cross_validate_parts(cv_evidence, outcomes["blend"])
            outcomes[_CORRECTED_BLEND] = part_evidence.cross_validate(Correction())
        if by_log_loss:
            self._choose_by_log_loss(outcomes, cv_evidence)
        else:
            self._choose_by_score(outcomes, cv_evidence)
        # Kept for `_out_of_fold_outcome`, to spare `Decide` a cross-validation.
        self._tested = outcomes[self.best_]
        if self.best_ in candidates:
            self.combiner_ = evidence.train(candidates[self.best_])
        else:  # the corrected blend, which reuses the cross-validation of its parts
            self.combiner_ = CorrectedBlend().learn_from(evidence, part_evidence)

    def _choose_by_log_loss(
        self, outcomes: dict[str, Outcome], evidence: Evidence
    ) -> None:
        """Set `scores_` and `best_`: the blend, unless correcting it helps enough.

        `outcomes` has each candidate's cross-validated outcome on `evidence`.
        """
        losses = {
            name: evidence.counts @ evidence.losses(outcome)
            for name, outcome in outcomes.items()
        }
        n_rows = evidence.counts.sum()
        self.scores_ = {name: -float(loss / n_rows) for name, loss in losses.items()}
        reduction = losses["blend"] - losses[_CORRECTED_BLEND]
        self.best_ = _CORRECTED_BLEND if reduction > _MIN_LOSS_REDUCTION else "blend"

    def _choose_by_score(
        self, outcomes: dict[str, Outcome], evidence: Evidence
    ) -> None:
        """Set `scores_` and `best_`: the best baseline, unless it is clearly beaten.

        The baselines are the sum rule and `Blend`. If neither is a candidate, the
        highest score wins. `outcomes` has each candidate's cross-validated outcome on
        `evidence`.
        """
        scorer = evidence.scorer(self.scoring)
        scores = {name: scorer.score(outcome) for name, outcome in outcomes.items()}
        self.scores_ = scores
        contenders = [name for name, score in scores.items() if not np.isnan(score)]
        if not contenders:
            raise ValueError(f"scoring={self.scoring!r} gave NaN for every combiner.")
        baselines = [
            name
            for name, rule in self._candidates().items()
            if type(rule) in (SumRule, Blend) and name in contenders
        ]
        if not baselines:
            self.best_ = max(contenders, key=scores.__getitem__)
            return
        baseline = max(baselines, key=scores.__getitem__)
        higher = [name for name in contenders if scores[name] > scores[baseline]]
        challengers = {name: outcomes[name] for name in higher}
        significant = _significantly_better(
            challengers,
            outcomes[baseline],
            scorer,
            evidence.groups,
            n_tests=len(contenders) - 1,
        )
        self.best_ = max(significant, key=scores.__getitem__, default=baseline)

    @property
    def early_stop(self) -> EarlyStop | None:
        """The chosen combiner's `early_stop`, once one is chosen."""
        return self.combiner_.early_stop if hasattr(self, "combiner_") else None

    def keep_members(self, kept: Array) -> Self:
        return with_pruned_inner(self, kept)

    def _out_of_fold_outcome(self, evidence: Evidence) -> Outcome:
        """Return the chosen combiner's outcome on the training rows, as if unseen.

        This uses up the cross-validated outcome that `learn` left in `_tested`.
        """
        cv_outcome = self.__dict__.pop("_tested", None)
        if cv_outcome is not None and len(cv_outcome.winner) == len(evidence.truth):
            return cv_outcome
        # `learn` cross-validated only a sample of the rows. With this many rows,
        # predicting the training rows is only slightly optimistic.
        return evidence.count(self)

    def _state_to_store(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_tested"}

    @property
    def learns_from_a_sample(self) -> bool:
        return all(rule.learns_from_a_sample for rule in self.wrapped_rules())

    def wrapped_rules(self) -> list[Combiner]:
        return list(self._candidates().values())

    def check_settings(self, classes: Array) -> None:
        resolve_scorer(self.scoring)
        if self.needs_new_rows:  # as it does if a candidate is, or wraps, an Abstain
            raise ValueError(
                "Choosing Abstain by its score would void its promise. Put the choice "
                "inside it: Abstain(BestOf(...))."
            )

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        yield f"Chosen combiner: {self.best_}"
        yield from super().explain_steps(ballots, ties)


def _significantly_better(
    challengers: dict[str, Outcome],
    baseline: Outcome,
    scorer: OutcomeScorer,
    groups: Array | None,
    n_tests: int,
) -> list[str]:
    """Return the names of the challengers that beat `baseline` in a paired t-test.

    The test is one-sided, on the scores of blocks of rows that keep `groups` together.
    Its level is divided among `n_tests` comparisons, by Bonferroni's rule.
    """
    baseline_scores = scorer.block_scores(baseline, groups)
    level = 2 * _SIGNIFICANCE / max(1, n_tests)  # doubled, as p-values are two-sided
    significant = []
    for name, outcome in challengers.items():
        gains = scorer.block_scores(outcome, groups) - baseline_scores
        if paired_p_value(gains) < level and np.nansum(gains) > 0:
            significant.append(name)
    return significant
