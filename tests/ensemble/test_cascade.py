"""The cascade: its promise in simulations, and its life as an estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skvote import CascadeClassifier, VotingCommitteeClassifier, vote
from skvote.combiners import Abstain, Stacking
from tests.helpers import (
    FIXED,
    TRAINED,
    Scripted,
    Spy,
    bag,
    both_estimators,
    calls_during,
    committee,
    random_election,
    scripted_committee,
)

too_few_rows = pytest.mark.filterwarnings("ignore:risk=.* needs at least")
X, Y = load_digits(return_X_y=True)
TRAIN, CALIBRATE, NEW = (np.arange(start, len(Y), 3) for start in range(3))


def calibrate(model, X, risk=0.02, **params):
    return CascadeClassifier(FrozenEstimator(model), risk=risk, assume_unseen=True).fit(
        X, **params
    )


class Other(Scripted):
    """Makes a committee's members differ in kind."""


def population(n_members, mixed, n_samples=4000):
    """Return an ensemble, all the samples that exist, and its predictions for them."""
    rng = np.random.RandomState(0)
    logits = rng.normal(size=(n_samples, 3)) + rng.normal(
        size=(n_members, n_samples, 3)
    )
    members = [
        (f"m{i}", (Other if mixed and i else Scripted)(own))
        for i, own in enumerate(softmax(2 * logits, axis=2))
    ]
    X = np.arange(n_samples)[:, None]
    model = VotingCommitteeClassifier(members).fit(X, X[:, 0] % 3)
    return model, X, model.predict(X)


@pytest.mark.parametrize(
    ("n_members", "mixed", "n_rows", "least"),
    [(12, False, 99, 0.75), (12, False, 19, 0.75), (3, True, 79, 0.75)],
)
def test_the_promise_holds_and_is_nearly_tight(n_members, mixed, n_rows, least):
    (model, X, whole), rng = population(n_members, mixed), np.random.RandomState(1)
    draws = (rng.choice(len(X), n_rows) for _ in range(250))
    shares = [np.mean(calibrate(model, X[d], 0.05).predict(X) != whole) for d in draws]
    noise = 2.5 * np.std(shares) / np.sqrt(len(shares))
    assert least * 0.05 < np.mean(shares) <= 0.05 + noise


def test_copies_within_a_group_are_no_new_evidence():
    (model, X, whole), rng = population(6, False), np.random.RandomState(1)
    groups, shares = np.arange(29).repeat(20), {"told": [], "denied": []}
    for _ in range(60):
        copies = X[rng.choice(len(X), 29)[groups]]
        for key, given in (("told", groups), ("denied", range(580))):
            quick = calibrate(model, copies, 0.05, groups=given)
            shares[key].append(np.mean(quick.predict(X) != whole))
    assert np.mean(shares["told"]) < 0.05 < np.mean(shares["denied"])


def test_a_class_that_only_the_last_member_knows_is_within_the_promise():
    rare = np.arange(3000) % 25 == 0
    scores = np.array([np.eye(2)[0 * rare], np.eye(2)[1 * rare]])
    model, X = scripted_committee(scores, weights=[1, 2])
    assert_array_equal(calibrate(model, X, 0.03).predict(X), rare)
    assert not calibrate(model, X, 0.05).predict(X).any()


def test_the_threshold_is_the_conformal_quantile():
    # On each row the second member overturns a lead of 0.01, 0.02 and so on.
    first = 0.5 + np.arange(1, 40) / 200
    model, X = scripted_committee(np.array([np.c_[first, 1 - first], [[0, 1]] * 39]))
    for risk, expected in ((0.025, 0.39), (0.0749, 0.38), (0.075, 0.37)):
        assert_allclose(calibrate(model, X, risk).thresholds_, [expected], 1e-6)


@pytest.mark.parametrize("rule", FIXED)
@pytest.mark.parametrize("seed", range(4))
def test_with_too_few_rows_it_stops_only_where_certain(rule, seed):
    tenths, _ = random_election(seed, 300)
    scores = np.concatenate([tenths, tenths[:1], tenths[:1]]) / 6
    model, X = scripted_committee(scores, combiner=rule)
    with pytest.warns(UserWarning, match="at least 999 rows .* there are 300"):
        quick = calibrate(model, X, 0.001)
    assert_array_equal(quick.predict(X), model.predict(X))


@too_few_rows
def test_certainty_still_saves_members():
    model = bag(None, 30).fit(X[TRAIN], Y[TRAIN])
    assert 15 < calibrate(model, X[:5]).n_polled(X[NEW]).min() < 25


@pytest.mark.parametrize(
    "rule", [*FIXED, *TRAINED, Stacking(pool=False), Abstain(max_error=0.2)], ids=str
)
def test_any_combiner_alone_or_in_any_batch(rule):
    member = DecisionTreeClassifier(min_samples_leaf=2)
    model = bag(member, 12, combiner=rule, tie_break="random").fit(X[TRAIN], Y[TRAIN])
    quick = pickle.loads(pickle.dumps(calibrate(model, X[CALIBRATE], 0.05)))
    predicted, support = quick.predict(X[NEW]), quick.predict_proba(X[NEW])
    assert np.mean(predicted != model.predict(X[NEW])) < 0.085
    assert quick.n_polled(X[NEW]).mean() < 11.5
    assert_allclose(support, model.predict_proba(X[NEW]), atol=1e-9)
    for rows in ([0], [1], [2], np.arange(200)[::-3]):
        assert_array_equal(quick.predict(X[NEW][rows]), predicted[rows])


def test_the_winner_and_the_count_are_of_the_members_really_asked():
    model = bag(
        Spy(), 9, combiner="borda", weights=[1, 0, 2, *[1] * 6], max_features=20
    )
    quick = calibrate(model.fit(X[TRAIN], Y[TRAIN]), X[CALIBRATE], 0.05)
    n_polled, winner = quick.n_polled(X[NEW]), quick.predict(X[NEW])
    assert calls_during("n_polled", lambda: quick.predict(X[NEW])) == n_polled.sum()
    ballots = model.ballots(X[NEW]).take_members(model.weights_ > 0)
    assert len(set(n_polled)) > 2
    for n in set(n_polled):
        first = ballots.take_members(slice(n)).take(n_polled == n)
        assert_array_equal(winner[n_polled == n], vote(first, "borda").winner)


@both_estimators
def test_it_is_calibrated_on_rows_and_groups_that_the_members_never_saw(make):
    rows = np.arange(800)
    quick = CascadeClassifier(make(Spy()), risk=0.1, calibration_size=0.4)
    quick.fit(rows[:, None], rows % 2, groups=rows // 4, note=rows)
    members = quick.estimator_.estimators_
    seen = np.unique(np.concatenate([member.X_[:, 0] for member in members]))
    assert 400 < len(seen) == 4 * len(set(seen // 4)) <= 480
    assert_array_equal(members[0].note_, members[0].X_[:, 0])


def test_later_changes_to_a_frozen_ensemble_do_not_reach_it():
    model = bag(None, 12).fit(X[TRAIN], Y[TRAIN])
    quick = calibrate(model, X[CALIBRATE])
    before = quick.predict_proba(X[NEW])
    model.set_params(combiner="min").fit(X[NEW], Y[TRAIN])
    assert_array_equal(quick.predict_proba(X[NEW]), before)


def test_frames_sparse_rows_kernels_and_texts():
    def run(member, X, X_new, y=Y):
        quick = CascadeClassifier(bag(member), risk=0.05, random_state=0)
        return quick.fit(X, y).predict(X_new)

    frame = pd.DataFrame(X).add_prefix("x")
    assert_array_equal(run(None, frame, frame), run(None, X, X))
    assert_array_equal(run(None, X, csr_array(X)), run(None, X, X))
    with pytest.raises(ValueError, match="same order"):
        run(None, frame, frame.iloc[:, ::-1])
    kernel = X[TRAIN] @ X[TRAIN].T, X[NEW] @ X[TRAIN].T
    plain = run(SVC(kernel="linear"), X[TRAIN], X[NEW], Y[TRAIN])
    assert_array_equal(run(SVC(kernel="precomputed"), *kernel, Y[TRAIN]), plain)
    reader = make_pipeline(CountVectorizer(), MultinomialNB())
    texts = [f"{word} {i}" for i, word in enumerate(["good one", "bad"] * 50)]
    assert run(reader, texts, ["bad"], ["+", "-"] * 50) == ["-"]


def test_a_forest_and_several_batches_and_jobs():
    forest = RandomForestClassifier(30, random_state=0).fit(X[TRAIN], Y[TRAIN])
    model = VotingCommitteeClassifier.from_ensemble(forest, n_jobs=2)
    quick = calibrate(model, X[CALIBRATE])
    expected = quick.n_polled(X)
    assert expected.mean() < 15
    with config_context(working_memory=0.2):
        assert_array_equal(calibrate(model, X[CALIBRATE]).n_polled(X), expected)


@pytest.mark.parametrize("routing", [False, True])
def test_in_a_pipeline_and_a_search(routing):
    with config_context(enable_metadata_routing=routing):
        scaler, prefix = StandardScaler(), "" if routing else "cascadeclassifier__"
        scaler = scaler.set_fit_request(sample_weight=False) if routing else scaler
        model = make_pipeline(scaler, CascadeClassifier(bag(), risk=0.05))
        model.fit(X, Y, **{f"{prefix}sample_weight": Y > 0})
        assert_array_equal(model.classes_, range(1, 10))
    grid = {"cascadeclassifier__estimator__n_estimators": [1, 15]}
    assert GridSearchCV(model, grid, cv=2).fit(X, Y).best_index_ == 1


@pytest.mark.filterwarnings("ignore")  # the checks provoke warnings on purpose
@parametrize_with_checks(
    [
        CascadeClassifier(bag(), risk=0.1, random_state=0),
        CascadeClassifier(committee(combiner="blend"), random_state=0),
    ],
    expected_failed_checks=lambda model: (
        {"check_classifiers_train": "predict may differ from predict_proba by the risk"}
        if model.risk == 0.1
        else {}
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_bad_input_is_named_and_loses_nothing(iris):
    fitted = FrozenEstimator(bag().fit(*iris))
    quick = CascadeClassifier(fitted, risk=0.1, assume_unseen=True).fit(iris[0])
    before = quick.predict_proba(iris[0])
    for params, arguments, message in [
        ({"risk": 0}, {}, "risk must be"),
        ({"calibration_size": 1}, {}, "calibration_size must be"),
        ({"estimator": GaussianNB()}, {}, "got GaussianNB"),
        ({"estimator": bag()}, {}, "wrap it in FrozenEstimator"),
        ({"estimator": FrozenEstimator(bag())}, {}, "not fitted"),
        ({}, {"sample_weight": np.ones(150)}, "would have no effect"),
        ({}, {"groups": [1]}, "groups must have shape"),
        ({}, {"X": X}, "64 features"),
    ]:
        good = {"estimator": fitted, "risk": 0.1, "calibration_size": 0.25}
        with pytest.raises((ValueError, TypeError), match=message):
            quick.set_params(**good | params).fit(**{"X": iris[0]} | arguments)
        assert_array_equal(quick.predict_proba(iris[0]), before)


def test_the_stages_of_a_mixed_committee_share_the_risk():
    first = 0.5 + np.arange(1, 80) / 400
    scores = [np.c_[first, 1 - first]] * 4 + [np.eye(2)[[1] * 79]]
    members = [(f"m{i}", (Other if i else Scripted)(s)) for i, s in enumerate(scores)]
    X = np.arange(79)[:, None]
    model = VotingCommitteeClassifier(members, weights=[1, 1, 1, 1, 9])
    quick = calibrate(model.fit(X, X[:, 0] % 2), X, 0.1)  # 2 rows in 80 for each stage
    assert_allclose(quick.thresholds_, [2 * first[-2] - 1] * 4, 1e-6)


def test_calibration_rows_that_would_take_many_classes_are_refused():
    y = np.r_[np.arange(360) % 2, 2 + np.arange(40)]
    with pytest.raises(ValueError, match="could then never predict"):
        CascadeClassifier(bag(), risk=0.1, random_state=0).fit(X[:400], y)


def test_the_largest_group_may_be_among_the_members_rows():
    groups = np.arange(1000).clip(max=900)
    for seed in range(4):
        with pytest.warns(UserWarning, match="900 rows .* in groups of up to 100"):
            quick = CascadeClassifier(bag(), risk=0.1, random_state=seed)
            quick.fit(X[:1000], Y[:1000], groups=groups)
