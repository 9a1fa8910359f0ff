"""Models whose pickles later releases must open.

`python -m tests.stored.models` stores them for a new format. Files that are here
already are never made again. Nothing in them depends on scikit-learn's version.
"""

import pickle
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skvote import VotingCommitteeClassifier, VotingEnsembleClassifier
from skvote._utils.stored import FORMAT
from skvote.combiners import BestOf, Majority

X = np.random.RandomState(0).normal(size=(60, 3)) + np.tile(np.eye(3), (20, 1))
y = np.tile(["a", "b", "c"], 20)


class NearestMean(ClassifierMixin, BaseEstimator):
    def __init__(self, power=2):
        self.power = power

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def decision_function(self, X):
        return -(np.abs(X[:, None] - self.means_) ** self.power).sum(axis=2)


def behaviour(model):
    found = {"winner": model.predict(X), "support": model.predict_proba(X)}
    if hasattr(model, "estimators_samples_"):
        found["samples"] = np.concatenate(model.estimators_samples_)
    return found


def store():
    members = [(f"p{power}", NearestMean(power)) for power in (1, 2, 8)]
    combiners = [
        Majority(0.8, "stv"),
        "naive_bayes",
        "bks",
        "dempster_shafer",
        BestOf(["sum", "decision_templates"]),
    ]
    models = []
    for combiner in combiners:
        options = {"combiner": combiner, "tie_break": "random", "random_state": 0}
        bag = VotingEnsembleClassifier(
            NearestMean(), 4, max_features=2, stratify=True, **options
        )
        models += [
            bag.fit(X, y, 1 + np.arange(60) % 2),
            VotingCommitteeClassifier(members, **options).fit(X, y),
        ]
    with Path(__file__).with_name(f"format-{FORMAT}.pickle").open("xb") as file:
        pickle.dump([(model, behaviour(model)) for model in models], file, protocol=5)


if __name__ == "__main__":
    from tests.stored import models  # so that pickle finds the class by this name

    models.store()
