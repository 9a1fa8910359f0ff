from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    StratifiedGroupKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingEnsembleClassifier, compare_combiners, cross_val_ballots, vote
from skvote.combiners import Majority, ProductRule
from tests.helpers import TEN, Spy, bag, both_estimators, calls_during, committee

STUMPS = DecisionTreeClassifier(max_depth=2, max_features=1)


@both_estimators
@pytest.mark.parametrize("scoring", [None, "f1_macro", "neg_log_loss", "roc_auc_ovr"])
def test_scores_are_those_of_cross_val_score(make, scoring, iris):
    X, y = iris[0], np.array(list("abc"))[iris[1]]
    model = Pipeline(
        [("scale", StandardScaler()), ("vote", make(STUMPS, 4, tie_break="random"))]
    )
    names = [*TEN, "stacking", "bks"]
    result = compare_combiners(model, X, y, combiners=names, cv=3, scoring=scoring)
    for name in names:
        alone = clone(model).set_params(vote__combiner=name)
        assert_allclose(
            result.scores[name], cross_val_score(alone, X, y, cv=3, scoring=scoring)
        )
    assert result.scores[result.best].mean() == max(
        s.mean() for s in result.scores.values()
    )


def test_groups_fit_parameters_and_jobs(iris):
    options = {
        "cv": GroupKFold(3),
        "groups": np.arange(150) % 7,
        "params": {"sample_weight": iris[1] + 1},
    }
    result = compare_combiners(bag(STUMPS), *iris, n_jobs=2, **options)
    assert list(result.scores) == TEN
    options["params"]["groups"] = options["groups"]
    assert_array_equal(
        result.scores["sum"], cross_val_score(bag(STUMPS), *iris, **options)
    )


def test_members_are_fitted_once_per_fold(iris):
    for names in (None, ["sum", "naive_bayes", "stacking"]):
        run = lambda: compare_combiners(bag(Spy(), 4), *iris, combiners=names)  # noqa: B023, E731
        assert calls_during("n_fits", run) == 5 * 4


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_out_of_bag(wrap, iris):
    groups, names = np.arange(150) // 3, ["borda", "majority", "naive_bayes"]
    result = compare_combiners(
        wrap(bag(STUMPS)), *iris, combiners=names, cv="oob", groups=groups
    )
    for name in names:
        alone = bag(STUMPS, combiner=name, oob_score=True).fit(*iris, groups=groups)
        assert result.scores[name].tolist() == [alone.oob_score_]


@both_estimators
def test_prefit(make, digits):
    X, X_test, y, y_test = digits
    model = make(STUMPS, 6, combiner="naive_bayes").fit(X, y)
    names = ["majority", "borda", "naive_bayes"]
    result = compare_combiners(model, X_test, y_test, combiners=names, cv="prefit")
    for name in names:
        election, row = (
            model.set_params(combiner=name).elect(X_test),
            result.to_frame().loc[name],
        )
        assert row["score"] == model.score(X_test, y_test)
        assert row["error"] == np.mean((election.winner != y_test) & ~election.rejected)
        assert (row["reject"], row["tie"]) == (
            election.rejected.mean(),
            election.tied.mean(),
        )
    assert result.member_score == pytest.approx(
        np.mean([m.score(X_test, y_test) for m in model.estimators_])
    )
    assert result.to_frame().loc["majority", "verdict"] == "worse"


def test_p_values_are_corrected_for_overlap_and_for_all_pairs(digits):
    X, _, y, _ = digits
    names = ["majority", "plurality", "sum"]
    result = compare_combiners(bag(STUMPS), X[:800], y[:800], combiners=names)
    raw = {}
    for a, b in combinations(names, 2):
        t = stats.ttest_rel(result.scores[a], result.scores[b]).statistic
        raw[a, b] = 2 * stats.t.sf(abs(t) * np.sqrt((1 / 5) / (1 / 5 + 1 / 4)), df=4)
    adjusted = 0
    for factor, pair in zip([3, 2, 1], sorted(raw, key=raw.get), strict=True):
        adjusted = max(adjusted, factor * raw[pair])
        if result.best in pair:
            [other] = set(pair) - {result.best}
            assert result.p_values[other] == pytest.approx(adjusted)


def test_one_hot_ballots_are_pointed_out(iris):
    trees = compare_combiners(bag(), *iris)
    assert "min_samples_leaf" in str(trees)
    assert trees.to_frame().loc["borda", "verdict"] in ("best", "within noise")
    assert not compare_combiners(bag(GaussianNB()), *iris).notes


def test_a_scorer_that_cannot_take_rejections_spoils_only_majority(iris):
    X, y = iris[0][50:], iris[1][50:] - 1
    model = bag(KNeighborsClassifier(1), 2, max_features=1)
    with pytest.warns(UndefinedMetricWarning, match="'majority' rejects"):
        compare_combiners(model, X, y, combiners=["majority", "sum"], scoring="f1")
    result = compare_combiners(model, X, y, scoring="f1")  # unasked for: no warning
    assert np.isnan(result.scores["majority"]).any()
    assert_array_equal(
        result.scores["sum"], cross_validate(model, X, y, scoring="f1")["test_score"]
    )


def test_names_stay_text(iris):
    named = {"<script>&": "sum", r"$\nonsense$": ProductRule(0.1)}
    result = compare_combiners(bag(), *iris, combiners=named)
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;&amp;" in result._repr_html_()
    assert all(name in str(result) for name in named)
    result.plot().figure_.canvas.draw()  # mathematics would fail to parse here
    listed = compare_combiners(bag(), *iris, combiners=[Majority(), Majority(0.9)])
    assert list(listed.scores) == ["majority", "Majority(threshold=0.9)"]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_one_progress_bar_counts_folds(n_jobs, iris, capsys):
    compare_combiners(bag(verbose=1), *iris, cv=3, n_jobs=n_jobs)
    bars = capsys.readouterr().err
    assert "3/3" in bars
    assert "Fitting" not in bars


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (BaggingClassifier(), {}, TypeError, "from_ensemble"),
        (bag(), {"cv": "loo"}, ValueError, "'oob' or 'prefit'"),
        (bag(), {"cv": "prefit"}, NotFittedError, "not fitted"),
        (committee(), {"cv": "oob"}, ValueError, "needs a bag"),
        (bag(), {"cv": "oob", "combiners": ["bks"]}, ValueError, "cannot score 'bks'"),
        (bag(), {"combiners": "sum"}, ValueError, "list or dict"),
        (bag(), {"combiners": ["sum", "sum"]}, ValueError, "repeats"),
        (bag(), {"scoring": ["accuracy"]}, ValueError, "one scorer"),
        (
            bag(),
            {"scoring": lambda model, X, y: model.score(X[::-1], y)},
            ValueError,
            "very X",
        ),
    ],
)
def test_bad_comparisons(model, options, error, message, iris):
    with pytest.raises(error, match=message):
        compare_combiners(model, *iris, **options)


@both_estimators
def test_under_routing_groups_reach_splitter_ensemble_and_members(make, iris):
    member = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": [1]}, cv=GroupKFold(2)
    )
    options = {"cv": GroupKFold(2), "params": {"groups": np.arange(150) % 15}}
    with config_context(enable_metadata_routing=True):
        expected = cross_val_score(make(member), *iris, error_score="raise", **options)
        result = compare_combiners(make(member), *iris, **options)
    assert_array_equal(result.scores["sum"], expected)


def test_a_member_whose_rows_lack_a_class_does_not_spoil_the_table(iris):
    X, y = (part[47:] for part in iris)
    result = compare_combiners(
        bag(GaussianNB(), 17), X, y, cv="oob", scoring="neg_log_loss"
    )
    assert np.isfinite([result.member_score, *result.scores["sum"]]).all()


def test_a_fit_that_would_be_passed_over_is_refused(iris):
    class FirstColumn(VotingEnsembleClassifier):
        def fit(self, X, y):
            return super().fit(X[:, :1], y)

    for cv in (3, "oob"):
        with pytest.raises(TypeError, match="would not call the fit of FirstColumn"):
            compare_combiners(Pipeline((("vote", FirstColumn()),)), *iris, cv=cv)


def test_a_number_of_folds_keeps_groups_whole():
    rng = np.random.RandomState(0)
    groups = np.tile(np.arange(40), 10)
    X = rng.normal(size=(40, 5))[groups] + rng.normal(0, 0.01, (400, 5))
    y = rng.randint(2, size=40)[groups]
    direct = compare_combiners(bag(), X, y, combiners=["sum"], groups=groups, cv=5)
    ballots = cross_val_ballots(bag(), X, y, groups=groups, cv=5)
    expected = cross_val_score(
        bag(),
        X,
        y,
        groups=groups,
        cv=StratifiedGroupKFold(5),
        params={"groups": groups},
    )
    assert_allclose(direct.scores["sum"], expected)
    assert abs((vote(ballots).winner == y).mean() - expected.mean()) < 0.02
    assert expected.mean() < 0.75


def test_folds_that_test_on_training_rows_are_refused(iris):
    with pytest.raises(ValueError, match="must not test on rows"):
        compare_combiners(bag(), *iris, cv=[(np.arange(150), np.arange(50))])


def test_groups_may_be_given_as_none(iris):
    model, options = bag(weights="oob"), {"combiners": ["sum"], "cv": 2}
    found = compare_combiners(model, *iris, **options, params={"groups": None})
    expected = compare_combiners(model, *iris, **options)
    assert found.scores["sum"].tolist() == expected.scores["sum"].tolist()
