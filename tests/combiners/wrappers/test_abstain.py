"""Abstain's promise, in simulations where the true error of any threshold is known."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import skvote
from skvote import Ballots, compare_combiners, vote
from skvote.combiners import Abstain, BestOf, Majority
from skvote.combiners._training.risk import certified_threshold
from skvote.testing import check_combiner
from tests.helpers import (
    Spy,
    bag,
    both_estimators,
    committee,
)

may_fail = pytest.mark.filterwarnings("ignore:Abstain rejects")
LEADS = np.linspace(0, 1, 20_001)[1:]


def ballots_with(lead, winner=1):
    """Return one member's ballots on two classes, on which `winner` has this lead."""
    second = 0.5 + lead * (winner - 0.5)
    return Ballots([np.c_[1 - second, second]])


def draw(rng, n, chance_of_error, leads=LEADS):
    lead = rng.choice(leads, n)
    return ballots_with(lead), (rng.rand(n) > chance_of_error(lead)).astype(int)


def true_error(threshold, chance_of_error, leads=LEADS):
    accepted = leads[leads >= threshold]
    return chance_of_error(accepted).mean() if len(accepted) else 0.0


def too_often(failures, chance):
    """Tell whether so many failures would be a one in a thousand event."""
    return sum(failures) > binom.ppf(0.999, len(failures), chance)


def calibrated(lead):
    return (1 - lead) / 2


def just_too_high(lead):
    return np.full(len(lead), 0.101)


@may_fail
@pytest.mark.parametrize(
    ("chance_of_error", "n", "leads"),
    [
        (calibrated, 1000, LEADS),
        (calibrated, 1000, np.array([0.2, 0.4, 0.6, 0.62, 0.8, 0.95])),
        (calibrated, 60, LEADS),
        (just_too_high, 2000, LEADS),
        (just_too_high, 2000, np.array([1.0])),
        (lambda lead: lead / 4, 1000, LEADS),
    ],
    ids=["calibrated", "tied", "few", "all bad", "all bad and tied", "upside down"],
)
def test_the_promise_holds(chance_of_error, n, leads):
    rng, failures = np.random.RandomState(0), []
    for _ in range(400):
        rule = Abstain(max_error=0.1).fit(*draw(rng, n, chance_of_error, leads))
        failures.append(true_error(rule.threshold_, chance_of_error, leads) > 0.1)
    assert not too_often(failures, 0.1)


@may_fail
@pytest.mark.parametrize("n_wrong", range(74, 83))
def test_with_one_threshold_it_is_the_exact_binomial_test(n_wrong):
    wrong = np.arange(900) < n_wrong
    found = certified_threshold(np.ones(900), wrong, np.ones(100), 0.1, 0.1)
    assert np.isfinite(found) == (n_wrong <= 78)  # P(at most 78) = 0.0988


def test_it_accepts_nearly_as_much_as_a_perfect_threshold():
    rng = np.random.RandomState(0)
    rules = [
        Abstain(max_error=0.1).fit(*draw(rng, 5000, calibrated)) for _ in range(60)
    ]
    accepted = np.array([1 - rule.threshold_ for rule in rules])
    # Accepting the clearest share s gives an error of s / 4.
    assert 0.85 <= accepted.mean() / 0.4 < 1
    assert_allclose([rule.coverage_ for rule in rules], accepted, atol=0.03)


@may_fail
def test_a_rare_class_gets_a_promise_of_its_own():
    rng, chances = np.random.RandomState(0), [lambda lead: (1 - lead) / 10, calibrated]
    failures, overall, kept = [], [], []
    for _ in range(200):
        lead, winner = rng.choice(LEADS, 6000), (rng.rand(6000) < 0.1).astype(int)
        wrong = rng.rand(6000) < np.choose(winner, [f(lead) for f in chances])
        data = ballots_with(lead, winner), winner ^ wrong
        each = Abstain(max_error=0.1, per_class=True).fit(*data).threshold_
        failures.append(max(map(true_error, each, chances)) > 0.1)
        overall.append(
            true_error(Abstain("sum", 0.1).fit(*data).threshold_, calibrated)
        )
        kept.append(1 - each.clip(max=1))
    assert not too_often(failures, 0.1)
    assert min(overall) > 0.2
    assert (np.mean(kept, axis=0) > [0.95, 0.05]).all()


@may_fail
def test_all_classes_share_the_doubt():
    rng, failures = np.random.RandomState(0), []
    winner = np.arange(3000) % 10
    ballots = Ballots.from_labels([winner])
    for _ in range(150):
        y = (winner + (rng.rand(3000) < 0.101)) % 10
        rule = Abstain(max_error=0.1, per_class=True).fit(ballots, y)
        failures.append(np.isfinite(rule.threshold_).any())
    assert not too_often(failures, 0.1)


@may_fail
def test_copies_within_a_group_are_no_new_evidence():
    rng, groups = np.random.RandomState(0), np.arange(200).repeat(10)
    failures = {"told": [], "not told": []}
    for _ in range(200):
        ballots, y = draw(rng, 200, just_too_high)
        for key, given in (("told", groups), ("not told", None)):
            rule = Abstain("sum", 0.1).fit(ballots.take(groups), y[groups], None, given)
            failures[key].append(np.isfinite(rule.threshold_))
    assert not too_often(failures["told"], 0.1)
    assert too_often(failures["not told"], 0.1)


@pytest.mark.parametrize("by", ["sample_weight", "groups"])
def test_heavy_rows_and_large_groups_count_for_more(by):
    wrong = np.arange(8000) % 20 == 0  # 5% of the rows, but 21% of the weight
    ballots, y, size = ballots_with(np.ones(8000)), 1 - wrong, 1 + 4 * wrong
    assert Abstain(max_error=0.1).fit(ballots, y).coverage_ == 1
    rows = np.arange(8000).repeat(size if by == "groups" else 1)
    given = {by: rows if by == "groups" else size / 7}
    with pytest.warns(UserWarning, match="too many were wrong"):
        assert (
            Abstain("sum", 0.1).fit(ballots.take(rows), y[rows], **given).coverage_ == 0
        )


def test_too_few_rows():
    ballots = ballots_with(np.ones(200))
    with pytest.warns(UserWarning, match="had 180 independent rows.* takes 230 even"):
        rule = Abstain().fit(ballots, np.ones(200, dtype=int))
    assert vote(ballots, rule).rejected.all()
    assert (rule.threshold_, rule.coverage_) == (np.inf, 0)


def test_a_class_that_cannot_be_certified_is_named():
    y = np.array(["common"] * 990 + ["rare"] * 10)
    ballots = Ballots.from_labels([y])
    with pytest.warns(UserWarning, match=r"won by \['rare'\]"):
        rule = Abstain(per_class=True).fit(ballots, y)
    assert_array_equal(vote(ballots, rule).rejected, y == "rare")


def test_ties_and_the_inner_rules_rejections_stay_rejected():
    clear = Ballots.from_labels([[0, 1] * 200] * 4)
    doubtful = Ballots.from_labels([[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0]])
    for inner, expected in (("sum", [-1, 0, 0]), (Majority(0.9), [-1, -1, 0])):
        rule = Abstain(inner).fit(clear, [0, 1] * 200)
        assert_array_equal(vote(doubtful, rule).winner, expected)
    assert "Lead: 0, of 1e-09 needed" in vote(doubtful, rule).explain(0)


@both_estimators
def test_the_rows_that_set_the_threshold_train_nothing_else(make):
    class Witness(Abstain):
        def learn(self, evidence):
            self.rows_ = evidence.ballots.features[:, 0]
            self.all_voted_ = evidence.ballots.weights.all()
            super().learn(evidence)

    rows = np.arange(800)
    X, y, groups = np.c_[rows, rows % 2 + rows / 1e4], rows % 2, rows // 2
    model = make(Spy(), combiner=Witness(max_error=0.2)).fit(X, y, groups=groups)
    seen = np.concatenate([member.X_[:, 0] for member in model.estimators_])
    assert (
        len(model.combiner_.rows_) == 100
    )  # one row from each of a quarter of the groups
    assert model.combiner_.all_voted_
    assert not set(seen // 2) & set(model.combiner_.rows_ // 2)


@may_fail
def test_an_inner_combiner_is_not_tested_on_what_it_learnt():
    rng = np.random.RandomState(0)
    memoriser = skvote.combiners.Stacking(KNeighborsClassifier(1))
    scores = rng.dirichlet([1, 1], (3, 900))
    rule = Abstain(memoriser, 0.4).fit(scores, rng.randint(2, size=900))
    assert rule.coverage_ == 0


@both_estimators
@pytest.mark.parametrize("inner", ["sum", "product", "auto"])
def test_in_an_ensemble(make, inner):
    rng = np.random.RandomState(0)
    y = rng.randint(3, size=24_000)
    X = rng.normal(size=(24_000, 3)) + 2 * np.eye(3)[y]
    model = make(combiner=Abstain(inner, 0.1, 0.999))
    predicted = pickle.loads(pickle.dumps(model.fit(X[:16_000], y[:16_000]))).predict(
        X[16_000:]
    )
    accepted = predicted != -1
    assert (predicted != y[16_000:])[accepted].mean() < 0.1
    assert accepted.mean() == pytest.approx(model.combiner_.coverage_, abs=0.04)
    assert accepted.mean() > 0.3


def test_frozen_members_leave_it_every_row(digits):
    X, X_new, y, y_new = digits
    model = committee(
        FrozenEstimator(SVC().fit(X, y)),
        combiner=Abstain("sum", 0.05),
        assume_unseen=True,
    )
    direct = Abstain("sum", 0.05).fit(model.fit(X_new, y_new).ballots(X_new), y_new)
    assert model.combiner_.threshold_ == direct.threshold_ < np.inf


def test_a_precomputed_kernel(digits):
    X, X_new, y, _ = digits
    options = {"combiner": Abstain(max_error=0.1)}
    plain = committee(SVC(kernel="linear"), **options).fit(X, y)
    kernel = committee(SVC(kernel="precomputed"), **options).fit(X @ X.T, y)
    assert_array_equal(kernel.predict(X_new @ X.T), plain.predict(X_new))


def test_only_members_without_a_say_can_be_pruned(digits):
    X, X_new, y, _ = digits
    model = bag(combiner=Abstain(max_error=0.2), weights=[1, 1, 0, 1, 1]).fit(X, y)
    assert_array_equal(model.prune().predict(X_new), model.predict(X_new))
    with pytest.raises(ValueError, match="only for the members that it was trained"):
        model.prune([0, 1, 3])


@may_fail
@pytest.mark.parametrize("per_class", [False, True])
def test_it_keeps_the_contract(per_class):
    check_combiner(Abstain("blend", 0.3, per_class=per_class))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"combiner": Abstain(max_error=1)}, "max_error must be"),
        ({"combiner": Abstain(confidence=90)}, "confidence must be"),
        ({"combiner": Abstain(0.01)}, "combiner must be"),
        ({"combiner": Abstain(per_class="yes")}, "per_class must be"),
        ({"combiner": "abstain"}, r"Write combiner=Abstain\(max_error"),
        ({"combiner": BestOf([Abstain(), "sum"])}, "Put the choice inside"),
        ({"combiner": Abstain(), "weights": "oob"}, "for itself alone"),
    ],
)
def test_bad_settings(options, message, iris):
    with pytest.raises(ValueError, match=message):
        bag(**options).fit(*iris)


def test_out_of_bag_votes_cannot_stand_in(iris):
    with pytest.raises(ValueError, match="use folds instead"):
        compare_combiners(bag(), *iris, combiners=[Abstain()], cv="oob")


@pytest.mark.parametrize(
    "make", [committee, bag, lambda *a, **k: bag(*a, stratify="balanced", **k)]
)
@pytest.mark.parametrize("member", [None, LogisticRegression()])
def test_a_hold_out_that_would_take_many_classes_is_refused(make, member):
    y = np.where(np.arange(1200) % 12, np.arange(1200) % 2, -2 - np.arange(1200))
    X = np.c_[y == 1, np.arange(1200.0)]
    with pytest.raises(ValueError, match="could then never predict"):
        make(member, 2, combiner=Abstain(max_error=0.02)).fit(X, y.astype(str))


@both_estimators
def test_the_largest_group_may_be_among_the_members_rows(make):
    groups = np.arange(3000).clip(max=2000)
    for seed in range(4):
        model = make(combiner=Abstain(max_error=0.05), random_state=seed)
        with pytest.warns(UserWarning, match="had [0-9] independent rows"):
            model.fit(groups[:, None] % 2, groups % 2, groups=groups)


def test_later_changes_do_not_pass_silently(digits):
    X, X_new, y, y_new = digits
    model = bag().fit(X, y)
    abstain = Abstain(max_error=0.1).fit(model.ballots(X_new), y_new)
    model.set_params(combiner=FrozenEstimator(abstain))
    before = model.predict(X_new)
    assert_array_equal(model.set_params(weights=[3] * 5).predict(X_new), before)
    with pytest.warns(UserWarning, match="other weights than in its training"):
        assert (model.set_params(weights=[1, 0, 0, 0, 0]).predict(X_new) == -1).all()
    abstain.set_params(max_error=0.001)
    with pytest.raises(NotFittedError, match="changed since its fit"):
        model.predict(X_new)
