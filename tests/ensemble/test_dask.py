"""Fitting on a real cluster of worker processes, on this machine."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingCommitteeClassifier
from tests.helpers import TWO_BATCHES, both_estimators

# Dask closes some sockets only when they are collected.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def locating_tree():
    # A local class travels by value, so the workers need not import this module.
    class LocatingTree(DecisionTreeClassifier):
        def fit(self, X, y, fuse=None):
            self.pid_ = os.getpid()
            if fuse:
                time.sleep(0.2)
                try:
                    Path(fuse).unlink()
                except FileNotFoundError:
                    pass
                else:
                    os._exit(1)
            return super().fit(X, y)

    return LocatingTree(max_features=3)


@both_estimators
def test_workers_fit_the_members_and_results_equal_the_serial_run(make, client, digits):
    X, X_test, y, _ = digits
    X_test = np.resize(X_test, (TWO_BATCHES, 64))
    serial = make(locating_tree(), 6, combiner="naive_bayes").fit(X, y)
    with parallel_config("dask"):
        model = make(locating_tree(), 6, combiner="naive_bayes", n_jobs=-1).fit(X, y)
        support = model.predict_proba(X_test)
    assert {m.pid_ for m in model.estimators_} <= set(client.run(os.getpid).values())
    assert_array_equal(support, serial.predict_proba(X_test))


@both_estimators
def test_x_is_sent_once_per_worker_not_per_member(make, client, digits):
    sent = []

    class Counted(np.ndarray):
        def __reduce_ex__(self, protocol):
            sent.append(self.shape)
            return np.asarray(self).__reduce_ex__(protocol)

    def times_sent(n_members):
        sent.clear()
        with parallel_config("dask"):
            make(locating_tree(), n_members, n_jobs=-1).fit(
                digits[0].view(Counted), digits[2]
            )
        return len(sent)

    assert 0 < times_sent(24) == times_sent(2)


@both_estimators
def test_a_killed_worker_costs_only_time(make, client, digits, tmp_path):
    X, X_test, y, _ = digits
    fuse = tmp_path / "fuse"
    fuse.touch()
    client.wait_for_workers(2)
    with parallel_config("dask"):
        model = make(locating_tree(), 6, n_jobs=-1).fit(X, y, fuse=str(fuse))
    assert not fuse.exists()
    assert_array_equal(
        model.predict_proba(X_test),
        make(locating_tree(), 6).fit(X, y).predict_proba(X_test),
    )
    client.wait_for_workers(2)


def test_a_committee_keeps_its_work(client, iris, tmp_path):
    options = {"n_jobs": 2, "warm_start": True, "memory": tmp_path, "random_state": 0}
    grid = {"max_depth": [1, 2, 3]}
    model = VotingCommitteeClassifier.from_grid(
        DecisionTreeClassifier(), grid, **options
    )
    alone = clone(model).set_params(n_jobs=1, memory=None).fit(*iris)
    with parallel_config("dask"):
        first = model.fit(*iris).estimators_[0].estimators_[0]
        assert model.fit(*iris).estimators_[0].estimators_[0] is first
    assert_array_equal(model.predict_proba(iris[0]), alone.predict_proba(iris[0]))
