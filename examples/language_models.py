"""Combine several runs of several language models, with no labels and with a few."""

import numpy as np
import pandas as pd

from skvote import Ballots, fuse, vote
from skvote.combiners import Blend

ROLES = {"sample": "question", "member": "run", "label": "answer"}
# Each simulated model's accuracy, and how many times it is run.
MODELS = {"small": (0.45, 5), "medium": (0.65, 1), "other": (0.7, 1), "large": (0.8, 1)}
rng = np.random.RandomState(0)


def exam(choices):
    """Return the answers and the key. A rerun mostly repeats its model's answer."""
    key, runs = rng.choice(choices, 400), {}
    for model, (accuracy, n_runs) in MODELS.items():
        usual = np.where(rng.rand(400) < accuracy, key, rng.choice(choices, 400))
        for i in range(n_runs):
            stray = rng.choice(choices, 400)
            runs[f"{model} {i}"] = np.where(rng.rand(400) < 0.95, usual, stray)
    wide = pd.DataFrame(runs).rename_axis(index="question", columns="run")
    return wide.stack().rename("answer").reset_index(), key


table, key = exam(list("ABCD"))
answers = Ballots.from_table(table, **ROLES)
for rule in ("plurality", "dawid_skene"):
    print(f"{np.mean(vote(answers, rule).winner == key):.0%} under {rule}, no labels")

# What 100 labels teach about the runs carries over to answers of another kind.
blend = Blend().fit(answers, dict(enumerate(key[:100])))
table, key = exam([str(number) for number in range(1000)])
for name, rule in {"plurality": "plurality", "the blend": blend}.items():
    best = fuse(table, **ROLES, combiner=rule, top=1)
    print(f"{np.mean(best['answer'] == key):.0%} under {name}, on free answers")
