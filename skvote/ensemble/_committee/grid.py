"""Turn the candidates of a search into named members."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from ..._utils.checks import check_classifier, check_integer
from ..._utils.limits import check_n_tasks
from ..._utils.types import Estimator, Seed


def grid_members(
    estimator: Estimator, param_grid: Any, n_iter: int | None, random_state: Seed
) -> list[tuple[str, Estimator]]:
    """Return a (name, unfitted member) pair for each candidate of a search."""
    check_classifier(estimator, "estimator")
    members = []
    name_counts = Counter[str]()
    for settings in _candidates(param_grid, n_iter, random_state):
        name = _name_for(settings) or "default"
        name_counts[name] += 1
        if name_counts[name] > 1:
            name += f" ({name_counts[name]})"
        member = clone(estimator).set_params(**clone(settings, safe=False))
        members.append((name, member))
    if not members:
        raise ValueError("param_grid must have at least one candidate.")
    return members


def _candidates(
    param_grid: Any, n_iter: int | None, random_state: Seed
) -> Iterable[dict[str, Any]]:
    """Return every setting in the grid, or `n_iter` random ones. Raise if too many."""
    if n_iter is None:
        try:
            candidates = ParameterGrid(param_grid)
        except TypeError as error:
            error.add_note("To draw from distributions, pass n_iter=.")
            raise
    else:
        check_integer(n_iter, "n_iter", 1)
        candidates = ParameterSampler(param_grid, n_iter, random_state=random_state)
    n_candidates = len(candidates) if n_iter is None else n_iter
    check_n_tasks(n_candidates, f"Making {n_candidates:,} members")
    return candidates


def _name_for(settings: dict[str, Any]) -> str:
    """Return a member's name for its settings, such as "C=0.1, kernel=rbf"."""

    def format_value(value: Any) -> str:
        if isinstance(value, float | np.floating):
            return str(float(f"{value:.4g}"))
        # A function's repr has its address, which would change the name on each run.
        text = str(getattr(value, "__name__", value))
        return " ".join(text.split())  # on one line

    name = ", ".join(
        f"{key}={format_value(value)}" for key, value in sorted(settings.items())
    )
    # In a member's name, "__" would start the name of one of its parameters.
    return re.sub(r"__+", ".", name).rstrip("_")
