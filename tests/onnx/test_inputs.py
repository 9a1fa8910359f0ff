"""`inputs` on rows that `export` never saw: they get the same answers, or an error."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from onnxruntime import InferenceSession
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from skvote import VotingCommitteeClassifier, VotingForestClassifier
from skvote.onnx import export, inputs
from tests.helpers import bag

RNG = np.random.RandomState(0)
TABLE = pd.DataFrame(
    {
        "colour": RNG.choice(["dark red", "blue"], 200),
        "price ($)": RNG.normal(size=200),
        "price (%)": RNG.normal(size=200),
        "doors": RNG.randint(2, 6, 200),
    }
)
PRICES = ["price ($)", "price (%)"]
Y = (TABLE["colour"] == "blue") + TABLE["price ($)"] + TABLE["doors"] > 4


def behind(*transformers):
    steps = make_column_transformer(*transformers)
    return make_pipeline(steps, bag(LogisticRegression(), 3))


def alone(member):
    return VotingCommitteeClassifier([("only", member)], combiner="sum")


def assert_served_alike(model, checked, new):
    session = InferenceSession(export(model, checked).SerializeToString())
    _, served = session.run(None, inputs(model, new))
    assert_allclose(served, model.predict_proba(new), atol=1e-3)


def test_columns_go_by_name_even_if_they_are_respelt_alike():
    model = behind((StandardScaler(), PRICES)).fit(TABLE, Y)
    assert_served_alike(model, TABLE, TABLE.iloc[:, ::-1].assign(extra="unused"))


def test_a_gap_that_is_a_category_is_refused_even_if_the_checked_rows_have_none():
    table = TABLE.assign(colour=TABLE["colour"].mask(TABLE.index % 4 == 0))
    model = behind((OneHotEncoder(handle_unknown="ignore"), ["colour"])).fit(table, Y)
    with pytest.raises(ValueError, match="'colour' is text with missing values"):
        export(model, table.dropna())


def test_a_member_forest_is_served_only_the_spellings_that_its_graph_knows():
    model = alone(VotingForestClassifier(3, random_state=0)).fit(TABLE, Y)
    assert_served_alike(model, TABLE, TABLE[:3].assign(colour=["Blue ", "teal", None]))
    assert_served_alike(model, TABLE, TABLE[:1].assign(colour=np.nan))
    with pytest.raises(ValueError, match="'bLUE' in 'colour'"):
        inputs(model, TABLE.assign(colour="bLUE"))


@pytest.mark.parametrize(
    "encoder", [TargetEncoder(), OneHotEncoder(handle_unknown="ignore")]
)
def test_a_fraction_is_not_cut_to_a_known_category(encoder):
    model = behind((encoder, ["doors"])).fit(TABLE, Y)
    assert_served_alike(model, TABLE, TABLE.assign(doors=TABLE["doors"] + 1.0))
    with pytest.raises(ValueError, match="'doors' as integer categories"):
        inputs(model, TABLE.assign(doors=2.5))


@pytest.mark.parametrize("missing", [np.nan, -1])
def test_an_imputer_of_float64(missing):
    table = TABLE.assign(doors=TABLE["doors"].mask(TABLE.index % 4 == 0, missing))
    imputer = SimpleImputer(missing_values=missing)
    model = behind((imputer, [*PRICES, "doors"]), (OneHotEncoder(), ["colour"]))
    assert_served_alike(model.fit(table, Y), TABLE, table)


def test_an_imputer_that_changes_the_columns_is_refused():
    model = make_pipeline(SimpleImputer(add_indicator=True), bag())
    with pytest.raises(ValueError, match="add_indicator=False"):
        export(model.fit(X := TABLE[PRICES].mask(TABLE[PRICES] > 1), Y), X)


def test_a_row_of_nulls_keeps_the_types_of_its_columns():
    model = bag().fit(TABLE[PRICES], Y)
    assert_served_alike(model, TABLE[PRICES], pd.DataFrame([dict.fromkeys(PRICES)]))
    table = TABLE.astype({"colour": "category"})
    model = alone(LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)).fit(table, Y)
    row = TABLE[:1].assign(colour=np.nan).astype({"colour": "category"})
    assert_served_alike(model, table, row)
