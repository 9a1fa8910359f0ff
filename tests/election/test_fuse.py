"""`fuse`, against the slow reference run on each sample's own candidates."""

from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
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
    found = fuse(table, **ROLES, score="s", combiner=rule, weights=WEIGHTS)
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
        {"q": ["q1", "new", None], "by": "a", "doc": [None, " ", None]}
    )
    for same in (
        table.sort_values("doc"),
        table.astype({"q": "category", "doc": "string", "s": "Float64"}),
        table.set_index(["q", "by"]),
        pd.concat([blanks, table]),
        pl.from_pandas(table),
    ):
        assert_frame_equal(fuse(same, **ROLES, **roles), expected, check_dtype=False)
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
        ({"by": "a", "doc": "x"}, {}, "twice: member 'a', sample {'q': 1}, label 'x'"),
        ({}, {"rank": "s", "score": "s"}, "not both"),
        ({}, {"rank": "q"}, "must all differ"),
        ({}, {"rank": "nope"}, "rank='nope' must name"),
        ({}, {"label": "nope"}, "label='nope' must name"),
        ({"s": [1, None]}, {"rank": "s"}, "missing value"),
        ({"s": ["high", "low"]}, {"score": "s"}, "finite numbers"),
        ({"s": [1, -1]}, {"score": "s", "combiner": "sum"}, "negative.*member 'a'"),
        ({"doc": None}, {}, "no vote at all"),
        ({"place": "x"}, {"label": "place"}, "rename yours"),
        ({}, {"combiner": "blend"}, "must be a fixed rule"),
        ({}, {"weights": {"a": 1}}, "'b'"),
        ({"doc": [["x"], ["y"]]}, {}, "'doc' must hold single values"),
        (
            {"s": -1},
            {"score": "s", "combiner": Majority(fallback="sum")},
            "negative.*label",
        ),
        ({}, {"top": 0}, "top must"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(ValueError, match=message):
        fuse(TABLE.assign(**columns), **ROLES | options)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"doc": ["Oslo", "oslo "]}, {}, "letter case"),
        ({"doc": ["Oslo", "N/A"]}, {}, "'N/A' is taken as a candidate"),
        ({"doc": [42, "42"]}, {}, "kept apart"),
        ({"doc": [4, -1]}, {}, "-1 is taken as a candidate"),
        ({"s": [21.0, 0.8]}, {"score": "s", "combiner": "sum"}, "'b' are much higher"),
        ({}, {"weights": [1, 2]}, "sorted members"),
    ],
)
def test_a_doubtful_reading_gives_a_warning(columns, options, message):
    with pytest.warns(UserWarning, match=message):
        fuse(TABLE.assign(**columns), **ROLES | options)


def test_what_does_no_harm_gives_no_warning():
    table = TABLE.assign(q=[1, 2], doc=["Ab", "aB"], s=[-30.0, 0.5])
    assert fuse(table, **ROLES, score="s")["doc"].tolist() == ["Ab", "aB"]


def test_time_zones_stay_and_a_member_with_a_weight_may_be_missing():
    table = TABLE.assign(q=pd.Timestamp("2026-01-01", tz="Europe/Oslo"))
    for same in (table, pl.from_pandas(table)):
        found = fuse(same, **ROLES, weights={"a": 2, "b": 1, "away": 1}, top=1)
        assert found[["q", "doc"]].to_numpy().tolist() == [[table["q"][0], "y"]]
