"""Fit each member of a committee, apart from what is kept or cached already."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._ballots import Ballots
from ..._ballots.operations import join_folds
from ..._ballots.read.classifier import naming_member
from ..._members.fold_mean import FoldMean
from ..._members.members import Members
from ..._members.sources.classifiers import ClassifierSource
from ..._utils.coded_labels import fit_on_labels
from ..._utils.data import copy_X_for_member, take_block, take_params, take_rows
from ..._utils.folds import Fold
from ..._utils.settings import same_settings
from ..._utils.types import Array, Estimator
from .._cache import (
    digest_of,
    fingerprint,
    for_cache,
    recall_if_known,
    remember,
)
from .._column_settings import narrow_validation_sets
from .._fit_input import FitInput
from .folds import first_tests


class MemberWork(NamedTuple):
    """What has been done for one member, which a warm start may use again."""

    template: Estimator  # unfitted, with its seeds
    # Hashes, or None for what cannot be pickled.
    settings: str | None  # of the template, as it was then
    data: str | None  # of X, y and the member's own fit parameters
    # Each result comes with a hash of the rows and settings that it was made for.
    fitted: tuple[str, Estimator] | None = None
    ballots: tuple[str, Ballots] | None = None

    def serves_for(self, wanted: "MemberWork") -> bool:
        """Return True if this work was done for the same member and data."""
        if wanted.data is None or (self.data, self.settings) != (
            wanted.data,
            wanted.settings,
        ):
            return False
        # A member that holds a lambda has no hash, so its parameters are compared.
        return bool(self.settings or same_settings(self.template, wanted.template))


class Workshop:
    """Does the fits of one call to `fit`. Frozen members are none of its business."""

    def __init__(
        self,
        data: FitInput,
        templates: dict[str, Estimator],
        params: dict[str, dict[str, Any]],
        kept: Mapping[str, MemberWork] | None,
        memory: Any,
        run: Callable[..., Iterable[Estimator]],
    ) -> None:
        """`kept` is None unless the work is to be kept; `run` does a list of jobs."""
        self.data, self.params, self.memory, self.run = data, params, memory, run
        self.work = {
            name: MemberWork(own, None, None) for name, own in templates.items()
        }
        if not templates or (kept is None and memory is None):
            return
        of_rows = digest_of(data.X, data.y)
        for name, template in templates.items():
            of_data = None if of_rows is None else digest_of(of_rows, params[name])
            wanted = MemberWork(template, digest_of(template), of_data)
            old = kept.get(name) if kept else None
            self.work[name] = old if old and old.serves_for(wanted) else wanted

    def members(self, row_sets: list[Array | None], averaged: bool) -> dict[str, Any]:
        """Return each member, fitted on one set of rows or as a `FoldMean` of all."""
        key = fingerprint(averaged, *row_sets)
        stale = [name for name, own in self.work.items() if _lacks(own.fitted, key)]
        models = {name: [None] * len(row_sets) for name in stale}
        for name, number, model in self._fit(stale, row_sets, "Fitting"):
            models[name][number] = model
        columns = row_sets if self.data.pairwise else [None] * len(row_sets)
        for name, own in models.items():
            work, member = self.work[name], own[0]
            if averaged:
                member = FoldMean.of(
                    work.template, own, columns, np.unique(self.data.y)
                )
            self.work[name] = work._replace(fitted=(key, member))
        return {name: own.fitted[1] for name, own in self.work.items() if own.fitted}

    def has_ballots(self, members: Members, folds: list[Fold], rows: Array) -> bool:
        """Return True if `ballots` would need no fit."""
        key = _key_of_ballots(members, folds, rows)
        return not any(_lacks(work.ballots, key) for work in self.work.values())

    def ballots(
        self, members: Members, folds: list[Fold], rows: Array
    ) -> dict[str, Ballots]:
        """Return each member's ballots on `rows`, from folds that never saw them.

        They have weight 1, and only the classes of y, so that no other member matters.
        """
        key = _key_of_ballots(members, folds, rows)
        settings = members.response_method, members.reject_label
        stale = [name for name, own in self.work.items() if _lacks(own.ballots, key)]
        fitted = dict(zip(members.names, members.estimators, strict=True))
        models: Iterable[tuple[str, int, Estimator]]
        if all(isinstance(fitted[name], FoldMean) for name in stale):
            models = (
                (n, *own) for n in stale for own in enumerate(fitted[n].estimators_)
            )
        else:
            models = self._fit(
                stale, [fold.train for fold in folds], "Cross-validating"
            )
        parts: dict[str, dict[int, Ballots]] = {name: {} for name in stale}
        tests, classes = first_tests(folds, rows), np.unique(self.data.y)
        for name, number, model in models:  # each is dropped as soon as it has voted
            if len(tests[number]):
                columns = folds[number].train if self.data.pairwise else None
                alone = Members(
                    [model],
                    np.array([name], object),
                    [columns],
                    np.ones(1),
                    classes,
                    *settings,
                )
                X = take_rows(self.data.X, tests[number])
                parts[name][number] = ClassifierSource(alone).ballots(X)
        for name in stale:
            own = parts.pop(name)
            places = [np.searchsorted(rows, tests[number]) for number in own]
            joined = join_folds(list(own.values()), places, len(rows))
            self.work[name] = self.work[name]._replace(ballots=(key, joined))
        return {name: own.ballots[1] for name, own in self.work.items() if own.ballots}

    def _fit(
        self, names: list[str], row_sets: Sequence[Array | None], label: str
    ) -> Iterator[tuple[str, int, Estimator]]:
        """Yield a name, the number of a set of rows, and the model fitted on those."""

        def key(name: str, number: int) -> list[Any]:
            work, rows = self.work[name], fingerprint(row_sets[number])
            return [name, rows, for_cache(work.data), work.template]

        missing = []
        for job in product(names, range(len(row_sets))):
            if (model := recall_if_known(self.memory, partial(key, *job))) is None:
                missing.append(job)
            else:
                yield *job, model
        if not missing:
            return
        jobs = [
            (n, self.work[n].template, self.params[n], row_sets[i]) for n, i in missing
        ]
        fresh = self.run(partial(_fit_one, self.data), jobs, label=label)
        for job, model in zip(missing, fresh, strict=True):
            # Each is cached at once, so that an interrupted fit can resume.
            remember(self.memory, model, partial(key, *job))
            yield *job, model


def _key_of_ballots(members: Members, folds: list[Fold], rows: Array) -> str:
    settings = members.response_method, members.reject_label
    return fingerprint(settings, rows, *chain.from_iterable(folds))


def _lacks(result: tuple[str, Any] | None, key: str) -> bool:
    return result is None or result[0] != key


def _fit_one(
    data: FitInput, job: tuple[str, Estimator, dict[str, Any], Array | None]
) -> Estimator:
    """Fit a copy of a member on some rows; None is all."""
    name, template, params, rows = job
    if rows is None:
        X, rows = copy_X_for_member(data.X, None), np.arange(len(data.y))
    else:
        X = take_block(data.X, rows, rows, data.pairwise)
    params = take_params(params, rows, len(data.y))
    if data.pairwise:
        params = narrow_validation_sets(params, rows)
    with naming_member(f"member {name!r}", "fitting"):
        return fit_on_labels(clone(template), X, data.y[rows], params)
