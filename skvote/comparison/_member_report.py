"""Say which members matter: the function, its result and the plots of that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_consistent_length

from .._ballots import Ballots, Outcome
from .._ballots.kernels import normalise_rows
from .._ballots.operations import mean_weights, top_class_indices
from .._utils.checks import check_option, import_extra
from .._utils.labels import check_target
from .._utils.stored import Stored
from .._utils.types import Array, Data
from ..combiners._base import Combiner
from ..combiners._names import get_combiner, name_of
from ..combiners._trained.base import align_to_training, read_as_in_training
from ..combiners._training.kinds import kind_names, pooled_by_kind
from ..combiners._training.scoring import OutcomeScorer, resolve_scorer, scoring_name
from ..combiners._wrappers.pruned import restrict_to_members
from ..ensemble._counting_context import CountingContext, context_of, weights_in_force
from ..ensemble._pipelines import as_last_step_sees
from ._diversity import MEASURES, kendall_w, pairwise
from ._fold_figures import member_scores
from ._models import ensemble_in
from ._plots import Display, draw_bars, draw_pairs
from ._tables import html_table, text_table
from ._trial import Trial, are_outputs, labels_for_outputs

_MOST_PRINTED = 30


@dataclass(frozen=True, eq=False, repr=False)
class MemberReport(Stored):
    """What each member is worth.

    `member_report` returns it. Users do not construct it.

    Attributes
    ----------
    members : ndarray of shape (n_members,)
        Their names, or else positions.
    weight : ndarray of shape (n_members,)
        Each one's share of the weight: as the combiner learnt it, or else as given.
    score : ndarray of shape (n_members,) or None
        Each one's score alone, on the samples on which it voted.
    n_samples, together : ndarray of shape (n_members,) or None
        Where members skip samples: how many each one answered, and the score of all
        members together on just those. Compare `score` with that.
    drop_one : ndarray of shape (n_members,) or None
        The ensemble's score without that member, minus its score with it. Below 0,
        the member helps. Samples on which only it voted are left out, and a trained
        combiner is not trained again.
    ensemble_score : float or None
        The score of all members together.
    oracle : float or None
        The share of samples that some member gets right.
    kendall_w : float
        How far the members agree on the order of the classes, from 0 to 1: Kendall's
        W with the correction for ties, averaged over the samples.
    kind : ndarray of str, shape (n_members,), or None
        In a forest, each member's kind.
    by_kind : MemberReport or None
        In a forest, the same report with each kind as one member. That is what prints.

    Without true labels, those that need them are None.

    Examples
    --------
    >>> from skvote import member_report
    >>> member_report({"a": [0.9, 0.2], "b": [0.8, 0.6]}).pairwise("disagreement")
    array([[0. , 0.5],
           [0.5, 0. ]])
    """

    members: Array
    weight: Array
    kendall_w: float
    _answers: Array  # with true labels 1 for right and 0 for wrong, else the choices
    score: Array | None = None
    drop_one: Array | None = None
    ensemble_score: float | None = None
    oracle: float | None = None
    _score_name: str = ""
    _rule_name: str = ""
    n_samples: Array | None = None
    together: Array | None = None
    kind: Array | None = None
    by_kind: "MemberReport | None" = None

    def pairwise(self, measure: str) -> Array:
        """Return a measure of diversity for each pair of members.

        As in Kuncheva and Whitaker (2003), it uses whether each member is right.
        Without true labels, "disagreement" and "kappa" use the predicted classes.

        Parameters
        ----------
        measure : {"disagreement", "double_fault", "q", "kappa"}
            The share of samples on which just one is right; that on which both are
            wrong; Yule's Q; or Cohen's kappa.

        Returns
        -------
        ndarray of shape (n_members, n_members)
            On the samples on which both voted. NaN where it is not defined, as is
            Q for a member that is always right.
        """
        check_option(measure, "measure", MEASURES)
        if self.score is None and measure in ("double_fault", "q"):
            raise ValueError(f"{measure!r} needs true labels: give member_report y=.")
        return pairwise(self._answers, measure)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each member, indexed by name."""
        pandas = import_extra("pandas", "pandas")
        index = pandas.Index(self.members.tolist(), name="member")
        kind = {} if self.kind is None else {"kind": self.kind}
        return pandas.DataFrame(kind | self._columns(), index=index)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw as `MemberReportDisplay.plot` does, and return the display."""
        return MemberReportDisplay(self).plot(ax, **options)

    def _columns(self) -> dict[str, Array]:
        """Return the available per-member columns of the report, by name."""
        names = "n_samples", "score", "together", "weight", "drop_one"
        named = {name: getattr(self, name) for name in names}
        return {name: values for name, values in named.items() if values is not None}

    def _cells(self) -> list[list[str]]:
        """Return the printed table as rows of strings, header first."""
        columns = self._columns()
        formats = {"score": ".4f", "weight": ".3f", "drop_one": "+.4f"}
        formats |= {"n_samples": "d", "together": ".4f"}
        titles = [self._score_name if name == "score" else name for name in columns]
        rows = [
            [
                str(member),
                *(format(values[i], formats[name]) for name, values in columns.items()),
                "",
            ]
            for i, member in enumerate(self.members[:_MOST_PRINTED])
        ]
        return [["member", *titles, ""], *rows]

    def _captions(self) -> list[str]:
        """Return the paragraphs that are printed below the table."""
        text = f"Kendall's W is {self.kendall_w:.3f}."
        if self.score is not None:
            text = (
                f"Under {self._rule_name}, all together score "
                f"{self.ensemble_score:.4f}. drop_one is the change in that without "
                "the member: below 0, the member helps. "
                f"Some member is right on {self.oracle:.1%} of the samples. {text}"
            )
            if self.together is not None:
                text += " together is the score of all on the member's own samples."
            if np.isnan(self._columns()["drop_one"]).any():
                text += (
                    " drop_one is NaN where the combiner cannot do without a member."
                )
        n_hidden = len(self.members) - _MOST_PRINTED
        return (
            [f"{n_hidden} more members are in to_frame().", text]
            if n_hidden > 0
            else [text]
        )

    def __repr__(self) -> str:
        shown = self.by_kind or self
        return text_table(shown._cells(), shown._captions())

    def _repr_html_(self) -> str:
        shown = self.by_kind or self
        return html_table(shown._cells(), shown._captions())


def member_report(
    estimator_or_ballots: Any,
    X: Data = None,
    y: ArrayLike | None = None,
    *,
    scoring: str | Callable[..., float] | None = None,
    combiner: Combiner | str | None = None,
) -> MemberReport:
    """Show which members help, and which are redundant.

    Parameters
    ----------
    estimator_or_ballots : estimator, Ballots, mapping or array-like
        A fitted ensemble, or a `Pipeline` that ends in one, which counts under its
        own combiner. Or saved outputs, as for `vote`.
    X : array-like, sparse matrix, DataFrame or list, default=None
        For an ensemble: samples that it was not trained on.
    y : array-like of shape (n_samples,), default=None
        The true labels; for saved outputs, any that are known. Without them, the
        report has only what needs none.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name; accuracy by default.
    combiner : Combiner or str, default=None
        For saved outputs: a fixed rule, or a combiner that was trained on other rows.
        By default "sum".

    Returns
    -------
    MemberReport
        It prints as a table.

    Examples
    --------
    >>> from skvote import member_report
    >>> outputs = {"good": [0.9, 0.2, 0.8, 0.1], "poor": [0.6, 0.9, 0.4, 0.7]}
    >>> member_report(outputs, y=[1, 0, 1, 0]).to_frame()["drop_one"].to_dict()
    {'good': -0.5, 'poor': 0.25}
    """
    resolve_scorer(scoring)
    if are_outputs(estimator_or_ballots, X):
        rule = get_combiner(combiner or "sum")
        y = labels_for_outputs(X, y)
        return _of_outputs(estimator_or_ballots, y, scoring, rule)
    if combiner is not None:
        raise ValueError("An ensemble counts under its own combiner: use set_params.")
    ensemble = ensemble_in(estimator_or_ballots)
    if not hasattr(ensemble, "estimators_"):
        raise NotFittedError(
            "member_report needs a fitted ensemble, and rows that are new to it. Or "
            "pass cross_val_ballots(estimator, X, y) in its place, with y=y."
        )
    rule = ensemble.combiner_
    scorer = None
    context = context_of(ensemble, as_last_step_sees(estimator_or_ballots, X))
    if y is not None:
        y = check_target(y)
        check_consistent_length(X, y)
        scorer = context.scorer(scoring, y, X)
    # Give members of weight 0 a weight, so that they too can be scored alone.
    weights = context.ballots.weights + (ensemble.weights_ == 0)[:, None]
    solo_ballots = context.ballots.with_weights(weights)
    return _report(
        context, solo_ballots, rule, weights_in_force(ensemble), scorer, scoring
    )


def _of_outputs(outputs: Any, y: Any, scoring: Any, rule: Combiner) -> MemberReport:
    """Return the member report for saved outputs; `y` may be None."""
    if y is None:
        ballots = align_to_training(rule, read_as_in_training(rule, outputs, {}))
        scorer = None
    else:
        trial = Trial.of(outputs, None, y, scoring, [rule])
        ballots, scorer = trial.context.ballots, trial.scorer
    learnt = rule.member_weights
    weights = mean_weights(ballots) if learnt is None else learnt
    return _report(CountingContext(ballots), ballots, rule, weights, scorer, scoring)


def _report(
    context: CountingContext,
    solo_ballots: Ballots,
    rule: Combiner,
    weights: Array,
    scorer: OutcomeScorer | None,
    scoring: Any,
) -> MemberReport:
    """Report on each member, and for a forest also on each kind of model.

    `solo_ballots` are used to score each member alone.
    """
    report_on = partial(_report_on, context, rule, scorer, scoring)
    single_positions = list(np.arange(len(weights))[:, None])
    report = report_on(solo_ballots, weights, single_positions)
    pooled = pooled_by_kind(solo_ballots, weights)
    if pooled is None:
        return report
    kind = kind_names(solo_ballots)
    positions_by_kind = [np.flatnonzero(kind == name) for name in pooled[0].members]
    return replace(report, kind=kind, by_kind=report_on(*pooled, positions_by_kind))


def _report_on(
    context: CountingContext,
    rule: Combiner,
    scorer: OutcomeScorer | None,
    scoring: Any,
    solo_ballots: Ballots,
    weights: Array,
    positions: list[Array],
) -> MemberReport:
    """Build a MemberReport with one row per voter in `solo_ballots`.

    A voter is a member or a pooled kind of member. `positions[i]` gives the indices of
    voter i's members in `context.ballots`.
    """
    choices = top_class_indices(solo_ballots)
    common_fields = (
        solo_ballots.members,
        normalise_rows(weights),
        kendall_w(solo_ballots),
    )
    if scorer is None:
        return MemberReport(*common_fields, choices)
    is_right = (choices == scorer.truth) & (choices >= 0)
    scores = member_scores(solo_ballots, scorer)
    full_outcome = context.count({"": rule})[""]
    drop_one = [
        _change_without(members, context, rule, full_outcome, scorer) if weight else 0.0
        for members, weight in zip(positions, weights, strict=True)
    ]
    n_samples = on_own_samples = None
    answered = choices >= 0
    if not answered.all():
        n_samples = answered.sum(axis=1)
        on_own_samples = np.array(
            [
                scorer.score_if_possible(full_outcome, np.flatnonzero(has_voted))
                if has_voted.any()
                else np.nan
                for has_voted in answered
            ]
        )
    return MemberReport(
        *common_fields,
        np.where(choices >= 0, is_right, -1).astype(np.int8),
        score=np.array([scores.get(name, np.nan) for name in solo_ballots.members]),
        drop_one=np.array(drop_one),
        ensemble_score=scorer.score(full_outcome),
        oracle=float(is_right.any(axis=0).mean()),
        _score_name=scoring_name(scoring),
        _rule_name=name_of(rule),
        n_samples=n_samples,
        together=on_own_samples,
    )


def _change_without(
    members: Array,
    context: CountingContext,
    rule: Combiner,
    full_outcome: Outcome,
    scorer: OutcomeScorer,
) -> float:
    """Return the change in score when `members` are removed from the ensemble.

    Only rows on which another member voted are scored. Return NaN if there are none, or
    if the combiner cannot work without `members`.
    """
    ballots = context.ballots
    others = np.delete(np.arange(ballots.shape[0]), members)
    rows = np.flatnonzero(ballots.weights[others].any(axis=0))
    if not len(rows):
        return np.nan
    try:
        rule = restrict_to_members(rule, ballots.members, others)
    except ValueError:
        return np.nan
    pruned_context = replace(context, ballots=ballots.take_members(others))
    pruned_score = scorer.score_if_possible(pruned_context.count({"": rule})[""], rows)
    return pruned_score - scorer.score_if_possible(full_outcome, rows)


class MemberReportDisplay(Display):
    """One column of a member report as bars, or a pairwise measure as a grid.

    Parameters
    ----------
    report : MemberReport
        The result of `member_report`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from skvote import MemberReportDisplay, member_report
    >>> report = member_report({"a": [0.9, 0.2], "b": [0.8, 0.6]}, y=[1, 0])
    >>> MemberReportDisplay(report).plot(show="score").ax_.get_xlabel()
    'accuracy alone'
    """

    _compute = staticmethod(member_report)

    def __init__(self, report: MemberReport) -> None:
        self.report = report

    def plot(self, ax: Any = None, *, show: str | None = None) -> Self:
        """Draw the members in their order.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.
        show : str, default=None
            "drop_one", "score", "weight" or a measure of `MemberReport.pairwise`. By
            default "drop_one", or failing that "score", or else "disagreement".

        Returns
        -------
        self
            With the figure.
        """
        report, columns = self.report, self.report._columns()
        finite_columns = [
            name for name, values in columns.items() if np.isfinite(values).all()
        ]
        preferred = [name for name in ("drop_one", "score") if name in finite_columns]
        show = show or [*preferred, "disagreement"][0]
        check_option(show, "show", (*columns, *MEASURES))
        titles = {
            "score": f"{report._score_name} alone",
            "together": f"{report._score_name} of all, on the member's samples",
            "n_samples": "samples answered",
            "weight": "share of the weight",
            "drop_one": f"change in {report._score_name} without the member",
        }
        if show in columns:
            self.ax_ = draw_bars(ax, report.members, columns[show], titles[show])
        else:
            self.ax_ = draw_pairs(ax, report.members, report.pairwise(show), show)
        self.figure_ = self.ax_.figure
        return self
