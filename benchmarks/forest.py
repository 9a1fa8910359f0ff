"""The forest on raw tables, beside the usual forests and boosters on encoded ones."""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skvote

from .common import CUSHION, header, race, row
from .tasks import MOST_ROWS, halves, load_sets, raw_halves

PEERS = ["random forest", "LightGBM", "CatBoost", "Rotation Forest"]
LOSSES = ["log loss", "error"]


def peer(name, seed):
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return CatBoostClassifier(random_seed=seed, **quiet)
    if name == "Rotation Forest":
        from aeon.classification.sklearn import RotationForestClassifier

        return RotationForestClassifier(random_state=seed)
    if name == "LightGBM":
        return LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)
    return RandomForestClassifier(random_state=seed)


def losses(model, X, X_test, y, y_test):
    support = model.fit(X, y).predict_proba(X_test)
    return log_loss(y_test, support), np.mean(support.argmax(axis=1) != y_test)


def peer_losses(name, table, seed, most_rows):
    warnings.simplefilter("ignore")
    return losses(peer(name, seed), *halves(table, seed, most_rows))


def measure(name, table, seed, options):
    forest = skvote.VotingForestClassifier(random_state=seed)
    lines = [(name, "forest", *losses(forest, *raw_halves(table, seed, options.rows)))]
    cached = Memory(options.cache, verbose=0).cache(peer_losses)
    return lines + [
        (name, own, *cached(own, table, seed, options.rows)) for own in options.peers
    ]


def print_losses(sets, options):
    runs = product(sets, range(options.seeds))
    found = Parallel(-1)(delayed(measure)(n, sets[n], s, options) for n, s in runs)
    lines = [line for own in found for line in own]
    means = pd.DataFrame(lines, columns=["set", "model", *LOSSES])
    means = means.groupby(["model", "set"]).mean()
    # The forest's design was chosen on every other set, in the order of their names.
    unseen = sorted(sets)[1::2] or list(sets)
    print(header("over", *LOSSES, "on the other half", "", "errs more on", "at worst"))
    for name in options.peers:
        ratios = (means.loc["forest"] + CUSHION) / (means.loc[name] + CUSHION)
        figures = [f"{r:.3f}" for r in (*gmean(ratios), *gmean(ratios.loc[unseen]))]
        gaps = 100 * (means.loc["forest"] - means.loc[name])["error"]
        worst = f"{gaps.max():+.1f} points, {gaps.idxmax()}"
        print(row(name, *figures, f"{(gaps > 0).sum()} of {len(gaps)}", worst))


def time_ratios(table, most_rows):
    """Both sides start from the raw frame, so the peers encode any text."""
    X, X_test, y, _ = raw_halves(table, 0, most_rows)
    text = list(X.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [make_column_transformer((encoder, text), remainder="passthrough")]
    forest, bagging = (
        make_pipeline(*steps[: bool(text)], model)
        for model in (RandomForestClassifier(), BaggingClassifier(n_estimators=100))
    )
    ours, one = skvote.VotingForestClassifier(), X_test[:1]
    many = X_test.sample(10_000, replace=True, random_state=0)
    forest.fit(X, y)
    contests = [
        (lambda: ours.fit(X, y), lambda: bagging.fit(X, y), 1),
        (lambda: ours.predict_proba(many), lambda: forest.predict_proba(many), 3),
        (lambda: ours.predict_proba(one), lambda: forest.predict_proba(one), 15),
    ]
    times = [np.median(race(*pair, repeats=n)[0], axis=1) for *pair, n in contests]
    return [own / theirs for own, theirs in times]


def print_times(sets, options):
    jobs = ["fit, over bagging 100 trees", "10,000 rows, over the random forest"]
    ratios = {name: time_ratios(table, options.rows) for name, table in sets.items()}
    print(header("time", "geometric mean", "at worst"))
    for job, own in pd.DataFrame(ratios, [*jobs, "one row"]).iterrows():
        print(row(job, f"{gmean(own):.2f}", f"{own.max():.2f}, {own.idxmax()}"))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.forest", description=__doc__)
    parser.add_argument("--data", nargs="+", required=True, help="folders of .csv.gz")
    parser.add_argument("--only", nargs="+", help="names of tables")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", type=int, default=MOST_ROWS)
    parser.add_argument("--cache", help="a folder in which to keep the peers' results")
    parser.add_argument("--times", action="store_true", help="in place of the losses")
    options = parser.parse_args()
    sets = {n: t for folder in options.data for n, t in load_sets(folder).items()}
    sets = {name: sets[name] for name in options.only or sets}
    (print_times if options.times else print_losses)(sets, options)


if __name__ == "__main__":
    main()
