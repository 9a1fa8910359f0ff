"""Combiners that compare ballots with each class's typical ballots."""

import numpy as np
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import normalise_rows
from ..._utils.types import Array
from .._training.evidence import Evidence
from .base import TrainedCombiner


class _TemplateCombiner(TrainedCombiner):
    """Learns the templates: each member's mean ballot on the rows of each class."""

    def learn(self, evidence: Evidence) -> None:
        """Average each member's confidences over the rows of each true class."""
        confidences = evidence.ballots.confidences
        sums = evidence.per_class(confidences)
        counts = evidence.per_class(np.ones_like(confidences[:, :, :1]))
        # If a member never voted on a class's rows, its template is one-hot.
        ideal = np.broadcast_to(np.eye(sums.shape[1]), sums.shape).copy()
        self.templates_ = np.divide(sums, counts, out=ideal, where=counts > 0)

    def _squared_distances(self, ballots: Ballots) -> Array:
        """Return each ballot's squared distance to its member's class templates.

        The shape is (n_members, n_samples, n_classes).
        """
        outputs, templates = ballots.confidences, self.templates_
        # |a - b|**2 = |a|**2 + |b|**2 - 2 a.b, which rounding can make negative.
        output_squares = (outputs**2).sum(axis=2)[:, :, None]
        template_squares = (templates**2).sum(axis=2)[:, None]
        squares = output_squares + template_squares
        return np.maximum(squares - 2 * outputs @ templates.swapaxes(1, 2), 0)


class DecisionTemplates(_TemplateCombiner, name="decision_templates", built_in=True):
    """The class whose mean ballots are most like the sample's wins.

    Likeness is 1 minus the mean squared difference in confidence, over all
    classes and, by weight, over all members.

    Attributes
    ----------
    templates_ : ndarray of shape (n_members, n_classes, n_classes)
        ``[m, t]`` is member m's mean ballot on rows of class t.

    References
    ----------
    L. I. Kuncheva, J. C. Bezdek and R. P. W. Duin, "Decision templates for
    multiple classifier fusion: an experimental comparison", Pattern Recognition
    34(2), 2001.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import DecisionTemplates
    >>> combiner = DecisionTemplates().fit([[[0.9, 0.1], [0.6, 0.4]]], [0, 1])
    >>> vote([[[0.65, 0.35]]], combiner).winner
    array([1])
    """

    tally_name = "Likeness to the template"

    def _tally(self, ballots: Ballots) -> Array:
        """Return the likeness to each class's template."""
        distances = ballots.total(self._squared_distances(ballots))
        return 1 - distances / (ballots.total_weight * ballots.shape[2])


class DempsterShafer(_TemplateCombiner, name="dempster_shafer", built_in=True):
    """Turn closeness to the decision templates into beliefs, and multiply them.

    A ballot's proximity ``p`` to a class is ``1 / (1 + squared distance)`` to the
    member's template, scaled to sum to 1. With ``q`` the product of ``1 - p`` over
    the other classes, Dempster's rule gives the belief ``p q / (1 - p (1 - q))``.
    The members' beliefs are multiplied, with weights as exponents. pusion 0.2 differs
    in that it does not square the distance.

    Attributes
    ----------
    templates_ : ndarray of shape (n_members, n_classes, n_classes)
        As in `DecisionTemplates`.

    References
    ----------
    G. Rogova, "Combining the results of several neural network classifiers",
    Neural Networks 7(5), 1994; in the form given by L. I. Kuncheva, J. C. Bezdek
    and R. P. W. Duin, Pattern Recognition 34(2), 2001.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import DempsterShafer
    >>> combiner = DempsterShafer().fit([[[0.9, 0.1], [0.6, 0.4]]], [0, 1])
    >>> vote([[[0.65, 0.35]]], combiner).winner
    array([1])
    """

    tally_name = "Belief"

    def _tally(self, ballots: Ballots) -> Array:
        """Return the members' combined belief in each class, by Dempster's rule."""
        proximity = normalise_rows(1 / (1 + self._squared_distances(ballots)))
        complement = np.maximum(1 - proximity, np.finfo(float).eps)
        # For each class, the product of the other classes' complements.
        no_other = complement.prod(axis=2, keepdims=True) / complement
        belief = proximity * no_other / (complement + proximity * no_other)
        # The softmax of summed logarithms is the normalised product of the beliefs.
        return softmax(ballots.total(np.log(belief)), axis=1)
