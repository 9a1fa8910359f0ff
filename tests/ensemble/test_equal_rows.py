"""Rows are independent unless `groups` says otherwise. Where it matters, fit asks."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import RandomOverSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skvote import (
    CascadeClassifier,
    VotingCommitteeClassifier,
    VotingForestClassifier,
    compare_combiners,
    cross_val_ballots,
    vote,
)
from skvote.combiners import Abstain
from skvote.combiners._training.repeats import first_equal_row
from tests.helpers import Spy, bag, committee

X, y = make_classification(300, 8, n_informative=4, weights=[0.7], random_state=0)
ROWS = np.arange(300)
OVERSAMPLED = RandomOverSampler(random_state=0).fit_resample(ROWS[:, None], y)[0][:, 0]
BOTH_ANSWERS = r"groups= with one value.*groups=np\.arange\(\d+\)"


@pytest.mark.parametrize(
    "form",
    [
        csr_array,
        pl.DataFrame,
        np.ndarray.tolist,
        lambda X: X.reshape(-1, 2, 4),
        lambda X: pd.DataFrame(X).add_prefix("x").assign(text="a", gap=None),
        lambda X: list(map(str, X)),
        lambda X: [row[: 2 + (row[0] > 0)].tolist() for row in X],
    ],
)
def test_repeats_in_any_container(form):
    rows = np.r_[ROWS, :100]
    assert_array_equal(first_equal_row(form(X[rows]), y[rows]), rows)
    other_labels = np.r_[y, 1 - y[:100]]
    assert_array_equal(first_equal_row(form(X[rows]), other_labels), np.arange(400))


def test_payments_from_recurring_merchants():
    rng = np.random.RandomState(0)
    merchant, label = rng.randint(300, size=2000), rng.randint(3, size=300)
    texts = [f"card payment shop{number}" for number in merchant]
    members = [
        ("linear", make_pipeline(TfidfVectorizer(), LogisticRegression())),
        ("bayes", make_pipeline(TfidfVectorizer(), MultinomialNB())),
    ]
    model = VotingCommitteeClassifier(members, combiner="auto")
    model.fit(texts[:1500], label[merchant[:1500]])
    assert model.score(texts[1500:], label[merchant[1500:]]) > 0.98


@pytest.mark.parametrize(("n_products", "n_classes"), [(300, 3), (30, 30)])
def test_products_that_recur(n_products, n_classes):
    rng = np.random.RandomState(0)
    product, price = rng.randint(n_products, size=2500), rng.rand(n_products)
    table = pd.DataFrame({"name": [f"p{i}" for i in product], "price": price[product]})
    labels = product % n_classes
    model = VotingForestClassifier(20, random_state=0).fit(table[:2000], labels[:2000])
    assert model.score(table[2000:], labels[2000:]) > 0.98


@pytest.mark.parametrize("groups", [None, np.arange(330)])
def test_a_comparison_has_the_scores_of_cross_val_score(groups):
    data = X[np.r_[ROWS, :30]], y[np.r_[ROWS, :30]]
    rules = ["borda", "blend"]
    found = compare_combiners(bag(), *data, combiners=rules, cv=3, groups=groups)
    for rule in rules:
        expected = cross_val_score(bag(combiner=rule), *data, cv=3)
        assert_array_equal(found.scores[rule], expected)


def test_draws_and_folds_ignore_which_rows_are_equal():
    rows = ROWS.repeat(3)
    apart = X[rows] + np.random.RandomState(0).normal(0, 1e-9, (900, 8))
    expected = bag().fit(apart, y[rows]).estimators_samples_
    for options in ({}, {"oob_score": True}, {"combiner": "blend"}):
        model = bag(**options).fit(X[rows], y[rows])
        assert_array_equal(model.estimators_samples_, expected)
    model = committee(Spy(), 1, refit=False)
    folds = [model.fit(data, y[rows]).estimators_[0] for data in (X[rows], apart)]
    assert_allclose(*(mean.estimators_[0].X_ for mean in folds), atol=1e-6)


@pytest.mark.filterwarnings("ignore:Abstain rejects every sample")
@pytest.mark.parametrize(
    "promise",
    [
        bag(combiner=Abstain(max_error=0.05)).fit,
        committee(combiner=Abstain(max_error=0.05)).fit,
        CascadeClassifier(bag(), risk=0.1).fit,
        lambda X, y, **groups: CascadeClassifier(
            FrozenEstimator(bag().fit(X, y)), risk=0.1, assume_unseen=True
        ).fit(X, **groups),
        lambda X, y, **groups: Abstain().fit(bag().fit(X, y).ballots(X), y, **groups),
        lambda X, y, **groups: compare_combiners(
            bag().fit(X, y).ballots(X), y=y, combiners=[Abstain()], **groups
        ),
    ],
)
def test_a_promise_asks_what_many_repeats_are(promise):
    rng = np.random.RandomState(0)
    people, labels = rng.randint(4, size=(300, 6)), rng.randint(2, size=300)
    visits = ROWS.repeat(6)
    with pytest.raises(ValueError, match=BOTH_ANSWERS):
        promise(people[visits], labels[visits])
    for groups in (visits, np.arange(1800)):
        promise(people[visits], labels[visits], groups=groups)
    promise(X[np.r_[ROWS, :90]], y[np.r_[ROWS, :90]])


@pytest.mark.parametrize(
    "hold_out",
    [
        VotingForestClassifier(20).fit,
        bag(oob_score=True).fit,
        bag(weights="oob").fit,
        committee(combiner="stacking").fit,
        lambda *data, **groups: cross_val_ballots(bag(), *data, **groups),
        lambda *data, **groups: compare_combiners(bag(), *data, **groups),
        lambda *data, **groups: compare_combiners(bag(), *data, cv="oob", **groups),
    ],
)
def test_oversampled_rows_are_not_held_out(hold_out):
    for rows in (OVERSAMPLED, OVERSAMPLED[5:]):  # then the filled class is the largest
        with pytest.raises(ValueError, match=f"balanced.*Decide.*{BOTH_ANSWERS}"):
            hold_out(X[rows], y[rows])
    for groups in (OVERSAMPLED, np.arange(len(OVERSAMPLED))):
        hold_out(X[OVERSAMPLED], y[OVERSAMPLED], groups=groups)


def test_other_repeats_are_not_taken_for_oversampling():
    bag().fit(X[OVERSAMPLED], y[OVERSAMPLED])  # it holds nothing out
    common = np.r_[ROWS, np.flatnonzero(y == 0)]
    bag(combiner="blend").fit(X[common], y[common])
    ones = np.flatnonzero(y)
    for repeats in (ones[:4].repeat(3), ones[:1].repeat(90)):
        rows = np.r_[np.flatnonzero(y == 0), repeats]
        bag(combiner="blend").fit(X[rows], y[rows])


def table_of_counts(seed):
    rng = np.random.RandomState(seed)
    cells = rng.randint(3, size=(20_000, 3))
    labels = rng.rand(20_000) < 1 / (1 + np.exp(-(cells - 1) @ [1.0, -0.8, 0.5]))
    rows, counts = np.unique(np.c_[cells, labels][:10_000], axis=0, return_counts=True)
    return (rows[:, :3], rows[:, 3], counts), (cells[10_000:], labels[10_000:])


@pytest.mark.parametrize("groups", [None, np.arange(54)])
def test_a_table_of_counts(groups):
    known, (X_new, y_new) = table_of_counts(0)
    peer = RandomForestClassifier(random_state=0).fit(*known)
    ours = VotingForestClassifier(random_state=0).fit(*known, groups=groups)
    losses = [log_loss(y_new, model.predict_proba(X_new)) for model in (ours, peer)]
    assert losses[0] < losses[1] + 0.01


@pytest.mark.parametrize("cv", [5, KFold(4, shuffle=True, random_state=0)])
def test_a_committees_folds_keep_the_rows_of_a_count_table_together(cv):
    (cells, labels, counts), _ = table_of_counts(0)
    model = committee(Spy(), 1, cv=cv, refit=False).fit(cells, labels, counts)
    for fold in model.estimators_[0].estimators_:
        assert len(fold.X_) == 2 * len(np.unique(fold.X_, axis=0)) < 54


def test_a_twin_brings_no_later_row_into_a_time_series():
    data = X[np.r_[ROWS, 0]], np.r_[y, 1 - y[0]], 1 + np.arange(301)
    model = committee(Spy(), 1, cv=TimeSeriesSplit(2), refit=False).fit(*data)
    first, second = (fold.weight_ for fold in model.estimators_[0].estimators_)
    assert (first.min(), first.max(), second.min(), second.max()) == (1, 101, 2, 201)


def test_the_ballots_of_a_count_table_by_folds():
    (cells, labels, counts), _ = table_of_counts(0)
    cv, params = KFold(shuffle=True, random_state=0), {"sample_weight": counts}
    ballots = cross_val_ballots(bag(None, 17), cells, labels, cv=cv, params=params)
    assert np.average(vote(ballots).winner == labels, weights=counts) > 0.6


def test_a_bags_own_repeats_do_not_reach_a_cascade():
    assert bag(CascadeClassifier(bag(), risk=0.1), 2).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("member", [KNeighborsClassifier(), DecisionTreeClassifier()])
def test_one_contradiction_among_weighted_rows_is_no_reason_to_refuse(member):
    data = X[np.r_[ROWS, 0]], np.r_[y, 1 - y[0]], 1 + np.arange(301) % 7
    model = bag(member, 17, stratify=True, combiner="blend").fit(*data)
    assert clone(model).set_params(stratify=False).fit(*data).score(X, y) > 0.8
