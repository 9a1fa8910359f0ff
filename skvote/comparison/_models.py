"""Find the ensemble in a model, and the rules to try on it."""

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
from ..combiners._base import Combiner
from ..combiners._names import named_combiners
from ..combiners._training.folds import Fold
from ..ensemble._bagging.estimator import VotingEnsembleClassifier
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._pipelines import as_last_step_sees, fit_up_to_last_step

_BY_CHOICES = ("plurality", "majority", "amendment", "runoff", "condorcet")
PAPERS_RULES = (*_BY_CHOICES, "pandemonium", "sum", "product", "borda", "stv")


def rules_to_compare(combiners: Any) -> dict[str, Combiner]:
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
    arguments: tuple[Data, Array, dict[str, Any]]  # X, y and parameters for its fit
    X_test: Data  # as the whole model gets it
    seen: Data  # the same rows, as the ensemble gets them


def prepare_fold(
    model: Estimator, X: Data, y: Array, params: dict[str, Any], fold: Fold
) -> PreparedFold:
    """Slice the data, and fit the steps that come before the ensemble."""
    pairwise = get_tags(model).input_tags.pairwise
    X_train, X_test = (
        take_rows_for_model(X, rows, fold.train, pairwise) for rows in fold
    )
    params = take_params(params, fold.train, len(y))
    steps, arguments = fit_up_to_last_step(model, X_train, y[fold.train], params)
    seen = as_last_step_sees(steps, X_test)
    return PreparedFold(unfitted_ensemble_in(model), arguments, X_test, seen)


def share_groups(
    model: Estimator, groups: Any, params: Any
) -> tuple[Any, dict[str, Any]]:
    """Return `groups` and the fit parameters, filling in either from the other."""
    params = dict(params or {})
    name = path_to_ensemble(model) + "groups"
    groups = params.get(name) if groups is None else groups
    if groups is not None:
        params = {name: np.asarray(groups)} | params
    return groups, params


def bag_and_input(
    model: Estimator, X: Data, y: Array, params: dict[str, Any]
) -> tuple[VotingEnsembleClassifier, tuple[Data, Array, dict[str, Any]]]:
    """Return an unfitted copy of the model's bag, and what its ``fit`` would get.

    The steps before the bag see all rows, so they are fitted without the labels.
    """
    bag = unfitted_ensemble_in(model)
    if not isinstance(bag, VotingEnsembleClassifier):
        raise ValueError("cv='oob' needs a bag; a committee has no out-of-bag rows.")
    try:
        X, _, params = fit_up_to_last_step(model, X, None, params)[1]
    except Exception as error:
        fit_up_to_last_step(model, X, y, params)  # raises if y was not the cause
        raise ValueError(
            "cv='oob' cannot score a Pipeline whose earlier steps need y, since they "
            "would see every row's label. Use folds, or put those steps in the members."
        ) from error
    return bag, (X, y, params)


def path_to_ensemble(model: Estimator) -> str:
    """Return the prefix that takes a fit parameter to a pipeline's last step."""
    if not isinstance(model, Pipeline) or get_config()["enable_metadata_routing"]:
        return ""
    return f"{model.steps[-1][0]}__{path_to_ensemble(model[-1])}"


def route_params(
    model: Estimator, scoring: Any, params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split metadata between `fit` and the scorer, by what each has requested."""
    scorer = ensemble_in(model) if scoring is None else get_scorer(scoring)
    for_scorer = get_routing_for_object(scorer).consumes("score", params)
    for_fit = get_routing_for_object(model).consumes("fit", params)
    mapping = MethodMapping().add(caller="fit", callee="score")
    router = MetadataRouter("compare_combiners")
    router.add(method_mapping=mapping, scorer=scorer)
    routed = process_routing(
        router, "fit", **{name: params[name] for name in for_scorer}
    )
    fit_params = {
        key: value
        for key, value in params.items()
        if key in for_fit or key not in for_scorer
    }
    return fit_params, dict(routed["scorer"]["score"])
