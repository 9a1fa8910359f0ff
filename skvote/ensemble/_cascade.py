"""An ensemble that asks only as many members as each sample needs."""

from typing import Any, Self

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
from .._utils.data import n_rows, take_block, take_params, take_rows
from .._utils.labels import check_target
from .._utils.resolve import deciding_parts, unfrozen
from .._utils.settings import seeded_copy, unfitted_copy
from .._utils.stored import Stored
from .._utils.types import Array, Data, Estimator, Seed
from ..combiners._training.folds import group_codes, set_aside
from ..combiners._training.repeats import refuse_repeats_under_a_promise
from ..combiners._training.risk import rows_for_risk
from ._base import BaseVotingClassifier
from ._column_settings import narrow_validation_sets
from ._committee.frozen import check_unseen
from ._input_checks import ChecksX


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
        Your word that no frozen model in `estimator` was fitted on the rows given to
        `fit`. Without it, a frozen ensemble or member is refused.

    Attributes
    ----------
    estimator_ : VotingEnsembleClassifier or VotingCommitteeClassifier
        The whole ensemble, without any members that have no weight.
    stages_ : ndarray of int
        The numbers of members after which a sample may stop.
    thresholds_ : ndarray
        The lead that it then needs, from 0 to 1; the last stage needs none.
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
        """Fit the ensemble unless it is frozen, and find when to stop.

        If anything fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Anything the ensemble accepts.
        y : array-like of shape (n_samples,), default=None
            Class labels; not used for a frozen ensemble.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together. The promise is then for new groups, and
            calibrating takes at least ``1 / risk`` groups.
        **fit_params : dict
            For the ensemble's ``fit``, such as ``sample_weight``. In calibration,
            every row counts the same.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters(y, fit_params)
        draft = unfitted_copy(self)
        X = draft._check_X(X, reset=True)
        y = np.zeros(n_rows(X)) if y is None else check_target(y)
        check_consistent_length(X, y)
        groups = group_codes(groups, len(y))
        draft._columns_ = None
        if groups is None:
            refuse_repeats_under_a_promise(X, y)
        if isinstance(self.estimator, FrozenEstimator):
            whole = self.estimator.estimator
            aside = np.ones(len(y), dtype=bool)
        else:
            whole, aside = draft._fit_ensemble(X, y, groups, fit_params)
        draft.estimator_, draft.classes_ = whole.prune(), whole.classes_
        largest_group = 1 if groups is None else int(np.bincount(groups).max())
        draft._calibrate(X, np.flatnonzero(aside), largest_group)
        self.__dict__ = draft.__dict__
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
        winner, rejected, _ = self._winners(X)
        label = self.estimator_.reject_label
        return winning_labels(winner, rejected, self.classes_, label)

    def predict_proba(self, X: Data) -> Array:
        """Return the whole ensemble's support. It asks every member.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Samples, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            As from `estimator_`, whose winner `predict` may miss within `risk`.
        """
        X = self._for_ensemble(X)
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
        return self._winners(X)[2]

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the ensemble."""
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=fit_to_fit)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(unfrozen(self.estimator), BaseVotingClassifier):
            ensemble_tags = get_tags(unfrozen(self.estimator))
            tags.input_tags = ensemble_tags.input_tags
            tags.classifier_tags = ensemble_tags.classifier_tags
        tags.target_tags.required = not isinstance(self.estimator, FrozenEstimator)
        return tags

    def _check_parameters(self, y: Any, fit_params: dict[str, Any]) -> None:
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
        if ensemble is not self.estimator and fit_params:
            raise TypeError(
                f"A frozen ensemble is not fitted, so {list(fit_params)} would have no "
                "effect. Calibrate on rows that are like those to come."
            )
        if ensemble is self.estimator and y is None:
            raise ValueError(
                "Fitting requires y to be passed, but the target y is None. To "
                "calibrate a fitted ensemble, wrap it in FrozenEstimator."
            )
        check_option(self.assume_unseen, "assume_unseen", (True, False))
        check_unseen(self)

    def _fit_ensemble(
        self, X: Data, y: Array, groups: Array | None, params: dict[str, Any]
    ) -> tuple[BaseVotingClassifier, Array]:
        """Return a fitted copy of the ensemble, and a mask of the unseen rows."""
        seed = draw_seed(self.random_state)
        truth = np.unique(y, return_inverse=True)[1]
        aside = set_aside(truth, groups, self.calibration_size, seed)
        rows = np.flatnonzero(~aside)
        ensemble = clone(self.estimator)
        if self.assume_unseen and hasattr(ensemble, "assume_unseen"):
            ensemble.set_params(assume_unseen=True)
        if self.random_state is not None:
            ensemble = seeded_copy(ensemble, seed)
        params = take_params(params | {"groups": groups}, rows, len(y))
        if self._pairwise_:
            self._columns_ = rows
            params = narrow_validation_sets(params, rows)
        ensemble.fit(take_block(X, rows, rows, self._pairwise_), y[rows], **params)
        return ensemble, aside

    def _calibrate(self, X: Data, rows: Array, largest_group: int) -> None:
        """Find the stages, and the lead that a sample needs to stop at each."""
        whole = self.estimator_
        rule = whole._rule()
        names = whole._record_.members.names
        weights = whole.weights_ if rule.early_stop else whole._weights_under(rule)
        stages = Stages.certain(rule, names, weights, whole._ties())
        if len(rows):
            rehearsals = self._batches(take_rows(X, rows)).map(stages.rehearse)
            leads, wrong = map(np.hstack, zip(*rehearsals, strict=True))
            kinds = {
                type([*deciding_parts(member)][-1]) for member in whole.estimators_
            }
            are_alike = len(kinds) == 1
            stages = stages.calibrated(
                leads, wrong, self.risk, largest_group, are_alike
            )
        needed = rows_for_risk(self.risk, largest_group)
        if len(rows) < needed:
            grouped = (
                f", in groups of up to {largest_group:,}" if largest_group > 1 else ""
            )
            part = "" if len(rows) == n_rows(X) else " that are not fitted on"
            instead = (
                "stop only where the result is certain"
                if rule.early_stop
                else "ask every member"
            )
            warn(
                f"risk={self.risk} needs at least {needed:,} rows to calibrate on"
                f"{grouped}, but there are {len(rows):,}{part}. The cascade will "
                f"{instead}. Give it more rows, or raise risk."
            )
        self._stages_ = stages = stages.without_idle()
        self.stages_, self.thresholds_ = stages.ends, stages.thresholds

    def _for_ensemble(self, X: Data) -> Data:
        """Return X as the ensemble takes it."""
        self._check_fitted()
        if self._columns_ is None:
            return X
        # Of a kernel, the ensemble takes only the columns for its training rows.
        return self._check_X(X, reset=False)[:, self._columns_]

    def _batches(self, X: Data) -> Batches:
        X = self._for_ensemble(X)
        whole = self.estimator_
        X = whole._check_X(X, reset=False)
        members = whole._members(whole.weights_)
        return Batches(members, X, whole.n_jobs, self._pairwise_)

    def _winners(self, X: Data) -> list[Array]:
        """Return each sample's winner, whether it is rejected, and how many voted."""
        by_batch = self._batches(X).map(self._stages_.winners)
        return list(map(np.concatenate, zip(*by_batch, strict=True)))
