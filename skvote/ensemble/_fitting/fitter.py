"""Do the jobs of one `fit`, apart from those whose results are stored."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config

from ..._utils.fingerprint import identify
from ..._utils.parallel import run_with_bar
from ..._utils.types import Estimator
from .data import FitInput
from .jobs import Job, Model, fit_job, vote_in_job
from .own_splits import (
    as_on_all_rows,
    check_copies_can_merge,
    groups_parameter,
    n_own_parts,
)
from .store import Disk, Work, key_of

# The rest of scikit-learn's configuration may shape a member.
_HARMLESS_CONFIG = ("display", "print_changed_only", "working_memory", "assume_finite")


class Fitter:
    """Fits on `data`, on any joblib backend.

    It takes what it can from the `earlier` work, and gathers in `work` the results that
    this fit has used. If `earlier` is None, nothing is kept in memory.
    """

    def __init__(
        self,
        data: FitInput,
        earlier: Work | None,
        memory: Any,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        self.data, self.earlier, self.work = data, earlier, Work()
        self.disk = None if memory is None else Disk(memory)
        self.n_jobs, self.verbose = n_jobs, verbose

    def model(
        self, template: Estimator, params: dict[str, Any], takes_counts: bool = False
    ) -> Model:
        """Return a model for jobs, with an identity if their results are stored.

        With `takes_counts` it gets a draw's distinct rows. If it splits its own rows,
        copies in X are merged as well.
        """
        rows = np.arange(len(self.data.y))
        merged, identity = rows if takes_counts else None, None
        settled = as_on_all_rows(template, len(rows))
        if n_own_parts(settled, params):
            data = self.data
            if (copies := data.together.original) is not None:
                check_copies_can_merge(template, data.truth, data.together.is_copy)
                merged = copies
            routes = get_config()["enable_metadata_routing"]
            if not routes and (name := groups_parameter(template)):
                params = {name: data.groups} | params
            template = template if merged is None else settled
        if (self.earlier is not None or self.disk) and self.data.digest:
            config = {
                k: v for k, v in get_config().items() if k not in _HARMLESS_CONFIG
            }
            identity = identify(self.data.digest, config, template, params, merged)
        if self.disk and identity is None:
            raise ValueError(
                "memory needs X, members and fit parameters that can be pickled."
            )
        return Model(template, params, merged, identity)

    def recall(self, jobs: Sequence[Job]) -> list[Any]:
        """Return each job's result from the earlier work, or None; and keep those."""
        if self.earlier is None:
            return [None] * len(jobs)
        results = self.earlier.recall(jobs, self.data)
        for job, result in zip(jobs, results, strict=True):
            self._keep(job, result)
        return results

    def run(self, jobs: Sequence[Job], label: str = "Fitting") -> Iterator[Any]:
        """Yield each job's result, in order: its ballots if it polls, else `Fitted`."""
        known = self.recall(jobs)
        left = [job for job, result in zip(jobs, known, strict=True) if result is None]
        do = partial(_do, self.data, self.disk)
        fresh = iter(run_with_bar(do, left, self.n_jobs, label, self.verbose))
        for job, result in zip(jobs, known, strict=True):
            yield self._keep(job, next(fresh)) if result is None else result
        next(fresh, None)  # lets joblib and the bar finish

    def _keep(self, job: Job, result: Any) -> Any:
        if self.earlier is not None and result is not None and (key := key_of(job)):
            self.work[key] = result
        return result


def _do(data: FitInput, disk: Disk | None, job: Job) -> Any:
    fit = partial(fit_job, data, job)
    fitted = job.fitted or (disk.fitted(job, fit) if disk else fit())
    return vote_in_job(data, job.name, fitted, job.poll) if job.poll else fitted
