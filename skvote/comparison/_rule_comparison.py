"""Compare combiners: the function, its result and the plot of that."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.checks import import_extra
from .._utils.parallel import check_n_jobs, parallel_map_with_progress
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner
from ..combiners._training.folds import Fold, make_folds
from ..combiners._training.repeats import refuse_oversampled
from ..combiners._training.scoring import resolve_scorer, scoring_name
from ..combiners._training.statistics import SCORE_TOLERANCE, standard_error
from ._evaluators import EstimatorEvaluator, SavedOutputsEvaluator
from ._findings import (
    SIGNIFICANCE_LEVEL,
    best_named_member,
    largest_chance_lead,
    notes_on_one_hot_ballots,
    notes_on_partial_members,
    p_values_against_best,
)
from ._fold_figures import RATES, FoldFigures
from ._models import ensemble_in
from ._plots import (
    BLUE,
    GREY,
    LEGEND_BESIDE,
    RED,
    Display,
    axes_or_new,
    escape_mathtext,
)
from ._tables import html_table, text_table
from ._trial import is_saved_outputs

_MARKER_AND_FILL_BY_VERDICT = {
    "best": ("D", BLUE),
    "within noise": ("o", BLUE),
    "worse": ("o", "white"),
    "untested": ("s", "white"),
}


class CombinerComparison(Stored):
    """How combiners scored on the same members.

    `compare_combiners` returns it. Users do not construct it.

    A committee's best member is marked "wins" if it beats every rule, or "wins, within
    noise" if the best of so many could lead that far by chance. On label tables, a true
    label that no member gave counts as wrong, and members that skip samples are
    compared only on those that they answered.

    Attributes
    ----------
    scores : dict of str to ndarray
        Each combiner's score in each fold; a single one for "oob" and "prefit".
    best : str
        The name with the highest mean score.
    spread : dict of str to float
        The standard deviation of the fold scores. Without folds, the standard
        error of the score, estimated from up to 20 blocks of rows.
    p_values : dict of str to float
        For the difference from the best: a two-sided paired t-test with Holm's
        correction for all pairs of combiners. Over folds it is Nadeau and Bengio's
        test, which allows for their shared training rows; otherwise it is over the
        blocks.
    member_score : float
        The mean score of a single member, weighted by the samples that it answered.
    best_member : tuple of (str, float) or None
        The name and the score of the named member that does best alone, among
        those that answered every sample. `notes` names any other that stands out.
    notes : list of str
        Advice, such as that the ballots leave the rules little to differ on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import VotingEnsembleClassifier, compare_combiners
    >>> X, y = load_iris(return_X_y=True)
    >>> result = compare_combiners(VotingEnsembleClassifier(random_state=0), X, y)
    >>> list(result.to_frame().columns)
    ['score', 'spread', 'error', 'reject', 'tie', 'p_value', 'verdict']
    """

    best_member: tuple[str, float] | None = None

    def __init__(
        self,
        folds: Sequence[FoldFigures],
        scoring: Any,
        source: str,
        test_train_ratio: float = 0.0,
    ) -> None:
        # `source` describes the test rows for the caption, as in "5 folds".
        self._score_name, self._source = scoring_name(scoring), source
        self._rank_combiners(folds)
        self._test_against_best(folds[0].block_scores, test_train_ratio)
        self.notes = notes_on_one_hot_ballots(folds)
        self.notes += notes_on_partial_members(folds, self.best)
        self.member_score = float(np.mean([fold.mean_member_score for fold in folds]))
        self.best_member = best_named_member(folds)
        self._judge_best_member(len(folds), n_members=len(folds[0].member_scores))

    def _rank_combiners(self, folds: Sequence[FoldFigures]) -> None:
        """Store each combiner's scores and mean rates, and rank them by mean score."""
        self.scores: dict[str, Array] = {}
        self._means: dict[str, float] = {}  # of the scores
        self._rates: dict[str, Array] = {}  # in the order of RATES
        for name in folds[0].scores:
            self.scores[name] = np.array([fold.scores[name] for fold in folds])
            self._means[name] = float(self.scores[name].mean())
            self._rates[name] = np.mean([fold.rates[name] for fold in folds], axis=0)

        def best_first_nan_last(name: str) -> float:
            return np.nan_to_num(-self._means[name], nan=np.inf)

        self._ranking = sorted(self.scores, key=best_first_nan_last)
        self.best = self._ranking[0]
        if np.isnan(self._means[self.best]):
            raise ValueError(f"{self._score_name} is NaN for every combiner.")

    def _test_against_best(
        self, block_scores: dict[str, Array], test_train_ratio: float
    ) -> None:
        """Set each combiner's `spread`, and its p-value against the best combiner.

        With folds, `block_scores` is empty, and the spread is the standard deviation
        of the fold scores. Without, it has scores on blocks of rows, and the spread is
        their standard error.

        `test_train_ratio` is the folds' mean ratio of test rows to training rows.
        """
        paired_scores = block_scores or self.scores
        self.spread = {
            name: standard_error(scores) if block_scores else float(scores.std())
            for name, scores in paired_scores.items()
        }
        self.p_values = p_values_against_best(
            paired_scores, self.best, test_train_ratio
        )

    def _judge_best_member(self, n_folds: int, n_members: int) -> None:
        """Set the best member's verdict, and add a note if it beats every combiner."""
        self._member_verdict = "baseline"
        if self.best_member is None:
            return
        name, score = self.best_member
        lead = score - self._means[self.best]
        if lead > SCORE_TOLERANCE:
            spread = self.spread[self.best]
            if lead > largest_chance_lead(spread, n_folds=n_folds, n_members=n_members):
                self._member_verdict = "wins"
                advice = "Try a trained combiner, or use that member."
            else:
                self._member_verdict = "wins, within noise"
                advice = "That lead could be chance."
            self.notes.append(
                f"The member {name!r} alone scores higher than every combiner here. "
                f"{advice}"
            )

    def to_frame(self) -> Any:
        """Return the table, best first and with a single member last.

        Returns
        -------
        pandas.DataFrame
            "error", "reject" and "tie" are shares of the samples.
        """
        pandas = import_extra("pandas", "pandas")
        frame = pandas.DataFrame(self._rows(), columns=self._header("score"))
        return frame.set_index("combiner")

    def plot(self, ax: Any = None) -> Any:
        """Draw the scores on `ax`, and return the `CombinerComparisonDisplay`."""
        return CombinerComparisonDisplay(self).plot(ax)

    def _verdict(self, name: str) -> str:
        """Return the table's verdict on a combiner, relative to the best one."""
        if name == self.best:
            return "best"
        if np.isnan(self.p_values[name]):
            return "untested"
        return "worse" if self.p_values[name] < SIGNIFICANCE_LEVEL else "within noise"

    def _header(self, score_title: str) -> list[str]:
        return ["combiner", score_title, "spread", *RATES, "p_value", "verdict"]

    def _rows(self) -> list[list[Any]]:
        """Return the values under `_header`: combiners best first, then the members."""
        rows = []
        for name in self._ranking:
            statistics = [self.spread[name], *self._rates[name], self.p_values[name]]
            rows.append([name, self._means[name], *statistics, self._verdict(name)])
        blanks = [np.nan] * (len(RATES) + 2)  # a member has no rates, spread or p-value
        if self.best_member:
            name, score = self.best_member
            rows.append([f"best member ({name})", score, *blanks, self._member_verdict])
        rows.append(["single member", self.member_score, *blanks, "baseline"])
        return rows

    def _cells(self) -> list[list[str]]:
        """Return the printed table as rows of strings, header first."""
        formats = ("", ".4f", ".4f", ".1%", ".1%", ".1%", ".3f", "")
        # NaN, which alone is unequal to itself, prints as a blank.
        body = [
            [
                format(value, spec) if value == value else ""
                for value, spec in zip(row, formats, strict=True)
            ]
            for row in self._rows()
        ]
        return [self._header(self._score_name), *body]

    def _captions(self) -> list[str]:
        """Return the paragraphs that are printed below the table."""
        method = (
            f"From {self._source}. 'worse' means p < {SIGNIFICANCE_LEVEL} in a paired "
            "test against the best, corrected for the number of combiners."
        )
        return [method, *self.notes]

    def __repr__(self) -> str:
        return text_table(self._cells(), self._captions())

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self._captions())


def compare_combiners(
    estimator: Estimator,
    X: Data = None,
    y: ArrayLike | None = None,
    *,
    combiners: Sequence[Combiner | str] | Mapping[str, Combiner | str] | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    scoring: str | Callable[..., float] | None = None,
    n_jobs: int | None = None,
    params: Mapping[str, Any] | None = None,
    verbose: int = 0,
) -> CombinerComparison:
    """Score combiners on the same members, which are fitted once per fold.

    The scores are those that `cross_val_score` gives for each combiner in turn, unless
    that would split groups.

    Parameters
    ----------
    estimator : estimator, Ballots, mapping or array-like
        Either of skvote's ensembles, or a `Pipeline` that ends in one. Or saved
        outputs, as for `vote`, on rows that their models never saw; then only the
        combiners are fitted in each fold.
    X : array-like, sparse matrix, DataFrame or list, default=None
        The samples. Saved outputs take none.
    y : array-like of shape (n_samples,)
        Their labels. For saved outputs only some need be known, as in a combiner's
        ``fit``; "dawid_skene" learns from all votes and no label, as in `vote`.
    combiners : list or dict, default=None
        Combiners or their names; a dict gives them names of your own. By default
        the paper's ten rules, and for saved outputs also "selection" and "blend".
        One that needs rows held out costs a second fit.
    cv : int, splitter, iterable, "oob" or "prefit", default=5
        Folds, as in `cross_val_score`, but an integer keeps any `groups` whole.
        "oob" fits a bag once and scores its out-of-bag votes.
        "prefit" scores a fitted estimator on X, which must be
        new to it. In both, a combiner that still needs training is
        cross-validated on the ballots.
    groups : array-like of shape (n_samples,), default=None
        Rows that stay together, in the folds and in the ensemble.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name; accuracy by default.
    n_jobs : int, default=None
        How many folds to work on at once.
    params : dict, default=None
        Passed to the estimator's ``fit``; under metadata routing, also to a scorer
        that requests them. With "oob", "prefit" or saved outputs, ``sample_weight``
        weighs the scores.
    verbose : int, default=0
        Whether to show a progress bar, as a verbose estimator also does.

    Returns
    -------
    CombinerComparison
        It prints as a table.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skvote import VotingEnsembleClassifier, compare_combiners
    >>> X, y = load_wine(return_X_y=True)
    >>> model = VotingEnsembleClassifier(GaussianNB(), max_features=2, random_state=0)
    >>> result = compare_combiners(model, X, y, combiners=["majority", "product"])
    >>> result.best, result.scores["product"].shape
    ('product', (5,))
    """
    resolve_scorer(scoring)  # raises early if it is invalid
    check_n_jobs(n_jobs)
    options: dict[str, Any] = {
        "combiners": combiners,
        "groups": groups,
        "scoring": scoring,
        "params": params,
    }
    with warnings.catch_warnings():
        if combiners is None:  # the user has not asked for a rule that rejects
            warnings.filterwarnings("ignore", "The scorer cannot handle the samples")
        if is_saved_outputs(estimator, X):
            saved = SavedOutputsEvaluator.from_arguments(estimator, X, y, **options)
            return _compare_on_saved_outputs(saved, cv, n_jobs, verbose)
        verbose = verbose or ensemble_in(estimator).verbose
        evaluator = EstimatorEvaluator.from_arguments(estimator, X, y, **options)
        return _compare_on_estimator(evaluator, cv, n_jobs, verbose)


def _compare_on_estimator(
    evaluator: EstimatorEvaluator, cv: Any, n_jobs: int | None, verbose: int
) -> CombinerComparison:
    """Compare combiners on an ensemble, by folds or with cv="oob" or "prefit"."""
    X, y, groups = evaluator.X, evaluator.y, evaluator.groups
    if not isinstance(cv, str):
        if groups is None:  # so nothing keeps the copies of a row in one fold
            refuse_oversampled(X, y)
        folds = make_folds(cv, X, y, groups)
        return _compare_by_folds(evaluator, folds, n_jobs, verbose)
    if cv == "oob":
        figures, source = evaluator.score_out_of_bag(verbose)
    elif cv == "prefit":
        figures, source = evaluator.score_prefit(), f"prefit model, {len(y)} samples"
    else:
        raise ValueError(f"cv must give folds, or be 'oob' or 'prefit'; got {cv!r}.")
    return CombinerComparison([figures], evaluator.scoring, source)


def _compare_on_saved_outputs(
    evaluator: SavedOutputsEvaluator, cv: Any, n_jobs: int | None, verbose: int
) -> CombinerComparison:
    """Compare combiners on saved outputs, by folds or with cv="prefit"."""
    if not isinstance(cv, str):
        return _compare_by_folds(evaluator, evaluator.split(cv), n_jobs, verbose)
    if cv != "prefit":
        raise ValueError(
            f"For saved outputs, cv must give folds or be 'prefit'; got {cv!r}."
        )
    n_with_votes = np.count_nonzero(evaluator.labelled.ballots.total_weight)
    source = f"saved outputs, {n_with_votes} samples"
    return CombinerComparison([evaluator.score_prefit()], evaluator.scoring, source)


def _compare_by_folds(
    evaluator: EstimatorEvaluator | SavedOutputsEvaluator,
    folds: list[Fold],
    n_jobs: int | None,
    verbose: int,
) -> CombinerComparison:
    """Score the combiners on each fold in parallel, and compare the results."""
    score = evaluator.score_fold
    figures = list(parallel_map_with_progress(score, folds, n_jobs, "Folds", verbose))
    # The paired test needs this, to allow for the training rows that folds share.
    test_train_ratio = float(np.mean([len(test) / len(train) for train, test in folds]))
    source = f"{len(folds)} folds"
    return CombinerComparison(figures, evaluator.scoring, source, test_train_ratio)


class CombinerComparisonDisplay(Display):
    """Each combiner's score and spread, beside a single member's score.

    Parameters
    ----------
    comparison : CombinerComparison
        The result of `compare_combiners`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    errorbars_ : list of matplotlib ErrorbarContainer
        One for each verdict that occurs.
    baseline_ : matplotlib Line2D
        The line at a single member's score.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import CombinerComparisonDisplay, VotingEnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier()
    >>> CombinerComparisonDisplay.from_estimator(model, X, y).ax_.get_xlabel()
    'accuracy'
    """

    _compute = staticmethod(compare_combiners)

    def __init__(self, comparison: CombinerComparison) -> None:
        self.comparison = comparison

    def plot(self, ax: Any = None) -> Self:
        """Draw the combiners, best at the top.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        self
            With the figure and its artists.
        """
        names = self.comparison._ranking
        ax = axes_or_new(ax, figsize=(7.5, 1.4 + 0.32 * len(names)))
        self.errorbars_ = self._draw_combiner_scores(ax)
        member_lines = self._draw_member_scores(ax)
        ax.set_yticks(range(len(names)), [escape_mathtext(name) for name in names])
        ax.set_xlabel(escape_mathtext(self.comparison._score_name))
        ax.set_ylim(len(names) - 0.5, -0.5)  # the first at the top
        ax.legend(handles=[*self.errorbars_, *member_lines], **LEGEND_BESIDE)
        ax.grid(axis="x", alpha=0.25)
        self.ax_, self.figure_, self.baseline_ = ax, ax.figure, member_lines[0]
        return self

    def _draw_combiner_scores(self, ax: Any) -> list[Any]:
        """Draw mean scores and spreads; return an ErrorbarContainer per verdict."""
        comparison, ranking = self.comparison, self.comparison._ranking
        errorbars = []
        for verdict, (marker, fill) in _MARKER_AND_FILL_BY_VERDICT.items():
            names = [name for name in ranking if comparison._verdict(name) == verdict]
            if not names:
                continue
            bars = ax.errorbar(
                x=[comparison.scores[name].mean() for name in names],
                y=[ranking.index(name) for name in names],
                xerr=[comparison.spread[name] for name in names],
                fmt=marker,
                color=BLUE,
                markerfacecolor=fill,
                capsize=3,
                label=verdict,
            )
            errorbars.append(bars)
        return errorbars

    def _draw_member_scores(self, ax: Any) -> list[Any]:
        """Draw and return vertical lines: the mean member's score, then the best's."""
        mean = self.comparison.member_score
        lines = [ax.axvline(mean, color=GREY, linestyle="--", label="single member")]
        if self.comparison.best_member:
            name, score = self.comparison.best_member
            label = f"best member ({escape_mathtext(name)})"
            lines.append(ax.axvline(score, color=RED, linestyle=":", label=label))
        return lines
