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
from ..._ballots.operations import (
    spread_over_all_rows,
    with_features_and_ids,
)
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
from ..._utils.labels import label_positions, union_of_labels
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
from .folds import committee_folds
from .frozen import check_unseen, columns_by_name, frozen_columns, refuse_encoded_labels
from .grid import grid_members
from .jobs import CommitteeJobs
from .params import params_by_member

_VOTING_SETTINGS = ("response_method", "tie_break", "reject_label")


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
        the models of the folds, which are in its ``estimators_``.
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
        is_skvote_bag = isinstance(fitted, VotingEnsembleClassifier)
        if isinstance(fitted, VotingForestClassifier):
            raise TypeError(
                "The members of a VotingForestClassifier need its encoder. Recount it "
                "with set_params(combiner=...), or freeze it whole as one member."
            )
        weights: Array | None
        if is_skvote_bag:
            members, weights = _bag_members(fitted)
            params = {name: getattr(fitted, name) for name in _VOTING_SETTINGS} | params
        else:
            members, weights = borrow_members(fitted)
        named_members = [
            (f"member_{i}", FrozenEstimator(member)) for i, member in enumerate(members)
        ]
        committee = cls(
            named_members, combiner=combiner, **{"weights": weights, **params}
        )
        committee._check_parameters()
        committee._pairwise_ = False
        committee._column_names_ = fitted._column_names_ if is_skvote_bag else []
        seed = draw_seed(committee.random_state)
        if is_skvote_bag and "random_state" not in params:
            seed = fitted._record_.seed  # for the same random tie-breaks
        classes = fitted.classes_
        columns = [None] * len(named_members)
        committee._check_voting(classes, list(dict(named_members)))
        committee._set_fitted_state(
            committee._new_record(dict(named_members), columns, classes, seed)
        )
        copy_input_description(fitted, committee)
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

        Fitting it costs what `GridSearchCV` costs, and uses every candidate.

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
        return Bunch(**self._named())

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name, with "drop" for dropped ones."""
        self._check_fitted()
        members = self._record_.members
        fitted = dict(zip(members.names, members.estimators, strict=True))
        return ReadOnlyBunch(**dict.fromkeys(self._listed_, "drop") | fitted)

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
            OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        suffixes: Sequence[Any] = range(len(self.classes_))
        if self.response_method == "predict":
            suffixes = [""]
        prefix = type(self).__name__.lower()
        members = self._record_.members.names
        names = [f"{prefix}_{name}{suffix}" for name in members for suffix in suffixes]
        return np.array(names, dtype=object)

    def _sk_visual_block_(self) -> Any:
        """Show the members side by side in a notebook."""
        return VotingClassifier(list(self._named().items()))._sk_visual_block_()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, also each member and its parameters."""
        params = super().get_params(deep=deep)
        if not deep:
            return params
        for name, member in self._named().items():
            params[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                for key, value in member.get_params().items():
                    params[f"{name}__{key}"] = value
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A member's name replaces it, or drops it with "drop"."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._named().keys():
            self.estimators = [
                (name, params.pop(name, member)) for name, member in self.estimators
            ]
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to each member that it fits."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        return router.add(method_mapping=fit_to_fit, **self._to_fit())

    def _named(self) -> dict[str, Estimator]:
        """Return `estimators` as a dict; an empty one if it is malformed."""
        try:
            return dict(self.estimators)
        except (AttributeError, TypeError, ValueError):  # `fit` reports it
            return {}

    def _voting(self) -> dict[str, Estimator]:
        """Return the members that are not dropped, by name."""
        return {
            name: member
            for name, member in self._named().items()
            if not _is_dropped(member)
        }

    def _templates(self) -> list[Estimator]:
        return list(self._voting().values())

    def _to_fit(self) -> dict[str, Estimator]:
        """Return the members that are neither dropped nor frozen, by name."""
        voting = self._voting().items()
        return {
            name: member
            for name, member in voting
            if not isinstance(member, FrozenEstimator)
        }

    def _narrow_parameters(self, names: Array) -> None:
        """Reduce `estimators` to the named members, after pruning."""
        voting = self._voting()
        if missing_names := [name for name in names if name not in voting]:
            raise ValueError(
                f"estimators has lost {missing_names} since the fit: fit again."
            )
        self.estimators = [(name, clone(voting[name])) for name in names]

    def _set_fitted_state(self, record: FitRecord) -> None:
        super()._set_fitted_state(record)
        self._listed_ = list(self._named())

    def _fixed_weights(self, n_members: int) -> Array:
        """Return the user's weights for the members that are not dropped."""
        if self.weights is None or is_oob(self.weights):
            return np.ones(n_members)
        all_members = getattr(self, "named_estimators_", None) or self._named()
        is_kept = [not _is_dropped(member) for member in all_members.values()]
        zero_weights = {
            name: 0 for name, member in all_members.items() if _is_dropped(member)
        }
        given_weights: Any = self.weights
        if zero_weights and (
            isinstance(given_weights, Mapping)
            or non_default_ids(index_of(given_weights))
        ):
            given_weights = zero_weights | dict(
                given_weights
            )  # by name, a dropped member needs none
        weights = align_by_label(given_weights, list(all_members), "weights")
        weights = check_weights(weights, "weights", (len(is_kept),))[is_kept]
        return check_weights(weights, "weights", (n_members,))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        named = self._named()
        if not isinstance(self.estimators, list | tuple) or not self._templates():
            raise ValueError(
                "estimators must be a list of (name, classifier) pairs, not all "
                f"dropped; got {self.estimators!r}. Write [('name', model)]; for "
                "copies of one model, use VotingEnsembleClassifier."
            )
        for name in ("refit", "assume_unseen"):
            check_option(getattr(self, name), name, (True, False))
        reserved_names = self.get_params(deep=False)
        if len(named) < len(self.estimators) or any(
            not isinstance(name, str) or "__" in name or name in reserved_names
            for name in named
        ):
            raise ValueError(
                "The names in estimators must be distinct strings, without '__', and "
                "not parameters of the committee; "
                f"got {[name for name, _ in self.estimators]}."
            )
        for name, member in named.items():
            if isinstance(member, FrozenEstimator):
                with naming_member(f"member {name!r}", "checking the frozen"):
                    check_is_fitted(member.estimator)
            if not _is_dropped(member):
                check_classifier(member, f"The member {name!r} of estimators")
        if not hasattr(self.cv, "__iter__") and not hasattr(self.cv, "split"):
            n_folds = 5 if self.cv is None else self.cv
            check_integer(n_folds, "cv", 2)
            if self._needs_evidence() or not self.refit:
                check_n_tasks(n_folds, f"Making cv={n_folds:,} folds")
        elif isinstance(self.cv, str):
            raise ValueError(
                f"cv must be an integer, a splitter or an iterable; got {self.cv!r}. "
                "Members that are already fitted go in a FrozenEstimator."
            )

    def _fitter(self, data: FitInput, earlier: FitRecord | None) -> Fitter:
        """Return a Fitter that, on a warm start, reuses and keeps job results."""
        work = None
        if earlier:
            work = earlier.work
        elif self.warm_start:
            work = JobResults()
        return Fitter(data, work, self.memory, self.n_jobs, self.verbose)

    def _stops_early(self, data: FitInput) -> bool:
        """Return True if any member needs held-out rows for early stopping."""
        members = self._to_fit()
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
        needs_ballots = self._needs_evidence()
        if needs_ballots:
            check_unseen(self)
        classes = self._find_classes(data)
        self._check_voting(classes, list(self._voting()))
        jobs = CommitteeJobs(fitter, self._models(fitter))
        held_out = self._held_out(data)
        # A warm start keeps earlier cross-validated ballots, even if nothing is learnt.
        keeps_folds = (
            self.warm_start and fitter.earlier and fitter.earlier.has_ballots()
        )
        votes_on_folds = (
            needs_ballots or keeps_folds or not self.refit
        ) and not held_out
        fold_mean_names = [
            name
            for name, model in jobs.models.items()
            if model.stops_early or not (self.refit or held_out)
        ]
        folds = []
        if fold_mean_names or (votes_on_folds and jobs.models):
            folds = committee_folds(self.cv, data, held_out.test if held_out else None)
        single_fit_names = [name for name in jobs.models if name not in fold_mean_names]
        fitted = jobs.members(single_fit_names, held_out.train if held_out else None)
        fitted |= jobs.fold_means(fold_mean_names, folds)
        record = self._record_members(fitted, data, classes)

        if folds and not held_out and (needs_ballots or self.warm_start):
            record = self._learn_by_folds(record, jobs, folds)
        elif (
            needs_ballots
        ):  # from held-out rows; or from all, if every member is frozen
            source = source_for(record.members, data.X)
            rows = held_out.test if held_out else np.arange(len(data.y))
            rows = self._rows_to_ask_about(rows, source)
            X = data.X if len(rows) == len(data.y) else take_rows(data.X, rows)
            ballots = Batches(record.members, X, self.n_jobs, data.pairwise).ballots()
            record = self._learn_from(ballots, rows, source, record, data)
        self._set_fitted_state(
            replace(record, work=fitter.work) if self.warm_start else record
        )

    def _learn_by_folds(
        self, record: FitRecord, jobs: CommitteeJobs, folds: list[Fold]
    ) -> FitRecord:
        """Return `record` with the weights and combiner learnt by cross-validation."""
        source = ClassifierSource(record.members)
        test_rows = np.unique(np.concatenate([fold.test for fold in folds]))
        rows = self._rows_to_ask_about(test_rows, source)
        voting_jobs = jobs.polls(record.members, folds, rows)
        is_optional = self.refit and not self._needs_evidence()
        if is_optional and None in jobs.fitter.recall(voting_jobs):
            return record  # no fold is fitted just to fill `oof_ballots_`
        ballots = jobs.ballots(source, voting_jobs, rows)
        return self._learn_from(ballots, rows, source, record, jobs.fitter.data)

    def _find_classes(self, data: FitInput) -> Array:
        """Return the labels of y, together with any that frozen members know."""
        frozen = [
            template.estimator
            for template in self._templates()
            if isinstance(template, FrozenEstimator)
        ]
        for member in frozen:
            # Validate the columns on one row, since the fast path does not check them.
            if isinstance(member, BorrowedMember):
                member.select(take_rows(data.X, slice(1)))
                copy_input_description(member, self)
        frozen_classes = [
            member.classes_ for member in frozen if hasattr(member, "classes_")
        ]
        for classes in frozen_classes:
            refuse_encoded_labels(np.asarray(classes), data.labels)
        return union_of_labels(
            [data.labels, *frozen_classes], "y and the frozen members' classes"
        )

    def _models(self, fitter: Fitter) -> dict[str, ModelSpec]:
        """Return a Model for each member that is not frozen, seeded by its name."""
        templates = {name: clone(member) for name, member in self._to_fit().items()}
        if self.random_state is not None:
            for name, template in templates.items():
                seed = (fitter.data.seed + zlib.crc32(name.encode())) % 2**32
                templates[name] = seeded_copy(template, seed)
        params = params_by_member(self, templates, fitter.data)
        return {
            name: fitter.model(template, params[name])
            for name, template in templates.items()
        }

    def _record_members(
        self, fitted: dict[str, FittedMember], data: FitInput, classes: Array
    ) -> FitRecord:
        """Return a FitRecord of the newly fitted and the frozen members, in order."""
        members = {}
        for name, member in self._voting().items():
            if name in fitted:
                members[name] = fitted[name]
            else:
                column_positions = columns_by_name(member, self._column_names_)
                members[name] = FittedMember(member, column_positions)
        estimators, columns = zip(*members.values(), strict=True)
        named = dict(zip(members, estimators, strict=True))
        record = self._new_record(named, columns, classes, data.seed)
        source = ClassifierSource(record.members)
        for i, member in enumerate(estimators):
            needed_columns = frozen_columns(member, self._column_names_)
            if set(needed_columns) - set(self._column_names_):
                # X lacks some of this member's columns: fail now if it needs them.
                source.ballots(take_rows(data.X, slice(1)), slice(i, i + 1))
        check_fitted_members(record.members, data.X)
        return record

    def _held_out(self, data: FitInput) -> Fold | None:
        """Split the rows, if the combiner needs some that no member is fitted on."""
        learner = self._combiner_to_train()
        if learner is None or not (learner.needs_new_rows and self._to_fit()):
            return None
        aside = calibration_mask(
            data.truth, data.holdout_groups, 1 / HOLD_OUT_ONE_IN, data.seed
        )
        if not aside.any():
            raise ValueError(
                f"{self.combiner!r} needs rows that the members do not see, but none "
                f"of the {len(data.y)} sample(s) can be spared."
            )
        return Fold(np.flatnonzero(~aside), np.flatnonzero(aside))

    def _rows_to_ask_about(self, rows: Array, source: BallotSource) -> Array:
        """Return the rows to vote on: all for a warm start, else possibly a sample."""
        if not self.warm_start:
            return self._rows_to_learn_from(rows, source)
        # The sample depends on the number of members, which a later fit may change.
        description = f"Keeping all members' ballots on {len(rows):,} rows"
        check_memory_limit(
            len(rows) * source.bytes_per_sample, description, "Set warm_start=False"
        )
        return rows

    def _learn_from(
        self,
        ballots: Ballots,
        rows: Array,
        source: BallotSource,
        record: FitRecord,
        data: FitInput,
    ) -> FitRecord:
        """Return `record` with the weights and combiner learnt from `ballots`.

        With `warm_start`, the ballots are also stored in the record.
        """
        members = record.members
        if self.warm_start:
            stored_ballots = spread_over_all_rows(ballots, rows, len(data.y))
            stored_ballots = with_features_and_ids(
                stored_ballots, None, non_default_ids(index_of(data.X))
            )
            record = replace(record, ballots=stored_ballots)
            # The combiner learns from the same rows as it would in a fresh fit.
            sample = self._rows_to_learn_from(rows, source)
            if len(sample) < len(rows):
                ballots, rows = ballots.take(np.searchsorted(rows, sample)), sample
        if not self._needs_evidence():
            return record
        truth = label_positions(data.y, members.classes, "y")
        counts = weights_as_counts(data.sample_weight)
        evidence = Evidence.of_rows(ballots, rows, truth, counts, data.holdout_groups)
        record, evidence = self._weigh(record, evidence)
        return self._train(record, data, evidence, rows)


def _bag_members(bag: VotingEnsembleClassifier) -> tuple[list[BorrowedMember], Array]:
    """Return a fitted bag's members, wrapped to take all of X, and their weights."""
    members = bag._members(bag.weights_)
    borrowed: list[BorrowedMember] = []
    for model, columns in zip(members.estimators, members.columns, strict=True):
        borrowed.append(
            BagMember(model, getattr(model, "classes_", bag.classes_), columns)
        )
        copy_input_description(bag, borrowed[-1])
    return borrowed, members.weights.copy()


def _is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"
