"""Check that a combiner keeps the contract."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from ._ballots import Ballots, TieBreak
from ._election.election import Election, vote
from ._election.stopping import find_winners
from ._utils.labels import check_classes
from ._utils.settings import same_settings
from ._utils.types import ALL, Array
from .combiners._base import Combiner, is_trainable, rule_and_wrapped_rules
from .combiners._counting import count_ballots
from .combiners._fixed.confidences import Pandemonium
from .combiners._fixed.duels import Amendment
from .combiners._names import get_combiner
from .combiners._wrappers.decide import Decide

__all__ = ["check_combiner"]

_N_MEMBERS = 7
_N_SAMPLES = 120


class _Elections:
    """Seeded elections that are full of ties, zeros and weights."""

    def __init__(self, combiner: Combiner, classes: Array, tie_break: str) -> None:
        self.rng = rng = np.random.RandomState(len(classes))
        self.classes = classes
        self.tie_break = tie_break
        self.truth = rng.randint(len(classes), size=_N_SAMPLES)
        counts = rng.randint(3, size=(_N_MEMBERS, _N_SAMPLES, len(classes))) ** 2
        counts[:, np.arange(_N_SAMPLES), self.truth] += rng.randint(1, 5, _N_SAMPLES)
        self.scores = counts / counts.sum(axis=2, keepdims=True)
        self.weights = np.array([1.0, 2, 1, 3, 1, 1, 1])
        self.features = rng.rand(_N_SAMPLES, 4)
        self.combiner = clone(combiner)
        if is_trainable(combiner):
            self.combiner.fit(self.ballots(), classes[self.truth])
        self.election = self.vote()

    def ballots(self, rows: Any = ALL, **changes: Any) -> Ballots:
        """Return the ballots with fields overridden by `changes`.

        `rows` selects only the features, so the caller must pass matching scores.
        """
        defaults = {
            "scores": self.scores,
            "weights": self.weights,
            "classes": self.classes,
        }
        return Ballots(**(defaults | changes), features=self.features[rows])

    def vote(self, **changes: Any) -> Election:
        """Run the combiner on the ballots, with fields overridden by `changes`."""
        options: Any = {"tie_break": self.tie_break, "random_state": 0}
        return vote(self.ballots(**changes), self.combiner, **options)

    def agrees(self, other: Election, rows: Any = slice(None)) -> bool:
        """Return True if another election has the same result as these rows."""
        if not np.array_equal(self.election.winner[rows], other.winner):
            return False
        return np.allclose(self.election.support[rows], other.support)


def _parameters(elections: _Elections) -> bool:
    """Counting must change no parameter, and give the same result twice."""
    before = clone(elections.combiner)
    tallies = [elections.combiner.tally(elections.ballots()) for _ in range(2)]
    return np.array_equal(*tallies) and same_settings(before, elections.combiner)


def _support(elections: _Elections) -> bool:
    """Support must be non-negative, sum to 1, and peak at the winner."""
    support = elections.election.support
    decided = ~elections.election.rejected
    peak = elections.classes[support.argmax(axis=1)]
    if any(
        isinstance(rule, Decide) for rule in rule_and_wrapped_rules(elections.combiner)
    ):
        peak = elections.election.winner  # Decide may well pick a less likely class
    return (
        bool((support >= 0).all())
        and np.allclose(support.sum(axis=1), 1)
        and np.array_equal(peak[decided], elections.election.winner[decided])
    )


def _batches(elections: _Elections) -> bool:
    """A sample must get the same result alone as in any batch."""
    batches = [[0], [1], [2], elections.rng.permutation(_N_SAMPLES)[:50]]
    return all(
        elections.agrees(
            elections.vote(rows=batch, scores=elections.scores[:, batch]), batch
        )
        for batch in batches
    )


def _early_stop(elections: _Elections) -> bool:
    """The promise of early_stop must change no winner and no rejection."""
    if elections.combiner.early_stop is None:
        return True
    ballots = elections.ballots()
    ties = TieBreak(elections.tie_break)
    points = elections.combiner.early_stop.points(ballots)
    full_count = count_ballots(ballots, elections.combiner, ties)

    def ask(members: slice, rows: Array) -> Ballots:
        return ballots.take_members(members).take(rows)

    early_result = find_winners(
        ask, _N_SAMPLES, elections.weights, elections.combiner, ties
    )
    in_range = points.min() >= -1e-12 and points.max() <= 1 + 1e-12
    return in_range and np.array_equal(
        early_result, (full_count.winner, full_count.rejected)
    )


def _unanimity(elections: _Elections) -> bool:
    """If all members cast the same ballot, none may beat its first choice."""
    n_classes = len(elections.classes)
    ranks = elections.rng.rand(_N_SAMPLES, n_classes).argsort(axis=1)
    ballot = 3.0**ranks / (3.0 ** np.arange(n_classes)).sum()
    election = elections.vote(scores=[ballot] * _N_MEMBERS)
    favourite = election.support[np.arange(_N_SAMPLES), ballot.argmax(axis=1)]
    return np.allclose(favourite, election.support.max(axis=1))


def _member_order(elections: _Elections) -> bool:
    """The order of the members must not matter."""
    order = np.roll(np.arange(_N_MEMBERS), 3)[::-1]
    other = elections.vote(
        scores=elections.scores[order], weights=elections.weights[order]
    )
    return elections.agrees(other)


def _class_order(elections: _Elections) -> bool:
    """The order of the classes must not matter, unless a tie decides."""
    other = elections.vote(
        scores=elections.scores[..., ::-1], classes=elections.classes[::-1]
    )
    is_untied = ~elections.election.tied
    return np.array_equal(elections.election.winner[is_untied], other.winner[is_untied])


def _absence(elections: _Elections) -> bool:
    """A member with weight 0 must have no say, also for single samples."""
    absent = elections.rng.randint(_N_MEMBERS, size=_N_SAMPLES)
    weights = elections.weights[:, None] * (np.arange(_N_MEMBERS)[:, None] != absent)
    election = elections.vote(weights=weights)
    for member in range(_N_MEMBERS):
        rows = absent == member
        others = np.arange(_N_MEMBERS) != member
        without = elections.vote(
            rows=rows,
            scores=elections.scores[others][:, rows],
            weights=elections.weights[others],
        )
        if not np.array_equal(election.winner[rows], without.winner):
            return False
    return True


def _weights_as_copies(elections: _Elections) -> bool:
    """A whole-number weight must equal that many copies of the member."""
    copies = np.repeat(elections.scores, elections.weights.astype(int), axis=0)
    return elections.agrees(elections.vote(scores=copies, weights=None))


# The docstring of each check is part of the error message of `check_combiner`.
_Check = Callable[[_Elections], bool]
_FOR_ALL: list[_Check] = [_parameters, _support, _batches, _early_stop]
# A trained combiner tells members and classes apart on purpose.
_FOR_FIXED: list[_Check] = [
    _unanimity,
    _member_order,
    _class_order,
    _absence,
    _weights_as_copies,
]
# These rules fail a check by their definition.
_EXEMPT = {"class_order": Amendment, "weights_as_copies": Pandemonium}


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
    rule = get_combiner(combiner)
    checks_by_name = {check.__name__[1:]: check for check in _FOR_ALL + _FOR_FIXED}
    if isinstance(skip, str) or not set(skip) <= checks_by_name.keys():
        raise ValueError(
            f"skip must list some of {list(checks_by_name)}; got {skip!r}."
        )
    all_rules = list(rule_and_wrapped_rules(rule))
    exempt = [
        name
        for name, rule_type in _EXEMPT.items()
        if any(isinstance(part, rule_type) for part in all_rules)
    ]
    checks = {
        name: check
        for name, check in checks_by_name.items()
        if name not in (*skip, *exempt)
        and (check in _FOR_ALL or not is_trainable(rule))
    }
    label_sets = [list("ab"), list("abc"), list("abcdef")]
    for labels in label_sets if classes is None else [classes]:
        for tie_break in ("first", "confidence", "random"):
            elections = _Elections(rule, check_classes(labels), tie_break)
            for name, check in checks.items():
                if not check(elections):
                    raise AssertionError(
                        f"{rule!r} fails the {name!r} check. {check.__doc__} If that "
                        f"is by design, pass skip=[{name!r}]."
                    )
