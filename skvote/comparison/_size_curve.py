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
from ..combiners._base import Combiner, check_rule, is_trainable
from ..combiners._counting import count_each
from ..combiners._training.scoring import OutcomeScorer, scoring_name
from ..ensemble._counting_context import CountingContext
from ._fold_figures import score_or_nan
from ._models import rules_to_compare
from ._plots import Display, draw_size_curve
from ._trial import Trial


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
    rules = rules_to_compare(combiners)
    check_integer(n_draws, "n_draws", 1)
    check_n_jobs(n_jobs)
    for name, rule in rules.items():
        if is_trainable(rule):
            raise ValueError(
                f"combiners must be fixed rules, but {name!r} has to be trained."
            )
    trial = Trial.of(fitted, X, y, scoring, list(rules.values()))
    context = trial.context
    for rule in rules.values():
        check_rule(rule, context.ballots.classes, context.reject_label)
    voters = np.flatnonzero(context.ballots.weights.any(axis=1))
    sizes = range(1, len(voters) + 1) if sizes is None else sizes
    if (
        not np.ndim(sizes)
        or not len(sizes)
        or not all(is_integer(s) and 1 <= s <= len(voters) for s in sizes)
    ):
        raise ValueError(
            f"sizes must be integers from 1 to {len(voters)}; got {sizes!r}."
        )

    n_counts = len(rules) * sum(min(comb(len(voters), s), n_draws) for s in sizes)
    check_n_tasks(n_counts, f"With n_draws={n_draws:,}, making {n_counts:,} counts")
    rng = np.random.RandomState(draw_seed(random_state))
    draws = [voters[_subsets(len(voters), size, n_draws, rng)] for size in sizes]
    score = partial(_score_subsets, context, rules, trial.scorer)
    results = list(parallel_map_with_progress(score, draws, n_jobs, "Sizes", verbose))
    # Each of these has shape (n_rules, n_sizes).
    mean_scores, reject_rates = np.array([result.mean(axis=0) for result in results]).T
    score_spreads, _ = np.array([result.std(axis=0) for result in results]).T
    return EnsembleSizeCurve(
        sizes=np.array(sizes),
        n_draws=np.array([len(subsets) for subsets in draws]),
        scores=dict(zip(rules, mean_scores, strict=True)),
        spread=dict(zip(rules, score_spreads, strict=True)),
        reject_rates=dict(zip(rules, reject_rates, strict=True)),
        score_name=scoring_name(scoring),
    )


def _subsets(
    n_members: int, size: int, n_draws: int, rng: np.random.RandomState
) -> Array:
    """Return `n_draws` distinct subsets of this size, or all if there are no more."""
    if comb(n_members, size) <= n_draws:
        return np.array(list(combinations(range(n_members), size)))
    drawn: set[tuple[int, ...]] = set()
    while len(drawn) < n_draws:
        drawn.add(tuple(sorted(rng.choice(n_members, size, replace=False))))
    return np.array(sorted(drawn))


def _score_subsets(
    context: CountingContext,
    rules: dict[str, Combiner],
    scorer: OutcomeScorer,
    subsets: Array,
) -> Array:
    """Return each rule's score and reject rate on each subset of members.

    The result has shape (n_subsets, n_rules, 2).
    """
    rank_in_advance(context.ballots)
    results = []
    for members in subsets:
        ballots = context.ballots.take_members(members)
        outcomes = count_each(ballots, list(rules.values()), context.ties)
        named = zip(rules, outcomes, strict=True)
        results.append(
            [
                (score_or_nan(scorer, name, outcome), outcome.rejected.mean())
                for name, outcome in named
            ]
        )
    return np.array(results)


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
        self.ax_, self.lines_ = draw_size_curve(ax, self.curve, spread)
        self.figure_ = self.ax_.figure
        return self
