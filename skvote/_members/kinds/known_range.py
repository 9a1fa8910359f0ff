"""Keep the members that compute with values from extrapolating."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from ..._utils.data import reproducible_subsample
from ..._utils.types import Array, Data

# A value this many range widths outside the range is "far", or "absurd". An absurd
# value is treated as missing.
FAR_MARGIN, ABSURD_MARGIN = 0.25, 20.0
# A far value is brought within this many standard errors of its estimate; or more, if
# the partners explain little of it.
_LEEWAY = 2.0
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
    partners: Array  # shape (n_features, n_partners)
    slopes: Array  # the same shape
    intercepts: Array
    leeway: Array  # how far from its estimate a value is plausible

    @classmethod
    def of(cls, X: Data, is_ignored: Array) -> Self:
        """Learn ranges and regressions from X; ignored features are fixed at 0."""
        low, high = (
            _as_row(end) * ~is_ignored for end in (X.min(axis=0), X.max(axis=0))
        )
        if issparse(X):
            return cls.between(low, high)
        sample = (
            X[reproducible_subsample(len(X), _MOST_ROWS)].astype(np.float64)
            * ~is_ignored
        )
        return cls(low, high, *_regressions(sample))

    @classmethod
    def between(cls, low: Array, high: Array) -> Self:
        """Return a range that only clips to [low, high], with no regressions."""
        no_partners = np.zeros((len(low), 0), np.intp)
        zeros = np.zeros(len(low))
        return cls(
            low,
            high,
            partners=no_partners,
            slopes=no_partners,
            intercepts=zeros,
            leeway=zeros,
        )

    @property
    def only_clips(self) -> bool:
        """Whether no feature has partners."""
        return not self.partners.size

    def limits(self, margin: float) -> tuple[Array, Array]:
        """Return the range, widened on each side by so many times its width."""
        extra = np.float32(margin) * (self.high - self.low)
        return self.low - extra, self.high + extra

    def __call__(self, X: Data) -> Data:
        """Return X clipped to the training range, with far outliers re-estimated.

        A far outlier is moved to within `leeway` of a linear estimate from its
        partners, the features most correlated with it. Sparse X is only clipped.
        """
        if issparse(X):
            X = X.tocsr(copy=True)
            X.data = X.data.clip(self.low[X.indices], self.high[X.indices])
            return X
        inside = np.minimum(np.maximum(X, self.low), self.high)
        if self.only_clips or (inside == X).all():
            return inside
        lowest, highest = self.limits(FAR_MARGIN)
        rows, features = np.nonzero(((lowest > X) | (highest < X)) & (lowest < highest))
        inside[rows, features] = 0  # so that outliers do not affect the estimates
        terms = inside[rows[:, None], self.partners[features]] * self.slopes[features]
        estimates = terms.sum(axis=1) + self.intercepts[features]
        values = X[rows, features]
        lowest, highest = (ends[features] for ends in self.limits(ABSURD_MARGIN))
        is_credible = (lowest <= values) & (values <= highest)
        leeway = self.leeway[features] * is_credible  # an absurd value gets none
        nearest = values.clip(estimates - leeway, estimates + leeway)
        inside[rows, features] = nearest.clip(self.low[features], self.high[features])
        return inside


def _as_row(values: Data) -> Array:
    return np.ravel(values.toarray() if issparse(values) else values)


def _regressions(sample: Array) -> tuple[Array, Array, Array, Array]:
    """Ridge-regress each feature on its partners, the most correlated features.

    Return the `partners`, `slopes`, `intercepts` and `leeway` of a `KnownRange`.
    """
    means, stds = sample.mean(axis=0), sample.std(axis=0).clip(1e-9)
    standardised = (sample - means) / stds
    features = np.arange(sample.shape[1])
    candidates = features[reproducible_subsample(len(features), _MOST_CANDIDATES)]
    correlations = standardised.T @ standardised[:, candidates] / len(sample)
    strengths = np.where(features[:, None] == candidates, -1, abs(correlations))
    n_partners = min(_N_PARTNERS, len(candidates) - 1)
    chosen = np.argsort(-strengths, axis=1, kind="stable")[:, :n_partners]
    partners = candidates[chosen]
    partner_correlations = correlations[partners[:, :, None], chosen[:, None, :]]
    target_correlations = np.take_along_axis(correlations, chosen, axis=1)[..., None]
    slopes = np.linalg.solve(
        partner_correlations + _RIDGE * np.eye(n_partners), target_correlations
    )[..., 0]
    r_squared = (slopes * target_correlations[..., 0]).sum(axis=1).clip(1e-9, 1)
    slopes *= stds[:, None] / stds[partners]
    errors = stds * np.sqrt(1 - r_squared)
    intercepts = means - (slopes * means[partners]).sum(axis=1)
    return partners, slopes, intercepts, _LEEWAY * errors / np.sqrt(r_squared)
