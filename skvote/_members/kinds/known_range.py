"""Keep the members that compute with values from extrapolating."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from ..._utils.data import reproducible_subsample
from ..._utils.types import Array, Data

# A value this many range widths outside the range is a "far" outlier, or an "absurd"
# one. An absurd value is treated as missing: it is replaced with its estimate.
FAR_MARGIN, ABSURD_MARGIN = 0.25, 20.0
# A far value is brought within this many standard errors of its estimate; or more, if
# the partners explain little of it.
_N_STANDARD_ERRORS = 2.0
_N_PARTNERS, _RIDGE = 4, 1e-3
# These bound the search for partners, however large X is.
_MOST_ROWS, _MOST_CANDIDATES = 2000, 512


class KnownRange(NamedTuple):
    """The values that each feature had in training, and how to estimate it.

    A value outside becomes the nearest known one. Beside correlated features, that may
    still be an outlier. So a far value becomes the nearest that is plausible, given the
    few features that it is most correlated with: its partners.
    """

    low: Array
    high: Array
    # Each feature's linear regression on its partners.
    partners: Array  # feature indices, of shape (n_features, n_partners)
    slopes: Array  # the same shape
    intercepts: Array
    leeway: Array  # how far from its estimate a value is plausible

    @classmethod
    def fit(cls, X: Data, is_ignored: Array) -> Self:
        """Learn each feature's range and, if X is dense, a regression to estimate it.

        A feature in the mask `is_ignored` is taken as all 0, so its range is [0, 0].
        """
        low = _as_flat_array(X.min(axis=0)) * ~is_ignored
        high = _as_flat_array(X.max(axis=0)) * ~is_ignored
        if issparse(X):
            return cls.clipping_to(low, high)
        rows = reproducible_subsample(len(X), _MOST_ROWS)
        sample = X[rows].astype(np.float64) * ~is_ignored
        means = sample.mean(axis=0)
        stds = sample.std(axis=0).clip(1e-9)  # avoid dividing by a constant feature's 0
        partners, slopes, r_squared = _regress_on_partners((sample - means) / stds)
        slopes *= stds[:, None] / stds[partners]  # undo the standardisation
        intercepts = means - (slopes * means[partners]).sum(axis=1)
        standard_errors = stds * np.sqrt(1 - r_squared)
        # The less the partners explain, the further a value may be from its estimate.
        leeway = _N_STANDARD_ERRORS * standard_errors / np.sqrt(r_squared)
        return cls(low, high, partners, slopes, intercepts, leeway)

    @classmethod
    def clipping_to(cls, low: Array, high: Array) -> Self:
        """Return a range that only clips to [low, high], with no regressions."""
        empty = np.zeros((len(low), 0), np.intp)  # shape (n_features, n_partners)
        zeros = np.zeros(len(low))
        return cls(
            low, high, partners=empty, slopes=empty, intercepts=zeros, leeway=zeros
        )

    @property
    def only_clips(self) -> bool:
        """Whether no feature has partners."""
        return not self.partners.size

    def limits(self, margin: float) -> tuple[Array, Array]:
        """Return the range, widened on each side by `margin` times its width."""
        extra = np.float32(margin) * (self.high - self.low)
        return self.low - extra, self.high + extra

    def __call__(self, X: Data) -> Data:
        """Return X clipped to the training range, with far outliers re-estimated.

        Sparse X is only clipped.
        """
        if issparse(X):
            X = X.tocsr(copy=True)
            X.data = X.data.clip(self.low[X.indices], self.high[X.indices])
            return X
        clipped = np.minimum(np.maximum(X, self.low), self.high)
        if not self.only_clips and (clipped != X).any():
            self._replace_far_outliers(X, clipped)
        return clipped

    def _replace_far_outliers(self, X: Array, clipped: Array) -> None:
        """Overwrite `clipped` with a plausible value wherever X is far out of range.

        The value is estimated from the same row's correlated features, its `partners`.
        """
        lowest, highest = self.limits(FAR_MARGIN)
        is_varying = lowest < highest  # clipping has settled a constant feature
        rows, features = np.nonzero(((lowest > X) | (highest < X)) & is_varying)
        clipped[rows, features] = 0  # so that outliers do not affect the estimates
        # From here on, the arrays have one row for each outlier.
        terms = clipped[rows[:, None], self.partners[features]] * self.slopes[features]
        estimates = terms.sum(axis=1) + self.intercepts[features]
        outliers = X[rows, features]
        clipped[rows, features] = self._nearest_plausible(outliers, features, estimates)

    def _nearest_plausible(
        self, outliers: Array, features: Array, estimates: Array
    ) -> Array:
        """Move each outlier to within `leeway` of its estimate, and then into range.

        `features` says which feature each outlier is a value of. An outlier beyond
        `ABSURD_MARGIN` says nothing about the true value, so it becomes its estimate.
        """
        lowest, highest = self.limits(ABSURD_MARGIN)
        is_credible = (lowest[features] <= outliers) & (outliers <= highest[features])
        leeway = self.leeway[features] * is_credible
        nearest = outliers.clip(estimates - leeway, estimates + leeway)
        return nearest.clip(self.low[features], self.high[features])


def _as_flat_array(values: Data) -> Array:
    return np.ravel(values.toarray() if issparse(values) else values)


class _Regressions(NamedTuple):
    """One linear regression for each standardised feature, on a few other features."""

    partners: Array  # those other features, of shape (n_features, n_partners)
    slopes: Array  # the same shape
    r_squared: Array


def _regress_on_partners(standardised: Array) -> _Regressions:
    """Ridge-regress each feature on its partners, the most correlated other features.

    `standardised` has shape (n_rows, n_features), with means 0 and variances 1.
    """
    n_rows, n_features = standardised.shape
    features = np.arange(n_features)
    candidates = features[reproducible_subsample(n_features, _MOST_CANDIDATES)]
    # Shape (n_features, n_candidates).
    correlations = standardised.T @ standardised[:, candidates] / n_rows
    is_itself = features[:, None] == candidates
    strengths = np.where(is_itself, -1, abs(correlations))
    n_partners = min(_N_PARTNERS, len(candidates) - 1)
    # Positions in `candidates`, of shape (n_features, n_partners).
    strongest = np.argsort(-strengths, axis=1, kind="stable")[:, :n_partners]
    partners = candidates[strongest]

    # Solve all features' normal equations at once.
    among_partners = correlations[partners[:, :, None], strongest[:, None, :]]
    with_partners = np.take_along_axis(correlations, strongest, axis=1)
    penalised = among_partners + _RIDGE * np.eye(n_partners)
    slopes = np.linalg.solve(penalised, with_partners[..., None])[..., 0]
    # The floor lets the caller divide by it.
    r_squared = (slopes * with_partners).sum(axis=1).clip(1e-9, 1)
    return _Regressions(partners, slopes, r_squared)
