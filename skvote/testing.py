"""Check that a combiner keeps the contract."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.base import clone

from ._ballots import Ballots, TieBreak
from ._election.election import Election, vote
from ._election.stopping import find_winners
from ._utils.labels import check_classes
from ._utils.settings import same_settings
from ._utils.types import ALL, Array
from .combiners._base import (
    Combiner,
    contains_rule,
    is_trainable,
)
from .combiners._counting import count_ballots
from .combiners._fixed.confidences import Pandemonium
from .combiners._fixed.duels import Amendment
from .combiners._names import get_combiner
from .combiners._wrappers.decide import Decide

__all__ = ["check_combiner"]

_N_MEMBERS = 7
_N_SAMPLES = 120
_N_FEATURES = 4
_BATCH_SIZE = 50
_ROUNDING_ERROR = 1e-12


def _coarse_probabilities(truth: Array, n_classes: int, rng: RandomState) -> Array:
    """Draw scores of shape (n_members, n_samples, n_classes) that favour `truth`.

    They are ratios of small whole numbers, so that ties and zeros are common.
    """
    counts = rng.randint(3, size=(_N_MEMBERS, _N_SAMPLES, n_classes)) ** 2
    true_class_bonus = rng.randint(1, 5, _N_SAMPLES)
    counts[:, np.arange(_N_SAMPLES), truth] += true_class_bonus
    return counts / counts.sum(axis=2, keepdims=True)


class _Elections:
    """Seeded elections that are full of ties, zeros and weights."""

    def __init__(self, combiner: Combiner, classes: Array, tie_break: str) -> None:
        """Draw the ballots, train a copy of `combiner` if it learns, and count them."""
        self.rng = rng = RandomState(len(classes))
        self.classes = classes
        self.tie_break = tie_break
        truth = rng.randint(len(classes), size=_N_SAMPLES)
        self.scores = _coarse_probabilities(truth, len(classes), rng)
        # Whole numbers, so that a check can replace them with copies of the members.
        self.weights = np.array([1.0, 2, 1, 3, 1, 1, 1])
        self.features = rng.rand(_N_SAMPLES, _N_FEATURES)
        self.combiner = clone(combiner)
        if is_trainable(combiner):
            self.combiner.fit(self.ballots(), classes[truth])
        self.election = self.vote()  # the result that the checks compare with

    def ballots(self, rows: Any = ALL, **changes: Any) -> Ballots:
        """Return the ballots on `rows`, with fields overridden by `changes`."""
        defaults: dict[str, Any] = {
            "scores": self.scores[:, rows],
            "weights": self.weights,
            "classes": self.classes,
        }
        return Ballots(**(defaults | changes), features=self.features[rows])

    def vote(self, **changes: Any) -> Election:
        """Run the combiner on the ballots, with fields overridden by `changes`."""
        options: Any = {"tie_break": self.tie_break, "random_state": 0}
        return vote(self.ballots(**changes), self.combiner, **options)

    def agrees(self, other: Election, rows: Any = ALL) -> bool:
        """Return True if another election has the same result as these rows."""
        if not np.array_equal(self.election.winner[rows], other.winner):
            return False
        return np.allclose(self.election.support[rows], other.support)


def _keeps_parameters(elections: _Elections) -> bool:
    """Counting must change no parameter, and give the same result twice."""
    before = clone(elections.combiner)
    tallies = [elections.combiner.tally(elections.ballots()) for _ in range(2)]
    return np.array_equal(*tallies) and same_settings(before, elections.combiner)


def _has_valid_support(elections: _Elections) -> bool:
    """Support must be non-negative, sum to 1, and peak at the winner."""
    election = elections.election
    support = election.support
    if not ((support >= 0).all() and np.allclose(support.sum(axis=1), 1)):
        return False
    if contains_rule(elections.combiner, Decide):
        return True  # Decide may well pick a less likely class
    is_decided = ~election.rejected
    most_supported = elections.classes[support.argmax(axis=1)]
    return np.array_equal(most_supported[is_decided], election.winner[is_decided])


def _ignores_batching(elections: _Elections) -> bool:
    """A sample must get the same result alone as in any batch."""
    random_batch = elections.rng.permutation(_N_SAMPLES)[:_BATCH_SIZE]
    for rows in ([0], [1], [2], random_batch):
        if not elections.agrees(elections.vote(rows=rows), rows):
            return False
    return True


def _stops_early_safely(elections: _Elections) -> bool:
    """The promise of early_stop must change no winner and no rejection."""
    combiner, weights = elections.combiner, elections.weights
    if combiner.early_stop is None:
        return True
    ballots = elections.ballots()
    ties = TieBreak(elections.tie_break)
    points = combiner.early_stop.points(ballots)
    full_count = count_ballots(ballots, combiner, ties)

    def ask_members(members: slice, rows: Array) -> Ballots:
        return ballots.take_members(members).take(rows)

    # As `predict` does, ask the members in turn until each sample's winner is sure.
    early_result = find_winners(ask_members, _N_SAMPLES, weights, combiner, ties)
    full_result = full_count.winner, full_count.rejected
    # `EarlyStop` requires each ballot to give each class from 0 to 1 point.
    in_range = points.min() >= -_ROUNDING_ERROR and points.max() <= 1 + _ROUNDING_ERROR
    return in_range and np.array_equal(early_result, full_result)


def _respects_unanimity(elections: _Elections) -> bool:
    """If all members cast the same ballot, none may beat its first choice."""
    n_classes = len(elections.classes)
    ranks = elections.rng.rand(_N_SAMPLES, n_classes).argsort(axis=1)
    # Probabilities that triple with each rank, so that the first choice is clear.
    ballot = 3.0**ranks / (3.0 ** np.arange(n_classes)).sum()
    election = elections.vote(scores=[ballot] * _N_MEMBERS)
    first_choice = ballot.argmax(axis=1)
    first_choice_support = election.support[np.arange(_N_SAMPLES), first_choice]
    return np.allclose(first_choice_support, election.support.max(axis=1))


def _ignores_member_order(elections: _Elections) -> bool:
    """The order of the members must not matter."""
    order = np.roll(np.arange(_N_MEMBERS), 3)[::-1]  # an arbitrary permutation
    reordered = elections.vote(
        scores=elections.scores[order], weights=elections.weights[order]
    )
    return elections.agrees(reordered)


def _ignores_class_order(elections: _Elections) -> bool:
    """The order of the classes must not matter, unless a tie decides."""
    mirrored = elections.vote(
        scores=elections.scores[..., ::-1], classes=elections.classes[::-1]
    )
    is_untied = ~elections.election.tied
    expected_winner = elections.election.winner[is_untied]
    return np.array_equal(expected_winner, mirrored.winner[is_untied])


def _ignores_absent_members(elections: _Elections) -> bool:
    """A member with weight 0 must have no say, also for single samples."""
    # Each sample lacks one member, and must fare as if that one did not exist.
    absent_member = elections.rng.randint(_N_MEMBERS, size=_N_SAMPLES)
    is_present = np.arange(_N_MEMBERS)[:, None] != absent_member
    election = elections.vote(weights=elections.weights[:, None] * is_present)
    for member in range(_N_MEMBERS):
        rows = absent_member == member
        others = np.arange(_N_MEMBERS) != member
        without_member = elections.vote(
            rows=rows,
            scores=elections.scores[others][:, rows],
            weights=elections.weights[others],
        )
        if not np.array_equal(election.winner[rows], without_member.winner):
            return False
    return True


def _treats_weights_as_copies(elections: _Elections) -> bool:
    """A whole-number weight must equal that many copies of the member."""
    copies = np.repeat(elections.scores, elections.weights.astype(int), axis=0)
    return elections.agrees(elections.vote(scores=copies, weights=None))


# The docstring of each check is part of the error message of `check_combiner`.
_Check = Callable[[_Elections], bool]
_CHECKS_FOR_ALL: dict[str, _Check] = {
    "parameters": _keeps_parameters,
    "support": _has_valid_support,
    "batches": _ignores_batching,
    "early_stop": _stops_early_safely,
}
# A trained combiner tells members and classes apart on purpose.
_CHECKS_FOR_FIXED_RULES: dict[str, _Check] = {
    "unanimity": _respects_unanimity,
    "member_order": _ignores_member_order,
    "class_order": _ignores_class_order,
    "absence": _ignores_absent_members,
    "weights_as_copies": _treats_weights_as_copies,
}
# These rules fail a check by their definition.
_EXEMPT_RULES = {"class_order": Amendment, "weights_as_copies": Pandemonium}


def _select_checks(combiner: Combiner, skip: Collection[str]) -> dict[str, _Check]:
    """Return the checks that apply to `combiner`, by name, without those in `skip`."""
    all_checks = _CHECKS_FOR_ALL | _CHECKS_FOR_FIXED_RULES
    if isinstance(skip, str) or not set(skip) <= all_checks.keys():
        raise ValueError(f"skip must list some of {list(all_checks)}; got {skip!r}.")
    skipped = set(skip)
    for name, rule_type in _EXEMPT_RULES.items():
        if contains_rule(combiner, rule_type):
            skipped.add(name)
    checks = _CHECKS_FOR_ALL if is_trainable(combiner) else all_checks
    return {name: check for name, check in checks.items() if name not in skipped}


def check_combiner(
    combiner: Combiner | str,
    *,
    classes: ArrayLike | None = None,
    skip: Collection[str] = (),
) -> None:
    """Check a combiner on seeded elections full of ties, zeros and weights.

    All combiners face "parameters", "support", "batches" and "early_stop". Fixed
    rules also face "unanimity", "member_order", "class_order", "absence" and
    "weights_as_copies".

    Parameters
    ----------
    combiner : Combiner or str
        The rule. One that learns is trained on the same elections.
    classes : array-like, default=None
        The labels to use, for a rule whose parameters name classes. By default
        there are elections with 2, 3 and 6 classes.
    skip : collection of str, default=()
        Checks that the rule fails by design.

    Raises
    ------
    AssertionError
        Naming the first check that fails.

    Examples
    --------
    >>> from skvote.combiners import Combiner
    >>> from skvote.testing import check_combiner
    >>> class Unweighted(Combiner):
    ...     def tally(self, ballots):
    ...         return ballots.scores.sum(axis=0)
    >>> check_combiner(Unweighted())  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: Unweighted() fails the 'absence' check. A member with weight 0 ...
    """
    combiner = get_combiner(combiner)
    checks = _select_checks(combiner, skip)
    default_label_sets = [list("ab"), list("abc"), list("abcdef")]
    label_sets = default_label_sets if classes is None else [classes]
    for labels in label_sets:
        for tie_break in ("first", "confidence", "random"):
            elections = _Elections(combiner, check_classes(labels), tie_break)
            for name, check in checks.items():
                if not check(elections):
                    raise AssertionError(
                        f"{combiner!r} fails the {name!r} check. {check.__doc__} If "
                        f"that is by design, pass skip=[{name!r}]."
                    )
