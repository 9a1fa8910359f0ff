"""What a job consists of: a model, the rows for it, and what comes of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._utils.settings_hash import SettingsIdentity
from ..._utils.types import Array, Estimator


class ModelSpec(NamedTuple):
    """An unfitted estimator and how to fit it, shared by many jobs."""

    template: Estimator
    params: dict[str, Any]  # for its `fit`, with values for all rows
    takes_counts: bool  # gets each drawn row once, weighted by its number of draws
    stops_early: bool  # on rows that the job holds out
    identity: SettingsIdentity | None  # None: its results are not stored


class Draw(NamedTuple):
    """What a model is fitted on."""

    rows: Any  # positions, with any repeats; None: all
    columns: Array | None = None  # None: all
    seed: int | None = None  # replaces every seed in the model
    weight: Array | None = None  # of each row, which then comes once and in order


class HeldOut(NamedTuple):
    """The rows on which a model stops early."""

    rows: Array
    weight: Array | None = None  # mirrors the draw's sampling probabilities


class VoteRequest(NamedTuple):
    """A request for a model's votes on held-out `rows`."""

    rows: Array
    response_method: str
    reject_label: Any


class FittedMember(NamedTuple):
    """A fitted model, and the columns of X that it takes; None for all."""

    estimator: Estimator
    columns: Array | None


class Job(NamedTuple):
    """One model to fit on a draw or fold, and perhaps to ask for its ballots."""

    name: int | str  # of the member
    model: ModelSpec
    draw: Callable[[], Draw]  # made when needed, since all draws at once may outgrow X
    draw_digest: str  # identifies the draw in cache keys
    held_out: Callable[[], HeldOut] | None = None  # given if the model stops early
    vote_request: VoteRequest | None = None
    fitted: FittedMember | None = None  # given if only the voting is left to do
