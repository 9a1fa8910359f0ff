"""Saved probabilities go in as people keep them, or are refused with the remedy."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import Ballots, vote
from skvote._ballots.read.scales import compare_row_sums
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
    ],
)
def test_one_number_is_the_probability_of_class_one(outputs):
    assert_allclose(vote(outputs).support[:, 1], (P + Q) / 2)
    expected = np.where(P + Q > 1, "yes", "no")
    stated = {"classes": ["no", "yes"], "positive": "yes"}
    assert_array_equal(vote(outputs, **stated).winner, expected)


def test_a_single_column_that_names_the_first_class():
    outputs = {"a": pd.DataFrame({"id": IDS, "ham": P})}
    election = vote(outputs, classes=["ham", "spam"], sample="id")
    assert_allclose(election.support[:, 0], P)
    assert_array_equal(election.samples, IDS)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: vote([list(P), list(Q)]), "{'first': p1"),
        (lambda: Ballots.from_labels([P, Q]), "Probabilities go to Ballots"),
        (lambda: vote({"a": P, "b": Q - 0.5}), "'b'.*logits"),
        (lambda: vote({"a": pd.Series(["0,3", "0,7"])}), "decimal commas"),
        (lambda: vote({"a": P, "b": Q[:9]}), "rows of member 'b'"),
        (lambda: vote({"a": P, "b": SCORES[0]}), "'a' has 1 columns without names"),
        (lambda: vote({"a": np.ma.masked_less(P, 1)}), "no vote at all"),
        (
            lambda: vote(frames(), weights=pd.Series({"X": 1, "Y": 9, "Z": 1})),
            "missing",
        ),
        (lambda: vote({}), "empty"),
        (
            lambda: vote(pd.DataFrame({"a": P, "b": Q})),
            "for name in columns.*from_table",
        ),
        (lambda: vote(frames(), classes=["cat", "dog", "fix"]), "'fox'.*'fix'"),
        (
            lambda: vote(frames(), weights={"x": 1, "y": 1, "w": 1}),
            r"missing: \['z'\]; new: \['w'\]",
        ),
        (
            lambda: vote({"a": frames()["x"].iloc[:, ::-1], "b": SCORES[1]}),
            "classes=, in the order",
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
    with pytest.raises(ValueError, match="sample= names the ids"):
        vote(outputs)
    found = vote(outputs, sample=name).to_frame()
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
    with pytest.raises(ValueError, match="classes="):
        vote(counts)
    assert vote(counts, classes=["a", "b"], scale="counts").winner.tolist() == list(
        "aba"
    )


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_headers_that_a_file_made_text_are_integers_again(read):
    scores = RNG.dirichlet(np.ones(12), (2, 40))
    outputs = [read(io.StringIO(pd.DataFrame(s, IDS).to_csv())) for s in scores]
    election = vote(outputs)
    assert_array_equal(election.samples, IDS)
    assert election.classes.tolist() == list(range(12))
    assert_allclose(election.support, scores.mean(axis=0))
    assert_array_equal(election.samples, IDS)


def test_frames_with_no_column_in_common():
    with pytest.raises(ValueError, match="Rename them"):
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
    index = pd.Index(IDS, name="id")
    outputs = {name: frame.set_index(index) for name, frame in frames().items()}
    y = pd.Series(np.array(CLASSES)[SCORES[0].argmax(axis=1)], index)
    expected = NaiveBayes().fit(outputs, y.to_numpy()).confusion_
    for given in (
        y[::-1],
        dict(y) | {5: "cat"},
        y.reset_index(drop=True),
    ):
        assert_array_equal(NaiveBayes().fit(outputs, given).confusion_, expected)
    some = NaiveBayes().fit(Ballots(outputs).take(slice(1, None)), y[1:].to_numpy())
    assert_array_equal(NaiveBayes().fit(outputs, y[1:]).confusion_, some.confusion_)


def test_unnamed_columns_that_outnumber_the_labels():
    with pytest.raises(ValueError, match=r"3 classes, without names.*classes="):
        NaiveBayes().fit(SCORES, 1 + np.arange(40) % 2)


def test_a_class_with_the_name_of_a_column_of_the_result():
    frame = vote(SCORES, classes=["tied", "won", "lost"]).to_frame()
    assert list(frame)[2:4] == ["rejected", "support_tied"]


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_the_default_name_of_a_column_is_no_class(classes):
    with pytest.raises(ValueError, match="only positive= can say"):
        vote({"a": pd.DataFrame(P)}, classes=classes)


def test_a_series_may_name_the_first_class():
    election = vote({"a": pd.Series(P, name="ham")}, classes=["ham", "spam"])
    assert_allclose(election.support[:, 0], P)


def test_id_columns_with_different_names_are_compared():
    outputs = frames(id=IDS)
    outputs["z"] = outputs["z"].rename(columns={"id": "ID"})
    assert_allclose(Ballots(outputs, classes=CLASSES).scores, SCORES)
    outputs["z"] = outputs["z"][::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match=r"member 'z'.*'ID'"):
        vote(outputs, classes=CLASSES)


def test_one_members_misspelt_class():
    outputs = frames()
    outputs["z"] = outputs["z"].rename(columns={"dog": "Dog"})
    assert_allclose(Ballots(outputs, classes=CLASSES).scores, SCORES)
    with pytest.raises(ValueError, match=r"'Dog', and another has 'dog'"):
        vote(outputs)


def test_a_column_of_confidences_is_no_class():
    with pytest.raises(ValueError, match="'confidence'"):
        vote([frames()["x"].assign(confidence=SCORES[0].max(axis=1))])


def test_weights_are_matched_by_id_and_dates_in_any_unit():
    days = np.datetime64("2020-01-01") + np.arange(40)
    outputs = Ballots(frames(pl.DataFrame, id=days), sample="id")
    y, weight = np.array(CLASSES)[SCORES[0].argmax(axis=1)], 1 + np.arange(40.0)
    expected = NaiveBayes().fit(frames(), y, weight).confusion_
    backwards = [
        pd.Series(v, pd.Index(days.astype("M8[ns]"), name="id"))[::-1]
        for v in (y, weight)
    ]
    assert_allclose(NaiveBayes().fit(outputs, *backwards).confusion_, expected)


@pytest.mark.parametrize(
    ("ids", "index"), [(IDS, IDS.astype(str)), (np.arange(40), RNG.permutation(40))]
)
def test_an_index_that_may_be_left_over_is_refused(ids, index):
    ballots = Ballots(frames(id=ids), sample="id")
    y = pd.Series(np.array(CLASSES)[SCORES[0].argmax(axis=1)], index)
    with pytest.raises(ValueError, match="Give y with its ids"):
        NaiveBayes().fit(ballots, y)


def test_a_list_of_score_columns():
    y = np.array(CLASSES)[SCORES[0].argmax(axis=1)]
    by_name = Ballots(frames(), score=CLASSES[::-1], classes=CLASSES)
    assert_array_equal(by_name.scores, SCORES)
    outputs = [frame.add_prefix("p_").iloc[:, ::-1] for frame in frames().values()]
    stated = {"score": ["p_cat", "p_dog", "p_fox"], "classes": CLASSES}
    assert_array_equal(Ballots(outputs, **stated).scores, SCORES)
    with pytest.raises(ValueError, match="classes="):
        vote(SCORES, Stacking().fit(outputs, y, **stated))


def test_a_masked_row_of_one_member_is_no_vote():
    masked = np.ma.array([[0.9, 0.1], [0.8, 0.2]], mask=[[0, 0], [1, 1]])
    plain = np.array([[0.4, 0.6], [0.3, 0.7]])
    assert_array_equal(Ballots([masked, plain]).weights, [[1, 0], [1, 1]])
    # The same, with the member's rows masked one by one.
    by_row = Ballots({"a": list(masked), "b": plain})
    assert_array_equal(by_row.weights, [[1, 0], [1, 1]])
    assert_allclose(by_row.scores[0, 0], [0.9, 0.1])


@pytest.mark.parametrize("missing", [-999, [-999.0, "NA"]])
def test_a_number_may_mark_missing_scores(missing):
    plain = [[0.4, 0.6], [0.3, 0.7]]
    ballots = Ballots({"a": [[0.9, 0.1], [-999, -999]], "b": plain}, missing=missing)
    assert_array_equal(ballots.weights, [[1, 0], [1, 1]])
    with pytest.raises(ValueError, match="'a', for sample 1 in column 1, has no score"):
        Ballots({"a": [[0.9, 0.1], [1, -999]], "b": plain}, missing=missing)


@pytest.mark.parametrize(
    ("row", "may_be_multilabel"),
    [([0.9, 0.8, 0], True), ([1, 1, 0], True), ([3, 1, 0], False), ([-1, 1, 0], False)],
)
def test_only_scores_from_zero_to_one_suggest_multilabel(row, may_be_multilabel):
    with pytest.raises(ValueError, match="not probabilities or percent") as error:
        vote({"a": np.array([row], float)}, "sum")
    assert ("multilabel" in str(error.value)) == may_be_multilabel


@pytest.mark.parametrize("classes", [[0, 1, 2], ["all", "none", "some"]])
def test_a_series_without_a_name_is_no_class_among_three(classes):
    with pytest.raises(ValueError, match="Name one column after each class"):
        Ballots({"a": pd.Series([1.0, 1.0])}, classes=classes, scale="raw")


@pytest.mark.parametrize("option", [{"scale": "logits"}, {"positive": 1}])
def test_an_option_for_scores_is_not_ignored_on_labels(option):
    outputs = {"a": [-1, 1, 1], "b": [1, 1, -1]}
    assert Ballots(outputs).classes.tolist() == [-1, 1]
    with pytest.raises(ValueError, match="positive and scale are for scores"):
        Ballots(outputs, **option)


@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize(
    ("row", "is_accepted"),
    [
        ([0.2, 0.2, 0.2, 0.2], True),  # four times 0.25, rounded down
        ([0.3, 0.3, 0.3, 0.3], True),  # and up
        ([0.2, 0.2, 0.2, 0.1], False),
        ([0.4, 0.3, 0.3, 0.3], False),
        ([0.6, 0.5, 0, 0], True),  # 0.55 and 0.45
        ([0.6, 0.6, 0, 0], False),  # the zeros were not rounded up
        ([0.4, 0.4, 0, 0], True),  # but they may have been rounded down
        ([0.1] * 6 + [0] * 14, True),
        ([0.1] * 5 + [0] * 15, False),  # half of the sum is too much to lose
        ([0.04] * 15 + [0.06] * 5, True),  # twenty half hundredths short
        ([0.04] * 16 + [0.06] * 3 + [0.07], False),
        ([0.503, 0.507], True),  # without rounding, about a hundredth is allowed
        ([0.503, 0.517], False),
        ([0.5, 0.7, -0.2], False),
    ],
)
def test_a_sum_may_be_off_by_half_a_rounding_step_a_value(row, is_accepted, total):
    check = compare_row_sums(total * np.array([row]))
    assert check.bad_rows.tolist() == ([] if is_accepted else [0])
