"""Let the members that do best near a sample decide it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._ballots import Ballots, TieBreak
from ..._ballots.operations import in_chunks
from ..._ballots.points import confidences
from ..._ballots.ties import leader_mask
from ..._utils.checks import check_integer, check_option
from ..._utils.labels import short_listing
from ..._utils.types import Array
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
        only at the rows to which it gave the same class as to the sample.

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
        # If members can be absent, fetch extra neighbours, so that nearly every member
        # has voted on `n_neighbors` of them.
        attendance = (ballots.weights > 0).mean()
        n_candidates = self.n_neighbors * (
            1 if is_complete(ballots) else 2 / attendance
        )
        self._index_rows(self._points(ballots), int(n_candidates))
        self._votes_, self._cast_ = tabulate_votes(
            (chunk.first_choices, chunk.weights > 0) for chunk in in_chunks(ballots)
        )
        self._truth_ = evidence.truth.astype(np.min_scalar_type(ballots.shape[2]))
        self._counts_ = evidence.sample_weight

    def _points(self, ballots: Ballots) -> Any:
        """Return each sample's coordinates in the space where neighbours are found."""
        if self.space_ == "ballots":
            return side_by_side(ballots.confidences)
        if self.space_ == "mean ballot":
            return ballots.mean_of(confidences)
        return features_of(ballots)

    def _competence(self, ballots: Ballots) -> Array:
        """Return each member's local accuracy: shape (n_members, n_samples)."""
        neighbours = self._nearest(self._points(ballots))
        truth = self._truth_[neighbours]
        votes = self._votes_
        counts = 1.0 if self._counts_ is None else self._counts_[neighbours]
        accuracy = np.zeros(ballots.shape[:2])
        for member in np.flatnonzero(ballots.weights.any(axis=1)):
            vote_ids = self._cast_[member, neighbours]
            # Use only the nearest `n_neighbors` rows on which this member voted.
            cumulative_count = ((vote_ids > 0) * counts).cumsum(axis=1)
            neighbour_weights = np.diff(
                np.minimum(cumulative_count, self.n_neighbors), prepend=0
            )
            correct = votes[vote_ids, truth]
            relevance = 1.0
            if self.competence == "class":
                choices = ballots.first_choices[member]
                correct = correct * np.take_along_axis(choices, truth, axis=1)
                relevance = np.einsum("nkc,nc->nk", votes[vote_ids], choices)
            hits = (neighbour_weights * correct).sum(axis=1)
            tries = (neighbour_weights * relevance).sum(axis=1)
            np.divide(hits, tries, out=accuracy[member], where=tries > 0)
        return accuracy

    def _selected(self, ballots: Ballots) -> Array:
        """Mark the present members that are the most accurate near each sample."""
        accuracy = np.where(ballots.weights > 0, self._competence(ballots), -np.inf)
        return leader_mask(accuracy.T).T

    def _tally(self, ballots: Ballots) -> Array:
        """Return the mean confidence of the members that do best nearby."""
        weights = ballots.weights * self._selected(ballots)
        return ballots.with_weights(weights).mean_of(confidences)

    def check_settings(self, classes: Array) -> None:
        check_integer(self.n_neighbors, "n_neighbors", 1)
        check_option(self.competence, "competence", ("overall", "class"))

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        chosen = ballots.members[self._selected(ballots)[:, 0]]
        names = [f"member {name!r}" for name in chosen]
        yield f"Most accurate nearby: {short_listing(names)}"
        yield from super().explain_steps(ballots, ties)


def tabulate_votes(chunks: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Return a table of distinct votes, and each member's index into it per sample.

    Each chunk is a pair of first choices and a mask of present members. Row 0 of the
    table means absent; one row per class follows, then the votes split between classes.
    """
    vote_ids, split_votes, is_split = [], [], []
    for votes, present in chunks:
        n_classes = votes.shape[2]
        vote_ids.append((1 + votes.argmax(axis=2)) * present)
        is_split.append((present & (votes.max(axis=2) < 1)).T)
        split_votes.append(votes.swapaxes(0, 1)[is_split[-1]])
    splits, split_number = np.unique(
        np.vstack(split_votes), axis=0, return_inverse=True
    )
    table = np.vstack([np.zeros(n_classes), np.eye(n_classes), splits])
    entries = np.hstack(vote_ids).astype(np.min_scalar_type(len(table)))
    entries.T[np.vstack(is_split)] = 1 + n_classes + split_number.ravel()
    return table, entries
