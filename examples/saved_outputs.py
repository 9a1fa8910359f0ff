"""Combine networks' saved outputs, without the networks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from skvote import Ballots, vote
from skvote.combiners import Blend

X, y = load_digits(return_X_y=True)
y = np.array(list("ABCDEFGHIJ"))[y]
X_train, X_test, y_train, y_test = train_test_split(
    X / 16, y, test_size=0.5, random_state=0
)

with TemporaryDirectory() as folder:
    # Any framework could have written these. Each network lacks one class.
    for unknown in "ABC":
        known = y_train != unknown
        net = MLPClassifier((16,), solver="lbfgs", tol=0.01, random_state=0)
        net.fit(X_train[known], y_train[known])
        outputs = pd.DataFrame(net.predict_proba(X_test), columns=net.classes_)
        outputs.to_csv(Path(folder, f"without_{unknown}.csv"), index=False)
    frames = {path.stem: pd.read_csv(path) for path in sorted(Path(folder).iterdir())}

tune, test = (
    {name: frame[part] for name, frame in frames.items()}
    for part in (slice(400), slice(400, None))
)
tune, test = (Ballots(part, classes=np.unique(y)) for part in (tune, test))
blend = Blend().fit(tune, y_test[:400])
for combiner in ("sum", "borda", blend):
    print(f"{np.mean(vote(test, combiner).winner == y_test[400:]):.3f} {combiner}")
print(f"\n{vote(test, 'borda').explain(0)}")
