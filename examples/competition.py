"""A competition's whole flow: boosters that stop early, a blend, and a submission."""

from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from skvote import VotingCommitteeClassifier, vote

table = load_breast_cancer(as_frame=True).frame.rename_axis("id")
train, test = train_test_split(table, random_state=0)
X, y, X_test = (
    train.drop(columns="target"),
    train["target"],
    test.drop(columns="target"),
)

# Each fold's booster stops on its own test rows, so no rows are set aside.
members = [
    ("lightgbm", LGBMClassifier(n_estimators=999, early_stopping_round=30, verbose=-1)),
    ("xgboost", XGBClassifier(n_estimators=999, early_stopping_rounds=30)),
    ("linear", make_pipeline(StandardScaler(), LogisticRegression())),
]
model = VotingCommitteeClassifier(members, combiner="blend", warm_start=True).fit(X, y)

# This is a little too good, since the boosters and the blend have used these rows.
out_of_fold = vote(model.oof_ballots_, model.combiner_).support
print(f"log loss of the out-of-fold blend: {log_loss(y, out_of_fold):.3f}")
print("weights:", model.combiner_.weights_.round(2))

submission = X_test[[]].assign(target=model.predict_proba(X_test)[:, 1])
print(submission.head().to_csv())  # or to_csv("submission.csv")
