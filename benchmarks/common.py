"""Data, timing and tables for the benchmarks."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

TEN_RULES = [
    "sum",
    "plurality",
    "majority",
    "amendment",
    "runoff",
    "condorcet",
    "pandemonium",
    "product",
    "borda",
    "stv",
]
FIXED_RULES = [*TEN_RULES, "min", "median"]
# Added to each loss, so that a set that is nearly solved cannot decide a ratio.
CUSHION = 0.002


def read_table(folder, name):
    """Return X and y from `<name>.csv.gz`, whose label column is `target`."""
    frame = pd.read_csv(Path(folder) / f"{name}.csv.gz")
    y = frame.pop("target").to_numpy()
    return frame.drop(columns="speaker", errors="ignore").to_numpy(dtype=float), y


def race(*contestants, repeats):
    """Run the callables in turns. Return each one's seconds and last result."""
    seconds, results = np.empty((repeats, len(contestants))), []
    for lap in seconds:
        results = []
        for i, run in enumerate(contestants):
            start = time.perf_counter()
            results.append(run())
            lap[i] = time.perf_counter() - start
    return seconds.T, results


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*titles):
    return f"{row(*titles)}\n{row(*['---'] * len(titles))}"


def speed_up(ours, theirs):
    """Return the median ratio of two times, and the quartiles around it.

    Each turn is compared on its own, since a machine's speed drifts between turns.
    """
    return np.percentile(theirs / ours, [50, 25, 75])


def duration(turns):
    """Write the median of some seconds in a fitting unit."""
    seconds = np.median(turns)
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def greedy_selection(ballots, y):
    """Return AutoGluon's ensemble selection by log loss, with its usual 25 rounds."""
    from autogluon.core.metrics import log_loss
    from autogluon.core.models.greedy_ensemble import ensemble_selection

    peer = ensemble_selection.EnsembleSelection(25, "multiclass", log_loss)
    return peer.fit(list(ballots.scores), y)
