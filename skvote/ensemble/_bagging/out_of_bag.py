"""Collect unbiased out-of-bag ballots, and detect when a score would mislead."""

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
from ..._utils.labels import short_listing
from ..._utils.types import Array
from ...combiners._base import Combiner
from ...combiners._training.evidence import Evidence
from .._fitting.fitter import Fitter
from .draws import Draws

# The leak is the bias of out-of-bag votes against the true class. It shrinks as the
# data grow, and is estimated on this many rows.
_PROBE_ROWS = 500
_THINNING_STREAM = 2  # distinct from the random streams in draws.py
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
    """Return `draws`, with a hold-out set if out-of-bag rows do not suit `learner`."""
    if learner.needs_new_rows:
        return replace(draws, hold_out="random")
    is_scarce = (draws.shares_out_of_bag() < _ENOUGH_OUT_OF_BAG).any()
    return replace(draws, hold_out=bool(learner.needs_every_member or is_scarce))


class Unseen(NamedTuple):
    """The rows that some member was not trained on.

    `present` is a (members, rows of X) mask of which member may vote on which row.
    """

    rows: Array
    present: Array

    def batches(self, members: Members, fitter: Fitter, rows: Array) -> Batches:
        """Return batches of the members' out-of-bag ballots on `rows`."""
        data = fitter.data
        X = take_rows(data.X, rows)
        return Batches(members, X, fitter.n_jobs, data.pairwise, self.present[:, rows])


def find_unseen(members: Members, draws: Draws, fitter: Fitter) -> Unseen:
    """Return the bag's held-out rows if it has any, else its out-of-bag rows."""
    data = fitter.data
    present = draws.out_of_bag(len(members.names))
    present &= members.weights[:, None] > 0
    if present.any() and not draws.hold_out:
        batches_for = partial(Unseen(draws.pool, present).batches, members, fitter)
        present = _without_class_leak(present, draws.truth, batches_for, draws.seed)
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
    """Return the mask `present`, thinned if out-of-bag votes are biased by class.

    A draw that omits a row has less of that row's class, so the members that vote on
    the row are biased against its true class. If the ballots carry little other signal,
    scores fall below chance and a combiner learns to invert the votes. To remove the
    bias, every member keeps about equally many rows of each class.
    """
    rng = np.random.RandomState([seed, _THINNING_STREAM])
    voted_rows = np.flatnonzero(present.any(axis=0))
    probe_rows = np.sort(rng.permutation(voted_rows)[:_PROBE_ROWS])
    if (
        _leak(ask(probe_rows).ballots(), present[:, voted_rows], truth[voted_rows])
        < _HARMFUL_LEAK
    ):
        return present
    thinned = present.copy()
    for label in np.unique(truth[voted_rows]):
        present_in_class = present[:, truth == label]
        n_rows = present_in_class.sum(axis=1, keepdims=True)
        share_kept = max(1.0, np.quantile(n_rows, _KEPT_QUANTILE)) / n_rows.clip(1)
        thinned[:, truth == label] = present_in_class & (
            rng.rand(*present_in_class.shape) < share_kept
        )
    return thinned


def _leak(ballots: Ballots, present: Array, truth: Array) -> float:
    """Estimate the bias of the out-of-bag members against each row's true class.

    A member's bias for a class is its average score above the mean ballot. The result
    is relative to the standard deviation of the mean ballot over the rows.
    """
    voted = ballots.take(ballots.total_weight[:, 0] > 0)
    if voted.shape[1] < 2 or voted.score_range[1] == np.inf:
        return 0.0
    weights = voted.weights
    mean_scores = voted.mean_of(lambda ballots: ballots.scores)
    above_mean = np.einsum("mn,mnc->mc", weights, voted.scores) - weights @ mean_scores
    member_bias = above_mean / weights.sum(axis=1, keepdims=True).clip(1e-300)
    true_class_bias = (member_bias[:, truth] * present).sum(axis=0) / present.sum(
        axis=0
    )
    return -true_class_bias.mean() / max(mean_scores.std(axis=0).mean(), 1e-12)


def missed_rows_warning(
    truth: Array, weight: Array | None, rows: Array, classes: Array, scoring: Any
) -> str:
    """Return a warning if `rows` miss most of a class or much weight; else ""."""
    class_sizes = np.bincount(truth[truth >= 0], minlength=len(classes))
    scored_sizes = np.bincount(truth[rows], minlength=len(classes))
    coverage = len(rows) / class_sizes.sum()
    is_missed = scored_sizes / class_sizes < coverage / 2
    # A class can move a mean over rows by no more than its share of the rows.
    averages_rows = str(scoring).endswith(("_micro", "_weighted"))
    is_mean_over_rows = averages_rows or scoring in (None, "accuracy")
    is_negligible = (
        is_mean_over_rows
        and class_sizes[is_missed].sum() < _NEGLIGIBLE_SHARE * class_sizes.sum()
    )
    if is_missed.any() and not is_negligible:
        labels = classes[is_missed].tolist()
        counts = zip(
            labels, scored_sizes[is_missed], class_sizes[is_missed], strict=True
        )
        shortfalls = [
            f"{n_scored} of {size} for class {label!r}"
            for label, n_scored, size in counts
        ]
        listed = short_listing(shortfalls)
        return f"Too few rows of some classes are ever out of bag: {listed}."
    if (
        weight is not None
        and weight[rows].sum() < _LEAST_WEIGHT_SCORED * coverage * weight.sum()
    ):
        return "Too few rows with a high sample_weight are ever out of bag."
    return ""


def unweighted_rows_warning(evidence: Evidence, weights: Array) -> str:
    """Return a warning if many rows get no vote with positive weight; else ""."""
    share_without_votes = (~evidence.ballots.weights[weights > 0].any(axis=0)).mean()
    cause = (
        f"On {share_without_votes:.0%} of the rows, no member that got weight is "
        "out of bag."
    )
    return cause if share_without_votes > _MOST_WITHOUT_VOTES else ""


def oob_scorer(oob_score: Any) -> Any:
    """Convert `oob_score` to a scorer or a scorer's name; None means accuracy."""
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
