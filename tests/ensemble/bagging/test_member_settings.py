"""Members' own parameters keep their meaning inside an ensemble."""

import pickle

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from catboost import Pool
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    log_loss,
)
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingCommitteeClassifier
from skvote.combiners import Combiner, Stacking
from tests.helpers import (
    Spy,
    bag,
    both_estimators,
    catboost,
    committee,
    lightgbm,
    xgboost,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


class Keeper(GaussianNB):
    def fit(self, X, y, **params):
        self.params_ = params
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore:.*eval_set.* deprecated")
@pytest.mark.parametrize(
    ("member", "losses"),
    [
        (lightgbm(), lambda m: m.evals_result_["valid_0"]["multi_logloss"]),
        (xgboost(), lambda m: m.evals_result()["validation_0"]["mlogloss"]),
        (catboost(), lambda m: m.evals_result_["validation"]["MultiClass"]),
    ],
)
def test_members_validate_on_their_own_columns(member, losses, iris):
    X, y = iris[0], iris[1] + 1
    model = bag(member, 3, max_features=0.7).fit(X, y, eval_set=[(X[::2], y[::2])])
    for fitted, columns in zip(model, model.estimators_features_, strict=True):
        expected = log_loss(y[::2], fitted.predict_proba(X[::2, columns]))
        assert losses(fitted)[-1] == pytest.approx(expected, abs=1e-4)


@both_estimators
def test_validation_data_as_long_as_x_stays_whole(make, iris):
    X, y = iris
    given = {"X_val": X, "y_val": y, "sample_weight_val": y + 1, "eval_X": X}
    for member in make(Keeper()).fit(X, y, **given).estimators_:
        assert all(member.params_[name] is value for name, value in given.items())
    model = bag(Keeper(), max_features=2).fit(X, y, **given)
    for name in ("X_val", "eval_X"):
        assert_array_equal(model[0].params_[name], X[:, model.estimators_features_[0]])


@pytest.mark.parametrize(
    ("member", "params", "name"),
    [
        (
            HistGradientBoostingClassifier(categorical_features=[3]),
            {},
            "categorical_features",
        ),
        (
            make_pipeline(
                StandardScaler(), DecisionTreeClassifier(monotonic_cst=[1, 0, 0, 0])
            ),
            {},
            "monotonic_cst",
        ),
        (
            GridSearchCV(xgboost(monotone_constraints="(1,0,0,0)"), {}),
            {},
            "monotone_constraints",
        ),
        (
            make_pipeline(make_column_transformer((StandardScaler(), [0])), SVC()),
            {},
            "transformers",
        ),
        (
            GridSearchCV(DecisionTreeClassifier(), {"monotonic_cst": [[1, 0]]}),
            {},
            "monotonic_cst",
        ),
        (
            make_pipeline(make_pipeline(FunctionTransformer()), lightgbm(mc=[1, 0])),
            {},
            "mc",
        ),
        (lightgbm(), {"categorical_feature": ["a"]}, "categorical_feature"),
        (catboost(), {"cat_features": [1]}, "cat_features"),
        (catboost(), {"eval_set": Pool(np.eye(4), [0, 1, 2, 0])}, "eval_set"),
    ],
)
def test_settings_that_name_columns_are_refused_with_subspaces(
    member, params, name, iris
):
    with pytest.raises(ValueError, match=f"^{name} "):
        bag(member, max_features=0.7).fit(*iris, **params)


@pytest.mark.parametrize(
    "member",
    [
        HistGradientBoostingClassifier(categorical_features="from_dtype"),
        make_pipeline(
            make_column_transformer((StandardScaler(), make_column_selector())), SVC()
        ),
        make_pipeline(PCA(1), DecisionTreeClassifier(monotonic_cst=[0])),
    ],
)
def test_settings_that_follow_the_columns_are_fine(member, iris):
    X, y = pd.DataFrame(iris[0][:100], columns=list("abcd")), iris[1][:100]
    assert bag(member, 2, max_features=3).fit(X, y).score(X, y) > 0.9


@both_estimators
@pytest.mark.parametrize(
    "name", ["classes", "member", "truth", "params", "tree", "data"]
)
def test_a_fit_parameter_may_have_any_name(make, name, iris):
    assert make(Keeper()).fit(*iris, **{name: 7}).estimators_[0].params_ == {name: 7}


@pytest.mark.parametrize(
    ("member", "name"),
    [
        (catboost(), "random_state"),
        (catboost(random_seed=1), "random_seed"),
        (xgboost(seed=1), "seed"),
        (lightgbm(seed=1), "seed"),
        (lightgbm(bagging_seed=1), "bagging_seed"),
        (make_pipeline(catboost()), "catboostclassifier__random_state"),
    ],
)
def test_each_member_has_its_own_seed(member, name, iris):
    assert len({m.get_params()[name] for m in bag(member, 3).fit(*iris)}) == 3


def test_a_committee_leaves_a_seed_under_another_name_alone(iris):
    [member] = committee(xgboost(seed=1), 1).fit(*iris).estimators_
    assert (member.get_params()["seed"], member.random_state) == (1, None)


class Eager(GaussianNB):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.05).astype(int)]


@both_estimators
@pytest.mark.parametrize(
    "member",
    [
        FixedThresholdClassifier(GaussianNB(), threshold=0.1),
        make_pipeline(StandardScaler(), TunedThresholdClassifierCV(GaussianNB(), cv=2)),
        GridSearchCV(
            FixedThresholdClassifier(GaussianNB()), {"threshold": [0.1]}, cv=2
        ),
        Eager(),
    ],
)
def test_a_members_own_threshold_is_not_ignored_in_silence(make, member, iris):
    X, y = iris[0][50:, :2], iris[1][50:]
    with pytest.raises(ValueError, match=r"member ('m0'|0).*response_method='predict'"):
        make(member, combiner="plurality").fit(X, y)
    model = make(member, 1, combiner="plurality", response_method="predict").fit(X, y)
    assert_array_equal(model.predict(X), model.estimators_[0].predict(X))


@both_estimators
@pytest.mark.parametrize("labels", [["c", "a", "b"], [1, 2, 3]])
@pytest.mark.parametrize("wrap", [lambda m: m, make_pipeline])
def test_xgboost_takes_any_labels(make, labels, wrap, iris):
    X, y = iris[0], np.array(labels)[iris[1]]
    model = make(wrap(xgboost()), combiner="stacking").fit(X, y)
    coded = clone(model).fit(X, np.unique(y, return_inverse=True)[1])
    assert_array_equal(model.predict_proba(X), coded.predict_proba(X))
    assert pickle.loads(pickle.dumps(model)).estimators_[0].score(X, y) > 0.9


def test_xgboost_in_a_searchs_grid_gets_numbers_for_labels(iris):
    X, y = iris[0], np.array(["a", "b", "c"])[iris[1]]
    steps = Pipeline([("model", LogisticRegression())])
    search = GridSearchCV(steps, {"model": [xgboost()]}, cv=2, error_score="raise")
    assert bag(search, 2).fit(X, y).score(X, y) > 0.9


def test_class_weight_keeps_the_users_labels_beside_xgboost(iris):
    X, y = iris[0][50:], iris[1][50:]
    members = [("xgb", xgboost()), ("lr", LogisticRegression(class_weight={1: 1000}))]
    model = VotingCommitteeClassifier(members).fit(X, y)
    assert np.mean(model.named_estimators_.lr.predict(X) == 1) > 0.7


def test_a_committee_passes_parameters_to_one_member(iris):
    weight = 1.0 + iris[1]
    members = [
        ("spy", Spy()),
        ("knn", KNeighborsClassifier()),
        ("pipe", make_pipeline(Spy())),
    ]
    model = VotingCommitteeClassifier(members, combiner="stacking")
    spy, _, pipe = model.fit(
        *iris, spy__sample_weight=weight, pipe__spy__note="x"
    ).estimators_
    assert_array_equal(spy.weight_, weight)
    assert (spy.note_, pipe[0].note_, pipe[0].weight_) == (None, "x", None)
    with pytest.raises(
        TypeError, match=r"'knn'.*no sample_weight.*name__sample_weight"
    ):
        model.fit(*iris, weight)


def test_one_tiny_weight_does_not_inflate_the_others(iris):
    class Scale(Combiner):
        def fit(self, ballots, y, sample_weight=None):
            self.mean_ = sample_weight.mean()
            return self

    weight = np.r_[1e-6, np.ones(149)]
    assert committee(combiner=Scale()).fit(
        *iris, weight
    ).combiner_.mean_ == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # from an old imbalanced-learn
def test_only_xgboost_itself_gets_class_numbers(iris):
    X, y = iris[0], iris[1] + 1
    sampled = imblearn.pipeline.make_pipeline(
        RandomUnderSampler(sampling_strategy={1: 5}), xgboost()
    )
    search = GridSearchCV(sampled, {"xgbclassifier__max_depth": [1, 2]}, cv=2)
    [fitted] = committee(search, 1).fit(X, y).estimators_
    assert np.bincount(y[fitted.best_estimator_[0].sample_indices_]).tolist() == [
        0,
        5,
        50,
        50,
    ]
    assert fitted.best_score_ > 0.7
    assert committee(combiner=Stacking(xgboost())).fit(X, y).score(X, y) > 0.9


def test_a_dropped_members_fit_parameters_go_nowhere(iris):
    model = committee(Spy()).set_params(m0="drop").fit(*iris, m0__note="x")
    assert [member.note_ for member in model.estimators_] == [None, None]


def test_a_frozen_lightgbm_finds_columns_whose_names_have_spaces(iris):
    X, y = pd.DataFrame(iris[0], columns=["a 1", "b 1", "c 1", "d 1"]), iris[1]
    member = lightgbm().fit(X.iloc[:, ::-1], y)
    model = VotingCommitteeClassifier([("m", FrozenEstimator(member))]).fit(X, y)
    assert_allclose(model.predict_proba(X), member.predict_proba(X.iloc[:, ::-1]))
