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
from ...combiners._training.statistics import TINY
from .._fitting.fitter import Fitter
from .draws import Draws

# A class whose rows are out of bag less often than this teaches a combiner too little.
_ENOUGH_OUT_OF_BAG = 0.15

# Out-of-bag votes are biased against the true class. The bias shrinks as the data grow,
# and is estimated on this many rows.
_PROBE_ROWS = 500
# From this size, relative to the spread of the mean ballot, the bias moves scores.
_HARMFUL_BIAS = 0.06
# To remove it, each member keeps about this quantile of the members' vote counts.
_KEPT_QUANTILE = 0.02
_THINNING_STREAM = 2  # distinct from the random streams in draws.py
_TINY_SPREAD = 1e-12  # prevents a division by zero

# Limits for an honest score, as shares: of the rows in classes that are mostly missed,
# of the expected sample weight that is scored, and of the rows with no weighted vote.
_NEGLIGIBLE_SHARE = 0.02
_LEAST_WEIGHT_SCORED = 0.7
_MOST_WITHOUT_VOTES = 0.2
REMEDY = "Use cross-validation, more members or a smaller max_samples."


def with_hold_out_for(combiner: Combiner, draws: Draws) -> Draws:
    """Return `draws`, with a hold-out set if out-of-bag votes cannot train `combiner`.

    That is so if it needs rows like new data, or every member's vote on each row, or if
    some class is seldom out of bag.
    """
    if combiner.needs_new_rows:
        return replace(draws, hold_out="random")  # unstratified, as new data are
    has_scarce_class = (draws.shares_out_of_bag() < _ENOUGH_OUT_OF_BAG).any()
    needs_hold_out = bool(combiner.needs_every_member or has_scarce_class)
    return replace(draws, hold_out=needs_hold_out)


class Unseen(NamedTuple):
    """The rows that some member was not trained on.

    `may_vote` is a (members, rows of X) mask of which member may vote on which row.
    """

    rows: Array
    may_vote: Array

    def batches(self, members: Members, fitter: Fitter, rows: Array) -> Batches:
        """Return batches of the members' out-of-bag ballots on `rows`."""
        data = fitter.data
        X = take_rows(data.X, rows)
        may_vote = self.may_vote[:, rows]
        return Batches(members, X, fitter.n_jobs, data.pairwise, present=may_vote)


def find_unseen(members: Members, draws: Draws, fitter: Fitter) -> Unseen:
    """Return the rows that members were not trained on, and who may vote on each.

    They are the bag's held-out rows if it has any, else its out-of-bag rows.
    """
    may_vote = draws.out_of_bag(n_members=len(members.names))  # (members, rows)
    may_vote &= members.weights[:, None] > 0
    if may_vote.any() and not draws.hold_out:
        out_of_bag = Unseen(draws.drawable_rows, may_vote)
        batches_for = partial(out_of_bag.batches, members, fitter)
        may_vote = _without_class_bias(may_vote, draws.truth, batches_for, draws.seed)
    rows = draws.held_out if draws.hold_out else np.flatnonzero(may_vote.any(axis=0))
    if not len(rows):
        raise ValueError(
            "oob_score, weights='oob' and trained combiners need rows that are out "
            f"of bag, but every draw holds all {len(fitter.data.y)} sample(s). Use "
            "bootstrap=True, a smaller max_samples or more data."
        )
    return Unseen(rows, may_vote)


def _without_class_bias(
    may_vote: Array, truth: Array, batches_for: Callable[[Array], Batches], seed: int
) -> Array:
    """Return the (members, rows) out-of-bag mask, thinned if the votes are biased.

    A draw that omits a row has less of that row's class, so the members that vote on
    the row are biased against its true class. If the ballots carry little other signal,
    scores fall below chance and a combiner learns to invert the votes. The bias is
    measured on some rows, whose ballots come from `batches_for(rows)`.
    """
    rng = np.random.RandomState([seed, _THINNING_STREAM])
    voted_rows = np.flatnonzero(may_vote.any(axis=0))
    probe_rows = np.sort(rng.permutation(voted_rows)[:_PROBE_ROWS])
    bias = _bias_against_true_class(
        batches_for(probe_rows).ballots(), may_vote[:, voted_rows], truth[voted_rows]
    )
    if bias < _HARMFUL_BIAS:
        return may_vote
    thinned = may_vote.copy()
    for label in np.unique(truth[voted_rows]):
        in_class = truth == label
        thinned[:, in_class] = _equalise_vote_counts(may_vote[:, in_class], rng)
    return thinned


def _equalise_vote_counts(may_vote: Array, rng: np.random.RandomState) -> Array:
    """Thin a (members, rows) mask at random, to about as many rows for each member."""
    n_votes = may_vote.sum(axis=1, keepdims=True)
    n_kept = max(1.0, np.quantile(n_votes, _KEPT_QUANTILE))
    share_kept = n_kept / n_votes.clip(1)
    return may_vote & (rng.rand(*may_vote.shape) < share_kept)


def _bias_against_true_class(ballots: Ballots, may_vote: Array, truth: Array) -> float:
    """Estimate how much the members that vote on a row underrate its true class.

    A member's bias for a class is its average score above the mean ballot, in the
    sample `ballots`. That is averaged over the votes in the (members, rows) mask
    `may_vote`, at each row's class in `truth`. The result is relative to the standard
    deviation of the mean ballot over the rows.
    """
    voted = ballots.take(ballots.total_weight[:, 0] > 0)  # the rows that got a vote
    n_rows = voted.shape[1]
    if n_rows < 2 or voted.score_range[1] == np.inf:  # no spread, or unbounded scores
        return 0.0
    weights = voted.weights  # (members, rows)
    mean_scores = voted.mean_of(lambda ballots: ballots.scores)  # (rows, classes)
    score_totals = np.einsum("mn,mnc->mc", weights, voted.scores)  # (members, classes)
    weight_totals = weights.sum(axis=1, keepdims=True).clip(TINY)
    member_bias = (score_totals - weights @ mean_scores) / weight_totals
    row_bias = (member_bias[:, truth] * may_vote).sum(axis=0) / may_vote.sum(axis=0)
    spread = max(mean_scores.std(axis=0).mean(), _TINY_SPREAD)
    return -row_bias.mean() / spread


def missed_rows_warning(
    truth: Array, weight: Array | None, rows: Array, classes: Array, scoring: Any
) -> str:
    """Return a warning if the scored `rows` miss most of a class or much weight, or "".

    `truth` and `weight` cover all rows. `truth` holds positions in `classes`, and -1
    for a row of weight zero.
    """
    class_sizes = np.bincount(truth[truth >= 0], minlength=len(classes))
    scored_sizes = np.bincount(truth[rows], minlength=len(classes))
    coverage = len(rows) / class_sizes.sum()
    # A class is missed if it is scored at less than half the overall rate.
    is_missed = scored_sizes / class_sizes < coverage / 2
    # A class can move a mean over rows by no more than its share of the rows.
    are_few = class_sizes[is_missed].sum() < _NEGLIGIBLE_SHARE * class_sizes.sum()
    if is_missed.any() and not (are_few and _is_mean_over_rows(scoring)):
        labels = classes.tolist()
        shortfalls = [
            f"{scored_sizes[i]} of {class_sizes[i]} for class {labels[i]!r}"
            for i in np.flatnonzero(is_missed)
        ]
        listed = short_listing(shortfalls)
        return f"Too few rows of some classes are ever out of bag: {listed}."
    if weight is not None:
        least_weight = _LEAST_WEIGHT_SCORED * coverage * weight.sum()
        if weight[rows].sum() < least_weight:
            return "Too few rows with a high sample_weight are ever out of bag."
    return ""


def _is_mean_over_rows(scoring: Any) -> bool:
    """Return True if `scoring` is known to count each row, not each class, equally."""
    averages_by_rows = str(scoring).endswith(("_micro", "_weighted"))
    return averages_by_rows or scoring in (None, "accuracy")


def rows_without_votes_warning(evidence: Evidence, weights: Array) -> str:
    """Return a warning ("" for none) if many rows have only voters of weight 0.

    `weights` has one weight per member.
    """
    vote_weights = evidence.ballots.weights  # (members, rows); 0 where no vote is cast
    has_vote = vote_weights[weights > 0].any(axis=0)
    share_without_votes = (~has_vote).mean()
    warning = (
        f"On {share_without_votes:.0%} of the rows, no member that got weight is "
        "out of bag."
    )
    return warning if share_without_votes > _MOST_WITHOUT_VOTES else ""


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
