"""Scorers get their columns sorted, whatever the order of the ballots' classes."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score, log_loss, roc_auc_score, top_k_accuracy_score

from skvote import Ballots, compare_combiners, ensemble_size_curve, member_report
from skvote.combiners import BestOf, EnsembleSelection, Outcome
from skvote.combiners._training.scoring import OutcomeScorer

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
