"""Copies of one classifier, each fitted on its own draw of the data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from ..._ballots import Outcome
from ..._members.batches import source_for
from ..._members.inspection import check_fitted_members
from ..._utils.checks import (
    check_classifier,
    check_integer,
    check_option,
    is_integer,
    warn,
)
from ..._utils.limits import check_n_tasks
from ..._utils.types import Array, Estimator, Seed
from ..._utils.unwrapping import ends_frozen
from ...combiners._base import Combiner, seeded_combiner
from ...combiners._names import get_combiner
from ...combiners._training.evidence import Evidence
from ...combiners._training.folds import has_multirow_group
from ...combiners._training.scoring import OutcomeScorer
from .._base import BaseVotingClassifier
from .._column_settings import refuse_column_settings
from .._committee.frozen import check_unseen
from .._fitting.boosters import stops_on_held_out_rows
from .._fitting.data import FitInput
from .._fitting.fit_parameters import weight_parameter
from .._fitting.fitter import Fitter
from .._fitting.internal_validation import (
    min_class_size_for_split,
    resolve_auto_early_stopping,
)
from .._fitting.jobs import FittedMember, Job, ModelSpec
from .._record import FitRecord
from .._weights import is_oob
from .draws import Draws, check_count_or_share, encode_weighted_rows, relative_weights
from .out_of_bag import (
    REMEDY,
    Unseen,
    find_unseen,
    missed_rows_warning,
    oob_scorer,
    rows_without_votes_warning,
    with_hold_out_for,
)
from .recipe import Recipe
from .row_counts import weights_equal_repeats


class VotingEnsembleClassifier(BaseVotingClassifier):
    """Bag any classifier, and count its members' votes by any rule.

    Every draw holds every class: a class that chance missed gets one of its rows
    added (with `groups`, that row's group).

    Parameters
    ----------
    estimator : classifier, default=None
        The model to copy; None is a decision tree. Every ``random_state`` in it is
        set anew for each member. A booster that asks for early stopping, and gets no
        validation set, stops on its out-of-bag rows.
    n_estimators : int, default=17
        The number of members.
    combiner : Combiner or str, default="sum"
        A rule from `skvote.combiners`, or its name. A trained combiner learns from
        out-of-bag ballots. Where those will not do, because it needs every
        member's vote on a row or because some class is hardly ever out of bag, a
        quarter of the rows is held out of all draws for it. One in a
        `FrozenEstimator` is used as it is.
    max_samples : int or float, default=1.0
        Rows per draw, or their share of the rows with positive weight. With
        `groups`, the same share of the groups is drawn.
    max_features : int or float, default=1.0
        Columns per member, or their share; at least one.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement. False is pasting.
    bootstrap_features : bool, default=False
        Whether columns are drawn with replacement.
    stratify : bool, "balanced" or "undersample", default=False
        True keeps the classes' shares in each draw. "balanced" draws equally from
        each class; without `bootstrap`, no more than the smallest class has.
        "undersample" draws from each class as many as the smallest has, times a
        `max_samples` that is a share.
    duplicates : {"auto", "repeat"}, default="auto"
        "auto" hands a member its distinct rows, with their counts as
        ``sample_weight``, if that is known to fit the same model in less time: trees
        with default leaf sizes, logistic and ridge regression with exact solvers, and
        naive Bayes on counts. Other members get repeated rows, as all do with "repeat".
        But one that splits its own rows, to stop early or to cross-validate, always
        gets each once.
    weights : array-like of shape (n_estimators,) or "oob", default=None
        Each member's weight in the vote. "oob" learns ``log(p / (1 - p)) +
        log(n_classes - 1)`` from its out-of-bag accuracy p, as AdaBoost's SAMME
        does; a member no better than chance gets 0.001.
    response_method : {"auto", "predict_proba", "decision_function", "predict"}, \
            default="auto"
        What a ballot is made of; "auto" takes the first that a member has. Margins
        give the order, and their softmax the confidence.
    tie_break : {"first", "confidence", "random"}, default="first"
        As in `vote`.
    reject_label : str or number, default="auto"
        As in `vote`.
    oob_score : bool, str or callable, default=False
        Whether to score the out-of-bag votes under the combiner: by accuracy, a
        named scorer, or a metric ``(y_true, y_pred)``. A trained combiner is
        cross-validated on them.
    warm_start : bool, default=False
        Keep the fitted members and add more, with the same result as one fit. The
        data and all that shapes the members must stay the same.
    memory : str, path or joblib.Memory, default=None
        Where to cache each member as soon as it is fitted; needs a `random_state`.
        What only affects voting is not in the key, so a search over `combiner` fits
        one bag per fold. A member with code that is not from an installed, versioned
        package is always fitted again.
    n_jobs : int, default=None
        Workers for fitting (processes) and predicting (threads).
    random_state : int, RandomState or None, default=None
        Seeds the draws, the members, the combiner and random tie-breaks.
    verbose : int, default=0
        Whether to show a progress bar; needs the ``progress`` extra.

    Attributes
    ----------
    estimator_ : classifier
        The unfitted model that was copied.
    estimators_ : list of classifiers
        The fitted members.
    estimators_features_ : list of ndarray
        Each member's columns; None if X has no columns.
    classes_ : ndarray of shape (n_classes,)
        The labels of the rows with positive weight.
    n_classes_ : int
        Their number.
    n_features_in_ : int
        The number of columns, if X has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are strings.
    oob_score_ : float
        With `oob_score`: the score over the rows that were ever out of bag, by
        ``sample_weight``. NaN, with a warning, if they would give a misleading score.
    oob_coverage_ : float
        With `oob_score`: the share of the rows that counted.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        With `oob_score`: the out-of-bag support; NaN for rows that did not count.

    See Also
    --------
    VotingForestClassifier : A ready-made bag for tables.
    VotingCommitteeClassifier : Combines different or already fitted models.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skvote import VotingEnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = VotingEnsembleClassifier(GaussianNB(), combiner="borda", random_state=0)
    >>> model.fit(X, y).predict(X[::50])
    array([0, 1, 2])
    >>> model.set_params(combiner="product").predict(X[::50])  # no refit
    array([0, 1, 2])
    """

    estimators_features_: list[Any]

    def __init__(
        self,
        estimator: Estimator = None,
        n_estimators: int = 17,
        *,
        combiner: Combiner | str = "sum",
        max_samples: int | float | None = 1.0,
        max_features: int | float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        stratify: bool | str = False,
        duplicates: str = "auto",
        weights: ArrayLike | str | None = None,
        response_method: str = "auto",
        tie_break: str = "first",
        reject_label: Any = "auto",
        oob_score: bool | str | Callable[..., float] = False,
        warm_start: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.combiner = combiner
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.bootstrap_features = bootstrap_features
        self.stratify = stratify
        self.duplicates = duplicates
        self.weights = weights
        self.response_method = response_method
        self.tie_break = tie_break
        self.reject_label = reject_label
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def estimators_samples_(self) -> list[Array]:
        """Each member's rows, with repeats. They are drawn again on every use."""
        check_is_fitted(self)
        draws = self._record_.recipe.draws
        member_numbers = self._record_.members.names
        return [draws.draw(number).rows for number in member_numbers]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Estimator]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # an unfitted bag has no length

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the members, apart from the bag's own."""
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self._templates()[0], method_mapping=fit_to_fit)

    def _templates(self) -> list[Estimator]:
        return [DecisionTreeClassifier() if self.estimator is None else self.estimator]

    def _narrow_parameters(self, names: Array) -> None:
        """Update the parameters after pruning to `names`; drop the stale scores."""
        self.n_estimators = len(names)
        self.estimator = clone(self.estimator, safe=False)  # the pruned bag's own copy
        for name in ("oob_score_", "oob_coverage_", "oob_decision_function_"):
            self.__dict__.pop(name, None)

    def _set_fitted_state(self, record: FitRecord) -> None:
        """Set the fitted attributes, including each member's columns, from `record`."""
        super()._set_fitted_state(record)
        self.n_classes_ = len(self.classes_)
        self.estimator_ = record.recipe.template
        n_features = record.recipe.draws.n_features
        all_columns = None if n_features is None else np.arange(n_features)
        self.estimators_features_ = [
            all_columns if columns is None else columns
            for columns in record.members.columns
        ]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        [template] = self._templates()
        check_classifier(template, "estimator")
        if ends_frozen(template):
            raise ValueError(
                "estimator is a FrozenEstimator, so every member would be the same "
                "model. Combine fitted models with VotingCommitteeClassifier."
            )
        check_integer(self.n_estimators, "n_estimators", 1)
        check_n_tasks(self.n_estimators, f"Fitting n_estimators={self.n_estimators:,}")
        if self.max_samples is not None:
            check_count_or_share(self.max_samples, "max_samples")
        check_count_or_share(self.max_features, "max_features")
        for name in ("bootstrap", "bootstrap_features"):
            check_option(getattr(self, name), name, (True, False))
        stratify_options = True, False, "balanced", "undersample"
        check_option(self.stratify, "stratify", stratify_options)
        check_option(self.duplicates, "duplicates", ("auto", "repeat"))
        oob_scorer(self.oob_score)  # raises if it is invalid
        if self.memory is not None and self.random_state is None:
            raise ValueError(
                "memory needs a random_state, such as 0. Without one, every fit must "
                "draw new members, so none could be used again."
            )

    def _make_fitter(self, data: FitInput, earlier: FitRecord | None) -> Fitter:
        """Return a Fitter that, on a warm start, reuses the earlier fit's members."""
        kept_members = {}
        # Without a digest of the earlier data, there is no telling that it is the same.
        if earlier is not None and earlier.recipe.digest is not None:
            self._check_warm_start(earlier, data)
            members = earlier.members
            fitted = map(FittedMember, members.estimators, members.columns)
            kept_members = dict(enumerate(fitted))
        return Fitter(
            data,
            earlier=None,  # a bag reuses whole members, and no other results of jobs
            memory=self.memory,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            kept_members=kept_members,
        )

    def _holds_rows_out(self) -> bool:
        return super()._holds_rows_out() or bool(self.oob_score)

    def _stops_early(self, data: FitInput) -> bool:
        return stops_on_held_out_rows(self._templates()[0], self._member_params(data))

    def _check_warm_start(self, earlier: FitRecord, data: FitInput) -> None:
        """Raise if a warm start could not keep all members of the earlier fit."""
        member_numbers = earlier.members.names.tolist()
        n_members = len(member_numbers)
        if member_numbers != list(range(n_members)):  # pruning has left gaps
            raise ValueError("warm_start cannot add members to a pruned bag.")
        if self.n_estimators < n_members:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {n_members} "
                "members that warm_start would keep."
            )
        _, recipe = self._classes_and_recipe(data, self._combiner_to_train())
        earlier.recipe.check_continued_by(recipe)

    def _fit(self, fitter: Fitter) -> None:
        """Fit the members, then any learnt weights, combiner and out-of-bag score."""
        record = self._fit_members(fitter, self._combiner_to_train())
        if not self._holds_rows_out():
            return self._set_fitted_state(record)
        unseen = self._find_unseen(record, fitter)  # the out-of-bag or held-out rows
        learnt_from = None
        if self._learns_from_ballots():
            evidence, rows = self._gather_evidence(record, fitter, unseen)
            record, evidence = self._learn_weights(record, evidence)
            record = self._train_combiner(record, fitter.data, evidence, rows)
            learnt_from = evidence, rows
        self._set_fitted_state(record)
        if self.oob_score:
            self._score_out_of_bag(fitter, unseen, learnt_from)

    def _find_unseen(self, record: FitRecord, fitter: Fitter) -> Unseen:
        return find_unseen(record.members, record.recipe.draws, fitter)

    def _fit_members(
        self, fitter: Fitter, combiner_to_train: Combiner | None
    ) -> FitRecord:
        """Fit the members on their draws, and return a record of them.

        The draws leave out any rows that `combiner_to_train` will need.
        """
        data = fitter.data
        classes, recipe = self._classes_and_recipe(data, combiner_to_train)
        self._check_voting_parameters(classes, names=range(self.n_estimators))
        fitted_members = fitter.run(self._make_jobs(fitter, recipe))
        estimators, columns = zip(*fitted_members, strict=True)
        by_number = dict(enumerate(estimators))
        record = self._new_record(by_number, columns, classes, data.seed)
        check_fitted_members(record.members, data.X)
        return replace(record, recipe=recipe)

    def _make_jobs(self, fitter: Fitter, recipe: Recipe) -> list[Job]:
        """Return one fitting job per member."""
        return recipe.jobs([self._model_spec(fitter, recipe)], self.n_estimators)

    def _model_spec(self, fitter: Fitter, recipe: Recipe) -> ModelSpec:
        """Decide the members' fit parameters, and whether they get rows as counts.

        A member that takes counts gets each drawn row once, weighted by how often it
        was drawn. The others get repeated rows.
        """
        data, template = fitter.data, recipe.template
        params = self._member_params(data)
        # A repeated row could fall on both sides of a member's internal split.
        splits_rows = self._min_class_size_for_split(data) > 0
        # Under routing, the user may send a member other weights, by an alias.
        has_own_weights = "sample_weight" in params
        counts_are_exact = weights_equal_repeats(template) and not has_own_weights
        takes_counts = splits_rows or (self.duplicates == "auto" and counts_are_exact)

        # Weights that sampling cannot express must go to the member's `fit`.
        residual = recipe.draws.residual_weights(relative_weights(data.sample_weight))
        is_weighted = recipe.draws.sample_weight is not None
        if residual is not None:
            reason = "pasting or groups leave draws no way to weigh single rows"
            name = _require_weight_parameter(template, reason)
            params = params | {name: residual * params.get(name, 1)}
        elif splits_rows and (is_weighted or self.stratify == "balanced"):
            # Here the draws weigh rows by repeating them, so the counts must reach it.
            reason = "it splits its own rows, so it cannot get repeated ones"
            _require_weight_parameter(template, reason)
        return fitter.model_spec(template, params, takes_counts)

    def _min_class_size_for_split(self, data: FitInput) -> int:
        """Return the rows per class that a member's own split needs; 0 for no split."""
        template = resolve_auto_early_stopping(self._templates()[0], len(data.y))
        return min_class_size_for_split(template, data.params)

    def _classes_and_recipe(
        self, data: FitInput, combiner_to_train: Combiner | None
    ) -> tuple[Array, Recipe]:
        """Return the classes, and the members' Recipe: their template and their draws.

        `combiner_to_train` is the combiner that will be trained afterwards, if any.
        """
        classes, truth = encode_weighted_rows(data)
        draws = self._make_draws(data, truth)
        if self._holds_rows_out():
            check_unseen(self)  # a frozen model may have seen those rows
        if combiner_to_train:
            draws = with_hold_out_for(combiner_to_train, draws)
        if (self.oob_score or is_oob(self.weights)) and draws.leave_no_row_out():
            raise ValueError(
                "oob_score and weights='oob' need rows that are out of bag, but with "
                "bootstrap=False and this max_samples every draw holds every row."
            )
        template = clone(self._templates()[0])
        if draws.n_columns_drawn is not None:
            refuse_column_settings(template, data.params)
        return classes, Recipe(template, draws, Recipe.digest_of(data))

    def _make_draws(self, data: FitInput, truth: Array) -> Draws:
        """Return the sampling scheme that the parameters specify for this data.

        `truth` is each row's class index, or -1 for a row of weight zero.
        """
        # Sampling without replacement draws all rows equally, whatever their weights.
        weight = relative_weights(data.sample_weight) if self.bootstrap else None
        # Groups that are drawn whole are out of bag whole anyway.
        draws_groups = has_multirow_group(data.groups)
        return Draws(
            truth=truth,
            sample_weight=weight,
            groups=data.groups,
            max_samples=1.0 if self.max_samples is None else self.max_samples,
            bootstrap=self.bootstrap,
            stratify=self.stratify,
            n_features=getattr(self, "n_features_in_", None),
            n_columns_drawn=self._n_columns_drawn(),
            bootstrap_features=self.bootstrap_features,
            hold_out=False,
            seed=data.seed,
            least_per_class=max(1, self._min_class_size_for_split(data)),
            holdout_groups=None if draws_groups else data.holdout_groups,
            needs_out_of_bag_rows=self._stops_early(data),
        )

    def _member_params(self, data: FitInput) -> dict[str, Any]:
        """Return the parameters for the members' `fit`, after any metadata routing."""
        if not get_config()["enable_metadata_routing"]:
            return data.params
        routed = process_routing(self, "fit", **data.params, **data.routable_groups)
        return dict(routed["estimator"]["fit"])

    def _gather_evidence(
        self, record: FitRecord, fitter: Fitter, unseen: Unseen
    ) -> tuple[Evidence, Array]:
        """Return the labelled out-of-bag ballots to learn from, and their rows in X."""
        data, members = fitter.data, record.members
        # The ballots' source tells how many bytes each row of them will take.
        source = source_for(members, data.X, has_absent_members=True)
        rows = self._rows_to_learn_from(unseen.rows, source)
        weight = relative_weights(data.sample_weight)
        truth = record.recipe.draws.truth
        ballots = unseen.batches(members, fitter, rows).ballots()
        evidence = Evidence.of_rows(ballots, rows, truth, weight, data.holdout_groups)
        return evidence, rows

    def _score_out_of_bag(
        self, fitter: Fitter, unseen: Unseen, learnt_from: tuple[Evidence, Array] | None
    ) -> None:
        """Set the ``oob_`` attributes, and warn if a score would mislead.

        `learnt_from` holds the labelled ballots on which the weights or the combiner
        were trained, and their rows in X. It is None if nothing was trained.
        """
        data, rows, truth = fitter.data, unseen.rows, self._record_.recipe.draws.truth
        outcome = self._count_out_of_bag(fitter, unseen, learnt_from)
        self.oob_coverage_ = len(rows) / int((truth >= 0).sum())
        self.oob_decision_function_ = np.full((len(data.y), self.n_classes_), np.nan)
        self.oob_decision_function_[rows] = outcome.support
        scoring = oob_scorer(self.oob_score)
        weight = relative_weights(data.sample_weight)
        scorer = OutcomeScorer(
            scoring,
            self.classes_,
            data.y[rows],
            reject_label=self.reject_label,
            sample_weight=None if weight is None else weight[rows],
        )
        warning = ""
        if learnt_from is not None:
            evidence, _ = learnt_from
            member_weights = self._effective_weights(self.combiner_)
            warning = rows_without_votes_warning(evidence, member_weights)
        if not warning:
            warning = missed_rows_warning(truth, weight, rows, self.classes_, scoring)
        if warning:
            warn(f"{warning} A score would mislead, so oob_score_ is NaN. {REMEDY}")
        self.oob_score_ = np.nan if warning else scorer.score(outcome)

    def _count_out_of_bag(
        self, fitter: Fitter, unseen: Unseen, learnt_from: tuple[Evidence, Array] | None
    ) -> Outcome:
        """Return the outcome of the out-of-bag votes on each of `unseen.rows`.

        `learnt_from` holds any ballots, and their rows, on which the weights or the
        combiner were trained. The outcome on those rows is cross-validated.
        """
        members, rows = self._record_.members, unseen.rows
        tie_break = self._seeded_tie_break()
        combiner = seeded_combiner(get_combiner(self.combiner), self._record_.seed)
        if learnt_from is None:
            return unseen.batches(members, fitter, rows).count(combiner, tie_break)
        evidence, training_rows = learnt_from
        cross_validated = evidence.cross_validate(combiner, tie_break)
        if len(training_rows) == len(rows):
            return cross_validated
        # The other rows are new to the trained combiner, so it may count them.
        outcome = unseen.batches(members, fitter, rows).count(self.combiner_, tie_break)
        return outcome.overrule(np.searchsorted(rows, training_rows), cross_validated)

    def _n_columns_drawn(self) -> int | None:
        """Return how many columns each member draws; None if each gets all, once."""
        n_features = getattr(self, "n_features_in_", 0)
        max_features = self.max_features
        is_count = is_integer(max_features)
        takes_all = max_features == (n_features if is_count else 1.0)
        if takes_all and not self.bootstrap_features:
            return None
        if self._pairwise_ or not n_features:
            raise ValueError(
                "max_features and bootstrap_features draw columns, but this X has no "
                "feature columns: it is one-dimensional, ragged or precomputed."
            )
        if is_count and max_features > n_features:
            raise ValueError(
                f"max_features={max_features}, but X has {n_features} feature(s)."
            )
        return int(max_features) if is_count else max(1, int(max_features * n_features))


def _require_weight_parameter(template: Estimator, reason: str) -> str:
    """Return the fit parameter that takes row weights, or raise with `reason`."""
    if (name := weight_parameter(template)) is None:
        raise ValueError(
            f"This {type(template).__name__} takes no sample_weight, and "
            f"{reason}. Use a member that takes weights; under metadata "
            "routing, it must request them with set_fit_request."
        )
    return name
