"""Read members' rankings of the classes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._utils.data import is_frame
from ..._utils.limits import FLOAT64_BYTES, check_memory_limit
from ..._utils.types import Array
from ..facts import ScoreFacts
from ..kernels import ascending_places, normalise_rows
from ..parts import BallotParts, new_ballot_parts, split_names_and_outputs
from ..storage.dense import DenseStorage
from .frames import factorize, restore_integers
from .labels import encode_votes, with_markers_as_missing
from .messages import Where, describe_ballot
from .options import ReadOptions

# At its peak, ranking holds about six float64 arrays as large as the result.
_PEAK_BYTES_PER_SCORE = 6 * FLOAT64_BYTES


def read_rankings(rankings: Any, options: ReadOptions) -> BallotParts:
    """Read lists of classes, best first; score each by its share of Borda points."""
    names, outputs = split_names_and_outputs(rankings)
    by_member = _checked_rankings(outputs, options.classes)
    # Ballots are numbered member * n_samples + sample. A vote is one listed label.
    ballots = [ranking for member in by_member for ranking in member]
    _refuse_unordered(ballots, options.classes)
    n_samples = len(ballots) // len(by_member)
    ballot_of_vote = np.repeat(np.arange(len(ballots)), list(map(len, ballots)))

    def where(vote: int) -> str:
        member, sample = divmod(int(ballot_of_vote[vote]), n_samples)
        return describe_ballot(names[member] if names else member, sample) + ","

    labels = factorize([label for ballot in ballots for label in ballot])
    labels = with_markers_as_missing(labels, options.missing)
    labels = restore_integers(labels, "rankings")
    class_of_vote, classes = encode_votes(labels, options, where)
    preference = _preference_matrix(
        class_of_vote, classes, ballot_of_vote, len(ballots), where
    )
    # Shape (n_members, n_samples, n_classes); higher for a class listed earlier.
    preference = preference.reshape(len(by_member), -1, len(classes))
    # Places run 1, 3, 5, ... from the worst up, so `places - 1` is twice the points.
    places = ascending_places(preference)
    scores = np.ascontiguousarray(normalise_rows(places - 1.0))
    storage = DenseStorage(scores, order=preference)
    facts = ScoreFacts(are_rankings=True)
    return new_ballot_parts(storage, classes, names, score_facts=facts)


def _checked_rankings(outputs: Any, classes: Any) -> Any:
    """Return the members' outputs as `rankings[member][sample]`, or raise.

    A string may serve as a ranking only if its characters are among `classes`.
    """
    if any(is_frame(part) for part in (outputs, *outputs)):
        raise ValueError(
            "rankings must be lists of labels, not DataFrames. Pass each member's "
            "frame.to_numpy().tolist() if its rows are rankings; frames of scores go "
            "to Ballots itself."
        )
    _refuse_unordered(outputs, classes)
    # One flat list per member is a single election: add the sample axis.
    if all(np.isscalar(item) for output in outputs for item in output):
        outputs = [[ranking] for ranking in outputs]
    if len({len(output) for output in outputs}) != 1:
        raise ValueError("rankings must have the same number of samples per member.")
    return outputs


def _preference_matrix(
    class_of_vote: Array,
    classes: Array,
    ballot_of_vote: Array,
    n_ballots: int,
    where: Where,
) -> Array:
    """Return (n_ballots, n_classes) numbers that are higher for classes listed earlier.

    `class_of_vote` has the index of each listed class, or -1 to skip it, one ballot
    after another. A class that a ballot omits gets -inf. One that it lists twice
    raises, located by `where(vote)`.
    """
    check_memory_limit(
        _PEAK_BYTES_PER_SCORE * n_ballots * len(classes),
        f"Ranking {len(classes):,} classes on {n_ballots:,} ballots",
        "Take fewer samples at once",
    )
    matrix = np.full((n_ballots, len(classes)), -np.inf)
    known = np.flatnonzero(class_of_vote >= 0)
    preference = np.arange(len(class_of_vote), 0, -1)  # only its order matters
    matrix[ballot_of_vote[known], class_of_vote[known]] = preference[known]
    # A class that is listed twice overwrites its own preference.
    stored = matrix[ballot_of_vote[known], class_of_vote[known]]
    if (repeats := known[stored != preference[known]]).size:
        label = classes.tolist()[class_of_vote[repeats[0]]]
        raise ValueError(f"{where(repeats[0])} lists the class {label!r} twice.")
    return matrix


def _refuse_unordered(rankings: Iterable[Any], classes: Any) -> None:
    """Raise for a mapping, a set, or a string whose characters are not all classes."""
    for ranking in rankings:
        is_text = isinstance(ranking, str)
        if is_text and (classes is None or set(ranking) - set(classes)):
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
