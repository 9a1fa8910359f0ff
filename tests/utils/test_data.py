"""X may be anything that the members accept."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from skvote import compare_combiners
from tests.helpers import bag, both_estimators

y = np.arange(90) % 3
COLUMNS = {"size": np.arange(90) % 7, "colour": np.array(["red", "green", "blue"])[y]}
both_frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
fixed_and_trained = pytest.mark.parametrize("combiner", ["sum", "dcs"])


@both_estimators
@both_frames
@fixed_and_trained
def test_frames_keep_names_and_dtypes(make, frame, combiner):
    X = frame(COLUMNS)
    if not hasattr(OneHotEncoder().fit(X), "feature_names_in_"):
        pytest.skip("this scikit-learn cannot pick this polars' columns by name")

    def same_kind(part):
        assert type(part) is frame
        assert list(part.dtypes) == list(X.dtypes)
        return part

    by_name = make_column_transformer(
        (OneHotEncoder(), ["colour"]), (StandardScaler(), ["size"])
    )
    member = make_pipeline(
        FunctionTransformer(same_kind), by_name, LogisticRegression()
    )
    model = make(member, combiner=combiner).fit(X, y)
    assert model.feature_names_in_.tolist() == ["size", "colour"]
    assert_array_equal(model.predict(X), y)


@both_estimators
@pytest.mark.parametrize(
    "member",
    [
        XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
        LGBMClassifier(
            n_estimators=5,
            min_child_samples=2,
            min_data_per_group=2,
            n_jobs=1,
            verbose=-1,
        ),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_boosters_get_categorical_columns_and_an_odd_index(make, member):
    X = pd.DataFrame(COLUMNS, index=np.arange(90)[::-1] // 2).astype(
        {"colour": "category"}
    )
    assert_array_equal(make(member).fit(X, pd.Series(y, X.index)).predict(X), y)


@pytest.mark.parametrize("member", [None, GaussianNB()])
@pytest.mark.parametrize("bootstrap_features", [False, True])
@pytest.mark.parametrize(
    "contain",
    [
        lambda X: pd.DataFrame(X, columns=list("abcd")),
        pd.DataFrame,
        pl.DataFrame,
        np.ndarray.tolist,
    ],
)
def test_subspaces_are_the_same_in_any_container(
    member, bootstrap_features, contain, iris
):
    X, y = iris
    model = bag(
        member, max_features=3, bootstrap_features=bootstrap_features, oob_score=True
    )
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(
        model.fit(contain(X), y).predict_proba(contain(X)), expected, atol=1e-12
    )


@both_estimators
@fixed_and_trained
@pytest.mark.parametrize(
    ("X", "vectorizer"),
    [
        ([f"a {colour} thing" for colour in COLUMNS["colour"]], CountVectorizer()),
        (pd.Series(COLUMNS["colour"], index=range(90, 0, -1)), CountVectorizer()),
        (pl.Series(COLUMNS["colour"]), CountVectorizer()),
        (COLUMNS["colour"], CountVectorizer()),
        (pd.array(COLUMNS["colour"], dtype="string"), CountVectorizer()),
        ([{"colour": colour} for colour in COLUMNS["colour"]], DictVectorizer()),
        ([[str(c)] * (c + 1) for c in y], CountVectorizer(analyzer=list)),
        (
            np.eye(4)[y].reshape(90, 2, 2),
            FunctionTransformer(lambda X: X.reshape(len(X), -1)),
        ),
    ],
    ids=["list", "pandas", "polars", "array", "extension", "dicts", "tokens", "3-D"],
)
def test_data_that_is_not_a_table(make, combiner, X, vectorizer):
    model = make(make_pipeline(vectorizer, MultinomialNB()), combiner=combiner).fit(
        X, y
    )
    assert_array_equal(model.predict(X), y)
    assert model.predict(X[1:2]) == [1]


@both_estimators
@fixed_and_trained
@pytest.mark.parametrize(
    "member", [make_pipeline(SimpleImputer(), GaussianNB()), DecisionTreeClassifier()]
)
def test_missing_values_are_the_members_business(make, combiner, member, iris):
    X, y = iris
    X[::7, 1] = np.nan
    assert make(member, combiner=combiner).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="NaN"):
        make(GaussianNB()).fit(X, y)


@both_estimators
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_sparse_data_in_any_format(make, kind, layout):
    X = np.eye(3)[y] + np.random.RandomState(0).poisson(0.3, (90, 3))
    model, given = make(MultinomialNB()), kind(X).asformat(layout)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(given, y).predict_proba(given), expected)


@both_estimators
@fixed_and_trained
@pytest.mark.parametrize("kernel", [True, False])
def test_precomputed_matrices_are_sliced_on_both_axes(make, combiner, kernel, iris):
    X, y = iris
    matrix = X @ X.T if kernel else pairwise_distances(X)
    member = (
        SVC(kernel="precomputed")
        if kernel
        else KNeighborsClassifier(metric="precomputed")
    )
    model = make(member, combiner=combiner)
    scores = cross_val_score(model, matrix, y, error_score="raise")
    assert scores.mean() == pytest.approx(0.97, abs=0.03)
    assert_array_equal(
        compare_combiners(model, matrix, y, combiners=[combiner]).scores[combiner],
        scores,
    )


@both_estimators
@both_frames
@pytest.mark.parametrize("member", [GaussianNB(), DecisionTreeClassifier()])
def test_reordered_columns_are_an_error(make, frame, member, iris):
    X = frame(dict(zip("abcd", iris[0].T, strict=True)))
    with pytest.raises(ValueError, match="same order"):
        make(member).fit(X, iris[1]).predict(X[list("dcba")])


@both_estimators
@pytest.mark.parametrize("contain", [np.array, pd.DataFrame])
def test_members_that_work_in_place_spoil_nothing(make, contain, iris):
    X, y = contain(iris[0].copy()), iris[1]
    greedy, polite = (
        make(make_pipeline(StandardScaler(copy=c), GaussianNB())).fit(X, y)
        for c in (False, True)
    )
    assert_allclose(greedy.predict_proba(X), polite.predict_proba(X), atol=1e-12)
    assert_array_equal(X, iris[0])


@both_estimators
@fixed_and_trained
def test_rows_of_digit_strings_are_neither_numbers_nor_of_fixed_length(make, combiner):
    member = make_pipeline(CountVectorizer(analyzer=list), MultinomialNB())
    model = make(member, combiner=combiner).fit([[str(c), "7"] for c in y], y)
    assert_array_equal(model.predict([["2"], ["1"]]), [2, 1])


def test_dates_serve_as_groups():
    days = pd.Series(pd.date_range("2020-01-01", periods=90, freq="8h")).dt.date
    by_day, by_number = (
        bag().fit(y[:, None], y, groups=g) for g in (days, np.arange(90) // 3)
    )
    assert_array_equal(by_day.estimators_samples_, by_number.estimators_samples_)
    with pytest.raises(ValueError, match=r"groups.*missing"):
        bag().fit(y[:, None], y, groups=[None, *days[1:]])
