"""Pair saved outputs with whichever true labels are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._ballots import Ballots
from ..._ballots.operations import as_trained, holds_labels
from ..._ballots.read.assumptions import USUAL_GAPS, Assumptions
from ..._ballots.read.frames import as_values, gaps_in
from ..._ballots.read.ids import by_sample, lone_column
from ..._ballots.read.scores import fits_classes, holds_frames
from ..._utils.checks import check_weights, warn
from ..._utils.labels import check_target, columns_of, is_among, listing, union_of
from ..._utils.together import group_codes
from ..._utils.types import Array
from .evidence import Evidence


@dataclass(frozen=True)
class Labelled:
    """The samples whose true label is known. It need not be one of the classes."""

    ballots: Ballots
    y: Array
    sample_weight: Array | None
    groups: Array | None

    def take(self, rows: Array) -> "Labelled":
        """Return some of the samples."""
        per_row = self.y, self.sample_weight, self.groups
        kept: Any = [None if values is None else values[rows] for values in per_row]
        return Labelled(self.ballots.take(rows), *kept)

    def among_classes(self) -> Array:
        """Mark the samples whose label is one of the classes."""
        return is_among(self.y, self.ballots.classes)

    def evidence(self) -> Evidence:
        """Return the evidence of all samples, whose labels must then be classes.

        Ballots of labels know only the classes that got a vote, so they gain others.
        """
        ballots = self.ballots
        if holds_labels(ballots) and not self.among_classes().all():
            classes = union_of([ballots.classes, self.y], "y")
            ballots = as_trained(ballots, None, classes, "y")
        truth = columns_of(self.y, ballots.classes, "y")
        return Evidence(ballots, truth, self.sample_weight, self.groups)

    def teachable(self) -> Evidence:
        """Return the evidence of just the samples whose label is one of the classes."""
        found = self.among_classes()
        return (self if found.all() else self.take(np.flatnonzero(found))).evidence()


def read_labelled(
    ballots: Ballots, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Labelled, Array]:
    """Check what a user gives. Returns the labelled samples, and their positions."""
    n_samples = ballots.shape[1]
    y, known = known_labels(by_sample(y, ballots, "y"))
    if len(known) != n_samples:
        raise ValueError(
            f"y has {len(known)} labels for {n_samples} samples. Where a label is "
            "unknown, give None."
        )
    rows = np.flatnonzero(known)

    def of_known(values: Any, name: str) -> Any:
        values = by_sample(values, ballots, name)
        if values is None or known.all() or np.shape(values) != known.shape:
            return values
        return np.asarray(values)[rows]

    if sample_weight is not None:
        weight = of_known(sample_weight, "sample_weight")
        sample_weight = check_weights(weight, "sample_weight", y.shape)
    groups = group_codes(of_known(groups, "groups"), len(y))
    labelled = Labelled(
        ballots if known.all() else ballots.take(rows), y, sample_weight, groups
    )
    _check_foreign_labels(y[~labelled.among_classes()], len(y), ballots.classes)
    return labelled, rows


def _check_foreign_labels(foreign: Array, n_labels: int, classes: Array) -> None:
    """Doubt true labels that are no class, if they may be gaps or another coding."""
    if not len(foreign):
        return
    labels = np.unique(foreign).tolist()
    marks = [label for label in labels if label in USUAL_GAPS or label == -1]
    found = (
        f"y has the label {[*marks, *labels][0]!r}, which is not among the classes "
        f"{listing(list(map(repr, classes.tolist())))}."
    )
    remedy = "Code y as the classes are, or name those with classes=."
    if marks or len(foreign) == n_labels:
        raise ValueError(f"{found} {remedy} Where a label is unknown, give None.")
    with Assumptions() as assumed:
        assumed.note_look_alikes([*classes.tolist(), *labels], "labels", remedy)
        if (share := len(foreign) / n_labels) > 0.1:
            what = f"{found} Such samples, {share:.0%} of all, count as wrong."
            assumed.note("labels", what, remedy)


def known_labels(y: Any) -> tuple[Array, Array]:
    """Return the labels that are not None or NaN, and a mask of where they were."""
    cells = as_values(list(y.values()) if isinstance(y, Mapping) else y)
    if cells.ndim == 1 and (gaps := gaps_in(cells)).any():
        if gaps.all():
            raise ValueError("y must hold at least one label that is known.")
        return check_target(cells[~gaps]), ~gaps
    labels = check_target(cells if isinstance(y, Mapping) else y)
    return labels, np.ones(len(labels), dtype=bool)


def as_ballots(outputs: Any, y: Any) -> Ballots:
    """Read saved outputs. The labels in y name any columns that have no names."""
    if isinstance(outputs, Ballots):
        return outputs
    labels = np.unique(known_labels(lone_column(y, "y"))[0])
    if holds_frames(outputs):
        fits = fits_classes(outputs, labels)
        return Ballots(outputs, classes=labels if fits else None)
    ballots = Ballots(outputs)
    if len(labels) == ballots.shape[2]:
        return Ballots(outputs, classes=labels)
    found = f"y has the labels {labels}, for {ballots.shape[2]} unnamed columns"
    advice = "Say which class each column is for: Ballots(outputs, classes=[...])."
    if not set(labels.tolist()) <= set(range(ballots.shape[2])):
        raise ValueError(f"{found}. {advice}")
    warn(f"{found}, which are taken to be classes 0, 1, 2 and so on. {advice}")
    return ballots
