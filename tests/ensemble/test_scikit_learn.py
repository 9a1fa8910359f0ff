"""Conformance with scikit-learn, and agreement with its own ensembles."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from skvote import (
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
    VotingForestClassifier,
)
from skvote.combiners import BordaCount, Majority, ProductRule
from tests.helpers import FIXED, TRAINED, Spy, bag, both_estimators, committee

SWAPS = {"majority": Majority(fallback="sum")}
MEMBERS = [("nb", GaussianNB()), ("tree", DecisionTreeClassifier(random_state=0))]


def cannot_pass(estimator):
    if isinstance(estimator, VotingCommitteeClassifier):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": "rows are drawn at random"
        for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore")  # the checks provoke warnings on purpose
@parametrize_with_checks(
    [
        # Seeded, since a check spoils one row, which a few bags may all miss.
        VotingEnsembleClassifier(None, 3, combiner=SWAPS.get(c, c), random_state=0)
        for c in FIXED + TRAINED
    ]
    + [
        VotingCommitteeClassifier(MEMBERS, combiner=c, cv=2)
        for c in ["sum", "stv", *TRAINED]
    ]
    + [
        VotingForestClassifier(5, random_state=0),
        VotingCommitteeClassifier(MEMBERS, combiner="blend", warm_start=True),
        VotingCommitteeClassifier.from_grid(MEMBERS[1][1], {"max_depth": [3, None]}),
    ],
    expected_failed_checks=cannot_pass,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", [None, [3, 1, 2, 1, 1]])
def test_a_bag_equals_soft_and_hard_voting_on_its_members(digits, weights):
    X, X_test, y, _ = digits
    model = bag(DecisionTreeClassifier(max_depth=5), weights=weights).fit(X, y)
    frozen = [(str(i), FrozenEstimator(m)) for i, m in enumerate(model.estimators_)]
    soft, hard = (
        VotingClassifier(frozen, voting=v, weights=weights).fit(X, y)
        for v in ("soft", "hard")
    )
    assert_allclose(model.predict_proba(X_test), soft.predict_proba(X_test))
    assert_array_equal(model.predict(X_test), soft.predict(X_test))
    model.set_params(combiner="plurality", response_method="predict")
    assert_array_equal(model.predict(X_test), hard.predict(X_test))
    assert_array_equal(model.predict_proba(X_test).argmax(axis=1), hard.predict(X_test))


@pytest.mark.parametrize(
    ("voting", "options"),
    [("soft", {}), ("hard", {"combiner": "plurality", "response_method": "predict"})],
)
def test_a_committee_equals_voting_classifier(digits, voting, options):
    X, X_test, y, _ = digits
    y, weight = np.array(list("jihgfedcba"))[y], np.arange(len(y)) % 3 + 1
    members = [*MEMBERS, ("gone", "drop"), ("lr", LogisticRegression(max_iter=1000))]
    ours = VotingCommitteeClassifier(members, weights=[1, 2, 9, 1], **options).fit(
        X, y, weight
    )
    peer = VotingClassifier(members, voting=voting, weights=[1, 2, 9, 1]).fit(
        X, y, sample_weight=weight
    )
    assert_array_equal(ours.predict(X_test), peer.predict(X_test))


@both_estimators
def test_model_selection(make, iris):
    pipeline = make_pipeline(StandardScaler(), make(GaussianNB(), combiner="product"))
    step = pipeline.steps[-1][0]
    grid = [
        {f"{step}__combiner": ["stv", BordaCount(), "naive_bayes"]},
        {
            f"{step}__combiner": [ProductRule(), "product"],
            f"{step}__combiner__floor": [1e-9, 0.999],
        },
    ]
    scores = (
        GridSearchCV(pipeline, grid, cv=3).fit(*iris).cv_results_["mean_test_score"]
    )
    assert scores[[0, 1, 2, 3, 5]].min() > 0.9
    assert scores[4] == scores[6] < scores[3]
    assert (
        cross_val_score(CalibratedClassifierCV(pipeline, cv=2), *iris, cv=3).mean()
        > 0.9
    )


@both_estimators
def test_clone_pickle_and_html(make, iris):
    model = make(combiner="stacking").fit(*iris)
    expected = model.predict_proba(iris[0])
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(iris[0]), expected
    )
    assert_array_equal(clone(model).fit(*iris).predict_proba(iris[0]), expected)
    assert not hasattr(model, "decision_function")
    assert "naive_bayes" in estimator_html_repr(
        model.set_params(combiner="naive_bayes")
    )


@both_estimators
def test_fit_parameters_reach_members_with_and_without_routing(make, iris):
    X, y = iris
    plain = make(Spy()).fit(X, y, note=X[:, 0])
    with config_context(enable_metadata_routing=True):
        routed = make(Spy().set_fit_request(note="remark")).fit(X, y, remark=X[:, 0])
        with pytest.raises(Exception, match="note"):
            make(Spy()).fit(X, y, note=X[:, 0])
    for member in plain.estimators_ + routed.estimators_:
        assert_array_equal(member.note_, member.X_[:, 0])


def test_routing_leaves_bags_as_they_are_when_only_a_scaler_asks_for_weights(iris):
    X, y = iris
    weight = 1.0 + y
    expected = bag(make_pipeline(StandardScaler(), Spy())).fit(X, y, weight)
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        routed = bag(
            make_pipeline(scaler, Spy().set_fit_request(sample_weight=False))
        ).fit(X, y, weight)
    for ours, plain in zip(routed.estimators_, expected.estimators_, strict=True):
        assert_array_equal(ours[-1].X_, plain[-1].X_)


def test_weights_and_groups_are_routed_to_the_ensembles(iris):
    groups, weight = np.arange(150) % 10, np.arange(150) % 10 + 1.0
    with config_context(enable_metadata_routing=True):
        models = bag(), committee(Spy().set_fit_request(sample_weight=True))
        bagged, seated = (
            cross_validate(
                model.set_score_request(sample_weight=False),
                *iris,
                cv=GroupKFold(2),
                params={"groups": groups, "sample_weight": weight},
                return_estimator=True,
                return_indices=True,
            )
            for model in models
        )
    train = bagged["indices"]["train"][0]
    direct = bag().fit(iris[0][train], iris[1][train], weight[train], groups[train])
    assert_array_equal(
        bagged["estimator"][0].estimators_samples_, direct.estimators_samples_
    )
    assert_array_equal(seated["estimator"][0].estimators_[0].weight_, weight[train])
