"""Upgrade the state of pickled objects from storage format 3 to format 4."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._ballots import Ballots
from .._members.members import DerivedCache, Members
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
        groups = self._sampling_unit_ids[active_rows]
        return active_rows[random_group_mask(groups, 1 / HOLD_OUT_ONE_IN, self.seed)]


def _ballots_from_3(old: State) -> State:
    """Add to the ballots' `origin` whether the members are interchangeable.

    Members are interchangeable if they come from a bagging ensemble.
    """
    origin = old["origin"]
    is_ever_absent = (old["weights"] == 0).any(axis=1)
    # Format 3 did not record this. Assume bagging if the members are unnamed, and
    # either come straight from an ensemble (not `saved` by the user) or each have
    # weight 0 on some row, as out-of-bag ballots do.
    is_bag = not origin.named and (not origin.saved or bool(is_ever_absent.all()))
    return old | {"origin": origin._replace(interchangeable=is_bag, grouped=False)}


def _estimator_from_3(old: State) -> State:
    """Give an ensemble a `FitRecord`, and the `combiner` and `weights` in effect."""
    if "_record_" not in old:  # not fitted
        return old
    old_record = old["_record_"]
    members = _members_from_3(old_record.members, old["estimators_"])
    # In format 3 the record overrode `combiner` and `weights`, unless the user set them
    # after the fit. Its `replaced` names the parameters that were set.
    combiner, weights = old["combiner"], old["weights"]
    is_not_from_fit = old_record.trained is None or "combiner" in old_record.replaced
    if _is_trained_combiner(combiner) and is_not_from_fit:
        # An ensemble now takes a combiner that the user trained only if it is frozen.
        combiner = FrozenEstimator(combiner)
    if not (weights is None or is_oob(weights) or "weights" in old_record.replaced):
        weights = _weights_of_the_fit(old, members)
    record = FitRecord(
        members=members,
        seed=old_record.seed,
        weights_are_learnt=old_record.weights_are_learnt,
        trained=old_record.trained,
        untrained=old_record.untrained,
        recipe=_recipe_from_3(old_record.recipe),
        ballots=old_record.ballots,
    )
    return old | {"_record_": record, "combiner": combiner, "weights": weights}


def _is_trained_combiner(value: object) -> bool:
    """Return True for a combiner object that learns, and has been trained."""
    if not isinstance(value, Combiner):
        return False
    return is_trainable(value) and is_ready_to_count(value)


def _members_from_3(members: Members, estimators: list[Estimator]) -> Members:
    """Return `members` with an empty cache, and the ensemble's `estimators_` in it.

    In format 3 the user could replace items of that list, and such edits are kept.
    """
    vars(members)["prepared"] = DerivedCache()  # `Members` is a frozen dataclass
    if len(estimators) != len(members.names):  # the items cannot be matched to names
        return members
    return replace(members, estimators=tuple(estimators))


def _recipe_from_3(recipe: OldRecipe | None) -> Recipe | None:
    """Convert a bag's sampling settings, so that they still give the same rows."""
    if recipe is None:  # not a bagging ensemble
        return None
    draws = recipe.draws
    if draws.hold_out == "random":  # this hold-out is now drawn differently
        draws = _DrawsThatMayLoseAClass(**draws.__getstate__())
    # Without a digest of the training data, a warm start fits afresh.
    return Recipe(recipe.template, draws, digest=None)


def _weights_of_the_fit(old: State, members: Members) -> Any:
    """Return the `weights` parameter in `old`, undoing in-place edits since `fit`.

    If the parameter no longer matches the members' fitted weights, return those as a
    list, with 0 for dropped members.
    """
    fit_weights = dict(zip(members.names, members.weights.tolist(), strict=True))
    all_names = list(old.get("named_estimators_", fit_weights))  # with dropped members
    parameter = old["weights"]
    # A dict or Series that names every member is read by name; all else by position.
    by_name = dict(parameter.items()) if hasattr(parameter, "items") else {}
    if not by_name.keys() >= fit_weights.keys():
        by_name = dict(zip(all_names, parameter, strict=False))
    if all(by_name.get(name) == weight for name, weight in fit_weights.items()):
        return parameter
    return [fit_weights.get(name, 0.0) for name in all_names]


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
