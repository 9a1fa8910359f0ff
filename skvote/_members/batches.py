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
from .._ballots.joining import join_samples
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

    `has_absent_members` is True if some members do not vote on some rows. Networks are
    then asked in the usual way, which spares each the rows that it is absent from.
    """
    fast_source: BallotSource | None = mixed_source(members, X)
    if fast_source is None and not issparse(X):
        fast_source = tree_source(members, n_rows(X))
        if fast_source is None and not has_absent_members:
            fast_source = network_source(members, X)
    return fast_source or ClassifierSource(members)


class Batches:
    """Members, and the samples to ask them about, split into equal batches.

    `n_jobs` has no say in the size of a batch, since the rounding errors in a member's
    output may depend on which rows it gets together.
    """

    def __init__(
        self,
        members: Members,
        X: Data,
        n_jobs: int | None,
        pairwise: bool,
        present: Array | None = None,
    ) -> None:
        """Choose how to get the members' ballots, and how many rows go in a batch.

        `pairwise` says that X is a precomputed kernel, so its columns are not features.
        The mask `present`, (n_members, n_samples), limits who votes on which sample.
        """
        self.source = source_for(members, X, has_absent_members=present is not None)
        self.X, self.n_jobs, self.pairwise, self.present = X, n_jobs, pairwise, present
        n_samples = n_rows(X)
        # A single row needs no estimate of how many rows fit.
        n_batches = 1 if n_samples == 1 else ceil(n_samples / self.source.most_rows(X))
        if n_batches > 2:
            # Round up to a multiple of 4, so that two or four workers get equal shares.
            n_batches += -n_batches % 4
        self.batch_size = ceil(n_samples / n_batches)
        self.has_few_rows = n_batches == 1 and n_samples < _MANY_ROWS

    def ballots(self, rows: slice = ALL, ids: Ids | None = None) -> Ballots:
        """Return the ballots on a slice of rows; `ids` identifies all rows of X."""
        start, stop, _ = rows.indices(n_rows(self.X))
        n_bytes = (stop - start) * self.source.bytes_per_sample
        what = f"Holding all members' ballots on {stop - start:,} samples"
        check_memory_limit(n_bytes, what, "Use fewer samples or members")

        # Widen the slice to whole batches, so that a row always gets the same rounding.
        wide_start = start - start % self.batch_size
        wide_stop = stop + -stop % self.batch_size
        ballots_by_batch = self._run_on_batches(_Batch.ask, wide_start, wide_stop)
        wide_X, _ = _slice_rows(self.X, present=None, start=wide_start, stop=wide_stop)
        wide_ids = None if ids is None else ids.take(slice(wide_start, wide_stop))
        features = _LazyFeatures(wide_X, self.pairwise).matrix
        ballots = join_samples(ballots_by_batch, features, wide_ids)
        return ballots.take(slice(start - wide_start, stop - wide_start))

    def count(self, combiner: Combiner, ties: TieBreak) -> Outcome:
        """Return the outcome of asking every member about every sample."""
        outcomes = self._run_on_batches(partial(_count_batch, combiner, ties))
        return Outcome.concatenate(outcomes)

    def winners(self, combiner: Combiner, ties: TieBreak) -> tuple[Array, Array]:
        """Return each sample's winning class index, and whether it is rejected.

        Where it saves time, members are not asked about samples that are decided.
        """
        early_stop = None if self.has_few_rows else combiner.early_stop
        # A `slow` early stop spares few members, so it pays only if they are costly.
        if early_stop is None or (early_stop.slow and self.source.is_cheap):
            winners_of_batch = partial(_winners_by_full_count, combiner, ties)
        else:
            weights = self.source.members.weights
            winners_of_batch = partial(_winners_by_stopping, weights, combiner, ties)
        winners, rejections = zip(*self._run_on_batches(winners_of_batch), strict=True)
        return np.concatenate(winners), np.concatenate(rejections)

    def map(self, task: Callable[[AskMembers, int], T]) -> list[T]:
        """Call `task(ask, n_rows)` for each batch; `ask` gets any members' ballots."""
        return self._run_on_batches(lambda batch: task(batch.ask, batch.n_rows))

    def _run_on_batches(
        self, task: Callable[["_Batch"], T], start: int = 0, stop: int | None = None
    ) -> list[T]:
        """Return `task(batch)` for each batch in the rows `start:stop`, using threads.

        Each worker gets a share of consecutive batches. If there are more workers than
        batches, each batch also runs its members in parallel.
        """
        if self.has_few_rows:
            batch = _Batch(self.source, self.X, self.present, self.pairwise, n_jobs=1)
            return [task(batch)]
        batch_starts = range(start, stop or n_rows(self.X), self.batch_size)
        n_available = effective_n_jobs(self.n_jobs)
        n_workers = min(len(batch_starts), n_available)
        shares = []
        for own_batches in gen_even_slices(len(batch_starts), n_workers):
            own_starts = batch_starts[own_batches]
            own_stop = own_starts[-1] + self.batch_size
            shares.append(_slice_rows(self.X, self.present, own_starts[0], own_stop))
        jobs_per_batch = n_available // n_workers
        make_batch = partial(
            _Batch, self.source, pairwise=self.pairwise, n_jobs=jobs_per_batch
        )
        run_on_share = partial(_run_on_share, task, make_batch, self.batch_size)
        results = parallel_map(run_on_share, shares, self.n_jobs, prefer="threads")
        return list(chain.from_iterable(results))


class _LazyFeatures:
    """A callable that gives X as a numeric matrix, for the combiners that read it.

    It converts X on first use. It gives None if X is a kernel, or is not numeric.
    """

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
        self,
        source: BallotSource,
        X: Data,
        present: Array | None,
        pairwise: bool,
        n_jobs: int,
    ) -> None:
        """Convert and validate the batch's rows X, once for all members.

        `present` marks who votes on which row, and `pairwise` that X is a kernel.
        """
        self.source, self.n_jobs, self.present = source, n_jobs, present
        self.prepared_X, self.n_rows = source.prepare(X), n_rows(X)
        self.get_features = _LazyFeatures(X, pairwise)

    def ask(self, members: slice = ALL, rows: Array | None = None) -> Ballots:
        """Return the ballots of a slice of `members` on the sorted `rows`; None is all.

        A batch with a `present` mask must be asked about all members and all rows.
        """
        X = self.prepared_X
        # Some combiners read the rows' features, so the ballots can supply them.
        get_features: Callable[[], Any] = self.get_features
        if rows is not None and len(rows) < self.n_rows:  # avoid a copy of all rows
            X = take_rows(X, rows)
            get_features = partial(take_features, get_features, rows)
        return self.source.ballots(X, members, self.present, self.n_jobs, get_features)


def _run_on_share(
    task: Callable[[_Batch], T],
    make_batch: Callable[[Data, Array | None], _Batch],
    batch_size: int,
    share: tuple[Data, Array | None],
) -> list[T]:
    """Cut one worker's share of the rows into batches, and apply `task` to each.

    `share` has those rows of X, and the mask of which members vote on them.
    """
    X, present = share
    return [
        task(make_batch(*_slice_rows(X, present, start, start + batch_size)))
        for start in range(0, n_rows(X), batch_size)
    ]


def _slice_rows(
    X: Data, present: Array | None, start: int, stop: int
) -> tuple[Data, Array | None]:
    """Return rows `start:stop` of X, and the same samples of the `present` mask."""
    if start == 0 and stop >= n_rows(X):
        return X, present
    rows = slice(start, min(stop, n_rows(X)))
    return take_rows(X, rows), None if present is None else present[:, rows]


def _count_batch(combiner: Combiner, ties: TieBreak, batch: _Batch) -> Outcome:
    return count_ballots(batch.ask(), combiner, ties)


def _winners_by_full_count(
    combiner: Combiner, ties: TieBreak, batch: _Batch
) -> tuple[Array, Array]:
    outcome = _count_batch(combiner, ties, batch)
    return outcome.winner, outcome.rejected


def _winners_by_stopping(
    weights: Array, combiner: Combiner, ties: TieBreak, batch: _Batch
) -> tuple[Array, Array]:
    return find_winners(batch.ask, batch.n_rows, weights, combiner, ties)
