"""Logistic regressions and MLPs are computed directly, with their own results."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.neural_network import MLPClassifier

from skvote import VotingCommitteeClassifier, vote
from skvote._ballots.storage.logits import LogitStorage
from tests.helpers import FIXED, bag, committee, ignore_convergence

pytestmark = ignore_convergence


def data(rng, n_classes, n_rows=120):
    y = np.arange(n_rows) % n_classes
    return rng.normal(size=(n_rows, 6)) + 2 * np.eye(6)[y], y


def own_scores(model, X):
    asked = zip(model, model.estimators_features_, strict=True)
    return np.array([member.predict_proba(X[:, columns]) for member, columns in asked])


@pytest.mark.parametrize("seed", range(72))
def test_random_members_and_rules(seed, monkeypatch):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    X, y = data(rng, pick(2, 3, 6))
    member = pick(
        LogisticRegression(
            solver=pick("lbfgs", "saga", "newton-cg"),
            fit_intercept=pick(True, False),
            class_weight=pick(None, "balanced"),
        ),
        MLPClassifier(
            pick((5,), (4, 7), ()),
            pick("relu", "tanh", "logistic", "identity"),
            learning_rate_init=0.05,
            max_iter=15,
        ),
    )
    rule, weights = FIXED[seed % 12], pick(None, [1, 0, 2, 3, 1])
    options = {"combiner": rule, "weights": weights}
    subsets = {"max_features": pick(1.0, 4), "bootstrap_features": pick(False, True)}
    model = bag(member, **options, **subsets).fit(X, np.array(list("fedcba"))[y])
    # Far from the training rows, probabilities round to 0 and 1.
    new = rng.normal(size=(pick(1, 70, 900), 6)) * pick(1, 1, 3, 1e4)
    new = pick(new, new.round().astype(int), np.asfortranarray(new))
    scores = own_scores(model, new)
    plain = vote(scores, classes=model.classes_, **options)
    if len(np.unique(model.estimators_features_)) == 6:  # else each checks its own
        monkeypatch.setattr(type(member), "predict_proba", None)
    with config_context(working_memory=pick(0.05, 1024)):
        assert_allclose(model.ballots(new).scores, scores, atol=1e-10)
        assert_array_equal(model.predict(new), plain.winner)
        assert_allclose(model.predict_proba(new), plain.support, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("member", [LogisticRegression(), MLPClassifier(max_iter=5)])
def test_float32_frames_lists_and_sparse_rows(member, n_classes):
    X, y = data(np.random.RandomState(0), n_classes)
    model = bag(member).fit(X.astype(np.float32), y)
    expected = own_scores(model, X)
    for given in (X.astype(np.float32), pd.DataFrame(X), X.tolist(), csr_array(X)):
        ballots = pickle.loads(pickle.dumps(model.ballots(given)))
        assert ballots.scores.dtype == np.float64
        assert_allclose(ballots.scores, expected, atol=1e-6)


def test_batches_of_mild_and_of_extreme_rows_join():
    X, y = data(np.random.RandomState(0), 3, 400)
    model = bag(LogisticRegression(), combiner="borda").fit(X, y)
    X[150:250] *= 1e4
    with config_context(working_memory=0.02):
        ballots = model.ballots(X)
    assert_array_equal(
        vote(ballots, "borda").winner, vote(own_scores(model, X), "borda").winner
    )


def test_a_near_tie_is_counted_in_full_precision():
    model = committee(LogisticRegression(), 5).fit(np.eye(3), [0, 1, 2])
    for member in model.estimators_:
        member.coef_, member.intercept_ = np.eye(3), np.zeros(3)
    assert (model.predict(np.tile([1, 1 + 1e-9, 0], (100, 1))) == 1).all()


class Contrary(LogisticRegression):
    def decision_function(self, X):
        return -super().decision_function(X)


def others():
    yield from (Contrary(), LogisticRegressionCV(Cs=2, cv=2))
    yield LogisticRegression(solver="liblinear")
    if "multi_class" in LogisticRegression().get_params():
        yield from (LogisticRegression(multi_class=m) for m in ("ovr", "multinomial"))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("member", list(others()), ids=repr)
def test_other_models_answer_for_themselves(member, n_classes):
    X, y = data(np.random.RandomState(0), n_classes)
    try:
        deepcopy(member).fit(X, y)
    except ValueError:
        pytest.skip("liblinear no longer takes three classes")
    model = bag(member, duplicates="repeat").fit(X, y)
    assert_allclose(model.ballots(X).scores, own_scores(model, X))


def test_borrowed_members_and_one_that_lacks_a_class():
    X, y = data(np.random.RandomState(0), 3)
    peer = BaggingClassifier(LogisticRegression(), max_features=4, random_state=0)
    ours = VotingCommitteeClassifier.from_ensemble(peer.fit(X, y + 5))
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X))
    narrow = FrozenEstimator(LogisticRegression().fit(X[y > 0], y[y > 0]))
    model = VotingCommitteeClassifier([("a", LogisticRegression()), ("b", narrow)])
    assert_allclose(
        model.fit(X, y).ballots(X).scores[1, :, 1:], narrow.predict_proba(X)
    )


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_the_members_refuse(value, message, iris):
    model = bag(LogisticRegression()).fit(*iris)
    with pytest.raises(ValueError, match=f"X contains {message}"):
        model.predict(np.full((1, 4), value))
    model[4].intercept_[0] = np.nan
    with pytest.raises(ValueError, match="member 4 gave NaN"):
        model.predict(iris[0])


def test_the_members_own_checks_still_apply():
    X, y = data(np.random.RandomState(0), 3)
    frame = pd.DataFrame(X).add_prefix("x")
    model = committee(LogisticRegression()).fit(frame, y)
    with pytest.raises(ValueError, match="strings"):
        bag(LogisticRegression()).fit(X, y).predict(X.astype(str))
    model.estimators_[0].fit(frame.iloc[:, ::-1], y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame)
    narrow = bag(LogisticRegression(), 2, max_features=2).fit(X, y)
    expected = narrow.predict(X)
    X[:, np.setdiff1d(range(6), narrow.estimators_features_)] = np.nan
    assert_array_equal(narrow.predict(X), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [3, 26, 300])
def test_logits_that_nearly_tie_get_their_exact_places(dtype, n_classes):
    logits = np.random.RandomState(0).normal(0, 5, (3, 200, n_classes)).astype(dtype)
    logits[0, :, 1] = np.nextafter(logits[0, :, 0], dtype(99))
    logits[1, ::2, :3] = 0.5
    expected = 2 * rankdata(logits, axis=2) - 1
    np.testing.assert_array_equal(LogitStorage(logits).places, expected)
