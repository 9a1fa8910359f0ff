"""Compare combiners: the function, its result and the plot of that."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom, norm
from sklearn import get_config
from sklearn.utils import check_consistent_length

from .._utils.checks import import_extra
from .._utils.data import as_sliceable
from .._utils.labels import check_target
from .._utils.parallel import check_n_jobs, parallel_map_with_progress
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner, is_ready_to_count
from ..combiners._training.folds import group_codes, make_folds
from ..combiners._training.labelled import read_labelled
from ..combiners._training.repeats import (
    refuse_oversampled,
    refuse_repeats_under_guarantee,
)
from ..combiners._training.scoring import resolve_scorer, scoring_name
from ..combiners._training.statistics import (
    holm_adjusted,
    paired_p_value,
    standard_error,
)
from ._fold_figures import RATES, FoldFigures
from ._models import (
    PAPERS_RULES,
    ensemble_in,
    route_params,
    rules_to_compare,
    share_groups,
)
from ._plots import Display, draw_scores
from ._study import SavedStudy, Study
from ._tables import html_table, text_table
from ._trial import are_outputs, labels_for_outputs, read_saved

_LEVEL = 0.05
_ROUNDING = 1e-11  # a lead no larger than this is no lead
_MOSTLY_ONE_HOT = 0.95  # from this share of one-hot ballots, the table has a note
_FOR_OUTPUTS = (*PAPERS_RULES, "selection", "blend")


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
        For the gap to the best: a two-sided paired t-test with Holm's correction
        for all pairs of combiners. Over folds it is Nadeau and Bengio's test,
        which allows for their shared training rows; otherwise it is over the blocks.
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
        self, folds: Sequence[FoldFigures], scoring: Any, source: str, overlap: float
    ) -> None:
        names, blocks = list(folds[0].scores), folds[0].blocks
        self.scores = {
            name: np.array([fold.scores[name] for fold in folds]) for name in names
        }
        self.member_score = float(np.mean([fold.member_score for fold in folds]))
        self._rates = {
            name: np.mean([fold.rates[name] for fold in folds], axis=0)
            for name in names
        }
        self._means = {
            name: float(scores.mean()) for name, scores in self.scores.items()
        }
        self._ranking = sorted(
            names, key=lambda name: np.nan_to_num(-self._means[name], nan=np.inf)
        )
        self._score_name, self._source = scoring_name(scoring), source
        self.best = self._ranking[0]
        if np.isnan(self._means[self.best]):
            raise ValueError(f"{self._score_name} is NaN for every combiner.")

        # Tests pair the scores by fold, or by block of rows if there are no folds.
        paired_scores = blocks or self.scores
        self.spread = {
            name: standard_error(paired_scores[name])
            if blocks
            else float(paired_scores[name].std())
            for name in names
        }
        # The best is known only afterwards, so every pair counts as tested.
        pairs = [frozenset(pair) for pair in combinations(names, 2)]
        differences = {
            pair: np.subtract(*(paired_scores[name] for name in pair)) for pair in pairs
        }
        adjusted_p_values = holm_adjusted(
            {
                pair: paired_p_value(difference, overlap)
                for pair, difference in differences.items()
            }
        )
        self.p_values = {
            name: adjusted_p_values.get(frozenset([self.best, name]), np.nan)
            for name in names
        }
        self.notes = _notes(float(np.mean([fold.one_hot for fold in folds])))
        self.notes += _notes_on_partial_members(folds, self.best)
        self.best_member = _best_named_member(folds)
        self._member_verdict = "baseline"
        lead = self.best_member[1] - self._means[self.best] if self.best_member else 0
        if self.best_member and lead > _ROUNDING:
            # The best of many members would lead by chance alone.
            z = norm.isf(_LEVEL / len(folds[0].member_scores))
            is_clear = lead > z * self.spread[self.best] * (2 / len(folds)) ** 0.5
            self._member_verdict = "wins" if is_clear else "wins, within noise"
            advice = "Try a trained combiner, or use that member."
            self.notes.append(
                f"The member {self.best_member[0]!r} alone scores higher than every "
                "combiner here. "
                f"{advice if is_clear else 'That lead could be chance.'}"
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
        return "worse" if self.p_values[name] < _LEVEL else "within noise"

    def _header(self, score: str) -> list[str]:
        return ["combiner", score, "spread", *RATES, "p_value", "verdict"]

    def _rows(self) -> list[list[Any]]:
        """Return the table's rows: combiners best first, then member baselines."""

        def figures(name: str) -> list[float]:
            return [
                self._means[name],
                self.spread[name],
                *self._rates[name],
                self.p_values[name],
            ]

        rows = [[name, *figures(name), self._verdict(name)] for name in self._ranking]
        if self.best_member:
            name, score = self.best_member
            verdict = self._member_verdict
            rows.append([f"best member ({name})", score, *[np.nan] * 5, verdict])
        return [*rows, ["single member", self.member_score, *[np.nan] * 5, "baseline"]]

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
            f"From {self._source}. 'worse' means p < {_LEVEL} in a paired test against "
            "the best, corrected for the number of combiners."
        )
        return [method, *self.notes]

    def __repr__(self) -> str:
        return text_table(self._cells(), self._captions())

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self._captions())


def _best_named_member(folds: Sequence[FoldFigures]) -> tuple[str, float] | None:
    """Return the name and mean score of the best member that answered every sample.

    Return None for a bag, whose unnamed members differ only by chance.
    """
    means = {
        name: float(np.mean([fold.member_scores.get(name, np.nan) for fold in folds]))
        for name in folds[0].member_scores
        if isinstance(name, str) and all(name in fold.complete for fold in folds)
    }
    scored = [(name, mean) for name, mean in means.items() if not np.isnan(mean)]
    return max(scored, key=lambda pair: pair[1], default=None)


def _notes_on_partial_members(folds: Sequence[FoldFigures], best: str) -> list[str]:
    """Return a note if a member with skipped samples beats `best` where it voted.

    The test is a one-sided sign test, Bonferroni-corrected over the members.
    """
    n_won, n_lost, n_answered = sum(fold.duels[best] for fold in folds)  # type: ignore[misc]
    p_values = binom.sf(n_won - 1, n_won + n_lost, 0.5)
    member = int(p_values.argmin())
    name = folds[0].members[member]
    is_complete = all(name in fold.complete for fold in folds)
    if is_complete or p_values[member] >= _LEVEL / len(p_values):
        return []
    return [
        f"The member {name!r} answered only {n_answered[member]} samples, but on those "
        f"it is clearly right more often than {best}: on "
        f"{n_won[member] - n_lost[member]} more."
    ]


def _notes(one_hot_share: float) -> list[str]:
    """Return advice if nearly all ballots are one-hot."""
    if one_hot_share < _MOSTLY_ONE_HOT:
        return []
    return [
        f"{one_hot_share:.0%} of the ballots are one-hot: they name one class and rank "
        "no others, so most rules must agree with plurality. To give the rules more to "
        "work with, use members with graded probabilities, such as trees with "
        "min_samples_leaf=5 or a max_depth, and leave response_method at 'auto'."
    ]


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
    resolve_scorer(scoring)
    check_n_jobs(n_jobs)
    with warnings.catch_warnings():
        if combiners is None:  # the user has not asked for a rule that rejects
            warnings.filterwarnings("ignore", "The scorer cannot handle the samples")
        return _compare(
            estimator, X, y, combiners, cv, groups, scoring, n_jobs, params, verbose
        )


def _compare(
    estimator: Any,
    X: Data,
    y: Any,
    combiners: Any,
    cv: Any,
    groups: Any,
    scoring: Any,
    n_jobs: int | None,
    params: Any,
    verbose: int,
) -> CombinerComparison:
    """Run `compare_combiners`, dispatching on the type of input and on `cv`."""
    if are_outputs(estimator, X):
        extra = dict(params or {})
        weight = extra.pop("sample_weight", None)
        if extra:
            raise ValueError(
                f"Saved outputs take no params but sample_weight; got {list(extra)}."
            )
        rules = rules_to_compare(_FOR_OUTPUTS if combiners is None else combiners)
        y = labels_for_outputs(X, y)
        ballots = read_saved(estimator, y, list(rules.values()))
        labelled, rows = read_labelled(ballots, y, weight, groups)
        _check_promises(rules, labelled.ballots.features, labelled.y, groups)
        saved_study = SavedStudy(ballots, labelled, rows, rules, scoring)
        return _compare_saved(saved_study, cv, n_jobs, verbose)
    verbose = verbose or ensemble_in(estimator).verbose
    X, y = as_sliceable(X), check_target(y)
    check_consistent_length(X, y)
    groups, params = share_groups(estimator, groups, params)
    groups = group_codes(groups, len(y))
    score_params: dict[str, Any] = {}
    if get_config()["enable_metadata_routing"]:
        params, score_params = route_params(estimator, scoring, params)
    rules = rules_to_compare(combiners)
    _check_promises(rules, X, y, groups)
    study = Study(estimator, X, y, rules, scoring, params, score_params)
    if isinstance(cv, str):
        if cv not in ("oob", "prefit"):
            raise ValueError(
                f"cv must give folds, or be 'oob' or 'prefit'; got {cv!r}."
            )
        if cv == "oob":
            figures, source = study.out_of_bag(verbose)
        else:
            figures = study.prefit(groups)
            source = f"prefit model, {len(y)} samples"
        return CombinerComparison([figures], scoring, source, overlap=0.0)

    if groups is None:
        refuse_oversampled(X, y)
    return _by_folds(study, make_folds(cv, X, y, groups), n_jobs, verbose)


def _check_promises(
    rules: Mapping[str, Combiner], X: Data, y: Array, groups: Any
) -> None:
    """Raise on duplicate rows if an untrained rule needs unseen rows."""
    needs_unseen_rows = any(
        rule.needs_new_rows and not is_ready_to_count(rule) for rule in rules.values()
    )
    if needs_unseen_rows and groups is None and X is not None:
        refuse_repeats_under_guarantee(X, y)


def _compare_saved(
    study: SavedStudy, cv: Any, n_jobs: int | None, verbose: int
) -> CombinerComparison:
    """Compare combiners on saved outputs, by folds or with cv="prefit"."""
    if not isinstance(cv, str):
        return _by_folds(study, study.folds(cv), n_jobs, verbose)
    if cv != "prefit":
        raise ValueError(
            f"For saved outputs, cv must give folds or be 'prefit'; got {cv!r}."
        )
    n_voted = np.count_nonzero(study.labelled.ballots.total_weight)
    source = f"saved outputs, {n_voted} samples"
    return CombinerComparison([study.prefit()], study.scoring, source, overlap=0.0)


def _by_folds(
    study: Study | SavedStudy, folds: list[Any], n_jobs: int | None, verbose: int
) -> CombinerComparison:
    """Score each fold in parallel, and return the comparison of the results."""
    by_fold = list(
        parallel_map_with_progress(study.fold, folds, n_jobs, "Folds", verbose)
    )
    # Nadeau and Bengio's correction uses the ratio of test to training rows.
    overlap = float(np.mean([len(test) / len(train) for train, test in folds]))
    return CombinerComparison(by_fold, study.scoring, f"{len(folds)} folds", overlap)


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
        result = self.comparison
        verdicts = {name: result._verdict(name) for name in result._ranking}
        drawn = draw_scores(ax, result, verdicts, result._score_name)
        self.ax_, self.errorbars_, self.baseline_ = drawn
        self.figure_ = self.ax_.figure
        return self
