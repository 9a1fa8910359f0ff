"""Whatever learns or promises uses rows that the members have not seen."""

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as with_sampler
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skvote import CascadeClassifier, compare_combiners, cross_val_ballots, vote
from skvote import VotingCommitteeClassifier as Committee
from skvote.combiners import Abstain, Blend, Decide, EnsembleSelection, get_combiner
from tests.helpers import Spy, bag, both_estimators, committee, xgboost

pytestmark = pytest.mark.filterwarnings("ignore:Abstain rejects every sample")
ALL_X, ALL_Y = make_classification(
    3600, 8, n_informative=4, weights=[0.85], class_sep=0.7, flip_y=0.1, random_state=0
)
X, y, X_NEW, Y_NEW = ALL_X[:600], ALL_Y[:600], ALL_X[600:], ALL_Y[600:]
ROWS = np.arange(600)
DOUBLED = np.r_[ROWS, ROWS[:360]]
OVERSAMPLED = RandomOverSampler(random_state=0).fit_resample(ROWS[:, None], y)[0][:, 0]
FOREST = RandomForestClassifier(20, random_state=0).fit(X, y)
with_copies = pytest.mark.parametrize(
    "rows", [DOUBLED, OVERSAMPLED, ROWS.repeat(5)], ids=["joined", "oversampled", "5x"]
)


class Forgetful(Spy):
    """Fails if it is asked about a row that it was fitted on."""

    def predict_proba(self, X):
        assert not np.isin(X[:, 0], self.X_[:, 0]).any()
        return super().predict_proba(X)


@with_copies
@pytest.mark.parametrize(
    "use",
    [
        bag(Forgetful(), 17, oob_score=True).fit,
        bag(Forgetful(), combiner="blend", weights="oob").fit,
        bag(Forgetful(), combiner="bks").fit,
        bag(Forgetful(), combiner=Abstain(max_error=0.7)).fit,
        committee(Forgetful(), combiner="blend").fit,
        committee(Forgetful(), combiner=Abstain(max_error=0.7)).fit,
        CascadeClassifier(bag(Forgetful()), risk=0.2, random_state=0).fit,
        lambda X, y, groups: cross_val_ballots(bag(Forgetful()), X, y, groups=groups),
        lambda X, y, groups: compare_combiners(
            committee(Forgetful(), 1), X, y, groups=groups, combiners=["blend"], cv=2
        ),
    ],
)
def test_no_member_is_asked_about_a_stated_copy_of_its_rows(use, rows):
    use(X[rows], y[rows], groups=rows)


@with_copies
def test_scores_and_blends_stay_honest_on_copies(rows):
    weight = (np.bincount(y[rows]) / np.bincount(Y_NEW))[Y_NEW]  # the same class shares
    model = bag(None, 50, oob_score=True, combiner="blend")
    model.fit(X[rows], y[rows], groups=rows)
    assert model.oob_score_ == pytest.approx(
        model.score(X_NEW, Y_NEW, weight), abs=0.06
    )
    blend = Committee([("tree", model[0]), ("nb", GaussianNB())], combiner="blend")
    for fitted in (model, blend.fit(X[rows], y[rows], groups=rows)):
        assert log_loss(Y_NEW, fitted.predict_proba(X_NEW), sample_weight=weight) < 0.7


class Validating(Spy):
    def __init__(self, early_stopping=True, validation_fraction=0.1):
        super().__init__()
        self.early_stopping, self.validation_fraction = (
            early_stopping,
            validation_fraction,
        )


@pytest.mark.parametrize(
    ("member", "inner"),
    [
        (Validating(), lambda m: m),
        (make_pipeline(StandardScaler(), Validating()), lambda m: m[-1]),
        (GridSearchCV(Spy(), {}), lambda m: m.best_estimator_),
        (
            make_pipeline(CalibratedClassifierCV(Spy(), ensemble=False)),
            lambda m: m[0].calibrated_classifiers_[0].estimator,
        ),
    ],
)
def test_a_member_that_splits_its_rows_gets_each_once(member, inner):
    spy = inner(bag(member, 1).fit(X, y).estimators_[0])
    assert len(np.unique(spy.X_[:, 0])) == len(spy.X_)
    assert spy.weight_.sum() == len(X)


@pytest.mark.parametrize(("stops", "n_rows"), [(True, 800), ("auto", 12_000)])
def test_boosted_members_stop_as_early_as_in_bagging(stops, n_rows):
    X, y = make_classification(n_rows, 6, flip_y=0.3, random_state=0)
    member = HistGradientBoostingClassifier(early_stopping=stops)
    peer = BaggingClassifier(member, 3, random_state=0).fit(X, y)
    ours = bag(member, 3).fit(X, y)
    assert (
        np.mean([m.n_iter_ for m in ours])
        < 1.5 * np.mean([m.n_iter_ for m in peer])
        < 100
    )


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ({}, ROWS // 10),
        ({"bootstrap": False, "max_samples": 0.8}, None),
        ({"bootstrap": False}, ROWS // 10),
    ],
)
def test_weights_have_their_full_effect_or_are_refused(options, groups):
    weight = np.where(y == 1, 9, 1)
    alone = LogisticRegression().fit(X, y, weight / weight.mean())
    model = bag(LogisticRegression(), 17, **options).fit(X, y, weight, groups)
    assert (model.predict(X_NEW) == alone.predict(X_NEW)).mean() > 0.93
    assert model.predict(X_NEW).mean() > 0.3  # without the weights it is about 0
    with pytest.raises(ValueError, match="takes no sample_weight"):
        bag(KNeighborsClassifier(), **options).fit(X, y, weight, groups)


def test_learning_from_a_frozen_model_needs_the_users_word():
    frozen = FrozenEstimator(FOREST)
    for member in (frozen, make_pipeline(frozen), CalibratedClassifierCV(frozen)):
        members = [("forest", member), ("bayes", GaussianNB())]
        assert Committee(members).fit(X, y).score(X, y) > 0.85
        for model in (
            Committee(members, combiner="blend"),
            Committee(members, combiner=Abstain(max_error=0.3)),
            Committee(members, weights="oob"),
            CascadeClassifier(Committee(members, combiner="blend"), risk=0.1),
            CascadeClassifier(FrozenEstimator(bag().fit(X, y)), risk=0.1),
        ):
            with pytest.raises(ValueError, match="assume_unseen=True"):
                model.fit(X, y)
            model.set_params(assume_unseen=True).fit(X_NEW[:400], Y_NEW[:400])
        with pytest.raises(ValueError, match="assume_unseen=True"):
            cross_val_ballots(Committee(members), X, y)


def test_groups_reach_every_fold():
    rng, groups = np.random.RandomState(0), ROWS % 60
    near = X[groups] + rng.normal(0, 0.01, X.shape)
    model = Committee([("1nn", KNeighborsClassifier(1)), ("nb", GaussianNB())])
    for wrapped in (model, make_pipeline(StandardScaler(), model)):
        result = compare_combiners(
            wrapped,
            near,
            y[groups],
            groups=groups,
            combiners=["blend"],
            scoring="neg_log_loss",
        )
        assert result.scores["blend"].mean() > -1
    with pytest.raises(ValueError, match="same group"):
        model.set_params(combiner="blend", cv=StratifiedKFold()).fit(
            X, y, groups=groups
        )
    with pytest.raises(ValueError, match="same group"):
        compare_combiners(bag(), X, y, groups=groups, cv=KFold())


@pytest.mark.parametrize("use", [compare_combiners, cross_val_ballots])
def test_out_of_bag_refuses_earlier_steps_that_learn_from_y(use):
    use(make_pipeline(StandardScaler(), bag(None, 17)), X, y, cv="oob")
    with pytest.raises(ValueError, match="earlier steps need y"):
        use(make_pipeline(SelectKBest(k=2), bag()), X, y, cv="oob")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [2, 20])
def test_a_hold_out_never_costs_a_class(seed, size):
    labels, groups = np.where(size > ROWS, 2, y), np.where(size > ROWS, 0, ROWS // 2)
    data = X + 20.0 * (labels == 2)[:, None]
    for model in (
        CascadeClassifier(bag(), risk=0.2, calibration_size=0.5),
        bag(combiner=Abstain(max_error=0.7)),
        committee(combiner=Abstain(max_error=0.7)),
    ):
        try:
            model.set_params(random_state=seed).fit(data, labels, groups=groups)
        except ValueError as error:
            assert size == 20 and "never predict" in str(error)
        else:
            assert model.predict_proba(data[:1]).argmax() == 2


def test_too_few_picked_members_give_no_score():
    few = EnsembleSelection(max_members=1)
    with pytest.warns(UserWarning, match="no member that got weight"):
        assert np.isnan(bag(combiner=few, oob_score=True).fit(X, y).oob_score_)
    with pytest.raises(ValueError, match="Use folds"):
        compare_combiners(bag(), X, y, combiners=[few], cv="oob")


@pytest.mark.parametrize("labels", [y + 1, 2 * y - 1])
def test_a_frozen_member_that_knows_encoded_labels(labels):
    members = [("xgb", FrozenEstimator(xgboost().fit(X, y))), ("nb", GaussianNB())]
    with pytest.raises(ValueError, match="encode y too"):
        Committee(members).fit(X, labels)


@both_estimators
@pytest.mark.parametrize(
    "member",
    [
        FixedThresholdClassifier(GaussianNB(), threshold=0.1),
        make_pipeline(
            bag(GaussianNB(), combiner=Decide("blend", costs=[[0, 1], [9, 0]]))
        ),
    ],
)
def test_a_threshold_is_not_ignored_in_silence(make, member):
    with pytest.raises(ValueError, match="response_method='predict'"):
        make(member, 1).fit(X, y)
    model = make(member, 1, response_method="predict").fit(X, y)
    assert_array_equal(model.predict(X), model.estimators_[0].predict(X))


def test_recalibrating_a_bag_or_a_forest_keeps_equal_weights():
    for model in (bag(None, 50).fit(X, y), Committee.from_ensemble(FOREST)):
        blend = Blend().fit(model.ballots(X_NEW[:100]), Y_NEW[:100])
        assert np.ptp(blend.weights_) == 0


@pytest.mark.parametrize(
    "combiner", ["blend", "auto", "stacking", "naive_bayes", "selection"]
)
def test_a_class_that_the_new_rows_lack_is_still_predicted(combiner, digits):
    X, X_new, y, y_new = digits
    members = [("knn", KNeighborsClassifier()), ("linear", LogisticRegression())]
    model, known = Committee(members).fit(X, y), y_new != 3
    trained = get_combiner(combiner).fit(model.ballots(X_new[known]), y_new[known])
    assert (vote(model.ballots(X_new[~known]), trained).winner == 3).mean() > 0.85


def test_a_blended_committee_keeps_the_members_that_it_weighed():
    model = committee(DecisionTreeClassifier(max_features=1), combiner="blend").fit(
        X, y
    )
    with pytest.raises(ValueError, match="'drop' and fit again"):
        model.prune(["m0", "m1"])


def test_each_row_gets_the_ballot_of_its_own_fold():
    cv = KFold(shuffle=True, random_state=0)
    expected = cross_val_predict(GaussianNB(), X, y, cv=cv, method="predict_proba")
    for refit in (True, False):
        model = committee(cv=cv, combiner="blend", refit=refit, warm_start=True)
        assert_allclose(model.fit(X, y).oof_ballots_.scores[0], expected)


def test_out_of_bag_weights_ignore_the_row_that_they_score():
    model = bag(None, 9, weights="oob", oob_score=True).fit(X[:60], y[:60])
    unseen = np.array([~np.isin(ROWS[:60], own) for own in model.estimators_samples_])
    scores = np.array([member.predict_proba(X[:60]) for member in model])
    right = unseen & (scores.argmax(axis=2) == y[:60])
    for row in np.flatnonzero(unseen.any(axis=0)):
        hits, tries = (
            np.delete(own, row, axis=1).sum(axis=1) for own in (right, unseen)
        )
        weight = np.log((hits + 1) / (tries - hits + 1)).clip(1e-3) * unseen[:, row]
        expected = weight @ scores[:, row] / weight.sum()
        assert_allclose(model.oob_decision_function_[row], expected)


def test_samplers_inside_and_before_an_ensemble():
    sampler, member = (
        RandomUnderSampler(random_state=0),
        CalibratedClassifierCV(GaussianNB()),
    )
    assert bag(with_sampler(sampler, member)).fit(X, y).predict(X_NEW).mean() > 0.2
    ballots = cross_val_ballots(with_sampler(sampler, bag()), X, y, groups=ROWS // 5)
    assert ballots.total_weight.all()


@both_estimators
def test_groups_reach_an_ensemble_among_the_members(make):
    inner = make_pipeline(bag(Spy(), combiner="blend"))
    [fitted] = make(inner, 1).fit(X, y, groups=ROWS // 5).estimators_
    assert fitted[-1]._record_.recipe.draws.groups is not None


def test_a_bag_does_not_learn_from_a_frozen_model():
    with pytest.raises(ValueError, match="frozen model's votes"):
        bag(CalibratedClassifierCV(FrozenEstimator(FOREST)), oob_score=True).fit(X, y)
