"""Refuse work that cannot fit or finish, before it starts. See docs/details.md."""

from collections.abc import Sequence
from math import ceil, prod

from sklearn import get_config

_MIB = 2**20
# In MiB. A higher `working_memory` in scikit-learn's configuration lifts it.
_LIMIT = 8192
# What a member, a fold or a counted sub-ensemble is charged, however small it is.
_STEP_BYTES = 8192


def check_memory_limit(n_bytes: float, what: str, advice: str) -> None:
    """Raise if `n_bytes` exceeds both skvote's memory limit and `working_memory`."""
    limit = max(_LIMIT, get_config()["working_memory"])
    _refuse_above(limit, "skvote's limit", n_bytes, what, advice)


def check_n_tasks(n_steps: int, what: str) -> None:
    """Refuse more fits or counts than the limit allows: by default about a million."""
    n_steps = min(int(n_steps), 2**900)  # within the range of a float
    check_memory_limit(
        n_steps * _STEP_BYTES, f"{what}, at 8 KiB each,", "Ask for fewer"
    )


def check_working_memory(shape: Sequence[int], what: str, advice: str) -> None:
    """Refuse a temporary array of floats that would exceed `working_memory`."""
    limit = get_config()["working_memory"]
    _refuse_above(limit, "scikit-learn's working_memory", 8 * prod(shape), what, advice)


def _refuse_above(
    limit: float, name: str, n_bytes: float, what: str, advice: str
) -> None:
    """Raise if `n_bytes` exceeds `limit`, in MiB, which the message calls `name`."""
    needed_mib = n_bytes / _MIB
    if needed_mib > limit:
        raise ValueError(
            f"{what} takes {needed_mib:,.0f} MiB, more than {name} of {limit} MiB. "
            f"{advice}, or lift the limit with "
            f"sklearn.set_config(working_memory={ceil(needed_mib)})."
        )
