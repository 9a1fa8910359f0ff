"""What the bag and the committee share: from fitted members to elections."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from .._ballots import Ballots, TieBreak
from .._ballots.classifier import check_response_method
from .._ballots.outcome import winning_labels
from .._ballots.parts import index_of, real_ids
from .._ballots.read import by_label
from .._election.election import Election
from .._members.batches import Batches
from .._members.inspection import check_members_are_known, mean_importances
from .._members.members import Members
from .._members.sources.base import BallotSource
from .._utils.checks import (
    check_integer,
    check_option,
    check_weights,
    draw_seed,
    explaining_failed_clones,
    is_integer,
    positions,
)
from .._utils.data import as_sliceable, copy_X_for_member, fixed_sample
from .._utils.labels import check_target
from .._utils.limits import check_size
from .._utils.parallel import check_n_jobs
from .._utils.resolve import unfrozen
from .._utils.settings import seeded_copy, unfitted_copy
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator, Seed
from ..combiners._base import (
    Combiner,
    check_rule,
    is_built_in,
    learns,
    needs_training,
    snapshot,
)
from ..combiners._names import get_combiner
from ..combiners._trained.base import known_positions
from ..combiners._training.evidence import Evidence, affordable_rows
from ..combiners._training.folds import group_codes, has_multirow_group
from ..combiners._training.repeats import (
    count_table_row_ids,
    refuse_oversampled,
    refuse_repeats_under_a_promise,
)
from ..combiners._wrappers.pruned import for_members
from ._fitting.data import FitInput
from ._fitting.fitter import Fitter
from ._input_checks import ChecksX, refuse_ids_as_labels, text_column_behind
from ._read_only import CANNOT_EDIT, ReadOnlyList
from ._record import FitRecord
from ._weights import is_oob, weigh_by_accuracy


class BaseVotingClassifier(
    Stored, ChecksX, ClassifierMixin, MetaEstimatorMixin, BaseEstimator
):
    """Members, ballots, combiner, election. Subclasses list the jobs that fit members.

    `fit` leaves a `FitRecord`, which the public fitted attributes show. Parameters are
    read as they stand on every call, and never change the record.
    """

    # Private fitted state, like the public kind, has names that end in "_".
    combiner: Any
    weights: Any
    response_method: str
    tie_break: str
    reject_label: Any
    memory: Any
    warm_start: bool
    n_jobs: int | None
    random_state: Seed
    verbose: int
    classes_: Array
    _record_: FitRecord

    # The ensemble itself uses both, so they need no request from the user.
    __metadata_request__fit = {"sample_weight": True, "groups": True}  # noqa: RUF012

    def fit(
        self,
        X: Data,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the members, and the combiner if it learns.

        If anything fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Anything the members accept, with one item per sample.
        y : array-like of shape (n_samples,)
            Class labels. Members get them unchanged, but XGBoost gets numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            A committee passes it to its members. In a bag it sets each row's chance of
            being drawn; under pasting or within groups, it goes to the members. There
            the scale is irrelevant, and zero drops the row.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together. They stay together in draws and in any
            folds and hold-outs. Give the copies of a row, as after a join, one group.
            Without groups, all rows count as independent.
        **fit_params : dict
            For the members' ``fit``, by metadata routing if that is enabled.
            Those with one value per sample are sliced along with X, apart from
            validation data. In a committee, ``name__param`` reaches one member.

        Returns
        -------
        self
            The fitted estimator.
        """
        earlier = getattr(self, "_record_", None) if self.warm_start else None
        draft = unfitted_copy(self)
        data = draft._check_fit(X, y, sample_weight, groups, **fit_params)
        if earlier is not None and not is_integer(self.random_state):
            data = replace(data, seed=earlier.seed)  # so that the draws stay the same
        try:
            draft._fit(draft._fitter(data, earlier))
        except ValueError as error:
            if (name := text_column_behind(error, data.X)) is None:
                raise
            raise ValueError(
                f"The column {name!r} holds text, which a member cannot take "
                f"({error}). Use VotingForestClassifier, which takes a table as it "
                "comes; or put an encoder such as OneHotEncoder before the members."
            ) from error
        self.__dict__ = draft.__dict__  # one step, so no interrupt can split it
        return self

    def predict(self, X: Data) -> Array:
        """Return each sample's winning class, or the reject label.

        Under most rules, members are not asked about a sample once their votes
        can no longer change its result.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        rule = self._rule()
        winner, rejected = self._batches(X, rule).winners(rule, self._ties())
        return winning_labels(winner, rejected, self.classes_, self.reject_label)

    def predict_proba(self, X: Data) -> Array:
        """Return the support for each class; "blend" and "auto" calibrate it.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows sum to 1, and their argmax is the winner, except under `Decide`.
        """
        rule = self._rule()
        return self._batches(X, rule).count(rule, self._ties()).support

    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Minus infinity where there is no support.
        """
        support = self.predict_proba(X)
        return np.log(support, out=np.full_like(support, -np.inf), where=support > 0)

    def ballots(self, X: Data) -> Ballots:
        """Return every member's ballot on every sample, for use with `vote`.

        They can take ``8 * n_members * n_samples * n_classes`` bytes.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        Ballots
            With the ensemble's classes and weights.
        """
        return self._batches(X).ballots(ids=real_ids(index_of(X)))

    def elect(self, X: Data) -> Election:
        """Return winners, support, ties and rejections, and a way to explain them.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`. The election keeps a copy, and asks the members
            again when it explains a sample or is pickled.

        Returns
        -------
        Election
            One election per sample.
        """
        rule, ties = self._rule(), self._ties()
        batches = self._batches(copy_X_for_member(as_sliceable(X), None), rule)
        outcome = batches.count(rule, ties)
        ids = real_ids(index_of(X))
        ask = partial(batches.ballots, ids=ids)
        return Election(outcome, self.classes_, self.reject_label, rule, ties, ask, ids)

    def prune(self, members: Sequence[int | str] | None = None) -> Self:
        """Return a fitted ensemble with only some of the members, which are shared.

        Parameters
        ----------
        members : list of int or str, default=None
            Their positions in `estimators_`, or their names in a committee. By
            default those that have weight, given and learnt, so that no prediction
            changes. A committee whose combiner has learnt weights must keep those.

        Returns
        -------
        estimator
            A new ensemble of the same kind.
        """
        self._check_fitted()
        record = self._record_
        rule = self.combiner_
        names = record.members.names.tolist()
        weights = self._weights_under(rule)
        kept = np.flatnonzero(weights) if members is None else positions(members, names)
        if not weights[kept].any():
            raise ValueError("members must list at least one member that has weight.")
        loses_weight = np.count_nonzero(weights[kept]) < np.count_nonzero(weights)
        is_weighed = rule.member_weights is not None
        if loses_weight and is_weighed and not record.members.are_interchangeable:
            raise ValueError(
                f"{rule!r} has learnt how to weigh all these members together, so "
                "without some it would be off. Set those to 'drop' and fit again; with "
                "warm_start=True or memory, that refits no member."
            )
        record = replace(
            record,
            members=self._members(self.weights_),
            weights_are_learnt=is_oob(self.weights),
            trained=rule if rule is record.trained else None,
        ).take(kept)
        pruned = copy(self)
        pruned._narrow_parameters(record.members.names)
        if not (self.weights is None or is_oob(self.weights)):
            pruned.weights = record.members.weights.copy()
        if isinstance(self.combiner, FrozenEstimator):
            smaller = for_members(rule, np.array(names, object), kept)
            pruned.combiner = FrozenEstimator(smaller)
        else:
            pruned.combiner = clone(self.combiner, safe=False)
        pruned._set_fitted_state(record)
        return pruned

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those that only affect voting need no refit.

        They are a fixed or frozen `combiner`, numeric `weights`, `response_method`,
        `tie_break` and `reject_label`.

        Parameters
        ----------
        **params : dict
            ``combiner__x`` also works when the combiner is given by name.

        Returns
        -------
        self
            The estimator.
        """
        combiner = params.get("combiner", self.combiner)
        sets_its_params = any(key.startswith("combiner__") for key in params)
        if isinstance(combiner, str) and sets_its_params:
            params["combiner"] = get_combiner(combiner)
        return super().set_params(**params)

    @property
    def estimators_(self) -> list[Estimator]:
        """The fitted members. To drop some, use `prune`."""
        self._check_fitted()
        return ReadOnlyList(self._record_.members.estimators)

    @estimators_.setter
    def estimators_(self, members: Any) -> None:
        raise AttributeError(CANNOT_EDIT)

    @property
    def combiner_(self) -> Combiner:
        """The combiner in force: the rule itself, or its trained copy."""
        self._check_fitted()
        combiner = get_combiner(self.combiner)
        if isinstance(self.combiner, FrozenEstimator):
            return self.combiner.estimator
        if not learns(combiner):
            return combiner if isinstance(self.combiner, str) else snapshot(combiner)
        asked = self.response_method
        trained = self._record_.trained_for(combiner, asked, self.weights_)
        if trained is None:
            raise NotFittedError(
                f"The combiner {combiner!r} has not been trained on these members' "
                "ballots. Call fit again, or set a fixed rule. One that you trained "
                "yourself goes in a FrozenEstimator."
            )
        return trained

    @property
    def weights_(self) -> Array:
        """The weight of each member in `estimators_`."""
        self._check_fitted()
        members = self._record_.members
        if not is_oob(self.weights):
            return self._fixed_weights(len(members.names))
        if not self._record_.weights_are_learnt:
            raise NotFittedError("weights='oob' has to be learnt: call fit again.")
        return members.weights

    @property
    def feature_importances_(self) -> Array:
        """The members' weighted mean importance of each column, if all have one."""
        return mean_importances(self._members_by_importance(), self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record_")

    def __sklearn_clone__(self) -> Self:
        with explaining_failed_clones():
            return super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # A frozen member would make a slow copy of the same tags.
        models = [unfrozen(member) for member in self._templates()]
        member_tags = [
            get_tags(model) for model in models if hasattr(model, "__sklearn_tags__")
        ]
        if member_tags:
            inputs = [member.input_tags for member in member_tags]
            for name in ("sparse", "allow_nan", "string", "pairwise", "three_d_array"):
                all_have_it = all(getattr(input_tags, name) for input_tags in inputs)
                setattr(tags.input_tags, name, all_have_it)
            tags.input_tags.positive_only = any(
                input_tags.positive_only for input_tags in inputs
            )
            tags.classifier_tags.multi_class = all(
                getattr(member.classifier_tags, "multi_class", True)
                for member in member_tags
            )
        return tags

    def _templates(self) -> list[Estimator]:
        """Return the estimators that the parameters give, even if those are bad."""
        raise NotImplementedError

    def _fitter(self, data: FitInput, earlier: FitRecord | None) -> Fitter:
        """Return what does the jobs of a fit that may build on an earlier one."""
        raise NotImplementedError

    def _fit(self, fitter: Fitter) -> None:
        """Make this unfitted draft's record, and adopt it."""
        raise NotImplementedError

    def _stops_early(self, data: FitInput) -> bool:
        """Return True if some member will stop early on held-out rows."""
        raise NotImplementedError

    def _narrow_parameters(self, names: Array) -> None:
        """Make the parameters of a pruned copy describe only these members."""
        raise NotImplementedError

    def _set_fitted_state(self, record: FitRecord) -> None:
        """Keep a record, and show its parts as the public fitted attributes."""
        self._record_, self.classes_ = record, record.members.classes

    def _fixed_weights(self, n_members: int) -> Array:
        if self.weights is None or is_oob(self.weights):
            return np.ones(n_members)
        weights = by_label(self.weights, list(range(n_members)), "weights")
        return check_weights(weights, "weights", (n_members,))

    def _check_parameters(self) -> None:
        TieBreak(self.tie_break)
        if get_combiner(self.combiner).needs_new_rows and is_oob(self.weights):
            raise ValueError(
                f"weights='oob' would learn from the rows that {self.combiner!r} needs "
                "for itself alone. Use Abstain('blend'), or give numbers as weights."
            )
        check_response_method(self.response_method)
        check_option(self.warm_start, "warm_start", (True, False))
        check_n_jobs(self.n_jobs)
        with explaining_failed_clones():
            clone(self._templates(), safe=False)
        if not isinstance(self.verbose, bool):
            check_integer(self.verbose, "verbose", 0)

    def _slices_columns(self) -> bool:
        return any(columns is not None for columns in self._record_.members.columns)

    def _check_fit(
        self,
        X: Data,
        y: Any,
        /,
        sample_weight: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> FitInput:
        """Check the parameters and the arguments of `fit`, and note X's columns."""
        seed = draw_seed(self.random_state)
        self._check_parameters()
        y = check_target(y)
        raw_X = as_sliceable(X)
        X = self._check_X(raw_X, reset=True)
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, "sample_weight", y.shape)
        groups = group_codes(groups, len(y))
        labels, truth = np.unique(y, return_inverse=True)
        n_copies = getattr(self, "n_estimators", 1)
        refuse_ids_as_labels(len(labels), len(y), self._templates(), n_copies)
        data = FitInput(
            X=X,
            y=y,
            labels=labels,
            truth=truth,
            sample_weight=sample_weight,
            groups=groups,
            units=groups,
            params=dict(sorted(params.items())),
            pairwise=self._pairwise_,
            seed=seed,
        )
        return self._under_rules_for_equal_rows(data, raw_X)

    def _under_rules_for_equal_rows(self, data: FitInput, X: Data) -> FitInput:
        """Refuse repeats that may be copies, and join the rows of a table of counts.

        `X` is as the user gave it, since an encoder may make different rows equal.
        """
        if data.groups is None and (self._holds_rows_out() or self._stops_early(data)):
            refuse_oversampled(X, data.y)
            if (learner := self._combiner_to_train()) and learner.needs_new_rows:
                refuse_repeats_under_a_promise(X, data.truth)
        if data.sample_weight is None or has_multirow_group(data.groups):
            return data
        return replace(data, units=count_table_row_ids(X, data.truth))

    def _holds_rows_out(self) -> bool:
        """Return True if something learns from held-out rows, or scores them."""
        return self._needs_evidence()

    def _check_voting(self, classes: Array, names: Sequence[Any]) -> None:
        """Refuse bad settings for voting, before any member is fitted."""
        self._fixed_weights(len(names))
        combiner = get_combiner(self.combiner)
        check_rule(combiner, classes, self.reject_label)
        if (
            self._combiner_to_train() is None
        ):  # a frozen combiner must know these members
            check_members_are_known(combiner, names, classes)

    def _new_record(
        self,
        estimators: Mapping[Any, Estimator],
        columns: Sequence[Array | None],
        classes: Array,
        seed: int,
    ) -> FitRecord:
        """Return the record of fitted members, by name, that has learnt nothing yet."""
        members = Members(
            tuple(estimators.values()),
            np.array(list(estimators), dtype=object),
            tuple(columns),
            self._fixed_weights(len(estimators)),
            classes,
            self.response_method,
            self.reject_label,
        )
        return FitRecord(members, seed)

    def _needs_evidence(self) -> bool:
        """Return True if the combiner or the weights learn from held-out ballots."""
        return self._combiner_to_train() is not None or is_oob(self.weights)

    def _combiner_to_train(self) -> Combiner | None:
        """Return the combiner if `fit` has to train it, else None."""
        combiner = get_combiner(self.combiner)
        return combiner if needs_training(combiner) else None

    def _rows_to_learn_from(self, rows: Array, source: BallotSource) -> Array:
        """Return all these rows, or if the combiner allows as many as fit in memory."""
        if get_combiner(self.combiner).learns_from_a_sample:
            n_affordable = affordable_rows(source.bytes_per_sample)
            return rows[fixed_sample(len(rows), n_affordable)]
        what = f"Learning from all members' ballots on {len(rows):,} rows"
        advice = "Use 'blend', 'auto' or 'selection', which learn from a sample"
        check_size(len(rows) * source.bytes_per_sample, what, advice)
        return rows

    def _weigh(
        self, record: FitRecord, evidence: Evidence
    ) -> tuple[FitRecord, Evidence]:
        """Return the record and the evidence, with learnt weights if asked for."""
        if not is_oob(self.weights):
            return record, evidence
        weights, evidence = weigh_by_accuracy(evidence)
        members = replace(record.members, weights=weights)
        return replace(record, members=members, weights_are_learnt=True), evidence

    def _train(
        self, record: FitRecord, data: FitInput, evidence: Evidence, rows: Array
    ) -> FitRecord:
        """Return the record with the trained combiner, if that has to learn."""
        if (learner := self._combiner_to_train()) is None:
            return record
        if learner.needs_new_rows:
            sample = evidence.take(data.independent_among(rows))
            evidence = Evidence(sample.ballots, sample.truth)
        trained = evidence.train(seeded_copy(learner, record.seed))
        return replace(record, trained=trained, untrained=clone(learner))

    def _members(self, weights: Array) -> Members:
        """Return the fitted members, with these weights and the current parameters."""
        check_response_method(self.response_method)
        return replace(
            self._record_.members,
            weights=weights,
            response_method=self.response_method,
            reject_label=self.reject_label,
        )

    def _members_by_importance(self) -> Members:
        """Return the members, with the weights that a combiner has learnt if any."""
        self._check_fitted()
        if self._pairwise_:
            raise AttributeError("A precomputed matrix has no features.")
        with suppress(NotFittedError):  # a combiner that was set after the fit
            return self._members(self._weights_under(self.combiner_))
        return self._members(self.weights_)

    def _batches(self, X: Data, rule: Combiner | None = None) -> Batches:
        """Get ready to ask the members that count under a rule; or all, for None."""
        self._check_fitted()
        X = self._check_X(X, reset=False)
        members = self._members_under(rule)
        return Batches(members, X, self.n_jobs, self._pairwise_)

    def _members_under(self, rule: Combiner | None) -> Members:
        """Return the members, with weight 0 for any that the rule does not need."""
        members = self._members(self.weights_)
        if rule is None:
            return members
        # A user's rule may read every score, unless it says whose it needs.
        if rule.member_weights is None and (
            self.weights is None or not is_built_in(rule)
        ):
            return members
        counted = self._weights_under(rule) > 0
        if counted.all():
            return members
        weights = members.weights * counted
        return replace(members, weights=weights, skips_weightless=True)

    def _weights_under(self, rule: Combiner) -> Array:
        """Return the weights that a combiner has learnt, or else those given."""
        stated, learnt = self.weights_, rule.member_weights
        if learnt is None or len(learnt) != len(stated):
            return stated
        learnt = learnt[known_positions(rule, self._record_.members.names)]
        return learnt * (stated > 0) if learnt @ stated else stated

    def _rule(self) -> Combiner:
        """Return the combiner in force, checked against classes and reject label."""
        combiner = self.combiner_
        check_rule(combiner, self.classes_, self.reject_label)
        return combiner

    def _ties(self) -> TieBreak:
        return TieBreak(self.tie_break, self._record_.seed)
