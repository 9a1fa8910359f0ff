"""Labels with gaps, from lists and from wide or long tables."""

import io
import pickle
import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context

from skvote import Ballots, vote
from skvote._ballots.read import check_labels_outside_classes
from skvote.combiners import DawidSkene
from tests.helpers import FIXED, TIE_BREAKS

WIDE = "item,ann,bo,cy\nq,1,,2\np,2,2,?\nr,,,\n"
LONG = "item,rater,answer\nq,cy,2\np,bo,2\nq,ann,1\nr,bo,\np,ann,2\np,cy,?\n"
ROLES = {"sample": "item", "member": "rater", "label": "answer"}
readers = pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])


def wide(**columns):
    ratings = {"ann": [1, 2, 3, 4, 5] * 3, "bo": [1, 2, 3, 5, 4] * 3}
    return Ballots.from_table(pd.DataFrame(ratings | columns))


def crowd(seed, n_votes=300):
    rng = np.random.RandomState(seed)
    sizes = {"item": 60, "rater": 7, "answer": 4}
    return pd.DataFrame(
        {name: rng.randint(n, size=n_votes) for name, n in sizes.items()}
    )


@readers
@pytest.mark.parametrize(("text", "roles"), [(WIDE, {"sample": "item"}), (LONG, ROLES)])
def test_a_table_with_gaps(read, text, roles):
    ballots = Ballots.from_table(read(io.StringIO(text)), missing=["?"], **roles)
    assert ballots.members.tolist() == ["ann", "bo", "cy"]
    assert ballots.weights.tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 0]]
    assert ballots.classes.dtype.kind == "i"
    election = vote(ballots, "plurality")
    frame = pickle.loads(pickle.dumps(election)).to_frame()
    assert list(frame.winner.items()) == [("q", 1), ("p", 2), ("r", -1)]
    assert (frame.tied.tolist(), frame.rejected.tolist()) == ([1, 0, 0], [0, 0, 1])
    assert "By member: ann 1, cy 2" in election.explain(0)


@pytest.mark.parametrize("rule", FIXED)
def test_sparse_votes_count_as_dense_ones(rule):
    table = crowd(0).drop_duplicates(["item", "rater"]).sort_values("item")
    scores = np.zeros((7, 60, 4))
    scores[table.rater, table.item, table.answer] = 1
    weights, seen = np.arange(7) % 3 + 0.5, np.unique(table.item)
    dense = vote(
        scores[:, seen], rule, weights=weights[:, None] * scores[:, seen].sum(axis=2)
    )
    with config_context(working_memory=0.005):  # several chunks
        sparse = vote(Ballots.from_table(table, **ROLES), rule, weights=weights)
    assert_array_equal(sparse.winner, dense.winner)
    assert_allclose(sparse.support, dense.support, atol=1e-11)


def test_repeated_votes_share_one_vote():
    table = crowd(1)
    share = 1 / table.groupby(["item", "rater"]).answer.transform("size")
    expected = share.groupby([table.item, table.answer]).sum().unstack(fill_value=0)
    ballots = Ballots.from_table(table, **ROLES)
    assert ballots.samples.tolist() == table.item.unique().tolist()
    assert_allclose(ballots.votes, expected.loc[ballots.samples])


@pytest.mark.parametrize("tie_break", TIE_BREAKS)
@pytest.mark.parametrize("rule", ["plurality", "stv", "dawid_skene"])
def test_the_order_of_rows_changes_no_winner(rule, tie_break):
    first, second = (
        vote(
            Ballots.from_table(table, **ROLES),
            rule,
            tie_break=tie_break,
            random_state=0,
        )
        .to_frame()
        .winner.sort_index()
        for table in (crowd(2), pl.from_pandas(crowd(2).sample(frac=1, random_state=0)))
    )
    pd.testing.assert_series_equal(first, second)


def test_random_ties_split_evenly_and_follow_the_id():
    ballots = Ballots.from_table(
        pd.DataFrame({"ann": ["a"] * 1000, "bo": ["b"] * 1000}), member=["ann", "bo"]
    )
    whole, part = (
        vote(b, "plurality", tie_break="random", random_state=0).winner
        for b in (ballots, ballots.take(slice(500, 520)))
    )
    assert np.mean(whole == "a") == pytest.approx(0.5, abs=0.05)
    assert_array_equal(part, whole[500:520])


@pytest.mark.parametrize(
    "first",
    [
        [None, 2],
        [np.nan, 2],
        np.array([np.nan, 2]),
        pd.Series([pd.NA, 2], dtype="Int64"),
        pl.Series([None, 2]),
        np.ma.masked_equal([0, 2], 0),
    ],
)
def test_a_gap_is_an_absent_vote(first):
    ballots = Ballots.from_labels({"a": first, "b": [3, 2]}, weights=[5, 1])
    assert repr(vote(ballots, "plurality").winner.tolist()) == "[3, 2]"
    assert ballots.total_weight.tolist() == [[1], [6]]


def test_a_masked_table_of_labels():
    labels = np.ma.masked_equal([[0, 1], [0, 2], [2, 1]], 0)
    assert vote(Ballots.from_labels(labels), "plurality").winner.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("usual", "twin"),
    [("spam", "Spam"), ("spam", "spam "), ("n\xe9gatif", "ne\u0301gatif"), (42, "42")],
)
def test_twins_are_shown_until_match_or_classes_places_them(usual, twin):
    other = "other" if isinstance(usual, str) else 7
    labels = [[usual], [usual], [twin], [other], [other]]
    with pytest.raises(ValueError, match="match='loose'") as refusal:
        Ballots.from_labels(labels)
    assert ascii(usual) in str(refusal.value)
    assert ascii(twin) in str(refusal.value)
    for stated in ({"match": "loose"}, {"classes": [other, usual]}):
        election = vote(Ballots.from_labels(labels, **stated), "plurality")
        assert (election.winner[0], election.support.max()) == (usual, 0.6)
    if isinstance(usual, str):
        assert len(Ballots.from_labels(labels, match="exact").classes) == 3


def test_from_labels_points_a_frame_to_from_table():
    with pytest.raises(ValueError, match="from_table"):
        Ballots.from_labels(crowd(0))


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (
            lambda: Ballots.from_labels([pd.Series([1, 2]), pd.Series([1, 2])[::-1]]),
            "rows of member 1",
        ),
        (lambda: Ballots.from_labels([[None], [np.nan]]), "no vote at all"),
        (
            lambda: Ballots.from_labels([["na"]], missing=["NA"], match="loose"),
            "no vote at all",
        ),
        (lambda: Ballots.from_labels({"ann": {"q1": "cat"}}), "dicts by sample"),
        (lambda: Ballots.from_labels(["cat", "dog"]), "n_members, n_samples"),
        (
            lambda: Ballots.from_rankings(["cat", "dog", "dog"]),
            "text 'cat'.*from_labels",
        ),
        (
            lambda: Ballots.from_rankings([pd.DataFrame({"first": ["a"]})]),
            "not DataFrames",
        ),
        (
            lambda: Ballots.from_rankings(pd.DataFrame({"first": ["a"]})),
            "not DataFrames",
        ),
        (lambda: Ballots.from_table(crowd(0)), "column 'item'.*member= and label="),
        (lambda: Ballots.from_table(pd.read_csv(io.StringIO(WIDE))), "sample='item'"),
        (
            lambda: Ballots.from_table(crowd(0), sample="item"),
            "id 3 is in several rows",
        ),
        (
            lambda: Ballots.from_table(crowd(0), member="rater"),
            "label= as well as member=",
        ),
        (
            lambda: Ballots.from_table(crowd(0), member="rater", label="answer"),
            "needs sample=",
        ),
        (
            lambda: Ballots.from_table(crowd(0)[::-1], member="rater", label="answer"),
            "needs sample=",
        ),
        (lambda: wide(item=range(15)), "sample='item'"),
        (lambda: wide(lang=["en", "de", "en"] * 5), "column 'lang'"),
        (lambda: wide(cy=["1", "2", "?"] * 5), r"missing=\['\?'\]"),
        (lambda: Ballots.from_table(crowd(0), sample="task"), "'task' is not among"),
        (
            lambda: Ballots.from_table(crowd(0).replace({"item": {3: None}}), **ROLES),
            "no sample in the column 'item'",
        ),
        (
            lambda: Ballots.from_table(crowd(0), classes=[0, 1], **ROLES),
            "has 2, which is not",
        ),
    ],
)
def test_what_could_be_misread_is_refused(read, message):
    with pytest.raises(ValueError, match=message):
        read()


@pytest.mark.parametrize("words", ["ABC BAC BCA", "BAC BAC", "AB BCA BC"])
def test_text_of_letters_is_a_ranking(words):
    assert vote(
        Ballots.from_rankings(words.split(), classes=[*"ABC"]), "borda"
    ).winner == ["B"]


@pytest.mark.parametrize(
    "labels",
    [[b"a", b"b"], np.array([1, 2], "M8[D]"), np.array([1, 2], "M8[ns]")],
)
def test_unusual_labels(labels):
    labels = np.array(labels)
    assert_array_equal(vote(Ballots.from_labels(np.stack([labels] * 2))).winner, labels)


@pytest.mark.parametrize(
    ("cells", "mark", "classes"),
    [
        ([1.0, -1.0, 2.0], "-1", [1, 2]),
        (["1.1", "1.10", "?"], "?", ["1.1", "1.10"]),
        (["Skip", "go", "skip"], "skip", ["Skip", "go"]),
        (["True", "False", "?"], "?", [False, True]),
    ],
)
def test_marks_for_missing_votes(cells, mark, classes):
    ballots = Ballots.from_table(pd.DataFrame({"ann": cells}), missing=mark)
    assert ballots.classes.tolist() == classes


def test_true_labels_for_a_table_go_by_id_or_are_refused():
    ballots = Ballots.from_table(crowd(0), **ROLES)
    y = pd.Series(np.arange(60) % 4)
    for unclear in (y[: ballots.shape[1]], y.rename(index=str)[: ballots.shape[1]]):
        with pytest.raises(ValueError, match="Give y with its ids"):
            DawidSkene().fit(ballots, unclear)
    expected = DawidSkene().fit(wide(), [None] * 13 + [5, 1]).confusion_
    found = DawidSkene().fit(wide(), pd.Series({14: 1, 13: 5})).confusion_
    assert_array_equal(found, expected)


def test_labels_of_many_classes_take_little_memory():
    labels = np.random.RandomState(0).randint(1000, size=(5, 50_000))
    tracemalloc.start()
    ballots = Ballots.from_labels(labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    for too_much in (
        lambda: ballots.scores,
        lambda: vote(ballots),
        lambda: vote(ballots, "dawid_skene"),
    ):
        with (
            config_context(working_memory=100),
            pytest.raises(ValueError, match="of 100 MiB"),
        ):
            too_much()


@pytest.mark.parametrize("marker", [1e20, -0.5])
def test_a_long_table_drops_its_missing_marker_before_it_reads_whole_numbers(marker):
    table = pd.DataFrame({"q": [1, 2, 2], "by": list("aab"), "said": [0, 1, marker]})
    roles = {"sample": "q", "member": "by", "label": "said"}
    classes = Ballots.from_table(table, **roles, missing=[marker]).classes
    assert classes.dtype.kind == "i" and classes.tolist() == [0, 1]


def test_dates_may_be_labels():
    early, late = date(2020, 1, 1), date(2021, 6, 1)
    ballots = Ballots.from_table(
        pd.DataFrame({"ann": [late, early], "bo": [late, late]})
    )
    assert ballots.classes.tolist() == [early, late]
    assert_array_equal(ballots.first_choices.argmax(axis=2), [[1, 0], [1, 1]])


@pytest.mark.parametrize(
    ("y", "classes", "refused_for_scores", "refused_for_votes"),
    [
        ([0, 1], [0, 1, 2], None, None),
        ([0, 1, 2], [0, 1], None, None),  # every class is used, so 2 is just new
        ([1, 2, 3], [0, 1, 2], 3, 3),  # counted from 1
        ([0, 1, 2], [1, 2, 3], 0, 0),  # counted from 0
        ([0, 1, 7], [0, 1, 2], 7, None),  # no shift explains it
        ([7, 9], [0, 1], 7, 7),
        ([-1, 0, 1], [0, 1], -1, -1),  # the usual mark for unlabelled
        (["a", "c"], ["a", "b"], "c", None),
        (["a", "b", "c", "n/a"], ["a", "b"], "n/a", "n/a"),
    ],
)
def test_true_labels_outside_the_classes_are_refused_if_they_look_miscoded(
    y, classes, refused_for_scores, refused_for_votes
):
    y, classes = np.array(y), np.array(classes)
    for from_votes, refused in (False, refused_for_scores), (True, refused_for_votes):
        if refused is None:
            check_labels_outside_classes(y, classes, from_votes)
        else:
            with pytest.raises(ValueError, match=f"y has the label {refused!r},"):
                check_labels_outside_classes(y, classes, from_votes)


@pytest.mark.parametrize(
    ("spellings", "preferred"),
    [
        (["cat.", "cat.", "Cat"], "Cat"),  # the plainest,
        (["Cat", "cat", "cat"], "cat"),  # then the most frequent,
        (["cat", "Cat"], "Cat"),  # then the first in sorted order
        (["3", "3", 3], 3),  # but a number before any text
    ],
)
def test_which_of_several_spellings_names_the_class(spellings, preferred):
    ballots = Ballots.from_labels([spellings], match="loose")
    assert ballots.classes.tolist() == [preferred]
