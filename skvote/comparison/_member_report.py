"""Say which members matter: the function, its result and the plots of that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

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
from .._utils.types import Array, Data, Estimator
from ..combiners._base import Combiner
from ..combiners._names import combiner_name, get_combiner
from ..combiners._trained.base import align_to_training, read_as_in_training
from ..combiners._training.kinds import kind_names, means_and_weights_by_kind
from ..combiners._training.scoring import OutcomeScorer, resolve_scorer, scoring_name
from ..combiners._wrappers.pruned import restrict_to_members
from ..ensemble._counting_context import CountingContext, context_of, effective_weights
from ..ensemble._pipelines import as_last_step_sees
from ._diversity import MEASURES, kendall_w, pairwise_diversity
from ._fold_figures import score_each_member
from ._models import ensemble_in
from ._plots import Display, draw_bars, draw_heatmap
from ._tables import html_table, text_table
from ._trial import Trial, is_saved_outputs, labels_for_outputs

_MOST_PRINTED = 30  # members; `to_frame` has them all
# The per-member columns, in the order of the table, with their number formats.
_COLUMN_FORMATS = {
    "n_samples": "d",
    "score": ".4f",
    "together": ".4f",
    "weight": ".3f",
    "drop_one": "+.4f",
}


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
    # Shape (n_members, n_samples), and -1 for no vote. With true labels, 1 for right
    # and 0 for wrong; without them, the index of the member's top class.
    _answers: Array
    score: Array | None = None
    drop_one: Array | None = None
    ensemble_score: float | None = None
    oracle: float | None = None
    _score_name: str = ""
    _rule_name: str = ""  # of the combiner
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
        return pairwise_diversity(self._answers, measure)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each member, indexed by name."""
        pandas = import_extra("pandas", "pandas")
        index = pandas.Index(self.members.tolist(), name="member")
        kind_column = {} if self.kind is None else {"kind": self.kind}  # a forest's
        return pandas.DataFrame(kind_column | self._columns(), index=index)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw as `MemberReportDisplay.plot` does, and return the display."""
        return MemberReportDisplay(self).plot(ax, **options)

    def _columns(self) -> dict[str, Array]:
        """Return the available per-member columns of the report, by name."""
        named = {name: getattr(self, name) for name in _COLUMN_FORMATS}
        return {name: values for name, values in named.items() if values is not None}

    def _cells(self) -> list[list[str]]:
        """Return the printed table as rows of strings, header first."""
        columns = self._columns()
        titles = [self._score_name if name == "score" else name for name in columns]
        # The last column of a table is left-aligned, for text, so it stays empty here.
        rows = [["member", *titles, ""]]
        for i, member in enumerate(self.members[:_MOST_PRINTED]):
            numbers = [
                format(values[i], _COLUMN_FORMATS[name])
                for name, values in columns.items()
            ]
            rows.append([str(member), *numbers, ""])
        return rows

    def _captions(self) -> list[str]:
        """Return the paragraphs that are printed below the table."""
        n_hidden = len(self.members) - _MOST_PRINTED
        if n_hidden > 0:
            return [f"{n_hidden} more members are in to_frame().", self._summary()]
        return [self._summary()]

    def _summary(self) -> str:
        """Return a paragraph with the overall figures, and what the columns mean."""
        agreement = f"Kendall's W is {self.kendall_w:.3f}."
        if self.score is None:
            return agreement
        text = (
            f"Under {self._rule_name}, all together score {self.ensemble_score:.4f}. "
            "drop_one is the change in that without the member: below 0, the member "
            f"helps. Some member is right on {self.oracle:.1%} of the samples. "
            f"{agreement}"
        )
        if self.together is not None:
            text += " together is the score of all on the member's own samples."
        if np.isnan(self._columns()["drop_one"]).any():
            text += " drop_one is NaN where the combiner cannot do without a member."
        return text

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
    resolve_scorer(scoring)  # raises early if it is invalid
    if is_saved_outputs(estimator_or_ballots, X):
        combiner = get_combiner(combiner or "sum")
        y = labels_for_outputs(X, y)
        return _report_on_saved_outputs(estimator_or_ballots, y, scoring, combiner)
    if combiner is not None:
        raise ValueError("An ensemble counts under its own combiner: use set_params.")
    return _report_on_model(estimator_or_ballots, X, y, scoring)


class _WholeEnsemble(NamedTuple):
    """All members' ballots, with the means to count and to score them."""

    context: CountingContext
    combiner: Combiner
    scorer: OutcomeScorer | None  # None without true labels
    scoring: Any  # as the user gave it


class _Voters(NamedTuple):
    """The rows of a report: single members, or a forest's kinds of member."""

    ballots: Ballots  # on which each voter is scored alone
    weights: Array  # shape (n_voters,)
    member_indices: list[Array]  # for each voter, its members in the whole ensemble


def _report_on_model(
    model: Estimator, X: Data, y: ArrayLike | None, scoring: Any
) -> MemberReport:
    """Return the member report for a fitted ensemble or pipeline on the samples X."""
    ensemble = ensemble_in(model)
    if not hasattr(ensemble, "estimators_"):
        raise NotFittedError(
            "member_report needs a fitted ensemble, and rows that are new to it. Or "
            "pass cross_val_ballots(estimator, X, y) in its place, with y=y."
        )
    combiner = ensemble.combiner_
    context = context_of(ensemble, as_last_step_sees(model, X))
    scorer = None
    if y is not None:
        y = check_target(y)
        check_consistent_length(X, y)
        scorer = context.scorer(scoring, y, X)
    # Give members of weight 0 a weight, so that they too can be scored alone.
    solo_weights = context.ballots.weights + (ensemble.weights_ == 0)[:, None]
    solo_ballots = context.ballots.with_weights(solo_weights)
    whole = _WholeEnsemble(context, combiner, scorer, scoring)
    return _report_on_members_and_kinds(
        whole, solo_ballots, effective_weights(ensemble)
    )


def _report_on_saved_outputs(
    outputs: Any, y: ArrayLike | None, scoring: Any, combiner: Combiner
) -> MemberReport:
    """Return the member report for members' saved outputs, counted by `combiner`."""
    if y is None:
        ballots = read_as_in_training(combiner, outputs, options={})
        ballots = align_to_training(combiner, ballots)
        scorer = None
    else:
        trial = Trial.from_model_or_outputs(
            outputs, X=None, y=y, scoring=scoring, rules=[combiner]
        )
        ballots, scorer = trial.context.ballots, trial.scorer  # the scorer holds y
    learnt_weights = combiner.member_weights
    weights = mean_weights(ballots) if learnt_weights is None else learnt_weights
    whole = _WholeEnsemble(CountingContext(ballots), combiner, scorer, scoring)
    return _report_on_members_and_kinds(whole, ballots, weights)


def _report_on_members_and_kinds(
    whole: _WholeEnsemble, solo_ballots: Ballots, weights: Array
) -> MemberReport:
    """Report on each member, and for a forest also on each kind (model type).

    Each member is scored alone on `solo_ballots`. `weights` has one per member.
    """
    own_indices = [np.array([member]) for member in range(len(weights))]
    report = _report_on_voters(whole, _Voters(solo_ballots, weights, own_indices))
    means_and_weights = means_and_weights_by_kind(solo_ballots, weights)
    if means_and_weights is None:  # not a forest
        return report
    kind_ballots, kind_weights = means_and_weights
    member_kinds = kind_names(solo_ballots)
    indices = [np.flatnonzero(member_kinds == kind) for kind in kind_ballots.members]
    by_kind = _report_on_voters(whole, _Voters(kind_ballots, kind_weights, indices))
    return replace(report, kind=member_kinds, by_kind=by_kind)


def _report_on_voters(whole: _WholeEnsemble, voters: _Voters) -> MemberReport:
    """Build a MemberReport with a row for each voter: a member, or a kind of member."""
    choices = top_class_indices(voters.ballots)  # -1 where a voter did not vote
    report = MemberReport(
        members=voters.ballots.members,
        weight=normalise_rows(voters.weights),
        kendall_w=kendall_w(voters.ballots),
        _answers=choices,
    )
    scorer = whole.scorer
    if scorer is None:  # the other fields need true labels
        return report
    answered = choices >= 0
    is_right = answered & (choices == scorer.truth)
    solo_scores = score_each_member(voters.ballots, scorer)
    [full_outcome] = whole.context.count({"full": whole.combiner}).values()
    # Dropping a voter that has no weight changes nothing, so it needs no count.
    drop_one = [
        _score_change_without(members, whole, scorer, full_outcome) if weight else 0.0
        for members, weight in zip(voters.member_indices, voters.weights, strict=True)
    ]
    if not answered.all():
        together = _score_where_each_answered(answered, scorer, full_outcome)
        report = replace(report, n_samples=answered.sum(axis=1), together=together)
    return replace(
        report,
        _answers=np.where(answered, is_right, -1).astype(np.int8),  # 1 right, 0 wrong
        score=np.array([solo_scores.get(name, np.nan) for name in report.members]),
        drop_one=np.array(drop_one),
        ensemble_score=scorer.score(full_outcome),
        oracle=float(is_right.any(axis=0).mean()),
        _score_name=scoring_name(whole.scoring),
        _rule_name=combiner_name(whole.combiner),
    )


def _score_where_each_answered(
    answered: Array, scorer: OutcomeScorer, outcome: Outcome
) -> Array:
    """Return, for each voter, the score of `outcome` on the samples that it answered.

    `answered` is a mask of shape (n_voters, n_samples). With no sample, a score is NaN.
    """
    scores = [
        scorer.score_if_possible(outcome, rows) if len(rows) else np.nan
        for rows in map(np.flatnonzero, answered)
    ]
    return np.array(scores)


def _score_change_without(
    members: Array, whole: _WholeEnsemble, scorer: OutcomeScorer, full_outcome: Outcome
) -> float:
    """Return the score without the members at these indices, minus that with all.

    Only rows on which another member voted are scored. Return NaN if there are none, or
    if the combiner cannot work without `members`.
    """
    ballots = whole.context.ballots
    others = np.delete(np.arange(len(ballots.members)), members)
    rows = np.flatnonzero(ballots.weights[others].any(axis=0))
    if not len(rows):
        return np.nan
    try:
        pruned_combiner = restrict_to_members(whole.combiner, ballots.members, others)
    except ValueError:  # as from Abstain, whose promise needs all of its voters
        return np.nan
    pruned_context = replace(whole.context, ballots=ballots.take_members(others))
    [pruned_outcome] = pruned_context.count({"pruned": pruned_combiner}).values()
    pruned_score = scorer.score_if_possible(pruned_outcome, rows)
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
        show = show or _default_to_show(columns)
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
            self.ax_ = draw_heatmap(ax, report.members, report.pairwise(show), show)
        self.figure_ = self.ax_.figure
        return self


def _default_to_show(columns: dict[str, Array]) -> str:
    """Return the most telling of a report's columns with no NaN, or "disagreement"."""
    for name in ("drop_one", "score"):
        if name in columns and np.isfinite(columns[name]).all():
            return name
    return "disagreement"
