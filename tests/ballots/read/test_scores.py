"""Saved probabilities go in as people keep them, or are refused with the remedy."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import Ballots, vote
from skvote.combiners import (
    NaiveBayes,
    Stacking,
    get_combiner,
)
from tests.helpers import TRAINED, committee

RNG = np.random.RandomState(0)
P, Q = RNG.rand(2, 40)
CLASSES = ["cat", "dog", "fox"]
SCORES = RNG.dirichlet(np.ones(3), (3, 40))
IDS = np.arange(40) * 7 + 100


def frames(kind=pd.DataFrame, **extra):
    return {
        n: kind(extra | dict(zip(CLASSES, s.T, strict=True)))
        for n, s in zip("xyz", SCORES, strict=True)
    }


@pytest.mark.parametrize(
    "outputs",
    [
        [P[:, None], Q[:, None]],
        {"a": P, "b": Q[:, None]},
        {"a": pd.Series(P), "b": pl.Series(Q)},
        {"a": P.tolist(), "b": np.c_[1 - Q, Q]},
        {"a": pd.DataFrame(P), "b": pd.DataFrame(Q)},
    ],
)
def test_one_number_is_the_probability_of_the_second_class(outputs):
    assert_allclose(vote(outputs).support[:, 1], (P + Q) / 2)
    expected = np.where(P + Q > 1, "yes", "no")
    assert_array_equal(vote(outputs, classes=["no", "yes"]).winner, expected)
    assert vote(outputs, Stacking().fit(outputs, expected)).classes.tolist() == [
        "no",
        "yes",
    ]


def test_a_single_column_that_names_the_first_class():
    outputs = {"a": pd.DataFrame({"id": IDS, "ham": P})}
    election = vote(outputs, classes=["ham", "spam"])
    assert_allclose(election.support[:, 0], P)
    assert_array_equal(election.samples, IDS)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: vote([P, Q]), r"vote\({'first': p1"),
        (lambda: Ballots.from_labels([P, Q]), r"probabilities.*vote\({'first': p1"),
        (lambda: vote({"a": P, "b": Q - 0.5}), "'b'.*expit"),
        (lambda: vote({"a": ["cat", "dog"]}), "from_labels"),
        (lambda: vote({"a": P, "b": Q[:9]}), "rows of member 'b'"),
        (lambda: vote({"a": P, "b": SCORES[0]}), "'a' has 1 score columns, for 3"),
        (lambda: vote({"a": P, "b": Q * np.nan}), "member 'b' gave NaN"),
        (lambda: vote({"a": np.ma.masked_less(P, 0.5)}), "member 'a' gave NaN"),
        (lambda: vote({}), "empty"),
        (lambda: vote(pd.DataFrame({"a": P, "b": Q})), r"dict\(frame\).*from_table"),
        (lambda: vote(frames(), classes=["cat", "dog", "fix"]), "'fix'.*'fox'"),
        (
            lambda: vote(frames(), weights={"x": 1, "y": 1, "w": 1}),
            r"missing: \['z'\]; new: \['w'\]",
        ),
        (
            lambda: vote({"a": frames()["x"].iloc[:, ::-1], "b": SCORES[1]}),
            "classes= in the order",
        ),
    ],
)
def test_what_could_be_misread_is_refused(read, message):
    with pytest.raises(ValueError, match=message):
        read()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", IDS),
        ("image", IDS),
        ("file", [f"{i}.png" for i in IDS]),
        ("Id", IDS * 1.0),
    ],
)
def test_an_id_column_is_no_class(kind, name, values):
    outputs = frames(kind, **{name: values})
    with pytest.raises(ValueError, match=f"'{name}' of member 'x'.*classes=\\['cat'"):
        vote(outputs)
    found = vote(outputs, classes=CLASSES).to_frame()
    assert (found.index.name, found.index.tolist()) == (name, list(values))
    assert list(found) == ["winner", "tied", "rejected", *CLASSES]
    assert_allclose(found[CLASSES], SCORES.mean(axis=0))
    outputs["z"] = outputs["z"][::-1]
    with pytest.raises(ValueError, match="rows of member 'z'"):
        vote(outputs, classes=CLASSES)


@pytest.mark.parametrize("values", [np.arange(40) % 2, np.arange(40) % 5])
def test_a_column_of_labels_or_folds_is_no_class(values):
    with pytest.raises(ValueError, match="'target'"):
        vote(frames(target=values))


def test_a_class_may_be_called_id_and_scores_may_be_counts():
    assert vote([pd.DataFrame({"en": [0.2, 1], "id": [0.8, 0]})]).winner.tolist() == [
        "id",
        "en",
    ]
    counts = [pd.DataFrame({"a": [3, 0, 7], "b": [2, 9, 1]})]
    with pytest.warns(UserWarning, match="every column is taken as a class.*classes="):
        assert vote(counts).winner.tolist() == list("aba")
    assert vote(counts, classes=["a", "b"]).winner.tolist() == list("aba")


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_frames_that_went_through_a_csv_file(read):
    outputs = {
        i: read(io.StringIO(pd.DataFrame(s, IDS).to_csv()))
        for i, s in enumerate(SCORES)
    }
    with pytest.raises(ValueError, match=r"column '(Unnamed: 0)?' .*classes="):
        vote(outputs)
    election = vote(outputs, classes=[0, 1, 2])
    assert_array_equal(election.winner, SCORES.sum(axis=0).argmax(axis=1))
    assert_array_equal(election.samples, IDS)
    assert vote(outputs, Stacking().fit(outputs, election.winner)).classes.tolist() == [
        0,
        1,
        2,
    ]


def test_frames_with_no_column_in_common():
    with pytest.warns(UserWarning, match="no column name in common"):
        vote({name: frame.add_prefix(name) for name, frame in frames().items()})


@pytest.mark.parametrize("name", [*TRAINED, "dawid_skene"])
def test_members_are_matched_by_name(name):
    outputs, y = frames(), np.array(CLASSES)[SCORES[0].argmax(axis=1)]
    rule = get_combiner(name).fit(outputs, y)
    backwards = dict(reversed(outputs.items()))
    assert_array_equal(vote(backwards, rule).support, vote(outputs, rule).support)
    assert_array_equal(rule.tally(Ballots(backwards)), rule.tally(Ballots(outputs)))
    backwards["w"] = backwards.pop("z")
    with pytest.raises(ValueError, match=r"missing: \['z'\]; new: \['w'\]"):
        vote(backwards, rule)


def test_names_serve_for_weights_and_explanations():
    by_position = vote(frames(), weights=[1, 2, 3])
    for weights in ({"z": 3, "y": 2, "x": 1}, pd.Series([3, 2, 1], list("zyx"))):
        assert_array_equal(vote(frames(), weights=weights).support, by_position.support)
    said = np.array(CLASSES)[SCORES[:, 0].argmax(axis=1)]
    assert "By member: x {} (0.544), y {} (0.584), z {} (0.614)".format(
        *said
    ) in by_position.explain(0)


def test_an_estimator_passes_on_names_and_ids(iris):
    X = pd.DataFrame(iris[0], index=pd.Index(np.arange(150)[::-1], name="plant"))
    model = committee().fit(X, iris[1])
    assert model.ballots(X).members.tolist() == ["m0", "m1", "m2"]
    assert_array_equal(model.ballots(X).samples, X.index)
    pd.testing.assert_index_equal(model.elect(X).to_frame().index, X.index)


def test_true_labels_are_matched_by_id():
    outputs = {name: frame.set_index(IDS) for name, frame in frames().items()}
    y = pd.Series(np.array(CLASSES)[SCORES[0].argmax(axis=1)], IDS)
    expected = NaiveBayes().fit(outputs, y.to_numpy()).confusion_
    for given in (
        y[::-1],
        pd.concat([y, pd.Series({5: "cat"})]),
        y.reset_index(drop=True),
    ):
        assert_array_equal(NaiveBayes().fit(outputs, given).confusion_, expected)
    some = NaiveBayes().fit(Ballots(outputs).take(slice(1, None)), y[1:].to_numpy())
    assert_array_equal(NaiveBayes().fit(outputs, y[1:]).confusion_, some.confusion_)


def test_unnamed_columns_that_outnumber_the_labels():
    with pytest.warns(UserWarning, match="3 unnamed columns.*classes="):
        NaiveBayes().fit(SCORES, 1 + np.arange(40) % 2)


def test_a_class_with_the_name_of_a_column_of_the_result():
    frame = vote(SCORES, classes=["tied", "won", "lost"]).to_frame()
    assert list(frame)[2:4] == ["rejected", "support_tied"]


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_the_default_name_of_a_column_is_no_class(classes):
    assert_allclose(vote({"a": pd.DataFrame(P)}, classes=classes).support[:, 1], P)
    with pytest.warns(UserWarning, match="'0' of member 'a'.*of 1.*positive="):
        election = vote({"a": pd.DataFrame({"0": P})}, classes=classes)
    assert_allclose(election.support[:, 1], P)


def test_a_series_may_name_the_first_class():
    election = vote({"a": pd.Series(P, name="ham")}, classes=["ham", "spam"])
    assert_allclose(election.support[:, 0], P)


def test_id_columns_with_different_names_are_compared():
    outputs = frames(id=IDS)
    outputs["z"] = outputs["z"].rename(columns={"id": "ID"})
    assert_array_equal(vote(outputs, classes=CLASSES).samples, IDS)
    outputs["z"] = outputs["z"][::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match=r"member 'z'.*'ID'"):
        vote(outputs, classes=CLASSES)


@pytest.mark.parametrize(
    "extra", [{"fold_id": 0}, {"fold_id": np.arange(40) % 5}, {"index": np.arange(40)}]
)
def test_the_column_that_tells_samples_apart_is_the_id(extra):
    outputs = frames(file=IDS.astype(str))
    beside = {n: f.assign(model_id=n, **extra) for n, f in outputs.items()}
    assert_array_equal(vote(beside, classes=CLASSES).samples, IDS.astype(str))
    beside["z"] = outputs["z"][::-1].reset_index(drop=True).assign(**extra)
    with pytest.raises(ValueError, match="rows of member 'z'"):
        vote(beside, classes=CLASSES)


def test_one_members_misspelt_class():
    outputs = frames()
    outputs["z"] = outputs["z"].rename(columns={"dog": "Dog"})
    with pytest.raises(ValueError, match=r"'z'.*'dog'.*'Dog'"):
        vote(outputs, classes=CLASSES)
    with pytest.warns(UserWarning, match="letter case"):
        vote(outputs)


@pytest.mark.parametrize("ids", [{}, {"id": IDS}])
def test_a_true_label_beside_one_probability(ids):
    outputs = {"a": pd.DataFrame(ids | {"y_true": np.arange(40) % 2, "prob": P})}
    with pytest.raises((ValueError, UserWarning), match="classes="):
        vote(outputs)
    with pytest.warns(UserWarning, match="positive="):
        assert_allclose(vote(outputs, classes=[0, 1]).support[:, 1], P)
    assert_allclose(vote(outputs, classes=[0, 1], positive=1).support[:, 1], P)


def test_a_column_of_confidences_is_no_class():
    with pytest.raises(ValueError, match="'confidence'"):
        vote([frames()["x"].assign(confidence=SCORES[0].max(axis=1))])


def test_weights_are_matched_by_id_and_dates_in_any_unit():
    days = np.datetime64("2020-01-01") + np.arange(40)
    outputs = frames(pl.DataFrame, id=days)
    y, weight = np.array(CLASSES)[SCORES[0].argmax(axis=1)], 1 + np.arange(40.0)
    expected = NaiveBayes().fit(outputs, y, weight).confusion_
    backwards = [pd.Series(v, days.astype("M8[ns]"))[::-1] for v in (y, weight)]
    assert_allclose(NaiveBayes().fit(outputs, *backwards).confusion_, expected)


@pytest.mark.parametrize(
    ("ids", "index"), [(IDS, IDS.astype(str)), (np.arange(40)[::-1], None)]
)
def test_an_index_that_may_be_left_over_goes_by_position_with_a_warning(ids, index):
    outputs = [frame.set_index(ids) for frame in frames().values()]
    y = np.array(CLASSES)[SCORES[0].argmax(axis=1)]
    with pytest.warns(UserWarning, match="matched by position"):
        found = NaiveBayes().fit(outputs, pd.Series(y, index)).confusion_
    assert_array_equal(found, NaiveBayes().fit(outputs, y).confusion_)
