"""Boosters stop on the rows that they are not fitted on."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as with_sampler
from lightgbm import early_stopping
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping

from skvote import CascadeClassifier, VotingCommitteeClassifier
from skvote.combiners import Abstain
from skvote.onnx import export
from tests.helpers import bag, both_estimators, catboost, committee, lightgbm, xgboost

ALL_X, ALL_Y = make_classification(3400, 6, flip_y=0.3, random_state=0)
X, y, X_NEW, Y_NEW = ALL_X[:400], ALL_Y[:400], ALL_X[400:], ALL_Y[400:]
ROWS, WORDS = np.arange(400), np.array(["no", "yes"], dtype=object)
WEIGHT = 1.0 + ROWS % 3
MOST = 300
XGB = xgboost(n_estimators=MOST, early_stopping_rounds=5)
LGB = lightgbm(n_estimators=MOST, early_stopping_round=5)
CAT = catboost(iterations=MOST, early_stopping_rounds=5, learning_rate=0.3, depth=3)
boosters = pytest.mark.parametrize(
    "booster", [XGB, LGB, CAT], ids=["xgb", "lgb", "cat"]
)


def n_rounds(model):
    model = model[-1] if hasattr(model, "steps") else model
    if hasattr(model, "get_booster"):
        return model.best_iteration + 1
    return getattr(model, "tree_count_", None) or model.best_iteration_


def models_of(ensemble):
    first = ensemble.estimators_[0]
    is_committee = isinstance(ensemble, VotingCommitteeClassifier)
    return first.estimators_ if is_committee else ensemble.estimators_


class Watched(XGBClassifier):
    """Keeps the first column of its training and validation rows, and their weights."""

    def fit(self, X, y, sample_weight=None, **params):
        [(validation, _)], [self.weight_] = (
            params["eval_set"],
            params["sample_weight_eval_set"],
        )
        self.trained_on_, self.stopped_on_ = X[:, 0], validation[:, 0]
        return super().fit(X, y, sample_weight=sample_weight, **params)


WATCHED = Watched(n_estimators=3, early_stopping_rounds=2, n_jobs=1)
NUMBERED = np.c_[ROWS, X]


@boosters
@pytest.mark.filterwarnings("ignore:.*eval_set.* deprecated")
def test_a_committee_equals_the_loop_that_one_would_write(booster, capsys):
    from catboost import Pool

    cv, expected = StratifiedKFold(3), []
    for train, test in cv.split(X, y):
        scaler = StandardScaler().fit(X[train])
        pair, weight = (scaler.transform(X[test]), y[test]), WEIGHT[test]
        params = {
            id(XGB): {"eval_set": [pair], "sample_weight_eval_set": [weight]},
            id(LGB): {"eval_set": [pair], "eval_sample_weight": [weight]},
            id(CAT): {"eval_set": Pool(*pair, weight=weight)},
        }[id(booster)]
        model = clone(booster)
        model.fit(
            scaler.transform(X[train]), y[train], sample_weight=WEIGHT[train], **params
        )
        expected.append(model.predict_proba(scaler.transform(X_NEW)))
    capsys.readouterr()
    member = make_pipeline(StandardScaler(), booster)
    model = VotingCommitteeClassifier([("m", member)], cv=cv)
    model.fit(X, WORDS[y], **{f"m__{member.steps[-1][0]}__sample_weight": WEIGHT})
    assert_allclose(model.predict_proba(X_NEW), np.mean(expected, axis=0), atol=1e-6)
    assert not capsys.readouterr().out


@both_estimators
@boosters
def test_native_categories_text_labels_weights_and_groups(make, booster):
    def table(X):
        bins = pd.Categorical(np.digitize(X[:, 0], [-1, 0, 1]), range(4))
        return pd.DataFrame(X).add_prefix("x").assign(bin=bins)

    native = {
        id(XGB): {"enable_categorical": True},
        id(CAT): {"cat_features": ("bin",)},
    }
    member = clone(booster).set_params(**native.get(id(booster), {}))
    model = make(member, 2, combiner="blend").fit(table(X), WORDS[y], WEIGHT, ROWS // 4)
    assert max(map(n_rounds, models_of(model))) < MOST / 3
    assert pickle.loads(pickle.dumps(model)).score(table(X_NEW), WORDS[Y_NEW]) > 0.7


@pytest.mark.parametrize(
    ("member", "params"),
    [
        (xgboost(n_estimators=MOST, callbacks=[EarlyStopping(rounds=5)]), {}),
        (lightgbm(n_estimators=MOST, n_iter_no_change=5), {}),
        (
            lightgbm(n_estimators=MOST),
            {"callbacks": [early_stopping(5, verbose=False)]},
        ),
        (catboost(iterations=MOST, od_type="Iter", learning_rate=0.3, depth=3), {}),
    ],
)
def test_other_ways_to_ask(member, params):
    model = committee(member, 1, cv=2).fit(X, y, **params)
    assert max(map(n_rounds, models_of(model))) < MOST / 3


def test_a_validation_set_or_no_patience_leaves_the_member_whole():
    given = committee(XGB, 1).fit(X, y, eval_set=[(X_NEW, Y_NEW)], verbose=False)
    assert type(given.estimators_[0]) is XGBClassifier
    plain = committee(lightgbm(early_stopping_round=0), 1).fit(X, y)
    assert plain.estimators_[0].n_estimators_ == 5


def test_a_bag_stops_on_whole_groups_that_are_out_of_bag():
    model = bag(WATCHED, 3).fit(NUMBERED, y, WEIGHT, ROWS // 4)
    for member, drawn in zip(model, model.estimators_samples_, strict=True):
        left_out = ROWS[~np.isin(ROWS // 4, drawn // 4)]
        assert_array_equal(member.stopped_on_, left_out)
        assert_allclose(member.weight_, WEIGHT[left_out] / WEIGHT.mean())


def test_balanced_draws_stop_on_balanced_rows():
    labels = 1 * (ROWS % 5 == 0)
    [member] = bag(WATCHED, 1, stratify="undersample").fit(NUMBERED, labels)
    totals = np.bincount(labels[member.stopped_on_.astype(int)], member.weight_)
    assert totals[0] == pytest.approx(totals[1])


@pytest.mark.parametrize(
    "weighing",
    [
        {"class_weight": "balanced"},
        {"is_unbalance": True},
        {"scale_pos_weight": 16},
        {"neg_bagging_fraction": 1 / 16, "bagging_freq": 1},
    ],
)
def test_a_booster_that_weighs_its_classes_is_judged_with_those_weights(weighing):
    X, y = make_classification(2000, 6, weights=[0.95], flip_y=0.03, random_state=0)
    [fold, _] = models_of(
        committee(clone(LGB).set_params(**weighing), 1, cv=2).fit(X, y)
    )
    train, test = next(StratifiedKFold(2).split(X, y))
    is_balanced = weighing.keys() & {"class_weight", "is_unbalance"}
    ratio = np.divide(*np.bincount(y[train])) if is_balanced else 16
    weight = np.where(y[test], ratio, 1)
    expected = log_loss(y[test], fold.predict_proba(X[test]), sample_weight=weight)
    assert fold.best_score_["valid_0"]["binary_logloss"] == pytest.approx(
        expected, 1e-4
    )


def test_weights_reach_the_validation_rows_under_an_alias():
    with config_context(enable_metadata_routing=True):
        last = clone(WATCHED).set_fit_request(sample_weight="cost")
        model = committee(make_pipeline("passthrough", last), 1, cv=2)
        fold = models_of(model.fit(NUMBERED, y, cost=WEIGHT))[0][-1]
    assert_array_equal(fold.weight_, WEIGHT[fold.stopped_on_.astype(int)])


def test_a_time_series_stops_on_later_rows_and_a_sampler_leaves_them_alone():
    member = with_sampler(RandomOverSampler(random_state=0), WATCHED)
    model = committee(member, 1, cv=TimeSeriesSplit(3)).fit(NUMBERED, y)
    for fold, start in zip(models_of(model), (100, 200, 300), strict=True):
        assert fold[-1].trained_on_.max() < start
        assert_array_equal(fold[-1].stopped_on_, ROWS[start : start + 100])


@boosters
def test_a_validation_row_of_an_unseen_class(booster):
    labels = np.where(ROWS < 5, "first", WORDS[y]).astype(str)
    model = committee(booster, 1, cv=KFold(3), combiner="blend").fit(X, labels)
    assert model.predict_proba(X).shape == (400, 3)


def test_a_bag_that_draws_all_rows_says_so():
    with pytest.raises(ValueError, match=r"no rows .* are held out.*max_samples"):
        bag(LGB, bootstrap=False).fit(X, y)


def test_a_fold_without_weight_is_refused():
    with pytest.raises(ValueError, match="no rows with weight"):
        committee(XGB, cv=KFold(4)).fit(X, y, sample_weight=ROWS >= 100)


def test_a_draw_of_few_groups_leaves_one_out():
    model = bag(WATCHED, 17).fit(NUMBERED, y, groups=ROWS % 3)
    assert all(len(member.stopped_on_) for member in model)


@pytest.mark.parametrize("form", [np.ndarray.tolist, csr_array])
def test_other_containers_and_an_empty_eval_set(form):
    model = committee(LGB, 1, cv=2).fit(form(X), y, eval_X=None)
    assert max(map(n_rounds, models_of(model))) < MOST / 3


def test_oversampled_rows_stop_no_member():
    rows = np.r_[ROWS[y == 0], ROWS[y == 1][:40].repeat(5)]
    with pytest.raises(ValueError, match="oversampling"):
        committee(LGB).fit(X[rows], y[rows])


@pytest.mark.parametrize("booster", [XGB, LGB], ids=["xgb", "lgb"])
def test_subspaces_grids_and_export(booster):
    grid = VotingCommitteeClassifier.from_grid(booster, {"max_depth": [1, 3]}, cv=2)
    for model in (bag(booster, 3, max_features=0.7), grid):
        assert model.fit(X, y).score(X_NEW, Y_NEW) > 0.7
        assert export(model, X_NEW[:200]).graph.node


def test_kept_work_follows_the_rows_that_it_stopped_on(tmp_path):
    members = [("booster", LGB), ("bayes", GaussianNB())]
    for keeping in ({"warm_start": True}, {"memory": tmp_path, "n_jobs": 2}):
        model = VotingCommitteeClassifier(members, **keeping)
        for test in (ROWS[200:210], ROWS[200:]):
            cv = [(ROWS[:200], test)]
            fresh = VotingCommitteeClassifier(members, cv=cv).fit(X, y)
            model.set_params(cv=cv).fit(X, y)
            assert_array_equal(model.predict_proba(X), fresh.predict_proba(X))
    [fold] = models_of(model.set_params(warm_start=True).fit(X, y))
    assert models_of(model.set_params(combiner="blend").fit(X, y))[0] is fold


@both_estimators
@pytest.mark.filterwarnings("ignore:Abstain rejects every sample")
def test_the_rows_behind_a_promise_stop_no_member(make):
    abstaining = make(WATCHED, 9, combiner=Abstain(max_error=0.4)).fit(NUMBERED, y)
    cascade = CascadeClassifier(make(WATCHED, 9), risk=0.1, random_state=0)
    for model in (abstaining, cascade.fit(NUMBERED, y).estimator_):
        used = [np.r_[m.trained_on_, m.stopped_on_] for m in models_of(model)]
        assert len(np.unique(np.concatenate(used))) == 300


def test_a_catboost_with_its_own_validation_gets_each_row_once():
    member = clone(CAT).set_params(eval_fraction=0.2, depth=6, early_stopping_rounds=20)
    # On repeated rows, it validates on training rows, and grows about 40 trees.
    assert np.mean([model.tree_count_ for model in bag(member).fit(X, y)]) < 20


@pytest.mark.parametrize("setting", ["text_features", "embedding_features"])
def test_catboost_reads_words_and_embeddings_from_distinct_rows(setting, monkeypatch):
    member, sizes = catboost(**{setting: (0,)}), []

    def fit(self, X, y, sample_weight=None):
        sizes.append((len(X), len(np.unique(X[:, 0]))))
        raise KeyboardInterrupt

    monkeypatch.setattr(type(member), "fit", fit)
    with pytest.raises(KeyboardInterrupt):
        bag(member).fit(NUMBERED, y)
    assert sizes[0][0] == sizes[0][1] < 300
