"""Cross-validated ballots, and comparisons that need no estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skvote import (
    Ballots,
    VotingCommitteeClassifier,
    compare_combiners,
    cross_val_ballots,
    ensemble_size_curve,
    vote,
)
from skvote.combiners import Blend
from tests.helpers import bag, committee

MEMBERS = {
    "nb": GaussianNB(),
    "knn": KNeighborsClassifier(),
    "logistic": LogisticRegression(C=0.01),
}
COMMITTEE = VotingCommitteeClassifier(list(MEMBERS.items()))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize("cv", [4, KFold(3), KFold(4, shuffle=True, random_state=0)])
def test_ballots_are_each_members_cross_val_predict(cv, iris):
    X, y = pd.DataFrame(iris[0], index=np.arange(150) + 7), iris[1]
    ballots = cross_val_ballots(make_pipeline(StandardScaler(), COMMITTEE), X, y, cv=cv)
    assert ballots.members.tolist() == list(MEMBERS)
    assert_array_equal(ballots.samples, X.index)
    for scores, member in zip(ballots.scores, MEMBERS.values(), strict=True):
        model = make_pipeline(StandardScaler(), member)
        assert_allclose(
            scores, cross_val_predict(model, X, y, cv=cv, method="predict_proba")
        )


@pytest.mark.parametrize("n_members", [2, 30])
def test_out_of_bag_ballots_train_what_the_bag_trains(n_members, iris):
    X, y = iris
    model = bag(GaussianNB(), n_members, combiner="blend").fit(X, y)
    ballots = cross_val_ballots(model, X, y, cv="oob")
    unseen = [~np.isin(np.arange(150), rows) for rows in model.estimators_samples_]
    assert_array_equal(ballots.weights, unseen)
    assert_array_equal(ballots.features, X)
    own = vote(model.ballots(X), Blend().fit(ballots, y))
    assert_allclose(own.support, model.predict_proba(X))


def test_a_number_of_folds_keeps_groups_whole():
    groups = np.arange(200) // 4
    rng = np.random.RandomState(0)
    X, y = rng.randn(50, 3)[groups], rng.randint(2, size=50)[groups]
    ballots = cross_val_ballots(committee(KNeighborsClassifier(1)), X, y, groups=groups)
    assert np.mean(vote(ballots).winner == y) < 0.7


def test_rows_that_are_never_tested_have_no_votes(iris):
    X, y = (part[np.random.RandomState(0).permutation(150)] for part in iris)
    ballots = cross_val_ballots(COMMITTEE, X, y, cv=TimeSeriesSplit(2))
    assert_array_equal(vote(ballots).rejected, np.arange(150) < 50)
    assert compare_combiners(ballots, y=y).scores["sum"].mean() > 0.85


def test_comparing_saved_outputs_by_folds(iris):
    X, y = iris
    ballots = cross_val_ballots(COMMITTEE, X, y)
    outputs = dict(zip(MEMBERS, ballots.scores, strict=True))
    result = compare_combiners(outputs, y=y, scoring="neg_log_loss")
    for i, (train, test) in enumerate(StratifiedKFold().split(X, y)):
        trained = Blend().fit(ballots.take(train), y[train])
        for name, rule in {"sum": "sum", "blend": trained}.items():
            loss = log_loss(y[test], vote(ballots.take(test), rule).support)
            assert result.scores[name][i] == pytest.approx(-loss)
    assert result.best_member[0] in MEMBERS


def test_saved_outputs_score_as_the_fitted_ensemble_does(iris):
    X, y = iris
    model = bag(GaussianNB(), max_features=1).fit(X[::2], y[::2])
    X, y, options = X[1::2], y[1::2], {"combiners": ["borda", "blend"], "cv": "prefit"}
    assert_allclose(
        compare_combiners(model.ballots(X), y, **options).to_frame()["score"],
        compare_combiners(model, X, y, **options).to_frame()["score"],
    )
    saved = ensemble_size_curve(model.ballots(X).scores, y=y, random_state=0)
    live = ensemble_size_curve(model, X, y, random_state=0)
    np.testing.assert_equal(saved.scores, live.scores)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: cross_val_ballots(COMMITTEE, X, y, cv="oob"), "needs a bag"),
        (lambda X, y: cross_val_ballots(bag(), X, y, cv=[([0, 60], [0])]), "trains on"),
        (lambda X, y: compare_combiners([np.eye(3)[y]], X, y), "take no X"),
        (lambda X, y: compare_combiners([np.eye(3)[y]]), "pass y="),
        (lambda X, y: compare_combiners([np.eye(3)[y]], y=y, cv="oob"), "must give"),
        (lambda X, y: compare_combiners(bag(), y=y), "needs X"),
        (lambda X, y: ensemble_size_curve(bag().fit(X, y), y=y), "needs X"),
    ],
)
def test_bad_input(call, message, iris):
    with pytest.raises(ValueError, match=message):
        call(*iris)


def test_folds_name_the_callers_rows_even_where_nobody_voted():
    y, rows = np.arange(30) % 2, np.arange(30)
    ballots = Ballots([np.eye(2)[np.where(rows < 20, y, 1 - y)]], weights=[rows >= 10])
    result = compare_combiners(ballots, y=y, cv=[(rows[20:], rows[:20])])
    assert result.scores["sum"] == [1]
