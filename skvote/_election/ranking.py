"""Put all the classes in a rule's own order."""

import numpy as np

from .._ballots import Ballots, TieBreak
from .._ballots.operations import in_chunks
from .._ballots.ties import dense_ranks
from .._utils.types import Array
from ..combiners._base import Combiner, ranking_scores
from ..combiners._counting import may_hold_duels
from ..combiners._trained.base import align_to_training


def rank_classes(
    ballots: Ballots, combiner: Combiner, ties: TieBreak, winner: Array
) -> Array:
    """Return each sample's class indices: the winner, then the rest in rule order."""
    if ballots.shape[2] == 1:
        return winner[:, None]
    orders = []
    start = 0
    for chunk in in_chunks(ballots, may_hold_duels(combiner)):
        chunk = align_to_training(combiner, chunk)
        rows = np.arange(chunk.shape[1])
        places = dense_ranks(ranking_scores(combiner, chunk, ties))
        # Level -1 sorts the winner before every other class.
        places[rows, winner[start + rows]] = -1
        orders.append(ties.sort(places, chunk))
        start += len(rows)
    return np.concatenate(orders)
