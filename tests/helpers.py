"""Rule lists, random elections and stand-in members."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB

from skvote import VotingCommitteeClassifier, VotingEnsembleClassifier

TEN = [
    "plurality",
    "majority",
    "amendment",
    "runoff",
    "condorcet",
    "pandemonium",
    "sum",
    "product",
    "borda",
    "stv",
]
FIXED = [*TEN, "min", "median", "rrf"]
TRAINED = [
    "naive_bayes",
    "stacking",
    "bks",
    "decision_templates",
    "dempster_shafer",
    "dcs",
    "blend",
    "selection",
    "auto",
]
TIE_BREAKS = ["first", "confidence", "random"]
TWO_BATCHES = 5000  # rows, with few members and classes

ignore_convergence = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning"
)


def bag(estimator=None, n_estimators=5, **params):
    return VotingEnsembleClassifier(
        estimator, n_estimators, **{"random_state": 0, **params}
    )


def committee(estimator=None, n_estimators=3, **params):
    estimator = GaussianNB() if estimator is None else estimator
    members = [(f"m{i}", estimator) for i in range(n_estimators)]
    return VotingCommitteeClassifier(members, **{"random_state": 0, **params})


both_estimators = pytest.mark.parametrize("make", [bag, committee])


def random_election(seed, n_samples=40):
    """Return scores in tenths and whole weights, both full of ties and zeros."""
    rng = np.random.RandomState(seed)
    n_members, n_classes = rng.randint(1, 9), rng.randint(2, 7)
    tenths = rng.choice([0, 0, 0, 1, 2, 3, 3, 6], (n_members, n_samples, n_classes))
    tenths[~tenths.any(axis=2)] = 1  # a row of zeros would be no vote
    weights = [
        np.ones(n_members, dtype=int),
        rng.randint(4, size=n_members),
        rng.randint(4, size=(n_members, n_samples)),
    ][seed % 3]
    weights[0] += weights.sum(axis=0) == 0
    return tenths, weights


class Spy(GaussianNB):
    """Records what it is fitted on, and how many rows it is asked about."""

    n_fits = n_polled = 0

    def fit(self, X, y, sample_weight=None, note=None):
        Spy.n_fits += 1
        self.X_, self.y_, self.weight_, self.note_ = X, y, sample_weight, note
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X):
        Spy.n_polled += len(X)
        return super().predict_proba(X)


def calls_during(counter, run):
    before = getattr(Spy, counter)
    run()
    return getattr(Spy, counter) - before


class Scripted(ClassifierMixin, BaseEstimator):
    """Answers with the rows of `scores` that X's first column numbers."""

    def __init__(self, scores=None):
        self.scores = scores

    def fit(self, X, y):
        self.classes_ = np.arange(self.scores.shape[1])
        return self

    def predict_proba(self, X):
        return self.scores[np.asarray(X)[:, 0].astype(int)]


def scripted_committee(scores, **params):
    """Return a fitted committee that casts these ballots on the X it comes with."""
    X = np.arange(scores.shape[1])[:, None]
    members = [(f"m{i}", Scripted(own)) for i, own in enumerate(scores)]
    model = VotingCommitteeClassifier(members, **params)
    return model.fit(X, X[:, 0] % scores.shape[2]), X


def lightgbm(**params):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(**{"n_estimators": 5, "n_jobs": 1, "verbose": -1, **params})


def xgboost(**params):
    from xgboost import XGBClassifier

    return XGBClassifier(**{"n_estimators": 5, "n_jobs": 1, **params})


def catboost(**params):
    from catboost import CatBoostClassifier

    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(**{"iterations": 5, **quiet, **params})


def raw_table(n_rows, seed=0):
    """Return a table with every kind of column, and labels that two of them decide."""
    rng = np.random.RandomState(seed)
    size, colour = rng.randn(n_rows), rng.choice(["red", "blue", "green"], n_rows)
    y = np.where(size + 1.5 * (colour == "red") > 0.5, "yes", "no")
    table = {
        "size": np.where(rng.rand(n_rows) < 0.05, np.nan, size),
        "colour": np.where(rng.rand(n_rows) < 0.05, None, colour),
        "grade": pd.Categorical(rng.randint(3, size=n_rows)),
        "flag": rng.rand(n_rows) < 0.5,
        "when": pd.to_datetime(rng.randint(10**9, size=n_rows), unit="s"),
        "constant": 1,
        "empty": np.nan,
        "id": [f"{seed}-{i}" for i in range(n_rows)],
    }
    return pd.DataFrame(table), y
