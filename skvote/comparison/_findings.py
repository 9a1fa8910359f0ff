"""The statistical tests of a comparison, and the notes printed below its table."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.stats import binom, norm

from .._utils.types import Array
from ..combiners._training.statistics import holm_adjusted, paired_p_value
from ._fold_figures import FoldFigures, HeadToHead

SIGNIFICANCE_LEVEL = 0.05
_MOSTLY_ONE_HOT = 0.95  # from this share of one-hot ballots, the table has a note


def p_values_against_best(
    scores: Mapping[str, Array], best: str, test_train_ratio: float
) -> dict[str, float]:
    """Return each combiner's p-value in a paired t-test against `best`; NaN for it.

    `scores` has each one's score per fold, or per block of rows. `test_train_ratio`
    corrects for the training rows that folds share (Nadeau and Bengio).
    """
    # The best is known only afterwards, so Holm's correction covers every pair.
    by_pair = {}
    for first, second in combinations(scores, 2):
        differences = scores[first] - scores[second]
        pair = frozenset([first, second])
        by_pair[pair] = paired_p_value(differences, test_train_ratio)
    adjusted = holm_adjusted(by_pair)
    return {name: adjusted.get(frozenset([best, name]), np.nan) for name in scores}


def best_named_member(folds: Sequence[FoldFigures]) -> tuple[str, float] | None:
    """Return the name and mean score of the best member that answered every sample.

    Return None for a bag, whose unnamed members differ only by chance.
    """
    means = {
        name: float(np.mean([fold.member_scores.get(name, np.nan) for fold in folds]))
        for name in folds[0].member_scores
        if isinstance(name, str) and _answered_every_sample(name, folds)
    }
    scored = [(name, mean) for name, mean in means.items() if not np.isnan(mean)]
    return max(scored, key=lambda pair: pair[1], default=None)


def _answered_every_sample(member_name: object, folds: Sequence[FoldFigures]) -> bool:
    return all(member_name in fold.complete_members for fold in folds)


def largest_chance_lead(spread: float, *, n_folds: int, n_members: int) -> float:
    """Return how far the best of `n_members` could outscore a combiner by chance.

    It is the threshold of a one-sided z-test, Bonferroni-corrected over the members,
    for two means of `n_folds` scores that each have the standard deviation `spread`.
    """
    critical_z = norm.isf(SIGNIFICANCE_LEVEL / n_members)
    return critical_z * spread * (2 / n_folds) ** 0.5


def notes_on_one_hot_ballots(folds: Sequence[FoldFigures]) -> list[str]:
    """Return a note of advice if nearly all ballots are one-hot, or else no note."""
    one_hot_share = float(np.mean([fold.one_hot_share for fold in folds]))
    if one_hot_share < _MOSTLY_ONE_HOT:
        return []
    return [
        f"{one_hot_share:.0%} of the ballots are one-hot: they name one class and rank "
        "no others, so most rules must agree with plurality. To give the rules more to "
        "work with, use members with graded probabilities, such as trees with "
        "min_samples_leaf=5 or a max_depth, and leave response_method at 'auto'."
    ]


def notes_on_partial_members(folds: Sequence[FoldFigures], best: str) -> list[str]:
    """Return a note if a member that skips samples beats the combiner named `best`.

    The test is a one-sided sign test on the samples that the member answered,
    Bonferroni-corrected over the members.
    """
    counts_by_fold = [fold.head_to_head[best] for fold in folds]
    totals = HeadToHead(*np.sum(counts_by_fold, axis=0))  # each is (n_members,)
    n_won, n_lost = totals.n_only_member_right, totals.n_only_combiner_right
    p_values = binom.sf(n_won - 1, n_won + n_lost, 0.5)  # P(at least n_won fair wins)
    member = int(p_values.argmin())
    name = folds[0].member_names[member]
    corrected_level = SIGNIFICANCE_LEVEL / len(p_values)
    if _answered_every_sample(name, folds) or p_values[member] >= corrected_level:
        return []
    return [
        f"The member {name!r} answered only {totals.n_answered[member]} samples, but "
        f"on those it is clearly right more often than {best}: on "
        f"{n_won[member] - n_lost[member]} more."
    ]
