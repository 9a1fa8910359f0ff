import os

import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import train_test_split

from skvote._utils import settings_hash

# pytest's workers inherit this. They fill the cores, so threads would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture
def digits():
    """X_train, X_test, y_train, y_test."""
    X, y = load_digits(return_X_y=True)
    return train_test_split(X / 16, y, test_size=0.5, stratify=y, random_state=0)


@pytest.fixture
def installed_tests(monkeypatch):
    """Let the tests' own members count as an installed package's, which are reused."""
    version = settings_hash.installed_version
    monkeypatch.setattr(
        settings_hash,
        "installed_version",
        lambda module: "1.0" if module.startswith("tests.") else version(module),
    )
