"""Stored work is used again exactly when it is what a fresh fit would make."""

import pickle
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import early_stopping
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingCommitteeClassifier as Committee
from skvote import compare_combiners, cross_val_ballots
from skvote.ensemble._fitting.data_hash import hash_data
from skvote.ensemble._fitting.store import DiskCache
from tests.helpers import (
    Spy,
    bag,
    both_estimators,
    calls_during,
    catboost,
    committee,
    lightgbm,
)

pytestmark = pytest.mark.usefixtures("installed_tests")
X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)


@both_estimators
def test_library_code_is_reused_until_its_version_changes(make, tmp_path, monkeypatch):
    member = make_pipeline(FunctionTransformer(np.tanh), Spy())

    def fit():
        make(member, 3, memory=tmp_path).fit(X, y)

    assert [calls_during("n_fits", fit) for _ in range(2)] == [3, 0]
    monkeypatch.setattr(np, "__version__", "99")
    assert calls_during("n_fits", fit) == 3


class SeesFrames(Spy):
    def fit(self, X, y):
        self.got_frame_ = hasattr(X, "columns")
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("make", "keeping"),
    [(bag, "memory"), (committee, "memory"), (committee, "warm_start")],
)
def test_scikit_learns_configuration_is_in_the_key(make, keeping, tmp_path):
    options = {keeping: tmp_path if keeping == "memory" else True}
    model = make(make_pipeline(StandardScaler(), SeesFrames()), **options).fit(X, y)
    with config_context(display="text"):
        assert calls_during("n_fits", lambda: model.fit(X, y)) == 0
    with config_context(transform_output="pandas"):
        assert all(member[-1].got_frame_ for member in model.fit(X, y).estimators_)


def test_a_new_name_does_not_spoil_the_cache(tmp_path):
    Committee([("a", Spy())], memory=tmp_path).fit(X, y)
    renamed = Committee([("b", Spy())], memory=tmp_path)
    assert calls_during("n_fits", lambda: renamed.fit(X, y)) == 0


def test_pruning_goes_by_the_order_of_the_fit():
    model = committee().fit(X, y)
    pruned = model.set_params(estimators=model.estimators[::-1]).prune([0, 1])
    assert pruned.set_params(weights={"m0": 5, "m1": 1}).weights_.tolist() == [5, 1]
    with pytest.raises(ValueError, match="fit again"):
        model.set_params(m0="drop").prune([0, 1])


def test_layout_is_not_in_the_key():
    sparse, table = csr_array(X), pa.table({"a": X[:, 0]})
    wide = sparse.copy()
    wide.indices, wide.indptr = wide.indices.astype("i8"), wide.indptr.astype("i8")
    for one, other in [
        (X, np.asfortranarray(X)),
        (pd.DataFrame(X), pd.DataFrame(dict(enumerate(X.T)), columns=range(6))),
        (sparse, wide),
        (table, pa.concat_tables([table[:7], table[7:]])),
    ]:
        assert hash_data(one) == hash_data(other) is not None


def test_a_bag_needs_a_seed_to_be_cached(tmp_path):
    with pytest.raises(ValueError, match="memory needs a random_state"):
        bag(memory=tmp_path, random_state=None).fit(X, y)


class Interrupted(GaussianNB):
    """Logs its fits. With a fuse, it waits for ten fits, and is then interrupted."""

    def __init__(self, folder=None, has_fuse=False):
        super().__init__()
        self.folder, self.has_fuse = folder, has_fuse

    def fit(self, X, y):
        if self.has_fuse and (self.folder / "fuse").exists():
            for _ in range(600):
                if len(list(self.folder.glob("**/metadata.json"))) > 10:
                    break
                time.sleep(0.1)
            raise KeyboardInterrupt
        with (self.folder / "log").open("a") as log:
            log.write("x")
        return super().fit(X, y)


def test_workers_store_what_ends_while_the_first_member_is_slow(tmp_path):
    members = [(f"m{i}", Interrupted(tmp_path, i == 0)) for i in range(11)]
    model = Committee(members, memory=tmp_path, n_jobs=2)
    (tmp_path / "fuse").touch()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    (tmp_path / "fuse").unlink()
    assert len((tmp_path / "log").read_text()) == 10
    model.fit(X, y)
    assert len((tmp_path / "log").read_text()) == 11


def test_a_cached_bag_resumes_and_grows(tmp_path, monkeypatch):
    model, limit, fit = bag(Spy(), 24, memory=tmp_path), Spy.n_fits + 20, GaussianNB.fit

    def fit_twenty(*arguments):
        if Spy.n_fits > limit:
            raise KeyboardInterrupt
        return fit(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GaussianNB, "fit", fit_twenty)
        model.fit(X, y)
    assert calls_during("n_fits", lambda: model.fit(X, y)) == 4
    model.set_params(n_estimators=25)
    assert calls_during("n_fits", lambda: model.fit(X, y)) == 1
    assert_array_equal(
        model.predict_proba(X), bag(Spy(), 25).fit(X, y).predict_proba(X)
    )


@both_estimators
@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_one_callback_serves_several_fits(make, tmp_path):
    params = {
        "eval_set": [(X[150:], y[150:])],
        "callbacks": [early_stopping(2, verbose=False)],
    }
    model = make(lightgbm(n_estimators=50), 2, memory=tmp_path, warm_start=True)
    first = model.fit(X[:150], y[:150], **params).estimators_[0]
    assert model.fit(X[:150], y[:150], **params).estimators_[0] is first
    lightgbm().fit(X, y, **params)  # the callback now holds state that refers to itself
    assert clone(model).fit(X[:150], y[:150], **params).estimators_[0].best_iteration_


def test_other_polars_categories_do_not_stop_a_warm_start():
    frame = pl.DataFrame({"a": pl.Series(["u", "v"] * 100, dtype=pl.Categorical)})
    member = make_pipeline(FunctionTransformer(lambda X: X.to_dummies()), Spy())
    model = bag(member, warm_start=True).fit(frame, y)
    other = pl.Series(["elsewhere"], dtype=pl.Categorical)
    model.set_params(n_estimators=6)
    assert calls_during("n_fits", lambda: model.fit(frame, y)) == len(other)


@pytest.mark.parametrize("refit", [True, False])
def test_a_row_of_several_folds_gets_the_mean_of_its_ballots(refit):
    cv = RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    expected = np.zeros((200, 3))
    for train, test in cv.split(X, y):
        expected[test] += (
            GaussianNB().fit(X[train], y[train]).predict_proba(X[test]) / 3
        )
    model = committee(cv=cv, combiner="blend", refit=refit, warm_start=True).fit(X, y)
    for ballots in (model.oof_ballots_, cross_val_ballots(committee(), X, y, cv=cv)):
        assert_allclose(ballots.scores[1], expected)
        assert (ballots.weights == 1).all()


@pytest.mark.parametrize(("make", "n_fits"), [(bag, 3), (committee, 3 + 15)])
def test_a_comparison_does_no_job_twice(make, n_fits):
    model, rules = make(Spy(), 3, random_state=None), ["sum", "blend", "naive_bayes"]
    run = lambda: compare_combiners(model, X, y, combiners=rules, cv=2)  # noqa: E731
    assert calls_during("n_fits", run) == 2 * n_fits


def test_bad_members_are_refused_with_the_remedy():
    with pytest.raises(ValueError, match="not parameters of the committee"):
        Committee([("refit", GaussianNB())]).fit(X, y)
    with pytest.raises(ValueError, match="use VotingEnsembleClassifier"):
        Committee(RandomForestClassifier()).fit(X, y)
    for make in (bag, committee):
        for use in (clone, lambda model: model.fit(X, y)):
            with pytest.raises(RuntimeError, match="as a tuple"):
                use(make(catboost(cat_features=[0])))


@both_estimators
@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_steps_equals_a_fresh_fit(make, seed, tmp_path):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    def changes(n):
        options = {
            "combiner": ["sum", "borda", "blend", "selection"],
            "weights": [None, "oob", list(1.0 + rng.randint(3, size=n))],
            "response_method": ["auto", "predict"],
            "tie_break": ["first", "random"],
            "warm_start": [True, True, False],
            "memory": [None, tmp_path],
        }
        if make is committee:
            options |= {"refit": [True, False], "cv": [3, StratifiedKFold(2)]}
        return {k: pick(*v) for k, v in options.items() if rng.rand() < 0.3}

    def fresh(model):
        return clone(model).set_params(warm_start=False, memory=None).fit(X, y)

    model = make(DecisionTreeClassifier(max_depth=3, max_features=2), 5).fit(X, y)
    is_pruned = False
    for _ in range(12):
        step, n = (
            pick("set", "set", "fit", "prune", "clone", "pickle"),
            len(model.estimators_),
        )
        if step == "set":
            model.set_params(**(changed := changes(n)))
            if changed.keys() & {"refit", "cv"}:  # these shape the members
                step = "fit"
        elif step == "pickle":
            model = pickle.loads(pickle.dumps(model))
        try:
            support = model.predict_proba(X)
        except NotFittedError:
            step = "fit"
        if step == "prune":
            model, is_pruned = model.prune(), True
            assert_allclose(model.predict_proba(X), support, atol=1e-12)
        elif step in ("fit", "clone"):
            restarts = step == "clone" or (is_pruned and make is bag)
            model, is_pruned = (clone(model) if restarts else model).fit(X, y), False
        if not is_pruned:
            assert_allclose(model.predict_proba(X), fresh(model).predict_proba(X))


def test_each_folder_is_set_up_before_any_worker_writes_to_it(tmp_path):
    # A worker that finds no record of joblib's cached function ignores what is stored.
    for folder in (tmp_path / "first", tmp_path / "second"):
        DiskCache(folder)
        assert list(folder.glob("**/func_code.py"))
