"""Upgrade the state of pickled objects from storage format 1 to format 2."""

import ast
import re
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._ballots import Ballots
from .._ballots.storage.base import Storage
from .._ballots.storage.compact import BallotTable, CompactStorage
from .._ballots.storage.dense import DenseStorage
from .._election.election import Election
from .._members.batches import Batches
from .._members.members import Members
from .._utils.stored import State
from .._utils.types import Array
from ..combiners._trained.dynamic import DynamicSelection, tabulate_votes
from ..combiners._trained.stacking import Stacking
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._weights import is_oob


def _parse_member_names(descriptions: Iterable[str]) -> Array:
    """Parse descriptions like "member 0" and "member 'svm'" into 0 and "svm"."""
    # NumPy 2 prints a string as "np.str_('svm')", so unwrap that form too.
    pattern = r"member (?:np\.str_\((.*)\)|(.*))"
    names = [ast.literal_eval(re.sub(pattern, r"\1\2", text)) for text in descriptions]
    return np.array(names, dtype=object)


def _ballots_from_1(old: State) -> State:
    """Move a pickled Ballots' scores into a storage object, and name its members."""
    storage: Storage
    if "_table" in old:
        # The distinct ballots were stored once, and `_entries` held indices into them.
        distinct_scores = old["_table"].ballots.scores[0]  # (n_ballots, n_classes)
        table = BallotTable(distinct_scores, old["classes"])
        storage = CompactStorage(table, old["_entries"])
    else:
        # `_order` ranked the classes, and was the scores themselves if those sufficed.
        order = old.get("_order")
        storage = DenseStorage(old["scores"], None if order is old["scores"] else order)
    state = {name: old[name] for name in ("classes", "features")}
    members = _parse_member_names(old["_members"])
    # Format 2 records where ballots came from. Take named members for a committee's.
    state["origin"] = "committee" if isinstance(members[0], str) else "positions"
    return state | {"storage": storage, "members": members, "weights": old["_weights"]}


def _election_from_1(old: State) -> State:
    """Rebuild `_ballots_of`, the callable that gives an Election its ballots."""
    old_callable = old["_ballots_of"]
    # In an ensemble's election, it was a method of the removed class `Polling`.
    if polling := getattr(old_callable, "__self__", None):
        ballots_of = _batches_from_polling(polling).ballots
    else:  # a partial, whose first argument is the stored ballots
        ballots_of = old_callable.args[0].take
    return old | {"_ballots_of": ballots_of, "_ids": None}


def _batches_from_polling(polling: Any) -> Batches:
    """Convert a `Polling`, with which format 1 asked members about X, to `Batches`.

    Its `panel` held the members and `n_jobs`.
    """
    fields = dict(vars(polling.panel.members))
    fields["names"] = _parse_member_names(fields["names"])
    fields["columns"] = fields.pop("features")
    return Batches(Members(**fields), polling.X, polling.panel.n_jobs, polling.pairwise)


def _estimator_from_1(old: State) -> State:
    """Gather the fitted weights and the trained combiner in `_learnt_`."""
    if "_weights_" not in old:  # not fitted
        return old
    # Format 1 kept the objects that `fit` saw. A parameter that is now a different
    # object was set after the fit.
    params_at_fit = {
        name: old.pop(f"_{name}_given_") for name in ("combiner", "weights")
    }
    learnt = SimpleNamespace(
        weights=old.pop("_weights_"),
        weights_are_learnt=is_oob(params_at_fit["weights"]),
        combiner=old.pop("_trained_", None),
        trained_for=old.pop("_trained_for_"),
        set_since=frozenset(
            name for name in params_at_fit if old[name] is not params_at_fit[name]
        ),
    )
    return old | {"_learnt_": learnt, "_as_fitted_": list(old["estimators_"])}


def _dynamic_from_1(old: State) -> State:
    """Replace a DynamicSelection's stored votes with a table of distinct votes.

    The old `_presence_`, of shape (n_members, n_samples), held the sample's weight
    where a member voted, and 0 elsewhere.
    """
    if "_presence_" not in old:  # not fitted
        return old
    presence = old.pop("_presence_")
    votes, vote_indices = tabulate_votes([(old["_votes_"], presence > 0)])
    return old | {
        "_votes_": votes,
        "_cast_": vote_indices,  # rows of that table; 0 where a member did not vote
        "_counts_": presence.max(axis=0),  # the sample weights
    }


FROM_1: dict[type, Callable[[State], State]] = {
    Ballots: _ballots_from_1,
    Stacking: lambda old: {"passthrough": False} | old,
    DynamicSelection: _dynamic_from_1,
    Election: _election_from_1,
    BaseVotingClassifier: _estimator_from_1,
}
