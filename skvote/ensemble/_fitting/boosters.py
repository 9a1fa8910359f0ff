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
from .._pipelines import FitArguments

Params = dict[str, Any]


class Library(NamedTuple):
    """The parameter names and validation arguments of one boosting library."""

    asks_to_stop: tuple[str, ...]
    has_validation: tuple[str, ...]
    # Takes (booster, train, test), and returns the fit parameters for validation.
    validation: Callable[[Estimator, FitArguments, FitArguments], Params]


def _xgboost(booster: Estimator, train: FitArguments, test: FitArguments) -> Params:
    """Return the fit parameters that make XGBoost validate on `test`."""
    params: Params = {"eval_set": [(test.X, test.y)], "verbose": False}
    params["sample_weight_eval_set"] = [_weights(booster, train, test)]
    if "base_margin" in test.params:
        params["base_margin_eval_set"] = [test.params["base_margin"]]
    return params


def _lightgbm(booster: Estimator, train: FitArguments, test: FitArguments) -> Params:
    """Return the fit parameters that make LightGBM validate on `test`."""
    params: Params = {"eval_sample_weight": [_weights(booster, train, test)]}
    if "init_score" in test.params:
        params["eval_init_score"] = [test.params["init_score"]]
    X = test.X  # LightGBM converts a list or a sparse array only for training
    if issparse(X):
        X = csr_matrix(X)
    elif isinstance(X, list):
        X = np.array(X)
    if not has_fit_parameter(booster, "eval_X"):  # before version 4.7
        return params | {"eval_set": [(X, test.y)]}
    # LightGBM label-encodes y, but not eval_y.
    encoded_y = np.searchsorted(np.unique(train.y), test.y)
    return params | {"eval_X": X, "eval_y": encoded_y}


def _catboost(booster: Estimator, train: FitArguments, test: FitArguments) -> Params:
    """Return the fit parameters that make CatBoost validate on `test`."""
    from catboost import Pool

    settings = settings_of(booster, train.params)
    columns = {
        name: list(settings[name])
        for name in CATBOOST_COLUMNS
        if settings.get(name) is not None
    }
    weight = test.params.get("sample_weight")
    baseline = test.params.get("baseline")
    pool = Pool(test.X, test.y, weight=weight, baseline=baseline, **columns)
    return {"eval_set": pool}


CATBOOST_COLUMNS = "cat_features", "text_features", "embedding_features"
_PATIENCE = "early_stopping_rounds"
_LIBRARIES = {
    "xgboost": Library((_PATIENCE,), ("eval_set",), _xgboost),
    "lightgbm": Library(
        (_PATIENCE, "early_stopping_round", "early_stopping", "n_iter_no_change"),
        ("eval_set", "eval_X"),
        _lightgbm,
    ),
    "catboost": Library(
        (_PATIENCE, "od_wait", "od_type", "od_pval", "use_best_model"),
        ("eval_set", "eval_fraction"),
        _catboost,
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
    if isinstance(booster, ForestMember):
        return True
    if (library := _library_of(booster)) is None:
        return False
    settings = settings_of(booster, fit_params)
    if any(_is_set(settings.get(name)) for name in library.has_validation):
        return False
    callback_names = [
        type(callback).__name__ for callback in settings.get("callbacks") or ()
    ]
    has_stopping_callback = any("EarlyStopping" in name for name in callback_names)
    return has_stopping_callback or any(
        _is_set(settings.get(name)) for name in library.asks_to_stop
    )


def validation_params(
    booster: Estimator, train: FitArguments, test: FitArguments
) -> Params:
    """Return the fit parameters that make a booster validate on `test`."""
    if isinstance(booster, ForestMember):
        return {"held_out": (test.X, test.y, test.params["sample_weight"])}
    library = _library_of(booster)
    assert library is not None
    return library.validation(booster, train, test)


def settings_of(booster: Estimator, fit_params: Mapping[str, Any]) -> Params:
    """Return a booster's settings and fit parameters, without any step's prefix."""
    unprefixed = {name.split("__")[-1]: value for name, value in fit_params.items()}
    return booster.get_params(deep=False) | unprefixed


def _is_set(value: Any) -> bool:
    """Return False for None, and for the numbers that turn a setting off."""
    is_number = isinstance(value, int | float | np.number)
    return bool(value > 0) if is_number else value is not None


def _weights(booster: Estimator, train: FitArguments, test: FitArguments) -> Array:
    """Return the validation rows' sample weights times the booster's class weights.

    XGBoost and LightGBM apply class weights only in training. An unweighted validation
    loss would seem to get worse from the first round.
    """
    settings = booster.get_params()
    classes, first_rows, class_sizes = np.unique(
        train.y, return_index=True, return_counts=True
    )
    class_weights = compute_sample_weight(settings.get("class_weight"), train.y)[
        first_rows
    ]
    if len(classes) == 2:
        class_weights[1] *= settings.get("scale_pos_weight") or 1
        if any(map(settings.get, ("is_unbalance", "unbalance", "unbalanced_sets"))):
            class_weights *= class_sizes.max() / class_sizes
        if settings.get("bagging_freq") or settings.get("subsample_freq"):
            class_weights *= [
                settings.get(f"{side}_bagging_fraction", 1) for side in ("neg", "pos")
            ]
    weight = np.asarray(test.params.get("sample_weight", 1.0))
    return weight * class_weights[np.searchsorted(classes, test.y)]
