"""An ensemble that evaluates only as many members as each sample needs."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_consistent_length, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._ballots.outcome import winning_labels
from .._election.stages import Stages
from .._members.batches import Batches
from .._utils.checks import check_option, check_range, draw_seed, warn
from .._utils.data import n_rows, take_params, take_rows, take_rows_for_model
from .._utils.labels import check_target
from .._utils.settings import seeded_copy, unfitted_copy
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator, Seed
from .._utils.unwrapping import predicting_estimators, unfrozen
from ..combiners._training.folds import calibration_mask, group_codes
from ..combiners._training.repeats import refuse_repeats_under_guarantee
from ..combiners._training.risk import rows_for_risk
from ._base import BaseVotingClassifier
from ._column_settings import narrow_validation_sets
from ._committee.frozen import check_unseen
from ._input_checks import ChecksX


class _CascadeOutcome(NamedTuple):
    """What a cascade decided, as arrays of shape (n_samples,)."""

    winner: Array  # positions in `classes_`
    is_rejected: Array
    n_polled: Array


class CascadeClassifier(
    Stored, ChecksX, ClassifierMixin, MetaEstimatorMixin, BaseEstimator
):
    """Ask an ensemble's members in their order, and stop once the result is clear.

    On new samples like those it was calibrated on, the expected share on which
    `predict` differs from the whole ensemble's is at most `risk`.

    Parameters
    ----------
    estimator : VotingEnsembleClassifier or VotingCommitteeClassifier
        With any combiner; list a committee's cheap members first. A fitted one in a
        `sklearn.frozen.FrozenEstimator` is only calibrated, on rows that need no
        labels; see `assume_unseen`.
    risk : float, default=0.001
        It takes about ``1 / risk`` rows to calibrate. With fewer, the cascade warns,
        and stops only where the result is certain.
    calibration_size : float, default=0.25
        The share of the rows that an unfrozen ensemble is not fitted on.
    random_state : int, RandomState or None, default=None
        Seeds the choice of those rows, and the ensemble if it has no seed.
    assume_unseen : bool, default=False
        Set to True to confirm that no frozen model in `estimator` was fitted on the
        rows given to `fit`. Otherwise a frozen ensemble or member is refused.

    Attributes
    ----------
    estimator_ : VotingEnsembleClassifier or VotingCommitteeClassifier
        The whole ensemble, without any members that have no weight.
    stages_ : ndarray of int
        The numbers of members after which a sample may stop.
    thresholds_ : ndarray
        The winner's lead, from 0 to 1, needed to stop at each stage but the last.
    classes_ : ndarray of shape (n_classes,)
        The ensemble's labels.
    n_features_in_ : int
        The number of columns, if X has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are strings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skvote import CascadeClassifier, VotingEnsembleClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> bag = VotingEnsembleClassifier(n_estimators=50)
    >>> quick = CascadeClassifier(bag, risk=0.01, random_state=0).fit(X[200:], y[200:])
    >>> bool(quick.n_polled(X[:200]).mean() < 25)
    True
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Estimator,
        *,
        risk: float = 0.001,
        calibration_size: float = 0.25,
        random_state: Seed = None,
        assume_unseen: bool = False,
    ) -> None:
        self.estimator = estimator
        self.risk = risk
        self.calibration_size = calibration_size
        self.random_state = random_state
        self.assume_unseen = assume_unseen

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the ensemble unless it is frozen, and calibrate the stopping thresholds.

        If anything fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Anything the ensemble accepts.
        y : array-like of shape (n_samples,), default=None
            Class labels; not used for a frozen ensemble.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together. The bound on `risk` then holds for new groups,
            and calibrating takes at least ``1 / risk`` groups.
        **fit_params : dict
            For the ensemble's ``fit``, such as ``sample_weight``. In calibration,
            every row counts the same.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters(y, fit_params)
        # Fit a copy, so that a failure leaves this estimator unchanged.
        new_self = unfitted_copy(self)
        X = new_self._check_X(X, reset=True)
        # A frozen ensemble needs no labels, so a constant stands in for a missing y.
        y = np.zeros(n_rows(X)) if y is None else check_target(y)
        check_consistent_length(X, y)
        groups = group_codes(groups, len(y))
        new_self._columns_ = None  # the columns of X that the ensemble takes; None: all
        if groups is None:
            # The bound on `risk` holds only for independent rows.
            refuse_repeats_under_guarantee(X, y)
        if isinstance(self.estimator, FrozenEstimator):
            ensemble, unseen_rows = self.estimator.estimator, np.arange(len(y))
        else:
            ensemble, unseen_rows = new_self._fit_ensemble(X, y, groups, fit_params)
        new_self.estimator_ = ensemble.prune()  # without the members of weight 0
        new_self.classes_ = ensemble.classes_
        max_group_size = 1 if groups is None else int(np.bincount(groups).max())
        new_self._calibrate(X, unseen_rows, max_group_size)
        self.__dict__ = new_self.__dict__
        return self

    def predict(self, X: Data) -> Array:
        """Return each sample's winner among the members that were asked.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels, or the ensemble's reject label.
        """
        winner, is_rejected, _ = self._ask_in_stages(X)
        reject_label = self.estimator_.reject_label
        return winning_labels(winner, is_rejected, self.classes_, reject_label)

    def predict_proba(self, X: Data) -> Array:
        """Return the whole ensemble's class probabilities, evaluating every member.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            As from `estimator_`. The argmax may differ from `predict`, within `risk`.
        """
        X = self._select_kernel_columns(X)
        return self.estimator_.predict_proba(X)

    def n_polled(self, X: Data) -> Array:
        """Return how many members are asked about each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of int, shape (n_samples,)
            Each is one of `stages_`.
        """
        return self._ask_in_stages(X).n_polled

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the ensemble."""
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=fit_to_fit)

    def __sklearn_tags__(self) -> Tags:
        """Copy the ensemble's tags. A frozen ensemble does not require y."""
        tags = super().__sklearn_tags__()
        if isinstance(unfrozen(self.estimator), BaseVotingClassifier):
            ensemble_tags = get_tags(unfrozen(self.estimator))
            tags.input_tags = ensemble_tags.input_tags
            tags.classifier_tags = ensemble_tags.classifier_tags
        tags.target_tags.required = not isinstance(self.estimator, FrozenEstimator)
        return tags

    def _check_parameters(self, y: Any, fit_params: dict[str, Any]) -> None:
        """Validate the parameters, and that `y` and `fit_params` suit `estimator`."""
        check_range(self.risk, "risk", 0, 1, inclusive=False)
        check_range(self.calibration_size, "calibration_size", 0, 1, inclusive=False)
        ensemble = unfrozen(self.estimator)
        if not isinstance(ensemble, BaseVotingClassifier):
            raise TypeError(
                "estimator must be a VotingEnsembleClassifier or a "
                f"VotingCommitteeClassifier; got {type(ensemble).__name__}. Put the "
                "cascade at the end of a Pipeline, not around it, and convert a "
                "forest with VotingCommitteeClassifier.from_ensemble."
            )
        is_frozen = ensemble is not self.estimator
        if is_frozen and fit_params:
            raise TypeError(
                f"A frozen ensemble is not fitted, so {list(fit_params)} would have no "
                "effect. Calibrate on rows that are like those to come."
            )
        if not is_frozen and y is None:
            raise ValueError(
                "Fitting requires y to be passed, but the target y is None. To "
                "calibrate a fitted ensemble, wrap it in FrozenEstimator."
            )
        check_option(self.assume_unseen, "assume_unseen", (True, False))
        check_unseen(self)

    def _fit_ensemble(
        self, X: Data, y: Array, groups: Array | None, params: dict[str, Any]
    ) -> tuple[BaseVotingClassifier, Array]:
        """Hold out rows for calibration, and fit a clone of the ensemble on the rest.

        Return the fitted ensemble and the positions of the held-out rows.
        """
        seed = draw_seed(self.random_state)
        _, y_encoded = np.unique(y, return_inverse=True)
        is_held_out = calibration_mask(y_encoded, groups, self.calibration_size, seed)
        train_rows = np.flatnonzero(~is_held_out)
        ensemble = clone(self.estimator)
        if self.assume_unseen and hasattr(ensemble, "assume_unseen"):  # a bag has none
            ensemble.set_params(assume_unseen=True)
        if self.random_state is not None:
            ensemble = seeded_copy(ensemble, seed)
        params = take_params(params | {"groups": groups}, train_rows, len(y))
        if self._pairwise_:
            # A precomputed kernel has a column for each row. The ensemble takes only
            # those of its training rows, both in `X_train` and when it predicts.
            self._columns_ = train_rows
            params = narrow_validation_sets(params, train_rows)
        X_train = take_rows_for_model(X, train_rows, train_rows, self._pairwise_)
        ensemble.fit(X_train, y[train_rows], **params)
        return ensemble, np.flatnonzero(is_held_out)

    def _calibrate(self, X: Data, rows: Array, max_group_size: int) -> None:
        """Set `stages_` and `thresholds_`, using `rows` of X for calibration.

        A stage is a number of members asked. A sample stops there if its winning class
        leads by more than the stage's threshold. `max_group_size` is the most rows that
        belong together; the larger it is, the more rows it takes to guarantee `risk`.
        """
        ensemble = self.estimator_
        combiner = ensemble._checked_combiner()
        names = ensemble._record_.members.names
        # If a combiner has `early_stop`, a lead is in its points, which only `weights_`
        # scale. Otherwise it is in probability, which reflects any learnt weights.
        if combiner.early_stop:
            weights = ensemble.weights_
        else:
            weights = ensemble._effective_weights(combiner)
        # Start with thresholds at which later votes cannot change the result.
        stages = Stages.with_safe_thresholds(
            combiner, names, weights, ensemble._seeded_tie_break()
        )
        if len(rows):
            stages = self._lower_thresholds(stages, X, rows, max_group_size)
        self._warn_if_too_few_rows(
            len(rows),
            max_group_size,
            are_held_out=len(rows) < n_rows(X),
            can_stop_early=bool(combiner.early_stop),
        )
        # Drop the stages at which no sample could stop.
        self._stages_ = stages.without_unused_stages()
        self.stages_, self.thresholds_ = self._stages_.ends, self._stages_.thresholds

    def _lower_thresholds(
        self, stages: Stages, X: Data, rows: Array, max_group_size: int
    ) -> Stages:
        """Return `stages` with thresholds as low as `risk` allows on `rows` of X."""
        # Ask every member, to find the winner's lead at each stage and whether stopping
        # there would change the result. Both have shape (n_stages - 1, len(rows)).
        batch_results = self._make_batches(take_rows(X, rows)).map(stages.measure_leads)
        leads, changes_result = map(np.hstack, zip(*batch_results, strict=True))
        # Members of one type count as alike, so that all stages share a threshold.
        model_types = set(map(_innermost_type, self.estimator_.estimators_))
        has_one_model_type = len(model_types) == 1
        return stages.calibrated(
            leads, changes_result, self.risk, max_group_size, has_one_model_type
        )

    def _warn_if_too_few_rows(
        self,
        n_samples: int,
        max_group_size: int,
        *,
        are_held_out: bool,
        can_stop_early: bool,
    ) -> None:
        """Warn if `n_samples` calibration rows are too few to guarantee `risk`.

        The flags only affect the wording: whether the ensemble was fitted on other rows
        of X, and whether its combiner can tell when a result is certain.
        """
        min_rows = rows_for_risk(self.risk, max_group_size)
        if n_samples >= min_rows:
            return
        group_note = ""
        if max_group_size > 1:
            group_note = f", in groups of up to {max_group_size:,}"
        held_out_note = " that are not fitted on" if are_held_out else ""
        fallback = "ask every member"
        if can_stop_early:
            fallback = "stop only where the result is certain"
        warn(
            f"risk={self.risk} needs at least {min_rows:,} rows to calibrate on"
            f"{group_note}, but there are {n_samples:,}{held_out_note}. "
            f"The cascade will {fallback}. Give it more rows, or raise risk."
        )

    def _select_kernel_columns(self, X: Data) -> Data:
        """Return a precomputed kernel's columns for the rows that fitted the ensemble.

        Any other X, and any X for a frozen ensemble, is returned as it is.
        """
        self._check_fitted()
        if self._columns_ is None:
            return X
        return self._check_X(X, reset=False)[:, self._columns_]

    def _make_batches(self, X: Data) -> Batches:
        """Validate X, and return the `Batches` that collect the members' ballots."""
        X = self._select_kernel_columns(X)
        ensemble = self.estimator_
        X = ensemble._check_X(X, reset=False)
        members = ensemble._members_with_weights(ensemble.weights_)
        return Batches(members, X, ensemble.n_jobs, self._pairwise_)

    def _ask_in_stages(self, X: Data) -> _CascadeOutcome:
        """Ask members about each sample until a stage's threshold is passed."""
        batch_results = self._make_batches(X).map(self._stages_.winners)
        return _CascadeOutcome(*map(np.concatenate, zip(*batch_results, strict=True)))


def _innermost_type(member: Estimator) -> type:
    """Return the type of the model inside any pipelines and wrappers of `member`."""
    outermost_first = list(predicting_estimators(member))
    return type(outermost_first[-1])
