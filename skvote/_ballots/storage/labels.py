"""Store votes for single labels as a sparse matrix, which omits missing votes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from ..._utils.limits import check_working_memory
from ..._utils.types import Array, Index
from ..kernels import ascending_places, with_fast_layout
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
    def from_votes(cls, member: Array, sample: Array, label: Array, shape: Any) -> Self:
        """Build storage from the member, sample and class index of each vote.

        `shape` is (n_members, n_samples, n_classes). A member's repeated votes on one
        sample are scaled to sum to 1.
        """
        n_members, n_samples, n_classes = shape
        n_votes, n_columns = len(label), n_members * n_classes
        index_dtype = np.int32 if n_columns < 2**31 else np.int64
        column = member.astype(index_dtype) * n_classes
        column += label
        # Repeats of one vote add up in a single stored value.
        votes = csr_array((np.ones(n_votes), (sample, column)), (n_samples, n_columns))
        # A ballot is the run of `votes.data` that holds one member's votes on a sample.
        is_ballot_start = _ballot_starts(votes, n_classes)
        if is_ballot_start.sum() < n_votes:  # some member voted twice on a sample
            ballot_of_value = is_ballot_start.cumsum() - 1
            votes.data /= np.bincount(ballot_of_value, votes.data)[ballot_of_value]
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
        what = "Writing out every score of these ballots"
        check_working_memory(self.shape, what, _ADVICE)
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
        return with_fast_layout(self.scores)

    def zero_absent_weights(self, weights: Array) -> Array:
        """Return the weights, with 0 wherever a member cast no vote on a sample."""
        what = "Writing out every member's weights"
        check_working_memory(self.shape[:2], what, _ADVICE)
        has_voted = np.zeros(self.shape[:2], dtype=bool)
        has_voted[self.positions()[:2]] = True  # at each vote's member and sample
        return weights if has_voted.all() else weights * has_voted

    def total_weight(self, weights: Array) -> Array:
        sample = self.positions()[1]
        n_samples = self.shape[1]
        return np.bincount(sample, self.weighted_shares(weights), minlength=n_samples)

    def total_of(self, points: Points, ballots: Any) -> Array:
        """Return the weighted sum of `points(ballots)`: shape (n_samples, n_classes).

        First choices and confidences are just the stored shares, so need no tensor.
        """
        if points not in (first_choices, confidences):
            return super().total_of(points, ballots)
        _, sample, label = self.positions()
        _, n_samples, n_classes = self.shape
        weighted_votes = self.weighted_shares(ballots._parts.weights)
        flat_cell = sample * n_classes + label
        totals = np.bincount(flat_cell, weighted_votes, minlength=n_samples * n_classes)
        # Without any votes, `bincount` gives integers.
        return totals.reshape(n_samples, n_classes).astype(np.float64, copy=False)

    def chunks(self, duels: bool = False) -> list[slice]:
        advice = "Check that the labels are classes, or count fewer samples at once"
        what = "The support for {} samples and {} classes".format(*self.shape[1:])
        check_working_memory(self.shape[1:], what, advice)
        return super().chunks(duels)

    def take(self, index: Index, axis: int) -> Self:
        """Select members (axis 0) or samples (axis 1)."""
        n_members, _, n_classes = self.shape
        if axis == 1:
            return type(self)(self.votes[index], n_classes)
        # Each member has n_classes adjacent columns: member * n_classes + class.
        members = np.arange(n_members)[index]
        columns = members[:, None] * n_classes + np.arange(n_classes)
        return type(self)(self.votes[:, columns.ravel()], n_classes)

    def join(self, others: Sequence[Self], axis: int) -> Self:
        stack = vstack if axis else hstack
        votes = stack([part.votes for part in (self, *others)], format="csr")
        return type(self)(votes, self.shape[2])

    def without_absent_members(self) -> Self:
        """Renumber each sample's voters from 0, leaving out absent members."""
        n_members, n_samples, n_classes = self.shape
        member, sample, label = self.positions()
        # Number the ballots, which are the distinct (sample, member) pairs, in order.
        ballot = np.unique(sample * n_members + member, return_inverse=True)[1]
        first_ballot_of_sample = np.full(n_samples, len(ballot))
        np.minimum.at(first_ballot_of_sample, sample, ballot)
        voter = ballot - first_ballot_of_sample[sample]
        max_voters = voter.max(initial=0) + 1
        cells = sample, voter * n_classes + label
        votes = csr_array((self.votes.data, cells), (n_samples, max_voters * n_classes))
        return type(self)(votes, n_classes)

    def reindex(
        self, new_member: Array, new_class: Array, shape: tuple[int, int, int]
    ) -> Self:
        """Return storage of `shape`, with each member and class at a new index.

        Member m moves to `new_member[m]`, and class c to `new_class[c]`.
        """
        n_members, n_samples, n_classes = shape
        member, sample, label = self.positions()
        cells = sample, new_member[member] * n_classes + new_class[label]
        votes = csr_array((self.votes.data, cells), (n_samples, n_members * n_classes))
        return type(self)(votes, n_classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.votes, self.shape[2])


def _ballot_starts(votes: csr_array, n_classes: int) -> Array:
    """Return which stored values are the first of one member's votes on one sample.

    `votes` has a row per sample, and the sorted columns member * n_classes + class.
    """
    # A ballot starts where the member changes, and where a new sample starts.
    is_start = np.diff(votes.indices // n_classes, prepend=-1) != 0
    sample_starts = votes.indptr[:-1]
    sample_has_votes = np.diff(votes.indptr) > 0
    is_start[sample_starts[sample_has_votes]] = True
    return is_start
