"""How the score under each rule grows with the number of members."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._ballots.operations import rank_in_advance
from .._utils.checks import check_integer, draw_seed, is_integer
from .._utils.limits import check_n_tasks
from .._utils.parallel import check_n_jobs, parallel_map_with_progress
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator, Seed
from ..combiners._base import Combiner, check_settings_and_reject_label, is_trainable
from ..combiners._counting import count_each
from ..combiners._training.scoring import scoring_name
from ._fold_figures import score_or_nan
from ._models import combiners_to_compare
from ._plots import (
    COLOURS,
    DASHES,
    LEGEND_BESIDE,
    MARKERS,
    Display,
    add_legend,
    axes_or_new,
    escape_mathtext,
)
from ._trial import Trial

_MARKERS_PER_CURVE = 6  # roughly; more would hide the lines


@dataclass(frozen=True, eq=False)
class EnsembleSizeCurve(Stored):
    """Scores of sub-ensembles by size.

    `ensemble_size_curve` returns it. Users do not construct it.

    Attributes
    ----------
    sizes : ndarray of shape (n_sizes,)
        The numbers of members.
    n_draws : ndarray of shape (n_sizes,)
        How many sub-ensembles of each size were scored.
    scores : dict of str to ndarray of shape (n_sizes,)
        Each rule's mean score.
    spread : dict of str to ndarray of shape (n_sizes,)
        The standard deviation of the score over the sub-ensembles.
    reject_rates : dict of str to ndarray of shape (n_sizes,)
        The mean share of samples that were rejected.
    score_name : str
        What was scored.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import VotingEnsembleClassifier, ensemble_size_curve
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier(n_estimators=4).fit(X[::2], y[::2])
    >>> ensemble_size_curve(model, X[1::2], y[1::2]).n_draws
    array([4, 6, 4, 1])
    """

    sizes: Array
    n_draws: Array
    scores: dict[str, Array]
    spread: dict[str, Array]
    reject_rates: dict[str, Array]
    score_name: str

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the curves as `EnsembleSizeDisplay.plot` does; return the display."""
        return EnsembleSizeDisplay(self).plot(ax, **options)


def ensemble_size_curve(
    fitted: Estimator,
    X: Data = None,
    y: ArrayLike | None = None,
    *,
    combiners: Sequence[Combiner | str] | Mapping[str, Combiner | str] | None = None,
    sizes: Sequence[int] | None = None,
    n_draws: int = 100,
    scoring: str | Callable[..., float] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> EnsembleSizeCurve:
    """Score random sub-ensembles of each size, the same ones under every rule.

    Each member predicts only once.

    Parameters
    ----------
    fitted : estimator, Ballots, mapping or array-like
        Either of skvote's ensembles, or a `Pipeline` that ends in one. Its
        weights and tie-break apply; members with weight 0 are not drawn. Or saved
        outputs, as for `vote`.
    X : array-like, sparse matrix, DataFrame or list, default=None
        Samples that the members were not trained on. Saved outputs take none.
    y : array-like of shape (n_samples,)
        Their labels.
    combiners : list or dict, default=None
        Fixed rules or their names. By default the paper's ten.
    sizes : sequence of int, default=None
        By default every size from 1 up.
    n_draws : int, default=100
        Distinct sub-ensembles per size; all of them if there are no more.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name; accuracy by default.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_jobs : int, default=None
        How many sizes to work on at once.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    EnsembleSizeCurve
        With the mean and spread of each rule's score per size.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import VotingEnsembleClassifier, ensemble_size_curve
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier(random_state=0).fit(X[::2], y[::2])
    >>> curve = ensemble_size_curve(model, X[1::2], y[1::2], sizes=[1, 5, 17])
    >>> curve.scores["borda"].shape
    (3,)
    """
    rules = combiners_to_compare(combiners)
    check_integer(n_draws, "n_draws", 1)
    check_n_jobs(n_jobs)
    _refuse_trainable_rules(rules)
    trial = Trial.from_model_or_outputs(
        fitted, X, y, scoring=scoring, rules=list(rules.values())
    )
    ballots = trial.context.ballots
    for rule in rules.values():
        check_settings_and_reject_label(
            rule, ballots.classes, trial.context.reject_label
        )
    voters = np.flatnonzero(ballots.weights.any(axis=1))
    sizes = _checked_sizes(sizes, len(voters))
    n_subsets = sum(min(comb(len(voters), size), n_draws) for size in sizes)
    n_counts = len(rules) * n_subsets
    check_n_tasks(n_counts, f"With n_draws={n_draws:,}, making {n_counts:,} counts")

    rng = np.random.RandomState(draw_seed(random_state))
    draws = [voters[_draw_subsets(len(voters), size, n_draws, rng)] for size in sizes]
    score = partial(_score_subsets, trial, rules)
    results = list(parallel_map_with_progress(score, draws, n_jobs, "Sizes", verbose))
    return _summarise_as_curve(results, sizes, list(rules), scoring_name(scoring))


def _refuse_trainable_rules(rules: Mapping[str, Combiner]) -> None:
    for name, rule in rules.items():
        if is_trainable(rule):
            raise ValueError(
                f"combiners must be fixed rules, but {name!r} has to be trained."
            )


def _checked_sizes(sizes: Sequence[int] | None, n_members: int) -> Sequence[int]:
    """Return the sizes of sub-ensemble to score: by default, 1 to `n_members`."""
    if sizes is None:
        sizes = range(1, n_members + 1)
    has_sizes = np.ndim(sizes) > 0 and len(sizes) > 0
    if has_sizes and all(is_integer(size) and 1 <= size <= n_members for size in sizes):
        return sizes
    raise ValueError(f"sizes must be integers from 1 to {n_members}; got {sizes!r}.")


def _draw_subsets(
    n_members: int, size: int, n_draws: int, rng: np.random.RandomState
) -> Array:
    """Return distinct random subsets of `size` member indices, one in each row.

    There are `n_draws` of them, or all that exist if those are fewer.
    """
    if comb(n_members, size) <= n_draws:
        return np.array(list(combinations(range(n_members), size)))
    drawn: set[tuple[int, ...]] = set()
    while len(drawn) < n_draws:
        drawn.add(tuple(sorted(rng.choice(n_members, size, replace=False))))
    return np.array(sorted(drawn))


def _score_subsets(trial: Trial, rules: dict[str, Combiner], subsets: Array) -> Array:
    """Score each rule on each sub-ensemble: a row of member indices in `subsets`.

    The result has shape (n_subsets, n_rules, 2): the score, then the reject rate.
    """
    context = trial.context
    rank_in_advance(context.ballots)  # once, and not again for each subset
    results = np.empty((len(subsets), len(rules), 2))
    for i, members in enumerate(subsets):
        ballots = context.ballots.take_members(members)
        outcomes = count_each(ballots, list(rules.values()), context.ties)
        results[i] = [
            (score_or_nan(trial.scorer, name, outcome), outcome.rejected.mean())
            for name, outcome in zip(rules, outcomes, strict=True)
        ]
    return results


def _summarise_as_curve(
    results: list[Array], sizes: Sequence[int], rule_names: list[str], score_name: str
) -> EnsembleSizeCurve:
    """Return the mean and spread of each rule's results over the sub-ensembles.

    `results` has an array for each size, of shape (n_subsets, n_rules, 2): the score,
    then the reject rate.
    """
    # Transposed, both have shape (2, n_rules, n_sizes).
    mean_scores, reject_rates = np.array([result.mean(axis=0) for result in results]).T
    score_spreads, _ = np.array([result.std(axis=0) for result in results]).T
    return EnsembleSizeCurve(
        sizes=np.array(sizes),
        n_draws=np.array([len(result) for result in results]),
        scores=dict(zip(rule_names, mean_scores, strict=True)),
        spread=dict(zip(rule_names, score_spreads, strict=True)),
        reject_rates=dict(zip(rule_names, reject_rates, strict=True)),
        score_name=score_name,
    )


class EnsembleSizeDisplay(Display):
    """Score against number of members, with one curve per rule.

    Parameters
    ----------
    curve : EnsembleSizeCurve
        The result of `ensemble_size_curve`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The curves, in the order of ``curve.scores``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import EnsembleSizeDisplay, VotingEnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier(n_estimators=4).fit(X[::2], y[::2])
    >>> len(EnsembleSizeDisplay.from_estimator(model, X[1::2], y[1::2]).lines_)
    10
    """

    _compute = staticmethod(ensemble_size_curve)

    def __init__(self, curve: EnsembleSizeCurve) -> None:
        self.curve = curve

    def plot(self, ax: Any = None, *, spread: bool = False) -> Self:
        """Draw the curves. The legend lists them as they end, best first.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.
        spread : bool, default=False
            Whether to shade one standard deviation around each curve.

        Returns
        -------
        self
            With the figure and its artists.
        """
        ax = axes_or_new(ax, figsize=(8.5, 5))
        lines = [
            self._draw_rule(ax, name, _line_style(i, len(self.curve.sizes)), spread)
            for i, name in enumerate(self.curve.scores)
        ]
        best_first = sorted(lines, key=lambda line: -line.get_ydata()[-1])
        add_legend(ax, best_first, handlelength=4, **LEGEND_BESIDE)
        ax.set_xlabel("Number of members")
        ax.set_ylabel(escape_mathtext(self.curve.score_name))
        ax.xaxis.get_major_locator().set_params(integer=True, steps=[1, 2, 5, 10])
        ax.grid(alpha=0.25)
        self.ax_, self.figure_, self.lines_ = ax, ax.figure, lines
        return self

    def _draw_rule(
        self, ax: Any, name: str, style: dict[str, Any], shade_spread: bool
    ) -> Any:
        """Draw the named rule's score against the size, and return the line."""
        order = np.argsort(self.curve.sizes)
        sizes, scores = self.curve.sizes[order], self.curve.scores[name][order]
        [line] = ax.plot(sizes, scores, label=escape_mathtext(name), **style)
        if shade_spread:
            spread = self.curve.spread[name][order]
            low, high = scores - spread, scores + spread
            ax.fill_between(sizes, low, high, color=style["color"], alpha=0.1)
        return line


def _line_style(index: int, n_points: int) -> dict[str, Any]:
    """Return matplotlib options that set curve number `index` apart from the others."""
    colour = COLOURS[index % len(COLOURS)]
    marker_step = max(1, round(n_points / _MARKERS_PER_CURVE))
    first_marked = index % marker_step  # staggered, for curves that coincide
    return {
        "color": colour,
        "linestyle": DASHES[index % len(DASHES)],
        "linewidth": 1.3,
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 6,
        "markerfacecolor": "white" if index % 2 else colour,
        "markevery": (first_marked, marker_step),
    }
