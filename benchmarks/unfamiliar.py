"""How well disagreement tells rows of unseen classes from those of known ones."""

import argparse
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skvote import VotingEnsembleClassifier, VotingForestClassifier

from .common import header, row
from .tasks import halves, load_sets

SETS = ["letter", "pendigits", "vowel"]
MODELS = {
    "17 logistic regressions": VotingEnsembleClassifier(LogisticRegression()),
    "the forest": VotingForestClassifier(),
}


def areas(model, table, seed):
    """Hide a quarter of the classes from the fit, and look for them in the test."""
    X, X_test, y, y_test = halves(table, seed)
    hidden = np.random.RandomState(seed).permutation(y.max() + 1)[: (y.max() + 1) // 4]
    known, is_new = ~np.isin(y, hidden), np.isin(y_test, hidden)
    election = model.set_params(random_state=seed).fit(X[known], y[known]).elect(X_test)
    signs = election.disagreement, -election.support.max(axis=1)
    return [roc_auc_score(is_new, sign) for sign in signs]


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.unfamiliar", description=__doc__
    )
    parser.add_argument("--data", required=True, help="a folder of .csv.gz tables")
    sets = load_sets(parser.parse_args().data)
    warnings.simplefilter("ignore")
    print(header("AUROC: disagreement, top probability", *SETS))
    for title, model in MODELS.items():
        means = [np.mean([areas(model, sets[n], s) for s in range(5)], 0) for n in SETS]
        print(row(title, *("{:.2f}, {:.2f}".format(*own) for own in means)))


if __name__ == "__main__":
    main()
