"""Merge two retrievers' lists, whose scores are on different scales."""

import pandas as pd

from skvote import fuse

hits = pd.DataFrame(
    [
        ("tides", "words", "soap", 14.2),
        ("tides", "words", "moon", 11.0),
        ("tides", "vectors", "moon", 0.83),
        ("tides", "vectors", "gravity", 0.79),
        ("yeast", "words", "bread", 9.1),
    ],
    columns=["query", "system", "document", "score"],
)
print(fuse(hits, sample="query", member="system", label="document", score="score"))
