"""Combine models that are already fitted, and recount a fitted forest."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skvote import VotingCommitteeClassifier

X, y = load_digits(return_X_y=True)
X_old, X_new, y_old, y_new = train_test_split(X, y, test_size=0.6, random_state=0)
X_tune, X_test, y_tune, y_test = train_test_split(
    X_new, y_new, test_size=0.5, random_state=0
)

low = y_old < 7
models = {
    "forest": RandomForestClassifier(max_depth=3, random_state=0).fit(X_old, y_old),
    "bayes": GaussianNB().fit(X_old, y_old),
    "knn_0_to_6": KNeighborsClassifier().fit(X_old[low], y_old[low]),
}
for name, model in models.items():
    print(f"{model.score(X_test, y_test):.3f} {name}")

# fit leaves frozen members alone. It trains the combiner, on rows new to them.
members = [(name, FrozenEstimator(model)) for name, model in models.items()]
for combiner in ("sum", "stacking"):
    committee = VotingCommitteeClassifier(
        members, combiner=combiner, assume_unseen=True
    ).fit(X_tune, y_tune)
    print(f"{committee.score(X_test, y_test):.3f} committee, {combiner}")

recount = VotingCommitteeClassifier.from_ensemble(models["forest"], combiner="product")
print(f"{recount.score(X_test, y_test):.3f} forest, recounted by product")
