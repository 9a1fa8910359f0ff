"""Ballots from any classifiers, through their own prediction methods."""

from functools import partial

import numpy as np

from ..._ballots.aligning import AlignedOutputs, Output
from ..._ballots.classifier import ClassifierReader
from ..._ballots.storage.base import Storage
from ..._ballots.storage.dense import DenseStorage
from ..._utils.data import copy_X_for_member, n_rows, take_rows
from ..._utils.parallel import parallel_map
from ..._utils.types import ALL, Array, Data, Index
from ..members import Members
from .base import BallotSource


class ClassifierSource(BallotSource):
    """Calls each member's own prediction method; raises if a member has none."""

    def __init__(self, members: Members) -> None:
        """Choose each member's prediction method, and note what the choices imply."""
        super().__init__(members)
        classes, method = members.classes, members.response_method
        self.readers = [
            ClassifierReader(
                f"member {name!r}", estimator, classes, method, members.reject_label
            )
            for name, estimator in zip(members.names, members.estimators, strict=True)
        ]
        self.with_margins = tuple(
            name
            for name, reader in zip(members.names, self.readers, strict=True)
            if reader.method == "decision_function"
        )
        if self.with_margins:
            self.tensors_per_batch = 2  # margins are stored next to their softmax
        # The ballots record how their members were asked. They say "auto", the default,
        # unless that would have chosen another method for some member.
        is_like_auto = method == "auto" or all(
            reader.uses_first_method for reader in self.readers
        )
        if not is_like_auto:
            self.response_method = method

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Return the members' outputs, aligned by class, and the mask of who voted."""
        readers, columns = self.readers[which], self.members.columns[which]
        asked = self.members.positions_to_ask(which)
        rows_by_member: dict[int, Index]
        if present is None:
            rows_by_member = dict.fromkeys(asked, ALL)
        else:
            voters = [i for i in asked if present[i].any()]
            rows_by_member = {i: np.flatnonzero(present[i]) for i in voters}
        jobs = [(readers[i], rows, columns[i]) for i, rows in rows_by_member.items()]
        outputs = parallel_map(partial(_ask_member, X), jobs, n_jobs, prefer="threads")

        aligned = AlignedOutputs(len(readers), n_rows(X), self.members.classes)
        for (i, rows), output in zip(rows_by_member.items(), outputs, strict=True):
            aligned.add(i, output, rows)
        has_voted = _mark_blank_votes_absent(present, readers, aligned)
        return DenseStorage(aligned.scores, aligned.order), has_voted


def _mark_blank_votes_absent(
    present: Array | None, readers: list[ClassifierReader], outputs: AlignedOutputs
) -> Array | None:
    """Return the mask `present`, without the votes by label that name no class.

    There, the member rejected the row or was not asked. None means all are present.
    """
    votes_by_label = [reader.method == "predict" for reader in readers]
    if not any(votes_by_label):
        return present
    is_blank = np.array(votes_by_label)[:, None] & ~outputs.scores.any(axis=2)
    if not is_blank.any():
        return present
    return ~is_blank if present is None else present & ~is_blank


def _ask_member(X: Data, job: tuple[ClassifierReader, Index, Array | None]) -> Output:
    """Return one member's output on its rows and columns of X."""
    reader, rows, columns = job
    X = X if isinstance(rows, slice) else take_rows(X, rows)
    return reader.read(copy_X_for_member(X, columns))
