"""Get and count the ballots on one X in batches, so that memory stays bounded."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from math import ceil
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.utils import gen_even_slices

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.ballots import take_features
from .._ballots.operations import join_samples
from .._ballots.parts import Ids
from .._ballots.storage.base import cached_read_only
from .._election.stopping import AskMembers, find_winners
from .._utils.data import n_rows, numeric_or_none, take_rows
from .._utils.limits import check_memory_limit
from .._utils.parallel import parallel_map
from .._utils.types import ALL, Array, Data
from ..combiners._base import Combiner
from ..combiners._counting import count_ballots
from .members import Members
from .sources.base import BallotSource
from .sources.classifiers import ClassifierSource
from .sources.mixed import mixed_source
from .sources.networks import network_source
from .sources.trees import tree_source

T = TypeVar("T")

# With fewer rows, threads and early stopping cost more than they save.
_MANY_ROWS = 64


def source_for(
    members: Members, X: Data, has_absent_members: bool = False
) -> BallotSource:
    """Return the fastest ballot source that is exact for these members and X.

    `has_absent_members` is True if some members do not vote on some rows.
    """
    fast_source: BallotSource | None = mixed_source(members, X)
    if fast_source is None and not issparse(X):
        fast_source = tree_source(members, n_rows(X))
        if fast_source is None and not has_absent_members:
            fast_source = network_source(members, X)
    return fast_source or ClassifierSource(members)


class Batches:
    """Members, and the samples to ask them about, split into equal batches.

    `present`, of shape (n_members, n_samples), limits who votes on which sample.
    `n_jobs` has no say in the size of a batch, since members may round by batch.
    """

    def __init__(
        self,
        members: Members,
        X: Data,
        n_jobs: int | None,
        pairwise: bool,
        present: Array | None = None,
    ) -> None:
        self.source = source_for(members, X, present is not None)
        self.X, self.n_jobs, self.pairwise, self.present = X, n_jobs, pairwise, present
        n_batches = 1 if n_rows(X) == 1 else ceil(n_rows(X) / self.source.most_rows(X))
        if n_batches > 2:
            n_batches += -n_batches % 4  # equal shares for two or four workers
        self.size = ceil(n_rows(X) / n_batches)
        self.is_small = n_batches == 1 and self.size < _MANY_ROWS

    def ballots(self, rows: slice = ALL, ids: Ids | None = None) -> Ballots:
        """Return the ballots on a slice of rows, computed in whole batches."""
        start, stop, _ = rows.indices(n_rows(self.X))
        # Widen the slice to batch boundaries, since members may round by batch.
        first = start - start % self.size
        end = stop + -stop % self.size
        n_bytes = (stop - start) * self.source.bytes_per_sample
        what = f"Holding all members' ballots on {stop - start:,} samples"
        check_memory_limit(n_bytes, what, "Use fewer samples or members")
        parts = self._each(_Batch.ask, first, end)
        X, _ = _slice_rows(self.X, None, first, end)
        ids = ids and ids.take(slice(first, end))
        ballots = join_samples(parts, _Features(X, self.pairwise)(), ids)
        return ballots.take(slice(start - first, stop - first))

    def count(self, combiner: Combiner, ties: TieBreak) -> Outcome:
        """Return the outcome of asking every member about every sample."""
        return Outcome.concatenate(self._each(partial(_count, combiner, ties)))

    def winners(self, combiner: Combiner, ties: TieBreak) -> tuple[Array, Array]:
        """Return the winning columns and the rejections, stopping early if possible."""
        early_stop = None if self.is_small else combiner.early_stop
        if early_stop is None or (early_stop.slow and self.source.is_cheap):
            work = partial(_winners_by_full_count, combiner, ties)
        else:
            weights = self.source.members.weights
            work = partial(_winners_by_stopping, weights, combiner, ties)
        winner, rejected = map(np.concatenate, zip(*self._each(work), strict=True))
        return winner, rejected

    def map(self, work: Callable[[AskMembers, int], T]) -> list[T]:
        """Call `work(ask, n_rows)` for each batch; `ask` gets any members' ballots."""
        return self._each(lambda batch: work(batch.ask, batch.n_rows))

    def _each(
        self, work: Callable[["_Batch"], T], first: int = 0, end: int | None = None
    ) -> list[T]:
        """Apply `work` to each batch from row `first` to row `end`, in parallel.

        If there are more workers than batches, each batch also runs its members in
        parallel.
        """
        if self.is_small:
            return [work(_Batch(self.source, self.pairwise, 1, self.X, self.present))]
        starts = range(first, end or n_rows(self.X), self.size)
        n_available = effective_n_jobs(self.n_jobs)
        n_workers = min(len(starts), n_available)
        member_jobs = n_available // n_workers
        starts_by_worker = [
            starts[run] for run in gen_even_slices(len(starts), n_workers)
        ]
        data_by_worker = [
            _slice_rows(self.X, self.present, own_starts[0], own_starts[-1] + self.size)
            for own_starts in starts_by_worker
        ]
        make_batch = partial(_Batch, self.source, self.pairwise, member_jobs)
        work_through = partial(_work_through, work, make_batch, self.size)
        results = parallel_map(
            work_through, data_by_worker, self.n_jobs, prefer="threads"
        )
        return list(chain.from_iterable(results))


class _Features:
    """A callable that converts X to a numeric matrix on first use, and caches it."""

    def __init__(self, X: Data, pairwise: bool) -> None:
        self.X, self.pairwise = X, pairwise

    @cached_read_only
    def matrix(self) -> Any:
        return None if self.pairwise else numeric_or_none(self.X)

    def __call__(self) -> Any:
        return self.matrix


class _Batch:
    """Some rows, prepared once, about which any members can be asked."""

    def __init__(
        self, source: BallotSource, pairwise: bool, n_jobs: int, X: Data, present: Any
    ) -> None:
        self.source, self.n_jobs, self.present = source, n_jobs, present
        self.prepared, self.n_rows = source.prepare(X), n_rows(X)
        self.features = _Features(X, pairwise)

    def ask(self, members: slice = ALL, rows: Array | None = None) -> Ballots:
        """Return a slice of the members' ballots on `rows` (default: all rows)."""
        X = self.prepared
        features: Callable[[], Any] = self.features
        if rows is not None and len(rows) < self.n_rows:
            X = take_rows(X, rows)
            features = partial(take_features, features, rows)
        return self.source.ballots(X, members, self.present, self.n_jobs, features)


def _work_through(
    work: Callable[[_Batch], T],
    make_batch: Callable[..., _Batch],
    size: int,
    share: Any,
) -> list[T]:
    """Cut one worker's share of the rows into batches, and apply `work` to each."""
    X, present = share
    starts = range(0, n_rows(X), size)
    return [
        work(make_batch(*_slice_rows(X, present, start, start + size)))
        for start in starts
    ]


def _slice_rows(
    X: Data, present: Array | None, start: int, stop: int
) -> tuple[Data, Any]:
    """Return rows `start:stop` of X, and the same samples of the `present` mask."""
    if start == 0 and stop >= n_rows(X):
        return X, present
    rows = slice(start, min(stop, n_rows(X)))
    return take_rows(X, rows), None if present is None else present[:, rows]


def _count(combiner: Combiner, ties: TieBreak, batch: _Batch) -> Outcome:
    return count_ballots(batch.ask(), combiner, ties)


def _winners_by_full_count(
    combiner: Combiner, ties: TieBreak, batch: _Batch
) -> tuple[Array, Array]:
    outcome = _count(combiner, ties, batch)
    return outcome.winner, outcome.rejected


def _winners_by_stopping(
    weights: Array, combiner: Combiner, ties: TieBreak, batch: _Batch
) -> tuple[Array, Array]:
    return find_winners(batch.ask, batch.n_rows, weights, combiner, ties)
