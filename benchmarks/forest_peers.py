"""The forest's peers, each set up as its own users would, and on one thread."""

from tempfile import TemporaryDirectory

from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def text_columns(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))


def random_forest(X, seed):
    encoder = OneHotEncoder(
        handle_unknown="ignore", sparse_output=False, max_categories=100
    )
    text = text_columns(X)
    steps = (
        [make_column_transformer((encoder, text), remainder="passthrough")]
        if text
        else []
    )
    return make_pipeline(*steps, RandomForestClassifier(random_state=seed))


def by_random_forest(X, y, X_test, seed):
    return random_forest(X, seed).fit(X, y).predict_proba(X_test)


def by_lightgbm(X, y, X_test, seed):
    from lightgbm import LGBMClassifier

    kinds = dict.fromkeys(text_columns(X), "category")
    model = LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)
    return model.fit(X.astype(kinds), y).predict_proba(X_test.astype(kinds))


def by_catboost(X, y, X_test, seed):
    from catboost import CatBoostClassifier

    text = text_columns(X)
    X, X_test = (rows.fillna(dict.fromkeys(text, "")) for rows in (X, X_test))
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(cat_features=text, random_seed=seed, **quiet)
    return model.fit(X, y).predict_proba(X_test, thread_count=1)


def by_skrub(X, y, X_test, seed):
    from skrub import tabular_pipeline

    model = tabular_pipeline("classifier")
    model[-1].set_params(random_state=seed)
    return model.fit(X, y).predict_proba(X_test)


def by_autogluon(X, y, X_test, seed):
    """Its default preset, without the networks, which need PyTorch."""
    from autogluon.tabular import TabularPredictor

    with TemporaryDirectory() as folder:
        model = TabularPredictor(
            "target", eval_metric="log_loss", path=folder, verbosity=0
        )
        model.fit(
            X.assign(target=y), num_cpus=1, excluded_model_types=["NN_TORCH", "FASTAI"]
        )
        return model.predict_proba(X_test).to_numpy()


PEERS = {
    "CatBoost": by_catboost,
    "LightGBM": by_lightgbm,
    "random forest": by_random_forest,
    "skrub": by_skrub,
    "AutoGluon": by_autogluon,
}
