"""Learn how far to trust each member from the votes alone."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import normalise_rows, one_hot
from ..._ballots.operations import member_facts, row_facts, vote_matrices
from ..._ballots.read import known_labels
from ..._ballots.reindexing import in_training_order
from ..._utils.checks import check_integer, check_range, check_weights
from ..._utils.limits import check_working_memory
from ..._utils.types import Array
from .._training.em_steps import (
    SparseVotes,
    compute_posterior,
    dispersion,
    estimate_parameters,
    log_odds_weights,
)
from .._training.evidence import N_FOLDS
from .._training.labelled import by_sample, read_labelled, read_with_classes_of_y
from .._training.panel import Panel, totals_by_class
from .._training.statistics import TINY
from .base import TrainedCombiner

# So much shrinkage reduces a confusion matrix to one number, the member's accuracy.
_FULL_SHRINKAGE = 1e6
# Each correctly predicted label adds this much to the log weight of a candidate model.
_LOG_WEIGHT_PER_CORRECT_LABEL = 0.3
# Votes that vary over this many times as much as independent ones show shared errors.
_MAX_DISPERSION = 1.25
# With this many labels, a simpler model's prior weight is half the main model's.
_N_LABELS_FOR_HALF_PRIOR = 50


class _CandidateModel(NamedTuple):
    """What one set of confusion matrices is estimated from."""

    votes: SparseVotes
    posterior: Array
    shrinkage: float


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
    _panel_: Panel | None = None  # the safeguards; None for the original method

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
        ballots, truth = _match_known_labels(ballots, y)
        self.check_settings(ballots.classes)
        _check_memory(ballots)
        row_weights = _read_row_weights(ballots, sample_weight)
        votes = SparseVotes.from_ballots(
            ballots, truth, row_weights, mark_single_class=self.shrinkage > 0
        )
        if self.shrinkage > 0:
            self._learn_with_safeguards(votes)
        else:
            self._panel_ = None
            posterior = self._fit_confusion(votes)
            self.weights_ = normalise_rows(log_odds_weights(votes, posterior))
        self._record_training_ballots(ballots)
        return self

    def _learn_with_safeguards(self, undiscounted: SparseVotes) -> None:
        """Fit by EM, with near-duplicate members discounted so as to share one vote.

        If errors look correlated, EM is rerun with the winners of clear votes held
        fixed. If any labels are known, simpler models are mixed in.
        """
        n_classes, is_labelled = undiscounted.n_classes, undiscounted.is_labelled
        self._panel_ = Panel.from_votes(undiscounted.unweighted, n_classes, is_labelled)
        discounted = self._panel_.discount_copies(undiscounted.weighted, n_classes)
        votes = undiscounted._replace(weighted=discounted)
        posterior = self._fit_confusion(votes)
        if dispersion(votes, posterior, self.confusion_) > _MAX_DISPERSION:
            self._panel_ = self._panel_._replace(keeps_leads=True)
            posterior = self._fit_confusion(votes, fix_clear_leads=True)
        weights = log_odds_weights(votes, posterior) * self._panel_.independence
        self.weights_ = normalise_rows(weights)
        if is_labelled.any():
            main = _CandidateModel(votes, posterior, self.shrinkage)
            simpler = self._simpler_models(main, undiscounted)
            model_weights = self._weigh_models(main, simpler)
            confusions = [estimate_parameters(*each, self.alpha)[0] for each in simpler]
            self._panel_ = self._panel_._replace(parts=model_weights, others=confusions)

    def _fit_confusion(
        self, votes: SparseVotes, fix_clear_leads: bool = False
    ) -> Array:
        """Set `confusion_`, `priors_` and `n_iter_` by EM; return the posterior."""
        posterior, self.n_iter_ = self._run_em(votes, self.shrinkage, fix_clear_leads)
        self.confusion_, self.priors_ = estimate_parameters(
            votes, posterior, self.shrinkage, self.alpha
        )
        return posterior

    def _run_em(
        self, votes: SparseVotes, shrinkage: float, fix_clear_leads: bool = False
    ) -> tuple[Array, int]:
        """Run EM; return each sample's class posterior and the number of iterations."""
        start, fixed_rows = self._initial_posterior(votes, fix_clear_leads)
        posterior = start
        n_iter = 1  # the start counts as the first
        while n_iter < self.max_iter:
            parameters = estimate_parameters(votes, posterior, shrinkage, self.alpha)
            previous = posterior
            posterior = compute_posterior(votes.weighted, *parameters)
            posterior[fixed_rows] = start[fixed_rows]
            n_iter += 1
            if abs(posterior - previous).max() <= self.tol:
                break
        return posterior, n_iter

    def _initial_posterior(
        self, votes: SparseVotes, fix_clear_leads: bool
    ) -> tuple[Array, Array]:
        """Return the posterior that EM starts from, and the rows that it must keep.

        A sample starts from its shares of the vote, and keeps them if EM could not
        judge its voters. One with a label is fixed at that class. With
        `fix_clear_leads`, so is one where a class has a significant lead.
        """
        n_classes, is_labelled, panel = votes.n_classes, votes.is_labelled, self._panel_
        equal_factors = np.ones(votes.n_members)
        start = normalise_rows(totals_by_class(votes.weighted, equal_factors))
        # Fix the samples whose every voter only ever gives one class.
        is_multiclass_column = np.repeat(~votes.is_single_class, n_classes)
        is_fixed = votes.unweighted @ is_multiclass_column == 0
        if panel is not None:
            is_fixed |= panel.has_lone_unchecked_voter(votes.unweighted, n_classes)
        if panel is not None and fix_clear_leads:
            totals, clear_rows = panel.find_clear_leads(votes.weighted, n_classes)
            start[clear_rows] = one_hot(totals[clear_rows].argmax(axis=1), n_classes)
            is_fixed[clear_rows] = True
        start[is_labelled] = one_hot(votes.truth[is_labelled], n_classes)
        return start, np.flatnonzero(is_fixed | is_labelled)

    def _simpler_models(
        self, main: _CandidateModel, undiscounted: SparseVotes
    ) -> list[_CandidateModel]:
        """Return the three rivals that known labels test the main model against.

        The first has one accuracy per member, and uses the `undiscounted` votes, where
        near-duplicates count in full. The others learn from the labelled samples alone:
        one accuracy per member, or whole confusion matrices.
        """
        undiscounted_posterior, _ = self._run_em(undiscounted, _FULL_SHRINKAGE)
        labels_only = main.posterior * main.votes.is_labelled[:, None]
        return [
            _CandidateModel(undiscounted, undiscounted_posterior, _FULL_SHRINKAGE),
            _CandidateModel(main.votes, labels_only, _FULL_SHRINKAGE),
            _CandidateModel(main.votes, labels_only, main.shrinkage),
        ]

    def _weigh_models(
        self, main: _CandidateModel, simpler: list[_CandidateModel]
    ) -> Array:
        """Return weights for `main` and then `simpler`, from their accuracy on labels.

        The weights sum to 1. The fewer the labels, the more they favour the main model.
        """
        n_correct = [self._count_correct(main, is_main=True)]
        n_correct += [self._count_correct(model, is_main=False) for model in simpler]
        n_labels = np.count_nonzero(main.votes.is_labelled)
        simpler_prior = 1 / (1 + _N_LABELS_FOR_HALF_PRIOR / n_labels)
        log_prior = np.log([1] + [simpler_prior] * len(simpler))
        return softmax(log_prior + _LOG_WEIGHT_PER_CORRECT_LABEL * np.array(n_correct))

    def _count_correct(self, model: _CandidateModel, is_main: bool) -> float:
        """Return how many known labels a model predicts in cross-validation.

        Sample weights count, scaled to a mean of 1. As in prediction, only the main
        model uses class priors and keeps clear leads.
        """
        votes = model.votes
        labelled_rows = np.flatnonzero(votes.is_labelled)
        n_correct = 0.0
        for fold in range(min(N_FOLDS, len(labelled_rows))):
            test_rows = labelled_rows[fold::N_FOLDS]
            training_posterior = model.posterior.copy()
            training_posterior[test_rows] = 0  # a row of zeros adds to no count
            confusion, priors = estimate_parameters(
                votes, training_posterior, model.shrinkage, self.alpha
            )
            test_votes = votes.weighted[test_rows]
            if is_main:
                support = self._main_support(test_votes, confusion, priors)
            else:
                support = compute_posterior(test_votes, confusion, priors=None)
            is_correct = support.argmax(axis=1) == votes.truth[test_rows]
            n_correct += is_correct @ votes.sample_weight[test_rows, 0]
        return n_correct / votes.sample_weight[labelled_rows].mean().clip(TINY)

    def _main_support(self, votes: csr_array, confusion: Array, priors: Array) -> Array:
        """Return the posterior, or the vote shares where a clear lead must stand."""
        support = compute_posterior(votes, confusion, priors)
        if self._panel_ is not None:
            self._panel_.restore_clear_leads(votes, support)
        return support

    def match_ballots(self, ballots: Ballots) -> Ballots:
        """Return ballots in the order of `fit`.

        Ballots from a table of named members may lack some members, and have new ones,
        which come last. Any others must match the fit.
        """
        fitted_names = getattr(self, "members_", None)
        is_table = row_facts(ballots).are_from_a_table
        if fitted_names is None or not (is_table and member_facts(ballots).are_named):
            return super().match_ballots(ballots)
        distinct_names = dict.fromkeys([*fitted_names, *ballots.members])
        names = np.fromiter(distinct_names, dtype=object)
        return in_training_order(
            ballots, names, self.classes_, "DawidSkene", may_lack_members=True
        )

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's posterior, averaged over the main and simpler models."""
        unweighted, weighted = vote_matrices(ballots)
        panel = self._panel_
        if panel is None:
            return compute_posterior(weighted, self.confusion_, self.priors_)
        n_classes = len(self.priors_)
        discounted = panel.discount_copies(weighted, n_classes)
        supports = [self._main_support(discounted, self.confusion_, self.priors_)]
        model_weights, simpler_confusions = panel.parts, panel.others
        # The votes as each of `_simpler_models` takes them. Without labels, none exist.
        simpler_votes = [weighted, discounted, discounted]
        for votes, confusion in zip(simpler_votes, simpler_confusions, strict=False):
            supports.append(compute_posterior(votes, confusion, priors=None))
        support = np.tensordot(model_weights, supports, axes=1)
        # The only vote on a sample stands, if the fit could not judge that member.
        rows = np.flatnonzero(panel.has_lone_unchecked_voter(unweighted, n_classes))
        if rows.size:
            support[rows] = totals_by_class(unweighted[rows], np.ones(ballots.shape[0]))
        return support

    def check_settings(self, classes: Array) -> None:
        check_range(self.alpha, "alpha", 0, np.inf, inclusive=False)
        check_integer(self.max_iter, "max_iter", 1)
        check_range(self.shrinkage, "shrinkage", 0, 1e12)
        check_range(self.tol, "tol", 0, np.inf)


def _match_known_labels(ballots: Ballots, y: Any) -> tuple[Ballots, Array]:
    """Return the ballots, and the index of each sample's true class, or -1 if unknown.

    Ballots of labels gain any class that occurs only in `y`.
    """
    truth = np.full(ballots.shape[1], -1)
    if y is None:
        return ballots, truth
    _, is_known = known_labels(by_sample(y, ballots, "y"))
    if not is_known.any():
        return ballots, truth
    labelled, rows = read_labelled(ballots, y)
    evidence = labelled.evidence()
    truth[rows] = evidence.truth
    classes = evidence.ballots.classes
    return in_training_order(ballots, names=None, classes=classes, owner="y"), truth


def _check_memory(ballots: Ballots) -> None:
    """Raise if the confusion matrices and the posterior would take too much memory."""
    n_members, n_samples, n_classes = ballots.shape
    shape = n_members * n_classes + n_samples, n_classes
    sizes = f"{n_members} members, {n_samples} samples and {n_classes} classes"
    advice = "Check that the labels are classes, and not free text or ids"
    check_working_memory(shape, f"DawidSkene for {sizes}", advice)


def _read_row_weights(ballots: Ballots, sample_weight: Any) -> Array:
    """Return validated sample weights, (n_samples, 1), with 0 where nobody voted."""
    row_weights = (ballots.total_weight > 0).astype(float)
    if sample_weight is not None:
        given = by_sample(sample_weight, ballots, "sample_weight")
        n_samples = ballots.shape[1]
        row_weights *= check_weights(given, "sample_weight", (n_samples,))[:, None]
    return row_weights
