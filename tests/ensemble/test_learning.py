"""Trained combiners and learnt weights see only honest ballots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingCommitteeClassifier
from skvote.combiners import Combiner, NaiveBayes
from tests.helpers import TRAINED, Spy, bag, both_estimators, calls_during, committee

RNG = np.random.RandomState(0)
NOISE, COINS = RNG.normal(size=(800, 5)), RNG.randint(2, size=800)
memorisers = pytest.mark.parametrize(
    "member", [KNeighborsClassifier(1), DecisionTreeClassifier()]
)


@memorisers
@pytest.mark.filterwarnings("ignore:.*no member that got weight is out of bag")
@pytest.mark.parametrize(
    "options", [{"combiner": c} for c in TRAINED] + [{"weights": "oob"}], ids=str
)
def test_a_bags_estimate_stays_at_chance(member, options):
    model = bag(member, 9, oob_score=True, **options).fit(NOISE, COINS)
    if options == {"combiner": "selection"} and np.isnan(model.oob_score_):
        return  # it picked too few members for a score
    standard_error = 0.5 / np.sqrt(800 * model.oob_coverage_)
    assert model.oob_score_ == pytest.approx(0.5, abs=3.5 * standard_error)


@both_estimators
@memorisers
def test_autos_estimates_stay_at_chance_and_it_learns_to_doubt(make, member):
    model = make(member, combiner="auto").fit(NOISE, COINS)
    assert max(model.combiner_.scores_.values()) < 0.57
    new_rows = np.random.RandomState(1).normal(size=NOISE.shape)
    assert abs(model.predict_proba(new_rows) - 0.5).mean() < 0.07


class Witness(Combiner):
    def fit(self, ballots, y):
        self.accuracy_ = np.average(
            ballots.scores.argmax(axis=2) == y, weights=ballots.weights
        )
        return self


@pytest.mark.parametrize(
    "model",
    [
        bag(KNeighborsClassifier(1)),
        bag(KNeighborsClassifier(1), bootstrap=False),
        committee(KNeighborsClassifier(1)),
        committee(KNeighborsClassifier(1), cv=GroupKFold(3)),
    ],
)
def test_near_copies_in_a_group_teach_nothing(model):
    groups = np.repeat(np.arange(400), 2)
    model.set_params(combiner=Witness()).fit(
        NOISE[groups], COINS[groups], groups=groups
    )
    assert model.combiner_.accuracy_ == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    "options", [{"combiner": c} for c in TRAINED] + [{"weights": "oob"}], ids=str
)
def test_a_committee_learns_to_trust_the_good_member(options):
    rng = np.random.RandomState(0)
    X = rng.normal(size=(1600, 60))
    y = (X[:, 0] + rng.normal(0, 0.3, 1600) > 0).astype(int)
    members = [("memoriser", KNeighborsClassifier(1)), ("good", LogisticRegression())]
    model = VotingCommitteeClassifier(members, **options).fit(X[:800], y[:800])
    memoriser, good = (m.score(X[800:], y[800:]) for m in model.estimators_)
    # These two average distances or look at ten rows, so they cannot mute a member.
    share = {"decision_templates": 0.4, "dempster_shafer": 0.4, "dcs": 0.8}.get(
        options.get("combiner"), 0.9
    )
    assert model.score(X[800:], y[800:]) > memoriser + share * (good - memoriser)


def test_out_of_bag_weights_are_log_odds(iris):
    X, y = iris
    model = bag(GaussianNB(), max_features=1, weights="oob").fit(X, y)
    for i, rows in enumerate(model.estimators_samples_):
        out = np.setdiff1d(np.arange(150), rows)
        hits = np.sum(
            model.estimators_[i].predict(X[out][:, model.estimators_features_[i]])
            == y[out]
        )
        p = (hits + 1) / (len(out) + 3)
        assert model.weights_[i] == pytest.approx(np.log(p / (1 - p)) + np.log(2))


def test_rows_are_held_out_only_where_out_of_bag_votes_will_not_do(iris):
    def share_used(**options):
        return (
            len(
                set(
                    np.concatenate(
                        bag(n_estimators=30, **options).fit(*iris).estimators_samples_
                    )
                )
            )
            / 150
        )

    assert share_used(combiner="stacking") == share_used(bootstrap=False) == 1
    assert share_used(combiner="bks") == pytest.approx(0.75, abs=0.01)
    assert share_used(combiner="stacking", bootstrap=False) == pytest.approx(
        0.75, abs=0.01
    )


def test_a_rare_class_in_every_balanced_bag_is_still_learnt():
    X, y = make_classification(
        1000, weights=[0.96], flip_y=0, class_sep=3, random_state=0
    )
    model = bag(GaussianNB(), stratify="balanced", combiner="stacking").fit(X, y)
    assert model.predict(X[y == 1]).mean() > 0.7


def test_auto_improves_weak_members_without_refitting_them(digits):
    X, X_test, y, y_test = digits
    model = bag(Spy(), 9, combiner="auto")
    assert calls_during("n_fits", lambda: model.fit(X, y)) == 9
    auto = model.score(X_test, y_test)
    assert auto > model.set_params(combiner="sum").score(X_test, y_test)


@both_estimators
def test_a_trained_combiner_set_after_fit_must_be_trained(make, iris):
    X, y = iris
    model = make(GaussianNB(), combiner=NaiveBayes()).fit(X, y)
    expected = model.predict_proba(X)
    for change in ({"combiner__alpha": 2}, {"combiner": "stacking"}):
        with pytest.raises(NotFittedError, match="has not been trained"):
            model.set_params(**change).predict(X)
    assert_array_equal(
        model.set_params(combiner="naive_bayes").predict_proba(X), expected
    )
    with pytest.raises(NotFittedError, match="weights='oob'"):
        model.set_params(combiner="sum", weights="oob").predict(X)


def test_a_committee_takes_folds_that_overlap(iris):
    model = committee(
        combiner="stacking", cv=ShuffleSplit(4, test_size=0.5, random_state=0)
    )
    assert model.fit(*iris).score(*iris) > 0.9


@pytest.mark.parametrize(
    "options",
    [{"combiner": "stacking"}, {"combiner": "dcs"}, {"weights": "oob"}],
    ids=str,
)
@pytest.mark.parametrize("weight", [np.ones(75), 1 + np.linspace(0, 1, 75) ** 2])
def test_the_scale_of_sample_weight_does_not_sway_a_combiner(options, weight, iris):
    X, y = iris
    fitted = [m.fit(X[::2], y[::2]) for m in (GaussianNB(), KNeighborsClassifier())]
    model = VotingCommitteeClassifier(
        [(str(i), FrozenEstimator(m)) for i, m in enumerate(fitted)],
        **options,
        assume_unseen=True,
    )
    plain, tiny = (
        model.fit(X[1::2], y[1::2], w).predict_proba(X) for w in (weight, weight / 999)
    )
    assert_allclose(tiny, plain, atol=1e-6)


@pytest.mark.parametrize("combiner", ["stacking", "naive_bayes"])
def test_a_class_that_is_never_out_of_bag_can_still_win(combiner):
    X, y = make_blobs([200, 200, 3, 3], centers=np.eye(4) * 10, random_state=0)
    model = bag(
        GaussianNB(var_smoothing=0.1), combiner=combiner, stratify="balanced"
    ).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert "sum rule decides" in model.elect(X[y == 3]).explain(0)


def test_held_out_groups_cover_every_class():
    y, groups = np.arange(600) // 100, np.arange(600) // 100 * 3 + np.arange(600) % 3
    model = bag(combiner="bks", n_estimators=30).fit(NOISE[:600], y, groups=groups)
    held = np.setdiff1d(np.arange(600), np.concatenate(model.estimators_samples_))
    assert set(y[held]) == set(y)
