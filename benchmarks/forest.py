"""The forest on raw tables, beside the usual forests and boosters."""

import argparse
import pickle
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import skvote

from .common import CUSHION, header, race, row
from .forest_peers import PEERS, random_forest
from .r_tables import SOURCES, r_table
from .tasks import load_sets, raw_halves

FIGURES = ["log loss", "error", "time"]
LARGE, N_LARGE_TRAINING = "flights-large", 150_000
WITH_WORDS = ["app-reviews", "bird-strikes"]


def by_forest(X, y, X_test, seed):
    model = skvote.VotingForestClassifier(random_state=seed)
    return model.fit(X, y).predict_proba(X_test)


def split(name, table, seed, in_halves):
    if in_halves:
        return raw_halves(table, seed)
    X, y = (
        table.drop(columns="target"),
        np.unique(table["target"], return_inverse=True)[1],
    )
    if name == LARGE:
        return train_test_split(X, y, train_size=N_LARGE_TRAINING, shuffle=False)
    return train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed)


def measure(name, table, seed, model, options):
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = split(name, table, seed, options.halves)
    with threadpool_limits(1):
        start = time.process_time()
        support = (PEERS | {"forest": by_forest})[model](X, y, X_test, seed)
        seconds = time.process_time() - start
    error = np.mean(support.argmax(axis=1) != y_test)
    return model, name, log_loss(y_test, support), error, seconds


def print_losses(sets, options):
    runs = product(sets, range(options.seeds), ["forest", *options.peers])
    lines = Parallel(options.jobs)(
        delayed(measure)(n, sets[n], s, m, options) for n, s, m in runs
    )
    means = (
        pd.DataFrame(lines, columns=["model", "set", *FIGURES])
        .groupby(["model", "set"])
        .mean()
    )
    print(means.unstack("model").round(4).to_string(), end="\n\n")
    means += [CUSHION, CUSHION, 0]
    # The forest's design was chosen on every other set, in the order of their names.
    parts = {
        "all": sorted(sets),
        "the other half": sorted(sets)[1::2],
        "without words": sorted(sets.keys() - WITH_WORDS),
    }
    print(header("over", "tables", *FIGURES, "errs more on", "worst log loss"))
    for peer, (part, names) in product(options.peers, parts.items()):
        if names:
            ratios = (means.loc["forest"] / means.loc[peer]).loc[names]
            losses, n_worse = ratios["log loss"], (ratios["error"] > 1).sum()
            figures = [f"{ratio:.3f}" for ratio in gmean(ratios)]
            worst = f"{losses.max():.2f}, {losses.idxmax()}"
            print(row(peer, part, *figures, f"{n_worse} of {len(names)}", worst))


def time_ratios(name, table, options):
    """Both sides start from the raw frame, so the peer encodes any text."""
    X, X_test, y, _ = split(name, table, 0, options.halves)
    ours, peer = skvote.VotingForestClassifier(), random_forest(X, None)
    many, one = X_test.sample(10_000, replace=True, random_state=0), X_test[:1]
    contests = [
        (lambda: ours.fit(X, y), lambda: peer.fit(X, y), 1),
        (lambda: ours.predict_proba(many), lambda: peer.predict_proba(many), 3),
        (lambda: ours.predict_proba(one), lambda: peer.predict_proba(one), 15),
    ]
    with threadpool_limits(1):
        times = [np.median(race(*pair, repeats=n)[0], axis=1) for *pair, n in contests]
    sizes = [len(pickle.dumps(model)) for model in (ours, peer)]
    return [own / theirs for own, theirs in [*times, sizes]]


def print_times(sets, options):
    ratios = {name: time_ratios(name, table, options) for name, table in sets.items()}
    print(header("over a random forest's", "geometric mean", "at worst"))
    jobs = ["time to fit", "time for 10,000 rows", "time for one row", "pickle's size"]
    for job, own in pd.DataFrame(ratios, jobs).iterrows():
        print(row(job, f"{gmean(own):.2f}", f"{own.max():.2f}, {own.idxmax()}"))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.forest", description=__doc__)
    parser.add_argument(
        "--data", nargs="+", help="folders of .csv.gz (default: R's tables)"
    )
    parser.add_argument("--only", nargs="+", help=f"names of tables, such as {LARGE}")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS)[:3])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--halves", action="store_true", help="of up to 3,000 rows")
    parser.add_argument("--times", action="store_true", help="in place of the losses")
    options = parser.parse_args()
    if options.data:
        sets = {n: t for folder in options.data for n, t in load_sets(folder).items()}
        sets = {name: sets[name] for name in options.only or sets}
    else:
        sets = {n: r_table(n) for n in options.only or sorted(SOURCES.keys() - {LARGE})}
    (print_times if options.times else print_losses)(sets, options)


if __name__ == "__main__":
    main()
