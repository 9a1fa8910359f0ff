"""Do the jobs of one `fit`, apart from those whose results are stored."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from sklearn import get_config

from ..._utils.parallel import parallel_map_with_progress
from ..._utils.settings_hash import SettingsIdentity, identify_settings
from ..._utils.types import Estimator
from .boosters import stops_on_held_out_rows
from .data import FitInput
from .internal_validation import as_on_all_rows, groups_parameter, n_internal_parts
from .jobs import FittedMember, Job, ModelSpec
from .run_job import fit_job, vote_in_job
from .store import DiskCache, JobResults, key_of

# The rest of scikit-learn's configuration may shape a member.
_HARMLESS_CONFIG = ("display", "print_changed_only", "working_memory", "assume_finite")


class Fitter:
    """Runs fitting and voting jobs on `data`, on any joblib backend.

    Results found in `earlier` are reused, and all results that this fit uses are
    collected in `work`. If `earlier` is None, nothing is kept in memory. A warm-started
    bag passes its members by name as `kept`, and their jobs are skipped.
    """

    def __init__(
        self,
        data: FitInput,
        earlier: JobResults | None,
        memory: Any,
        n_jobs: int | None,
        verbose: int,
        kept: Mapping[Any, FittedMember] | None = None,
    ) -> None:
        self.data = data
        self.earlier = earlier
        self.work = JobResults()
        self.disk = None if memory is None else DiskCache(memory)
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.kept = kept or {}

    def model(
        self, template: Estimator, params: dict[str, Any], takes_counts: bool = False
    ) -> ModelSpec:
        """Wrap `template` in a Model, with a cache identity if results are stored."""
        resolved_template = as_on_all_rows(template, len(self.data.y))
        # A member that splits its own rows needs the groups, and must decide on early
        # stopping by the size of the full data.
        if n_internal_parts(resolved_template, params):
            uses_routing = get_config()["enable_metadata_routing"]
            if not uses_routing and (name := groups_parameter(template)):
                params = {name: self.data.groups} | params
            if takes_counts:
                template = resolved_template
        identity = self._identify(template, params, takes_counts)
        stops_early = stops_on_held_out_rows(template, params)
        return ModelSpec(template, params, takes_counts, stops_early, identity)

    def _identify(self, *settings: Any) -> SettingsIdentity | None:
        """Return the cache identity of a model on this data; None if not stored."""
        if (self.earlier is None and self.disk is None) or self.data.digest is None:
            return None
        config = {
            name: value
            for name, value in get_config().items()
            if name not in _HARMLESS_CONFIG
        }
        identity = identify_settings(self.data.digest, config, *settings)
        if identity is None or identity.is_valid_across_calls:
            return identity
        # The model's code may change between fits, so limit its identity to this fit.
        return identity._replace(digest=f"{identity.digest} {self.data.call}")

    def recall(self, jobs: Sequence[Job]) -> list[Any]:
        """Return each job's earlier result, or None; and keep the results in `work`."""
        if self.earlier is None:
            return [self.kept.get(job.name) for job in jobs]
        return [self._keep(job, self.earlier.get(key_of(job) or "")) for job in jobs]

    def run(self, jobs: Sequence[Job], label: str = "Fitting") -> Iterator[Any]:
        """Yield each job's result in order: Ballots if it has a poll, else Fitted."""
        earlier_results = self.recall(jobs)
        pending_jobs = [
            job
            for job, result in zip(jobs, earlier_results, strict=True)
            if result is None
        ]
        run_job = partial(_do, self.data, self.disk)
        new_results = iter(
            parallel_map_with_progress(
                run_job, pending_jobs, self.n_jobs, label, self.verbose
            )
        )
        for job, result in zip(jobs, earlier_results, strict=True):
            yield self._keep(job, next(new_results)) if result is None else result
        next(new_results, None)  # lets joblib and the bar finish

    def _keep(self, job: Job, result: Any) -> Any:
        """Add a job's result to `work` if results are kept, and return the result."""
        if self.earlier is not None and result is not None and (key := key_of(job)):
            self.work[key] = result
        return result


def _do(data: FitInput, disk: DiskCache | None, job: Job) -> Any:
    """Fit or load the job's model; return its ballots if the job has a poll."""
    fitted = job.fitted
    if fitted is None:
        fit = partial(fit_job, data, job)
        fitted = disk.fitted(job, fit) if disk else fit()
    return (
        vote_in_job(data, job.name, fitted, job.vote_request)
        if job.vote_request
        else fitted
    )
