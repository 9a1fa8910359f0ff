"""The log loss and the error of every combiner, beside the standard tools."""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.metrics import log_loss

from skvote import (
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
    cross_val_ballots,
    vote,
)
from skvote.combiners import get_combiner

from .common import CUSHION, FIXED_RULES, greedy_selection, header, row
from .tasks import BAGS, committee_members, halves, load_sets

TRAINED = ["auto", "blend", "selection", "stacking", "naive_bayes", "dcs"]
TRAINED += ["decision_templates", "dempster_shafer"]
COMMITTEE, PEER, GREEDY = "committee", "scikit-learn", "AutoGluon's selection"


def losses(name, table, kind, seed):
    """Return each combiner's test losses, and the peers', on one split."""
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = halves(table, seed)
    if kind == COMMITTEE:
        members, cv = committee_members(seed), 5
        ours, peer = VotingCommitteeClassifier(members), StackingClassifier(members)
    else:
        (member, share), cv = BAGS[kind], "oob"
        ours, peer = (
            bag(member, 17, max_features=share, random_state=seed)
            for bag in (VotingEnsembleClassifier, BaggingClassifier)
        )
    unseen = cross_val_ballots(ours, X, y, cv=cv)
    ballots = ours.fit(X, y).ballots(X_test)
    rules = {n: n for n in FIXED_RULES}
    rules |= {n: get_combiner(n).fit(unseen, y) for n in TRAINED}
    elections = {n: vote(ballots, rule) for n, rule in rules.items()}
    results = {n: (e.winner, e.support) for n, e in elections.items()}
    results[PEER] = peer.fit(X, y).predict(X_test), peer.predict_proba(X_test)
    if kind == COMMITTEE:
        support = greedy_selection(unseen, y).predict_proba(list(ballots.scores))
        results[GREEDY] = support.argmax(axis=1), support
    return [
        (kind, name, n, log_loss(y_test, support), np.mean(winner != y_test))
        for n, (winner, support) in results.items()
    ]


def print_ratios(means):
    def ratio(combiner, kinds, loss, peer=PEER):
        cells = means[loss].unstack().loc[kinds] + CUSHION
        return f"{gmean(cells[combiner] / cells[peer]):.3f}"

    def both(combiner, kinds):
        return [ratio(combiner, kinds, loss) for loss in ("log loss", "error")]

    bags, committee = list(BAGS), [COMMITTEE]
    print(header("combiner", "bags, log loss", "error", "committee, log loss", "error"))
    for name in sorted([*FIXED_RULES, *TRAINED], key=lambda n: both(n, bags)[1]):
        print(row(name, *both(name, bags), *both(name, committee)))
    print(row(GREEDY, "", "", *both(GREEDY, committee)))
    print(f"\nauto over {GREEDY}:", ratio("auto", committee, "log loss", GREEDY))
    print(
        "\n"
        + header("bag of", "auto, log loss", "error", "product, error", "sum, error")
    )
    for kind in bags:
        fixed = [ratio(name, [kind], "error") for name in ("product", "sum")]
        print(row(kind, *both("auto", [kind]), *fixed))
    others = [kind for kind in bags if kind != "naive Bayes"]
    print(row("all but naive Bayes", *both("auto", others), "", ""))
    errors = means["error"].unstack()
    behind = 100 * (errors["auto"] - errors[PEER])
    for kinds in (bags, committee):
        gaps = behind.loc[kinds]
        print(
            f"\nauto errs less in {(gaps < 0).sum()} of {len(gaps)} cases; "
            f"at worst {gaps.max():+.1f} points, in {gaps.idxmax()}"
        )


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.accuracy", description=__doc__
    )
    parser.add_argument(
        "--data", help="a folder of .csv.gz tables (default: scikit-learn's own sets)"
    )
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    sets = load_sets(options.data)
    runs = product(sets, [COMMITTEE, *BAGS], range(options.seeds))
    found = Parallel(-1)(
        delayed(losses)(n, sets[n], kind, seed) for n, kind, seed in runs
    )
    columns = ["kind", "set", "combiner", "log loss", "error"]
    frame = pd.DataFrame([line for lines in found for line in lines], columns=columns)
    print_ratios(frame.groupby(columns[:3]).mean())


if __name__ == "__main__":
    main()
