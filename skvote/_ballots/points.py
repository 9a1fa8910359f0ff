"""What a single ballot gives each class, for use with `Ballots.total_of`."""

from collections.abc import Callable
from typing import Any, TypeVar

from .._utils.types import Array

# From `Ballots` to shape (n_members, n_samples, n_classes).
Points = Callable[[Any], Array]


T = TypeVar("T")


def cacheable(points: T) -> T:
    """Mark a points function as depending on the ballot alone, so it can be cached."""
    points.is_cacheable = True  # type: ignore[attr-defined]
    return points


def is_cacheable(points: Points) -> bool:
    """Return True if `cacheable` has marked this points function as cacheable."""
    return getattr(points, "is_cacheable", False)


@cacheable
def first_choices(ballots: Any) -> Array:
    """Give each ballot's vote to its first choice."""
    return ballots.first_choices


@cacheable
def confidences(ballots: Any) -> Array:
    """Give each class its confidence."""
    return ballots.confidences


@cacheable
def places(ballots: Any) -> Array:
    """Give each class twice its Borda points, plus one."""
    return ballots.places


@cacheable
def probabilities(ballots: Any) -> Array:
    """Give each class its share of the ballot's confidence."""
    return ballots.probabilities
