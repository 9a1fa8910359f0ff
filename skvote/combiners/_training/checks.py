"""Warn of evidence from which a combiner would learn the wrong thing."""

import numpy as np

from ..._ballots import Ballots
from ..._ballots.operations import in_chunks, origin_of
from ..._utils.checks import warn
from ..._utils.statistics import standard_error
from ..._utils.types import Array
from .evidence import Evidence

# The checks look at no more rows than this, and say nothing about fewer than that.
_MOST_ROWS, _FEWEST_ROWS = 5000, 10


def check_evidence(evidence: Evidence) -> None:
    """Run every check, unless these ballots are part of some that have had them."""
    if not origin_of(evidence.ballots).checked:
        warn_if_worse_than_chance(evidence.at_most(_MOST_ROWS))


def warn_if_worse_than_chance(evidence: Evidence) -> None:
    """Warn if a class gets less support where it is true than it gets overall."""
    rows = np.flatnonzero(evidence.ballots.total_weight)
    if evidence.groups is not None:  # the test needs independent rows
        rows = rows[np.unique(evidence.groups[rows], return_index=True)[1]]
    voted = evidence.take(rows)
    if len(voted.truth) < _FEWEST_ROWS:
        return
    mean = np.vstack([c.mean_of(_bounded_scores) for c in in_chunks(voted.ballots)])
    against_truth = (mean.mean(axis=0) - mean)[np.arange(len(mean)), voted.truth]
    if against_truth.mean() <= 4 * standard_error(against_truth) + 1e-12:
        return
    cause = (
        "Check which class each column is about (positive=, classes=), and that y is "
        "in the order of the samples."
        if origin_of(evidence.ballots).saved
        else "That happens when a fold lacks in training what it has in testing, as "
        "with LeaveOneOut: use stratified folds."
    )
    warn(
        "The members are worse than chance: they favour wrong classes more than chance "
        f"would. A combiner may learn to ignore them, or invert the votes. {cause}"
    )


def _bounded_scores(ballots: Ballots) -> Array:
    return ballots.scores.clip(-1e9, 1e9)
