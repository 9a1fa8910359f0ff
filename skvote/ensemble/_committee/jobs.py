"""List a committee's jobs, and put their results together."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np

from ..._ballots import Ballots
from ..._ballots.operations import (
    join_folds,
    join_members,
    with_features_and_ids,
    with_member_facts,
)
from ..._members.fold_mean import FoldMean
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._utils.data import numeric_or_none, take_rows
from ..._utils.types import Array
from ...combiners._training.folds import Fold
from .._fitting.data_hash import hash_data
from .._fitting.fitter import Fitter
from .._fitting.jobs import Draw, FittedMember, HeldOut, Job, ModelSpec, VoteRequest


@dataclass(frozen=True)
class CommitteeJobs:
    """Builds and runs the jobs for a committee's members that are not frozen."""

    fitter: Fitter
    models: dict[str, ModelSpec]

    def members(self, names: list[str], rows: Array | None) -> dict[str, FittedMember]:
        """Fit the named members on `rows`, or on all rows if `rows` is None."""
        jobs = self._jobs(names, [(rows, None)])
        return dict(zip(names, self.fitter.run(jobs), strict=True))

    def fold_means(
        self, names: list[str], folds: list[Fold]
    ) -> dict[str, FittedMember]:
        """Fit each named member once per fold, and wrap its models in a FoldMean."""
        fitted = iter(list(self.fitter.run(self._jobs(names, folds))))
        labels = self.fitter.data.labels
        means = {}
        for name in names:
            estimators, columns = zip(*islice(fitted, len(folds)), strict=True)
            template = self.models[name].template
            mean = FoldMean.of(template, estimators, columns, labels)
            means[name] = FittedMember(mean, columns=None)
        return means

    def polls(self, members: Members, folds: list[Fold], rows: Array) -> list[Job]:
        """Return jobs in which each fold's model votes on its test rows in `rows`."""
        vote_settings = members.response_method, members.reject_label
        polls = [
            VoteRequest(np.intersect1d(fold.test, rows), *vote_settings)
            for fold in folds
        ]
        members_by_name = dict(zip(members.names, members.estimators, strict=True))
        jobs = []
        for i, job in enumerate(self._jobs(self.models, folds)):
            member = members_by_name[job.name]
            fold = i % len(folds)
            # A FoldMean already has this fold's model, so the job need not fit it.
            if isinstance(member, FoldMean):
                fitted = FittedMember(member.estimators_[fold], member.columns_[fold])
                job = job._replace(fitted=fitted)
            if len(polls[fold].rows):
                jobs.append(job._replace(vote_request=polls[fold]))
        return jobs

    def ballots(
        self, source: ClassifierSource, polls: list[Job], rows: Array
    ) -> Ballots:
        """Run the voting jobs `polls`, and return all members' ballots on `rows`.

        Frozen members have no jobs, and vote directly.
        """
        members, data = source.members, self.fitter.data
        ballots_by_name = {}
        job_results = zip(
            polls, self.fitter.run(polls, "Cross-validating"), strict=True
        )
        for name, member_results in groupby(job_results, lambda pair: pair[0].name):
            jobs, fold_ballots = zip(*member_results, strict=True)
            positions = [np.searchsorted(rows, job.vote_request.rows) for job in jobs]
            ballots_by_name[name] = join_folds(
                fold_ballots, positions, len(rows), members.classes
            )
        X = take_rows(data.X, rows)
        ballots = join_members(
            [
                ballots_by_name.get(name) or source.ballots(X, slice(i, i + 1))
                for i, name in enumerate(members.names)
            ]
        )
        ballots = ballots.with_weights((ballots.weights > 0) * members.weights[:, None])
        ballots = with_member_facts(
            ballots,
            response_method=source.response_method,
            with_margins=source.with_margins,
        )
        features = None if data.pairwise else numeric_or_none(X)
        return with_features_and_ids(ballots, features, None)

    def _jobs(self, names: Collection[str], folds: Sequence[Any]) -> list[Job]:
        """Return one fitting job per named member and fold, ordered by member."""
        digests = [(hash_data(train), hash_data(test)) for train, test in folds]
        jobs = []
        n_copies = Counter[
            Any
        ]()  # equal members without seeds are still different fits
        for name, model in self.models.items():
            model_digest = model.identity.digest if model.identity else None
            n_copies[model_digest] += 1
            if name not in names:
                continue
            for (train, test), (train_digest, test_digest) in zip(
                folds, digests, strict=True
            ):
                digest = f"{train_digest} {n_copies[model_digest]}"
                held_out = None
                if model.stops_early:
                    digest = f"{digest} {test_digest}"
                    held_out = partial(HeldOut, test)
                jobs.append(Job(name, model, partial(Draw, train), digest, held_out))
        return jobs
