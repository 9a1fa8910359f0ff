"""What combiners that learn have in common."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..._ballots import Ballots, Outcome, TieBreak
from ..._ballots.facts import OutputFormat
from ..._ballots.operations import (
    as_ballots,
    member_facts,
    member_names_of,
    row_facts,
    score_facts,
)
from ..._ballots.reindexing import in_training_order
from ..._utils.labels import label_positions, same_labels
from ..._utils.settings import same_settings
from ..._utils.types import Array
from .._base import Combiner, rule_and_wrapped_rules
from .._fixed.confidences import SumRule
from .._training.evidence import Evidence
from .._training.labelled import read_labelled, read_with_classes_of_y
from .._training.repeats import refuse_repeats_under_guarantee


class TrainedCombiner(Combiner):
    """Base class of combiners that learn. A subclass writes `learn` and `tally`.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import TrainedCombiner
    >>> class BestMember(TrainedCombiner):
    ...     def learn(self, evidence):
    ...         right = evidence.ballots.scores.argmax(axis=2) == evidence.truth
    ...         self.best_ = (right * evidence.presence).sum(axis=1).argmax()
    ...     def tally(self, ballots):
    ...         return ballots.scores[self.best_]
    >>> scores = [[[0.9, 0.1], [0.8, 0.2]], [[0.6, 0.4], [0.4, 0.6]]]
    >>> vote(scores, BestMember().fit(scores, ["a", "b"])).winner
    array(['a', 'b'], dtype='<U1')
    """

    def fit(
        self,
        ballots: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """Learn from ballots on rows that the members were not trained on.

        Parameters
        ----------
        ballots : Ballots, mapping, array-like or list of frames
            As for `vote`. The columns of a plain array are taken to be the
            sorted labels of `y`. A ballot with weight 0 teaches nothing.
        y : array-like of shape (n_samples,)
            The true labels; samples with None or NaN are left out. A mapping, a
            frame with the samples' ids, or a Series whose index is named as they are,
            is matched by them, and may list only some. The same holds for
            `sample_weight` and `groups`. Ballots that were joined by ``sample`` take
            nothing by position.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together in any cross-validation.
        **options : dict
            How to read saved scores, as in `Ballots`: ``sample``, ``positive`` and so
            on. `vote` then reads later outputs in the same way.

        Returns
        -------
        self
            The trained combiner.
        """
        ballots = read_with_classes_of_y(ballots, y, options)
        labelled, _ = read_labelled(ballots, y, sample_weight, groups)
        evidence = labelled.evidence()
        # A promised error rate needs independent rows, or `groups` to tell which are.
        if self.needs_new_rows and groups is None:
            _refuse_repeated_features(evidence)
        usable_evidence = _without_unusable_rows(evidence)
        for combiner in rule_and_wrapped_rules(self):
            combiner.check_settings(evidence.ballots.classes)
        state_before = dict(vars(self))
        try:
            self.learn(usable_evidence)
        except BaseException:  # a failed fit must not leave the combiner half trained
            self.__dict__ = state_before
            raise
        self._record_training_ballots(evidence.ballots)
        return self

    def match_ballots(self, ballots: Ballots) -> Ballots:
        """Reorder members and classes as in `fit`; raise if they do not match."""
        if not hasattr(self, "n_members_"):
            check_is_fitted(self)  # passes for a subclass with a `fit` of its own
            return ballots
        class_name = type(self).__name__
        names = getattr(self, "members_", None)
        ballots = in_training_order(ballots, names, self.classes_, class_name)
        same_classes = same_labels(ballots.classes, self.classes_)
        if ballots.shape[0] != self.n_members_ or not same_classes:
            raise ValueError(
                f"{class_name} was trained on {self.n_members_} members and classes "
                f"{self.classes_}, but these ballots have {ballots.shape[0]} members "
                f"and classes {ballots.classes}."
            )
        return ballots

    def _record_training_ballots(self, ballots: Ballots) -> None:
        """Record the classes, members and parameters that later calls must match."""
        self.classes_ = ballots.classes
        self.n_members_ = ballots.shape[0]
        self.members_ = member_names_of(ballots)
        self._output_format_ = score_facts(ballots).output_format
        self._settings_ = clone(self.get_params(deep=False), safe=False)

    def _copy_for_members(self, kept: Array) -> Self:
        """Return a shallow copy that expects only the members at these positions."""
        pruned = copy(self)
        pruned.n_members_ = len(kept)
        names = getattr(self, "members_", None)
        pruned.members_ = None if names is None else names[kept]
        return pruned

    def _out_of_fold_outcome(self, evidence: Evidence) -> Outcome:
        """Return this combiner's outcome on its training rows, as if they were new."""
        return evidence.cross_validate(self)

    def learn(self, evidence: Evidence) -> None:
        """Set attributes that end in ``_``, from the `Evidence` that `fit` checked."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(evidence).")

    def tally(self, ballots: Ballots) -> Array:
        """Score every class in every election, as `Combiner.tally` describes."""
        return self._tally(self.match_ballots(ballots))

    def _tally(self, ballots: Ballots) -> Array:
        """Score ballots that are already in training order. Built-ins override this."""
        return super().tally(ballots)

    def hold_elections(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        params_at_fit = getattr(self, "_settings_", {})  # none if `fit` has not run
        params_now = {name: getattr(self, name) for name in params_at_fit}
        if not same_settings(params_at_fit, params_now):
            raise NotFittedError(f"{self!r} has changed since its fit: call fit again.")
        return super().hold_elections(align_to_training(self, ballots), ties)


class ClassLearner(TrainedCombiner):
    """A combiner that can elect only classes of which it has seen examples.

    Where the sum rule elects any other class, that result stands.
    """

    fallback_note = "Training had no example of the winner, so the sum rule decides"

    def _note_unlearnt(self, evidence: Evidence) -> None:
        """Record a mask of the classes that have no training rows."""
        n_classes = evidence.ballots.shape[2]
        self._unlearnt_ = np.bincount(evidence.truth, minlength=n_classes) == 0

    def find_undecided(
        self, ballots: Ballots, ties: TieBreak, picked: Outcome
    ) -> Array:
        """Mark the samples where the sum rule elects a class unseen in training.

        This combiner could never elect such a class, so the sum rule decides them.
        """
        if not self._unlearnt_.any():
            return super().find_undecided(ballots, ties, picked)
        return self._unlearnt_[SumRule().pick_winners(ballots, ties).winner]

    def rule_for_undecided(self) -> Combiner:
        return SumRule()


def unlearnt_classes(learner: ClassLearner) -> Array:
    """Mark the classes that a combiner leaves to the sum rule."""
    return learner._unlearnt_


def is_complete(ballots: Ballots) -> bool:
    """Return True if the same members are present for every sample."""
    present = ballots.weights > 0
    return bool((present == present[:, :1]).all())


def are_interchangeable(ballots: Ballots) -> bool:
    """Return True if the members differ only by chance, as those of a bag do."""
    return member_facts(ballots).are_interchangeable


def _without_unusable_rows(evidence: Evidence) -> Evidence:
    """Drop the rows that have no ballot or no weight; raise if none is left."""
    usable_rows = np.flatnonzero(evidence.presence.any(axis=0))
    if not len(usable_rows):
        raise ValueError("No row has both a ballot and a positive sample_weight.")
    if len(usable_rows) == len(evidence.truth):
        return evidence
    return evidence.take(usable_rows)


def _refuse_repeated_features(evidence: Evidence) -> None:
    """Raise if many rows are duplicates, unless X is absent or already checked."""
    ballots = evidence.ballots
    if not row_facts(ballots).are_checked and ballots.features is not None:
        refuse_repeats_under_guarantee(ballots.features, evidence.truth)


def side_by_side(values: Array) -> Array:
    """Reshape (n_members, n_samples, k) to (n_samples, n_members * k)."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)


def align_to_training(combiner: Any, ballots: Ballots) -> Ballots:
    """Return ballots with members and classes in the order of a combiner's training.

    All later steps of a count rely on that order. Fixed combiners take any order.
    """
    is_trained = isinstance(combiner, TrainedCombiner)
    return combiner.match_ballots(ballots) if is_trained else ballots


def positions_in_training(combiner: Combiner, names: Array) -> Array:
    """Return the index of each named member in the combiner's training order.

    A combiner that the user trained may know an ensemble's members in another order.
    If it knows no names, or other ones, the members keep their positions.
    """
    training_names = getattr(combiner, "members_", None)
    if training_names is None or set(training_names) != set(names):
        return np.arange(len(names))
    return label_positions(names, training_names, "The ensemble")


def read_as_in_training(
    combiner: Combiner, outputs: Any, options: dict[str, Any]
) -> Ballots:
    """Convert saved outputs to ballots, parsed as when the combiner was trained."""
    if (classes := getattr(combiner, "classes_", None)) is None:  # not trained
        return as_ballots(outputs, options)
    output_format = getattr(combiner, "_output_format_", OutputFormat())
    return as_ballots(outputs, options, classes, output_format)
