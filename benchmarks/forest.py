"""Which bag of trees is best, and how it compares with the usual forests."""

import argparse
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingEnsembleClassifier

from .common import CUSHION, header, race, row
from .tasks import halves, load_sets

N_TREES, N_HALVINGS = 50, 200
PEER, LOSSES, TIMES = "`BaggingClassifier`", ["log loss", "error"], ["fit", "predict"]
# Each is a change to the first: a bag of random, entropy trees on half the features.
RECIPES = [
    {},
    {"estimator__max_features": "sqrt"},
    {"estimator__max_features": 1.0},
    {"estimator__criterion": "gini"},
    {"estimator__min_samples_leaf": 2},
    {"estimator__splitter": "best", "estimator__max_features": "sqrt"},
    {"max_features": 0.8},
    {"combiner": "auto"},
    {"bootstrap": False, "max_samples": 0.8},
    {"bootstrap": False, "max_samples": 0.8, "estimator__max_features": 1.0},
    {"bootstrap": False, "max_samples": 0.8, "combiner": "auto"},
]


def name_of(recipe):
    settings = (f"`{name}={value!r}`" for name, value in recipe.items())
    return ", ".join(settings) or "the first recipe"


def models(seed):
    def bag(**changes):
        tree = DecisionTreeClassifier(
            splitter="random", criterion="entropy", max_features=0.5
        )
        model = VotingEnsembleClassifier(
            tree, N_TREES, combiner="blend", random_state=seed
        )
        return model.set_params(**changes)

    found = {name_of(recipe): bag(**recipe) for recipe in RECIPES}
    found['default trees, `"auto"`'] = bag(estimator=None, combiner="auto")
    found[PEER] = BaggingClassifier(n_estimators=N_TREES, random_state=seed)
    for kind in (RandomForestClassifier, ExtraTreesClassifier):
        found[name := f"`{kind.__name__}`"] = kind(N_TREES, random_state=seed)
        found[f"{name}, calibrated"] = CalibratedClassifierCV(
            found[name], ensemble=False
        )
    found["LightGBM"] = LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)
    return found


def measure(name, table, seed):
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = halves(table, seed)
    lines = []
    for label, model in models(seed).items():
        start = time.perf_counter()
        model.fit(X, y)
        fit = time.perf_counter() - start
        [turns], [support] = race(lambda m=model: m.predict_proba(X_test), repeats=3)
        losses = log_loss(y_test, support), np.mean(support.argmax(axis=1) != y_test)
        lines.append((name, label, *losses, fit, np.median(turns)))
    return lines


def held_out(logs):
    """Choose a recipe on half of the sets; yield it, and its figures on the others."""
    sets, rng = logs.index.unique("set"), np.random.RandomState(0)
    recipes = [name_of(recipe) for recipe in RECIPES]
    for _ in range(N_HALVINGS):
        halved = np.array_split(rng.permutation(sets), 2)
        seen, unseen = (logs.loc[list(half)].groupby("model").mean() for half in halved)
        best = seen.loc[recipes, LOSSES].sum(axis=1).idxmin()
        yield unseen.loc[best]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.forest", description=__doc__)
    parser.add_argument("--data", required=True, help="a folder of .csv.gz tables")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    sets = load_sets(options.data)
    runs = product(sets, range(options.seeds))
    found = Parallel(-1)(delayed(measure)(name, sets[name], s) for name, s in runs)
    columns = ["set", "model", *LOSSES, *TIMES]
    frame = pd.DataFrame([line for lines in found for line in lines], columns=columns)
    means = frame.groupby(columns[:2], sort=False).mean() + [CUSHION, CUSHION, 0, 0]
    logs = np.log(means / means.xs(PEER, level="model"))
    chosen = pd.DataFrame(held_out(logs))
    table = logs.groupby("model", sort=False).mean()
    table.loc["whichever was chosen, on the other half"] = chosen.mean()
    shares = chosen.index.value_counts(normalize=True)
    print(header("model", *LOSSES, *TIMES, "chosen"))
    for name, figures in np.exp(table).iterrows():
        share = f"{shares[name]:.0%}" if name in shares else ""
        print(row(name, *(f"{figure:.2f}" for figure in figures), share))
    errors = 100 * means["error"].unstack()
    peers = errors.columns.difference([name_of(recipe) for recipe in RECIPES])
    print("\n" + header("peer", "sets on which the first recipe errs more", "most"))
    for peer in peers:
        gaps = errors[name_of({})] - errors[peer]
        print(row(peer, (gaps > 0).sum(), f"{gaps.max():.1f} points, {gaps.idxmax()}"))


if __name__ == "__main__":
    main()
