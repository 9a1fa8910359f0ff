"""Learn how far to trust each member from the votes alone."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import normalise_rows, one_hot
from ..._ballots.operations import (
    in_training_order,
    member_facts,
    row_facts,
    vote_matrices,
)
from ..._ballots.read import known_labels
from ..._utils.checks import check_integer, check_range, check_weights
from ..._utils.limits import check_working_memory
from ..._utils.types import Array
from .._training.em_steps import SparseVotes, dispersion, estimate, posterior, trust
from .._training.evidence import N_FOLDS
from .._training.labelled import by_sample, read_labelled, read_with_classes_of_y
from .._training.panel import Panel, totals_by_class
from .base import TrainedCombiner

_ONE_ACCURACY = 1e6  # so much shrinkage leaves nothing else of a confusion matrix
# Each correctly predicted label adds this much to the log weight of a candidate model.
_PER_LABEL = 0.3
# Votes that vary over this many times as much as independent ones show shared errors.
_MOST_DISPERSION = 1.25
# With this many labels, a simpler model's prior weight is half the main model's.
_LABELS_FOR_HALF = 50


class DawidSkene(TrainedCombiner, name="dawid_skene", built_in=True):
    """Estimate each member's confusion matrix and the true classes together.

    Expectation-maximisation starts from each sample's shares of the vote. Only first
    choices count, and weights are exponents. The support is the posterior. It takes
    most members to be better than chance. `vote` fits it on the ballots given if it is
    unfitted. In a later table, a member that it does not know counts as an average one.

    The original method takes members to err independently, and drifts towards any who
    share their mistakes. So near copies, such as reruns of one model, share one vote.
    And if the votes vary more than independent errors would, a class whose lead is 1.5
    standard errors stays the winner, in the fit and after it; where the posterior
    disagrees, the support is the vote. Only labels can then undo a bias that most
    share.

    Known labels also test that result against simpler ones: one accuracy for each
    member, and estimates from the labelled samples alone. The support is their mean,
    weighted by how many labels each gets right in cross-validation.

    A member that only ever gives one class, such as a labelling rule, has no confusions
    to estimate. It is judged by which classes it speaks up for. Samples with only such
    votes keep their plain shares during the fit, which would otherwise feed on itself.
    A sample's only vote stands, unless others or known labels have judged that member
    on ten samples. So with one member, or no overlap, the result is plurality's.

    Parameters
    ----------
    alpha : float, default=1e-6
        Added to every count, so that no vote rules a class out.
    max_iter : int, default=100
        The most rounds to run.
    tol : float, default=1e-6
        Stop once no posterior moves by more than this in a round.
    shrinkage : float, default=1.0
        Each row of a confusion matrix gets this many made-up votes per class, at the
        member's overall accuracy. 0 gives the original method, with none of the
        above safeguards.

    Attributes
    ----------
    confusion_ : ndarray of shape (n_members, n_classes, n_classes)
        ``[m, t, v]`` is the chance that member m votes v when t is true.
    priors_ : ndarray of shape (n_classes,)
        The share of each class.
    weights_ : ndarray of shape (n_members,)
        The trust in each member, from its accuracy; they sum to 1. These count a
        later sample that has a label unknown to the fit, and serve in `fuse`.
    n_iter_ : int
        The rounds that were run.

    References
    ----------
    A. P. Dawid and A. M. Skene, "Maximum likelihood estimation of observer
    error-rates using the EM algorithm", Applied Statistics 28(1), 1979.

    Examples
    --------
    The last member always says "a", so its vote counts for little.

    >>> from skvote import Ballots, vote
    >>> votes = [[*"aabb" * 3, "b"], [*"aabb" * 3, None], [*"aaaa" * 3, "a"]]
    >>> vote(Ballots.from_labels(votes), "dawid_skene").winner[-1:]
    array(['b'], dtype='<U1')
    """

    needs_labels = False
    tally_name = "Posterior"
    _panel_: Panel | None = None  # None: the original method

    def __init__(
        self,
        alpha: float = 1e-6,
        max_iter: int = 100,
        tol: float = 1e-6,
        shrinkage: float = 1.0,
    ) -> None:
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.shrinkage = shrinkage

    def fit(  # type: ignore[override]
        self, ballots: Any, y: Any = None, sample_weight: Any = None, **options: Any
    ) -> Self:
        """Learn from the votes, and from any true labels.

        Parameters
        ----------
        ballots : Ballots, mapping, array-like or list of frames
            As for `vote`.
        y : array-like of shape (n_samples,), default=None
            True labels, held fixed during the fit, with None or NaN where unknown. They
            are matched as in `TrainedCombiner.fit`, and so may list only the known
            ones.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        **options : dict
            How to read saved scores, as in `Ballots`.

        Returns
        -------
        self
            The trained combiner.
        """
        ballots = read_with_classes_of_y(ballots, y, options)
        if y is None or not known_labels(by_sample(y, ballots, "y"))[1].any():
            truth = np.full(ballots.shape[1], -1)
        else:
            labelled, rows = read_labelled(ballots, y)
            evidence = labelled.evidence()
            truth = np.full(ballots.shape[1], -1)
            ballots = in_training_order(ballots, None, evidence.ballots.classes, "y")
            truth[rows] = evidence.truth
        n_members, n_samples, n_classes = ballots.shape
        self.check_settings(ballots.classes)
        advice = "Check that the labels are classes, and not free text or ids"
        sizes = f"{n_members} members, {n_samples} samples and {n_classes} classes"
        shape = n_members * n_classes + n_samples, n_classes
        check_working_memory(shape, f"DawidSkene for {sizes}", advice)
        counted = (ballots.total_weight > 0).astype(float)
        if sample_weight is not None:
            weight = by_sample(sample_weight, ballots, "sample_weight")
            counted *= check_weights(weight, "sample_weight", (n_samples,))[:, None]
        self._learn(SparseVotes.of(ballots, truth, counted, apart=self.shrinkage > 0))
        self._note_ballots(ballots)
        return self

    def _learn(self, votes: SparseVotes) -> None:
        """Fit the confusion matrices, priors and member weights by EM.

        With shrinkage, near-duplicate members are down-weighted. If errors look
        correlated, EM is rerun with the winners of clear votes held fixed.
        """
        n_classes = votes.n_classes
        undiscounted = votes
        self._panel_ = None
        if self.shrinkage > 0:
            self._panel_ = Panel.of(votes.plain, n_classes, votes.truth >= 0)
            discounted = self._panel_.discounted(votes.weighted, n_classes)
            votes = votes._replace(weighted=discounted)
        belief, self.n_iter_ = self._maximise(votes, self.shrinkage, None)
        fitted = estimate(votes, belief, self.shrinkage, self.alpha)
        if self._panel_ and dispersion(votes, belief, fitted[0]) > _MOST_DISPERSION:
            self._panel_ = self._panel_._replace(keeps_leads=True)
            belief, self.n_iter_ = self._maximise(votes, self.shrinkage, self._panel_)
            fitted = estimate(votes, belief, self.shrinkage, self.alpha)
        self.confusion_, self.priors_ = fitted
        independence = 1 if self._panel_ is None else self._panel_.independence
        self.weights_ = normalise_rows(trust(votes, belief) * independence)
        if self._panel_ is not None and (votes.truth >= 0).any():
            self._panel_ = self._tested(self._panel_, votes, belief, undiscounted)

    def _tested(
        self, panel: Panel, votes: SparseVotes, belief: Array, undiscounted: SparseVotes
    ) -> Panel:
        """Return `panel` with simpler models added, weighted by accuracy on labels.

        One model uses the `undiscounted` votes, where near-duplicates count in full.
        """
        simple_belief = self._maximise(undiscounted, _ONE_ACCURACY, None)[0]
        labelled_belief = belief * (votes.truth >= 0)[:, None]
        # Each model is given by the votes, posterior and shrinkage to estimate it from.
        simpler_models = [
            (undiscounted, simple_belief, _ONE_ACCURACY),
            (votes, labelled_belief, _ONE_ACCURACY),
            (votes, labelled_belief, self.shrinkage),
        ]
        n_right = [self._n_right(votes, belief, self.shrinkage, panel)]
        n_right += [self._n_right(*model, panel=None) for model in simpler_models]
        prior_weight = 1 / (1 + _LABELS_FOR_HALF / np.count_nonzero(votes.truth >= 0))
        log_prior = np.log([1, *[prior_weight] * len(simpler_models)])
        return panel._replace(
            parts=softmax(log_prior + _PER_LABEL * np.array(n_right)),
            others=[estimate(*model, self.alpha)[0] for model in simpler_models],
        )

    def _maximise(
        self, votes: SparseVotes, shrinkage: float, panel: Panel | None
    ) -> tuple[Array, int]:
        """Run EM; return each sample's class posterior and the number of iterations.

        Labelled samples keep their starting value, as do samples with only unreliable
        votes and, if `panel` is given, samples with a clear lead.
        """
        n_classes = votes.n_classes
        is_labelled = votes.truth >= 0
        start = normalise_rows(
            totals_by_class(votes.weighted, np.ones(len(votes.one_class)))
        )
        is_fixed = votes.plain @ np.repeat(~votes.one_class, n_classes) == 0
        if self._panel_ is not None:
            is_fixed |= self._panel_.unchecked_rows(votes.plain, n_classes)
        if panel is not None:
            totals, clear_rows = panel.clear_leads(votes.weighted, n_classes)
            start[clear_rows] = one_hot(totals[clear_rows].argmax(axis=1), n_classes)
            is_fixed[clear_rows] = True
        start[is_labelled] = one_hot(votes.truth[is_labelled], n_classes)
        fixed_rows = np.flatnonzero(is_fixed | is_labelled)
        belief = start
        n_iter = 1
        while n_iter < self.max_iter:
            confusion, priors = estimate(votes, belief, shrinkage, self.alpha)
            previous = belief
            belief = posterior(votes.weighted, confusion, priors)
            belief[fixed_rows] = start[fixed_rows]
            n_iter += 1
            if abs(belief - previous).max() <= self.tol:
                break
        return belief, n_iter

    def _n_right(
        self, votes: SparseVotes, belief: Array, shrinkage: float, panel: Panel | None
    ) -> float:
        """Return the cross-validated, weighted count of correctly predicted labels."""
        labelled_rows = np.flatnonzero(votes.truth >= 0)
        n_right = 0.0
        for fold in range(min(N_FOLDS, len(labelled_rows))):
            rows = labelled_rows[fold::N_FOLDS]
            belief_in_rest = belief.copy()
            belief_in_rest[rows] = 0
            test_votes = votes.weighted[rows]
            confusion, priors = estimate(votes, belief_in_rest, shrinkage, self.alpha)
            support = posterior(
                test_votes, confusion, None if panel is None else priors
            )
            if panel is not None:
                support = panel.keeping_leads(test_votes, support)
            is_right = support.argmax(axis=1) == votes.truth[rows]
            n_right += is_right @ votes.counted[rows, 0]
        return n_right / votes.counted[labelled_rows].mean().clip(1e-300)

    def match_ballots(self, ballots: Ballots) -> Ballots:
        """Return ballots in the order of `fit`. A table's new members come last."""
        fitted_names = getattr(self, "members_", None)
        has_named_raters = (
            row_facts(ballots).are_from_a_table and member_facts(ballots).are_named
        )
        if fitted_names is None or not has_named_raters:
            return super().match_ballots(ballots)
        names = np.fromiter(
            dict.fromkeys([*fitted_names, *ballots.members]), dtype=object
        )
        return in_training_order(
            ballots, names, self.classes_, "DawidSkene", may_lack_members=True
        )

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's posterior."""
        plain, undiscounted = vote_matrices(ballots)
        panel = self._panel_
        if panel is None:
            return posterior(undiscounted, self.confusion_, self.priors_)
        votes = panel.discounted(undiscounted, len(self.priors_))
        main_posterior = posterior(votes, self.confusion_, self.priors_)
        main_posterior = panel.keeping_leads(votes, main_posterior)
        # Each simpler model gets the same form of the votes as in `_tested`.
        simpler_models = zip([undiscounted, votes, votes], panel.others, strict=False)
        others = [
            posterior(model_votes, confusion, None)
            for model_votes, confusion in simpler_models
        ]
        support = np.tensordot(panel.parts, [main_posterior, *others], axes=1)
        lone_voter_rows = np.flatnonzero(panel.unchecked_rows(plain, len(self.priors_)))
        if lone_voter_rows.size:
            support[lone_voter_rows] = totals_by_class(
                plain[lone_voter_rows], np.ones(ballots.shape[0])
            )
        return support

    def check_settings(self, classes: Array) -> None:
        check_range(self.alpha, "alpha", 0, np.inf, inclusive=False)
        check_integer(self.max_iter, "max_iter", 1)
        check_range(self.shrinkage, "shrinkage", 0, 1e12)
        check_range(self.tol, "tol", 0, np.inf)
