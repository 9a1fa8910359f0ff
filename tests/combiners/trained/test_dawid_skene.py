import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.naive_bayes import GaussianNB

from skvote import Ballots, vote
from skvote.combiners import DawidSkene
from skvote.combiners._training.panel import Panel
from skvote.testing import check_combiner
from tests.helpers import both_estimators


def simulate(seed, n_items, n_raters=6, attendance=0.7):
    """Return labels with gaps, the truth, and the raters' confusion matrices."""
    rng = np.random.RandomState(seed)
    truth = rng.choice(3, n_items, p=[0.5, 0.3, 0.2])
    skill = np.linspace(0.1, 0.85, n_raters)[:, None, None]
    confusion = skill * np.eye(3) + (1 - skill) * rng.dirichlet(
        np.ones(3), (n_raters, 3)
    )
    labels = (confusion[:, truth].cumsum(axis=2) < rng.rand(n_raters, n_items, 1)).sum(
        axis=2
    )
    return (
        np.where(rng.rand(*labels.shape) < attendance, labels, None),
        truth,
        confusion,
    )


def reference(labels, known, weights, n_rounds, alpha, shrinkage):
    """Dawid and Skene's equations, one vote at a time."""
    items, classes = range(len(known)), range(3)
    votes = [
        [(m, own[i]) for m, own in enumerate(labels) if own[i] is not None]
        for i in items
    ]

    def normalised(i, row):
        row = row if known[i] is None else [t == known[i] for t in classes]
        return [value / sum(row) for value in row]

    belief = [
        normalised(i, [sum(weights[m] for m, v in votes[i] if v == t) for t in classes])
        for i in items
    ]
    for _ in range(n_rounds):
        counts = np.zeros((len(labels), 3, 3))
        for i in items:
            for m, v in votes[i]:
                for t in classes:
                    counts[m, t, v] += belief[i][t]
        overall = (sum(map(np.trace, counts)) + 1) / (counts.sum() + 2)
        for own in counts:
            accuracy = (np.trace(own) + 2 * overall) / (own.sum() + 2)
            for t, v in np.ndindex(3, 3):
                expected = accuracy if t == v else (1 - accuracy) / 2
                own[t, v] += 3 * shrinkage * expected + alpha
        confusion = counts / counts.sum(axis=2, keepdims=True)
        extra = alpha + min(shrinkage, 1)
        priors = (np.sum(belief, axis=0) + extra) / (len(items) + 3 * extra)
        joint = [
            [
                priors[t]
                * np.prod([confusion[m, t, v] ** weights[m] for m, v in votes[i]])
                for t in classes
            ]
            for i in items
        ]
        belief = [normalised(i, joint[i]) for i in items]
    return confusion, priors, np.divide(joint, np.sum(joint, axis=1, keepdims=True))


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("weights", [[1] * 6, [1, 2, 1, 0.5, 1, 3]])
@pytest.mark.parametrize("n_known", [0, 25])
@pytest.mark.parametrize("shrinkage", [0, 1.5])
def test_agrees_with_the_reference(dense, weights, n_known, shrinkage):
    labels, truth, _ = simulate(0, 80, attendance=0.8)
    known = [*truth[:n_known], *[None] * (80 - n_known)]
    ballots = Ballots.from_labels(labels, weights=weights)
    ballots = Ballots(ballots.scores, weights=ballots.weights) if dense else ballots
    rule = DawidSkene(0.1, max_iter=7, tol=0, shrinkage=shrinkage)
    rule.fit(ballots, known if n_known else None)
    confusion, priors, posterior = reference(labels, known, weights, 7, 0.1, shrinkage)
    assert_allclose(rule.confusion_, confusion)
    assert_allclose(rule.priors_, priors)
    if not (shrinkage and n_known):  # where other readings join in
        assert_allclose(vote(ballots, rule).support, posterior)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_raters_confusion_matrices(seed):
    labels, truth, confusion = simulate(seed, 20_000)
    ballots = Ballots.from_labels(labels)
    rule = DawidSkene().fit(ballots)
    assert_allclose(rule.confusion_, confusion, atol=0.04)
    assert_allclose(rule.priors_, [0.5, 0.3, 0.2], atol=0.02)
    ours, plurality = (
        np.mean(vote(ballots, r).winner == truth) for r in (rule, "plurality")
    )
    assert ours > plurality + 0.02


def long_table(labels):
    wide = pd.DataFrame(labels.T, columns=list("uvwxyz")).rename(index="item{}".format)
    return wide.reset_index().melt("index").dropna()


ROLES = {"sample": "index", "member": "variable", "label": "value"}


def test_known_labels_may_be_listed_by_id():
    labels, truth, _ = simulate(0, 50)
    ballots = Ballots.from_table(long_table(labels), **ROLES)
    gold = pd.Series(truth[:9], [f"item{i}" for i in range(9)])
    gold = gold.rename_axis(ROLES["sample"])
    of_all = gold.reindex(ballots.samples)
    assert_array_equal(
        *(DawidSkene().fit(ballots, y).confusion_ for y in (gold, of_all))
    )


def test_a_later_table_may_lack_raters_and_classes_and_add_raters():
    table = long_table(simulate(0, 200)[0])
    rule = DawidSkene().fit(Ballots.from_table(table, **ROLES))
    later = pd.DataFrame({"index": ["new"], "variable": ["y"], "value": [2]})
    joint = rule.priors_ * rule.confusion_[4, :, 2]
    assert_allclose(
        vote(Ballots.from_table(later, **ROLES), rule).support[0], joint / joint.sum()
    )
    joint = rule.priors_ * rule.confusion_.mean(axis=0)[:, 2]
    for new in (
        Ballots.from_table(later.assign(variable="t"), **ROLES),
        Ballots.from_table(pd.DataFrame({"t": [2]})),
    ):
        assert_allclose(vote(new, rule).support[0], joint / joint.sum())


def test_vote_leaves_the_callers_object_unfitted():
    rule = DawidSkene()
    vote(Ballots.from_labels(simulate(0, 50)[0]), rule)
    assert not hasattr(rule, "confusion_")


@both_estimators
def test_it_serves_in_an_ensemble(make, iris):
    check_combiner("dawid_skene")
    assert make(GaussianNB(), combiner="dawid_skene").fit(*iris).score(*iris) > 0.9


def labelling_rules(rng, truth):
    fires = [
        rng.rand(len(truth)) < np.where(truth == m % 4, 0.1, 0.003) for m in range(40)
    ]
    return [np.where(own, m % 4, None) for m, own in enumerate(fires)]


def language_models(rng, truth):
    hard, prose = rng.normal(size=len(truth)), 4 + np.arange(len(truth)) % 30
    wrong = [
        np.where(rng.rand(len(truth)) < 0.1, prose, rng.randint(4, size=len(truth)))
        for _ in range(4)
    ]
    return [
        np.where(rng.normal(size=len(truth)) + hard < 0.7, truth, own) for own in wrong
    ]


def lazy_raters(rng, truth):
    keen = [
        np.where(rng.rand(len(truth)) < 0.7, truth, rng.randint(4, size=len(truth)))
        for _ in range(3)
    ]
    return keen + [np.where(rng.rand(len(truth)) < 0.4, 0, None) for _ in range(5)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("members", "gain"),
    [(labelling_rules, -0.02), (language_models, -0.02), (lazy_raters, 0.1)],
)
def test_it_does_not_collapse(members, gain, seed):
    rng = np.random.RandomState(seed)
    truth = rng.choice(4, 400, p=[0.4, 0.3, 0.2, 0.1])
    ballots = Ballots.from_labels(members(rng, truth))
    rule = DawidSkene().fit(ballots)
    ours, plurality = (
        np.mean(vote(ballots, r).winner == truth) for r in (rule, "plurality")
    )
    assert ours >= plurality + gain
    assert_allclose(rule.confusion_.sum(axis=2), 1)


def judges(seed, n_copies, same=1.0, n_items=1000):
    """Return near copies of a judge who is right 47% of the time, and six at 70%."""
    rng = np.random.RandomState(seed)
    truth = rng.randint(4, size=n_items)

    def judge(accuracy):
        wrong = (truth + rng.randint(1, 4, n_items)) % 4
        return np.where(rng.rand(n_items) < accuracy, truth, wrong)

    model = judge(0.47)
    runs = [
        np.where(rng.rand(n_items) < same, model, judge(0.47)) for _ in range(n_copies)
    ]
    return np.array(runs + [judge(0.7) for _ in range(6)]), truth


@pytest.mark.parametrize(
    ("n_copies", "same", "n_others"), [(4, 1, 6), (4, 0.9, 6), (8, 0.95, 3)]
)
def test_reruns_of_one_model_share_a_vote(n_copies, same, n_others):
    labels, truth = judges(0, n_copies, same)
    labels = labels[: n_copies + n_others]

    def accuracy(labels, rule):
        return np.mean(vote(Ballots.from_labels(labels), rule).winner == truth)

    assert accuracy(labels, DawidSkene(shrinkage=0)) < 0.55
    one_run = accuracy(labels[n_copies - 1 :], "plurality")
    assert accuracy(labels, "dawid_skene") > one_run - 0.02


@pytest.mark.parametrize(("independence", "clear_rows"), [(1, [0]), (1 / 9, [])])
def test_nine_copies_make_no_clearer_a_lead_than_one_vote(independence, clear_rows):
    panel = Panel(np.full(9, independence), say=np.ones(9))
    unanimous = csr_array(np.tile([[1.0, 0.0]], 9))
    _, clear = panel.find_clear_leads(panel.discount_copies(unanimous, 2), 2)
    assert clear.tolist() == clear_rows


def test_a_clear_lead_stays_where_members_err_together():
    rng = np.random.RandomState(0)
    grade, mood = rng.randint(3, size=600), rng.randn(600)
    labels = (grade + 0.6 * mood + 0.6 * rng.randn(15, 600)).round().clip(0, 2)
    ballots = Ballots.from_labels(
        np.where(rng.rand(600) < 0.3, rng.randint(3, size=(15, 600)), labels)
    )
    second, first = np.sort(ballots.votes)[:, -2:].T
    clear = first - second >= 1.7 * np.sqrt(first + second)
    rule = DawidSkene().fit(ballots)
    rule.confusion_ = rule.confusion_[:, ::-1]  # as if the fit had drifted far
    kept = vote(ballots, rule).winner == ballots.votes.argmax(axis=1)
    assert kept[clear].all()
    assert kept[~clear].mean() < 0.8


@pytest.mark.parametrize(
    "says_yes", [[(0.1, 0.9)] * 3 + [(0.98, 0.98)] * 8, [(0.7, 0.98)] * 15]
)
def test_independent_raters_biases_are_undone_against_a_clear_lead(says_yes):
    rng = np.random.RandomState(0)
    truth = rng.randint(2, size=1000)
    ballots = Ballots.from_labels(
        rng.rand(len(says_yes), 1000) < np.array(says_yes)[:, truth]
    )
    assert np.mean(vote(ballots, "plurality").winner == truth) < 0.6
    assert np.mean(vote(ballots, "dawid_skene").winner == truth) > 0.93


def test_a_class_that_was_only_ever_wrong_can_win_later():
    rng = np.random.RandomState(0)
    truth = rng.randint(20, size=430)
    labels = np.where(rng.rand(5, 430) < 0.6, truth, rng.randint(20, size=(5, 430)))
    rule, later = (
        DawidSkene().fit(Ballots.from_labels(labels[:, :30])),
        Ballots.from_labels(labels[:, 30:]),
    )
    ours, plurality = (
        np.mean(vote(later, r).winner == truth[30:]) for r in (rule, "plurality")
    )
    assert ours > plurality - 0.04


def test_known_labels_overrule_a_misled_fit():
    rng = np.random.RandomState(0)
    truth, rumour = rng.randint(3, size=(2, 1000))
    noise = rng.randint(3, size=(6, 1000))
    labels = np.where(rng.rand(6, 1000) < 0.85, [truth] * 2 + [rumour] * 4, noise)
    ballots = Ballots.from_labels(labels)
    assert np.mean(vote(ballots, "dawid_skene").winner == truth) < 0.6
    rule = DawidSkene().fit(ballots, [*truth[:100], *[None] * 900])
    assert np.mean(vote(ballots, rule).winner == truth) > 0.85
    assert rule.weights_[:2].sum() > 0.6


@pytest.mark.parametrize("n_raters", [1, 5])
@pytest.mark.parametrize("n_shared", [0, 3])
def test_votes_that_nobody_checks_stand(n_raters, n_shared):
    answers = np.where(np.arange(200) < 19, "rare", "common")
    table = pd.DataFrame(
        {"index": range(200), "variable": np.arange(200) % n_raters, "value": answers}
    )
    table = pd.concat([table, table.tail(n_shared).assign(variable=99)])
    election = vote(Ballots.from_table(table, **ROLES), "dawid_skene")
    assert_array_equal(election.winner, answers)


def test_exports_that_all_call_their_rater_1():
    table = long_table(simulate(0, 200)[0]).assign(variable=1)
    ballots = Ballots.from_table(table, **ROLES)
    assert_array_equal(
        *(vote(ballots, rule).winner for rule in ("dawid_skene", "plurality"))
    )
