"""Find the training rows that lie nearest to a sample."""

from scipy.sparse import issparse
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors

from ..._ballots import Ballots
from ..._utils.types import Array, Data


class Neighbours:
    """Mixin for nearest-neighbour search. Missing values get their column's mean."""

    def _index_rows(self, coordinates: Data, n_neighbors: int) -> None:
        """Fit the imputer and the nearest-neighbour index on the training rows."""
        self._imputer_ = SimpleImputer(keep_empty_features=True)
        self._index_ = NearestNeighbors(
            n_neighbors=min(n_neighbors, coordinates.shape[0]),
            # A tree breaks ties in distance in the same way for any batch.
            algorithm="brute" if issparse(coordinates) else "ball_tree",
        ).fit(self._imputer_.fit_transform(coordinates))

    def _nearest(self, coordinates: Data) -> Array:
        """Return training rows, nearest first: shape (n_samples, n_neighbors)."""
        coordinates = self._imputer_.transform(coordinates)
        if issparse(coordinates) and self._index_.algorithm != "brute":
            coordinates = coordinates.toarray()  # a tree takes only dense rows
        return self._index_.kneighbors(coordinates, return_distance=False)


def features_of(ballots: Ballots) -> Data:
    """Return the ballots' feature matrix X, or raise if they have none."""
    if ballots.features is None:
        raise ValueError(
            "The combiner was trained on numeric features, so it needs them now as "
            "well: pass Ballots(scores, features=X)."
        )
    return ballots.features
