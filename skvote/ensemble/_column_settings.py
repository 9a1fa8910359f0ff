"""Handle parameters that refer to columns of X when members get column subsets."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import FunctionTransformer

from .._utils.data import as_sliceable, take_columns
from .._utils.types import Array, Data, Estimator

# Names of constructor and fit parameters that refer to columns, in scikit-learn,
# LightGBM, XGBoost and CatBoost.
_COLUMN_PARAM_PATTERN = re.compile(
    r"(categorical|cat|text|embedding|ignored)_(feature|column)s?"
    r"|(monoton(e|ic)|interaction)_(cst|constraints?)|min_categories"
    r"|feature_(names?|types|weights|contri|penalty)|first_feature_use_penalties"
    r"|cegb_penalty_feature_\w+|max_bin_by_feature|per_(float|object)_feature_\w+"
    r"|transformers|coef_init|mc"
)
_COLUMN_INDEPENDENT_VALUES = (
    "auto",
    "from_dtype",
    "pairwise",
    "no_interactions",
    "warn",
)
_COLUMN_PRESERVING_STEPS = (
    OneToOneFeatureMixin | SimpleImputer | KNNImputer | FunctionTransformer | str | None
)


def refuse_column_settings(estimator: Estimator, fit_params: Mapping[str, Any]) -> None:
    """Raise ValueError if a parameter refers to specific columns of X.

    Each member gets its own subset of the columns, so such a parameter would apply to
    different columns in each member.
    """
    for name, value in [*_params_applied_to_X(estimator), *fit_params.items()]:
        bare_name = name.split("__")[-1]
        may_refer_to_columns = _COLUMN_PARAM_PATTERN.fullmatch(bare_name)
        if may_refer_to_columns and _is_column_specific(bare_name, value):
            raise ValueError(
                f"{name} refers to columns of X, but with max_features or "
                "bootstrap_features each member gets other columns. Leave those two "
                "at their defaults, or let the member find its columns by their dtype."
            )


def narrow_validation_sets(params: Mapping[str, Any], columns: Array) -> dict[str, Any]:
    """Return a copy of the fit parameters, with validation data cut to `columns`.

    Validation data is passed as ``X_val``, ``eval_X`` or ``eval_set``.
    """

    def narrow(X: Data, name: str) -> Data:
        if not isinstance(X, list) and len(getattr(X, "shape", ())) != 2:
            raise ValueError(f"{name} must hold tables; got {type(X).__name__}.")
        return take_columns(as_sliceable(X), columns)

    narrowed = dict(params)
    for name, value in params.items():
        if value is None:
            continue
        bare_name = name.split("__")[-1]
        if bare_name == "eval_X" and isinstance(value, tuple):
            narrowed[name] = tuple(narrow(X, name) for X in value)
        elif bare_name in ("X_val", "eval_X"):
            narrowed[name] = narrow(value, name)
        elif bare_name == "eval_set":
            pairs = value if isinstance(value, list) else [value]
            if not all(isinstance(pair, tuple | list) for pair in pairs):
                raise ValueError(
                    f"{name} must list (X, y) pairs, so that each member can be given "
                    "its own columns of them."
                )
            narrowed[name] = [(narrow(X, name), y) for X, y in pairs]
    return narrowed


def _params_applied_to_X(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield (name, value) for the parameters of `estimator` and its sub-estimators.

    Include the candidate values of a parameter search. In a pipeline, stop after the
    first step that may move columns, since later steps do not see the columns of X.
    """
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        return
    params = estimator.get_params(deep=False)
    yield from params.items()
    yield from _search_candidates(params)
    for _, step in params.get("steps", ()):
        yield from _params_applied_to_X(step)
        if not _keeps_columns(step):
            break
    yield from _params_applied_to_X(params.get("estimator"))
    for list_name in ("estimators", "transformer_list"):
        for _, child in params.get(list_name, ()):
            yield from _params_applied_to_X(child)


def _search_candidates(params: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield (name, value) for each value listed in a search's parameter grids.

    `params` are an estimator's own parameters. If it is not a search, yield nothing.
    """
    grids = params.get("param_grid") or params.get("param_distributions") or []
    if isinstance(grids, Mapping):
        grids = [grids]
    for grid in grids:
        for name, candidates in grid.items():
            if np.iterable(candidates):  # a distribution is not
                for value in candidates:
                    yield name, value


def _keeps_columns(step: Any) -> bool:
    """Return True if a pipeline step is assumed to keep each column in its position."""
    if hasattr(step, "steps"):
        return all(_keeps_columns(inner) for _, inner in step.steps)
    return isinstance(step, _COLUMN_PRESERVING_STEPS)


def _is_column_specific(name: str, value: Any) -> bool:
    """Return True if the value of the parameter `name` singles out some columns."""
    if name == "transformers":
        # In a ColumnTransformer, only callables and full slices suit any columns.
        all_columns = slice(None), slice(0, None)
        selectors = [selector for *_, selector in value if not callable(selector)]
        return not all(
            isinstance(selector, slice) and selector in all_columns
            for selector in selectors
        )
    if name.startswith("monoton") and np.ndim(value) == 1:
        # A monotonic constraint that is equal for all columns suits any subset.
        return len(set(value)) > 1
    if isinstance(value, str):
        return value not in _COLUMN_INDEPENDENT_VALUES
    # A collection lists columns, or a setting for each. None or a number suits any.
    return hasattr(value, "__len__") and len(value) > 0
