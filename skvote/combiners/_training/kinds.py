"""Let each kind of a forest's members speak with one voice."""

import numpy as np

from ..._ballots import Ballots
from ..._ballots.ballots import plain_ballots
from ..._ballots.operations import origin_of
from ..._ballots.points import confidences
from ..._utils.types import Array


def kind_names(ballots: Ballots) -> Array | None:
    """Return the name of each member's kind; None unless they are a forest's."""
    if not (turns := origin_of(ballots).kinds):
        return None
    return np.take(turns, ballots.members.astype(int), mode="wrap")


def kinds_of(ballots: Ballots) -> Array | None:
    """Return each member's kind as a number from 0, in the order of their names."""
    names = kind_names(ballots)
    return None if names is None else np.unique(names, return_inverse=True)[1]


def pooled_by_kind(ballots: Ballots, weights: Array) -> tuple[Ballots, Array] | None:
    """Return a forest's kinds as named members, and the total weight of each."""
    if (names := kind_names(ballots)) is None:
        return None
    names, kinds = np.unique(names, return_inverse=True)
    means = mean_by_kind(ballots, kinds, len(names)).scores
    return plain_ballots(means, ballots.classes, names.tolist()), np.bincount(
        kinds, weights
    )


def mean_by_kind(ballots: Ballots, kinds: Array, n_kinds: int) -> Ballots:
    """Return each kind's mean ballot. The mean of all stands in for an absent kind."""
    in_kind = kinds == np.arange(n_kinds)[:, None]
    if ballots.shape[1] == 1:  # the same in one step, which matters for one row
        totals = (in_kind * ballots.weights.T @ ballots.confidences[:, 0])[:, None]
    else:
        totals = np.zeros((n_kinds, *ballots.shape[1:]))
        for total, own in zip(totals, in_kind, strict=True):
            if own.any():
                total += ballots.take_members(own).total_of(confidences)
    cast = np.einsum("knc->kn", totals)[..., None]
    if not cast.all():
        totals = np.where(cast > 0, totals, totals.sum(axis=0))
        cast = np.where(cast > 0, cast, cast.sum(axis=0))
    return plain_ballots(totals / cast.clip(1e-300), ballots.classes)
