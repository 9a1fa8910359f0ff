"""Speed and memory against the peers, as medians from the same run."""

import argparse
import tempfile
import tracemalloc
import warnings
from functools import cached_property, partial

import numpy as np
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

SECTIONS = (
    "predict",
    "members",
    "fit",
    "jobs",
    "counting",
    "comparing",
    "memory",
    "scaling",
)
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
        return Bag(n_estimators=100).fit(*self.train)

    @cached_property
    def peer_trees(self):
        return Bagging(n_estimators=100).fit(*self.train)

    @cached_property
    def nets(self):
        return Bag(MLPClassifier(max_iter=30)).fit(*self.train)

    def report(self, work, peer, ours, theirs, target=None):
        ratio, low, high = speed_up(ours, theirs)
        digits = 2 if ratio < 10 else 0
        gain = f"{ratio:.{digits}f}x", f"{low:.{digits}f} to {high:.{digits}f}"
        verdict = target and f"{target}x, {'met' if ratio >= target else '**missed**'}"
        times = duration(ours), peer, duration(theirs)
        print(row(work, *times, *gain, verdict or "none"), flush=True)

    def check_same_members(self, peer):
        """The bags are drawn differently, so recount the peer's own members."""
        X = self.test[0]
        ours = VotingCommitteeClassifier.from_ensemble(peer)
        theirs = peer.predict_proba(X)
        require(np.allclose(ours.predict_proba(X), theirs), "probabilities")
        clear = ~ours.elect(X).tied
        require((ours.predict(X) == peer.predict(X))[clear].all(), "predictions")

    def predict(self):
        X, ours, peer = self.rows(100_000), self.trees, self.peer_trees
        forest = RandomForestClassifier(max_features=None, random_state=0).fit(
            *self.train
        )
        self.check_same_members(peer)
        self.check_same_members(forest)

        def under(rule):
            return ours.set_params(combiner=rule).predict(X)

        runs = [partial(m.predict, X) for m in (peer, forest)] + [
            partial(under, r) for r in FIXED_RULES
        ]
        (bagging, rf, *seconds), (_, _, *answers) = self.race(*runs)
        for rule, took, answer in zip(FIXED_RULES, seconds, answers, strict=True):
            full = vote(ours.ballots(self.test[0]), rule).winner
            require((answer[: len(full)] == full).all(), f"{rule}, stopped early")
            work, leading = (
                f"`predict`, 100 trees, {rule}",
                rule in ("sum", "plurality"),
            )
            self.report(work, "bagging", took, bagging, 3 if leading else 1)
            if leading:
                self.report(work, "random forest", took, rf, 1.5)

        ours.set_params(combiner="sum")
        seconds, _ = self.race(*(partial(m.predict_proba, X) for m in (ours, peer)))
        self.report("`predict_proba`, 100 trees, sum", "bagging", *seconds, 2)
        seconds, _ = race(
            *(partial(m.predict, X[:1]) for m in (ours, peer)), repeats=200
        )
        self.report("`predict`, one row, 100 trees", "bagging", *seconds, 5)
        seconds, _ = self.race(
            *(partial(m.predict, self.test[0]) for m in (ours, peer))
        )
        self.report("`predict`, 10,000 rows, 100 trees, sum", "bagging", *seconds)

    def members(self):
        X = self.rows(100_000)
        peer = Bagging(MLPClassifier(max_iter=30), 17).fit(*self.train)
        self.check_same_members(peer)
        seconds, _ = self.race(*(partial(m.predict, X) for m in (self.nets, peer)))
        self.report("`predict`, 17 MLPs, sum", "bagging", *seconds, 1.6)

        # The quickest members show what the counting itself costs.
        ours, peer = (
            kind(LogisticRegression(), 17).fit(*self.train) for kind in (Bag, Bagging)
        )
        self.check_same_members(peer)
        for rule in ("sum", "borda"):
            ours.set_params(combiner=rule)
            seconds, _ = self.race(*(partial(m.predict, X) for m in (ours, peer)))
            work = f"`predict`, 17 logistic regressions, {rule}"
            self.report(work, "bagging", *seconds)

    def fit(self):
        for name, base, n, target in (
            ("100 trees", DecisionTreeClassifier(), 100, 1),
            ("17 logistic regressions", LogisticRegression(), 17, 1.5),
        ):
            fits = (partial(kind(base, n).fit, *self.train) for kind in (Bag, Bagging))
            seconds, (ours, peer) = self.race(*fits)
            require(abs(ours.score(*self.test) - peer.score(*self.test)) < 0.01, name)
            self.report(f"`fit`, {name}", "bagging", *seconds, target)

    def jobs(self):
        bags = [Bag(n_estimators=200, n_jobs=n) for n in (2, 1)]
        bags[0].fit(*self.train)  # starts the worker processes
        seconds, _ = self.race(*(partial(bag.fit, *self.train) for bag in bags))
        self.report("`fit`, 200 trees, `n_jobs=2`", "`n_jobs=1`", *seconds, 1.6)
        X = self.rows(500_000)
        seconds, answers = self.race(*(partial(bag.predict, X) for bag in bags))
        require(np.array_equal(*answers), "n_jobs")
        self.report("`predict`, 500,000 rows, `n_jobs=2`", "`n_jobs=1`", *seconds, 1.6)

    def counting(self):
        from pref_voting import voting_methods as methods
        from pref_voting.profiles import Profile

        scores = self.nets.ballots(self.test[0]).scores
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
            self.report(f"counting one election, {rule}", "pref_voting", *each, 200)

    def comparing(self):
        bag = Bag(MLPClassifier((32,), max_iter=30))
        data = [part[:2000] for part in self.train]
        runs = (
            partial(run, bag, *data) for run in (compare_combiners, cross_val_score)
        )
        seconds, (ours, theirs) = self.race(*runs)
        require(np.array_equal(ours.scores["sum"], theirs), "compare_combiners")
        work = "`compare_combiners`, ten rules, 17 MLPs"
        self.report(work, "one `cross_val_score`", *seconds, round(1 / 1.2, 2))

        def search(cached):
            with tempfile.TemporaryDirectory() as folder:
                bag.set_params(memory=folder if cached else None)
                grid = GridSearchCV(bag, {"combiner": TEN_RULES}, cv=3).fit(*data)
            return grid.cv_results_["mean_test_score"]

        seconds, scores = race(
            partial(search, True), partial(search, False), repeats=min(3, self.repeats)
        )
        require(np.array_equal(*scores), "memory=")
        self.report("`GridSearchCV`, ten rules, `memory=`", "no `memory`", *seconds, 5)

    def memory(self):
        X = self.rows(200_000)
        quick = MLPClassifier((16,), max_iter=5)
        bags = self.trees, Bag(quick, 100).fit(*self.train)
        peers = self.peer_trees, Bagging(quick, 100).fit(*self.train)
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
            (self.trees, self.rows(100_000)),
            (self.trees, self.rows(1_000_000)),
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
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The number of unique classes")
    benchmark = Benchmark(options.data, options.repeats)
    titles = "work", "skvote", "against", "its time", "speed-up", "quartiles", "target"
    print(header(*titles))
    with threadpool_limits(1):
        for section in options.only:
            getattr(benchmark, section)()


if __name__ == "__main__":
    main()
