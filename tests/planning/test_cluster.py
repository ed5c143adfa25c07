import numpy as np
import pytest
from structures import families, from_lists, in_order, ragged

from tilesparse.planning.ordering.cluster import cluster_rows, neighbourhoods


def test_a_row_joins_the_most_jaccard_similar_and_not_the_largest_overlap():
    # Row 2 shares three of eleven columns with row 0. Row 3 shares only two, but of seven.
    csr = from_lists([[0, 1, 2, 3, 4, 5, 6], [10], [0, 1, 2, 7, 8, 9, 11], [5, 6]])
    assert cluster_rows(csr, in_order(csr), 2).tolist() == [0, 3, 2, 1]


@pytest.mark.parametrize("window_rows", [2, 3, 4, 16])
def test_equal_rows_meet_in_windows_of_any_height(window_rows):
    csr, family = families(np.random.default_rng(0), 30, window_rows, 200, 20)
    windows = family[cluster_rows(csr, in_order(csr), window_rows)].reshape(-1, window_rows)
    assert (windows == windows[:, :1]).all()


def test_rows_stay_in_their_neighbourhood_of_the_given_order():
    rng = np.random.default_rng(1)
    csr = ragged(rng, 2501, 300, 12)
    order = rng.permutation(csr.rows).astype(np.int32)
    bounds = neighbourhoods(csr, csr.rows, 4)
    assert len(bounds) == 4
    before, after = (np.split(each, bounds[1:-1]) for each in (order, cluster_rows(csr, order, 4)))
    assert [sorted(rows) for rows in before] == [sorted(rows) for rows in after]
