"""`export` returns only what agrees with the model, and names what does not."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from skvote import VotingCommitteeClassifier as Committee
from skvote.combiners import BestOf, Decide
from skvote.onnx import export
from tests.helpers import bag

NAMES = np.array(["zebra", "ant", "émeu", "cat"])
STUMP = DecisionTreeClassifier(max_depth=2, random_state=0)
MEMBERS = [("nb", GaussianNB()), ("lr", LogisticRegression()), ("tree", STUMP)]


def data(n_classes=4):
    X, y = make_classification(
        900, 6, n_informative=4, n_classes=n_classes, random_state=0
    )
    return X[:600], NAMES[y[:600]], X[600:]


def check(model, X):
    """Compare on rows other than the few that `export` was shown."""
    session = InferenceSession(export(model, X[:5]).SerializeToString())
    labels, support = session.run(None, {"X": X})
    assert_allclose(support, model.predict_proba(X), atol=2e-4)
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("member", [STUMP, GaussianNB(), None])
def test_the_corrected_blend(member, pruned):
    X, y, X_new = data()
    model = Committee(MEMBERS) if member is None else bag(member, 9)
    model.set_params(combiner="auto").fit(X, y)
    assert model.combiner_.best_ == "corrected_blend"
    check(model.prune([2, 0] if member else None) if pruned else model, X_new)


@pytest.mark.parametrize("inner", ["auto", "plurality"])
@pytest.mark.parametrize(
    "aim",
    [
        {"scoring": "f1_macro"},
        {"costs": (1 - np.eye(4)) * [[1], [2], [1], [5]]},
        {"priors": [3, 1, 1, 0]},
    ],
)
def test_decide(inner, aim):
    X, y, X_new = data()
    model = bag(STUMP, 9, combiner=Decide(inner, **aim)).fit(X, y)
    check(model, X_new)
    check(model.prune(range(4)), X_new)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("method", ["auto", "predict"])
def test_the_models_of_the_folds(n_classes, method):
    X, y, X_new = data(n_classes)
    members = [*MEMBERS, ("ridge", RidgeClassifier())]
    model = Committee(members, combiner="blend", refit=False, cv=4)
    check(model.set_params(response_method=method).fit(X, y), X_new)


def test_a_frozen_combiner_that_knows_another_order():
    X, y, X_new = data()
    trained = BestOf().fit(Committee(MEMBERS[::-1]).fit(X, y).ballots(X), y)
    assert trained.best_ == "corrected_blend"
    model = Committee(MEMBERS, combiner=FrozenEstimator(trained)).fit(X, y)
    check(model, X_new)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "member",
    [
        make_pipeline(StandardScaler(), LinearSVC()),
        make_pipeline(
            StandardScaler(),
            GridSearchCV(LinearDiscriminantAnalysis(), {"tol": [1e-4]}),
        ),
        LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        XGBClassifier(n_estimators=5, n_jobs=1),
    ],
    ids=["svm", "search", "lightgbm", "xgboost"],
)
def test_members(member, n_classes):
    X, y, X_new = data(n_classes)
    y = np.unique(y, return_inverse=True)[1]
    check(Committee([("a", member), ("nb", GaussianNB())]).fit(X, y), X_new)
    check(bag(member, 2, max_features=4).fit(X, y), X_new)


@pytest.mark.parametrize(
    "member",
    [
        pytest.param(
            DecisionTreeClassifier(monotonic_cst=[1, 0, 0, 0, 0, 0]),
            marks=pytest.mark.skipif(
                sklearn.__version__.startswith("1.6"), reason="it refuses NaN"
            ),
        ),
        make_pipeline(MinMaxScaler(), DecisionTreeClassifier(max_depth=5)),
        RandomForestClassifier(5, max_depth=5),
    ],
)
def test_missing_values_in_any_tree(member):
    X, y, X_new = data(2)
    X_new[::3, 2] = X_new[1::3, 0] = np.nan
    check(bag(member, 3).fit(X, y), X_new)


def test_frames_and_texts():
    X, y, _ = data()
    frame = pd.DataFrame(X).add_prefix("x ").assign(kind=NAMES[np.arange(600) % 3])
    encode = make_column_transformer(
        (OneHotEncoder(), ["kind"]), ("passthrough", list(frame)[:-1])
    )
    model = make_pipeline(encode, bag(STUMP, combiner="auto")).fit(frame, y)
    assert len(export(model, frame).graph.input) == 7
    texts, labels = ["good film", "bad film", "good fun", "bad plot"] * 5, [1, 0] * 10
    model = bag(make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, labels)
    exported = export(
        model, pd.Series(texts), options={CountVectorizer: {"locale": "C"}}
    )
    session = InferenceSession(exported.SerializeToString())
    assert session.run(None, {"X": np.array(texts)})[0].tolist() == labels


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_the_member_that_differs_is_named(in_pipeline):
    X, y, X_new = data()
    # In float32, values this far from 0 are no longer told apart.
    X, X_new = X + 1e7, X_new + 1e7
    model = Committee([("tree", STUMP), ("near", KNeighborsClassifier())])
    model = make_pipeline(FunctionTransformer(), model) if in_pipeline else model
    with pytest.raises(ValueError, match="On its own, member 'near' differs"):
        export(model.fit(X, y), X_new)


def test_a_step_that_differs_is_not_blamed_on_a_member():
    X, y, X_new = data()
    model = make_pipeline(StandardScaler(), bag()).fit(X + 1e7, y)
    with pytest.raises(ValueError, match="steps before it"):
        export(model, X_new + 1e7, initial_types=[("X", FloatTensorType([None, 6]))])


def test_frames_as_users_have_them():
    X, y, _ = data()
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(x0=np.arange(600) % 3, x1=X[:, 1] > 0)
    )
    booster = XGBClassifier(n_estimators=3, n_jobs=1)
    committee = Committee([*MEMBERS, ("booster", booster)]).fit(frame, y)
    scaled = make_pipeline(StandardScaler(), Committee(MEMBERS)).fit(frame, y)
    encode = make_column_transformer(
        (OneHotEncoder(), ["x0"]), ("passthrough", list(frame)[1:])
    )
    encoded = make_pipeline(encode, Committee(MEMBERS)).fit(frame, y)
    for model in (committee, scaled, encoded):
        # With whole numbers in X, the check could not see floats being cut.
        session = InferenceSession(export(model, frame.round()).SerializeToString())
        feed = {name: frame[[name]].to_numpy(float) for name in frame}
        assert_array_equal(session.run(None, feed)[0], model.predict(frame))
    backwards = [(name, FloatTensorType([None, 1])) for name in frame.columns[::-1]]
    assert export(committee, frame, initial_types=backwards).graph.input[0].name == "x5"
    for same in (frame.convert_dtypes(), pl.from_pandas(frame)):
        assert len(export(bag().fit(same, y), same).graph.input) == 6
    assert len(export(bag().fit(X, y), pd.DataFrame(X)).graph.input) == 1


def test_options_in_either_form():
    X, y, _ = data()
    model, asked = bag().fit(X, y), {"output_class_labels": True}
    for options in (asked, {id(model): asked}, {type(model): asked}):
        assert len(export(model, X, options=options).graph.output) == 3


def test_refusals(monkeypatch):
    class Booster(XGBClassifier):
        pass

    X, y, _ = data()
    with pytest.raises(TypeError, match="got GaussianNB"):
        export(GaussianNB().fit(X, y), X)
    model = bag(Booster(n_estimators=2), 2).fit(X, y)
    monkeypatch.setitem(sys.modules, "onnxmltools", None)
    with pytest.raises(ImportError, match="pip install onnxmltools"):
        export(model, X)
