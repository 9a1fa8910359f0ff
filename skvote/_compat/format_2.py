"""Upgrade the state of pickled objects from storage format 2 to format 3."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._ballots import Ballots
from .._members.members import Members
from .._utils.stored import State
from ..combiners._trained.dawid_skene import DawidSkene
from ..combiners._wrappers.abstain import Abstain
from ..ensemble._bagging.draws import Draws
from ..ensemble._bagging.estimator import VotingEnsembleClassifier
from ..ensemble._committee.estimator import VotingCommitteeClassifier
from ..ensemble._committee.frozen import frozen_column_positions
from .format_3 import OldRecipe
from .format_4 import Origin

_ORIGINS = {
    "positions": Origin(),
    "committee": Origin(named=True, saved=False),
    "mapping": Origin(named=True),
    "wide table": Origin(named=True, table=True),
    "long table": Origin(named=True, table=True, omits_silent_members=True),
}


def _ballots_from_2(old: State) -> State:
    """Turn the origin from a string into an `Origin` record."""
    return old | {"origin": _ORIGINS[old["origin"]]}


def _abstain_from_2(old: State) -> State:
    """Add the attributes that record the response method an Abstain was trained on."""
    if "threshold_" not in old:  # not fitted
        return old
    # Format 2 did not store the response method, so these values accept any.
    return old | {"_response_method_": None, "_had_graded_scores_": False}


def _bag_from_2(old: State) -> State:
    """Gather a bagging ensemble's members, sampling and learnt state in `_record_`."""
    if "_learnt_" not in old:  # not fitted
        return old
    recipe = _pop_recipe(old)
    n_members = len(old["_as_fitted_"])
    # A member's name is its position in the ensemble before any pruning.
    names = old.pop("_pruned_to_", None) or range(n_members)
    has_column_subsets = old["_pairwise_"] or recipe.draws.n_columns_drawn is not None
    columns = old["estimators_features_"] if has_column_subsets else [None] * n_members
    _note_whether_abstain_saw_scores(old["combiner"], old["response_method"])
    record = _pop_record(old, names, columns)
    record.recipe = recipe
    return old | {"_record_": record}


def _pop_recipe(old: State) -> OldRecipe:
    """Remove from `old` how a bag's members were drawn, and return it in format 3."""
    draw_fields = dict(vars(old.pop("_bags_")))
    draw_fields["n_columns_drawn"] = draw_fields.pop("features_per_bag")
    return OldRecipe(
        template=old["estimator_"],
        draws=Draws(**draw_fields),
        weighs_rows=old.pop("_weighs_rows_"),
        digest=old.pop("_digest_"),
    )


def _committee_from_2(old: State) -> State:
    """Add `refit` and `warm_start`, and gather the fitted state in `_record_`."""
    old = {"refit": True, "warm_start": False} | old
    if "_learnt_" not in old:  # not fitted
        return old
    named_members = old["named_estimators_"]
    # A dropped member is stored as the string "drop".
    names = [
        name for name, member in named_members.items() if not isinstance(member, str)
    ]
    train_rows = old.pop("_trained_on_", None)
    # A precomputed kernel has a column for each training row.
    kernel_columns = train_rows if old["_pairwise_"] else None
    columns = [
        frozen_column_positions(estimator, old["_column_names_"])
        if isinstance(estimator, FrozenEstimator)
        else kernel_columns
        for estimator in old["_as_fitted_"]  # the members, without dropped ones
    ]
    _note_whether_abstain_saw_scores(old["combiner"], old["response_method"])
    record = _pop_record(old, names, columns)
    return old | {"_record_": record}


def _note_whether_abstain_saw_scores(combiner: object, response_method: str) -> None:
    """Record in an Abstain that the user trained whether it saw scores or only labels.

    Format 2 did not store that, so it is inferred from the ensemble's response method.
    """
    if isinstance(combiner, Abstain) and hasattr(combiner, "threshold_"):
        combiner.__dict__["_had_graded_scores_"] = response_method != "predict"


def _pop_record(
    old: State, names: Iterable[int | str], columns: Iterable[Any]
) -> SimpleNamespace:
    """Remove an ensemble's fitted state from `old`; return it as a record of format 3.

    For each member, `names` has its name, and `columns` the columns of X that it reads,
    or None for all of them.
    """
    learnt = old.pop("_learnt_")
    # If the fit trained a combiner, `trained_for` starts with that combiner as it was
    # before training, and the response method.
    if learnt.trained_for:
        untrained, response_method, _ = learnt.trained_for
    else:
        untrained, response_method = None, old["response_method"]
    members = Members(
        estimators=tuple(old.pop("_as_fitted_")),
        names=np.array(list(names), dtype=object),
        columns=tuple(columns),
        weights=learnt.weights,
        classes=old["classes_"],
        response_method=response_method,
        reject_label=old["reject_label"],
    )
    return SimpleNamespace(
        members=members,
        seed=old.pop("_seed_"),
        weights_are_learnt=learnt.weights_are_learnt,
        trained=learnt.combiner,
        untrained=untrained,
        replaced=learnt.set_since,
        # Format 2 stored no sampling settings, job results or ballots in `_learnt_`.
        recipe=None,
        work={},
        ballots=None,
    )


FROM_2: dict[type, Callable[[State], State]] = {
    Ballots: _ballots_from_2,
    Abstain: _abstain_from_2,
    DawidSkene: lambda old: {"shrinkage": 1.0} | old,  # only affects a new fit
    VotingEnsembleClassifier: _bag_from_2,
    VotingCommitteeClassifier: _committee_from_2,
}
