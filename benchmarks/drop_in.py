"""The sum rule with default settings beside BaggingClassifier, for many members."""

import argparse
import warnings
from itertools import product

import numpy as np
from catboost import CatBoostClassifier
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators
from xgboost import XGBClassifier

from skvote import VotingEnsembleClassifier

from .common import header, read_table, row

SIZES = (50, 500, 5000)
# These need inner models, counts or few rows, or they learn nothing.
LEFT_OUT = ("CategoricalNB", "DummyClassifier", "RadiusNeighborsClassifier")
# These take minutes on 5,000 rows.
SLOW = ("GaussianProcessClassifier", "LabelPropagation", "LabelSpreading")
SLOW += ("GradientBoostingClassifier", "LogisticRegressionCV", "NuSVC")
# Boosting stops early by default from 10,000 rows.
LARGE = {
    "boosting, its defaults": (12_000,),
    "boosting, its defaults, in a Pipeline": (12_000,),
}
N_SEEDS = {50: 8, 500: 3, 5000: 2, 12_000: 2}
SHORTER = {"n_estimators": 20}


def members():
    found = {}
    for name, kind in all_estimators("classifier"):
        try:
            member = kind()
        except TypeError:
            continue
        if name not in (*LEFT_OUT, "BaggingClassifier", "SelfTrainingClassifier"):
            shorter = SHORTER if "n_estimators" in member.get_params() else {}
            found[name] = member.set_params(**shorter)
    found["MLPClassifier"].set_params(hidden_layer_sizes=(16,), max_iter=60)
    found["HistGradientBoostingClassifier"].set_params(max_iter=20)
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    stops = HistGradientBoostingClassifier(early_stopping=True)
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2, 5, None]}, cv=3)
    splitting = {
        "boosting, stops early": stops,
        "boosting, its defaults": HistGradientBoostingClassifier(),
        "SGD, stops early": SGDClassifier(loss="log_loss", early_stopping=True),
        "MLP, stops early": MLPClassifier(
            (16,), learning_rate_init=0.02, early_stopping=True
        ),
        "calibrated tree": CalibratedClassifierCV(DecisionTreeClassifier(), cv=3),
        "search": search,
    }
    splitting |= {
        f"{name}, in a Pipeline": make_pipeline(StandardScaler(), member)
        for name, member in splitting.items()
    }
    return (
        found
        | splitting
        | {
            "tree, 10 to a leaf": DecisionTreeClassifier(min_samples_leaf=10),
            "logistic, saga": LogisticRegression(solver="saga", max_iter=20),
            "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1, **SHORTER),
            "XGBoost": XGBClassifier(n_jobs=1, **SHORTER),
            "CatBoost": CatBoostClassifier(iterations=20, depth=4, **quiet),
        }
    )


def load(folder):
    synthetic = make_classification(
        15_000, 12, n_informative=6, n_classes=3, flip_y=0.1, random_state=0
    )
    return [synthetic, *([read_table(folder, "pendigits")] if folder else [])]


def trial(member, X, y, size, seed):
    """Return our error and log loss, and the peer's; NaN if the fit fails."""
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = train_test_split(
        MinMaxScaler().fit_transform(X),
        y,
        train_size=size,
        test_size=3000,
        stratify=y,
        random_state=seed,
    )
    found = []
    for kind in (VotingEnsembleClassifier, BaggingClassifier):
        model = kind(clone(member), 10, random_state=seed)
        try:
            error = 1 - model.fit(X, y).score(X_test, y_test)
            # Without a floor, a few zeros would decide the log loss.
            support = model.predict_proba(X_test) * 0.999 + 0.001 / len(model.classes_)
            found.append((error, log_loss(y_test, support)))
        except (ValueError, np.linalg.LinAlgError):
            found.append((np.nan, np.nan))
    return found


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.drop_in", description=__doc__
    )
    parser.add_argument("--data", help="a folder with pendigits.csv.gz, to use as well")
    parser.add_argument("--only", nargs="*", help="the names of some members")
    options = parser.parse_args()
    sets = load(options.data)
    print("Our loss less the peer's, times 100, with its standard error:\n")
    print(header("member", "rows", "error", "log loss"))
    with Parallel(-1) as parallel:
        for name, member in members().items():
            if options.only and name not in options.only:
                continue
            is_slow = name in SLOW or name.startswith("boosting")
            for size in LARGE.get(name, SIZES[: 2 if is_slow else 3]):
                usable = [(X, y) for X, y in sets if len(y) >= size + 3000]
                runs = product(usable, range(N_SEEDS[size]))
                found = parallel(delayed(trial)(member, *d, size, s) for d, s in runs)
                cells = [describe(*losses) for losses in np.transpose(found)]
                print(row(name, f"{size:,}", *cells), flush=True)


def describe(ours, theirs):
    """Write the mean gap; in bold if we are worse by half a point and 3 errors."""
    if (np.isnan(ours) & ~np.isnan(theirs)).any():
        return f"{np.isnan(ours).sum()} fits fail; the peer's: {np.isnan(theirs).sum()}"
    gaps = 100 * (ours - theirs)[~np.isnan(theirs)]
    if len(gaps) < 2:
        return "the peer fails"
    mean, error = gaps.mean(), gaps.std(ddof=1) / len(gaps) ** 0.5
    text = f"{mean:+.1f} ± {error:.1f}"
    return f"**{text}**" if mean > max(0.5, 3 * error) else text


if __name__ == "__main__":
    main()
