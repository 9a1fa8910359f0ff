"""Reported scores are near the truth, or come with a warning that says why not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    log_loss,
)
from sklearn.model_selection import (
    TimeSeriesSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from skvote import compare_combiners
from skvote.combiners import BestOf, Stacking
from tests.helpers import (
    bag,
    committee,
    xgboost,
)


def noise(seed, n_rows, n_columns, n_classes=2):
    X = np.random.RandomState(seed).normal(size=(n_rows, n_columns))
    return X, np.arange(n_rows) % n_classes


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("combiner", ["sum", "plurality", "stacking"])
def test_members_that_see_only_their_bags_classes_score_at_chance(combiner, n_classes):
    model = bag(SVC(), 100, combiner=combiner, oob_score=True)
    scores = [
        model.fit(*noise(seed, 60, 500, n_classes)).oob_score_ for seed in range(4)
    ]
    assert np.mean(scores) == pytest.approx(1 / n_classes, abs=0.1)


def test_auto_does_not_invert_weak_members():
    for seed in range(8):
        X, y = noise(seed, 1100, 5)
        X = 0.01 * (X + 0.3 * y[:, None])
        model = bag(LogisticRegression(), 100, combiner="auto", random_state=seed)
        auto = model.fit(X[:100], y[:100]).score(X[100:], y[100:])
        assert max(model.combiner_.scores_.values()) < 0.7
        assert auto > model.set_params(combiner="sum").score(X[100:], y[100:]) - 0.04


@pytest.mark.parametrize("seed", range(12))
def test_every_score_is_near_chance_on_noise_and_near_the_test_score_on_signal(seed):
    rng = np.random.RandomState(seed)
    members = [GaussianNB(), SVC(), LogisticRegression(C=1e-4), KNeighborsClassifier()]
    member, combiner = (
        members[seed % 4],
        rng.choice(["borda", "stacking", "naive_bayes"]),
    )
    X, y = noise(seed, 2400, 4)
    X += y[:, None] * (0, 1)[seed // 4 % 2]
    model = bag(member, 40, combiner=str(combiner), oob_score=True).fit(
        X[:400], y[:400]
    )
    compared = compare_combiners(
        model, X[:400], y[:400], combiners=[str(combiner)], cv="oob"
    )
    chosen = (
        clone(model).set_params(combiner=BestOf([str(combiner)])).fit(X[:400], y[:400])
    )
    reported = [
        model.oob_score_,
        *compared.scores[combiner],
        chosen.combiner_.scores_[combiner],
    ]
    # On noise, such a score has a standard deviation of 0.035.
    assert_allclose(reported, model.score(X[400:], y[400:]), atol=3 * 0.035)


@pytest.mark.parametrize("scoring", [True, "balanced_accuracy"])
def test_a_class_that_is_never_out_of_bag_gives_no_score(scoring):
    X, y = make_classification(1000, weights=[0.963], flip_y=0, random_state=0)
    model = bag(None, 50, stratify="balanced", oob_score=scoring)
    with pytest.warns(UserWarning, match="0 of 3. for class 'rare'") as caught:
        model.fit(X, np.array(["usual", "rare"])[y])
    assert np.isnan(model.oob_score_)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("combiner", ["bks", Stacking(pool=False)])
def test_a_single_held_out_group_gives_no_score(combiner):
    X, y = load_wine(return_X_y=True)
    model = bag(GaussianNB(), combiner=combiner, oob_score=True)
    with pytest.raises(ValueError, match="cannot be tested on new groups"):
        model.fit(X, y, groups=np.arange(len(y)) % 4)


def test_rows_are_scored_by_their_weight():
    X, y = make_classification(300, random_state=0)
    weight = 1 + np.arange(300) % 3 / 2
    model = bag(GaussianNB(), 40, oob_score=True).fit(X, y, weight)
    predicted = model.oob_decision_function_.argmax(axis=1)
    assert model.oob_score_ == pytest.approx(
        accuracy_score(y, predicted, sample_weight=weight)
    )
    assert model.oob_score_ != pytest.approx(accuracy_score(y, predicted))
    result = compare_combiners(model, X, y, cv="oob", params={"sample_weight": weight})
    assert result.scores["sum"] == pytest.approx(model.oob_score_)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        model.set_params(oob_score=lambda a, b: np.mean(a == b)).fit(X, y, weight)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
def test_a_class_of_one_row(scoring, iris):
    X, y = (part[49:] for part in iris)
    member = KNeighborsClassifier()
    with pytest.warns(UserWarning, match="0 of 1 for class 0"):
        assert np.isnan(bag(member, oob_score=scoring).fit(X, y).oob_score_)
    for make in (bag, committee):
        best = make(member, combiner=BestOf(["sum", "borda"], scoring)).fit(X, y)
        assert np.isfinite(list(best.combiner_.scores_.values())).all()
        result = compare_combiners(make(member), X, y, scoring=scoring)
        assert np.isfinite(result.scores["sum"]).all()


def test_log_loss_stays_exact_when_the_rows_lack_a_class(iris):
    X, y = iris
    model = bag(GaussianNB(), max_features=1).fit(X, y)
    result = compare_combiners(
        model, X[:100], y[:100], cv="prefit", scoring="neg_log_loss"
    )
    expected = log_loss(y[:100], model.predict_proba(X[:100]), labels=[0, 1, 2])
    assert result.scores["sum"] == pytest.approx(-expected)


@pytest.mark.parametrize("member", [GaussianNB(), xgboost()])
def test_a_committee_keeps_the_users_folds(member):
    seen = []

    def note(X):
        seen.append(X[:, 0].tolist())
        return X

    X, y = np.arange(80.0)[:, None], np.r_[np.arange(50) % 2 * 2, np.arange(30) % 3]
    steps = make_pipeline(FunctionTransformer(note), member)
    committee(steps, 1, combiner="stacking", cv=TimeSeriesSplit(3)).fit(X, y)
    fits = [rows for rows in seen if rows[0] == 0]  # no fold tests the first row
    assert fits[1:4] == [list(range(end)) for end in (20, 40, 60)]


def test_heavy_rows_that_are_never_out_of_bag_give_no_score():
    X, y = make_classification(500, random_state=0)
    weight = np.where(np.arange(500) % 10, 1, 30)
    with pytest.warns(UserWarning, match="high sample_weight"):
        assert np.isnan(bag(None, 17, oob_score=True).fit(X, y, weight).oob_score_)
