"""Advice for the errors about saved scores: which arguments would help."""

STATE_COLUMNS = (
    "Say what the columns are. sample= names the ids. For one column of scores, "
    "score= names it, and positive= its class. For a column to each class, list them "
    "in classes=. scale= says what numbers other than probabilities are, such as "
    "'logits'. sample, score, positive and scale may be dicts by member. For "
    "predicted labels, use Ballots.from_labels."
)
SEPARATE_VOTES = (
    "If each column is a vote of its own, as in a multilabel submission, read them "
    "one at a time, with score= and positive=."
)
STATE_TEXT = (
    "If it means no vote, list it in missing=. Read decimal commas or percent signs "
    "as numbers first, as with pandas.read_csv(decimal=',')."
)
