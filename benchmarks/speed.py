"""Speed and memory against the peers, as medians from the same run."""

import argparse
import tempfile
import tracemalloc
import warnings
from functools import cached_property, partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from skvote import (
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
    compare_combiners,
    vote,
)

from .common import (
    FIXED_RULES,
    TEN_RULES,
    duration,
    header,
    race,
    read_table,
    row,
    speed_up,
)

QUICK = ("rules", "one_row", "auto", "onnx", "fit", "counting")
LONG = ("jobs", "comparing", "memory", "scaling")
TITLES = "skvote", "against", "its time", "speed-up", "quartiles"
N_SINGLE_ROWS = 20  # in each turn
Bag = partial(VotingEnsembleClassifier, random_state=0)
Bagging = partial(BaggingClassifier, random_state=0)


def peak_megabytes(run):
    """Return the most memory that a call held at once, less that of its result."""
    tracemalloc.start()
    result = run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - result.nbytes) / 1e6


def require(agreed, what):
    if not agreed:
        raise SystemExit(f"The answers disagree: {what}")


class Benchmark:
    def __init__(self, folder, repeats):
        if folder:
            X, y = read_table(folder, "letter")
        else:
            X, y = make_classification(
                20_000,
                16,
                n_informative=14,
                n_classes=26,
                n_clusters_per_class=1,
                class_sep=2,
                flip_y=0,
                random_state=0,
            )
        X = scale(X)
        self.train, self.test = (X[:10_000], y[:10_000]), (X[10_000:], y[10_000:])
        self.repeats, self.race = repeats, partial(race, repeats=repeats)

    def rows(self, n):
        return np.resize(self.test[0], (n, self.test[0].shape[1]))

    @cached_property
    def trees(self):
        return [kind(n_estimators=100).fit(*self.train) for kind in (Bag, Bagging)]

    @cached_property
    def forest(self):
        return RandomForestClassifier(random_state=0).fit(*self.train)

    @cached_property
    def nets(self):
        """Our bag and the peer's, for each kind of member."""
        members = {
            "17 logistic regressions": LogisticRegression(),
            "17 MLPs": MLPClassifier((64,), learning_rate_init=0.01, max_iter=30),
        }
        return {
            name: [kind(member, 17).fit(*self.train) for kind in (Bag, Bagging)]
            for name, member in members.items()
        }

    def report(self, work, peer, ours, theirs):
        ratio, low, high = speed_up(ours, theirs)
        digits = 1 if ratio < 20 else 0
        gain = f"{ratio:.{digits}f}x", f"{low:.{digits}f} to {high:.{digits}f}"
        print(row(work, duration(ours), peer, duration(theirs), *gain), flush=True)

    def check_same_members(self, peer):
        """The bags are drawn differently, so recount the peer's own members."""
        X = self.test[0]
        ours = VotingCommitteeClassifier.from_ensemble(peer)
        theirs = peer.predict_proba(X)
        require(np.allclose(ours.predict_proba(X), theirs), "probabilities")
        clear = ~ours.elect(X).tied
        require((ours.predict(X) == peer.predict(X))[clear].all(), "predictions")

    def rules(self):
        """Predict many rows under every fixed rule."""
        X, pairs = self.rows(50_000), {"100 trees": self.trees, **self.nets}
        columns, peer_times = [], []
        for ours, peer in pairs.values():
            self.check_same_members(peer)

            def under(rule, method="predict", ours=ours):
                return getattr(ours.set_params(combiner=rule), method)(X)

            runs = [partial(under, rule) for rule in FIXED_RULES]
            runs += [partial(under, "sum", "predict_proba"), partial(peer.predict, X)]
            (*seconds, theirs), answers = self.race(*runs)
            ballots = ours.ballots(self.test[0])
            for rule, answer in zip(FIXED_RULES, answers, strict=False):
                full = vote(ballots, rule).winner
                require((answer[: len(full)] == full).all(), f"{rule}, stopped early")
            columns.append([f"{speed_up(own, theirs)[0]:.1f}x" for own in seconds])
            peer_times.append(duration(theirs))
        print("\n" + header("speed-up of `predict`", *pairs))
        for cells in zip([*FIXED_RULES, "`predict_proba`, sum"], *columns, strict=True):
            print(row(*cells))
        print(row("bagging's time", *peer_times), flush=True)

    def one_row(self):
        print("\n" + header("one row", *TITLES))
        recounted = VotingCommitteeClassifier.from_ensemble(self.forest)
        self.check_same_members(self.forest)
        for work, (ours, peer) in {
            "100 trees": self.trees,
            **self.nets,
            "`from_ensemble` of a forest": (recounted, self.forest),
        }.items():
            ours.set_params(combiner="sum")
            seconds, _ = self.race(*(self.row_by_row(m.predict) for m in (ours, peer)))
            against = "the forest" if peer is self.forest else "bagging"
            self.report(work, against, *seconds / N_SINGLE_ROWS)
        frame = pd.DataFrame(self.train[0]).add_prefix("x")
        rows = [frame[i : i + 1] for i in range(N_SINGLE_ROWS)]
        bags = [k(n_estimators=100).fit(frame, self.train[1]) for k in (Bag, Bagging)]
        turns = [lambda bag=bag: [bag.predict(x) for x in rows] for bag in bags]
        seconds, _ = self.race(*turns)
        self.report("100 trees, a DataFrame", "bagging", *seconds / N_SINGLE_ROWS)

    def auto(self):
        """Time "auto" where it takes the corrected blend, and "blend"."""
        print("\n" + header("17 trees of depth 4", "rows", '`"auto"` over `"blend"`'))
        wide = make_classification(
            20_000, 100, n_informative=12, n_classes=4, random_state=0
        )
        sets = {
            "16 features, 26 classes": (*self.train, self.test[0]),
            "100 features, 4 classes": (
                wide[0][:10_000],
                wide[1][:10_000],
                wide[0][10_000:],
            ),
        }
        for name, (X, y, new) in sets.items():
            member = DecisionTreeClassifier(max_depth=4)
            bags = [Bag(member, combiner=c, random_state=0) for c in ("blend", "auto")]
            blend, auto = (bag.fit(X, y) for bag in bags)
            require(auto.combiner_.best_ == "corrected_blend", "auto chose the blend")
            for part in (new[:1], new):
                seconds, _ = self.race(
                    *(partial(m.predict, part) for m in (blend, auto))
                )
                print(row(name, f"{len(part):,}", f"{speed_up(*seconds)[0]:.1f}x"))

    def row_by_row(self, predict):
        return lambda: [predict(x[None]) for x in self.test[0][:N_SINGLE_ROWS]]

    def onnx(self):
        from onnxruntime import InferenceSession, SessionOptions
        from skl2onnx import to_onnx

        import skvote.onnx  # noqa: F401

        X, options = self.test[0], SessionOptions()
        options.intra_op_num_threads = 1
        titles = (
            "one row",
            "in skvote",
            "10,000 rows",
            "in skvote",
            "labels that differ",
        )
        print("\n" + header("in ONNX Runtime", *titles))
        for work, (ours, _) in {"100 trees": self.trees, **self.nets}.items():
            for rule in ("sum", "borda"):
                ours.set_params(combiner=rule)
                exported = to_onnx(ours, X[:1], options={"zipmap": False})
                session = InferenceSession(exported.SerializeToString(), options)

                def run(X, session=session):
                    return session.run(None, {"X": X})[0]

                single, _ = self.race(*map(self.row_by_row, (run, ours.predict)))
                many, labels = self.race(partial(run, X), partial(ours.predict, X))
                times = map(duration, [*single / N_SINGLE_ROWS, *many])
                n_differ = np.count_nonzero(np.not_equal(*labels))
                print(row(f"{work}, {rule}", *times, n_differ), flush=True)
        forest = to_onnx(self.forest, X[:1].astype("f"), options={"zipmap": False})
        session = InferenceSession(forest.SerializeToString(), options)

        def run_forest(X):
            return session.run(None, {"X": X.astype("f")})

        single, many = self.race(self.row_by_row(run_forest), partial(run_forest, X))[0]
        times = duration(single / N_SINGLE_ROWS), "", duration(many), ""
        print(row("scikit-learn's forest of 100", *times, ""))

    def fit(self):
        print("\n" + header("`fit`", *TITLES))
        for name, base, n in (
            ("100 trees", DecisionTreeClassifier(), 100),
            ("17 logistic regressions", LogisticRegression(), 17),
        ):
            fits = (partial(kind(base, n).fit, *self.train) for kind in (Bag, Bagging))
            seconds, (ours, peer) = self.race(*fits)
            require(abs(ours.score(*self.test) - peer.score(*self.test)) < 0.01, name)
            self.report(name, "bagging", *seconds)

    def jobs(self):
        print("\n" + header("with `n_jobs=2`", *TITLES))
        bags = [Bag(n_estimators=200, n_jobs=n) for n in (2, 1)]
        bags[0].fit(*self.train)  # starts the worker processes
        seconds, _ = self.race(*(partial(bag.fit, *self.train) for bag in bags))
        self.report("`fit`, 200 trees", "`n_jobs=1`", *seconds)
        X = self.rows(500_000)
        seconds, answers = self.race(*(partial(bag.predict, X) for bag in bags))
        require(np.array_equal(*answers), "n_jobs")
        self.report("`predict`, 500,000 rows", "`n_jobs=1`", *seconds)

    def counting(self):
        from pref_voting import voting_methods as methods
        from pref_voting.profiles import Profile

        print("\n" + header("counting one election", *TITLES))
        scores = self.nets["17 MLPs"][0].ballots(self.test[0]).scores
        rankings = np.argsort(-scores[:, :200], axis=2).swapaxes(0, 1).tolist()
        for rule, method in (
            ("plurality", methods.plurality),
            ("runoff", methods.plurality_with_runoff_put),
            ("condorcet", methods.copeland),
            ("borda", methods.borda),
            ("stv", methods.instant_runoff_tb),
        ):

            def one_by_one(method=method):
                return [method(Profile(ranking)) for ranking in rankings]

            method(Profile(rankings[0]))  # compiles it
            seconds, (ours, theirs) = self.race(partial(vote, scores, rule), one_by_one)
            pairs = zip(ours.winner, ours.tied, theirs, strict=False)
            require(all(tied or [w] == list(t) for w, tied, t in pairs), rule)
            each = seconds / [[scores.shape[1]], [len(rankings)]]
            self.report(rule, "pref_voting", *each)

    def comparing(self):
        print("\n" + header("ten rules, 17 MLPs", *TITLES))
        bag = Bag(MLPClassifier((32,), max_iter=30))
        data = [part[:2000] for part in self.train]
        runs = (
            partial(run, bag, *data) for run in (compare_combiners, cross_val_score)
        )
        seconds, (ours, theirs) = self.race(*runs)
        require(np.array_equal(ours.scores["sum"], theirs), "compare_combiners")
        self.report("`compare_combiners`", "one `cross_val_score`", *seconds)

        def search(cached):
            with tempfile.TemporaryDirectory() as folder:
                bag.set_params(memory=folder if cached else None)
                grid = GridSearchCV(bag, {"combiner": TEN_RULES}, cv=3).fit(*data)
            return grid.cv_results_["mean_test_score"]

        seconds, scores = race(
            partial(search, True), partial(search, False), repeats=min(3, self.repeats)
        )
        require(np.array_equal(*scores), "memory=")
        self.report("`GridSearchCV` with `memory=`", "no `memory`", *seconds)

    def memory(self):
        X = self.rows(200_000)
        quick = MLPClassifier((16,), max_iter=5)
        bags = self.trees[0], Bag(quick, 100).fit(*self.train)
        peers = self.trees[1], Bagging(quick, 100).fit(*self.train)
        print("\n" + header("peak MB of `predict`", "100 trees", "100 MLPs"))
        peaks = (peak_megabytes(partial(peer.predict, X)) for peer in peers)
        print(row("bagging", *map(round, peaks)))
        for rule in FIXED_RULES:
            runs = (partial(bag.set_params(combiner=rule).predict, X) for bag in bags)
            print(row(rule, *(round(peak_megabytes(run)) for run in runs)), flush=True)

    def scaling(self):
        rules = ("sum", "borda", "stv", "condorcet")
        centres = np.random.RandomState(0).normal(size=(1000, 6))
        y = np.tile(np.arange(1000), 2)
        crowded = centres[y] + np.random.RandomState(1).normal(0, 0.05, (2000, 6))
        new = centres + np.random.RandomState(2).normal(0, 0.05, centres.shape)
        print("\n" + header("rows", "trees", "classes", *rules))
        for bag, X in (
            (self.trees[0], self.rows(100_000)),
            (self.trees[0], self.rows(1_000_000)),
            (Bag(n_estimators=1000).fit(*self.train), self.rows(100_000)),
            (Bag().fit(crowded, y), new),
        ):
            cells = []
            for rule in rules:
                run = partial(bag.set_params(combiner=rule).predict, X)
                [seconds], _ = race(run, repeats=min(3, self.repeats))
                cells.append(f"{duration(seconds)}, {peak_megabytes(run):.0f} MB")
            print(
                row(f"{len(X):,}", len(bag.estimators_), len(bag.classes_), *cells),
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--data", help="a folder with letter.csv.gz (default: synthetic data)"
    )
    parser.add_argument("--only", nargs="+", choices=QUICK + LONG, default=QUICK)
    parser.add_argument("--all", action="store_true", help=f"add {', '.join(LONG)}")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The number of unique classes")
    benchmark = Benchmark(options.data, options.repeats)
    with threadpool_limits(1):
        for section in QUICK + LONG if options.all else options.only:
            getattr(benchmark, section)()


if __name__ == "__main__":
    main()
