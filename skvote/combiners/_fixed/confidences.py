"""Rules that use how strongly each member believes in each class."""

from dataclasses import dataclass

import numpy as np

from ..._ballots import Ballots
from ..._ballots.kernels import count_true, is_one_shared_weight, normalise_rows
from ..._ballots.points import cacheable, confidences
from ..._ballots.ties import clearly_exceeds
from ..._utils.checks import check_range
from ..._utils.types import Array
from .._base import Combiner, EarlyStop

# The share of the mean confidence in the support of the max, min and median rules.
_MEAN_SHARE = 0.01


class SumRule(Combiner, name="sum", built_in=True):
    """The class with the highest weighted mean confidence wins.

    This is scikit-learn's soft voting. The support is the normalised mean.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import SumRule
    >>> vote([[[0.6, 0.4]], [[0.6, 0.4]], [[0.0, 1.0]]], SumRule()).support
    array([[0.4, 0.6]])
    """

    early_stop = EarlyStop(confidences)
    tally_name = "Mean confidence"

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's weighted mean confidence."""
        return ballots.mean_of(confidences)


@cacheable
@dataclass(frozen=True)
class LogConfidence:
    """Gives each class ``log(max(confidence, floor))``."""

    floor: float

    def __call__(self, ballots: Ballots) -> Array:
        return ballots.log_confidences(self.floor)


class ScaledLogConfidence(LogConfidence):
    """Gives each class its `LogConfidence`, moved into the range from 0 to 1."""

    def __call__(self, ballots: Ballots) -> Array:
        lowest = np.log(self.floor)
        return (super().__call__(ballots) - lowest) / max(1.0, -lowest)


class ProductRule(Combiner, name="product", built_in=True):
    """The class with the highest product of confidences wins.

    Weights are exponents. The product is taken as a sum of logarithms in
    float64, so it cannot underflow. The support is the normalised geometric mean.

    Parameters
    ----------
    floor : float, default=1e-15
        Lower confidences count as this much, so that one member's zero is not a
        veto. Strictly between 0 and 1.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import ProductRule
    >>> scores = [[[0.9, 0.1]], [[0.9, 0.1]], [[0.001, 0.999]]]
    >>> vote(scores, ProductRule()).winner, vote(scores, ProductRule(0.05)).winner
    (array([1]), array([0]))
    """

    tally_name = "Geometric mean confidence"

    def __init__(self, floor: float = 1e-15) -> None:
        self.floor = floor

    @property
    def early_stop(self) -> EarlyStop:
        """The floor bounds what one ballot can change."""
        return EarlyStop(ScaledLogConfidence(self.floor), slow=True)

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's weighted geometric mean confidence."""
        return np.exp(ballots.mean_of(LogConfidence(self.floor)))

    def check_settings(self, classes: Array) -> None:
        check_range(self.floor, "floor", 0, 1, inclusive=False)


class _OrderStatistic(Combiner):
    """A rule under which one member's confidence stands for each class."""

    def tally_to_support(self, tally: Array, ballots: Ballots) -> Array:
        """Return the normalised tally, mixed with a little of the mean confidence.

        One-hot ballots would otherwise give no support between 0 and 1.
        """
        support = (1 - _MEAN_SHARE) * normalise_rows(tally)
        return support + _MEAN_SHARE * normalise_rows(ballots.total_of(confidences))


class Pandemonium(_OrderStatistic, name="pandemonium", built_in=True):
    """The loudest voice wins: the highest weight times confidence.

    This is also known as the max rule. A weight makes a member louder, so unlike
    in other rules it does not stand for copies of the member.

    The support is 99% the rule's tally, and 1% the mean, which grades one-hot ballots.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import Pandemonium
    >>> vote([[[0.8, 0.2]], [[0.8, 0.2]], [[0.1, 0.9]]], Pandemonium()).winner
    array([1])
    """

    tally_name = "Loudest voice"

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's highest weight times confidence."""
        if is_one_shared_weight(ballots.weights):  # equal weights: multiply only once
            return ballots.confidences.max(axis=0) * ballots.weights[0, 0]
        return (ballots.confidences * ballots.weights[:, :, None]).max(axis=0)


class MinRule(_OrderStatistic, name="min", built_in=True):
    """The class whose lowest confidence is highest wins.

    Weights only say who is present. The support is made as in `Pandemonium`.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import MinRule
    >>> vote([[[0.7, 0.3, 0.0]], [[0.0, 0.3, 0.7]]], MinRule()).winner
    array([1])
    """

    tally_name = "Lowest confidence"

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's lowest confidence."""
        if is_one_shared_weight(ballots.weights):  # equal weights: no member is absent
            return ballots.confidences.min(axis=0)
        is_present = ballots.weights[:, :, None] > 0
        return ballots.confidences.min(axis=0, where=is_present, initial=np.inf)


@cacheable
def alone_above_half(ballots: Ballots) -> Array:
    """Give a point to a class above 1/2 on a ballot whose others are below 1/2."""
    # The margin above 0.5 prevents two medians from tying within rounding error.
    has_one_candidate = count_true(ballots.confidences >= 0.5, axis=2) == 1
    return (ballots.confidences > 0.500001) & has_one_candidate[:, :, None]


class MedianRule(_OrderStatistic, name="median", built_in=True):
    """The class with the highest weighted median confidence wins.

    Where the weight splits evenly, the median is midway between two confidences. The
    support is made as in `Pandemonium`.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import MedianRule
    >>> vote([[[0.6, 0.4]], [[0.6, 0.4]], [[0.0, 1.0]]], MedianRule()).winner
    array([0])
    """

    early_stop = EarlyStop(alone_above_half, quota=0.5)
    tally_name = "Median confidence"

    def tally(self, ballots: Ballots) -> Array:
        """Return each class's weighted median confidence."""
        # Shape (n_samples, n_classes, n_members), so that sorting is contiguous.
        values = np.moveaxis(ballots.confidences, 0, 2).copy()
        if is_one_shared_weight(ballots.weights):  # equal weights: the ordinary median
            values.sort()
            n_members = values.shape[2]
            return (values[..., (n_members - 1) // 2] + values[..., n_members // 2]) / 2
        order = values.argsort()
        values = np.take_along_axis(values, order, axis=2)
        sorted_weights = np.take_along_axis(ballots.weights.T[:, None], order, axis=2)
        cumulative_weight = sorted_weights.cumsum(axis=2)
        total = ballots.total_weight[:, :, None]
        # The median is midway between the first value at which the cumulative weight
        # reaches half of the total, and the first at which it exceeds half.
        lower = (~clearly_exceeds(total / 2, cumulative_weight, total)).argmax(axis=2)
        upper = clearly_exceeds(cumulative_weight, total / 2, total).argmax(axis=2)
        middle = np.stack([lower, upper], axis=2)
        return np.take_along_axis(values, middle, axis=2).mean(axis=2)
