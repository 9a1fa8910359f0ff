"""Let the members that do best near a sample decide it."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..._ballots import Ballots, TieBreak
from ..._ballots.operations import in_chunks
from ..._ballots.points import confidences
from ..._ballots.ties import leader_mask
from ..._utils.checks import check_integer, check_option
from ..._utils.labels import short_listing
from ..._utils.types import Array, Data
from .._training.evidence import Evidence
from .._training.neighbours import Neighbours, features_of
from .base import TrainedCombiner, is_complete, side_by_side


class DynamicSelection(Neighbours, TrainedCombiner, name="dcs", built_in=True):
    """The member that is most accurate near the sample decides.

    Members that are equally good decide together, by the sum rule. Neighbours
    are found by Euclidean distance in X where X is numeric, so scale it first;
    a missing value counts as its column's mean. Otherwise they are found among
    the ballots. The fitted combiner stores its training rows, and about a byte
    for each vote.

    Parameters
    ----------
    n_neighbors : int, default=10
        A member is judged on this many of the nearest rows on which it voted.
    competence : {"overall", "class"}, default="overall"
        "overall" is the share of those rows that it got right. "class" looks
        only at the rows to which it gave the same class as to the sample; DESlib
        0.3.7 goes by the rows' true class instead.

    Attributes
    ----------
    space_ : {"features", "ballots", "mean ballot"}
        Where neighbours are found. The mean stands in for ballots from which
        members are absent, such as out-of-bag ones.

    References
    ----------
    K. Woods, W. P. Kegelmeyer and K. Bowyer, "Combination of multiple classifiers
    using local accuracy estimates", IEEE Transactions on Pattern Analysis and
    Machine Intelligence 19(4), 1997.

    Examples
    --------
    One member is right on the left, and the other on the right.

    >>> from skvote import Ballots, vote
    >>> from skvote.combiners import DynamicSelection
    >>> scores = [[[1, 0]] * 4, [[0, 1]] * 4]
    >>> ballots = Ballots(scores, features=[[0], [1], [8], [9]])
    >>> vote(ballots, DynamicSelection(2).fit(ballots, [0, 0, 1, 1])).winner
    array([0, 0, 1, 1])
    """

    tally_name = "Their mean confidence"
    _reads_features = True
    _votes_: Array  # the distinct votes, a row of class shares each; row 0 is "absent"
    _cast_: Array  # each vote's row in `_votes_`: (n_members, n_training_rows)
    _truth_: Array  # each training row's class
    _counts_: Array | None  # each training row's sample weight

    def __init__(self, n_neighbors: int = 10, competence: str = "overall") -> None:
        self.n_neighbors = n_neighbors
        self.competence = competence

    def learn(self, evidence: Evidence) -> None:
        """Index the training rows, and store each member's vote on each row."""
        ballots = evidence.ballots
        if ballots.features is not None:
            self.space_ = "features"
        else:
            self.space_ = "ballots" if is_complete(ballots) else "mean ballot"
        self._index_rows(self._coordinates(ballots), self._n_candidates(ballots))
        # To save memory: a table of the distinct votes, and each vote's row in it.
        self._votes_, self._cast_ = tabulate_votes(
            (chunk.first_choices, chunk.weights > 0) for chunk in in_chunks(ballots)
        )
        self._truth_ = evidence.truth.astype(np.min_scalar_type(ballots.shape[2]))
        self._counts_ = evidence.sample_weight

    def _n_candidates(self, ballots: Ballots) -> int:
        """Return how many neighbours to fetch, given the training ballots.

        If members can be absent, it is so many that an average member has voted on
        twice `n_neighbors` of them. Nearly every member has then voted on enough.
        """
        if is_complete(ballots):
            return int(self.n_neighbors)
        share_present = (ballots.weights > 0).mean()
        return int(self.n_neighbors * (2 / share_present))

    def _coordinates(self, ballots: Ballots) -> Data:
        """Return each sample's coordinates in the space where neighbours are found."""
        if self.space_ == "ballots":
            return side_by_side(ballots.confidences)
        if self.space_ == "mean ballot":
            return ballots.mean_of(confidences)
        return features_of(ballots)

    def _local_accuracy(self, ballots: Ballots) -> Array:
        """Return each member's accuracy near each sample: (n_members, n_samples)."""
        # The training rows near each sample, and all that is indexed by them, have the
        # shape (n_samples, n_candidates).
        neighbours = self._nearest(self._coordinates(ballots))
        truth = self._truth_[neighbours]
        row_weights = 1.0 if self._counts_ is None else self._counts_[neighbours]
        distinct_votes = self._votes_  # a row of class shares each; row 0 is "absent"
        accuracy = np.zeros(ballots.shape[:2])
        for member in np.flatnonzero(ballots.weights.any(axis=1)):
            vote_ids = self._cast_[member, neighbours]  # rows of `distinct_votes`
            has_voted = vote_ids > 0
            # Only the nearest `n_neighbors` rows on which it voted count.
            weights = _cap_running_total(has_voted * row_weights, self.n_neighbors)
            correct = distinct_votes[vote_ids, truth]  # a fraction, for a split vote
            relevance = 1.0
            if self.competence == "class":
                # Count only rows to which it gave the same class as to the sample.
                choices = ballots.first_choices[member]  # (n_samples, n_classes)
                correct = correct * np.take_along_axis(choices, truth, axis=1)
                relevance = np.einsum("nkc,nc->nk", distinct_votes[vote_ids], choices)
            n_correct = (weights * correct).sum(axis=1)
            n_relevant = (weights * relevance).sum(axis=1)
            np.divide(n_correct, n_relevant, out=accuracy[member], where=n_relevant > 0)
        return accuracy

    def _best_members_mask(self, ballots: Ballots) -> Array:
        """Mark the present members that are the most accurate near each sample."""
        accuracy = np.where(ballots.weights > 0, self._local_accuracy(ballots), -np.inf)
        return leader_mask(accuracy.T).T

    def _tally(self, ballots: Ballots) -> Array:
        """Return the mean confidence of the members that do best nearby."""
        weights = ballots.weights * self._best_members_mask(ballots)
        return ballots.with_weights(weights).mean_of(confidences)

    def check_settings(self, classes: Array) -> None:
        check_integer(self.n_neighbors, "n_neighbors", 1)
        check_option(self.competence, "competence", ("overall", "class"))

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        chosen = ballots.members[self._best_members_mask(ballots)[:, 0]]
        names = [f"member {name!r}" for name in chosen]
        yield f"Most accurate nearby: {short_listing(names)}"
        yield from super().explain_steps(ballots, ties)


def _cap_running_total(weights: Array, limit: float) -> Array:
    """Keep each row's weights from the left until they add up to `limit`, then 0."""
    return np.diff(np.minimum(weights.cumsum(axis=1), limit), prepend=0)


def tabulate_votes(chunks: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Compress votes to a table of the distinct ones, and each vote's row in it.

    Each chunk covers some samples. It holds their first choices, (n_members, n_samples,
    n_classes), and a mask of present members. Row 0 of the table means absent; one row
    per class follows, then the votes that are split between classes. The row numbers,
    or vote ids, have the shape (n_members, n_samples).
    """
    id_chunks, split_masks, split_votes = [], [], []
    for votes, is_present in chunks:
        n_classes = votes.shape[2]
        id_chunks.append((1 + votes.argmax(axis=2)) * is_present)
        # Split votes are listed sample by sample, so that the chunks join up in order.
        is_split = (is_present & (votes.max(axis=2) < 1)).T
        split_masks.append(is_split)
        split_votes.append(votes.swapaxes(0, 1)[is_split])
    distinct_splits, split_index = np.unique(
        np.vstack(split_votes), axis=0, return_inverse=True
    )
    table = np.vstack([np.zeros(n_classes), np.eye(n_classes), distinct_splits])
    vote_ids = np.hstack(id_chunks).astype(np.min_scalar_type(len(table)))
    vote_ids.T[np.vstack(split_masks)] = 1 + n_classes + split_index.ravel()
    return table, vote_ids
