"""Do the jobs of one `fit`, apart from those whose results are stored."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from sklearn import get_config

from ..._ballots import Ballots
from ..._utils.parallel import parallel_map_with_progress
from ..._utils.settings_hash import SettingsIdentity, identify_settings
from ..._utils.types import Estimator
from .boosters import stops_on_held_out_rows
from .data import FitInput
from .fit_parameters import groups_parameter
from .internal_validation import min_class_size_for_split, resolve_auto_early_stopping
from .jobs import FittedMember, Job, ModelSpec
from .run_job import fit_job, vote_in_job
from .store import DiskCache, JobResults, key_of

# The rest of scikit-learn's configuration may shape a member.
_HARMLESS_CONFIG = ("display", "print_changed_only", "working_memory", "assume_finite")


class Fitter:
    """Runs fitting and voting jobs on `data`, on any joblib backend."""

    def __init__(
        self,
        data: FitInput,
        earlier: JobResults | None,
        memory: Any,
        n_jobs: int | None,
        verbose: int,
        kept_members: Mapping[Any, FittedMember] | None = None,
    ) -> None:
        """Set up the places in which a job's result is sought before the job is run.

        `earlier` holds the results of an earlier fit; if it is None, none are kept in
        memory. `memory` is a folder or a `joblib.Memory`. A warm-started bag passes its
        fitted members, by name, as `kept_members`.
        """
        self.data = data
        self.earlier = earlier
        self.used_results = JobResults()  # new or reused
        self.disk_cache = None if memory is None else DiskCache(memory)
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.kept_members = kept_members or {}

    def model_spec(
        self, template: Estimator, params: dict[str, Any], takes_counts: bool = False
    ) -> ModelSpec:
        """Return the spec by which jobs fit copies of `template` with fit `params`.

        With `takes_counts`, a copy gets each drawn row once, weighted by its count.
        """
        resolved_template = resolve_auto_early_stopping(template, len(self.data.y))
        splits_own_rows = min_class_size_for_split(resolved_template, params) > 0
        if splits_own_rows:  # to stop early, or to cross-validate
            # The split must keep groups whole. Under routing, the model requests them.
            uses_routing = get_config()["enable_metadata_routing"]
            if not uses_routing and (name := groups_parameter(template)):
                params = {name: self.data.groups} | params
            # A copy sees only distinct rows, but all rows decide if it stops early.
            if takes_counts:
                template = resolved_template
        identity = self._cache_identity(template, params, takes_counts)
        stops_early = stops_on_held_out_rows(template, params)
        return ModelSpec(template, params, takes_counts, stops_early, identity)

    def _cache_identity(self, *settings: Any) -> SettingsIdentity | None:
        """Hash a model's `settings` with the data and scikit-learn's configuration.

        Return None if no results are cached, or if something cannot be hashed.
        """
        caches_results = self.earlier is not None or self.disk_cache is not None
        if not caches_results or self.data.digest is None:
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
        return identity._replace(digest=f"{identity.digest} {self.data.fit_id}")

    def earlier_results(self, jobs: Sequence[Job]) -> list[Any]:
        """Return each job's earlier result, or None; and add it to `used_results`."""
        if self.earlier is None:
            return [self.kept_members.get(job.name) for job in jobs]
        return [self._keep(job, self.earlier.get(key_of(job) or "")) for job in jobs]

    def run(self, jobs: Sequence[Job], label: str = "Fitting") -> Iterator[Any]:
        """Yield each job's result in order, running only those with no earlier result.

        A result is Ballots if the job has a `vote_request`, and else a FittedMember.
        `label` is the title of the progress bar.
        """
        earlier_results = self.earlier_results(jobs)
        pending_jobs = [
            job
            for job, result in zip(jobs, earlier_results, strict=True)
            if result is None
        ]
        run_job = partial(_run_job, self.data, self.disk_cache)
        results = parallel_map_with_progress(
            run_job, pending_jobs, self.n_jobs, label, self.verbose
        )
        new_results = iter(results)
        for job, result in zip(jobs, earlier_results, strict=True):
            yield self._keep(job, next(new_results)) if result is None else result
        next(new_results, None)  # lets joblib and the bar finish

    def _keep(self, job: Job, result: Any) -> Any:
        """Add a job's result to `used_results` if results are kept; return it too."""
        if self.earlier is not None and result is not None and (key := key_of(job)):
            self.used_results[key] = result
        return result


def _run_job(
    data: FitInput, disk_cache: DiskCache | None, job: Job
) -> FittedMember | Ballots:
    """Fit or load the job's model; return its ballots if requested, else the model."""
    fitted = job.fitted
    if fitted is None:
        fit = partial(fit_job, data, job)
        fitted = disk_cache.load_or_fit(job, fit) if disk_cache else fit()
    if job.vote_request is None:
        return fitted
    return vote_in_job(data, job.name, fitted, job.vote_request)
