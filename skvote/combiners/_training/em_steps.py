"""The arithmetic of Dawid-Skene: from beliefs to confusion matrices, and back."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..._ballots import Ballots
from ..._ballots.kernels import normalise_rows, one_hot
from ..._ballots.operations import vote_matrices
from ..._utils.types import Array
from .panel import chance_of_one_error, totals_by_class, with_newcomers

# Beside known labels, a member's other votes count as at most this many.
_MOST_GUESSED = 20


class SparseVotes(NamedTuple):
    """The members' first choices, and any known labels, that Dawid-Skene learns from.

    `plain` and `weighted` are sparse, with a row for each sample and a column for each
    member and class.
    """

    plain: Any
    weighted: Any
    by_vote: Any  # `plain`, transposed
    truth: Array  # -1 where unknown
    counted: Array  # how many times each sample counts, as a column
    one_class: Array  # marks members that always give one class, if treated apart
    favourite: Array  # the class that each member gives most

    @classmethod
    def of(cls, ballots: Ballots, truth: Array, counted: Array, apart: bool) -> Self:
        """Build the sparse vote matrices from ballots.

        If `apart` is True, members that only ever vote for one class are flagged.
        """
        plain, weighted = vote_matrices(ballots)
        by_vote = plain.T.tocsr()
        class_counts = (by_vote @ counted).reshape(ballots.shape[0], -1)
        if apart:
            one_class = np.count_nonzero(class_counts, axis=1) == 1
        else:
            one_class = np.zeros(len(class_counts), dtype=bool)
        favourite = class_counts.argmax(axis=1)
        return cls(plain, weighted, by_vote, truth, counted, one_class, favourite)

    @property
    def n_classes(self) -> int:
        return int(self.plain.shape[1]) // len(self.one_class)

    def counts(self, belief: Array) -> Array:
        """Return the expected counts of (member, true class, vote)."""
        shape = len(self.one_class), belief.shape[1], belief.shape[1]
        return (self.by_vote @ (belief * self.counted)).reshape(shape).swapaxes(1, 2)


def _accuracies(counts: Array) -> tuple[Array, float]:
    """Return each member's smoothed accuracy, and the accuracy over all members."""
    n_correct = np.einsum("mtt->m", counts)
    n_votes = counts.sum(axis=(1, 2))
    # Two pseudo-votes at the overall accuracy stabilise members with few votes.
    overall = (n_correct.sum() + 1) / (n_votes.sum() + 2)
    return (n_correct + 2 * overall) / (n_votes + 2), overall


def estimate(
    votes: SparseVotes, belief: Array, shrinkage: float, alpha: float
) -> tuple[Array, Array]:
    """Return the confusion matrices and class priors, given the posterior `belief`.

    This is the M-step of EM. `shrinkage` pulls each matrix towards one with the
    member's accuracy on the diagonal and uniform errors.
    """
    counts = votes.counts(belief)
    one_class = votes.one_class
    # A made-up sample keeps in play a class that was only ever a wrong answer.
    priors = normalise_rows(votes.counted[:, 0] @ belief + alpha + min(shrinkage, 1))
    n_classes = len(priors)
    accuracy, overall = _accuracies(counts)
    accuracy[one_class] = overall
    expected = _spread_evenly(accuracy[:, None, None], np.eye(n_classes, dtype=bool))
    n_pseudo_votes = shrinkage * n_classes
    confusion = normalise_rows(counts + n_pseudo_votes * expected + alpha)
    if one_class.any():
        # For single-class members, estimate the relative rate of voting by true class.
        n_votes = counts[one_class].sum(axis=2)
        vote = votes.favourite[one_class]
        expected_shares = normalise_rows(priors * expected[one_class, :, vote])
        rate = (n_votes + n_pseudo_votes * expected_shares) / priors
        chance = overall * rate / rate.max(axis=1, keepdims=True)
        is_vote = one_hot(vote, n_classes)[:, None]
        confusion[one_class] = _spread_evenly(chance[:, :, None], is_vote)
    return confusion, priors


def _spread_evenly(chance: Array, marked: Array) -> Array:
    """Give each row's marked column the chance; the others share the rest."""
    return np.where(marked, chance, (1 - chance) / max(1, marked.shape[-1] - 1))


def dispersion(votes: SparseVotes, belief: Array, confusion: Array) -> float:
    """Return the ratio of observed to expected variance of the vote totals.

    The ratio is about 1 if members err independently, and higher if they share errors.
    """
    cells = votes.plain.tocoo()
    n_classes = votes.n_classes
    likeliest = cells.col - cells.col % n_classes + belief.argmax(axis=1)[cells.row]
    voters_by_truth = csr_array((cells.data, (cells.row, likeliest)), cells.shape)
    chances = confusion.reshape(-1, n_classes)
    totals = totals_by_class(votes.plain, np.ones(len(confusion)))
    expected = (voters_by_truth @ (chances * (1 - chances)).sum(axis=1)).sum()
    return float(
        ((totals - voters_by_truth @ chances) ** 2).sum() / max(expected, 1e-9)
    )


def trust(votes: SparseVotes, belief: Array) -> Array:
    """Return each member's weight: the log odds that its answer is right.

    The odds are against one wrong answer, so they rise as errors scatter more.
    """
    counts = votes.counts(belief)
    is_labelled = votes.truth >= 0
    if is_labelled.any():
        labelled_counts = votes.counts(belief * is_labelled[:, None])
        guessed = counts - labelled_counts
        n_guessed = guessed.sum(axis=(1, 2), keepdims=True)
        counts = labelled_counts + guessed * _MOST_GUESSED / n_guessed.clip(
            _MOST_GUESSED
        )
    accuracy = _accuracies(counts)[0]
    same_error_chance = chance_of_one_error(votes.plain, belief)
    return np.log(accuracy / (1 - accuracy) / same_error_chance).clip(1e-3)


def posterior(votes: Any, confusion: Array, priors: Array | None) -> Array:
    """Return each class's probability, given weighted votes.

    If `priors` is None, all classes are equally likely beforehand.
    """
    confusion = with_newcomers(confusion, votes.shape[1] // confusion.shape[1])
    by_vote = np.log(confusion).swapaxes(1, 2).reshape(votes.shape[1], -1)
    log_priors = 0 if priors is None else np.log(priors)
    # numpy reduces over a few classes far faster if they are the outer axis.
    joint = np.asfortranarray(votes @ by_vote + log_priors)
    return softmax(joint, axis=1)
