"""What has one reading needs no argument, and what has two is refused at once."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit

from skvote import Ballots, compare_combiners, member_report, vote
from skvote.combiners import Blend, DawidSkene
from tests.helpers import bag

RNG = np.random.RandomState(0)
Y = RNG.randint(2, size=200)
P, Q = expit(2 * (2 * Y - 1 + RNG.randn(2, 200)))
TRAIN = pd.DataFrame({"id": 100 + np.arange(200), "target": Y})
BY_MEMBER = {
    "sample": {"lgb": "id", "net": "row_id"},
    "score": {"lgb": "oof_lgb", "net": "oof"},
}
both_libraries = pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])


def out_of_fold(kind=pd.DataFrame):
    """Two files in fold order, with other names for their ids and their scores."""
    lgb = TRAIN.assign(fold=np.arange(200) % 5, oof_lgb=P)
    net = TRAIN.assign(fold=np.arange(200) % 3, oof=Q).rename(columns={"id": "row_id"})
    return {
        name: kind(rows.sort_values("fold"))
        for name, rows in {"lgb": lgb, "net": net}.items()
    }


@both_libraries
def test_what_comes_for_joined_samples_carries_their_ids(kind):
    ballots = Ballots(out_of_fold(kind), positive=1, **BY_MEMBER)
    expected = Blend().fit({"lgb": P, "net": Q}, Y).weights_
    by_id = TRAIN.set_index("id")["target"]
    for y in (kind(TRAIN), by_id, by_id.to_dict()):
        assert_allclose(Blend().fit(ballots, y).weights_, expected, atol=1e-4)
    for use in (
        lambda: Blend().fit(ballots, TRAIN["target"]),
        lambda: Blend().fit(ballots, by_id, sample_weight=1 + Y),
        lambda: Blend().fit(ballots, by_id, groups=list(Y)),
        lambda: DawidSkene().fit(ballots, Y),
        lambda: compare_combiners(ballots, y=Y),
        lambda: member_report(ballots, y=Y),
        lambda: vote(ballots, weights=np.ones((2, 200))),
        lambda: Ballots(out_of_fold(), positive=1, weights=[Y, Y], **BY_MEMBER),
    ):
        with pytest.raises(ValueError, match="with its ids"):
            use()
    weighted = vote(ballots, weights={"lgb": by_id, "net": 1 - by_id}).to_frame()
    assert_allclose(weighted[1].sort_index(), np.where(Y, P, Q))
    assert compare_combiners(ballots, y=by_id, combiners=["sum", "blend"]).best


def test_an_index_that_counts_rows_is_not_taken_for_ids_that_do():
    ballots = Ballots(
        {"a": pd.DataFrame({"id": range(200), "p": P})}, sample="id", positive=1
    )
    with pytest.raises(ValueError, match="with its ids"):
        Blend().fit(ballots, pd.Series(Y))
    by_id = pd.Series(np.arange(200.0)).rename_axis("id")
    assert_array_equal(ballots.with_weights({"a": by_id[::-1]}).weights[0], by_id)


def test_a_single_sheet_keeps_the_users_order():
    sheet = TRAIN.assign(a=Y, b=1 - Y)[::-1]
    ballots = Ballots.from_table(sheet, sample="id", member=["a", "b"])
    assert member_report(ballots, y=sheet["target"].to_numpy()).score.tolist() == [1, 0]


def test_left_over_columns_must_be_the_same():
    first, second = (
        pd.DataFrame({"id": [1, 2], "p": [0.1, 0.9]}),
        pd.DataFrame({"row_id": [2, 1], "p": [0.8, 0.3]}),
    )
    for other in (second, second[["p"]], second["p"].to_numpy()):
        with pytest.raises(ValueError, match=r"left-over columns \['id'.*sample="):
            vote({"a": first, "b": other}, score="p", positive=1)
    assert_array_equal(vote([first, first], score="p", positive=1).winner, [0, 1])
    with pytest.raises(ValueError, match=r"sample must name members.*'b'"):
        vote({"a": first, "b": second}, sample={"a": "id"}, positive=1)


def test_a_series_with_a_name_is_a_frame_of_one_column():
    frame = pd.DataFrame({"prob_0": 1 - P, "prob_1": P})
    for series in (frame["prob_0"], pl.Series("prob_0", 1 - P)):
        with pytest.raises(ValueError, match="only positive= can say"):
            vote({"a": series})
    both = vote({"a": frame["prob_0"], "b": frame["prob_1"]}, positive={"a": 0, "b": 1})
    assert_allclose(both.support[:, 1], P)
    assert_allclose(vote({"a": pd.Series(P), "b": pl.Series(P)}).support[:, 1], P)


@pytest.mark.parametrize("form", [lambda p: p, lambda p: np.c_[0 * p, p]])
def test_probabilities_are_no_logits(form):
    chances = Q if form(Q).ndim == 1 else np.c_[1 - Q, Q]
    outputs = {"net": form(logit(P)), "trees": chances}
    with pytest.raises(ValueError, match="'trees' has probabilities already"):
        vote(outputs, scale="logits")
    assert_allclose(vote(outputs, scale={"net": "logits"}).support[:, 1], (P + Q) / 2)


@pytest.mark.parametrize(
    "columns",
    [{"truth": Y, "logit": logit(P), "prob": P}, {"toxic": P / 100, "rude": Q / 100}],
)
def test_a_refusal_names_arguments_and_guesses_no_call(columns):
    with pytest.raises(
        ValueError, match=r"score=.*positive=.*a vote of its own"
    ) as error:
        vote({"a": pd.DataFrame(columns)})
    assert "classes=[" not in str(error.value) and "raw" not in str(error.value)


def test_ranks():
    ridge, other = np.r_[-0.02, 0.4, np.nan, 0.4, 1.3], np.r_[5.0, 1, 2, 3, 4]
    scores = Ballots({"ridge": ridge, "other": other}, scale="ranks").scores[..., 1]
    assert_allclose(scores, [[0, 0.5, 0, 0.5, 1], [1, 0, 0.25, 0.5, 0.75]])
    with pytest.raises(ValueError, match="'ranks' for any other score"):
        vote({"ridge": ridge})
    with pytest.raises(ValueError, match="scale of several columns"):
        vote({"a": np.c_[P, Q]}, scale="ranks")


@pytest.mark.parametrize("twin", ["spam.", "**Spam**", '"spam".', "[spam]", "(SPAM.)"])
def test_punctuation_around_an_answer(twin):
    answers = [["spam"], [twin], ["spam"], ["ham"], ["ham"]]
    for stated in ({}, {"classes": ["ham", "spam"], "handle_unknown": "ignore"}):
        with pytest.raises(ValueError, match="match='loose'"):
            Ballots.from_labels(answers, **stated)
        votes = Ballots.from_labels(answers, match="loose", **stated)
        assert (votes.classes.tolist(), votes.votes.tolist()) == (
            ["ham", "spam"],
            [[2, 3]],
        )


def test_punctuation_that_belongs_to_an_answer():
    grades = [
        "A",
        "A+",
        "A*",
        "A-",
        "*",
        "**",
        "***",
        "so",
        "so...",
        "(0, 1)",
        "[0, 1]",
    ]
    for match in (None, "loose"):
        assert len(Ballots.from_labels([grades], match=match).classes) == len(grades)


def test_punctuation_around_a_mark_of_no_vote():
    answers = {"a": ["N/A."], "b": ["**n/a**"], "c": ["no"]}
    with pytest.raises(ValueError, match="If that means no vote"):
        vote(answers)
    assert vote(answers, match="loose", missing=["N/A"]).winner == ["no"]


def test_a_stray_may_be_a_fraction():
    answers = {"a": ["A", "3.5"], "b": ["A", "B"]}
    assert vote(
        answers, classes=["A", "B"], handle_unknown="ignore"
    ).winner.tolist() == ["A", "B"]


def test_all_strays_are_listed_at_once_or_ignored():
    table = pd.DataFrame({"x": ["a", "no idea", "no idea"], "y": ["b", "b", "a or b"]})
    with pytest.raises(ValueError, match=r"'no idea' \(2\), 'a or b' \(1\).*'ignore'"):
        Ballots.from_table(table, classes=["a", "b"])
    for read in (Ballots.from_table, Ballots):
        ballots = read(table, classes=["a", "b"], handle_unknown="ignore")
        assert ballots.votes.tolist() == [[1, 1], [0, 1], [0, 0]]
    ranked = Ballots.from_rankings(
        [["x", "b", "a"]], classes=["a", "b"], handle_unknown="ignore"
    )
    assert ranked.ranks.ravel().tolist() == [2, 1]
    with pytest.raises(ValueError, match="needs classes="):
        Ballots.from_labels([["a"]], handle_unknown="ignore")


@both_libraries
def test_one_member_answers_in_logits_and_one_in_words(kind):
    logits = pd.DataFrame(
        {"id": [1, 2, 3], "NO": [0, 0, 0], "YES": logit([0.9, 0.4, 0.3])}
    )
    words = pd.DataFrame({"id": [3, 2, 1], "answer": ["maybe", "Yes.", "no"]})
    stated = {"classes": ["no", "yes"], "match": "loose", "handle_unknown": "ignore"}
    files = {"net": kind(logits), "chat": kind(words)}
    election = vote(files, sample="id", scale="logits", **stated)
    assert_allclose(election.support[:, 1], [0.45, 0.7, 0.3])


def test_a_sheets_marks_and_twins_come_in_one_refusal():
    sheet = pd.DataFrame({"ann": ["Yes", "N/A", "no"], "bo": [" yes", "No ", "n/a"]})
    with pytest.raises(
        ValueError, match=r"(?s)missing=\['N/A', 'n/a'\].*match='loose'"
    ):
        Ballots.from_table(sheet)
    assert (
        Ballots.from_table(sheet, missing=["N/A", "n/a"], match="loose").shape[2] == 2
    )


WORDS = {"a": ["cat", "dog"], "b": ["cat", None], "c": ["dog", "dog"]}


@pytest.mark.parametrize(
    ("outputs", "winner"),
    [
        (WORDS, ["cat", "dog"]),
        (pd.DataFrame(WORDS), ["cat", "dog"]),
        (pl.DataFrame(WORDS), ["cat", "dog"]),
        (
            {name: pd.DataFrame({"label": v}) for name, v in WORDS.items()},
            ["cat", "dog"],
        ),
        ({"a": [-1, 1], "b": [-1, -1], "c": [1, 1]}, [-1, 1]),
        ([np.array([0.2, 0.9]), np.array([0.4, 0.7])], [0, 1]),
        (
            [pd.DataFrame({"x": [0.3, 0.1], "y": [0.3, 0.6], "z": [0.3, 0.4]})],
            ["x", "y"],
        ),
        ([pd.DataFrame({"x": [0.8, 0.4], "y": [0.2, 0.6], "z": 0.0})], ["x", "y"]),
        (pd.DataFrame([["x", "x", "y", "z", "x"]], columns=list("abcde")), ["x"]),
        ({"a": "x", "b": "y", "c": "y"}, ["y"]),
        (pd.read_csv(io.StringIO(pd.DataFrame(WORDS).to_csv())), ["cat", "dog"]),
        (pd.DataFrame({"chair": ["x"], "member": ["y"], "guest": ["y"]}), ["y"]),
        ({"a": ["0.2", "0.9"]}, [0, 1]),
    ],
)
def test_what_has_one_reading(outputs, winner):
    assert vote(outputs).winner.tolist() == winner


@pytest.mark.parametrize(
    "cells", [["0.2", "oops"], ["20%", "90%"], ["1", "N/A"], [-1, 0, 1]]
)
def test_what_may_be_scores_is_not_taken_for_labels(cells):
    with pytest.raises(ValueError, match=r"not a number|no probability"):
        vote({"a": pd.Series(cells)})


def test_rounding_explains_only_so_much():
    with pytest.raises(ValueError, match="does not sum to 1"):
        vote([pd.DataFrame({"x": [0.5], "y": [0.3]})])
    with pytest.raises(ValueError, match="does not sum to 1"):
        vote([pd.DataFrame(0.1 * np.eye(20))])


def test_rows_that_may_be_one_samples_probabilities():
    with pytest.raises(ValueError, match="name the members"):
        vote([np.array([0.2, 0.3, 0.5]), np.array([0.1, 0.1, 0.8])])


def test_a_saved_index_is_an_index():
    frame = pd.DataFrame({"p": P}, RNG.permutation(200))
    saved, other = (
        pd.read_csv(io.StringIO(rows.to_csv())) for rows in (frame, frame[::-1])
    )
    assert_array_equal(vote([saved, frame], positive=1).samples, frame.index)
    with pytest.raises(ValueError, match="another index"):
        vote([saved, other], positive=1)
    assert_allclose(
        vote([saved, other], positive=1, sample="Unnamed: 0").support[:, 1], P
    )


def test_a_trained_combiner_reads_later_outputs_as_it_did_before():
    files = out_of_fold()
    files["net"]["oof"] = logit(files["net"]["oof"])
    stated = BY_MEMBER | {"positive": 1, "scale": {"net": "logits"}}
    blend = Blend().fit(files, TRAIN, **stated)
    expected = vote(Ballots(files, **stated), blend).support
    assert_allclose(vote(files, blend).support, expected)
    submissions = {
        "net": files["net"][["row_id", "oof"]].rename(columns={"oof": "target"}),
        "lgb": files["lgb"][["id", "oof_lgb"]].rename(columns={"oof_lgb": "target"}),
    }
    with pytest.raises(ValueError, match="score='oof' is not among the columns"):
        vote(submissions, blend)
    found = vote(submissions, blend, score="target").to_frame()[1]
    assert_allclose(found[files["lgb"]["id"]], expected[:, 1])


def test_a_trained_combiner_reads_later_labels_as_it_did_before():
    table = pd.DataFrame(
        {"q": [1, 1, 2, 2], "by": list("abab"), "said": ["Yes.", "yes", "eh", "no"]}
    )
    stated = {"classes": ["no", "yes"], "match": "loose", "handle_unknown": "ignore"}
    rule = DawidSkene().fit(
        Ballots.from_table(table, sample="q", member="by", label="said", **stated)
    )
    assert vote(table[::-1], rule).winner.tolist() == ["no", "yes"]
    assert vote(pd.DataFrame({"a": ["No."], "b": ["3.5"]}), rule).winner == ["no"]


@pytest.mark.parametrize(
    "ballots",
    [
        Ballots(out_of_fold(), positive=1, **BY_MEMBER),
        Ballots({"z": np.r_[P, np.nan], "a": np.r_[Q, 0.5]}),
        Ballots.from_table(
            pd.DataFrame(WORDS).assign(day=["mon", "tue"], n=7), sample=["day", "n"]
        ),
    ],
)
def test_to_frame_reads_back(ballots):
    frame = ballots.to_frame()
    ids = [name for name in frame.index.names if name != "member"] or None
    saved = frame.to_csv()
    for again in (
        Ballots(frame),
        *(
            Ballots(read(io.StringIO(saved)), sample=ids)
            for read in (pd.read_csv, pl.read_csv)
        ),
    ):
        assert_allclose(again.scores, ballots.scores)
        assert_array_equal(again.weights, ballots.weights)
        for name in ("members", "classes", "samples"):
            assert getattr(again, name).tolist() == getattr(ballots, name).tolist()


def test_the_default_rules_do_not_warn_of_rejections():
    X = np.c_[P, RNG.rand(200)]
    scores = compare_combiners(bag(None, 4), X, Y, scoring="f1", cv=2).scores
    assert np.isnan(scores["majority"]).all() and scores["sum"].min() > 0.5


def test_rows_of_many_classes_may_be_further_from_one():
    def rows(n_classes):
        return np.full((1, 4, n_classes), 0.97123 / n_classes)

    assert_allclose(vote(rows(10), "sum").support, 0.1)
    with pytest.raises(ValueError, match="scale="):
        vote(rows(2), "sum")


def test_a_true_label_that_nobody_gave_is_told_from_a_misspelt_one():
    answers = Ballots.from_labels([["cat", "dog", "dog"], ["cat", "cat", "dog"]])
    report = member_report(answers, y=["cat", "dog", "fox"])
    assert_allclose(report.to_frame()["score"], [2 / 3, 1 / 3])
    with pytest.raises(ValueError, match="'Dog'"):
        member_report(answers, y=["cat", "dog", "Dog"])


def test_members_must_rank_as_many_samples():
    with pytest.raises(ValueError, match="same number of samples"):
        Ballots.from_rankings([[["a", "b"]], [["b", "a"]] * 3])


def test_a_true_label_without_a_column_of_scores_is_refused():
    scores = np.full((2, 4, 2), 0.5)
    with pytest.raises(ValueError, match="fox"):
        Blend().fit(
            Ballots(scores, classes=["cat", "dog"]), ["cat", "dog", "dog", "fox"]
        )
