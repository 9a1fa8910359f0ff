"""Use every candidate of a grid search, and then drop those that add nothing."""

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from skvote import VotingCommitteeClassifier

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
grid = {"n_neighbors": [1, 3, 10, 30], "weights": ["uniform", "distance"]}

search = GridSearchCV(KNeighborsClassifier(), grid, scoring="neg_log_loss").fit(X, y)
committee = VotingCommitteeClassifier.from_grid(KNeighborsClassifier(), grid).fit(X, y)
pruned = committee.prune()

for name, model in {"search": search, "committee": committee, "pruned": pruned}.items():
    print(f"{name:9}  log loss {log_loss(y_test, model.predict_proba(X_test)):.3f}")
print("Kept:")
for name, weight in zip(
    pruned.named_estimators_, pruned.combiner_.weights_, strict=True
):
    print(f"  {weight:.2f}  {name}")
