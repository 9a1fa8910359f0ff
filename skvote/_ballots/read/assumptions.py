"""Say what a reading took for granted."""

from typing import Any, Self

from ..._utils.checks import warn
from ..._utils.types import Array

# Text that files commonly have in place of a vote.
USUAL_GAPS = {"", "?", "#N/A", "<NA>", "N/A", "n/a", "NA", "NaN", "nan", "None"}
USUAL_GAPS |= {"NULL", "null"}


def like_gaps(labels: list[Any]) -> list[Any]:
    """Return those of some sorted labels that often stand for no vote."""
    # Labelling rules abstain with -1, but an SVM's two classes are -1 and 1.
    if labels[0] == -1 and labels != [-1, 1]:
        return [-1]
    return [label for label in labels if label in USUAL_GAPS]


class Assumptions:
    """Collects what a reader assumes, and warns once if the reading then succeeds."""

    def __init__(self) -> None:
        self._notes: dict[str, str] = {}

    def note(self, kind: str, what: str, remedy: str) -> None:
        """Keep the first assumption of each kind, with the way to settle it."""
        self._notes.setdefault(kind, f"{what} {remedy}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: Any, *_: Any) -> None:
        if self._notes and failure is None:
            warn(" ".join(self._notes.values()))

    def note_look_alikes(self, values: list[Any], kind: str, remedy: str) -> None:
        """Note values that were probably meant to be the same."""
        alike: dict[str, list[str]] = {}
        for value in values:
            if isinstance(value, str):
                alike.setdefault(value.strip().casefold(), []).append(value)
        if groups := [group for group in alike.values() if len(group) > 1]:
            what = (
                f"These {kind} differ only by letter case or outer spaces, and are "
                f"kept apart: {', '.join(map(str, groups[:12]))}."
            )
            self.note(kind, what, remedy)

    def note_found_classes(self, classes: Array, missing: list[Any]) -> None:
        """Note what is doubtful about classes that were taken from the votes."""
        labels = classes.tolist()
        remedy = "Clean them, or list them in classes= if that is meant."
        self.note_look_alikes(labels, "labels", remedy)
        if marks := like_gaps(labels):
            self.note(
                "gaps",
                f"The label {marks[0]!r} is taken as a class.",
                f"If it means no vote, pass missing={missing + marks}; if not, pass "
                "classes=.",
            )
