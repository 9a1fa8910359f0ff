"""What the members said, and the views of it that the rules count."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._utils.checks import import_extra
from .._utils.data import as_index
from .._utils.labels import short_listing
from .._utils.stored import State, Stored
from .._utils.types import Array, Index
from .kernels import duel_table, is_one_shared_weight, normalise_rows, weighted_sum
from .parts import BallotParts, Ids, new_ballot_parts, non_default_ids
from .points import Points, first_choices
from .read import (
    MEMBER_COLUMN,
    ReadOptions,
    aligned_member_weights,
    read_labels,
    read_outputs,
    read_rankings,
    read_table,
)
from .storage.base import cached_read_only, read_only
from .storage.dense import DenseStorage

# A ballot whose sum is this close to 1 is off only by rounding, so is not rescaled.
_SUM_TOLERANCE = 1e-14


class Ballots(Stored):
    """The scores that some members gave some classes, for some samples.

    Ballots cannot be changed. Equal scores on a ballot mean indifference.

    Parameters
    ----------
    scores : mapping, list or array of shape (n_members, n_samples, n_classes)
        Each member's probabilities, or percent; higher is better. A mapping names the
        members. Frames, of pandas, polars or pyarrow, are aligned by column name. A
        single column, or in a mapping shape (n_samples,), is about one of two classes.
        A row of NaN or of zeros is no vote. Text, or only -1 and 1, is read as labels.
        What could be misread is refused.
    classes : array-like of shape (n_classes,), default=None
        The label of each column of an array; by default 0, 1, 2 and so on. In frames it
        picks the columns, and a class that a member lacks comes last on its ballot.
        Without it, frames need the same columns, and rows that sum to 1 or 100.
    weights : array-like of shape (n_members,) or (n_members, n_samples), default=None
        Non-negative, or a mapping by name. A member with weight 0 is absent.
    features : array-like of shape (n_samples, n_features), default=None
        The samples themselves, for rules that look at them.
    sample : column name, list of them, or mapping by member, default=None
        The frames' ids, by which their rows are joined in any order. Labels and weights
        for the samples must then carry ids too. By default rows are matched by
        position, and any index and left-over columns must agree.
    score : column name, list of them, or mapping by member, default=None
        The one column with scores; or several, in the order of `classes`.
    positive : label, or mapping by member, default=None
        The class that a single column is about. It may be left out if the column is
        named after a class, or has no name and the classes are 0 and 1.
    scale : {"logits", "counts", "percent", "raw", "ranks"} or mapping, default=None
        What the numbers are, for all members or by name. Logits get a softmax, counts
        are divided by their row's sum, and raw scores count as they are. "ranks" takes
        a single column's ranks over the samples, from 0 to 1. Without it, numbers
        other than probabilities or percent serve only rules that use order.
    missing : list, default=None
        Cells that count as NaN, such as "N/A".
    match : {"loose", "exact"}, default=None
        Whether to join or keep apart names that differ only by case, outer spaces or
        Unicode form; and labels that differ by a final full stop, or by quotes,
        brackets or asterisks around them. By default such variants are refused, but
        `classes` resolves those of the first kind.
    handle_unknown : {"error", "ignore"}, default=None
        For labels, as in `from_table`.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The labels.
    members : ndarray of shape (n_members,)
        Each member's name, or else its position.
    shape : tuple of int
        ``(n_members, n_samples, n_classes)``.

    Examples
    --------
    >>> from skvote import Ballots
    >>> ballots = Ballots([[[0.4, 0.4, 0.2]], [[0.1, 0.3, 0.6]]], weights=[2, 1])
    >>> ballots.ranks[:, 0]
    array([[1.5, 1.5, 3. ],
           [3. , 2. , 1. ]])
    >>> ballots.total(ballots.first_choices)
    array([[1., 1., 1.]])
    """

    classes: Array
    members: Array
    shape: tuple[int, int, int]
    _parts: BallotParts

    def __init__(
        self,
        scores: Any,
        *,
        classes: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        features: Any = None,
        sample: Any = None,
        score: Any = None,
        positive: Any = None,
        scale: Any = None,
        missing: Any = None,
        match: str | None = None,
        handle_unknown: str | None = None,
    ) -> None:
        if isinstance(scores, BallotParts):  # from skvote itself, and checked already
            parts = scores
        else:
            options = ReadOptions(
                classes, sample, score, positive, scale, missing, match, handle_unknown
            )
            parts = _with_features(read_outputs(scores, options, weights), features)
        # Bypass `__setattr__`, which refuses every change.
        vars(self).update(
            _parts=parts,
            shape=parts.storage.shape,
            classes=read_only(parts.classes),
            members=read_only(parts.members),
        )

    @classmethod
    def from_labels(
        cls,
        labels: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        sample: Any = None,
        missing: Any = None,
        match: str | None = None,
        handle_unknown: str | None = None,
    ) -> Self:
        """Make ballots from one predicted label per member and sample.

        Parameters
        ----------
        labels : array-like of shape (n_members, n_samples), or mapping
            Each member's predictions. A null, a blank or a masked value is no vote.
        classes : array-like of shape (n_classes,), default=None
            By default the labels that occur, sorted.
        weights : array-like, default=None
            As in `Ballots`.
        sample : column name or list of them, default=None
            For frames of ids and one column of labels: the ids, to join them by.
        missing, match, handle_unknown : default=None
            As in `from_table`.

        Returns
        -------
        Ballots
            With score 1 for the predicted class and 0 for the others.

        Examples
        --------
        >>> from skvote import Ballots, vote
        >>> vote(Ballots.from_labels([["cat"], ["dog"], ["dog"]])).winner
        array(['dog'], dtype='<U3')
        """
        options = ReadOptions(
            classes, sample, missing=missing, match=match, handle_unknown=handle_unknown
        )
        parts = read_labels(labels, options)
        shape, ids = parts.storage.shape, parts.joined_by
        checked_weights = aligned_member_weights(weights, parts.members, shape, ids)
        return cls(parts._replace(weights=checked_weights))

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        sample: Any = None,
        member: Any = None,
        label: Any = None,
        classes: ArrayLike | None = None,
        missing: Any = None,
        match: str | None = None,
        handle_unknown: str | None = None,
    ) -> Self:
        """Make ballots from a table of labels, which may have missing values.

        Parameters
        ----------
        table : pandas, polars or pyarrow frame
            Long, with one vote to a row, if `label` is given. Otherwise wide,
            with a row for each sample and a column for each member.
        sample : column name or list of them, default=None
            The samples' ids; by default the index. They keep their first order.
        member : column name or list of them, default=None
            In a long table, who voted; a member's repeated votes on a sample share its
            one vote. In a wide one, the columns that vote; by default all but `sample`.
        label : column name or list of them, default=None
            What a long table's vote is for.
        classes : array-like of shape (n_classes,), default=None
            By default the labels that occur, sorted.
        missing : list, default=None
            Labels that mean no vote, besides nulls and blanks. Those that may, such as
            -1, "N/A" and "?", are refused until this or `classes` places them; an
            empty list says that they are labels.
        match : {"loose", "exact"}, default=None
            As in `Ballots`, for labels and for a long table's ids and members.
        handle_unknown : {"error", "ignore"}, default=None
            With "ignore", an answer that is not in `classes` is no vote. By default
            all such answers are listed in one refusal.

        Returns
        -------
        Ballots
            Their size grows with the votes cast, whatever the members and classes.

        Examples
        --------
        >>> import pandas as pd
        >>> from skvote import Ballots, vote
        >>> table = pd.DataFrame({"ann": ["cat", "dog"], "bo": ["cat", None]})
        >>> vote(Ballots.from_table(table), "plurality").winner
        array(['cat', 'dog'], dtype='<U3')
        """
        options = ReadOptions(
            classes, sample, missing=missing, match=match, handle_unknown=handle_unknown
        )
        return cls(read_table(table, options._replace(member=member, label=label)))

    @classmethod
    def from_rankings(
        cls,
        rankings: Sequence[Any],
        *,
        classes: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        missing: Any = None,
        match: str | None = None,
        handle_unknown: str | None = None,
    ) -> Self:
        """Make ballots from lists of classes, best first.

        Parameters
        ----------
        rankings : nested sequences
            ``rankings[member][sample]`` lists labels; for a single election,
            ``rankings[member]`` may. Unlisted classes tie for last. A sample that
            nobody ranks is rejected.
        classes : array-like of shape (n_classes,), default=None
            By default the labels that occur, sorted.
        weights : array-like, default=None
            As in `Ballots`.
        missing, match, handle_unknown : default=None
            As in `from_table`.

        Returns
        -------
        Ballots
            A class's score is its share of the ballot's Borda points.

        Examples
        --------
        >>> from skvote import Ballots
        >>> Ballots.from_rankings([["b"], ["c", "a", "b"]]).ranks[:, 0]
        array([[2.5, 1. , 2.5],
               [2. , 3. , 1. ]])
        """
        options = ReadOptions(
            classes, missing=missing, match=match, handle_unknown=handle_unknown
        )
        return cls(_with_weights(read_rankings(rankings, options), weights))

    @property
    def scores(self) -> Array:
        """Each member's score for each sample and class, as float64."""
        return self._parts.storage.scores

    @property
    def score_range(self) -> tuple[float, float]:
        """A lower and an upper bound of the scores."""
        return self._parts.storage.score_range

    @cached_read_only
    def confidences(self) -> Array:
        """`scores`, validated to be on one scale, finite and non-negative."""
        # Reading kept an error for each member whose scores are on an unknown scale.
        if scale_errors := self._parts.score_facts.unscaled:
            for member in self.members[self.weights.any(axis=1)]:
                if member in scale_errors:
                    raise ValueError(scale_errors[member])
        lowest, highest = self.score_range
        if lowest >= 0 and highest < np.inf:
            return self.scores
        is_invalid = (self.scores < 0) | (self.scores == np.inf)
        _refuse_invalid_scores(
            self._parts,
            is_invalid,
            what="a negative or infinite score",
            advice="That is not a confidence. Give probabilities, or scale='logits'; "
            "or use a rule that needs only order, such as 'borda'.",
        )
        # Any remaining invalid scores belong to absent members.
        return np.where(is_invalid, 0.0, self.scores)

    @cached_read_only
    def probabilities(self) -> Array:
        """`confidences`, scaled to sum to 1 for each member present."""
        confidences = self.confidences
        sums = np.einsum("mnc->mn", confidences)
        if ((abs(sums - 1) < _SUM_TOLERANCE) | (self.weights == 0)).all():
            return confidences  # they sum to 1 already, so save a copy
        return normalise_rows(confidences)

    def log_confidences(self, floor: float) -> Array:
        """Return ``log(maximum(confidences, floor))``, faster for some members."""
        return self._parts.storage.log_confidences(floor, self)

    @property
    def first_choices(self) -> Array:
        """Each ballot's one vote, split equally over a shared first place."""
        return self._parts.storage.first_choices

    @cached_read_only
    def votes(self) -> Array:
        """The weight of each class's first choices: shape (n_samples, n_classes)."""
        return self.total_of(first_choices)

    @cached_read_only
    def ranks(self) -> Array:
        """Each class's mid-rank on each ballot; 1 is best."""
        return self.shape[2] + 0.5 - self.places / 2

    @property
    def places(self) -> Array:
        """``2 * (n_classes - ranks) + 1``, as small unsigned integers."""
        return self._parts.storage.places

    @property
    def sort_keys(self) -> Array:
        """Values that compare as `places` do, and are often cheaper to get."""
        return self._parts.storage.sort_keys

    @cached_read_only
    def pairwise(self) -> Array:
        """``[i, a, b]`` is the weight that prefers class a to b for sample i."""
        duels = self.duels
        counts_members = is_one_shared_weight(self.weights)
        return duels * (self.weights[0, 0] if counts_members else 1.0)

    @cached_read_only
    def duels(self) -> Array:
        """`pairwise`, but as unsigned counts of members if all weights are equal."""
        return duel_table(self.sort_keys, self.weights)

    @cached_read_only
    def weights(self) -> Array:
        """Each member's weight for each sample: shape (n_members, n_samples)."""
        weights = self._parts.storage.zero_absent_weights(self._parts.weights)
        first = weights[:1, :1]
        if (weights == first).all():  # kernels are faster on one broadcast number
            weights = first
        return np.broadcast_to(weights, self.shape[:2])

    @cached_read_only
    def total_weight(self) -> Array:
        """The weight cast for each sample: shape (n_samples, 1)."""
        total = self._parts.storage.total_weight(self._parts.weights)
        return np.full(self.shape[1], total)[:, None]

    @cached_read_only
    def samples(self) -> Array:
        """Each sample's id: from an index or a column, or else its position."""
        ids = self._parts.ids
        return np.arange(self.shape[1]) if ids is None else ids.values

    @cached_read_only
    def features(self) -> Any:
        """The samples as a matrix of numbers; None if there is no such matrix."""
        return self._parts.features()

    def total(self, values: Array) -> Array:
        """Add up values over the members, by weight.

        Parameters
        ----------
        values : ndarray of shape (n_members, n_samples, n_classes)
            What each ballot gives each class, such as `first_choices`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The weighted sums.
        """
        return weighted_sum(values, self.weights)

    def total_of(self, points: Points) -> Array:
        """Return ``total(points(self))``, faster if each ballot is scored on its own.

        `points` must ignore which member cast a ballot, and for which sample.
        """
        return self._parts.storage.total_of(points, self)

    def mean_of(self, points: Points) -> Array:
        """Return `total_of` divided by the total weight."""
        return self.total_of(points) / self.total_weight

    def take(self, samples: Index) -> "Ballots":
        """Return the ballots for some samples, given by positions, mask or slice."""
        parts = self._parts
        rows = as_index(samples, self.shape[1])
        # Weights have one column for each sample, or a single one for all.
        is_per_sample = parts.weights.shape[1] == self.shape[1]
        taken = parts._replace(
            storage=parts.storage.take(rows, axis=1),
            weights=parts.weights[:, rows] if is_per_sample else parts.weights,
            features=partial(take_features, parts.features, rows),
            ids=None if parts.ids is None else parts.ids.take(rows),
        )
        return Ballots(taken)

    def take_members(self, members: Index) -> "Ballots":
        """Return the ballots of some members, given by positions, mask or slice."""
        parts = self._parts
        kept = as_index(members, self.shape[0])
        taken = parts._replace(
            members=parts.members[kept],
            weights=parts.weights[kept],
            storage=parts.storage.take(kept, axis=0),
        )
        return Ballots(taken)

    def to_frame(self) -> Any:
        """Return each member's scores as a pandas frame, which `Ballots` reads back.

        Returns
        -------
        pandas.DataFrame
            A row for each member and sample, indexed by "member" and any ids, and a
            column for each class. Scores are NaN where a member is absent.
            The members' weights are not included.

        Examples
        --------
        >>> from skvote import Ballots
        >>> Ballots({"a": [0.75], "b": [0.5]}).to_frame().loc["a"].tolist()
        [0.25, 0.75]
        """
        pandas = import_extra("pandas", "pandas")
        n_members, n_samples, _ = self.shape
        # The index has a level for the members, and one for each column of the ids.
        names = [MEMBER_COLUMN]
        levels = [self.members.repeat(n_samples).tolist()]
        if (ids := non_default_ids(self._parts.ids)) is not None:
            for name, values in _id_columns(ids):
                names.append(name)
                levels.append(values * n_members)  # repeat the list for each member
        index_columns = pandas.DataFrame(dict(zip(names, levels, strict=True)))
        index = index_columns.set_index(names).index
        scores = np.where(self.weights[..., None] > 0, self.scores, np.nan)
        rows = scores.reshape(len(index), -1)
        return pandas.DataFrame(rows, index=index, columns=self.classes.tolist())

    def with_weights(self, weights: ArrayLike | None) -> "Ballots":
        """Return the same ballots with other weights, given as to `Ballots`."""
        return Ballots(_with_weights(self._parts, weights))

    def __repr__(self) -> str:
        ids = non_default_ids(self._parts.ids)
        matched_by = "position"
        if ids is not None:
            names = [repr(name) for name in ids.names if name is not None]
            matched_by = ", ".join(names) or "index"
        members = short_listing([repr(member) for member in self.members.tolist()])
        classes = short_listing([repr(label) for label in self.classes.tolist()])
        n_members, n_samples, n_classes = self.shape
        return (
            f"Ballots({n_members} members, {n_samples} samples, {n_classes} classes)\n"
            f"  members: {members}\n  classes: {classes}\n"
            f"  samples: matched by {matched_by}"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Ballots are read-only.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("Ballots are read-only.")

    def _state_to_store(self) -> State:
        return self._parts._asdict() | {"features": self.features}

    def _restore_state(self, state: State) -> None:
        features = state.pop("features")
        Ballots.__init__(self, BallotParts(**state, features=lambda: features))


def _id_columns(ids: Ids) -> list[tuple[Any, list[Any]]]:
    """Return the name and the values of each column that the ids are made of."""
    names = [f"id_{i}" if name is None else name for i, name in enumerate(ids.names)]
    # Ids of several columns are stored as one tuple per sample.
    columns = zip(*ids.values, strict=True) if len(names) > 1 else [ids.values]
    return list(zip(names, map(list, columns), strict=True))


def unchecked_ballots(scores: Array, classes: Any = None, names: Any = None) -> Ballots:
    """Return ballots from a tensor that skvote made itself, without checking it."""
    classes = np.arange(scores.shape[2]) if classes is None else classes
    storage = DenseStorage(np.array(scores, np.float64))
    return Ballots(new_ballot_parts(storage, classes, names))


def without_nan(parts: BallotParts) -> BallotParts:
    """Refuse NaN from a member who is present, and put 0 for an absent one's NaN."""
    storage = parts.storage
    lowest_score, _ = storage.score_range
    if not np.isnan(lowest_score):  # any NaN would have made the minimum NaN
        return parts
    is_nan = np.isnan(storage.scores)
    advice = "A member that did not vote needs weight 0."
    _refuse_invalid_scores(parts, is_nan, what="NaN scores", advice=advice)
    scores = np.where(is_nan, 0.0, storage.scores)
    # Also clean the values, such as margins, that rank in place of the scores.
    order = None if storage.order is None else np.where(is_nan, 0.0, storage.order)
    return parts._replace(storage=DenseStorage(scores, order))


def _with_features(parts: BallotParts, features: Any) -> BallotParts:
    """Attach a validated copy of `features`, if given, to the ballot parts."""
    if features is None:
        return parts
    matrix = check_array(
        features, accept_sparse="csr", ensure_all_finite="allow-nan", copy=True
    )
    n_samples = parts.storage.shape[1]
    if matrix.shape[0] != n_samples:
        raise ValueError(f"features must have one row per sample: {n_samples}.")
    return parts._replace(features=lambda: matrix)  # the field holds a getter


def _with_weights(parts: BallotParts, weights: Any) -> BallotParts:
    """Return the parts with new weights; 0 for blank ballots and unranked samples."""
    shape = parts.storage.shape
    # Rules pass arrays that are already in the ballots' order, so these need no ids.
    ids_to_align_by = None if isinstance(weights, np.ndarray) else parts.joined_by
    new_weights = aligned_member_weights(weights, parts.members, shape, ids_to_align_by)
    if parts.score_facts.have_blanks:  # a ballot of zeros is no vote
        new_weights = new_weights * parts.storage.scores.any(axis=2)
    n_classes = shape[2]
    if parts.score_facts.are_rankings and n_classes > 1:
        # An empty ranking scores all classes alike, so its range of scores is 0. With
        # one class that is true of every ranking, so the test would reject them all.
        is_ranked = (np.ptp(parts.storage.scores, axis=2) * new_weights).any(axis=0)
        if not is_ranked.all():  # a sample that nobody ranks gets no weight
            new_weights = new_weights * is_ranked
    return parts._replace(weights=new_weights)


def take_features(features: Callable[[], Any], rows: Index) -> Any:
    """Call `features` and return the given rows of its matrix, or None."""
    matrix = features()
    return None if matrix is None else matrix[rows]


def _refuse_invalid_scores(
    parts: BallotParts, is_invalid: Array, what: str, advice: str
) -> None:
    """Raise for the first score that `is_invalid` marks, if its member is present.

    The message says that the member gave `what`, and ends with `advice`.
    """
    faulty_cells = np.argwhere(is_invalid & (parts.weights > 0)[:, :, None])
    if len(faulty_cells):
        member, row, column = faulty_cells[0]
        where = f"for the class {parts.classes.tolist()[column]!r}"
        if parts.ids is not None:
            where += f" and the id {parts.ids.keys()[row]!r}"
        raise ValueError(
            f"The member {parts.members[member]!r} gave {what}, {where}. {advice}"
        )
