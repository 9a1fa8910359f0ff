"""Do one job: fit a model on some rows, and perhaps let it vote on others."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils import check_array

from ..._ballots import Ballots
from ..._ballots.classifier import naming_member
from ..._members.kinds import ForestMember
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._members.sources.forest import SKLEARN_TREE_TYPES
from ..._utils.data import copy_X_for_member, take_columns, take_params, take_rows
from ..._utils.labels import as_labels
from ..._utils.settings import seeded_copy
from ..._utils.types import Array, Data, Estimator
from ..._utils.unwrapping import nested_estimators
from ...combiners._training.coded_labels import fit_on_labels
from .._column_settings import narrow_validation_sets
from .._pipelines import FitArguments
from .boosters import fit_with_early_stopping
from .data import FitInput
from .fit_parameters import weight_parameter
from .internal_validation import scale_row_settings
from .jobs import Draw, FittedMember, Job, ModelSpec, VoteRequest


class _TrainingSet(NamedTuple):
    """The part of the data that one member is fitted on."""

    rows: Array  # positions in the whole X
    columns: Array | None  # None: all
    X: Data
    params: dict[str, Any]  # for `fit`, with values for these rows


def fit_job(data: FitInput, job: Job) -> FittedMember:
    """Fit a copy of the job's model on the rows and columns drawn for it."""
    member, train = _member_and_training_set(data, job)
    error_detail = " on its distinct rows" if job.model.takes_counts else ""
    with naming_member(f"member {job.name!r}{error_detail}", "fitting"):
        if job.held_out is None:
            truth = data.truth[train.rows]
            fitted = _fit_member(member, train.X, truth, data.labels, train.params)
        else:
            y = _in_native_dtype(data.labels)[data.truth[train.rows]]
            arguments = FitArguments(train.X, y, train.params)
            validation, weight = _validation_set(data, job, train)
            fitted = fit_with_early_stopping(member, arguments, validation, weight)
    return FittedMember(fitted, train.columns)


def vote_in_job(
    data: FitInput, name: int | str, fitted: FittedMember, vote_request: VoteRequest
) -> Ballots:
    """Return the ballots of the member `name` on the requested rows, with weight 1."""
    single_member = Members(
        estimators=(fitted.estimator,),
        names=np.array([name], object),
        columns=(fitted.columns,),
        weights=np.ones(1),
        classes=data.labels,
        response_method=vote_request.response_method,
        reject_label=vote_request.reject_label,
    )
    return ClassifierSource(single_member).ballots(take_rows(data.X, vote_request.rows))


def _member_and_training_set(
    data: FitInput, job: Job
) -> tuple[Estimator, _TrainingSet]:
    """Make the job's draw; return an unfitted member set up for it, and its data."""
    draw = job.draw()
    if draw.seed is None:
        member = clone(job.model.template)
    else:
        member = seeded_copy(job.model.template, draw.seed, overwrite=True)
    if isinstance(member, CategoricalNB):
        _set_min_categories(member, copy_X_for_member(data.X, draw.columns))
    train = _training_set(data, job.model, draw)
    if job.model.takes_counts:
        scale_row_settings(member, n_distinct=len(train.rows), n_drawn=len(draw.rows))
    return member, train


def _training_set(data: FitInput, model: ModelSpec, draw: Draw) -> _TrainingSet:
    """Cut X and the model's fit parameters down to the rows and columns of a draw."""
    rows = draw.rows
    count_params: dict[str, Array] = {}
    if model.takes_counts:
        rows, count_params = _distinct_rows_and_counts(model, draw, data.truth)
    # A precomputed matrix has one column per training row.
    columns = rows if data.pairwise else draw.columns
    if rows is None:  # all rows
        X = copy_X_for_member(data.X, columns=None)
        rows = np.arange(len(data.y))
    else:
        X = take_rows(data.X, rows)
    params = take_params(model.params, rows, len(data.y))
    params = _with_copied_callbacks(params) | count_params
    if columns is not None:
        X = take_columns(X, columns)
        params = narrow_validation_sets(params, columns)
    return _TrainingSet(rows, columns, X, params)


def _validation_set(
    data: FitInput, job: Job, train: _TrainingSet
) -> tuple[FitArguments, Array | None]:
    """Return the data on which the job's member stops early, and its rows' weights.

    The weights, if any, mirror the sampling probabilities of the training rows. Rows of
    sample weight zero, and of classes absent from `train`, are dropped.
    """
    assert job.held_out is not None
    held_out_rows, weight = job.held_out()
    is_usable = np.isin(data.truth[held_out_rows], data.truth[train.rows])
    if data.sample_weight is not None:
        is_usable &= data.sample_weight[held_out_rows] > 0
    # With no such rows, a forest's member merely goes untuned.
    if not (is_usable.any() or isinstance(job.model.template, ForestMember)):
        raise ValueError(
            "This member stops early, but no rows with weight, and of its classes, "
            "are held out for it. In a bag, use a smaller max_samples; in a committee, "
            "other folds. Or give it a validation set, or turn its early stopping off."
        )
    rows = held_out_rows[is_usable]
    X = take_rows(data.X, rows)
    y = _in_native_dtype(data.labels)[data.truth[rows]]
    if train.columns is not None:
        X = take_columns(X, train.columns)
    params = take_params(job.model.params, rows, len(data.y))
    usable_weight = None if weight is None else weight[is_usable]
    return FitArguments(X, y, params), usable_weight


def _distinct_rows_and_counts(
    model: ModelSpec, draw: Draw, truth: Array
) -> tuple[Array, dict[str, Array]]:
    """Return a draw's distinct rows, and a fit parameter that weighs each by its count.

    Any row weights of the draw, or in the model's fit parameters, are multiplied in. A
    model that takes no weights gets no parameter. `truth` is each row's class index.
    """
    n_draws = np.bincount(draw.rows, minlength=len(truth))
    rows = np.flatnonzero(n_draws)
    if (name := weight_parameter(model.template)) is None:
        return rows, {}
    weight = n_draws[rows] * (1.0 if draw.weight is None else draw.weight)
    if _balances_classes(model.template):
        # Give each class a mean weight of 1, so that it is not balanced twice.
        classes = truth[rows]
        class_sizes, class_totals = np.bincount(classes), np.bincount(classes, weight)
        weight *= class_sizes[classes] / class_totals[classes]
    if model.params.get(name) is not None:
        weight *= np.asarray(model.params[name])[rows]
    return rows, {name: weight}


def _balances_classes(member: Estimator) -> bool:
    """Return True if anything in a member has a `class_weight` such as "balanced"."""
    return any(
        isinstance(vars(estimator).get("class_weight"), str)
        for estimator in nested_estimators(member)
    )


def _with_copied_callbacks(params: dict[str, Any]) -> dict[str, Any]:
    """Copy the callbacks, in which a booster keeps the state of one fit."""
    return {
        name: list(map(copy, value)) if name.endswith("callbacks") and value else value
        for name, value in params.items()
    }


def _set_min_categories(member: CategoricalNB, X: Data) -> None:
    """Set `min_categories` from all of X, since a draw may miss some categories."""
    n_categories = check_array(X, dtype="int").max(axis=0) + 1
    minimum = 1 if member.min_categories is None else member.min_categories
    member.set_params(min_categories=np.maximum(n_categories, minimum))


def _fit_member(
    member: Estimator, X: Data, truth: Array, labels: Array, params: dict[str, Any]
) -> Estimator:
    """Fit `member` on `labels[truth]`, using the fastest label type that is safe.

    Estimators sort their labels several times: quickly if they are integers, slowly if
    they are native strings, and far more slowly if they are objects.
    """
    # Trees and logistic regressions can be fitted on integer codes and relabelled, as
    # they keep labels only in `classes_`. The exceptions are `class_weight`, which
    # names labels, and the logistic regression's error for a single class.
    is_tree = type(member) in SKLEARN_TREE_TYPES
    is_logistic = type(member) is LogisticRegression and len(labels) > 1
    if not (is_tree or is_logistic) or member.class_weight is not None:
        return fit_on_labels(member, X, _in_native_dtype(labels)[truth], params)
    if is_tree and _passes_tree_checks(X):
        X = X.astype(np.float32)
        params = {"check_input": False} | params
    seen_codes = member.fit(X, truth, **params).classes_
    member.classes_ = labels if len(seen_codes) == len(labels) else labels[seen_codes]
    return member


def _in_native_dtype(labels: Array) -> Array:
    """Return labels of dtype object in a native dtype, which sorts faster."""
    return as_labels(labels.tolist(), "y") if labels.dtype == object else labels


def _passes_tree_checks(X: Data) -> bool:
    """Return True if X is sure to pass a tree's input checks."""
    is_numeric_array = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf"
    float32_max = np.finfo(np.float32).max
    # NaN fails both comparisons: only the tree's checks find missing values.
    return (
        is_numeric_array
        and X.ndim == 2
        and X.size > 0
        and -float32_max <= X.min() <= X.max() <= float32_max
    )
