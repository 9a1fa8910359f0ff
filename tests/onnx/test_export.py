"""Exported models, run in ONNX Runtime, against the models themselves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.checker import check_model
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skvote.onnx  # noqa: F401
from skvote import CascadeClassifier, VotingCommitteeClassifier
from skvote.combiners import BestOf, Blend, EnsembleSelection, Stacking, SumRule
from tests.helpers import bag, committee, ignore_convergence

# skl2onnx reads an attribute of SVC that is deprecated.
pytestmark = [ignore_convergence, pytest.mark.filterwarnings("ignore:Attribute `prob")]
RULES = ["sum", "plurality", "product", "borda", "blend", "selection", "stacking"]
NAMES = np.array(["zebra", "ant", "émeu", "cat"])


def data(n_classes=4):
    X, y = make_classification(
        600, 6, n_informative=4, n_classes=n_classes, random_state=0
    )
    return X[:300], NAMES[y[:300]], X[300:]


def run(model, X, **options):
    exported = to_onnx(model, X[:1], **options)
    check_model(exported, full_check=True)
    feed = {"X": X}
    if isinstance(X, pd.DataFrame):
        feed = {name: X[[name]].to_numpy() for name in X}
    session = InferenceSession(exported.SerializeToString())
    labels, support = session.run(
        None, {i.name: feed[i.name] for i in session.get_inputs()}
    )
    if isinstance(support, list):
        support = np.array(
            [[row[label] for label in model.classes_] for row in support]
        )
    return labels, support


def check(model, X, atol=2e-5, **options):
    labels, support = run(model, X, **options)
    assert_allclose(support, model.predict_proba(X), atol=atol)
    assert_array_equal(labels, model.predict(X))
    assert_array_equal(model.classes_[support.argmax(axis=1)], labels)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "member",
    [DecisionTreeClassifier(min_samples_leaf=3), LogisticRegression()],
    ids=["trees", "logistic"],
)
def test_a_bag_with_weights_and_column_subsets(member, n_classes, rule):
    X, y, X_new = data(n_classes)
    subsets = {"max_features": 4, "bootstrap_features": True}
    model = bag(member, combiner=rule, weights=[1, 0, 2, 1, 2], **subsets).fit(X, y)
    check(model, X_new)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_mixed_committee_in_a_pipeline(n_classes, rule):
    X, y, X_new = data(n_classes)
    members = [
        GaussianNB(),
        KNeighborsClassifier(),
        MLPClassifier((5,), max_iter=20),
        make_pipeline(StandardScaler(), SVC()),
        LinearSVC(),
        RidgeClassifier(),
        LinearDiscriminantAnalysis(),
        bag(DecisionTreeClassifier(max_depth=3)),
    ]
    model = VotingCommitteeClassifier(
        [(f"m{i}", m) for i, m in enumerate(members)], combiner=rule, random_state=0
    )
    check(
        make_pipeline(StandardScaler(), model).fit(X, y), X_new.astype(np.float32), 1e-4
    )


@pytest.mark.parametrize("rule", RULES[:4])
@pytest.mark.parametrize("member", [None, KNeighborsClassifier(3)])
@pytest.mark.parametrize("method", ["auto", "predict"])
def test_ties_go_to_the_first_class(rule, member, method):
    X, y, X_new = data()
    model = bag(member, 2, combiner=rule, response_method=method).fit(X, y)
    assert model.elect(X_new).tied.sum() > 10
    check(model, X_new)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("narrow", [LogisticRegression(), LinearSVC()])
def test_a_member_that_lacks_a_class(narrow, rule):
    X, y, X_new = data()
    frozen = FrozenEstimator(narrow.fit(X[y != "cat"], y[y != "cat"]))
    members = [("all", LogisticRegression()), ("narrow", frozen)]
    check(
        VotingCommitteeClassifier(members, combiner=rule, assume_unseen=True).fit(X, y),
        X_new,
    )


def test_a_class_that_the_stacker_never_saw():
    X, y, X_new = data()
    model = committee(
        FrozenEstimator(GaussianNB().fit(X, y)), combiner="stacking", assume_unseen=True
    )
    assert "cat" in model.fit(X[y != "cat"], y[y != "cat"]).predict(X_new)
    check(model, X_new)


@pytest.mark.parametrize(
    "rule",
    [
        BestOf(["sum", "borda", "stacking"]),
        EnsembleSelection("borda", "accuracy"),
        Stacking(pool=False),
        Stacking(passthrough=True),
    ],
    ids=repr,
)
def test_options_of_combiners(rule):
    X, y, X_new = data()
    check(bag(LogisticRegression(), combiner=rule, max_features=3).fit(X, y), X_new)


@pytest.mark.parametrize("rule", ["sum", "blend", "selection", "stacking"])
def test_a_pruned_bag(rule):
    X, y, X_new = data()
    check(bag(None, 9, combiner=rule).fit(X, y).prune([0, 1, 4, 5, 8]), X_new)


@pytest.mark.parametrize("kind", [Blend, EnsembleSelection, Stacking])
def test_a_combiner_that_knows_the_members_in_another_order(kind):
    X, y, X_new = data()
    members = [GaussianNB(), KNeighborsClassifier(), LogisticRegression()]
    model = VotingCommitteeClassifier(list(zip("abc", members, strict=True)))
    ballots = model.fit(X[:150], y[:150]).ballots(X[150:]).take_members([1, 2, 0])
    check(
        model.set_params(combiner=FrozenEstimator(kind().fit(ballots, y[150:]))), X_new
    )


@pytest.mark.parametrize(
    "peer", [RandomForestClassifier(9), BaggingClassifier(GaussianNB(), max_features=3)]
)
def test_borrowed_members(peer):
    X, y, X_new = data()
    peer.set_params(random_state=0).fit(X, y)
    check(VotingCommitteeClassifier.from_ensemble(peer, "plurality"), X_new)


@pytest.mark.parametrize("labels", [[7, -1], [False, True], [2.0, 1.0], ["a", "b"]])
@pytest.mark.parametrize("method", ["auto", "predict"])
@pytest.mark.parametrize("zipmap", [True, False])
def test_kinds_of_label(labels, method, zipmap):
    X, y, X_new = data(2)
    y = pd.Series(np.where(y == "ant", *labels))
    model = bag(response_method=method).fit(X, y)
    check(model, X_new, options={"zipmap": zipmap})


def test_missing_values_and_values_at_a_threshold():
    rng = np.random.RandomState(0)
    X = 1 + rng.randint(40, size=(400, 2)) * 3 * float(np.finfo(np.float32).eps)
    X[rng.rand(400, 2) < 0.1] = np.nan
    model = bag().fit(X, rng.randint(3, size=400))
    check(model, X)
    thresholds = np.concatenate([member.tree_.threshold for member in model])
    check(model, thresholds[np.isfinite(thresholds), None].repeat(2, axis=1))


@pytest.mark.parametrize("member", [None, LogisticRegression()])
@pytest.mark.parametrize("max_features", [1.0, 3])
def test_a_frame_of_numbers(member, max_features):
    X, y, X_new = data()
    X, X_new = (pd.DataFrame(a).add_prefix("x").astype({"x2": int}) for a in (X, X_new))
    check(bag(member, max_features=max_features).fit(X, y), X_new)


def test_members_that_encode_a_frame_or_read_texts():
    X, y, _ = data()
    frame = pd.DataFrame(X[:, :2].astype(np.float32), columns=["a", "b"])
    frame["kind"] = pd.Series(np.where(X[:, 2] > 0, "up", "down"), dtype=object)
    encode = make_column_transformer(
        (OneHotEncoder(), ["kind"]), (StandardScaler(), ["b", "a"])
    )
    check(bag(make_pipeline(encode, LogisticRegression())).fit(frame, y), frame)
    texts = np.array(["good one", "bad one", "so good", "very bad"] * 5, dtype=object)
    reader = make_pipeline(CountVectorizer(), MultinomialNB())
    model = bag(reader).fit(texts, ["+", "-"] * 10)
    options = {"locale": "C"}
    check(
        model,
        texts,
        initial_types=[("X", StringTensorType([None]))],
        options={CountVectorizer: options},
    )


@pytest.mark.parametrize("opset", [13, 17, 18])
def test_older_opsets(opset):
    X, y, X_new = data()
    check(
        bag(KNeighborsClassifier(), combiner="borda").fit(X, y),
        X_new,
        target_opset=opset,
    )


class Mine(SumRule):
    pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"combiner": "stv"}, "'stv' cannot be exported"),
        ({"combiner": Mine()}, r"'Mine\(\)' cannot be exported"),
        ({"combiner": EnsembleSelection("median")}, "'median' cannot be exported"),
        ({"tie_break": "random"}, "tie_break='random' cannot be exported"),
        ({"estimator": DummyClassifier()}, "exporting member 0"),
    ],
)
def test_what_cannot_be_exported_is_named(options, message):
    X, y, _ = data()
    model = bag(GaussianNB()).set_params(**options).fit(X, y)
    with pytest.raises((ValueError, RuntimeError), match=message):
        to_onnx(model, X[:1])


def test_a_frames_columns_go_by_name_and_a_wrong_width_is_refused():
    X, y, _ = data()
    frame = pd.DataFrame(X).add_prefix("x ")
    model = bag().fit(frame, y)
    session = InferenceSession(to_onnx(model, frame.iloc[:1, ::-1]).SerializeToString())
    feed = {name.replace(" ", "_"): frame[[name]].to_numpy() for name in frame}
    assert_array_equal(session.run(None, feed)[0], model.predict(frame))
    with pytest.raises(ValueError, match=r"new: \['target'\]"):
        to_onnx(model, frame.assign(target=1.0)[:1])
    with pytest.raises(ValueError, match="X has 12 features"):
        to_onnx(model, np.c_[X, X][:1])


@pytest.mark.parametrize(
    "options", [{"combiner": "blend"}, {"response_method": "predict"}]
)
def test_missing_values_for_trees_among_other_members(options):
    X, y, X_new = data()
    X_new[::3, 2] = X_new[1::3, 0] = np.nan
    tree = DecisionTreeClassifier(min_samples_leaf=4, random_state=0)
    members = [("a", tree), ("b", FrozenEstimator(clone(tree).fit(X[:99], y[:99])))]
    check(
        VotingCommitteeClassifier(members, **options, assume_unseen=True).fit(X, y),
        X_new,
    )


def test_searches_export_as_their_best_model():
    X, y, X_new = data(2)
    members = [
        ("a", GridSearchCV(LinearSVC(), {"C": [0.1, 1]})),
        ("b", GridSearchCV(LinearDiscriminantAnalysis(), {"tol": [1e-4]})),
    ]
    check(VotingCommitteeClassifier(members).fit(X, y), X_new)


@pytest.mark.filterwarnings("ignore:The `probability`:FutureWarning")
@pytest.mark.parametrize(
    "member", [SVC(probability=True), OneVsRestClassifier(LinearSVC())]
)
def test_margins_that_skl2onnx_gets_wrong_are_refused(member):
    X, y, _ = data()
    with pytest.raises(ValueError, match="cannot export the margins"):
        to_onnx(bag(member, response_method="decision_function").fit(X, y), X[:1])


def test_a_cascade_points_to_its_ensemble():
    X, y, _ = data()
    with pytest.raises(ValueError, match="export its estimator_"):
        to_onnx(CascadeClassifier(bag(), risk=0.1).fit(X, y), X[:1])
