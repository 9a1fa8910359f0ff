"""The styles and drawing steps that the displays share."""

from collections.abc import Callable
from math import ceil
from typing import Any, Self

import numpy as np

from .._utils.checks import import_extra
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator

# Okabe and Ito's palette. Markers and dashes tell curves apart without their colour.
RED, BLUE = "#D55E00", "#0072B2"
COLOURS = ("#000000", RED, BLUE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osv^DPX<>*ph"
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
GREY = "0.3"  # for reference lines
LEGEND_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
_MOST_LABELS = 30  # more names along an axis would overlap
_MOST_ANNOTATED = 12  # in a grid of more members, the numbers would not fit
_DARK_SHADE = 0.6  # beyond this point of the colour map, black text is hard to read


class Display(Stored):
    """A plot of a result, after scikit-learn's convention."""

    _compute: Callable[..., Any]  # the function whose result the display takes

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Data = None,
        y: Any = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Compute the result and draw it.

        Depending on the display, the result comes from `compare_combiners`,
        `member_report` or `ensemble_size_curve`.

        Parameters
        ----------
        estimator : estimator
            An ensemble or saved outputs, as those functions take them.
        X : array-like, sparse matrix, DataFrame or list, default=None
            The samples, for an ensemble.
        y : array-like of shape (n_samples,)
            Their labels.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.
        **options : dict
            For the function that computes the result.

        Returns
        -------
        display
            With the figure and its artists.
        """
        import_extra("matplotlib", "plot")  # if it is missing, fail before any work
        return cls(cls._compute(estimator, X, y, **options)).plot(ax)  # type: ignore


def axes_or_new(ax: Any, figsize: tuple[float, float]) -> Any:
    """Return `ax`, or the axes of a new figure of this size if `ax` is None."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if ax is None:
        _, ax = pyplot.subplots(figsize=figsize, layout="constrained")
    return ax


def escape_mathtext(text: Any) -> str:
    """Escape dollar signs, so that matplotlib does not parse text as mathtext."""
    return str(text).replace("$", r"\$")


def add_legend(ax: Any, lines: list[Any], **style: Any) -> None:
    """Add a legend that lists all `lines` by their labels."""
    # Texts are set afterwards, as a legend may skip labels that start with "_".
    legend = ax.legend(lines, [""] * len(lines), **style)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(line.get_label())


def _label_ticks_with_names(set_ticks: Any, names: Array, **style: Any) -> None:
    """Label an axis with `names`, or with evenly spaced ones if there are too many.

    `set_ticks` is the axes' method `set_xticks` or `set_yticks`.
    """
    shown = range(0, len(names), ceil(len(names) / _MOST_LABELS))
    set_ticks(shown, [escape_mathtext(names[i]) for i in shown], **style)


def draw_bars(ax: Any, names: Array, values: Array, title: str) -> Any:
    """Draw one bar for each member; return the axes."""
    ax = axes_or_new(ax, figsize=(7, 1.2 + 0.3 * min(len(names), _MOST_LABELS)))
    bars = ax.barh(range(len(names)), values, color=BLUE)
    if len(names) <= _MOST_LABELS:
        ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.use_sticky_edges = False  # so that the margin also applies at 0
    ax.margins(x=0.18)  # room for the bars' labels
    _label_ticks_with_names(ax.set_yticks, names)
    first_at_top = (len(names) - 0.5, -0.5)
    ax.set(xlabel=escape_mathtext(title), ylim=first_at_top)
    ax.grid(axis="x", alpha=0.25)
    return ax


def draw_heatmap(ax: Any, names: Array, values: Array, title: str) -> Any:
    """Draw a value for each pair of members, without the diagonal; return the axes."""
    ax = axes_or_new(ax, figsize=(7, 5.8))
    off_diagonal = np.ma.masked_invalid(np.where(np.eye(len(names)), np.nan, values))
    image = ax.imshow(off_diagonal, cmap="Blues")
    ax.figure.colorbar(image, ax=ax, label=title)
    if len(names) <= _MOST_ANNOTATED:
        centred = {"ha": "center", "va": "center"}
        for (row, column), value in np.ma.ndenumerate(off_diagonal):
            colour = "white" if image.norm(value) > _DARK_SHADE else "black"
            ax.text(column, row, f"{value:.2f}", color=colour, size="small", **centred)
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    _label_ticks_with_names(ax.set_yticks, names)
    _label_ticks_with_names(ax.set_xticks, names, **slanted)
    return ax
