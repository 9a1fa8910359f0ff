"""Dawid-Skene beside crowd-kit on tables of labels; memory and growth."""

import argparse
import tracemalloc
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene as PeersDawidSkene

from skvote import Ballots, vote
from skvote.combiners import DawidSkene

from .common import duration, header, race, row, speed_up

SETS = ["rte", "dog", "product", "relevance", "rules-trec", "rules-sms", "exam-2022"]
SETS += ["judges"]
ROLES = {"sample": "item", "member": "rater", "label": "answer", "missing": []}
PEERS_NAMES = {"item": "task", "rater": "worker", "answer": "label"}


def winners(table, rule="dawid_skene"):
    ballots = Ballots.from_table(table, **ROLES)
    return vote(ballots, rule).to_frame()["winner"]


def compare(folder, name):
    table = pd.read_csv(folder / f"{name}-answers.csv.gz")
    truth = pd.read_csv(folder / f"{name}-truth.csv.gz", index_col="item")["truth"]
    seconds, found = race(
        lambda: winners(table),
        lambda: PeersDawidSkene().fit_predict(table.rename(columns=PEERS_NAMES)),
        repeats=5,
    )
    original = winners(table, DawidSkene(shrinkage=0))
    found = [winners(table, "plurality"), found[0], original, found[1]]
    truth = truth[truth.index.isin(table["item"])]  # rules leave some items alone
    right = [f"{100 * (own[truth.index] == truth).mean():.1f}" for own in found]
    more = with_labels(table, truth), best_member(table, truth)
    print(row(name, *right, *more, f"{speed_up(*seconds)[0]:.1f}x"))


def with_labels(table, truth):
    """Score the other items, given 200 labels or half of them; a mean of ten draws."""
    ballots, right = Ballots.from_table(table, **ROLES), []
    for seed in range(10):
        known = truth.sample(min(200, len(truth) // 2), random_state=seed)
        found = vote(ballots, DawidSkene().fit(ballots, known)).to_frame()["winner"]
        rest = truth.drop(known.index)
        right.append((found[rest.index] == rest).mean())
    return f"{100 * sum(right) / len(right):.1f}"


def best_member(table, truth):
    """Score the best member in hindsight, on its own items, if it has 50 or more."""
    table = table[table["item"].isin(truth.index)]
    right = (table["answer"] == table["item"].map(truth)).groupby(table["rater"])
    best = right.mean()[right.size() >= 50].nlargest(1)
    return "".join(
        f"{100 * own:.1f}, on {right.size()[name]:,}" for name, own in best.items()
    )


def grow(folder, times):
    table = pd.read_csv(folder / "relevance-answers.csv.gz")
    copies = [table.assign(item=table["item"] + f"/{i}") for i in range(times)]
    table = pd.concat(copies, ignore_index=True)

    def both():
        return winners(table, "plurality"), winners(table)

    [seconds], _ = race(both, repeats=3)
    tracemalloc.start()
    both()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(row(f"{len(table):,}", duration(seconds), f"{peak / 1e6:.0f} MB"))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.crowds", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        help="a folder with <name>-answers.csv.gz and <name>-truth.csv.gz",
    )
    folder = parser.parse_args().data
    print(
        header(
            "set",
            "plurality",
            "Dawid-Skene",
            "`shrinkage=0`",
            "crowd-kit",
            "with labels",
            "best member",
            "speed-up",
        )
    )
    for name in SETS:
        compare(folder, name)
    print("\n" + header("votes", "time", "peak"))
    for times in (1, 10):
        grow(folder, times)


if __name__ == "__main__":
    main()
