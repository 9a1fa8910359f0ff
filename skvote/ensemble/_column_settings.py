"""Parameters that refer to columns, when each member gets columns of its own."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import FunctionTransformer

from .._utils.data import as_sliceable, take_columns
from .._utils.types import Array, Data, Estimator

# Those of scikit-learn, LightGBM, XGBoost and CatBoost, in constructors and in fit.
_NAMES_COLUMNS = re.compile(
    r"(categorical|cat|text|embedding|ignored)_(feature|column)s?"
    r"|(monoton(e|ic)|interaction)_(cst|constraints?)|min_categories"
    r"|feature_(names?|types|weights|contri|penalty)|first_feature_use_penalties"
    r"|cegb_penalty_feature_\w+|max_bin_by_feature|per_(float|object)_feature_\w+"
    r"|transformers|coef_init|mc"
)
_SAME_FOR_ANY_COLUMNS = ("auto", "from_dtype", "pairwise", "no_interactions", "warn")
_KEEP_COLUMNS = (
    OneToOneFeatureMixin | SimpleImputer | KNNImputer | FunctionTransformer | str | None
)


def refuse_column_settings(estimator: Estimator, fit_params: Mapping[str, Any]) -> None:
    """Refuse settings that would hit other columns in every member."""
    for name, value in [*_settings_on_X(estimator), *fit_params.items()]:
        bare_name = name.split("__")[-1]
        if _NAMES_COLUMNS.fullmatch(bare_name) and _picks_columns(bare_name, value):
            raise ValueError(
                f"{name} refers to columns of X, but with max_features or "
                "bootstrap_features each member gets other columns. Leave those two "
                "at their defaults, or let the member find its columns by their dtype."
            )


def narrow_validation_sets(params: Mapping[str, Any], columns: Array) -> dict[str, Any]:
    """Return fit parameters whose validation data has only a member's columns."""

    def narrow(X: Data, name: str) -> Data:
        if not isinstance(X, list) and len(getattr(X, "shape", ())) != 2:
            raise ValueError(f"{name} must hold tables; got {type(X).__name__}.")
        return take_columns(as_sliceable(X), columns)

    narrowed = dict(params)
    for name, value in params.items():
        kind = None if value is None else name.split("__")[-1]
        if kind == "eval_X" and isinstance(value, tuple):
            narrowed[name] = tuple(narrow(X, name) for X in value)
        elif kind in ("X_val", "eval_X"):
            narrowed[name] = narrow(value, name)
        elif kind == "eval_set":
            pairs = value if isinstance(value, list) else [value]
            if not all(isinstance(pair, tuple | list) for pair in pairs):
                raise ValueError(
                    f"{name} must list (X, y) pairs, so that each member can be given "
                    "its own columns of them."
                )
            narrowed[name] = [(narrow(X, name), y) for X, y in pairs]
    return narrowed


def _settings_on_X(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the parameters of each part that sees the columns of X where they are."""
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        return
    params = estimator.get_params(deep=False)
    yield from params.items()
    grids = params.get("param_grid") or params.get("param_distributions") or []
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for name, candidates in grid.items():
            if np.iterable(candidates):
                for value in candidates:
                    yield name, value
    for _, step in params.get("steps", ()):
        yield from _settings_on_X(step)
        if not _keeps_columns(step):
            break
    parts = [*params.get("estimators", ()), *params.get("transformer_list", ())]
    for part in [params.get("estimator"), *(part for _, part in parts)]:
        yield from _settings_on_X(part)


def _keeps_columns(step: Any) -> bool:
    """Return True if a pipeline's step is taken to leave each column in place."""
    if hasattr(step, "steps"):
        return all(_keeps_columns(inner) for _, inner in step.steps)
    return isinstance(step, _KEEP_COLUMNS)


def _picks_columns(name: str, value: Any) -> bool:
    """Return True if a setting's value treats some columns unlike others."""
    if name == "transformers":
        all_columns = slice(None), slice(0, None)
        picks = [columns for *_, columns in value if not callable(columns)]
        return not all(
            isinstance(pick, slice) and pick in all_columns for pick in picks
        )
    if name.startswith("monoton") and np.ndim(value) == 1:
        return len(set(value)) > 1
    if isinstance(value, str):
        return value not in _SAME_FOR_ANY_COLUMNS
    return hasattr(value, "__len__") and len(value) > 0
