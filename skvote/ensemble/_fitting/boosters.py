"""How each boosting library asks for early stopping, and takes validation rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from ..._members.kinds import ForestMember
from ..._utils.settings import is_from_library
from ..._utils.types import Array, Estimator
from ..._utils.unwrapping import last_step
from ...combiners._training.coded_labels import fit_on_labels
from .._pipelines import (
    FitArguments,
    as_last_step_sees,
    fit_up_to_last_step,
    with_last_step,
)

Params = dict[str, Any]


class Library(NamedTuple):
    """How one boosting library is told to stop early, and given a validation set."""

    stopping_settings: tuple[str, ...]  # any of them turns early stopping on
    validation_settings: tuple[str, ...]  # any of them provides a validation set
    # Takes (booster, train, validation), and returns the fit parameters for validation.
    validation_params: Callable[[Estimator, FitArguments, FitArguments], Params]


def _xgboost_validation_params(
    booster: Estimator, train: FitArguments, validation: FitArguments
) -> Params:
    """Return the fit parameters that give XGBoost its validation set."""
    params: Params = {
        "eval_set": [(validation.X, validation.y)],
        "verbose": False,
        "sample_weight_eval_set": [_validation_weights(booster, train, validation)],
    }
    if "base_margin" in validation.params:
        params["base_margin_eval_set"] = [validation.params["base_margin"]]
    return params


def _lightgbm_validation_params(
    booster: Estimator, train: FitArguments, validation: FitArguments
) -> Params:
    """Return the fit parameters that give LightGBM its validation set."""
    weight = _validation_weights(booster, train, validation)
    params: Params = {"eval_sample_weight": [weight]}
    if "init_score" in validation.params:
        params["eval_init_score"] = [validation.params["init_score"]]
    X = validation.X  # LightGBM converts a list or a sparse array only for training
    if issparse(X):
        X = csr_matrix(X)
    elif isinstance(X, list):
        X = np.array(X)
    if not has_fit_parameter(booster, "eval_X"):  # before version 4.7
        return params | {"eval_set": [(X, validation.y)]}
    # LightGBM label-encodes y, but not eval_y.
    encoded_y = np.searchsorted(np.unique(train.y), validation.y)
    return params | {"eval_X": X, "eval_y": encoded_y}


def _catboost_validation_params(
    booster: Estimator, train: FitArguments, validation: FitArguments
) -> Params:
    """Return the fit parameters that give CatBoost its validation set."""
    from catboost import Pool

    settings = settings_of(booster, train.params)
    columns = {
        name: list(settings[name])
        for name in CATBOOST_COLUMNS
        if settings.get(name) is not None
    }
    weight = validation.params.get("sample_weight")
    baseline = validation.params.get("baseline")
    pool = Pool(validation.X, validation.y, weight=weight, baseline=baseline, **columns)
    return {"eval_set": pool}


CATBOOST_COLUMNS = "cat_features", "text_features", "embedding_features"
_PATIENCE = "early_stopping_rounds"
_LIGHTGBM_STOPPING = "early_stopping_round", "early_stopping", "n_iter_no_change"
_CATBOOST_STOPPING = "od_wait", "od_type", "od_pval", "use_best_model"
_LIBRARIES = {
    "xgboost": Library(
        stopping_settings=(_PATIENCE,),
        validation_settings=("eval_set",),
        validation_params=_xgboost_validation_params,
    ),
    "lightgbm": Library(
        stopping_settings=(_PATIENCE, *_LIGHTGBM_STOPPING),
        validation_settings=("eval_set", "eval_X"),
        validation_params=_lightgbm_validation_params,
    ),
    "catboost": Library(
        stopping_settings=(_PATIENCE, *_CATBOOST_STOPPING),
        validation_settings=("eval_set", "eval_fraction"),
        validation_params=_catboost_validation_params,
    ),
}


def _library_of(model: Estimator) -> Library | None:
    """Return what is known of a booster's library; None for any other model."""
    for name, library in _LIBRARIES.items():
        if is_from_library(model, name):
            return library
    return None


def stops_on_held_out_rows(member: Estimator, fit_params: Mapping[str, Any]) -> bool:
    """Return True if a member's last step stops early and has no validation set."""
    booster = last_step(member)
    if isinstance(booster, ForestMember):  # each takes held-out rows, booster or not
        return True
    if (library := _library_of(booster)) is None:
        return False
    settings = settings_of(booster, fit_params)
    if any(_is_set(settings.get(name)) for name in library.validation_settings):
        return False
    callbacks = settings.get("callbacks") or ()
    if any("EarlyStopping" in type(callback).__name__ for callback in callbacks):
        return True
    return any(_is_set(settings.get(name)) for name in library.stopping_settings)


def fit_with_early_stopping(
    member: Estimator,
    train: FitArguments,
    validation: FitArguments,
    validation_weight: Array | None,
) -> Estimator:
    """Fit a booster, or a Pipeline that ends in one, and stop early on `validation`.

    Any earlier steps are fitted first, and then transform the validation rows.
    `validation_weight` multiplies any sample weights that those rows have.
    """
    member, booster_train = fit_up_to_last_step(member, *train)
    params = _rename_for_last_step(
        validation.params, sent=train.params, received=booster_train.params
    )
    if validation_weight is not None:
        own_weight = np.asarray(params.get("sample_weight", 1))
        params["sample_weight"] = validation_weight * own_weight
    X_validation = as_last_step_sees(member, validation.X)
    booster_validation = FitArguments(X_validation, validation.y, params)

    booster = last_step(member)
    fit_params = _validation_params(booster, booster_train, booster_validation)
    for name, value in booster_train.params.items():
        if value is not None:
            fit_params[name] = value
    fitted = fit_on_labels(booster, booster_train.X, booster_train.y, fit_params)
    return with_last_step(member, fitted)


def _rename_for_last_step(params: Params, sent: Params, received: Params) -> Params:
    """Rename the validation rows' fit `params` as a Pipeline does for its last step.

    The training rows show how: the Pipeline was `sent` their parameters, and its last
    step `received` some of them. Those are the same objects, so they are matched by id.
    """
    sent_name_by_id = {id(value): name for name, value in sent.items()}
    renamed = {}
    for received_name, value in received.items():
        sent_name = sent_name_by_id.get(id(value))
        if sent_name is not None and params.get(sent_name) is not None:
            renamed[received_name] = params[sent_name]
    return renamed


def _validation_params(
    booster: Estimator, train: FitArguments, validation: FitArguments
) -> Params:
    """Return the fit parameters that give a booster its validation set."""
    if isinstance(booster, ForestMember):
        weight = validation.params["sample_weight"]
        return {"held_out": (validation.X, validation.y, weight)}
    library = _library_of(booster)
    assert library is not None
    return library.validation_params(booster, train, validation)


def settings_of(booster: Estimator, fit_params: Mapping[str, Any]) -> Params:
    """Return a booster's settings and fit parameters, without any step's prefix."""
    unprefixed = {name.split("__")[-1]: value for name, value in fit_params.items()}
    return booster.get_params(deep=False) | unprefixed


def _is_set(value: Any) -> bool:
    """Return False for None, and for the numbers that turn a setting off."""
    is_number = isinstance(value, int | float | np.number)
    return bool(value > 0) if is_number else value is not None


def _validation_weights(
    booster: Estimator, train: FitArguments, validation: FitArguments
) -> Array:
    """Return the validation rows' sample weights times the booster's class weights.

    XGBoost and LightGBM apply class weights only in training. An unweighted validation
    loss would seem to get worse from the first round.
    """
    classes, class_weights = _class_weights(booster.get_params(), train.y)
    weight = np.asarray(validation.params.get("sample_weight", 1.0))
    return weight * class_weights[np.searchsorted(classes, validation.y)]


def _class_weights(settings: Params, y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and the weight that a booster's settings give each."""
    classes, first_rows, sizes = np.unique(y, return_index=True, return_counts=True)
    weights = compute_sample_weight(settings.get("class_weight"), y)[first_rows]
    if len(classes) == 2:
        weights[1] *= settings.get("scale_pos_weight") or 1
        if any(map(settings.get, ("is_unbalance", "unbalance", "unbalanced_sets"))):
            weights *= sizes.max() / sizes
        # LightGBM can subsample each class at its own rate, which acts as a weight.
        if settings.get("bagging_freq") or settings.get("subsample_freq"):
            negative_rate = settings.get("neg_bagging_fraction", 1)
            positive_rate = settings.get("pos_bagging_fraction", 1)
            weights *= [negative_rate, positive_rate]
    return classes, weights
