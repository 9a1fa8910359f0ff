"""Find the ensemble in a model, and the rules to try on it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._utils.data import take_params, take_rows_for_model
from .._utils.types import Array, Data, Estimator
from .._utils.unwrapping import last_step_prefix
from ..combiners._base import Combiner
from ..combiners._names import named_combiners
from ..combiners._training.folds import Fold
from ..ensemble._bagging.estimator import VotingEnsembleClassifier
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._pipelines import FitArguments, as_last_step_sees, fit_up_to_last_step

_BY_CHOICES = ("plurality", "majority", "amendment", "runoff", "condorcet")
PAPERS_RULES = (*_BY_CHOICES, "pandemonium", "sum", "product", "borda", "stv")


def combiners_to_compare(combiners: Any) -> dict[str, Combiner]:
    """Return the combiners by name; by default the paper's ten."""
    return named_combiners(PAPERS_RULES if combiners is None else combiners)


def ensemble_in(model: Estimator) -> BaseVotingClassifier:
    """Return the model itself, or the ensemble that ends its pipeline."""
    if isinstance(model, Pipeline):
        return ensemble_in(model[-1])
    if not isinstance(model, BaseVotingClassifier):
        hint = " Pass it unfrozen." if isinstance(model, FrozenEstimator) else ""
        if isinstance(model, CascadeClassifier):
            hint = " Pass its estimator, or once it is fitted, its estimator_."
        raise TypeError(
            "The estimator must be a VotingEnsembleClassifier or a "
            "VotingCommitteeClassifier, or a Pipeline that ends in one; got "
            f"{type(model).__name__}.{hint} VotingCommitteeClassifier.from_ensemble "
            "converts scikit-learn's fitted ensembles."
        )
    return model


def unfitted_ensemble_in(model: Estimator) -> BaseVotingClassifier:
    """Return a clone of the model's ensemble; raise if its class overrides `fit`."""
    ensemble = ensemble_in(model)
    if type(ensemble).fit is not BaseVotingClassifier.fit:
        raise TypeError(
            f"A comparison would not call the fit of {type(ensemble).__name__}. Put "
            "its own steps in a Pipeline, or use cross_val_score."
        )
    return clone(ensemble)


class PreparedFold(NamedTuple):
    """One fold's rows, once any steps before the ensemble have been fitted."""

    ensemble: BaseVotingClassifier  # unfitted
    fit_arguments: FitArguments  # for the ensemble, on the training rows
    X_test: Data  # as the whole model gets it
    X_test_transformed: Data  # the same rows, as the ensemble gets them


def prepare_fold(
    model: Estimator, X: Data, y: Array, params: dict[str, Any], fold: Fold
) -> PreparedFold:
    """Split the data by `fold`, and fit any pipeline steps before the ensemble."""
    is_pairwise = get_tags(model).input_tags.pairwise
    # A pairwise X has a column per sample, and keeps only those of the training rows.
    X_train = take_rows_for_model(X, fold.train, train=fold.train, pairwise=is_pairwise)
    X_test = take_rows_for_model(X, fold.test, train=fold.train, pairwise=is_pairwise)
    train_params = take_params(params, fold.train, len(y))
    pipeline, fit_arguments = fit_up_to_last_step(
        model, X_train, y[fold.train], train_params
    )
    X_test_transformed = as_last_step_sees(pipeline, X_test)
    ensemble = unfitted_ensemble_in(model)
    return PreparedFold(ensemble, fit_arguments, X_test, X_test_transformed)


def sync_groups_with_params(
    model: Estimator, groups: Any, params: Mapping[str, Any] | None
) -> tuple[Any, dict[str, Any]]:
    """Return `groups` and the fit parameters, with the groups present in both.

    The folds and the ensemble's ``fit`` both need them, but a user gives them once.
    """
    params = dict(params or {})
    groups_key = ensemble_param_prefix(model) + "groups"
    if groups is None:
        groups = params.get(groups_key)
    if groups is not None:
        params = {groups_key: np.asarray(groups)} | params
    return groups, params


def bag_and_fit_arguments(
    model: Estimator, X: Data, y: Array, params: dict[str, Any]
) -> tuple[VotingEnsembleClassifier, FitArguments]:
    """Return an unfitted copy of the model's bag, and what its ``fit`` would get.

    The steps before the bag see all rows, so they are fitted without the labels.
    """
    bag = unfitted_ensemble_in(model)
    if not isinstance(bag, VotingEnsembleClassifier):
        raise ValueError("cv='oob' needs a bag; a committee has no out-of-bag rows.")
    try:
        _, unlabelled_arguments = fit_up_to_last_step(model, X, None, params)
    except Exception as error:
        fit_up_to_last_step(model, X, y, params)  # raises if y was not the cause
        raise ValueError(
            "cv='oob' cannot score a Pipeline whose earlier steps need y, since they "
            "would see every row's label. Use folds, or put those steps in the members."
        ) from error
    return bag, unlabelled_arguments._replace(y=y)


def ensemble_param_prefix(model: Estimator) -> str:
    """Return the prefix that takes a fit parameter to a pipeline's last step."""
    return "" if get_config()["enable_metadata_routing"] else last_step_prefix(model)


def split_fit_and_score_params(
    model: Estimator, scoring: Any, params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the `params` for `fit` and those for the scorer, under metadata routing.

    Any that neither has requested go to `fit`.
    """
    # Without `scoring`, the requests of the ensemble's own `score` method apply.
    scorer = ensemble_in(model) if scoring is None else get_scorer(scoring)
    score_keys = get_routing_for_object(scorer).consumes("score", params)
    fit_keys = get_routing_for_object(model).consumes("fit", params)
    fit_params = {
        key: value
        for key, value in params.items()
        if key in fit_keys or key not in score_keys
    }
    # The scorer may have requested a parameter by an alias, which a router resolves.
    mapping = MethodMapping().add(caller="fit", callee="score")
    router = MetadataRouter("compare_combiners")
    router.add(method_mapping=mapping, scorer=scorer)
    routed = process_routing(router, "fit", **{key: params[key] for key in score_keys})
    return fit_params, dict(routed["scorer"]["score"])
