"""Look into estimators: compare their parameters, copy them, and seed them."""

import re
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .checks import MAX_SEED, is_integer
from .settings_hash import identify_settings
from .types import Estimator


def same_settings(a: Any, b: Any) -> bool:
    """Return True if two estimators or values have equal parameters, fitted or not.

    Frozen estimators are never refitted, so these must also hold equal fitted models.
    """
    if a is b:
        return True
    if np.isscalar(a) and np.isscalar(b):
        both_nan = a != a and b != b
        return bool(a == b or both_nan)
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):  # memory maps too
        return np.array_equal(a, b)
    if type(a) is not type(b):
        return False
    if hasattr(a, "get_params") and not isinstance(a, type | FrozenEstimator):
        return same_settings(a.get_params(deep=False), b.get_params(deep=False))
    if isinstance(a, dict):
        same_keys = a.keys() == b.keys()
        return same_keys and all(_same_param(key, a[key], b[key]) for key in a)
    if isinstance(a, FrozenEstimator) and a.estimator is b.estimator:
        return True  # with no need to hash them, below
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same_settings, a, b))
    if isinstance(a, np.random.RandomState):  # its state changes with every use
        return True
    if hasattr(a, "equals"):  # a frame or a series
        return bool(a.equals(b))
    # Compare anything else by a hash of its pickle, which is None if it has none.
    identity = identify_settings(a)
    return identity is not None and identity == identify_settings(b)


def _same_param(name: Any, a: Any, b: Any) -> bool:
    """Return True if two values of the parameter `name` mean the same."""
    # For an amount such as max_features, 1 is a count and 1.0 a share.
    is_amount = re.search(r"^(max|min|n)_|_(size|fraction)$|subsample", str(name))
    return same_settings(a, b) and not (is_amount and is_integer(a) != is_integer(b))


def unfitted_copy(estimator: Estimator) -> Estimator:
    """Return a shallow copy without the attributes whose names end in "_"."""
    unfitted = copy(estimator)
    for name in [name for name in vars(unfitted) if name.endswith("_")]:
        delattr(unfitted, name)
    return unfitted


def seeded_copy(estimator: Estimator, seed: int, overwrite: bool = False) -> Estimator:
    """Clone an estimator, and seed it and its nested estimators from `seed`.

    An estimator that already has a seed keeps it, unless `overwrite` is True.
    """
    seeded = clone(estimator)
    if names := sorted(_params_to_seed(seeded, overwrite)):
        seeds = np.random.RandomState(seed).randint(MAX_SEED, size=len(names))
        seeded.set_params(**dict(zip(names, seeds.tolist(), strict=True)))
    return seeded


def _params_to_seed(estimator: Estimator, overwrite: bool) -> list[str]:
    """Return the `set_params` names of the seeds in an estimator and its nested ones.

    Unless `overwrite` is True, leave out those of any estimator that has a seed set.
    """
    params = estimator.get_params()
    estimators_by_prefix = {"": estimator} | {
        f"{name}__": value
        for name, value in params.items()
        if hasattr(value, "get_params")
    }
    names: list[str] = []
    for prefix, owner in estimators_by_prefix.items():
        seed_params = {
            name: value
            for name, value in params.items()
            if name.startswith(prefix) and _is_seed(name.removeprefix(prefix), value)
        }
        # CatBoost lists only the parameters that were set.
        if not seed_params and is_from_library(owner, "catboost"):
            seed_params = {f"{prefix}random_state": None}
        if overwrite or all(value is None for value in seed_params.values()):
            names.extend(seed_params)
    return names


def _is_seed(name: str, value: Any) -> bool:
    """Return True if a parameter seeds the estimator itself, and not a nested one."""
    if "__" in name:
        return False
    ends_in_seed = name.split("_")[-1] == "seed"  # such as LightGBM's bagging_seed
    return name == "random_state" or (ends_in_seed and is_integer(value))


def is_from_library(estimator: Estimator, library: str) -> bool:
    """Return True if the estimator's class or a base class is defined in `library`."""
    return any(
        cls.__module__.split(".")[0] == library for cls in type(estimator).__mro__
    )
