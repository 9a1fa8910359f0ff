"""Map the import paths in pickles of earlier releases to the current objects."""

import sys
from importlib import import_module
from types import ModuleType

_RETIRED = "_compat.paths:Retired"
# {old module: {old name: current module, plus ":new name" if it was renamed}}
MOVED = {
    # Paths in format 1.
    "_ballots": dict.fromkeys(
        ["confidences", "first_choices", "places"], "_ballots.points"
    ),
    "_election": {
        "Election": "_election.election",
        "vote": "_election.election",
        "_one_sample": _RETIRED,
    },
    "_tabled_ballots": {"Table": _RETIRED, "TabledBallots": "_ballots.ballots:Ballots"},
    "_ties": {"TieBreak": "_ballots.ties"},
    "_voter": {"Voter": _RETIRED},
    "combiners._best_of": {"BestOf": "combiners"},
    "combiners._confidence": {
        **dict.fromkeys(
            ["MedianRule", "MinRule", "Pandemonium", "ProductRule", "SumRule"],
            "combiners",
        ),
        "LogConfidence": "combiners._fixed.confidences",
        "_ScaledLogConfidence": "combiners._fixed.confidences:ScaledLogConfidence",
        "_alone_above_half": "combiners._fixed.confidences:alone_above_half",
    },
    "combiners._dynamic": {"DynamicSelection": "combiners"},
    "combiners._knowledge_space": {"BehaviorKnowledgeSpace": "combiners"},
    "combiners._naive_bayes": {"NaiveBayes": "combiners"},
    "combiners._ranked": dict.fromkeys(
        ["BordaCount", "SingleTransferableVote", "scaled_ranks"],
        "combiners._fixed.ranks",
    ),
    "combiners._stacking": {"Stacking": "combiners"},
    "combiners._templates": dict.fromkeys(
        ["DecisionTemplates", "DempsterShafer"], "combiners"
    ),
    "combiners._unweighted": dict.fromkeys(
        ["Amendment", "CondorcetCount", "Majority", "Plurality", "Runoff"], "combiners"
    ),
    "comparison._compare": {"compare_combiners": "comparison._rule_comparison"},
    "comparison._comparison": {"CombinerComparison": "comparison._rule_comparison"},
    "comparison._displays": {
        "CombinerComparisonDisplay": "comparison._rule_comparison",
        "EnsembleSizeDisplay": "comparison._size_curve",
    },
    "ensemble._bags": {"Bags": _RETIRED},
    "ensemble._borrowed": {"BorrowedMember": "_members.borrowed"},
    "ensemble._panel": {"Members": _RETIRED, "Panel": _RETIRED},
    "ensemble._polling": {"Polling": _RETIRED},
    "ensemble._trees": {"TreePanel": _RETIRED},
    # Paths in format 2; some of them are in format 1 too.
    "_ballots.compact": dict.fromkeys(
        ["BallotTable", "CompactStorage"], "_ballots.storage.compact"
    ),
    "_ballots.labelled": {"LabelStorage": "_ballots.storage.labels"},
    "_ballots.storage": {"DenseStorage": "_ballots.storage.dense"},
    "combiners._trained.abstain": {"Abstain": "combiners"},
    "combiners._trained.best_of": {"BestOf": "combiners"},
    "combiners._trained.evidence": {"Evidence": "combiners"},
    "combiners._trained.pruned": {"WithAbsentMembers": "combiners._wrappers.pruned"},
    "combiners._trained.selection": {"EnsembleSelection": "combiners"},
    "ensemble._bagging": {"VotingEnsembleClassifier": "ensemble._bagging.estimator"},
    "ensemble._committee": {
        "VotingCommitteeClassifier": "ensemble._committee.estimator"
    },
    "ensemble._draws": {"Bags": _RETIRED},
    "ensemble._learnt": {"Learnt": _RETIRED},
    # Paths in format 3.
    "combiners._trained.local": {"LocalWeights": "_compat.local_weights"},
    "ensemble._bagging.fit_member": {"Recipe": "_compat.format_3:OldRecipe"},
    "ensemble._committee.work": {"MemberWork": _RETIRED},
    # Paths in format 4.
    "_ballots.parts": dict.fromkeys(["Habit", "Origin"], "_compat.format_4"),
    "_utils.coded_labels": {"CodedLabels": "combiners._training.coded_labels"},
    "_utils.folds": {"Fold": "combiners._training.folds"},
    "_members.kinds": {"LinearMember": _RETIRED},
    "_members.members": {"Prepared": "_members.members:DerivedCache"},
    "ensemble._fitting.jobs": {"Fitted": "ensemble._fitting.jobs:FittedMember"},
    "ensemble._fitting.store": {"Work": "ensemble._fitting.store:JobResults"},
    "ensemble._forest.columns": {"Column": "_compat.format_4"},
    "_compat.format_3": {
        "MemberWork": _RETIRED,
        "_BagsWork": "ensemble._fitting.store:JobResults",
        "_CommitteesWork": "ensemble._fitting.store:JobResults",
        "_RecipeWithOldDigest": "ensemble._bagging.recipe:Recipe",
    },
}


class Retired:
    """A placeholder for a removed class. It keeps pickled attributes for an upgrade."""

    def __new__(cls, *fields: object) -> "Retired":
        """Accept and discard the fields that unpickling passes for a named tuple."""
        return super().__new__(cls)

    def one_sample(self) -> None:
        """Do nothing. Unpickling an old Election looks this up, but never calls it."""


def restore_old_paths() -> None:
    """Make every old path in `MOVED` importable, so that pickle can resolve it."""
    package = __name__.removesuffix("._compat.paths")
    for old_module, targets in MOVED.items():
        path = f"{package}.{old_module}"
        module = sys.modules.setdefault(path, ModuleType(path))
        for old_name, target in targets.items():
            # A target is "module", or "module:new name".
            new_path, _, new_name = target.partition(":")
            new_module = import_module(f".{new_path}", package)
            setattr(module, old_name, getattr(new_module, new_name or old_name))
