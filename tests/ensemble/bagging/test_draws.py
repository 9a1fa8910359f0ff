"""Which rows and columns members get, and what is left out of bag."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, SGDClassifier
from sklearn.metrics import f1_score, log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from skvote import vote
from skvote.combiners import Majority
from skvote.ensemble._bagging import row_counts
from tests.helpers import Spy, bag, both_estimators, calls_during

X = np.random.RandomState(0).normal(size=(100, 4))
y = np.repeat([0, 1, 2], [70, 20, 10])


def test_members_get_their_bags_as_counts_or_as_repeats(monkeypatch):
    monkeypatch.setattr(row_counts, "_ADD_UP_ROWS", [Spy])
    counted, repeated = (
        bag(Spy(), max_features=2, duplicates=d).fit(X, y) for d in ("auto", "repeat")
    )
    for i, rows in enumerate(counted.estimators_samples_):
        columns, (distinct, counts) = (
            counted.estimators_features_[i],
            np.unique(rows, return_counts=True),
        )
        assert len(rows) == 100 > len(distinct)
        assert_array_equal(counted.estimators_[i].X_, X[distinct][:, columns])
        assert_array_equal(counted.estimators_[i].weight_, counts)
        assert_array_equal(repeated.estimators_[i].X_, X[rows][:, columns])
        assert repeated.estimators_[i].weight_ is None


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"stratify": True}, [70, 20, 10]),
        ({"stratify": True, "bootstrap": False, "max_samples": 30}, [21, 6, 3]),
        ({"stratify": "balanced"}, [33, 33, 33]),
        ({"stratify": "balanced", "bootstrap": False}, [10, 10, 10]),
        ({"max_samples": 1}, [1, 1, 1]),
    ],
)
def test_class_counts(options, counts):
    for rows in bag(**options).fit(X, y).estimators_samples_:
        assert np.bincount(y[rows]).tolist() == counts
        assert options.get("bootstrap", True) or len(set(rows)) == len(rows)


@pytest.mark.parametrize(
    ("max_features", "count"), [(0.1, 1), (0.5, 2), (1, 1), (3, 3), (1.0, 4)]
)
def test_feature_counts(max_features, count):
    model = bag(max_features=max_features).fit(X, y)
    assert {len(set(columns)) for columns in model.estimators_features_} == {count}


@pytest.mark.parametrize("stratify", [False, True, "balanced"])
def test_groups_are_drawn_whole(stratify):
    groups = np.array([f"g{i // 5}" for i in range(100)])
    for rows in (
        bag(stratify=stratify, max_samples=0.3)
        .fit(X, y, groups=groups)
        .estimators_samples_
    ):
        times = np.bincount(rows, minlength=100).reshape(20, 5)
        assert (times == times[:, :1]).all()
        assert set(y[rows]) == {0, 1, 2}


@pytest.mark.parametrize("weight", [0.01, 1000, 1])
def test_equal_weights_are_no_weights(weight):
    weighted = bag().fit(X, y, np.full(100, weight))
    assert_array_equal(weighted.predict_proba(X), bag().fit(X, y).predict_proba(X))


def test_weights_set_the_chances_whatever_their_scale():
    weight = np.where(np.arange(100) % 2, 3.0, 1.0)
    drawn, scaled = (
        np.concatenate(bag(n_estimators=40).fit(X, y, w).estimators_samples_)
        for w in (weight, weight / 777)
    )
    assert np.mean(drawn % 2) == pytest.approx(0.75, abs=0.02)
    assert_array_equal(drawn, scaled)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bootstrap": False},
        {"stratify": True},
        {"combiner": "bks"},
        {"oob_score": True},
    ],
)
def test_a_zero_weight_drops_the_row(options):
    kept = (np.arange(100) % 3 > 0) & (y < 2)
    weighted, dropped = (
        bag(**options).fit(X, y, kept),
        bag(**options).fit(X[kept], y[kept]),
    )
    assert_array_equal(weighted.predict_proba(X), dropped.predict_proba(X))
    assert getattr(weighted, "oob_score_", None) == getattr(dropped, "oob_score_", None)


@both_estimators
@pytest.mark.parametrize(
    ("value", "message"), [(-1, "negative"), (np.nan, "NaN"), (0, "all zero")]
)
def test_bad_weights(make, value, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        make().fit(X, y, np.full(100, value))
    with pytest.raises(ValueError, match=f"^weights.*{message}"):
        make(n_estimators=3, weights=[value] * 3).fit(X, y)


@pytest.mark.parametrize("member", [None, GaussianNB()])
@pytest.mark.parametrize("rule", ["sum", "stv", "majority"])
def test_out_of_bag_votes_are_those_of_members_that_lack_the_row(member, rule):
    model = bag(member, 4, combiner=rule, oob_score=True).fit(X, y)
    absent = np.array(
        [~np.isin(np.arange(100), rows) for rows in model.estimators_samples_]
    )
    election = vote(
        [m.predict_proba(X) for m in model.estimators_], rule, weights=absent
    )
    counted = absent.any(axis=0)
    assert model.oob_coverage_ == counted.mean() < 1
    assert model.oob_score_ == np.mean((election.winner == y)[counted])
    assert_allclose(model.oob_decision_function_[counted], election.support[counted])
    assert np.isnan(model.oob_decision_function_[~counted]).all()


def test_rows_never_out_of_bag_do_not_count(iris):
    model = bag(n_estimators=3, oob_score=True).fit(*iris)
    assert model.oob_score_ == pytest.approx(0.93, abs=0.04)
    assert model.oob_coverage_ == pytest.approx(1 - 0.632**3, abs=0.08)


def test_out_of_bag_scorers_and_metrics():
    def macro_f1(y_true, y_pred):
        return f1_score(y_true, y_pred, average="macro")

    by_name, by_metric, loss = (
        bag(GaussianNB(), 30, oob_score=s).fit(X, y)
        for s in ("f1_macro", macro_f1, "neg_log_loss")
    )
    assert (
        by_name.oob_score_
        == by_metric.oob_score_
        == macro_f1(y, loss.oob_decision_function_.argmax(axis=1))
    )
    assert loss.oob_score_ == pytest.approx(-log_loss(y, loss.oob_decision_function_))


def test_groups_keep_near_copies_from_leaking():
    rng, groups = np.random.RandomState(0), np.repeat(np.arange(100), 5)
    copies = rng.normal(size=(100, 5))[groups] + rng.normal(0, 0.001, (500, 5))
    labels = rng.randint(2, size=100)[groups]
    model = bag(n_estimators=25, oob_score=True)
    assert model.fit(copies, labels).oob_score_ > 0.95
    assert model.fit(copies, labels, groups=groups).oob_score_ == pytest.approx(
        0.5, abs=0.13
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("estimator", LinearRegression()),
        ("estimator", SVC),
        ("estimator", "tree"),
        ("n_estimators", 0),
        ("n_estimators", 2.5),
        ("combiner", "bordo"),
        ("combiner", None),
        ("max_samples", 0),
        ("max_samples", 1.5),
        ("max_features", 5),
        ("max_features", "sqrt"),
        ("bootstrap", "yes"),
        ("bootstrap_features", None),
        ("stratify", "yes"),
        ("duplicates", "drop"),
        ("weights", [1, 2]),
        ("weights", "best"),
        ("response_method", "proba"),
        ("response_method", "decision_function"),
        ("tie_break", "last"),
        ("reject_label", 0),
        ("oob_score", "acuracy"),
        ("warm_start", 2),
        ("memory", 3),
        ("n_jobs", 0),
        ("n_jobs", "all"),
        ("random_state", "seed"),
        ("verbose", -1),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        bag(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"combiner": Majority(2)}, "threshold"),
        ({"bootstrap": False, "max_samples": 101}, "max_samples"),
        ({"bootstrap": False, "oob_score": True}, "out of bag"),
        ({"bootstrap": False, "weights": "oob"}, "out of bag"),
    ],
)
def test_refusals_come_before_any_fit(options, message):
    def attempt():
        with pytest.raises(ValueError, match=message):
            bag(Spy(), **options).fit(X, y)

    assert calls_during("n_fits", attempt) == 0


def test_a_frozen_base_is_refused():
    with pytest.raises(ValueError, match="VotingCommitteeClassifier"):
        bag(FrozenEstimator(KNeighborsClassifier().fit(X, y))).fit(X, y)


def test_classes_are_topped_up_when_their_indices_just_fit_a_byte():
    y = np.arange(128).repeat(20)
    member = SGDClassifier(early_stopping=True, tol=1e9, n_iter_no_change=1)
    model = bag(member, n_estimators=1).fit(y[:, None], y)
    assert len(model.classes_) == 128
