"""The wrapper that gives XGBoost class numbers changes nothing else."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from skvote.combiners._training.coded_labels import CodedLabels, _wrap_xgboost


class Booster(DummyClassifier):
    """Passes for one of XGBoost's classifiers."""

    __module__ = "xgboost.sklearn"

    def fit(self, X, y, sample_weight=None, eval_set=None):
        self.eval_set_ = self._private = eval_set
        return super().fit(X, y, sample_weight)


def test_the_model_sees_numbers_and_the_user_sees_labels():
    X, y = np.zeros((3, 1)), np.array(["no", "yes", "no"])
    model = CodedLabels(Booster()).fit(X, y, [1, 5, 1], eval_set=[(X[1:], y[1:])])
    assert model.estimator.classes_.tolist() == [0, 1]
    assert model.estimator.eval_set_[0][1].tolist() == [1, 0]
    assert model.predict(X).tolist() == ["yes"] * 3


def test_only_public_attributes_are_read_from_the_model():
    model = CodedLabels(Booster()).fit(np.zeros((2, 1)), ["a", "b"])
    assert model.n_classes_ == 2
    assert not hasattr(model, "_private")


def test_a_wrapper_without_its_model_has_no_attributes():
    with pytest.raises(AttributeError, match="estimator"):
        _ = CodedLabels.__new__(CodedLabels).n_classes_


def test_a_search_is_wrapped_throughout_and_the_users_containers_are_kept():
    booster, other = Booster(), DummyClassifier()
    plain, mixed = {"model": [other]}, {"model": (other, booster)}
    search = _wrap_xgboost(GridSearchCV(Pipeline([("model", booster)]), [plain, mixed]))
    assert search.estimator["model"].estimator is booster
    assert search.param_grid[0] is plain
    kept, wrapped = search.param_grid[1]["model"]
    assert kept is other
    assert wrapped.estimator is booster
    assert mixed == {"model": (other, booster)}


def test_a_model_that_codes_the_labels_itself_is_left_alone():
    booster = Booster()
    assert _wrap_xgboost(OneVsRestClassifier(booster)).estimator is booster
