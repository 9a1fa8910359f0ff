"""Checks of parameters and of extras, with messages that name the cause."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.utils import check_random_state

from .types import Array, Seed

MAX_SEED = 2**31 - 1
RESPONSE_METHODS = ("predict_proba", "decision_function", "predict")


def check_option(value: Any, name: str, options: tuple[Any, ...]) -> None:
    """Refuse a value that is not one of the options."""
    if not isinstance(value, str | bool | np.bool_) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def is_integer(value: Any) -> bool:
    """Return True for an integer that is not a boolean."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_integer(value: Any, name: str, minimum: int) -> None:
    """Refuse anything but a whole number from `minimum` up."""
    if not is_integer(value) or value < minimum:
        raise ValueError(
            f"{name} must be an integer of at least {minimum}; got {value!r}."
        )


def check_range(
    value: Any, name: str, low: float, high: float, *, inclusive: bool = True
) -> None:
    """Raise unless `value` lies between `low` and `high`, or on them if `inclusive`."""
    if isinstance(value, Real):
        is_inside = low < float(value) < high
        if is_inside or (inclusive and value in (low, high)):
            return
    interval = f"[{low}, {high}]" if inclusive else f"({low}, {high})"
    raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_weights(weights: ArrayLike, name: str, *shapes: tuple[int, ...]) -> Array:
    """Return a float copy of non-negative weights that have one of the shapes."""
    try:
        checked = np.asarray(weights, dtype=np.float64).copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers; got {weights!r}.") from error
    if checked.shape not in shapes:
        expected = " or ".join(map(str, shapes))
        raise ValueError(f"{name} must have shape {expected}; got {checked.shape}.")
    if not np.isfinite(checked).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity.")
    if (checked < 0).any():
        raise ValueError(f"{name} must not be negative.")
    if not checked.any():
        raise ValueError(f"{name} must not be all zero.")
    return checked


def draw_seed(random_state: Seed) -> int:
    """Draw one integer seed from `random_state`."""
    try:
        return int(check_random_state(random_state).randint(MAX_SEED))
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from error


def check_classifier(estimator: Any, name: str) -> None:
    """Refuse what cannot be cloned, fitted and asked for classes."""
    if not _is_classifier_instance(estimator):
        raise ValueError(f"{name} must be a classifier instance; got {estimator!r}.")


def _is_classifier_instance(estimator: Any) -> bool:
    """Return True for a non-regressor with fit, get_params and a response method."""
    if isinstance(estimator, type):
        return False
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        return False
    # Check the class too: `available_if` may hide a method until the model is fitted.
    has_response_method = any(
        hasattr(holder, method)
        for holder in (estimator, type(estimator))
        for method in RESPONSE_METHODS
    )
    if not has_response_method:
        return False
    return not (hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator))


@contextmanager
def explaining_failed_clones() -> Iterator[None]:
    """Give the usual cause and remedy when scikit-learn cannot clone a member."""
    try:
        yield
    except RuntimeError as error:
        raise RuntimeError(
            f"{error}. Each member is fitted as a clone. CatBoost copies a list that "
            "it is given, so write that setting as a tuple, such as cat_features=(0,)."
        ) from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning attributed to the first caller outside skvote."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals["__name__"].startswith("skvote."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def positions_of_members(members: Any, names: Sequence[Any]) -> Array:
    """Return the sorted positions of members that are given by position or name."""
    if is_integer(members):
        raise ValueError(
            f"members must be a list. For the first {members}, pass range({members}); "
            f"to have them chosen, fit with EnsembleSelection(max_members={members})."
        )
    chosen = []
    listed: Any = [members] if isinstance(members, str) else members
    for member in listed:
        if is_integer(member) and -len(names) <= member < len(names):
            chosen.append(member % len(names))
        elif isinstance(member, str) and member in names:
            chosen.append(names.index(member))
        else:
            raise ValueError(
                f"members must be names, or positions below {len(names)}; "
                f"got {member!r}."
            )
    if len(set(chosen)) < len(chosen):
        raise ValueError("members must not list a member twice.")
    return np.array(sorted(chosen), dtype=np.intp)


def import_extra(module: str, extra: str) -> Any:
    """Import an optional module; if missing, name the skvote extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, which comes with skvote's '{extra}' extra. Run "
            f"`pip install {package}`, or `pip install '.[{extra}]'` in a clone."
        ) from error
