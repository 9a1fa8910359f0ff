"""Turn state of format 3 into format 4."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._ballots import Ballots
from .._members.members import Prepared
from .._utils.fingerprint import fingerprint
from .._utils.folds import HOLD_OUT_ONE_IN, random_share
from .._utils.settings import same_settings
from .._utils.stored import State
from .._utils.types import Array, Estimator
from ..combiners._base import Combiner, is_ready, learns
from ..combiners._trained.base import TrainedCombiner
from ..ensemble._bagging.draws import Draws
from ..ensemble._bagging.recipe import Recipe
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._cascade import CascadeClassifier
from ..ensemble._committee.estimator import VotingCommitteeClassifier
from ..ensemble._fitting.data import FitInput
from ..ensemble._fitting.jobs import Fitted, Job
from ..ensemble._fitting.store import Work
from ..ensemble._record import FitRecord
from ..ensemble._weights import is_oob


class OldRecipe(NamedTuple):
    """A bag's recipe in format 3."""

    template: Estimator
    draws: Draws
    weighs_rows: bool
    digest: str | None


class MemberWork(NamedTuple):
    """What a warm committee kept of one member in format 3."""

    template: Estimator
    settings: str | None
    data: str | None  # a hash of X, y and the member's fit parameters
    # Each result comes with one hash of the rows of all its folds.
    fitted: Any = None
    ballots: Any = None


class _RecipeWithOldDigest(Recipe):
    @staticmethod
    def digest_of(data: FitInput) -> str | None:
        return fingerprint(data.X, data.y, data.sample_weight, data.groups, data.params)


class _BagsWork(Work):
    """Members by their number. The bag itself checks that the rest is unchanged."""

    def recall(self, jobs: Sequence[Job], data: FitInput) -> list[Any]:
        # The configuration of the fit was not stored, so it is taken to be the default.
        if get_config()["transform_output"] != "default":
            return [None] * len(jobs)
        return [self.get(key) for key in _keys(job.name for job in jobs)]

    def of_members(self, names: Sequence[Any]) -> Work:
        return type(self)(super().of_members(names))


class _CommitteesWork(_BagsWork):
    """A `MemberWork` for each name, which is split into jobs when they are known."""

    def recall(self, jobs: Sequence[Job], data: FitInput) -> list[Any]:
        by_member = [list(own) for _, own in groupby(jobs, lambda job: job.name)]
        kept = super().recall([own[0] for own in by_member], data)
        pairs = zip(kept, by_member, strict=True)
        found = [_results(work, own, data) or [None] * len(own) for work, own in pairs]
        return list(chain.from_iterable(found))

    def has_ballots(self) -> bool:
        return any(work.ballots for work in self.values())


def _results(work: MemberWork | None, jobs: list[Any], data: FitInput) -> Any:
    """Return the result of each of one member's jobs, if the work was done for them."""
    template, params, *_ = jobs[0].model
    if work is None or work.data != fingerprint(data.digest, params):
        return None
    if not same_settings(work.template, template):
        return None
    trains = [job.draw().rows for job in jobs]
    if poll := jobs[0].poll:
        tests = [job.poll.rows for job in jobs]
        rows, folds = np.unique(np.concatenate(tests)), zip(trains, tests, strict=True)
        key = fingerprint(poll[1:], rows, *chain.from_iterable(folds))
        # A row that several folds tested had the ballot of just one.
        if (
            work.ballots
            and work.ballots[0] == key
            and len(rows) == sum(map(len, tests))
        ):
            return [work.ballots[1].take(np.searchsorted(rows, own)) for own in tests]
        return None
    key, member = work.fitted
    if key == fingerprint(True, *trains):
        return list(map(Fitted, member.estimators_, member.columns_))
    if key == fingerprint(False, *trains):
        return [Fitted(member, trains[0] if data.pairwise else None)]
    return None


class _DrawsThatMayLoseAClass(Draws):
    """Format 3 gave no rows back when a hold-out took all rows of a class."""

    @cached_property
    def held_out(self) -> Array:
        active = np.flatnonzero(self.truth >= 0)
        return active[random_share(self._unit[active], 1 / HOLD_OUT_ONE_IN, self.seed)]


def _ballots_from_3(old: State) -> State:
    origin, is_ever_absent = old["origin"], (old["weights"] == 0).any(axis=1)
    # That was inferred from the gaps; ballots of format 2 do not say who cast them.
    is_bag = not origin.named and (not origin.saved or bool(is_ever_absent.all()))
    return old | {"origin": origin._replace(interchangeable=is_bag, grouped=False)}


def _estimator_from_3(old: State) -> State:
    if "_record_" not in old:  # not fitted
        return old
    record, combiner, weights = old["_record_"], old["combiner"], old["weights"]
    vars(record.members)["prepared"] = Prepared()
    members = record.members
    if len(old["estimators_"]) == len(members.names):  # some may have been swapped
        members = replace(members, estimators=tuple(old["estimators_"]))
    # The record stood in for these two parameters, until the user set them again.
    if isinstance(combiner, Combiner) and learns(combiner) and is_ready(combiner):
        is_users_own = record.trained is None or "combiner" in record.replaced
        combiner = FrozenEstimator(combiner) if is_users_own else combiner
    if not (weights is None or is_oob(weights) or "weights" in record.replaced):
        weights = _weights_of_the_fit(old, members)

    recipe, work = record.recipe, Work()
    if recipe is not None:
        draws = recipe.draws
        if draws.hold_out == "random":
            draws = _DrawsThatMayLoseAClass(**draws.__getstate__())
        recipe = _RecipeWithOldDigest(recipe.template, draws, recipe.digest)
        fitted = map(Fitted, members.estimators, members.columns)
        work = _BagsWork(zip(_keys(members.names), fitted, strict=True))
    elif record.work:
        work = _CommitteesWork(
            zip(_keys(record.work), record.work.values(), strict=True)
        )
    learnt = record.weights_are_learnt, record.trained, record.untrained
    record = FitRecord(members, record.seed, *learnt, recipe, work, record.ballots)
    return old | {"_record_": record, "combiner": combiner, "weights": weights}


def _keys(names: Any) -> list[Any]:
    return [f"|||{name}" for name in names]


def _weights_of_the_fit(old: State, members: Any) -> Any:
    """Return the parameter `weights` without any edits that were made in place."""
    fitted = dict(zip(members.names, members.weights.tolist(), strict=True))
    names, given = list(old.get("named_estimators_", fitted)), old["weights"]
    if hasattr(given, "items") and dict(given.items()).keys() >= fitted.keys():
        now = dict(given.items())
    else:
        now = dict(zip(names, given, strict=False))
    unchanged = all(now.get(name) == weight for name, weight in fitted.items())
    return given if unchanged else [fitted.get(name, 0.0) for name in names]


def _trained_from_3(old: State) -> State:
    old.pop("_uses_own_tally_", None)
    if "n_members_" not in old:  # not trained
        return old
    settings = {k: v for k, v in old.items() if "_" not in (k[0], k[-1])}
    return {"_settings_": clone(settings, safe=False)} | old


FROM_3: dict[type, Callable[[State], State]] = {
    Ballots: _ballots_from_3,
    VotingCommitteeClassifier: lambda old: {"assume_unseen": False} | old,
    CascadeClassifier: lambda old: {"assume_unseen": False} | old,
    TrainedCombiner: _trained_from_3,
    BaseVotingClassifier: _estimator_from_3,
}
