"""Nothing that was fitted for other data or settings is used again."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skvote import vote
from tests.helpers import (
    Spy,
    bag,
    calls_during,
    committee,
)

pytestmark = pytest.mark.usefixtures("installed_tests")
BIG = 2**60


class Blind(Spy):
    def fit(self, X, y):
        return super().fit(np.eye(len(y)), y)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        [
            pd.DataFrame({"a": pd.Categorical(list("xyz"), ordered=o)})
            for o in (False, True)
        ],
        [pl.DataFrame({"a": [1.0, gap, 2.0]}) for gap in (None, np.nan)],
        [pd.DataFrame({"a": pd.array([n, None, 1], "Int64")}) for n in (BIG, BIG + 1)],
        [pl.DataFrame({"a": [n, None, 1]}) for n in (BIG, BIG + 1)],
        [np.ma.array(np.eye(3), mask=np.eye(3) == k) for k in (0, 1)],
    ],
    ids=["ordered", "null", "Int64", "polars integers", "mask"],
)
def test_data_that_differs_subtly_misses_the_cache(first, second, tmp_path):
    model = bag(Blind(), 1, memory=tmp_path)
    fits = [
        calls_during("n_fits", lambda X=X: model.fit(X, [0, 1, 0]))
        for X in (first, second, deepcopy(second))
    ]
    assert fits == [1, 1, 0]


@pytest.mark.parametrize(
    "name", ["max_features", "max_samples", "estimator__max_features"]
)
def test_a_warm_start_tells_a_count_from_a_share(name, iris):
    model = bag(DecisionTreeClassifier(), warm_start=True).set_params(**{name: 1})
    model.fit(*iris).set_params(n_estimators=9, **{name: 1.0})
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(*iris)


def test_a_warm_start_notices_another_frozen_step(iris):
    X, y = iris
    first, second = (FrozenEstimator(StandardScaler().fit(part)) for part in (X, X[:9]))
    model = bag(make_pipeline(first, GaussianNB()), warm_start=True).fit(X, y)
    assert len(model.set_params(n_estimators=6).fit(X, y)) == 6
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(n_estimators=7, estimator__frozenestimator=second).fit(X, y)


def test_a_pruned_bag_keeps_each_members_columns_rows_and_weight(iris):
    X, y = iris
    model = bag(max_features=2, weights=[1, 2, 3, 4, 5], oob_score=True).fit(X, y)
    small = model.prune([3, 1])
    expected = vote(model.ballots(X).take_members([1, 3])).support
    assert_allclose(small.predict_proba(X), expected)
    assert_array_equal(small.estimators_samples_[1], model.estimators_samples_[3])
    assert (len(model), len(small), hasattr(small, "oob_score_")) == (5, 2, False)
    assert len(clone(small).fit(X, y)) == 2


def test_a_pruned_committee_keeps_the_members_that_have_weight(iris):
    model = committee(weights=[1, 0, 2]).fit(*iris)
    assert list(model.prune().named_estimators_) == ["m0", "m2"]
    assert model.prune(["m2"]).weights_.tolist() == [2]
    for bad in (["m7"], [3], [0, "m0"], ["m1"], []):
        with pytest.raises(ValueError, match="members must"):
            model.prune(bad)
