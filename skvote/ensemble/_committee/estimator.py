"""Different classifiers, fitted here or already, that vote together."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from ..._ballots import Ballots
from ..._ballots.classifier import naming_member
from ..._ballots.joining import spread_over_all_rows
from ..._ballots.operations import with_features_and_ids
from ..._ballots.parts import index_of, non_default_ids
from ..._ballots.read import align_by_label
from ..._members.batches import Batches, source_for
from ..._members.borrowed import (
    BagMember,
    BorrowedMember,
    borrow_members,
    copy_input_description,
)
from ..._members.inspection import check_fitted_members
from ..._members.sources.base import BallotSource
from ..._members.sources.classifiers import ClassifierSource
from ..._utils.checks import (
    check_classifier,
    check_integer,
    check_option,
    check_weights,
    draw_seed,
)
from ..._utils.data import take_rows
from ..._utils.labels import label_positions
from ..._utils.limits import check_memory_limit, check_n_tasks
from ..._utils.settings import seeded_copy
from ..._utils.types import Array, Data, Estimator, Seed
from ...combiners._base import Combiner
from ...combiners._training.evidence import Evidence
from ...combiners._training.folds import HOLD_OUT_ONE_IN, Fold, calibration_mask
from ...combiners._training.statistics import weights_as_counts
from .._bagging.estimator import VotingEnsembleClassifier
from .._base import BaseVotingClassifier
from .._fitting.boosters import stops_on_held_out_rows
from .._fitting.data import FitInput
from .._fitting.fitter import Fitter
from .._fitting.jobs import FittedMember, ModelSpec
from .._fitting.store import JobResults
from .._forest.estimator import VotingForestClassifier
from .._read_only import ReadOnlyBunch
from .._record import FitRecord
from .._weights import is_oob
from .folds import DEFAULT_N_FOLDS, committee_folds
from .frozen import (
    add_frozen_classes,
    check_missing_columns,
    check_unseen,
    frozen_column_positions,
)
from .grid import grid_members
from .jobs import CommitteeJobs
from .params import params_by_member

# The parameters that `from_ensemble` takes over from a VotingEnsembleClassifier.
_VOTING_SETTINGS = ("response_method", "tie_break", "reject_label")
_N_SEEDS = 2**32  # RandomState takes seeds below this


class VotingCommitteeClassifier(TransformerMixin, BaseVotingClassifier):
    """Let different classifiers vote, and count their votes by any rule.

    Parameters
    ----------
    estimators : list of (str, classifier) pairs
        The members. Wrap a fitted one in `sklearn.frozen.FrozenEstimator` to keep
        it as it is; frozen members may know different classes, and other
        columns of a DataFrame. ``name__param``
        reaches a member's parameters, and "drop" in its place leaves it out. A booster
        that asks for early stopping, and gets no validation set, is fitted for each
        fold of `cv`, stops on that fold's test rows, and answers with the mean.
    combiner : Combiner or str, default="sum"
        A rule from `skvote.combiners`, or its name. A trained combiner learns from
        cross-validated ballots, and from frozen members' ballots on the rows given
        to `fit`; see `assume_unseen`. One in a `FrozenEstimator` is used as it is.
    weights : array-like of shape (n_estimators,), mapping or "oob", default=None
        Each member's weight in the vote: by name in a mapping or Series, or else by
        position, with an entry for dropped ones too. "oob" learns them as a bag does,
        from the ballots that a combiner would get.
    cv : int, splitter or iterable, default=5
        The folds for those ballots. An integer gives unshuffled stratified folds,
        of whole groups if `fit` gets `groups`. Other folds are used as given, apart
        from any that would train on a single class; they must not split a group. A
        row that several folds test gets the mean of its ballots. Unused if nothing is
        learnt, unless `refit` is False or a member stops early.
    response_method : {"auto", "predict_proba", "decision_function", "predict"}, \
            default="auto"
        What a ballot is made of; "auto" takes the first that each member has.
    tie_break : {"first", "confidence", "random"}, default="first"
        As in `vote`.
    reject_label : str or number, default="auto"
        As in `vote`.
    memory : str, path or joblib.Memory, default=None
        Where to cache each member, and its models of the folds, as soon as they are
        fitted. What only affects voting is not in the key. A member with code that is
        not from an installed, versioned package is always fitted again.
    n_jobs : int, default=None
        Workers for fitting (processes) and predicting (threads).
    random_state : int, RandomState or None, default=None
        Seeds random tie-breaks, and any member or combiner with no seed of its own.
    verbose : int, default=0
        Whether to show a progress bar; needs the ``progress`` extra.
    refit : bool, default=True
        Whether members are fitted on all rows. If not, each answers with the mean of
        the models of the folds, which are in its ``estimators_``; or, if it votes with
        labels, with the one that most of them give.
    warm_start : bool, default=False
        Keep each member's work, so that a later `fit` on the same data and folds fits
        only members that are new or changed, or that `memory` would not cache. The
        result is that of a fresh fit.
    assume_unseen : bool, default=False
        Your word that no frozen member was fitted on the rows given to `fit`. Without
        it, nothing may learn from a frozen member's votes.

    Attributes
    ----------
    estimators_ : list of classifiers
        The fitted members, without dropped ones.
    named_estimators_ : Bunch
        The same by name, with "drop" for dropped ones.
    classes_ : ndarray of shape (n_classes,)
        The labels in y and those that frozen members know, sorted.
    n_features_in_ : int
        The number of columns, if X has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are strings.

    See Also
    --------
    VotingEnsembleClassifier : Bags one classifier.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.svm import SVC
    >>> from skvote import VotingCommitteeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [("a", GaussianNB()), ("b", KNeighborsClassifier()), ("c", SVC())]
    >>> VotingCommitteeClassifier(members, combiner="borda").fit(X, y).predict(X[::50])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Estimator]],
        *,
        combiner: Combiner | str = "sum",
        weights: ArrayLike | str | None = None,
        cv: Any = 5,
        response_method: str = "auto",
        tie_break: str = "first",
        reject_label: Any = "auto",
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        refit: bool = True,
        warm_start: bool = False,
        assume_unseen: bool = False,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.weights = weights
        self.cv = cv
        self.response_method = response_method
        self.tie_break = tie_break
        self.reject_label = reject_label
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.refit = refit
        self.warm_start = warm_start
        self.assume_unseen = assume_unseen

    @classmethod
    def from_ensemble(
        cls, fitted: Estimator, combiner: Combiner | str = "sum", **params: Any
    ) -> Self:
        """Recount a fitted forest, bag or AdaBoost model under any rule.

        "sum" gives a forest's or a bag's own results, and "plurality" AdaBoost's.

        Parameters
        ----------
        fitted : classifier
            A fitted `RandomForestClassifier`, `ExtraTreesClassifier`,
            `BaggingClassifier`, `AdaBoostClassifier` or `VotingEnsembleClassifier`.
            Its members are shared, not copied.
        combiner : Combiner or str, default="sum"
            A trained one needs `fit` on new rows, and ``assume_unseen=True``.
        **params : dict
            Other parameters of the committee.

        Returns
        -------
        VotingCommitteeClassifier
            Ready to predict, with the model's labels, feature subsets and
            boosting weights.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> from skvote import VotingCommitteeClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> forest = RandomForestClassifier(max_depth=2, random_state=0).fit(X, y)
        >>> VotingCommitteeClassifier.from_ensemble(forest, "stv").predict(X[::50])
        array([0, 1, 2])
        """
        if isinstance(fitted, VotingForestClassifier):
            raise TypeError(
                "The members of a VotingForestClassifier need its encoder. Recount it "
                "with set_params(combiner=...), or freeze it whole as one member."
            )
        is_skvote_bag = isinstance(fitted, VotingEnsembleClassifier)
        weights: Array | None
        if is_skvote_bag:
            members, weights = _bag_members(fitted)
            params = {name: getattr(fitted, name) for name in _VOTING_SETTINGS} | params
        else:
            members, weights = borrow_members(fitted)
        named_members = [
            (f"member_{i}", FrozenEstimator(member)) for i, member in enumerate(members)
        ]
        params.setdefault("weights", weights)
        committee = cls(named_members, combiner=combiner, **params)
        committee._check_parameters()
        seed = draw_seed(committee.random_state)
        if is_skvote_bag and "random_state" not in params:
            seed = fitted._record_.seed  # for the same random tie-breaks
        committee._set_fitted_state_from(fitted, seed)
        return committee

    @classmethod
    def from_grid(
        cls,
        estimator: Estimator,
        param_grid: Any,
        *,
        n_iter: int | None = None,
        **params: Any,
    ) -> Self:
        """Return an unfitted committee with a member for each candidate of a search.

        Fitting it costs what `GridSearchCV` costs, and uses every candidate. Unlike in
        a search, a candidate that fails to fit stops the whole fit.

        Parameters
        ----------
        estimator : classifier
            The model whose settings vary.
        param_grid : dict or list of dicts
            As for `ParameterGrid`, or with `n_iter` for `ParameterSampler`.
        n_iter : int, default=None
            How many candidates to draw, seeded by ``random_state``; by default all.
        **params : dict
            Other parameters of the committee. Here ``combiner="blend"`` and
            ``refit=False`` are the defaults.

        Returns
        -------
        VotingCommitteeClassifier
            Its members are named by their settings.

        Examples
        --------
        >>> from sklearn.svm import SVC
        >>> from skvote import VotingCommitteeClassifier
        >>> model = VotingCommitteeClassifier.from_grid(SVC(), {"C": [0.1, 10]})
        >>> list(model.named_estimators)
        ['C=0.1', 'C=10']
        """
        members = grid_members(
            estimator, param_grid, n_iter, params.get("random_state")
        )
        defaults: dict[str, Any] = {"combiner": "blend", "refit": False}
        return cls(members, **defaults | params)

    @property
    def oof_ballots_(self) -> Ballots:
        """With `warm_start`: the ballots that a combiner learns from, without X."""
        self._check_fitted()
        if self._record_.ballots is None:
            raise AttributeError(
                "oof_ballots_ needs warm_start=True, and folds: from a combiner or "
                "weights that learn, or from refit=False. Or use cross_val_ballots."
            )
        return self._record_.ballots

    @property
    def named_estimators(self) -> Bunch:
        """The `estimators` parameter, by name."""
        return Bunch(**self._listed_members())

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name, with "drop" for dropped ones."""
        self._check_fitted()
        members = self._record_.members
        fitted = dict(zip(members.names, members.estimators, strict=True))
        names_at_fit = self._listed_  # in the user's order, including dropped members
        all_dropped = dict.fromkeys(names_at_fit, "drop")
        return ReadOnlyBunch(**all_dropped | fitted)

    def transform(self, X: Data) -> Array:
        """Return the members' outputs side by side, as `VotingClassifier` does.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_members * n_classes) or (n_samples, n_members)
            Their scores; or with ``response_method="predict"`` the positions of
            their labels in `classes_`, and -1 for a rejection.
        """
        scores = self.ballots(X).scores
        if self.response_method == "predict":
            return np.where(scores.any(axis=2), scores.argmax(axis=2), -1).T
        return np.hstack(list(scores))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `transform`; `input_features` is only checked."""
        check_is_fitted(self)
        if input_features is not None and hasattr(self, "n_features_in_"):
            # This raises if they are not the columns of `fit`.
            OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        suffixes: Sequence[Any] = range(len(self.classes_))
        if self.response_method == "predict":
            suffixes = [""]
        prefix = type(self).__name__.lower()
        names = self._record_.members.names
        columns = [f"{prefix}_{name}{suffix}" for name in names for suffix in suffixes]
        return np.array(columns, dtype=object)

    def _sk_visual_block_(self) -> Any:
        """Show the members side by side in a notebook."""
        members = list(self._listed_members().items())
        return VotingClassifier(members)._sk_visual_block_()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, also each member and its parameters."""
        params = super().get_params(deep=deep)
        if not deep:
            return params
        for name, member in self._listed_members().items():
            params[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                for key, value in member.get_params().items():
                    params[f"{name}__{key}"] = value
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``name=model`` replaces a member, and "drop" drops it."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._listed_members().keys():
            self.estimators = [
                (name, params.pop(name, member)) for name, member in self.estimators
            ]
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to each member that it fits."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        return router.add(method_mapping=fit_to_fit, **self._members_to_fit())

    def _listed_members(self) -> dict[str, Estimator]:
        """Return `estimators` as a dict; an empty one if it is malformed."""
        try:
            return dict(self.estimators)
        except (AttributeError, TypeError, ValueError):  # `fit` reports it
            return {}

    def _voting_members(self) -> dict[str, Estimator]:
        """Return the members that are not dropped, by name."""
        return {
            name: member
            for name, member in self._listed_members().items()
            if not _is_dropped(member)
        }

    def _templates(self) -> list[Estimator]:
        return list(self._voting_members().values())

    def _members_to_fit(self) -> dict[str, Estimator]:
        """Return the members that are neither dropped nor frozen, by name."""
        return {
            name: member
            for name, member in self._voting_members().items()
            if not isinstance(member, FrozenEstimator)
        }

    def _narrow_parameters(self, names: Array) -> None:
        """Reduce `estimators` to the named members, after pruning."""
        voting = self._voting_members()
        if missing_names := [name for name in names if name not in voting]:
            raise ValueError(
                f"estimators has lost {missing_names} since the fit: fit again."
            )
        self.estimators = [(name, clone(voting[name])) for name in names]

    def _set_fitted_state(self, record: FitRecord) -> None:
        super()._set_fitted_state(record)
        self._listed_ = list(self._listed_members())  # all names, even if dropped

    def _set_fitted_state_from(self, ensemble: Estimator, seed: int) -> None:
        """Become fitted without data, given the ensemble that the members came from."""
        self._pairwise_ = False
        self._column_names_ = getattr(ensemble, "_column_names_", [])
        members, classes = self._listed_members(), ensemble.classes_
        self._check_voting_parameters(classes, list(members))
        columns = [None] * len(members)  # each member selects its own
        self._set_fitted_state(self._new_record(members, columns, classes, seed))
        copy_input_description(ensemble, self)

    def _given_weights(self, n_members: int) -> Array:
        """Return the user's weights for the `n_members` that are not dropped."""
        if self.weights is None or is_oob(self.weights):
            return np.ones(n_members)
        # Once fitted, use the members of that fit, even if `estimators` has changed.
        members = getattr(self, "named_estimators_", None) or self._listed_members()
        dropped = [name for name, member in members.items() if _is_dropped(member)]
        weights: Any = self.weights
        if dropped and _is_keyed_by_name(weights):
            # Weights that are given by name may leave out the dropped members.
            weights = dict.fromkeys(dropped, 0) | dict(weights)
        in_order = align_by_label(weights, list(members), "weights")
        all_weights = check_weights(in_order, "weights", (len(members),))
        is_voting = [not _is_dropped(member) for member in members.values()]
        # Check again, since the dropped members may have had all the weight.
        return check_weights(all_weights[is_voting], "weights", (n_members,))

    def _check_parameters(self) -> None:
        """Raise an error if any parameter or member is invalid."""
        super()._check_parameters()
        if not isinstance(self.estimators, list | tuple) or not self._voting_members():
            raise ValueError(
                "estimators must be a list of (name, classifier) pairs, not all "
                f"dropped; got {self.estimators!r}. Write [('name', model)]; for "
                "copies of one model, use VotingEnsembleClassifier."
            )
        check_option(self.refit, "refit", (True, False))
        check_option(self.assume_unseen, "assume_unseen", (True, False))
        self._check_member_names()
        for name, member in self._voting_members().items():
            if isinstance(member, FrozenEstimator):
                with naming_member(f"member {name!r}", "checking the frozen"):
                    check_is_fitted(member.estimator)
            check_classifier(member, f"The member {name!r} of estimators")
        self._check_cv()

    def _check_member_names(self) -> None:
        """Raise unless `set_params` can tell each member's name from all other keys."""
        distinct_names = list(self._listed_members())
        parameter_names = self.get_params(deep=False)
        has_duplicates = len(distinct_names) < len(self.estimators)
        are_valid = all(
            isinstance(name, str) and "__" not in name and name not in parameter_names
            for name in distinct_names
        )
        if has_duplicates or not are_valid:
            raise ValueError(
                "The names in estimators must be distinct strings, without '__', and "
                "not parameters of the committee; "
                f"got {[name for name, _ in self.estimators]}."
            )

    def _check_cv(self) -> None:
        """Raise unless `cv` is a splitter, an iterable or a usable number of folds."""
        if isinstance(self.cv, str):
            raise ValueError(
                f"cv must be an integer, a splitter or an iterable; got {self.cv!r}. "
                "Members that are already fitted go in a FrozenEstimator."
            )
        if hasattr(self.cv, "__iter__") or hasattr(self.cv, "split"):
            return
        n_folds = DEFAULT_N_FOLDS if self.cv is None else self.cv
        check_integer(n_folds, "cv", 2)
        needs_folds = self._learns_from_ballots() or not self.refit
        if needs_folds:
            check_n_tasks(n_folds, f"Making cv={n_folds:,} folds")

    def _make_fitter(self, data: FitInput, earlier: FitRecord | None) -> Fitter:
        """Return the Fitter that runs the jobs, reusing the results of an earlier fit.

        `earlier` is the record of that fit on a warm start, and otherwise None.
        """
        if earlier:
            reusable_results = earlier.work
        elif self.warm_start:
            reusable_results = JobResults()  # none yet, but keep those of this fit
        else:
            reusable_results = None  # keep nothing
        return Fitter(data, reusable_results, self.memory, self.n_jobs, self.verbose)

    def _stops_early(self, data: FitInput) -> bool:
        """Return True if any member needs held-out rows for early stopping."""
        members = self._members_to_fit()
        params = params_by_member(self, members, data)
        return any(
            stops_on_held_out_rows(members[name], params[name]) for name in members
        )

    def _fit(self, fitter: Fitter) -> None:
        """Fit the members that are not frozen, then any learnt weights and combiner.

        Those are learnt from cross-validated ballots, from held-out rows if the
        combiner needs new rows, or from all rows if every member is frozen.
        """
        data = fitter.data
        needs_ballots = self._learns_from_ballots()
        if needs_ballots:
            check_unseen(self)
        self._check_borrowed_columns(data.X)
        classes = add_frozen_classes(data.labels, self._frozen_models())
        self._check_voting_parameters(classes, list(self._voting_members()))

        jobs = CommitteeJobs(fitter, self._model_specs(fitter))
        holdout = self._holdout_split(data)
        folds = []
        if self._needs_folds(jobs, holdout):
            folds = committee_folds(self.cv, data, holdout.test if holdout else None)
        fitted = self._fit_members(jobs, folds, holdout)
        record = self._record_members(fitted, data, classes)

        if holdout:
            record = self._learn_on_unseen_rows(record, data, holdout.test)
        elif folds and (needs_ballots or self.warm_start):
            record = self._learn_by_folds(record, jobs, folds)
        elif needs_ballots:  # every member is frozen
            record = self._learn_on_unseen_rows(record, data, np.arange(len(data.y)))
        if self.warm_start:
            record = replace(record, work=fitter.used_results)
        self._set_fitted_state(record)

    def _frozen_models(self) -> list[Estimator]:
        """Return the fitted model inside each frozen member."""
        return [
            member.estimator
            for member in self._voting_members().values()
            if isinstance(member, FrozenEstimator)
        ]

    def _check_borrowed_columns(self, X: Data) -> None:
        """Check X against any members made by `from_ensemble`; expect their columns.

        The fast prediction path bypasses these members' own checks, so the committee
        takes over their `n_features_in_` and `feature_names_in_`.
        """
        for model in self._frozen_models():
            if isinstance(model, BorrowedMember):
                # This raises if X has the wrong columns.
                model.select_columns(take_rows(X, slice(1)))
                copy_input_description(model, self)

    def _model_specs(self, fitter: Fitter) -> dict[str, ModelSpec]:
        """Return a seeded clone and the fit parameters of each member to be fitted."""
        members = self._members_to_fit()
        templates = {name: clone(member) for name, member in members.items()}
        if self.random_state is not None:
            for name, template in templates.items():
                # Seed by name, so that adding or dropping a member changes no other.
                seed = (fitter.data.seed + zlib.crc32(name.encode())) % _N_SEEDS
                templates[name] = seeded_copy(template, seed)
        params = params_by_member(self, templates, fitter.data)
        return {
            name: fitter.model_spec(template, params[name])
            for name, template in templates.items()
        }

    def _holdout_split(self, data: FitInput) -> Fold | None:
        """Split the rows into the members' (`train`) and the combiner's (`test`).

        Return None unless the combiner needs rows that no member is fitted on, and some
        member is to be fitted.
        """
        combiner = self._combiner_to_train()
        needs_new_rows = combiner is not None and combiner.needs_new_rows
        if not (needs_new_rows and self._members_to_fit()):
            return None
        is_held_out = calibration_mask(
            data.truth, data.holdout_groups, share=1 / HOLD_OUT_ONE_IN, seed=data.seed
        )
        if not is_held_out.any():
            raise ValueError(
                f"{self.combiner!r} needs rows that the members do not see, but none "
                f"of the {len(data.y)} sample(s) can be spared."
            )
        return Fold(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))

    def _needs_folds(self, jobs: CommitteeJobs, holdout: Fold | None) -> bool:
        """Return True if this fit uses the folds of `cv`, to fit members or to vote."""
        if any(model.stops_early for model in jobs.models.values()):
            return True
        if holdout or not jobs.models:  # there are unseen rows to vote on already
            return False
        if self._learns_from_ballots() or not self.refit:
            return True
        # A warm start keeps earlier cross-validated ballots, even if nothing is learnt.
        old_results = jobs.fitter.earlier
        return bool(self.warm_start and old_results and old_results.has_ballots())

    def _fit_members(
        self, jobs: CommitteeJobs, folds: list[Fold], holdout: Fold | None
    ) -> dict[str, FittedMember]:
        """Fit the members that are not frozen, and return them by name.

        A member becomes the mean of one model per fold if it stops early, or if `refit`
        is False and there is no `holdout`. Any other is fitted once.
        """
        averages_all = not self.refit and not holdout
        averaged_names = [
            name
            for name, model in jobs.models.items()
            if averages_all or model.stops_early
        ]
        other_names = [name for name in jobs.models if name not in averaged_names]
        fitted = jobs.fit_once(other_names, rows=holdout.train if holdout else None)
        return fitted | jobs.fit_per_fold(averaged_names, folds)

    def _record_members(
        self, fitted: dict[str, FittedMember], data: FitInput, classes: Array
    ) -> FitRecord:
        """Return a record of the newly `fitted` members and the frozen ones, in order.

        Raise if any of them cannot vote on X.
        """
        estimators, columns = {}, []
        for name, member in self._voting_members().items():
            if name in fitted:
                estimators[name] = fitted[name].estimator
                columns.append(fitted[name].columns)
            else:
                estimators[name] = member
                columns.append(frozen_column_positions(member, self._column_names_))
        record = self._new_record(estimators, columns, classes, data.seed)
        check_missing_columns(record.members, data.X, self._column_names_)
        check_fitted_members(record.members, data.X)
        return record

    def _learn_by_folds(
        self, record: FitRecord, jobs: CommitteeJobs, folds: list[Fold]
    ) -> FitRecord:
        """Return `record` with the weights and combiner learnt by cross-validation."""
        source = ClassifierSource(record.members)
        test_rows = np.unique(np.concatenate([fold.test for fold in folds]))
        rows = self._rows_to_vote_on(test_rows, source)
        voting_jobs = jobs.voting_jobs(record.members, folds, rows)
        if self.refit and not self._learns_from_ballots():
            # The ballots would only fill `oof_ballots_`, which is not worth new fits.
            # So go on only if an earlier fit has left the result of every job.
            earlier_ballots = jobs.fitter.earlier_results(voting_jobs)
            if None in earlier_ballots:
                return record
        ballots = jobs.collect_ballots(source, voting_jobs, rows)
        return self._train_on_ballots(record, jobs.fitter.data, ballots, rows, source)

    def _learn_on_unseen_rows(
        self, record: FitRecord, data: FitInput, unseen_rows: Array
    ) -> FitRecord:
        """Return `record` with the weights and combiner learnt on `unseen_rows`.

        No member was fitted on those rows of `data`, so no folds are needed.
        """
        source = source_for(record.members, data.X)
        rows = self._rows_to_vote_on(unseen_rows, source)
        uses_all_rows = len(rows) == len(data.y)  # then X need not be copied
        X = data.X if uses_all_rows else take_rows(data.X, rows)
        ballots = Batches(record.members, X, self.n_jobs, data.pairwise).ballots()
        return self._train_on_ballots(record, data, ballots, rows, source)

    def _rows_to_vote_on(self, rows: Array, source: BallotSource) -> Array:
        """Return those of `rows` on which to collect ballots, within the memory limit.

        `source` tells the size of a row's ballots. A warm start takes all rows or
        raises, since a subsample would change with the number of members.
        """
        if not self.warm_start:
            return self._rows_to_learn_from(rows, source)
        task = f"Keeping all members' ballots on {len(rows):,} rows"
        n_bytes = len(rows) * source.bytes_per_sample
        check_memory_limit(n_bytes, task, "Set warm_start=False")
        return rows

    def _train_on_ballots(
        self,
        record: FitRecord,
        data: FitInput,
        ballots: Ballots,
        rows: Array,
        source: BallotSource,
    ) -> FitRecord:
        """Return `record` with the weights and combiner learnt from `ballots`.

        The ballots are on `rows` of `data`, and `source` tells their size per row. With
        `warm_start`, they are also stored in the record.
        """
        if self.warm_start:
            record = replace(record, ballots=_as_oof_ballots(ballots, rows, data))
            # The combiner learns from the same rows as it would in a fresh fit.
            subsample = self._rows_to_learn_from(rows, source)
            if len(subsample) < len(rows):
                ballots = ballots.take(np.searchsorted(rows, subsample))
                rows = subsample
        if not self._learns_from_ballots():
            return record
        # Each row's true class, as a position among all classes. `data.truth` will not
        # do, since frozen members may know classes that y lacks.
        truth = label_positions(data.y, record.members.classes, "y")
        weight = weights_as_counts(data.sample_weight)
        evidence = Evidence.of_rows(ballots, rows, truth, weight, data.holdout_groups)
        record, evidence = self._learn_weights(record, evidence)
        return self._train_combiner(record, data, evidence, rows)


def _as_oof_ballots(ballots: Ballots, rows: Array, data: FitInput) -> Ballots:
    """Turn ballots on `rows` into `oof_ballots_`: on all rows, with X's index only."""
    on_all_rows = spread_over_all_rows(ballots, rows, len(data.y))
    ids = non_default_ids(index_of(data.X))
    return with_features_and_ids(on_all_rows, features=None, ids=ids)


def _bag_members(bag: VotingEnsembleClassifier) -> tuple[list[BorrowedMember], Array]:
    """Return a fitted bag's members, wrapped to take all of X, and their weights."""
    members = bag._members_with_weights(bag.weights_)
    wrappers: list[BorrowedMember] = []
    for model, columns in zip(members.estimators, members.columns, strict=True):
        classes = getattr(model, "classes_", bag.classes_)
        wrapper = BagMember(model, classes, columns)
        copy_input_description(source=bag, target=wrapper)
        wrappers.append(wrapper)
    return wrappers, members.weights.copy()


def _is_keyed_by_name(weights: Any) -> bool:
    """Return True for a mapping, or a Series whose index is not just 0, 1, 2..."""
    return isinstance(weights, Mapping) or bool(non_default_ids(index_of(weights)))


def _is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"
