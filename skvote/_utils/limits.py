"""Refuse work that cannot fit or finish, before it starts. See docs/details.md."""

from collections.abc import Sequence
from math import ceil, prod

from sklearn import get_config

FLOAT64_BYTES = 8
_MIB = 2**20
# A higher `working_memory` in scikit-learn's configuration lifts it.
_LIMIT_MIB = 8192
# What a member, a fold or a counted sub-ensemble is charged, however small it is.
_TASK_BYTES = 8192
# Larger counts are clipped to this, so that their bytes still fit in a float.
_MAX_TASK_COUNT = 2**900


def check_memory_limit(n_bytes: float, what: str, advice: str) -> None:
    """Raise if `n_bytes` exceeds both skvote's memory limit and `working_memory`.

    The message names `what` takes the memory, and gives `advice` on how to need less.
    """
    limit_mib = max(_LIMIT_MIB, get_config()["working_memory"])
    _check_within_limit(n_bytes, limit_mib, "skvote's limit", what, advice)


def check_n_tasks(n_tasks: int, what: str) -> None:
    """Refuse more fits or counts than the limit allows: by default about a million."""
    n_bytes = min(int(n_tasks), _MAX_TASK_COUNT) * _TASK_BYTES
    check_memory_limit(n_bytes, f"{what}, at 8 KiB each,", advice="Ask for fewer")


def check_working_memory(shape: Sequence[int], what: str, advice: str) -> None:
    """Refuse a temporary array of floats that would exceed `working_memory`.

    The message names `what` takes the memory, and gives `advice` on how to need less.
    """
    n_bytes = FLOAT64_BYTES * prod(shape)
    limit_mib = get_config()["working_memory"]
    limit_name = "scikit-learn's working_memory"
    _check_within_limit(n_bytes, limit_mib, limit_name, what, advice)


def _check_within_limit(
    n_bytes: float, limit_mib: float, limit_name: str, what: str, advice: str
) -> None:
    """Raise if `n_bytes` exceeds `limit_mib`; the other arguments word the error."""
    needed_mib = n_bytes / _MIB
    if needed_mib > limit_mib:
        raise ValueError(
            f"{what} takes {needed_mib:,.0f} MiB, more than {limit_name} of "
            f"{limit_mib} MiB. {advice}, or lift the limit with "
            f"sklearn.set_config(working_memory={ceil(needed_mib)})."
        )
