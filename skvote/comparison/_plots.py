"""Draw results with matplotlib."""

from collections.abc import Callable
from itertools import cycle
from math import ceil
from typing import Any, Self

import numpy as np

from .._utils.checks import import_extra
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator

# Marker and dashes tell curves apart without their colour (Okabe and Ito's palette).
_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "osv^DPX<>*ph"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MOST_LABELS = 30
_MOST_ANNOTATED = 12  # in a grid of more members, the numbers would not fit
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


class Display(Stored):
    """A plot of a result, after scikit-learn's convention."""

    _compute: Callable[..., Any]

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
        import_extra("matplotlib", "plot")
        return cls(cls._compute(estimator, X, y, **options)).plot(ax)  # type: ignore


def _axes(ax: Any, size: tuple[float, float]) -> Any:
    """Return `ax`, or the axes of a new figure of this size if `ax` is None."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _literal(text: Any) -> str:
    """Escape dollar signs, so that matplotlib does not parse text as mathtext."""
    return str(text).replace("$", r"\$")


def _legend(ax: Any, lines: list[Any], **output_format: Any) -> None:
    # Texts are set afterwards, as a legend may skip labels that start with "_".
    legend = ax.legend(lines, [""] * len(lines), **output_format)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(line.get_label())


def draw_coverage(ax: Any, curve: Any) -> tuple[Any, Any]:
    """Draw an error-coverage curve beside earlier ones; return the axes and line."""
    ax = _axes(ax, (7, 4.5))
    earlier_lines = [line for line in ax.lines if line.get_gid() == "coverage"]
    colour = _COLOURS[(len(earlier_lines) + 2) % len(_COLOURS)]
    [line] = ax.plot(
        100 * curve.coverage,
        100 * curve.error,
        label=_literal("" if curve.name is None else curve.name) or " ",
        color=colour,
        linestyle=_DASHES[len(earlier_lines) % len(_DASHES)],
        marker="." if len(curve.error) <= _MOST_LABELS else None,
        drawstyle="steps-pre",  # equal leads come in together
        gid="coverage",
    )
    if curve.chosen is not None:
        point = 100 * curve.chosen[0], 100 * curve.chosen[1]
        ax.plot(*point, "o", color=colour, markersize=9)
        ax.annotate("in use", point, (8, -10), textcoords="offset points", color=colour)
    ax.set(xlabel="Samples accepted, %", ylabel="Wrong among them, %", xlim=(0, 102))
    ax.grid(alpha=0.25)
    _legend(ax, [*earlier_lines, line], loc="upper left", frameon=False)
    return ax, line


def draw_size_curve(ax: Any, curve: Any, spread: bool) -> tuple[Any, list[Any]]:
    """Draw an `EnsembleSizeCurve`; return the axes and the lines."""
    ax = _axes(ax, (8.5, 5))
    order = np.argsort(curve.sizes)
    sizes = curve.sizes[order]
    step = max(1, round(len(order) / 6))  # about six markers on a curve
    styles = zip(cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    lines = []
    for i, (name, scores) in enumerate(curve.scores.items()):
        colour, marker, dashes = next(styles)
        lines += ax.plot(
            sizes,
            scores[order],
            label=_literal(name),
            color=colour,
            linestyle=dashes,
            linewidth=1.3,
            marker=marker,
            markersize=6,
            markerfacecolor="white" if i % 2 else colour,
            markevery=(i % step, step),  # staggered, for curves that coincide
        )
        if spread:
            low, high = scores - curve.spread[name], scores + curve.spread[name]
            ax.fill_between(sizes, low[order], high[order], color=colour, alpha=0.1)
    ranked = sorted(lines, key=lambda line: -line.get_ydata()[-1])
    _legend(ax, ranked, handlelength=4, **_BESIDE)
    ax.set(xlabel="Number of members", ylabel=_literal(curve.score_name))
    ax.xaxis.get_major_locator().set_params(integer=True, steps=[1, 2, 5, 10])
    ax.grid(alpha=0.25)
    return ax, lines


def draw_scores(
    ax: Any, result: Any, verdicts: dict[str, str], score_name: str
) -> tuple[Any, list[Any], Any]:
    """Draw a `CombinerComparison`; return the axes, error bars and baseline."""
    names = list(verdicts)
    ax = _axes(ax, (7.5, 1.4 + 0.32 * len(names)))
    styles = {
        "best": ("D", "#0072B2"),
        "within noise": ("o", "#0072B2"),
        "worse": ("o", "white"),
        "untested": ("s", "white"),
    }
    errorbars = []
    for verdict, (marker, face) in styles.items():
        group = [name for name in names if verdicts[name] == verdict]
        if group:
            bars = ax.errorbar(
                [result.scores[name].mean() for name in group],
                [names.index(name) for name in group],
                xerr=[result.spread[name] for name in group],
                fmt=marker,
                color="#0072B2",
                markerfacecolor=face,
                capsize=3,
                label=verdict,
            )
            errorbars.append(bars)
    baseline = ax.axvline(
        result.member_score, color="0.3", linestyle="--", label="single member"
    )
    lines = [baseline]
    if result.best_member:
        name, score = result.best_member
        label = f"best member ({_literal(name)})"
        lines.append(ax.axvline(score, color="#D55E00", linestyle=":", label=label))
    ax.set_yticks(range(len(names)), [_literal(name) for name in names])
    ax.set(xlabel=_literal(score_name), ylim=(len(names) - 0.5, -0.5))
    ax.legend(handles=[*errorbars, *lines], **_BESIDE)
    ax.grid(axis="x", alpha=0.25)
    return ax, errorbars, baseline


def _name_ticks(set_ticks: Any, names: Array, **output_format: Any) -> None:
    """Label every member, or evenly spaced ones if there are too many to read."""
    shown = range(0, len(names), ceil(len(names) / _MOST_LABELS))
    set_ticks(shown, [_literal(names[i]) for i in shown], **output_format)


def draw_bars(ax: Any, names: Array, values: Array, title: str) -> Any:
    """Draw one bar for each member; return the axes."""
    ax = _axes(ax, (7, 1.2 + 0.3 * min(len(names), _MOST_LABELS)))
    bars = ax.barh(range(len(names)), values, color="#0072B2")
    if len(names) <= _MOST_LABELS:
        ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    _name_ticks(ax.set_yticks, names)
    ax.set(xlabel=_literal(title), ylim=(len(names) - 0.5, -0.5))
    ax.grid(axis="x", alpha=0.25)
    return ax


def draw_pairs(ax: Any, names: Array, values: Array, title: str) -> Any:
    """Draw a members by members grid, without its diagonal; return the axes."""
    ax = _axes(ax, (7, 5.8))
    values = np.ma.masked_invalid(np.where(np.eye(len(names)), np.nan, values))
    image = ax.imshow(values, cmap="Blues")
    ax.figure.colorbar(image, ax=ax, label=title)
    if len(names) <= _MOST_ANNOTATED:
        for (i, j), value in np.ma.ndenumerate(values):
            colour = "white" if image.norm(value) > 0.6 else "black"
            ax.text(
                j,
                i,
                f"{value:.2f}",
                ha="center",
                va="center",
                color=colour,
                size="small",
            )
    _name_ticks(ax.set_yticks, names)
    _name_ticks(ax.set_xticks, names, rotation=45, ha="right", rotation_mode="anchor")
    return ax
