"""A finished count gets the score that scikit-learn gives its predictions."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score, log_loss, roc_auc_score, top_k_accuracy_score

from skvote import Ballots, compare_combiners, ensemble_size_curve, member_report
from skvote.combiners import BestOf, EnsembleSelection, Outcome
from skvote.combiners._training.scoring import (
    OutcomeScorer,
    resolve_scorer,
    scoring_name,
)

METRICS = {
    "roc_auc": lambda y, p, classes: roc_auc_score(y, p[:, 1]),
    "roc_auc_ovr": lambda y, p, classes: roc_auc_score(y, p, multi_class="ovr"),
    "neg_log_loss": lambda y, p, classes: -log_loss(y, p),
    "top_k_accuracy": lambda y, p, classes: top_k_accuracy_score(y, p),
    "f1_macro": lambda y, p, classes: f1_score(
        y, classes[p.argmax(1)], average="macro"
    ),
}


@pytest.mark.parametrize("scoring", METRICS)
def test_any_order_of_classes_scores_as_the_sorted_one(scoring):
    rng, order = (
        np.random.RandomState(0),
        [1, 0] if scoring == "roc_auc" else [2, 0, 3, 1],
    )
    classes, truth = (
        np.array(list("abcd"))[: len(order)],
        rng.randint(len(order), size=200),
    )
    scores = softmax(np.eye(len(order))[truth] + rng.randn(3, 200, len(order)), axis=2)
    y, shuffled = classes[truth], Ballots(scores[:, :, order], classes=classes[order])
    options = {"y": y, "scoring": scoring}
    found = [
        compare_combiners(shuffled, cv="prefit", combiners=["sum"], **options).scores[
            "sum"
        ][0],
        member_report(shuffled, **options).ensemble_score,
        ensemble_size_curve(shuffled, combiners=["sum"], **options).scores["sum"][-1],
        BestOf(["sum", "min"], scoring).fit(shuffled, y).scores_["sum"],
    ]
    assert found == pytest.approx(
        [METRICS[scoring](y, scores.mean(axis=0), classes)] * 4
    )
    weights = [
        EnsembleSelection(scoring=scoring).fit(ballots, y).weights_.tolist()
        for ballots in (shuffled, Ballots(scores, classes=classes))
    ]
    assert weights[0] == weights[1]


def test_a_scorer_keeps_its_parameters_when_y_lacks_a_class():
    def scaled_loss(model, X, y, cost, factor=1, sample_weight=1):
        weight = cost * sample_weight
        return factor * log_loss(y, model.predict_proba(X), sample_weight=weight)

    support = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1]])
    y = np.array([0, 1])
    params = {"factor": 10, "cost": np.array([1, 3])}
    scorer = OutcomeScorer(scaled_loss, np.arange(3), y, params=params)
    score = scorer.score(Outcome.decided(y, support, np.zeros(2, bool)))
    assert score == pytest.approx(-10 * np.log([0.6, 0.7, 0.7, 0.7]).mean())


SUPPORT = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.1, 0.4, 0.5], [0.5, 0.2, 0.3]])
OUTCOME = Outcome.decided(SUPPORT.argmax(axis=1), SUPPORT, np.zeros(4, bool))


def score_of(scoring, y=(0, 1, 2, 1), rows=None, **options):
    scorer = OutcomeScorer(scoring, np.arange(3), np.array(y), **options)
    return scorer.score(OUTCOME, rows)


@pytest.mark.parametrize("scoring", [None, "f1_micro"])
def test_weights_follow_the_rows_that_are_scored(scoring):
    weight = np.array([1.0, 2, 3, 4])
    assert score_of(scoring, sample_weight=weight) == pytest.approx(6 / 10)
    found = score_of(scoring, rows=np.array([3, 1]), sample_weight=weight)
    assert found == pytest.approx(2 / 6)


def test_a_scorer_gets_the_scored_rows_of_x_and_may_predict_on_no_others():
    X, rows = np.array([[1.0], [2], [4], [8]]), np.array([1, 2])
    assert score_of(lambda m, X, y: m.predict(X) @ X[:, 0], rows=rows, X=X) == 10
    with pytest.raises(ValueError, match="the very X"):
        score_of(lambda m, X, y: m.predict(X[::-1]).sum(), X=X)


@pytest.mark.parametrize(
    ("method", "y"), [("predict", (0, 1, 1, 1)), ("predict_proba", (0, 1, 2, 1))]
)
def test_a_failure_that_other_columns_cannot_cure_is_raised_at_once(method, y):
    calls = []

    def failing(model, X, y, sample_weight=None):
        calls.append(getattr(model, method)(X))
        raise ValueError("its own failure")

    with pytest.raises(ValueError, match="its own failure"):
        score_of(failing, y)
    assert len(calls) == 1


def test_a_scorer_that_takes_no_weights_is_named_as_the_cause():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        score_of(lambda model, X, y: 1, sample_weight=np.ones(4))


@pytest.mark.parametrize(
    ("message", "weight"), [("another", np.ones(4)), ("needs 'sample_weight'", None)]
)
def test_other_type_errors_pass_unchanged(message, weight):
    def failing(model, X, y, **params):
        raise TypeError(message)

    with pytest.raises(TypeError, match=message):
        score_of(failing, sample_weight=weight)


def test_a_class_that_y_lacks_leaves_the_weighted_log_loss_exact():
    found = score_of("neg_log_loss", (0, 2, 2, 0), sample_weight=np.arange(1.0, 5))
    assert found == pytest.approx(np.log([0.6, 0.1, 0.5, 0.5]) @ [0.1, 0.2, 0.3, 0.4])


def test_a_score_that_needs_every_class_is_taken_on_the_classes_of_y():
    def mean_true_support(model, X, y):
        support = model.predict_proba(X)
        if support.shape[1] != len(set(y)):
            raise ValueError("a class has no rows")
        return support[np.arange(len(y)), np.searchsorted(model.classes_, y)].mean()

    expected = np.mean([6 / 7, 1 / 3, 5 / 6, 5 / 8])
    assert score_of(mean_true_support, (0, 2, 2, 0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scoring", "n_rare", "n_blocks"),
    [(None, 2, 20), ("f1", 2, 5), ("f1", 7, 7)],
)
def test_a_scorer_gets_a_block_for_each_row_of_the_rarest_class(
    scoring, n_rare, n_blocks
):
    y = (np.arange(40) < n_rare).astype(int)
    outcome = Outcome.decided(y, np.eye(2)[y], np.zeros(40, bool))
    scores = OutcomeScorer(scoring, np.arange(2), y).block_scores(outcome, None)
    assert len(scores) == n_blocks


def test_scores_are_headed_by_the_scorers_name_if_it_has_one():
    names = [scoring_name(scoring) for scoring in (None, "f1", lambda m, X, y: 1)]
    assert names == ["accuracy", "f1", "score"]
    with pytest.raises(ValueError, match="one scorer"):
        resolve_scorer(["f1", "recall"])


def test_labels_that_are_all_unknown_are_refused():
    with pytest.raises(ValueError, match="None of the labels in y"):
        OutcomeScorer(None, np.array(["a", "b"]), np.array(["x", "y"]))
