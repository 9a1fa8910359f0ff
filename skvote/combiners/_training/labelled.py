"""Pair saved outputs with whichever true labels are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._ballots import Ballots
from ..._ballots.operations import (
    as_ballots,
    holds_labels,
    ids_of,
    in_training_order,
    row_facts,
    with_row_facts,
)
from ..._ballots.parts import Ids
from ..._ballots.read import by_label, foreign_labels, known_labels
from ..._utils.checks import check_weights
from ..._utils.labels import columns_of, is_among, union_of
from ..._utils.types import Array
from .evidence import Evidence
from .folds import group_codes


@dataclass(frozen=True)
class Labelled:
    """The samples whose true label is known. A label need not be a class."""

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
            ballots = in_training_order(ballots, None, classes, "y")
        truth = columns_of(self.y, ballots.classes, "y")
        return Evidence(ballots, truth, self.sample_weight, self.groups)

    def teachable(self) -> Evidence:
        """Return the evidence of just the samples whose label is one of the classes."""
        is_class = self.among_classes()
        return (
            self if is_class.all() else self.take(np.flatnonzero(is_class))
        ).evidence()


def read_labelled(
    ballots: Ballots, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Labelled, Array]:
    """Check what a user gives. Returns the labelled samples, and their positions."""
    n_samples = ballots.shape[1]
    y, known = known_labels(by_sample(y, ballots, "y"))
    if not known.any():
        raise ValueError("y must hold at least one label that is known.")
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
    ballots = with_row_facts(ballots, are_joined=False)  # all is in row order by now
    labelled = Labelled(
        ballots if known.all() else ballots.take(rows), y, sample_weight, groups
    )
    foreign_labels(y, ballots.classes, holds_labels(ballots))
    return labelled, rows


def by_sample(values: Any, ballots: Ballots, name: str) -> Any:
    """Return labelled values in the order of the samples; others as they are."""
    has_ids = (
        row_facts(ballots).are_from_a_table
        or ids_of(ballots)
        or isinstance(values, Mapping)
    )
    keys = (ids_of(ballots) or Ids(ballots.samples)) if has_ids else None
    return by_label(values, keys, name, row_facts(ballots).are_joined)


def read_for_labels(outputs: Any, y: Any, stated: dict[str, Any]) -> Ballots:
    """Read saved outputs. Columns without names are for the sorted labels of y."""
    if isinstance(outputs, Ballots) or y is None:
        return as_ballots(outputs, stated)
    labels = np.unique(known_labels(y, stated.get("sample"))[0])
    return as_ballots(outputs, stated, labels if len(labels) else None)
