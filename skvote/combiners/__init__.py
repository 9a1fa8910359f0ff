"""Voting rules: one class for each way to count ballots, and the means to add one."""

from .._ballots import Outcome, TieBreak
from ._base import Combiner, EarlyStop
from ._fixed.confidences import MedianRule, MinRule, Pandemonium, ProductRule, SumRule
from ._fixed.duels import Amendment, CondorcetCount, Runoff
from ._fixed.first_choices import Majority, Plurality
from ._fixed.ranks import BordaCount, ReciprocalRank, SingleTransferableVote
from ._names import get_combiner
from ._trained.base import TrainedCombiner
from ._trained.blend import Blend
from ._trained.dawid_skene import DawidSkene
from ._trained.dynamic import DynamicSelection
from ._trained.knowledge_space import BehaviorKnowledgeSpace
from ._trained.naive_bayes import NaiveBayes
from ._trained.stacking import Stacking
from ._trained.templates import DecisionTemplates, DempsterShafer
from ._training.evidence import Evidence
from ._wrappers.abstain import Abstain
from ._wrappers.best_of import BestOf
from ._wrappers.decide import Decide
from ._wrappers.selection import EnsembleSelection

__all__ = [
    "Abstain",
    "Amendment",
    "BehaviorKnowledgeSpace",
    "BestOf",
    "Blend",
    "BordaCount",
    "Combiner",
    "CondorcetCount",
    "DawidSkene",
    "Decide",
    "DecisionTemplates",
    "DempsterShafer",
    "DynamicSelection",
    "EarlyStop",
    "EnsembleSelection",
    "Evidence",
    "Majority",
    "MedianRule",
    "MinRule",
    "NaiveBayes",
    "Outcome",
    "Pandemonium",
    "Plurality",
    "ProductRule",
    "ReciprocalRank",
    "Runoff",
    "SingleTransferableVote",
    "Stacking",
    "SumRule",
    "TieBreak",
    "TrainedCombiner",
    "get_combiner",
]
