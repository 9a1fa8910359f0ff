"""Get honest out-of-bag ballots, and say when they cannot give a score."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer_names, make_scorer

from ..._ballots import Ballots
from ..._members.batches import Batches
from ..._members.members import Members
from ..._utils.data import take_rows
from ..._utils.labels import listing
from ..._utils.types import Array
from ...combiners._base import Combiner
from ...combiners._training.evidence import Evidence
from .._fitting.fitter import Fitter
from .draws import Draws

# The leak is estimated on this many rows; it shrinks as the rows grow in number.
_PROBE_ROWS = 500
# From this size, relative to the spread of the mean ballot, the leak moves scores.
_HARMFUL_LEAK = 0.06
# A class whose rows are out of bag less often than this teaches a combiner too little.
_ENOUGH_OUT_OF_BAG = 0.15
# To cure the leak, each member keeps about this quantile of the members' vote counts.
_KEPT_QUANTILE = 0.02
# Limits for an honest score, as shares: of the rows in classes that are mostly missed,
# of the expected sample weight that is scored, and of the rows with no weighted vote.
_NEGLIGIBLE_SHARE = 0.02
_LEAST_WEIGHT_SCORED = 0.7
_MOST_WITHOUT_VOTES = 0.2
REMEDY = "Use cross-validation, more members or a smaller max_samples."


def leaving_rows_for(learner: Combiner, draws: Draws) -> Draws:
    """Return these draws if they leave enough rows unseen, or else ones that do."""
    if learner.needs_new_rows:
        return replace(draws, hold_out="random")
    is_scarce = (draws.shares_out_of_bag() < _ENOUGH_OUT_OF_BAG).any()
    return replace(draws, hold_out=bool(learner.needs_every_member or is_scarce))


class Unseen(NamedTuple):
    """The rows that some member never saw, and who may vote on which row of X."""

    rows: Array
    present: Array

    def batches(self, members: Members, fitter: Fitter, rows: Array) -> Batches:
        """Get ready to ask the members about some of these rows."""
        data = fitter.data
        X = take_rows(data.X, rows)
        return Batches(members, X, fitter.n_jobs, data.pairwise, self.present[:, rows])


def find_unseen(members: Members, draws: Draws, fitter: Fitter) -> Unseen:
    """Return a bag's out-of-bag rows, or else its held-out ones."""
    data = fitter.data
    present = draws.out_of_bag(len(members.names))
    present &= members.weights[:, None] > 0
    if present.any() and not draws.hold_out:
        ask = partial(Unseen(draws.pool, present).batches, members, fitter)
        present = _without_class_leak(present, draws.truth, ask, draws.seed)
    rows = draws.held_out if draws.hold_out else np.flatnonzero(present.any(axis=0))
    if not len(rows):
        raise ValueError(
            "oob_score, weights='oob' and trained combiners need rows that are out "
            f"of bag, but every draw holds all {len(data.y)} sample(s). Use "
            "bootstrap=True, a smaller max_samples or more data."
        )
    return Unseen(rows, present)


def _without_class_leak(
    present: Array, truth: Array, ask: Callable[[Array], Batches], seed: int
) -> Array:
    """Return who votes on which row. Drop some votes if that depends on the class.

    A draw that omits a row holds less of the row's class, so the members that vote
    on it lean against the truth. That matters only where ballots say little else:
    scores then fall below chance, and a combiner learns to invert the votes. The cure
    is to let every member vote on about equally many rows of a class.
    """
    rng = np.random.RandomState([seed, 2])
    voted = np.flatnonzero(present.any(axis=0))
    probe = np.sort(rng.permutation(voted)[:_PROBE_ROWS])
    if _leak(ask(probe).ballots(), present[:, voted], truth[voted]) < _HARMFUL_LEAK:
        return present
    thinned = present.copy()
    for label in np.unique(truth[voted]):
        on_class = present[:, truth == label]
        n_rows = on_class.sum(axis=1, keepdims=True)
        share_kept = max(1.0, np.quantile(n_rows, _KEPT_QUANTILE)) / n_rows.clip(1)
        thinned[:, truth == label] = on_class & (rng.rand(*on_class.shape) < share_kept)
    return thinned


def _leak(ballots: Ballots, present: Array, truth: Array) -> float:
    """Return how far the members present lean against the truth, on any input."""
    attended = ballots.take(ballots.total_weight[:, 0] > 0)
    if attended.shape[1] < 2 or attended.score_range[1] == np.inf:
        return 0.0
    weights = attended.weights
    mean = attended.mean_of(lambda ballots: ballots.scores)
    above_mean = np.einsum("mn,mnc->mc", weights, attended.scores) - weights @ mean
    leaning = above_mean / weights.sum(axis=1, keepdims=True).clip(1e-300)
    towards_truth = (leaning[:, truth] * present).sum(axis=0) / present.sum(axis=0)
    return -towards_truth.mean() / max(mean.std(axis=0).mean(), 1e-12)


def missed_rows(
    truth: Array, weight: Array | None, rows: Array, classes: Array, scoring: Any
) -> str:
    """Say why there is no score, if `rows` lack most of a class or of the weight."""
    sizes = np.bincount(truth[truth >= 0], minlength=len(classes))
    scored = np.bincount(truth[rows], minlength=len(classes))
    coverage = len(rows) / sizes.sum()
    missed = scored / sizes < coverage / 2
    # A class can move a mean over rows by no more than its share of the rows.
    averages_rows = str(scoring).endswith(("_micro", "_weighted"))
    by_row = averages_rows or scoring in (None, "accuracy")
    is_negligible = by_row and sizes[missed].sum() < _NEGLIGIBLE_SHARE * sizes.sum()
    if missed.any() and not is_negligible:
        labels = classes[missed].tolist()
        counts = zip(labels, scored[missed], sizes[missed], strict=True)
        shortfalls = [
            f"{n_scored} of {size} for class {label!r}"
            for label, n_scored, size in counts
        ]
        return (
            f"Too few rows of some classes are ever out of bag: {listing(shortfalls)}."
        )
    if (
        weight is not None
        and weight[rows].sum() < _LEAST_WEIGHT_SCORED * coverage * weight.sum()
    ):
        return "Too few rows with a high sample_weight are ever out of bag."
    return ""


def too_few_were_picked(evidence: Evidence, weights: Array) -> str:
    """Say why there is no score, if the members with weight are in bag on many rows."""
    without_votes = (~evidence.ballots.weights[weights > 0].any(axis=0)).mean()
    cause = (
        f"On {without_votes:.0%} of the rows, no member that got weight is out of bag."
    )
    return cause if without_votes > _MOST_WITHOUT_VOTES else ""


def oob_scorer(oob_score: Any) -> Any:
    """Return what the parameter `oob_score` scores by; None for accuracy."""
    if callable(oob_score):
        return make_scorer(oob_score)
    if isinstance(oob_score, bool | np.bool_):
        return None
    if not isinstance(oob_score, str) or oob_score not in get_scorer_names():
        raise ValueError(
            "oob_score must be a bool, the name of a scorer or a metric "
            f"(y_true, y_pred); got {oob_score!r}."
        )
    return oob_score
