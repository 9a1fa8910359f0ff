"""Keep the results of jobs: in memory for `warm_start`, and on disk for `memory`."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from sklearn.utils.validation import check_memory

from .data_hash import hash_data
from .jobs import FittedMember, Job

# Raise this when a change alters what is stored, or which members are fitted.
_CACHE_FORMAT = 5


def key_of(job: Job) -> str | None:
    """Return the cache key of a job's result; None if it is not stored."""
    if job.model.identity is None:
        return None
    request_digest = hash_data(*job.vote_request) if job.vote_request else None
    model_digest = job.model.identity.digest
    # Text, since skops cannot store other keys.
    return f"{request_digest or ''}|{model_digest}|{job.draw_digest}|{job.name}"


class JobResults(dict[str, Any]):
    """Results in memory, by key."""

    def has_ballots(self) -> bool:
        """Return True if any result is ballots, and not a fitted model."""
        # Without a vote request, `key_of` leaves the first part of the key empty.
        return any(not key.startswith("|") for key in self)

    def of_members(self, names: Sequence[Any]) -> "JobResults":
        """Return only these members' results."""
        wanted_names = set(map(str, names))
        kept = JobResults()
        for key, result in self.items():
            *_, name = key.split("|", maxsplit=3)  # as joined by `key_of`
            if name in wanted_names:
                kept[key] = result
        return kept


class DiskCache:
    """Fitted models in a `joblib.Memory`. Each worker reads and writes for itself."""

    def __init__(self, memory: Any) -> None:
        if isinstance(memory, str | os.PathLike):
            memory = os.path.abspath(memory)  # a worker may be in another folder
        cache = partial(check_memory(memory).cache, ignore=["compute"])
        self._cached = cache(_result_for)
        # A dummy entry makes joblib set up the folder now. Two workers that did that at
        # once could wipe each other's entries. joblib skips the set-up for a function
        # that it has seen in any folder, so the entry goes through a new copy of it.
        function_copy = FunctionType(_result_for.__code__, globals())
        cache(function_copy)(key=None, compute=bytes)  # stores b""

    def load_or_fit(self, job: Job, fit: Callable[[], FittedMember]) -> FittedMember:
        """Return the job's cached model, or else fit it, and cache it if safe."""
        identity = job.model.identity
        if identity is None or not identity.is_valid_across_calls:
            return fit()
        return self._cached((_CACHE_FORMAT, identity.digest, job.draw_digest), fit)


def _result_for(key: Any, compute: Callable[[], Any]) -> Any:
    """Return `compute()`. joblib caches this function by `key` alone."""
    return compute()
