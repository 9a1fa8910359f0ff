"""Upgrade the state of pickled objects from storage format 4 to format 5."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from sklearn.tree import DecisionTreeClassifier

from .._ballots import Ballots
from .._ballots.facts import MemberFacts, OutputFormat, RowFacts, ScoreFacts
from .._ballots.kernels import normalise_rows
from .._ballots.read import ReadOptions
from .._members.kinds import (
    ForestMember,
    GreedyTree,
    Layout,
    ObliqueTree,
    RandomTree,
    WideMember,
)
from .._members.kinds.compact_tree import CompactTree
from .._utils.stored import State
from .._utils.types import Array, Estimator
from ..combiners._trained.base import TrainedCombiner
from ..combiners._trained.blend import Blend
from ..combiners._training.kinds import KindPool
from ..ensemble._bagging.draws import Draws
from ..ensemble._bagging.recipe import Recipe
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._fitting.store import JobResults
from ..ensemble._forest.encoder import Feature, TableEncoder
from ..ensemble._forest.estimator import VotingForestClassifier
from ..ensemble._forest.parsers import (
    CategoryParser,
    DurationParser,
    NumberParser,
    Parser,
    TimeParser,
)


@dataclass(frozen=True, eq=False)
class _DrawsThatSkipCopies(Draws):
    """The row sampling of format 4, which never topped up a class with duplicates."""

    is_copy: Any = None

    def _rows_to_add(self, rows: Array, is_drawn: Array, rng: RandomState) -> Array:
        """Return extra rows for classes below `least_per_class`, ignoring copies."""
        distinct_rows = np.setdiff1d(rows, np.flatnonzero(self.is_copy))
        return super()._rows_to_add(distinct_rows, is_drawn, rng)


def _estimator_from_4(old: State) -> State:
    """Drop an ensemble's member lists, now properties, and its warm-start cache."""
    if "_record_" not in old:  # not fitted
        return old
    del old["estimators_"]
    if "named_estimators_" in old:
        # A committee keeps just the names, including those of dropped members.
        old["_listed_"] = list(old.pop("named_estimators_"))
    # `work` is that cache. Its keys have changed, so a warm start refits every member.
    record = replace(old["_record_"], work=JobResults())
    if record.recipe is not None:
        record = replace(record, recipe=_recipe_from_4(record.recipe))
    return old | {"_record_": record}


def _recipe_from_4(recipe: Recipe) -> Recipe:
    """Convert a bag's sampling settings, so that they still give the same rows."""
    template, draws, _ = recipe
    is_copy = vars(draws).get("is_copy")  # a mask of the duplicate rows, if it was kept
    if is_copy is not None:
        fields = draws.__getstate__() | {"is_copy": is_copy}
        draws = _DrawsThatSkipCopies(**fields)
    # Without a digest of the training data, a warm start fits afresh.
    return Recipe(template, draws, digest=None)


class Column(NamedTuple):
    """How a format 4 forest converted one input column to numbers."""

    name: Any
    role: str
    codes: dict[str, int]
    is_text: bool | None = None

    def parser(self, position: int) -> Parser:
        """Return the equivalent parser, which reads column `position` as numbers."""
        if self.role == "category":
            # `is_text` is False for categories that are numbers, and None if unknown.
            number_parser = NumberParser(position) if self.is_text is False else None
            return CategoryParser(position, self.codes, number_parser)
        parser_class = {
            "number": NumberParser,
            "time": TimeParser,
            "duration": DurationParser,
        }[self.role]
        return parser_class(position, had_native_type=True)


def _encoder_from_4(old: State) -> State:
    """Rebuild a TableEncoder from the columns and parallel arrays of format 4.

    Each used input column becomes a `Parser`, which parses it to numbers. Each output
    column becomes a `Feature`.
    """
    if "columns_" not in old:  # not fitted
        return old
    encoder = TableEncoder()
    encoder.keeps_sparse_ = old["keeps_sparse_"]
    encoder.words_ = []
    encoder.names_ = [column.name for column in old["columns_"]]
    encoder.has_text_ = [
        column.role == "category" and column.is_text is not False
        for column in old["columns_"]
    ]
    # `sources_` holds the input column of each output column.
    used_columns, parser_indices = np.unique(old["sources_"], return_inverse=True)
    encoder.parsers_ = [old["columns_"][i].parser(i) for i in used_columns.tolist()]
    feature_fields = old["forms_"], old["arguments_"], old["centres_"], old["scales_"]
    encoder.set_features(list(map(Feature, parser_indices, *feature_fields)))
    return dict(vars(encoder))


def _forest_from_4(old: State) -> State:
    """Convert a forest's members to the current classes, and set their attributes."""
    if "encoder_" not in old:  # not fitted
        return old
    encoder, members = old["encoder_"], old["_record_"].members
    layout = Layout.all_numeric(len(encoder.sources_))
    new_members = tuple(map(_member_from_4, members.estimators))
    for member, old_member in zip(new_members, members.estimators, strict=True):
        importances = normalise_rows(old_member.feature_importances_)
        # Sum the importances of the encoded features by input column.
        member.importances_ = np.bincount(encoder.sources_, importances)
        member.classes_ = old_member.classes_
        member.n_features_in_ = layout.n_values
        member.layout = member.layout_ = layout
    record = replace(old["_record_"], members=replace(members, estimators=new_members))
    # Without a DataFrame, the columns were named by their positions.
    had_frame = encoder.names_ != list(range(len(encoder.names_)))
    return old | {"_record_": record, "_had_frame_": had_frame}


def _member_from_4(stored: Estimator) -> Any:
    """Convert a stored member to a `ForestMember` that makes the same predictions."""
    if isinstance(stored, ObliqueTree):
        stored.tree_ = CompactTree(stored.estimator_.tree_)
        del stored.estimator_
    if isinstance(stored, ForestMember):
        return stored
    member: Any
    if isinstance(stored, DecisionTreeClassifier):
        member = GreedyTree() if stored.splitter == "best" else RandomTree()
        member.tree_ = CompactTree(stored.tree_)
    elif len(stored.classes_) == 1:
        # A model that saw one class becomes a tree with a single leaf.
        X = np.zeros((1, stored.n_features_in_), np.float32)
        member = GreedyTree().fit(X, stored.classes_)
    else:  # a logistic regression
        member = WideMember()
        # Shape (n_features + 1, n_classes), with the intercepts in the last row.
        coef = np.vstack([stored.coef_, stored.intercept_])
        # With two classes, keep only the difference of the two columns.
        member.coef_ = np.diff(coef) if len(stored.classes_) == 2 else coef
        member.kind = "linear"
    return member


class Habit(NamedTuple):
    """The options with which format 4 parsed the members' saved predictions."""

    has_headers: bool = False
    positive: Any = None
    scale: Any = None

    def as_output_format(self) -> OutputFormat:
        """Return the equivalent `OutputFormat`."""
        options = ReadOptions(positive=self.positive, scale=self.scale or None)
        return OutputFormat(self.has_headers, options)


class Origin(NamedTuple):
    """The metadata that formats 3 and 4 stored about the source of ballots."""

    named: bool = False
    saved: bool = True
    response_method: str | None = None
    table: bool = False
    omits_silent_members: bool = False
    interchangeable: bool = False
    grouped: bool = False
    rankings: bool = False
    has_blanks: bool = False
    unscaled: Any = None
    habit: Habit = Habit()
    kinds: tuple[str, ...] = ()


def _ballots_from_4(old: State) -> State:
    """Split the ballots' `origin` into metadata on the members, rows and scores."""
    origin = old.pop("origin")
    member_facts = MemberFacts(
        are_named=origin.named,
        are_in_an_ensemble=not origin.saved,
        response_method=origin.response_method,
        are_interchangeable=origin.interchangeable,
        silent_ones_are_omitted=origin.omits_silent_members,
        kinds=origin.kinds,
    )
    row_facts = RowFacts(are_from_a_table=origin.table, are_checked=origin.grouped)
    score_facts = ScoreFacts(
        are_rankings=origin.rankings,
        have_blanks=origin.has_blanks,
        unscaled=origin.unscaled,
        output_format=origin.habit.as_output_format(),
    )
    return old | {
        "member_facts": member_facts,
        "row_facts": row_facts,
        "score_facts": score_facts,
    }


def _trained_from_4(old: State) -> State:
    """Turn a trained combiner's `_habit_` into `_output_format_`."""
    if "_habit_" in old:
        old["_output_format_"] = old.pop("_habit_").as_output_format()
    return old


def _blend_from_4(old: State) -> State:
    """Replace a Blend's `_kinds_` with a `KindPool`, which groups members by type."""
    if (kinds := old.pop("_kinds_", None)) is not None:
        old["_pool_"] = KindPool(kinds, len(old["_factors_"]))
    return old


FROM_4: dict[type, Callable[[State], State]] = {
    BaseVotingClassifier: _estimator_from_4,
    TableEncoder: _encoder_from_4,
    VotingForestClassifier: _forest_from_4,
    Ballots: _ballots_from_4,
    TrainedCombiner: _trained_from_4,
    Blend: _blend_from_4,
}
