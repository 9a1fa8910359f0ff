"""One job: fit a model on some rows, and perhaps let it vote on others."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils import check_array

from ..._ballots import Ballots
from ..._ballots.classifier import naming_member
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._members.sources.forest import TREES
from ..._utils.coded_labels import fit_on_labels
from ..._utils.data import copy_X_for_member, take_columns, take_params, take_rows
from ..._utils.fingerprint import Identity
from ..._utils.labels import as_labels
from ..._utils.settings import seeded_copy
from ..._utils.types import Array, Data, Estimator
from .._column_settings import narrow_validation_sets
from .data import FitInput
from .own_splits import balances_classes, scale_row_settings, weight_parameter


class Model(NamedTuple):
    """What to fit. Many jobs share one."""

    template: Estimator
    params: dict[str, Any]  # for its `fit`, with values for all rows
    takes_counts: bool  # it gets each drawn row once, weighted by how often it was
    identity: Identity | None  # None: its results are not stored


class Draw(NamedTuple):
    """What a model is fitted on."""

    rows: Any  # positions, with any repeats; None: all
    columns: Array | None = None  # None: all
    seed: int | None = None  # replaces every seed in the model


class Poll(NamedTuple):
    """The held-out rows on which a model votes, and how it is asked."""

    rows: Array
    response_method: str
    reject_label: Any


class Fitted(NamedTuple):
    """A fitted model, and the columns of X that it takes; None for all."""

    estimator: Estimator
    columns: Array | None


class Job(NamedTuple):
    """A bag's draw or a committee's fold. With a `poll`, its result is the ballots."""

    name: int | str  # of the member
    model: Model
    draw: Callable[[], Draw]  # made when needed, since all draws at once may outgrow X
    draw_digest: str
    poll: Poll | None = None
    fitted: Fitted | None = None  # given if only the poll is left to do


def fit_job(data: FitInput, job: Job) -> Fitted:
    """Fit a copy of the job's model on its draw."""
    template, params, takes_counts, _ = job.model
    rows, columns, seed = job.draw()
    member = clone(template) if seed is None else seeded_copy(template, seed, True)
    if isinstance(member, CategoricalNB):
        _teach_all_categories(member, copy_X_for_member(data.X, columns))
    weights: dict[str, Array] = {}
    if takes_counts:
        drawn = rows
        rows, weights = _as_counts(job.model, drawn, data.truth)
        if type(member) not in TREES:  # for those, looking would take a while
            scale_row_settings(member, len(rows), len(drawn))
    columns = rows if data.pairwise else columns
    X = copy_X_for_member(data.X, None) if rows is None else take_rows(data.X, rows)
    rows = np.arange(len(data.y)) if rows is None else rows
    params = _with_own_callbacks(take_params(params, rows, len(data.y))) | weights
    if columns is not None:
        X, params = take_columns(X, columns), narrow_validation_sets(params, columns)
    how = " on its distinct rows" if takes_counts else ""
    with naming_member(f"member {job.name!r}{how}", "fitting"):
        return Fitted(_fit(member, X, data.truth[rows], data.labels, params), columns)


def vote_in_job(data: FitInput, name: int | str, fitted: Fitted, poll: Poll) -> Ballots:
    """Return one model's ballots, with weight 1 and the classes of y."""
    names, asking = np.array([name], object), (poll.response_method, poll.reject_label)
    alone = [fitted.estimator], names, [fitted.columns], np.ones(1), data.labels
    return ClassifierSource(Members(*alone, *asking)).ballots(
        take_rows(data.X, poll.rows)
    )


def _as_counts(
    model: Model, drawn: Array, truth: Array
) -> tuple[Array, dict[str, Array]]:
    """Return the distinct rows, and a fit parameter with how often each was drawn."""
    times = np.bincount(drawn, minlength=len(truth))
    rows = np.flatnonzero(times)
    if (name := weight_parameter(model.template)) is None:
        return rows, {}
    counts = times[rows].astype(np.float64)
    if balances_classes(model.template):  # it evens out the classes itself
        classes = truth[rows]
        counts *= np.bincount(classes)[classes] / np.bincount(classes, counts)[classes]
    if model.params.get(name) is not None:
        counts *= np.asarray(model.params[name])[rows]
    return rows, {name: counts}


def _with_own_callbacks(params: dict[str, Any]) -> dict[str, Any]:
    """Copy the callbacks, in which a booster keeps the state of one fit."""
    return {
        name: list(map(copy, value)) if name.endswith("callbacks") and value else value
        for name, value in params.items()
    }


def _teach_all_categories(member: CategoricalNB, X: Data) -> None:
    """Keep a member from failing on a category that its rows happen to miss."""
    n_categories = check_array(X, dtype="int").max(axis=0) + 1
    given = 1 if member.min_categories is None else member.min_categories
    member.set_params(min_categories=np.maximum(n_categories, given))


def _fit(
    member: Estimator, X: Data, truth: Array, labels: Array, params: dict[str, Any]
) -> Estimator:
    """Return a member fitted on `labels[truth]`.

    Members sort their labels several times over: quickly if they are integers,
    slowly if they are native strings, and far more slowly if they are objects.
    """
    # These two keep labels in `classes_` alone, unless `class_weight` names them. A
    # logistic regression also names the label when it refuses a single class.
    is_tree = type(member) in TREES
    is_logistic = type(member) is LogisticRegression and len(labels) > 1
    if not (is_tree or is_logistic) or member.class_weight is not None:
        native = as_labels(labels.tolist(), "y") if labels.dtype == object else labels
        return fit_on_labels(member, X, native[truth], params)
    if is_tree and _suits_a_tree(X):
        X, params = X.astype(np.float32), {"check_input": False} | params
    known = member.fit(X, truth, **params).classes_
    member.classes_ = labels if len(known) == len(labels) else labels[known]
    return member


def _suits_a_tree(X: Data) -> bool:
    """Return True if X is sure to pass a tree's input checks."""
    plain = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf"
    largest = np.finfo(np.float32).max
    # NaN fails both comparisons: only the tree's checks find missing values.
    return (
        plain and X.ndim == 2 and X.size and -largest <= X.min() <= X.max() <= largest
    )
