"""What the members said, and the views of it that the rules count."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils import check_array, gen_batches

from ._arrays import (
    ascending_places,
    count_true,
    longer_axis_inside,
    rows_within,
    shares,
    take_samples,
)
from ._checks import check_weights
from ._labels import check_classes
from ._scores import read_labels, read_rankings, read_scores
from ._typing import Array, Index

T = TypeVar("T")
ALL = slice(None)
_PAIRWISE_BYTES = 16 * 2**20


class view(Generic[T]):
    """A read-only attribute that is computed on first use.

    `functools.cached_property` would do, but in Python 3.11 it holds one lock
    for all instances, and threads that count different rows would queue on it.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, ballots: Any, owner: type | None = None) -> T:
        if ballots is None:
            return self  # type: ignore[return-value]
        value = self.compute(ballots)
        ballots._set(**{self.compute.__name__: value})
        return value


class Ballots:
    """The scores that some members gave some classes, for some samples.

    Ballots are read-only. Equal scores on a ballot mean indifference.

    Parameters
    ----------
    scores : array-like of shape (n_members, n_samples, n_classes)
        Higher is better. Scores are used as given and need not sum to 1. A list
        of DataFrames, one per member, is aligned by column name; a class that a
        member has no column for comes last on its ballot, with confidence 0.
    classes : array-like of shape (n_classes,), default=None
        The label of each column. By default 0, 1, 2 and so on, or the sorted
        column names of the DataFrames.
    weights : array-like of shape (n_members,) or (n_members, n_samples), default=None
        Non-negative. A member with weight 0 is absent.
    features : array-like of shape (n_samples, n_features), default=None
        The samples themselves, in which `DynamicSelection` finds neighbours.

    Attributes
    ----------
    scores : ndarray of shape (n_members, n_samples, n_classes)
        The scores, as float64.
    classes : ndarray of shape (n_classes,)
        The labels.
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
    shape: tuple[int, int, int]
    features: Any
    _members: Array  # how error messages name each member
    _weights: Array  # one column, or one per sample

    # The scores counted in one go: small enough to stay in the processor's cache.
    _CHUNK_BYTES = 4 * 2**20
    # Stored per ballot, and so carried over to a part of the ballots.
    _PER_BALLOT: tuple[str, ...] = ("scores", "_order", "_places")

    def __init__(
        self,
        scores: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        features: Any = None,
    ) -> None:
        scores, order, classes = read_scores(scores, classes)
        n_members, n_samples, _ = scores.shape
        if features is not None:
            features = check_array(
                features, accept_sparse="csr", ensure_all_finite="allow-nan", copy=True
            )
            if features.shape[0] != n_samples:
                raise ValueError(f"features must have one row per sample: {n_samples}.")
        self._fill(
            scores,
            order,
            classes=check_classes(classes),
            features=features,
            _weights=weight_columns(weights, n_members, n_samples),
            _members=np.array([f"member {i}" for i in range(n_members)], dtype=object),
        )

    @classmethod
    def from_labels(
        cls,
        labels: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Make ballots from one predicted label per member and sample.

        Parameters
        ----------
        labels : array-like of shape (n_members, n_samples)
            Each member's predictions.
        classes : array-like of shape (n_classes,), default=None
            By default the labels that occur, sorted.
        weights : array-like, default=None
            As in `Ballots`.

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
        scores, classes = read_labels(labels, classes)
        return cls(scores, classes=classes, weights=weights)

    @classmethod
    def from_rankings(
        cls,
        rankings: Sequence[Any],
        *,
        classes: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Make ballots from lists of classes, best first.

        Parameters
        ----------
        rankings : nested sequences
            ``rankings[member][sample]`` lists labels; for a single election,
            ``rankings[member]`` may. Unlisted classes tie for last.
        classes : array-like of shape (n_classes,), default=None
            By default the labels that occur, sorted.
        weights : array-like, default=None
            As in `Ballots`.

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
        order, classes = read_rankings(rankings, classes)
        scores = shares(ascending_places(order) - 1.0)
        return cls(scores, classes=classes, weights=weights)

    @view
    def scores(self) -> Array:
        """Each member's score for each sample and class."""
        raise AttributeError("scores")  # stored at once, except by TabledBallots

    @view
    def weights(self) -> Array:
        """Each member's weight for each sample: shape (n_members, n_samples)."""
        return np.broadcast_to(self._weights, self.shape[:2])

    @view
    def total_weight(self) -> Array:
        """The weight cast for each sample: shape (n_samples, 1)."""
        return np.broadcast_to(self._weights.sum(axis=0)[:, None], (self.shape[1], 1))

    @view
    def confidences(self) -> Array:
        """`scores`, once they are known to be finite and not negative."""
        low, high = self._range
        if low >= 0 and high < np.inf:
            return self.scores
        unfit = (self.scores < 0) | (self.scores == np.inf)
        self._refuse(
            unfit,
            "a negative or infinite score, which is not a confidence. Give "
            "probabilities, or use a rule that needs only order, such as 'borda'",
        )
        return np.where(unfit, 0.0, self.scores)

    @view
    def first_choices(self) -> Array:
        """Each ballot's one vote, split equally over a shared first place."""
        top = self._keys == self._keys.max(axis=2, keepdims=True)
        return top * (1 / count_true(top, axis=2))[:, :, None]

    @view
    def ranks(self) -> Array:
        """Each class's mid-rank on each ballot; 1 is best."""
        return self.shape[2] + 0.5 - self._places / 2

    @view
    def pairwise(self) -> Array:
        """``[i, a, b]`` is the weight that prefers class a to b for sample i."""
        unit = self._weights[0, 0] if self._equally_weighted else 1.0
        return self._duels * unit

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
        if values.dtype == bool and self._equally_weighted:
            return count_true(values, axis=0) * self._weights[0, 0]
        return np.einsum("mn,mnc->nc", self.weights, values)

    def __repr__(self) -> str:
        return "Ballots({} members, {} samples, {} classes)".format(*self.shape)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Ballots are read-only.")

    @view
    def _order(self) -> Array:
        """What ranks the classes: the scores, unless finer values were stored."""
        return self.scores

    @view
    def _places(self) -> Array:
        return ascending_places(self._order)

    @view
    def _keys(self) -> Array:
        """The cheapest values that compare as the ranks do."""
        if "_places" in vars(self):
            return self._places
        return longer_axis_inside(self._order)

    @view
    def _duels(self) -> Array:
        """`pairwise`, but counted in small integers if the weights are all equal."""
        check_pairwise_fits(self.shape[2])
        keys = self._keys
        add_up = partial(count_true, axis=0) if self._equally_weighted else self.total
        rows = [add_up(keys[:, :, a, None] > keys).T for a in range(self.shape[2])]
        return np.stack(rows).transpose(2, 0, 1)

    @view
    def _range(self) -> tuple[float, float]:
        return self.scores.min(), self.scores.max()

    @view
    def _equally_weighted(self) -> bool:
        return bool((self._weights == self._weights[0, 0]).all())

    @view
    def _votes(self) -> Array:
        """The weight of each class's first choices."""
        return self._sum(first_choices)

    def _sum(self, points: "Points") -> Array:
        """Total what `points` gives for each ballot on its own."""
        return self.total(points(self))

    def _mean(self, points: "Points") -> Array:
        return self._sum(points) / self.total_weight

    def _votes_among(self, standing: Array) -> Array:
        """Count first choices again, among the classes still standing."""
        places = self._places * longer_axis_inside(standing[None])
        top = places == places.max(axis=2, keepdims=True)
        return np.einsum("mn,mnc->nc", self.weights / count_true(top, axis=2), top)

    def _margins(self, champion: Array, rivals: Index = ALL) -> Array:
        """Return by how much weight each sample's champion beats each rival."""
        own = self._keys[:, np.arange(self.shape[1]), champion]
        own, others = np.ascontiguousarray(own)[:, :, None], self._keys[:, :, rivals]
        return self.total(own > others) - self.total(own < others)

    def _set(self, **fields: Any) -> Self:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(fields)
        return self

    def _fill(self, scores: Array, order: Array | None, **fields: Any) -> Self:
        """Take over fresh arrays, and refuse NaN from a member who is present."""
        self._set(shape=scores.shape, **fields)
        low, high = scores.min(), scores.max()
        if np.isnan(low):
            missing = np.isnan(scores)
            self._refuse(missing, "NaN scores")
            scores = np.where(missing, 0.0, scores)
            order = order if order is None else np.where(missing, 0.0, order)
        else:
            self._set(_range=(low, high))
        if order is not None:
            self._set(_order=order)
        return self._set(scores=scores)

    def _refuse(self, faults: Array, what: str) -> None:
        guilty = (faults.any(axis=2) & (self.weights > 0)).any(axis=1)
        if guilty.any():
            raise ValueError(f"The {self._members[guilty.argmax()]} gave {what}.")

    def _like(self, **fields: Any) -> Self:
        """Return ballots of this kind that have no scores yet."""
        shared = ("shape", "classes", "features", "_members", "_weights")
        kept = {name: vars(self)[name] for name in shared}
        return object.__new__(type(self))._set(**(kept | fields))

    def _stored(self) -> dict[str, Array]:
        stored = {k: vars(self)[k] for k in self._PER_BALLOT if k in vars(self)}
        if stored.get("_order") is stored.get("scores"):
            stored.pop("_order", None)
        return stored

    def _ranked(self) -> Self:
        """Rank every ballot now, so that parts taken later need not."""
        if "_places" not in self._PER_BALLOT:
            return self
        ranked = np.concatenate([chunk._places for chunk in self._chunks()], axis=1)
        return self._set(_places=longer_axis_inside(ranked))

    def _merged(self) -> Self:
        """Return ballots that count the same, with fewer members if that is cheap."""
        return self

    def _reweighted(self, weights: Array) -> Self:
        return self._like(_weights=weights, **self._stored())

    def _take(self, samples: Index) -> Self:
        """Return the ballots for some samples."""
        stored = {k: take_samples(a, samples) for k, a in self._stored().items()}
        per_sample = self._weights.shape[1] > 1
        return self._like(
            shape=(*next(iter(stored.values())).shape[:2], self.shape[2]),
            features=None if self.features is None else self.features[samples],
            _weights=self._weights[:, samples] if per_sample else self._weights,
            **stored,
        )

    def _take_members(self, members: Index) -> Self:
        """Return the ballots of some members."""
        names = self._members[members]
        return self._like(
            shape=(len(names), *self.shape[1:]),
            _members=names,
            _weights=self._weights[members],
            **{name: array[members] for name, array in self._stored().items()},
        )

    def _chunks(self) -> Iterator[Self]:
        """Split the samples into runs that are quick and small to count."""
        n_members, n_samples, n_classes = self.shape
        size = min(
            rows_within(self._CHUNK_BYTES, 8 * n_members * n_classes),
            rows_within(_PAIRWISE_BYTES, 8 * n_classes**2),
        )
        if size >= n_samples:
            return iter([self])
        return map(self._take, gen_batches(n_samples, size))


Points = Callable[[Ballots], Array]


def first_choices(ballots: Ballots) -> Array:
    """Give each ballot's vote to its first choice."""
    return ballots.first_choices


def confidences(ballots: Ballots) -> Array:
    """Give each class its confidence."""
    return ballots.confidences


def places(ballots: Ballots) -> Array:
    """Give each class twice its Borda points, plus one."""
    return ballots._places


def weight_columns(weights: ArrayLike | None, n_members: int, n_samples: int) -> Array:
    """Return members' weights as one column, or as one per sample."""
    if weights is None:
        return np.ones((n_members, 1))
    checked = check_weights(weights, "weights", (n_members,), (n_members, n_samples))
    return checked.reshape(n_members, -1)


def check_pairwise_fits(n_classes: int) -> None:
    """Refuse a table of duels that is too large even for one sample."""
    needed, limit = 8 * n_classes**2 / 2**20, get_config()["working_memory"]
    if needed > limit:
        raise ValueError(
            f"One sample's pairwise table for {n_classes} classes takes "
            f"{needed:.3g} MiB, more than scikit-learn's working_memory of {limit} "
            "MiB. Use a rule that needs no such table, like 'borda' or 'sum', or "
            "raise the limit with sklearn.set_config."
        )


def join(parts: Sequence[Ballots], axis: int) -> Ballots:
    """Join ballots of more members (axis 0) or of more samples (axis 1)."""
    first = parts[0]
    if len(parts) == 1:
        return first
    names = {name for part in parts for name in part._stored()} - {"_places"}
    fields = {
        name: np.concatenate([getattr(part, name) for part in parts], axis=axis)
        for name in names
    }
    shape = (*next(iter(fields.values())).shape[:2], first.shape[2])
    if axis == 0:
        for name in ("_members", "_weights"):
            fields[name] = np.concatenate([getattr(part, name) for part in parts])
    else:
        fields["_weights"] = np.hstack([part.weights for part in parts])
    return first._like(shape=shape, features=None, **fields)
