"""Turn state of format 3 into format 4."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._ballots import Ballots
from .._members.members import Prepared
from .._utils.stored import State
from .._utils.types import Array, Estimator
from ..combiners._base import Combiner, is_ready, learns
from ..combiners._trained.base import TrainedCombiner
from ..combiners._training.folds import HOLD_OUT_ONE_IN, random_share
from ..ensemble._bagging.draws import Draws
from ..ensemble._bagging.recipe import Recipe
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._committee.estimator import VotingCommitteeClassifier
from ..ensemble._record import FitRecord
from ..ensemble._weights import is_oob


class OldRecipe(NamedTuple):
    """A bag's recipe in format 3."""

    template: Estimator
    draws: Draws
    weighs_rows: bool
    digest: str | None


class _DrawsThatMayLoseAClass(Draws):
    """Format 3 gave no rows back when a hold-out took all rows of a class."""

    @cached_property
    def held_out(self) -> Array:
        active = np.flatnonzero(self.truth >= 0)
        return active[random_share(self._unit[active], 1 / HOLD_OUT_ONE_IN, self.seed)]


def _ballots_from_3(old: State) -> State:
    """Record in the origin whether the members are interchangeable, as in a bag."""
    origin = old["origin"]
    is_ever_absent = (old["weights"] == 0).any(axis=1)
    # Format 3 told a bag by its absent votes, as format 2 did not say who cast ballots.
    is_bag = not origin.named and (not origin.saved or bool(is_ever_absent.all()))
    return old | {"origin": origin._replace(interchangeable=is_bag, grouped=False)}


def _estimator_from_3(old: State) -> State:
    """Make a `FitRecord`, and set `combiner` and `weights` to what was in force."""
    if "_record_" not in old:  # not fitted
        return old
    record, combiner, weights = old["_record_"], old["combiner"], old["weights"]
    vars(record.members)["prepared"] = Prepared()
    members = record.members
    if len(old["estimators_"]) == len(members.names):  # some may have been swapped
        members = replace(members, estimators=tuple(old["estimators_"]))
    # The record stood in for these two parameters, until the user set them again.
    if isinstance(combiner, Combiner) and learns(combiner) and is_ready(combiner):
        user_trained_it = record.trained is None or "combiner" in record.replaced
        combiner = FrozenEstimator(combiner) if user_trained_it else combiner
    if not (weights is None or is_oob(weights) or "weights" in record.replaced):
        weights = _weights_of_the_fit(old, members)

    if (recipe := record.recipe) is not None:
        draws = recipe.draws
        if draws.hold_out == "random":
            draws = _DrawsThatMayLoseAClass(**draws.__getstate__())
        recipe = Recipe(recipe.template, draws, None)
    learnt = record.weights_are_learnt, record.trained, record.untrained
    record = FitRecord(members, record.seed, *learnt, recipe, ballots=record.ballots)
    return old | {"_record_": record, "combiner": combiner, "weights": weights}


def _weights_of_the_fit(old: State, members: Any) -> Any:
    """Return the parameter `weights` without any edits that were made in place."""
    fitted = dict(zip(members.names, members.weights.tolist(), strict=True))
    names = list(old.get("named_estimators_", fitted))
    parameter = old["weights"]
    if hasattr(parameter, "items") and dict(parameter.items()).keys() >= fitted.keys():
        current = dict(parameter.items())
    else:
        current = dict(zip(names, parameter, strict=False))
    unchanged = all(current.get(name) == weight for name, weight in fitted.items())
    return parameter if unchanged else [fitted.get(name, 0.0) for name in names]


def _trained_from_3(old: State) -> State:
    """Store a copy of a trained combiner's parameters as `_settings_`."""
    old.pop("_uses_own_tally_", None)
    if "n_members_" not in old:  # not trained
        return old
    settings = {
        name: value
        for name, value in old.items()
        if not name.startswith("_") and not name.endswith("_")
    }
    return {"_settings_": clone(settings, safe=False)} | old


FROM_3: dict[type, Callable[[State], State]] = {
    Ballots: _ballots_from_3,
    VotingCommitteeClassifier: lambda old: {"assume_unseen": False} | old,
    CascadeClassifier: lambda old: {"assume_unseen": False} | old,
    TrainedCombiner: _trained_from_3,
    BaseVotingClassifier: _estimator_from_3,
}
