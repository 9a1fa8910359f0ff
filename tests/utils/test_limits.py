"""What cannot fit or finish is refused first, and large evidence is sampled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.naive_bayes import GaussianNB

from skvote import Ballots, CascadeClassifier, ensemble_size_curve
from skvote._utils import limits
from skvote.combiners import Abstain, TrainedCombiner
from skvote.combiners._training import evidence
from tests.helpers import Spy, bag, both_estimators, calls_during, committee

RNG = np.random.RandomState(0)
y = np.arange(3000) % 10
X = RNG.normal(size=(10, 4))[y] + RNG.normal(0, 0.5, (3000, 4))


@pytest.mark.parametrize(
    "task",
    [
        lambda: bag(Spy(), 10**9).fit(X, y),
        lambda: bag(Spy(), max_samples=10**10).fit(X, y),
        lambda: committee(Spy(), cv=10**9, combiner="blend").fit(X, y),
        lambda: bag(Spy()).fit(np.zeros((30_000, 1)), np.arange(30_000)),
        lambda: committee(Spy()).fit(np.zeros((30_000, 1)), np.arange(30_000)),
        lambda: ensemble_size_curve(np.ones((17, 9, 2)), y=y[:9] % 2, n_draws=10**9),
        lambda: Ballots.from_rankings(np.arange(90_000).reshape(3, -1, 10).tolist()),
    ],
)
def test_it_is_refused_before_any_member_is_fitted(task):
    def refused():
        with pytest.raises(ValueError, match=r"limit of 8192 MiB.*set_config"):
            task()

    assert calls_during("n_fits", refused) == 0


def test_the_limit_can_be_lifted(monkeypatch):
    model = bag(GaussianNB()).fit(X, y)
    with pytest.raises(ValueError, match="ballots on 40,000,000 samples"):
        model.ballots(np.broadcast_to(X[0], (40_000_000, 4)))
    monkeypatch.setattr(limits, "_LIMIT_MIB", 1)
    with config_context(working_memory=1), pytest.raises(ValueError, match="=2"):
        model.ballots(X)
    with config_context(working_memory=2):
        assert model.ballots(X).shape == (5, 3000, 10)


def test_a_huge_number_that_needs_little_work_still_runs(iris):
    assert (
        ensemble_size_curve(bag().fit(*iris), *iris, n_draws=10**9).n_draws.sum() == 31
    )
    assert committee(cv=10**9).fit(*iris).score(*iris) > 0.9


@pytest.mark.parametrize("tiny", [1e-20, 5e-324])
def test_a_promise_that_no_data_can_keep(tiny):
    with pytest.warns(UserWarning, match="cannot certify"):
        bag(combiner=Abstain(max_error=tiny)).fit(X, y)
    with pytest.warns(UserWarning, match="rows to calibrate on"):
        CascadeClassifier(bag(), risk=tiny).fit(X, y)


@both_estimators
@pytest.mark.parametrize("combiner", ["blend", "auto", "selection"])
def test_a_sample_of_the_rows_teaches_nearly_as_well(make, combiner, monkeypatch):
    def fit():
        return make(Spy(), 5, combiner=combiner).fit(X[:2000], y[:2000])

    full = fit().score(X[2000:], y[2000:])
    monkeypatch.setattr(evidence, "_SAMPLE_BYTES", 100_000)
    assert calls_during("n_polled", fit) < 2500
    assert fit().score(X[2000:], y[2000:]) > full - 0.01


def test_other_combiners_get_every_row(monkeypatch):
    class Counter(TrainedCombiner):
        def learn(self, evidence):
            self.n_rows_ = len(evidence.truth)

    monkeypatch.setattr(evidence, "_SAMPLE_BYTES", 100_000)
    assert committee(combiner=Counter()).fit(X, y).combiner_.n_rows_ == 3000


def test_the_out_of_bag_score_still_covers_every_row(monkeypatch):
    full = bag(GaussianNB(), 17, combiner="blend", oob_score=True).fit(X, y)
    monkeypatch.setattr(evidence, "_SAMPLE_BYTES", 400_000)
    sampled = bag(GaussianNB(), 17, combiner="blend", oob_score=True).fit(X, y)
    assert sampled.oob_coverage_ == full.oob_coverage_
    assert_allclose(sampled.oob_score_, full.oob_score_, atol=0.01)
