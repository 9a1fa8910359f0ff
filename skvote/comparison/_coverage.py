"""How the error falls as the least clear samples are rejected."""

from typing import Any, Self

import numpy as np

from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner
from ..combiners._names import get_combiner, name_of
from ..combiners._training.statistics import leader_and_lead
from ._models import ensemble_in
from ._plots import draw_coverage
from ._trial import Trial, are_outputs


class ErrorCoverageDisplay(Stored):
    """The error among the accepted samples, against the share that is accepted.

    Samples are accepted in the order of their lead, as `Abstain` accepts them.

    Parameters
    ----------
    coverage : ndarray of shape (n_thresholds,)
        The share of the samples that reach each threshold.
    error : ndarray of shape (n_thresholds,)
        The share of those that are wrong.
    name : str, default=None
        The curve's label.
    chosen : tuple of float, default=None
        The coverage and error of the combiner itself, if it rejects samples.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    line_ : matplotlib Line2D
        The curve.

    Examples
    --------
    >>> from skvote import ErrorCoverageDisplay
    >>> outputs = {"model": [0.9, 0.2, 0.7, 0.6]}
    >>> ErrorCoverageDisplay.from_estimator(outputs, y=[1, 0, 1, 0]).error
    array([0.  , 0.  , 0.  , 0.25])
    """

    def __init__(
        self,
        coverage: Array,
        error: Array,
        name: str | None = None,
        chosen: tuple[float, float] | None = None,
    ) -> None:
        self.coverage = coverage
        self.error = error
        self.name = name
        self.chosen = chosen

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Data = None,
        y: Any = None,
        *,
        combiner: Combiner | str | None = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Compute the curve and draw it.

        Parameters
        ----------
        estimator : estimator
            A fitted ensemble, a Pipeline that ends in one, or saved outputs.
        X : array-like, sparse matrix, DataFrame or list, default=None
            For an ensemble, samples that it was not fitted on.
        y : array-like of shape (n_samples,)
            Their labels.
        combiner : Combiner or str, default=None
            A fixed rule or a trained combiner. By default the ensemble's own, and
            "sum" for saved outputs.
        name : str, default=None
            The curve's label; by default the combiner's name.
        ax : matplotlib Axes, default=None
            Where to draw, for instance beside another curve; by default a new figure.

        Returns
        -------
        display
            With the figure and its artists.
        """
        if combiner is None:
            is_saved_outputs = are_outputs(estimator, X)
            combiner = "sum" if is_saved_outputs else ensemble_in(estimator).combiner_
        rule = get_combiner(combiner)
        trial = Trial.of(estimator, X, y, None, [rule])
        name = name_of(rule) if name is None else name
        outcome = trial.context.count({name: rule})[name]
        is_wrong, is_accepted = outcome.winner != trial.scorer.truth, ~outcome.rejected
        # The lead is the top support minus the second. Equal leads form one point.
        _, lead = leader_and_lead(outcome.support)
        rank = np.unique(-lead.round(9), return_inverse=True)[1]
        n_accepted = np.bincount(rank).cumsum()
        n_wrong = np.bincount(rank, weights=is_wrong).cumsum()
        chosen = None
        if is_accepted.any() and not is_accepted.all():
            chosen = float(is_accepted.mean()), float(is_wrong[is_accepted].mean())
        return cls(n_accepted / len(is_wrong), n_wrong / n_accepted, name, chosen).plot(
            ax
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve, with a dot where the combiner stands if it rejects.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        self
            With the figure and its artists.
        """
        self.ax_, self.line_ = draw_coverage(ax, self)
        self.figure_ = self.ax_.figure
        return self
