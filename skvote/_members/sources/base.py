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
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import ALL, Array, Data
from ..members import Members

BATCH_BYTES = 32 * 2**20
# A batch this long dwarfs the input checks that a member repeats on every call. A
# longer one would only enlarge the member's own temporary arrays.
_MOST_ROWS = 4096
# Counting a row takes about this many arrays as long as a ballot.
_COUNTING_ARRAYS = 8


class BallotSource(ABC):
    """Turns rows of X into members' ballots. Every kind gives the same results."""

    # How many arrays of shape (n_members, n_rows, n_classes) a batch needs.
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
        n_floats = self.tensors_per_batch * len(self.members.classes) + 1  # a weight
        return FLOAT64_BYTES * len(self.members.names) * n_floats

    def most_rows(self, X: Data) -> int:
        """Return how many rows of X fit in one batch, with their ballots and counts."""
        n_ballots = len(self.members.names) * self.tensors_per_batch
        floats_per_row = (n_ballots + _COUNTING_ARRAYS) * len(self.members.classes)
        is_dense_array = len(getattr(X, "shape", ())) > 1 and not issparse(X)
        if is_dense_array:  # each member gets a copy, which may outweigh the ballots
            floats_per_row = max(floats_per_row, prod(X.shape[1:]))
        n_that_fit = rows_within_memory(BATCH_BYTES, FLOAT64_BYTES * floats_per_row)
        return min(_MOST_ROWS, n_that_fit)

    def ballots(
        self,
        X: Data,
        which: slice = ALL,
        present: Array | None = None,
        n_jobs: int = 1,
        get_features: Callable[[], Any] = lambda: None,
    ) -> Ballots:
        """Return the ballots of the members `which` on the prepared X.

        Where the (n_members, n_samples) mask `present` is False, a ballot has weight 0.
        `get_features` gives X as a numeric matrix, in case a combiner reads it.
        """
        storage, present = self.read(X, which, present, n_jobs)
        members = self.members
        weights = members.weights[which, None] * (1 if present is None else present)
        classes = members.classes.view()  # the ballots make their array read-only
        names = members.names[which]
        facts = MemberFacts(
            are_named=members.are_named,
            are_in_an_ensemble=True,
            response_method=self.response_method,
            are_interchangeable=members.are_interchangeable,
            kinds=members.kinds,
            with_margins=self.with_margins,
        )
        parts = BallotParts(
            storage, classes, names, weights, get_features, member_facts=facts
        )
        return Ballots(without_nan(parts))
