"""The arithmetic of Dawid-Skene: from posteriors to confusion matrices, and back.

A `posterior` is each sample's probability of each class: (n_samples, n_classes).
`confusion` and its counts are indexed as [member, true class, vote].
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import normalise_rows, one_hot
from ..._ballots.operations import vote_matrices
from ..._utils.types import Array
from .panel import pad_with_mean, totals_by_class

# Beside known labels, a member's votes on other samples count as at most this many.
_MAX_UNLABELLED_VOTES = 20
_MIN_LOG_ODDS = 1e-3  # so that even a poor member keeps a positive weight
_MIN_VARIANCE = 1e-9  # members who never err would have none


class SparseVotes(NamedTuple):
    """The members' first choices, and any known labels, that Dawid-Skene learns from.

    The matrices have a row per sample and the columns ``member * n_classes + class``.
    """

    unweighted: csr_array
    weighted: csr_array  # times the ballots' weights
    transposed: csr_array  # of `unweighted`
    truth: Array  # each sample's class, or -1 where unknown
    sample_weight: Array  # (n_samples, 1)
    is_single_class: Array  # marks the members modelled as only ever giving one class
    commonest_vote: Array  # the class that each member gives most

    @classmethod
    def from_ballots(
        cls,
        ballots: Ballots,
        truth: Array,
        sample_weight: Array,
        mark_single_class: bool,
    ) -> Self:
        """Build the sparse vote matrices from ballots.

        With `mark_single_class`, members that only ever vote for one class are marked,
        so that they get a model of their own.
        """
        n_members = ballots.shape[0]
        unweighted, weighted = vote_matrices(ballots)
        transposed = unweighted.T.tocsr()
        class_counts = (transposed @ sample_weight).reshape(n_members, -1)
        n_classes_given = np.count_nonzero(class_counts, axis=1)
        return cls(
            unweighted,
            weighted,
            transposed,
            truth,
            sample_weight,
            is_single_class=(n_classes_given == 1) & mark_single_class,
            commonest_vote=class_counts.argmax(axis=1),
        )

    @property
    def n_members(self) -> int:
        """The number of members."""
        return len(self.commonest_vote)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return int(self.unweighted.shape[1]) // self.n_members

    @property
    def is_labelled(self) -> Array:
        """A mask of the samples whose true class is known."""
        return self.truth >= 0

    def confusion_counts(self, posterior: Array) -> Array:
        """Return the expected count of each (member, true class, vote)."""
        counts = self.transposed @ (posterior * self.sample_weight)
        return counts.reshape(self.n_members, self.n_classes, -1).swapaxes(1, 2)


def compute_posterior(
    votes: csr_array, confusion: Array, priors: Array | None
) -> Array:
    """Return each sample's class probabilities, given weighted votes: EM's E-step.

    If `priors` is None, all classes are equally likely beforehand.
    """
    n_members = votes.shape[1] // confusion.shape[1]
    confusion = pad_with_mean(confusion, n_members)
    # A row for each column of `votes`, and a column for each true class.
    log_likelihood = np.log(confusion).swapaxes(1, 2).reshape(votes.shape[1], -1)
    log_priors = 0 if priors is None else np.log(priors)
    # numpy reduces over a few classes far faster if they are the outer axis.
    log_joint = np.asfortranarray(votes @ log_likelihood + log_priors)
    return softmax(log_joint, axis=1)


def estimate_parameters(
    votes: SparseVotes, posterior: Array, shrinkage: float, alpha: float
) -> tuple[Array, Array]:
    """Return the confusion matrices and class priors, given `posterior`: EM's M-step.

    Each matrix is shrunk towards one with the member's accuracy on the diagonal and
    uniform errors, by `shrinkage` pseudo-votes per class in each row. `alpha` is added
    to every count. Members who only ever give one class get matrices of another form.
    """
    counts = votes.confusion_counts(posterior)  # [member, true class, vote]
    class_sizes = votes.sample_weight[:, 0] @ posterior
    # A pseudo-sample keeps in play a class that was only ever a wrong answer.
    priors = normalise_rows(class_sizes + alpha + min(shrinkage, 1))
    n_classes = len(priors)
    is_single = votes.is_single_class
    accuracy, overall_accuracy = _smoothed_accuracies(counts)
    accuracy[is_single] = overall_accuracy
    target = _spread_evenly(accuracy[:, None, None], np.eye(n_classes, dtype=bool))
    n_pseudo_votes = shrinkage * n_classes
    confusion = normalise_rows(counts + n_pseudo_votes * target + alpha)
    if is_single.any():
        vote = votes.commonest_vote[is_single]
        # Count each one's votes by true class: (n_single, n_classes). Its pseudo-votes
        # go to the classes by their chance given its vote, under `target`.
        pseudo_shares = normalise_rows(priors * target[is_single, :, vote])
        n_votes = counts[is_single].sum(axis=2) + n_pseudo_votes * pseudo_shares
        confusion[is_single] = _single_class_confusion(
            vote, voting_rate=n_votes / priors, peak_chance=overall_accuracy
        )
    return confusion, priors


def _single_class_confusion(
    vote: Array, voting_rate: Array, peak_chance: float
) -> Array:
    """Return confusion matrices for members who each only ever give the class `vote`.

    Such a member is informative only through when it votes. So the chance of its vote
    is in proportion to ``voting_rate[member, true class]``, and at most `peak_chance`.
    """
    chance = peak_chance * voting_rate / voting_rate.max(axis=1, keepdims=True)
    is_vote = one_hot(vote, voting_rate.shape[1])[:, None]  # (n_members, 1, n_classes)
    return _spread_evenly(chance[:, :, None], is_vote)


def _spread_evenly(chance: Array, is_marked: Array) -> Array:
    """Return distributions: the marked column has `chance`; others share the rest."""
    n_other_columns = max(1, is_marked.shape[-1] - 1)
    return np.where(is_marked, chance, (1 - chance) / n_other_columns)


def _smoothed_accuracies(counts: Array) -> tuple[Array, float]:
    """Return each member's accuracy and the overall one, from confusion counts."""
    n_correct = np.einsum("mtt->m", counts)  # each member's diagonal
    n_votes = counts.sum(axis=(1, 2))
    overall = (n_correct.sum() + 1) / (n_votes.sum() + 2)
    # Two pseudo-votes at the overall accuracy stabilise members with few votes.
    return (n_correct + 2 * overall) / (n_votes + 2), overall


def dispersion(votes: SparseVotes, posterior: Array, confusion: Array) -> float:
    """Return the variance of the vote totals, over what independent errors would give.

    The ratio is about 1 if members err independently, and higher if they share errors.
    Each sample's likeliest class is taken to be true.
    """
    # A row per ``member * n_classes + true class``, and a column per vote.
    vote_chances = confusion.reshape(-1, votes.n_classes)
    vote_variances = (vote_chances * (1 - vote_chances)).sum(axis=1)
    # Marks the rows of `vote_chances` that each sample's votes were drawn from.
    drawn_from = _correct_votes(votes, truth=posterior.argmax(axis=1))
    expected_variance = (drawn_from @ vote_variances).sum()
    totals = totals_by_class(votes.unweighted, member_factors=np.ones(votes.n_members))
    observed_variance = ((totals - drawn_from @ vote_chances) ** 2).sum()
    return float(observed_variance / max(expected_variance, _MIN_VARIANCE))


def _correct_votes(votes: SparseVotes, truth: Array) -> csr_array:
    """Return the vote matrix as it would be if every voter gave the class `truth`."""
    cells = votes.unweighted.tocoo()
    member = cells.col // votes.n_classes
    correct_column = member * votes.n_classes + truth[cells.row]
    return csr_array((cells.data, (cells.row, correct_column)), cells.shape)


def log_odds_weights(votes: SparseVotes, posterior: Array) -> Array:
    """Return each member's weight: the log odds that its answer is right.

    The odds are against one wrong answer, so they rise as errors scatter more.
    """
    accuracy, _ = _smoothed_accuracies(_counts_favouring_labels(votes, posterior))
    odds = accuracy / (1 - accuracy) / _chance_of_same_error(votes, posterior)
    return np.log(odds).clip(_MIN_LOG_ODDS)


def _counts_favouring_labels(votes: SparseVotes, posterior: Array) -> Array:
    """Return confusion counts, in which inferred classes cannot swamp known labels."""
    counts = votes.confusion_counts(posterior)
    if not votes.is_labelled.any():
        return counts
    labelled = votes.confusion_counts(posterior * votes.is_labelled[:, None])
    unlabelled = counts - labelled
    n_unlabelled = unlabelled.sum(axis=(1, 2), keepdims=True)
    # Only a member with more than the limit is scaled down.
    divisor = n_unlabelled.clip(min=_MAX_UNLABELLED_VOTES)
    return labelled + unlabelled * _MAX_UNLABELLED_VOTES / divisor


def _chance_of_same_error(votes: SparseVotes, posterior: Array) -> float:
    """Return how often two members who are both wrong give the same answer."""
    # The voters for and against each class: (n_samples, n_classes), like `posterior`.
    n_for = totals_by_class(votes.unweighted, member_factors=np.ones(votes.n_members))
    n_against = n_for.sum(axis=1)[:, None] - n_for
    # The voters for a class are wrong if it is false; those against it, if it is true.
    chance_false = posterior.sum(axis=1, keepdims=True) - posterior
    n_same_errors = (chance_false * _n_ordered_pairs(n_for)).sum()
    n_both_wrong = (posterior * _n_ordered_pairs(n_against)).sum()
    # Smoothed towards errors that spread evenly over the wrong classes.
    n_wrong_classes = max(1, votes.n_classes - 1)
    return float((n_same_errors + 1) / (n_both_wrong + n_wrong_classes))


def _n_ordered_pairs(n_voters: Array) -> Array:
    """Count the ordered pairs among `n_voters`, which split votes make fractional."""
    return (n_voters * (n_voters - 1)).clip(0)
