"""Keep the results of jobs: in memory for `warm_start`, and on disk for `memory`."""

import io
import os
import pickle
from collections.abc import Callable, Sequence
from operator import getitem
from types import FunctionType
from typing import Any

from joblib import wrap_non_picklable_objects
from sklearn.utils.validation import check_memory

from ..._utils.fingerprint import fingerprint
from .data import FitInput
from .jobs import Fitted, Job

# Raise this when a change alters what is stored, or which members are fitted.
_CACHE_FORMAT = 4


def key_of(job: Job) -> str | None:
    """Return what a job's result is stored under; None if it is not stored."""
    if job.model.identity is None:
        return None
    poll = job.poll and fingerprint(job.poll)
    # Text, since skops cannot store other keys.
    return f"{poll or ''}|{job.model.identity.digest}|{job.draw_digest}|{job.name}"


class Work(dict[str, Any]):
    """Results in memory, by key."""

    def recall(self, jobs: Sequence[Job], data: FitInput) -> list[Any]:
        """Return the result of each of these jobs on this data, or None."""
        return [self.get(key_of(job)) for job in jobs]  # type: ignore[arg-type]

    def has_ballots(self) -> bool:
        """Return True if some result is that of a poll."""
        return any(not key.startswith("|") for key in self)

    def of_members(self, names: Sequence[Any]) -> "Work":
        """Return only these members' results."""
        wanted = set(map(str, names))
        return Work({k: own for k, own in self.items() if k.split("|", 3)[3] in wanted})


class Disk:
    """Fitted models in a `joblib.Memory`. Each worker reads and writes for itself."""

    def __init__(self, memory: Any) -> None:
        if isinstance(memory, str | os.PathLike):
            memory = os.path.abspath(memory)  # a worker may be in another folder
        self._cached = check_memory(memory).cache(_pickled_member, ignore=["compute"])
        # A dummy entry makes joblib set up the folder now. Two workers that did that at
        # once could wipe each other's entries.
        self._cached(None, bytes)

    def fitted(self, job: Job, fit: Callable[[], Fitted]) -> Fitted:
        """Return the job's model from the cache; if it is not there, fit and store it.

        The user's functions and classes are stored as positions in the list that the
        key was made from. So lambdas work, and a script gets its own classes back.
        """
        assert job.model.identity is not None
        code, fresh = job.model.identity.code, []
        position = {id(own): i for i, own in enumerate(code)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, obj: Any) -> int | None:
                return position.get(id(obj))

            def reducer_override(self, obj: Any) -> Any:
                if isinstance(obj, FunctionType | type) and "<" in obj.__qualname__:
                    # It was made during the fit, so it is stored by value.
                    return getitem, (wrap_non_picklable_objects([obj], False), 0)
                return NotImplemented

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, i: int) -> Any:
                return code[i]

        def compute() -> bytes:
            fresh.append(fit())
            Pickler(file := io.BytesIO()).dump(fresh[0])
            return file.getvalue()

        key = _CACHE_FORMAT, job.model.identity.digest, job.draw_digest
        stored = self._cached(key, compute)
        return fresh[0] if fresh else Unpickler(io.BytesIO(stored)).load()


def _pickled_member(key: Any, compute: Callable[[], bytes]) -> bytes:
    return compute()
