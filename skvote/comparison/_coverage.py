"""How the error falls as the least clear samples are rejected."""

from typing import Any, Self

import numpy as np

from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner
from ..combiners._names import combiner_name, get_combiner
from ..combiners._training.statistics import leader_and_lead
from ._models import ensemble_in
from ._plots import BLUE, COLOURS, DASHES, add_legend, axes_or_new, escape_mathtext
from ._trial import Trial, is_saved_outputs

_LEAD_DECIMALS = 9  # leads that agree this far differ only by rounding
_MOST_MARKED = 30  # a curve with more points is drawn without markers
_CURVE_ID = "coverage"  # tags a line, so that later plots on its axes can find it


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
            is_saved = is_saved_outputs(estimator, X)
            combiner = "sum" if is_saved else ensemble_in(estimator).combiner_
        combiner = get_combiner(combiner)
        trial = Trial.from_model_or_outputs(
            estimator, X, y, scoring=None, rules=[combiner]
        )
        name = combiner_name(combiner) if name is None else name
        outcome = trial.context.count({name: combiner})[name]
        is_wrong = outcome.winner != trial.scorer.truth
        coverage, error = _coverage_and_error(outcome.support, is_wrong)
        is_accepted = ~outcome.rejected
        chosen = None  # the combiner's own point on the curve, if it rejects samples
        if is_accepted.any() and not is_accepted.all():
            chosen = float(is_accepted.mean()), float(is_wrong[is_accepted].mean())
        return cls(coverage, error, name, chosen).plot(ax)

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
        ax = axes_or_new(ax, figsize=(7, 4.5))
        earlier_lines = [line for line in ax.lines if line.get_gid() == _CURVE_ID]
        line = self._draw_curve(ax, n_earlier=len(earlier_lines))
        ax.set(xlabel="Samples accepted, %", ylabel="Wrong among them, %")
        ax.set_xlim(0, 102)  # so that the point at 100% shows in full
        ax.grid(alpha=0.25)
        add_legend(ax, [*earlier_lines, line], loc="upper left", frameon=False)
        self.ax_, self.figure_, self.line_ = ax, ax.figure, line
        return self

    def _draw_curve(self, ax: Any, n_earlier: int) -> Any:
        """Draw the curve, styled unlike the `n_earlier` on `ax`; return its line."""
        colour = COLOURS[(COLOURS.index(BLUE) + n_earlier) % len(COLOURS)]
        label = "" if self.name is None else escape_mathtext(self.name)
        [line] = ax.plot(
            100 * self.coverage,
            100 * self.error,
            label=label or " ",  # matplotlib would replace an empty one
            color=colour,
            linestyle=DASHES[n_earlier % len(DASHES)],
            marker="." if len(self.error) <= _MOST_MARKED else None,
            drawstyle="steps-pre",  # a threshold accepts its samples all at once
            gid=_CURVE_ID,
        )
        if self.chosen is not None:
            point = 100 * self.chosen[0], 100 * self.chosen[1]
            ax.plot(*point, "o", color=colour, markersize=9)
            offset = {"xytext": (8, -10), "textcoords": "offset points"}
            ax.annotate("in use", point, color=colour, **offset)
        return line


def _coverage_and_error(support: Array, is_wrong: Array) -> tuple[Array, Array]:
    """Return the share of samples accepted, and their error rate, at each threshold.

    A sample is accepted if its lead (its top support minus its second) reaches the
    threshold. The thresholds are the distinct leads, from the largest down.
    """
    _, lead = leader_and_lead(support)
    _, threshold_index = np.unique(-lead.round(_LEAD_DECIMALS), return_inverse=True)
    n_accepted = np.bincount(threshold_index).cumsum()
    n_wrong = np.bincount(threshold_index, weights=is_wrong).cumsum()
    return n_accepted / len(is_wrong), n_wrong / n_accepted
