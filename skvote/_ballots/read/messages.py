"""The parts that several error messages about saved outputs share."""

from collections.abc import Callable
from typing import Any

COLUMNS_ADVICE = (
    "Say what the columns are. sample= names the ids. For one column of scores, "
    "score= names it, and positive= its class. For a column to each class, list them "
    "in classes=. scale= says what numbers other than probabilities are, such as "
    "'logits'. sample, score, positive and scale may be dicts by member. For "
    "predicted labels, use Ballots.from_labels."
)
MULTILABEL_ADVICE = (
    "If each column is a vote of its own, as in a multilabel submission, read them "
    "one at a time, with score= and positive=."
)
TEXT_ADVICE = (
    "If it means no vote, list it in missing=. Read decimal commas or percent signs "
    "as numbers first, as with pandas.read_csv(decimal=',')."
)
SCALE_ADVICE = (
    "Say what they are: scale='logits' takes their softmax, 'counts' divides them by "
    "the row's sum, and 'raw' counts them as they are."
)
VARIANTS_ADVICE = (
    "They differ only by case, outer spaces, Unicode form, type or punctuation around "
    "them. Pass match='loose' to join such twins, or match='exact' to keep them apart."
)

# Takes a row number, and returns the words that locate that row in an error message.
Where = Callable[[int], str]


def describe_ballot(member: Any, sample: Any) -> str:
    """Return the words that open an error message about one ballot."""
    return f"The member {member!r}, for sample {sample!r}"
