"""The forest: a bag with set members, behind an encoder of tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from ..._members.kinds import (
    BoostedMember,
    GreedyTree,
    NetworkMember,
    ObliqueTree,
    QuadraticMember,
    RandomTree,
    TreeMember,
    WideMember,
)
from ..._utils.data import is_frame
from ..._utils.limits import FLOAT64_BYTES, check_memory_limit
from ..._utils.types import Array, Data, Estimator, Seed
from ...combiners import BestOf, Blend, SumRule
from ...combiners._base import Combiner
from .._bagging.draws import N_FOLDS, Draws
from .._bagging.estimator import VotingEnsembleClassifier
from .._bagging.out_of_bag import Unseen
from .._bagging.recipe import Recipe
from .._fitting.data import FitInput
from .._fitting.fitter import Fitter
from .._fitting.jobs import Job
from .._record import FitRecord
from .encoder import TableEncoder
from .tables import as_table, reorder_columns, with_names_of_one_type

_TREES = GreedyTree, ObliqueTree, RandomTree
_ALL_KINDS = *_TREES, BoostedMember, WideMember, NetworkMember, QuadraticMember
_CYCLE_LENGTH = 100
# The kind of each member, in a cycle: a round of all kinds per fold, then only trees.
_KIND_CYCLE = list(islice(chain(_ALL_KINDS * N_FOLDS, cycle(_TREES)), _CYCLE_LENGTH))
# The fold that each member leaves out: the nth for the nth of its kind. None means that
# the member gets a random draw.
_FOLD_CYCLE = tuple(
    _KIND_CYCLE[:position].count(kind) if kind.takes_folds else None
    for position, kind in enumerate(_KIND_CYCLE)
)
_DISTINCT_SHARE = 0.63  # of the rows in a bootstrap draw: about 1 - 1/e
# A draw from more rows than this grows only with their square root.
_ALL_DRAWN_UP_TO = 20_000
# On fewer rows, held-out votes mislead more than they teach.
_MIN_ROWS_TO_LEARN_FROM = 20


class VotingForestClassifier(VotingEnsembleClassifier):
    """The model to use when you have a table and no time.

    It has seven kinds of member, and the combiner learns from their held-out votes how
    far to trust each kind. Of a hundred members, eighty are fully grown trees: greedy,
    with random splits, or with those on linear discriminants. Five are quadratic
    discriminants. Five each, on five folds, are boosted trees, wide logistic
    regressions and small networks.

    X may hold numbers, booleans, text, categories, dates, times and missing values, or
    be sparse. Text is a category; also a number or a date if it mostly spells those;
    and words, if many of its values are rare. DataFrame columns are matched by
    name. No member extrapolates beyond the values that `fit` saw.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members. The first 35 take the kinds in turn; trees follow. With
        fewer, the combiner and `oob_score` get only some of the folds.
    combiner : Combiner or str, default="blend"
        As in `VotingEnsembleClassifier`. `Blend`, also inside "auto", `Decide` or
        `Abstain`, weighs the kinds.
    stratify : bool, "balanced" or "undersample", default=False
        As in `VotingEnsembleClassifier`, like all that follow.
    tie_break : {"first", "confidence", "random"}, default="first"
        How ties are settled.
    reject_label : str or number, default="auto"
        The label of a sample that the rule rejects.
    oob_score : bool, str or callable, default=False
        Whether to score the out-of-bag votes, and by which metric.
    warm_start : bool, default=False
        Keep the fitted members and add more.
    memory : str, path or joblib.Memory, default=None
        Where to cache the members; needs a `random_state`.
    n_jobs : int, default=None
        Workers for fitting and predicting.
    random_state : int, RandomState or None, default=None
        Seeds everything.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    encoder_ : transformer
        Its ``transform`` turns X into the matrix that the members take.
    estimators_ : list of classifiers
        The fitted members.
    kinds_ : ndarray of str, shape (n_estimators,)
        Each member's kind: "greedy", "oblique", "random", "boosted", "wide", "network"
        or "quadratic".
    classes_ : ndarray of shape (n_classes,)
        The labels. The ``oob_`` attributes are also as in a bag.

    See Also
    --------
    VotingEnsembleClassifier : Bags a model of your choice.

    Examples
    --------
    >>> import pandas as pd
    >>> from skvote import VotingForestClassifier
    >>> X = pd.DataFrame({"sky": ["sun", "rain", None] * 10, "wind": range(30)})
    >>> y = ["walk", "read", "read"] * 10
    >>> VotingForestClassifier(random_state=0).fit(X, y).predict(X[:2])
    array(['walk', 'read'], dtype='<U4')
    """

    # The bag's other parameters are fixed.
    max_samples = max_features = 1.0
    bootstrap, bootstrap_features = True, False
    duplicates = response_method = "auto"
    estimator = weights = None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        combiner: Combiner | str = "blend",
        stratify: bool | str = False,
        tie_break: str = "first",
        reject_label: Any = "auto",
        oob_score: bool | str | Callable[..., float] = False,
        warm_start: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.combiner = combiner
        self.stratify = stratify
        self.tie_break = tie_break
        self.reject_label = reject_label
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def feature_importances_(self) -> Array:
        """Each column's permutation importance on held-out rows, summing to 1."""
        members = self._members_for_importances()
        importances = [member.importances_ for member in members.estimators]
        importance = np.average(importances, axis=0, weights=members.weights).clip(0)
        if not importance.any():  # no column is shown to matter more than another
            used_columns = self.encoder_.sources_
            importance[used_columns] = 1
        # The members know nothing of any columns after the last that gave a feature.
        n_trailing_columns = self.n_features_in_ - len(importance)
        return np.pad(importance / importance.sum(), (0, n_trailing_columns))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _templates(self) -> list[Estimator]:
        return [GreedyTree()]

    def _check_X(self, X: Data, *, reset: bool) -> Data:
        """Validate and encode X. With `reset`, fit the encoder first."""
        X = as_table(X)
        if reset:
            self._had_frame_ = is_frame(X)
            X = super()._check_X(with_names_of_one_type(X), reset=True)
            self.encoder_ = TableEncoder().fit(X)
        elif self._had_frame_ and is_frame(X) and len(X) > 0:
            X = reorder_columns(X, self.encoder_.names_)
        else:  # also a frame with no rows, which this check refuses
            X = super()._check_X(X, reset=False)
        return self.encoder_.transform(X)

    def _fit(self, fitter: Fitter) -> None:
        """Fit as a bag, but use the sum rule if there are too few rows to blend."""
        to_train = self._combiner_to_train()
        may_blend = type(to_train) in (Blend, BestOf)  # BestOf is "auto"
        if not may_blend or len(fitter.data.y) >= _MIN_ROWS_TO_LEARN_FROM:
            return super()._fit(fitter)
        requested_combiner = self.combiner
        self.combiner = "sum"
        super()._fit(fitter)
        self.combiner = requested_combiner
        # Record the sum rule as the result of training the requested combiner, so that
        # later calls accept it.
        record = replace(self._record_, trained=SumRule(), untrained=clone(to_train))
        self._set_fitted_state(record)

    def _make_draws(self, data: FitInput, truth: Array) -> Draws:
        """Return the bag's sampling scheme, with folds for the members that take them.

        On large data, a draw grows only with the square root of the number of rows.
        `truth` is each row's class index, or -1 for a row of weight zero.
        """
        n_rows = len(truth)
        sample_share = min(1.0, (_ALL_DRAWN_UP_TO / n_rows) ** 0.5)
        self._check_tree_memory(n_rows, sample_share, n_classes=len(data.labels))
        draws = super()._make_draws(data, truth)
        return replace(draws, max_samples=sample_share, folds=_FOLD_CYCLE)

    def _check_tree_memory(
        self, n_rows: int, sample_share: float, n_classes: int
    ) -> None:
        """Raise if trees grown on that share of the rows could need too much memory."""
        kinds = islice(cycle(_KIND_CYCLE), self.n_estimators)
        n_trees = sum(issubclass(kind, TreeMember) for kind in kinds)
        # A tree may have a leaf for each distinct row, and two nodes for each leaf.
        n_nodes = 2 * _DISTINCT_SHARE * sample_share * n_rows * n_trees
        n_bytes = FLOAT64_BYTES * n_classes * n_nodes
        description = f"Growing {n_trees} trees for {n_classes:,} classes, in all,"
        remedy = "Use fewer classes, rows or n_estimators"
        check_memory_limit(n_bytes, description, remedy)

    def _member_params(self, data: FitInput) -> dict[str, Any]:
        return data.params | {"groups": data.holdout_groups}

    def _find_unseen(self, record: FitRecord, fitter: Fitter) -> Unseen:
        """Return the rows on which every type of member has an out-of-bag vote.

        Some types are trained on all folds but one, and vote only on that fold. With
        few members they miss some rows. If too few rows are left, return them all.
        """
        # `may_vote` is a (members, rows of X) mask.
        rows, may_vote = super()._find_unseen(record, fitter)
        members = record.members.estimators
        has_every_kind = np.ones(len(rows), dtype=bool)
        for kind in {type(member) for member in members if member.takes_folds}:
            is_of_kind = [type(member) is kind for member in members]
            has_every_kind &= may_vote[is_of_kind][:, rows].any(axis=0)
        is_enough = has_every_kind.sum() >= _MIN_ROWS_TO_LEARN_FROM
        return Unseen(rows[has_every_kind] if is_enough else rows, may_vote)

    def _make_jobs(self, fitter: Fitter, recipe: Recipe) -> list[Job]:
        """Return one fitting job per member, cycling through kinds (model types)."""
        feature_layout = self.encoder_.layout_of(fitter.data.X)
        # With a single class there is nothing to learn, so use only trees.
        has_one_class = recipe.draws.truth.max() == 0
        kinds = [GreedyTree] if has_one_class else _KIND_CYCLE
        spec_of_kind = {}
        for kind in dict.fromkeys(kinds):
            kind_recipe = recipe._replace(template=kind(feature_layout))
            spec_of_kind[kind] = self._model_spec(fitter, kind_recipe)
        return recipe.jobs([spec_of_kind[kind] for kind in kinds], self.n_estimators)

    def _new_record(
        self,
        estimators: Mapping[Any, Estimator],
        columns: Sequence[Array | None],
        classes: Array,
        seed: int,
    ) -> FitRecord:
        """Return the bag's record of the fitted members, with each one's kind added.

        The members are also made to share one description of the encoded features.
        """
        record = super()._new_record(estimators, columns, classes, seed)
        # Each worker has sent back a copy of the layout, and one is enough to store.
        # A member holds it twice: as a parameter, and as a fitted attribute.
        for member in estimators.values():
            member.layout = member.layout_ = estimators[0].layout_
        kinds = tuple(member.kind for member in estimators.values())
        return replace(record, members=replace(record.members, kinds=kinds))

    def _set_fitted_state(self, record: FitRecord) -> None:
        super()._set_fitted_state(record)
        self.kinds_ = np.array([member.kind for member in self.estimators_])
        del self.estimator_, self.estimators_features_  # they would mislead
