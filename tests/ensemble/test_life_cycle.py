"""Failed fits, warm starts, caching and changes after the fit."""

import os

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from tests.helpers import TEN, Spy, bag, both_estimators, calls_during, committee


class Fragile(GaussianNB):
    """Fails in the way that the first label spells out, and knows its process."""

    def fit(self, X, y):
        self.pid_ = os.getpid()
        if y[0] == "die":
            os._exit(1)
        if y[0] in ("raise", "interrupt"):
            raise ArithmeticError("oops") if y[0] == "raise" else KeyboardInterrupt
        return super().fit(X, y)


@both_estimators
@pytest.mark.parametrize(
    ("label", "error", "n_jobs"),
    [
        ("raise", ArithmeticError, 1),
        ("raise", ArithmeticError, 2),
        ("interrupt", KeyboardInterrupt, 1),
        ("die", TerminatedWorkerError, 2),
    ],
)
def test_a_failed_fit_changes_nothing(make, label, error, n_jobs, iris):
    X, y = iris
    fitted = make(Fragile()).fit(X, y).set_params(n_jobs=n_jobs)
    fresh = make(Fragile(), n_jobs=n_jobs)
    before, expected = dict(vars(fitted)), fitted.predict(X)
    for model in (fitted, fresh):
        with pytest.raises(
            error, match="while fitting member" if label == "raise" else None
        ):
            model.fit(X[:, :2], [label] * 150)
    assert all(value is before[name] for name, value in vars(fitted).items())
    assert_array_equal(fitted.predict(X), expected)
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@both_estimators
def test_members_are_fitted_in_processes_so_global_generators_do_not_mix(make, digits):
    X, _, y, _ = digits
    assert os.getpid() not in {
        m.pid_ for m in make(Fragile(), n_jobs=2).fit(X, y).estimators_
    }
    serial, parallel = (
        make(LinearSVC(dual=True, tol=0.1), n_jobs=n).fit(X, y) for n in (1, 2)
    )
    assert_array_equal(
        [m.coef_ for m in serial.estimators_], [m.coef_ for m in parallel.estimators_]
    )


@pytest.mark.parametrize(
    "options", [{}, {"combiner": "bks"}, {"weights": "oob", "max_features": 2}]
)
def test_a_warm_start_equals_a_cold_fit(options, iris):
    member = make_pipeline(FunctionTransformer(lambda X: X), Spy())
    warm, cold = (bag(member, n, oob_score=True, **options).fit(*iris) for n in (5, 10))
    warm.set_params(n_estimators=10, warm_start=True)
    assert (
        calls_during(
            "n_fits", lambda: warm.fit(np.asfortranarray(iris[0]), list(iris[1]))
        )
        == 5
    )
    for ours, theirs in zip(
        warm.estimators_samples_, cold.estimators_samples_, strict=True
    ):
        assert_array_equal(ours, theirs)
    assert_array_equal(warm.predict_proba(iris[0]), cold.predict_proba(iris[0]))
    assert warm.oob_score_ == cold.oob_score_


def test_an_unseeded_warm_start_keeps_its_bags(iris):
    model = bag(warm_start=True, random_state=None).fit(*iris)
    before = model.estimators_samples_
    assert_array_equal(
        model.set_params(n_estimators=8).fit(*iris).estimators_samples_[:5], before
    )


def test_a_warm_start_refuses_changes(iris):
    X, y = iris
    for params, data in [
        ({}, (X, y[::-1])),
        ({}, (X + 1e-9, y)),
        ({}, (X, y, y + 1)),
        ({"n_estimators": 2}, iris),
        ({"max_samples": 0.5}, iris),
        ({"estimator": GaussianNB()}, iris),
        ({"random_state": 1}, iris),
    ]:
        model = (
            bag(warm_start=True).fit(X, y).set_params(**{"n_estimators": 10, **params})
        )
        with pytest.raises(ValueError, match="warm_start"):
            model.fit(*data)
        assert len(model.estimators_) == 5


@both_estimators
def test_the_callers_arrays_may_change_after_fit(make, iris):
    X, y = iris
    sample_weight = 1.0 + y
    model = make(SGDClassifier(), 3).fit(X, y, sample_weight)
    expected, samples = (
        model.predict_proba(X),
        getattr(model, "estimators_samples_", None),
    )
    sample_weight[:70], y[:] = 0, 0
    model.set_params(**{"n_estimators": 1} if samples else {"m0": "drop"})
    assert_array_equal(model.predict_proba(X), expected)
    assert_array_equal(getattr(model, "estimators_samples_", None), samples)
    assert_array_equal(model.set_params(weights=[0, 1, 1]).weights_, [0, 1, 1])


def test_a_refit_forgets_the_old_out_of_bag_score(iris):
    model = bag(oob_score=True).fit(*iris).set_params(oob_score=False).fit(*iris)
    assert not [
        name for name in vars(model) if name.startswith("oob_") and name.endswith("_")
    ]


@pytest.mark.parametrize(("make", "random_state"), [(bag, 0), (committee, None)])
@pytest.mark.usefixtures("installed_tests")
def test_a_search_over_rules_fits_once_per_fold(make, random_state, iris, tmp_path):
    model = make_pipeline(
        StandardScaler(), make(Spy(), 3, memory=tmp_path, random_state=random_state)
    )
    step = model.steps[-1][0]
    grid = {f"{step}__combiner": TEN, f"{step}__tie_break": ["first", "random"]}
    search = GridSearchCV(model, grid, cv=2, refit=False)
    assert calls_during("n_fits", lambda: search.fit(*iris)) == 2 * 3


def test_a_parallel_search_shares_the_cache(iris, tmp_path):
    grid, model = {"combiner": TEN}, bag(GaussianNB(), 3, memory=str(tmp_path))
    cached = GridSearchCV(model, grid, n_jobs=2, refit=False).fit(*iris)
    assert len(list(tmp_path.glob("**/output.pkl"))) == 5 * 3 + 1  # and one dummy
    plain = GridSearchCV(bag(GaussianNB(), 3), grid, refit=False).fit(*iris)
    assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (cached, plain)))


@both_estimators
@pytest.mark.usefixtures("installed_tests")
def test_the_cache_is_never_stale(make, iris, tmp_path):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), iris[1]
    edited = X.copy()
    edited.iloc[70, 2] += 1e-9

    def n_fits(*data, spy=Spy(), note=None, **params):  # noqa: B008
        model = make(spy, 3, memory=tmp_path, **params)
        return calls_during("n_fits", lambda: model.fit(*data, note=note))

    assert n_fits(X, y) == 3
    assert (
        n_fits(
            X.copy(),
            list(y),
            combiner="stv",
            weights=[1, 2, 3],
            response_method="predict",
        )
        == 0
    )
    for data in [
        (edited, y),
        (X.add_prefix("x"), y),
        (X, y[::-1]),
        (X, y + 1),
        (X, y, y + 1),
    ]:
        assert n_fits(*data) == 3
    assert n_fits(X, y, spy=Spy(var_smoothing=0.1)) == n_fits(X, y, note="new") == 3


@both_estimators
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_progress_bar_counts_members(make, n_jobs, iris, capsys):
    make(n_estimators=4, n_jobs=n_jobs).fit(*iris)
    assert capsys.readouterr().err == ""
    make(n_estimators=4, n_jobs=n_jobs, verbose=1).fit(*iris)
    assert "4/4" in capsys.readouterr().err
