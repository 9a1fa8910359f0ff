"""Read members' rankings of the classes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._utils.data import is_frame
from ..._utils.limits import check_memory_limit
from ..._utils.types import Array
from ..facts import ScoreFacts
from ..kernels import ascending_places, normalise_rows
from ..parts import BallotParts, new_ballot_parts, split_names_and_outputs
from ..storage.dense import DenseStorage
from .frames import coded, without_float_damage
from .labels import votes_of, with_markers_as_missing
from .options import ReadOptions

# At its peak, ranking holds about six float64 arrays as large as the result.
_PEAK_BYTES_PER_SCORE = 6 * 8


def read_rankings(rankings: Any, options: ReadOptions) -> BallotParts:
    """Read lists of classes, best first; score each by its share of Borda points."""
    classes, missing = options.classes, options.missing
    names, rankings = split_names_and_outputs(rankings)
    if any(is_frame(part) for part in (rankings, *rankings)):
        raise ValueError(
            "rankings must be lists of labels, not DataFrames. Pass each member's "
            "frame.to_numpy().tolist() if its rows are rankings; frames of scores go "
            "to Ballots itself."
        )
    _refuse_unordered(rankings, classes)
    # One flat list per member is a single election: add the sample axis.
    if all(np.isscalar(item) for member in rankings for item in member):
        rankings = [[ranking] for ranking in rankings]
    if len({len(member) for member in rankings}) != 1:
        raise ValueError("rankings must have the same number of samples per member.")
    ballots = [ranking for member in rankings for ranking in member]
    _refuse_unordered(ballots, classes)
    n_samples = len(ballots) // len(rankings)
    lengths = list(map(len, ballots))
    ballot_of_cell = np.repeat(np.arange(len(ballots)), lengths)

    def where(cell: int) -> str:
        member, sample = divmod(int(ballot_of_cell[cell]), n_samples)
        return (
            f"The member {names[member] if names else member!r}, for sample {sample},"
        )

    listed = with_markers_as_missing(
        coded([label for ballot in ballots for label in ballot]), missing
    )
    listed = without_float_damage(listed, "rankings")
    columns, classes = votes_of(listed, options, where)
    what = f"Ranking {len(classes):,} classes on {len(ballots):,} ballots"
    check_memory_limit(
        _PEAK_BYTES_PER_SCORE * len(ballots) * len(classes),
        what,
        "Take fewer samples at once",
    )
    order: Array = np.full((len(ballots), len(classes)), -np.inf)
    cells = np.flatnonzero(columns >= 0)
    merit = np.arange(len(ballot_of_cell), 0, -1)
    order[ballot_of_cell[cells], columns[cells]] = merit[cells]
    # A class that is listed twice overwrites its own merit.
    duplicate_cells = cells[
        order[ballot_of_cell[cells], columns[cells]] != merit[cells]
    ]
    if duplicate_cells.size:
        label = classes.tolist()[columns[duplicate_cells[0]]]
        raise ValueError(
            f"{where(duplicate_cells[0])} lists the class {label!r} twice."
        )
    order = order.reshape(len(rankings), -1, len(classes))
    places = ascending_places(order)
    scores = np.ascontiguousarray(normalise_rows(places - 1.0))
    facts = ScoreFacts(are_rankings=True)
    return new_ballot_parts(
        DenseStorage(scores, order), classes, names, score_facts=facts
    )


def _refuse_unordered(rankings: Iterable[Any], classes: Any) -> None:
    """Raise for a mapping, a set, or a string whose characters are not all classes."""
    for ranking in rankings:
        if isinstance(ranking, str) and (
            classes is None or set(ranking) - set(classes)
        ):
            raise ValueError(
                f"A ranking must be a list of labels, but one is the text {ranking!r}. "
                "For one label per member, use Ballots.from_labels; to rank letters, "
                "pass list('ABC'), or name them in classes=."
            )
        if isinstance(ranking, Mapping | set | frozenset):
            raise ValueError(
                "A ranking must be a list of labels, best first, but one is a "
                f"{type(ranking).__name__}. For scores by label, pass "
                "sorted(scores, key=scores.get, reverse=True)."
            )
