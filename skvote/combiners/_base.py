"""What every voting rule has in common."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.kernels import NEAR_INFINITY
from .._ballots.outcome import resolve_reject_label
from .._ballots.points import Points
from .._ballots.ties import has_multiple, leader_mask
from .._utils.checks import warn
from .._utils.labels import is_auto
from .._utils.settings import seeded_copy
from .._utils.stored import Stored
from .._utils.types import Array
from ._wording import format_standings

BY_NAME: dict[str, type["Combiner"]] = {}
_COUNTING_METHODS = {"tally", "pick_winners", "find_undecided", "hold_elections"}


@dataclass(frozen=True)
class EarlyStop:
    """A rule's guarantee about when the remaining members cannot change its winner.

    The guarantee is that a class wins outright if it has the most `points` and
    more than `quota` of the weight. ``predict`` then stops asking members about
    a sample as soon as one class is sure to do so.

    Parameters
    ----------
    points : callable
        Takes `Ballots` and returns what each ballot, on its own, gives each
        class: shape (n_members, n_samples, n_classes), from 0 to 1.
    quota : float, default=0.0
        The share of the total weight that the leader's points must exceed.
    slow : bool, default=False
        Whether a lead grows so slowly that few members are spared. Members that
        cost next to nothing to ask are then all asked.

    Examples
    --------
    A rule that always elects the first choice of a majority declares:

    >>> from skvote.combiners import EarlyStop
    >>> early_stop = EarlyStop(lambda ballots: ballots.first_choices, quota=0.5)
    """

    points: Points
    quota: float = 0.0
    slow: bool = False


class Combiner(Stored, BaseEstimator):
    """Base class of voting rules.

    A rule writes `tally`; ties, support and labels are taken care of. The other
    methods are optional, and a rule that learns starts from `TrainedCombiner`.

    Attributes
    ----------
    early_stop : EarlyStop or None
        When ``predict`` may stop asking members. A subclass that counts in its own way
        does not inherit this guarantee.
    member_weights : ndarray of shape (n_members,) or None
        Any weights that the rule has learnt. An ensemble does not ask a member whose
        weight is 0, so its ballot is blank. A subclass that counts in its own way does
        not inherit these weights.
    tally_name, fallback_note, reject_note : str
        What ``explain`` calls the tally, and says of an undecided sample.

    Examples
    --------
    >>> from skvote import vote
    >>> from skvote.combiners import Combiner
    >>> class Approval(Combiner):
    ...     def __init__(self, bar=0.3):
    ...         self.bar = bar
    ...     def tally(self, ballots):
    ...         return ballots.total(ballots.confidences >= self.bar)
    >>> vote([[[0.6, 0.4, 0.0]], [[0.0, 0.4, 0.6]]], Approval()).winner
    array([1])
    """

    early_stop: Any = None
    member_weights: Any = None
    tally_name = "Tally"
    fallback_note = "That leaves it undecided, so {} decides"
    reject_note = "no class has enough votes"
    _built_in = False
    _reads_features = False  # whether a built-in rule looks at the samples themselves
    _is_frozen = False  # True in the copy that stands for a `FrozenEstimator`
    _picks_without_tally = False  # so a subclass cannot steer it through `tally`

    def __init_subclass__(
        cls, name: str | None = None, built_in: bool = False, **kwargs: Any
    ) -> None:
        """Validate a subclass, and register it so that `name` can stand for it.

        `built_in` marks skvote's own rules.
        """
        super().__init_subclass__(**kwargs)
        cls._built_in = built_in  # set on every class, so that none inherits it
        if cls._picks_without_tally and _latest_overrides(cls) == {"tally"}:
            raise TypeError(
                f"The parent of {cls.__name__} picks its winners without tally, so "
                "yours would have no effect. Subclass Combiner, and wrap that rule."
            )
        if name is not None:
            _register(cls, name)
        # These let an ensemble skip members, which may be wrong for a new way to count.
        for attribute in ("early_stop", "member_weights"):
            if _counting_changed_since(cls, attribute):
                setattr(cls, attribute, None)

    def __sklearn_clone__(self) -> Any:
        return copy(self) if self._is_frozen else super().__sklearn_clone__()

    def tally(self, ballots: Ballots) -> Array:
        """Score every class in every election.

        Parameters
        ----------
        ballots : Ballots
            Any batch of samples. Each has at least one member present.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Higher is better. A sample's support is its row scaled to sum to 1,
            or the row's softmax if it holds a negative number.
        """
        raise NotImplementedError(f"{type(self).__name__} must define tally(ballots).")

    def tally_to_support(self, tally: Array, ballots: Ballots) -> Array:
        """Return non-negative numbers to which the support is proportional."""
        if tally.min() >= 0 and tally.max() < np.inf:
            return tally
        # An infinite tally would give NaN, in the softmax or once it is normalised.
        tally = np.clip(tally, -NEAR_INFINITY, NEAR_INFINITY)
        has_negative = (tally < 0).any(axis=1, keepdims=True)
        return np.where(has_negative, softmax(tally, axis=1), tally)

    def pick_winners(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        """Return an `Outcome` in which each sample's highest tally wins."""
        tally = np.asarray(self.tally(ballots), dtype=np.float64)
        if tally.shape != ballots.shape[1:]:
            raise ValueError(
                f"{type(self).__name__}.tally must return shape (n_samples, "
                f"n_classes) = {ballots.shape[1:]}; got {tally.shape}."
            )
        if np.isnan(tally).any():
            raise ValueError(f"{type(self).__name__}.tally returned NaN.")
        is_leader = leader_mask(tally)
        unscaled_support = self.tally_to_support(tally, ballots)
        winner = ties.first(is_leader, ballots)
        return Outcome.decided(winner, unscaled_support, tied=has_multiple(is_leader))

    def find_undecided(
        self, ballots: Ballots, ties: TieBreak, picked: Outcome
    ) -> Array:
        """Mark the samples to reject, or to leave to `rule_for_undecided`."""
        return np.zeros(ballots.shape[1], dtype=bool)

    def rule_for_undecided(self) -> "Combiner | None":
        """Return the rule that takes the undecided samples; None rejects them."""
        return None

    def hold_elections(self, ballots: Ballots, ties: TieBreak) -> Outcome:
        """Run all the steps of the count. Call this on a rule that you wrap."""
        outcome = self.pick_winners(ballots, ties)
        # A copy, since the mask may be a field of the outcome that it will change.
        undecided = np.array(self.find_undecided(ballots, ties, outcome))
        if undecided.dtype != bool or undecided.shape != outcome.winner.shape:
            raise ValueError(
                f"{type(self).__name__}.find_undecided must return one boolean per "
                f"sample; got {undecided.dtype} of shape {undecided.shape}."
            )
        if not undecided.any():
            return outcome
        if (fallback := self.rule_for_undecided()) is None:
            tied = outcome.tied & ~undecided
            rejected = outcome.rejected | undecided
            return outcome._replace(tied=tied, rejected=rejected)
        fallback_outcome = fallback.hold_elections(ballots.take(undecided), ties)
        return outcome.overrule(undecided, fallback_outcome)

    def _ranking_scores(self, ballots: Ballots, ties: TieBreak) -> Array:
        """Return scores that rank the classes under this rule; higher is better."""
        if type(self).tally is Combiner.tally:  # a user's rule that only picks winners
            return self.pick_winners(ballots, ties).support
        return np.array(self.tally(ballots), dtype=np.float64)

    def explain_steps(self, ballots: Ballots, ties: TieBreak) -> Iterator[str]:
        """Describe the count of the one sample in `ballots`, a step to a line."""
        fallback = self.rule_for_undecided()
        if fallback is not None and is_undecided(self, ballots, ties):
            yield self.fallback_note.format(repr(fallback))
            yield from fallback.explain_steps(ballots, ties)
        else:
            tally = np.asarray(self.tally(ballots))[0]
            yield f"{self.tally_name}: {format_standings(tally, ballots.classes)}"

    def check_settings(self, classes: Array) -> None:
        """Raise a ValueError for parameters that are wrong, before any work is done."""

    def wrapped_rules(self) -> list["Combiner"]:
        """Return the rules that this one may use, so that they are checked too."""
        fallback = self.rule_for_undecided()
        return [] if fallback is None else [fallback]

    def keep_members(self, kept: Array) -> "Combiner | None":
        """Return a trained copy for only the members at these positions.

        By default it returns None. A pruned ensemble then keeps this combiner as it is,
        and gives it ballots on which the dropped members are absent.
        """
        return None

    @property
    def needs_every_member(self) -> bool:
        """Whether the rule can learn only from rows on which all members voted."""
        return any(rule.needs_every_member for rule in self.wrapped_rules())

    @property
    def learns_from_a_sample(self) -> bool:
        """Whether a random sample will do, if all ballots would take over 160 MiB."""
        return not needs_training(self)

    @property
    def needs_new_rows(self) -> bool:
        """Whether the rule must learn from random rows that nothing else sees."""
        return any(rule.needs_new_rows for rule in self.wrapped_rules())


def _latest_overrides(rule_type: type[Combiner]) -> set[str]:
    """Return which of "tally" and "pick_winners" a class has overridden most recently.

    These are the ones defined by the first class in its MRO that defines either.
    """
    for ancestor in rule_type.__mro__:
        defined = vars(ancestor).keys() & {"tally", "pick_winners"}
        if defined:
            return defined
    return set()


def _counting_changed_since(rule_type: type[Combiner], attribute: str) -> bool:
    """Return True if a counting method comes before `attribute` in the class's MRO.

    The inherited value of `attribute` then describes another way of counting.
    """
    for ancestor in rule_type.__mro__:
        if attribute in vars(ancestor):
            return False
        if _COUNTING_METHODS & vars(ancestor).keys():
            return True
    return False


def _register(rule_type: type[Combiner], name: str) -> None:
    """Register a combiner class under `name`, or warn if another class has the name.

    A name is never reassigned to another class, because fitted models store names.
    """
    taken_by = BY_NAME.setdefault(name, rule_type)
    if taken_by.__name__ == rule_type.__name__ and not taken_by._built_in:
        # The same class is defined again, as when a notebook's cell is rerun.
        BY_NAME[name] = rule_type
    elif taken_by is not rule_type:
        warn(
            f"The name {name!r} already stands for {taken_by.__name__}, and keeps that "
            f"meaning. Choose another name, or pass {rule_type.__name__}() as an "
            "object."
        )


def rule_and_wrapped_rules(combiner: Combiner) -> Iterator[Combiner]:
    """Yield a combiner, and then every rule inside it, at any depth."""
    yield combiner
    for rule in combiner.wrapped_rules():
        yield from rule_and_wrapped_rules(rule)


def contains_rule(combiner: Combiner, rule_type: type[Combiner]) -> bool:
    """Return True if a combiner is, or wraps, a rule of this type."""
    return any(isinstance(rule, rule_type) for rule in rule_and_wrapped_rules(combiner))


def check_settings_and_reject_label(
    combiner: Combiner, classes: Array, reject_label: Any
) -> None:
    """Validate a combiner, the rules inside it and the reject label for `classes`."""
    for rule in rule_and_wrapped_rules(combiner):
        rule.check_settings(classes)
        # Only an override of `find_undecided` can leave a sample undecided.
        may_leave_undecided = type(rule).find_undecided is not Combiner.find_undecided
        may_reject = may_leave_undecided and rule.rule_for_undecided() is None
        # A class may well be called "rejected" as long as nothing is rejected.
        if may_reject or not is_auto(reject_label):
            resolve_reject_label(reject_label, classes)  # raises if it is unusable


def is_built_in(combiner: Combiner) -> bool:
    """Return True if a combiner, and all the rules inside it, are skvote's own.

    Callers can then save work: such a rule never reads an absent member's ballot, and
    only `CondorcetCount` compares all pairs of classes.
    """
    return all(rule._built_in for rule in rule_and_wrapped_rules(combiner))


def reads_features(combiner: Combiner) -> bool:
    """Return True if a combiner may look at the samples themselves."""
    return combiner._reads_features or not is_built_in(combiner)


def is_undecided(rule: Combiner, ballots: Ballots, ties: TieBreak) -> bool:
    """Return True if `rule` rejects or defers the single sample in `ballots`."""
    picked = rule.pick_winners(ballots, ties)
    return bool(rule.find_undecided(ballots, ties, picked)[0])


def ranking_scores(rule: Combiner, ballots: Ballots, ties: TieBreak) -> Array:
    """Return scores by which `rule` ranks the classes: shape (n_samples, n_classes).

    Higher is better. On samples that it leaves to a fallback rule, that rule ranks.
    """
    scores = rule._ranking_scores(ballots, ties)
    if (fallback := rule.rule_for_undecided()) is not None:
        undecided = rule.find_undecided(ballots, ties, rule.pick_winners(ballots, ties))
        if undecided.any():
            scores[undecided] = ranking_scores(fallback, ballots.take(undecided), ties)
    return scores


def is_trainable(combiner: Combiner) -> bool:
    """Return True for a combiner that learns, and False for a fixed rule."""
    return hasattr(combiner, "fit")


def needs_training(combiner: Combiner) -> bool:
    """Return True if a fit trains this combiner: it learns, and is not frozen."""
    return is_trainable(combiner) and not combiner._is_frozen


def frozen_copy(combiner: Combiner) -> Combiner:
    """Return a copy that keeps its training through `clone` and any ensemble's fit."""
    if not is_ready_to_count(combiner):
        raise NotFittedError(f"{combiner!r} must be trained before it is frozen.")
    frozen = copy(combiner)
    frozen._is_frozen = True
    return frozen


def is_ready_to_count(combiner: Combiner) -> bool:
    """Return True if a combiner can count: it is fixed, or has been trained."""
    if not is_trainable(combiner):
        return True
    try:
        check_is_fitted(combiner)
    except NotFittedError:
        return False
    return True


def snapshot_combiner(combiner: Combiner) -> Combiner:
    """Return a clone of a fixed rule, which later calls to `set_params` cannot reach.

    A combiner that learns is returned as it is, since a clone would lose its training.
    """
    return combiner if is_trainable(combiner) else clone(combiner)


def learns_without_labels(combiner: Combiner) -> bool:
    """Return True if a trained combiner can be fitted on ballots alone."""
    return needs_training(combiner) and not getattr(combiner, "needs_labels", True)


def seeded_combiner(combiner: Combiner, seed: int) -> Combiner:
    """Return a seeded copy of a combiner, or the combiner itself if it is frozen."""
    return combiner if combiner._is_frozen else seeded_copy(combiner, seed)
