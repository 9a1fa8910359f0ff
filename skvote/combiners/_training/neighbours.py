"""Find the training rows that lie nearest to a sample."""

from typing import Any

from scipy.sparse import issparse
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors

from ..._ballots import Ballots
from ..._utils.types import Array


class Neighbours:
    """Mixin for nearest-neighbour search. Missing values get their column's mean."""

    def _index_rows(self, points: Any, n_neighbors: int) -> None:
        """Fit the imputer and the nearest-neighbour index on the training rows."""
        self._imputer_ = SimpleImputer(keep_empty_features=True)
        self._index_ = NearestNeighbors(
            n_neighbors=min(n_neighbors, points.shape[0]),
            # A tree settles equal distances in the same way for any batch.
            algorithm="brute" if issparse(points) else "ball_tree",
        ).fit(self._imputer_.fit_transform(points))

    def _nearest(self, points: Any) -> Array:
        """Return training rows, nearest first: shape (n_samples, n_neighbors)."""
        points = self._imputer_.transform(points)
        if issparse(points) and self._index_.algorithm != "brute":
            points = points.toarray()
        return self._index_.kneighbors(points, return_distance=False)


def features_of(ballots: Ballots) -> Any:
    """Return the ballots' feature matrix X, or raise if they have none."""
    if ballots.features is None:
        raise ValueError(
            "The combiner was trained on numeric features, so it needs them now as "
            "well: pass Ballots(scores, features=X)."
        )
    return ballots.features
