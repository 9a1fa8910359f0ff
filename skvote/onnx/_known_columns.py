"""Find what the parts of a fitted model know about the columns of X."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.preprocessing import TargetEncoder

from .._utils.types import Estimator
from ..ensemble._base import BaseVotingClassifier
from ..ensemble._forest.estimator import VotingForestClassifier
from ..ensemble._forest.parsers import CategoryParser, to_builtin


@dataclass
class KnownColumns:
    """The names of columns, by how the model encodes them. An array is named "X"."""

    text: set[str] = field(default_factory=set)
    text_with_missing: set[str] = field(default_factory=set)  # missing is a category
    integer_categories: set[str] = field(default_factory=set)
    fed_as_integers: set[str] = field(default_factory=set)  # their inputs are int64
    # By column: how each forest in the model looks its text up.
    forest_parsers: dict[str, list[CategoryParser]] = field(default_factory=dict)

    @classmethod
    def from_model(cls, model: Estimator) -> Self:
        """Collect column types from all forests and category encoders in `model`."""
        known = cls()
        for part in _fitted_parts(model):
            if isinstance(part, VotingForestClassifier):
                known._add_forest(part)
            elif hasattr(part, "categories_"):
                known._add_encoder(part)
        return known

    def _add_forest(self, forest: VotingForestClassifier) -> None:
        """Record the columns that a forest treats as text categories."""
        encoder = forest.encoder_
        for parser in encoder.parsers_:
            if isinstance(parser, CategoryParser) and encoder.has_text_[parser.column]:
                name = encoder.names_[parser.column]
                self.text.add(name)
                self.forest_parsers.setdefault(name, []).append(parser)

    def _add_encoder(self, encoder: Estimator) -> None:
        """Record which of an encoder's columns have integer or text categories."""
        # An array's columns all belong to the one input "X".
        names = getattr(encoder, "feature_names_in_", ["X"] * encoder.n_features_in_)
        for name, categories in zip(names, encoder.categories_, strict=True):
            if categories.dtype.kind in "iu":
                self.integer_categories.add(name)
                if isinstance(encoder, TargetEncoder):  # its converter lacks float64
                    self.fed_as_integers.add(name)
            elif isinstance(categories[0], str):
                self.text.add(name)
                # scikit-learn puts None and NaN last.
                last = categories[-1]
                if not isinstance(last, str) and to_builtin(last) is None:
                    self.text_with_missing.add(name)


def _fitted_parts(value: Any) -> Iterator[Estimator]:
    """Yield the estimators nested in `value`, skipping unfitted voting ensembles."""
    if isinstance(value, BaseVotingClassifier):
        if value.__sklearn_is_fitted__():
            yield value
            # A forest's members see its encoded features, and not the columns of X.
            if not isinstance(value, VotingForestClassifier):
                yield from _fitted_parts(list(value.estimators_))
    elif isinstance(value, BaseEstimator):
        yield value
        yield from _fitted_parts(list(vars(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _fitted_parts(item)
