"""Get every member's ballots on rows that it was not trained on."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, get_tags

from .._ballots import Ballots
from .._ballots.joining import join_folds, spread_over_all_rows
from .._ballots.operations import with_features_and_ids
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
from ..combiners._training.repeats import groups_of_count_table, refuse_oversampled
from ..ensemble._committee.frozen import check_unseen
from ..ensemble._counting_context import fit_out_of_bag, fit_with_each_combiner
from ._models import (
    bag_and_fit_arguments,
    ensemble_in,
    ensemble_param_prefix,
    prepare_fold,
    sync_groups_with_params,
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
    groups, params = sync_groups_with_params(estimator, groups, params)
    check_unseen(ensemble)
    ids = non_default_ids(index_of(X))
    if isinstance(cv, str):
        if cv != "oob":
            raise ValueError(f"cv must give folds, or be 'oob'; got {cv!r}.")
        ballots, features = _out_of_bag_ballots_and_features(estimator, X, y, params)
        return with_features_and_ids(ballots, features, ids)

    sample_weight = params.get(ensemble_param_prefix(estimator) + "sample_weight")
    folds = _leak_free_folds(cv, X, y, groups, is_weighted=sample_weight is not None)
    ballots_for_fold = partial(_ballots_on_test_rows, estimator, X, y, params)
    fold_ballots = list(parallel_map(ballots_for_fold, folds, n_jobs))
    ballots = join_folds(fold_ballots, [fold.test for fold in folds], len(y))
    # A pipeline's features, and the columns of a kernel matrix, differ between folds.
    is_pipeline = estimator is not ensemble
    features_vary = is_pipeline or get_tags(estimator).input_tags.pairwise
    features = None if features_vary else numeric_or_none(X)
    return with_features_and_ids(ballots, features, ids)


def _leak_free_folds(
    cv: Any, X: Data, y: Array, groups: ArrayLike | None, *, is_weighted: bool
) -> list[Fold]:
    """Return the folds of `cv`, guarding against training on copies of test rows."""
    if groups is None:  # so nothing keeps the copies of a row in one fold
        refuse_oversampled(X, y)
    group_ids = group_codes(groups, len(y))
    folds = make_folds(cv, X, y, group_ids)
    # Weighted rows may be a table of counts, which repeats a row of X for each label.
    # A member trained on one such copy would vote against the others.
    if is_weighted and not has_multirow_group(group_ids):
        return without_copies_of_test_rows(folds, groups_of_count_table(X, y))
    return folds


def _ballots_on_test_rows(
    estimator: Estimator, X: Data, y: Array, params: dict[str, Any], fold: Fold
) -> Ballots:
    """Fit on a fold's training rows, and return the ballots on its test rows."""
    prepared = prepare_fold(estimator, X, y, params, fold)
    # Only the members matter, so use a combiner that needs no training.
    [fitted] = fit_with_each_combiner(
        prepared.ensemble, ["sum"], *prepared.fit_arguments
    )
    return fitted.ballots(prepared.X_test_transformed)


def _out_of_bag_ballots_and_features(
    estimator: Estimator, X: Data, y: Array, params: dict[str, Any]
) -> tuple[Ballots, Data]:
    """Fit the estimator's bag once, and return its out-of-bag ballots on all rows.

    Also return X as the bag sees it, for combiners that use features; or None if that
    is not numeric.
    """
    bag, fit_arguments = bag_and_fit_arguments(estimator, X, y, params)
    out_of_bag = fit_out_of_bag(bag, *fit_arguments)
    ballots = out_of_bag.context.ballots
    # The ballots have no features if X is a precomputed kernel, or is not numeric.
    features = None if ballots.features is None else numeric_or_none(fit_arguments.X)
    return spread_over_all_rows(ballots, out_of_bag.rows, len(y)), features
