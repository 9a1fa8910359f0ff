"""Code written for scikit-learn's and imbalanced-learn's ensembles still runs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    recall_score,
)
from sklearn.model_selection import (
    StratifiedKFold,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import estimator_html_repr

from skvote import VotingCommitteeClassifier
from skvote.combiners import Stacking
from tests.helpers import (
    bag,
    committee,
)

MEMBERS = [("nb", GaussianNB()), ("gone", "drop"), ("knn", KNeighborsClassifier())]


@pytest.mark.parametrize("passthrough", [False, True])
def test_stacking_can_match_stacking_classifier(passthrough, iris):
    X, y = iris
    final, folds = LogisticRegression(max_iter=9999, tol=1e-10), StratifiedKFold(5)
    peer = StackingClassifier(MEMBERS, final, cv=folds, passthrough=passthrough).fit(
        X, y
    )
    combiner = Stacking(final, passthrough=passthrough)
    ours = VotingCommitteeClassifier(MEMBERS, combiner=combiner, cv=folds).fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_passthrough_needs_features():
    with pytest.raises(ValueError, match="numeric features"):
        Stacking(passthrough=True).fit([[[1, 0], [0, 1]]], [0, 1])


@pytest.mark.parametrize(("voting", "method"), [("soft", "auto"), ("hard", "predict")])
def test_transform(voting, method, iris):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), np.array(list("zyx"))[iris[1]]
    peer = VotingClassifier(MEMBERS, voting=voting).set_output(transform="pandas")
    ours = VotingCommitteeClassifier(MEMBERS, response_method=method)
    found = ours.set_output(transform="pandas").fit_transform(X, y)
    found.columns = found.columns.str.replace("committee", "")
    pd.testing.assert_frame_equal(found, peer.fit_transform(X, y))


def test_a_bag_is_a_sequence_of_its_members(iris):
    assert bag()
    model = bag().fit(*iris)
    assert (len(model), model[-1], list(model)) == (
        5,
        model.estimators_[4],
        model.estimators_,
    )


def test_feature_importances_go_through_the_column_subsets(iris):
    X, y = iris
    model = bag(max_features=3, bootstrap_features=True, weights=[1, 2, 3, 4, 5]).fit(
        X, y
    )
    expected = np.zeros(4)
    for member, columns, weight in zip(
        model, model.estimators_features_, model.weights, strict=True
    ):
        for column, importance in zip(
            columns, member.feature_importances_, strict=True
        ):
            expected[column] += importance * weight / 15
    assert_allclose(model.feature_importances_, expected)
    forest = RandomForestClassifier(5).fit(X, y)
    recount = VotingCommitteeClassifier.from_ensemble(forest)
    assert_allclose(recount.feature_importances_, forest.feature_importances_)
    assert not hasattr(committee().fit(X, y), "feature_importances_")
    assert not hasattr(bag(), "feature_importances_")
    for selector in (
        RFE(bag(None, 17), n_features_to_select=2),
        SelectFromModel(bag(None, 17)),
    ):
        assert selector.fit(X, y).get_support().tolist() == [False, False, True, True]


def test_a_notebook_shows_the_members():
    html = estimator_html_repr(VotingCommitteeClassifier(MEMBERS))
    assert "sk-parallel-item" in html.split("</style>")[1]
    assert "<label>knn</label>" in html


@pytest.mark.filterwarnings("ignore::FutureWarning")  # from an old imbalanced-learn
def test_undersampling_matches_balanced_bagging():
    X, y = make_classification(12_000, weights=[0.95], n_informative=5, random_state=0)
    ours = bag(None, 30, stratify="undersample").fit(X[:2000], y[:2000])
    peer = BalancedBaggingClassifier(n_estimators=30, random_state=0)
    recalls = [
        recall_score(y[2000:], model.predict(X[2000:]), average=None)
        for model in (ours, peer.fit(X[:2000], y[:2000]))
    ]
    assert_allclose(*recalls, atol=0.04)
    assert np.bincount(y[ours.estimators_samples_[0]]).tolist() == [y[:2000].sum()] * 2


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("soft", "'sum'"),
        ("hard", "'plurality', with response_method='predict'"),
        ("copeland", "'condorcet'"),
        ("irv", "'stv'"),
        ("Borda", "'borda'"),
        (LogisticRegression(), r"Stacking\(LogisticRegression\(\)\)"),
    ],
)
def test_the_error_says_what_to_write(given, advice, iris):
    with pytest.raises(ValueError, match=f"Write combiner={advice}"):
        committee(combiner=given).fit(*iris)


def test_frozen_members_get_their_own_columns_of_a_frame(iris):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), iris[1]
    parts = {"left": ["b", "a"], "right": ["c", "d"]}
    fitted = {name: GaussianNB().fit(X[own], y) for name, own in parts.items()}
    members = [(name, FrozenEstimator(model)) for name, model in fitted.items()]
    model = VotingCommitteeClassifier(
        [*members, ("all", SVC())], combiner="stacking", assume_unseen=True
    )
    expected = [fitted[name].predict_proba(X[own]) for name, own in parts.items()]
    assert_allclose(model.fit(X, y).ballots(X).scores[:2], expected)
    with pytest.raises(ValueError, match="feature names"):
        VotingCommitteeClassifier(members, assume_unseen=True).fit(
            X[["a", "b", "c"]], y
        )


def test_an_arrow_table_with_columns_drawn_twice(iris):
    X, y = iris
    table = pa.table(dict(zip("abcd", X.T, strict=True)))
    model = bag(GaussianNB(), bootstrap_features=True)
    assert_allclose(
        model.fit(table, y).predict_proba(table), model.fit(X, y).predict_proba(X)
    )


def test_two_classes_match_stacking_classifier_at_half_of_c(iris):
    X, y = iris[0][50:], iris[1][50:]
    final, folds = LogisticRegression(tol=1e-10), StratifiedKFold(5)
    peer = StackingClassifier(MEMBERS, final, cv=folds).fit(X, y)
    combiner = Stacking(clone(final).set_params(C=0.5))
    ours = VotingCommitteeClassifier(MEMBERS, combiner=combiner, cv=folds).fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_stacking_makes_as_much_of_margins_as_stacking_classifier(iris):
    members, folds = [*MEMBERS, ("svm", LinearSVC())], StratifiedKFold(5)
    peer = StackingClassifier(members, cv=folds).fit(*iris)
    ours = VotingCommitteeClassifier(members, combiner="stacking", cv=folds).fit(*iris)
    X = iris[0]
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=0.1)


def test_stacking_on_labels_differs_as_the_manual_says(iris):
    peer = StackingClassifier(MEMBERS, stack_method="predict").fit(*iris)
    ours = VotingCommitteeClassifier(
        MEMBERS, combiner="stacking", response_method="predict"
    )
    assert peer.final_estimator_.n_features_in_ == 2
    assert ours.fit(*iris).combiner_.estimator_.n_features_in_ == 2 * 3
