"""A committee of a grid's candidates, beside the refitted winner of the same search."""

import argparse
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier

from skvote import VotingCommitteeClassifier

from .common import CUSHION, header, race, row
from .tasks import halves, load_sets

GRIDS = {
    "LightGBM": (
        LGBMClassifier(n_estimators=60, n_jobs=1, verbose=-1),
        {
            "num_leaves": [4, 16],
            "learning_rate": [0.05, 0.2],
            "colsample_bytree": [0.5, 1],
        },
    ),
    "MLP": (
        MLPClassifier(learning_rate_init=0.005, max_iter=60, random_state=0),
        {"hidden_layer_sizes": [(16,), (64,)], "alpha": [0.001, 0.03, 0.3, 3]},
    ),
}
PEER, FIGURES = "search", ["log loss", "error", "fit", "predict"]


def measure(kind, name, table, seed):
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = halves(table, seed)
    folds = StratifiedKFold(5)
    search = GridSearchCV(*GRIDS[kind], cv=folds, scoring="neg_log_loss")
    committee = VotingCommitteeClassifier.from_grid(
        *GRIDS[kind], cv=folds, warm_start=True
    )
    lines, spent = [], {}

    def note(label, model, seconds):
        [turns], [support] = race(lambda: model.predict_proba(X_test), repeats=3)
        losses = log_loss(y_test, support), np.mean(support.argmax(axis=1) != y_test)
        lines.append((kind, label, name, *losses, seconds, np.median(turns)))

    for label, model in {PEER: search, "`from_grid`": committee}.items():
        start = time.perf_counter()
        model.fit(X, y)
        spent[label] = time.perf_counter() - start
        note(label, model, spent[label])
    note("`from_grid`, pruned", committee.prune(), spent["`from_grid`"])
    start = time.perf_counter()
    committee.set_params(refit=True).fit(X, y)  # the folds' ballots are kept
    seconds = spent["`from_grid`"] + time.perf_counter() - start
    note("`refit=True`", committee, seconds)
    note("`refit=True`, pruned", committee.prune(), seconds)
    return lines


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.grids", description=__doc__)
    parser.add_argument(
        "--data", help="a folder of .csv.gz tables (default: scikit-learn's own sets)"
    )
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    sets = load_sets(options.data)
    runs = product(GRIDS, sets, range(options.seeds))
    found = Parallel(options.jobs)(
        delayed(measure)(k, n, sets[n], s) for k, n, s in runs
    )
    columns = ["kind", "model", "set", *FIGURES]
    frame = pd.DataFrame([line for lines in found for line in lines], columns=columns)
    means = frame.groupby(columns[:3], sort=False).mean() + [CUSHION, CUSHION, 0, 0]
    print(header("grid of", "model", *FIGURES))
    for kind, model in product(GRIDS, frame["model"].unique()[1:]):
        ratios = gmean(
            means.sort_index().loc[kind, model] / means.sort_index().loc[kind, PEER]
        )
        print(row(kind, model, *(f"{ratio:.3g}" for ratio in ratios)))


if __name__ == "__main__":
    main()
