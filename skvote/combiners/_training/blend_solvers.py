"""The two small optimisations behind a blend, as plain functions on arrays."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from ..._utils.types import Array

# Ridge penalties, beside a log loss that is summed over the rows: they hold a fit
# on few rows near the plain mean, and fade as the rows grow in number.
_PULL_ON_SHARES = 4.0
_PULL_ON_SLOPES = 8.0
_PULL_ON_OFFSETS = 6.0


def fit_mixture(
    likelihood: Array, weights: Array, counts: Array, least: float
) -> Array:
    """Return the factors on the members' weights that give the lowest log loss.

    `likelihood` is each member's probability of the true class, and `weights` its
    weight: both (n_members, n_samples). No factor falls below `least`.
    """
    n_members = len(weights)
    n_rows = counts.sum()
    weighted_likelihood = weights * (likelihood + 1e-9)

    def loss(factors: Array) -> tuple[float, Array]:
        true_class_mass = factors @ weighted_likelihood + 1e-300
        total = factors @ weights + 1e-300
        # Two penalties: a ridge pulls each factor towards 1, and another holds their
        # mean near 1, since the log loss ignores their scale.
        penalty_gradient = _PULL_ON_SHARES * (factors - 1) + n_rows * (
            factors.mean() - 1
        )
        value = (
            counts @ np.log(total / true_class_mass)
            + (penalty_gradient * (factors - 1)).mean() / 2
        )
        gradient = weights @ (counts / total) - weighted_likelihood @ (
            counts / true_class_mass
        )
        return value, gradient + penalty_gradient / n_members

    ones = np.ones(n_members)
    step = ones * n_members / n_rows**0.5
    return _minimise(loss, start=ones, step=step, low=ones * least)


def fit_softmax(terms: Array, truth: Array, counts: Array) -> tuple[Array, Array]:
    """Fit ``softmax(slopes @ terms + offsets)``, with no slope below zero.

    `terms` has shape (n_terms, n_classes, n_samples), and is overwritten. The
    penalty pulls towards the first term alone. A class without rows takes no part, and
    gets the offset 0: the fit would otherwise learn never to predict it.
    """
    is_seen = np.bincount(truth, counts, terms.shape[1]) > 0
    if not is_seen.all():
        offsets = np.zeros(len(is_seen))
        among_seen = (is_seen.cumsum() - 1).clip(0)[truth]
        slopes, offsets[is_seen] = fit_softmax(terms[:, is_seen], among_seen, counts)
        return slopes, offsets
    n_terms, n_classes, n_samples = terms.shape
    terms -= terms[:, truth, np.arange(n_samples)][:, None]  # the truth's logit is 0
    flat = terms.reshape(n_terms, -1)
    class_sizes = np.bincount(truth, weights=counts, minlength=n_classes)
    start = np.r_[1.0, np.zeros(n_terms + n_classes - 1)]
    strength = np.repeat([_PULL_ON_SLOPES, _PULL_ON_OFFSETS], [n_terms, n_classes])

    def loss(point: Array) -> tuple[float, Array]:
        slopes, offsets = point[:n_terms], point[n_terms:]
        logits = (slopes @ flat).reshape(n_classes, n_samples)
        logits += offsets[:, None]
        max_logit = logits.max(axis=0)
        logits -= max_logit
        odds = np.exp(logits, out=logits)
        total = odds.sum(axis=0)
        odds *= counts / total
        penalty_gradient = strength * (point - start)
        value = counts @ (np.log(total) + max_logit) - class_sizes @ offsets
        gradient = np.r_[flat @ odds.ravel(), odds.sum(axis=1) - class_sizes]
        return value + penalty_gradient @ (
            point - start
        ) / 2, gradient + penalty_gradient

    step = (strength + np.r_[np.full(n_terms, counts.sum()), class_sizes / 4]) ** -0.5
    lower_bounds = np.repeat([0, -np.inf], [n_terms, n_classes])
    best = _minimise(loss, start, step, lower_bounds)
    return best[:n_terms], best[n_terms:]


def _minimise(
    loss: Callable[[Array], tuple[float, Array]], start: Array, step: Array, low: Array
) -> Array:
    """Minimise `loss` by L-BFGS-B, subject to the lower bounds `low`.

    `loss` returns its value and gradient. The variables are divided by `step`, so that
    the curvature is similar in every direction.
    """

    def scaled(point: Array) -> tuple[float, Array]:
        value, gradient = loss(point * step)
        return value, gradient * step

    options = {"gtol": 1e-3, "ftol": 1e-10, "maxiter": 200, "maxcor": 20}
    result = minimize(
        scaled,
        start / step,
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(low / step),
        options=options,
    )
    return result.x * step
