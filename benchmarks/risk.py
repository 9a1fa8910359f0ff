"""What the cascade saves and what Abstain accepts, on rows that neither has seen."""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from skvote import (
    CascadeClassifier,
    VotingCommitteeClassifier,
    VotingEnsembleClassifier,
    vote,
)
from skvote.combiners import Abstain, Majority

from .common import header, race, read_table, row, speed_up

N_SEEDS, N_CALIBRATIONS = 3, 20
CHEAP_FIRST = [
    ("logistic", LogisticRegression(max_iter=1000)),
    ("knn", KNeighborsClassifier()),
    ("svc", SVC()),
]


def split(folder, name, seed):
    """Return a half of the distinct rows to fit on, and the other half."""
    X, y = read_table(folder, name)
    rows = np.random.RandomState(seed).permutation(np.unique(X, True, axis=0)[1])
    X, parts = scale(X), np.array_split(rows, 2)
    return [(X[part], y[part]) for part in parts]


def quarters(X, seed):
    """Split the new half again and again, into rows to calibrate and to test on."""
    return ShuffleSplit(N_CALIBRATIONS, test_size=0.5, random_state=seed).split(X)


def bags(member, n_members, seed):
    kinds = VotingEnsembleClassifier, BaggingClassifier
    return [kind(member, n_members, random_state=seed) for kind in kinds]


def committee(seed):
    return [VotingCommitteeClassifier(CHEAP_FIRST) for _ in range(2)]


def cascades(folder):
    trees = partial(bags, None, 100)
    nets = partial(bags, MLPClassifier((64,), learning_rate_init=0.01, max_iter=30), 17)
    print(header("work", "risk", "differs", "members polled", "against", "speed-up"))
    for work, name, risk, make, against in [
        ("100 trees", "letter", 0.001, trees, "bagging"),
        ("100 trees", "pendigits", 0.001, trees, "bagging"),
        ("17 MLPs", "letter", 0.001, nets, "bagging"),
        ("logistic, k-NN, SVC", "pendigits", 0.005, committee, "the whole committee"),
    ]:
        figures = []
        for seed in range(N_SEEDS):
            train, (X, _) = split(folder, name, seed)
            whole, peer = (model.fit(*train) for model in make(seed))
            expected, quick = (
                whole.predict(X),
                CascadeClassifier(FrozenEstimator(whole), assume_unseen=True),
            )
            for known, new in quarters(X, seed):
                quick.set_params(risk=risk).fit(X[known])
                differs = np.mean(quick.predict(X[new]) != expected[new])
                polled = quick.n_polled(X[new]).mean() / len(whole.estimators_)
                runs = (partial(model.predict, X) for model in (quick, peer))
                figures.append(
                    [differs, polled, speed_up(*race(*runs, repeats=3)[0])[0]]
                )
        differs, polled, gain = np.mean(figures, axis=0)
        shares = f"{risk:.1%}", f"{differs:.3%}", f"{polled:.1%}"
        print(row(f"{work}, {name}", *shares, against, f"{gain:.1f}x"), flush=True)


def accepted_and_wrong(election, y, rows):
    accepted = rows[~election.rejected[rows]]
    n_wrong = np.count_nonzero(election.winner[accepted] != y[accepted])
    return len(accepted) / len(rows), n_wrong / max(1, len(accepted))


def abstaining(folder):
    members = {
        "100 trees": (None, 100),
        "17 MLPs": (MLPClassifier((64,), learning_rate_init=0.01, max_iter=30), 17),
    }
    print(
        "\n" + header("members", "max_error", "accepted", "wrong", "Majority accepts")
    )
    for work, (member, n_members) in members.items():
        figures = {0.01: [], 0.02: [], 0.05: []}
        for seed in range(N_SEEDS):
            train, (X, y) = split(folder, "letter", seed)
            ballots = bags(member, n_members, seed)[0].fit(*train).ballots(X)
            majorities = [
                vote(ballots, Majority(k / n_members)) for k in range(n_members + 1)
            ]
            for (known, new), max_error in product(quarters(X, seed), figures):
                rule = Abstain(max_error=max_error).fit(ballots.take(known), y[known])
                share, error = accepted_and_wrong(vote(ballots, rule), y, new)
                rivals = [
                    accepted_and_wrong(election, y, new) for election in majorities
                ]
                best = max((s for s, e in rivals if e <= error), default=0)
                figures[max_error].append([share, error, best])
        for max_error, found in figures.items():
            cells = (f"{value:.2%}" for value in np.mean(found, axis=0))
            print(row(work, f"{max_error:.0%}", *cells), flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.risk", description=__doc__)
    parser.add_argument(
        "--data", required=True, help="a folder with letter.csv.gz and pendigits.csv.gz"
    )
    folder = parser.parse_args().data
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        cascades(folder)
        abstaining(folder)


if __name__ == "__main__":
    main()
