"""Each step of Dawid-Skene, against plain references and hand-worked examples.

`labels` has a row per member and a column per sample, with -1 for no vote.
"""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.metrics import cohen_kappa_score

from skvote import Ballots, vote
from skvote.combiners import DawidSkene
from skvote.combiners._trained.dawid_skene import _CandidateModel
from skvote.combiners._training import agreement, em_steps
from skvote.combiners._training.panel import Panel, totals_by_class


def raters(accuracies, n_samples, attendance=1.0, seed=0):
    """Return the labels of independent raters of three classes, and the truth."""
    rng = np.random.RandomState(seed)
    truth, shape = rng.randint(3, size=n_samples), (len(accuracies), n_samples)
    wrong = (truth + rng.randint(1, 3, shape)) % 3
    labels = np.where(rng.rand(*shape) < np.c_[accuracies], truth, wrong)
    return np.where(rng.rand(*shape) < attendance, labels, -1), truth


def or_none(labels):
    return np.where(np.asarray(labels) < 0, None, labels)


def ballots_of(labels):
    return Ballots.from_labels(or_none(labels), classes=[0, 1, 2])


def matrix_of(labels):
    return csr_array(np.hstack([np.eye(4)[own, :3] for own in labels]))


def votes_of(labels, known=None):
    n_samples = np.shape(labels)[1]
    known = np.full(n_samples, -1) if known is None else known
    return em_steps.SparseVotes.from_ballots(
        ballots_of(labels), known, np.ones((n_samples, 1)), mark_single_class=True
    )


def shares(values):
    return values / np.sum(values, axis=-1, keepdims=True)


def vote_counts(labels, factors=None):
    factors = np.ones(len(labels)) if factors is None else factors
    return np.transpose([factors @ (labels == c) for c in range(3)])


def has_clear_lead(totals):
    """Apply the sign test to the two highest totals."""
    second, first = np.sort(totals)[:, -2:].T
    return (first > second) & (first - second >= 1.5 * np.sqrt(first + second))


def m_step(labels, belief, shrinkage):
    """Count the votes by true class, and add made-up ones at the member's accuracy."""
    counts = np.array([belief.T @ np.eye(4)[own, :3] for own in labels])
    overall = (sum(map(np.trace, counts)) + 1) / (counts.sum() + 2)
    for own in counts:
        accuracy = (np.trace(own) + 2 * overall) / (own.sum() + 2)
        own += 3 * shrinkage * np.where(np.eye(3), accuracy, (1 - accuracy) / 2)
    return shares(counts + 1e-6), shares(belief.sum(axis=0) + min(shrinkage, 1) + 1e-6)


def e_step(labels, confusion, priors, exponents):
    """Apply Bayes' rule, one member at a time."""
    joint = np.ones((labels.shape[1], 3)) * priors
    for own, chances, exponent in zip(labels, confusion, exponents, strict=True):
        joint[own >= 0] *= chances.T[own[own >= 0]] ** exponent
    return shares(joint)


def beliefs_by_round(labels, start, is_held, n_rounds, shrinkage=1, exponents=None):
    exponents = np.ones(len(labels)) if exponents is None else exponents
    beliefs = [start]
    for _ in range(n_rounds - 1):
        free = e_step(labels, *m_step(labels, beliefs[-1], shrinkage), exponents)
        beliefs.append(np.where(np.c_[is_held], start, free))
    return beliefs


# The fit as a whole


@pytest.mark.parametrize(("tol", "max_iter"), [(1e-2, 99), (1e-4, 99), (1e-4, 3)])
def test_em_stops_once_no_posterior_moves_or_the_rounds_run_out(tol, max_iter):
    labels, _ = raters([0.6, 0.7, 0.8, 0.7, 0.6], 80)
    beliefs = beliefs_by_round(labels, shares(vote_counts(labels)), [False] * 80, 99)
    moves = np.abs(np.diff(beliefs, axis=0)).max(axis=(1, 2))
    n_rounds = min(2 + np.flatnonzero(moves <= tol)[0], max_iter)
    rule = DawidSkene(tol=tol, max_iter=max_iter).fit(ballots_of(labels))
    assert rule.n_iter_ == n_rounds
    assert_allclose(rule.confusion_, m_step(labels, beliefs[n_rounds - 1], 1)[0])


@pytest.mark.parametrize("shrinkage", [0, 1])
def test_a_sample_weight_repeats_its_row_and_an_empty_row_counts_for_nothing(shrinkage):
    labels, _ = raters([0.6, 0.7, 0.8, 0.7, 0.6], 80)
    repeats = np.arange(80) % 4
    rule = DawidSkene(max_iter=5, tol=0, shrinkage=shrinkage)
    rule.fit(ballots_of(labels.repeat(repeats, axis=1)))
    confusion, priors = rule.confusion_, rule.priors_
    rule.fit(ballots_of(np.c_[labels, [-1] * 5]), sample_weight=[*repeats, 50])
    assert_allclose(rule.confusion_, confusion)
    assert_allclose(rule.priors_, priors)


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [1, 1]])
def test_bad_sample_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        DawidSkene().fit(ballots_of([[0, 1, 2]] * 2), sample_weight=weights)


def test_labels_that_are_all_unknown_change_nothing():
    ballots = ballots_of(raters([0.7] * 4, 30)[0])
    fits = [DawidSkene(max_iter=3).fit(ballots, y) for y in (None, [None] * 30)]
    assert_array_equal(*(vote(ballots, fit).support for fit in fits))


def test_the_confusion_matrices_and_the_posterior_must_fit_in_memory():
    ballots = Ballots.from_labels([np.arange(512)] * 3)  # 6 MiB and 2 MiB
    with config_context(working_memory=7), pytest.raises(ValueError, match=" 8 MiB"):
        DawidSkene().fit(ballots)


@pytest.mark.parametrize("shrinkage", [0, 1])
def test_the_fit_holds_an_unchecked_lone_vote_unless_it_is_the_original(shrinkage):
    labels = np.full((5, 66), -1)
    labels[:4, :60] = raters([0.7] * 4, 60)[0]
    labels[4, 60:] = [0, 0, 0, 1, 1, 2]
    is_held = (np.arange(66) >= 60) & (shrinkage > 0)
    start = shares(vote_counts(labels))
    belief = beliefs_by_round(labels, start, is_held, 4, shrinkage)[-1]
    rule = DawidSkene(max_iter=4, tol=0, shrinkage=shrinkage).fit(ballots_of(labels))
    assert_allclose(rule.confusion_, m_step(labels, belief, shrinkage)[0])


def test_samples_with_only_labelling_rules_keep_their_shares_in_the_fit():
    labels = np.array([[0] * 30 + [-1] * 10, [-1] * 20 + [1] * 20])
    rule = DawidSkene(alpha=1e-12).fit(ballots_of(labels))
    assert_allclose(rule.priors_, np.array([25 + 1, 15 + 1, 0 + 1]) / 43)


def test_the_fit_holds_clear_leads_where_members_err_together():
    labels, _ = raters([0.85] * 9, 150)
    labels[:, :50] = raters([1 / 3] * 9, 50, seed=1)[0]  # too hard for everyone
    counts = vote_counts(labels)
    is_clear = has_clear_lead(counts)
    start = np.where(np.c_[is_clear], np.eye(3)[counts.argmax(axis=1)], shares(counts))
    belief = beliefs_by_round(labels, start, is_clear, 4)[-1]
    rule = DawidSkene(max_iter=4, tol=0).fit(ballots_of(labels))
    assert_allclose(rule.confusion_, m_step(labels, belief, 1)[0])


def test_known_labels_mix_four_models_by_their_cross_validated_scores():
    labels, truth = raters([0.5, 0.65, 0.7, 0.8, 0.7, 0.6], 120)
    labels = labels[[0, 0, 1, 2, 3, 4, 5]]
    is_known = np.arange(120) < 40
    rule = DawidSkene(max_iter=4, tol=0)
    rule.fit(ballots_of(labels), np.where(is_known, truth, None))
    shared, in_full = rule._panel_.independence, np.ones(7)
    assert_allclose(shared, [0.5, 0.5, 1, 1, 1, 1, 1], atol=0.02)
    gold = np.eye(3)[truth] * np.c_[is_known]

    # The copies err together, so the main model keeps clear leads.
    totals = vote_counts(labels, shared)
    is_clear, leader = has_clear_lead(totals), totals.argmax(axis=1)

    def fitted(shrinkage, exponents, is_main):
        start = shares(vote_counts(labels, exponents))
        if is_main:
            start[is_clear] = np.eye(3)[leader[is_clear]]
        start[is_known] = gold[is_known]
        is_held = is_known | (is_clear & is_main)
        return beliefs_by_round(labels, start, is_held, 4, shrinkage, exponents)[-1]

    def predict(belief, shrinkage, exponents, is_main):
        confusion, priors = m_step(labels, belief, shrinkage)
        support = e_step(labels, confusion, priors if is_main else 1, exponents)
        is_restored = is_main & is_clear & (support.argmax(axis=1) != leader)
        return np.where(np.c_[is_restored], shares(totals), support)

    def n_correct(belief, *settings):
        for fold in range(5):
            is_tested = is_known & (np.arange(120) % 5 == fold)
            guess = predict(belief * np.c_[~is_tested], *settings).argmax(axis=1)
            yield np.sum((guess == truth)[is_tested])

    models = [
        (fitted(1, shared, is_main=True), 1, shared, True),
        (fitted(1e6, in_full, is_main=False), 1e6, in_full, False),
        (gold, 1e6, shared, False),
        (gold, 1, shared, False),
    ]
    scores = np.array([sum(n_correct(*model)) for model in models])
    assert len(set(scores)) > 1
    parts = shares(np.exp(0.3 * scores) * [1, 40 / 90, 40 / 90, 40 / 90])
    expected = np.average([predict(*model) for model in models], 0, parts)
    assert_allclose(vote(ballots_of(labels), rule).support, expected)

    trust = em_steps.log_odds_weights(
        votes_of(labels, np.where(is_known, truth, -1)), models[0][0]
    )
    assert_allclose(rule.weights_, shares(trust * shared))


def test_the_models_are_scored_with_sample_weights_of_mean_one():
    labels = np.tile(np.arange(30) % 3, (3, 1))
    known = np.r_[1, 2, labels[0, 2:]]  # the members miss the first two
    weights = np.c_[[4.0, 3.0] + [2.0] * 28]
    votes = votes_of(labels, known)._replace(sample_weight=weights)
    rule = DawidSkene()
    for model in rule._simpler_models(
        _CandidateModel(votes, np.eye(3)[known], 1), votes
    ):
        assert rule._count_correct(model, is_main=False) == pytest.approx(30 * 56 / 63)


# Later ballots


def test_members_are_matched_by_position_unless_both_sides_name_them():
    labels, _ = raters([0.5, 0.7, 0.9], 40)
    plain = ballots_of(labels)
    named = Ballots.from_table(pd.DataFrame(labels.T, columns=list("cab")))
    expected = vote(plain, DawidSkene(max_iter=3)).support
    for first, later in [(plain, named), (named, plain)]:
        rule = DawidSkene(max_iter=3).fit(first)
        assert_allclose(vote(later, rule).support, expected)
        with pytest.raises(ValueError, match="members"):
            vote(ballots_of(labels[:2]), rule)


def test_only_a_table_may_lack_named_members():
    labels, _ = raters([0.5, 0.7, 0.9], 40)
    scores = dict(zip("abc", np.eye(3)[labels], strict=True))
    rule = DawidSkene(max_iter=3).fit(scores)
    del scores["b"]
    with pytest.raises(ValueError, match="members"):
        vote(scores, rule)


# The steps of EM


def test_a_labelling_rule_is_judged_by_the_classes_that_it_speaks_up_for():
    truth = np.repeat([0, 1, 2], [7, 3, 3])
    labels = [truth, [1] + [-1] * 6 + [1] * 3 + [-1] * 3]
    confusion, priors = em_steps.estimate_parameters(
        votes_of(labels), np.eye(3)[truth], shrinkage=2, alpha=0
    )
    assert_allclose(priors, [1 / 2, 1 / 4, 1 / 4])
    # 16 of the 17 votes are right, which smooths to 17 in 19. At that accuracy, a vote
    # for class 1 comes from the three classes as 2 : 17 : 1. So do the 6 made-up ones.
    rates = np.array([1 + 0.6, 3 + 5.1, 0 + 0.3]) / priors
    chance = 17 / 19 * rates / rates[1]
    assert_allclose(confusion[1], np.c_[(1 - chance) / 2, chance, (1 - chance) / 2])


def test_dispersion_is_the_observed_over_the_multinomial_variance():
    rng = np.random.RandomState(0)
    labels, _ = raters([0.7] * 4, 30, attendance=0.8)
    belief, confusion = rng.dirichlet([1] * 3, 30), rng.dirichlet([1] * 3, (4, 3))
    observed = expected = 0
    for cast, true in zip(labels.T, belief.argmax(axis=1), strict=True):
        chances = confusion[cast >= 0, true]
        counts = np.bincount(cast[cast >= 0], minlength=3)
        observed += np.linalg.norm(counts - chances.sum(axis=0)) ** 2
        expected += sum(1 - own @ own for own in chances)
    ratio = em_steps.dispersion(votes_of(labels), belief, confusion)
    assert ratio == pytest.approx(observed / expected)


def test_members_who_never_err_show_no_dispersion():
    votes, never_wrong = votes_of([[0, 1, 2]] * 2), np.array([np.eye(3)] * 2)
    assert em_steps.dispersion(votes, np.eye(3), never_wrong) == 0


@pytest.mark.parametrize("n_known", [0, 12])
def test_trust_is_the_log_odds_of_the_right_answer_against_one_wrong_one(n_known):
    labels, truth = raters([0.9, 0.7, 0.05, 0.8], 50, attendance=0.9)
    labels[3, 22:] = -1  # too few unlabelled votes to scale down
    is_known = np.arange(50) < n_known
    belief = np.eye(3)[truth]
    belief[n_known:] = 0.7 * belief[n_known:] + 0.1
    right, cast = np.zeros((2, 4))
    for m, own in enumerate(labels):
        rows = np.flatnonzero(own >= 0)
        scale = min(1, 20 / np.sum(~is_known[rows])) if n_known else 1
        worth = np.where(is_known[rows], 1, scale)
        right[m], cast[m] = worth @ belief[rows, own[rows]], worth.sum()
    accuracy = (right + 2 * (right.sum() + 1) / (cast.sum() + 2)) / (cast + 2)
    alike, both_wrong = 1, 2  # made-up errors, spread over the two wrong classes
    for i, true in np.ndindex(50, 3):
        for a, b in permutations([v for v in labels[:, i] if v not in (-1, true)], 2):
            alike += belief[i, true] * (a == b)
            both_wrong += belief[i, true]
    expected = np.log(accuracy) - np.log((1 - accuracy) * alike / both_wrong)
    assert expected[2] < 0
    expected[2] = 0.001
    votes = votes_of(labels, np.where(is_known, truth, -1))
    assert_allclose(em_steps.log_odds_weights(votes, belief), expected)


# The safeguards


def test_a_member_below_half_the_mean_skill_has_less_say_in_a_lead():
    votes = matrix_of(raters([0.9, 0.85, 0.8, 0.75, 0.45], 20_000)[0])
    skill = np.array([0.85, 0.775, 0.7, 0.625, 0.175])  # accuracy beyond chance
    panel = Panel.from_votes(votes, 3, np.zeros(20_000, dtype=bool))
    assert_array_equal(panel.say[:4], 1)
    assert panel.say[4] == pytest.approx(skill[4] / (skill.mean() / 2), abs=0.06)


def test_a_member_is_checked_by_ten_votes_beside_another_vote_or_a_label():
    labels = np.full((4, 40), -1)
    labels[0, :10], labels[1, 1:20], labels[2, 20:30], labels[3, 30:] = 0, 1, 2, 0
    panel = Panel.from_votes(
        matrix_of(labels), 3, np.isin(range(40), [0, *range(20, 39)])
    )
    assert panel.is_checked.tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("is_checked", "rows"),
    [([0, 0, 1], [0, 1, 3]), ([0, 1, 1], [0]), ([1, 1, 1], []), (None, [])],
)
def test_lone_unchecked_voters_include_a_newcomer_if_most_are_unchecked(
    is_checked, rows
):
    labels = np.full((4, 6), -1)
    labels[range(4), range(4)] = 1  # each votes alone
    labels[:2, 4] = 2  # then two together, and then nobody
    is_checked = is_checked and np.array(is_checked, dtype=bool)
    panel = Panel(np.ones(3), np.ones(3), is_checked=is_checked)
    is_lone = panel.has_lone_unchecked_voter(matrix_of(labels), 3)
    assert np.flatnonzero(is_lone).tolist() == rows


@pytest.mark.parametrize("keeps_leads", [False, True])
def test_a_lead_of_one_and_a_half_standard_errors_is_clear_and_stands(keeps_leads):
    rng = np.random.RandomState(0)
    labels, _ = raters([0.7] * 9, 100, attendance=0.8)
    labels[:, 0] = -1
    independence, say = rng.uniform(0.4, 1, (2, 8))
    panel = Panel(independence, say, keeps_leads)
    worth = np.r_[independence * say, independence.mean() * say.mean()]  # one is new
    totals = vote_counts(labels, worth)
    is_clear = has_clear_lead(totals)
    votes = panel.discount_copies(matrix_of(labels), 3)
    found_totals, clear_rows = panel.find_clear_leads(votes, 3)
    assert_allclose(found_totals, totals)
    assert_array_equal(clear_rows, np.flatnonzero(is_clear))

    support = rng.dirichlet([1] * 3, 100)
    expected = support.copy()
    for i in np.flatnonzero(is_clear):
        if keeps_leads and support[i].argmax() != totals[i].argmax():
            expected[i] = shares(totals[i])
    panel.restore_clear_leads(votes, support)
    assert_allclose(support, expected)


def test_a_lead_grows_no_clearer_with_the_unit_of_the_weights():
    votes = matrix_of([[0, 0], [0, 0], [0, -1]])  # 1.73 and 1.41 standard errors
    for unit in (0.01, 1, 100):
        _, rows = Panel(np.ones(3), np.ones(3)).find_clear_leads(votes * unit, 3)
        assert rows.tolist() == [0]


def test_totals_without_any_votes_are_floats():
    totals = totals_by_class(csr_array((2, 6)), np.ones(2))
    assert totals.dtype == float
    assert_array_equal(totals, np.zeros((2, 3)))


# Agreement


def test_agreement_is_cohens_kappa_where_members_give_the_classes_equally_often():
    rng = np.random.RandomState(0)
    labels = np.tile(np.repeat([0, 1, 2], [30, 20, 10]), (4, 1))
    labels[2, ::2], labels[3] = rng.permutation(labels[2, ::2]), labels[3, ::-1].copy()
    pairs = agreement._measure_agreement(matrix_of(labels).tocoo(), 3)
    members = list(zip(pairs.first, pairs.second, strict=True))
    assert sorted(members) == list(permutations(range(4), 2))
    kappas = [cohen_kappa_score(labels[a], labels[b]) for a, b in members]
    assert_allclose(pairs.agreement, kappas, atol=1e-12)
    assert_allclose(pairs.n_effective, 60 * (1 - 1 / 4 - 1 / 9 - 1 / 36))
    assert pairs.are_identical.tolist() == [{a, b} == {0, 1} for a, b in members]


def test_members_who_agree_on_part_of_their_samples_are_not_identical():
    whole = np.arange(30) % 3
    labels = [whole, np.where(np.arange(30) < 12, whole, -1)]
    pairs = agreement._measure_agreement(matrix_of(labels).tocoo(), 3)
    assert_allclose(pairs.agreement, [1, 1])
    assert_allclose(pairs.n_effective, [8, 8])
    assert not pairs.are_identical.any()


@pytest.mark.parametrize(
    "labels",
    [[[0, 1, 2] * 9], [[0, 1, 2] * 3] * 2, [[0] * 30] * 2],
    ids=["alone", "nine samples", "one class"],
)
def test_members_who_cannot_be_compared_count_in_full(labels):
    found = agreement.independence_and_skill(matrix_of(labels), 3)
    assert_array_equal(found, np.ones((2, len(labels))))


def test_k_exact_copies_each_have_one_kth_of_a_vote():
    labels = raters([0.6, 0.6, 0.7, 0.8, 0.7], 600)[0][[0, 0, 0, 1, 1, 2, 3, 4]]
    independence, _ = agreement.independence_and_skill(matrix_of(labels), 3)
    assert_allclose(1 / independence, [3, 3, 3, 2, 2, 1, 1, 1])


def test_skills_minimise_a_loss_that_forgives_excess_agreement(monkeypatch):
    monkeypatch.setattr(agreement, "_N_ITERATIONS", 200)  # to converge in full
    rng = np.random.RandomState(0)
    true_skill = np.array([0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
    a, b = np.transpose(list(combinations(range(6), 2)))
    kappa = true_skill[a] * true_skill[b] + rng.normal(0, 0.03, 15)
    kappa[0] = 0.7  # the first two copy from each other
    n_effective = rng.uniform(50, 200, 15)
    weights = shares(n_effective * (1.02 - kappa) ** 2)

    def loss(skill):  # squared, but Cauchy's where a pair agrees too much
        z = (kappa - skill[a] * skill[b]) / 0.05
        return weights @ np.where(z > 0, np.log1p(z**2), z**2)

    pairs = agreement._MemberPairs(
        np.r_[a, b], np.r_[b, a], np.tile(kappa, 2), np.tile(n_effective, 2), None
    )
    skill = agreement._fit_skill(pairs, 7)
    assert_allclose(skill[:6], minimize(loss, true_skill).x, atol=1e-4)
    assert skill[6] ** 2 == pytest.approx(weights @ kappa)  # in no pair, so typical


@pytest.mark.parametrize(
    ("skills", "kappa", "are_identical", "degree"),
    [
        # The skills explain 0.2, and three standard errors 0.1, with 0.8 left to go.
        ((0.4, 0.5), 0.2, False, 0),
        ((0.4, 0.5), 0.2 + 0.1 + 0.3 * 0.8, False, 0),
        ((0.4, 0.5), 0.2 + 0.1 + 0.65 * 0.8, False, 0.5),
        ((0.4, 0.5), 1, True, 1),
        ((1, 1), 1, True, 0),
        ((1, 0.978), 1, True, 0.2),  # 0.022 is 0.44 of the shortest way, 0.05
    ],
)
def test_copying_is_agreement_beyond_skill_and_sampling_error(
    skills, kappa, are_identical, degree
):
    pair = agreement._MemberPairs(
        *map(np.atleast_1d, (0, 1, kappa, 900, are_identical))
    )
    found = agreement._degree_of_copying(pair, np.array(skills, dtype=float))
    assert found[0] == pytest.approx(degree, abs=1e-12)


@pytest.mark.parametrize(
    ("n_samples", "n_voters", "n_kept"),
    [(90, 100, 90), (150, 100, 100), (400, 100, 200), (500, 50, 500)],
)
def test_comparisons_stop_at_a_million_or_fifty_for_each_vote(
    n_samples, n_voters, n_kept
):
    kept = agreement._subsample_for_speed(csr_array(np.ones((n_samples, n_voters))))
    assert n_kept <= kept.shape[0] <= n_kept + 1
