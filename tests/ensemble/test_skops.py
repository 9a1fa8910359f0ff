"""Fitted models can be saved with skops, under the types that the manual trusts."""

import pytest
import skops.io
from numpy.testing import assert_array_equal

from skvote import CascadeClassifier, VotingForestClassifier
from skvote.combiners import Decide
from tests.helpers import bag, committee, raw_table

TABLE, Y = raw_table(120)


@pytest.mark.parametrize(
    "model",
    [
        bag(combiner="auto"),
        committee(combiner=Decide("sum", costs=[[0, 1], [5, 0]]), warm_start=True),
        committee(combiner="dawid_skene", refit=False),
        CascadeClassifier(bag(), risk=0.1, random_state=0),
        VotingForestClassifier(5, random_state=0),
    ],
)
def test_a_model_that_has_predicted_survives_the_trip(model):
    X = (
        TABLE
        if isinstance(model, VotingForestClassifier)
        else TABLE[["size"]].fillna(0)
    )
    expected = model.fit(X, Y).predict_proba(X)
    saved = skops.io.dumps(model)
    unknown = skops.io.get_untrusted_types(data=saved)
    assert not [
        n for n in unknown if not n.startswith(("skvote.", "sklearn.", "numpy."))
    ]
    opened = skops.io.loads(saved, trusted=unknown)
    assert_array_equal(opened.predict_proba(X), expected)
    assert_array_equal(opened.predict(X[:1]), model.predict(X[:1]))
