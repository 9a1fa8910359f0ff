"""Reading trees by their leaves changes no result."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from skvote import vote
from skvote._members.sources.forest import forest_of
from tests.helpers import (
    FIXED,
    bag,
)


@pytest.mark.parametrize("n_rows", [5, 899])
@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(min_samples_leaf=8),
        ExtraTreeClassifier(),
    ],
)
def test_the_fast_path_for_trees_equals_asking_them(tree, n_rows, digits, monkeypatch):
    X, X_test, y, _ = digits
    X_test, y = X_test[:n_rows], np.array(list("abcdefghij"))[y]
    options = {"weights": [1, 2, 1, 0, 1, 3], "tie_break": "random", "random_state": 0}
    model = bag(tree, 6, max_features=0.5, **options).fit(X, y)
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    scores = [member.predict_proba(X_test[:, columns]) for member, columns in members]
    assert set(model.estimators_[0].predict(X[:, :32])) <= set(y)
    monkeypatch.setattr(type(tree), "predict_proba", None)  # only the shortcut is left
    assert_array_equal(model.ballots(X_test).scores, scores)
    for rule in FIXED:
        expected = vote(scores, rule, classes=model.classes_, **options)
        election = model.set_params(combiner=rule).elect(X_test)
        assert_array_equal(model.predict(X_test), expected.winner)
        assert_array_equal(election.tied, expected.tied)
        assert_allclose(election.support, expected.support, atol=1e-11)
        assert election.explain(3) == expected.explain(3)


@pytest.mark.parametrize("options", [{}, {"max_features": 0.5}])
@pytest.mark.parametrize("leaf", [1, 8])
def test_single_rows_through_packed_trees(options, leaf, digits):
    X, X_test, y, _ = digits
    model = bag(DecisionTreeClassifier(min_samples_leaf=leaf), 30, **options).fit(X, y)
    size = len(pickle.dumps(model))
    rows = X_test[:40].copy()
    rows[::2] = (rows[::2] + X[:20]) / 2  # many values then lie on a threshold
    rows[3, 20:40] = np.nan
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    scores = [member.predict_proba(rows[:, columns]) for member, columns in members]
    alone = [model.ballots(row[None]).scores[:, 0] for row in rows]
    assert_array_equal(np.swapaxes(alone, 0, 1), scores)
    forest = model._record_.members.fast_path_data(forest_of)
    assert forest.packed is not None
    assert len(pickle.dumps(model)) == size
