"""Read members' rankings of the classes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._utils.labels import as_labels, check_classes, columns_of
from ..._utils.limits import check_size
from ..._utils.types import Array
from ..kernels import ascending_places, shares
from ..parts import BallotParts, Origin, new_parts, split_names
from ..storage.dense import DenseStorage


def read_rankings(rankings: Any, classes: ArrayLike | None) -> BallotParts:
    """Give each class its share of a ballot's Borda points as its score."""
    names, rankings = split_names(rankings)
    if any(hasattr(part, "columns") for part in (rankings, *rankings)):
        raise ValueError(
            "rankings must be lists of labels, not DataFrames. Pass each member's "
            "frame.to_numpy().tolist() if its rows are rankings; frames of scores go "
            "to Ballots itself."
        )
    _refuse_unordered(rankings)
    if all(np.isscalar(item) for member in rankings for item in member):
        rankings = [[ranking] for ranking in rankings]
    if len({len(member) for member in rankings}) != 1:
        raise ValueError("rankings must have the same number of samples per member.")
    ballots = [ranking for member in rankings for ranking in member]
    _refuse_unordered(ballots)
    if words := [ranking for ranking in ballots if isinstance(ranking, str)]:
        _refuse_words(words, classes)
    if any(len(set(ranking)) < len(ranking) for ranking in ballots):
        raise ValueError("A ranking must not list a class twice.")
    listed = as_labels([label for ranking in ballots for label in ranking], "rankings")
    if classes is None and not len(listed):
        raise ValueError("There is no vote at all: every ranking is empty.")
    classes = np.unique(listed) if classes is None else check_classes(classes)
    what = f"Ranking {len(classes):,} classes on {len(ballots):,} ballots"
    # At its peak, ranking holds about six arrays as large as the result.
    check_size(48 * len(ballots) * len(classes), what, "Take fewer samples at once")
    order: Array = np.full((len(ballots), len(classes)), -np.inf)
    owner = np.repeat(np.arange(len(ballots)), list(map(len, ballots)))
    columns = columns_of(listed, classes, "A ranking")
    order[owner, columns] = np.arange(len(owner), 0, -1)
    order = order.reshape(len(rankings), -1, len(classes))
    places = ascending_places(order)
    scores = np.ascontiguousarray(shares(places - 1.0))
    origin = Origin(named=names is not None, rankings=True)
    return new_parts(DenseStorage(scores, order), classes, names, origin=origin)


def _refuse_unordered(rankings: Iterable[Any]) -> None:
    for ranking in rankings:
        if isinstance(ranking, Mapping | set | frozenset):
            raise ValueError(
                "A ranking must be a list of labels, best first, but one is a "
                f"{type(ranking).__name__}. For scores by label, pass "
                "sorted(scores, key=scores.get, reverse=True)."
            )


def _refuse_words(rankings: list[str], classes: Any) -> None:
    """Refuse text as a ranking, unless its letters are plainly the classes."""
    letters = set("".join(rankings))
    if classes is not None and letters <= set(classes):
        return
    one_lists_all = max(map(len, rankings)) == len(letters)
    same_word = len(set(rankings)) == 1 and not rankings[0].isupper()
    if not one_lists_all or same_word or any(len(set(w)) < len(w) for w in rankings):
        raise ValueError(
            f"A ranking must be a list of labels, but one is the text {rankings[0]!r}. "
            "For one label per member, use Ballots.from_labels; to rank letters, "
            "pass list('ABC'), or name them in classes=."
        )
