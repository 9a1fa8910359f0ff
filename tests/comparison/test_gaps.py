"""Comparisons where members skip samples, or only some true labels are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import Ballots, compare_combiners, member_report, vote
from skvote.combiners import Blend, DawidSkene

RNG = np.random.RandomState(0)
TRUTH = RNG.randint(3, size=300)
EASY = np.arange(300) < 40
SAID = {
    f"r{i}": np.where(EASY | (RNG.rand(300) < 0.5), TRUTH, RNG.randint(3, size=300))
    for i in range(4)
}
ITEMS = pd.Index([f"q{i}" for i in range(300)], name="item")
Y = pd.Series(TRUTH, ITEMS)


def table(**more):
    return Ballots.from_table(pd.DataFrame(SAID | more, ITEMS))


def test_a_member_does_not_win_by_answering_only_easy_samples():
    ballots = table(picky=np.where(EASY, TRUTH, None))
    result = compare_combiners(ballots, y=Y, combiners=["plurality"])
    assert result.best_member[0] != "picky"
    assert "picky" not in repr(result)
    report = member_report(ballots, y=Y).to_frame()
    assert report.loc["picky", ["n_samples", "score", "together"]].tolist() == [
        40,
        1,
        1,
    ]
    assert report.loc["r0", "together"] == np.mean(vote(ballots).winner == TRUTH)


def test_a_member_that_beats_the_rule_on_its_own_samples_is_named():
    ballots = table(expert=np.where(EASY, None, TRUTH))
    lead = np.sum(vote(ballots, "plurality").winner != TRUTH)
    note = compare_combiners(ballots, y=Y, combiners=["plurality"]).notes[-1]
    assert "'expert' answered only 260 samples" in note
    assert f"on {lead} more" in note


@pytest.mark.parametrize("cv", [5, "prefit"])
@pytest.mark.parametrize("known", [slice(None), slice(0, 300, 3)])
def test_dawid_skene_scores_as_in_vote(cv, known):
    expected = np.mean((vote(table(), "dawid_skene").winner == TRUTH)[known])
    result = compare_combiners(table(), y=Y[known], combiners=["dawid_skene"], cv=cv)
    assert result.scores["dawid_skene"].mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    "y",
    [
        Y[::-2],
        Y[::-2].to_frame(),
        Y[::-2].to_dict(),
        Y.where(np.arange(300) % 2 == 1),
        [label if i % 2 else None for i, label in enumerate(TRUTH)],
        pl.DataFrame({"item": list(ITEMS[::-2]), "truth": TRUTH[::-2]}),
    ],
    ids=["series", "frame", "dict", "nan", "none", "polars"],
)
def test_the_samples_with_a_label_are_used(y):
    part, truth, weight = table().take(slice(1, None, 2)), TRUTH[1::2], 1.0 + TRUTH
    assert repr(member_report(table(), y=y)) == repr(member_report(part, y=truth))
    assert repr(compare_combiners(table(), y=y)) == repr(
        compare_combiners(part, y=truth)
    )
    assert_allclose(
        Blend().fit(table(), y, weight).weights_,
        Blend().fit(part, truth, weight[1::2]).weights_,
    )


def test_given_folds_number_all_samples():
    rows = np.arange(300)
    result = compare_combiners(table(), y=Y[::2], cv=[(rows[40:], rows[:40])])
    assert result.scores["sum"] == [1]


@pytest.mark.parametrize("cv", [5, "prefit"])
def test_a_label_that_nobody_gave_counts_as_wrong(cv):
    y = np.where(np.arange(300) < 10, 7, TRUTH)
    expected = np.mean(vote(table()).winner == y)
    result = compare_combiners(table(), y=y, cv=cv)
    assert result.scores["sum"].mean() == pytest.approx(expected)
    assert not result.to_frame().loc["blend", "reject"]
    assert member_report(table(), y=y).ensemble_score == expected
    for rule in (Blend(), DawidSkene()):
        assert_array_equal(vote(table(), rule.fit(table(), y)).classes, [0, 1, 2, 7])


def test_labels_that_match_no_class_are_refused():
    for use in (compare_combiners, member_report, Blend().fit):
        with pytest.raises(ValueError, match="among the"):
            use(table(), y=TRUTH.astype(str))


def test_marks_for_gaps_and_other_codings_of_y_are_noticed():
    for use in (compare_combiners, member_report, DawidSkene().fit):
        with pytest.raises(ValueError, match=r"label -1.*give None"):
            use(table(), y=np.where(EASY, -1, TRUTH))
        with pytest.raises(ValueError, match=r"label 3.*Spell y as"):
            use(table(), y=TRUTH + 1)
