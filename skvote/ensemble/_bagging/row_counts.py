"""Which members may get a bag's distinct rows, weighted by how often each was drawn.

That is faster than repeating rows, but it harms a member that counts rows: in its
leaf sizes, its minibatches or its own draws. So only known models get counts.
"""

from sklearn import get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
)
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    RidgeClassifierCV,
)
from sklearn.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
)
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from ..._utils.checks import is_integer
from ..._utils.settings import comes_from
from ..._utils.types import Estimator

_NAIVE_BAYES = BernoulliNB | CategoricalNB | ComplementNB | GaussianNB | MultinomialNB
_WEIGH_EXACTLY = _NAIVE_BAYES | LinearSVC | SVC | DummyClassifier
_LINEAR = LogisticRegression | RidgeClassifier | RidgeClassifierCV
_GROW_TREES = DecisionTreeClassifier | ExtraTreesClassifier | GradientBoostingClassifier
# Copies of a row would also land on both sides of a calibrator's own split.
_PASS_WEIGHTS_ON = AdaBoostClassifier | CalibratedClassifierCV


def weights_equal_repeats(estimator: Estimator) -> bool:
    """Return True if a member will take a row's weight for that many copies of it."""
    if not has_fit_parameter(estimator, "sample_weight"):
        return False
    params = estimator.get_params()
    # These would balance the distinct rows, and then apply the counts on top.
    if isinstance(params.get("class_weight", params.get("auto_class_weights")), str):
        return False
    if isinstance(estimator, _PASS_WEIGHTS_ON):
        inner = params["estimator"]
        routed = get_config()["enable_metadata_routing"]  # then it must be requested
        return not routed and (inner is None or weights_equal_repeats(inner))
    if isinstance(estimator, _LINEAR):
        return params.get("solver") not in ("sag", "saga")
    draws_rows = params.get("bootstrap") or params.get("subsample") not in (None, 1)
    if isinstance(estimator, _GROW_TREES):
        sizes = params.get("min_samples_leaf"), params.get("min_samples_split")
        return sizes == (1, 2) and not draws_rows
    if comes_from(estimator, "xgboost"):
        return not draws_rows
    # Copies of a row would leak its label into CatBoost's encoding of categories.
    return comes_from(estimator, "catboost") or isinstance(estimator, _WEIGH_EXACTLY)


def n_own_folds(estimator: Estimator) -> int:
    """Return how many rows of each class a member's own cross-validation needs."""
    if not isinstance(estimator, CalibratedClassifierCV | LogisticRegressionCV):
        return 0
    cv = 5 if estimator.cv is None else getattr(estimator.cv, "n_splits", estimator.cv)
    return cv if is_integer(cv) else 0
