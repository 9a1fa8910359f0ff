"""Outputs are read as stated; otherwise with certainty, or not at all."""

import io
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB

from skvote import Ballots, VotingCommitteeClassifier, vote
from skvote._ballots.parts import Ids
from skvote._ballots.read import align_by_label, align_square_table, cells_by_column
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
    [
        (np.arange(1, 30), "'y' lacks 1 .* 100"),
        ([*range(30), 1], "107 is in several rows of member 'y'"),
    ],
)
def test_a_missing_or_repeated_id_is_shown(kind, rows, message):
    first, second = ({"id": IDS} | own for own in COLUMNS)
    with pytest.raises(ValueError, match=message):
        Ballots({"x": kind(first), "y": kind(rows_of(second, rows))}, sample="id")


@both_libraries
@pytest.mark.parametrize("name", ["prob_0", "p_fraud", "0"])
def test_a_lone_column_needs_its_class_stated(kind, name):
    outputs = {"x": kind({name: P}), "y": kind({name: P})}
    for classes in (FRAUD, [0, 1], None):
        with pytest.raises(ValueError, match="only positive= can say"):
            vote(outputs, classes=classes)
    assert_allclose(vote(outputs, classes=FRAUD, positive="fraud").support[:, 0], P)


def test_positive_is_checked_and_serves_arrays():
    for outputs in ({"x": P}, P[None, :, None]):
        assert_allclose(Ballots(outputs, positive=0).scores[0, :, 0], P)
    with pytest.raises(ValueError, match="one of the classes"):
        Ballots({"x": P}, positive="fraud")
    with pytest.raises(ValueError, match="agree with the column 'ok'"):
        Ballots([pd.DataFrame({"ok": P})], classes=FRAUD, positive="fraud")


@both_libraries
@pytest.mark.parametrize("classes", [["NEG", "POS"], [0, 1]])
def test_a_confidence_in_a_label_is_no_probability_of_a_class(kind, classes):
    frame = kind({"id": IDS, "label": np.where(P > 0.5, "POS", "NEG"), "score": P})
    with pytest.raises(ValueError, match="score="):
        Ballots([frame], classes=classes)


def test_a_trained_combiner_reads_arrays_as_in_its_training():
    outputs, y = {"x": P, "y": P**2}, np.where(P > 0.5, "fraud", "ok")
    with pytest.raises(ValueError, match="only positive= can say"):
        Blend().fit(outputs, y)
    blend = Blend().fit(outputs, y, positive="fraud")
    assert np.mean(vote(outputs, blend).winner == y) > 0.9

    order = ["low", "mid", "high"]
    y = np.array(order)[SCORES[0].argmax(axis=1)]
    blend = Blend().fit([pd.DataFrame(own, columns=order) for own in SCORES], y)
    with pytest.raises(ValueError, match="classes="):
        vote(SCORES, blend)
    assert np.mean(vote(SCORES, blend, classes=order).winner == y) > 0.9


@both_libraries
def test_submissions(kind):
    first, order = {"ImageId": IDS, "Label": IDS % 10}, RNG.permutation(30)
    with pytest.raises(ValueError, match="from_labels"):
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


def test_percent_is_read_and_counts_need_their_scale():
    assert_allclose(
        vote([[[0.9, 0.1]], [[0.9, 0.1]], [[40, 60]]]).support * 3, [[2.2, 0.8]]
    )
    counts = {"small": [[9, 1]], "also": [[9, 1]], "large": [[200, 300]]}
    with pytest.raises(ValueError, match=r"'small'.*\[9.0, 1.0\].*'counts'"):
        vote(counts, "sum")
    assert vote(counts, "borda").winner == [0]
    assert_allclose(vote(counts, "sum", scale="counts").support * 3, [[2.2, 0.8]])
    assert vote(counts, "sum", scale="raw").winner == [1]


def test_logits_get_a_softmax():
    outputs = {"net": np.log(SCORES[0]) + P[:, None], "tree": SCORES[1]}
    for use in (vote, lambda own: Blend().fit(own, IDS % 3)):
        with pytest.raises(ValueError, match=r"'net'.*softmax"):
            use(outputs)
    assert_allclose(Ballots(outputs, scale={"net": "logits"}).scores, SCORES)
    assert_allclose(
        Ballots({"x": np.log(P / (1 - P))}, scale="logits").scores[0, :, 1], P
    )


@pytest.mark.parametrize("blank", [np.nan, 0])
def test_a_whole_row_of_nan_or_zeros_is_no_vote(blank):
    scores = SCORES.copy()
    scores[0, :2] = scores[1, 1] = blank
    election = vote(scores, "product")
    assert_allclose(election.support[0], SCORES[1, 0], rtol=1e-6)
    assert election.rejected.tolist() == [False, True] + [False] * 28


def test_valid_frames_are_read_in_silence(iris):
    proba = GaussianNB().fit(*iris).predict_proba(iris[0])
    for scores in (proba, 100 * proba, proba.round(2)):
        found = Ballots([pd.DataFrame(scores, columns=[*"abc"])])
        assert_allclose(found.scores[0], proba, atol=0.005)
    flags = pd.DataFrame({False: [0.2, 0.9], True: [0.8, 0.1]})
    assert vote([flags]).winner.tolist() == [True, False]


@readers
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('1,"0,9","0,1"', "member 0, for sample 0 in column 'a', has '0,9'.*decimal"),
        ("1,90%,10%", "column 'a', has '90%'.*percent"),
    ],
)
def test_the_cause_and_the_cell_are_named(read, rows, message):
    with pytest.raises(ValueError, match=message):
        Ballots([read(io.StringIO(f"id,a,b\n{rows}\n"))], classes=["a", "b"])


@readers
def test_empty_rows_and_columns_are_skipped(read):
    def table(text):
        return read(io.StringIO(text))

    for ballots in (
        Ballots([table("id,a,b\n7,0.9,0.1\n8,0.2,0.8\n,,\n")], sample="id"),
        Ballots.from_labels([table("id,x\n7,a\n8,b\n,\n")], sample="id"),
        Ballots.from_table(table("id,x,y,\n7,a,a,\n8,b,b,\n,,,\n"), sample="id"),
        Ballots.from_table(
            table("i,m,l\n7,x,a\n8,x,b\n,,\n"), sample="i", member="m", label="l"
        ),
    ):
        assert repr(vote(ballots).to_frame().winner.to_dict()) == "{7: 'a', 8: 'b'}"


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
    with pytest.raises(ValueError, match="differ only by case"):
        Ballots.from_labels([["cat"], ["Cat"], ["CAT"]])
    for item, rater, what in [("q1 ", "bo", "i"), ("q1", "Ann", "m")]:
        table = kind({"i": ["q1", item], "m": ["ann", rater], "l": ["a", "a"]})
        with pytest.raises(ValueError, match=f"column '{what}'.*match="):
            Ballots.from_table(table, sample="i", member="m", label="l")


@pytest.mark.parametrize(
    ("mark", "labels"), [("N/A", ["a", "b"]), ("rejected", ["a", "b"]), (-1, [0, 1])]
)
@pytest.mark.parametrize(
    "read",
    [
        Ballots.from_labels,
        lambda c, **o: Ballots.from_table(pl.DataFrame(c), member=list(c), **o),
    ],
)
def test_marks_for_no_vote(mark, labels, read):
    columns = {"x": labels, "y": [mark] * 2, "z": [mark, labels[1]]}
    with pytest.raises(ValueError, match="missing="):
        read(columns)
    assert vote(read(columns, missing=[mark])).winner.tolist() == labels
    for stated in ({"classes": [mark, *labels]}, {"missing": []}):
        assert len(read(columns, **stated).classes) == 3


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_committee_takes_weights_by_name(kind, iris):
    model = committee(weights=kind({"m2": 3, "m0": 1, "m1": 2})).fit(*iris)
    assert model.weights_.tolist() == [1, 2, 3]
    model.set_params(m1="drop", weights=kind({"m2": 5, "m0": 1}))
    assert model.fit(*iris).weights_.tolist() == [1, 5]
    with pytest.raises(ValueError, match=r"missing: \['m0'\]; new: \['m7'\]"):
        model.set_params(weights=kind({"m2": 5, "m7": 1})).fit(*iris)


@pytest.mark.parametrize("seed", range(200))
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
    outputs, orders, read = {}, [], pick(None, None, pd.read_csv, pl.read_csv)
    for member in rng.permutation(n_members):
        own = dict(zip(classes, scores[member].T, strict=True))
        own = {pick("a", "p_a"): own["a"]} if is_lone else own
        own |= (
            extras | {key: ids} | ({"loss": rng.rand(n_rows)} if seed % 7 == 0 else {})
        )
        orders.append(rng.permutation(n_rows) if shuffles else np.arange(n_rows))
        names = rng.permutation(list(own)).tolist()
        frame = pd.DataFrame(rows_of({n: own[n] for n in names}, orders[-1]))
        if read is not None:
            frame = read(io.BytesIO(frame.to_csv(index=False).encode()))
        else:
            frame = pick(pd.DataFrame, pl.from_pandas, pa.Table.from_pandas)(frame)
        outputs[f"m{member}"] = frame
    stated |= {"positive": "a"} if is_lone and rng.rand() < 0.5 else {}
    is_explicit = {"classes", "sample"} <= stated.keys() and not is_lone
    try:
        election = vote(Ballots(outputs, **stated))
    except ValueError:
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


@pytest.mark.parametrize("classes", [FRAUD, ["oof"]])
def test_the_score_beside_true_labels_must_be_named(classes):
    frames = [pd.DataFrame({"fraud": IDS % 2, "oof": P})]
    with pytest.raises(ValueError, match="score= names it"):
        Ballots(frames, classes=classes)
    assert_allclose(Ballots(frames, score="oof", positive=1).scores[0, :, 1], P)


def test_unusual_ids_are_joined():
    big = pl.DataFrame({"id": [2**60 + 1, 2**60 + 2, None], "p": [0.1, 0.9, None]})
    assert Ballots([big], sample="id", positive=1).samples.tolist() == [
        2**60 + 1,
        2**60 + 2,
    ]
    times = pd.date_range("2024-01-01", periods=30, tz="Europe/Paris")
    frame = pd.DataFrame({"t": times, "p": P})
    ballots = Ballots([frame, pl.from_pandas(frame)[::-1]], sample="t", positive=1)
    assert_array_equal(ballots.scores[:, :, 1], [P, P])


def test_a_column_that_shares_no_label():
    table = pd.DataFrame({"batch": ["b1"] * 4, "x": [*"abab"], "y": [*"abaa"]})
    with pytest.raises(ValueError, match=r"'batch'.*member=\['x', 'y'\]"):
        Ballots.from_table(table)


def test_a_frozen_member_takes_a_pyarrow_table(iris):
    frame = pd.DataFrame(iris[0], columns=[*"abcd"])
    fitted = GaussianNB().fit(frame, iris[1])
    model = VotingCommitteeClassifier([("nb", FrozenEstimator(fitted))], combiner="sum")
    table = pa.Table.from_pandas(frame)
    assert_allclose(
        model.fit(table, iris[1]).predict_proba(table),
        fitted.predict_proba(frame),
        atol=1e-9,
    )


@both_libraries
def test_a_row_without_an_id_is_skipped_only_if_it_is_empty(kind):
    def read(last_score):
        frame = kind({"id": ["p", "q", None], "a": [0.1, 0.7, last_score]})
        return Ballots({"m": frame}, sample="id", classes=["a", "b"])

    assert read(None).samples.tolist() == ["p", "q"]
    with pytest.raises(ValueError, match="Row 2 of member 'm' has no id in 'id'"):
        read(0.5)


@pytest.mark.parametrize(("dtype", "n_bits"), [(np.float32, 24), (np.float64, 53)])
@pytest.mark.parametrize("sign", [1, -1])
def test_float_ids_serve_for_as_long_as_they_are_exact(dtype, n_bits, sign):
    def read(far_id):
        frame = pd.DataFrame({"id": np.array([5, far_id], dtype), "a": [0.1, 0.7]})
        return Ballots({"m": frame}, sample="id", classes=["a", "b"])

    last_exact = sign * (2**n_bits - 1)
    assert read(last_exact).samples.tolist() == [5, last_exact]
    assert read(last_exact).samples.dtype.kind == "i"
    with pytest.raises(ValueError, match="too large to be exact"):
        read(sign * 2**n_bits)  # the next integer rounds to this, too


@both_libraries
def test_a_frame_of_values_goes_by_its_id_column_or_else_by_position(kind):
    ids = Ids(np.array([30, 10, 20]), ("id",))
    with_ids = kind({"id": [10, 30, 40], "y": ["a", "c", "d"]})
    assert list(align_by_label(with_ids, ids, "y")) == ["c", "a", None]
    assert list(align_by_label(kind({"y": list("abc")}), ids, "y")) == list("abc")


def test_an_index_without_a_name_counts_only_if_positions_are_ruled_out():
    ids = Ids(np.array([30, 10, 20]))

    def aligned(index):
        values = pd.Series(list("abcd")[: len(index)], index)
        return list(align_by_label(values, ids, "y"))

    assert aligned([10, 20, 30, 40]) == ["c", "a", "b"]
    assert aligned([10, 30]) == ["b", "a", None]
    assert aligned([0, 1, 2]) == aligned([7, 8, 9]) == ["a", "b", "c"]
    for index in [10, 20, 30], [10, 8, 9]:
        with pytest.raises(ValueError, match="by its index, or by position"):
            aligned(index)


def test_a_square_table_that_names_its_rows_must_name_its_columns():
    rows = {"b": {"b": 0, "a": 5}, "a": pd.Series({"b": 1, "a": 0})}
    for table in rows, pd.DataFrame({"b": [0, 1], "a": [5, 0]}, ["b", "a"]):
        assert_array_equal(
            align_square_table(table, ["a", "b"], "costs"), [[0, 1], [5, 0]]
        )
    with pytest.raises(ValueError, match="must name its columns too"):
        align_square_table(rows | {"a": [0, 1]}, ["a", "b"], "costs")


def test_cells_keep_their_types_and_values():
    assert cells_by_column([[1, "a"], [2.5, "b"]]).tolist() == [[1, 2.5], ["a", "b"]]
    assert cells_by_column(np.ones((2, 3), np.float32)).dtype == np.float32
    times = np.array([["2020-01-02T03:04"]], "datetime64[ns]")
    assert cells_by_column(times).tolist() == [[datetime(2020, 1, 2, 3, 4)]]
    for kind in pd.DataFrame, pl.DataFrame:
        frame = kind({"count": [2**53 + 1], "share": [0.5]})
        assert cells_by_column(frame).tolist() == [[2**53 + 1], [0.5]]
