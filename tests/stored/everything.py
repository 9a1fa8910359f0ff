"""One of every object that a user can store, with what it did when it was stored.

Some hold scikit-learn's models, so each format has a file for each of its versions.
`python -m tests.stored.everything` adds one. None is ever made again.
"""

import lzma
import pickle
from contextlib import suppress
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from scipy.sparse import csr_array
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skvote import (
    Ballots,
    CascadeClassifier,
    CombinerComparison,
    CombinerComparisonDisplay,
    Election,
    EnsembleSizeCurve,
    EnsembleSizeDisplay,
    ErrorCoverageDisplay,
    MemberReport,
    MemberReportDisplay,
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
    VotingForestClassifier,
    combiners,
    compare_combiners,
    cross_val_ballots,
    ensemble_size_curve,
    member_report,
    vote,
)
from skvote._utils.stored import FORMAT
from tests.helpers import FIXED, TRAINED, raw_table, xgboost
from tests.stored.models import NearestMean, X, y

FOLDER = Path(__file__).parent
SUFFIX = f"-sklearn-{sklearn.__version__}.pickle.xz"
SCORES = np.random.RandomState(0).dirichlet(np.ones(3), (3, 60)).round(1)
# These rows need not sum to 1. Formats 1 to 3 counted them as they are without a word.
RAW = {"scale": "raw"} if "scale" in signature(Ballots).parameters else {}
FRAME = pd.DataFrame(X, columns=list("uvw"), index=np.arange(60)[::-1])
MANY_Y = np.tile(y, 10)
MANY_X = np.tile(X, (10, 1)) + np.random.RandomState(1).normal(0, 0.3, (600, 3))


class UsersRule(combiners.Combiner):
    def __init__(self, count=2):
        self.count = count

    def tally(self, ballots):
        return ballots.total(ballots.ranks <= self.count)


class UsersLearner(combiners.Combiner):
    def fit(self, ballots, y):
        self.prior_ = (y[:, None] == ballots.classes).mean(axis=0)
        return self

    def tally(self, ballots):
        return ballots.total(ballots.confidences) / self.prior_


class UsersSubclass(combiners.NaiveBayes):
    def tally(self, ballots):
        return super().tally(ballots) ** 2


class UsersWrapper(combiners.TrainedCombiner):
    def learn(self, evidence):
        self.rule_ = evidence.train(combiners.Blend())

    def tally(self, ballots):
        return self.rule_.tally(ballots) ** 2


def behaviour(thing):
    """Return what a user can see of an object, as arrays, numbers and text."""
    if isinstance(thing, tuple) and hasattr(thing[0], "predict"):  # a model and its X
        model, own_X = thing
        found = {"labels": model.predict(own_X), "support": model.predict_proba(own_X)}
        samples = getattr(model, "estimators_samples_", [[0]])
        return found | {"samples": np.concatenate(samples)}
    if isinstance(thing, tuple) and isinstance(thing[0], Ballots):  # and their rule
        election = vote(*thing, tie_break="random", random_state=0)
        return behaviour(election) | {"samples": election.samples}
    if isinstance(thing, CascadeClassifier):
        if not hasattr(thing, "classes_"):
            return {"risk": thing.risk}
        found = {"polled": thing.n_polled(X), "thresholds": thing.thresholds_}
        return behaviour((thing, X)) | found
    if isinstance(thing, VotingEnsembleClassifier | VotingCommitteeClassifier):
        try:
            found = behaviour(thing.elect(X))
        except NotFittedError:
            return {"fitted": False}
        samples = getattr(thing, "estimators_samples_", [[0]])
        return found | {
            "predicted": thing.predict(np.tile(X, (2, 1))),
            "weights": thing.weights_,
            "samples": np.concatenate(samples),
            "oob_score": getattr(thing, "oob_score_", 0),
            "choice": getattr(thing.combiner_, "best_", ""),
            "out_of_fold": getattr(getattr(thing, "oof_ballots_", 0), "scores", 0),
        }
    if isinstance(thing, Election):
        names = ("winner", "support", "classes", "tied", "rejected")
        texts = {"repr": repr(thing), "explained": [thing.explain(i) for i in (0, 7)]}
        return {name: getattr(thing, name) for name in names} | texts
    if isinstance(thing, Ballots):
        names = ("scores", "classes", "weights", "ranks", "pairwise", "first_choices")
        found = {name: getattr(thing, name) for name in names}
        found["features"] = 0 if thing.features is None else thing.features
        return found | {rule: vote(thing, rule).support for rule in FIXED}
    if isinstance(thing, combiners.Combiner):
        return behaviour(
            vote(Ballots(SCORES, classes=list("abc"), features=X, **RAW), thing)
        )
    if isinstance(thing, combiners.EarlyStop):
        return {"points": thing.points(Ballots(SCORES, **RAW)), "quota": thing.quota}
    if isinstance(thing, CombinerComparison):
        figures = {"p_values": list(thing.p_values.values()), "best": thing.best}
        return thing.scores | figures | {"member": thing.member_score}
    if isinstance(thing, EnsembleSizeCurve):
        return thing.scores | {"sizes": thing.sizes, "n_draws": thing.n_draws}
    if isinstance(thing, MemberReport):
        return {"repr": repr(thing), "pairs": thing.pairwise("kappa")}
    if isinstance(thing, ErrorCoverageDisplay):
        return {"coverage": thing.coverage, "error": thing.error}
    if isinstance(thing, combiners.Evidence):
        return behaviour(thing.ballots) | {"y": thing.y, "presence": thing.presence}
    if isinstance(thing, combiners.TieBreak):
        return {"first": thing.first(SCORES[0] < 0.5, Ballots(SCORES, **RAW))}
    if isinstance(thing, combiners.Outcome):
        return thing._asdict()
    shown = (getattr(thing, name, None) for name in ("curve", "report", "comparison"))
    return behaviour(next(filter(None, shown)))


def bag(member=None, **options):
    member = DecisionTreeClassifier(max_depth=2) if member is None else member
    return VotingEnsembleClassifier(member, 3, random_state=0, **options)


def committee(**options):
    members = [
        ("margins", NearestMean()),
        ("gone", "drop"),
        ("frozen", FrozenEstimator(GaussianNB().fit(X[y < "c"], y[y < "c"]))),
        ("tree", DecisionTreeClassifier(max_depth=2)),
    ]
    options |= {"random_state": 0, "assume_unseen": True}
    return VotingCommitteeClassifier(members, **options)


def estimators():
    rules = [*FIXED, *TRAINED, UsersRule(), UsersLearner(), UsersSubclass()]
    rules += [combiners.Majority(0.9, "stv"), combiners.Stacking(pool=False)]
    for make in (bag, committee):
        name = make.__name__
        for rule in rules:
            model = make(combiner=rule, tie_break="random").fit(X, y)
            yield f"{name} with {rule}", model
        yield f"unfitted {name}", make()
        yield f"{name} with learnt weights", make(weights="oob").fit(X, y)

        weights = [1, 2, 3, 4][: 3 + (make is committee)]
        edited = make(weights=list(weights), combiner="naive_bayes").fit(X, y)
        edited.weights[0] = 99
        yield f"{name} whose list of weights was edited", edited
        yield f"{name} given weights", make().fit(X, y).set_params(weights=weights)
        assigned = make().fit(X, y)
        assigned.weights = weights
        yield f"{name} assigned weights", assigned
        yield f"{name} owing weights", make().fit(X, y).set_params(weights="oob")
        yield f"{name} owing training", make().fit(X, y).set_params(combiner="bks")

        model = make().fit(X, y)
        trained = combiners.NaiveBayes().fit(model.ballots(X), y[::-1])
        model.set_params(combiner=FrozenEstimator(trained))
        yield f"{name} given a trained rule", model
        yield f"{name} that retrained a rule", make(combiner=trained).fit(X, y)

    options = {"max_features": 2, "oob_score": True, "warm_start": True}
    yield "warm bag", bag(**options).fit(X, y, groups=np.arange(60) // 3)
    for peer in [
        RandomForestClassifier(3, max_depth=2),
        BaggingClassifier(GaussianNB(), 3, max_features=2),
        AdaBoostClassifier(n_estimators=3),
    ]:
        peer.set_params(random_state=0).fit(X, y)
        recount = VotingCommitteeClassifier.from_ensemble
        yield f"from {type(peer).__name__}", recount(peer, "borda")
    yield "from an ensemble, owing weights", recount(peer, weights="oob")


def pruned_and_cascaded():
    many = MANY_X, MANY_Y
    for make in (bag, committee):
        name = make.__name__
        for rule in [*TRAINED, "dawid_skene", "borda", UsersWrapper()]:
            model = make(combiner=rule).fit(*many)
            yield f"{name} with {rule} on many rows", model
            yield f"{name} with {rule}, pruned by weight", model.prune()
            with suppress(ValueError):  # a committee keeps the members that it weighed
                yield f"{name} with {rule}, pruned by hand", model.prune([0, 2])
        model = make(weights="oob").fit(*many)
        yield f"{name} with learnt weights, pruned", model.prune([1, 2])
        for inner in ("sum", "blend"):
            model = make(combiner=combiners.Abstain(inner, 0.4)).fit(*many)
            yield f"{name} that abstains from {inner}", model
        for rule in (combiners.Blend(), combiners.Abstain(max_error=0.4)):
            model = make().fit(X, y)
            order = [2, 0, 1] if make is committee else [0, 1, 2]
            rule.fit(model.ballots(MANY_X).take_members(order), MANY_Y)
            model.set_params(combiner=FrozenEstimator(rule))
            yield f"{name} given {rule}", model
            yield f"{name} given {rule}, pruned", model.prune()
        weighted = make(weights=np.arange(1.0, 4 + (make is committee))).fit(X, y)
        weighted.weights[0] = 99
        yield f"{name} whose array of weights was edited", weighted
        changed = make(combiner="blend").fit(X, y).set_params(response_method="predict")
        yield f"{name} that votes in another way", changed
        for rule in ("sum", "blend", "naive_bayes"):
            cascade = CascadeClassifier(make(combiner=rule), risk=0.1, random_state=0)
            yield f"cascade of a {name} with {rule}", cascade.fit(*many)
    yield "unfitted cascade", CascadeClassifier(bag())
    frozen = FrozenEstimator(bag(combiner="product").fit(X, y))
    cascade = CascadeClassifier(frozen, risk=0.1, assume_unseen=True)
    yield "frozen cascade", cascade.fit(MANY_X)
    corrected = bag(combiner="auto", max_features=1).fit(*many)
    assert corrected.combiner_.best_ == "corrected_blend"
    yield "corrected blend", corrected
    lender = bag(max_features=2).fit(X, y)
    yield "from a bag", VotingCommitteeClassifier.from_ensemble(lender)
    yield "unfitted bag of XGBoost", bag(xgboost())
    yield "bag of XGBoost", bag(xgboost()).fit(X, y)

    narrow = FrozenEstimator(GaussianNB().fit(FRAME[["w", "u"]], y))
    members = [("narrow", narrow), ("wide", GaussianNB())]
    by_name = VotingCommitteeClassifier(members, combiner="blend", assume_unseen=True)
    by_name.fit(FRAME, y)
    yield "committee on named columns", (by_name, FRAME)
    yield "election on a frame", by_name.elect(FRAME)
    kernel, svm = rbf_kernel(MANY_X[:120]), SVC(kernel="precomputed")
    lax = combiners.Abstain(max_error=0.7)
    for model in (
        bag(svm),
        VotingCommitteeClassifier([("svm", svm)], combiner=lax, random_state=0),
        CascadeClassifier(bag(svm), risk=0.2, random_state=0),
    ):
        model.fit(kernel, MANY_Y[:120])
        yield f"{type(model).__name__} on a kernel", (model, kernel[:9])


def kept_work_and_decisions():
    members = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=2))]
    for options in [
        {"combiner": "blend"},
        {"combiner": "blend", "refit": False},
        {"combiner": "sum"},
        {"combiner": combiners.Abstain(max_error=0.9)},
    ]:
        warm = VotingCommitteeClassifier(members, warm_start=True, **options)
        yield f"warm committee with {options}", warm.fit(X, y)
    grid = DecisionTreeClassifier(), {"max_depth": [1, 2, 3]}
    from_grid = VotingCommitteeClassifier.from_grid(*grid, random_state=0).fit(X, y)
    yield "from a grid", from_grid
    yield "from a grid, pruned", from_grid.prune()
    yield "election of a grid", from_grid.elect(X)

    costs = [[0, 1, 1], [5, 0, 5], [1, 1, 0]]
    aims = {"costs": costs, "scoring": "f1_macro", "priors": [0.7, 0.2, 0.1]}
    for make in (bag, committee):
        name = make.__name__
        for aim, value in aims.items():
            for inner in ("sum", "blend"):
                model = make(combiner=combiners.Decide(inner, **{aim: value})).fit(X, y)
                yield f"{name} that decides by {aim} from {inner}", model
        yield f"election of a {name} that decides", model.elect(X)
        model = make().fit(X, y)
        decide = combiners.Decide("blend", costs=costs).fit(model.ballots(X), y)
        frozen = make(combiner=FrozenEstimator(decide))
        yield f"{name} with a frozen Decide", frozen.fit(X, y)
        model = make(combiner="blend").fit(X, y)
        own = combiners.Blend().fit(model.ballots(MANY_X), MANY_Y)
        model.set_params(combiner=FrozenEstimator(own))
        yield f"{name} whose blend was replaced", model
    unsorted = Ballots(SCORES, classes=list("cab"), **RAW)
    yield "Decide", combiners.Decide(costs=costs).fit(SCORES, y, **RAW)
    decide = combiners.Decide("sum", costs=costs).fit(unsorted, y)
    yield "Decide on unsorted classes", (unsorted, decide)


def copies_of_rows():
    rows = np.arange(60).repeat(3)
    as_one = bag(oob_score=True).fit(X[rows], y[rows])
    yield "bag that drew copies as one", as_one
    yield "bag that held copies out", bag(combiner="bks").fit(X[rows], y[rows])
    rows = np.r_[np.flatnonzero(y < "c"), np.flatnonzero(y == "c")[:4]].repeat(2)
    calibrated = CalibratedClassifierCV(GaussianNB(), cv=4)
    yield "bag that skipped copies", bag(calibrated).fit(X[rows], y[rows])


def forests():
    def forest(**options):
        return VotingForestClassifier(7, random_state=0, **options)

    def table(seed):
        frame, labels = raw_table(120, seed)
        frame["iso"] = frame["when"].dt.strftime("%Y-%m-%d")
        frame["zoned"] = frame["when"].dt.tz_localize("UTC").dt.tz_convert("CET")
        frame["wait"] = frame["when"] - pd.Timestamp("1990-01-01")
        frame["price"] = frame["size"].map("{:.2f}".format).replace("nan", " ")
        frame["shop"] = [f"shop {i % 40}" for i in range(seed, seed + 120)]
        return frame, labels

    (known, labels), (new, new_labels) = table(0), table(1)
    for rule in ("blend", "auto", "borda", combiners.Decide(costs=[[0, 1], [5, 0]])):
        model = forest(combiner=rule).fit(known, labels)
        yield f"forest with {rule}", (model, new)
    model = forest().fit(known, labels)
    yield "forest on one row", (model, new[:1])
    yield "pruned forest", (model.prune([0, 1, 3, 6]), new)
    yield "election of a forest on a table", model.elect(new)
    yield "report on a forest", member_report(model, new, new_labels)
    ballots = model.ballots(new)
    yield "blend of a forest", (ballots, combiners.Blend().fit(ballots, new_labels))
    yield "unfitted forest", forest()
    yield "warm forest", forest(oob_score=True, warm_start=True).fit(X, y)
    yield "forest on sparse rows", (forest().fit(csr_array(X), y), csr_array(X))
    cascade = CascadeClassifier(forest(), risk=0.1, random_state=0)
    yield "cascade of a forest", cascade.fit(X, y)


def stored_again():
    """What the release before stored, once this one has opened it."""
    with lzma.open(FOLDER / f"format-{FORMAT - 1}{SUFFIX}") as file:
        for name, (stored, *_) in pickle.load(file).items():
            if name.startswith("warm") or "abstains" in name:
                yield f"{name}, stored again", pickle.loads(stored)


def saved_outputs():
    frames = {
        name: pd.DataFrame(own, columns=list("abc")).assign(id=FRAME.index)
        for name, own in zip("rst", SCORES, strict=True)
    }
    named = Ballots(frames, sample="id", classes=list("abc"), **RAW)
    wide = pd.DataFrame({"r": y, "s": np.roll(y, 3), "t": y[::-1]}, FRAME.index)
    wide.iloc[::7, 1] = None
    long = wide.rename_axis("id").reset_index().melt("id")
    roles = {"sample": "id", "member": "variable", "label": "value"}
    tables = {
        "wide": Ballots.from_table(wide),
        "long": Ballots.from_table(long, **roles),
    }
    for name, ballots in {"named": named, **tables}.items():
        yield f"{name} ballots", ballots
        yield f"{name} ballots with their ids", (ballots, "plurality")
        yield f"election on {name} ballots", vote(ballots, "dawid_skene")
    fewer = Ballots.from_table(long.query("variable != 't' and value != 'c'"), **roles)
    yield "a later table", (fewer, combiners.DawidSkene().fit(tables["long"]))
    y_by_id = dict(zip(FRAME.index, y, strict=True))
    blend = combiners.Blend().fit(named, y_by_id)
    yield "blend by name", (named.take_members([2, 0, 1]), blend)
    yield "ballots of logits", bag(LogisticRegression()).fit(X, y).ballots(X)
    yield "ballots by folds", cross_val_ballots(committee(), X, y)
    yield "ballots out of bag", cross_val_ballots(bag(), X, y, cv="oob")

    evidence = combiners.Evidence(named, np.arange(60) % 3, np.arange(60.0))
    report = member_report(named, y=y_by_id)
    coverage = ErrorCoverageDisplay.from_estimator(named, y=y_by_id)
    yield "evidence", evidence
    yield "outcome", evidence.count(combiners.Majority())
    yield "tie-break", combiners.TieBreak("random", 3)
    yield "comparison of outputs", compare_combiners(named, y=y_by_id)
    yield "report", report
    yield "report without labels", member_report(named)
    yield "report display", MemberReportDisplay(report)
    yield "coverage display", ErrorCoverageDisplay(coverage.coverage, coverage.error)


def everything():
    yield from estimators()
    yield from pruned_and_cascaded()
    yield from kept_work_and_decisions()
    yield from copies_of_rows()
    yield from forests()
    yield from stored_again()
    yield from saved_outputs()
    ballots = Ballots(SCORES, classes=list("abc"), weights=[1, 2, 1], features=X, **RAW)
    for name in [*FIXED, *TRAINED, "dawid_skene"]:
        rule = combiners.get_combiner(name)
        yield name, rule.fit(ballots, y) if hasattr(rule, "fit") else rule
        if rule.early_stop is not None:
            yield f"{name}'s early stop", rule.early_stop

    trees, mixed = bag(combiner="dcs").fit(X, y), committee(combiner="stv").fit(X, y)
    forest = RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, y)
    yield "ballots", ballots
    yield (
        "ballots of labels",
        Ballots.from_labels([y, y[::-1]], weights=SCORES[0].T[:2]),
    )
    yield "ballots of rankings", Ballots.from_rankings([list("ab"), list("cab")])
    yield "election", vote(ballots, "runoff", tie_break="random", random_state=0)
    for name, model in [
        ("trees", trees),
        ("a committee", mixed),
        ("a forest", VotingCommitteeClassifier.from_ensemble(forest, "product")),
    ]:
        yield f"ballots of {name}", model.ballots(X)
        yield f"election of {name}", model.elect(X)
    yield "election on ballots of trees", vote(trees.ballots(X), "borda")

    comparison = compare_combiners(bag(), X, y, cv=3)
    curve = ensemble_size_curve(trees, X, y)
    yield "comparison", comparison
    yield "out-of-bag comparison", compare_combiners(bag(), X, y, cv="oob")
    yield "size curve", curve
    yield "comparison display", CombinerComparisonDisplay(comparison)
    yield "size display", EnsembleSizeDisplay(curve)


def store():
    """Write {name: (pickle before use, pickle after use, behaviour)}."""
    stored = {}
    for name, thing in everything():
        fresh, seen = pickle.dumps(thing, 4), behaviour(thing)
        stored[name] = (fresh, pickle.dumps(thing, 4), seen)
    with lzma.open(FOLDER / f"format-{FORMAT}{SUFFIX}", "xb") as file:
        pickle.dump(stored, file, 4)


if __name__ == "__main__":
    from tests.stored import everything as by_name  # so that pickle finds the classes

    by_name.store()
