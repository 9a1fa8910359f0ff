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
PEERS_NAMES = {"item": "task", "rater": "worker", "answer": "label"}


def winners(table, rule="dawid_skene"):
    ballots = Ballots.from_table(table, sample="item", member="rater", label="answer")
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
    right = [f"{100 * (own[truth.index] == truth).mean():.2f}" for own in found]
    print(row(name, *right, *map(duration, seconds), f"{speed_up(*seconds)[0]:.1f}x"))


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
            "time",
            "its time",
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
