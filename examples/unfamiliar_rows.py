"""Flag rows that are unlike the training data, by how far the members disagree."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skvote import VotingForestClassifier

X, y = load_digits(return_X_y=True)
X_known, X_rest, y_known, _ = train_test_split(X[y < 8], y[y < 8], random_state=0)
model = VotingForestClassifier(40, random_state=0).fit(X_known, y_known)

# Set the bar on familiar rows that the model was not fitted on.
bar = np.quantile(model.elect(X_rest[::2]).disagreement, 0.9)
for name, rows in {"0 to 7": X_rest[1::2], "8 and 9, never seen": X[y >= 8]}.items():
    print(f"{np.mean(model.elect(rows).disagreement > bar):.0%} flagged among {name}")
