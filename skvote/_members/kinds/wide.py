"""A linear model on many sparse features, for rare categories and for words."""

import numpy as np
from numpy.random import RandomState
from scipy.optimize import minimize

from ..._utils.types import Array, Data
from .arrays import logits_to_probabilities, one_hot_targets
from .base import ForestMember, Sample
from .layout import Rows

# Ridge penalties, tried from the strongest until the held-out loss rises.
_PENALTIES = 30, 10, 3, 1, 0.3, 0.1, 0.03
_DEFAULT_PENALTY = 1.0  # without held-out rows
# A few steps are enough, since each penalty starts from the solution for the last.
_LBFGS_OPTIONS = {"maxiter": 20, "maxcor": 5, "ftol": 1e-5}
# A typical p * (1 - p), which is the log loss's second derivative by a logit.
_TYPICAL_CURVATURE = 0.15
# The most work, as non-zero cells times logits. A member takes fewer rows to meet it.
_MOST_WORK, _FEWEST_ROWS = 6e6, 500


class WideMember(ForestMember):
    """A logistic regression, whose penalty is chosen on its own fold."""

    kind, takes_folds = "wide", True

    def learn(self, train: Sample, test: Sample, rng: RandomState) -> None:
        """Fit with decreasing ridge penalties, until the loss on `test` rises."""
        X = train.rows.wide
        targets = one_hot_targets(train.truth, len(self.classes_))  # (n_logits, n_rows)
        n_logits = len(targets)
        rows = _draw_affordable_rows(X, n_logits, rng)
        X, targets, weight = X[rows], targets[:, rows], train.weight[rows]
        penalties = _PENALTIES if len(test.truth) else [_DEFAULT_PENALTY]
        coef = np.zeros((X.shape[1] + 1, n_logits))  # the last row: intercepts
        best_loss = np.inf
        for penalty in penalties:
            coef = _refine_coef(coef, X, targets, weight, penalty)
            loss = test.log_loss(_probabilities(coef, test.rows.wide))
            if loss > best_loss:
                break
            self.coef_, best_loss = coef, loss

    def probabilities(self, rows: Rows) -> Array:
        return _probabilities(self.coef_, rows.wide)


def _draw_affordable_rows(X: Data, n_logits: int, rng: RandomState) -> Array:
    """Draw as many rows of the sparse X as the limit on a member's work allows."""
    work_for_all_rows = 1 + X.nnz * n_logits  # the 1 avoids dividing by 0
    n_affordable = int(_MOST_WORK * X.shape[0] / work_for_all_rows)
    n_rows = max(_FEWEST_ROWS, n_affordable)
    return np.sort(rng.permutation(X.shape[0])[:n_rows])


def _probabilities(coef: Array, X: Data) -> Array:
    """Return a logistic regression's probabilities; `coef[-1]` has its intercepts."""
    return logits_to_probabilities((X @ coef[:-1] + coef[-1]).T)


def _refine_coef(
    coef: Array, X: Data, targets: Array, weight: Array, penalty: float
) -> Array:
    """Return `coef` after a few L-BFGS steps on the ridge-penalised log loss.

    `coef` has shape (n_features + 1, n_logits), with the intercepts in its last row.
    X is sparse, and the one-hot `targets` have shape (n_logits, n_rows).
    """
    objective = _PenalisedLogLoss(X, targets, weight, penalty)
    result = minimize(
        objective.value_and_gradient,
        objective.coef_to_point(coef),
        method="L-BFGS-B",
        jac=True,
        options=_LBFGS_OPTIONS,
    )
    return objective.point_to_coef(result.x)


class _PenalisedLogLoss:
    """A logistic regression's objective, preconditioned for the optimiser.

    The optimiser moves a "point": the flattened coefficients that the features would
    have if they were centred and scaled. That evens out the loss's curvature, while X
    itself stays sparse.
    """

    def __init__(self, X: Data, targets: Array, weight: Array, penalty: float) -> None:
        """Compute each feature's mean, and the scale that evens out its curvature.

        X is sparse, and the one-hot `targets` have shape (n_logits, n_rows).
        """
        self.X, self.X_transposed = X, X.T
        self.targets, self.weight, self.penalty = targets, weight, penalty
        total_weight = weight.sum()
        self.means = self.X_transposed @ weight / total_weight
        sums_of_squares = self.X_transposed.power(2) @ weight
        scatter = (sums_of_squares - total_weight * self.means**2).clip(0)
        # The loss's approximate second derivative by each feature, then the intercept.
        curvature = _TYPICAL_CURVATURE * np.r_[scatter, total_weight] + penalty
        self.scale = curvature[:, None] ** -0.5

    def coef_to_point(self, coef: Array) -> Array:
        """Return the optimiser's flat point for these coefficients and intercepts."""
        centred = coef.copy()
        centred[-1] += self.means @ coef[:-1]
        return (centred / self.scale).ravel()

    def point_to_coef(self, point: Array) -> Array:
        """Return the coefficients at `point`, with the intercepts in the last row."""
        coef = point.reshape(len(self.scale), -1) * self.scale
        coef[-1] -= self.means @ coef[:-1]
        return coef

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        """Return the penalised log loss and its gradient at the optimiser's `point`."""
        coef = self.point_to_coef(point)
        slopes, targets = coef[:-1], self.targets
        probabilities = _probabilities(coef, self.X).T  # shape (n_classes, n_rows)
        # `targets` is one-hot, of that shape; of two classes, it has only the second.
        predicted = probabilities[-len(targets) :]
        likelihood = (predicted * targets).sum(axis=0)  # of each row's true class
        if len(targets) == 1:
            likelihood += probabilities[0] * (1 - targets[0])
        value = self.penalty / 2 * (slopes**2).sum() - self.weight @ np.log(likelihood)

        residuals = ((predicted - targets) * self.weight).T
        intercept_gradient = residuals.sum(axis=0)
        slope_gradient = (
            self.X_transposed @ residuals
            - self.means[:, None] * intercept_gradient  # as if X were centred
            + self.penalty * slopes
        )
        # The point is in units of `scale`, so the chain rule multiplies by it.
        gradient = np.vstack([slope_gradient, intercept_gradient]) * self.scale
        return value, gradient.ravel()
