"""The forest: a bag with set members, behind an encoder of tables."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags

from ..._members.inspection import mean_importances
from ..._members.kinds import LinearMember, ObliqueTree, QuadraticMember
from ..._members.known_range import KnownRange
from ..._utils.data import is_frame
from ..._utils.types import Array, Data, Estimator, Seed
from ...combiners import BestOf, Blend, SumRule
from ...combiners._base import Combiner
from .._bagging.estimator import VotingEnsembleClassifier
from .._bagging.recipe import Recipe
from .._fitting.fitter import Fitter
from .._fitting.jobs import Job
from .._record import FitRecord
from .encoder import CODE, TableEncoder
from .tables import as_table, by_name, with_names_of_one_type


def _kinds(known_range: KnownRange | None) -> dict[str, Estimator]:
    return {
        "greedy": DecisionTreeClassifier(criterion="entropy", max_features=0.7),
        "oblique": ObliqueTree(known_range),
        "random": DecisionTreeClassifier(
            criterion="entropy", splitter="random", max_features=0.5
        ),
        "quadratic": QuadraticMember(known_range),
        "linear": LinearMember(known_range),
    }


# Members take these kinds in turn, so that the first few are already a fair sample.
_TURNS = (*_kinds(None), *("greedy", "oblique", "random") * 5)
# On fewer rows, held-out votes mislead more than they teach.
_ENOUGH_TO_BLEND = 20


class VotingForestClassifier(VotingEnsembleClassifier):
    """The model to use when you have a table and no time.

    It bags five kinds of member, and the combiner learns from their out-of-bag votes
    how far to trust each kind. Of every twenty members, six are greedy trees, six are
    trees with random splits, six are such trees that split on linear
    discriminants, one is a quadratic discriminant, and one a logistic regression.

    X may hold numbers, booleans, text, categories, dates, times and missing values, or
    be sparse. Text is a category, and also a number or a date if it mostly spells
    those. A frame's columns go by name. No member extrapolates beyond the values that
    `fit` saw.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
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
        Each member's kind: "greedy", "random", "oblique", "quadratic" or "linear".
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
        """The members' weighted mean importance of each of the user's columns."""
        members, sources = self._members_by_importance(), self.encoder_.sources_
        own = mean_importances(members, len(sources))
        return np.bincount(sources, own, self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _templates(self) -> list[Estimator]:
        return [_kinds(None)["greedy"]]

    def _check_X(self, X: Data, *, reset: bool) -> Data:
        X = as_table(X)
        if reset:
            self._had_frame_ = is_frame(X)
            X = super()._check_X(with_names_of_one_type(X), reset=True)
            self.encoder_ = TableEncoder().fit(X)
        elif self._had_frame_ and is_frame(X) and len(X):
            X = by_name(X, self.encoder_.names_)
        else:
            X = super()._check_X(X, reset=False)
        return self.encoder_.transform(X)

    def _fit(self, fitter: Fitter) -> None:
        learner, combiner = self._learner(), self.combiner
        if len(fitter.data.y) >= _ENOUGH_TO_BLEND or type(learner) not in (
            Blend,
            BestOf,
        ):
            return super()._fit(fitter)
        self.combiner = "sum"
        super()._fit(fitter)
        self.combiner = combiner
        self._adopt(replace(self._record_, trained=SumRule(), untrained=clone(learner)))

    def _jobs(self, fitter: Fitter, recipe: Recipe) -> list[Job]:
        is_code = self.encoder_.features_.form == CODE
        known_range = KnownRange.of(fitter.data.X, is_ignored=is_code)
        models = {
            kind: self._model(fitter, recipe._replace(template=template))
            for kind, template in _kinds(known_range).items()
        }
        return recipe.jobs([models[kind] for kind in _TURNS], self.n_estimators)

    def _new_record(self, *fields: Any) -> FitRecord:
        record = super()._new_record(*fields)
        return replace(record, members=replace(record.members, kinds=_TURNS))

    def _adopt(self, record: FitRecord) -> None:
        super()._adopt(record)
        self.kinds_ = np.take(_TURNS, record.members.names.astype(int), mode="wrap")
        del self.estimator_, self.estimators_features_  # they would mislead
