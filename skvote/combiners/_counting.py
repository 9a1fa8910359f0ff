"""Put ballots to combiners, a chunk at a time."""

from collections.abc import Sequence

import numpy as np

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.operations import in_chunks
from ._base import Combiner, contains_rule, is_built_in
from ._fixed.duels import CondorcetCount
from ._fixed.first_choices import Plurality

_MANY_CLASSES = 64


def count_ballots(ballots: Ballots, combiner: Combiner, ties: TieBreak) -> Outcome:
    """Count any number of samples, in bounded memory."""
    return count_each(ballots, [combiner], ties)[0]


def count_each(
    ballots: Ballots, combiners: Sequence[Combiner], ties: TieBreak
) -> list[Outcome]:
    """Return one outcome per combiner, processing the samples in chunks.

    The combiners share each chunk's cached arrays. Samples without votes are rejected.
    """
    _, n_samples, n_classes = ballots.shape
    if not ballots.total_weight.all():
        rows_with_votes = np.flatnonzero(ballots.total_weight)
        outcomes = [Outcome.void(n_samples, n_classes) for _ in combiners]
        if len(rows_with_votes):
            counted = count_each(ballots.take(rows_with_votes), combiners, ties)
            for outcome, counted_outcome in zip(outcomes, counted, strict=True):
                outcome.overrule(rows_with_votes, counted_outcome)  # in place
        return outcomes
    if n_classes == 1:  # no duel or elimination is possible
        combiners = [Plurality()] * len(combiners)
    # With many classes, reserving memory for pairwise tables makes the chunks very
    # small, so reserve it only if a combiner may need it.
    has_few_classes = n_classes < _MANY_CLASSES
    room_for_duels = has_few_classes or any(map(may_need_pairwise_table, combiners))
    outcomes_by_chunk = [
        [combiner.hold_elections(chunk, ties) for combiner in combiners]
        for chunk in in_chunks(ballots, room_for_duels)
    ]
    outcomes_by_combiner = zip(*outcomes_by_chunk, strict=True)
    return [Outcome.concatenate(parts) for parts in outcomes_by_combiner]


def may_need_pairwise_table(combiner: Combiner) -> bool:
    """Return True if a count may need a table of all pairs of classes."""
    return contains_rule(combiner, CondorcetCount) or not is_built_in(combiner)
