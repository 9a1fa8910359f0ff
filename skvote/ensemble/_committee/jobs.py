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
    with_member_facts,
    with_samples,
)
from ..._members.fold_mean import FoldMean
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._utils.data import numeric_or_none, take_rows
from ..._utils.fingerprint import fingerprint
from ..._utils.types import Array
from ...combiners._training.folds import Fold
from .._fitting.fitter import Fitter
from .._fitting.jobs import Draw, Fitted, HeldOut, Job, Model, Poll


@dataclass(frozen=True)
class CommitteeJobs:
    """The work on `models`, which are the members that are not frozen."""

    fitter: Fitter
    models: dict[str, Model]

    def members(self, names: list[str], rows: Array | None) -> dict[str, Fitted]:
        """Return these members, fitted on some rows; None is all."""
        jobs = self._jobs(names, [(rows, None)])
        return dict(zip(names, self.fitter.run(jobs), strict=True))

    def fold_means(self, names: list[str], folds: list[Fold]) -> dict[str, Fitted]:
        """Return these members, each as the mean of a model for each fold."""
        fitted = iter(list(self.fitter.run(self._jobs(names, folds))))
        labels = self.fitter.data.labels
        means = {}
        for name in names:
            estimators, columns = zip(*islice(fitted, len(folds)), strict=True)
            template = self.models[name].template
            mean = FoldMean.of(template, estimators, columns, labels)
            means[name] = Fitted(mean, columns=None)
        return means

    def polls(self, members: Members, folds: list[Fold], rows: Array) -> list[Job]:
        """Return the jobs in which each fold's model votes on its share of `rows`."""
        asking = members.response_method, members.reject_label
        polls = [Poll(np.intersect1d(fold.test, rows), *asking) for fold in folds]
        named = dict(zip(members.names, members.estimators, strict=True))
        jobs = []
        for i, job in enumerate(self._jobs(self.models, folds)):
            member = named[job.name]
            fold = i % len(folds)
            if isinstance(member, FoldMean):
                fitted = Fitted(member.estimators_[fold], member.columns_[fold])
                job = job._replace(fitted=fitted)
            if len(polls[fold].rows):
                jobs.append(job._replace(poll=polls[fold]))
        return jobs

    def ballots(
        self, source: ClassifierSource, polls: list[Job], rows: Array
    ) -> Ballots:
        """Return all ballots on `rows`: from these polls, and from frozen members."""
        members, data = source.members, self.fitter.data
        by_folds = {}
        done = zip(polls, self.fitter.run(polls, "Cross-validating"), strict=True)
        for name, member_results in groupby(done, lambda pair: pair[0].name):
            jobs, fold_ballots = zip(*member_results, strict=True)
            places = [np.searchsorted(rows, job.poll.rows) for job in jobs]
            by_folds[name] = join_folds(
                fold_ballots, places, len(rows), members.classes
            )
        X = take_rows(data.X, rows)
        ballots = join_members(
            [
                by_folds.get(name) or source.ballots(X, slice(i, i + 1))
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
        return with_samples(ballots, features, None)

    def _jobs(self, names: Collection[str], folds: Sequence[Any]) -> list[Job]:
        """Return a job for each of these members and folds, member by member."""
        digests = [(fingerprint(train), fingerprint(test)) for train, test in folds]
        jobs = []
        n_alike = Counter[Any]()  # equal members without seeds are still different fits
        for name, model in self.models.items():
            model_digest = model.identity.digest if model.identity else None
            n_alike[model_digest] += 1
            if name not in names:
                continue
            for (train, test), (of_train, of_test) in zip(folds, digests, strict=True):
                digest = f"{of_train} {n_alike[model_digest]}"
                held_out = None
                if model.stops_early:
                    digest = f"{digest} {of_test}"
                    held_out = partial(HeldOut, test)
                jobs.append(Job(name, model, partial(Draw, train), digest, held_out))
        return jobs
