"""List a committee's jobs, and put their results together."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from ..._ballots import Ballots
from ..._ballots.joining import join_folds, join_members
from ..._ballots.operations import with_features_and_ids, with_member_facts
from ..._members.fold_mean import FoldMean
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._utils.data import numeric_or_none, take_rows
from ..._utils.types import Array, Estimator
from ...combiners._training.folds import Fold
from .._fitting.data_hash import hash_data
from .._fitting.fitter import Fitter
from .._fitting.jobs import Draw, FittedMember, HeldOut, Job, ModelSpec, VoteRequest


@dataclass(frozen=True)
class CommitteeJobs:
    """Builds and runs the jobs for a committee's members that are not frozen."""

    fitter: Fitter
    models: dict[str, ModelSpec]  # by member name

    def fit_once(self, names: list[str], rows: Array | None) -> dict[str, FittedMember]:
        """Fit the named members on `rows`, or on all rows if `rows` is None."""
        fits_by_member = self._fit_on_splits(names, splits=[(rows, None)])
        return {name: fits_by_member[name][0] for name in names}

    def fit_per_fold(
        self, names: list[str], folds: list[Fold]
    ) -> dict[str, FittedMember]:
        """Fit each named member on every fold, and wrap its fits in one classifier.

        That is a `FoldMean`, which averages them and gives each fit its columns of X.
        """
        fits_by_member = self._fit_on_splits(names, folds)
        labels = self.fitter.data.labels
        means = {}
        for name in names:
            estimators, columns = zip(*fits_by_member[name], strict=True)
            template = self.models[name].template
            mean = FoldMean.from_fitted(template, estimators, columns, labels)
            means[name] = FittedMember(mean, columns=None)
        return means

    def _fit_on_splits(
        self, names: list[str], splits: Sequence[tuple[Any, Any]]
    ) -> dict[int | str, list[FittedMember]]:
        """Fit each named member on every split, and return its fits in that order."""
        jobs = list(chain.from_iterable(self._fitting_jobs(names, splits).values()))
        fits_by_member: dict[int | str, list[FittedMember]] = defaultdict(list)
        for job, fitted in zip(jobs, self.fitter.run(jobs), strict=True):
            fits_by_member[job.name].append(fitted)
        return fits_by_member

    def voting_jobs(
        self, members: Members, folds: list[Fold], rows: Array
    ) -> list[Job]:
        """Return the jobs that give out-of-fold ballots on `rows`, ordered by member.

        Each job fits one member on one fold, and asks it about those of the fold's test
        rows that are in `rows`. `members` are the committee's fitted members; if one
        already holds a model of that fold, the job only asks.
        """
        method, reject_label = members.response_method, members.reject_label
        requests = [
            VoteRequest(np.intersect1d(fold.test, rows), method, reject_label)
            for fold in folds
        ]
        members_by_name = dict(zip(members.names, members.estimators, strict=True))
        jobs = []
        for name, fold_jobs in self._fitting_jobs(self.models, folds).items():
            for fold_index, request in enumerate(requests):
                if len(request.rows):
                    fitted = _existing_fit(members_by_name[name], fold_index)
                    job = fold_jobs[fold_index]
                    jobs.append(job._replace(vote_request=request, fitted=fitted))
        return jobs

    def collect_ballots(
        self, source: ClassifierSource, voting_jobs: list[Job], rows: Array
    ) -> Ballots:
        """Run `voting_jobs`, and return all members' weighted ballots on `rows`.

        Frozen members have no jobs. Their ballots come from `source`, which asks the
        committee's fitted members.
        """
        members, data = source.members, self.fitter.data
        out_of_fold = self._run_voting_jobs(voting_jobs, rows, members.classes)
        X = take_rows(data.X, rows)
        ballots = join_members(
            [
                out_of_fold.get(name) or source.ballots(X, slice(i, i + 1))
                for i, name in enumerate(members.names)
            ]
        )
        # Give each member its weight on the rows where it voted, and 0 elsewhere.
        ballots = ballots.with_weights((ballots.weights > 0) * members.weights[:, None])
        # Tell the combiner what kind of scores these are, as `predict` will.
        ballots = with_member_facts(
            ballots,
            response_method=source.response_method,
            with_margins=source.with_margins,
        )
        # Some combiners also read X, but a precomputed kernel holds no features.
        features = None if data.pairwise else numeric_or_none(X)
        return with_features_and_ids(ballots, features, ids=None)

    def _run_voting_jobs(
        self, voting_jobs: list[Job], rows: Array, classes: Array
    ) -> dict[str, Ballots]:
        """Return each member's ballots on the sorted `rows`, joined from its folds.

        The jobs must be ordered by member. Each member's folds are joined as they
        arrive, so that the separate results of all jobs need not be held at once.
        """
        results = self.fitter.run(voting_jobs, "Cross-validating")
        job_results = zip(voting_jobs, results, strict=True)
        ballots = {}
        for name, member_results in groupby(job_results, lambda pair: pair[0].name):
            jobs, fold_ballots = zip(*member_results, strict=True)
            positions = [np.searchsorted(rows, job.vote_request.rows) for job in jobs]
            ballots[name] = join_folds(fold_ballots, positions, len(rows), classes)
        return ballots

    def _fitting_jobs(
        self, names: Collection[str], splits: Sequence[tuple[Any, Any]]
    ) -> dict[str, list[Job]]:
        """Return, for each named member, one fitting job per (train, test) split.

        A member that stops early validates on the test rows. Others ignore them.
        """
        copy_numbers = self._copy_numbers()
        jobs: dict[str, list[Job]] = {name: [] for name in names}
        for train, test in splits:
            train_digest, test_digest = hash_data(train), hash_data(test)
            for name in names:
                model = self.models[name]
                # This digest goes into the job's cache key, beside a hash of the
                # model's settings. The copy number keeps equal members apart.
                digest = f"{train_digest} {copy_numbers[name]}"
                get_train, get_held_out = partial(Draw, train), None
                if model.stops_early:
                    digest += f" {test_digest}"
                    get_held_out = partial(HeldOut, test)
                jobs[name].append(Job(name, model, get_train, digest, get_held_out))
        return jobs

    def _copy_numbers(self) -> dict[str, int]:
        """Return, by name, each member's number (from 1) among those equal to it.

        Equal members without seeds are different fits, so must not share a cache key.
        """
        n_seen: Counter[str | None] = Counter()
        numbers = {}
        for name, model in self.models.items():
            # A model that is not cached has no identity, and its number is immaterial.
            settings_hash = model.identity.digest if model.identity else None
            n_seen[settings_hash] += 1
            numbers[name] = n_seen[settings_hash]
        return numbers


def _existing_fit(member: Estimator, fold_index: int) -> FittedMember | None:
    """Return a FoldMean's model of one fold, to save fitting it again; else None."""
    if not isinstance(member, FoldMean):
        return None
    return FittedMember(member.estimators_[fold_index], member.columns_[fold_index])
