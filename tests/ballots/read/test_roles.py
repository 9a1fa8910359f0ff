"""Outputs are read as stated; otherwise with certainty, a warning or an error."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from skvote import Ballots, vote
from skvote.combiners import Blend
from tests.helpers import committee

RNG = np.random.RandomState(0)
P, IDS = RNG.rand(30), 100 + 7 * np.arange(30)
SCORES = RNG.dirichlet(np.ones(3), (2, 30))
COLUMNS = [dict(zip("abc", own.T, strict=True)) for own in SCORES]
FRAUD = ["fraud", "ok"]
both_libraries = pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
readers = pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])


def rows_of(columns, rows):
    return {name: np.asarray(values)[rows] for name, values in columns.items()}


@both_libraries
@pytest.mark.parametrize(
    "key",
    [{"id": IDS}, {"id": IDS.astype(str)}, {"day": IDS // 30, "slot": IDS % 30}],
)
def test_rows_are_joined_by_id(kind, key):
    order = RNG.permutation(30)
    frames = [kind(key | COLUMNS[0]), kind(rows_of(key | COLUMNS[1], order))]
    ballots = Ballots(frames, sample=list(key) if len(key) > 1 else "id")
    assert_array_equal(ballots.scores, SCORES)
    found = vote(ballots).to_frame().reset_index()
    assert all(found[name].tolist() == ids.tolist() for name, ids in key.items())
    assert f"matched by {next(iter(key))!r}" in repr(ballots)


@both_libraries
@pytest.mark.parametrize(
    ("rows", "message"),
    [(np.arange(1, 30), "'y' lacks 1 .* 100"), ([*range(30), 1], "'y' has the id 107")],
)
def test_a_missing_or_repeated_id_is_shown(kind, rows, message):
    first, second = ({"id": IDS} | own for own in COLUMNS)
    with pytest.raises(ValueError, match=message):
        Ballots({"x": kind(first), "y": kind(rows_of(second, rows))}, sample="id")


@both_libraries
@pytest.mark.parametrize("name", ["Fraud", "p_fraud", "0"])
def test_a_lone_column_needs_its_class_stated(kind, name):
    outputs = {"x": kind({name: P}), "y": kind({name: P})}
    with pytest.warns(UserWarning, match=r"probability of 'ok'.*positive=") as caught:
        assert_allclose(vote(outputs, classes=FRAUD).support[:, 1], P)
    assert len(caught) == 1
    assert_allclose(vote(outputs, classes=FRAUD, positive="fraud").support[:, 0], P)


def test_positive_is_checked_and_serves_arrays():
    for outputs in ({"x": P}, P[None, :, None]):
        assert_allclose(Ballots(outputs, positive=0).scores[0, :, 0], P)
    with pytest.raises(ValueError, match="one of two classes"):
        Ballots({"x": P}, positive="fraud")
    with pytest.raises(ValueError, match="contradicts"):
        Ballots([pd.DataFrame({"ok": P})], classes=FRAUD, positive="fraud")


@both_libraries
@pytest.mark.parametrize("classes", [["NEG", "POS"], [0, 1]])
def test_a_confidence_in_a_label_is_no_probability_of_a_class(kind, classes):
    frame = kind({"id": IDS, "label": np.where(P > 0.5, "POS", "NEG"), "score": P})
    with pytest.warns(UserWarning, match="from_table"):
        Ballots([frame], classes=classes)


def test_learning_from_inverted_outputs_warns():
    with pytest.warns(UserWarning, match=r"worse than chance.*positive="):
        Blend().fit({"x": P, "y": P**2}, np.where(P > 0.5, "fraud", "ok"))


@both_libraries
def test_submissions(kind):
    first, order = {"ImageId": IDS, "Label": IDS % 10}, RNG.permutation(30)
    with pytest.warns(UserWarning, match="from_labels"):
        vote([kind(first), kind(first)])
    files = [kind(first), kind(rows_of(first, order))]
    election = vote(Ballots.from_labels(files, sample="ImageId"))
    assert_array_equal([election.samples, election.winner], [IDS, IDS % 10])
    assert_array_equal(election.support.max(axis=1), 1)
    with pytest.raises(ValueError, match=r"one column of labels.*sample="):
        Ballots.from_labels(files)


@both_libraries
@pytest.mark.parametrize(
    "values",
    [
        np.r_[IDS[1], IDS[1:]].astype(str),
        IDS + 0.5,
        np.datetime64("2024-01-01", "ns") + np.arange(0, 900, 30),
        IDS % 4,
    ],
    ids=["repeated", "floats", "nanoseconds", "few values"],
)
def test_any_spare_column_shows_misaligned_rows(kind, values):
    first, second = ({"key": values} | own for own in COLUMNS)
    assert_array_equal(
        Ballots([kind(first), kind(second)], classes=[*"abc"]).scores, SCORES
    )
    with pytest.raises(ValueError, match=r"rows of member 1.*sample="):
        Ballots(
            [kind(first), kind(rows_of(second, slice(None, None, -1)))],
            classes=[*"abc"],
        )


def test_ids_that_agree_outweigh_each_members_own_folds():
    def frames(ids):
        folds = np.arange(30) % 5, np.arange(30) // 6
        return [
            pd.DataFrame(c | {"id": ids, "fold": f})
            for c, f in zip(COLUMNS, folds, strict=True)
        ]

    assert_array_equal(Ballots(frames(IDS), classes=[*"abc"]).scores, SCORES)
    with pytest.warns(UserWarning, match=r"'fold' is in another order.*sample="):
        Ballots(frames(np.arange(30)), classes=[*"abc"])


def test_percent_beside_probabilities():
    outputs = [[[0.9, 0.1]], [[0.9, 0.1]], [[45.0, 55.0]]]
    with pytest.warns(UserWarning, match=r"member 2 sum to about 100.*weights="):
        vote(outputs)
    assert (
        vote(outputs, weights=[1, 1, 0.01]).winner == vote(outputs, "borda").winner == 0
    )


def test_valid_frames_are_read_in_silence(iris):
    proba = GaussianNB().fit(*iris).predict_proba(iris[0][50:])
    for scores in (proba, 100 * proba, np.log(proba), proba.round(2)):
        assert_array_equal(
            Ballots([pd.DataFrame(scores, columns=[*"abc"])]).scores[0], scores
        )
    flags = pd.DataFrame({False: [0.2, 0.9], True: [0.8, 0.1]})
    assert vote([flags]).winner.tolist() == [True, False]


@readers
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('1,"0,9","0,1"', "'a' of member 0 has '0,9' in row 0.*decimal"),
        ("1,90%,10%", "'a' of member 0 has '90%' in row 0.*percent"),
        ("1,0.9,0.1\n,,", "Row 1 of member 0 is empty"),
    ],
)
def test_the_cause_and_the_cell_are_named(read, rows, message):
    with pytest.raises(ValueError, match=message):
        Ballots([read(io.StringIO(f"id,a,b\n{rows}\n"))], classes=["a", "b"])


@readers
def test_empty_rows_and_a_written_index_are_skipped(read):
    def table(text):
        return read(io.StringIO(text))

    for ballots in (
        Ballots([table("id,a,b\n7,0.9,0.1\n8,0.2,0.8\n,,\n")], sample="id"),
        Ballots.from_labels([table("id,x\n7,a\n8,b\n,\n")], sample="id"),
        Ballots.from_table(table(",x,y\n7,a,a\n8,b,b\n,,\n")),
        Ballots.from_table(table(",id,x\n0,7,a\n1,8,b\n"), sample="id"),
        Ballots.from_table(
            table("i,m,l\n7,x,a\n8,x,b\n,,\n"), sample="i", member="m", label="l"
        ),
    ):
        assert repr(vote(ballots).to_frame().winner.to_dict()) == "{7: 'a', 8: 'b'}"


@both_libraries
def test_a_rater_with_a_new_label_in_each_row(kind):
    table = kind({"x": ["cat", "dog", "fox"], "y": ["cat"] * 3, "z": ["cat"] * 3})
    assert vote(Ballots.from_table(table)).winner.tolist() == ["cat"] * 3
    wordy = kind({"x": ["a", "b", "one", "two", "six"], "y": [*"ababa"]})
    with pytest.warns(UserWarning, match=r"'x'.*taken as a member.*classes="):
        Ballots.from_table(wordy)


def test_rankings():
    with pytest.raises(ValueError, match=r"is a dict.*sorted"):
        Ballots.from_rankings([{"d1": 0.1, "d2": 0.9}])
    ballots = Ballots.from_rankings([[["a", "b"], []], [[], []]])
    for weights in (None, [1, 2]):
        assert vote(ballots, "borda", weights=weights).winner.tolist() == [
            "a",
            "rejected",
        ]


@both_libraries
def test_spellings_that_look_alike(kind):
    with pytest.warns(UserWarning, match="labels differ only by letter case"):
        Ballots.from_labels([["cat"], ["Cat"], ["CAT"]])
    for item, rater, what in [("q1 ", "bo", "ids"), ("q1", "Ann", "members")]:
        table = kind({"i": ["q1", item], "m": ["ann", rater], "l": ["a", "a"]})
        with pytest.warns(UserWarning, match=f"{what} differ only by letter case"):
            Ballots.from_table(table, sample="i", member="m", label="l")


@pytest.mark.parametrize(("mark", "labels"), [("NA", ["a", "b"]), (-1, [0, 1])])
@pytest.mark.parametrize(
    "read",
    [Ballots.from_labels, lambda c, **o: Ballots.from_table(pl.DataFrame(c), **o)],
)
def test_marks_for_no_vote(mark, labels, read):
    columns = {"x": labels, "y": [mark] * 2, "z": [mark, labels[1]]}
    with pytest.warns(UserWarning, match="missing="):
        read(columns)
    assert vote(read(columns, missing=[mark])).winner.tolist() == labels
    assert len(read(columns, classes=[mark, *labels]).classes) == 3


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_committee_takes_weights_by_name(kind, iris):
    model = committee(weights=kind({"m2": 3, "m0": 1, "m1": 2})).fit(*iris)
    assert model.weights_.tolist() == [1, 2, 3]
    model.set_params(m1="drop", weights=kind({"m2": 5, "m0": 1}))
    assert model.fit(*iris).weights_.tolist() == [1, 5]
    with pytest.raises(ValueError, match=r"missing: \['m0'\]; new: \['m7'\]"):
        model.set_params(weights=kind({"m2": 5, "m7": 1})).fit(*iris)


@pytest.mark.parametrize("seed", range(300))
def test_clean_outputs_in_any_order_are_never_misread_in_silence(seed):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    n_members, n_rows, classes = (
        rng.randint(1, 4),
        pick(3, 8, 40),
        [*"abcd"][: pick(2, 4)],
    )
    scores = rng.dirichlet(np.full(len(classes), pick(0.1, 1)), (n_members, n_rows))
    numbers = rng.permutation(1000)[:n_rows]
    key = pick("id", "ImageId", "file", "when")
    ids = pick(
        numbers,
        numbers / 7,
        numbers.astype(str),
        np.arange(n_rows),
        numbers.astype("M8[ns]"),
    )
    truth = rng.permutation(n_rows) % 2
    extras = {
        "truth": pick(truth, 1.0 * truth),
        "fold": np.arange(n_rows) % 3,
        "run": ["x"] * n_rows,
    }
    extras = {name: values for name, values in extras.items() if rng.rand() < 0.3}
    stated = {"classes": classes} if rng.rand() < 0.6 else {}
    stated |= {"sample": key} if rng.rand() < 0.5 else {}
    shuffles, is_lone = (
        rng.rand() < 0.6,
        len(classes) == 2 and "classes" in stated and rng.rand() < 0.5,
    )
    outputs, orders = {}, []
    for member in rng.permutation(n_members):
        own = dict(zip(classes, scores[member].T, strict=True))
        own = {pick("a", "p_a"): own["a"]} if is_lone else own
        own |= (
            extras | {key: ids} | ({"loss": rng.rand(n_rows)} if seed % 7 == 0 else {})
        )
        orders.append(rng.permutation(n_rows) if shuffles else np.arange(n_rows))
        names = rng.permutation(list(own)).tolist()
        outputs[f"m{member}"] = pick(pd.DataFrame, pl.DataFrame)(
            rows_of({n: own[n] for n in names}, orders[-1])
        )
    stated |= {"positive": "a"} if is_lone and rng.rand() < 0.5 else {}
    is_explicit = {"classes", "sample"} <= stated.keys() and not is_lone
    try:
        with warnings.catch_warnings(action="error"):
            election = vote(Ballots(outputs, **stated))
    except (ValueError, UserWarning):
        assert not is_explicit
        return
    assert election.classes.tolist() == classes
    assert_allclose(election.support, scores.mean(axis=0)[orders[0]], atol=1e-11)


@readers
@pytest.mark.parametrize("cells", [("2.5", "-1"), ("NA", "0.1"), ('"0,9"', '"0,1"')])
def test_true_labels_never_stand_in_for_faulty_scores(read, cells):
    frame = read(io.StringIO("id,target,p\n1,0,{}\n2,1,{}\n".format(*cells)))
    with pytest.raises(ValueError, match="member 0"):
        Ballots([frame], sample="id", classes=[0, 1], positive=1)


def test_a_column_of_truth_that_is_named_after_a_class():
    frame = pd.DataFrame({"fraud": IDS % 2, "oof": P})
    with pytest.warns(UserWarning, match="'fraud'.*whole numbers and 'oof'"):
        Ballots([frame], classes=FRAUD, positive="fraud")


def test_predicted_labels_may_have_equal_counts():
    first = IDS % 2
    second = np.r_[first[1], first[0], first[2:]]
    frames = [
        pd.DataFrame(c | {"pred": p})
        for c, p in zip(COLUMNS, (first, second), strict=True)
    ]
    with pytest.warns(UserWarning, match="'pred' is in another order"):
        assert_array_equal(Ballots(frames, classes=[*"abc"]).scores, SCORES)


def test_unusual_ids_are_joined():
    big = pl.DataFrame({"id": [2**60 + 1, 2**60 + 2, None], "p": [0.1, 0.9, None]})
    assert Ballots([big], sample="id").samples.tolist() == [2**60 + 1, 2**60 + 2]
    times = pd.date_range("2024-01-01", periods=30, tz="Europe/Paris")
    frame = pd.DataFrame({"Unnamed: 0": range(30), "t": times, "p": P})
    ballots = Ballots([frame, pl.from_pandas(frame)[::-1]], sample="t")
    assert_array_equal(ballots.scores[:, :, 1], [P, P])


def test_a_column_that_shares_no_label():
    table = pd.DataFrame({"batch": ["b1"] * 4, "x": [*"abab"], "y": [*"abaa"]})
    with pytest.warns(UserWarning, match="'batch'.*taken as a member"):
        Ballots.from_table(table)
