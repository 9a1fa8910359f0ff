"""Learn how far to trust each member from the votes alone."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import one_hot, shares
from ..._ballots.operations import vote_matrices
from ..._ballots.read.ids import by_sample
from ..._ballots.read.labels import as_values, code_labels, is_gap
from ..._utils.checks import check_fits, check_integer, check_range, check_weights
from ..._utils.types import Array
from .._training.evidence import labelled
from .base import TrainedCombiner


class DawidSkene(TrainedCombiner, name="dawid_skene", built_in=True):
    """Estimate each member's confusion matrix and the true classes together.

    Expectation-maximisation starts from each sample's shares of the vote. Only first
    choices count, and weights are exponents. The support is the posterior. It takes
    members to err independently, and most of them to be better than chance. `vote`
    fits it on the ballots given if it is unfitted.

    Parameters
    ----------
    alpha : float, default=1e-6
        Added to every count, so that no vote rules a class out. About 1 gives less
        confident posteriors where members have cast few votes.
    max_iter : int, default=100
        The most rounds to run.
    tol : float, default=1e-6
        Stop once no posterior moves by more than this in a round.

    Attributes
    ----------
    confusion_ : ndarray of shape (n_members, n_classes, n_classes)
        ``[m, t, v]`` is the chance that member m votes v when t is true.
    priors_ : ndarray of shape (n_classes,)
        The share of each class.
    n_iter_ : int
        The rounds that were run.

    References
    ----------
    A. P. Dawid and A. M. Skene, "Maximum likelihood estimation of observer
    error-rates using the EM algorithm", Applied Statistics 28(1), 1979.

    Examples
    --------
    The last member always says "a", so its vote counts for nothing.

    >>> from skvote import Ballots, vote
    >>> votes = [[*"aabb", "b"], [*"aabb", None], [*"aaaa", "a"]]
    >>> vote(Ballots.from_labels(votes), "dawid_skene").winner
    array(['a', 'a', 'b', 'b', 'b'], dtype='<U1')
    """

    needs_labels = False
    tally_name = "Posterior"

    def __init__(
        self, alpha: float = 1e-6, max_iter: int = 100, tol: float = 1e-6
    ) -> None:
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, ballots: Any, y: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Learn from the votes, and from any true labels.

        Parameters
        ----------
        ballots : Ballots, mapping, array-like or list of DataFrames
            As for `vote`.
        y : array-like of shape (n_samples,), default=None
            True labels, held fixed during the fit, with None or NaN where unknown. A
            Series is matched by its index, so it may list only the known ones.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The trained combiner.
        """
        if not isinstance(ballots, Ballots):
            labels = [] if y is None else [v for v in as_values(y) if not is_gap(v)]
            ballots = (
                labelled(ballots, np.unique(labels)) if labels else Ballots(ballots)
            )
        n_members, n_samples, n_classes = ballots.shape
        self.check_settings(ballots.classes)
        advice = "Check that the labels are classes, and not free text or ids"
        sizes = f"{n_members} members, {n_samples} samples and {n_classes} classes"
        check_fits(
            (n_members * n_classes + n_samples, n_classes),
            f"DawidSkene for {sizes}",
            advice,
        )
        truth = np.full(n_samples, -1)
        if y is not None:
            y = as_values(by_sample(y, ballots, "y", gaps=True))
            if y.shape != (n_samples,):
                raise ValueError(f"y has shape {y.shape} for {n_samples} samples.")
            [truth], _ = code_labels([y], ballots.classes, None, "y")
        counted = 1.0 * (ballots.total_weight > 0)
        if sample_weight is not None:
            weight = by_sample(sample_weight, ballots, "sample_weight")
            counted *= check_weights(weight, "sample_weight", (n_samples,))[:, None]
        self._maximise(ballots, truth, counted)
        self._note_ballots(ballots)
        return self

    def _maximise(self, ballots: Ballots, truth: Array, counted: Array) -> None:
        n_members, _, n_classes = ballots.shape
        plain, weighted = vote_matrices(ballots)
        by_vote, known = plain.T.tocsr(), np.flatnonzero(truth >= 0)
        certain = one_hot(truth[known], n_classes)
        posterior = shares(np.array(ballots.votes))
        posterior[known] = certain
        for n_iter in range(1, self.max_iter + 1):
            self.n_iter_ = n_iter
            evidence = posterior * counted
            counts = (by_vote @ evidence).reshape(n_members, n_classes, n_classes)
            self.confusion_ = shares(counts.swapaxes(1, 2) + self.alpha)
            self.priors_ = shares(evidence.sum(axis=0) + self.alpha)
            before, posterior = posterior, self._posterior(weighted)
            posterior[known] = certain
            if abs(posterior - before).max() <= self.tol:
                break

    def _posterior(self, votes: Any) -> Array:
        by_vote = np.log(self.confusion_).swapaxes(1, 2).reshape(votes.shape[1], -1)
        # numpy reduces over a few classes far faster if they are the outer axis.
        joint = np.asfortranarray(votes @ by_vote + np.log(self.priors_))
        return softmax(joint, axis=1)

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's posterior."""
        return self._posterior(vote_matrices(ballots)[1])

    def check_settings(self, classes: Array) -> None:
        check_range(self.alpha, "alpha", 0, np.inf, ends=False)
        check_integer(self.max_iter, "max_iter", 1)
        check_range(self.tol, "tol", 0, np.inf)
