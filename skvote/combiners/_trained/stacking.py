"""Combine ballots with a classifier."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import hstack, issparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from ..._ballots import Ballots
from ..._ballots.aligning import AlignedOutputs
from ..._ballots.classifier import ClassifierReader
from ..._ballots.operations import member_facts
from ..._ballots.points import Points, confidences
from ..._utils.checks import check_classifier, check_option
from ..._utils.labels import is_auto
from ..._utils.types import Array, Data, Estimator
from .._fixed.confidences import LogConfidence
from .._fixed.ranks import scaled_ranks
from .._training.coded_labels import fit_on_labels
from .._training.evidence import Evidence
from .base import ClassLearner, are_interchangeable, is_complete, side_by_side

# If the members are pooled, the classifier gets their means of these points.
_POOLED_POINTS = (confidences, LogConfidence(floor=1e-6), scaled_ranks)
# Margins are recovered from their softmax, down to 30 below the highest.
LOG_OF_SOFTMAX = LogConfidence(floor=1e-13)


class Stacking(ClassLearner, name="stacking", built_in=True):
    """A classifier learns to predict the true class from the ballots.

    Where the sum rule elects a class that the training rows lack, that result stands.

    Parameters
    ----------
    estimator : classifier, default=None
        By default a logistic regression. `MLPClassifier` gives a neural combiner.
    pool : bool or "auto", default="auto"
        False shows the classifier every member's confidences side by side, or
        its margins less their mean. The classifier then works out its own weights,
        and a bag holds a quarter of its rows out for it.
        True shows it each class's weighted mean confidence, log
        confidence and rank, standardised, which suits interchangeable members.
        "auto" pools a bag's members, and any that are absent from some rows.
    passthrough : bool, default=False
        Whether the classifier also gets the features, which must be numeric.

    Attributes
    ----------
    estimator_ : classifier
        The fitted classifier.
    pooled_ : bool
        Whether the members are pooled.

    References
    ----------
    D. H. Wolpert, "Stacked generalization", Neural Networks 5(2), 1992.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skvote import VotingEnsembleClassifier
    >>> from skvote.combiners import Stacking
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier(combiner=Stacking(), random_state=0)
    >>> model.fit(X, y).combiner_.pooled_
    True
    """

    tally_name = "Stacked classifier's confidence"
    _voters_: Array  # marks the members that voted in training
    # Marks the members whose confidences are a softmax of margins. Old pickles lack it.
    _has_margins_: Array | bool = False

    def __init__(
        self,
        estimator: Estimator = None,
        pool: bool | str = "auto",
        passthrough: bool = False,
    ) -> None:
        self.estimator = estimator
        self.pool = pool
        self.passthrough = passthrough

    def learn(self, evidence: Evidence) -> None:
        """Fit the scaler and the final classifier on features of the ballots.

        Pooled features are means over the members, and only those are standardised.
        """
        ballots, weight = evidence.ballots, evidence.sample_weight
        should_pool = are_interchangeable(ballots) or not is_complete(ballots)
        self.pooled_ = should_pool if is_auto(self.pool) else bool(self.pool)
        self._note_unlearnt(evidence)
        self._voters_ = ballots.weights.sum(axis=1) > 0
        margin_members = member_facts(ballots).with_margins
        self._has_margins_ = np.array([m in margin_members for m in ballots.members])
        ballot_features = self._ballot_features(ballots)
        self._scaler_ = StandardScaler(with_mean=self.pooled_, with_std=self.pooled_)
        self._scaler_.fit(ballot_features, sample_weight=weight)
        classifier = self._make_classifier(evidence)
        inputs = self._classifier_inputs(ballot_features, ballots)
        fit_params = {} if weight is None else {"sample_weight": weight}
        self.estimator_ = fit_on_labels(classifier, inputs, evidence.y, fit_params)

    def _make_classifier(self, evidence: Evidence) -> Estimator:
        """Return the unfitted final classifier; raise if it cannot take the weights."""
        if len(np.unique(evidence.truth)) == 1:  # most classifiers refuse one class
            learner = DummyClassifier()
        elif self.estimator is None:
            learner = LogisticRegression(max_iter=2000)
        else:
            learner = clone(self.estimator)
        is_weighted = evidence.sample_weight is not None
        if is_weighted and not has_fit_parameter(learner, "sample_weight"):
            raise TypeError(f"Stacking's estimator {learner!r} takes no sample_weight.")
        return learner

    def _tally(self, ballots: Ballots) -> Array:
        """Return the classifier's confidence in each class."""
        inputs = self._classifier_inputs(self._ballot_features(ballots), ballots)
        n_samples, classes = ballots.shape[1], ballots.classes
        # Read it as a lone member, which gives a column to every class, seen or not.
        aligned = AlignedOutputs(1, n_samples, classes)
        reader = ClassifierReader("stacked classifier", self.estimator_, classes)
        aligned.add(0, reader.read(inputs))
        return aligned.scores[0]

    def _classifier_inputs(self, ballot_features: Array, ballots: Ballots) -> Data:
        """Return the scaled ballot features, followed by X if `passthrough` is set."""
        ballot_features = self._scaler_.transform(ballot_features)
        if not self.passthrough:
            return ballot_features
        if (X := ballots.features) is None:
            raise ValueError(
                "Stacking(passthrough=True) needs numeric features. Encode X before "
                "the ensemble; for saved outputs, pass Ballots(scores, features=X)."
            )
        if issparse(X):
            return hstack([ballot_features, X], "csr")
        return np.hstack([ballot_features, X])

    def _ballot_features(self, ballots: Ballots) -> Array:
        """Return a row of features for each sample.

        If `pooled_`, they are means over the members. Otherwise they are the outputs of
        the members that voted in training (`_voters_`), side by side.
        """
        if self.pooled_:
            return np.hstack([ballots.mean_of(points) for points in _POOLED_POINTS])
        if ((ballots.weights > 0) != self._voters_[:, None]).any():
            raise ValueError(
                "Unpooled Stacking needs the same members' votes on every row, but "
                "some are absent. Use Stacking(pool=True)."
            )
        outputs = ballots.confidences[self._voters_]
        has_margins = self._voters_with_margins()[self._voters_]
        # Undo the softmax to recover centred margins: its output is too flat for a
        # penalised model.
        if has_margins.any():
            logs = np.log(outputs[has_margins].clip(LOG_OF_SOFTMAX.floor))
            outputs[has_margins] = logs - logs.mean(axis=2, keepdims=True)
        return side_by_side(outputs)

    def _voters_with_margins(self) -> Array:
        """Mark the members that voted in training, and give margins."""
        return self._has_margins_ & self._voters_

    def keep_members(self, kept: Array) -> None:
        """Raise if pruning to the members at `kept` would take away a needed input.

        There is no pruned copy to return: the dropped members will count as absent.
        That will do if `pooled_`, as the classifier then reads only the members' means.
        """
        if not self.pooled_ and self._voters_[kept].sum() < self._voters_.sum():
            raise ValueError(
                "Unpooled Stacking needs every member that it was trained on. Drop the "
                "others before fit, or use 'blend' or 'selection'."
            )

    @property
    def needs_every_member(self) -> bool:
        return not self.pool

    @property
    def _reads_features(self) -> bool:  # type: ignore[override]
        return self.passthrough

    def check_settings(self, classes: Array) -> None:
        check_option(self.pool, "pool", ("auto", True, False))
        check_option(self.passthrough, "passthrough", (True, False))
        if self.estimator is not None:
            check_classifier(self.estimator, "Stacking's estimator")


class StackingFormula(NamedTuple):
    """What a trained `Stacking` does around its classifier."""

    pooled: tuple[Points, ...]  # whose means it reads, if it pools the members
    voters: Array  # or else, a mask of the members that it reads
    has_margins: Array  # a mask of those whose margins it reads
    mean: Array | float  # taken off the inputs, which are then divided by `scale`
    scale: Array | float


def stacking_formula(stacking: Stacking) -> StackingFormula:
    """Return the preprocessing that a fitted `Stacking` applies to the ballots."""
    # Only pooled features, which are means over the members, are standardised.
    scaler = stacking._scaler_
    mean, scale = (scaler.mean_, scaler.scale_) if stacking.pooled_ else (0.0, 1.0)
    return StackingFormula(
        pooled=_POOLED_POINTS,
        voters=stacking._voters_,
        has_margins=stacking._voters_with_margins(),
        mean=mean,
        scale=scale,
    )
