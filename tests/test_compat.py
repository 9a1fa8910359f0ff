import lzma
import pickle
import re
import subprocess
import sys
from copy import copy
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skvote import Ballots, CascadeClassifier, VotingCommitteeClassifier
from skvote.combiners import SumRule
from tests.helpers import TRAINED, bag, both_estimators, committee
from tests.stored import everything, models

RELEASES = sorted(Path(models.__file__).parent.glob("*.pickle"))


@pytest.mark.skipif(np.__version__ < "2", reason="they were stored under numpy 2")
def test_models_stored_by_each_release_behave_as_they_did():
    assert RELEASES
    for release in RELEASES:
        for model, then in pickle.loads(release.read_bytes()):
            now = models.behaviour(model)
            assert_allclose(now.pop("support"), then.pop("support"))
            np.testing.assert_equal(now, then)
            assert clone(model).fit(models.X, models.y).score(models.X, models.y) > 0.5


def stored_objects():
    for release in sorted(everything.FOLDER.glob(f"*{everything.SUFFIX}")):
        with lzma.open(release) as file:
            for name, stored in pickle.load(file).items():
                if name.startswith("committee given Blend()") and "-2-" in release.name:
                    # That release put the learnt weights beside the wrong names.
                    del stored[2]["explained"]
                yield pytest.param(*stored, id=f"{release.name[:8]} {name}")


def assert_same(now, then):
    if "explained" in then:  # explanations in format 2 lack the members' scores
        scores = re.compile(r" \([-+.e\d]+\)(?=,| and \d+ more|\n)")
        kinds = re.compile(r"Kind \w+, with weight.*\n")  # and in format 4, the kinds
        for seen in (now, then):
            texts = (scores.sub("", text) for text in seen["explained"])
            seen["explained"] = [kinds.sub("", text) for text in texts]
    for name, value in then.items():
        if np.asarray(value).dtype.kind == "f":
            assert_allclose(now[name], value, atol=1e-11, err_msg=name)
        else:
            assert_array_equal(now[name], value, err_msg=name)


# The fixtures have too few rows for Abstain, which is trained again in a warm start.
@pytest.mark.filterwarnings("ignore:Abstain rejects every sample")
@pytest.mark.parametrize(("fresh", "used", "then"), list(stored_objects()))
def test_every_stored_object_opens_whole_and_can_be_stored_again(fresh, used, then):
    for stored in (fresh, used):
        opened = pickle.loads(stored)
        model, X = opened if type(opened) is tuple else (opened, everything.X)
        if isinstance(model, CascadeClassifier) and "support" in then:
            # It is now the whole ensemble's, and not that of the members asked.
            ensemble_X = model._select_kernel_columns(X)
            then = then | {"support": model.estimator_.predict_proba(ensemble_X)}
        again = pickle.loads(pickle.dumps(opened))
        assert_same(everything.behaviour(opened), then)
        assert_same(everything.behaviour(again), then)
    if hasattr(opened, "plot"):
        assert opened.plot().figure_.axes
    if getattr(opened, "warm_start", False):
        assert opened.fit(models.X, models.y).predict_proba(models.X).shape == (60, 3)


def test_models_work_memory_mapped_in_a_new_process(iris, tmp_path):
    X, y = iris
    fitted = [
        make(
            DecisionTreeClassifier(max_depth=2),
            combiner=combiner,
            weights=np.array([1.0, 2, 3]),
            n_estimators=3,
            tie_break="random",
        ).fit(X, y)
        for make in (bag, committee)
        for combiner in ["stv", *TRAINED]
    ]
    fitted.append(
        VotingCommitteeClassifier.from_ensemble(RandomForestClassifier(3).fit(X, y))
    )
    joblib.dump((fitted, X), tmp_path / "models")
    script = (
        "import joblib; models, X = joblib.load('models', mmap_mode='r');"
        "joblib.dump([(m.predict(X), m.predict_proba(X)) for m in models], 'answers')"
    )
    subprocess.run(
        [sys.executable, "-W", "error", "-c", script], cwd=tmp_path, check=True
    )
    for model, (labels, support) in zip(
        fitted, joblib.load(tmp_path / "answers"), strict=True
    ):
        assert_array_equal(labels, model.predict(X))
        assert_allclose(support, model.predict_proba(X))


@both_estimators
@pytest.mark.parametrize("combiner", ["sum", "stacking", "dempster_shafer"])
def test_a_pickle_holds_no_training_data(make, combiner):
    X = np.random.RandomState(0).normal(size=(20_000, 5))
    stored = pickle.dumps(make(GaussianNB(), combiner=combiner).fit(X, X[:, 0] > 0))
    assert len(stored) < 2 * len(X)  # a bag keeps one byte per row, to redraw its bags


@pytest.mark.parametrize("thing", [bag(), SumRule(), Ballots([[[1, 0]]])], ids=repr)
def test_state_from_a_later_format_is_refused(thing):
    state = thing.__getstate__()
    later = state | {"_skvote_format": state["_skvote_format"] + 1}
    with pytest.raises(ValueError, match="newer skvote"):
        copy(thing).__setstate__(later)


@pytest.mark.filterwarnings("ignore")  # the fixtures have too few rows for some rules
def test_what_the_next_release_will_store_can_be_made_and_opened():
    for _, thing in [*everything.saved_outputs(), *everything.forests()]:
        opened = pickle.loads(pickle.dumps(thing))
        assert_same(everything.behaviour(opened), everything.behaviour(thing))
