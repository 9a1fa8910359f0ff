"""Decide on skewed sets, beside a class-balanced stacker and a tuned threshold."""

import argparse
import tempfile
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV

from skvote import VotingCommitteeClassifier
from skvote.combiners import Decide

from .common import header, row
from .tasks import SMALLEST_CLASS, committee_members, halves, load_sets

AUTO, DECIDE, STACKER, TUNED = (
    '`"auto"`',
    "`Decide`",
    "balanced stacker",
    "tuned threshold",
)


def is_skewed(table):
    sizes = table["target"].value_counts()
    return sizes.max() >= 2.4 * sizes[sizes >= SMALLEST_CLASS].min()


def aims_for(y):
    """Return each aim's scorer, and the `Decide` for it."""
    costs = 1 - np.eye(y.max() + 1)
    costs[np.bincount(y).argmin()] *= 10
    cost = make_scorer(
        lambda true, found: costs[true, found].mean(), greater_is_better=False
    )
    f1 = "f1" if len(costs) == 2 else "f1_macro"
    return {
        "balanced accuracy": (
            get_scorer("balanced_accuracy"),
            Decide(scoring="balanced_accuracy"),
        ),
        "F1": (get_scorer(f1), Decide(scoring=f1)),
        "cost": (cost, Decide(costs=costs)),
    }


def seconds_to_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def measure(name, table, seed):
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = halves(table, seed)
    is_binary = y.max() == 1
    if is_binary and y.mean() > 0.5:  # F1 is for the rare class
        y, y_test = 1 - y, 1 - y_test
    members, balanced = (
        committee_members(seed),
        LogisticRegression(class_weight="balanced"),
    )
    stacker = StackingClassifier(members, balanced).fit(X, y)
    committee = VotingCommitteeClassifier(members, combiner="auto", warm_start=True)
    whole_fit, only_auto = (seconds_to_fit(committee, X, y) for _ in range(2))
    lines = []
    with tempfile.TemporaryDirectory() as folder:  # the three searches share their fits
        cached = VotingCommitteeClassifier(members, combiner="auto", memory=folder)
        for aim, (scorer, decide) in aims_for(y).items():
            scores = {
                AUTO: scorer(
                    committee.set_params(combiner="auto").fit(X, y), X_test, y_test
                )
            }
            extra = (
                seconds_to_fit(committee.set_params(combiner=decide), X, y) - only_auto
            )
            scores[DECIDE] = scorer(committee, X_test, y_test)
            scores[STACKER] = scorer(stacker, X_test, y_test)
            if is_binary:
                tuned = TunedThresholdClassifierCV(cached, scoring=scorer).fit(X, y)
                scores[TUNED] = scorer(tuned, X_test, y_test)
            lines.append({"aim": aim, "set": name, "added": extra / whole_fit} | scores)
    return lines


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.decisions", description=__doc__
    )
    parser.add_argument("--data", required=True, help="a folder of .csv.gz tables")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    sets = {
        name: table
        for name, table in load_sets(options.data).items()
        if is_skewed(table)
    }
    runs = product(sets, range(options.seeds))
    found = Parallel(-1)(
        delayed(measure)(name, sets[name], seed) for name, seed in runs
    )
    frame = pd.DataFrame([line for lines in found for line in lines])
    means = frame.groupby(["aim", "set"], sort=False).mean()
    print(header("aim", "sets", AUTO, DECIDE, STACKER, TUNED, "time added", "at most"))
    for aim, is_binary in product(frame["aim"].unique(), (True, False)):
        part = means.loc[aim]
        part = part[part[TUNED].notna() == is_binary]
        scores = [
            f"{abs(s):.3f}" if s == s else ""
            for s in part[[AUTO, DECIDE, STACKER, TUNED]].mean()
        ]
        kind = f"{len(part)} with {'two' if is_binary else 'more'} classes"
        print(
            row(
                aim,
                kind,
                *scores,
                f"{part['added'].mean():.1%}",
                f"{part['added'].max():.1%}",
            )
        )


if __name__ == "__main__":
    main()
