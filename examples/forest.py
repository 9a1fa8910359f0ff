"""A bag of randomly split trees under "blend", beside scikit-learn's forests."""

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from skvote import VotingEnsembleClassifier

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
tree = DecisionTreeClassifier(splitter="random", criterion="entropy", max_features=0.5)
models = {
    "skvote's bag": VotingEnsembleClassifier(tree, 50, combiner="blend"),
    "random forest": RandomForestClassifier(50),
    "extra trees": ExtraTreesClassifier(50),
}
for name, model in models.items():
    model.set_params(random_state=0).fit(X, y)
    loss = log_loss(y_test, model.predict_proba(X_test))
    print(f"{name:14} accuracy {model.score(X_test, y_test):.1%}, log loss {loss:.2f}")
