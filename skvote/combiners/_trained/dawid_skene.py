"""Learn how far to trust each member from the votes alone."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import one_hot, shares
from ..._ballots.operations import as_trained, origin_of, vote_matrices
from ..._ballots.read import known_labels
from ..._utils.checks import check_integer, check_range, check_weights
from ..._utils.limits import check_fits
from ..._utils.types import Array
from .._training.labelled import by_sample, read_for_labels, read_labelled
from .base import TrainedCombiner


class DawidSkene(TrainedCombiner, name="dawid_skene", built_in=True):
    """Estimate each member's confusion matrix and the true classes together.

    Expectation-maximisation starts from each sample's shares of the vote. Only first
    choices count, and weights are exponents. The support is the posterior. It takes
    members to err independently, and most of them to be better than chance. `vote`
    fits it on the ballots given if it is unfitted. In a later table, a member that
    it does not know counts as an average one.

    A member that only ever gives one class, such as a labelling rule, has no confusions
    to estimate. It is judged by which classes it speaks up for. Samples with only such
    votes keep their plain shares during the fit, which would otherwise feed on itself.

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
        member's overall accuracy. 0 gives the original method, for all members.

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
    The last member always says "a", so its vote counts for little.

    >>> from skvote import Ballots, vote
    >>> votes = [[*"aabb" * 3, "b"], [*"aabb" * 3, None], [*"aaaa" * 3, "a"]]
    >>> vote(Ballots.from_labels(votes), "dawid_skene").winner[-1:]
    array(['b'], dtype='<U1')
    """

    needs_labels = False
    tally_name = "Posterior"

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
        self, ballots: Any, y: Any = None, sample_weight: Any = None, **stated: Any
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
        **stated : dict
            How to read saved scores, as in `Ballots`.

        Returns
        -------
        self
            The trained combiner.
        """
        ballots = read_for_labels(ballots, y, stated)
        if y is None or not known_labels(by_sample(y, ballots, "y"))[1].any():
            truth = np.full(ballots.shape[1], -1)
        else:
            labelled, rows = read_labelled(ballots, y)
            evidence, truth = labelled.evidence(), np.full(ballots.shape[1], -1)
            ballots = as_trained(ballots, None, evidence.ballots.classes, "y")
            truth[rows] = evidence.truth
        n_members, n_samples, n_classes = ballots.shape
        self.check_settings(ballots.classes)
        advice = "Check that the labels are classes, and not free text or ids"
        sizes = f"{n_members} members, {n_samples} samples and {n_classes} classes"
        shape = n_members * n_classes + n_samples, n_classes
        check_fits(shape, f"DawidSkene for {sizes}", advice)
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
        by_vote = plain.T.tocsr()
        gave = (by_vote @ counted).reshape(n_members, n_classes) > 0
        one_class = (gave.sum(axis=1) == 1) & (self.shrinkage > 0)
        start = shares(np.array(ballots.votes))
        start[truth >= 0] = one_hot(truth[truth >= 0], n_classes)
        only_one_class = plain @ np.repeat(~one_class, n_classes) == 0
        fixed = np.flatnonzero((truth >= 0) | only_one_class)
        belief = start
        for n_iter in range(1, self.max_iter + 1):
            self.n_iter_ = n_iter
            evidence = belief * counted
            counts = (by_vote @ evidence).reshape(n_members, n_classes, n_classes)
            self.priors_ = shares(evidence.sum(axis=0) + self.alpha)
            self.confusion_ = self._confusions(counts.swapaxes(1, 2), one_class)
            before, belief = belief, _posterior(weighted, self.confusion_, self.priors_)
            belief[fixed] = start[fixed]
            if abs(belief - before).max() <= self.tol:
                break

    def _confusions(self, counts: Array, one_class: Array) -> Array:
        """Return the matrices, from expected counts of (member, true class, vote)."""
        n_classes = counts.shape[1]
        right, cast = np.einsum("mtt->m", counts), counts.sum(axis=(1, 2))
        # Two made-up votes, as good as everyone's, steady the accuracy of few.
        overall = (right.sum() + 1) / (cast.sum() + 2)
        accuracy = np.where(one_class, overall, (right + 2 * overall) / (cast + 2))
        expected = _spread_evenly(
            accuracy[:, None, None], np.eye(n_classes, dtype=bool)
        )
        n_made_up = self.shrinkage * n_classes
        confusion = shares(counts + n_made_up * expected + self.alpha)
        if one_class.any():
            # How often such a member speaks, by true class, up to a factor.
            own, vote = (
                counts[one_class].sum(axis=2),
                counts[one_class].sum(axis=1).argmax(axis=1),
            )
            usual = shares(self.priors_ * expected[one_class, :, vote])
            rate = (own + n_made_up * usual) / self.priors_
            chance = overall * rate / rate.max(axis=1, keepdims=True)
            is_vote = one_hot(vote, n_classes)[:, None]
            confusion[one_class] = _spread_evenly(chance[:, :, None], is_vote)
        return confusion

    def match_ballots(self, ballots: Ballots) -> Ballots:
        """Return ballots in the order of `fit`. A table's new members come last."""
        known, origin = getattr(self, "members_", None), origin_of(ballots)
        if known is None or not (origin.table and origin.named):
            return super().match_ballots(ballots)
        names = np.fromiter(dict.fromkeys([*known, *ballots.members]), dtype=object)
        return as_trained(ballots, names, self.classes_, "DawidSkene", True)

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's posterior."""
        confusion, n_new = self.confusion_, ballots.shape[0] - self.n_members_
        if n_new:
            average = confusion.mean(axis=0, keepdims=True)
            confusion = np.vstack([confusion, average.repeat(n_new, axis=0)])
        return _posterior(vote_matrices(ballots)[1], confusion, self.priors_)

    def check_settings(self, classes: Array) -> None:
        check_range(self.alpha, "alpha", 0, np.inf, ends=False)
        check_integer(self.max_iter, "max_iter", 1)
        check_range(self.shrinkage, "shrinkage", 0, 1e12)
        check_range(self.tol, "tol", 0, np.inf)


def _spread_evenly(chance: Array, marked: Array) -> Array:
    """Give each row's marked column the chance; the others share the rest."""
    return np.where(marked, chance, (1 - chance) / max(1, marked.shape[-1] - 1))


def _posterior(votes: Any, confusion: Array, priors: Array) -> Array:
    by_vote = np.log(confusion).swapaxes(1, 2).reshape(votes.shape[1], -1)
    # numpy reduces over a few classes far faster if they are the outer axis.
    joint = np.asfortranarray(votes @ by_vote + np.log(priors))
    return softmax(joint, axis=1)
