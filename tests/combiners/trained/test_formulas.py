"""Each trained combiner against its definition, worked out one sample at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import rankdata, zscore
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from skvote import Ballots, vote
from skvote._ballots.operations import with_member_facts
from skvote.combiners import (
    BehaviorKnowledgeSpace,
    Blend,
    DecisionTemplates,
    DempsterShafer,
    DynamicSelection,
    Evidence,
    NaiveBayes,
    Stacking,
)
from skvote.combiners._trained.blend import blend_formula
from skvote.combiners._trained.corrected import CorrectedBlend, Correction
from skvote.combiners._trained.dynamic import tabulate_votes
from skvote.combiners._trained.kernel import KernelStacker
from skvote.combiners._trained.stacking import stacking_formula
from skvote.combiners._training.blend_solvers import fit_mixture, fit_softmax

N_MEMBERS, N_ROWS, N_CLASSES = 4, 60, 3
COUNTS = 1 + np.arange(N_ROWS) % 3
with_and_without_gaps = pytest.mark.parametrize("gaps", [False, True])


def election(seed, gaps=False, n_rows=N_ROWS):
    """Return timid members' probabilities, their weights on each row, and the truth."""
    rng = np.random.RandomState(seed)
    y = rng.choice(N_CLASSES, n_rows, p=[0.5, 0.3, 0.2])
    noise = rng.randn(N_MEMBERS, n_rows, N_CLASSES)
    views = np.eye(N_CLASSES)[y] + noise * np.reshape([0.7, 0.8, 0.9, 1], (-1, 1, 1))
    weights = np.outer([1, 2, 0.5, 3], np.ones(n_rows))
    if gaps:
        weights *= rng.rand(N_MEMBERS, n_rows) < 0.6
        weights[0, ~weights.any(axis=0)] = 1
    return softmax(views, axis=2), weights, y


def cast(scores, weights=None, features=None, **facts):
    ballots = Ballots(scores, weights=weights, features=features)
    return with_member_facts(ballots, **facts)


def weighted_mean(values, weights):
    """Average over the members, with each row's own weights."""
    rows = zip(values.swapaxes(0, 1), weights.T, strict=True)
    return np.array([np.average(row, axis=0, weights=w) for row, w in rows])


def shares(values):
    return values / np.sum(values, axis=-1, keepdims=True)


def with_ties(scores):
    """Round so coarsely that many ballots have a shared first place."""
    return shares(np.ceil(3 * scores))


def split_votes(scores):
    return shares(scores == scores.max(axis=-1, keepdims=True))


def pooled_means(scores, weights):
    """Return the mean confidences, logarithms and ranks from 0 to 1, side by side."""
    ranks = (rankdata(scores, axis=2) - 1) / (N_CLASSES - 1)
    points = (scores, np.log(scores), ranks)
    return np.hstack([weighted_mean(values, weights) for values in points])


def fitted_softmax(terms, y, counts):
    """Fit slopes and offsets to a list of terms, each (n_samples, n_classes)."""
    return fit_softmax(np.array([term.T for term in terms]), y, counts.astype(float))


def softmax_of(terms, slopes, offsets):
    products = [slope * term for slope, term in zip(slopes, terms, strict=True)]
    return softmax(sum(products) + offsets, axis=1)


# Blend


def committee_terms(scores, weights, factors):
    mixture = weighted_mean(scores, weights * factors[:, None])
    own_logs = np.where(weights[:, :, None] > 0, np.log(scores + 0.01), 0)
    return [np.log(mixture + 1e-5), 3 * mixture, *own_logs]


def bag_terms(scores, weights):
    mixture = weighted_mean(scores, weights)
    n_voters = np.count_nonzero(weights, axis=0)[:, None]
    floor = 0.1 / (n_voters * np.sqrt(N_CLASSES))
    mean_log = weighted_mean(np.log(scores + 1e-5), weights)
    return [np.log(mixture + floor), 3 * mixture, mean_log]


@with_and_without_gaps
def test_a_blend_is_a_softmax_of_the_best_mixture_and_each_members_logarithm(gaps):
    scores, weights, y = election(0, gaps)
    likelihood = scores[:, np.arange(N_ROWS), y]
    factors = fit_mixture(likelihood, weights, COUNTS, 0.01 if gaps else 0)
    terms = committee_terms(scores, weights, factors)
    slopes, offsets = fitted_softmax(terms, y, COUNTS)
    blend = Blend().fit(cast(scores, weights), y, COUNTS)

    new, new_weights, _ = election(1, gaps)
    expected = softmax_of(committee_terms(new, new_weights, factors), slopes, offsets)
    assert_allclose(blend.tally(cast(new, new_weights)), expected, atol=1e-4)
    through_mixture = shares(factors * weights.mean(axis=1)) * slopes[:2].sum()
    assert_allclose(blend.weights_, shares(through_mixture + slopes[2:]), atol=1e-4)


def test_a_bags_blend_learns_only_from_the_members_means():
    scores, weights, y = election(0, gaps=True)
    slopes, offsets = fitted_softmax(bag_terms(scores, weights), y, COUNTS)
    blend = Blend().fit(cast(scores, weights, are_interchangeable=True), y, COUNTS)
    assert slopes.all()

    new, new_weights, _ = election(1, gaps=True)
    expected = softmax_of(bag_terms(new, new_weights), slopes, offsets)
    assert_allclose(blend.tally(cast(new, new_weights)), expected, atol=1e-4)
    assert_allclose(blend.weights_, 1 / N_MEMBERS)


@pytest.mark.parametrize("setting", ["complete", "gaps", "bag"])
@pytest.mark.parametrize("weights", [[1, 1, 1, 1], [2, 0, 1, 3], [0, 0, 5, 0]])
def test_a_blends_formula_gives_its_probabilities(setting, weights):
    scores, training_weights, y = election(0, gaps=setting != "complete")
    is_bag = setting == "bag"
    blend = Blend().fit(cast(scores, training_weights, are_interchangeable=is_bag), y)
    formula = blend_formula(blend, np.array(weights, dtype=float))
    mixture = np.average(scores, axis=0, weights=formula.weights)
    logs = np.log(scores + 0.01)
    if is_bag:
        logs = [np.average(np.log(scores + 1e-5), axis=0, weights=weights)]
    terms = [np.log(mixture + formula.floor), 3 * mixture, *logs]
    slopes = [*formula.slopes, *formula.exponents]
    expected = softmax_of(terms, slopes, formula.offsets)
    assert_allclose(blend.tally(cast(scores, weights)), expected)
    assert formula.kinds is None


@with_and_without_gaps
def test_exponents_make_up_for_an_absence_only_if_training_had_none(gaps):
    scores, weights, y = election(0, gaps)
    blend = Blend().fit(cast(scores, weights), y)
    exponents = blend_formula(blend, np.ones(N_MEMBERS)).exponents
    assert np.count_nonzero(exponents) > 1
    is_present = np.arange(N_MEMBERS) != exponents.argmax()
    left = np.where(is_present, exponents, 0)
    expected = left if gaps else shares(left) * exponents.sum()
    assert_allclose(blend_formula(blend, 1.0 * is_present).exponents, expected)


@pytest.mark.parametrize(
    ("gaps", "facts"),
    [
        (False, {}),
        (True, {}),
        (True, {"are_interchangeable": True}),
        (True, {"kinds": ("tree", "net")}),
    ],
)
def test_a_pruned_blend_treats_the_dropped_members_as_absent(gaps, facts):
    scores, weights, y = election(0, gaps)
    blend = Blend().fit(cast(scores, weights, **facts), y)
    kept = np.array([1, 2, 3])
    pruned = blend.keep_members(kept)
    expected = blend.tally(cast(scores, [0, 1, 1, 1]))
    assert_allclose(pruned.tally(cast(scores[kept])), expected)
    assert_allclose(pruned.weights_, shares(blend.weights_[kept]))


def test_a_forests_blend_is_a_blend_of_the_mean_of_each_kind():
    scores, _, y = election(0)
    forest = Blend().fit(cast(scores, kinds=("net", "tree")), y)
    means = np.array([scores[0::2].mean(axis=0), scores[1::2].mean(axis=0)])
    plain = Blend().fit(means, y)
    assert_allclose(forest.tally(cast(scores)), plain.tally(cast(means)), atol=1e-4)
    assert_allclose(forest.weights_, np.tile(plain.weights_, 2) / 2, atol=1e-4)
    formula = blend_formula(forest, np.array([1.0, 2, 3, 4]))
    assert_array_equal(formula.kinds, [0, 1, 0, 1])
    assert_allclose(formula.weights, blend_formula(plain, np.ones(2)).weights, 1e-3)


def test_a_member_that_never_voted_in_training_has_no_say_in_a_blend():
    scores, _, y = election(0)
    blend = Blend().fit(cast(scores, [1, 1, 1, 0]), y)
    assert blend.weights_[3] == 0
    assert_allclose(blend.tally(cast(scores)), blend.tally(cast(scores, [1, 1, 1, 0])))


# The kernel, and the corrected blend


def kernel_ridge(train, y, counts, new):
    """Solve exact kernel ridge for each penalty, and pick one by the GCV score."""
    train, targets = train.repeat(counts, axis=0), np.eye(N_CLASSES)[y.repeat(counts)]
    priors, identity = targets.mean(axis=0), np.eye(len(train))
    kernel = np.exp(-cdist(train, train, "sqeuclidean"))

    def gcv(penalty):
        to_residuals = identity - kernel @ np.linalg.inv(kernel + penalty * identity)
        residuals = to_residuals @ (targets - priors)
        return np.sum(residuals**2) / np.trace(to_residuals) ** 2

    penalty = min([0.03, 0.1, 0.3, 1, 3, 10], key=gcv)
    coef = np.linalg.solve(kernel + penalty * identity, targets - priors)
    return np.maximum(priors + np.exp(-cdist(new, train, "sqeuclidean")) @ coef, 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_bag", [False, True])
def test_on_few_rows_the_kernel_stacker_is_exact_kernel_ridge(is_bag, seed):
    def coordinates(scores, weights):
        if is_bag:
            return pooled_means(scores, weights)
        mean = weighted_mean(scores, weights)
        return np.sqrt(np.hstack(np.where(weights[:, :, None], scores, mean)))

    scores, weights, y = election(seed, gaps=True)
    new, new_weights, _ = election(9, gaps=True)
    counts = COUNTS if seed else np.ones(N_ROWS, dtype=int)
    train, test = coordinates(scores, weights), coordinates(new, new_weights)
    repeated = train.repeat(counts, axis=0)
    spread = repeated.std(axis=0) if is_bag else 1
    # The unit of length makes the mean squared distance between two rows 1.
    unit = spread * cdist(*[repeated / spread] * 2, "sqeuclidean").mean() ** 0.5
    expected = kernel_ridge(train / unit, y, counts, test / unit)
    ballots = cast(scores, weights, are_interchangeable=is_bag)
    stacker = KernelStacker().fit(ballots, y, counts)
    assert_allclose(stacker.tally(cast(new, new_weights)), expected, atol=1e-3)


@pytest.mark.parametrize(("is_bag", "floats_per_row"), [(True, 300), (False, 360)])
def test_the_kernel_stacker_budgets_memory_for_only_a_bags_means(
    is_bag, floats_per_row, monkeypatch
):
    budgets = []

    def record(evidence, n_floats):
        budgets.append(n_floats)
        return evidence

    monkeypatch.setattr(Evidence, "affordable", record)
    scores, _, y = election(0)
    many = scores.repeat(30, axis=0)  # 120 members of 3 classes, against 300 landmarks
    KernelStacker().fit(cast(many, are_interchangeable=is_bag), y)
    assert budgets == [floats_per_row]


def test_the_correction_is_a_softmax_of_the_blend_and_the_kernel():
    def terms(blend, kernel):
        return [np.log(blend + 1e-9), np.log(kernel + 0.02), 3 * kernel]

    (scores, _, y), (new, _, _) = election(0), election(1)
    slopes, offsets = fitted_softmax(terms(*scores[:2]), y, COUNTS)
    correction = Correction().fit(scores[:2], y, COUNTS)
    expected = softmax_of(terms(*new[:2]), slopes, offsets)
    assert_allclose(correction.tally(cast(new[:2])), expected, atol=1e-4)


def test_a_corrected_blend_learns_to_join_its_parts_out_of_fold():
    (scores, _, y), (new, _, _) = election(0), election(1)
    evidence, parts = Evidence(cast(scores), y), (Blend(), KernelStacker())
    out_of_fold = np.array([evidence.cross_validate(part).support for part in parts])
    supports = np.array([vote(new, part.fit(scores, y)).support for part in parts])
    expected = vote(supports, Correction().fit(out_of_fold, y)).support
    corrected = CorrectedBlend().fit(scores, y)
    assert_allclose(vote(new, corrected).support, expected, atol=1e-4)
    assert_allclose(corrected.member_weights, parts[0].weights_, atol=1e-5)


# Dynamic selection


def local_accuracy(rows, own_vote, competence, n_neighbors):
    """Judge a member on its (vote, truth, count) for each row, nearest first."""
    copies = [(then, truth) for then, truth, count in rows for _ in range(count)]
    right = relevant = 0
    for then, truth in copies[:n_neighbors]:
        if competence == "overall":
            right, relevant = right + then[truth], relevant + 1
        else:  # the chance that both votes name the same class, and the true one
            right += then[truth] * own_vote[truth]
            relevant += then @ own_vote
    return right / relevant if relevant else 0


@with_and_without_gaps
@pytest.mark.parametrize("competence", ["overall", "class"])
@pytest.mark.parametrize("counts", [None, COUNTS], ids=["plain", "weighted"])
def test_dynamic_selection_follows_the_best_members_nearby(gaps, competence, counts):
    (scores, weights, y), (new, new_weights, _) = election(0, gaps), election(1, gaps)
    scores, new = with_ties(scores), with_ties(new)
    X, new_X = np.random.RandomState(0).rand(2, N_ROWS, 2)
    combiner = DynamicSelection(7, competence).fit(cast(scores, weights, X), y, counts)

    copies = (weights > 0) * (1 if counts is None else counts)
    votes, new_votes = split_votes(scores), split_votes(new)
    accuracy = np.full(new_weights.shape, -1.0)
    order = cdist(new_X, X).argsort(axis=1)
    for m, i in np.argwhere(new_weights):
        rows = zip(votes[m, order[i]], y[order[i]], copies[m, order[i]], strict=True)
        accuracy[m, i] = local_accuracy(rows, new_votes[m, i], competence, 7)
    is_best = np.isclose(accuracy, accuracy.max(axis=0))
    expected = weighted_mean(new, new_weights * is_best)
    assert_allclose(combiner.tally(cast(new, new_weights, new_X)), expected)


@pytest.mark.parametrize(("gaps", "space"), [(False, "ballots"), (True, "mean ballot")])
def test_without_features_the_ballots_serve_as_features(gaps, space):
    def located(scores, weights):
        X = weighted_mean(scores, weights) if gaps else np.hstack(scores)
        return cast(scores, weights, X)

    (*train, y), (*new, _) = election(0, gaps), election(1, gaps)
    combiner = DynamicSelection(5).fit(cast(*train), y)
    expected = DynamicSelection(5).fit(located(*train), y).tally(located(*new))
    assert combiner.space_ == space
    assert_allclose(combiner.tally(cast(*new)), expected)


def test_the_table_of_votes_gives_back_every_vote():
    scores, weights, _ = election(0, gaps=True)
    votes, is_present = split_votes(with_ties(scores)), weights > 0
    chunks = [(votes[:, rows], is_present[:, rows]) for rows in np.s_[:25, 25:]]
    table, ids = tabulate_votes(chunks)
    assert_array_equal(table[ids], votes * is_present[:, :, None])
    assert N_CLASSES + 1 < len(table) == len(np.unique(table, axis=0))


# Stacking


def logistic(train, y, new):
    return LogisticRegression().fit(train, y).predict_proba(new)


@pytest.mark.parametrize(
    ("pool", "gaps", "is_bag"),
    [(True, False, False), ("auto", True, False), ("auto", False, True)],
)
def test_pooled_stacking_reads_the_standardised_means(pool, gaps, is_bag):
    scores, weights, y = election(0, gaps)
    ballots = cast(scores, weights, are_interchangeable=is_bag)
    stacking = Stacking(pool=pool).fit(ballots, y, COUNTS)
    means = pooled_means(scores, weights).repeat(COUNTS, axis=0)
    expected = logistic(zscore(means), y.repeat(COUNTS), zscore(means))
    assert_allclose(stacking.tally(ballots).repeat(COUNTS, axis=0), expected, atol=1e-3)
    formula = stacking_formula(stacking)
    assert_allclose((means - formula.mean) / formula.scale, zscore(means), atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, csr_matrix])
def test_passthrough_puts_the_features_after_the_ballots(container):
    scores, _, y = election(0)
    X = np.random.RandomState(0).poisson(0.5 + np.eye(N_CLASSES)[y]).astype(float)
    ballots = cast(scores, features=container(X))
    stacking = Stacking(passthrough=True).fit(ballots, y)
    expected = LogisticRegression().fit(inputs := np.hstack([*scores, X]), y)
    assert_allclose(stacking.estimator_.coef_, expected.coef_, atol=1e-3)
    assert_allclose(stacking.tally(ballots), expected.predict_proba(inputs), atol=1e-3)


def test_passthrough_asks_for_features_that_it_lacks():
    scores, _, y = election(0)
    with pytest.raises(ValueError, match="needs numeric features"):
        Stacking(passthrough=True).fit(scores, y)


def test_stacking_reads_centred_margins_and_leaves_out_silent_members():
    scores, _, y = election(0)
    margins = 3 * np.random.RandomState(0).randn(N_ROWS, N_CLASSES)
    scores[2] = softmax(margins, axis=1)
    ballots = cast(scores, [0, 1, 1, 1], with_margins=(0, 2))
    stacking = Stacking().fit(ballots, y)
    centred = margins - margins.mean(axis=1, keepdims=True)
    inputs = np.hstack([scores[1], centred, scores[3]])
    assert_allclose(stacking.tally(ballots), logistic(inputs, y, inputs), atol=1e-3)
    assert stacking_formula(stacking).has_margins.tolist() == [0, 0, 1, 0]


def test_only_unpooled_stacking_refuses_to_lose_a_voter():
    scores, _, y = election(0)
    ballots = cast(scores, [0, 1, 1, 1])
    Stacking(pool=True).fit(ballots, y).keep_members(np.array([1, 2]))
    unpooled = Stacking(pool=False).fit(ballots, y)
    unpooled.keep_members(np.array([1, 2, 3]))
    with pytest.raises(ValueError, match="needs every member"):
        unpooled.keep_members(np.array([0, 1, 2]))


def test_stacking_refuses_weights_that_its_classifier_cannot_take():
    scores, _, y = election(0)
    stacking = Stacking(KNeighborsClassifier(algorithm="ball_tree"))
    stacking.fit(scores, y)
    with pytest.raises(TypeError, match="takes no sample_weight"):
        stacking.fit(scores, y, COUNTS)


# Templates and tables of counts


def squared_distances(scores, weights, y, new):
    """Return each new ballot's distance to its member's mean ballot on each class."""
    distances = []
    for own, is_present, own_new in zip(scores, weights > 0, new, strict=True):
        templates = [
            np.average(own, axis=0, weights=COUNTS * is_present * (y == label))
            for label in range(N_CLASSES)
        ]
        distances.append(cdist(own_new, templates, "sqeuclidean"))
    return np.array(distances)


def test_decision_templates_weigh_rows_and_members():
    (scores, weights, y), (new, new_weights, _) = election(0, True), election(1, True)
    differences = squared_distances(scores, weights, y, new) / N_CLASSES
    combiner = DecisionTemplates().fit(cast(scores, weights), y, COUNTS)
    expected = 1 - weighted_mean(differences, new_weights)
    assert_allclose(combiner.tally(cast(new, new_weights)), expected)


def test_dempster_shafer_multiplies_beliefs_with_weights_as_exponents():
    (scores, weights, y), (new, new_weights, _) = election(0, True), election(1, True)
    proximity = shares(1 / (1 + squared_distances(scores, weights, y, new)))
    product = np.ones((N_ROWS, N_CLASSES))
    for (member, row, label), p in np.ndenumerate(proximity):
        q = np.prod(1 - np.delete(proximity[member, row], label))
        product[row, label] *= (p * q / (1 - p * (1 - q))) ** new_weights[member, row]
    combiner = DempsterShafer().fit(cast(scores, weights), y, COUNTS)
    assert_allclose(combiner.tally(cast(new, new_weights)), shares(product))


def test_a_class_without_rows_has_the_ideal_template():
    ballots = Ballots([[[0.6, 0.3, 0.1], [0.2, 0.5, 0.3]]])
    templates = DecisionTemplates().fit(ballots, [0, 1]).templates_
    assert_allclose(templates[0], [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0, 0, 1]])


def test_naive_bayes_splits_shared_votes_and_takes_weights_as_exponents():
    (scores, weights, y), (new, new_weights, _) = election(0, True), election(1, True)
    scores, new = with_ties(scores), with_ties(new)
    confusion = np.full((N_MEMBERS, N_CLASSES, N_CLASSES), 0.5)
    for member, row in np.argwhere(weights):
        confusion[member, y[row]] += COUNTS[row] * split_votes(scores[member, row])
    joint = np.tile(np.bincount(y, COUNTS), (N_ROWS, 1))
    for (member, row), weight in np.ndenumerate(new_weights):
        exponents = weight * split_votes(new[member, row])
        joint[row] *= np.prod(shares(confusion[member]) ** exponents, axis=1)
    combiner = NaiveBayes(0.5).fit(cast(scores, weights), y, COUNTS)
    assert_allclose(combiner.tally(cast(new, new_weights)), shares(joint))


def test_the_knowledge_space_counts_rows_with_the_same_votes_ties_included():
    (scores, _, y), (new, _, _) = election(0), election(1)
    scores, new = with_ties(scores[:3]), with_ties(new[:3])
    votes, new_votes = np.hstack(split_votes(scores)), np.hstack(split_votes(new))
    is_same = cdist(new_votes, votes) == 0
    counts = (is_same * COUNTS) @ np.eye(N_CLASSES)[y]
    is_seen = is_same.any(axis=1)
    assert 0 < is_seen.sum() < N_ROWS
    tally = BehaviorKnowledgeSpace().fit(scores, y, COUNTS).tally(cast(new))
    assert_allclose(tally[is_seen], counts[is_seen])
    assert_allclose(shares(tally[~is_seen]), new.mean(axis=0)[~is_seen])


# What all have in common


@pytest.mark.parametrize("make", [NaiveBayes, Stacking, CorrectedBlend])
def test_the_sum_rule_may_elect_a_class_that_training_lacked(make):
    scores, _, y = election(0)
    combiner = make().fit(cast(scores[:, y < 2]), y[y < 2])
    by_sum = scores.sum(axis=0).argmax(axis=1)
    assert (by_sum == 2).any()
    assert_array_equal(vote(scores, combiner).winner == 2, by_sum == 2)


def test_rows_without_a_ballot_or_a_weight_teach_nothing():
    scores, weights, y = election(0)
    weights[:, :10] = 0
    counts = np.repeat([1.0, 0.0, 1.0], [10, 10, 40])
    combiner = NaiveBayes().fit(cast(scores, weights), y, counts)
    assert_allclose(combiner.prior_, shares(np.bincount(y[20:])))
    with pytest.raises(ValueError, match="No row has both"):
        combiner.fit(cast(scores[:, :20], weights[:, :20]), y[:20], counts[:20])


def test_a_failed_fit_leaves_the_earlier_one_intact():
    scores, weights, y = election(0, gaps=True)
    stacking = Stacking(pool=False).fit(cast(scores, [0, 1, 1, 1]), y)
    before = stacking.tally(cast(scores, [0, 1, 1, 1]))
    with pytest.raises(ValueError, match="absent"):
        stacking.fit(cast(scores, weights), y)
    assert_array_equal(stacking.tally(cast(scores, [0, 1, 1, 1])), before)


def test_a_setting_that_changed_since_the_fit_is_refused():
    scores, _, y = election(0)
    with pytest.raises(NotFittedError, match="changed since its fit"):
        vote(scores, NaiveBayes().fit(scores, y).set_params(alpha=2))
