"""Turn state of format 4 into format 5."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import RandomState

from .._utils.stored import State
from .._utils.types import Array
from ..ensemble._bagging.draws import Draws
from ..ensemble._bagging.recipe import Recipe
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._fitting.store import Work


@dataclass(frozen=True, eq=False)
class _DrawsThatSkipCopies(Draws):
    """In format 4, a copy of a row did not count towards `least_per_class`."""

    is_copy: Any = None

    def _rows_to_add(self, pool: Array, drawn: Array, rng: RandomState) -> Array:
        distinct = np.setdiff1d(pool, np.flatnonzero(self.is_copy))
        return super()._rows_to_add(distinct, drawn, rng)


def _estimator_from_4(old: State) -> State:
    if "_record_" not in old:  # not fitted
        return old
    del old["estimators_"]
    if "named_estimators_" in old:
        old["_listed_"] = list(old.pop("named_estimators_"))
    # The keys of its work no longer apply, so a warm start fits afresh.
    record = replace(old["_record_"], work=Work())
    if record.recipe is not None:
        template, draws, _ = record.recipe
        if (is_copy := vars(draws).get("is_copy")) is not None:
            fields = draws.__getstate__() | {"is_copy": is_copy}
            draws = _DrawsThatSkipCopies(**fields)
        record = replace(record, recipe=Recipe(template, draws, None))
    return old | {"_record_": record}


FROM_4: dict[type, Callable[[State], State]] = {
    BaseVotingClassifier: _estimator_from_4,
}
