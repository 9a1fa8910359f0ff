"""The blend's solvers reach the optimum of their objectives, written out plainly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from scipy.special import log_softmax, softmax

from skvote.combiners._training import blend_solvers
from skvote.combiners._training.blend_solvers import fit_mixture, fit_softmax
from skvote.combiners._training.calibration import Calibration


def mixture_problem():
    rng = np.random.RandomState(0)
    likelihood = rng.rand(3, 40) * np.array([[1], [0.8], [0.05]])
    return likelihood, rng.rand(3, 40) + 0.2, rng.randint(4, size=40).astype(float)


def softmax_problem():
    rng = np.random.RandomState(0)
    truth = rng.choice(3, size=60, p=[0.6, 0.3, 0.1])
    # Two terms point to the true class, and the last away from it.
    terms = rng.randn(3, 3, 60) + np.multiply.outer([0.5, 1, -1], np.eye(3)[:, truth])
    return terms, truth, rng.randint(4, size=60).astype(float)


def optimum(objective, start, lowest):
    bounds = [(low, None) for low in lowest]
    return minimize(objective, start, method="SLSQP", bounds=bounds, tol=1e-10).x


@pytest.mark.parametrize("min_factor", [0.01, 0.6])
def test_the_mixture_minimises_its_penalised_log_loss(min_factor):
    likelihood, weights, counts = mixture_problem()

    def objective(factors):
        mixed = np.average(likelihood, axis=0, weights=factors[:, None] * weights)
        ridge = blend_solvers._FACTOR_PENALTY * np.mean((factors - 1) ** 2)
        anchor = counts.sum() * (factors.mean() - 1) ** 2
        return -counts @ np.log(mixed) + (ridge + anchor) / 2

    expected = optimum(objective, np.ones(3), [min_factor] * 3)
    found = fit_mixture(likelihood, weights, counts, min_factor)
    assert_allclose(found, expected, atol=2e-3)


def test_rows_without_a_voter_or_a_chance_leave_equal_members_equal():
    likelihood = np.array([[0.7, 0, 0.5]] * 2)
    weights = np.array([[1.0, 1, 0]] * 2)
    assert_allclose(fit_mixture(likelihood, weights, np.ones(3), 0.01), 1, atol=1e-3)


def test_the_softmax_minimises_its_penalised_log_loss_with_no_negative_slope():
    terms, truth, counts = softmax_problem()

    def objective(params):
        slopes, offsets = params[:3], params[3:]
        log_p = log_softmax(np.einsum("t,tcn->nc", slopes, terms) + offsets, axis=1)
        ridge = blend_solvers._SLOPE_PENALTY * np.sum((slopes - [1, 0, 0]) ** 2)
        ridge += blend_solvers._OFFSET_PENALTY * np.sum(offsets**2)
        return -counts @ log_p[np.arange(60), truth] + ridge / 2

    expected = optimum(objective, np.zeros(6), [0, 0, 0, None, None, None])
    slopes, offsets = fit_softmax(terms.copy(), truth, counts)
    assert_allclose(np.r_[slopes, offsets], expected, atol=2e-3)
    assert slopes[2] == 0


@pytest.mark.parametrize("unseen", [0, 1, 3])
def test_a_class_whose_rows_do_not_count_takes_no_part(unseen):
    terms, truth, counts = softmax_problem()
    wide_truth = np.where(counts == 0, unseen, truth + (truth >= unseen))
    found = fit_softmax(np.insert(terms, unseen, 5, axis=1), wide_truth, counts)
    slopes, offsets = fit_softmax(terms, truth, counts)
    assert_allclose(found[0], slopes, atol=1e-6)
    assert_allclose(found[1], np.insert(offsets, unseen, 0), atol=1e-6)


def test_the_optimiser_gets_the_gradient_of_the_loss_that_it_gets(monkeypatch):
    problems = []

    def recording_minimize(loss, start, **options):
        problems.append((loss, start))
        return minimize(loss, start, **options)

    monkeypatch.setattr(blend_solvers, "minimize", recording_minimize)
    fit_mixture(*mixture_problem(), 0.01)
    fit_softmax(*softmax_problem())
    assert len(problems) == 2
    for loss, start in problems:
        point = start + np.linspace(0.5, 3, len(start))
        slope = approx_fprime(point, lambda x, loss=loss: loss(x)[0], 1e-6)
        assert_allclose(loss(point)[1], slope, atol=1e-4)


def test_calibration_undoes_overconfidence_and_a_bias():
    rng = np.random.RandomState(0)
    logits = 0.7 * rng.randn(4000, 3)
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    support = softmax(2 * logits + [1, 0, -1], axis=1)
    calibrated = Calibration.fit(support, truth, np.ones(4000))(support)
    assert np.abs(calibrated - softmax(logits, axis=1)).mean() < 0.015
