"""`fuse`, against the slow reference run on each sample's own candidates."""

from fractions import Fraction

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import config_context

from skvote import fuse
from skvote.combiners import Majority
from tests import reference
from tests.helpers import FIXED

ROLES = {"sample": "q", "member": "by", "label": "doc"}
WEIGHTS = {"e": 1, "a": 2, "c": 0, "b": 1, "d": 3}


def lists(seed=0):
    """Return lists of any length, with ties and gaps, in a random order of rows."""
    rng = np.random.RandomState(seed)
    rows = [
        (f"q{q}", by, f"d{doc}", rng.randint(1, 6) / 10)
        for q in range(40)
        for by in WEIGHTS
        for doc in rng.permutation(30 if q == 7 else 6)[
            : rng.randint(25 if q == 7 else 5)
        ]
    ]
    table = pd.DataFrame(rows, columns=["q", "by", "doc", "s"])
    return table.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("rule", [rule for rule in FIXED if rule != "rrf"])
def test_every_rule_agrees_with_the_reference(rule):
    table, expected = lists(), []
    for q, rows in table[table["by"] != "c"].groupby("q"):
        wide = rows.pivot(index="by", columns="doc", values="s").fillna(0)
        cast = [
            (WEIGHTS[by], [Fraction(round(10 * s), 10) for s in own])
            for by, own in wide.iterrows()
        ]
        order = list(range(wide.shape[1]))
        best = reference.ranking(rule, cast, order) if len(order) > 1 else order
        expected += [[q, wide.columns[c], i] for i, c in enumerate(best, 1) if c >= 0]
    found = fuse(table, **ROLES, score="s", scale="raw", combiner=rule, weights=WEIGHTS)
    assert set(found["q"]) == set(table["q"])
    found = found.dropna()  # the samples that the rule rejects
    assert found[["q", "doc", "place"]].to_numpy().tolist() == expected
    assert_allclose(found.groupby("q")["support"].sum(), 1)


@pytest.mark.parametrize("rule", ["rrf", "sum"])
def test_ranks_agree_with_pandas(rule):
    table = lists(1)
    own = table.groupby(["q", "by"])["s"]
    place, length = own.rank(), own.transform("size")
    borda = (length + 1 - place) / (length * (length + 1) / 2)
    points = 1 / (60 + place) if rule == "rrf" else borda
    totals = points.groupby([table["q"], table["doc"]]).sum()
    found = fuse(table, **ROLES, rank="s", combiner=rule)
    assert_allclose(
        found.set_index(["q", "doc"])["support"].sort_index(),
        totals / totals.groupby("q").transform("sum"),
    )
    assert (found.groupby("q")["support"].diff().dropna() < 1e-12).all()


@pytest.mark.parametrize("roles", [{"rank": "s"}, {"score": "s"}, {}])
def test_the_form_of_the_table_changes_nothing(roles):
    table = lists()
    expected = fuse(table, **ROLES, **roles)
    blanks = pd.DataFrame(
        {"q": ["q1", "q2", None], "by": "a", "doc": [None, " ", None]}
    )
    for same in (
        table.sort_values("doc"),
        table.astype({"q": "category", "doc": "string", "s": "Float64"}),
        table.set_index(["q", "by"]),
        pd.concat([blanks, table]),
        table.convert_dtypes(dtype_backend="pyarrow"),
    ):
        assert_frame_equal(
            fuse(same, **ROLES, **roles),
            expected,
            check_dtype=False,
            check_categorical=False,
        )
    for same in (pl.from_pandas(table), pa.Table.from_pandas(table)):
        found = fuse(same, **ROLES, **roles)
        assert type(found) is type(same)
        assert_frame_equal(found.to_pandas(), expected, check_dtype=False)
    with config_context(working_memory=0.001):
        assert_frame_equal(fuse(table, **ROLES, **roles), expected)
    best = expected[expected["place"] <= 2].reset_index(drop=True)
    assert_frame_equal(fuse(table, **ROLES, **roles, top=2), best)


def test_free_answers_by_a_key_of_two_columns():
    table = pd.DataFrame(
        {
            "set": "x",
            "n": [1, 1, 1, 2, 2],
            "by": list("abcab"),
            "doc": [9, 7, 9, None, 3],
        }
    )
    found = fuse(table, **ROLES | {"sample": ["set", "n"]}, combiner="plurality", top=1)
    assert found.to_numpy().tolist() == [["x", 1, 9, 1, 2 / 3], ["x", 2, 3, 1, 1]]
    assert found["doc"].dtype == found["n"].dtype == np.int64


TABLE = pd.DataFrame({"q": 1, "by": ["b", "a"], "doc": ["x", "y"], "s": [0.5, 0.4]})


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"by": "a", "doc": "x"}, {}, "member 'a', for sample 1, lists 'x' twice"),
        ({}, {"rank": "s", "score": "s"}, "not both"),
        ({}, {"rank": "q"}, "column of another role"),
        ({}, {"rank": "nope"}, "rank='nope' is not among"),
        ({}, {"label": "nope"}, "label='nope' is not among"),
        ({"s": [1, None]}, {"rank": "s"}, "member 'a', for sample 1.*nan"),
        ({"s": ["high", "low"]}, {"score": "s"}, "'low', which is not a number"),
        (
            {"s": [1, -1]},
            {"score": "s", "combiner": "sum", "scale": "raw"},
            "member 'a'.*negative",
        ),
        ({"place": "x"}, {"label": "place"}, "rename yours"),
        ({}, {"combiner": "blend"}, "must be a fixed rule"),
        ({}, {"weights": {"a": 1}}, "'b'"),
        ({"doc": [["x"], ["y"]]}, {}, "must hold one label"),
        (
            {"s": -1},
            {"score": "s", "combiner": Majority(fallback="sum"), "scale": "raw"},
            "negative score",
        ),
        ({}, {"top": 0}, "top must"),
        ({"doc": ["Oslo", "oslo "]}, {}, "'Oslo'.*match='loose'"),
        ({"doc": ["Oslo", "N/A"]}, {}, r"missing=\['N/A'\]"),
        ({"doc": [42, "42"]}, {}, "'42', and another has 42"),
        ({"doc": [4, -1]}, {}, r"missing=\[-1\]"),
        ({"doc": [2.0**60, None]}, {}, "too large to be exact"),
        ({"s": ["0.5", "#DIV/0!"]}, {"score": "s"}, "member 'a', for sample 1.*#DIV"),
        ({}, {"score": "s", "combiner": "sum"}, "scale='minmax'"),
        ({}, {"weights": [1, 2]}, "by name"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(ValueError, match=message):
        fuse(TABLE.assign(**columns), **ROLES | options)


def test_minmax_agrees_with_pandas():
    table = lists().assign(s=lambda t: t["s"] * t["by"].map(WEIGHTS) * 7 - 3)
    own = table.groupby(["q", "by"])["s"]
    low, high = own.transform("min"), own.transform("max")
    stretched = ((table["s"] - low) / (high - low)).fillna(1)
    totals = stretched.groupby([table["q"], table["doc"]]).sum()
    found = fuse(table, **ROLES, score="s", scale="minmax", combiner="sum")
    assert_allclose(
        found.set_index(["q", "doc"])["support"].sort_index(),
        totals / totals.groupby("q").transform("sum"),
        atol=1e-12,
    )


def test_long_integers_and_labels_of_two_columns_stay_exact():
    ids = [2**62 + 1, 2**62 + 2, 2**62 + 2, None]
    table = pl.DataFrame({"q": 1, "by": list("abcd"), "doc": ids, "shard": "s"})
    for same in (
        table,
        table.to_arrow(),
        table.to_pandas(use_pyarrow_extension_array=True),
    ):
        found = fuse(same, **ROLES | {"label": ["shard", "doc"]}, combiner="plurality")
        assert pl.DataFrame(found)["doc"].to_list() == [2**62 + 2, 2**62 + 1]


def test_one_sample_with_very_many_answers_is_refused_at_once():
    table = pd.DataFrame({"q": 1, "by": range(30_000), "doc": range(30_000)})
    with pytest.raises(ValueError, match="30,000"):
        fuse(table, **ROLES, combiner="plurality")


def test_what_does_no_harm_gives_no_warning():
    table = TABLE.assign(q=[1, 2], doc=["Ab", "aB"], s=[-30.0, 0.5])
    assert fuse(table, **ROLES, score="s")["doc"].tolist() == ["Ab", "aB"]


def test_time_zones_stay_and_a_member_with_a_weight_may_be_missing():
    table = TABLE.assign(q=pd.Timestamp("2026-01-01", tz="Europe/Oslo"))
    for same in (table, pl.from_pandas(table)):
        found = fuse(same, **ROLES, weights={"a": 2, "b": 1, "away": 1}, top=1)
        assert pl.DataFrame(found)["doc"].to_list() == ["y"]
        assert pl.DataFrame(found)["q"].dtype.time_zone == "Europe/Oslo"


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("answer", ["Oslo", 2**50 + 1])
def test_a_question_that_no_run_answered(kind, answer):
    table = kind({"q": [3, 1, 2], "by": ["a"] * 3, "doc": [answer, answer, None]})
    result = nw.from_native(fuse(table, **ROLES))
    found = result.to_arrow().to_pydict()
    assert found == {
        "q": [1, 2, 3],
        "doc": [answer, None, answer],
        "place": [1, 1, 1],
        "support": [1, 0, 1],
    }
    if answer == "Oslo":
        alone = nw.from_native(fuse(table[2:], **ROLES)).to_arrow().to_pydict()
        assert (alone["q"], alone["doc"]) == ([2], [None])


def test_whole_numbers_stay_whole_when_the_first_question_has_no_answer():
    table = pd.DataFrame({"q": [1, 2], "by": "a", "doc": [None, 7.0]})
    found = fuse(table, **ROLES)["doc"]
    assert found.dtype == "Int64" and found.tolist() == [pd.NA, 7]
    assert fuse(table[:1], **ROLES)["doc"].isna().tolist() == [True]


def test_a_polars_column_of_nothing_but_nulls():
    table = pl.DataFrame({"q": [1, 2], "by": ["a", "a"], "doc": [None, None]})
    assert fuse(table, **ROLES)["doc"].to_list() == [None, None]
