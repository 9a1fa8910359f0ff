"""The interface of a source of ballots."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import prod
from typing import Any

from scipy.sparse import issparse

from ..._ballots import Ballots
from ..._ballots.ballots import without_nan
from ..._ballots.facts import MemberFacts
from ..._ballots.parts import BallotParts
from ..._ballots.storage.base import Storage
from ..._utils.data import rows_within_memory
from ..._utils.types import ALL, Array, Data
from ..members import Members

BATCH_BYTES = 32 * 2**20
# A batch this long dwarfs the input checks that a member repeats on every call. A
# longer one would only enlarge the member's own temporary arrays.
_MOST_ROWS = 4096
# Counting a row takes about this many arrays as long as a ballot.
_TALLIES = 8


class BallotSource(ABC):
    """Turns rows of X into members' ballots. Every kind gives the same results."""

    tensors_per_batch = 1
    is_cheap = False  # whether asking a member costs about as little as counting
    # How the members are asked; "auto" if that would come to the same.
    response_method = "auto"
    with_margins: tuple[Any, ...] = ()  # as in `MemberFacts`

    def __init__(self, members: Members) -> None:
        self.members = members

    @abstractmethod
    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Return the outputs of the members `which` on prepared X, and who voted.

        The mask `present`, of shape (n_members, n_samples), marks which member votes on
        which row; None means all. In the returned mask, a member is also absent from
        the rows that it rejected.
        """

    def prepare(self, X: Data) -> Data:
        """Convert and validate a batch once, on behalf of all members."""
        return X

    @property
    def bytes_per_sample(self) -> int:
        """The memory used by all members' ballots and weights for one sample."""
        n_floats = self.tensors_per_batch * len(self.members.classes) + 1
        return 8 * len(self.members.names) * n_floats

    def most_rows(self, X: Data) -> int:
        """Return how many rows of X fit in one batch."""
        n_arrays = len(self.members.names) * self.tensors_per_batch + _TALLIES
        n_floats_per_row = n_arrays * len(self.members.classes)
        if len(getattr(X, "shape", ())) > 1 and not issparse(X):
            n_floats_per_row = max(n_floats_per_row, prod(X.shape[1:]))
        return min(_MOST_ROWS, rows_within_memory(BATCH_BYTES, 8 * n_floats_per_row))

    def ballots(
        self,
        X: Data,
        which: slice = ALL,
        present: Array | None = None,
        n_jobs: int = 1,
        features: Callable[[], Any] = lambda: None,
    ) -> Ballots:
        """Return the output of `read` as Ballots, with member names and weights."""
        storage, present = self.read(X, which, present, n_jobs)
        members = self.members
        weights = members.weights[which, None] * (1 if present is None else present)
        classes = members.classes.view()
        names = members.names[which]
        facts = MemberFacts(
            are_named=members.are_named,
            are_in_an_ensemble=True,
            response_method=self.response_method,
            are_interchangeable=members.are_interchangeable,
            kinds=members.kinds,
            with_margins=self.with_margins,
        )
        parts = BallotParts(storage, classes, names, weights, features, None, facts)
        return Ballots(without_nan(parts))
