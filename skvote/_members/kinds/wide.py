"""A linear model on many sparse features, for rare categories and for words."""

import numpy as np
from numpy.random import RandomState
from scipy.optimize import minimize

from ..._utils.types import Array, Data
from .arrays import probabilities_of, targets_of
from .base import ForestMember, Sample
from .layout import Rows

# Ridge penalties, tried from the strongest until the held-out loss rises.
_PENALTIES = 30, 10, 3, 1, 0.3, 0.1, 0.03
_UNTESTED_PENALTY, _STEPS_EACH = 1.0, 20
# The most work, as non-zero cells times logits. A member takes fewer rows to meet it.
_MOST_WORK, _FEWEST_ROWS = 6e6, 500


class WideMember(ForestMember):
    """A logistic regression, whose penalty is chosen on its own fold."""

    kind, takes_folds = "wide", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Fit with decreasing ridge penalties, until the loss on `test` rises."""
        X = train.rows.wide
        targets = targets_of(train.truth, len(self.classes_))
        n_rows = max(
            _FEWEST_ROWS, int(_MOST_WORK * X.shape[0] / (1 + X.nnz * len(targets)))
        )
        rows = np.sort(rng.permutation(X.shape[0])[:n_rows])
        X, targets, weight = X[rows], targets[:, rows], train.weight[rows]
        solution = np.zeros((X.shape[1] + 1, len(targets)))
        best_loss = np.inf
        for penalty in _PENALTIES if len(test.truth) else [_UNTESTED_PENALTY]:
            solution = _improved(solution, X, targets, weight, penalty)
            loss = test.log_loss(_probabilities(solution, test.rows.wide))
            if loss > best_loss:
                break
            self.coef_, best_loss = solution, loss

    def probabilities(self, rows: Rows) -> Array:
        return _probabilities(self.coef_, rows.wide)


def _probabilities(coef: Array, X: Data) -> Array:
    """Apply `coef`, whose last row has the intercepts."""
    return probabilities_of((X @ coef[:-1] + coef[-1]).T)


def _improved(
    coef: Array, X: Data, targets: Array, weight: Array, penalty: float
) -> Array:
    """Return `coef` after a few L-BFGS steps on the ridge-penalised log loss.

    The last row of `coef` holds the intercepts.
    """
    transposed = X.T
    total_weight = weight.sum()
    # Precondition by centring and scaling, to even out the loss's curvature.
    means = transposed @ weight / total_weight
    variances = (transposed.power(2) @ weight - total_weight * means**2).clip(0)
    scale = (0.15 * np.r_[variances, total_weight] + penalty)[:, None] ** -0.5

    def as_coef(point: Array) -> Array:
        candidate = point.reshape(coef.shape) * scale
        candidate[-1] -= means @ candidate[:-1]
        return candidate

    def loss(point: Array) -> tuple[float, Array]:
        candidate = as_coef(point)
        support = _probabilities(candidate, X).T
        likelihood = (support[-len(targets) :] * targets).sum(axis=0)
        if len(targets) == 1:
            likelihood += support[0] * (1 - targets[0])
        residuals = ((support[-len(targets) :] - targets) * weight).T
        intercept_gradient = residuals.sum(axis=0)
        coef_gradient = (
            transposed @ residuals
            - means[:, None] * intercept_gradient
            + penalty * candidate[:-1]
        )
        value = penalty / 2 * (candidate[:-1] ** 2).sum() - weight @ np.log(likelihood)
        return value, (np.vstack([coef_gradient, intercept_gradient]) * scale).ravel()

    start = coef.copy()
    start[-1] += means @ coef[:-1]
    options = {"maxiter": _STEPS_EACH, "maxcor": 5, "ftol": 1e-5}
    result = minimize(
        loss, (start / scale).ravel(), method="L-BFGS-B", jac=True, options=options
    )
    return as_coef(result.x)
