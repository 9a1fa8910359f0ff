"""Helpers that let other modules count an ensemble's ballots with other combiners."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sklearn.base import clone

from .._ballots import Ballots, Outcome, TieBreak
from .._members.members import Members
from .._utils.types import Array, Data
from ..combiners._base import Combiner, check_settings_and_reject_label
from ..combiners._counting import count_each
from ..combiners._trained.base import TrainedCombiner
from ..combiners._training.evidence import Evidence
from ..combiners._training.scoring import OutcomeScorer
from ._bagging.draws import Draws
from ._bagging.estimator import VotingEnsembleClassifier
from ._base import BaseVotingClassifier
from ._fitting.fitter import Fitter
from ._fitting.store import JobResults


@dataclass(frozen=True)
class CountingContext:
    """Ballots, with the settings under which they are counted."""

    ballots: Ballots
    # The defaults match those of `vote`. The seed in `ties` also seeds any combiner
    # that needs training.
    ties: TieBreak = field(default_factory=TieBreak)
    reject_label: Any = "auto"

    def count(self, combiners: Mapping[str, Combiner]) -> dict[str, Outcome]:
        """Count the ballots under each combiner, which must be fixed or trained."""
        for combiner in combiners.values():
            check_settings_and_reject_label(
                combiner, self.ballots.classes, self.reject_label
            )
        outcomes = count_each(self.ballots, list(combiners.values()), self.ties)
        return dict(zip(combiners, outcomes, strict=True))

    def scorer(
        self, scoring: Any, y: Array, X: Data, params: Any = None
    ) -> OutcomeScorer:
        """Return a scorer that compares the outcomes of these ballots with `y`.

        `scoring` is as in scikit-learn. A custom one is given X and the keyword
        arguments `params`.
        """
        classes, reject_label = self.ballots.classes, self.reject_label
        return OutcomeScorer(
            scoring, classes, y, reject_label=reject_label, X=X, params=params
        )


def context_of(ensemble: BaseVotingClassifier, X: Data) -> CountingContext:
    """Return a fitted ensemble's ballots on X, with its tie-break and reject label."""
    return CountingContext(
        ensemble.ballots(X), ensemble._seeded_tie_break(), ensemble.reject_label
    )


class OutOfBag(NamedTuple):
    """A bagging ensemble's out-of-bag ballots, ready for training a combiner."""

    context: CountingContext
    evidence: Evidence
    rows: Array  # the index in X of each row of the evidence
    draws: Draws
    sample_weight: Array | None  # for all rows of X


def fit_out_of_bag(
    bag: VotingEnsembleClassifier, X: Data, y: Array, params: dict[str, Any]
) -> OutOfBag:
    """Fit the members of a clone of `bag`, and return their out-of-bag ballots.

    The members are fitted as if a combiner were to be trained, but none is. `params`
    are the keyword arguments of `fit`.
    """
    # The placeholder combiner makes the bag hold rows out for training.
    bag = clone(bag).set_params(combiner=TrainedCombiner(), oob_score=False)
    data = bag._check_fit_input(X, y, **params)
    fitter = bag._make_fitter(data, earlier=None)
    record = bag._fit_members(fitter, bag._combiner_to_train())
    unseen = bag._find_unseen(record, fitter)  # which member may vote on which row
    # The evidence is the members' ballots on `rows` of X, with the true classes.
    evidence, rows = bag._gather_evidence(record, fitter, unseen)
    bag._record_, evidence = bag._learn_weights(record, evidence)
    ties = bag._seeded_tie_break()  # reads the seed from the record just stored
    context = CountingContext(evidence.ballots, ties, bag.reject_label)
    return OutOfBag(context, evidence, rows, record.recipe.draws, data.sample_weight)


def fit_with_each_combiner(
    ensemble: BaseVotingClassifier,
    combiners: Iterable[Combiner | str],
    X: Data,
    y: Array,
    params: dict[str, Any],
) -> Iterator[BaseVotingClassifier]:
    """Yield a fitted clone of the ensemble for each of `combiners`.

    The clones share the results of fitting jobs, so no member is fitted twice on the
    same rows. `params` are the keyword arguments of `fit`.
    """
    job_results = JobResults()
    shared_data = None
    for combiner in combiners:
        model = clone(ensemble)
        model.set_params(combiner=combiner, warm_start=False, verbose=0)
        fit_params = dict(params)
        # After a sampler in a pipeline, the groups no longer match the rows. Drop them
        # unless rows must be held out, in which case the mismatch is an error.
        groups = params.get("groups")
        groups_mismatch = groups is not None and len(groups) != len(y)
        if groups_mismatch and not model._learns_from_ballots():
            del fit_params["groups"]
        data = model._check_fit_input(X, y, **fit_params)
        if shared_data is None:  # all fits share one seed, even without a random_state
            shared_data = data
        fitter = Fitter(
            shared_data, job_results, model.memory, model.n_jobs, model.verbose
        )
        model._fit(fitter)
        job_results.update(fitter.used_results)  # the results of this fit's jobs
        yield model


def effective_weights(ensemble: BaseVotingClassifier) -> Array:
    """Return the member weights that the combiner has learnt, or else `weights_`."""
    return ensemble._effective_weights(ensemble.combiner_)


def trained_in_fit(
    ensemble: BaseVotingClassifier, combiner: Combiner
) -> Combiner | None:
    """Return the copy of `combiner` that the ensemble's `fit` trained, or None."""
    response_method, weights = ensemble.response_method, ensemble.weights_
    return ensemble._record_.trained_for(combiner, response_method, weights)


def members_and_combiner(ensemble: BaseVotingClassifier) -> tuple[Members, Combiner]:
    """Return the members and combiner that `predict` uses.

    Members that the combiner does not need have weight 0.
    """
    combiner = ensemble._checked_combiner()
    return ensemble._members_needed_by(combiner), combiner
