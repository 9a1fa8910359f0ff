"""What a combiner learns from, and how to train and test any combiner on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.operations import bytes_per_sample, in_chunks, with_row_facts
from ..._ballots.points import Points
from ..._utils.data import reproducible_subsample
from ..._utils.limits import FLOAT64_BYTES
from ..._utils.types import Array
from .._base import Combiner, needs_training
from .._counting import count_ballots
from .folds import even_folds
from .scoring import OutcomeScorer
from .statistics import weights_as_counts

N_FOLDS = 5
# The most that one array may take while a combiner learns from a sample of the rows.
_SAMPLE_BYTES = 160 * 2**20
_MIN_SAMPLE_ROWS = 100  # however much memory they take


def max_rows_in_memory(bytes_per_row: int) -> int:
    """Return how many rows of this size fit in the memory allowed for learning."""
    return max(_MIN_SAMPLE_ROWS, _SAMPLE_BYTES // bytes_per_row)


@dataclass(frozen=True)
class Evidence:
    """Ballots that members cast on rows they never saw, with the right answers.

    Parameters
    ----------
    ballots : Ballots
        A member has weight 0 on the rows that it was trained on.
    truth : ndarray of int, shape (n_samples,)
        The column of each row's true class.
    sample_weight : ndarray of shape (n_samples,), default=None
        How many times each row counts.
    groups : ndarray of int, shape (n_samples,), default=None
        Rows with the same number stay together in any cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> from skvote import Ballots
    >>> from skvote.combiners import Evidence
    >>> Evidence(Ballots.from_labels([["a", "b"]]), np.array([1, 1])).y
    array(['b', 'b'], dtype='<U1')
    """

    ballots: Ballots
    truth: Array
    sample_weight: Array | None = None
    groups: Array | None = None

    @property
    def y(self) -> Array:
        """The true labels."""
        return self.ballots.classes[self.truth]

    @property
    def presence(self) -> Array:
        """How much each ballot counts as evidence: shape (n_members, n_samples)."""
        weight = 1.0 if self.sample_weight is None else self.sample_weight
        return (self.ballots.weights > 0) * weight

    @cached_property
    def counts(self) -> Array:
        """How many times each row counts: `sample_weight` rescaled, or ones."""
        weight = weights_as_counts(self.sample_weight)
        return np.ones(len(self.truth)) if weight is None else weight

    def losses(self, outcome: Outcome, floor: float = 1e-15) -> Array:
        """Return each row's log loss, with support below `floor` raised to it."""
        support = outcome.support[np.arange(len(self.truth)), self.truth]
        return -np.log(support.clip(floor))

    def scorer(self, scoring: Any, reject_label: Any = "auto") -> OutcomeScorer:
        """Return an object whose ``score(outcome)`` applies a scikit-learn scorer."""
        return OutcomeScorer(
            scoring,
            self.ballots.classes,
            self.y,
            reject_label=reject_label,
            sample_weight=self.sample_weight,
        )

    def at_most(self, n_rows: int) -> "Evidence":
        """Return the evidence of a reproducible random sample of at most `n_rows`."""
        if len(self.truth) <= n_rows:
            return self
        all_rows = np.arange(len(self.truth))
        return self.take(all_rows[reproducible_subsample(len(all_rows), n_rows)])

    def affordable(self, floats_per_row: int) -> "Evidence":
        """Return the evidence of a subsample of the rows that fits in 160 MiB.

        A row takes the size of its ballots or of `floats_per_row` floats, whichever is
        larger.
        """
        n_bytes = max(FLOAT64_BYTES * floats_per_row, bytes_per_sample(self.ballots))
        return self.at_most(max_rows_in_memory(n_bytes))

    @classmethod
    def of_rows(cls, ballots: Ballots, rows: Array, *per_row: Any) -> "Evidence":
        """Build evidence for `rows`, from ballots that cover only those rows.

        `per_row` is `truth`, `sample_weight` and `groups`, each for all rows or None.
        """
        kept: list[Any] = [None if array is None else array[rows] for array in per_row]
        return cls(ballots, *kept)

    def take(self, rows: Array) -> "Evidence":
        """Return the evidence of some rows."""
        per_row = (self.truth, self.sample_weight, self.groups)
        return self.of_rows(self.ballots.take(rows), rows, *per_row)

    def for_true_class(self, points: Points) -> Array:
        """Return the points that each ballot gives the true class.

        `points` maps ballots to points per class. The shape is (n_members, n_samples).
        """
        parts = []
        start = 0
        for chunk in in_chunks(self.ballots):
            rows = np.arange(chunk.shape[1])
            parts.append(points(chunk)[:, rows, self.truth[start + rows]])
            start += len(rows)
        return np.hstack(parts)

    def per_class(self, values: Array) -> Array:
        """Add up each member's values over the rows of each true class, by weight.

        `values` is (n_members, n_samples, k), and the result (n_members, n_classes, k).
        """
        n_members, _, n_classes = self.ballots.shape
        sums = np.zeros((n_members, n_classes, values.shape[2]))
        for member, weight in enumerate(self.presence):
            np.add.at(sums[member], self.truth, values[member] * weight[:, None])
        return sums

    def train(self, combiner: Combiner) -> Combiner:
        """Return a copy of a combiner, trained on this evidence if it learns."""
        fresh = clone(combiner)
        if needs_training(fresh):
            extras = {"sample_weight": self.sample_weight, "groups": self.groups}
            fit_params = {
                name: value
                for name, value in extras.items()
                if has_fit_parameter(fresh, name)
            }
            # Spare `fit` its check for duplicate rows, and let it take y by position.
            ballots = with_row_facts(self.ballots, are_checked=True, are_joined=False)
            fresh.fit(ballots, self.y, **fit_params)
        return fresh

    def count(self, combiner: Combiner) -> Outcome:
        """Count every row with a combiner that is fixed, or trained already."""
        return count_ballots(self.ballots, combiner, TieBreak())

    def cross_validate(
        self, combiner: Combiner, ties: TieBreak | None = None
    ) -> Outcome:
        """Return the combiner's out-of-fold outcome for every row."""
        ties = ties or TieBreak()
        if not needs_training(combiner):
            return count_ballots(self.ballots, combiner, ties)
        if self.groups is not None and len(np.unique(self.groups)) == 1:
            raise ValueError(
                f"{combiner!r} cannot be tested on new groups, since all the rows that "
                "it may learn from are in one. Use more groups, or a fixed rule."
            )
        outcome = Outcome.void(*self.ballots.shape[1:])
        for train_rows, test_rows in even_folds(self.truth, self.groups, N_FOLDS):
            fold_combiner = self.take(train_rows).train(combiner)
            result = count_ballots(self.ballots.take(test_rows), fold_combiner, ties)
            outcome.overrule(test_rows, result)
        return outcome
