"""What was learnt about members carries over to answers that are new."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skvote import Ballots, fuse, vote
from skvote.combiners import Blend, DawidSkene, EnsembleSelection, NaiveBayes

ROLES = {"sample": "question", "member": "model", "label": "answer"}
ACCURACIES = {"strong": 0.9, "weak": 0.3, "weaker": 0.25}
each_learner = pytest.mark.parametrize("kind", [Blend, DawidSkene, EnsembleSelection])


def exam(seed, answers):
    rng = np.random.RandomState(seed)
    key, lure = rng.choice(answers, (2, 200))
    said = {m: np.where(rng.rand(200) < p, key, lure) for m, p in ACCURACIES.items()}
    wide = pd.DataFrame(said).rename_axis(index="question", columns="model")
    return wide.stack().rename("answer").reset_index(), key


def trained(kind):
    table, key = exam(0, list("abcde"))
    return kind().fit(Ballots.from_table(table, **ROLES), dict(enumerate(key)))


@each_learner
def test_a_new_label_is_counted_by_the_learnt_weights(kind):
    rule, (table, key) = trained(kind), exam(1, list("abxyz"))
    election = vote(Ballots.from_table(table, **ROLES), rule)
    assert np.mean(election.winner == key) > 0.85
    is_new = table["answer"].isin(list("xyz")).groupby(table["question"]).any()
    weight = table["model"].map(dict(zip(rule.members_, rule.weights_, strict=True)))
    totals = (
        weight.groupby([table["question"], table["answer"]]).sum().unstack(fill_value=0)
    )
    found = election.to_frame()[totals.columns]
    assert_allclose(found[is_new], totals[is_new], atol=1e-8)
    usual = vote(
        Ballots.from_table(table[~table["question"].map(is_new)], **ROLES), rule
    )
    assert_allclose(election.support[~is_new, :5], usual.support)
    assert "never saw" in pickle.loads(pickle.dumps(election)).explain(is_new.argmax())
    assert_array_equal(election.top(2)[:, 0], election.winner)

    fused = fuse(table, **ROLES, combiner=rule, top=1)
    assert_array_equal(fused["answer"], totals.idxmax(axis=1))


def test_what_cannot_carry_over_is_refused():
    table = exam(1, list("xyz"))[0]
    with pytest.raises(ValueError, match="'x'"):
        vote(Ballots.from_table(table, **ROLES), trained(NaiveBayes))
    with pytest.raises(ValueError, match="not trained on the member 'other'"):
        fuse(table.replace({"weak": "other"}), **ROLES, combiner=trained(Blend))


def test_a_numeric_answer_that_every_member_missed():
    rule = Blend().fit(
        Ballots.from_labels({"a": [1, 2, 30], "b": [1, 2, 1]}), [1, 2, 40]
    )
    assert vote(Ballots.from_labels([[7], [7]]), rule).winner == [7]
