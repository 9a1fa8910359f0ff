"""Get every member's ballots on rows that it was not trained on."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, get_tags

from .._ballots import Ballots
from .._ballots.operations import (
    join_folds,
    spread_over_all_rows,
    with_features_and_ids,
)
from .._ballots.parts import index_of, non_default_ids
from .._utils.data import as_sliceable, numeric_or_none
from .._utils.labels import check_target
from .._utils.parallel import check_n_jobs, parallel_map
from .._utils.types import Array, Data, Estimator
from ..combiners._training.folds import (
    Fold,
    group_codes,
    has_multirow_group,
    make_folds,
    without_copies_of_test_rows,
)
from ..combiners._training.repeats import count_table_row_ids, refuse_oversampled
from ..ensemble._committee.frozen import check_unseen
from ..ensemble._counting_context import fit_out_of_bag, fit_under_each
from ._models import (
    bag_and_input,
    ensemble_in,
    path_to_ensemble,
    prepare_fold,
    share_groups,
)


def cross_val_ballots(
    estimator: Estimator,
    X: Data,
    y: ArrayLike,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    params: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Ballots:
    """Return each row's ballots from members that never saw it.

    This is `cross_val_predict` for ballots. They can train or compare any number of
    combiners, or go to `member_report`, with no further fit of a member. A committee
    with frozen members needs ``assume_unseen=True``.

    Parameters
    ----------
    estimator : estimator
        Either of skvote's ensembles, or a `Pipeline` that ends in one.
    X : array-like, sparse matrix, DataFrame or list
        The samples.
    y : array-like of shape (n_samples,)
        Their labels.
    cv : int, splitter, iterable or "oob", default=5
        The folds. An integer gives stratified folds, of whole groups if there are
        `groups`. A row that several folds test gets the mean of its ballots. "oob" fits
        a bag once, and a member is absent from the rows of its draw.
    groups : array-like of shape (n_samples,), default=None
        Rows that stay together, in the folds and in the ensemble.
    params : dict, default=None
        Passed to the estimator's ``fit``.
    n_jobs : int, default=None
        How many folds to work on at once.

    Returns
    -------
    Ballots
        In the order of X. All members are absent from a row that is never tested.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import VotingEnsembleClassifier, cross_val_ballots
    >>> X, y = load_iris(return_X_y=True)
    >>> cross_val_ballots(VotingEnsembleClassifier(n_estimators=4), X, y)
    Ballots(4 members, 150 samples, 3 classes)
      members: 0, 1, 2, 3
      classes: 0, 1, 2
      samples: matched by position
    """
    ensemble = ensemble_in(estimator)
    check_n_jobs(n_jobs)
    X, y = as_sliceable(X), check_target(y)
    check_consistent_length(X, y)
    groups, params = share_groups(estimator, groups, params)
    check_unseen(ensemble)
    ids = non_default_ids(index_of(X))
    if isinstance(cv, str):
        if cv != "oob":
            raise ValueError(f"cv must give folds, or be 'oob'; got {cv!r}.")
        bag, fit_arguments = bag_and_input(estimator, X, y, params)
        ballots = _out_of_bag_ballots(bag, *fit_arguments)
        return with_features_and_ids(ballots, ballots.features, ids)

    if groups is None:
        refuse_oversampled(X, y)
    groups = group_codes(groups, len(y))
    folds = make_folds(cv, X, y, groups)
    is_weighted = params.get(path_to_ensemble(estimator) + "sample_weight") is not None
    # In a table of counts, equal rows of X have different labels. Never train on a copy
    # of a test row.
    if is_weighted and not has_multirow_group(groups):
        folds = without_copies_of_test_rows(folds, count_table_row_ids(X, y))
    test_rows = [test for _, test in folds]
    fold_ballots = parallel_map(
        partial(_fold_ballots, estimator, X, y, params), folds, n_jobs
    )
    # A pipeline makes other features in each fold.
    has_fixed_features = (
        ensemble is estimator and not get_tags(estimator).input_tags.pairwise
    )
    features = numeric_or_none(X) if has_fixed_features else None
    return with_features_and_ids(
        join_folds(list(fold_ballots), test_rows, len(y)), features, ids
    )


def _fold_ballots(
    estimator: Estimator, X: Data, y: Array, params: Any, fold: Fold
) -> Ballots:
    """Fit on a fold's training rows, and return the ballots on its test rows."""
    prepared = prepare_fold(estimator, X, y, params, fold)
    [fitted] = fit_under_each(prepared.ensemble, ["sum"], *prepared.arguments)
    return fitted.ballots(prepared.seen)


def _out_of_bag_ballots(bag: Any, X: Data, y: Array, params: Any) -> Ballots:
    """Fit the bag once, and return its out-of-bag ballots on all rows of X."""
    context, _, rows, *_ = fit_out_of_bag(bag, X, y, params)
    features = None if context.ballots.features is None else numeric_or_none(X)
    return with_features_and_ids(
        spread_over_all_rows(context.ballots, rows, len(y)), features, None
    )
