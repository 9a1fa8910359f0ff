"""The report on members, against plain loops, peers and published values."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import friedmanchisquare
from sklearn.exceptions import NotFittedError
from sklearn.metrics import cohen_kappa_score, log_loss
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, member_report, vote
from skvote.combiners import Blend
from tests.helpers import bag, committee

RNG = np.random.RandomState(0)
Y = RNG.randint(3, size=90)
LABELS = np.where(RNG.rand(4, 90) < 0.5, Y, RNG.randint(3, size=(4, 90)))
GAPS = RNG.rand(4, 90) < 0.2
WITH_GAPS = Ballots.from_labels(np.ma.array(LABELS, mask=GAPS))


def test_pairwise_measures_against_plain_counts():
    with_y, without_y = member_report(WITH_GAPS, y=Y), member_report(WITH_GAPS)
    for i, j in product(range(4), repeat=2):
        both = ~GAPS[i] & ~GAPS[j]
        a, b = (LABELS[m, both] == Y[both] for m in (i, j))
        alike, unlike = sum(a & b) * sum(~a & ~b), sum(a & ~b) * sum(~a & b)
        for report, measure, expected in [
            (with_y, "disagreement", np.mean(a != b)),
            (with_y, "double_fault", np.mean(~a & ~b)),
            (with_y, "q", (alike - unlike) / (alike + unlike)),
            (with_y, "kappa", cohen_kappa_score(a, b)),
            (without_y, "disagreement", np.mean(LABELS[i, both] != LABELS[j, both])),
            (without_y, "kappa", cohen_kappa_score(LABELS[i, both], LABELS[j, both])),
        ]:
            assert report.pairwise(measure)[i, j] == pytest.approx(expected), measure
    assert with_y.oracle == pytest.approx(((LABELS == Y) & ~GAPS).any(axis=0).mean())


def test_values_published_in_the_tests_of_deslib():
    def report(*rows):
        *labels, y = [list(map(int, row)) for row in rows]
        return member_report(Ballots.from_labels(labels), y=y)

    faults = report("1010000", "1000100", "0000111").pairwise("double_fault")
    assert faults[0, 1] == pytest.approx(3 / 7)
    unrelated = report("0001010000", "1001100011", "0010000111")
    assert unrelated.pairwise("disagreement")[0, 1] == pytest.approx(0.5)
    assert unrelated.pairwise("q")[0, 1] == pytest.approx(0)


def test_kendalls_w_of_the_anxiety_ratings_in_the_manual_of_desctools():
    ratings = ["33345523522615221243", "36462424332333221334", "21443216111233113322"]
    scores = [[list(map(int, rater))] for rater in ratings]
    assert member_report(scores).kendall_w == pytest.approx(0.5396569)


def test_kendalls_w_is_friedmans_statistic_rescaled():
    scores = np.random.RandomState(0).randint(4, size=(6, 20, 5))
    present = np.arange(6)[:, None] != np.arange(20) % 6
    each = [friedmanchisquare(*scores[present[:, i], i].T)[0] for i in range(20)]
    found = member_report(Ballots(scores, weights=present)).kendall_w
    assert found == pytest.approx(np.mean(each) / (5 * 4))


def test_scores_and_drop_one_of_saved_outputs():
    scores, weights = np.random.RandomState(0).dirichlet([1] * 3, (3, 90)), [1, 2, 5]
    ballots = Ballots(dict(zip("abc", scores, strict=True)), weights=weights)
    frame = member_report(ballots, y=Y, scoring="neg_log_loss").to_frame()

    def score(weights):
        return -log_loss(Y, np.average(scores, axis=0, weights=weights))

    assert frame.index.tolist() == list("abc")
    assert_allclose(frame["weight"], np.divide(weights, 8))
    assert_allclose(frame["score"], list(map(score, np.eye(3))))
    without = [score(weights * others) for others in 1 - np.eye(3)]
    assert_allclose(frame["drop_one"], np.subtract(without, score(weights)))


@pytest.mark.parametrize("combiner", ["borda", "blend", "auto", "naive_bayes"])
def test_an_ensemble_counts_under_its_own_combiner(combiner, iris):
    X, y = iris
    tree = DecisionTreeClassifier(max_depth=2, max_features=1)
    model = committee(tree, 4, combiner=combiner, weights=[1, 2, 0, 1]).fit(
        X[::2], y[::2]
    )
    X, y = X[1::2], y[1::2]
    report = member_report(model, X, y)
    assert_allclose(report.score, [member.score(X, y) for member in model.estimators_])
    others = model.weights_ * (1 - np.eye(4))
    counts = [vote(model.ballots(X), model.combiner_, weights=own) for own in others]
    without = [np.mean(election.winner == y) for election in counts]
    assert_allclose(
        report.drop_one, np.subtract(without, model.score(X, y)), atol=1e-12
    )
    assert report.weight[2] == 0


def test_names_stay_text_in_tables_and_plots():
    name = "<b>$\\frac$</b>"
    report = member_report({name: [0.9, 0.2], "b": [0.4, 0.1]}, y=[1, 0])
    report = pickle.loads(pickle.dumps(report))
    assert name in repr(report)
    assert "<b>" not in report._repr_html_()
    for show in ("drop_one", "score", "weight", "double_fault"):
        display = report.plot(show=show)
        display.figure_.canvas.draw()
        assert display.ax_.get_yticklabels()[1].get_text() == "b"
    widths = [bar.get_width() for bar in report.plot().ax_.patches]
    assert widths == [-0.5, 0]


def test_what_is_missing_is_named(iris):
    report = member_report(WITH_GAPS)
    assert list(report.to_frame()) == ["weight"]
    assert report.oracle is None
    with pytest.raises(ValueError, match="needs true labels"):
        report.pairwise("q")
    with pytest.raises(NotFittedError, match="cross_val_ballots"):
        member_report(bag(), *iris)


def test_a_lost_vote_is_no_error():
    perfect = Ballots.from_labels(np.ma.array([Y] * 2, mask=GAPS[:2]))
    assert_allclose(member_report(perfect, y=Y).drop_one, 0)


def test_a_combiner_that_needs_every_member(iris):
    report = member_report(committee(combiner="stacking").fit(*iris), *iris)
    assert "cannot do without" in " ".join(repr(report).split())
    assert report.plot().ax_.get_xlabel() == "accuracy alone"


def test_reported_weights_are_those_in_force(iris):
    tree = DecisionTreeClassifier(max_depth=2, max_features=1)
    model = committee(tree, combiner="selection", weights=[9, 1, 3]).fit(*iris)
    weight = member_report(model, *iris).weight
    mean = np.tensordot(weight, model.ballots(iris[0]).scores, 1)
    assert_allclose(mean, model.predict_proba(iris[0]))
    own = [member.feature_importances_ for member in model.estimators_]
    assert_allclose(weight @ own, model.feature_importances_)


def test_saved_outputs_under_a_trained_combiner():
    outputs, y = (
        {"contrary": [0.9, 0.3] * 50, "sharp": [0.1, 0.8] * 50},
        ["n", "y"] * 50,
    )
    blend = Blend().fit(dict(reversed(outputs.items())), y, positive="y")
    outputs = Ballots(outputs, classes=["n", "y"], positive="y")
    report = member_report(outputs, y=y, combiner=blend).to_frame()
    assert report["weight"].to_dict() == {"sharp": 1, "contrary": 0}
    assert report["drop_one"].to_dict() == {"sharp": -1, "contrary": 0}
    with pytest.raises(NotFittedError):
        member_report(outputs, y=y, combiner="blend")


def test_kappa_when_the_class_indices_just_fit_a_byte():
    y = np.arange(128).repeat(2)
    labels = [y, np.where(y % 4, y, 127)]
    kappa = member_report(Ballots.from_labels(labels)).pairwise("kappa")
    assert_allclose(kappa[0, 1], cohen_kappa_score(*labels))
