"""Evidence that is not new gets a warning, wherever it comes from."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skvote import CascadeClassifier, VotingCommitteeClassifier, compare_combiners
from skvote.combiners import Abstain, Blend
from tests.helpers import bag, committee

X, y = make_classification(
    600, 6, weights=[0.85], class_sep=1.5, flip_y=0.03, random_state=0
)
TWICE = np.tile(np.arange(600), 2)
OVERSAMPLED = np.r_[
    np.arange(600), np.random.RandomState(0).choice(y.nonzero()[0], 400)
]
FITTED = {"linear": LogisticRegression().fit(X, y), "bayes": GaussianNB().fit(X, y)}


class Saved:
    def fit(self, X, y, groups=None):
        outputs = {name: model.predict_proba(X) for name, model in FITTED.items()}
        return Blend().fit(outputs, y, groups=groups)


@pytest.mark.parametrize(
    ("rows", "where"), [(TWICE, ""), (OVERSAMPLED, "of the class 1 ")]
)
@pytest.mark.parametrize(
    "model",
    [
        bag(combiner=Abstain(max_error=0.3)),
        bag(n_estimators=17, oob_score=True),
        committee(combiner="auto"),
        CascadeClassifier(bag(), risk=0.1),
        Saved(),
    ],
    ids=["abstain", "oob", "committee", "cascade", "saved"],
)
def test_copies(model, rows, where):
    with pytest.warns(UserWarning, match=f"Nearly all rows {where}are copies.*groups="):
        model.fit(X[rows], y[rows])
    model.fit(X, y)
    model.fit(X[rows], y[rows], groups=np.arange(len(rows)))


@pytest.mark.parametrize(
    "form",
    [
        csr_array,
        lambda X: pd.DataFrame(X).add_prefix("x").assign(text="a"),
        lambda X: list(map(str, X)),
    ],
)
def test_copies_in_any_container(form):
    model = committee(DummyClassifier(), combiner="blend").fit(form(X), y)
    with pytest.warns(UserWarning, match="are copies"):
        model.fit(form(X[TWICE]), y[TWICE])


def test_coarse_ballots_and_features_are_no_copies(iris):
    trees = [
        DecisionTreeClassifier(max_depth=d).fit(X[::2], y[::2]) for d in (2, 4, None)
    ]
    for method in ("predict", "predict_proba"):
        outputs = {i: getattr(tree, method)(X[1::2]) for i, tree in enumerate(trees)}
        assert Blend().fit(outputs, y[1::2]).weights_.any()
    assert bag(n_estimators=17, oob_score=True).fit(X > 0, y).oob_score_
    assert bag(combiner="blend").fit(iris[0][:, :1], iris[1]).combiner_.pooled_


def test_a_member_that_has_seen_the_rows():
    models = {"forest": RandomForestClassifier(random_state=0).fit(X, y), **FITTED}
    frozen = [(name, FrozenEstimator(model)) for name, model in models.items()]
    outputs = {name: model.predict_proba(X) for name, model in models.items()}
    uses = [
        lambda: VotingCommitteeClassifier(frozen, combiner="blend").fit(X, y),
        lambda: VotingCommitteeClassifier(frozen, weights="oob").fit(X, y),
        lambda: Blend().fit(outputs, y),
        lambda: compare_combiners(outputs, y=y),
    ]
    for use in uses:
        with pytest.warns(UserWarning, match="flawless.*: 'forest'. If") as caught:
            use()
        assert len(caught) == 1
        with warnings.catch_warnings():
            exec(str(caught[0].message).split("call ")[1].rstrip("."))
            use()


def test_resampled_rows_in_a_comparison():
    rows = np.random.RandomState(0).choice(600, 1200)
    with pytest.warns(UserWarning, match="are copies"):
        compare_combiners(bag(), X[rows], y[rows], combiners=["sum"])


def test_a_forest_with_a_few_errors_in_a_pipeline():
    labels = np.r_[1 - y[0], y[1:]]
    forest = FrozenEstimator(RandomForestClassifier(random_state=0).fit(X, labels))
    members = [
        ("forest", make_pipeline(forest)),
        ("linear", LogisticRegression(class_weight={1: 12})),
    ]
    with pytest.warns(UserWarning, match="flawless.*'forest'"):
        VotingCommitteeClassifier(members, combiner="blend").fit(X, y)
