"""The checked arguments of one call to `fit`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np

from ..._utils.data import n_rows
from ..._utils.types import Array, Data
from ...combiners._training.statistics import independent_rows
from .data_hash import hash_data

_SUBSAMPLE_STREAM = 3  # distinct from the bag's random streams


@dataclass(frozen=True)
class FitInput:
    """Rows to learn from. `params` are for the members' own `fit`."""

    X: Data
    y: Array
    labels: Array  # the distinct values of y, sorted
    truth: Array  # each row's position in `labels`
    sample_weight: Array | None
    groups: Array | None  # as given by the user, and numbered from 0
    holdout_groups: Array | None  # rows with the same number are held out together
    params: dict[str, Any]
    pairwise: bool  # whether X is a precomputed kernel or distance matrix
    seed: int  # drawn from `random_state`
    fit_id: str = field(default_factory=lambda: uuid4().hex)  # unique to this fit

    def __post_init__(self) -> None:
        if n_rows(self.X) != len(self.y):
            raise ValueError(
                "X and y have inconsistent numbers of samples: "
                f"{n_rows(self.X)} and {len(self.y)}."
            )
        if self.pairwise and self.X.shape != (len(self.y),) * 2:
            raise ValueError(
                "A precomputed kernel or distance matrix X must be square; got shape "
                f"{self.X.shape}."
            )

    @cached_property
    def digest(self) -> str | None:
        """A hash of X and y; None if they cannot be pickled."""
        return hash_data(self.X, self.y)

    @property
    def routable_groups(self) -> dict[str, Array]:
        """`groups` as metadata, for members that request it under routing."""
        return {} if self.groups is None else {"groups": self.groups}

    def independent_among(self, rows: Array) -> Array:
        """Return the positions in `rows` of an independent, unweighted subsample.

        It has at most one row of each group, picked with a probability proportional to
        its weight. It is drawn from all rows, since the heaviest group sets the scale
        of those probabilities. If none of `rows` is picked, the first one stands in.
        """
        group_ids, weight = self.holdout_groups, self.sample_weight
        if group_ids is None:
            group_ids = np.arange(len(self.y))
        if weight is None:
            weight = np.ones(len(self.y))
        rng = np.random.RandomState([self.seed, _SUBSAMPLE_STREAM])
        is_sampled = independent_rows(group_ids, weight, rng)[rows]
        return np.flatnonzero(is_sampled) if is_sampled.any() else np.array([0])
