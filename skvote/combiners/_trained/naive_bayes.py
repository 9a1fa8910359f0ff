"""Combine votes through each member's confusion matrix."""

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import normalise_rows
from ..._utils.checks import check_range
from ..._utils.types import Array
from .._training.evidence import Evidence
from .base import ClassLearner


class NaiveBayes(ClassLearner, name="naive_bayes", built_in=True):
    """Treat the members' votes as independent evidence about the true class.

    A class scores its prior times, for each member, the chance that this member
    votes as it did when that class is true. Weights are exponents, and a shared
    first place is split. The support is the posterior. Where the sum rule elects a
    class that the training rows lack, that result stands.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every cell of each confusion matrix. A class that never occurs
        in training counts as this many rows in the prior.

    Attributes
    ----------
    confusion_ : ndarray of shape (n_members, n_classes, n_classes)
        ``[m, t, v]`` is the chance that member m votes v when t is true.
    prior_ : ndarray of shape (n_classes,)
        The share of each class.

    References
    ----------
    L. Xu, A. Krzyzak and C. Y. Suen, "Methods of combining multiple classifiers
    and their applications to handwriting recognition", IEEE Transactions on
    Systems, Man and Cybernetics 22(3), 1992.

    Examples
    --------
    A member that always gets it wrong is as informative as one that is right.

    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import NaiveBayes
    >>> ballots = Ballots.from_labels([["b", "b", "a", "a"]])
    >>> vote(ballots, NaiveBayes().fit(ballots, ["a", "a", "b", "b"])).winner
    array(['a', 'a', 'b', 'b'], dtype='<U1')
    """

    tally_name = "Posterior"

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def learn(self, evidence: Evidence) -> None:
        """Estimate the smoothed confusion matrices and the class priors."""
        self._note_unlearnt(evidence)
        counts = evidence.per_class(evidence.ballots.first_choices)
        self.confusion_ = normalise_rows(counts + self.alpha)
        n_classes = evidence.ballots.shape[2]
        class_sizes = np.bincount(evidence.truth, evidence.sample_weight, n_classes)
        # A class without rows counts as `alpha` rows, so that its logarithm is finite.
        self.prior_ = normalise_rows(np.where(class_sizes > 0, class_sizes, self.alpha))

    def _tally(self, ballots: Ballots) -> Array:
        """Return each class's posterior."""
        log_likelihood = ballots.first_choices @ np.log(self.confusion_).swapaxes(1, 2)
        return softmax(np.log(self.prior_) + ballots.total(log_likelihood), axis=1)

    def check_settings(self, classes: Array) -> None:
        check_range(self.alpha, "alpha", 0, np.inf, inclusive=False)
