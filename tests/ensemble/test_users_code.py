"""A member with code of the user's own is fitted again, whatever that code reads."""

import os
import sys
from functools import cache, partial, wraps
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skvote import compare_combiners
from skvote._utils.settings_hash import identify_settings, installed_version
from tests.helpers import Spy, bag, both_estimators, calls_during, committee

X = np.random.RandomState(0).normal(size=(200, 2))
y = X[:, 1] > 0
SETTINGS = {"sign": "-1"}
VIEW = MappingProxyType(SETTINGS)
LAZY = None


def by_proxy(X):
    return X * int(VIEW["sign"])


def by_environment(X):
    return X * int(os.environ["SKVOTE_TEST_SIGN"])


def by_lazy_global(X):
    global LAZY
    if LAZY is None:
        LAZY = int(SETTINGS["sign"])
    return X * LAZY


@pytest.fixture(params=["warm committee", "cached committee", "cached bag"])
def keeping(request, tmp_path):
    return {
        "warm committee": partial(committee, warm_start=True),
        "cached committee": partial(committee, memory=tmp_path),
        "cached bag": partial(bag, memory=tmp_path),
    }[request.param]


@pytest.mark.parametrize("step", [by_proxy, by_environment, by_lazy_global])
def test_what_a_function_reads_may_change(keeping, step, monkeypatch):
    model = keeping(make_pipeline(FunctionTransformer(step), LogisticRegression()))
    for sign in ("-1", "1"):
        monkeypatch.setitem(SETTINGS, "sign", sign)
        monkeypatch.setitem(globals(), "LAZY", None)
        monkeypatch.setenv("SKVOTE_TEST_SIGN", sign)
        assert model.fit(X, y).score(X, y) > 0.95


def test_a_series_in_the_settings_gets_another_index(keeping):
    words = pd.Series(np.where(y, "yes", "no"))
    model = keeping()
    for index in (["no", "yes"], ["yes", "no"]):
        table = pd.Series([-1.0, 1.0], index)
        member = make_pipeline(
            FunctionTransformer(pd.Series.replace, kw_args={"to_replace": table}),
            FunctionTransformer(pd.DataFrame),
            LogisticRegression(),
        )
        model.set_params(**keeping(member).get_params(deep=False))
        assert model.fit(words, y).score(words, y) == 1


@pytest.mark.parametrize(
    "code",
    [
        by_proxy,
        lambda X: X,
        Spy(),
        Spy().fit,
        cache(by_proxy),
        wraps(np.testing.assert_equal)(lambda X: X),
        np.vectorize(by_proxy),
        partial(by_proxy),
        pd.Series([by_proxy]),
        [by_proxy] * 200,
    ],
    ids=lambda code: type(code).__name__,
)
def test_users_code_is_found_wherever_it_is(code):
    assert identify_settings(
        FunctionTransformer(np.tanh, kw_args={"f": pd.isna})
    ).is_valid_across_calls
    assert not identify_settings(
        FunctionTransformer(np.tanh, kw_args={"f": code})
    ).is_valid_across_calls


def test_a_warm_bag_keeps_its_members_and_one_call_shares_its_work():
    member = make_pipeline(FunctionTransformer(lambda X: X), Spy())
    model = bag(member, 3, warm_start=True).fit(X, y).set_params(n_estimators=5)
    assert calls_during("n_fits", lambda: model.fit(X, y)) == 2
    rules = ["sum", "blend"]
    compare = partial(compare_combiners, clone(model), X, y, combiners=rules, cv=2)
    assert calls_during("n_fits", compare) == 10


@both_estimators
def test_fitted_members_cannot_be_edited(make):
    model = make().fit(X, y)
    with pytest.raises(AttributeError, match="prune"):
        model.estimators_ = model.estimators_[:2]
    with pytest.raises(TypeError, match="prune"):
        model.estimators_[1] = Spy()
    with pytest.raises(TypeError, match="prune"):
        model.estimators_.pop()
    assert model.estimators_[:1] + [None] == [model.estimators_[0], None]
    if make is committee:
        with pytest.raises(TypeError, match="prune"):
            model.named_estimators_.m0 = Spy()


def test_a_users_file_with_the_name_of_one_of_pythons(monkeypatch):
    assert installed_version("os.path")
    monkeypatch.setitem(sys.modules, "profile", sys.modules[__name__])
    assert installed_version("profile") is None
