"""Spread work over joblib's workers, on this machine or a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from sklearn.utils import gen_even_slices
from sklearn.utils.parallel import Parallel, delayed

from .checks import import_extra, is_integer

T = TypeVar("T")


def check_n_jobs(n_jobs: Any) -> None:
    """Validate `n_jobs` now, since joblib does so only when it runs tasks."""
    if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")


def parallel_map(
    work: Callable[[Any], T],
    items: Sequence[Any],
    n_jobs: int | None,
    prefer: str | None = None,
) -> Iterator[T]:
    """Yield `work(item)` for each item, in order, as the results come in.

    Large data belongs inside `work` or a tuple. Dask scatters plain arguments,
    and cannot recover those if their worker dies.
    """
    n_available = effective_n_jobs(n_jobs)
    n_workers = min(n_available, len(items))
    if n_workers <= 1:
        yield from map(work, items)
        return
    backend, _ = get_active_backend(prefer=prefer)
    if isinstance(backend, LokyBackend | ThreadingBackend):
        parallel = Parallel(n_available, prefer=prefer, return_as="generator")
        yield from parallel(map(delayed(work), items))
        return
    # Other backends send the data with every task, so give each worker one task.
    batches = gen_even_slices(len(items), n_workers)
    tasks = (delayed(partial(_run_in_turn, work, items[batch]))() for batch in batches)
    yield from chain.from_iterable(Parallel(n_jobs, batch_size=1)(tasks))


def parallel_map_with_progress(
    work: Callable[[Any], T], items: Any, n_jobs: int | None, label: str, verbose: int
) -> Iterable[T]:
    """Yield the results of `parallel_map`, with a progress bar if `verbose` asks."""
    results = parallel_map(work, items, n_jobs)
    if verbose and len(items):
        tqdm = import_extra("tqdm", extra="progress").tqdm
        return tqdm(results, total=len(items), desc=label)
    return results


def _run_in_turn(work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Return `work(item)` for each item, as one worker's whole task."""
    return list(map(work, items))
