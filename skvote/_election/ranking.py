"""Put all the classes in a rule's own order."""

import numpy as np

from .._ballots import Ballots, TieBreak
from .._ballots.operations import in_chunks
from .._ballots.ties import dense_ranks
from .._utils.types import Array
from ..combiners._base import Combiner, ranking_scores
from ..combiners._counting import may_need_pairwise_table
from ..combiners._trained.base import align_to_training


def rank_classes(
    ballots: Ballots, combiner: Combiner, ties: TieBreak, winner: Array
) -> Array:
    """Return each sample's class indices from best to worst, as `combiner` ranks them.

    `winner` holds the class index that won each sample, which always comes first.
    """
    if ballots.shape[2] == 1:  # a lone class wins without a count
        return winner[:, None]
    by_chunk = []
    start = 0
    for chunk in in_chunks(ballots, duels=may_need_pairwise_table(combiner)):
        chunk = align_to_training(combiner, chunk)
        rows = np.arange(chunk.shape[1])
        ranks = dense_ranks(ranking_scores(combiner, chunk, ties))
        # Ranks start at 0, so -1 sorts the winner before every other class.
        ranks[rows, winner[start + rows]] = -1
        by_chunk.append(ties.sort(ranks, chunk))
        start += len(rows)
    return np.concatenate(by_chunk)
