"""Hold elections in which each sample has its own candidates."""

from typing import Any, NamedTuple, cast

import numpy as np

from .._ballots import TieBreak
from .._ballots.candidates import Contest, contests_of
from .._ballots.read import read_candidate_lists, read_long_table, scaled_scores
from .._utils.checks import check_integer
from .._utils.types import Array
from ..combiners._base import Combiner, check_settings_and_reject_label
from ..combiners._counting import count_ballots
from ..combiners._names import get_fixed_rule
from ..combiners._trained.base import TrainedCombiner
from ..combiners._wrappers.by_trust import (
    learnt_member_weights,
    weights_apply_to_new_labels,
)
from .ranking import rank_classes


def fuse(
    table: Any,
    *,
    sample: Any,
    member: Any,
    label: Any,
    rank: Any = None,
    score: Any = None,
    combiner: Combiner | str = "rrf",
    weights: Any = None,
    top: int | None = None,
    scale: str | None = None,
    missing: Any = None,
    match: str | None = None,
) -> Any:
    """Merge members' lists, such as search results or free answers, sample by sample.

    A sample's candidates are the labels that its members list. Those that a member
    does not list come last on its ballot, with confidence 0. Ties go to the label
    that sorts first, so the order of the table's rows does not matter.

    Unlisted candidates get nothing under "rrf" and "sum", and under "borda" they share
    the points that are left. A member may list a candidate only once for a sample. One
    sample takes room for its members times its candidates.

    Parameters
    ----------
    table : pandas, polars or pyarrow frame
        One row for each candidate that a member lists for a sample. A row without
        a label is no vote.
    sample : column name or list of them
        The samples' ids.
    member : column name or list of them
        Who lists the candidate.
    label : column name or list of them
        The candidate.
    rank : column name, default=None
        Lower is better. Only the order counts, and equal ranks are level. A rule
        that needs confidences gets each candidate's share of its list's Borda points,
        which favours short lists.
    score : column name, default=None
        Or else scores: higher is better. With neither, a member's rows are all level
        in first place.
    combiner : Combiner or str, default="rrf"
        Any fixed rule. It sees a sample's candidates as the classes 0, 1, 2 and so on.
        A trained `Blend`, `EnsembleSelection` or `DawidSkene` stands for the sum rule
        under its learnt weights.
    weights : dict, default=None
        Each member's weight, by name. A member with weight 0 is absent.
    top : int, default=None
        The most candidates to return for a sample; by default all.
    scale : {"minmax", "raw"}, default=None
        For a rule that uses the scores, and not just their order: "minmax" stretches
        each list from 0 to 1, and "raw" counts them as they are.
    missing : list, default=None
        Labels that mean no vote, as in `Ballots.from_table`.
    match : {"loose", "exact"}, default=None
        As in `Ballots`. Spelling variants are compared only within a sample.

    Returns
    -------
    frame of the same kind
        The sample and label columns, "place" from 1, and "support", which sums to 1
        over all of a sample's candidates. It is sorted by sample and place. A sample
        that has no vote, or that the rule rejects, has one row, with a null label and
        support 0.

    Examples
    --------
    >>> import pandas as pd
    >>> from skvote import fuse
    >>> answers = pd.DataFrame(
    ...     {"q": 1, "model": ["a", "b", "c"], "answer": ["Oslo", "Bergen", "Oslo"]}
    ... )
    >>> fuse(answers, sample="q", member="model", label="answer", combiner="plurality")
       q  answer  place   support
    0  1    Oslo      1  0.666667
    1  1  Bergen      2  0.333333
    """
    has_learnt_weights = weights_apply_to_new_labels(combiner)
    fixed_rule = get_fixed_rule("sum" if has_learnt_weights else combiner, "combiner")
    if top is not None:
        check_integer(top, "top", 1)
    long_table = read_long_table(table, sample, member, label, missing, match)
    lists = read_candidate_lists(long_table, rank, score, weights, missing, match)
    if has_learnt_weights:
        combiner = cast(TrainedCombiner, combiner)
        learnt_weights = learnt_member_weights(combiner, lists.names)
        lists = lists._replace(weight=lists.weight * learnt_weights[lists.member])
    if not len(lists.row):  # nobody voted, so there are no candidates to rank
        no_integers, no_floats = lists.row, lists.preference  # both are empty
        return lists.frame(no_integers, no_integers, no_floats)
    scores, scale_error = (None, None) if score is None else scaled_scores(lists, scale)
    contests = contests_of(lists, scores, scale_error)
    by_batch = [_best_candidates(contest, fixed_rule, top) for contest in contests]
    votes, places, support = map(np.concatenate, zip(*by_batch, strict=True))
    return lists.frame(votes, places, support)


class _RankedCandidates(NamedTuple):
    """Rows for the result of `fuse`, as flat arrays with one value per candidate."""

    vote: Array  # the index in the members' lists of one vote for the candidate
    place: Array  # from 1
    support: Array


def _best_candidates(
    contest: Contest, rule: Combiner, top: int | None
) -> _RankedCandidates:
    """Count a batch, and return the `top` candidates of each sample not rejected.

    A candidate is given as the index of one vote for it, which leads to its label.
    """
    ballots = contest.ballots
    ties = TieBreak()
    check_settings_and_reject_label(rule, ballots.classes, reject_label="auto")
    outcome = count_ballots(ballots, rule, ties)
    accepted = np.flatnonzero(~outcome.rejected)
    # Candidate indices, best first: shape (n_accepted, n_places).
    best = rank_classes(ballots, rule, ties, outcome.winner)[accepted, :top]
    n_accepted, n_places = best.shape
    cells = accepted[:, None], best
    return _RankedCandidates(
        vote=contest.candidate_votes[cells].ravel(),
        place=np.tile(np.arange(1, n_places + 1), n_accepted),
        support=outcome.support[cells].ravel(),
    )
