"""Score combiners for `compare_combiners`: by folds, out of bag, or on new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import check_consistent_length

from .._ballots import Ballots, Outcome
from .._utils.data import as_sliceable, take_params
from .._utils.labels import check_target
from .._utils.types import Array, Data, Estimator
from ..combiners._base import (
    Combiner,
    contains_rule,
    is_ready_to_count,
    is_trainable,
    learns_without_labels,
)
from ..combiners._training.evidence import Evidence
from ..combiners._training.folds import Fold, group_codes, make_folds
from ..combiners._training.labelled import LabelledSamples, read_labelled
from ..combiners._training.repeats import refuse_repeats_under_guarantee
from ..combiners._wrappers.selection import EnsembleSelection
from ..ensemble._bagging.out_of_bag import (
    REMEDY,
    missed_rows_warning,
    rows_without_votes_warning,
)
from ..ensemble._counting_context import (
    OutOfBag,
    context_of,
    fit_out_of_bag,
    fit_with_each_combiner,
    trained_in_fit,
)
from ._fold_figures import FoldFigures
from ._models import (
    PAPERS_RULES,
    bag_and_fit_arguments,
    combiners_to_compare,
    ensemble_in,
    prepare_fold,
    split_fit_and_score_params,
    sync_groups_with_params,
)
from ._trial import Trial, labels_for_outputs, read_saved_outputs

_DEFAULT_FOR_OUTPUTS = (*PAPERS_RULES, "selection", "blend")


@dataclass(frozen=True)
class EstimatorEvaluator:
    """Scores combiners on the ballots of an ensemble, which it fits as needed."""

    estimator: Estimator
    X: Data
    y: Array
    groups: Array | None  # each row's group, numbered from 0
    combiners: dict[str, Combiner]
    scoring: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    @classmethod
    def from_arguments(
        cls,
        estimator: Estimator,
        X: Data,
        y: Any,
        *,
        combiners: Any,
        groups: Any,
        scoring: Any,
        params: Mapping[str, Any] | None,
    ) -> Self:
        """Validate and store the arguments that a user gave to `compare_combiners`."""
        X, y = as_sliceable(X), check_target(y)
        check_consistent_length(X, y)
        groups, params = sync_groups_with_params(estimator, groups, params)
        groups = group_codes(groups, len(y))
        if get_config()["enable_metadata_routing"]:
            fit_params, score_params = split_fit_and_score_params(
                estimator, scoring, params
            )
        else:
            fit_params, score_params = params, {}
        named = combiners_to_compare(combiners)
        _refuse_repeats_if_guaranteed(named, X, y, groups)
        return cls(estimator, X, y, groups, named, scoring, fit_params, score_params)

    def score_fold(self, fold: Fold) -> FoldFigures:
        """Fit on one fold's training rows, and score the combiners on its test rows."""
        prepared = prepare_fold(self.estimator, self.X, self.y, self.fit_params, fold)
        trainable = {
            name: combiner
            for name, combiner in self.combiners.items()
            if is_trainable(combiner)
        }
        # One fit, under "sum", serves all fixed rules. Each trainable combiner gets a
        # fit of its own, whose members may differ.
        ensembles = fit_with_each_combiner(
            prepared.ensemble, ["sum", *trainable.values()], *prepared.fit_arguments
        )
        sum_context = context_of(next(ensembles), prepared.X_test_transformed)
        outcomes: dict[str, Outcome] = {}  # of the trainable combiners
        for name, ensemble in zip(trainable, ensembles, strict=True):
            own_context = context_of(ensemble, prepared.X_test_transformed)
            outcomes |= own_context.count({name: ensemble.combiner_})
        y_test = self.y[fold.test]
        score_params = take_params(self.score_params, fold.test, len(self.y))
        scorer = sum_context.scorer(self.scoring, y_test, prepared.X_test, score_params)
        trial = Trial(sum_context, scorer)
        return FoldFigures.from_trial(trial, self.combiners, known_outcomes=outcomes)

    def score_prefit(self) -> FoldFigures:
        """Score the combiners on the already fitted estimator's ballots on X.

        An untrained combiner is replaced by the copy that `fit` trained, if any.
        """
        params = dict(self.score_params)
        if "sample_weight" in self.fit_params:  # nothing is fitted, so weigh the scores
            sample_weight = np.asarray(self.fit_params["sample_weight"])
            params.setdefault("sample_weight", sample_weight)
        trial = Trial.from_model(self.estimator, self.X, self.y, self.scoring, params)
        trial = replace(trial, groups=self.groups)
        combiners = dict(self.combiners)
        for name, combiner in self.combiners.items():
            if not is_ready_to_count(combiner):
                trained = trained_in_fit(ensemble_in(self.estimator), combiner)
                combiners[name] = combiner if trained is None else trained
        return FoldFigures.from_trial(trial, combiners, with_block_scores=True)

    def score_out_of_bag(self, verbose: int) -> tuple[FoldFigures, str]:
        """Fit the bag once, and score the combiners on the rows left out of training.

        Return the figures, and a description of those rows for the table's caption.
        """
        bag, fit_arguments = bag_and_fit_arguments(
            self.estimator, self.X, self.y, self.fit_params
        )
        bag.set_params(verbose=verbose)
        # A row that is out of one member's bag may be in another's. It is then neither
        # voted on by all members, nor new to all.
        for name, combiner in self.combiners.items():
            if combiner.needs_every_member or combiner.needs_new_rows:
                raise ValueError(f"cv='oob' cannot score {name!r}: use folds instead.")
        out_of_bag = fit_out_of_bag(bag, *fit_arguments)
        evidence = out_of_bag.evidence  # the out-of-bag ballots, with their labels
        _refuse_unrepresentative_rows(out_of_bag, self.scoring)
        for name, combiner in self.combiners.items():
            _refuse_selection_with_few_votes(name, combiner, evidence)
        labelled = LabelledSamples(
            evidence.ballots, evidence.y, evidence.sample_weight, evidence.groups
        )
        trial = Trial.from_labelled(labelled, self.scoring, out_of_bag.context)
        # Clones lose any training, unless frozen, and so will be cross-validated.
        untrained = {name: clone(original) for name, original in self.combiners.items()}
        figures = FoldFigures.from_trial(trial, untrained, with_block_scores=True)
        source = "held-out rows" if out_of_bag.draws.hold_out else "out-of-bag votes"
        return figures, f"{source}, {len(out_of_bag.rows)} samples"


def _refuse_unrepresentative_rows(out_of_bag: OutOfBag, scoring: Any) -> None:
    """Raise if the out-of-bag rows miss most of a class, or much sample weight."""
    truth, sample_weight = out_of_bag.draws.truth, out_of_bag.sample_weight
    classes = out_of_bag.context.ballots.classes
    cause = missed_rows_warning(truth, sample_weight, out_of_bag.rows, classes, scoring)
    if cause:
        raise ValueError(f"{cause} The scores would mislead. {REMEDY}")


def _refuse_selection_with_few_votes(
    name: str, combiner: Combiner, evidence: Evidence
) -> None:
    """Raise if `combiner` selects so few members that many rows would get no vote.

    `evidence` holds out-of-bag ballots, in which each member skips its training rows.
    """
    if not contains_rule(combiner, EnsembleSelection):
        return
    weights = evidence.train(combiner).member_weights
    if weights is not None and (cause := rows_without_votes_warning(evidence, weights)):
        raise ValueError(f"cv='oob' cannot score {name!r}. {cause} Use folds.")


@dataclass(frozen=True)
class SavedOutputsEvaluator:
    """Scores combiners on members' saved outputs, so that only combiners are fitted."""

    ballots: Ballots  # on all samples
    labelled: LabelledSamples  # the samples whose true label is known
    labelled_rows: Array  # their indices among all samples
    combiners: Mapping[str, Combiner]
    scoring: Any

    @classmethod
    def from_arguments(
        cls,
        outputs: Any,
        X: Data,
        y: Any,
        *,
        combiners: Any,
        groups: Any,
        scoring: Any,
        params: Mapping[str, Any] | None,
    ) -> Self:
        """Validate and store the arguments that a user gave to `compare_combiners`."""
        params = dict(params or {})
        if unexpected := [key for key in params if key != "sample_weight"]:
            raise ValueError(
                f"Saved outputs take no params but sample_weight; got {unexpected}."
            )
        if combiners is None:
            combiners = _DEFAULT_FOR_OUTPUTS
        combiners = combiners_to_compare(combiners)
        y = labels_for_outputs(X, y)
        ballots = read_saved_outputs(outputs, y, list(combiners.values()))
        labelled, rows = read_labelled(ballots, y, params.get("sample_weight"), groups)
        features = labelled.ballots.features
        _refuse_repeats_if_guaranteed(combiners, features, labelled.y, groups)
        return cls(ballots, labelled, rows, combiners, scoring)

    @cached_property
    def _fitted_unsupervised(self) -> dict[str, Combiner]:
        """The combiners that need no labels, fitted on all samples as in `vote`."""
        return {
            name: clone(combiner).fit(self.ballots)
            for name, combiner in self.combiners.items()
            if learns_without_labels(combiner)
        }

    def split(self, cv: Any) -> list[Fold]:
        """Return the folds of `cv`, as indices among the labelled samples.

        Samples with no votes are left out, and so is a fold that this leaves empty.
        """
        _ = self._fitted_unsupervised  # fit these once, before any worker starts
        groups = self.labelled.groups
        _, y = np.unique(self.labelled.y, return_inverse=True)  # as class indices
        stand_in_X = y  # saved outputs have no X, but a splitter needs its length
        if isinstance(cv, PredefinedSplit) or np.iterable(cv):
            folds = self._reindex_explicit_folds(cv)
        else:
            folds = make_folds(cv, stand_in_X, y, groups)
        has_votes = self.labelled.ballots.total_weight[:, 0] > 0
        folds = [_keep_rows(fold, has_votes) for fold in folds]
        folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
        if not folds:
            raise ValueError("No fold of cv has votes both to train on and to test.")
        # This raises if a fold splits a group, which explicit folds may still do.
        return make_folds(folds, stand_in_X, y, groups)

    def _reindex_explicit_folds(self, cv: Any) -> list[Fold]:
        """Convert folds that index all samples to folds of the labelled samples."""
        n_samples = self.ballots.shape[1]
        stand_in = np.zeros(n_samples)  # for X and y, of which only the length matters
        folds = make_folds(cv, stand_in, stand_in, groups=None)
        new_index = np.full(n_samples, -1)  # -1 for a sample without a label
        new_index[self.labelled_rows] = np.arange(len(self.labelled_rows))
        is_labelled = new_index >= 0
        folds = [_keep_rows(fold, is_labelled) for fold in folds]
        return [Fold(new_index[train], new_index[test]) for train, test in folds]

    def score_fold(self, fold: Fold) -> FoldFigures:
        """Train the combiners on one fold's training rows; score on its test rows."""
        train, test = self.labelled.take(fold.train), self.labelled.take(fold.test)
        training_set = train.evidence_of_known_classes()
        trained = {}
        for name, combiner in self.combiners.items():
            if name in self._fitted_unsupervised:
                trained[name] = self._fitted_unsupervised[name]
            else:
                trained[name] = training_set.train(combiner)
        return FoldFigures.from_trial(Trial.from_labelled(test, self.scoring), trained)

    def score_prefit(self) -> FoldFigures:
        """Score the combiners on all labelled rows, without folds.

        An untrained one is cross-validated, unless it can be fitted without labels.
        """
        combiners = dict(self.combiners)
        for name, combiner in self.combiners.items():
            if not is_ready_to_count(combiner):
                combiners[name] = self._fitted_unsupervised.get(name, combiner)
        trial = Trial.from_labelled(self.labelled, self.scoring)
        return FoldFigures.from_trial(trial, combiners, with_block_scores=True)


def _keep_rows(fold: Fold, is_kept: Array) -> Fold:
    """Return the fold with only those rows for which the mask `is_kept` is True."""
    train, test = fold
    return Fold(train[is_kept[train]], test[is_kept[test]])


def _refuse_repeats_if_guaranteed(
    combiners: Mapping[str, Combiner], X: Data, y: Array, groups: Any
) -> None:
    """Raise on many duplicate rows if a combiner is to learn a guarantee on its error.

    Such a guarantee needs independent rows. With `groups`, duplicates stay together.
    """
    learns_guarantee = any(
        combiner.needs_new_rows and not is_ready_to_count(combiner)
        for combiner in combiners.values()
    )
    if learns_guarantee and groups is None and X is not None:
        refuse_repeats_under_guarantee(X, y)
