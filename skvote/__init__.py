"""Ensembles for scikit-learn in which the voting rule is a parameter."""

from . import _compat, combiners  # noqa: F401 (importing _compat lets old pickles load)
from ._ballots import Ballots
from ._election.election import Election, vote
from ._election.fusion import fuse
from .comparison._coverage import ErrorCoverageDisplay
from .comparison._cross_val import cross_val_ballots
from .comparison._member_report import MemberReport, MemberReportDisplay, member_report
from .comparison._rule_comparison import (
    CombinerComparison,
    CombinerComparisonDisplay,
    compare_combiners,
)
from .comparison._size_curve import (
    EnsembleSizeCurve,
    EnsembleSizeDisplay,
    ensemble_size_curve,
)
from .ensemble._bagging.estimator import VotingEnsembleClassifier
from .ensemble._cascade import CascadeClassifier
from .ensemble._committee.estimator import VotingCommitteeClassifier
from .ensemble._forest.estimator import VotingForestClassifier

__version__ = "0.4.0"

__all__ = [
    "Ballots",
    "CascadeClassifier",
    "CombinerComparison",
    "CombinerComparisonDisplay",
    "Election",
    "EnsembleSizeCurve",
    "EnsembleSizeDisplay",
    "ErrorCoverageDisplay",
    "MemberReport",
    "MemberReportDisplay",
    "VotingCommitteeClassifier",
    "VotingEnsembleClassifier",
    "VotingForestClassifier",
    "combiners",
    "compare_combiners",
    "cross_val_ballots",
    "ensemble_size_curve",
    "fuse",
    "member_report",
    "vote",
]
