"""`fuse` beside pandas and ranx; and how often the truth is among a rule's top 3."""

import argparse
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import ranx
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingEnsembleClassifier, fuse

from .common import FIXED_RULES, duration, header, race, read_table, row

ROLES = {
    "sample": "query",
    "member": "system",
    "label": "document",
    "score": "score",
    "scale": "raw",
}
RANX_NAMES = {"rrf": "rrf", "borda": "bordafuse", "sum": "sum"}


def hits(n_queries):
    """Return five systems' top 10 of 25 documents, which each query has to itself."""
    rng = np.random.RandomState(0)
    scores = rng.rand(n_queries, 1, 25) + 2 * rng.rand(n_queries, 5, 25)
    query, system, document = np.nonzero(scores.argsort().argsort() >= 15)
    names = {"query": query, "system": system, "document": 25 * query + document}
    table = pd.DataFrame({k: k[0] + pd.Series(v).astype(str) for k, v in names.items()})
    table["score"] = scores[query, system, document]
    table["rank"] = table.groupby(["query", "system"])["score"].rank(ascending=False)
    return table.sample(frac=1, random_state=0)


def by_pandas(table):
    points = table.assign(points=1 / (60 + table["rank"]))
    totals = points.groupby(["query", "document"], as_index=False)["points"].sum()
    totals = totals.sort_values(["query", "points"], ascending=[True, False])
    return totals.assign(place=totals.groupby("query").cumcount() + 1)


def by_ranx(table, rule="rrf"):
    table = table.astype({"query": object, "document": object})
    runs = [
        ranx.Run.from_df(own, "query", "document", "score")
        for _, own in table.groupby("system")
    ]
    return ranx.fuse(runs, norm=None, method=RANX_NAMES[rule]).to_dataframe()


def check_against_ranx():
    table = hits(300)
    for rule in RANX_NAMES:
        ours = fuse(table, **ROLES, combiner=rule).set_index(["query", "document"])
        theirs = by_ranx(table, rule).set_index(["q_id", "doc_id"])["score"]
        if rule == "borda":  # ranx gives the last place 1 point, and skvote 0
            theirs -= table["system"].nunique()
        theirs /= theirs.groupby("q_id").transform("sum")
        gap = np.abs(
            ours["support"].sort_index().array - theirs.sort_index().array
        ).max()
        if not gap < 1e-9:
            raise SystemExit(f"Under {rule}, the support is {gap} from ranx's.")
        print(f"{rule}: the support is within {gap:.0e} of ranx's")


def peak_megabytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fusing():
    print(
        "\n"
        + header("queries", "labels", "`fuse`", "peak MB", "pandas", "ratio", "ranx")
    )
    for n_queries in (10_000, 100_000):
        table = hits(n_queries)
        ours = partial(fuse, table, **ROLES)
        (own, theirs), _ = race(ours, partial(by_pandas, table), repeats=3)
        slow = ""
        if n_queries == 10_000:
            slow = duration(race(partial(by_ranx, table), repeats=1)[0])
        sizes = f"{n_queries:,}", f"{table['document'].nunique():,}"
        peak, ratio = round(peak_megabytes(ours)), f"{np.median(own / theirs):.1f}"
        print(row(*sizes, duration(own), peak, duration(theirs), ratio, slow))


def top_three(folder):
    X, y = read_table(folder, "letter")
    X, found = scale(X), {rule: [] for rule in [*FIXED_RULES, "rrf", "blend", "auto"]}
    del found["majority"]  # it ranks as plurality does, where it does not reject
    for seed in range(3):
        member = DecisionTreeClassifier(max_depth=6, max_features="sqrt")
        bag = VotingEnsembleClassifier(member, random_state=seed)
        for rule, results in found.items():
            bag.set_params(combiner=rule).fit(X[:10_000], y[:10_000])
            right = bag.elect(X[10_000:]).top(3) == y[10_000:, None]
            results.append([right[:, 0].mean(), right.any(axis=1).mean()])
    print("\n" + header("combiner", "top 1, %", "top 3, %"))
    means = {rule: 100 * np.mean(results, axis=0) for rule, results in found.items()}
    for rule in sorted(means, key=lambda rule: -means[rule][1]):
        print(row(rule, *means[rule].round(1)))


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.rankings", description=__doc__
    )
    parser.add_argument("--data", required=True, help="a folder of .csv.gz tables")
    folder = parser.parse_args().data
    warnings.filterwarnings("ignore", module="ranx")
    check_against_ranx()
    fusing()
    top_three(folder)


if __name__ == "__main__":
    main()
