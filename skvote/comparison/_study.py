"""The ways to get a `Trial` for a comparison: by folds, out of bag, or on new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from .._ballots import Ballots, Outcome
from .._utils.data import take_params
from .._utils.types import Array, Data, Estimator
from ..combiners._base import (
    Combiner,
    is_ready_to_count,
    is_trainable,
    learns_without_labels,
    rule_and_wrapped_rules,
)
from ..combiners._training.folds import Fold, make_folds
from ..combiners._training.labelled import LabelledSamples
from ..combiners._wrappers.selection import EnsembleSelection
from ..ensemble._bagging.out_of_bag import (
    REMEDY,
    missed_rows_warning,
    unweighted_rows_warning,
)
from ..ensemble._counting_context import (
    context_of,
    fit_out_of_bag,
    fit_under_each,
    trained_in_fit,
)
from ._fold_figures import FoldFigures
from ._models import bag_and_input, ensemble_in, prepare_fold
from ._trial import Trial


@dataclass(frozen=True)
class Study:
    """The arguments of one comparison on an estimator."""

    estimator: Estimator
    X: Data
    y: Array
    combiners: dict[str, Combiner]
    scoring: Any
    params: dict[str, Any]  # for fit
    score_params: dict[str, Any]

    def fold(self, fold: Fold) -> FoldFigures:
        """Fit on one fold's training rows, and score on its test rows."""
        prepared = prepare_fold(self.estimator, self.X, self.y, self.params, fold)
        learners = {
            name: combiner
            for name, combiner in self.combiners.items()
            if is_trainable(combiner)
        }
        rules: list[Any] = ["sum", *learners.values()]
        fitted = fit_under_each(prepared.ensemble, rules, *prepared.arguments)
        context = context_of(next(fitted), prepared.seen)
        counted: dict[str, Outcome] = {}
        for name, ensemble in zip(learners, fitted, strict=True):  # members may differ
            learner_context = context_of(ensemble, prepared.seen)
            counted |= learner_context.count({name: ensemble.combiner_})
        params = take_params(self.score_params, fold.test, len(self.y))
        scorer = context.scorer(
            self.scoring, self.y[fold.test], prepared.X_test, params
        )
        return FoldFigures.of(Trial(context, scorer), self.combiners, counted)

    def prefit(self, groups: Array | None) -> FoldFigures:
        """Score the combiners on the already fitted estimator's ballots on X."""
        params = dict(self.score_params)
        if "sample_weight" in self.params:  # nothing is fitted, so they are for scoring
            params.setdefault("sample_weight", np.asarray(self.params["sample_weight"]))
        trial = Trial.of_model(self.estimator, self.X, self.y, self.scoring, params)
        combiners = dict(self.combiners)
        for name, combiner in self.combiners.items():
            if not is_ready_to_count(combiner):
                trained = trained_in_fit(ensemble_in(self.estimator), combiner)
                combiners[name] = combiner if trained is None else trained
        return FoldFigures.of(replace(trial, groups=groups), combiners, in_blocks=True)

    def out_of_bag(self, verbose: int) -> tuple[FoldFigures, str]:
        """Fit the bag once, and score the combiners on the rows left out of training.

        Return the figures, and a description of those rows for the table's caption.
        """
        bag, arguments = bag_and_input(self.estimator, self.X, self.y, self.params)
        bag.set_params(verbose=verbose)
        for name, combiner in self.combiners.items():
            if combiner.needs_every_member or combiner.needs_new_rows:
                raise ValueError(f"cv='oob' cannot score {name!r}: use folds instead.")
        context, evidence, rows, draws, weight = fit_out_of_bag(bag, *arguments)
        classes = context.ballots.classes
        if cause := missed_rows_warning(
            draws.truth, weight, rows, classes, self.scoring
        ):
            raise ValueError(f"{cause} The scores would mislead. {REMEDY}")
        for name, combiner in self.combiners.items():
            selects_members = any(
                isinstance(rule, EnsembleSelection)
                for rule in rule_and_wrapped_rules(combiner)
            )
            weights = (
                evidence.train(combiner).member_weights if selects_members else None
            )
            if weights is None:
                continue
            if cause := unweighted_rows_warning(evidence, weights):
                raise ValueError(f"cv='oob' cannot score {name!r}. {cause} Use folds.")
        per_row = evidence.y, evidence.sample_weight, evidence.groups
        labelled = LabelledSamples(evidence.ballots, *per_row)
        trial = Trial.of_labelled(labelled, self.scoring, context)
        untrained = {name: clone(original) for name, original in self.combiners.items()}
        row_source = "held-out rows" if draws.hold_out else "out-of-bag votes"
        figures = FoldFigures.of(trial, untrained, in_blocks=True)
        return figures, f"{row_source}, {len(rows)} samples"


@dataclass(frozen=True)
class SavedStudy:
    """The arguments of one comparison on saved outputs."""

    ballots: Ballots  # on all samples
    labelled: LabelledSamples
    rows: Array  # where the labelled samples are among all
    combiners: Mapping[str, Combiner]
    scoring: Any

    @cached_property
    def _self_taught(self) -> dict[str, Combiner]:
        """The combiners that need no labels, fitted on all samples as in `vote`."""
        named = self.combiners.items()
        return {
            name: clone(combiner).fit(self.ballots)
            for name, combiner in named
            if learns_without_labels(combiner)
        }

    def folds(self, cv: Any) -> list[Fold]:
        """Return folds over the labelled samples, omitting those with no votes."""
        _ = self._self_taught  # fit these once, before any worker starts
        labelled = self.labelled
        position = np.arange(len(self.rows))
        label_codes = np.unique(labelled.y, return_inverse=True)[1]
        if isinstance(cv, PredefinedSplit) or np.iterable(cv):
            # Explicit folds index all samples, so map them to the labelled samples.
            placeholder = np.zeros(self.ballots.shape[1])
            raw_folds = make_folds(cv, placeholder, placeholder, None)
            position = np.full(len(placeholder), -1)
            position[self.rows] = np.arange(len(self.rows))
        else:
            raw_folds = make_folds(cv, label_codes, label_codes, labelled.groups)
        is_usable = (position >= 0) & (labelled.ballots.total_weight[position, 0] > 0)
        folds = [
            Fold(*(position[rows[is_usable[rows]]] for rows in fold))
            for fold in raw_folds
        ]
        folds = [fold for fold in folds if all(map(len, fold))]
        if not folds:
            raise ValueError("No fold of cv has votes both to train on and to test.")
        # Folds given by position have not been checked against the groups yet.
        return make_folds(folds, label_codes, label_codes, labelled.groups)

    def fold(self, fold: Fold) -> FoldFigures:
        """Train the combiners on one fold's training rows; score on its test rows."""
        train, test = map(self.labelled.take, fold)
        evidence = train.teachable()
        unsupervised = self._self_taught
        trained = {
            name: unsupervised[name]
            if name in unsupervised
            else evidence.train(combiner)
            for name, combiner in self.combiners.items()
        }
        return FoldFigures.of(Trial.of_labelled(test, self.scoring), trained)

    def prefit(self) -> FoldFigures:
        """Score on all rows, and cross-validate only the combiners that need it."""
        combiners = {
            name: combiner
            if is_ready_to_count(combiner)
            else self._self_taught.get(name, combiner)
            for name, combiner in self.combiners.items()
        }
        trial = Trial.of_labelled(self.labelled, self.scoring)
        return FoldFigures.of(trial, combiners, in_blocks=True)
