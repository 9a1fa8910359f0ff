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
        super().__init__(members)
        options = members.classes, members.response_method, members.reject_label
        self.readers = [
            ClassifierReader(f"member {name!r}", estimator, *options)
            for name, estimator in zip(members.names, members.estimators, strict=True)
        ]
        self.with_margins = tuple(
            name
            for name, reader in zip(members.names, self.readers, strict=True)
            if reader.method == "decision_function"
        )
        if self.with_margins:
            self.tensors_per_batch = 2  # margins are stored next to their softmax
        is_explicit = members.response_method != "auto"
        if is_explicit and not all(reader.uses_first_method for reader in self.readers):
            self.response_method = members.response_method

    def read(
        self, X: Data, which: slice, present: Array | None, n_jobs: int
    ) -> tuple[Storage, Array | None]:
        """Return the members' outputs, aligned by class, and the mask of who voted."""
        readers, columns = self.readers[which], self.members.columns[which]
        rows_by_member: dict[int, Index] = dict.fromkeys(
            self.members.positions_to_ask(which), ALL
        )
        if present is not None:
            rows_by_member = {
                i: np.flatnonzero(present[i])
                for i in rows_by_member
                if present[i].any()
            }
        jobs = [(readers[i], rows, columns[i]) for i, rows in rows_by_member.items()]
        outputs = parallel_map(partial(_read, X), jobs, n_jobs, "threads")
        aligned = AlignedOutputs(len(readers), n_rows(X), self.members.classes)
        for (i, rows), output in zip(rows_by_member.items(), outputs, strict=True):
            aligned.add(i, output, rows)
        if any(reader.method == "predict" for reader in readers):
            votes_by_label = np.array(
                [[reader.method == "predict"] for reader in readers]
            )
            is_blank = votes_by_label & ~aligned.scores.any(
                axis=2
            )  # rejected, or not asked
            if is_blank.any():
                present = ~is_blank if present is None else present & ~is_blank
        return DenseStorage(aligned.scores, aligned.order), present


def _read(X: Data, job: tuple[ClassifierReader, Index, Array | None]) -> Output:
    """Return one member's output on its rows and columns of X."""
    reader, rows, columns = job
    X = X if isinstance(rows, slice) else take_rows(X, rows)
    return reader.read(copy_X_for_member(X, columns))
