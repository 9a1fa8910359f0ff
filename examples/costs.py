"""Decide by what each kind of error costs, and plot the cost against the threshold."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingEnsembleClassifier
from skvote.combiners import Decide

X, y = make_classification(
    8000, n_informative=8, weights=[0.93], class_sep=0.8, random_state=0
)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
costs = np.array([[0, 1], [10, 0]])  # costs[true, predicted]: a miss costs 10

tree = DecisionTreeClassifier(min_samples_leaf=10)
model = VotingEnsembleClassifier(tree, combiner=Decide(costs=costs), random_state=0)
risk = model.fit(X, y).predict_proba(X_test)[:, 1]


def cost_at(threshold):
    return costs[y_test, (risk > threshold).astype(int)].mean()


thresholds = np.linspace(0.01, 0.9, 90)
_, ax = plt.subplots(layout="constrained")
ax.plot(thresholds, list(map(cost_at, thresholds)), color="black")
for name, cut in {"Decide": model.combiner_.threshold_, "likeliest class": 0.5}.items():
    print(f"{name}: threshold {cut:.2f}, cost {cost_at(cut):.3f} per sample")
    ax.plot(cut, cost_at(cut), "o", markersize=9, label=name)
ax.set(
    xlabel="Threshold on the rare class's probability", ylabel="Mean cost on test rows"
)
ax.legend()
plt.savefig("costs.png")
