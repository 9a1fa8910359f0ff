"""A committee fits only what is new, and never uses stale work."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skvote import CascadeClassifier, compare_combiners, vote
from skvote import VotingCommitteeClassifier as Committee
from skvote.combiners import Abstain, Blend, NaiveBayes
from tests.helpers import Spy, bag, calls_during

pytestmark = pytest.mark.usefixtures("installed_tests")
X, y = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
GROUPS, WEIGHT = np.arange(300) // 4, 1.0 + np.arange(300) % 3
FOLDS = StratifiedKFold(5)


def spies(*exponents):
    return [(f"s{e}", Spy(var_smoothing=10.0**-e)) for e in exponents]


@pytest.fixture(params=["warm_start", "memory"])
def keeping(request, tmp_path):
    return (
        {"warm_start": True} if request.param == "warm_start" else {"memory": tmp_path}
    )


def n_fits(model, *data, **params):
    """Count the fits of one call, and check its result against a fresh fit."""
    data = data or (X, y)
    count = calls_during("n_fits", lambda: model.fit(*data, **params))
    fresh = clone(model).set_params(warm_start=False, memory=None).fit(*data, **params)
    assert_allclose(model.predict_proba(X), fresh.predict_proba(X), atol=1e-12)
    return count


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("params", [{}, {"groups": GROUPS, "sample_weight": WEIGHT}])
def test_only_new_members_are_fitted(keeping, refit, params):
    each = 5 + refit
    model = Committee(
        spies(0, 1),
        combiner="blend",
        refit=refit,
        random_state=0,
        **keeping,
        assume_unseen=True,
    )
    assert n_fits(model, **params) == 2 * each
    model.set_params(estimators=spies(9, 0, 1))
    assert n_fits(model, s9__note="own", **params) == each
    for change in (
        {"combiner": "stacking"},
        {"combiner": "borda"},
        {"combiner": "auto", "weights": [1, 0, 2]},
        {"weights": "oob", "s0": "drop"},
    ):
        assert n_fits(model.set_params(**change), s9__note="own", **params) == 0
    other = FrozenEstimator(GaussianNB().fit(X, y + 1))  # it brings a class of its own
    model.set_params(estimators=[*spies(1), ("frozen", other)], weights=None)
    assert n_fits(model, **params) == 0
    assert n_fits(model.set_params(s1__var_smoothing=0.5), **params) == each


def test_a_fixed_rule_fits_no_folds_until_they_are_needed(keeping):
    model = Committee(spies(0, 1), **keeping)
    assert n_fits(model) == 2
    assert not hasattr(model, "oof_ballots_")
    assert n_fits(model.set_params(combiner="blend")) == 10


@pytest.mark.parametrize(
    ("settings", "data", "params", "expected"),
    [
        ({}, (X + 1e-9, y), {}, 6),
        ({}, (X, (y + 1) % 3), {}, 6),
        ({}, (X[::-1], y[::-1]), {}, 6),
        ({}, (), {"sample_weight": WEIGHT}, 6),
        ({}, (), {"note": 1}, 6),
        ({}, (), {"groups": GROUPS}, 5),
        ({"cv": KFold(4, shuffle=True, random_state=0)}, (), {}, 4),
        ({"combiner": Abstain(max_error=0.8)}, (), {}, 1),
    ],
)
def test_stale_work_is_never_used(keeping, settings, data, params, expected):
    model = Committee(spies(0), combiner="blend", random_state=0, **keeping).fit(X, y)
    assert n_fits(model.set_params(**settings), *data, **params) == expected


@pytest.mark.parametrize(
    "change", [{"random_state": 1}, {"response_method": "predict"}, {"refit": False}]
)
def test_other_settings_give_the_result_of_a_fresh_fit(keeping, change):
    members = [("tree", DecisionTreeClassifier(max_features=1)), *spies(0)]
    model = Committee(members, combiner="blend", random_state=0, **keeping).fit(X, y)
    assert n_fits(model.set_params(**change)) <= 5


@pytest.mark.parametrize("cv", [FOLDS, ShuffleSplit(3, test_size=0.3, random_state=0)])
def test_the_kept_ballots(cv):
    frame = pd.DataFrame(X, index=np.arange(300)[::-1])
    model = Committee(spies(0, 9), combiner="blend", cv=cv, warm_start=True).fit(
        frame, y
    )
    ballots = pickle.loads(pickle.dumps(model)).oof_ballots_
    assert ballots.features is None
    assert_array_equal(ballots.samples, frame.index)
    assert_allclose(Blend().fit(ballots, y).weights_, model.combiner_.weights_)
    if cv is FOLDS:
        expected = cross_val_predict(Spy(), X, y, cv=cv, method="predict_proba")
        assert_allclose(ballots.scores[1], expected)
    pruned = model.set_params(combiner="sum").prune([0])
    assert pruned.oof_ballots_.shape[0] == 1
    assert calls_during("n_fits", lambda: pruned.fit(frame, y)) == 0


class Flaky(Spy):
    is_broken = False

    def fit(self, X, y):
        if Flaky.is_broken:
            raise KeyboardInterrupt
        return super().fit(X, y)


def test_an_interrupted_fit_resumes(keeping, monkeypatch):
    model = Committee(spies(0), combiner="blend", refit=False, **keeping).fit(X, y)
    before = model.predict_proba(X)
    model.set_params(estimators=[*spies(0, 1), ("flaky", Flaky())])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Flaky, "is_broken", True)
        model.fit(X, y)
    assert_array_equal(model.predict_proba(X), before)
    assert n_fits(model) == (5 if "memory" in keeping else 10)


@pytest.mark.parametrize(
    ("member", "method", "data"),
    [
        (LogisticRegression(), "predict_proba", X),
        (SVC(), "decision_function", X),
        (SVC(kernel="precomputed"), "decision_function", rbf_kernel(X)),
    ],
)
@pytest.mark.parametrize("labels", [y, np.where(y > 0, "b", "a")])
def test_without_a_refit_a_member_is_the_mean_of_its_folds(
    member, method, data, labels
):
    model = Committee([("m", member)], refit=False, cv=FOLDS, n_jobs=2).fit(
        data, labels
    )
    peer = cross_validate(
        member, data, labels, cv=FOLDS, return_estimator=True, return_indices=True
    )
    inputs = [data if data is X else data[:, rows] for rows in peer["indices"]["train"]]
    pairs = list(zip(peer["estimator"], inputs, strict=True))
    [mean] = model.estimators_
    expected = np.mean([getattr(m, method)(own) for m, own in pairs], axis=0)
    assert_allclose(getattr(mean, method)(data), expected, atol=1e-9)
    said = pd.DataFrame([m.predict(own) for m, own in pairs])
    is_clear = (said == said.mode().iloc[0]).sum() >= 3
    predicted = model.set_params(response_method="predict").predict(data)
    assert_array_equal(predicted[is_clear], said.mode().iloc[0][is_clear])


def test_a_fold_may_lack_a_class():
    order = y.argsort()
    for member in (GaussianNB(), SVC()):
        model = Committee([("m", member)], refit=False, cv=KFold(3)).fit(
            X[order], y[order]
        )
        assert np.isfinite(model.predict_proba(X)).all()
        assert model.estimators_[0].classes_.tolist() == [0, 1, 2]


def test_a_grid_costs_what_a_search_costs():
    grid = {"var_smoothing": np.logspace(-9, 0, 10)}
    model, search = Committee.from_grid(Spy(), grid), GridSearchCV(Spy(), grid)
    assert calls_during("n_fits", lambda: model.fit(X, y)) == 50
    assert calls_during("n_fits", lambda: search.fit(X, y)) == 51
    assert_allclose(model.prune().predict_proba(X), model.predict_proba(X))
    cascade = CascadeClassifier(model, risk=0.05, random_state=0).fit(X, y)
    assert np.mean(cascade.predict(X) == cascade.estimator_.predict(X)) > 0.9


def test_the_names_of_a_grids_members():
    pipeline = make_pipeline(StandardScaler(), SVC())
    model = Committee.from_grid(
        pipeline, [{"svc__C": [0.5, 0.5], "standardscaler": [None]}, {}]
    )
    first = "standardscaler=None, svc.C=0.5"
    assert list(model.named_estimators) == [first, f"{first} (2)", "default"]
    model.set_params(**{f"{first}__svc__C": 2}).fit(X, y)
    drawn = [
        Committee.from_grid(SVC(), {"C": loguniform(1, 9)}, n_iter=4, random_state=0)
        for _ in range(2)
    ]
    assert list(drawn[0].named_estimators) == list(drawn[1].named_estimators)
    assert len({member.C for _, member in drawn[0].estimators}) == 4


def fitted_and_blended():
    models = {"tree": DecisionTreeClassifier(max_depth=6, random_state=0), "nb": Spy()}
    saved = {
        n: cross_val_predict(m, X, y, method="predict_proba") for n, m in models.items()
    }
    members = [(name, FrozenEstimator(m.fit(X, y))) for name, m in models.items()]
    return members[::-1], Blend().fit(saved, y)


def test_a_frozen_combiner_is_used_as_it_is():
    members, blend = fitted_and_blended()
    expected = vote({n: m.predict_proba(X) for n, m in members}, blend).support
    model = clone(
        Committee(members, combiner=FrozenEstimator(blend), assume_unseen=True)
    ).fit(X[:9], y[:9])
    for same in (
        model,
        clone(model.prune()).fit(X, y),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_allclose(same.predict_proba(X), expected)
    assert_allclose(vote(model.ballots(X), FrozenEstimator(blend)).support, expected)
    inside = Committee(
        members, combiner=Abstain(FrozenEstimator(blend), 0.5), assume_unseen=True
    ).fit(X, y)
    assert_allclose(inside.predict_proba(X), expected)
    result = compare_combiners(
        model.ballots(X), y=y, combiners={"b": FrozenEstimator(blend)}
    )
    assert result.scores["b"].mean() == pytest.approx(np.mean(expected.argmax(1) == y))


def test_a_frozen_combiner_needs_no_folds_and_no_held_out_rows():
    abstain = Abstain(max_error=0.8).fit(bag().fit(X[::2], y[::2]).ballots(X), y)
    model = bag(combiner=FrozenEstimator(abstain)).fit(X, y)
    assert_array_equal(model.estimators_samples_, bag().fit(X, y).estimators_samples_)
    bayes = NaiveBayes().fit(Committee(spies(0, 1)).fit(X, y).ballots(X), y)
    assert n_fits(Committee(spies(0, 1), combiner=FrozenEstimator(bayes))) == 2


def test_a_frozen_combiner_must_be_trained_and_know_the_members():
    members, blend = fitted_and_blended()
    with pytest.raises(NotFittedError, match="before it is frozen"):
        Committee(members, combiner=FrozenEstimator(Blend())).fit(X, y)
    with pytest.raises(ValueError, match=r"missing: \['tree'\]"):
        Committee(members[:1], combiner=FrozenEstimator(blend)).fit(X, y)


def test_subtle_changes_are_noticed():
    def picking(columns):
        pick = ColumnTransformer([("k", "passthrough", columns)])
        return [("m", make_pipeline(pick, Spy()))]

    model = Committee(picking([1, 0, 1, 0, 1, 1]), warm_start=True).fit(X, y)
    assert (
        n_fits(
            model.set_params(estimators=picking([True, False, True, False, True, True]))
        )
        == 1
    )
    scaler = StandardScaler().fit(X)
    model.set_params(m=make_pipeline(FrozenEstimator(scaler), Spy())).fit(X, y)
    scaler.fit(X[:9])
    assert n_fits(model) == 1
    model.set_params(m=make_pipeline(FunctionTransformer(lambda X: X), Spy())).fit(X, y)
    assert n_fits(model) == 1


def test_work_survives_a_pickle_and_a_fixed_rule():
    members = [("m", make_pipeline(StandardScaler(), Spy()))]
    model = Committee(members, combiner="blend", warm_start=True).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert n_fits(loaded.set_params(combiner="sum")) == 0
    assert_array_equal(loaded.oof_ballots_.scores, model.oof_ballots_.scores)
