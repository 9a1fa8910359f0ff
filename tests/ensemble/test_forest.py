"""The forest: its encoder, its members, and its life as an ensemble."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, issparse
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

from skvote import (
    CascadeClassifier,
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
    VotingForestClassifier,
    compare_combiners,
    cross_val_ballots,
    member_report,
    vote,
)
from skvote._members.kinds import QuadraticMember
from skvote.combiners import Abstain, Blend, Decide
from tests.helpers import raw_table

TABLE, Y = raw_table(400)
NEW, NEW_Y = raw_table(300, seed=1)


def forest(n_estimators=20, **params):
    return VotingForestClassifier(n_estimators, **{"random_state": 0} | params)


@pytest.fixture(scope="module")
def fitted():
    return forest(oob_score=True).fit(TABLE, Y)


def test_it_learns_from_a_raw_table(fitted):
    score = fitted.score(NEW, NEW_Y)
    assert score > 0.85
    assert fitted.oob_score_ == pytest.approx(score, abs=0.07)
    importances = pd.Series(fitted.feature_importances_, TABLE.columns)
    assert importances.sum() == pytest.approx(1)
    assert importances.idxmax() in ("size", "colour")
    assert importances[["constant", "empty", "id"]].sum() == 0


@pytest.mark.parametrize("role", ["text", "category", "gap", "weekday", "duration"])
def test_each_kind_of_column_can_decide(role):
    rng = np.random.RandomState(0)
    days = rng.randint(2000, size=600)
    y = days % 7 < 2
    column = {
        "text": [f"city {day % 70}" for day in days],
        "category": pd.Categorical(days % 7),
        "gap": np.where(y, np.nan, rng.rand(600)),
        "weekday": [date.fromordinal(730_000 + day) for day in days],
        "duration": pd.to_timedelta(days % 7 + rng.rand(600), "h"),
    }[role]
    X = pd.DataFrame({"column": column})
    assert forest(10).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.97


def test_the_form_of_the_table_changes_nothing(fitted):
    expected = fitted.predict_proba(NEW)
    for change in (
        lambda t: pl.from_pandas(t.assign(grade=t["grade"].astype(int).astype(str))),
        pa.Table.from_pandas,
        lambda t: t.assign(when=t["when"].map(str)),
        lambda t: t.astype({"when": "category"}),
        pd.DataFrame.convert_dtypes,
        lambda t: t.assign(size=t["size"].map(repr).replace("nan", " ")),
    ):
        assert_allclose(fitted.predict_proba(change(NEW)), expected, atol=1e-9)
        assert_allclose(fitted.predict_proba(change(NEW[:5])), expected[:5], atol=1e-9)


def test_quick_paths_give_the_members_own_ballots(fitted):
    X = fitted.encoder_.transform(NEW)
    own = np.array([member.predict_proba(X) for member in fitted.estimators_])
    assert_allclose(fitted.ballots(NEW).scores, own, atol=1e-12)
    assert_allclose(fitted.ballots(NEW[:3]).scores, own[:, :3], atol=1e-12)
    with config_context(working_memory=0.2):  # several batches
        assert_allclose(fitted.ballots(NEW).scores, own, atol=1e-12)
    support = fitted.predict_proba(NEW)
    for i in range(20):
        assert_allclose(fitted.predict_proba(NEW[i : i + 1])[0], support[i], atol=1e-9)
    plurality = forest(combiner="plurality").fit(TABLE, Y)
    assert_array_equal(
        plurality.predict(NEW), vote(fitted.ballots(NEW), "plurality").winner
    )


def test_the_blend_is_that_of_the_kinds_means(fitted):
    known, new = fitted.ballots(NEW[:200]), fitted.ballots(NEW[200:])

    def means(ballots):
        kinds = np.unique(fitted.kinds_)
        return {k: ballots.scores[fitted.kinds_ == k].mean(axis=0) for k in kinds}

    expected = vote(means(new), Blend().fit(means(known), NEW_Y[:200])).support
    assert_allclose(
        vote(new, Blend().fit(known, NEW_Y[:200])).support, expected, atol=1e-4
    )


def test_the_quadratic_member_agrees_with_scipy(iris):
    X, y = iris[0].astype(np.float32)[20:], iris[1][20:]
    own = [X[y == c].astype(float) for c in range(3)]
    scatter = [len(rows) * np.cov(rows.T, bias=True) for rows in own]
    densities = [
        np.log(len(rows))
        + multivariate_normal(
            rows.mean(axis=0),
            (s + 2 * sum(scatter) / len(y)) / (len(rows) + 2) + np.eye(4) / 100,
        ).logpdf(X)
        for rows, s in zip(own, scatter, strict=True)
    ]
    found = QuadraticMember().fit(X, y).predict_proba(X)
    assert_allclose(found, softmax(densities, axis=0).T, atol=1e-4)


@pytest.mark.parametrize("n_features", [10, 200])
def test_it_beats_a_random_forest_on_oblique_data(n_features):
    X, y = make_classification(1200, n_features, n_informative=6, random_state=0)
    ours, peer = (
        log_loss(y[600:], model.fit(X[:600], y[:600]).predict_proba(X[600:]))
        for model in (forest(30), RandomForestClassifier(30, random_state=0))
    )
    assert ours < 0.9 * peer


def test_ids_and_outliers_do_no_harm():
    rng = np.random.RandomState(0)
    y = np.arange(300) // 150
    X = pd.DataFrame({"id": [f"r{i:03}" for i in range(300)], "x": rng.rand(300)})
    assert forest(oob_score=True).fit(X, y).oob_score_ < 0.6
    X["x"] += y
    X.loc[:2, "x"] = -1e300, np.inf, 1e30
    assert forest().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97


def test_sparse_X_stays_sparse(digits):
    X, X_test, y, y_test = digits
    model = forest(10).fit(csr_array(X), y)
    assert issparse(model.encoder_.transform(csr_array(X)))
    assert model.score(csr_array(X_test), y_test) > 0.93
    assert_allclose(
        model.predict_proba(csr_array(X_test)), model.predict_proba(X_test), atol=1e-9
    )


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (TABLE[:20], Y[:20]),
        (TABLE[:50], np.r_[Y[:49], ["rare"]]),
        (TABLE[["constant", "empty"]], Y),
        (TABLE[["colour"]], Y),
        (TABLE[:30], ["one"] * 30),
        (TABLE[["colour", "size"]].to_numpy().tolist(), Y),
    ],
)
def test_awkward_tables(X, y):
    support = forest().fit(X, y).predict_proba(X)
    assert support.shape == (len(y), len(set(y)))
    assert_allclose(support.sum(axis=1), 1)


def test_unseen_categories_are_all_alike(fitted):
    first, second = (
        fitted.predict_proba(NEW.assign(colour=c)) for c in ("teal", "pink")
    )
    assert_array_equal(first, second)


def test_it_is_an_ensemble_like_the_others(fitted):
    support, indexed = fitted.predict_proba(NEW), NEW.set_index(NEW["id"].rename("key"))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(NEW), support)
    assert_allclose(fitted.prune().predict_proba(NEW), support, atol=1e-9)
    assert fitted.prune([0, 2, 5]).score(NEW, NEW_Y) > 0.75
    assert_array_equal(fitted.ballots(indexed).samples, NEW["id"])
    assert "Winner" in fitted.elect(indexed).explain(sample=NEW["id"][3])
    assert len(member_report(fitted, NEW, NEW_Y).to_frame()) == 20
    warm = (
        forest(10, warm_start=True, n_jobs=2).fit(TABLE, Y).set_params(n_estimators=20)
    )
    assert_allclose(warm.fit(TABLE, Y).predict_proba(NEW), support, atol=1e-9)
    assert cross_val_score(forest(5), TABLE, Y, cv=2).min() > 0.75
    assert cross_val_ballots(forest(), TABLE, Y, cv="oob").shape[0] == 20
    assert compare_combiners(forest(5), TABLE, Y, combiners=["sum", "blend"], cv=2).best
    quick = CascadeClassifier(forest(), risk=0.02, random_state=0).fit(TABLE, Y)
    assert quick.n_polled(NEW).mean() < 15
    assert np.mean(quick.predict(NEW) != quick.estimator_.predict(NEW)) < 0.05
    with pytest.raises(TypeError, match="need its encoder"):
        VotingCommitteeClassifier.from_ensemble(fitted)


@pytest.mark.parametrize(
    "combiner",
    [
        "auto",
        "borda",
        "stacking",
        "dcs",
        Decide(costs=1 - np.eye(2)),
        Abstain("blend", 0.3),
    ],
)
def test_any_combiner_weights_and_groups(combiner):
    model = forest(combiner=combiner)
    model.fit(
        TABLE, Y, sample_weight=1 + np.arange(400) % 2, groups=np.arange(400) // 2
    )
    assert model.score(NEW, NEW_Y) > 0.75


@pytest.mark.parametrize(
    "model",
    [
        VotingEnsembleClassifier(),
        VotingCommitteeClassifier([("a", LGBMClassifier(verbose=-1))], combiner="sum"),
    ],
)
def test_a_bag_or_committee_that_fails_on_text_points_here(model):
    with pytest.raises(ValueError, match=r"(?s)'colour' holds text.*VotingForest"):
        model.fit(TABLE[["size", "colour"]], Y)


def test_values_of_many_magnitudes_keep_their_order():
    X = 10 ** np.random.RandomState(0).uniform(0, 12, (600, 1))
    y = X[:, 0] > 1e11
    assert forest(10).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.98
