"""Do one job: fit a model on some rows, and perhaps let it vote on others."""

from copy import copy
from typing import Any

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
from ..._members.sources.forest import TREES
from ..._utils.data import copy_X_for_member, take_columns, take_params, take_rows
from ..._utils.labels import as_labels
from ..._utils.settings import seeded_copy
from ..._utils.types import Array, Data, Estimator
from ..._utils.unwrapping import last_step
from ...combiners._training.coded_labels import fit_on_labels
from .._column_settings import narrow_validation_sets
from .._pipelines import (
    FitArguments,
    as_last_step_sees,
    fit_up_to_last_step,
    with_last_step,
)
from .boosters import validation_params
from .data import FitInput
from .internal_validation import balances_classes, scale_row_settings, weight_parameter
from .jobs import FittedMember, Job, ModelSpec, VoteRequest


def fit_job(data: FitInput, job: Job) -> FittedMember:
    """Fit a copy of the job's model on the rows and columns drawn for it."""
    template = job.model.template
    params = job.model.params
    takes_counts = job.model.takes_counts
    rows, columns, seed, weight = job.draw()
    if seed is None:
        member = clone(template)
    else:
        member = seeded_copy(template, seed, overwrite=True)
    if isinstance(member, CategoricalNB):
        _teach_all_categories(member, copy_X_for_member(data.X, columns))
    weight_params: dict[str, Array] = {}
    if takes_counts:
        drawn_rows = rows
        rows, weight_params = _as_counts(job.model, drawn_rows, weight, data.truth)
        # Skip trees and forest members: they have no settings to scale, and the search
        # takes time.
        if not (type(member) in TREES or isinstance(member, ForestMember)):
            scale_row_settings(member, len(rows), len(drawn_rows))
    # A precomputed matrix has one column per training row.
    if data.pairwise:
        columns = rows
    if rows is None:
        X = copy_X_for_member(data.X, None)
        rows = np.arange(len(data.y))
    else:
        X = take_rows(data.X, rows)
    params = (
        _with_copied_callbacks(take_params(params, rows, len(data.y))) | weight_params
    )
    if columns is not None:
        X = take_columns(X, columns)
        params = narrow_validation_sets(params, columns)
    error_detail = " on its distinct rows" if takes_counts else ""
    with naming_member(f"member {job.name!r}{error_detail}", "fitting"):
        if job.held_out is None:
            member = _fit(member, X, data.truth[rows], data.labels, params)
        else:
            train = FitArguments(X, _native(data.labels)[data.truth[rows]], params)
            test, weight = _validation_rows(data, job, rows, columns)
            member = _fit_and_stop(member, train, test, weight)
    return FittedMember(member, columns)


def vote_in_job(
    data: FitInput, name: int | str, fitted: FittedMember, vote_request: VoteRequest
) -> Ballots:
    """Return one fitted model's ballots on `poll.rows`, with weight 1."""
    single_member = Members(
        (fitted.estimator,),
        np.array([name], object),
        (fitted.columns,),
        np.ones(1),
        data.labels,
        vote_request.response_method,
        vote_request.reject_label,
    )
    return ClassifierSource(single_member).ballots(take_rows(data.X, vote_request.rows))


def _validation_rows(
    data: FitInput, job: Job, trained_on: Array, columns: Array | None
) -> tuple[FitArguments, Array | None]:
    """Return the job's early-stopping data, and the weights of those rows.

    Rows of weight zero, and of classes absent from `trained_on`, are dropped.
    """
    assert job.held_out is not None
    rows, weight = job.held_out()
    is_usable = np.isin(data.truth[rows], data.truth[trained_on])
    if data.sample_weight is not None:
        is_usable &= data.sample_weight[rows] > 0
    if not (is_usable.any() or isinstance(job.model.template, ForestMember)):
        raise ValueError(
            "This member stops early, but no rows with weight, and of its classes, "
            "are held out for it. In a bag, use a smaller max_samples; in a committee, "
            "other folds. Or give it a validation set, or turn its early stopping off."
        )
    rows = rows[is_usable]
    X = take_rows(data.X, rows)
    y = _native(data.labels)[data.truth[rows]]
    if columns is not None:
        X = take_columns(X, columns)
    params = take_params(job.model.params, rows, len(data.y))
    return FitArguments(X, y, params), None if weight is None else weight[is_usable]


def _fit_and_stop(
    member: Estimator, train: FitArguments, test: FitArguments, weight: Array | None
) -> Estimator:
    """Fit a member whose last step stops early on `test`.

    Any earlier pipeline steps are fitted first, and then transform `test`.
    """
    member, last_step_args = fit_up_to_last_step(member, *train)
    # A Pipeline renames fit parameters but passes the same objects, so match them by
    # id.
    name_by_id = {id(value): name for name, value in train.params.items()}
    params = {}
    for name, train_value in last_step_args.params.items():
        test_value = test.params.get(name_by_id.get(id(train_value), ""))
        if test_value is not None:
            params[name] = test_value
    if weight is not None:
        params["sample_weight"] = weight * np.asarray(params.get("sample_weight", 1))
    test = FitArguments(as_last_step_sees(member, test.X), test.y, params)
    booster = last_step(member)
    train_params = {
        name: value
        for name, value in last_step_args.params.items()
        if value is not None
    }
    params = validation_params(booster, last_step_args, test) | train_params
    return with_last_step(
        member, fit_on_labels(booster, last_step_args.X, last_step_args.y, params)
    )


def _as_counts(
    model: ModelSpec, drawn: Array, weight: Array | None, truth: Array
) -> tuple[Array, dict[str, Array]]:
    """Return the distinct rows, and a fit parameter with how often each was drawn."""
    n_draws = np.bincount(drawn, minlength=len(truth))
    rows = np.flatnonzero(n_draws)
    if (name := weight_parameter(model.template)) is None:
        return rows, {}
    counts = n_draws[rows] * (1.0 if weight is None else weight)
    if balances_classes(model.template):  # so do not balance them twice
        classes = truth[rows]
        counts *= np.bincount(classes)[classes] / np.bincount(classes, counts)[classes]
    if model.params.get(name) is not None:
        counts *= np.asarray(model.params[name])[rows]
    return rows, {name: counts}


def _with_copied_callbacks(params: dict[str, Any]) -> dict[str, Any]:
    """Copy the callbacks, in which a booster keeps the state of one fit."""
    return {
        name: list(map(copy, value)) if name.endswith("callbacks") and value else value
        for name, value in params.items()
    }


def _teach_all_categories(member: CategoricalNB, X: Data) -> None:
    """Set `min_categories` from all of X, since a draw may miss some categories."""
    n_categories = check_array(X, dtype="int").max(axis=0) + 1
    minimum = 1 if member.min_categories is None else member.min_categories
    member.set_params(min_categories=np.maximum(n_categories, minimum))


def _fit(
    member: Estimator, X: Data, truth: Array, labels: Array, params: dict[str, Any]
) -> Estimator:
    """Fit `member` on `labels[truth]`, using the fastest label type that is safe.

    Estimators sort their labels several times: quickly if they are integers, slowly if
    they are native strings, and far more slowly if they are objects.
    """
    # Trees and logistic regressions can be fitted on integer codes and relabelled, as
    # they keep labels only in `classes_`. The exceptions are `class_weight`, which
    # names labels, and the logistic regression's error for a single class.
    is_tree = type(member) in TREES
    is_logistic = type(member) is LogisticRegression and len(labels) > 1
    if not (is_tree or is_logistic) or member.class_weight is not None:
        return fit_on_labels(member, X, _native(labels)[truth], params)
    if is_tree and _suits_a_tree(X):
        X = X.astype(np.float32)
        params = {"check_input": False} | params
    seen_codes = member.fit(X, truth, **params).classes_
    member.classes_ = labels if len(seen_codes) == len(labels) else labels[seen_codes]
    return member


def _native(labels: Array) -> Array:
    """Return labels of dtype object in a native dtype, which sorts faster."""
    return as_labels(labels.tolist(), "y") if labels.dtype == object else labels


def _suits_a_tree(X: Data) -> bool:
    """Return True if X is sure to pass a tree's input checks."""
    is_numeric_array = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf"
    float32_max = np.finfo(np.float32).max
    # NaN fails both comparisons: only the tree's checks find missing values.
    return (
        is_numeric_array
        and X.ndim == 2
        and X.size
        and -float32_max <= X.min() <= X.max() <= float32_max
    )
