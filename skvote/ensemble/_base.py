"""The base class of the voting ensembles: fitting, prediction and pruning."""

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
from .._ballots.parts import index_of, non_default_ids
from .._ballots.read import align_by_label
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
    positions_of_members,
)
from .._utils.data import as_sliceable, copy_X_for_member, reproducible_subsample
from .._utils.labels import check_target
from .._utils.limits import check_memory_limit
from .._utils.parallel import check_n_jobs
from .._utils.settings import seeded_copy, unfitted_copy
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator, Seed
from .._utils.unwrapping import unfrozen
from ..combiners._base import (
    Combiner,
    check_settings_and_reject_label,
    is_built_in,
    is_trainable,
    needs_training,
    snapshot_combiner,
)
from ..combiners._names import get_combiner
from ..combiners._trained.base import positions_in_training
from ..combiners._training.evidence import Evidence, max_rows_in_memory
from ..combiners._training.folds import group_codes, has_multirow_group
from ..combiners._training.repeats import (
    groups_of_count_table,
    refuse_oversampled,
    refuse_repeats_under_guarantee,
)
from ..combiners._wrappers.pruned import restrict_to_members
from ._fitting.data import FitInput
from ._fitting.fitter import Fitter
from ._input_checks import ChecksX, refuse_ids_as_labels, text_column_behind
from ._read_only import CANNOT_EDIT, ReadOnlyList
from ._record import FitRecord
from ._weights import is_oob, weigh_by_accuracy


class BaseVotingClassifier(
    Stored, ChecksX, ClassifierMixin, MetaEstimatorMixin, BaseEstimator
):
    """Base class for classifiers that combine the votes (ballots) of member models.

    Subclasses define how the members are fitted. `fit` stores its results in a
    `FitRecord`, from which the public fitted attributes are derived. Parameters are
    read again on every call, and never change the record.
    """

    # The names of private fitted attributes end in "_", like the public ones.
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

    # The ensemble itself uses this metadata, so the user need not request it.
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
        previous_record = getattr(self, "_record_", None) if self.warm_start else None
        # Fit a copy, so that a failure leaves this estimator unchanged.
        new_self = unfitted_copy(self)
        data = new_self._check_fit_input(X, y, sample_weight, groups, **fit_params)
        if previous_record is not None and not is_integer(self.random_state):
            # Reuse the seed, so that a warm start draws the same rows and columns.
            data = replace(data, seed=previous_record.seed)
        try:
            new_self._fit(new_self._make_fitter(data, previous_record))
        except ValueError as error:
            if (text_column := text_column_behind(error, data.X)) is None:
                raise
            raise ValueError(
                f"The column {text_column!r} holds text, which a member cannot take "
                f"({error}). Use VotingForestClassifier, which takes a table as it "
                "comes; or put an encoder such as OneHotEncoder before the members."
            ) from error
        self.__dict__ = new_self.__dict__  # one assignment is safe from interrupts
        return self

    def predict(self, X: Data) -> Array:
        """Return each sample's winning class, or the reject label.

        Under most combiners, the remaining members are skipped for a sample once
        their votes can no longer change its result.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        combiner = self._checked_combiner()
        batches = self._make_batches(X, combiner)
        winner, is_rejected = batches.winners(combiner, self._seeded_tie_break())
        return winning_labels(winner, is_rejected, self.classes_, self.reject_label)

    def predict_proba(self, X: Data) -> Array:
        """Return class probabilities, calibrated if `combiner` is "blend" or "auto".

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows sum to 1, and their argmax is the winner, except under `Decide`.
        """
        combiner = self._checked_combiner()
        batches = self._make_batches(X, combiner)
        return batches.count(combiner, self._seeded_tie_break()).support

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

        The ballots can take ``8 * n_members * n_samples * n_classes`` bytes.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        Ballots
            With the ensemble's classes and weights.
        """
        return self._make_batches(X).ballots(ids=non_default_ids(index_of(X)))

    def elect(self, X: Data) -> Election:
        """Return winners, support, ties and rejections, and a way to explain them.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`. The election keeps a copy, and runs the members
            again when it explains a sample or is pickled.

        Returns
        -------
        Election
            One election per sample.
        """
        combiner, ties = self._checked_combiner(), self._seeded_tie_break()
        X_copy = copy_X_for_member(as_sliceable(X), columns=None)
        batches = self._make_batches(X_copy, combiner)
        outcome = batches.count(combiner, ties)
        ids = non_default_ids(index_of(X))  # a data frame's row labels, or None
        get_ballots = partial(batches.ballots, ids=ids)
        return Election(
            outcome, self.classes_, self.reject_label, combiner, ties, get_ballots, ids
        )

    def prune(self, members: Sequence[int | str] | None = None) -> Self:
        """Return a fitted ensemble that keeps only some members, without copying them.

        Parameters
        ----------
        members : list of int or str, default=None
            The members to keep, by position in `estimators_` or, in a committee, by
            name. By default, those whose given and learnt weights are nonzero, so that
            no prediction changes. If a committee's combiner has learnt weights, every
            member with nonzero weight must be kept.

        Returns
        -------
        estimator
            A new ensemble of the same kind.
        """
        self._check_fitted()
        combiner = self.combiner_
        kept = self._positions_to_keep(members, combiner)
        # `set_params` may have changed the weights or the combiner since the fit.
        was_trained_in_fit = combiner is self._record_.trained
        current_record = replace(
            self._record_,
            members=self._members_with_weights(self.weights_),
            weights_are_learnt=is_oob(self.weights),
            trained=combiner if was_trained_in_fit else None,
        )
        pruned_record = current_record.take(kept)
        # Give the copy parameters that match the kept members.
        pruned = copy(self)
        pruned._narrow_parameters(pruned_record.members.names)
        if not (self.weights is None or is_oob(self.weights)):
            pruned.weights = pruned_record.members.weights.copy()
        if isinstance(self.combiner, FrozenEstimator):
            all_names = current_record.members.names.astype(object)
            restricted = restrict_to_members(combiner, all_names, kept)
            pruned.combiner = FrozenEstimator(restricted)
        else:
            pruned.combiner = clone(self.combiner, safe=False)
        pruned._set_fitted_state(pruned_record)
        return pruned

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those that only affect voting need no refit.

        These are a fixed or frozen `combiner`, numeric `weights`, `response_method`,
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
        has_combiner_params = any(key.startswith("combiner__") for key in params)
        if isinstance(combiner, str) and has_combiner_params:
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
        """The combiner used to predict: `combiner`, or its copy trained by `fit`."""
        self._check_fitted()
        combiner = get_combiner(self.combiner)
        if isinstance(self.combiner, FrozenEstimator):
            return self.combiner.estimator
        if not is_trainable(combiner):
            if isinstance(self.combiner, str):  # a name gives a new object each time
                return combiner
            # A copy, so that a later `set_params` cannot alter an existing election.
            return snapshot_combiner(combiner)
        record = self._record_
        trained = record.trained_for(combiner, self.response_method, self.weights_)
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
            return self._given_weights(len(members.names))
        if not self._record_.weights_are_learnt:
            raise NotFittedError("weights='oob' has to be learnt: call fit again.")
        return members.weights

    @property
    def feature_importances_(self) -> Array:
        """The weighted mean of the members' feature importances, if all have them.

        If the members are of different types, each one's are first scaled to sum to 1.
        """
        return mean_importances(self._members_for_importances(), self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record_")

    def __sklearn_clone__(self) -> Self:
        with explaining_failed_clones():
            return super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Tags:
        """Derive the supported inputs and targets from the tags of the members."""
        tags = super().__sklearn_tags__()
        # Unwrap frozen members: FrozenEstimator returns the same tags, but slowly.
        models = [unfrozen(member) for member in self._templates()]
        member_tags = [
            get_tags(model) for model in models if hasattr(model, "__sklearn_tags__")
        ]
        if not member_tags:
            return tags
        inputs = [member.input_tags for member in member_tags]
        for name in ("sparse", "allow_nan", "string", "pairwise", "three_d_array"):
            all_have_tag = all(getattr(member, name) for member in inputs)
            setattr(tags.input_tags, name, all_have_tag)
        tags.input_tags.positive_only = any(member.positive_only for member in inputs)
        tags.classifier_tags.multi_class = all(
            getattr(member.classifier_tags, "multi_class", True)
            for member in member_tags
        )
        return tags

    def _templates(self) -> list[Estimator]:
        """Return the member estimators given as parameters, without validating them."""
        raise NotImplementedError

    def _make_fitter(self, data: FitInput, earlier: FitRecord | None) -> Fitter:
        """Return the `Fitter` that runs the jobs; a warm start may reuse `earlier`."""
        raise NotImplementedError

    def _fit(self, fitter: Fitter) -> None:
        """Fit the members and the combiner, and store the resulting `FitRecord`."""
        raise NotImplementedError

    def _stops_early(self, data: FitInput) -> bool:
        """Return True if some member will stop early on held-out rows."""
        raise NotImplementedError

    def _narrow_parameters(self, names: Array) -> None:
        """Update the parameters of a pruned copy to describe only the named members."""
        raise NotImplementedError

    def _set_fitted_state(self, record: FitRecord) -> None:
        """Store `record`, and set the public fitted attributes from it."""
        self._record_, self.classes_ = record, record.members.classes

    def _given_weights(self, n_members: int) -> Array:
        """Return the validated `weights` parameter, or ones if it is None or "oob"."""
        if self.weights is None or is_oob(self.weights):
            return np.ones(n_members)
        weights = align_by_label(self.weights, list(range(n_members)), "weights")
        return check_weights(weights, "weights", (n_members,))

    def _check_parameters(self) -> None:
        """Raise an error if a parameter common to all ensembles is invalid."""
        TieBreak(self.tie_break)  # the constructor validates its argument
        if get_combiner(self.combiner).needs_new_rows and is_oob(self.weights):
            raise ValueError(
                f"weights='oob' would learn from the rows that {self.combiner!r} needs "
                "for itself alone. Use Abstain('blend'), or give numbers as weights."
            )
        check_response_method(self.response_method)
        check_option(self.warm_start, "warm_start", (True, False))
        check_n_jobs(self.n_jobs)
        with explaining_failed_clones():
            clone(self._templates(), safe=False)  # fail early if cloning is impossible
        if not isinstance(self.verbose, bool):
            check_integer(self.verbose, "verbose", 0)

    def _slices_columns(self) -> bool:
        """Return True if any member is given only selected columns of X."""
        return any(columns is not None for columns in self._record_.members.columns)

    def _check_fit_input(
        self,
        X: Data,
        y: Any,
        /,
        sample_weight: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> FitInput:
        """Validate the parameters and the arguments of `fit`, and return a `FitInput`.

        Also record the number and names of the columns of X.
        """
        seed = draw_seed(self.random_state)
        self._check_parameters()
        y = check_target(y)
        raw_X = as_sliceable(X)
        X = self._check_X(raw_X, reset=True)
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, "sample_weight", y.shape)
        groups = group_codes(groups, len(y))
        labels, y_encoded = np.unique(y, return_inverse=True)
        n_copies = getattr(self, "n_estimators", 1)  # only a bag repeats its template
        refuse_ids_as_labels(len(labels), len(y), self._templates(), n_copies)
        data = FitInput(
            X=X,
            y=y,
            labels=labels,
            truth=y_encoded,
            sample_weight=sample_weight,
            groups=groups,
            holdout_groups=groups,
            params=dict(sorted(params.items())),  # their order would affect cache keys
            pairwise=self._pairwise_,
            seed=seed,
        )
        self._refuse_duplicate_rows(data, raw_X)
        return _group_rows_of_count_table(data, raw_X)

    def _refuse_duplicate_rows(self, data: FitInput, raw_X: Data) -> None:
        """Raise if copies of a row could leak from training into held-out rows.

        A user who gives groups is trusted to keep copies together. Rows are compared in
        `raw_X`, the user's input, since encoding may make rows of `data.X` equal.
        """
        if data.groups is None and (self._holds_rows_out() or self._stops_early(data)):
            refuse_oversampled(raw_X, data.y)
            combiner = self._combiner_to_train()
            if combiner and combiner.needs_new_rows:
                # It guarantees an error rate, which holds only for independent rows.
                refuse_repeats_under_guarantee(raw_X, data.truth)

    def _holds_rows_out(self) -> bool:
        """Return True if `fit` needs held-out rows, for training or for scoring."""
        return self._learns_from_ballots()

    def _check_voting_parameters(self, classes: Array, names: Sequence[Any]) -> None:
        """Validate `weights`, `combiner` and `reject_label` before fitting members."""
        self._given_weights(len(names))  # raises if the weights are invalid
        combiner = get_combiner(self.combiner)
        check_settings_and_reject_label(combiner, classes, self.reject_label)
        if self._combiner_to_train() is None:
            # A frozen combiner must have been trained on these members.
            check_members_are_known(combiner, names, classes)

    def _new_record(
        self,
        estimators: Mapping[Any, Estimator],
        columns: Sequence[Array | None],
        classes: Array,
        seed: int,
    ) -> FitRecord:
        """Return a record of the fitted members, with no learnt weights or combiner.

        `estimators` maps each member's name to its fitted estimator. `columns` has the
        positions of each one's columns in X, or None for all.
        """
        members = Members(
            estimators=tuple(estimators.values()),
            names=np.array(list(estimators), dtype=object),
            columns=tuple(columns),
            weights=self._given_weights(len(estimators)),
            classes=classes,
            response_method=self.response_method,
            reject_label=self.reject_label,
        )
        return FitRecord(members, seed)

    def _learns_from_ballots(self) -> bool:
        """Return True if the combiner or the weights learn from held-out ballots."""
        return self._combiner_to_train() is not None or is_oob(self.weights)

    def _combiner_to_train(self) -> Combiner | None:
        """Return the combiner if `fit` has to train it, else None."""
        combiner = get_combiner(self.combiner)
        return combiner if needs_training(combiner) else None

    def _rows_to_learn_from(self, rows: Array, source: BallotSource) -> Array:
        """Return the subset of `rows` on which to collect ballots for training.

        `source` tells the size of a row's ballots. If they would take too much memory,
        subsample the rows when the combiner allows that, and raise an error otherwise.
        """
        if get_combiner(self.combiner).learns_from_a_sample:
            max_rows = max_rows_in_memory(source.bytes_per_sample)
            return rows[reproducible_subsample(len(rows), max_rows)]
        task = f"Learning from all members' ballots on {len(rows):,} rows"
        advice = "Use 'blend', 'auto' or 'selection', which learn from a sample"
        check_memory_limit(len(rows) * source.bytes_per_sample, task, advice)
        return rows

    def _learn_weights(
        self, record: FitRecord, evidence: Evidence
    ) -> tuple[FitRecord, Evidence]:
        """If `weights` is "oob", learn member weights from held-out accuracy.

        Return the record and the evidence (held-out ballots with their true classes),
        updated with any learnt weights.
        """
        if not is_oob(self.weights):
            return record, evidence
        weights, weighted_evidence = weigh_by_accuracy(evidence)
        members = replace(record.members, weights=weights)
        weighted_record = replace(record, members=members, weights_are_learnt=True)
        return weighted_record, weighted_evidence

    def _train_combiner(
        self, record: FitRecord, data: FitInput, evidence: Evidence, rows: Array
    ) -> FitRecord:
        """Train the combiner if it needs training, and return the updated record.

        `evidence` holds the members' held-out ballots on `rows` of `data`.
        """
        if (combiner := self._combiner_to_train()) is None:
            return record
        if combiner.needs_new_rows:
            # Its guarantee needs independent, unweighted rows. Draw at most one row of
            # each group, by weight, and then forget the groups and the weights.
            subsample = evidence.take(data.independent_among(rows))
            evidence = Evidence(subsample.ballots, subsample.truth)
        trained_combiner = evidence.train(seeded_copy(combiner, record.seed))
        return replace(record, trained=trained_combiner, untrained=clone(combiner))

    def _members_with_weights(self, weights: Array) -> Members:
        """Return the fitted members, with these weights and the current parameters."""
        check_response_method(self.response_method)
        return replace(
            self._record_.members,
            weights=weights,
            response_method=self.response_method,
            reject_label=self.reject_label,
        )

    def _members_for_importances(self) -> Members:
        """Return the members, weighted for averaging their feature importances.

        Weights learnt by the combiner take precedence over `weights_`.
        """
        self._check_fitted()
        if self._pairwise_:
            raise AttributeError("A precomputed matrix has no features.")
        with suppress(NotFittedError):  # raised if `combiner` was changed after fit
            return self._members_with_weights(self._effective_weights(self.combiner_))
        return self._members_with_weights(self.weights_)

    def _make_batches(self, X: Data, combiner: Combiner | None = None) -> Batches:
        """Validate X, and return the `Batches` that collect the members' ballots.

        If `combiner` is given, members that it does not need are skipped.
        """
        self._check_fitted()
        X = self._check_X(X, reset=False)
        if combiner is None:
            members = self._members_with_weights(self.weights_)
        else:
            members = self._members_needed_by(combiner)
        return Batches(members, X, self.n_jobs, self._pairwise_)

    def _members_needed_by(self, combiner: Combiner) -> Members:
        """Return all members, with any that `combiner` ignores marked to be skipped.

        Those get weight 0, and a blank ballot in place of their predictions.
        """
        members = self._members_with_weights(self.weights_)
        if combiner.member_weights is None:  # it has learnt no weights
            if self.weights is None:  # a shortcut: every weight is 1
                return members
            if not is_built_in(combiner):  # it may read scores even at weight 0
                return members
        is_needed = self._effective_weights(combiner) > 0
        if is_needed.all():
            return members
        weights = members.weights * is_needed
        return replace(members, weights=weights, skips_weightless=True)

    def _effective_weights(self, combiner: Combiner) -> Array:
        """Return the member weights that `combiner` learnt, or else `weights_`.

        A member with weight 0 in `weights_` keeps weight 0. Learnt weights are ignored
        if that would leave no voter, or if they are for another number of members.
        """
        given, learnt = self.weights_, combiner.member_weights
        if learnt is None or len(learnt) != len(given):
            return given
        # The combiner may have been trained on the members in another order.
        aligned = learnt[positions_in_training(combiner, self._record_.members.names)]
        leaves_a_voter = aligned @ given != 0
        return aligned * (given > 0) if leaves_a_voter else given

    def _positions_to_keep(
        self, requested: Sequence[int | str] | None, combiner: Combiner
    ) -> Array:
        """Return the positions of the members that `prune` keeps.

        `requested` lists them by position or name; None means all that have weight.
        Raise if that leaves no voter, or drops one whose weight `combiner` has learnt.
        The latter is allowed if members differ only by chance, as in a bag.
        """
        members = self._record_.members
        weights = self._effective_weights(combiner)
        if requested is None:
            kept = np.flatnonzero(weights)
        else:
            kept = positions_of_members(requested, members.names.tolist())
        if not weights[kept].any():
            raise ValueError("members must list at least one member that has weight.")
        drops_voter = np.count_nonzero(weights[kept]) < np.count_nonzero(weights)
        has_learnt_weights = combiner.member_weights is not None
        if drops_voter and has_learnt_weights and not members.are_interchangeable:
            raise ValueError(
                f"{combiner!r} has learnt how to weigh all these members together, so "
                "without some it would be off. Set those to 'drop' and fit again; with "
                "warm_start=True or memory, that refits no member."
            )
        return kept

    def _checked_combiner(self) -> Combiner:
        """Return `combiner_`, validated against the classes and the reject label."""
        combiner = self.combiner_
        check_settings_and_reject_label(combiner, self.classes_, self.reject_label)
        return combiner

    def _seeded_tie_break(self) -> TieBreak:
        """Return the tie-breaking rule, seeded with the seed used in `fit`."""
        return TieBreak(self.tie_break, self._record_.seed)


def _group_rows_of_count_table(data: FitInput, raw_X: Data) -> FitInput:
    """Return `data`, with equal rows held out together if it is a table of counts.

    Such a table has sample weights, and repeats a row of `raw_X` (the user's input)
    once for each label that it was seen with. The user's own groups take precedence.
    """
    if data.sample_weight is None or has_multirow_group(data.groups):
        return data
    return replace(data, holdout_groups=groups_of_count_table(raw_X, data.truth))
