"""Pair saved outputs with whichever true labels are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._ballots import Ballots
from ..._ballots.operations import (
    as_ballots,
    holds_labels,
    row_facts,
    sample_ids_of,
    with_row_facts,
)
from ..._ballots.parts import Ids
from ..._ballots.read import align_by_label, check_labels_outside_classes, known_labels
from ..._ballots.reindexing import in_training_order
from ..._utils.checks import check_weights
from ..._utils.labels import is_among, label_positions, union_of_labels
from ..._utils.types import Array
from .evidence import Evidence
from .folds import group_codes


@dataclass(frozen=True)
class LabelledSamples:
    """The samples whose true label is known. A label need not be a class."""

    ballots: Ballots
    y: Array
    sample_weight: Array | None
    groups: Array | None

    def take(self, rows: Array) -> "LabelledSamples":
        """Return some of the samples."""
        per_row = self.y, self.sample_weight, self.groups
        kept: Any = [None if values is None else values[rows] for values in per_row]
        return LabelledSamples(self.ballots.take(rows), *kept)

    def among_classes(self) -> Array:
        """Mark the samples whose label is one of the classes."""
        return is_among(self.y, self.ballots.classes)

    def evidence(self) -> Evidence:
        """Return all the samples as `Evidence`; raise if a label is not a class.

        Ballots that were read from labels know only the classes that got a vote, so
        they first gain any others in `y`.
        """
        ballots = self.ballots
        if holds_labels(ballots) and not self.among_classes().all():
            classes = union_of_labels([ballots.classes, self.y], "y")
            ballots = in_training_order(ballots, names=None, classes=classes, owner="y")
        truth = label_positions(self.y, ballots.classes, "y")
        return Evidence(ballots, truth, self.sample_weight, self.groups)

    def evidence_of_known_classes(self) -> Evidence:
        """Return the evidence of just the samples whose label is one of the classes."""
        is_class = self.among_classes()
        samples = self if is_class.all() else self.take(np.flatnonzero(is_class))
        return samples.evidence()


def read_labelled(
    ballots: Ballots, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[LabelledSamples, Array]:
    """Validate the per-sample inputs; return the labelled samples and their rows."""
    labels, is_known = _read_known_labels(y, ballots)
    rows = np.flatnonzero(is_known)

    def on_labelled_rows(values: Any, name: str) -> Any:
        """Align per-sample values with the ballots, and keep the labelled rows."""
        values = by_sample(values, ballots, name)
        # Values of the wrong shape are left for the later checks to refuse.
        if values is None or is_known.all() or np.shape(values) != is_known.shape:
            return values
        return np.asarray(values)[rows]

    if sample_weight is not None:
        weight = on_labelled_rows(sample_weight, "sample_weight")
        sample_weight = check_weights(weight, "sample_weight", labels.shape)
    group_ids = group_codes(on_labelled_rows(groups, "groups"), len(labels))
    ballots = with_row_facts(ballots, are_joined=False)  # all is in row order by now
    labelled_ballots = ballots if is_known.all() else ballots.take(rows)
    check_labels_outside_classes(labels, ballots.classes, holds_labels(ballots))
    return LabelledSamples(labelled_ballots, labels, sample_weight, group_ids), rows


def _read_known_labels(y: Any, ballots: Ballots) -> tuple[Array, Array]:
    """Return the known labels in the ballots' order, and a mask of their samples."""
    labels, is_known = known_labels(by_sample(y, ballots, "y"))
    if not is_known.any():
        raise ValueError("y must hold at least one label that is known.")
    n_samples = ballots.shape[1]
    if len(is_known) != n_samples:
        raise ValueError(
            f"y has {len(is_known)} labels for {n_samples} samples. Where a label is "
            "unknown, give None."
        )
    return labels, is_known


def by_sample(values: Any, ballots: Ballots, name: str) -> Any:
    """Align values keyed by sample id with the ballots; return other values as is.

    Ballots that were joined by id are not in the user's order, so they refuse values
    without ids. Errors call the values `name`.
    """
    facts = row_facts(ballots)
    ids = sample_ids_of(ballots)
    if ids is None and (facts.are_from_a_table or isinstance(values, Mapping)):
        ids = Ids(ballots.samples)  # the samples' positions serve as ids
    return align_by_label(values, ids, name, needs_ids=facts.are_joined)


def read_with_classes_of_y(outputs: Any, y: Any, options: dict[str, Any]) -> Ballots:
    """Convert saved outputs to ballots. Unnamed columns follow y's sorted labels."""
    if isinstance(outputs, Ballots) or y is None:
        return as_ballots(outputs, options)
    labels = np.unique(known_labels(y, options.get("sample"))[0])
    return as_ballots(outputs, options, labels if len(labels) else None)
