"""Hold elections in which each sample has its own candidates."""

from typing import Any

import numpy as np

from .._ballots import Ballots, TieBreak
from .._ballots.candidates import Contest, contests_of
from .._ballots.read.lists import Lists, read_lists
from .._ballots.read.table import TableRoles
from .._utils.checks import check_integer, warn
from .._utils.types import Array
from ..combiners._base import Combiner, check_rule
from ..combiners._counting import count_ballots, needs_one_scale
from ..combiners._names import get_fixed_rule
from .ranking import rank_classes

# Members whose best scores are this many times apart are not on one scale.
_SCALES_APART = 5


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
) -> Any:
    """Merge members' lists, such as search results or free answers, sample by sample.

    A sample's candidates are the labels that its members list. Those that a member
    does not list come last on its ballot, with confidence 0. Ties go to the label
    that sorts first, so the order of the table's rows does not matter.

    Parameters
    ----------
    table : pandas or polars DataFrame
        One row for each candidate that a member lists for a sample. A row without
        a label is no vote.
    sample : column name or list of them
        The samples' ids.
    member : column name
        Who lists the candidate.
    label : column name
        The candidate.
    rank : column name, default=None
        Lower is better. Only the order counts, and equal ranks are level. A rule
        that needs confidences gets each candidate's share of its list's Borda points,
        which favours short lists.
    score : column name, default=None
        Or else scores, used as given: higher is better. With neither, a member's rows
        are all level in first place.
    combiner : Combiner or str, default="rrf"
        Any fixed rule. It sees a sample's candidates as the classes 0, 1, 2 and so on.
    weights : dict, default=None
        Each member's weight, by name. A member with weight 0 is absent.
    top : int, default=None
        The most candidates to return for a sample; by default all.

    Returns
    -------
    pandas.DataFrame
        The sample and label columns, "place" from 1, and "support", which sums to 1
        over all of a sample's candidates. It is sorted by sample and place. A sample
        that has no vote, or that the rule rejects, has no rows.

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
    rule = get_fixed_rule(combiner, "combiner")
    if top is not None:
        check_integer(top, "top", 1)
    lists = read_lists(table, TableRoles(sample, member, label), rank, score, weights)
    if taken := {"place", "support"} & {*lists.ids, label}:
        raise ValueError(
            f"The result has its own column {taken.pop()!r}; rename yours."
        )
    if score is not None:
        _refuse_negative_confidences(lists, rule)
        if needs_one_scale(rule):
            _warn_of_scales(lists)
    counted = [_count(c, rule, top) for c in contests_of(lists, score is not None)]
    samples, labels, places, support = map(np.concatenate, zip(*counted, strict=True))
    rows = np.argsort(samples, kind="stable")
    fused = lists.ids.iloc[samples[rows]].reset_index(drop=True)
    fused[label] = lists.labels[labels[rows]]
    return fused.assign(place=places[rows], support=support[rows])


def _count(contest: Contest, rule: Combiner, top: int | None) -> list[Array]:
    """Return the sample, label, place and support of each candidate that is kept."""
    ballots, ties = contest.ballots, TieBreak()
    check_rule(rule, ballots.classes, "auto")
    outcome = count_ballots(ballots, rule, ties)
    rows = np.flatnonzero(~outcome.rejected)[:, None]
    best = rank_classes(ballots, rule, ties, outcome.winner)[rows[:, 0], :top]
    places = np.arange(1, best.shape[1] + 1)
    found = contest.samples[rows], contest.labels[rows, best], places
    return [a.ravel() for a in np.broadcast_arrays(*found, outcome.support[rows, best])]


def _refuse_negative_confidences(lists: Lists, rule: Combiner) -> None:
    """Refuse what the rule would, but name the user's member and label."""
    if lists.merit[lowest := int(lists.merit.argmin())] >= 0:
        return
    # The two members disagree, so that any fallback gets to count as well.
    probe = Ballots([[[-1.0, -2.0]], [[-2.0, -1.0]]])
    check_rule(rule, probe.classes, "auto")
    try:
        count_ballots(probe, rule, TieBreak())
    except ValueError as error:
        raise ValueError(
            f"{rule!r} needs confidences, but there is a negative score: "
            f"{lists.describe(lowest)}. Rescale the scores, or use a rule that needs "
            "only their order, such as 'rrf'."
        ) from error


def _warn_of_scales(lists: Lists) -> None:
    """Warn of scores that drown the others, unless the weights make up for that."""
    peaks = np.zeros((2, len(lists.names)))
    plain, weighted = peaks
    np.maximum.at(plain, lists.member, lists.merit)
    np.maximum.at(weighted, lists.member, lists.merit * lists.weight)
    lowest = peaks.min(axis=1, where=peaks > 0, initial=np.inf)
    if plain.max() > 1 and (peaks.max(axis=1) > _SCALES_APART * lowest).all():
        warn(
            f"The scores of member {lists.names[weighted.argmax()]!r} are much higher "
            "than others'. They are counted as given, so it outweighs those. Put all "
            "on one scale, or use 'rrf'."
        )
