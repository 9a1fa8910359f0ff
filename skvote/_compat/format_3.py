"""Upgrade the state of pickled objects from storage format 3 to format 4."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._ballots import Ballots
from .._members.members import DerivedCache
from .._utils.stored import State
from .._utils.types import Array, Estimator
from ..combiners._base import Combiner, is_ready_to_count, is_trainable
from ..combiners._trained.base import TrainedCombiner
from ..combiners._training.folds import HOLD_OUT_ONE_IN, random_group_mask
from ..ensemble._bagging.draws import Draws
from ..ensemble._bagging.recipe import Recipe
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._committee.estimator import VotingCommitteeClassifier
from ..ensemble._record import FitRecord
from ..ensemble._weights import is_oob


class OldRecipe(NamedTuple):
    """The settings that determined a bagging ensemble's members in format 3."""

    template: Estimator
    draws: Draws
    weighs_rows: bool
    digest: str | None


class _DrawsThatMayLoseAClass(Draws):
    """The row sampling of format 3, whose hold-out could take all rows of a class."""

    @cached_property
    def held_out(self) -> Array:
        """The indices of the held-out rows, drawn at random by row or whole group."""
        active_rows = np.flatnonzero(self.truth >= 0)
        return active_rows[
            random_group_mask(self._unit[active_rows], 1 / HOLD_OUT_ONE_IN, self.seed)
        ]


def _ballots_from_3(old: State) -> State:
    """Add to the ballots' `origin` whether the members are interchangeable.

    Members are interchangeable if they come from a bagging ensemble.
    """
    origin = old["origin"]
    is_ever_absent = (old["weights"] == 0).any(axis=1)
    # Format 3 did not record this. Assume bagging if the members are unnamed, and
    # either come straight from an ensemble or each have weight 0 on some row.
    is_bag = not origin.named and (not origin.saved or bool(is_ever_absent.all()))
    return old | {"origin": origin._replace(interchangeable=is_bag, grouped=False)}


def _estimator_from_3(old: State) -> State:
    """Build a `FitRecord`, and set `combiner` and `weights` to the values in effect."""
    if "_record_" not in old:  # not fitted
        return old
    record, combiner, weights = old["_record_"], old["combiner"], old["weights"]
    vars(record.members)["prepared"] = DerivedCache()
    members = record.members
    # In format 3 the user could replace items of `estimators_`. Keep such edits.
    if len(old["estimators_"]) == len(members.names):
        members = replace(members, estimators=tuple(old["estimators_"]))
    # In format 3 the record overrode `combiner` and `weights`, unless the user set them
    # after the fit. `record.replaced` names the parameters that were set.
    if (
        isinstance(combiner, Combiner)
        and is_trainable(combiner)
        and is_ready_to_count(combiner)
    ):
        is_user_trained = record.trained is None or "combiner" in record.replaced
        combiner = FrozenEstimator(combiner) if is_user_trained else combiner
    if not (weights is None or is_oob(weights) or "weights" in record.replaced):
        weights = _weights_of_the_fit(old, members)

    if (recipe := record.recipe) is not None:
        draws = recipe.draws
        if draws.hold_out == "random":
            draws = _DrawsThatMayLoseAClass(**draws.__getstate__())
        recipe = Recipe(recipe.template, draws, digest=None)
    record = FitRecord(
        members=members,
        seed=record.seed,
        weights_are_learnt=record.weights_are_learnt,
        trained=record.trained,
        untrained=record.untrained,
        recipe=recipe,
        ballots=record.ballots,
    )
    return old | {"_record_": record, "combiner": combiner, "weights": weights}


def _weights_of_the_fit(old: State, members: Any) -> Any:
    """Return the `weights` parameter, undoing any in-place edits made after `fit`.

    If the parameter no longer matches the members' fitted weights, return those as a
    list, with 0 for dropped members.
    """
    fit_weights = dict(zip(members.names, members.weights.tolist(), strict=True))
    names = list(old.get("named_estimators_", fit_weights))
    weights_param = old["weights"]
    if (
        hasattr(weights_param, "items")
        and dict(weights_param.items()).keys() >= fit_weights.keys()
    ):
        current_weights = dict(weights_param.items())
    else:
        current_weights = dict(zip(names, weights_param, strict=False))
    is_unchanged = all(
        current_weights.get(name) == weight for name, weight in fit_weights.items()
    )
    return (
        weights_param
        if is_unchanged
        else [fit_weights.get(name, 0.0) for name in names]
    )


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
