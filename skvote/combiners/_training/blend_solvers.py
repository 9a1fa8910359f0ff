"""The two small optimisations behind a blend, as plain functions on arrays."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from ..._utils.types import Array
from .statistics import TINY

# Ridge penalties, beside a log loss that is summed over the rows: they hold a fit
# on few rows near the unweighted mean, and fade as the rows grow in number.
_FACTOR_PENALTY = 4.0
_SLOPE_PENALTY = 8.0
_OFFSET_PENALTY = 6.0
# Keeps the log loss finite where no member gives the true class a chance.
_LIKELIHOOD_FLOOR = 1e-9


def fit_mixture(
    likelihood: Array, weights: Array, counts: Array, min_factor: float
) -> Array:
    """Return factors on the members' weights that minimise their mean's log loss.

    `likelihood` is each member's probability of the true class, and `weights` its
    weight: both (n_members, n_samples). `counts` is how many times each row counts.
    """
    n_members = len(weights)
    n_rows = counts.sum()
    weighted_likelihood = weights * (likelihood + _LIKELIHOOD_FLOOR)

    def penalised_loss(factors: Array) -> tuple[float, Array]:
        """Return the log loss plus penalties under these factors, and its gradient."""
        # On each row, the mixture gives the true class `true_mass / total_mass`.
        true_mass = factors @ weighted_likelihood + TINY
        total_mass = factors @ weights + TINY
        log_loss = counts @ np.log(total_mass / true_mass)
        gradient = weights @ (counts / total_mass)
        gradient -= weighted_likelihood @ (counts / true_mass)
        # Two quadratic penalties: one holds each factor near 1, and the other their
        # mean, since the log loss ignores their scale.
        deviation = factors - 1
        mean_deviation = factors.mean() - 1
        penalty_slope = _FACTOR_PENALTY * deviation + n_rows * mean_deviation
        penalty = (penalty_slope * deviation).mean() / 2
        return log_loss + penalty, gradient + penalty_slope / n_members

    ones = np.ones(n_members)
    # The second derivatives are taken to be about ``n_rows / n_members**2``.
    scale = ones * n_members / n_rows**0.5
    return _minimise(penalised_loss, ones, scale, lower_bounds=ones * min_factor)


def fit_softmax(terms: Array, truth: Array, counts: Array) -> tuple[Array, Array]:
    """Return the slopes and offsets that fit ``softmax(slopes @ terms + offsets)``.

    `terms` has shape (n_terms, n_classes, n_samples), and is overwritten. `truth` is
    each row's class, and `counts` how many times the row counts. A class without rows
    takes no part, and gets the offset 0: the fit would learn never to predict it.
    """
    is_seen = np.bincount(truth, counts, terms.shape[1]) > 0
    if is_seen.all():
        return _fit_softmax_on_seen_classes(terms, truth, counts)
    # Rows of the other classes count 0 times, so any valid index will do for them.
    index_among_seen = (is_seen.cumsum() - 1).clip(0)
    offsets = np.zeros(len(is_seen))
    slopes, offsets[is_seen] = _fit_softmax_on_seen_classes(
        terms[:, is_seen], index_among_seen[truth], counts
    )
    return slopes, offsets


def _fit_softmax_on_seen_classes(
    terms: Array, truth: Array, counts: Array
) -> tuple[Array, Array]:
    """Fit ``softmax(slopes @ terms + offsets)``, given that every class has rows.

    `terms` holds the inputs, (n_terms, n_classes, n_samples), and is overwritten.
    `truth` is each row's class, and `counts` its weight. Return a slope per term and an
    offset per class. No slope is negative, and a ridge penalty shrinks the fit towards
    the first term alone.
    """
    n_terms, n_classes, n_samples = terms.shape
    # A softmax ignores a shift, so make the true class's terms 0 on every row.
    terms -= terms[:, truth, np.arange(n_samples)][:, None]
    flat_terms = terms.reshape(n_terms, -1)
    class_sizes = np.bincount(truth, weights=counts, minlength=n_classes)
    # The parameters are the slopes, followed by the offsets.
    start = np.r_[1.0, np.zeros(n_terms + n_classes - 1)]
    penalties = np.repeat([_SLOPE_PENALTY, _OFFSET_PENALTY], [n_terms, n_classes])
    lower_bounds = np.repeat([0, -np.inf], [n_terms, n_classes])

    def penalised_loss(params: Array) -> tuple[float, Array]:
        """Return the log loss plus the ridge penalty, and its gradient."""
        log_loss, gradient = _softmax_loss(params, flat_terms, counts, class_sizes)
        penalty_gradient = penalties * (params - start)
        penalty = penalty_gradient @ (params - start) / 2
        return log_loss + penalty, gradient + penalty_gradient

    # A rough guess at the second derivatives; p * (1 - p) is at most a quarter.
    curvature = penalties + np.r_[np.full(n_terms, counts.sum()), class_sizes / 4]
    best = _minimise(penalised_loss, start, curvature**-0.5, lower_bounds)
    return best[:n_terms], best[n_terms:]


def _softmax_loss(
    params: Array, flat_terms: Array, counts: Array, class_sizes: Array
) -> tuple[float, Array]:
    """Return the log loss of ``softmax(slopes @ terms + offsets)``, and its gradient.

    `params` is the slopes, then the offsets. `flat_terms` has shape (n_terms, n_classes
    * n_samples), and is 0 for each row's true class, whose logit is thus its offset.
    `counts` are the rows' weights, and `class_sizes` their totals by class.
    """
    n_terms = len(flat_terms)
    slopes, offsets = params[:n_terms], params[n_terms:]
    logits = (slopes @ flat_terms).reshape(len(offsets), len(counts))
    logits += offsets[:, None]
    max_logit = logits.max(axis=0)
    logits -= max_logit
    # In place, for speed: the logits become each probability times its row's count.
    predicted = np.exp(logits, out=logits)
    normaliser = predicted.sum(axis=0)
    predicted *= counts / normaliser
    log_loss = counts @ (np.log(normaliser) + max_logit) - class_sizes @ offsets
    slope_gradient = flat_terms @ predicted.ravel()
    offset_gradient = predicted.sum(axis=1) - class_sizes
    return log_loss, np.r_[slope_gradient, offset_gradient]


def _minimise(
    loss: Callable[[Array], tuple[float, Array]],
    start: Array,
    scale: Array,
    lower_bounds: Array,
) -> Array:
    """Return the parameters that minimise `loss`, found by L-BFGS-B.

    `loss` returns its value and gradient. The solver sees the parameters divided by
    `scale`, so that the curvature is similar in every direction.
    """

    def scaled_loss(scaled_params: Array) -> tuple[float, Array]:
        value, gradient = loss(scaled_params * scale)
        return value, gradient * scale

    result = minimize(
        scaled_loss,
        start / scale,
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(lower_bounds / scale),
        options={"gtol": 1e-3, "ftol": 1e-10, "maxiter": 200, "maxcor": 20},
    )
    return result.x * scale
