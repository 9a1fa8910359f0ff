"""The nearest rows are the same for dense and sparse input."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from skvote.combiners._training.neighbours import Neighbours


@pytest.mark.parametrize("n_neighbors", [3, 50])
@pytest.mark.parametrize("new_form", [np.array, csr_matrix])
@pytest.mark.parametrize("training_form", [np.array, csr_matrix])
def test_rows_come_nearest_first_with_means_for_gaps(
    training_form, new_form, n_neighbors
):
    rng = np.random.RandomState(0)
    training, new = rng.randn(12, 3), rng.randn(4, 3)
    new[0, 1] = training[:, 1].mean()
    expected = cdist(new, training).argsort(axis=1)[:, :n_neighbors]
    new[0, 1] = np.nan
    search = Neighbours()
    search._index_rows(training_form(training), n_neighbors)
    assert_array_equal(search._nearest(new_form(new)), expected)
