"""Store votes for single labels as a sparse matrix, with gaps where there are none."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from ..._utils.limits import check_working_memory
from ..._utils.types import Array, Index
from ..kernels import ascending_places, longer_axis_inside
from ..points import Points, confidences, first_choices
from .base import Storage, cached_read_only

_ADVICE = "Use vote, which counts in chunks, or take fewer samples"


class LabelStorage(Storage):
    """``votes[i, m * n_classes + c]`` is the share of member m's vote on i for c.

    Its size grows with the votes cast. Only chunks are ever written out in full.
    """

    chunk_bytes = 8 * 2**20

    def __init__(self, votes: csr_array, n_classes: int) -> None:
        self.votes = votes
        self.score_range = (0.0, 1.0)
        self.shape = (votes.shape[1] // n_classes, votes.shape[0], n_classes)

    @classmethod
    def of_votes(cls, member: Array, sample: Array, label: Array, shape: Any) -> Self:
        """Build storage from the member, sample and class index of each vote.

        A member's repeated votes on one sample are scaled to sum to 1.
        """
        n_members, n_samples, n_classes = shape
        n_columns = n_members * n_classes
        column = member.astype(np.int32 if n_columns < 2**31 else np.int64) * n_classes
        column += label
        votes = csr_array(
            (np.ones(len(label)), (sample, column)), (n_samples, n_columns)
        )
        # A row lists its votes by member, so those of one ballot are neighbours.
        is_ballot_start = np.diff(votes.indices // n_classes, prepend=-1) != 0
        is_ballot_start[votes.indptr[:-1][np.diff(votes.indptr) > 0]] = True
        if is_ballot_start.sum() < len(label):
            ballot_of_entry = is_ballot_start.cumsum() - 1
            votes.data /= np.bincount(ballot_of_entry, votes.data)[ballot_of_entry]
        return cls(votes, n_classes)

    def positions(self) -> tuple[Array, Array, Array]:
        """Return the member, the sample and the class of each stored share."""
        member, label = np.divmod(self.votes.indices, self.shape[2])
        sample = np.repeat(np.arange(self.shape[1]), np.diff(self.votes.indptr))
        return member, sample, label

    def weighted_shares(self, weights: Array) -> Array:
        """Return the stored shares times the weights of the members who cast them."""
        member, sample, _ = self.positions()
        weights = np.broadcast_to(weights, self.shape[:2])
        return self.votes.data * weights[member, sample]

    @cached_read_only
    def scores(self) -> Array:
        check_working_memory(
            self.shape, "Writing out every score of these ballots", _ADVICE
        )
        scores = np.zeros(self.shape)
        scores[self.positions()] = self.votes.data
        return scores

    @cached_read_only
    def first_choices(self) -> Array:
        return self.scores

    @cached_read_only
    def places(self) -> Array:
        return ascending_places(self.scores)

    @cached_read_only
    def sort_keys(self) -> Array:
        return longer_axis_inside(self.scores)

    def weights_present(self, weights: Array) -> Array:
        check_working_memory(
            self.shape[:2], "Writing out every member's weights", _ADVICE
        )
        present = np.zeros(self.shape[:2], dtype=bool)
        present[self.positions()[:2]] = True
        return weights if present.all() else weights * present

    def total_weight(self, weights: Array) -> Array:
        sample = self.positions()[1]
        return np.bincount(sample, self.weighted_shares(weights), self.shape[1])

    def total_of(self, points: Points, ballots: Any) -> Array:
        """Total the points, directly from the sparse votes where possible."""
        if points not in (first_choices, confidences):
            return super().total_of(points, ballots)
        _, sample, label = self.positions()
        _, n_samples, n_classes = self.shape
        weighted_votes = self.weighted_shares(ballots._parts.weights)
        totals = np.bincount(
            sample * n_classes + label, weighted_votes, n_samples * n_classes
        )
        return totals.reshape(n_samples, n_classes).astype(np.float64, copy=False)

    def chunks(self, duels: bool = False) -> list[slice]:
        advice = "Check that the labels are classes, or count fewer samples at once"
        what = "The support for {} samples and {} classes".format(*self.shape[1:])
        check_working_memory(self.shape[1:], what, advice)
        return super().chunks(duels)

    def take(self, index: Index, axis: int) -> Self:
        n_members, _, n_classes = self.shape
        if axis:
            return type(self)(self.votes[index], n_classes)
        columns = np.arange(n_members)[index, None] * n_classes + np.arange(n_classes)
        return type(self)(self.votes[:, columns.ravel()], n_classes)

    def join(self, others: Sequence[Self], axis: int) -> Self:
        stack = vstack if axis else hstack
        votes = stack([part.votes for part in (self, *others)], "csr")
        return type(self)(votes, self.shape[2])

    def packed(self) -> Self:
        """Renumber each sample's voters from 0, leaving out absent members."""
        member, sample, label = self.positions()
        ballot = np.unique(sample * self.shape[0] + member, return_inverse=True)[1]
        first_ballot = np.full(self.shape[1], len(ballot))
        np.minimum.at(first_ballot, sample, ballot)
        voter_index = (
            ballot - first_ballot[sample]
        )  # the voter's number within its sample
        n_classes = self.shape[2]
        entries = self.votes.data, (sample, voter_index * n_classes + label)
        shape = self.shape[1], (voter_index.max(initial=0) + 1) * n_classes
        return type(self)(csr_array(entries, shape), n_classes)

    def spread_out(self, members: Array, classes: Array, shape: Any) -> Self:
        """Return storage of `shape`, with members and classes at the given indices."""
        member, sample, label = self.positions()
        entries = self.votes.data, (sample, members[member] * shape[2] + classes[label])
        return type(self)(csr_array(entries, (shape[1], shape[0] * shape[2])), shape[2])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.votes, self.shape[2])
