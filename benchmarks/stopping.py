"""LightGBM that stops on its own held-out rows, and the promises made over it."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from skvote import (
    CascadeClassifier,
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
)
from skvote.combiners import Abstain

from .common import CUSHION, header, race, row
from .tasks import halves, load_sets

QUIET = {"n_jobs": 1, "verbose": -1}
STOPPING = LGBMClassifier(
    n_estimators=2000, learning_rate=0.05, early_stopping_round=30, **QUIET
)
PEER = "default LightGBM"
MAX_ERROR, RISK = 0.1, 0.02


def measure(name, table, seed):
    X, X_test, y, y_test = halves(table, seed)
    models = {
        PEER: LGBMClassifier(**QUIET),
        "a committee of one": VotingCommitteeClassifier([("booster", STOPPING)]),
        "a bag of five": VotingEnsembleClassifier(STOPPING, 5),
    }
    lines = []
    for label, model in models.items():
        model.set_params(random_state=seed)
        [[seconds]], _ = race(lambda model=model: model.fit(X, y), repeats=1)
        support = model.predict_proba(X_test)
        losses = log_loss(y_test, support), np.mean(support.argmax(axis=1) != y_test)
        lines.append((label, name, *(loss + CUSHION for loss in losses), seconds))
    return lines


def print_losses(sets, n_seeds):
    runs = product(sets, range(n_seeds))
    found = Parallel(-1)(delayed(measure)(name, sets[name], s) for name, s in runs)
    columns = ["model", "set", "log loss", "error", "fit"]
    frame = pd.DataFrame([line for lines in found for line in lines], columns=columns)
    means = frame.groupby(["model", "set"]).mean()
    print(header(f"over {PEER}", *columns[2:]))
    for label in frame["model"].unique()[1:]:
        ratios = gmean(means.loc[label] / means.loc[PEER])
        print(row(label, *(f"{ratio:.3f}" for ratio in ratios)))


def promises(kind, seed):
    """Return Abstain's error and coverage, and the cascade's changed answers."""
    X, y = make_classification(30_000, 8, n_informative=5, flip_y=0.08, random_state=0)
    rows = np.random.RandomState(seed).permutation(len(y))
    known, new = rows[:2000], rows[2000:12_000]
    booster = LGBMClassifier(
        num_leaves=8, learning_rate=0.3, early_stopping_round=5, **QUIET
    )
    model = VotingEnsembleClassifier(booster, 5, random_state=seed)
    if kind == "committee":
        model = VotingCommitteeClassifier.from_grid(
            booster, {"num_leaves": [3, 8]}, combiner="sum", cv=3, random_state=seed
        )
    cascade = CascadeClassifier(model, risk=RISK, random_state=seed)
    cascade.fit(X[known], y[known])
    changed = cascade.predict(X[new]) != cascade.estimator_.predict(X[new])
    model.set_params(combiner=Abstain(max_error=MAX_ERROR)).fit(X[known], y[known])
    said = model.predict(X[new])
    accepted = said != -1
    error = np.sum(accepted & (said != y[new])) / max(1, accepted.sum())
    return error > MAX_ERROR, accepted.mean(), changed.mean()


def print_promises(n_fits):
    titles = f"fits above max_error={MAX_ERROR}", "accepted", f"changed, at risk={RISK}"
    print(header("", *titles))
    for kind in ("committee", "bag"):
        found = Parallel(-1)(delayed(promises)(kind, seed) for seed in range(n_fits))
        print(row(kind, *(f"{share:.1%}" for share in np.mean(found, axis=0))))


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.stopping", description=__doc__
    )
    parser.add_argument("--data", nargs="*", default=[], help="folders of .csv.gz")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--fits", type=int, default=200, help="for the promises")
    options = parser.parse_args()
    if sets := {n: t for folder in options.data for n, t in load_sets(folder).items()}:
        print_losses(sets, options.seeds)
    if options.fits:
        print_promises(options.fits)


if __name__ == "__main__":
    main()
