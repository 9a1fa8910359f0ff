"""Poll the fitted members of an ensemble, a batch of rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import ceil
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.utils import gen_batches, gen_even_slices

from .._arrays import rows_within
from .._ballots import ALL, Ballots
from .._data import n_rows, take_rows
from .._parallel import run_each
from .._scores import Answer, ScoreSheet
from .._typing import Array, Data, Estimator, Index
from .._voter import Voter

T = TypeVar("T")

BATCH_BYTES = 32 * 2**20
# Enough rows to dwarf the checks that a member repeats on every call, and few
# enough to keep its temporaries small, which no budget here can see.
_MOST_ROWS = 4096
# Counting a row takes about this many arrays as long as a ballot.
_TALLIES = 8
# With fewer rows than this, starting threads costs more than it gains.
_ROWS_WORTH_THREADS = 64


@dataclass(frozen=True)
class Members:
    """Fitted estimators, and what it takes to hear their votes."""

    estimators: Sequence[Estimator]
    names: Sequence[str]
    features: Sequence[Array | None]  # None: every column
    classes: Array
    weights: Array
    response_method: str


class Panel:
    """Polls any classifiers."""

    def __init__(self, members: Members, n_jobs: int | None) -> None:
        self.members, self.n_jobs = members, n_jobs
        self._names = np.array(members.names, dtype=object)
        self._member_jobs = 1  # more only while batches leave workers idle
        self._prepare_members()

    def _prepare_members(self) -> None:
        members = self.members
        self._voters = [
            Voter(name, estimator, features, members.classes, members.response_method)
            for name, estimator, features in zip(
                members.names, members.estimators, members.features, strict=True
            )
        ]

    def batch_size(self, X: Data) -> int:
        """Return how many rows to poll at once. `n_jobs` has no say in this."""
        n_batches = ceil(n_rows(X) / self._most_rows(X))
        if n_batches > 2:
            n_batches += -n_batches % 4  # equal shares for two or four workers
        return ceil(n_rows(X) / n_batches)

    def _most_rows(self, X: Data) -> int:
        # Margins are stored next to their softmax.
        margins = any(voter.method == "decision_function" for voter in self._voters)
        n_arrays = len(self._names) * (2 if margins else 1) + _TALLIES
        per_row = n_arrays * len(self.members.classes)
        if len(getattr(X, "shape", ())) > 1 and not issparse(X):
            per_row = max(per_row, int(np.prod(X.shape[1:])))
        return min(_MOST_ROWS, rows_within(BATCH_BYTES, 8 * per_row))

    def prepare(self, X: Data) -> Data:
        """Do to a batch whatever all members would otherwise each do."""
        return X

    def each_batch(self, work: Callable[[Data, slice], T], X: Data) -> list[T]:
        """Return `work(prepared batch, its rows)` for every batch of X.

        Each worker takes a run of batches: threads, unless joblib is told otherwise.
        If each batch can have several workers, those share out the members.
        """
        batches = list(gen_batches(n_rows(X), self.batch_size(X)))
        n_available = effective_n_jobs(self.n_jobs)
        n_workers = min(len(batches), n_available)
        if n_rows(X) >= _ROWS_WORTH_THREADS:
            self._member_jobs = n_available // n_workers
        runs = [batches[run] for run in gen_even_slices(len(batches), n_workers)]
        spans = [(_span(X, run[0].start, run[-1].stop), run) for run in runs]
        work_through = partial(self._work_through, work)
        done = run_each(work_through, spans, self.n_jobs, prefer="threads")
        return list(chain.from_iterable(done))

    def _work_through(
        self, work: Callable[[Data, slice], T], span: tuple[Data, list[slice]]
    ) -> list[T]:
        X, batches = span
        offset = batches[0].start
        return [
            work(self.prepare(_span(X, rows.start - offset, rows.stop - offset)), rows)
            for rows in batches
        ]

    def poll(
        self, X: Data, members: slice = ALL, present: Array | None = None
    ) -> Ballots:
        """Return some members' ballots on prepared rows.

        `present`, of shape (n_members, n_samples), says whom to ask about which.
        """
        voters = self._voters[members]
        asked: dict[int, Index] = dict.fromkeys(range(len(voters)), ALL)
        if present is not None:
            asked = {i: np.flatnonzero(present[i]) for i in asked if present[i].any()}
        questions = [(voters[i], rows) for i, rows in asked.items()]
        answers = run_each(partial(_ask, X), questions, self._member_jobs, "threads")
        sheet = ScoreSheet(len(voters), n_rows(X), self.members.classes)
        for (i, rows), answer in zip(asked.items(), answers, strict=True):
            sheet.enter(i, answer, rows)
        fields = self._fields(members, present)
        return object.__new__(Ballots)._fill(sheet.scores, sheet.order, **fields)

    def _fields(self, members: slice, present: Array | None) -> dict[str, Any]:
        weights = self.members.weights[members, None]
        return {
            "classes": self.members.classes.view(),
            "features": None,
            "_members": self._names[members],
            "_weights": weights if present is None else weights * present,
        }


def _ask(X: Data, question: tuple[Voter, Index]) -> Answer:
    voter, rows = question
    return voter.ask(X if isinstance(rows, slice) else take_rows(X, rows))


def _span(X: Data, start: int, stop: int) -> Data:
    return X if stop - start == n_rows(X) else take_rows(X, slice(start, stop))
