"""Which members may get a draw's distinct rows, weighted by how often each was drawn.

That is faster than repeating rows, and is done only where it gives the same model.
tests/ensemble/bagging/test_row_counts.py tries each of scikit-learn's classifiers.
"""

from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ..._members.kinds import ForestMember
from ..._utils.types import Estimator

_GROW_TREES = DecisionTreeClassifier, ExtraTreeClassifier, ExtraTreesClassifier
_ADD_UP_ROWS = BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB, DummyClassifier
_LINEAR = LogisticRegression, RidgeClassifier
# The other solvers visit rows one by one, or stop at a point that depends on them.
_EXACT_SOLVERS = "lbfgs", "newton-cg", "newton-cholesky", "auto", "cholesky", "svd"


def weights_equal_repeats(member: Estimator) -> bool:
    """Return True if weighting a row by n fits the same model as n copies of it."""
    model_type = type(member)  # not isinstance: a subclass may fit differently
    # "balanced" would balance the distinct rows; other weights round differently.
    if getattr(member, "class_weight", None) is not None:
        return False
    if model_type in _GROW_TREES:
        # These limits, and a bootstrap, count rows and ignore their weights.
        limits_node_size = member.min_samples_leaf != 1 or member.min_samples_split != 2
        return not limits_node_size and not getattr(member, "bootstrap", False)
    if model_type in _LINEAR:
        return member.solver in _EXACT_SOLVERS
    return model_type in _ADD_UP_ROWS or isinstance(member, ForestMember)
