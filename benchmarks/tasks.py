"""The data splits and the members on which accuracy is measured."""

from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

MOST_ROWS, SMALLEST_CLASS = 3000, 10
# Each kind of bagged member, with its share of the features.
BAGS = {
    "full tree": (DecisionTreeClassifier(), 1.0),
    "depth-4 tree": (DecisionTreeClassifier(max_depth=4), 1.0),
    "naive Bayes": (GaussianNB(), 1.0),
    "5-NN": (KNeighborsClassifier(), 0.5),
    "small MLP": (MLPClassifier((4,), learning_rate_init=0.01, max_iter=100), 1.0),
}


def committee_members(seed):
    return [
        ("logistic", LogisticRegression(max_iter=1000)),
        ("forest", RandomForestClassifier(random_state=seed)),
        ("extra trees", ExtraTreesClassifier(random_state=seed)),
        ("LightGBM", LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)),
        ("7-NN", KNeighborsClassifier(7)),
        ("naive Bayes", GaussianNB()),
        ("MLP", MLPClassifier(random_state=seed)),
        ("depth-5 tree", DecisionTreeClassifier(max_depth=5, random_state=seed)),
    ]


def load_sets(folder):
    """Return every table in a folder by name, or else scikit-learn's bundled sets."""
    if folder:
        paths = sorted(Path(folder).glob("*.csv.gz"))
        return {path.name.split(".")[0]: pd.read_csv(path) for path in paths}
    loaders = {"digits": load_digits, "wine": load_wine, "cancer": load_breast_cancer}
    return {name: loader(as_frame=True).frame for name, loader in loaders.items()}


def raw_halves(table, seed, most_rows=MOST_ROWS):
    """Return X_train, X_test, y_train and y_test, with X as it is in the table."""
    table = table.sample(min(len(table), most_rows), random_state=seed)
    sizes = table["target"].map(table["target"].value_counts())
    X = table[sizes >= SMALLEST_CLASS].drop(columns="speaker", errors="ignore")
    y = np.unique(X.pop("target"), return_inverse=True)[1]
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)


def halves(table, seed, most_rows=MOST_ROWS):
    """Return the same halves, encoded and scaled."""
    X_train, X_test, y_train, y_test = raw_halves(table, seed, most_rows)
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return encode.fit_transform(X_train), encode.transform(X_test), y_train, y_test
