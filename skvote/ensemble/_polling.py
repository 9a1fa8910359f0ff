"""Hold the elections for one X, in batches, so that memory stays bounded."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._ballots import Ballots, join
from .._count import Count
from .._data import n_rows, numeric_or_none, take_rows
from .._early_stop import find_winners
from .._ties import TieBreak
from .._typing import Array, Data
from ..combiners._base import Combiner
from ..combiners._counting import count_each
from ._panel import Members
from ._trees import make_panel

# With fewer rows, asking members in blocks costs more than stopping early saves.
_ROWS_WORTH_STOPPING = 64


class Polling:
    """Members and the samples to ask them about.

    `present`, of shape (n_members, n_samples), limits who votes on which sample.
    """

    def __init__(
        self,
        members: Members,
        X: Data,
        n_jobs: int | None,
        pairwise: bool,
        present: Array | None = None,
    ) -> None:
        self.panel = make_panel(members, X, n_jobs)
        self.X, self.pairwise, self.present = X, pairwise, present

    def ballots(self) -> Ballots:
        """Return all the ballots at once."""
        ballots = join(self.panel.each_batch(self._poll, self.X), axis=1)
        return self._with_features(ballots, slice(None))

    def one_sample(self, i: int) -> Ballots:
        """Poll a sample's batch again, since members may round by batch."""
        size = self.panel.batch_size(self.X)
        rows = slice(i - i % size, min(i - i % size + size, n_rows(self.X)))
        ballots = self._poll(self.panel.prepare(take_rows(self.X, rows)), rows)
        return self._with_features(ballots, rows)._take(np.array([i % size]))

    def count(self, combiners: Sequence[Combiner], ties: TieBreak) -> list[Count]:
        """Return the full count under each rule, from one poll."""
        batches = self.panel.each_batch(partial(self._count, combiners, ties), self.X)
        return [Count.concatenate(parts) for parts in zip(*batches, strict=True)]

    def winners(self, combiner: Combiner, ties: TieBreak) -> tuple[Array, Array]:
        """Return just the winning columns and the rejections."""
        batches = self.panel.each_batch(partial(self._winners, combiner, ties), self.X)
        winner, rejected = map(np.concatenate, zip(*batches, strict=True))
        return winner, rejected

    def _poll(self, batch: Data, rows: slice) -> Ballots:
        present = None if self.present is None else self.present[:, rows]
        return self.panel.poll(batch, present=present)

    def _with_features(self, ballots: Ballots, rows: slice) -> Ballots:
        features = None if self.pairwise else numeric_or_none(take_rows(self.X, rows))
        return ballots._set(features=features)

    def _count(
        self, combiners: Sequence[Combiner], ties: TieBreak, batch: Data, rows: slice
    ) -> list[Count]:
        ballots = self._poll(batch, rows)
        if any(combiner._needs_features for combiner in combiners):
            ballots = self._with_features(ballots, rows)
        return count_each(ballots, combiners, ties)

    def _winners(
        self, combiner: Combiner, ties: TieBreak, batch: Data, rows: slice
    ) -> tuple[Array, Array]:
        if combiner.early_stop is None or n_rows(self.X) < _ROWS_WORTH_STOPPING:
            [count] = self._count([combiner], ties, batch, rows)
            return count.winner, count.rejected
        n_samples = n_rows(batch)

        def poll(members: slice, open_rows: Array) -> Ballots:
            whole = len(open_rows) == n_samples
            return self.panel.poll(
                batch if whole else take_rows(batch, open_rows), members
            )

        return find_winners(poll, self.panel.members.weights, n_samples, combiner, ties)
