"""Exports from real tables: the forest, boosters, and columns that are no floats."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from onnxruntime import InferenceSession
from scipy.sparse import csr_array
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier, XGBRFClassifier

from skvote import VotingCommitteeClassifier, VotingForestClassifier
from skvote.combiners import Decide
from skvote.onnx import export, inputs
from tests.helpers import bag, raw_table

TABLE, Y = raw_table(300)
RNG = np.random.RandomState(0)
# Even values are for fitting, so that the odd ones sit right on the thresholds.
GRID = RNG.randint(40, size=(600, 3))
X, LABELS = (GRID - 17) / 7.3, GRID.sum(axis=1) // 30
EVEN = (GRID // 2 * 2 - 17) / 7.3


def alone(member):
    return VotingCommitteeClassifier([("only", member)], combiner="sum")


def lightgbm(**params):
    return LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, **params)


@pytest.mark.parametrize(
    "combiner", ["blend", "auto", "borda", Decide(scoring="f1_macro")]
)
def test_a_forest_on_a_frame(combiner):
    model = VotingForestClassifier(10, combiner=combiner, random_state=0).fit(TABLE, Y)
    new = raw_table(200, seed=1)[0]
    new.loc[:9, ["colour", "grade"]] = "teal", np.nan
    new.loc[10:12, "size"] = -1e9, 1e4, np.inf
    new["empty"] = "unused"
    for rows in (new, pl.from_pandas(new)):
        assert [own.name for own in export(model, rows).graph.input] == list(TABLE)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
def test_a_forest_on_an_array(dtype):
    rows = np.where(GRID == 3, np.nan, X).astype(dtype)
    model = VotingForestClassifier(10, random_state=0).fit(rows[:300], LABELS[:300])
    for own in (model, model.prune([0, 3])):
        assert len(export(own, rows).graph.input) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("labels", [LABELS, LABELS > 1])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    ],
)
def test_lightgbm_on_rows_at_its_thresholds(dtype, labels, params):
    known = np.where(GRID * [1, 0, 0] == 3, np.nan, EVEN).astype(dtype)
    model = alone(lightgbm(**params)).fit(known, labels)
    assert export(model, np.where(GRID == 5, np.nan, X).astype(dtype)).graph.node


@pytest.mark.parametrize("inside", [False, True])
def test_integers_into_a_target_encoder(inside):
    table = TABLE[["size"]].fillna(0).assign(shop=np.arange(300) % 7, n=range(300))
    encode = make_column_transformer(
        (TargetEncoder(), ["shop"]), ("passthrough", ["n", "size"])
    )
    member = LogisticRegression(max_iter=999)
    model = (
        alone(make_pipeline(encode, member))
        if inside
        else make_pipeline(encode, alone(member))
    )
    assert len(export(model.fit(table, Y), table).graph.input) == 3


XGB = XGBClassifier(n_estimators=3, n_jobs=1)
WORDS = TABLE[["colour"]].fillna("none")


@pytest.mark.parametrize(
    ("model", "fitted_on", "checked_on", "cause"),
    [
        (alone(XGB), csr_array(GRID[:300]), 1.0 + GRID, "zeros of sparse X"),
        (alone(make_pipeline(OneHotEncoder(), XGB)), WORDS, WORDS, "zeros of sparse"),
        (alone(XGBClassifier(n_estimators=3, booster="dart")), X[:300], X, "'dart'"),
        (alone(XGBRFClassifier(n_estimators=3)), X[:300], X, "XGBRFClassifier"),
        (
            alone(XGBClassifier(n_estimators=2, num_parallel_tree=3)),
            X[:300],
            X,
            "num_parallel",
        ),
        (alone(lightgbm(linear_tree=True)), X[:300], X, "linear_tree"),
        (alone(CalibratedClassifierCV(lightgbm())), X[:300], X, "Calibrated.*LGBM"),
        (
            alone(make_pipeline(OneHotEncoder(), LogisticRegression())),
            TABLE[["colour", "id"]],
            TABLE[["colour", "id"]],
            "'colour' is text with missing values",
        ),
    ],
)
def test_the_true_cause_is_named(model, fitted_on, checked_on, cause):
    with pytest.raises(ValueError, match=cause):
        export(model.fit(fitted_on, Y), checked_on)


@pytest.mark.parametrize("never", [1e6, np.inf])
@pytest.mark.parametrize("inner", ["sum", "blend"])
def test_decide_with_a_huge_cost(never, inner):
    costs = 1 - np.eye(4)
    costs[0, 3] = never
    model = VotingForestClassifier(
        5, combiner=Decide(inner, costs=costs), random_state=0
    )
    exported = export(model.fit(X, LABELS), X)
    labels = InferenceSession(exported.SerializeToString()).run(None, {"X": X})[0]
    assert np.mean(labels == model.predict(X)) > 0.995


def test_a_forest_on_dates_and_bins():
    table = pd.DataFrame(
        {"day": TABLE["when"].dt.date, "bin": pd.cut(TABLE["size"], 4)}
    )
    model = VotingForestClassifier(5, random_state=0).fit(table, Y)
    assert len(export(model, table).graph.input) == 2


def served(exported, X):
    """Feed a frame by hand, as the manual says."""
    session, feed = InferenceSession(exported.SerializeToString()), {}
    for declared, (_, column) in zip(session.get_inputs(), X.items(), strict=True):
        if column.dtype.kind == "M":
            column = (
                column - pd.Timestamp(0, tz=column.dt.tz and "UTC")
            ).dt.total_seconds()
        is_text = declared.type == "tensor(string)"
        values = (
            column.fillna("").to_numpy(object) if is_text else column.to_numpy(float)
        )
        feed[declared.name] = values[:, None]
    return session.run(None, feed)[1]


def test_a_forest_is_served_other_spellings_ids_zones_and_far_values():
    def table(seed, plans, ids):
        rng = np.random.RandomState(seed)
        times = pd.to_datetime(1.6e9 + rng.randint(10**8, size=300), unit="s", utc=True)
        columns = {
            "plan": rng.choice(plans, 300),
            "id": pd.Categorical(rng.choice(ids, 300)),
            "when": times.tz_convert("America/New_York"),
            "size": rng.randn(300) * (1 + 9 * seed),
        }
        return pd.DataFrame(columns)

    known = table(0, [" basic", " plus", "  "], [12345678, 22345680, 0.1])
    y = (known["plan"] == " plus") ^ (known["id"] == 0.1) ^ (known["when"].dt.hour > 11)
    model = VotingForestClassifier(10, random_state=0).fit(known, y)
    plans = ["BASIC", "plus ", " plus", " ", "new"]
    new = table(1, plans, [12345678, 22345680, 22345681, 0.1, 7])
    assert_allclose(
        served(export(model, known), new), model.predict_proba(new), atol=1e-3
    )


def run(exported, model, X):
    return InferenceSession(exported.SerializeToString()).run(None, inputs(model, X))[1]


def test_a_raw_frame_is_fed_through_inputs():
    def table(seed):
        rows, y = raw_table(300, seed)
        days = rows["when"].dt.floor("400D")
        more = {
            "1st day": days.dt.strftime("%d %b %Y"),
            "1st-day": days.dt.tz_localize("Asia/Tokyo"),
            "label": (rows["grade"].astype(int) * 1000.5).map("${:,}".format),
        }
        return rows.assign(**more), y

    model = VotingForestClassifier(10, random_state=0).fit(*table(0))
    exported, (new, _) = export(model, table(0)[0]), table(1)
    new["colour"] = "\t " + new["colour"].str.swapcase() + "   "
    gaps = new[:1].assign(colour=np.nan, size=None, when=None, id=np.nan)
    for rows in (new.iloc[:, ::-1], pl.from_pandas(new), gaps):
        assert_allclose(
            run(exported, model, rows), model.predict_proba(rows), atol=1e-3
        )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1", "2", "3", "tbc"], "had text in fit.*'tbc'"),
        (["1/2/2020", "3/4/2020"], "to_datetime"),
    ],
)
def test_text_that_no_single_number_stands_for(values, cause):
    table = pd.DataFrame({"odd": np.resize(values, 300), "x": X[:300, 0]})
    model = VotingForestClassifier(7, random_state=0).fit(table, Y)
    with pytest.raises(ValueError, match=rf"\['odd'\].*{cause}"):
        export(model, table)
    table = table.astype({"odd": "category"})
    assert export(model.fit(table, Y), table).graph.node


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "make", [alone, lambda member: bag(member, 3, max_features=0.8)]
)
def test_lightgbm_with_category_columns(make, n_classes):
    def table(seed):
        rng = np.random.RandomState(seed)
        shop, size, rate = rng.randint(-1, 40 + seed, (3, 1500))
        columns = {
            "shop": pd.Categorical.from_codes(
                shop, [f"s{i}" for i in range(40 + seed)]
            ),
            "x": rng.randn(1500),
            "id": pd.Categorical.from_codes(size, 22345600 + np.arange(40 + seed)),
            "rate": pd.Categorical.from_codes(
                rate, np.arange(40 + seed) / 10, ordered=True
            ),
        }
        return pd.DataFrame(columns), (shop % 3 + size % 2 + (rate > 20)) % n_classes

    model = make(lightgbm(min_data_per_group=10)).fit(*table(0))
    exported, new = export(model, table(0)[0]), table(5)[0]
    for rows in (new, new[new["shop"].isna()]):
        assert_allclose(
            run(exported, model, rows), model.predict_proba(rows), atol=1e-5
        )


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X, columns=["t"])])
def test_lightgbm_on_epoch_seconds(form):
    seconds = 1_700_000_000 + RNG.randint(20_000, size=(20_300, 1))
    known, new = form(seconds[:300]), form(seconds[300:])
    model = alone(lightgbm(min_child_samples=2)).fit(known, Y)
    assert_allclose(
        run(export(model, known), model, new), model.predict_proba(new), atol=1e-5
    )


def test_xgboost_that_predicts_labels_by_softmax():
    model = alone(XGBClassifier(n_estimators=3, objective="multi:softmax")).fit(
        X, LABELS
    )
    assert_allclose(run(export(model, X), model, X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("combiner", ["sum", "product", "plurality", "borda", "blend"])
def test_a_row_that_python_would_refuse_has_nan_probabilities(combiner):
    model = bag(LogisticRegression(), combiner=combiner).fit(X, LABELS)
    found = run(export(model, X), model, np.r_[X[:1], [[np.nan, 0, 0]]])
    assert np.isnan(found).any(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("labels", [LABELS, LABELS > 1])
def test_stacking_on_margins(labels):
    members = [("svm", LinearSVC()), ("logistic", LogisticRegression())]
    model = VotingCommitteeClassifier(members, combiner="stacking").fit(X, labels)
    served_support = run(export(model, X), model, EVEN)
    assert_allclose(served_support, model.predict_proba(EVEN), atol=1e-4)


def test_flat_options_reach_an_ensemble_inside_a_pipeline():
    X = pd.DataFrame({"sky": pd.Categorical(["sun", "rain"] * 30)})
    members = [("booster", LGBMClassifier(n_estimators=3, verbose=-1))]
    model = make_pipeline(VotingCommitteeClassifier(members)).fit(X, X["sky"] == "sun")
    exported = export(model, X, options={"zipmap": False})
    assert_allclose(run(exported, model, X), model.predict_proba(X), atol=1e-6)


def test_options_reach_a_step_by_its_name(iris):
    X, y = iris[0].astype(np.float32), iris[1]
    model = make_pipeline(StandardScaler(), bag(LogisticRegression())).fit(X, y)
    exported = export(model, X, options={"standardscaler__div": "div"})
    assert "Scaler" not in {node.op_type for node in exported.graph.node}
    assert "Scaler" in {node.op_type for node in export(model, X).graph.node}
