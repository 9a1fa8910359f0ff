"""The forest's kinds of member: what each adds, and that none sees its test rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_circles, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingForestClassifier, member_report
from skvote._members.kinds import (
    BoostedMember,
    NetworkMember,
    ObliqueTree,
    RandomTree,
    WideMember,
)
from skvote._members.kinds.arrays import capped_quantiles
from skvote._members.kinds.boosting import DEPTH, grow_trees
from skvote._members.kinds.compact_tree import CompactTree
from skvote._members.kinds.wide import _refine_coef
from skvote._members.kinds.wide_design import WideDesign
from skvote.combiners import Abstain
from skvote.ensemble._forest.encoder import TableEncoder
from skvote.ensemble._forest.words import Words, _terms
from skvote.onnx import export

ON_FOLDS = ["boosted", "wide", "network"]


def forest(n_estimators=35, **params):
    return VotingForestClassifier(n_estimators, random_state=0, **params)


def shops(n_rows, seed=0):
    """Three hundred shops decide the class, with a tenth of the labels turned."""
    rng = np.random.RandomState(seed)
    shop = rng.randint(300, size=n_rows)
    table = pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": rng.randn(n_rows)})
    return table, (shop % 2 == 0) ^ (rng.rand(n_rows) < 0.1)


def reviews(n_rows, seed=0):
    rng = np.random.RandomState(seed)
    filler = ["".join(rng.choice(list("abcdefgh"), 4)) for _ in range(200)]
    y = rng.rand(n_rows) < 0.7
    verdicts = np.where(y, "Great app!", "keeps crashing")
    texts = [" ".join([*rng.choice(filler, 5), verdict]) for verdict in verdicts]
    return pd.DataFrame({"review": texts, "x": rng.randn(n_rows)}), y


@pytest.fixture(scope="module")
def on_shops():
    return forest().fit(*shops(2000))


@pytest.fixture(scope="module")
def on_reviews():
    return forest(14).fit(*reviews(400))


def held_out_loss(member, X, y):
    X, (train, stop, test) = np.float32(X), np.array_split(np.arange(len(y)), 3)
    member.fit(X[train], y[train], held_out=(X[stop], y[stop], np.ones(len(stop))))
    return log_loss(y[test], member.predict_proba(X[test]))


def test_many_shops_decide_the_class(on_shops):
    X, y = shops(1000, seed=1)
    assert on_shops.score(X, y) > 0.86
    scores = on_shops.ballots(X).scores
    for kind in ("boosted", "wide"):
        assert (
            np.mean(scores[on_shops.kinds_ == kind].mean(axis=0).argmax(axis=1) == y)
            > 0.85
        )


def test_words_decide_the_class(on_reviews):
    X, y = reviews(200, seed=1)
    assert on_reviews.score(X, y) > 0.98
    assert on_reviews.feature_importances_[0] > 0.9
    shouted = X.assign(review=X["review"].str.upper())
    support = on_reviews.predict_proba(X)
    assert_allclose(on_reviews.predict_proba(shouted[:1]), support[:1], atol=1e-9)
    assert on_reviews.predict_proba(X.assign(review=None)).shape == (200, 2)
    encoded = on_reviews.encoder_.transform(X)
    own = [member.predict_proba(encoded) for member in on_reviews]
    assert_allclose(on_reviews.ballots(X).scores, own, atol=1e-12)
    with pytest.raises(ValueError, match=r"words in \['review'\].*drop"):
        export(on_reviews, X)


@pytest.mark.filterwarnings("ignore:Abstain rejects every sample")
def test_different_texts_are_no_repeats(on_reviews):
    X, y = reviews(200, seed=1)
    assert (
        Abstain(max_error=0.2).fit(on_reviews.ballots(X.assign(x=0)), y).coverage_ > 0.7
    )


def test_terms_and_their_weights():
    assert _terms("So, so bad") == {
        "so",
        "bad",
        "so so",
        "so bad",
        "# so",
        "#so ",
        "# ba",
        "#bad",
        "#ad ",
    }
    texts = reviews(60)[0]["review"].to_numpy(object)
    words = Words.learn(0, texts)
    peer = TfidfVectorizer(analyzer=_terms, vocabulary=words.terms, smooth_idf=False)
    assert_allclose(
        words.transform(texts).toarray(), peer.fit_transform(texts).toarray(), atol=1e-6
    )


def test_ids_and_common_values_have_no_words():
    table = pd.DataFrame(
        {
            "order": [f"order-{i}" for i in range(200)],
            "hash": [f"{i * 2654435761:x}1" for i in range(200)],
            "region": [f"{'EU' if i % 2 else 'US'}-{i}" for i in range(200)],
            "city": [
                f"{a}{b}ville" for a in "abcdefghij" for b in "ABCDEFGHIJklmnopqrst"
            ],
            "plan": ["basic plan", "plus plan"] * 100,
            "stated": pd.Categorical(reviews(200)[0]["review"]),
        }
    )
    assert not TableEncoder().fit(table).words_


def test_nothing_that_saw_a_label_votes_on_it():
    scores = []
    for seed in range(3):
        rng = np.random.RandomState(seed)
        table = reviews(600, seed)[0].assign(
            id=[f"c{i // 2}" for i in rng.permutation(600)]
        )
        model = forest(oob_score="roc_auc").fit(table, rng.permutation(600) % 2)
        scores.append(model.oob_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)


def test_a_few_held_out_rows_choose_nothing():
    X, y = np.float32(np.random.RandomState(0).randn(60, 3)), np.arange(60) % 2
    for kind in (BoostedMember, WideMember, NetworkMember):
        first, second = (
            kind(random_state=0).fit(
                X[:50], y[:50], held_out=(X[50:], labels, np.ones(10))
            )
            for labels in (y[50:], 1 - y[50:])
        )
        assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_a_small_forest_learns_from_the_folds_that_it_has():
    X, y = shops(1000, seed=1)
    model = forest(7, oob_score=True).fit(*shops(2000))
    assert model.oob_coverage_ == pytest.approx(0.2, abs=0.01)
    wide = model.ballots(X).scores[model.kinds_ == "wide"][0]
    assert log_loss(y, model.predict_proba(X)) < 1.05 * log_loss(y, wide)


def test_a_groups_own_labels_are_not_in_its_mean():
    rng, patient = np.random.RandomState(0), np.arange(400) // 10
    y = rng.randint(2, size=40)[patient]
    X = pd.DataFrame({"id": [f"p{i}" for i in patient], "x": 3 * y + rng.randn(400)})
    model = forest(7).fit(X, y, groups=patient)
    [boosted] = model.ballots(X.assign(id="new")).scores[model.kinds_ == "boosted"]
    assert log_loss(y, boosted) < 0.4


def test_five_members_share_out_whole_groups():
    (X, y), groups = shops(200), np.arange(200) // 4
    model = forest().fit(X, y, groups=groups)
    for kind in ON_FOLDS:
        drawn = [
            model.estimators_samples_[i] for i in np.flatnonzero(model.kinds_ == kind)
        ]
        assert_array_equal(np.bincount(np.concatenate(drawn)), np.full(200, 4))
        assert all(len(rows) == 4 * len(set(groups[rows])) for rows in drawn)


@pytest.mark.parametrize("way", ["weights", "balanced"])
def test_members_on_folds_get_what_tilts_the_draws(way):
    y = np.arange(600) % 5 == 0
    X = np.random.RandomState(0).randn(600, 2)
    model = forest(7, combiner="sum", stratify=way == "balanced" and way)
    model.fit(X, y, sample_weight=1 + 3 * y if way == "weights" else None)
    chances = model.ballots(X).scores[np.isin(model.kinds_, ON_FOLDS), :, 1]
    assert_allclose(chances.mean(axis=1), 0.5, atol=0.07)


def test_noise_ranks_below_the_columns_that_matter():
    rng = np.random.RandomState(0)
    X = pd.DataFrame(rng.randn(3000, 2), columns=["strong", "weak"])
    X["flag"], X["noise"] = rng.rand(3000) < 0.5, rng.randint(30, size=3000).astype(str)
    y = X["strong"] + 0.5 * X["weak"] + 0.8 * X["flag"] + rng.logistic(size=3000) > 0
    importances = pd.Series(forest().fit(X, y).feature_importances_, X.columns)
    assert importances.idxmax() == "strong"
    assert importances["noise"] < importances.drop("noise").min() / 2


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_importances_among_many_columns(form):
    X = np.random.RandomState(0).randn(600, 150)
    model = forest(14).fit(form(X), X[:, 17] > X[:, 130])
    assert set(model.feature_importances_.argsort()[-2:]) == {17, 130}


def test_too_many_classes_are_refused_at_once():
    X, y = np.arange(20_000.0)[:, None], np.arange(20_000) % 2000
    with pytest.raises(ValueError, match="trees for 2,000 classes"):
        VotingForestClassifier().fit(X, y)


def test_explain_and_the_report_show_the_kinds(on_shops):
    X, y = shops(300, seed=1)
    text, is_wide = on_shops.elect(X).explain(0), on_shops.kinds_ == "wide"
    scores, weight = (
        on_shops.ballots(X).scores[is_wide].mean(axis=0),
        on_shops.combiner_.weights_[is_wide].sum(),
    )
    assert f"Kind wide, with weight {weight:.3f}: " in text
    assert f"True {scores[0, 1].round(3):g}" in text
    for kind in set(on_shops.kinds_[on_shops.combiner_.weights_ == 0]):
        assert f"Kind {kind}, with weight 0.000: not heard" in text
    report = member_report(on_shops, X, y)
    assert_array_equal(report.to_frame()["kind"], on_shops.kinds_)
    wide = report.by_kind.to_frame().loc["wide"]
    assert wide["weight"] == pytest.approx(weight)
    assert wide["score"] == np.mean(scores.argmax(axis=1) == y)
    without = on_shops.prune(np.flatnonzero(~is_wide).tolist())
    assert wide["drop_one"] == pytest.approx(without.score(X, y) - on_shops.score(X, y))
    assert "boosted" in repr(report)


def test_members_from_workers_share_one_layout(on_reviews):
    parallel = forest(14, n_jobs=2).fit(*reviews(400))
    assert (
        len({id(member.layout_) for member in pickle.loads(pickle.dumps(parallel))})
        == 1
    )


@pytest.mark.parametrize("n_classes", [2, 6])
def test_boosting_is_as_good_as_scikit_learns(n_classes):
    X, y = make_classification(
        2400, 8, n_informative=6, n_classes=n_classes, random_state=0
    )
    peer = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(
        X[:800], y[:800]
    )
    expected = log_loss(y[1600:], peer.predict_proba(X[1600:]))
    assert held_out_loss(BoostedMember(random_state=0), X, y) < 1.05 * expected


def test_a_symmetric_tree_finds_the_cut_and_takes_a_newton_step():
    rng = np.random.RandomState(0)
    columns = np.float32(rng.randint(8, size=(3, 400)))
    y = (columns[1] > 4) * 1.0
    tree = next(grow_trees(columns, y[None], np.ones(400), np.zeros(1), rng))
    assert (tree.features[0, 0], tree.thresholds[0, 0]) == (1, 4.5)
    leaf = sum(
        (columns[tree.features[i, 0]] > tree.thresholds[i, 0]) << i
        for i in range(DEPTH)
    )
    steps = np.bincount(leaf, y - 0.5) / (np.bincount(leaf) / 4 + 5)
    assert_allclose(tree.logits(columns)[0], 0.15 * steps[leaf], atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("depth", [None, 3])
def test_a_compact_tree_equals_scikit_learns(depth, form, digits):
    X, X_new, y, _ = digits
    X, X_new = np.float32(X), np.float32(X_new)
    peer = DecisionTreeClassifier(
        splitter="random", max_depth=depth, random_state=0
    ).fit(X, y)
    X_new[:, peer.tree_.feature[0]] = peer.tree_.threshold[0]
    stored = pickle.dumps(CompactTree(peer.tree_))
    tree = pickle.loads(stored)
    assert_array_equal(
        tree.values_at(tree.apply(form(X_new))), peer.predict_proba(X_new)
    )
    assert (
        len(pickle.dumps(tree))
        < 1.1 * len(stored)
        < len(pickle.dumps(peer)) / (2 if depth else 10)
    )


def test_members_stop_early_on_noise():
    rng = np.random.RandomState(0)
    X, y = rng.randn(900, 20), rng.randint(2, size=900)
    for kind in (BoostedMember, WideMember, NetworkMember):
        assert held_out_loss(kind(random_state=0), X, y) < np.log(2) + 0.03


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_wide_member_reaches_the_logistic_regression(n_classes, iris):
    X, y = iris[0], iris[1].clip(3 - n_classes) - (3 - n_classes)
    weight = 1.0 + np.arange(150) % 3
    targets = np.eye(n_classes)[y].T[n_classes == 2 :]
    coef = np.zeros((5, len(targets)))
    for _ in range(9):
        coef = _refine_coef(coef, csr_array(X), targets, weight, 2.0)
    peer = LogisticRegression(C=0.5, tol=1e-8, max_iter=999).fit(X, y, weight)
    assert_allclose(coef[:-1].T, peer.coef_, atol=0.03)


def test_the_splines_are_scikit_learns():
    values = np.float32(np.random.RandomState(0).lognormal(size=(81, 1)))
    none = np.zeros(0, int)
    design = WideDesign.fit(values, np.arange(1), none)
    found = design(values, np.zeros((81, 0), int), None).toarray()[:, 1:]
    expected = SplineTransformer(9, 1, knots=design.knots.T).fit_transform(values)
    assert_allclose(found, expected, atol=1e-6)
    assert_array_equal(design.knots[0], np.sort(values[:, 0])[::10])


def test_a_value_that_fills_a_column_leaves_cuts_for_the_rest():
    values = np.r_[np.zeros(9000), np.arange(1, 101)]
    assert len(capped_quantiles(values, np.linspace(0, 1, 20))) >= 18


def test_the_network_learns_a_curved_boundary():
    X, y = make_circles(900, noise=0.1, factor=0.4, random_state=0)
    assert held_out_loss(NetworkMember(random_state=0), X, y) < 0.05


def test_boosting_gives_up_once_its_fold_stops_improving(monkeypatch):
    n_grown = []

    def counted(*arguments):
        for tree in grow_trees(*arguments):
            n_grown.append(1)
            yield tree

    monkeypatch.setattr("skvote._members.kinds.boosted.grow_trees", counted)
    rng = np.random.RandomState(0)
    held_out_loss(BoostedMember(random_state=0), rng.randn(900, 3), rng.rand(900) < 0.5)
    assert 0 < len(n_grown) < 100


def test_an_oblique_tree_splits_along_the_discriminant():
    rng = np.random.RandomState(0)
    y = rng.randint(2, size=900)
    X = 3 * rng.randn(900, 1) + rng.normal(0, 0.03, (900, 12))
    X[:, 0] += 0.2 * y
    losses = [
        held_out_loss(kind(random_state=0), X, y) for kind in (ObliqueTree, RandomTree)
    ]
    assert losses[0] < losses[1] / 10


def test_categories_means_and_splines_export(on_shops):
    assert export(on_shops, shops(300, seed=1)[0].replace("s1", "new")).graph.node
