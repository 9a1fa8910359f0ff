"""What decides a bag's members, and the jobs that fit them."""

from functools import partial
from itertools import cycle
from typing import NamedTuple

from ..._utils.settings import same_settings
from ..._utils.types import Estimator
from .._fitting.data import FitInput
from .._fitting.data_hash import hash_data
from .._fitting.jobs import Job, ModelSpec
from .draws import Draws


class Recipe(NamedTuple):
    """What decides a bag's members. A warm start needs it to stay the same."""

    template: Estimator
    draws: Draws
    digest: str | None  # from `digest_of`; with None, a warm start fits afresh

    @staticmethod
    def digest_of(data: FitInput) -> str | None:
        """Hash the arguments of `fit`; None if they cannot be pickled."""
        other_arguments = data.sample_weight, data.groups, data.params
        return data.digest and hash_data(data.digest, *other_arguments)

    def jobs(self, models: list[ModelSpec], n_members: int) -> list[Job]:
        """Return one fitting job per member, cycling through `models`."""
        draws_digest = hash_data(self.draws.__getstate__())  # without cached properties
        jobs = []
        for i, model in zip(range(n_members), cycle(models)):
            get_stopping_rows = partial(self.draws.early_stopping_rows, i)
            job = Job(
                name=i,
                model=model,
                draw=partial(self.draws.draw, i),
                draw_digest=f"{draws_digest} {i}",
                held_out=get_stopping_rows if model.stops_early else None,
            )
            jobs.append(job)
        return jobs

    def check_continued_by(self, new: "Recipe") -> None:
        """Raise if `new` has other data or settings, which rules out a warm start."""
        if self.digest != new.digest:
            raise ValueError(
                "warm_start needs the same X, y, sample_weight, groups and fit "
                "parameters as the last fit."
            )
        old_settings = [self.template, self.draws.__getstate__()]
        new_settings = [new.template, new.draws.__getstate__()]
        if not same_settings(old_settings, new_settings):
            raise ValueError(
                "warm_start cannot keep the members: estimator, random_state or the "
                "way rows are drawn has changed (some combiners hold rows out)."
            )
